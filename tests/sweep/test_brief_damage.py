"""Damage that lasts for only a point or two is found, however the recovery comes to see it."""

import json
import socket

import pytest
from support import program

# The harm lasts for a point or two, amid many states that differ in `noise/log` alone.
SCENARIO = """
setup:
  - shell: >
      mkdir noise box box/in; echo 0 > noise/log; echo good > box/in/file; SETUP
steps:
  - shell: for i in $(seq 15); do echo $i >> noise/log; done; HARM; MEND;
           for i in $(seq 15); do echo $i >> noise/log; done
  - crash
  - RECOVERY
sweep: true
"""


def scenario(recovery, harm="true", mend="true", setup="true"):
    text = SCENARIO.replace("SETUP", setup).replace("HARM", harm).replace("MEND", mend)
    return text.replace("RECOVERY", recovery)


def python(code):
    return "expect: " + json.dumps({"command": ["$python", "-IS", "-c", f"import os, mmap; {code}"]})


SPOIL, MEND = "echo evil > box/in/file", "echo good > box/in/file"
WAYS_TO_SEE = {
    "bytes": (python("assert open('box/in/file').read() == 'good\\n'"), SPOIL, MEND),
    "a mapping": (python("assert mmap.mmap(os.open('box/in/file', 0), 0, prot=1)[:4] == b'good'"), SPOIL, MEND),
    "a failed lookup": (python("assert not os.access('box/flag', 0)"), "> box/flag", "rm box/flag"),
    "a listing": (python("assert os.listdir('box') == ['in']"), "> box/flag", "rm box/flag"),
    "a size": (python("assert os.stat('box/in/file').st_size == 5"), "echo >> box/in/file", MEND),
    "a mode": (python("assert os.stat('box/in/file').st_mode & 4"), "chmod 600 box/in/file", "chmod 644 box/in/file"),
    "a count of links": (python("assert os.stat('box/in/file').st_nlink == 1"), "ln box/in/file noise/2", "rm noise/2"),
    "a folder on the way": (
        python("open('box/../noise/../box/in/file')"),
        "mv noise n; > noise",
        "rm noise; mv n noise",
    ),
    "a descriptor's folder": (
        python("assert os.read(os.open('in/file', 0, dir_fd=os.open('box', 0)), 4) == b'good'"),
        SPOIL,
        MEND,
    ),
    "the current folder, with no name": (
        python(
            "import ctypes; facts = ctypes.create_string_buffer(256); "
            "ctypes.CDLL(None).statx(-100, b'', 0x1000, 0xFFF, facts); assert facts[16][0] != 5"  # its links
        ),
        "mkdir third",
        "rmdir third",
    ),
    "/proc": (python("assert open('/proc/self/cwd/box/in/file').read() == 'good\\n'"), SPOIL, MEND),
    "a link": (python("assert open('link/file').read() == 'good\\n'"), SPOIL, MEND, "ln -s box/in link"),
    "a moved folder": (python("os.rename('box', 'b'); assert open('b/in/file').read() == 'good\\n'"), SPOIL, MEND),
    "a child": ("shell: cat box/in/file | grep -q good", SPOIL, MEND),
    "a #! line": (
        "shell: ./box/script",
        "rm noise/sh",
        "ln -s /bin/sh noise/sh",
        "ln -s /bin/sh noise/sh; echo '#!noise/sh' > box/script; chmod +x box/script",
    ),
    "file": ("expect: {file: 'box/*/f*', contains: good}", SPOIL, MEND),
    "not": ("expect: {not: {file: '**/flag'}}", "> box/flag", "rm box/flag"),
    "same_as": ("expect: {file: copy, same_as: box/in/file}", SPOIL, MEND, "cp box/in/file copy"),
    "unchanged": ("expect: {unchanged: box, since: start}", SPOIL, MEND),
    "old_or_new": ("expect: {old_or_new: box}", SPOIL, MEND),
}


@pytest.mark.parametrize("way", WAYS_TO_SEE)
def test_a_state_is_run_if_it_differs_in_anything_that_the_recovery_sees(harness, way):
    harness.write("scenario.yaml", scenario(*WAYS_TO_SEE[way]))
    swept = harness("run", "scenario.yaml", "--jobs", "1").fails().scenario["sweep"]
    assert 1 <= swept["failed"] <= 4


def test_a_state_with_more_output_before_it_is_run(harness):
    text = scenario(r"expect: {acked: '^saved (\w+)', listed_by: cat box/in/file}", "echo saved more")
    swept = harness.run(text).fails("lost: more").scenario["sweep"]
    assert swept["failed"] == 16


CALLS = {
    "after a bind that failed": "s = socket(); e = socket(); atexit.register(s.connect, to); e.bind(to)",
    "sendto": "socket(2, 2).sendto(b'?', to)",
    "sendmsg": "socket(2, 2).sendmsg([b'?'], [], 0, to)",
}


@pytest.mark.parametrize("how", CALLS)
def test_a_server_that_it_did_not_start_may_read_for_it_so_every_state_is_run_in_place(harness, how):
    with socket.socket(type=socket.SOCK_DGRAM if how.startswith("send") else socket.SOCK_STREAM) as server:
        server.bind(("127.0.0.1", 0))
        if server.type == socket.SOCK_STREAM:
            server.listen()
        code = f"import atexit; from _socket import socket; to = {server.getsockname()}; {CALLS[how]}"
        check = json.dumps({"command": ["$python", "-IS", "-c", code], "status": "0..1"})
        text = scenario(f"expect: {check}").replace("seq 15", "seq 6")
        swept = harness.run(text, "--jobs", "2").passes().scenario["sweep"]
    assert swept["workers"] == 1


def test_the_super_journal_of_attached_databases_counts_as_read(harness):
    program("sqlite3")
    work = """sqlite3 a "attach 'b' as b" begin "insert into t select 1" "insert into b.t select 1" commit"""
    setup = "sqlite3 a 'create table t(x)'; cp a b"
    text = scenario("expect: {sqlite: a, query: select count(*) from t, equals: 0}", work, setup=setup)
    swept = harness.run(text.replace("seq 15", "seq 0")).fails().scenario["sweep"]
    assert swept["failed"] == 3  # once the super-journal has gone, and then each journal
