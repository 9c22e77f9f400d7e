"""Prints the smallest minidump of a SIGSEGV on Linux."""

import struct
import sys

context = bytes(912)
streams = {
    7: struct.pack("<H18xI32x", 9, 0x8201),
    6: struct.pack("<8xI12xQ128xII", 11, 0, len(context), 32),
    4: bytes(4),
}
body, directory = context, b""
for kind, content in streams.items():
    directory += struct.pack("<III", kind, len(content), 32 + len(body))
    body += content
sys.stdout.buffer.write(struct.pack("<4s4xII16x", b"MDMP", len(streams), 32 + len(body)) + body + directory)
