"""Secrets stay out of all that people share, and masking them changes no verdict."""

import html
import json
import random
import re
import shlex
import string
from urllib.parse import quote, quote_plus

import pytest
from support import program

from harness.record import secrets
from harness.record.masking import Masker
from harness.screen.chromium.launching import switches_for_root
from harness.units import clip

IN_GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}


def shared_text(harness, outcome):
    files = [*(harness.folder / "reports").rglob("*"), *harness.folder.glob("*.xml"), *harness.folder.glob("*.md")]
    texts = [path.read_text(errors="replace") for path in files if path.is_file() and "private" not in path.parts]
    return "\n".join([outcome.stdout, outcome.stderr, *texts])


def leaks(harness, outcome):
    return sorted(set(re.findall(r"hush\w*", shared_text(harness, outcome))))


@pytest.mark.parametrize(
    "name", ["API_TOKEN", "PGPASSWORD", "--db-pass", "clientSecret", "SECRET_KEY_BASE", "STRIPE_KEY"]
)
def test_names_of_secrets(name):
    assert secrets.is_named_like_a_secret(name)


@pytest.mark.parametrize(
    "name",
    [
        "PWD",
        "OLDPWD",
        "SSH_AUTH_SOCK",
        "XAUTHORITY",
        "--max-tokens",
        "--key",
        "--password-store",
        "TOKEN_FILE",
        "passed",
    ],
)
def test_names_of_other_things(name):
    assert not secrets.is_named_like_a_secret(name)


def test_a_secret_is_masked_however_it_is_spelled_and_wherever_it_is_cut():
    draw = random.Random(1)
    spellings = [
        str,
        quote,
        quote_plus,
        re.escape,
        html.escape,
        shlex.quote,
        repr,
        json.dumps,
        lambda text: quote(text).lower(),
    ]
    for _ in range(200):
        secret = "hush" + "".join(draw.choices(string.punctuation + " éж😀abc", k=draw.randint(0, 12))) + "tail"
        for spell in spellings:
            masked = Masker([secret]).text(text := f"before {spell(secret)} after")
            assert re.fullmatch(r"""before ['"]?\*\*\*['"]? after""", masked), text
        assert "hush" not in Masker([secret]).text(clip(f"a {quote(secret)}", draw.randint(7, len(secret) + 2)))
    assert Masker(["abc"]).text("abc") == "abc"


def test_no_source_of_secrets_reaches_a_report(harness):
    harness.write(
        "app.sh", 'echo "$@" $API_TOKEN $LISTED $DB_PASS; echo "issued hush6"; read answer; echo $answer; read x'
    )
    scenario = """
        secrets: [answer, LISTED]
        vars: {answer: x, db_password: hush1, later: hush9}
        app:
          command: sh $here/app.sh --token hush2 $db_password postgres://ada:hush3%21@db/
          env: {DB_PASS: hush4}
        steps:
          - launch
          - wait: issued (?P<session_token>\\w+)
          - send: "$answer\\n"
          - shell: echo --api-key=hush7; echo "a cookie=hush8"
          - expect: {command: echo $answer $session_token, equals: nope}
          - shell: curl --password "$later"
    """
    env = {"API_TOKEN": "hush10", "LISTED": "hush11", **IN_GITHUB}
    outcome = harness.run(
        scenario, "--var=answer=hush5", "--var=later=hush12", "--junit=junit.xml", "-v", env=env
    ).ends(1)
    assert leaks(harness, outcome) == []
    assert "--token *** *** postgres://ada:***@db/ *** *** ***" in shared_text(harness, outcome)


def test_nor_does_a_commands_option_reach_its_letter(harness):
    harness.write("in/notes", "DB_PASSWORD=hush1\n")
    command = ["sh", "-c", 'echo "$@" $API_TOKEN; echo new > notes', "sh", "--token=hush2", "--password", "hush3 x"]
    outcome = harness(
        "sweep", "--from=in", "--junit=junit.xml", "--", *command, env={"API_TOKEN": "hush4", **IN_GITHUB}
    )
    assert "--token=***" in (harness.folder / outcome.ends(1).scenario["sweep"]["findings"][0]["report"]).read_text()
    replayed = harness("replay", outcome.scenario["failures"][0]["case"]).ends(1)
    assert leaks(harness, outcome) == leaks(harness, replayed) == []


def test_nor_an_error_or_a_probe(harness):
    assert leaks(harness, harness("run", "--var", "token:hush1", env={"TOKEN": "hush1"}).is_refused()) == []
    outcome = harness("probe", "--no-switches", "--out=reports", "--", "sh", "-c", 'echo "$0"; exit 1', "--token=hush2")
    assert leaks(harness, outcome.ends(1, "--token=***")) == []


def test_text_typed_into_a_password_field_is_masked(harness):
    page = (
        '<input id="a"><input id="b" type="password"><input id="c" type="password" oninput="console.log(this.value)">'
    )
    harness.write("page.html", f"<h1>Sign in</h1>{page}")
    switches = [
        "--headless",
        "--remote-debugging-port=0",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *switches_for_root(),
    ]
    steps = [{"type": "visible\thush1", "into": "#a"}, {"type": "hush2", "into": "#c"}]
    check = {"expect": {"js": "[a.value, b.value, c.value].join()", "equals": "nope"}}
    app = [program("chromium"), *switches, "--user-data-dir=$home/profile", "file://$here/page.html"]
    outcome = harness.run(json.dumps({"app": app, "steps": ["launch", *steps, check]})).ends(1, "visible,***,***")
    # The page's console has every beginning of the password, as it was typed.
    assert not {"hush1", "hush2"} & set(leaks(harness, outcome))


def test_a_misspelt_secret_is_refused(harness):
    harness.run("{secrets: [anwser], vars: {answer: x}, steps: [sleep: 0]}").is_refused("did you mean answer?")


@pytest.mark.parametrize("word", ["saved", "kill", "fail", "lost"])
def test_masking_changes_no_verdict_of_a_sweep_or_its_replay(harness, word):
    scenario = r"""
        steps:
          - shell: touch list; echo saved kill; echo kill > list
          - crash
          - expect: {acked: '^saved (\w+)', listed_by: cat list}
        sweep: true
        xfail: %s
    """
    harness.env["PASSWORD"] = word
    swept = harness.run(scenario % "lost").passes().scenario
    assert swept["sweep"]["faults"] == ["kill"]
    harness("replay", swept["expected_failures"][0]["case"]).ends(1)
