import shutil

import pytest
from builds import make


@pytest.fixture(scope="session")
def stub(tmp_path_factory):
    """Package Storyteller without Electron, for tests that only inspect or unpack it. No test may change this build."""
    return make.make_folder(tmp_path_factory.mktemp("stub"), stub=True)


@pytest.fixture
def build(stub, tmp_path):
    """Return a copy of the stub build, which the test may change."""
    return shutil.copytree(stub, tmp_path / "linux-unpacked")
