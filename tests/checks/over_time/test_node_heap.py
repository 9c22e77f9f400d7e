"""`heap_growth` on a real Node, through its inspector."""

import re

from support import ROOT, program

APP = """
const kept = [];
const work = {
  garbage: () => console.log(Buffer.alloc(30e6), new Array(4e6).fill(1.5).length),
  objects: () => kept.push(new Array(4e6).fill(1.5)),
  buffers: () => kept.push(Buffer.alloc(30e6)),
};
process.stdin.on('data', line => { work[String(line).trim()](); console.log('done'); });
console.log('up');
"""


def test_a_leak_of_objects_or_of_buffers_fails_and_garbage_does_not(harness):
    harness.write("app.js", APP)
    outcome = harness.run(f"""
        matrix: {{work: [garbage, objects, buffers]}}
        app: {program("node")} --inspect=127.0.0.1:$cdp_port $here/app.js
        steps:
          - launch
          - wait: ^up
          - snapshot: warm
          - send: "$work\\n"
          - wait: ^done
          - expect: {{heap_growth: 10MiB, since: warm}}
          - send: "\\x04"
          - wait: {{exit: 0}}
    """).fails("the heap of Node (inspector on port")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass", "fail", "fail"]
    objects, buffers = outcome.messages
    assert re.search(r"\n3\d\.\dMiB still alive, allocated\n(  at .*\n)?  at objects \(file://.*/app.js:\d", objects)
    assert "allocated" not in buffers  # The profiler does not see buffers, so no function may be blamed for them.


def test_a_node_that_runs_out_of_memory_dies_and_its_allocator_is_named_in_the_source(harness):
    hoard = "function hoard() { kept.push(new Array(1e5).fill(1.5)) }"
    begin = "process.stdin.on('data', () => setInterval(hoard, 1))"
    harness.write("app.js", f"{hoard}\nconst kept = []; {begin}\n//# sourceMappingURL=app.js.map")
    harness.write("app.js.map", '{"version": 3, "sources": ["src/cache.ts"], "mappings": "AAyCA"}')
    harness.run(f"""
        app: {program("node")} --inspect=0 --max-old-space-size=32 $here/app.js
        steps: [launch, wait: Debugger attached, send: "go\\n", wait: never]
    """).fails("the app was killed by SIGABRT").ends(1, "reached the limit of its heap", "at hoard (src/cache.ts:42:1)")


def test_our_connection_never_keeps_node_from_ending(harness):
    harness.run(f"""
        matrix: {{after: [0, 40, 300]}}
        app: {program("node")} --inspect=0 -e 'setTimeout(() => {{ debugger; process.exitCode = 7 }}, $after)'
        steps: [launch, wait: {{exit: 7}}]
    """).passes()


def test_a_relaunch_does_not_hide_a_leak(harness):
    harness.write("app.js", APP)
    harness.run(f"""
        app: {program("node")} --inspect=0 $here/app.js
        steps: [launch, wait: ^up, snapshot: warm, crash, launch, wait: ^up, expect: {{heap_growth: 1GiB, since: warm}}]
    """).is_unknown("has ended since 'warm'")


def test_beside_a_page_node_is_judged_only_when_it_is_asked_for(harness):
    harness.write("app.js", APP)
    harness.write("page.html", "<h1>Notes</h1>")
    page = f"$python {ROOT}/fixtures/page.py $home/profile file://$here/page.html --remote-debugging-port=0"
    outcome = harness.run(f"""
        app: [sh, -c, '{page} & exec {program("node")} --inspect=0 $here/app.js']
        timeout: 60s
        steps:
          - launch
          - wait: ^up
          - wait: {{js: document.body.innerText}}
          - snapshot: warm
          - send: "buffers\\n"
          - wait: ^done
          - expect: [{{heap_growth: 10MiB, since: warm}}, {{heap_growth: 10MiB, since: warm, node: true}}]
    """).fails("the heap of Node")
    assert len(outcome.messages) == 1
