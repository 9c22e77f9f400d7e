"""The gates that read a build's files, and what the command refuses."""

import hashlib
import json
import os
import plistlib
import re
import shutil

import pytest
from builds import compile_c, elf, gates, having, mach_o, make, pack, pe, put

from harness.gate.gating import NAMES
from harness.gate.inspect.fuses import SENTINEL
from harness.gate.inspect.inspection import BuildInspection
from harness.gate.inspect.natives import misfits
from harness.gate.unpack.binaries import LINUX, MACOS, Target
from harness.gate.unpack.layout import find_layout

NATIVE = "resources/app.asar.unpacked/native"
S390 = 22


def failures(build):
    rows = BuildInspection(find_layout(build, None)).rows()
    return {row.name: row.evidence for row in rows if row.verdict == "fail"}


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        (lambda build: None, {}),
        (lambda build: (build / "storyteller").chmod(0o644), {"executable": "lost its permission"}),
        (lambda build: os.truncate(build / "storyteller", 2000), {"executable": "cut short"}),
        (lambda build: (build / "lib").symlink_to(build.parent), {"links": "lib -> /"}),
        (lambda build: (build / "sh").symlink_to("/usr/share"), {}),
        (lambda build: cut(build / "resources/app.asar"), {"asar": "cut short"}),
        (lambda build: (build / "resources/app.asar").unlink(), {"main": "neither app.asar nor app"}),
        (lambda build: shutil.rmtree(build / "resources"), {"main": "this is Electron"}),
        (lambda build: (build / NATIVE / "painter.node").unlink(), {"unpacked": "painter.node is missing"}),
        (lambda build: cut(build / NATIVE / "NOTICE"), {"unpacked": "NOTICE has 18 of its 36 bytes"}),
        (lambda build: cut(build / NATIVE / "libpalette.so"), {"unpacked": "libpalette", "architecture": "cut short"}),
        (lambda build: put(build / NATIVE / "painter.node", elf(S390)), {"architecture": "(Linux s390x)"}),
        (lambda build: put(build / NATIVE / "painter.node", mach_o("x64")), {"architecture": "(macOS x64)"}),
    ],
)
def test_a_fault_in_the_files_fails_its_own_gate(build, plant, expected):
    plant(build)
    found = failures(build)
    assert found.keys() == expected.keys()
    assert all(text in found[name] for name, text in expected.items()), found


def test_a_module_may_be_inside_the_archive_unless_it_links_to_a_library_of_the_build(build, stub, tmp_path):
    app, archive = shutil.copytree(stub.with_name("workspace") / "app", tmp_path / "app"), build / "resources/app.asar"
    pack(app, archive, "*.so")
    assert "painter.node needs libpalette.so, which it cannot find from the copy" in failures(build)["native-modules"]
    shutil.rmtree(build / NATIVE)
    pack(app, archive, "*.node")
    assert failures(build) == {
        "native-modules": "left inside the archive, where the system's loader cannot read them: "
        "resources/app.asar/native/libpalette.so"
    }
    (app / "native/libpalette.so").unlink()
    compile_c(app / "native/painter.node", "int f(void) { return 1; }", "-shared")
    shutil.rmtree(build / NATIVE)
    pack(app, archive)
    assert failures(build) == {}


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(
    ("package", "fault"),
    [
        ('\ufeff{"main": "./dist/main"}\r\n', None),
        ('{"main": "dist"}', "names dist as its main"),
        ("{}", "names index.js as its main"),
        ('{"main": "../../app"}', "no such file"),
        ('{"main": ', "package.json is not JSON"),
    ],
)
def test_main_is_found_as_node_finds_it(tmp_path, packed, package, fault):
    build = put(tmp_path / "build/app", "#!/bin/sh\n", 0o755).parent
    source = tmp_path / "source" if packed else build / "resources/app"
    put(source / "package.json", package)
    put(source / "dist/main.js", "")
    if packed:
        pack(source, build / "resources/app.asar")
    assert fault in failures(build)["main"] if fault else not failures(build)


def test_of_the_variants_of_a_module_one_must_fit():
    linux, arm_mac, intel_mac = [
        Target(s, frozenset({p})) for s, p in [(LINUX, "x64"), (MACOS, "arm64"), (MACOS, "x64")]
    ]
    modules = {"a/prebuilds/darwin-arm64/a.node": arm_mac, "a/prebuilds/linux-x64/a.glibc.node": linux}
    assert misfits(modules, linux) == []
    assert misfits(modules | {"b-darwin-arm64/b.node": arm_mac}, linux) == ["b-darwin-arm64/b.node (macOS arm64)"]
    universal = Target(MACOS, frozenset({"x64", "arm64"}))
    assert len(misfits(modules, universal)) == 2
    assert misfits(modules | {"a/prebuilds/darwin-x64/a.node": intel_mac}, universal) == []


def test_a_build_for_macos_is_inspected_and_the_rest_is_unknown(harness, stub, tmp_path):
    contents = tmp_path / "Story Teller.app/Contents"
    put(contents / "Info.plist", plistlib.dumps({"CFBundleExecutable": "Story"}, fmt=plistlib.FMT_BINARY))
    put(contents / "MacOS/Story", mach_o("x64", "arm64"), 0o755)
    put(contents / "Frameworks/Helper.app/Contents/MacOS/Helper", mach_o("arm64"), 0o755)
    put(contents / "Frameworks/Electron Framework.framework/Versions/A/Electron Framework", SENTINEL + b"\1\x0201")
    shutil.copytree(stub / "resources", contents / "Resources")
    module = put(contents / "Resources/app.asar.unpacked/native/painter.node", mach_o("x64", "arm64"))
    harness.write("own.yaml", "steps: [launch]")

    outcome = harness("gate", contents.parent, "--scenario", "own.yaml").ends(3, "the build is for macOS arm64+x64")
    assert outcome.record["gate"]["fuses"] == {"runAsNode": "off", "cookieEncryption": "on"}
    assert {"asar", "main", "unpacked", "architecture"} < having(outcome, "pass").keys()
    assert list(having(outcome, "unknown")) == [
        "starts",
        "steady",
        "self-contained",
        "quit",
        "relaunch",
        "orphans",
        "own",
    ]

    archive = shutil.make_archive(tmp_path / "mac", "zip", tmp_path, contents.parent.name)
    harness("gate", archive, "--inspect-only").passes("Contents/MacOS/Story")
    put(module, mach_o("arm64"))
    assert list(having(harness("gate", contents.parent).ends(1), "fail")) == ["architecture"]


def test_a_build_for_windows_is_inspected_and_the_rest_is_unknown(harness, stub, tmp_path):
    build = put(tmp_path / "win-unpacked/Story.exe", pe(0x8664)).parent
    put(build / "Uninstall Story.exe", pe(0x14C))
    shutil.copytree(stub / "resources", build / "resources")
    put(build / NATIVE / "painter.node", pe(0x8664))
    outcome = harness("gate", build).ends(3, "the build is for Windows x64")
    assert gates(outcome)["architecture"]["verdict"] == "pass"


def test_the_record_and_the_reports_hold_the_gates(harness, build):
    (build / NATIVE / "NOTICE").unlink()
    archive = make.make_package(build, "zip")
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    outcome = harness("gate", archive, "--inspect-only", "--json", "--junit", "junit.xml").ends(1, f"SHA-256 {sha256}")
    record = json.loads(outcome.stdout)
    assert (record["verdict"], record["gate"]["sha256"]) == ("fail", sha256)
    assert record["gate"]["fuses"]["runAsNode"] == "off"
    assert "NOTICE is missing" in (harness.folder / "junit.xml").read_text()
    harness("report").ends(1, "NOTICE is missing")
    harness("gate", archive, "--inspect-only", "--skip", "unpacked").passes("skipped")


def test_several_executables_need_exe(harness, build):
    for name in ("chrome-sandbox", "chrome_crashpad_handler", "libffmpeg.so", "updater"):
        shutil.copy(build / "storyteller", build / name)
    harness("gate", build).is_refused("several executables: storyteller, updater; choose one with --exe")
    harness("gate", build, "--exe", "/bin/sh").is_refused("names no file in the build")
    for name in ("updater", "linux-unpacked/updater"):
        harness("gate", build, "--inspect-only", "--exe", name).passes("updater, for Linux")
    harness("gate", make.make_package(build, "deb"), "--inspect-only").passes("storyteller, for Linux")


def test_what_is_no_build_is_refused_and_nothing_is_left(harness, build, tmp_path):
    (tmp_path / "empty").mkdir()
    (temporary := tmp_path / "tmp").mkdir()
    harness.env["TMPDIR"] = str(temporary)
    harness.write("notes.txt", "hello")
    harness("gate", "nothing").is_refused("there is no build at nothing")
    harness("gate", "notes.txt").is_refused("it is not a folder, a .app")
    harness("gate", "empty").is_refused("found no executable")
    harness("gate", ".").is_refused("it contains the home folder or the temporary folder")
    harness("gate", build, build).is_refused("give one build")
    harness("gate", build, "--max-size", "1KiB").is_refused("past the limit of 1.0KiB")
    assert not list(temporary.iterdir())


def test_skip_offers_every_gate_but_those_that_others_need(harness):
    offered = re.search(r"Leave out one of: ([^.]+)", re.sub(r"-\s+", "-", harness("gate", "--help").passes().stdout))
    assert {*re.findall(r"[\w-]+", offered[1]), "executable", "starts", "upgrade"} == set(NAMES)
