"""`draft`, on an editor with planted bugs and with harmless habits that could be taken for bugs."""

import random
import sys

import pytest
from support import FIXTURES, until
from toolkits import native

from harness.cli.onboarding.draft import DraftRequest, describe_app
from harness.runtime.observers.native_windows import NativeTarget
from harness.runtime.sentences import holds

thorough = pytest.mark.thorough


def editor(bug, *more):
    return [sys.executable, FIXTURES / "drafts.py", f"--bug={bug}", "--remote-debugging-port=0", *more]


def run_printed(harness, argv, *options, patience="1s"):
    """Run the scenario that `draft` prints, with less patience. That also leaves out the try with a clean quit."""
    scenario = harness("draft", "--print-scenario", "--within", "2s", *options, "--", *argv).ends(0).stdout
    return harness.run(scenario.replace("answer: ", f"within: {patience}, answer: "))


def test_a_draft_that_comes_back_passes_and_its_cost_is_told(harness):
    outcome = harness("draft", "--within", "2s", "--text", "dear (Ada costs $5", "--", *editor("tidies"))
    outcome.passes("typed into textarea; on disk after", "in draft.txt", "The app saved the draft")


def test_a_draft_that_is_saved_but_not_shown_fails(harness):
    run_printed(harness, editor("never-loads"), "--text", "Dear Ada 12").fails(
        "on disk, but not shown: it is in draft.txt"
    )


@thorough
@pytest.mark.parametrize("habit", ["slow", "asks", "framed"])
def test_a_sound_editor_passes_however_it_restores(harness, habit):
    run_printed(harness, editor(habit), patience="10s").passes()


@thorough
@pytest.mark.parametrize(
    ("bug", "note"), [("never-saves", "keeps no drafts at all"), ("saves-on-quit", "keeps drafts, but a crash loses")]
)
def test_a_clean_quit_tells_whether_the_app_keeps_drafts(harness, bug, note):
    harness("draft", "--within", "1s", "--", *editor(bug)).fails("the draft is gone").ends(1, note)


@thorough
def test_a_draft_in_a_black_window_is_not_back(harness):
    run_printed(harness, editor("black"), "--timeout", "12s").fails("the screen is RED")


@thorough
@pytest.mark.parametrize(
    ("bug", "why"),
    [
        ("only-title", "in no field"),
        ("banner", "a new button may bring it back: 'Recover'"),
        ("packed-banner", "a new button may bring it back: 'Recover'"),
        ("swallows-keys", "textarea does not hold the text"),
        ("only-search", "no text field of several lines"),
    ],
)
def test_what_was_not_observed_is_unknown(harness, bug, why):
    run_printed(harness, editor(bug), "--timeout", "10s").is_unknown(why)


@thorough
def test_answer_clicks_the_button_that_restores(harness):
    run_printed(harness, editor("banner"), "--answer", "Recover", patience="10s").passes("after the answer Recover")


@thorough
def test_into_picks_the_field(harness):
    run_printed(harness, editor("none"), "--into", "input").fails("the draft is gone")


@thorough
def test_a_text_that_was_there_before_proves_nothing(harness):
    harness.write("old.txt", "Bring the seven copper lanterns")
    run_printed(harness, editor("none", "--file=old.txt")).is_unknown("has that text already")


@thorough
def test_the_users_document_is_never_changed(harness):
    document = harness.write("letter.txt", "Dear Ada. ")
    run_printed(harness, editor("none", f"--file={document}"), patience="10s").passes()
    # This way of naming the file is not recognised, so the app gets no copy.
    outcome = run_printed(harness, editor("none", f"--file=file://{document}"))
    outcome.is_unknown("not allowed to write", f"a change to {document} was refused")
    assert document.read_text() == "Dear Ada. "


@thorough
def test_a_script_that_starts_chromium_gets_a_port(harness):
    argv = [sys.executable, FIXTURES / "drafts.py", f"--user-data-dir={harness.folder}/real"]
    printed = harness("draft", "--print-scenario", "--", *argv).ends(0, "a new profile in place of").stdout
    assert "--remote-debugging-port=$cdp_port" in printed
    assert "real" not in printed.replace(str(FIXTURES), "") and not (harness.folder / "real").exists()


@thorough
def test_a_toolkit_without_accessibility_is_unknown(harness):
    harness("draft", "--timeout", "10m", "--", *native("tk", "healthy")).is_unknown("exposes no text")


@thorough
def test_an_app_that_hands_over_and_leaves_gets_no_keys(harness):
    harness("draft", "--", "true").is_unknown("cannot type a draft: there is no window")


@thorough
def test_init_offers_the_steps_of_draft_and_claims_no_more_than_it_saw(harness):
    proposal = harness("init", "--output", "app.yaml", "--", *editor("none")).ends(0, "It has a text field").stdout
    assert "survives" not in proposal.partition("\napp:")[0].rpartition("\n")[2]
    offered = [line[2:] for line in proposal.partition("or these:\n")[2].splitlines() if line.startswith("#   ")]
    harness.run(
        "\n".join([proposal.partition("steps:")[0].replace("$here/", f"{harness.folder}/") + "steps:", *offered])
    ).passes()


def test_a_source_file_is_a_document_to_a_compiled_editor(harness):
    harness.write("notes.py", "")
    assert "copy: " in harness("draft", "--print-scenario", "--", "cat", "notes.py").ends(0).stdout


@pytest.mark.parametrize(("text", "why"), [("a b", "found by chance"), ("Dear Ada,\nhello", "one line")])
def test_a_bad_sentence_is_refused(harness, text, why):
    harness("draft", "--text", text, "--", "cat").is_refused(why)


def test_a_sentence_is_held_whatever_its_case_and_punctuation_but_not_without_a_letter():
    dice = random.Random(1)
    for _ in range(200):
        sentence = "".join(dice.sample("abcdefghijklmnopqrstuvwxyzéж0123456789", 12))
        changed = "".join(
            dice.choice([each, each.upper()]) + dice.choice(["", " ", "\n", ")", "’"]) for each in sentence
        )
        assert holds(f"before {changed} after", sentence)
        assert not holds(sentence.replace(dice.choice(sentence), ""), sentence)


@thorough
def test_electron_that_starts_while_its_window_is_sought_is_not_taken_for_a_native_app(monkeypatch):
    find = NativeTarget.find
    monkeypatch.setattr(NativeTarget, "find", lambda *given, **named: until(lambda: find(*given, **named)))
    argv = [sys.executable, str(FIXTURES / "electron/runtime.py"), str(FIXTURES / "electron/notes")]
    request = DraftRequest(argv, None, "Dear Ada Lovelace", "Enter", within=2, timeout=60, allow_write=[])
    assert "native" not in describe_app(request, print)["app"]
