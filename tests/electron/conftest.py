import pytest
from electron_apps import Jot


@pytest.fixture
def jot(harness):
    return Jot(harness)
