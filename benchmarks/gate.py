"""A sound build is gated in 20 s, and in 60 s with --previous; a large one is inspected at the speed of its files.

The whole command is timed on Storyteller, a real Electron app in a .deb compressed with xz. Every gate runs, the
advisory ones included. Five seconds of it are the watch that `steady` keeps. Beside it stands a whole run that only
starts the same build.

The large build is a .tar.gz of 300 MB in 30,000 files: 1,000 packages in node_modules, and copies of a real library.
`gate --inspect-only` is set against tar and then sha256sum on every file. Both sides remove their copy.

Each figure is the median of three turns, and each turn begins with nothing waiting to be written to the disk.
"""

import json
import os
import random
import runpy
import shutil
import statistics
import subprocess
import sys

from _measure import COMMAND, ROOT, finish, report, run_scenario, timed, workspace

ONE_START = """
app: $build/storyteller --remote-debugging-port=0 --no-sandbox
steps: [launch, wait: {screen: green}]
"""
UNPACK_AND_HASH = (
    "mkdir out && tar -C out -xf large.tar.gz && find out -type f -exec sha256sum {} + > sums && rm -r out"
)


def gate(package, *options):
    argv = [*COMMAND, "gate", package, "--json", *options]
    done = subprocess.run(argv, cwd=package.parent, capture_output=True, text=True)
    if done.returncode or any(row["verdict"] != "pass" for row in json.loads(done.stdout)["gate"]["gates"]):
        sys.exit(f"not every gate passed:\n{done.stderr}")


def make_large(build, folder):
    large, chance = shutil.copytree(build, folder / "large"), random.Random(1)
    for number in range(1000):
        package = large / f"backend/node_modules/package-{number}"
        (package / "lib").mkdir(parents=True)
        (package / "package.json").write_text(json.dumps({"name": package.name, "dependencies": {"other": "1"}}))
        for file in range(29):
            (package / f"lib/{file}.js").write_text(chance.randbytes(2600).hex())
    library = (build / "resources/app.asar.unpacked/native/libpalette.so").read_bytes()
    for number in range(100):
        (large / f"libpart{number}.so").write_bytes(library + chance.randbytes(750_000).hex().encode())
    subprocess.run("tar -c large | gzip -1 > large.tar.gz", shell=True, cwd=folder, check=True)
    return folder / "large.tar.gz"


def median_times(*functions):
    def alone(function):
        os.sync()
        return timed(function)

    turns = [[alone(function) for function in functions] for _ in range(3)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def unpack_and_hash(folder):
    subprocess.run(UNPACK_AND_HASH, shell=True, cwd=folder, check=True)


def main(parts):
    make = runpy.run_path(str(ROOT / "fixtures/packaged/make.py"))
    with workspace() as folder:
        if "running" in parts:
            builds = [make["make_folder"](folder / str(release), release=release) for release in (1, 2)]
            old, new = (make["make_package"](build, "deb", release) for release, build in enumerate(builds, 1))
            start, sound, upgrade = median_times(
                lambda: run_scenario(folder, ONE_START, "--var", f"build={builds[1]}"),
                lambda: gate(new),
                lambda: gate(new, "--previous", old),
            )
            for what, seconds, limit in [("a sound build", sound, 20), ("it with --previous", upgrade, 60)]:
                beside = f"{seconds / start:.1f}× one start ({start:.2f} s)"
                report(f"gating {what}", seconds, " s", at_most=limit, beside=beside)
        if "large" in parts:
            large = make_large(make["make_folder"](folder / "stub", stub=True), folder)
            plain, ours = median_times(lambda: unpack_and_hash(folder), lambda: gate(large, "--inspect-only"))
            beside = f"{ours:.1f} s against {plain:.1f} s"
            report("inspecting a large build, over unpacking and hashing", ours / plain, "×", at_most=2, beside=beside)
    finish()


if __name__ == "__main__":
    main(sys.argv[1:] or ["running", "large"])
