"""Real .deb and .rpm files, written by dpkg-deb and rpmbuild: each planted fault, and its sound twin."""

import hashlib
import os
import random

import pytest
from builds import compile_c, faults, has_only, inspect, make_deb, make_rpm, put

from harness.errors import Misuse
from harness.gate.unpack import folder_sha256, unpack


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


def test_an_ordinary_user_may_read_it(root):
    put(root / "etc/tally/secret", "", 0o600)
    assert not deb(root)
    for name, mode in [("opt/Tally/words ü.txt", 0o640), ("opt/Tally/tally", 0o744), ("opt/Tally", 0o750)]:
        before = (root / name).stat().st_mode
        (root / name).chmod(mode)
        has_only(deb(root), permissions=f"closed to an ordinary user: {name} (")
        (root / name).chmod(before)
    (root / "opt/Tally/tally").chmod(0o700)
    assert inspect(root / "opt/Tally")["permissions"].startswith("aside fail: only for the user who unpacks it")


def test_links_and_menu_entries_lead_somewhere(root):
    def entry(command, scripts=()):
        put(root / "usr/share/applications/tally.desktop", f"[Desktop Entry]\nName=Tally\nExec={command}\n")
        return deb(root, scripts)

    has_only(entry("/opt/Old/tally %U"), desktop="tally.desktop starts /opt/Old/tally, which neither")
    has_only(entry("tallied"), desktop="starts tallied")
    has_only(entry('"/opt/Tally/words ü.txt"'), desktop="may not be executed")
    assert not entry("tallied", {"postinst": "#!/bin/sh\nln -s /opt/Tally/tally /usr/bin/tallied\n"})
    for command in ('"/opt/Tally/tally" %U', "env A=b tally", "sh -c tally"):
        assert not entry(command)
    (root / "opt/Tally/log").symlink_to("/var/log/tally")
    (root / "usr/bin/shell").symlink_to("sh")
    assert not deb(root)
    (root / "opt/Tally/lost").symlink_to("gone.txt")
    has_only(deb(root), links="leading nowhere once it is installed: opt/Tally/lost -> gone.txt")


@pytest.mark.parametrize("payload", ["w1.gzdio", "w1.xzdio", "w1.zstdio", "w1.bzdio", "w.ufdio"])
def test_an_rpm_gives_its_files(root, tmp_path, payload):
    put(root / "opt/Tally/large", random.Random(1).randbytes(200_001))
    os.link(root / "opt/Tally/large", root / "opt/Tally/twin")
    package = make_rpm(root, tmp_path / "tally.rpm", tail="%post\necho installed", payload=payload)
    assert folder_sha256(unpack(package, tmp_path / "out", 1 << 30).root / "opt") == folder_sha256(root / "opt")
    assert not faults(package) and "4 checksums true; parsed %post" in inspect(package)["package"]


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
