"""denying.py FEATURES CMD...: runs a command on a machine that refuses some of `namespaces`, `landlock` and `ptrace`.

The refusal is a seccomp filter, as it is in a container. FEATURES is a list with commas, and may be empty.
"""

import ctypes
import errno
import os
import struct
import sys

CALLS = {"namespaces": (272, 97), "landlock": (444, 444), "ptrace": (101, 117)}
"""Each feature's first system call, on x86_64 and on aarch64."""
LOAD, IF_EQUAL, RETURN, ALLOW, ERRNO = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000

features, *argv = sys.argv[1:]
code = [(LOAD, 0, 0, 0)]
for feature in filter(None, features.split(",")):
    code += [(IF_EQUAL, 0, 1, CALLS[feature][os.uname().machine == "aarch64"]), (RETURN, 0, 0, ERRNO | errno.EPERM)]
program = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *line) for line in [*code, (RETURN, 0, 0, ALLOW)]))
libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)
assert libc.prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
assert (
    libc.prctl(22, ctypes.c_ulong(2), (ctypes.c_size_t * 2)(len(code) + 1, ctypes.addressof(program)), zero, zero) == 0
)
os.execvp(argv[0], argv)
