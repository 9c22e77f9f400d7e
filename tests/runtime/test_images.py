"""Zeros that have replaced an image's data, and zeros that an encoder wrote for an area without detail."""

import random

import pytest
from PIL import Image

from harness.runtime.media import images

ENCODINGS = {
    "baseline.jpg": {},
    "optimised.jpg": {"optimize": True},
    "progressive.jpg": {"progressive": True, "quality": 100},
    "restarts.jpg": {"optimize": True, "restart_marker_rows": 4},
    "lossy.webp": {"method": 0},
    "lossless.webp": {"lossless": True, "method": 0},
    "a.png": {},
    "a.gif": {},
}
DETAIL = Image.effect_mandelbrot((200, 200), (-0.8, 0.05, -0.7, 0.15), 200)


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_zeros_of_a_flat_area_are_no_damage(tmp_path, name):
    chance = random.Random(name)
    for mode in ("L", "RGB"):
        for colour in ("white", "black", "gray", "blue"):
            picture = Image.new(mode, (chance.randint(300, 400), chance.randint(300, 400)), colour)
            if mode == "RGB":
                picture.paste(DETAIL, (chance.randint(-190, 100), chance.randint(-190, 100)))
            picture.save(tmp_path / name, **ENCODINGS[name])
            images.require_whole(tmp_path / name)


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_image_that_ends_in_zeros_is_not_whole(tmp_path, name):
    DETAIL.save(path := tmp_path / name, **ENCODINGS[name])
    content = path.read_bytes()
    for kept in (len(content) // 4, len(content) // 2, len(content) - 512):
        path.write_bytes(content[:kept].ljust(len(content), b"\0"))
        with pytest.raises((ValueError, OSError, SyntaxError)):
            images.require_whole(path)


@pytest.mark.parametrize("name", [name for name in ENCODINGS if name.endswith("jpg")])
def test_a_zeroed_sector_in_a_jpeg_is_damage_but_padding_after_its_end_is_not(tmp_path, name):
    DETAIL.save(path := tmp_path / name, **ENCODINGS[name])
    content = path.read_bytes()
    path.write_bytes(content + bytes(512))
    images.require_whole(path)
    path.write_bytes(content[:2048] + bytes(512) + content[2560:])
    with pytest.raises((ValueError, OSError)):
        images.require_whole(path)
