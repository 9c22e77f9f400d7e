"""Makes the table that compares the previous release with the new one, and implements the gate `same-window`.

The times and memory in the table are single measurements, so they never affect the verdict.
"""

from collections.abc import Callable

from harness.gate.build import Build
from harness.gate.run.observation import AppObservation
from harness.gate.run.session import GateSession
from harness.record.gate import Comparison, GateRow
from harness.record.verdict import Verdict
from harness.screen.diagnose.pixels import Picture, lost_part
from harness.units import show_duration, show_size
from harness.wording import plural, some

_MOST_GONE = 200
"""How many names of removed files `run.json` lists, so that the file stays small."""


def _names(build: Build) -> set[str]:
    """Return the relative paths of the build's files, including the files inside an asar archive."""
    folder, root = f"{build.layout.folder.as_posix()}/", f"{build.layout.root.as_posix()}/"
    return {path.removeprefix(folder).removeprefix(root) for path in build.inspection.files}


def compare_files(old: Build, new: Build) -> Comparison:
    """Compare the versions, sizes, file names and Electron fuses of two builds."""
    before, after = _names(old), _names(new)
    gone = sorted(before - after)
    rows = [("size", show_size(old.unpacked.tree.size), show_size(new.unpacked.tree.size))]
    rows.append(("files", f"{len(before):,}", f"{len(after):,}"))
    if old.unpacked.package and new.unpacked.package:
        rows.insert(0, ("version", old.unpacked.package.version, new.unpacked.package.version))
    rows.append(("files that have gone", "", f"{len(gone):,}: {some(gone, 3)}" if gone else "none"))
    was, now = old.inspection.electron.fuses, new.inspection.electron.fuses
    changed = [name for name in was | now if was.get(name) != now.get(name)]
    rows += [(f"fuse {name}", was.get(name, "absent"), now.get(name, "absent")) for name in changed]
    if now and not changed:
        rows.append(("fuses", plural(len(was), "fuse"), "the same"))
    return Comparison(build=str(old.given), sha256=old.unpacked.sha256, rows=rows, gone=gone[:_MOST_GONE])


def compare_observations(
    session: GateSession, compared: Comparison, old: AppObservation, new: AppObservation
) -> list[GateRow]:
    """Add to the table how each build behaved on the same data.

    Return the row of the gate `same-window`, or no row unless both builds gave a screenshot.
    """

    def add(name: str, show: Callable[[AppObservation], str | None]) -> None:
        if show(old) or show(new):
            compared.rows.append((name, show(old) or "", show(new) or ""))

    add("time to ready", lambda seen: show_duration(seen.seconds) if seen.seconds else "never")
    add("memory", lambda seen: show_size(seen.memory) if seen.memory else None)
    add("page errors", _errors)
    shots = {"previous.png": old.screenshot, "upgraded.png": new.screenshot}
    files = [session.keep_picture(name, shot) if shot else "" for name, shot in shots.items()]
    if any(files):
        compared.rows.append(("screenshot", files[0], files[1]))
    if not (old.screenshot and new.screenshot):
        return []
    part = lost_part(Picture(old.screenshot), Picture(new.screenshot))
    verdict = Verdict.FAIL if part else Verdict.PASS
    evidence = f"{part} had content, and has none now" if part else "every part that had content still has some"
    return [
        GateRow(
            name="same-window", verdict=verdict, evidence=evidence, advisory=not session.request.strict, files=files
        )
    ]


def _errors(seen: AppObservation) -> str | None:
    if seen.page_errors is None:
        return None
    return f"{len(seen.page_errors):,}: {some(list(seen.page_errors), 1)}" if seen.page_errors else "none"
