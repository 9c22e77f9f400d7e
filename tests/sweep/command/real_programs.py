"""The programs of programs.toml: the sweep's answer, and the same answer from strace alone.

They take minutes to install, so `./dev programs` runs this file, and `./dev test` does not.
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
from support import Harness, program

PROGRAMS = tomllib.loads(Path(os.environ.get("PROGRAMS", Path(__file__).with_name("programs.toml"))).read_text())
STORES = {
    name: {"option": "--again", **spec}
    for name, spec in tomllib.loads(Path(__file__).with_name("stores.toml").read_text()).items()
}
INSTALLED = Path(os.environ.get("PROGRAMS_FOLDER", Path(sys.prefix, "programs")))
FUNCTIONS = r"""
pyproject() { printf '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["six"]\n' \
  > pyproject.toml; }
pdm_project() { printf 'check_update = false\n[python]\nuse_venv = false\n' > pdm.toml; }
picture() { printf 'P5 32 16 255\n'; seq 999 | head -c 512; }
repository() { git init -q --template=; git config user.name a; git config user.email a@example.com
  git config maintenance.auto false; echo one > a.txt; git add a.txt; git commit -qm one; }
logs() { echo 'the newer entry' > app.log; echo 'the older entry' > app.log.1; }
has_logs() { test "$(grep -a entry | sort -u | grep -cE '^the (old|new)er entry$')" = 2; }
store() { printf '%s\n' 'import sys; key = sys.argv[1]' "$2" "$3" > use.py; $1 use.py older; }
package() { mkdir -p p/DEBIAN; echo "release $1" > p/tool
  printf 'Package: tool\nVersion: %s\nArchitecture: all\nMaintainer: a\nDescription: a\n' $1 > p/DEBIAN/control
  dpkg-deb -b p $1.deb; rm -r p; }
wheel() { mkdir -p w/tool-$1.dist-info; echo "release = $1" > w/tool.py; (cd w/tool-$1.dist-info; touch RECORD
  printf 'Metadata-Version: 2.1\nName: tool\nVersion: %s\n' $1 > METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > WHEEL
  cd ..; zip -qr ../tool-$1-py3-none-any.whl .); rm -r w; }
"""
CHANGING_CALLS = [
    *("openat", "write", "writev", "pwrite64", "ftruncate", "sendfile", "copy_file_range", "close"),
    *("?unlink", "unlinkat", "?link", "linkat"),
]
SYNCING_CALLS = ["fsync", "fdatasync", "msync", "?rmdir", "?mkdir"]


def run(*argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def folder_of_programs(source):
    """Each pin has a folder of its own, since two releases of one program are compared."""
    registry, pin = source.split()
    if registry == "debian":
        package, version = pin.split("=")
        found = run("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package)
        assert found.startswith(version), f"the answer is for {package} {version}, as in Debian 12, and this is {found}"
        return "/usr/bin:/usr/sbin"
    folder = INSTALLED / re.sub(r"[^\w.]+", "-", pin)
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        if registry == "pypi":
            run(sys.executable, "-m", "venv", "--without-pip", folder)
            run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", pin)
        elif registry == "npm":
            run(program("npm"), "install", "--global", "--no-audit", "--prefix", folder, pin)
        else:
            run(program("micromamba"), "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", pin)
        (folder / "done").touch()
    return folder / "bin"


class Trial:
    """One program, and copies of the folder that it works in."""

    def __init__(self, name, folder):
        self.spec, self.folder, self._numbers = (PROGRAMS | STORES)[name], folder, itertools.count()
        self.argv, self.file = shlex.split(self.spec["command"]), self.spec.get("file")
        self.path = {"PATH": f"{folder_of_programs(self.spec['from'])}:{os.environ['PATH']}"}
        self.env = os.environ | self.path | {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        for inner in ("in", "home", "tmp"):
            (folder / inner).mkdir()
        run("sh", "-ec", FUNCTIONS + self.spec["setup"], cwd=folder / "in", env=self.env)

    def under_strace(self, *options):
        """The copy that it ran in, and the calls that were asked for."""
        copy = shutil.copytree(self.folder / "in", self.folder / f"copy-{next(self._numbers)}", symlinks=True)
        log, options = self.folder / "calls", [each.replace("$PWD", str(copy)) for each in options]
        argv = [program("strace"), "-fyo", log, *options, *self.argv]
        subprocess.run(argv, cwd=copy, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
        return copy, log.read_text()

    def survives_real_kills(self):
        """SIGKILL before each call that may change the file."""
        only_file = ["-P", self.file, "-P", f"./{self.file}", "-P", f"$PWD/{self.file}"]
        only_file = only_file if self.file else []
        struck = CHANGING_CALLS if self.file else [*set(CHANGING_CALLS) - {"openat", "close"}, *SYNCING_CALLS]
        end, calls = self.under_strace(*only_file, f"--trace={','.join(struck)}")
        calls += self.under_strace("--trace=/^rename")[1]  # strace does not match a rename by its new name
        made, kills = re.findall(r"^\d+ +(\w+)\(", calls, re.MULTILINE), 0
        for call in dict.fromkeys(made):
            narrowed = [f"--trace={call}", *([] if call.startswith("rename") else only_file)]
            for number in range(1, made.count(call) + 1):
                copy, log = self.under_strace(*narrowed, f"--inject={call}:signal=KILL:when={number}")
                kills += "killed by SIGKILL" in log
                if not self._is_intact(copy, end):
                    return False
        assert kills, f"no call on {self.file} was struck:\n{calls}"
        return True

    def _is_intact(self, copy, end):
        if script := self.spec.get("intact"):
            argv = ["sh", "-c", FUNCTIONS + script]
            return subprocess.run(argv, cwd=copy, env=self.env, capture_output=True).returncode == 0
        versions = [(each / self.file).read_bytes() for each in (self.folder / "in", end)]
        return (copy / self.file).is_file() and (copy / self.file).read_bytes() in versions

    def syncs_in_time(self):
        """Whatever was written in the folder is synced before the old file is replaced or removed."""
        copy, calls = self.under_strace("--trace=/^(write|fsync|fdatasync|rename|unlink)")
        before, gives_up, _ = re.split(rf'((?:rename|unlink)\w*\(.*[/"]{re.escape(self.file)}")', calls, maxsplit=1)
        inside = rf"(?:{re.escape(str(copy))}|{re.escape(self.env['TMPDIR'])})/"
        last = {path: call for call, path in re.findall(rf"(\w+)\(\d+<({inside}[^>]+)>", before)}
        assert last, f"nothing was written before {gives_up}"
        return "write" not in last.values()


@pytest.mark.parametrize("name", PROGRAMS | STORES)
def test_the_sweep_gives_the_known_answer(harness, name):
    trial = Trial(name, harness.folder)
    option = trial.spec.get("option", "").split()
    outcome = harness("sweep", "--from", "in", *option, "--", *trial.argv, env=trial.path)
    if finding := trial.spec.get("finding"):
        assert outcome.ends(1).scenario["sweep"]["findings"][0]["title"].startswith(finding), outcome.stdout
    else:
        outcome.passes()


def test_with_no_tracer_no_sound_program_fails_and_a_pass_says_that_it_is_a_sample(tmp_path):
    """It prints the share of the bugs that it finds, for docs/systems.md."""
    found = {}
    for name, spec in PROGRAMS.items():
        if "--fault" not in spec.get("option", ""):
            (tmp_path / name).mkdir()
            trial, harness = Trial(name, tmp_path / name), Harness(tmp_path / name)
            env = trial.path | {"CRASH_HARNESS_PORTABLE": "1"}
            outcome = harness("sweep", "--from", "in", *spec.get("option", "").split(), "--", *trial.argv, env=env)
            assert outcome.code or "sample" in outcome.stdout, outcome.stdout
            if "finding" in spec:
                found[name] = outcome.code == 1
            else:
                assert outcome.code in (0, 3), outcome.stdout
    print(f"found {sum(found.values())} of {len(found)}:", *filter(found.get, found))


@pytest.mark.parametrize("name", PROGRAMS | STORES)
def test_strace_confirms_it(tmp_path, name):
    trial = Trial(name, tmp_path)
    is_safe = trial.syncs_in_time() if "power" in trial.spec.get("option", "") else trial.survives_real_kills()
    assert is_safe == ("finding" not in trial.spec)
