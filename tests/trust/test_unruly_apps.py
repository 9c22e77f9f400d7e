"""Whatever the app does, the harness ends, in bounded memory, with a true verdict and nothing left over."""

import os
import resource
import sys
import tempfile
from pathlib import Path

import pytest
from support import is_alive

ADDRESS_SPACE = 500 << 20


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (ADDRESS_SPACE, ADDRESS_SPACE))


@pytest.fixture
def unruly(harness):
    """Runs a script as the app, then checks that its sandbox and its recorded processes are gone."""

    def run(script, steps, terminal="false", **options):
        harness.write("app.sh", f'[ -e "$1/sandbox" ] || echo "$PWD" > "$1/sandbox"; echo $$ >> "$1/pids"\n{script}')
        app = f"{{command: [sh, $here/app.sh, $here], terminal: {terminal}}}"
        outcome = harness.run(f"app: {app}\nsteps: [launch, {steps}]", preexec_fn=cap_memory, **options)
        assert not Path((harness.folder / "sandbox").read_text().strip()).parent.exists(), outcome.stdout
        assert not any(is_alive(int(pid)) for pid in (harness.folder / "pids").read_text().split())
        assert sum(path.stat().st_size for path in outcome.run_folder.rglob("*")) < 20 << 20
        return outcome

    return run


@pytest.mark.parametrize(
    "flood",
    ["head -c 40M /dev/urandom", "head -c 600M /dev/zero", "yes '' | head -c 20M", "yes | tr y '\\033' | head -c 9M"],
)
def test_a_marker_is_found_after_a_flood(unruly, flood):
    unruly(f"{flood}; echo; echo the marker", "{wait: the marker$, timeout: 2m}").passes()


@pytest.mark.parametrize("flood", ["cat /dev/urandom", "cat /dev/zero", "yes"])
def test_an_endless_flood_holds_up_neither_a_timeout_nor_a_kill(unruly, flood):
    outcome = unruly(f"exec {flood}", "{wait: the marker, timeout: 300ms}", terminal="true")
    assert outcome.code in (1, 3), outcome.stdout  # 3: more was printed than could be searched in time
    unruly(f"exec {flood}", "wait: ., crash, expect: {processes: 0}").passes()


@pytest.mark.parametrize(
    "loop",
    [
        'while :; do sh -c \'echo $$ >> "$0/pids"; echo up; exec sleep 600\' "$1" & sleep 0.005; done',
        'echo up; (setsid sh "$0" "$1" &)',
    ],
    ids=["a loop that keeps spawning", "a process that keeps replacing itself"],
)
def test_spawning_is_stopped(unruly, loop):
    unruly(loop, "wait: {output: up, count: 30}, crash, expect: {processes: 0}").passes()


def test_a_process_that_ignores_every_signal(unruly):
    script = "trap '' HUP INT QUIT TERM USR1 TSTP; echo up; exec sleep 600"
    unruly(script, "wait: up, {quit: , timeout: 100ms}").fails("outlived SIGTERM")
    unruly(script, "wait: up, crash, expect: {exit: SIGKILL}").passes()


def test_an_app_that_closes_its_output_or_never_reads_its_input(unruly):
    script = "echo up; exec <&- >&- 2>&-; touch closed; exec sleep 600"
    for terminal in ("true", "false"):
        steps = f"wait: {{file: closed}}, send: {'x' * 200_000}, crash, expect: {{output: up}}"
        unruly(script, steps, terminal).passes()


def test_an_app_that_signals_its_parent(unruly):
    unruly("trap '' HUP; kill -KILL $PPID; exec sleep 600", "wait: never").is_unknown("supervisor")
    unruly("kill -STOP $PPID; echo up; exec sleep 600", "wait: up, crash, expect: {processes: 0}").passes()


def test_odd_files_are_listed_compared_and_removed_without_being_followed(unruly, harness):
    precious = harness.write("outside/precious", "keep")
    script = f"""
        mkfifo pipe; {sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
        truncate -s 2T sparse; ln -s "$1/outside" folder; ln -s "$1/outside/precious" link; ln -s / root
        ln -s loop loop
        ln -s pipe to-pipe; ln -s /dev/zero zeros; touch "$(printf 'new\\nline \\377')" '数据 文件'
        mkdir -p locked/in; touch locked/in/f; chmod 500 locked/in locked
        deep=$(yes d | head -n 1500 | tr '\\n' /); mkdir -p $deep; touch $deep/f
        echo up; exec sleep 600
    """
    checks = (
        "[unchanged: '*', {file: '**/f', count: 2}, file: 数据 *, {file: 'new*', size: 1}, media: pipe, sqlite: zeros]"
    )
    outcome = unruly(script, f"wait: up, crash, expect: {checks}")
    assert outcome.fails().messages == [
        "new\nline \\udcff has 0 bytes",
        "pipe is not a regular file",
        "zeros is not a regular file",
    ]
    assert precious.read_text() == "keep"


def test_an_app_that_removes_or_replaces_its_sandbox(unruly, harness):
    precious = harness.write("outside/precious", "keep")
    script = 'box=$(dirname "$PWD"); cd /; rm -r "$box"; ln -s "$1/outside" "$box"; echo up; exec sleep 600'
    unruly(script, "wait: up, crash, expect: {file: precious}").fails()
    assert precious.read_text() == "keep"


def test_paths_with_spaces_and_chinese_names(harness):
    harness.write(
        "我的 场景 [1]/崩溃 测试.yaml",
        """
        app: [sh, -c, 'echo 你好 > "$$0/文 件.txt"; echo 已保存 "$$0"; exec sleep 600', $data]
        steps:
          - {copy: $here/崩溃 测试.yaml, to: 副本}
          - launch
          - wait: ^已保存 $data$
          - crash
          - expect: [{file: $data/文 *, contains: 你好}, unchanged: $data/*.txt, file: $here/*.yaml]
        """,
    )
    with tempfile.TemporaryDirectory(prefix="临 [", dir="/tmp") as temporary:
        harness("run", "我的 场景 [1]", "--out", "报 告", env={"TMPDIR": temporary, "LC_ALL": "C"}).passes("崩溃 测试")
        assert not os.listdir(temporary)
    assert (harness.folder / "报 告" / "latest" / "report.html").exists()
