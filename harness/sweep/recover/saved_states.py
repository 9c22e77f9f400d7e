"""Saves and loads a crash state, with all that is needed to run the recovery on it again, later and elsewhere.

The folder holds `case.json`, `output.jsonl`, and the files' bytes under `sandbox/`. Modes, times, links,
owners and attributes are in `case.json`, because archives and CI artifacts lose them.

Secrets are not masked in a saved state, since that could change the verdict of a replay. So the state is kept in a
`private` folder. Only the values of `$env.NAME` are left out: a replay needs those variables anyway, and fills its own
values in.
"""

import json
import os
import re
import stat
from bisect import bisect_right
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from harness.checks.old_or_new import FILE_VERSIONS
from harness.errors import Misuse
from harness.record.secrets import SHORTEST_SECRET
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.journal.file import Journal
from harness.runtime.processes import Role
from harness.runtime.sandbox.folders import RUNTIME
from harness.runtime.sandbox.listing import FileFacts
from harness.sweep.disk.blocks import FileStore
from harness.sweep.model.content import EMPTY
from harness.sweep.model.image import Entry, Image, Paths
from harness.sweep.record.markers import output_of
from harness.sweep.record.past import Past, Ran
from harness.sweep.recover.companions import Survivor
from harness.sweep.recover.saved_scenarios import MergedScenario, to_saved
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.versions import Allowed, Versions
from harness.syntax.nodes import Items, Node, Pairs, show

FORMAT = 1
CASE, OUTPUT, FILES = "case.json", "output.jsonl", "sandbox"
_Listed = dict[str, list[tuple[int, int, str, str] | None]]


class SavedEntry(Struct):
    path: str
    node: int
    mode: int
    mtime_ns: int
    target: str = ""
    owner: tuple[int, int] | None = None
    """The user id and group id, or None for the user who runs the harness."""
    attributes: dict[str, bytes] = {}


class SavedProcess(Struct):
    role: Role
    name: str | None
    argv: list[str]
    start: int
    """The number of lines of `output.jsonl` that came before the process started, or -1 if it started after the crash.
    """
    status: int | None


class Case(Struct, kw_only=True):
    format: int = FORMAT
    name: str
    fault: str
    moment: str
    root: str
    """The sandbox's path. A replay needs the same one, because files may hold it."""
    file: str
    here: str
    scenario: str | dict[str, Any]
    """The scenario's text, or its data if it came from no file."""
    merged: MergedScenario | None = None
    """The whole scenario, if it extends another file. A replay then uses this in place of `scenario`."""
    vars: dict[str, str] = {}
    """The variables that `--var` and the matrix gave."""
    check: str | None = None
    values: dict[str, str | int] = {}
    """The port numbers, and the variables that the work's markers defined."""
    seed: int = 0
    setup_end: int = 0
    processes: list[SavedProcess] = []
    names: list[SavedEntry] = []
    snapshots: dict[str, dict[str, tuple[int, str | None]]] = {}
    """The size and digest of each file in each snapshot, which `unchanged` needs."""
    versions: _Listed = {}
    """The type, size, digest and link target of each version that `old_or_new` allows."""
    linked_versions: _Listed = {}
    """The allowed versions of the paths that go through a symlink."""
    strangers: list[int] = []
    """The pids of the work that unrelated processes must have during the recovery."""
    secrets: list[str] = []
    """The secrets that the output and the values hold, so that a replay can mask them in its own reports."""
    companions: list[Survivor] = []


def save(
    scenario: Scenario,
    context: RunContext,
    versions: Versions,
    store: FileStore,
    trial: Trial,
    folder: Path,
    companions: list[Survivor],
) -> None:
    state, past = trial.state, trial.source.past
    masker, place = context.evidence.masker(), scenario.place
    names = set(re.findall(r"\benv\.(\w+)", show(scenario.keys.node)))
    without_environment = partial(_with_names_for_values, names=names)
    folder.mkdir(mode=0o700)
    _save_files(state.image, store, folder / FILES)
    ends, printed = [], bytearray()
    with output_of(past, context) as journal, (folder / OUTPUT).open("w") as file:
        for frame in journal.frames(0, state.seen):
            data = _as_bytes(without_environment(_as_text(frame.data)))
            text = data.decode("latin-1")  # Latin-1 gives one character for each byte.
            file.write(json.dumps([frame.source, frame.stream, text, round(frame.time, 6)]) + "\n")
            ends.append(frame.end)
            printed += data

    def frames_before(position: int) -> int:
        return bisect_right(ends, position) if position <= state.seen else -1

    given = {"data", "home", "tmp", "here", "python", *scenario.definitions}
    values = {
        name: without_environment(value) if isinstance(value, str) else value
        for name, value in past.values.items()
        if name not in given and isinstance(value, str | int)
    }
    case = Case(
        name=scenario.name,
        fault=state.fault,
        moment=trial.moment,
        root=str(context.sandbox.root),
        file=scenario.file,
        here=str(scenario.folder),
        scenario="\n".join(place.source.lines) or _plain(scenario.keys.node),
        merged=to_saved(scenario.keys.node),
        vars={**scenario.overrides, **{name: text for name, text in scenario.row.items() if "$" not in text}},
        check=scenario.sweep.check if scenario.sweep else None,
        values=values,
        seed=context.evidence.result.seed,
        setup_end=frames_before(past.setup_end),
        processes=[
            SavedProcess(
                each.role,
                each.name,
                list(map(masker.text, each.argv)),
                frames_before(each.start),
                each.status if state.seen >= past.end else None,
            )
            for each in past.ran
        ],
        names=[
            SavedEntry(path, entry.node, entry.mode, entry.mtime, entry.target, entry.traits[0], dict(entry.traits[1]))
            for path, entry in state.image.items()
        ],
        snapshots={
            name: {path: (entry.size, entry.digest.hex() if entry.digest else None) for path, entry in listing.items()}
            for name, listing in past.snapshots.items()
        },
        versions=_listed(versions.allowed) if FILE_VERSIONS in scenario.needs else {},
        linked_versions=_listed(versions.linked) if FILE_VERSIONS in scenario.needs else {},
        strangers=list(past.strangers),
        companions=companions,
        secrets=masker.found_in(f"{_as_text(bytes(printed))} {values}"),
    )
    # msgspec's encoder would reject a file name that is not valid UTF-8.
    (folder / CASE).write_text(json.dumps(msgspec.to_builtins(case), indent=1) + "\n")


def _with_names_for_values(text: str, names: set[str]) -> str:
    """Replace the values of these environment variables with placeholders that name them."""
    for name in sorted(names, key=lambda name: -len(os.environ.get(name, ""))):
        if len(value := os.environ.get(name, "")) >= SHORTEST_SECRET:
            text = text.replace(value, f"\0${name}\0")
    return text


def _with_values_for_names(text: str) -> str:
    return re.sub(r"\0\$(\w+)\0", lambda found: os.environ.get(found[1], found[0]), text)


def _as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _listed(versions: Allowed) -> _Listed:
    return {
        path: [each and (each[0], each[1][0], f"{each[1][1]:x}", each[2]) for each in allowed]
        for path, allowed in versions.items()
    }


def _plain(node: Node) -> Any:
    """Convert a parsed scenario to plain dictionaries, lists and strings."""
    if isinstance(node, Pairs):
        return {key.text: _plain(value) for key, value in node.pairs}
    if isinstance(node, Items):
        return list(map(_plain, node.items))
    return None if node.is_blank else node.text


def _save_files(image: Image, store: FileStore, folder: Path) -> None:
    folder.mkdir()
    for path, entry in sorted(image.items()):
        if entry.is_folder:
            (folder / path).mkdir()
        elif entry.is_file:
            with (folder / path).open("xb") as file:
                store.patch(file.fileno(), EMPTY, entry.content)


def load(folder: Path) -> Case:
    file = folder / CASE
    try:
        content = json.loads(file.read_text(encoding="utf-8-sig"))
        if isinstance(content, dict) and content.get("format") != FORMAT:
            raise Misuse(f"{file} has format {content.get('format')}; this version reads format {FORMAT}")
        case = msgspec.convert(content, Case)
    except (FileNotFoundError, NotADirectoryError):
        raise Misuse(
            f"{folder} is not a saved crash state: it has no {CASE}. A failed sweep prints the path of one"
        ) from None
    except OSError as error:
        raise Misuse(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Misuse(f"{file} is not a saved crash state: {error}") from None
    folders, seen = {""}, set()
    for each in sorted(case.names, key=lambda each: each.path):
        parent, _, name = each.path.rpartition("/")
        if parent not in folders or name in ("", ".", "..") or each.path in seen or each.path.startswith("/"):
            raise Misuse(f"{file} is damaged: {each.path!r} does not lie in one of its folders")
        seen.add(each.path)
        folders |= {each.path} if stat.S_ISDIR(each.mode) else set()
    return case


def image_of(case: Case, folder: Path, store: FileStore) -> Image:
    # Every sandbox has a runtime folder, but not every saved state lists one.
    image = Image(Paths()).put(RUNTIME, Entry(-1, stat.S_IFDIR | 0o700, 0))
    for each in case.names:
        try:
            content = store.load(str(folder / FILES / each.path)) if stat.S_ISREG(each.mode) else EMPTY
        except OSError as error:
            raise Misuse(f"the saved state is damaged: {error.filename}: {error.strerror}") from None
        traits = each.owner, tuple(sorted(each.attributes.items()))
        image = image.put(each.path, Entry(each.node, each.mode, each.mtime_ns, content, each.target, traits))
    return image


def past_of(case: Case, folder: Path, journal_path: Path) -> Past:
    positions = [0]
    with closing(Journal(journal_path)) as journal:
        try:
            for line in (folder / OUTPUT).read_text(encoding="utf-8-sig").splitlines():
                source, stream, text, moment = msgspec.json.decode(line, type=tuple[int, int, str, float])
                journal.append(
                    source, stream, _as_bytes(_with_values_for_names(_as_text(text.encode("latin-1")))), moment
                )
                positions.append(os.path.getsize(journal_path))
            setup_end = positions[case.setup_end]
            starts = [positions[-1] + 1 if each.start < 0 else positions[each.start] for each in case.processes]
        except (OSError, ValueError, IndexError, msgspec.DecodeError) as error:
            raise Misuse(f"the saved state is damaged: {folder / OUTPUT}: {error}") from None
    return Past(
        journals=[(journal_path, positions[-1])],
        setup_end=setup_end,
        ran=[
            Ran(each.role, each.name, each.argv, start, each.status)
            for each, start in zip(case.processes, starts, strict=True)
        ],
        values={
            name: _with_values_for_names(value) if isinstance(value, str) else value
            for name, value in case.values.items()
        },
        strangers=tuple(case.strangers),
        snapshots={
            name: {
                path: FileFacts(size, (0, 0, 0), bytes.fromhex(digest) if digest else None)
                for path, (size, digest) in listing.items()
            }
            for name, listing in case.snapshots.items()
        },
    )


def versions_of(case: Case) -> Versions:
    def read(listed: _Listed) -> Allowed:
        return {
            path: {each and (each[0], (each[1], int(each[2], 16)), each[3]) for each in allowed}
            for path, allowed in listed.items()
        }

    return Versions(read(case.versions), read(case.linked_versions))
