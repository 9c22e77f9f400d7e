"""Tests each planted fault and its sound twin in real .deb and .rpm files, made by dpkg-deb and rpmbuild."""

import hashlib
import os
import random
import subprocess
from pathlib import Path

import pytest
from builds import compile_c, elf, faults, has_only, inspect, mach_o, make_deb, make_rpm, pe, put
from support import program

from harness.errors import Misuse
from harness.gate.unpack.unpacking import folder_sha256, unpack


@pytest.fixture
def root(tmp_path):
    umask = os.umask(0o022)
    compile_c(tmp_path / "root/opt/Tally/tally", "int main(void) {}")
    put(tmp_path / "root/opt/Tally/words ü.txt", "one\n")
    (tmp_path / "root/usr/bin").mkdir(parents=True)
    (tmp_path / "root/usr/bin/tally").symlink_to("/opt/Tally/tally")
    yield tmp_path / "root"
    os.umask(umask)


def deb(root, scripts=(), **fields):
    return faults(make_deb(root, root.with_name("tally.deb"), scripts, **fields))


def test_depends_must_bring_each_library(root):
    compile_c(root / "opt/Tally/tally", "int main(void) {}", "-l:libsqlite3.so.0")
    has_only(deb(root, Depends="libc6"), depends="fail: Depends does not bring libsqlite3.so.0 (in libsqlite3-0, for")
    has_only(deb(root, Depends="libc6", Recommends="libsqlite3-0"), depends="fail")
    has_only(deb(root, Depends="libc6, not-on-this-machine"), depends="unknown")
    for depends in ("libc6 (>= 2.34), libsqlite3-0", "sqlite3", "absent | libsqlite3-0:any"):
        assert not deb(root, Depends=depends)


def test_a_library_of_its_own_or_of_a_package_that_is_not_here(root):
    library = compile_c(root / "usr/lib/libcount.so.3", "int count;", "-shared", "-Wl,-soname,libcount.so.3")
    compile_c(root / "opt/Tally/tally", "int main(void) {}", library)
    assert not deb(root)
    library.unlink()
    has_only(deb(root), libraries="fail: opt/Tally/tally needs libcount.so.3")
    has_only(deb(root, Depends="counting"), libraries="unknown")
    assert not deb(root, Depends="libcount3")


def test_what_a_deb_says_of_itself_is_true(root):
    sums = f"{hashlib.md5(b'one' + bytes([10])).hexdigest()}  opt/Tally/words ü.txt\n"
    sound = {"md5sums": sums, "postinst": f"#!/bin/bash\nwords=(a b)\ntouch {root}/ran\n"}
    assert not deb(root, sound) and not (root / "ran").exists()
    has_only(deb(root, sound, Architecture="all"), package="its architecture is all")
    has_only(deb(root, sound, Architecture="s390x"), package="its architecture is s390x")
    has_only(deb(root, sound | {"postinst": "#!/bin/sh\nif true; then\n"}), package="postinst does not parse")
    has_only(deb(root, sound | {"postinst": "#!/bin/sh\r\ntrue\r\n"}), package="Windows line ends")
    put(root / "opt/Tally/words ü.txt", "two\n")
    has_only(deb(root, sound), package="checksum does not match opt/Tally/words ü.txt")
    (root / "opt/Tally/words ü.txt").unlink()
    has_only(deb(root, sound), package="and no such file")


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("#!/bin/bash\nshopt -s extglob\ncase $1 in @(a|b)) ;; esac\n", None),
        ("#!/usr/bin/perl\nif (1) {}\n", None),
        ("echo configured\n", None),
        ("#!/usr/bin/python1\n", "is run by /usr/bin/python1"),
        ("if true; then\n", "does not parse"),
        ("\ufeff#!/bin/sh\ntrue\n", "byte order mark"),
        ("#!/usr/local/absent/bash\ntrue\n", "is run by /usr/local/absent/bash"),
    ],
)
def test_a_script_is_read_as_dpkg_would_run_it(root, script, fault):
    has_only(deb(root, {"postinst": script}), **({"package": fault} if fault else {}))


@pytest.mark.parametrize("field", [{"Architecture": "x86_64"}, {"Version": "v1.0"}, {"Package": "my tally"}])
def test_a_field_that_dpkg_refuses(root, field):
    assert "dpkg does not install" in deb(root, **field)["package"]
    assert not deb(root, Version="1:1.0~rc.1+b2-3")


def test_depends_must_bring_a_scripts_interpreter(root):
    for line in ("/usr/bin/node", "/usr/bin/env node"):
        put(root / "opt/Tally/tally", f"#!{line}\n", 0o755)
        has_only(deb(root, Depends="libc6"), depends="does not bring /usr/bin/node (in nodejs")
        assert not deb(root, Depends="nodejs")
    put(root / "opt/Tally/tally", "#!/bin/sh\n", 0o755)
    assert not deb(root)


@pytest.mark.parametrize(("folder", "is_announced"), [("opt/Tally/lib", True), ("usr/local/lib", False)])
def test_a_library_where_the_loader_looks_once_it_is_installed(root, folder, is_announced):
    library = compile_c(root / folder / "libcount.so.3", "int count;", "-shared", "-Wl,-soname,libcount.so.3")
    compile_c(root / "opt/Tally/tally", "int main(void) {}", library)
    if is_announced:
        has_only(deb(root), libraries="where the loader does not look")
        put(root / "etc/ld.so.conf.d/tally.conf", f"/{folder}\n")
    assert not deb(root)


def test_another_program_must_be_one_that_runs(root):
    whole = (root / "opt/Tally/tally").read_bytes()
    for content, mode, fault in [
        (whole, 0o755, None),
        ("#!/bin/sh\n", 0o755, None),
        (elf(243), 0o755, "is for Linux riscv"),
        (mach_o("arm64"), 0o755, "is for macOS arm64"),
        (whole[:5000], 0o755, "is cut short"),
        (whole, 0o644, "has lost its permission to execute"),
        ("#!/home/builder/.venv/bin/python\n", 0o755, "is run by /home/builder/.venv/bin/python"),
        ("#!/usr/bin/env sh\r\n", 0o755, "has Windows line ends"),
    ]:
        put(root / "usr/bin/counter", content, mode)
        found = faults(make_deb(root, root.with_name("tally.deb")), Path("opt/Tally/tally"))
        has_only(found, **({"programs": f"usr/bin/counter {fault}"} if fault else {}))


def test_a_foreign_program_deeper_in_the_build(root):
    def judged(name, content):
        path = put(root / "opt/Tally" / name, content, 0o755)
        found = inspect(root / "opt/Tally").get("programs", "")
        path.unlink()
        return found.partition(":")[0]

    assert judged("node_modules/ffmpeg-static/ffmpeg", elf(243)) == "fail"
    assert judged("node_modules/app-path/main", mach_o("arm64")) == "aside fail"
    assert judged("tools/linux-riscv64/agent", elf(243)) == judged("vendor/toast.exe", pe(0x8664)) == ""
    put(root / "opt/Tally/node_modules/notifier/notifier.app/Contents/Info.plist", "")
    assert "tally, for Linux" in inspect(root / "opt/Tally")["executable"]


def test_an_ordinary_user_may_read_it(root):
    put(root / "etc/tally/secret", "", 0o600)
    assert not deb(root)
    for name, mode in [("opt/Tally/words ü.txt", 0o640), ("opt/Tally/tally", 0o744), ("opt/Tally", 0o750)]:
        before = (root / name).stat().st_mode
        (root / name).chmod(mode)
        has_only(deb(root), permissions=f"an ordinary user cannot read or run: {name} (")
        (root / name).chmod(before)
    (root / "opt/Tally/tally").chmod(0o700)
    assert inspect(root / "opt/Tally")["permissions"].startswith("aside fail: only the user who unpacks the build")


def test_links_and_menu_entries_lead_somewhere(root):
    def entry(command, scripts=()):
        put(root / "usr/share/applications/tally.desktop", f"[Desktop Entry]\nName=Tally\nExec={command}\n")
        return deb(root, scripts)

    has_only(entry("/opt/Old/tally %U"), desktop="tally.desktop starts /opt/Old/tally, which neither")
    has_only(entry("env -u sh counted"), desktop="starts counted")
    has_only(entry("tallied"), desktop="starts tallied")
    has_only(entry("env PATH=/opt/Old sh"), desktop="starts sh")
    has_only(entry('"/opt/Tally/words ü.txt"'), desktop="may not be executed")
    has_only(entry('sh -c "exec /opt/Old/tally %U"'), desktop="starts /opt/Old/tally")
    has_only(
        entry(str(put(root.with_name("workspace") / "tally", "", 0o755))), desktop="workspace/tally, which neither"
    )
    assert not entry("tallied", {"postinst": "#!/bin/sh\nln -s /opt/Tally/tally /usr/bin/tallied\n"})
    for command in ('"/opt/Tally/tally" %U', "env -u DISPLAY -C /opt/Tally A=b ./tally", "sh -c tally"):
        assert not entry(command)
    (root / "opt/Tally/log").symlink_to("/var/log/tally")
    (root / "usr/bin/shell").symlink_to("sh")
    assert not deb(root)
    (root / "opt/Tally/lost").symlink_to("gone.txt")
    has_only(deb(root), links="lead nowhere once it is installed: opt/Tally/lost -> gone.txt")
    has_only(deb(root, Suggests="not-on-this-machine"), links="fail")
    (root / "opt/Tally/lost").unlink()
    (root / "opt/Tally/mailer").symlink_to("/usr/sbin/absent-mailer")
    has_only(deb(root), links="fail")
    assert not deb(root, Suggests="not-on-this-machine")


@pytest.mark.parametrize("payload", ["w1.gzdio", "w1.xzdio", "w1.zstdio", "w1.bzdio", "w.ufdio"])
def test_an_rpm_gives_its_files(root, tmp_path, payload):
    put(root / "opt/Tally/large", random.Random(1).randbytes(200_001))
    os.link(root / "opt/Tally/large", root / "opt/Tally/twin")
    package = make_rpm(root, tmp_path / "tally.rpm", tail="%post\necho installed", payload=payload)
    assert folder_sha256(unpack(package, tmp_path / "out", 1 << 30).root / "opt") == folder_sha256(root / "opt")
    assert not faults(package) and "4 checksums verified; valid shell syntax in %post" in inspect(package)["package"]


def with_rpm6_payload(package):
    """Return an uncompressed package's bytes with the payload of RPM 6, whose entries hold only a file's index."""
    listed = subprocess.check_output([program("rpm"), "-qp", "--qf", "[%{FILENAMES}\n]", package]).splitlines()
    whole = package.read_bytes()
    at = whole.index(b"070701000")
    converted = whole[:at]
    while True:
        size, length = int(whole[at + 54 : at + 62], 16), int(whole[at + 94 : at + 102], 16)
        name, content = whole[at + 110 : at + 109 + length], at + (110 + length + 3) // 4 * 4
        if name == b"TRAILER!!!":
            return converted + whole[at:]
        at = content + (size + 3) // 4 * 4
        converted += b"07070X%08x\0\0" % listed.index(name.removeprefix(b".")) + whole[content:at]


def test_an_rpm_with_the_payload_of_version_6_gives_its_files(root, tmp_path):
    os.link(root / "opt/Tally/tally", root / "opt/Tally/twin")
    package = make_rpm(root, tmp_path / "tally.rpm", tail="%dir /opt/Tally", payload="w.ufdio")
    expected = unpack(package, tmp_path / "old", 1 << 30)
    unpacked = unpack(put(package, with_rpm6_payload(package)), tmp_path / "new", 1 << 30)
    assert folder_sha256(unpacked.root / "opt") == folder_sha256(expected.root / "opt")
    assert unpacked.tree.modes == expected.tree.modes
    assert (unpacked.root / "usr/bin/tally").readlink() == unpacked.root / "opt/Tally/tally"
    with pytest.raises(Misuse, match="cut short"):
        unpack(put(package, package.read_bytes()[:-300]), tmp_path / "cut", 1 << 30)


def test_an_rpm_with_faults(root, tmp_path):
    (root / "opt/Tally/words ü.txt").chmod(0o600)
    package = make_rpm(root, tmp_path / "tally.rpm", "BuildArch: noarch", "%post\nif true; then", "w.ufdio")
    whole, chance = package.read_bytes(), random.Random(2)
    found = faults(put(package, whole.replace(b"one\n", b"two\n")))
    has_only(found, permissions="words ü.txt", package="its architecture is noarch")
    assert all(text in found["package"] for text in ("%post does not parse", "its payload", "match opt/Tally/words"))
    with pytest.raises(Misuse, match="cut short"):
        faults(put(package, whole[:-300]))
    for number in range(150):
        content = bytearray(whole)
        content[chance.randrange(4, 8000)] ^= 0xFF
        try:
            unpack(put(package, content), tmp_path / f"changed{number}", 1 << 30)
        except Misuse as refusal:
            assert refusal.message.startswith(f"cannot unpack {package}: ")


def test_try_exec_is_a_path_and_no_command_line(root):
    (root / "opt/Tally").rename(root / "opt/Tally Pro")
    (root / "usr/bin/tally").unlink()
    entry = '[Desktop Entry]\nExec="/opt/Tally Pro/tally"\nTryExec={}\n'
    for path in ("/opt/Tally Pro/tally", r"/opt/Tally\sPro/tally"):
        put(root / "usr/share/applications/tally.desktop", entry.format(path))
        assert not deb(root)
    put(root / "usr/share/applications/tally.desktop", entry.format("/opt/Tally Lite/tally"))
    has_only(deb(root), desktop="starts /opt/Tally Lite/tally, which neither")


def test_an_absolute_link_may_lead_through_a_later_link(root):
    (root / "usr/lib/tally").mkdir(parents=True)
    (root / "usr/lib/tally/current").symlink_to("/opt/Tally")
    (root / "usr/bin/count").symlink_to("/usr/lib/tally/current/tally")
    assert not deb(root)
    (root / "usr/bin/gone").symlink_to("/usr/lib/tally/current/gone")
    has_only(deb(root), links="lead nowhere once it is installed: usr/bin/gone")
