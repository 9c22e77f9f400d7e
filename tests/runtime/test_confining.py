"""The explanation of a write that confinement refused."""

from harness.process.confinement import UnknownPath
from harness.runtime.confining import advice_to_allow, refusal_message


def test_a_hidden_path_is_not_confused_with_the_root_folder():
    assert "hides which files it changes" in refusal_message([UnknownPath.HIDDEN_BY_PROCESS], "")
    assert "a change to / was refused" in refusal_message(["/"], "")


def test_a_hidden_path_can_only_be_allowed_by_allowing_everything():
    advice = advice_to_allow([UnknownPath.HIDDEN_BY_PROCESS], "crash-harness sweep -- app")
    assert advice.endswith("run: crash-harness sweep --allow-write / -- app")
