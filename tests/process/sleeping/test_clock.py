"""What a program sees of a sleep, and which programs the moved clock cannot reach."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import program

WAITER = '#include <stdio.h>\n#include <unistd.h>\nint main(int n, char **_) { puts("up"); if (n == 1) pause(); }\n'
USES_CLOCK = """
    app: $here/clock_user
    steps:
      - launch
      - wait: ^ready
      - suspend: 8h
      - send: "\\n"
      - wait: ^done
      - expect: [{not: {output: WRONG.*}}, {output: ^ok, count: 45}]
"""


def build(harness, name, source, *flags):
    subprocess.run(
        [program("cc"), "-w", "-xc", "-", *flags, "-o", harness.folder / name], input=source, text=True, check=True
    )


@pytest.mark.parametrize("flags", [[], pytest.param(["-fsanitize=address"], marks=pytest.mark.thorough)])
def test_each_way_to_read_the_clock_or_wait_for_it_acts_as_in_a_real_sleep(harness, flags):
    build(harness, "clock_user", Path(__file__).with_name("clock_user.c").read_text(), "-pthread", *flags)
    harness.run(USES_CLOCK, env={"ASAN_OPTIONS": "detect_leaks=0"}).passes()


def test_later_programs_have_the_moved_clock_beside_the_users_own_preload(harness):
    build(harness, "mine.so", "int getuid(void) { return 4242; }", "-shared", "-fPIC")
    outcome = harness.run("""
        app:
          command: [sh, -c, 'echo user $$(id -ru) waited $$(( ($$(date +%s) - $$(cat began)) / 3600 ))']
          env: {LD_PRELOAD: $here/mine.so}
        steps:
          - shell: date +%s > began
          - suspend: 8h
          - suspend: 2h
          - launch
          - wait: user 4242 waited 10$
          - shell: test $(id -ru) = 4242; test $(( ($(date +%s) - $(stat -c %Y began)) / 3600 )) = 10
            env: {LD_PRELOAD: $here/mine.so}
    """).passes()
    events = outcome.scenario["events"]
    assert [each["text"] for each in events if each["kind"] == "suspend"] == ["8h", "2h"]
    assert max(each["at"] for each in events) < 180


def test_a_scenario_without_suspend_is_not_touched(harness):
    harness.env = {k: v for k, v in harness.env.items() if k not in ("LD_PRELOAD", "DBUS_SYSTEM_BUS_ADDRESS")}
    harness.run("""
        app: env
        steps: [launch, wait: {exit: 0}, expect: {not: {output: LD_PRELOAD|DBUS_SYSTEM_BUS}}]
    """).passes()


@pytest.mark.parametrize(
    ("prefix", "extra", "flags", "reason"),
    [
        ("", "", ["-static"], "is linked statically"),
        ("env -i", "", [], "did not load our library"),
        ("", 'const char *name = "__vdso_clock_gettime";', [], "reads the kernel's clock directly"),
    ],
)
def test_a_program_that_keeps_the_real_clock_is_named(harness, prefix, extra, flags, reason):
    build(harness, "waiter", WAITER + extra, *flags)
    outcome = harness.run(f"""
        app: [sh, -c, '{prefix} $here/waiter; true']
        steps: [launch, wait: up, suspend: 8h, expect: {{processes: 2}}]
    """)
    outcome.is_unknown(f"waiter {reason}")


def test_a_brief_static_program_after_the_sleep_casts_doubt_on_a_failure(harness):
    build(harness, "waiter", WAITER, "-static")
    outcome = harness.run("steps: [suspend: 8h, run: $here/waiter once, expect: {file: missing}]")
    outcome.is_unknown("waiter is linked statically", "missing")


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("sh -c 'cd $here; ./waiter once; true'", "waiter is linked statically"),
        ("env -i date", "date did not load our library"),
        pytest.param(
            """$python -c "import os; os.posix_spawn('$here/waiter', ['a', 'b'], os.environ); os.wait()" """,
            "waiter is linked statically",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_a_brief_program_that_the_app_starts_after_the_sleep_is_named(harness, start, said):
    build(harness, "waiter", WAITER, "-static")
    harness.run(f"steps:\n- suspend: 8h\n- run: {start}\n- expect: {{not: {{file: x}}}}").is_unknown(said)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("SET(CLOCK_REALTIME, TIMER_ABSTIME, time(0) + 3600)", "waiter has set a POSIX timer"),
        pytest.param("SET(CLOCK_BOOTTIME, 0, 3600)", "waiter has set a POSIX timer", marks=pytest.mark.thorough),
        pytest.param("SET(CLOCK_REALTIME, 0, 3600)", None, marks=pytest.mark.thorough),
        ('fopen("/proc/uptime", "r")', "waiter keeps /proc/uptime open"),
    ],
)
def test_a_way_to_tell_the_time_that_cannot_be_moved_is_named(harness, code, said):
    source = """
        #include <time.h>
        #define SET(clock, flags, at) timer_t id; timer_create(clock, 0, &id); \\
            timer_settime(id, flags, &(struct itimerspec){.it_value = {at}}, 0)
    """
    build(harness, "waiter", source + WAITER.replace("puts(", f"{code}; puts("))
    outcome = harness.run("app: $here/waiter\nsteps: [launch, wait: up, suspend: 8h, expect: {processes: 1}]")
    outcome.is_unknown(said) if said else outcome.passes()


def test_a_program_that_is_still_loading_is_given_time(harness):
    harness.run("app: sleep 60\nsteps: [launch, suspend: 1h, expect: {processes: 1}]").passes()


@pytest.mark.parametrize(("present", "missing"), [("dbus-daemon", "a C compiler"), ("cc", "dbus-daemon")])
def test_a_missing_tool_is_named(harness, present, missing):
    (folder := harness.folder / "bin").mkdir()
    os.symlink(shutil.which(present), folder / present)
    outcome = harness.run("steps: [suspend: 8h, expect: {not: {file: x}}]", env={"PATH": str(folder)})
    outcome.is_unknown(f"`suspend` needs {missing}")
