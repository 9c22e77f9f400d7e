"""Creates the temporary folders of one run, and the environment that makes an app use them."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.errors import Misuse
from harness.process.confinement import Confinement
from harness.process.fence import CLOSED, EVERYWHERE, Fence
from harness.process.host import host
from harness.process.ledger import Ledger, remove_folder

RUNTIME = "run"
_XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
_KEPT_AT_HOME = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "RUSTUP_HOME": ".rustup",
    "CARGO_HOME": ".cargo",
    "ASDF_DATA_DIR": ".asdf",
    "SDKMAN_DIR": ".sdkman",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
    "XAUTHORITY": ".Xauthority",
    **host.tool_homes,
}
"""Variables that are pointed at the real home folder, so that tools installed there work although HOME is moved."""
_KEPT_IN_CACHE = {"COREPACK_HOME": "node/corepack", "electron_config_cache": "electron"}
"""The folders in which Corepack and Electron's installer cache downloads, by the variable that names each folder.

The variables are pointed at the user's real cache, or the tools would download everything again.
"""


@dataclass(frozen=True, eq=False)
class Sandbox:
    """The temporary folders of one run. `root` holds `data`, `home`, `tmp` and `run`."""

    root: Path
    scratch: Path
    """A folder for the harness's own working files, outside `root`."""
    ledger: Ledger
    has_real_home: bool = False
    fence: Fence = field(default_factory=lambda: Fence({EVERYWHERE: CLOSED}))
    """The rules that say which paths the run may change, and which paths a kill may damage."""
    confinement: Confinement | None = None
    """The kernel mechanism that enforces `fence` on every command. Only a sweep has one."""
    allowed: tuple[str, ...] = ()
    """The real paths of the folders outside the sandbox that `allow_write` opened."""

    @classmethod
    def create(cls, scratch: Path, ledger: Ledger) -> "Sandbox":
        sandbox = cls(ledger.make_folder(short=True), scratch, ledger)
        for folder in (sandbox.data, sandbox.home, sandbox.tmp):
            folder.mkdir()
        sandbox.runtime.mkdir(mode=0o700)
        for folder in sandbox.usual_home_folders:
            folder.mkdir()
        return sandbox

    @cached_property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def usual_home_folders(self) -> list[Path]:
        """The folders that every real home folder has, such as `.config`, parents first. A new sandbox has them too."""
        deepest = map(Path, {**_XDG, **host.home_variables}.values())
        return sorted({self.home / each for name in deepest for each in [name, *name.parents]} - {self.home})

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def runtime(self) -> Path:
        """The run's XDG_RUNTIME_DIR. It holds sockets and locks, and none of the user's data."""
        return self.root / RUNTIME

    def fenced(self, allow_write: Sequence[str], protected: Path | None = None) -> "Sandbox":
        """Return a copy that may write to its own folders and to `allow_write`, but not to `protected`."""
        allowed = tuple(each if each == EVERYWHERE else os.path.realpath(each) for each in allow_write)
        writable = [str(self.root), str(self.scratch), *allowed]
        return replace(self, fence=Fence.around(writable, str(protected) if protected else None), allowed=allowed)

    def places(self) -> dict[str, str]:
        """Return the values of the scenario variables `$data`, `$home` and `$tmp`."""
        return {"data": str(self.data), "home": str(self.home), "tmp": str(self.tmp)}

    def remove(self) -> None:
        remove_folder(self.root)

    def is_out_of_room(self) -> bool:
        return shutil.disk_usage(self.root.parent).free == 0

    @cached_property
    def environment(self) -> Mapping[str, str]:
        env = {**os.environ, **dict.fromkeys(host.temp_variables, str(self.tmp))}
        env.pop("ELECTRON_RUN_AS_NODE", None)  # Editors set this, and it turns Electron into plain Node.
        if desktop := env.get("XDG_RUNTIME_DIR"):
            env = _desktop_sockets(desktop) | env
            if env.get("WAYLAND_DISPLAY"):
                env["WAYLAND_DISPLAY"] = os.path.join(desktop, env["WAYLAND_DISPLAY"])
        env["XDG_RUNTIME_DIR"] = str(self.runtime)
        if not self.has_real_home:
            home = os.path.expanduser("~")
            for name, folder in _KEPT_AT_HOME.items():
                if name not in env and os.access(path := os.path.join(home, folder), os.F_OK):
                    env[name] = path
            cache = env.get("XDG_CACHE_HOME") or env.get("LOCALAPPDATA") or os.path.join(home, ".cache")
            for name, folder in _KEPT_IN_CACHE.items():
                if name not in env and os.access(path := os.path.join(cache, folder), os.F_OK):
                    env[name] = path
            # Nobody would see Corepack's question, so nobody could answer it.
            env.setdefault("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0")
            env["HOME"] = str(self.home)
            env.update({name: str(self.home / folder) for name, folder in {**_XDG, **host.home_variables}.items()})
        return env

    def holds(self, path: Path | str) -> bool:
        """Return whether the path is inside the sandbox once all symlinks are resolved."""
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def writable(self, path: Path | str) -> Path:
        """Resolve a path that a step is about to change. Raise `Misuse` if it leads outside the sandbox."""
        real = Path(os.path.realpath(self.data / path))
        if real == self.root or not real.is_relative_to(self.root):
            raise Misuse(f"refusing to change {real}: it is outside the sandbox ($data, $home and $tmp)")
        self.refuse_mounted(real)
        return real

    def refuse_mounted(self, real: Path) -> None:
        """Raise `Misuse` if this resolved path lies in something that is mounted in the sandbox, and is not allowed.

        The harness's own mounts replace `root` as a whole, so they do not count. An allowed folder is recognised by
        its inode, because it has one path in the mount and another outside.
        """
        places = [place for place in map(Path, host.mount_points_in(self.root)) if real.is_relative_to(place)]
        if (place := max([self.root, *places])) == self.root or EVERYWHERE in self.allowed:
            return
        mounted = [each for each in (real, *real.parents) if each.is_relative_to(place) and each.exists()]
        if not any(each.samefile(allowed) for each in mounted for allowed in filter(os.path.exists, self.allowed)):
            raise Misuse(
                f"refusing to change {self.show(real)}: something is mounted at {self.show(place)}, and its files may "
                "be real ones; to allow that, name the mounted folder in `allow_write`"
            )

    def show(self, path: Path | str) -> str:
        """Return the path as a scenario would write it, so that messages are the same from run to run."""
        text = str(path).removeprefix(f"{self.data}{os.sep}")
        return text.replace(f"{self.root}{os.sep}", "$").replace(os.sep, "/")


def _desktop_sockets(runtime: str) -> dict[str, str]:
    """Return the variables that lead an app to PipeWire and PulseAudio in the user's real runtime folder."""
    pulse = f"{runtime}/pulse/native"
    return {"PIPEWIRE_RUNTIME_DIR": runtime} | ({"PULSE_SERVER": f"unix:{pulse}"} if os.path.exists(pulse) else {})
