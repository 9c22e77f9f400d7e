import json

import pytest

GROUP = "crash_harness.checks"
HEAD = "from harness.extend import *\n"
LINES = """
class Lines(Check):
    '''The file has that many lines.'''

    lines = argument(PATH)
    count = option(COUNT, "Default: 1.", 1)

    def judge(self, context):
        found = int(run_command(context, ["grep", "-c", "", self.lines]).stdout)
        if found != self.count:
            raise Failed(f"{self.lines} has {found} lines")
        return "counted"
"""


def judging(body):
    return f"class Lines(Check):\n    lines = argument(PATH)\n    def judge(self, context):\n        {body}\n"


def scenario(check):
    return f'steps:\n  - {{write: a.txt, text: "1\\n2\\n"}}\n  - expect: {check}'


@pytest.fixture
def offer(harness, install):
    def offer(source):
        harness.write("site/team.py", HEAD + source)
        install("team", GROUP, {"lines": "team:Lines"})

    return offer


def test_a_check_from_an_entry_point_is_like_any_other(harness, offer):
    offer(LINES)
    harness.run(scenario("{count: 2, lines: $data/a.txt}")).passes("counted")
    harness.run(scenario("{lines: a.txt}")).fails("a.txt has 2 lines")
    harness.run(scenario("{line: a.txt}")).is_refused("did you mean 'lines'")
    assert "The file has that many lines." in json.dumps(json.loads(harness("schema").passes().stdout))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed", "cannot be loaded: ModuleNotFoundError: No module named 'not_installed'"),
        ("Lines = 3", "is not a check class with the field `lines = argument(...)`"),
        (LINES + LINES, "there is already a check called 'lines'"),
    ],
)
def test_a_broken_entry_point_is_named(harness, offer, source, message):
    offer(source)
    harness.run(scenario("{lines: a.txt}")).is_refused("scenario.yaml:3", "team:Lines of the package team", message)


def test_a_broken_entry_point_spoils_no_other_scenario(harness, offer):
    offer("raise SystemExit(0)")
    harness.run(scenario("{file: a.txt}")).passes()
    harness("schema").is_refused("team:Lines of the package team")


def test_two_packages_cannot_offer_one_name(harness, offer, install):
    offer(LINES)
    install("rival", GROUP, {"lines": "rival:Lines"})
    harness.run(scenario("{lines: a.txt}")).is_refused("offered more than once", "rival")


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("return 1 == 2", 3, "the check 'lines' of team returned False"),
        ("1 / 0", 3, "the check 'lines' of team broke: ZeroDivisionError"),
        ("assert 1 == 2, 'too few'", 1, "too few"),
    ],
)
def test_a_slip_in_a_check_never_passes(harness, offer, body, code, message):
    offer(judging(body))
    harness.run(scenario("{lines: a.txt}")).ends(code, message)


def test_a_judge_that_comes_from_a_mixin_is_guarded_too(harness, offer):
    mixin = "class Shared:\n    def judge(self, context):\n        return False\n"
    offer(mixin + "class Lines(Shared, Check):\n    lines = argument(PATH)\n")
    harness.run(scenario("{lines: a.txt}")).is_unknown("returned False")


def test_needs_that_are_no_list_of_needs_are_refused(harness, offer):
    offer(judging("return ''") + "    needs = SAMPLING\n")
    harness.run(scenario("{lines: a.txt}")).is_refused("needs must be a list")


def test_a_check_on_changed_files_does_not_await_a_relaunch(harness, offer):
    offer(judging("return str(changed_files(context))") + "    needs = [FILE_CONTENTS]\n")
    harness.run("{app: sleep 60, steps: [launch, crash, launch, expect: {lines: a}]}").is_unknown("judged before")


OURS = """
from harness.checks import base

class Later(base.Check):
    '''Stands for a check of a later release.'''
    later = argument(TEXT)
    lines = option(TEXT, "")
    def judge(self, context):
        return "ours"
"""


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("element", "like"),
        ("like", "element"),
        ("later", "other"),
        ("lines", "later"),
        ("file", "other"),
        ("lines", "file"),
    ],
)
def test_a_users_names_outlast_the_same_ones_in_a_later_release(harness, install, name, option):
    theirs = f"""
class Theirs(Check):
    {name} = argument(TEXT)
    {option} = option(TEXT, "")
    def judge(self, context):
        return f"theirs saw {{self.{option}}}"
"""
    harness.write("site/team.py", HEAD + theirs)
    harness.write("site/sitecustomize.py", HEAD + OURS)
    install("team", GROUP, {name: "team:Theirs"})
    harness.run(scenario(f"{{{option}: b, {name}: a}}")).passes("theirs saw b")
    harness.run(scenario("{later: a}")).passes("theirs" if name == "later" else "ours")


@pytest.mark.parametrize(
    ("need", "body", "seen"),
    [
        ("FILE_CONTENTS", "return str([path.name for path in changed_files(context, 'start')])", "['a.txt']"),
        ("SAMPLING", "return f'over a kilobyte: {peak_memory(context) > 1024}'", "over a kilobyte: True"),
    ],
)
def test_a_check_gets_what_it_declares_and_is_unknown_without(harness, offer, need, body, seen):
    steps = "app: sh -c 'echo > a.txt; echo up; exec sleep 60'\nsteps: [launch, wait: up, expect: {lines: a}]"
    offer(judging(body) + f"    needs = [{need}]\n")
    harness.run(steps).passes(seen)
    offer(judging(body))
    harness.run(steps).is_unknown(need)


def test_a_check_that_needs_a_display_gets_the_app_one(harness, offer):
    steps = "app: sh -c 'echo display=$$DISPLAY.'\nsteps: [launch, wait: 'display=:\\d+', expect: {lines: a}]"
    offer(judging("return ''") + "    needs = [DISPLAY]\n")
    harness.run(steps).passes()
    offer(judging("return ''"))
    harness.run(steps).fails("did not print")
