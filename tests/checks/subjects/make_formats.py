"""Writes whole, cut and zeroed files of the binary formats into the current folder."""

import random
import zipfile
from pathlib import Path

from PIL import Image

noise = random.Random(1).randbytes(64 * 64 * 3)
picture = Image.frombytes("RGB", (64, 64), noise)
for kind in ("png", "jpg", "tiff"):
    picture.save(f"whole.{kind}")
picture.save("whole.gif", save_all=True, append_images=[picture.rotate(90)])
Image.new("RGB", (1024, 1024)).save("whole.plain.jpg", optimize=True)  # its honest scan is all zeros
with zipfile.ZipFile("whole.zip", "w") as archive:
    archive.writestr("noise", noise)
with zipfile.ZipFile("nested.zip", "w") as archive:
    archive.write("whole.zip")
    archive.writestr("noise", noise)
Path("nested-cut.zip").write_bytes(Path("nested.zip").read_bytes()[:-1000])
Path("launcher.zip").write_bytes(b"#!/bin/sh\n" + Path("whole.zip").read_bytes())

for path in list(Path().glob("whole.*")):
    content, ending = path.read_bytes(), path.name.removeprefix("whole.")
    middle = len(content) // 2
    Path(f"cut.{ending}").write_bytes(content[: -1 if ending in ("gif", "png") else middle])
    if ending in ("png", "gif"):
        Path(f"padded.{ending}").write_bytes(content + bytes(512))
        Path(f"padded.old-tail.{ending}").write_bytes(content + content[middle:])  # overwritten, but not truncated
    if ending in ("png", "jpg", "zip"):
        Path(f"zeroed.{ending}").write_bytes(content[:middle] + bytes(512) + content[middle + 512 :])
