"""The numbers of the system calls that the tracer knows. Each pair is for x86_64 and aarch64, in that order.

The numbers come from the kernel's `asm/unistd.h`. None means that aarch64 has no such call.
"""

import os
import struct

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""Each processor's place in the pairs below, and its AUDIT_ARCH value from linux/audit.h."""
RECORDED: dict[str, tuple[int, int | None]] = {
    "write": (1, 64),
    "pwrite64": (18, 68),
    "writev": (20, 66),
    "pwritev": (296, 70),
    "pwritev2": (328, 287),
    "sendfile": (40, 71),
    "splice": (275, 76),
    "copy_file_range": (326, 285),
    "ioctl": (16, 29),
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "ftruncate": (77, 46),
    "fallocate": (285, 47),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rmdir": (84, None),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "bind": (49, 200),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "chown": (92, None),
    "lchown": (94, None),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "fsync": (74, 82),
    "fdatasync": (75, 83),
    "sync": (162, 81),
    "syncfs": (306, 267),
    "mmap": (9, 222),
    "msync": (26, 227),
    "close": (3, 57),
    "connect": (42, 203),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "shutdown": (48, 210),
    "accept": (43, 202),
    "accept4": (288, 242),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "io_setup": (206, 0),
    "io_uring_setup": (425, 425),
}
"""The calls that matter to a recording: they change files, communicate, or start threads and programs."""
GUARDED_ONLY: dict[str, tuple[int, int | None]] = {
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "statfs": (137, 43),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "chdir": (80, 49),
    "getxattr": (191, 8),
    "lgetxattr": (192, 9),
    "getxattrat": (464, 464),
    "listxattr": (194, 11),
    "llistxattr": (195, 12),
    "listxattrat": (465, 465),
    "inotify_add_watch": (254, 27),
    "name_to_handle_at": (303, 264),
    "file_setattr": (469, 469),
}
"""The calls that are stopped only to guard or list the paths that they use. A recording has no handler for them."""
STARTING = frozenset(["clone", "clone3", "fork", "vfork", "execve", "execveat"])
X32 = 0x40000000
"""This bit is set in the number of each call of the x32 ABI, which the tracer does not understand."""

MACHINE = os.uname().machine
COLUMN, ARCHITECTURE = _MACHINES.get(MACHINE, (0, 0))
SUPPORTED = bool(ARCHITECTURE) and struct.calcsize("P") == 8
NAMES = {number: name for name, pair in (RECORDED | GUARDED_ONLY).items() if (number := pair[COLUMN]) is not None}
"""The name of each call, by its number on this machine."""
