"""`draft` on an editor in WebKitGTK: ./dev webkit"""

import sys

import pytest
from support import FIXTURES
from webkit_apps import TAURI

pytestmark = pytest.mark.webkit
EDITOR = [sys.executable, FIXTURES / "drafts.py", "--webkit"]


def test_a_draft_that_comes_back(harness):
    harness("draft", "--within", "2s", "--", *EDITOR).passes("typed into textarea; on disk after")


def test_a_draft_that_is_kept_only_by_a_clean_quit(harness):
    outcome = harness("draft", "--within", "1s", "--", *EDITOR, "--bug=saves-on-quit")
    outcome.fails("the draft is gone").ends(1, "keeps drafts, but a crash loses them")


def test_a_real_tauri_app(harness):
    harness("draft", "--within", "3s", "--", *TAURI).passes("typed into textarea#draft; on disk after")
