"""Holds the example that `crash-harness help` shows for each step and check, as the entries of a list of steps."""

_KILLED = ["launch", "wait: saved", "crash"]
_RELAUNCHED = [*_KILLED, "launch", "wait: ready"]
_ON_SCREEN = ["launch", "wait: {screen: green}"]
_FINISHED = ["launch", "wait: {exit: 0}"]
_RELAYED = ["relay: $port.relay\nto: $port", "launch: --port $port", "start: my-client --port $port.relay"]
_DRAFTED = ["launch", "draft: Buy milk today\nwithin: 5s", "crash", "launch", "wait: {restored: Buy milk today}"]
_FROZEN = ["launch", "wait: ready", "freeze", "sleep: 5s", "thaw", "wait: reconnected"]

EXAMPLES = {
    # Steps.
    "click": [*_ON_SCREEN, "click: button\ntext: Save"],
    "copy": ["copy: $here/old-profile\nto: $home/.config/my-app", *_FINISHED],
    "crash": _RELAUNCHED,
    "damage": [*_KILLED, "damage: notes/*.json\nhow: truncate", "launch", "wait: restored from the backup"],
    "dialog": [*_ON_SCREEN, "click: '#rename'", "dialog: accept\ntext: A new name"],
    "disrupt": [*_RELAYED, "wait: connected", "disrupt: cut", "sleep: 2s", "disrupt: heal", "wait: connected"],
    "draft": _DRAFTED,
    "drag": [*_ON_SCREEN, "drag: .card\nto: '#done'"],
    "each_manifest": [
        *_KILLED,
        "each_manifest: pending/*.json\nowns: chunks/$manifest.id\nsteps:\n  - run: my-app recover $manifest.id",
    ],
    "eval": [*_ON_SCREEN, "eval: localStorage.setItem('theme', 'dark')"],
    "expect": [*_FINISHED, "expect:\n  - output: saved\n  - file: notes.json\n    parses: json"],
    "freeze": _FROZEN,
    "launch": ["launch: --open notes.txt\nenv: {LOG_LEVEL: debug}", "wait: ready"],
    "press": [*_ON_SCREEN, "press: Control+s"],
    "quit": ["launch", "wait: ready", "quit: SIGINT", "expect: {file: '*.lock', count: 0}"],
    "relay": [*_RELAYED, "disrupt: delay\nby: 500ms", "wait: connected"],
    "repeat": ["launch", "wait: ready", 'repeat: 20\nsteps:\n  - send: "add note-$i\\n"\n  - wait: saved note-$i'],
    "resize": ["launch", "wait: {on_terminal: Ready}", "resize: 40x12", "wait: {on_terminal: Too narrow}"],
    "run": ["run: git init notes", "run: git log\ncwd: notes\nstatus: 128"],
    "send": ["launch", "wait: 'name:'", 'send: "Ada\\n"', "wait: Hello, Ada"],
    "shell": ["shell: seq 1000 | gzip > input.gz", *_FINISHED],
    "sleep": ["launch", "wait: recording", "sleep: 1s..3s", "crash", "expect: {media: '*.mkv'}"],
    "snapshot": ["launch", "wait: ready", "snapshot: idle", "sleep: 5s", "expect: {unchanged: notes, since: idle}"],
    "start": ["start: my-server --port $port\nname: server", "wait: {port: $port}", *_FINISHED],
    "suspend": ["launch", "wait: recording", "suspend: 8h", "wait: resumed"],
    "thaw": _FROZEN,
    "type": [*_ON_SCREEN, "type: Buy milk\ninto: textarea"],
    "upload": [*_ON_SCREEN, "upload: $here/photo.png\ninto: '#avatar'"],
    "wait": ["launch", "wait: 'listening on (?P<address>\\S+)'", "wait: {http: http://$address/}\ntakes: ..2s"],
    "watch": ["launch", "wait: ready", "watch: {file: notes.json, parses: json}\nfor: 5s"],
    "write": ["write: settings.json\ntext: '{\"autosave\": true}'", *_FINISHED],
    # Checks.
    "acked": [*_KILLED, "expect:\n  acked: 'saved (\\S+)'\n  listed_by: my-app list"],
    "command": [*_KILLED, "expect: {command: my-app verify, prints: no errors}"],
    "element": [*_ON_SCREEN, "expect: {element: li.note, text: Buy milk, count: 1}"],
    "exit": _FINISHED,
    "file": [*_KILLED, "expect:\n  file: notes.json\n  query: notes[0].title\n  equals: Buy milk"],
    "heap_growth": [*_ON_SCREEN, "snapshot: warm", "sleep: 30s", "expect: {heap_growth: 5MiB, since: warm}"],
    "http": ["launch: --port $port", "wait:\n  http: http://127.0.0.1:$port/health\n  query: status\n  equals: ok"],
    "js": [*_ON_SCREEN, "expect: {js: document.title, equals: Notes}"],
    "key_to_paint": ["launch", "wait: Ready", "send: hi", "sleep: 1s", "expect:\n  key_to_paint:\n  max: 50ms"],
    "latency": [*_FINISHED, "expect:\n  latency: 'request (?P<id>\\d+)'\n  until: 'reply (?P<id>\\d+)'\n  p95: 100ms"],
    "media": [*_KILLED, "expect: {media: '*.mkv', duration: 2s.., blank: false}"],
    "metric": [*_FINISHED, "expect: {metric: 'dropped (\\d+) frames', max: 3}"],
    "minidump": [*_ON_SCREEN, "crash: renderer", "wait: {minidump: $home/**/*.dmp}"],
    "not": [*_FINISHED, "expect:\n  not: {file: logs/*.log, contains: ERROR}"],
    "old_or_new": [*_FINISHED, "crash", "expect: {old_or_new: settings.json}"],
    "on_terminal": ["launch", "wait: {on_terminal: '^3 notes'}"],
    "output": [*_FINISHED, "expect: {output: '^saved ', count: 3}"],
    "page_errors": [*_ON_SCREEN, "expect: {page_errors: 0, allow: favicon}"],
    "paint_rate": [*_FINISHED, "expect: {paint_rate: 60}"],
    "paired": [*_FINISHED, "expect:\n  paired: 'job (\\d+) began'\n  closed_by: 'job (\\d+) (?:done|failed)'"],
    "port": ["launch: --port $port", "wait: {port: $port}"],
    "processes": ["launch", "wait: ready", "crash: main", "wait: {processes: 0}"],
    "rate": [*_FINISHED, "expect: {rate: retrying, per_second: 2}"],
    "reloads": [*_ON_SCREEN, "crash: renderer", "wait: {screen: green}", "expect: {reloads: 1}"],
    "restored": _DRAFTED,
    "screen": ["launch", "wait: {screen: green, shows: '#editor', strict: true}"],
    "self_contained": [*_FINISHED, "expect: {self_contained: $here/dist}"],
    "silence": ["launch", "watch: {silence: 2s, matching: token}\nsteps:\n  - wait: done"],
    "sqlite": [*_KILLED, "expect:\n  sqlite: notes.db\n  query: select count(*) from notes\n  equals: 1"],
    "terminal_restored": ["launch", "wait: {on_terminal: Ready}", "quit", "expect: terminal_restored"],
    "unchanged": [*_RELAUNCHED, "expect: {unchanged: originals}"],
    "usage": [*_FINISHED, "expect: {usage: app, memory: 300MiB, cpu: 50%}"],
}


def example(name: str) -> str | None:
    """Return the text of a scenario that uses the step or check, or None if there is no example of it."""
    if name not in EXAMPLES:
        return None
    lines = ["app: my-app"] if any(step.startswith("launch") for step in EXAMPLES[name]) else []
    lines += ["sweep: true"] if name == "old_or_new" else []
    return "\n".join([*lines, "steps:", *("  - " + step.replace("\n", "\n    ") for step in EXAMPLES[name])])
