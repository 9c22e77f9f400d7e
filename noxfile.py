"""The project's tasks. `./dev NAME` runs one, and `./dev --list` names them all."""

import os
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import nox

nox.options.sessions = ["test"]
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True

# Program: (Debian package, Homebrew formula).
DEMO_PROGRAMS = {
    "ffmpeg": ("ffmpeg", "ffmpeg"),
    "node": ("nodejs", "node"),
    "npm": ("npm", "node"),
    "Xvfb": ("xvfb", None),
}
TEST_PROGRAMS = {
    **DEMO_PROGRAMS,
    "/usr/bin/node": ("nodejs", None),  # to the gate, any other Node is borrowed
    "chromium": ("chromium", "chromium"),
    "dbus-daemon": ("dbus-daemon", None),
    "dbus-send": ("dbus-bin", None),
    "/usr/libexec/at-spi-bus-launcher": ("at-spi2-core", None),
    "xcalc": ("x11-apps", None),
    "aria2c": ("aria2", "aria2"),
    "bwrap": ("bubblewrap", None),
    "cc": ("gcc", None),
    "dpkg-deb": ("dpkg", "dpkg"),
    "git": ("git", "git"),
    "/usr/sbin/mkfs.ext4": ("e2fsprogs", None),
    "lsof": ("lsof", None),
    "mksquashfs": ("squashfs-tools", "squashfs"),
    "redis-server": ("redis-server", "redis"),
    "rpmbuild": ("rpm", "rpm"),
    "sqlite3": ("sqlite3", "sqlite"),
    "strace": ("strace", None),
    "vim": ("vim", "vim"),
    "xz": ("xz-utils", "xz"),
}
# What Debian only recommends, and the tests need.
BESIDE = {"chromium": ["fonts-dejavu-core"], "gcc": ["libc6-dev"]}
# What Qt links to, beyond what Chromium has brought.
QT_LIBRARIES = [
    *("libegl1", "libgl1", "libxkbcommon-x11-0", "libxkbfile1", "libxtst6"),
    *("libxcb-cursor0", "libxcb-icccm4", "libxcb-keysyms1", "libxcb-shape0"),
]
# What Electron links to. Debian's Chromium brings all of these, except that it can do without GTK.
ELECTRON_LIBRARIES = ["libasound2", "libgbm1", "libgtk-3-0", "libnss3"]
ELECTRON_SETTING = "CRASH_HARNESS_ELECTRON"
ELECTRON_VERSIONS = ["25", "22"]
ELECTRON_TESTS = [
    "tests/electron",
    "tests/gate/run/test_running.py",
    "tests/steps/test_suspend.py",
    "tests/release/test_release_0_1_0.py::test_gate",
    "tests/screen/test_scenarios.py::test_keys_reach_a_native_dialog_over_a_page",
    # Of the manual, only these pages have examples that run Electron.
    *("tests/manual", "-k", "not test_examples.py or black-window or editor-or-recorder or release"),
]
FFMPEG_VERSIONS = ["4.4.2", "5.1.2", "6.1.2", "7.1.1", "8.1.2", "9.0.2"]
FFMPEG_TESTS = ["tests/checks", "tests/report/test_page.py", "-k", "(media or wav or video) and not two_hours"]
TOOLKIT_PACKAGES = [
    *("python3-gi", "gir1.2-gtk-3.0", "python3-pyqt5.qtwebengine", "python3-tk", "python3-pygame"),
    *("openbox", "xcompmgr", "mousepad", "xterm", "at-spi2-core", "gir1.2-gtk-4.0", "featherpad"),
]
# The tests spend half of their time waiting, so four of them keep two cores busy.
ALL_TESTS = ["--numprocesses", "4", "--dist", "worksteal", "--quiet"]
NOT_COPIED = [".git", ".dev", ".nox", ".*_cache", "__pycache__"]


def install_debian(session, packages):
    session.log(f"About to install these system packages with apt-get: {' '.join(packages)}")
    apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    session.run(*apt, "update", external=True, silent=True)
    session.run(*apt, "install", "--yes", "--no-install-recommends", *packages, external=True, silent=True)


def install_programs(session, programs):
    column = 1 if sys.platform == "darwin" else 0
    missing = {name: packages[column] for name, packages in programs.items() if not shutil.which(name)}
    if os.environ.get("CRASH_HARNESS_CHROMIUM"):
        missing.pop("chromium", None)
    packages = sorted(set(filter(None, missing.values())))
    if not packages:
        return
    if shutil.which("apt-get"):
        install_debian(session, packages + [extra for package in packages for extra in BESIDE.get(package, [])])
    elif shutil.which("brew"):
        session.log(f"About to install these with Homebrew: {' '.join(packages)}")
        session.run("brew", "install", *packages, external=True)
    else:
        session.error(f"Install these programs, then try again: {', '.join(missing)}")


def install_electron(session, env=None):
    """Fetch the Electron that CRASH_HARNESS_ELECTRON names, or the default one, and the libraries that it lacks."""
    folder = session.run("python", "fixtures/electron/runtime.py", env=env, silent=True, stderr=None)
    if folder and shutil.which("apt-get"):  # With --install-only, nox runs nothing and returns None.
        linked = session.run("ldd", Path(folder.strip(), "electron"), external=True, silent=True)
        if "not found" in linked:
            install_debian(session, ELECTRON_LIBRARIES)


def prepare(session):
    install_programs(session, TEST_PROGRAMS)
    if shutil.which("apt-get") and not any(Path("/usr/lib").glob("python3*/lib-dynload/_tkinter*")):
        install_debian(session, ["python3-tk"])
    session.install("--editable", ".[dev]")
    install_electron(session)
    # @electron/asar and @electron/fuses, at the versions in that folder's package.json.
    with session.chdir("fixtures/packaged"):
        session.run("npm", "install", "--include=dev", "--no-package-lock", "--no-audit", external=True, silent=True)


def check_code(session):
    session.run("ruff", "check", ".", "dev")
    session.run("ruff", "format", "--check", ".", "dev")
    session.run("mypy")
    session.run("lint-imports", silent=True)


@nox.session
def demo(session):
    """Set everything up, run the demo, then kill a real Electron recorder: first a sound one, then one with a bug."""
    install_programs(session, DEMO_PROGRAMS)
    session.install("--editable", ".")
    install_electron(session)
    session.run("crash-harness", "demo")
    session.run("crash-harness", "run", "scenarios/electron")
    session.log("Now the recorder has a planted bug: one manifest for all its sessions. This run should FAIL.")
    planted = ["scenarios/electron/kill-during-capture.yaml", "--var", "bug=global-manifest"]
    session.run("crash-harness", "run", *planted, success_codes=[1])


@nox.session
def test(session):
    """Run ruff, mypy, import-linter and the tests. With arguments, only pytest."""
    prepare(session)
    if not session.posargs:
        check_code(session)
    session.run("pytest", *(session.posargs or ALL_TESTS))


@nox.session
def thorough(session):
    """Run the tests that `test` leaves out for their time: the gallery, the manual's commands, more seeds."""
    prepare(session)
    session.run("pytest", "-m", "thorough", *(session.posargs or ALL_TESTS))


@nox.session
def electron(session):
    """Run the tests that use Electron, slow ones too, on 25 and then 22; or on what CRASH_HARNESS_ELECTRON names."""
    prepare(session)
    versions = [os.environ[ELECTRON_SETTING]] if os.environ.get(ELECTRON_SETTING) else ELECTRON_VERSIONS
    for version in versions:
        install_electron(session, {ELECTRON_SETTING: version})
    for version in versions:
        session.log(f"Testing on Electron {version}")
        # An empty -m lifts the default exclusion of marked tests.
        session.run(
            "pytest", "-m", "", *(session.posargs or [*ALL_TESTS, *ELECTRON_TESTS]), env={ELECTRON_SETTING: version}
        )


@nox.session(python="3.13")
def py313(session):
    """Run the tests on Python 3.13, which must be on PATH."""
    prepare(session)
    session.run("pytest", *(session.posargs or ALL_TESTS))


@nox.session
def ordinary(session):
    """As root, run the tests as `nobody` in a copy, on $PYTHON or the system's python3.

    Arguments go to pytest, so `./dev ordinary -m '' tests/electron` runs Electron's tests with Chromium's sandbox on.
    """
    if os.geteuid() != 0:
        session.error("You are an ordinary user already: run ./dev test")
    prepare(session)
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        copy = shutil.copytree(".", Path(home, "checkout"), symlinks=True, ignore=shutil.ignore_patterns(*NOT_COPIED))
        python = f"{home}/venv/bin/python"
        run = partial(session.run, external=True)
        run(os.environ.get("PYTHON", "/usr/bin/python3"), "-m", "venv", f"{home}/venv")
        run(python, "-m", "pip", "install", "--editable", f"{copy}[dev]", silent=True)
        run("chown", "--recursive", "--no-dereference", "nobody:", home)
        as_nobody = ["runuser", "--user", "nobody", "--", "env", f"HOME={home}", f"PATH={home}/venv/bin:/usr/bin:/bin"]
        with session.chdir(copy):
            run(*as_nobody, python, "-m", "pytest", *(session.posargs or ALL_TESTS))


@nox.session
def qt(session):
    """Run the probe's core cases on QtWebEngine. PySide6 is a large download, so `test` leaves them out."""
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("chromium", "Xvfb")})
    if shutil.which("apt-get"):
        install_debian(session, QT_LIBRARIES)
    session.install("--editable", ".[dev]", "PySide6")
    session.run("pytest", "-m", "qt", "tests/screen/test_qt.py", *session.posargs)


@nox.session
def webkit(session):
    """Probe, drive and gate a real Tauri app and a plain WebKitGTK window, healthy and with planted faults."""
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("Xvfb", "dbus-daemon")})
    install_debian(session, ["python3-gi", "gir1.2-webkit2-4.1", "fonts-dejavu-core"])
    session.install("--editable", ".[dev]", "pytauri-wheel==0.8.0")  # This is Tauri 2.8, already compiled.
    session.run("pytest", "-m", "webkit", *(session.posargs or ["tests/screen/webkit"]))


@nox.session
def apps(session):
    """Run the probe on real web apps, healthy and broken, and type into Monaco. It needs Debian's packages."""
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("chromium", "Xvfb", "node", "npm")})
    install_debian(session, ["libjs-pdf", "qutebrowser"])
    session.install("--editable", ".[dev]", "jupyterlab", "playwright")
    with session.chdir("tests/real_apps"):
        session.run("npm", "install", "--no-package-lock", "--no-audit", external=True, silent=True)
    session.run("pytest", "-m", "apps", "tests/real_apps", *session.posargs)


@nox.session
def toolkits(session):
    """Judge and drive real GTK, Qt, Tk and SDL windows, and compare Chromium's pages with the screen."""
    needed = ("chromium", "ffmpeg", "Xvfb", "dbus-daemon", "xcalc")
    install_programs(session, {name: TEST_PROGRAMS[name] for name in needed})
    install_debian(session, TOOLKIT_PACKAGES)
    session.install("--editable", ".[dev]")
    session.run(
        "pytest",
        "-m",
        "toolkits",
        "tests/screen/test_toolkits.py",
        "tests/screen/test_native_text.py",
        *session.posargs,
    )


@nox.session
def editors(session):
    """Run `draft` on real editors, and confirm seven of them with xdotool and the clipboard. Needs Debian 12."""
    prepare(session)
    install_debian(session, ["mousepad", "featherpad", "gnome-text-editor", "xpad", "geany", "xdotool", "xclip"])
    with session.chdir("tests/real_editors"):
        session.run("npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", external=True, silent=True)
    session.run("pytest", "tests/real_editors/real_editors.py", *session.posargs)


@nox.session
def programs(session):
    """Sweep real programs at pinned versions, and confirm each answer with strace. Needs Debian 12 and micromamba."""
    lists = "".join(file.read_text() for file in Path("tests/sweep/command").glob("*.toml"))
    pins = re.findall(r'^from = "debian (.+)=', lists, re.MULTILINE)
    install_debian(session, sorted({*pins, "strace", "unzip"}))
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("node", "npm")})
    session.install("--editable", ".[dev]", "pip>=22.3")
    session.run("pytest", "tests/sweep/command/real_programs.py", *session.posargs)


@nox.session
def builds(session):
    """Run the gate on real packages, node_modules and releases. It needs Debian, root and micromamba."""
    prepare(session)
    # Installed for what they depend on; the gate gets their .deb files.
    install_debian(session, ["g++", "make", "featherpad", "memcached", "x11-apps", "xterm", "iproute2"])
    launched = "bats chromium fd-find gzip libimage-exiftool-perl p7zip quilt ranger sloccount yamllint"
    install_debian(session, launched.split())
    session.install("pyinstaller")
    kept = {"CRASH_HARNESS_REAL_BUILDS": str(session.cache_dir.resolve() / "builds")}
    session.run("pytest", "tests/gate/real_builds.py", "tests/gate/real_launchers.py", *session.posargs, env=kept)


@nox.session
def ffmpeg(session):
    """Run the tests of `media` on each major FFmpeg from conda-forge, or on the versions named. It needs micromamba."""
    session.install("--editable", ".[dev]")
    for version in session.posargs or FFMPEG_VERSIONS:
        prefix = session.cache_dir.resolve() / f"ffmpeg-{version}"
        if not (prefix / "bin/ffmpeg").exists():
            conda = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", f"ffmpeg={version}"]
            session.run("micromamba", "create", "--prefix", str(prefix), *conda, external=True)
        env = {"PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"}
        if f"version {version}" not in session.run("sh", "-c", "ffmpeg -version", env=env, external=True, silent=True):
            session.error(f"FFmpeg {version} is not the first on PATH")
        session.run("pytest", "--quiet", "-m", "", *FFMPEG_TESTS, env=env)


@nox.session
def terminals(session):
    """Compare our terminal's screen with tmux's on five real programs, and time a real agent by its screen."""
    install_programs(session, {name: (name, name) for name in ("htop", "less", "nano", "tmux", "vim")})
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("node", "npm")})
    session.install("--editable", ".[dev]", "textual")
    with session.chdir("tests/screen/terminal/real_agent"):
        options = ["--no-package-lock", "--no-audit", "--ignore-scripts", "--omit=optional"]
        session.run("npm", "install", *options, external=True, silent=True)
    session.run("pytest", "-m", "terminals", "tests/screen/terminal", *session.posargs)


@nox.session(venv_backend="micromamba|mamba|conda", venv_params=["--override-channels", "--channel", "conda-forge"])
def etcd(session):
    """Sweep etcd 3.4.16, which loses acknowledged writes, and 3.4.23. It needs Debian 12 and micromamba."""
    session.conda_install("--override-channels", "etcd=3.4.16", channel="conda-forge")
    session.install("--editable", ".[dev]")
    with tempfile.TemporaryDirectory() as folder:
        with session.chdir(folder):  # unpacked, because installing it would start a server
            session.run("apt-get", "download", "etcd-server", external=True, silent=True)
            session.run("dpkg-deb", "--extract", *Path().glob("*.deb"), ".", external=True)
        builds = {"ETCD_WITH_BUG": f"{session.bin}/etcd", "ETCD_WITH_FIX": f"{folder}/usr/bin/etcd"}
        session.run("pytest", "tests/sweep/etcd/known_answer.py", *session.posargs, env=builds)


@nox.session
def disks(session):
    """As root: sweep on ext4, XFS and Btrfs, and require that the model allows every state that they leave."""
    install_debian(session, ["e2fsprogs", "xfsprogs", "btrfs-progs"])
    session.install("--editable", ".[dev]")
    session.run("pytest", "tests/sweep/test_real_disks.py", env={"REAL_DISKS": "ext4 xfs btrfs"})
    session.run("python", "tests/sweep/real_disks.py", *(session.posargs or ["14", "50", "ext4", "xfs", "btrfs"]))


@nox.session
def stores(session):
    """As root: sweep SQLite, PostgreSQL, LMDB, LevelDB and RocksDB, with their safe settings and with syncing off."""
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("cc", "sqlite3")})
    install_debian(session, ["liblmdb-dev", "libleveldb-dev", "librocksdb-dev", "postgresql"])
    session.install("--editable", ".[dev]")
    session.run("pytest", "tests/sweep/real_stores.py", *session.posargs)


@nox.session
def sleepers(session):
    """As root: put real servers and windows to sleep for eight hours. It needs Debian 12."""
    prepare(session)
    install_debian(session, ["default-jdk-headless", "memcached", "postgresql", "tmux"])
    install_debian(session, ["featherpad", "libwebkit2gtk-4.1-0", "mousepad"])
    with tempfile.TemporaryDirectory() as folder:
        with session.chdir(folder):  # unpacked, because installing them would start servers
            session.run("apt-get", "download", "nginx", "etcd-server", external=True, silent=True)
            for package in Path().glob("*.deb"):
                session.run("dpkg-deb", "--extract", package, ".", external=True)
        session.run("pytest", "tests/process/sleeping/real_programs.py", *session.posargs, env={"UNPACKED": folder})


@nox.session
def systems(session):
    """The tests that hold on Linux, macOS and Windows alike. They need nothing but Python."""
    session.install(".", "pytest")
    session.run("pytest", "--confcutdir=tests/systems/anywhere", "tests/systems/anywhere", *session.posargs)


@nox.session
def wine(session):
    """Install the wheel into Windows Python under Wine, and run `systems` there. It needs micromamba."""
    install_programs(session, {"wine": ("wine", None), "/usr/lib/wine/wine64": ("wine64", None)})
    session.install("build")
    folder = Path(session.create_tmp()).resolve()
    python, packages = folder / "python", folder / "python/Lib/site-packages"
    if not python.exists():
        conda = ["--yes", "--quiet", "--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
        session.run("micromamba", "create", "--prefix", str(python), *conda, "python=3.11", external=True)
    session.run("python", "-m", "build", "--wheel", "--outdir", str(folder), silent=True)
    for_windows = ["--target", str(packages), "--upgrade", "--platform", "win_amd64", "--python-version", "3.11"]
    # pip goes by this system in choosing dependencies, so it would leave colorama out.
    session.install(*for_windows, "--only-binary=:all:", str(max(folder.glob("*.whl"))), "pytest", "colorama")
    tests = shutil.copytree("tests/systems/anywhere", folder / "tests", dirs_exist_ok=True)
    with session.chdir(tests):
        env = {"WINEPREFIX": str(folder / "prefix"), "WINEDEBUG": "-all"}
        argv = [str(python / "python.exe"), "-m", "pytest", "-c", os.devnull, "--rootdir=.", "--confcutdir=."]
        argv += session.posargs
        # Wine can give Python a pipe for its output, but not a file.
        through_pipe = ["bash", "-o", "pipefail", "-c", 'wine "$@" </dev/null 2>&1 | cat', "bash"]
        session.run(*through_pipe, *argv, env=env, external=True)


@nox.session
def reference(session):
    """Write docs/reference.md again, from the classes."""
    session.install("--editable", ".")
    session.run("python", "-m", "harness.runner.loading.reference")


@nox.session
def pictures(session):
    """Make the README's pictures again, from the reports of real runs."""
    install_programs(session, {name: TEST_PROGRAMS[name] for name in ("chromium", "Xvfb", "node", "npm")})
    session.install("--editable", ".", "playwright")
    install_electron(session)
    session.run("python", "tests/manual/make_pictures.py")


@nox.session
def benchmarks(session):
    """Measure the speed and memory targets; name some scripts of benchmarks/ to run only those."""
    prepare(session)
    session.install("playwright")  # the probe's peer; it connects to Chromium, so it needs no browser of its own
    scripts = [f"benchmarks/{name}.py" for name in session.posargs] or sorted(Path("benchmarks").glob("[!_]*.py"))
    missed = []
    for script in scripts:
        try:
            session.run("python", script)
        except nox.command.CommandFailed:
            missed.append(str(script))
    if missed:
        session.error(f"These scripts missed a target, or failed: {', '.join(missed)}")


@nox.session(venv_backend="micromamba|mamba|conda", venv_params=["--override-channels", "--channel", "conda-forge"])
def workflows(session):
    """Lint action.yml and the workflows. It needs micromamba, mamba or conda, which bring actionlint."""
    session.conda_install("--override-channels", "actionlint", "shellcheck", channel="conda-forge")
    session.install("check-jsonschema")
    examples = Path("examples/ci").resolve()
    session.run("check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml")
    session.run("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", *sorted(examples.glob("gitlab-*.yml")))
    # In a project laid out as the examples expect, actionlint checks their inputs against the action's.
    with tempfile.TemporaryDirectory() as project:
        for folder in (".git", ".github/workflows", "tools/crash-harness"):
            Path(project, folder).mkdir(parents=True)
        shutil.copy("action.yml", Path(project, "tools/crash-harness"))
        for workflow in [*examples.glob("github-*.yml"), *Path(".github/workflows").glob("*.yml")]:
            shutil.copy(workflow, Path(project, ".github/workflows"))
        with session.chdir(project):
            session.run("actionlint")


@nox.session
def flakes(session):
    """Run the shipped scenarios 2,000 times with every core loaded: no wrong verdict, orphan or leftover folder."""
    prepare(session)
    session.run("python", "tests/trust/flakes.py", *session.posargs)


@nox.session
def mutants(session):
    """Make each check more lenient, one place at a time: the table in tests/checks/subjects must notice."""
    prepare(session)
    session.run("python", "tests/checks/mutants.py", *session.posargs)


@nox.session
def proofs(session):
    """Run the shipped scenarios that are about data with --prove."""
    prepare(session)
    session.run("python", "tests/trust/proofs.py", *session.posargs)
