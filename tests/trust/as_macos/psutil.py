"""Stands in front of psutil on PYTHONPATH, and makes it behave as it does on macOS. Supervisors get it too."""

import importlib
import os
import sys

_here = os.path.dirname(__file__)
_path, sys.path = sys.path, [folder for folder in sys.path if folder != _here]
del sys.modules["psutil"]
psutil = importlib.import_module("psutil")
sys.path = _path


def _status(self, real=psutil.Process.status):
    now = real(self)
    return now if now in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE) else psutil.STATUS_RUNNING


psutil.Process.status = _status
psutil.Process.create_time = lambda self: type(self._proc)(self.pid).create_time()  # never cached
