"""Compiles `moved_clock.c` for one run, and keeps the list of sleeps that the library reads."""

import os
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

from harness.errors import Unknown
from harness.wording import clip

_COMPILERS = ("cc", "gcc", "clang")
_FLAGS = ("-O1", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-Wl,-Bsymbolic")
"""The flag -nostdlib leaves out glibc's symbol versions, so the library loads in an app that ships its own glibc."""
_LIBRARIES = ("-Wl,--no-as-needed", "-l:libdl.so.2", "-lgcc")
_COUNT, _SLEEP = struct.Struct("q"), struct.Struct("qq")
"""The layouts of `struct sleeps` in moved_clock.c: the count of sleeps, and the entry for one sleep."""
_MOST_SLEEPS = 100_000
"""Each process maps room for this many sleeps. We chose it to allow one a second for a whole day."""
_LONGEST = 100 * 365 * 86400
"""The most seconds that a run may sleep in total. The library's 64-bit count of nanoseconds overflows in 2262."""
_CLOCK_REALTIME_COARSE = 5  # From linux/time.h.


def find_compiler() -> str:
    if not (compiler := next(filter(None, map(shutil.which, _COMPILERS)), None)):
        raise Unknown("`suspend` needs a C compiler, and none is on PATH (Debian: apt install gcc libc6-dev)")
    return compiler


def _c_string(path: Path) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in bytes(path)) + '"'


class MovedClock:
    def __init__(self, folder: Path) -> None:
        self.sleeps_file = folder / "sleeps"
        self.starts_file = folder / "starts"
        self._library = folder / "moved_clock.so"
        self._count = self._total = 0
        if re.search(r"[\s:$]", str(folder)):
            raise Unknown(f"LD_PRELOAD cannot name a file in {folder}; set TMPDIR to a path with no space, : or $")
        if os.statvfs(folder).f_flag & os.ST_NOEXEC:
            raise Unknown(f"no library can be loaded from {folder}, which is mounted noexec; set TMPDIR elsewhere")
        size = _COUNT.size + _MOST_SLEEPS * _SLEEP.size
        self.sleeps_file.touch()
        os.truncate(self.sleeps_file, size)
        self.starts_file.touch(0o600)
        paths = {"SLEEPS_FILE": self.sleeps_file, "STARTS_FILE": self.starts_file, "LIBRARY_FILE": self._library}
        self._compile(f"-DSLEEPS_SIZE={size}", *(f"-D{name}={_c_string(path)}" for name, path in paths.items()))
        for path in (self.sleeps_file, self._library):
            path.chmod(0o644)  # The app may run as another user.

    def _compile(self, *definitions: str) -> None:
        compiler, source = find_compiler(), Path(__file__).with_suffix(".c")
        argv = [compiler, *_FLAGS, *definitions, "-o", str(self._library), str(source), *_LIBRARIES]
        env = os.environ | {"TMPDIR": str(self._library.parent)}
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            raise Unknown(
                f"{compiler} could not build the library for `suspend`, which needs the headers of glibc 2.30 or later "
                "(Debian: apt install libc6-dev)",
                actual=clip(done.stderr.strip(), 500),
            )

    def add_to(self, env: dict[str, str]) -> None:
        """Make the programs that get this environment load the library, after any that the user preloads."""
        if str(self._library) not in env.get("LD_PRELOAD", ""):
            env["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')}:{self._library}".lstrip(":")
            # A program built with AddressSanitizer would otherwise refuse to start beside a preloaded library.
            env["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}".rstrip(":")

    def move(self, seconds: float) -> None:
        """Add a sleep to the list. The run's processes must be stopped."""
        if self._count == _MOST_SLEEPS or self._total / 1e9 + seconds > _LONGEST:
            raise Unknown(f"one run can sleep at most {_MOST_SLEEPS:,} times, and for at most 100 years in all")
        now = time.time_ns()
        self._total += round(seconds * 1e9)
        with self.sleeps_file.open("r+b") as file:
            os.pwrite(file.fileno(), _SLEEP.pack(now, self._total), _COUNT.size + self._count * _SLEEP.size)
            self._count += 1
            os.pwrite(file.fileno(), _COUNT.pack(self._count), 0)
        # The kernel takes file timestamps from a coarse clock that lags. Wait until that clock has passed `now`, so
        # that a file written after the sleep gets a timestamp later than the sleep.
        while 0 <= now - time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) < 1e9:
            time.sleep(0.001)
