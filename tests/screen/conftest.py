from contextlib import closing

import pytest
from desktop import Desktop


@pytest.fixture(scope="session")
def shared_desktop(tmp_path_factory):
    with closing(Desktop(tmp_path_factory.mktemp("desktop"))) as desktop:
        yield desktop


@pytest.fixture
def desktop(shared_desktop):
    yield shared_desktop
    shared_desktop.close_windows()
