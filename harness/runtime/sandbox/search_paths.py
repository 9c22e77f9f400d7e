"""Tells which folders belong to the operating system, and builds an environment that loads code only from those."""

import re
from collections.abc import Mapping
from pathlib import Path

from harness.process.host import host

_WINDOWS = host.system_folders()
SYSTEM_PATH = f"{_WINDOWS[0]}\\System32;{_WINDOWS[0]}" if _WINDOWS else "/usr/bin:/bin:/usr/sbin:/sbin"
# What is installed by hand goes to /usr/local, and containers keep their workspace in /usr/src.
_SYSTEM = re.compile(
    r"/(usr(?!/(local|src)(/|$))|s?bin|lib(32|x32|64)?|etc|proc|sys|dev(?!/shm)|snap|nix/store"
    r"|System|Library/Apple|private/(etc|var/db))(/|$)"
)
_SEARCH_PATH = re.compile(
    r"(LD|DYLD)_\w+|NODE_(PATH|OPTIONS)|PYTHON(PATH|HOME|USERBASE|STARTUP)|PERL5(LIB|OPT)|PERLLIB|RUBY(LIB|OPT)"
    r"|GEM_(HOME|PATH)|LUA_C?PATH|CLASSPATH|JAVA_(HOME|TOOL_OPTIONS)|DOTNET_ROOT|(BASH_)?ENV"
    r"|QT_(QPA_PLATFORM_)?PLUGIN_PATH|QML2?_IMPORT_PATH|GTK_PATH|GI_TYPELIB_PATH|GIO_EXTRA_MODULES|GST_PLUGIN_\w*PATH\w*"
    r"|VIRTUAL_ENV|CONDA_PREFIX|(PYENV|RBENV|NODENV)_ROOT|NVM_\w+|VOLTA_HOME|(RUSTUP|CARGO)_HOME|SDKMAN_DIR"
    r"|(ASDF|MISE)_\w*DIR|npm_\w+|INIT_CWD|(OLD)?PWD|NODE_ENV|ELECTRON_(IS_DEV|OVERRIDE_DIST_PATH)|APPDIR|APPIMAGE"
)
"""Matches the variables by which a developer's machine makes programs find extra code or run in development mode."""


def is_system(real_path: str) -> bool:
    return any(map(Path(real_path).is_relative_to, _WINDOWS)) if _WINDOWS else _SYSTEM.match(real_path) is not None


def without_search_paths(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment as an end user would have it: with the system's PATH, and no developer's variables."""
    return {name: value for name, value in env.items() if not _SEARCH_PATH.fullmatch(name)} | {"PATH": SYSTEM_PATH}
