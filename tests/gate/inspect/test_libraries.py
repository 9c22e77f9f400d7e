"""Tests the gates on libraries against readelf and against the real dynamic loader."""

import io
import os
import random
import re
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from builds import compile_c, faults, has_only, inspect, make, put
from elftools.elf.elffile import ELFFile
from support import program

from harness.gate.inspect.elf import read_linking
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.pyinstaller import MAGIC

MAIN = "int encode(void); int main(void) { return encode(); }"
CODEC = "int encode(void) { return 0; }"


@pytest.mark.parametrize("name", ["sh", "git", "sqlite3", "/usr/bin/node"])
def test_the_reader_agrees_with_readelf(name):
    path = program(name)
    linking, told = BuildFile.on_disk(path).linking, make.run("readelf", "-dlVW", path, env={"PATH": "/usr/bin"})
    assert linking.needed == re.findall(r"Shared library: \[(.+)\]", told)
    assert [linking.interpreter] == re.findall(r"interpreter: (.+)\]", told)
    needed = [each for names in linking.versions_needed.values() for each in names]
    assert needed == re.findall(r"Name: (\S+)  Flags: none", told)


def test_the_reader_needs_no_sections_and_no_utf8(tmp_path):
    folder = os.fsdecode(b"/opt/caf\xe9")
    whole = compile_c(tmp_path / "a", "int main(void) {}", f"-Wl,--enable-new-dtags,-rpath,{folder}").read_bytes()
    linking = read_linking(io.BytesIO(whole))
    assert linking.runpath == [folder] and linking.versions_needed["libc.so.6"]
    assert read_linking(io.BytesIO(whole[:-100])) == linking


def test_no_damage_to_a_file_makes_the_reader_raise(tmp_path):
    whole, chance = compile_c(tmp_path / "a", "int main(void) {}").read_bytes(), random.Random(1)
    answers = []
    for _ in range(300):
        content = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(20 if content else 0):
            content[chance.randrange(min(len(content), 1500))] = chance.randrange(256)
        answers.append(read_linking(io.BytesIO(content)))
    assert None in answers and any(answers)


@pytest.fixture
def app(tmp_path):
    """Make an app with a second program, the exporter, which links to one of the app's own libraries."""
    codec = compile_c(tmp_path / "app/lib/libcodec.so.2", CODEC, "-shared", "-Wl,-soname,libcodec.so.2")
    compile_c(tmp_path / "app/tools/exporter", MAIN, codec, "-Wl,-rpath,$ORIGIN/../lib")
    return put(tmp_path / "app/app", "#!/bin/sh\n", 0o755).parent


def loads(app):
    return subprocess.run([app / "tools/exporter"], capture_output=True, env={}).returncode == 0


def test_a_sound_build_names_its_glibc(app):
    wanted = max(re.findall(r"GLIBC_2\.(\d+)", make.run("readelf", "-V", app / "tools/exporter")), key=int)
    assert loads(app) and not faults(app)
    assert f"needs glibc 2.{wanted} or later, for tools/exporter" in inspect(app)["libraries"]


@pytest.mark.parametrize("tag", ["DT_STRTAB", "DT_VERNEED"])
def test_a_program_whose_table_points_nowhere_is_damaged(app, tag):
    content = (app / "tools/exporter").read_bytes()
    (segment,) = ELFFile(io.BytesIO(content)).iter_segments("PT_DYNAMIC")
    entry = segment["p_offset"] + 16 * [each.entry.d_tag for each in segment.iter_tags()].index(tag)
    (app / "tools/exporter").write_bytes(content[: entry + 8] + (1 << 40).to_bytes(8, "little") + content[entry + 16 :])
    assert not loads(app)
    has_only(faults(app), libraries="as they are damaged: tools/exporter")


def test_a_library_that_is_gone_or_elsewhere(app):
    (app / "lib").rename(app / "other")
    assert not loads(app)
    has_only(faults(app), libraries="unknown: tools/exporter needs libcodec.so.2, which is at other/libcodec.so.2")
    has_only(faults(app, Path("tools/exporter")), libraries="fail: tools/exporter needs libcodec.so.2, which is at")
    has_only(faults(app, started=["tools/exporter"]), libraries="where the loader does not look")
    put(app / "app", '#!/bin/sh\nLD_LIBRARY_PATH="${0%/*}/other" exec "${0%/*}/tools/exporter"\n', 0o755)
    assert subprocess.run([app / "app"]).returncode == 0 and not faults(app, started=["app"], library_path=["other"])
    shutil.rmtree(app / "other")
    (app / "tools").rename(app / "android-tools")
    has_only(faults(app), libraries="which neither the build nor the system has")


@pytest.mark.parametrize("folder", ["$LIB", "${PLATFORM}/own"])
def test_a_runpath_may_name_a_folder_that_depends_on_the_machine(app, folder):
    exporter, codec = app / "tools/exporter", app / "lib/libcodec.so.2"
    compile_c(exporter, MAIN, codec, f"-Wl,-rpath,$ORIGIN/../per-machine/{folder}")
    assert not loads(app)
    has_only(faults(app, Path("tools/exporter")), libraries="where the loader does not look")
    told = subprocess.run([exporter], capture_output=True, text=True, env={"LD_DEBUG": "libs"}).stderr
    last_tried = re.findall(r"trying file=.*/(per-machine/.*)", told)[-1]
    os.renames(codec, app / last_tried)
    assert loads(app) and not faults(app, Path("tools/exporter"))


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_only_an_rpath_is_handed_down_to_libraries(app, tags):
    inner = compile_c(app / "lib/libinner.so", "int inner;", "-shared", "-Wl,-soname,libinner.so")
    codec = compile_c(app / "lib/libcodec.so.2", CODEC, "-shared", "-Wl,-soname,libcodec.so.2", inner)
    compile_c(
        app / "tools/exporter", MAIN, codec, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../lib,-rpath-link,{app}/lib"
    )
    assert loads(app) == (tags == "disable") == (not faults(app))


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_a_module_inherits_the_rpath_of_the_program_that_loads_it(app, tags):
    compile_c(module := app / "modules/codec.node", MAIN, "-shared", app / "lib/libcodec.so.2")
    host = f'#include <dlfcn.h>\nint main(void) {{ return !dlopen("{module}", RTLD_NOW); }}'
    compile_c(app / "host", host, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/lib")
    works = subprocess.run([app / "host"], env={}).returncode == 0
    assert works == (tags == "disable") == (not faults(app, Path("host"))) == (not faults(app, Path("app")))


def test_a_library_that_is_too_old(app, tmp_path):
    def codec(version):
        script = put(tmp_path / "versions", f"{version} {{ global: *; }};")
        return compile_c(
            app / "lib/libcodec.so.2", CODEC, "-shared", f"-Wl,-soname,libcodec.so.2,--version-script,{script}"
        )

    compile_c(app / "tools/exporter", MAIN, codec("CODEC_3"), "-Wl,-rpath,$ORIGIN/../lib")
    assert loads(app) and not faults(app)
    codec("CODEC_2")
    assert not loads(app)
    has_only(faults(app), libraries="in version CODEC_3, which lib/libcodec.so.2 does not have")


def test_a_loader_that_is_not_there(app):
    compile_c(app / "tools/exporter", "int main(void) {}", "-Wl,--dynamic-linker,/opt/toolchain/ld.so")
    has_only(faults(app), libraries="needs /opt/toolchain/ld.so, a loader")


def test_a_plugin_is_reported_and_a_module_counts(app, tmp_path):
    client = compile_c(tmp_path / "libclient.so.5", "int client;", "-shared", "-Wl,-soname,libclient.so.5")
    plugin = compile_c(app / "plugins/libdriver.so", "int driver;", "-shared", client)
    assert not faults(app) and re.match(r"aside fail: .*libdriver.so needs libclient.so.5", inspect(app)["plugins"])
    plugin.rename(plugin.with_name("driver.cpython-311-x86_64-linux-gnu.so"))
    has_only(faults(app, Path("app")), libraries="needs libclient.so.5")


def test_a_launchers_path_comes_before_the_systems(app, tmp_path):
    def own_zlib(version):
        script = put(tmp_path / "versions", f"{version} {{ global: *; }};")
        return compile_c(app / "own/libz.so.1", CODEC, "-shared", f"-Wl,-soname,libz.so.1,--version-script,{script}")

    def runs():
        return subprocess.run([app / "app"], capture_output=True, env={"PATH": "/usr/bin:/bin"}).returncode == 0

    put(app / "app", '#!/bin/sh\nLD_LIBRARY_PATH="${0%/*}/own" exec "${0%/*}/tools/exporter"\n', 0o755)
    seen = {"started": ["app", "tools/exporter"], "library_path": ["own"]}
    compile_c(app / "tools/exporter", MAIN, own_zlib("NEWER_THAN_THE_SYSTEMS"))
    assert runs() and not faults(app, **seen)
    has_only(faults(app), libraries="unknown")
    compile_c(app / "tools/exporter", MAIN, own_zlib("ZLIB_1.2.9"))
    own_zlib("ZLIB_1.2.0")
    assert not runs()
    has_only(faults(app, **seen), libraries="in version ZLIB_1.2.9, which own/libz.so.1 does not have")


def test_the_newest_glibc_may_be_a_plugins(app):
    source = "#include <stdlib.h>\nunsigned draw(void) { return arc4random(); }"
    compile_c(app / "plugins/libdraw.so", source, "-shared")
    assert "needs glibc 2.36 or later, for plugins/libdraw.so" in inspect(app)["libraries"]


def test_a_package_needs_only_one_variant_that_would_load(app, tmp_path):
    musl = compile_c(tmp_path / "musl", "int musl;", "-shared", "-Wl,-soname,libc.musl-x86_64.so.1")
    compile_c(app / "node_modules/a/build/1/addon.node", CODEC, "-shared", musl)
    sound = compile_c(app / "node_modules/a/build/2/addon.node", CODEC, "-shared")
    assert not faults(app) and "has another variant" in inspect(app)["libraries"]
    sound.unlink()
    has_only(faults(app), native_modules="a has no binary", libraries="needs libc.musl-x86_64.so.1")


def onefile(path, files):
    """Pack files into a program in PyInstaller's format. real_builds.py tests the output of PyInstaller itself."""
    content, table = b"", b""
    for name, file in files.items():
        data, padded = zlib.compress(file.read_bytes()), name.encode().ljust(62, b"\0")
        table += struct.pack("!IIII?c", 80, len(content), len(data), file.stat().st_size, True, b"b") + padded
        content += data
    cookie = struct.pack("!8sIII68x", MAGIC, len(content) + len(table) + 88, len(content), len(table))
    return put(path, compile_c(path, "int main(void) {}").read_bytes() + content + table + cookie, 0o755)


def test_what_pyinstaller_packs_into_one_file_is_judged(app, tmp_path):
    codec = app / "lib/libcodec.so.2"
    files = {"pkg/codec.abi3.so": compile_c(tmp_path / "module", MAIN, "-shared", codec)}
    has_only(faults(onefile(tmp_path / "one", files)), libraries="one/pkg/codec.abi3.so needs libcodec.so.2")
    whole = onefile(tmp_path / "one", files | {codec.name: codec})
    assert not faults(whole)
    content = whole.read_bytes()
    has_only(faults(put(whole, content[:-400] + bytes(50) + content[-350:], 0o755)), libraries="cannot be read")
