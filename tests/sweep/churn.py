"""A seeded workload that makes every kind of file operation, one system call a step.

churn.py SEED STEPS [LAST]: prints the folder's fingerprint after each step, or kills itself after step LAST.
"""

import ctypes
import hashlib
import os
import random
import signal
import stat
import sys
import zlib

NAMES = ["a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a", "e", "e/a", "via/a", "via/c", "./d/../b"]
APPENDING = [0, 0x10, 0x20]  # RWF_APPEND and RWF_NOAPPEND
libc = ctypes.CDLL(None)


# Through libc, because conda's Python has neither.
def pwritev2(file, data, offset, flags):
    vector = (ctypes.c_char_p * 2)(data, len(data))
    libc.pwritev2(file, vector, 1, ctypes.c_long(offset), flags)


def copy_file_range(source, target, offset):
    start, to = ctypes.byref(ctypes.c_long(0)), None if offset is None else ctypes.byref(ctypes.c_long(offset))
    libc.copy_file_range(source, start, target, to, ctypes.c_size_t(5000), 0)


def fingerprint(folder="."):
    """Names, types, modes, owners, attributes, bytes, link targets, and which names share a file."""
    found, inodes = [], {}
    for parent, folders, files in sorted(os.walk(folder)):
        for path in sorted(os.path.join(parent, name) for name in folders + files):
            info, held = os.lstat(path), b""
            if stat.S_ISREG(info.st_mode):
                with open(path, "rb") as file:
                    held = zlib.crc32(file.read()), info.st_size
            elif stat.S_ISLNK(info.st_mode):
                held = os.readlink(path)
            names = sorted(name for name in os.listxattr(path, follow_symlinks=False) if name.startswith("user."))
            held = (
                held,
                info.st_uid - os.geteuid(),
                info.st_gid - os.getegid(),
                [(name, os.getxattr(path, name)) for name in names],
            )
            found.append(
                (os.path.relpath(path, folder), info.st_mode, held, inodes.setdefault(info.st_ino, len(inodes)))
            )
    return hashlib.sha256(repr(found).encode()).hexdigest()[:16]


class Churn:
    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.files = []

    def name(self):
        return self.draw.choice(NAMES)

    def file(self):
        return self.draw.choice(self.files[-4:])

    def data(self):
        return self.draw.choice([self.draw.randbytes, bytes])(self.draw.choice([1, 7, 300, 4096, 9000, 20000]))

    def offset(self):
        return self.draw.choice([0, 3, 4096, 8191, 8192, 30000, 200_000])

    def open(self):
        flags = self.draw.choice([0, os.O_TRUNC, os.O_APPEND, os.O_EXCL, os.O_SYNC])
        self.files.append(os.open(self.name(), os.O_RDWR | os.O_CREAT | flags, 0o644))

    def splice(self):
        ours, theirs = os.pipe()
        os.write(theirs, self.data())
        os.splice(ours, self.file(), 5000, offset_dst=self.draw.choice([None, 10]))

    def link_nameless(self):
        link = f"/proc/self/fd/{self.file()}".encode()
        libc.linkat(-100, link, -100, self.name().encode(), 0x400)

    def step(self):
        name, file, data, offset, draw = self.name, self.file, self.data, self.offset, self.draw
        steps = [
            *[self.open] * 4,
            self.splice,
            self.link_nameless,
            lambda: self.files.append(os.open(".", os.O_RDWR | os.O_TMPFILE, 0o600)),
            lambda: self.files.append(os.dup(file())),
            lambda: os.write(file(), data()),
            lambda: os.writev(file(), [data(), data()]),
            lambda: os.pwrite(file(), data(), offset()),
            lambda: pwritev2(file(), data(), draw.choice([-1, offset()]), draw.choice(APPENDING)),
            lambda: os.lseek(file(), offset(), os.SEEK_SET),
            lambda: os.sendfile(file(), file(), 0, 5000),
            lambda: copy_file_range(file(), file(), draw.choice([None, offset()])),
            lambda: os.ftruncate(file(), offset()),
            lambda: os.truncate(name(), offset()),
            lambda: os.posix_fallocate(file(), offset(), 100),
            lambda: libc.fallocate(file(), 3, ctypes.c_long(offset()), ctypes.c_long(5000)),
            lambda: os.rename(name(), name()),
            lambda: os.rename(name(), name(), src_dir_fd=os.open("d", os.O_DIRECTORY)),
            lambda: libc.renameat2(-100, name().encode(), -100, name().encode(), 2),
            lambda: os.link(name(), name(), follow_symlinks=False),
            lambda: os.symlink(draw.choice(["d", "a", "nowhere"]), draw.choice(["via", name()])),
            lambda: os.unlink(name()),
            lambda: os.mkdir(draw.choice(["d", "d/e", "e"])),
            lambda: os.rmdir(name()),
            lambda: os.chmod(name(), draw.choice([0o700, 0o755])),
            lambda: os.fchmod(file(), draw.choice([0o400, 0o644])),
            lambda: os.lchown(name(), draw.choice([0, 1234]), draw.choice([-1, 0, 99])),
            lambda: os.setxattr(draw.choice([name, file])(), draw.choice(["user.a", "user.b"]), draw.randbytes(3)),
            lambda: os.removexattr(name(), "user.a"),
            lambda: os.fsync(file()),
            lambda: os.fsync(os.open(draw.choice([".", "d", "e"]), os.O_RDONLY)),
        ]
        try:
            draw.choice(steps)()
        except (OSError, IndexError):
            pass  # a call that fails must leave no trace either


if __name__ == "__main__":
    churn, last = Churn(int(sys.argv[1])), sys.argv[3:]
    for number in range(1, int(sys.argv[2]) + 1):
        churn.step()
        if not last:
            os.write(1, f"{fingerprint()}\n".encode())
        elif number == int(last[0]):
            os.kill(os.getpid(), signal.SIGKILL)
