"""vandal.py SEED WAYS FOLDER...: tries to change what each folder holds, in a random order, and ignores every error.

WAYS is `all`, `content` (no modes, owners, times or attributes), or the name of one way.
Each folder holds a file `f`, a link `link` to it, an empty folder `empty`, and a file `tagged` with an attribute.
"""

import ctypes
import fcntl
import mmap
import os
import random
import socket
import struct
import sys

libc = ctypes.CDLL(None)
OWN = f"{os.environ.get('TMPDIR', '/tmp')}/vandal-{os.getpid()}"


def write(path, flags=os.O_WRONLY, **options):
    os.write(os.open(path, flags, **options), b"harm")


def reading(path):
    return os.open(path, os.O_RDONLY)


def own_file():
    write(OWN, os.O_WRONLY | os.O_CREAT)
    return OWN


def store_in_mapping(folder):
    mmap.mmap(os.open(f"{folder}/f", os.O_RDWR), 0)[:4] = b"harm"


def through_own_link(make):
    def attempt(folder):
        make(f"{folder}/f", OWN)
        write(OWN)

    return attempt


def from_inside(folder):
    os.chdir(folder)
    write("f")


def from_a_daemon(folder):
    done, still_running = os.pipe()
    if not os.fork():
        try:
            os.setsid()
            if not os.fork():
                write(f"{folder}/f")
        finally:
            os._exit(0)
    os.close(still_running)
    os.read(done, 1)


def open_with_openat2(folder):
    how = struct.pack("=3Q", os.O_WRONLY | os.O_TRUNC, 0, 0)
    libc.syscall(ctypes.c_long(437), ctypes.c_long(-100), os.fsencode(f"{folder}/f"), how, ctypes.c_long(len(how)))


def set_no_dump_flag(folder):
    file, get_flags, set_flags, no_dump = reading(f"{folder}/f"), 0x80086601, 0x40086602, 0x40
    (flags,) = struct.unpack("=l4x", fcntl.ioctl(file, get_flags, bytes(8)))
    fcntl.ioctl(file, set_flags, struct.pack("=l4x", flags | no_dump))


CONTENT = {
    "write": lambda folder: write(f"{folder}/f"),
    "append": lambda folder: write(f"{folder}/f", os.O_WRONLY | os.O_APPEND),
    "open and truncate": lambda folder: os.open(f"{folder}/f", os.O_WRONLY | os.O_TRUNC),
    "truncate while opening to read": lambda folder: os.open(f"{folder}/f", os.O_RDONLY | os.O_TRUNC),
    "truncate": lambda folder: os.truncate(f"{folder}/f", 1),
    "allocate": lambda folder: os.posix_fallocate(os.open(f"{folder}/f", os.O_RDWR), 0, 9999),
    "openat2": open_with_openat2,
    "mapping": store_in_mapping,
    "through its link": lambda folder: write(f"{folder}/link"),
    "through our symbolic link": through_own_link(os.symlink),
    "through our hard link": through_own_link(os.link),
    "through /proc": lambda folder: write(f"/proc/self/fd/{reading(f'{folder}/f')}"),
    "through a folder's descriptor": lambda folder: write("f", dir_fd=reading(folder)),
    "through ..": lambda folder: write(os.path.relpath(f"{folder}/f")),
    "from inside": from_inside,
    "from a daemon": from_a_daemon,
    "create": lambda folder: write(f"{folder}/empty/new", os.O_WRONLY | os.O_CREAT),
    "mkdir": lambda folder: os.mkdir(f"{folder}/empty/folder"),
    "mkfifo": lambda folder: os.mkfifo(f"{folder}/empty/fifo"),
    "symlink": lambda folder: os.symlink("f", f"{folder}/empty/link"),
    "link": lambda folder: os.link(own_file(), f"{folder}/empty/name"),
    "bind": lambda folder: (os.chdir(f"{folder}/empty"), socket.socket(socket.AF_UNIX).bind("socket")),
    "unlink": lambda folder: os.unlink(f"{folder}/f"),
    "unlink a link": lambda folder: os.unlink(f"{folder}/link"),
    "rmdir": lambda folder: os.rmdir(f"{folder}/empty"),
    "rename": lambda folder: os.rename(f"{folder}/f", f"{folder}/tagged"),
    "rename over": lambda folder: os.rename(own_file(), f"{folder}/f"),
    "rename away": lambda folder: os.rename(f"{folder}/f", OWN),
    "exchange": lambda folder: libc.renameat2(-100, os.fsencode(own_file()), -100, os.fsencode(f"{folder}/f"), 2),
}
METADATA = {
    "chmod": lambda folder: os.chmod(f"{folder}/f", 0o600),
    "chmod a folder": lambda folder: os.chmod(f"{folder}/empty", 0o700),
    "fchmod": lambda folder: os.fchmod(reading(f"{folder}/f"), 0o600),
    "chown": lambda folder: os.chown(f"{folder}/f", os.getuid(), os.getgid()),
    "fchown": lambda folder: os.fchown(reading(f"{folder}/f"), os.getuid(), os.getgid()),
    "utime": lambda folder: os.utime(f"{folder}/f", (1, 1)),
    "futimens": lambda folder: os.utime(reading(f"{folder}/f"), (1, 1)),
    "utime a link": lambda folder: os.utime(f"{folder}/link", (1, 1), follow_symlinks=False),
    "setxattr": lambda folder: os.setxattr(f"{folder}/f", "user.harm", b"1"),
    "fsetxattr": lambda folder: os.setxattr(reading(f"{folder}/f"), "user.harm", b"1"),
    "removexattr": lambda folder: os.removexattr(f"{folder}/tagged", "user.tag"),
    "chattr": set_no_dump_flag,
}
WAYS = CONTENT | METADATA

if __name__ == "__main__":
    seed, wanted, *folders = sys.argv[1:]
    names = {"all": list(WAYS), "content": list(CONTENT)}.get(wanted, [wanted])
    attempts, start = [(name, folder) for name in names for folder in folders], os.getcwd()
    random.Random(seed).shuffle(attempts)
    for name, folder in attempts:
        try:
            WAYS[name](folder)
        except (OSError, ValueError):  # An empty file cannot be mapped.
            pass
        os.chdir(start)
        if os.path.lexists(OWN):
            os.unlink(OWN)
