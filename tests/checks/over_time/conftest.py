import json

import pytest


@pytest.fixture
def judge(harness):
    """Runs an app that prints this text and exits, and returns each check's verdict with its words."""

    def judged(text, *checks):
        (harness.folder / "printed").write_text(text)
        steps = ["launch", {"wait": {"exit": 0}}, {"expect": list(checks)}]
        outcome = harness.run(json.dumps({"app": "cat $here/printed", "steps": steps}, indent=1))
        assert "itself broke" not in outcome.stdout, outcome.stdout
        messages = iter(outcome.messages)
        return [
            f"{step['verdict']}: {step['detail'] if step['verdict'] == 'pass' else next(messages)}"
            for step in outcome.scenario["steps"][-1]["steps"]
        ]

    return judged
