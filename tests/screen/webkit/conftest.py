from contextlib import closing

import pytest
from webkit_apps import WebKitScreen


@pytest.fixture
def screen(tmp_path):
    with closing(WebKitScreen(tmp_path)) as screen:
        yield screen
