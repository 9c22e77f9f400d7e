import sys

import pytest

NOTES = """
    import json, os, signal, sys, time

    mode = sys.argv[1]
    if mode == "die":
        print("dying", flush=True)
        os.kill(os.getpid(), signal.SIGABRT)
    with open("notes.json", "w") as file:
        file.write('{"notes": ["one"' if mode == "torn" else json.dumps({"notes": ["one"]}))
    print("saved id=7", flush=True)
    time.sleep(120)
"""


@pytest.fixture
def notes(harness):
    """The command of a small app, which takes `whole`, `torn` or `die`."""
    return [sys.executable, harness.write("notes.py", NOTES)]
