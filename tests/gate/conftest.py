import shutil

import pytest


@pytest.fixture
def build(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "linux-unpacked")
