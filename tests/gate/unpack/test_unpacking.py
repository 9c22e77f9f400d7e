"""Every format gives the same files, and none can write outside its folder or past the limit."""

import hashlib
import io
import os
import random
import shutil
import stat
import subprocess
import tarfile
import zipfile

import pytest
from builds import make, put
from support import program

from harness.errors import Misuse
from harness.gate.unpack.layout import find_layout
from harness.gate.unpack.unpacking import folder_sha256, unpack

LIMIT = 64 << 20
ASAR = "resources/app.asar"


def make_appimage(folder, image, *options):
    """Make an AppImage as appimagetool does: a program followed by a SquashFS image."""
    make.run(program("mksquashfs"), folder, image, "-quiet", "-noappend", "-processors", "1", *options)
    runtime = bytearray((folder / "storyteller").read_bytes())
    runtime[8:11] = b"AI\2"
    return put(image, runtime + image.read_bytes())


def package(folder, kind):
    path = folder.with_name(f"build.{kind}")
    compression, _, suffix = kind.rpartition(".")
    if suffix == "AppImage":
        return make_appimage(
            folder, path, *(["-noI", "-noD", "-noF"] if compression == "none" else ["-comp", compression])
        )
    if suffix == "deb":
        return make.make_deb(folder, path, compression)
    if kind == "zip":
        return make.make_package(folder, kind)
    with tarfile.open(path, {"tar": "w", "tar.zst": "w"}.get(kind, f"w:{suffix}")) as archive:
        archive.add(folder, folder.name)
    if kind == "tar.zst":
        from harness.gate.unpack.archives import zstd

        path.write_bytes(zstd.compress(path.read_bytes()))
    return path


KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst", "gzip.deb", "zstd.deb", "none.deb"]
KINDS += ["gzip.AppImage", "xz.AppImage", "zstd.AppImage", "none.AppImage"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_the_same_build(build, tmp_path, kind):
    chance = random.Random(4)
    put(build / "locales/large ü.pak", chance.randbytes(140_000) + bytes(300_000) + b"end")
    for number in range(400):  # more than fits one block of SquashFS's tables
        put(build / f"locales/many/{number:030}", chance.randbytes(number))
    os.link(build / ASAR, build / "locales/twin.asar")
    put(build / 'locales/# a "b"\t\\ D 0', "a name that needs escapes")
    if kind != "zip":  # Python's zip writer takes only UTF-8
        put(build / os.fsdecode(b"locales/caf\xe9"), "a name in Latin-1")
    if kind != "zip":  # Python's zip writer follows links
        (build / "locales/link").symlink_to(f"../{ASAR}")
        (build / "locales/odd link").symlink_to("two\nlines")
    file = package(build, kind)
    unpacked = unpack(file, tmp_path / "out", LIMIT)
    layout = find_layout(unpacked.root, None)
    assert layout.show(layout.executable) == "storyteller"
    assert folder_sha256(layout.folder) == folder_sha256(build)
    assert unpacked.sha256 == hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.xz", "tar.zst", "gzip.deb", "gzip.AppImage"])
def test_a_damaged_package_is_refused_in_words(build, tmp_path, kind):
    file, chance = package(build, kind), random.Random(5)
    whole = file.read_bytes()
    for number, keep in enumerate([300, len(whole) // 2, len(whole) * 3 // 4]):
        with pytest.raises(Misuse, match=r"cannot unpack .*cut short"):
            unpack(put(file, whole[:keep]), tmp_path / f"cut{number}", LIMIT)
    program_size = (build / "storyteller").stat().st_size + 4 if "AppImage" in kind else 0
    for number in range(40):
        content = bytearray(whole)
        content[chance.randrange(program_size, len(content))] ^= 0xFF
        try:
            unpack(put(file, content), tmp_path / f"changed{number}", LIMIT)
        except Misuse as refusal:
            assert refusal.message.startswith(f"cannot unpack {file}: ")


@pytest.mark.parametrize("name", ["debian-binary", "/"], ids=["file", "symbol-table"])
def test_a_deb_whose_member_has_a_negative_size_is_refused(tmp_path, name):
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{-60:<10}`\n"
    with pytest.raises(Misuse, match="corrupt"):
        unpack(put(tmp_path / "a.deb", f"!<arch>\n{header}".encode()), tmp_path / "out", LIMIT)


def test_a_tar_that_ends_between_entries_is_cut_short(build, tmp_path):
    file = package(build, "tar")
    with tarfile.open(file) as archive:
        end = archive.getmembers()[-1].offset
    with pytest.raises(Misuse, match="cut short"):
        unpack(put(file, file.read_bytes()[:end]), tmp_path / "out", LIMIT)


def write_tar(path, entries):
    with tarfile.open(path, "w") as archive:
        for name, kind, target in entries:
            member = tarfile.TarInfo(name)
            member.type = {"file": tarfile.REGTYPE, "link": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE}[kind]
            member.linkname = target
            archive.addfile(member, io.BytesIO())


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, kind, target in entries:
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFLNK if kind == "link" else stat.S_IFREG | 0o644) << 16
            archive.writestr(member, target)


ESCAPES = [
    [("../kept/new", "file", "")],
    [("{kept}/new", "file", "")],
    [("door", "link", "{kept}"), ("door/new", "file", "")],
    [("door", "link", "../kept"), ("door/new", "link", "x")],
    [("door", "link", "../kept/file"), ("./door", "file", "")],
]


@pytest.mark.parametrize(
    ("write", "entries"),
    [(write, entries) for write in (write_tar, write_zip) for entries in ESCAPES]
    + [
        (write_tar, [("twin", "hard", "../kept/file")]),
        (write_tar, [("a", "link", "{kept}"), ("b", "hard", "a/file")]),
        (write_tar, [("a", "link", "{kept}"), ("b", "hard", "a"), ("b/new", "file", "")]),
        (write_tar, [("a", "link", "{kept}/file"), ("b", "hard", "a"), ("b", "file", "")]),
    ],
)
def test_an_archive_writes_nothing_outside_its_folder(tmp_path, write, entries):
    kept = put(tmp_path / "kept/file", "mine").parent
    write(tmp_path / "archive", [[part.format(kept=kept) for part in entry] for entry in entries])
    with pytest.raises(Misuse, match=r"outside the archive's folder|its own link|not an earlier file"):
        unpack(tmp_path / "archive", tmp_path / "out", LIMIT)
    assert {path.name: path.read_text() for path in kept.iterdir()} == {"file": "mine"}


@pytest.mark.parametrize("names", [["file", "link", "twin"], ["file", "file", "twin"]], ids=["symlink", "named twice"])
def test_a_hard_link_in_a_tar_may_lead_to_a_symlink_or_to_itself(tmp_path, names):
    folder = put(tmp_path / "in/file", "mine").parent
    (folder / "link").symlink_to("file")
    os.link(folder / "link", folder / "twin", follow_symlinks=False)
    subprocess.run(["tar", "-cf", tmp_path / "a.tar", "-C", folder, *names], check=True)
    twin = unpack(tmp_path / "a.tar", tmp_path / "out", LIMIT).root / "twin"
    assert (os.readlink(twin), twin.read_text()) == ("file", "mine")


@pytest.mark.parametrize("kind", ["folder", "zip", "tar.gz", "gzip.deb", "gzip.AppImage"])
def test_a_build_past_the_limit_is_refused_before_it_is_written(build, tmp_path, kind):
    put(build / "padding", bytes(3 << 20))
    with pytest.raises(Misuse, match=r"past the limit of 1\.0MiB; --max-size"):
        unpack(build if kind == "folder" else package(build, kind), tmp_path / "out", 1 << 20)
    assert not list((tmp_path / "out").rglob("padding"))


def test_an_appimage_needs_no_other_program(build, tmp_path, monkeypatch):
    image = package(build, "gzip.AppImage")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert folder_sha256(unpack(image, tmp_path / "out", LIMIT).root) == folder_sha256(build)


def test_an_appimage_of_another_kind_extracts_itself(build, tmp_path):
    script = f'#!/bin/sh\n[ "$1" = --appimage-extract ] && cp -R "{build}" squashfs-root\n'
    unpacked = unpack(put(tmp_path / "a.AppImage", script), tmp_path / "out", LIMIT)
    assert folder_sha256(unpacked.root) == folder_sha256(build)
    with pytest.raises(Misuse, match="--appimage-extract exited with status 7"):
        unpack(put(tmp_path / "b.AppImage", "#!/bin/sh\nexit 7\n"), tmp_path / "other", LIMIT)


def test_an_executable_brings_its_app_along_and_nothing_else(build, tmp_path):
    inside = unpack(build / "storyteller", tmp_path / "inside", LIMIT)
    assert (inside.sha256, inside.executable) == (folder_sha256(build), inside.root / "storyteller")
    alone = unpack(put(tmp_path / "tool", "#!/bin/sh\n", 0o755), tmp_path / "alone", LIMIT)
    assert os.listdir(alone.root) == ["tool"]


def test_a_folders_hash_follows_its_content_alone(build, tmp_path):
    before = folder_sha256(build)
    copy = shutil.copytree(build, tmp_path / "elsewhere", copy_function=shutil.copy)
    put(copy / "reports/old/run.json", "{}")
    assert unpack(copy, tmp_path / "out", LIMIT, without=copy / "reports").sha256 == before
    (build / ASAR).chmod(0o755)
    put(copy / ASAR, "")
    assert len({before, folder_sha256(build), folder_sha256(copy)}) == 3


def test_a_zip_made_on_unix_keeps_the_bytes_of_its_names(tmp_path):
    put(tmp_path / "app/Café", "#!/bin/sh\n", 0o755)
    make.run(program("zip"), "-q", "-UN=no", "../app.zip", "Café", cwd=tmp_path / "app", env={"LC_ALL": "C"})
    with zipfile.ZipFile(tmp_path / "app.zip") as archive:
        assert archive.namelist() != ["Café"], "the archive must not mark its names as UTF-8"
    assert os.listdir(unpack(tmp_path / "app.zip", tmp_path / "copy", LIMIT).root) == ["Café"]
