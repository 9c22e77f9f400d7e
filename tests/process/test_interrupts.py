import subprocess
import sys

from support import ROOT

SWALLOWS = """
import signal, time
from harness.process import interrupts

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

interrupts.install()
try:
    Finalized()
    for _ in range(3000):
        time.sleep(0.01)
except interrupts.Interrupted as interrupt:
    print(interrupt)
"""


def test_a_signal_that_arrives_in_a_finalizer_is_not_lost():
    done = subprocess.run([sys.executable, "-c", SWALLOWS], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("SIGTERM\n", "")
