"""Secrets stay out of all that people share, and masking them changes no verdict."""

import html
import json
import random
import re
import shlex
import string
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus, unquote

import pytest
from support import program

from harness.record import secrets
from harness.record.masking import Masker
from harness.screen.chromium.launching import switches_for_root
from harness.wording import clip

IN_GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}


def shared_text(harness, outcome):
    files = [*(harness.folder / "reports").rglob("*"), *harness.folder.glob("*.xml"), *harness.folder.glob("*.md")]
    texts = [path.read_text(errors="replace") for path in files if path.is_file() and "private" not in path.parts]
    return "\n".join([outcome.stdout, outcome.stderr, *texts])


def leaks(harness, outcome):
    return sorted(set(re.findall(r"hush\w*", shared_text(harness, outcome))))


@pytest.mark.parametrize(
    "name",
    [
        *("API_TOKEN", "PGPASSWORD", "--db-pass", "clientSecret", "SECRET_KEY_BASE", "STRIPE_KEY"),
        *("SSHPASS", "--requirepass", "PRIVATEKEY", "PASSCODE", "API_TOKENS", "VAULT_SECRET_ID"),
    ],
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
        "--proxy-bypass",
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
        lambda text: repr(text.encode())[1:],
        lambda text: quote(text).lower(),
        lambda text: quote(quote(text)),
        lambda text: json.dumps(json.dumps(text)[1:-1]),
        lambda text: re.sub(r"(?<=\\u)[0-9a-f]{4}", lambda digits: digits[0].upper(), json.dumps(text)),
        lambda text: text.encode().hex(),
        lambda text: text.encode().hex().upper(),
        lambda text: text.encode().hex(" "),
    ]
    for _ in range(200):
        secret = "hush" + "".join(draw.choices(string.punctuation + " éж😀abc", k=draw.randint(0, 12))) + "tail"
        for spell in spellings:
            masked = Masker([secret]).text(text := f"before {spell(secret)} after")
            assert re.fullmatch(r"""before ['"]?\*\*\*['"]? after""", masked), text
        assert "hush" not in Masker([secret]).text(clip(f"a {quote(secret)}", draw.randint(7, len(secret) + 2)))
    assert Masker(["abc"]).text("abc") == "abc"


def test_a_secret_is_masked_anywhere_in_base64_and_a_text_that_differs_in_one_bit_is_not():
    draw = random.Random(1)
    for _ in range(60):
        secret = "".join(draw.choices(string.ascii_letters + "?>~ж", k=draw.randint(4, 24)))
        before, after, data = draw.randbytes(draw.randrange(6)), draw.randbytes(draw.randrange(4)), secret.encode()
        for encode in (b64encode, urlsafe_b64encode, lambda data: quote(b64encode(data), safe="").encode()):
            text, masker = encode(before + data + after).decode(), Masker([secret])
            left, right = masker.text(text).split("***")
            assert len(unquote(left)) == len(before) * 8 // 6
            assert len(unquote(right).rstrip("=")) <= len(after) * 8 // 6 + 1
            assert masker.found_in(text) == [secret]
        for other in (bytes([data[0] ^ 128]) + data[1:], data[:-1] + bytes([data[-1] ^ 1])):
            assert "*" not in masker.text(b64encode(before + other + after).decode())


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("call(token=hush1) ok", "call(token=***) ok"),
        ('{"user": "ada", "password":"hush"}', '{"user": "ada", "password":"***"}'),
        (r'{"body": "{\"token\": \"hush\"}"}', r'{"body": "{\"token\": \"***\"}"}'),
        ("token = tokens[0] https://firstname.lastname@host", None),
        ("https://hush_0123456789abcdef0123@host/a.git https://ada@host", "https://***@host/a.git https://ada@host"),
        ("X-Api-Key: hush1", "X-Api-Key: ***"),
        ("authorization: basic hushhush=", "authorization: basic ***"),
        ("postgres://ada:hush/x+y@db/notes", "postgres://ada:***@db/notes"),
        ("auth=failed\nfailed to open", "auth=***\nfailed to open"),
        ("bad token: expired", None),
        ("http://localhost:5173/@vite/client http://[::1]:80/@fs", None),
    ],
    ids=lambda _: "text",  # pytest puts the id into the environment, where it would count as a secret.
)
def test_a_text_gives_a_secret_away_by_its_form(text, masked):
    assert Masker().text(text) == (masked or text)


def test_a_secret_that_one_line_gave_away_is_masked_in_the_others(harness):
    harness.write("app.sh", "printf 'GET /?token=%s\\nunknown %s\\n' hush1 hush1")
    outcome = harness.run("steps: [run: sh $here/app.sh, expect: {file: nope}]", "--junit=junit.xml").fails("nope")
    assert "unknown ***" in outcome.stdout
    assert leaks(harness, outcome) == []


@pytest.mark.parametrize("entry", ["{API_TOKEN: hush, X: $nope}", "\n    API_TOKEN: hush: hush"])
def test_a_mistake_in_a_scenario_does_not_quote_its_secret(harness, entry):
    outcome = harness.run(f"app:\n  command: 'true'\n  env: {entry}\nsteps: [launch]").is_refused("API_TOKEN: ****")
    assert leaks(harness, outcome) == []


def test_a_mistake_in_a_command_does_not_quote_its_secret(harness):
    outcome = harness.run("steps:\n- run: tool --token hush | cat").is_refused("--token **** | cat")
    assert leaks(harness, outcome) == []


def test_init_writes_no_secret_into_its_scenario(harness):
    harness.write("app.sh", "test $2 = $TYPED && echo {} > $API_TOKEN.json && echo ready && exec sleep 60")
    command = ["env", "TYPED=hush1", "sh", "app.sh", "--token", "hush1"]
    outcome = harness("init", "--timeout=1s", "--output=a.yaml", "--", *command, env={"API_TOKEN": "hush2"})
    outcome.passes("Set APP_SECRET_1 before", "${env.APP_SECRET_1}", "# It passes")
    assert "hush" not in outcome.stdout + outcome.stderr + (harness.folder / "a.yaml").read_text()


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
    steps = [{"type": "visi", "into": "#a"}, {"type": "ble\thush1", "into": "#a"}, {"type": "hush2", "into": "#c"}]
    check = {"expect": {"js": "[a.value, b.value, c.value].join()", "equals": "nope"}}
    app = [program("chromium"), *switches, "--user-data-dir=$home/profile", "file://$here/page.html"]
    outcome = harness.run(json.dumps({"app": app, "steps": ["launch", *steps, check]})).ends(1, "visible,***,***")
    assert [step["title"] for step in outcome.scenario["steps"][1:4:2]] == ["type: visi", "type: ***"]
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


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("curl -u ada:hush1 http://localhost/", ["hush1"]),
        ("curl -sSu 'ada:hush 1' http://localhost/", ["hush 1"]),
        ("curl http://localhost/ --user=ada:hush1", ["hush1"]),
        ("curl -u ada http://localhost:8000/", []),
        ("docker run -u 1000:1000 notes", []),
    ],
)
def test_the_password_that_curl_is_given(command, found):
    assert list(secrets.of_command_text(command)) == list(secrets.of_arguments(shlex.split(command))) == found


@pytest.mark.parametrize(
    ("prompt", "echo", "step"),
    [
        ("Password for ada", False, 'send: "hush1\\n"'),
        ("Kennwort", True, 'send: "hush1\\n"'),
        ("Passphrase", False, '{type: "hush1\\n", terminal: true}'),
    ],
)
def test_what_is_sent_to_a_password_prompt_is_masked_and_other_input_is_not(harness, prompt, echo, step):
    harness.write("login.py", f"import getpass; print('got', getpass.getpass('{prompt}: '), input('Name: '))")
    outcome = harness.run(f"""
        app: {{command: $python -S $here/login.py, echo: {str(echo).lower()}}}
        steps:
          - launch
          - wait: {prompt}
          - {step}
          - wait: Name
          - send: "Lovelace\\n"
          - wait: got
          - expect: {{file: absent}}
    """).ends(1, "got *** Lovelace")
    assert leaks(harness, outcome) == []


@pytest.mark.parametrize("step", ['send: "hush1\\n"', '{type: "hush1\\n", terminal: true}'])
def test_a_report_quotes_typed_text_only_if_the_app_showed_it(harness, step):
    harness.write("login.py", "import getpass; getpass.getpass('Kennwort: '); print('Hallo', input('Name: '))")
    steps = f'launch, wait: Kennwort, {step}, wait: Name, send: "Lovelace\\n", wait: Hallo, wait: {{exit: 0}}'
    scenario = f"app: $python -S $here/login.py\nsteps: [{steps}, send: hush2, send: 'hush3']"
    outcome = harness.run(scenario, "--junit=junit.xml", "-v", env=IN_GITHUB)
    titles = [each["title"] for each in outcome.is_unknown("the app has ended").scenario["steps"]]
    assert titles[2].endswith(": (5 characters)")
    assert titles[4] == "send: Lovelace"
    assert leaks(harness, outcome) == []


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        (r'  - send: "$user\thu\"sh\ny\n"', r'  - send: "$user\t******\ny\n"'),
        ("- type: a, b}c", "- type: ******"),
        ("[{type: 'it''s', into: a}, send: pa$$s, wait: done]", "[{type: '*****', into: a}, send: *****, wait: done]"),
        ('{"type":"hush"}', '{"type":"****"}'),
        ("- shell: echo Content-type: text", None),
    ],
)
def test_a_quoted_line_of_a_scenario_lacks_the_text_that_it_types(line, quoted):
    assert secrets.without_typed_in_yaml(line) == (quoted or line)


def test_only_a_whole_secret_that_crosses_a_line_has_pieces():
    masker = Masker(["hush-one-two"])
    assert list(masker.pieces_in(["it is hush-", "  one ", "-two, they say"])) == ["hush-", "one", "-two"]
    assert not list(masker.pieces_in(["before", "hush-one-two", "hush-", "one-too"]))


def test_a_secret_that_is_wrapped_onto_the_next_line_is_masked(harness):
    secret = "hush-first-quietly-second-softly-third"
    harness.write("app.sh", "echo $API_TOKEN | fold -w 11; printf %s $API_TOKEN | base64 -w 20; echo ordinary")
    scenario = "steps: [run: sh $here/app.sh, expect: {file: nope}]"
    outcome = harness.run(scenario, "--junit=junit.xml", env={"API_TOKEN": secret}).fails("nope")
    pieces = re.findall(".{1,11}", secret) + re.findall(".{1,20}", b64encode(secret.encode()).decode().rstrip("="))
    shared = shared_text(harness, outcome)
    assert [piece for piece in pieces if piece in shared] == []
    assert "ordinary" in outcome.stdout
