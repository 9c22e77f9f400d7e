"""Projects on Electron's real tools, ready to start, and the package managers that start them.

Each starter in fixtures/electron/starters is installed once for each package manager, into a folder that git ignores.
No install holds Electron itself: a project gets a link to the runtime that CRASH_HARNESS_ELECTRON picks.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from electron_apps import ENVIRONMENT, electron, link_or_copy
from support import FIXTURES, program

STARTERS = FIXTURES / "electron/starters"
KEPT = STARTERS / ".installed"
TEXT = "Shopping list"
BUG = "a planted bug"
QUIET = {
    "ELECTRON_SKIP_BINARY_DOWNLOAD": "1",
    "NO_UPDATE_NOTIFIER": "1",
    "npm_config_update_notifier": "false",
    "YARN_ENABLE_TELEMETRY": "0",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "COREPACK_DEFAULT_TO_LATEST": "0",
}


@dataclass(frozen=True)
class Manager:
    command: str
    installer: str
    package: str = ""
    script: str = ""
    through_corepack: bool = False


# Yarn classic lays node_modules out as npm does, so they share an install.
MANAGERS = {
    "npm": Manager("npm", "npm"),
    "pnpm": Manager("pnpm", "pnpm", "pnpm", "bin/pnpm.cjs"),
    "yarn-classic": Manager("yarn", "npm", "yarn", "bin/yarn.js"),
    "yarn-berry": Manager("yarn", "yarn-berry", "@yarnpkg/cli-dist", "bin/yarn.js"),
    "corepack-pnpm": Manager("pnpm", "pnpm", "pnpm", through_corepack=True),
    "corepack-yarn-classic": Manager("yarn", "npm", "yarn", through_corepack=True),
    "corepack-yarn-berry": Manager("yarn", "yarn-berry", "@yarnpkg/cli-dist", through_corepack=True),
}
INSTALL = {
    "npm": ["npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"],
    "pnpm": ["pnpm", "install", "--ignore-scripts", "--package-import-method=copy"],
    "yarn-berry": ["yarn", "install", "--no-immutable"],
}


def _run(argv, folder, env):
    done = subprocess.run(argv, cwd=folder, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, f"{argv} failed:\n{(done.stdout + done.stderr).decode(errors='replace')}"
    return done.stdout.decode().strip()


def _once(name, recipe, fill):
    """Return a kept folder that `fill` has filled. It appears whole or not at all, and anew for each recipe."""
    kept = KEPT / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not kept.is_dir():
        KEPT.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KEPT) as work:
            (fresh := Path(work, "fresh")).mkdir()
            fill(fresh)
            try:
                fresh.rename(kept)
            except OSError:
                if not kept.is_dir():  # Otherwise another process has just made the same folder.
                    raise
    return kept


def _pin(manager):
    """Return the manager's name and version, as the `packageManager` field has them."""
    versions = json.loads((STARTERS / "managers/package.json").read_text())["devDependencies"]
    return f"{manager.command}@{versions[manager.package]}"


def _install_managers(folder):
    shutil.copy(STARTERS / "managers/package.json", folder)
    _run([*INSTALL["npm"], "--no-bin-links"], folder, QUIET)
    for name, manager in MANAGERS.items():
        if manager.script:
            (folder / name).mkdir()
            (folder / "node_modules" / manager.package / manager.script).chmod(0o755)
            (folder / name / manager.command).symlink_to(f"../node_modules/{manager.package}/{manager.script}")


def manager_environment(name):
    """Return the variables that put this package manager first on PATH, with its update checks off.

    Corepack finds its downloads through XDG_CACHE_HOME here, as it does for a developer who has set nothing of its
    own. Its network is off, so a run that loses that folder fails and does not download again.
    """
    manager = MANAGERS[name]
    if not manager.package:
        return dict(QUIET)
    if not manager.through_corepack:
        folder = _once("managers", (STARTERS / "managers/package.json").read_text(), _install_managers)
        return QUIET | {"PATH": f"{folder / name}{os.pathsep}{os.environ['PATH']}"}

    def fetch(folder):
        (folder / "bin").mkdir()
        (folder / "bin" / manager.command).symlink_to(Path(corepack).resolve().with_name(f"{manager.command}.js"))
        # With a registry named, Corepack takes Yarn from npm's packages and not from Yarn's own site.
        env = {"COREPACK_HOME": str(folder / "cache/node/corepack"), "COREPACK_NPM_REGISTRY": _registry()}
        _run([corepack, "install", "--global", _pin(manager)], folder, QUIET | env)

    corepack = program("corepack")
    folder = _once(name, (_pin(manager), Path(corepack).resolve()), fetch)
    places = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "XDG_CACHE_HOME": str(folder / "cache")}
    return QUIET | places | {"COREPACK_ENABLE_NETWORK": "0"}


@cache
def _registry():
    return _run([program("npm"), "config", "get", "registry"], STARTERS, QUIET).rstrip("/")


def _settings(starter, installer):
    """Return the files of settings that a developer would add for this package manager."""
    if installer == "yarn-berry":
        return {".yarnrc.yml": "nodeLinker: node-modules\nenableScripts: false\n", "yarn.lock": ""}
    if installer == "pnpm":
        return {".npmrc": "node-linker=hoisted\n"} if starter == "forge" else {}
    return {".yarnrc": "disable-self-update-check true\n"}


def installed(starter, installer="npm"):
    """Return the kept folder with this starter's dependencies. The first call downloads them."""
    files = {"package.json": (STARTERS / starter / "package.json").read_text(), **_settings(starter, installer)}

    def install(folder):
        for name, text in files.items():
            (folder / name).write_text(text)
        with tempfile.TemporaryDirectory(dir=KEPT) as store:
            env = {"npm_config_store_dir": store} if installer == "pnpm" else {}
            if installer == "yarn-berry":
                env = {"YARN_GLOBAL_FOLDER": store, "YARN_NPM_REGISTRY_SERVER": _registry()}
            _run(INSTALL[installer], folder, manager_environment(installer) | env)
        # The commands that pnpm writes name the folder that they were installed in, which is about to change.
        for shim in folder.glob("node_modules/.bin/*"):
            if not shim.is_symlink():
                shim.write_text(shim.read_text().replace(f"{folder}/node_modules", "$basedir/.."))

    return _once(f"{starter}-{installer}", (files, INSTALL[installer]), install)


@cache
def electron_version():
    return _run([electron(), "-p", "process.versions.electron"], STARTERS, {"ELECTRON_RUN_AS_NODE": "1"})


def _change_json(path, change):
    """Write a new file in place of the old one, which may be a hard link into a kept install."""
    fields = json.loads(path.read_text())
    change(fields)
    path.unlink()
    path.write_text(json.dumps(fields, indent=2) + "\n")


def _zip_runtime(folder):
    """Write the archive that Electron's packager would download."""
    system = _run([program("node"), "-p", "`${process.platform}-${process.arch}`"], folder, {})
    with zipfile.ZipFile(folder / f"electron-v{electron_version()}-{system}.zip", "w") as archive:
        for path in sorted(electron().parent.rglob("*")):
            archive.write(path, path.relative_to(electron().parent))


def _copy_runtime(folder):
    """Leave out the default app: in the pinned runtimes it is a folder, which electron-builder reads as an archive."""
    shutil.copytree(electron().parent, folder, ignore=shutil.ignore_patterns("default_app.asar"), dirs_exist_ok=True)


@dataclass
class Project:
    """A folder of a test's own. `start` is what its developer types, and `env` is what that command needs."""

    starter: str
    folder: Path
    start: list
    env: dict

    def plant_bug(self):
        """Make the page's script throw before it draws anything."""
        (script,) = [*self.folder.glob("renderer.js"), *self.folder.glob("src/**/renderer.js")]
        script.write_text(f'throw new Error("{BUG}");\n{script.read_text()}')

    def change_manifest(self, change):
        _change_json(self.folder / "package.json", change)

    def package(self):
        """Run the `package` script of Forge or electron-builder, and return the folder of the build."""
        env, argv = dict(self.env), [program("npm"), "run", "package"]
        if self.starter == "forge":  # It takes Electron's version from the project's own manifest.
            self.change_manifest(lambda fields: fields["devDependencies"].update(electron=electron_version()))
            env["ELECTRON_ZIP_DIR"] = str(_once("zip", (electron(), electron_version()), _zip_runtime))
        else:
            argv += ["--", f"--config.electronDist={_once('bare', (electron(), electron_version()), _copy_runtime)}"]
        _run(argv, self.folder, env)
        (build,) = [*self.folder.glob("out/*-linux-*"), *self.folder.glob("dist/linux*-unpacked")]
        return build


def project(starter, folder, manager="npm"):
    """Fill the folder with a starter, as it is after its developer's install. Change no file in its node_modules."""
    chosen = MANAGERS[manager]
    kept = installed(starter, chosen.installer)
    shutil.copytree(kept, folder, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    shutil.copytree(kept / "node_modules", folder / "node_modules", symlinks=True, copy_function=link_or_copy)
    shutil.copytree(STARTERS / starter, folder, dirs_exist_ok=True)
    package = folder / "node_modules/electron"
    (package / "dist").symlink_to(electron().parent)
    (package / "path.txt").write_text(electron().name)
    _change_json(package / "package.json", lambda fields: fields.update(version=electron_version()))
    words = ["run", "dev"] if starter == "electron-vite" else ["start"]
    made = Project(starter, folder, [chosen.command, *words], ENVIRONMENT | manager_environment(manager))
    if chosen.through_corepack:
        made.change_manifest(lambda fields: fields.update(packageManager=_pin(chosen)))
    return made
