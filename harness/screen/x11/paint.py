"""Measures how much is drawn in a picture of a window, using only its pixels. `Paint` defines the term "ink"."""

from collections.abc import Sequence
from functools import reduce

from PIL import Image, ImageChops

from harness.screen.diagnose.desktop import Box, Paint

# The numbers below are our own choices. No standard or other program fixes them.
_SAME_SHADE = 4
_STEP = 16
"""Neighbouring pixels form an edge if they differ by more than this, out of 255. A gradient has smaller steps."""
_BORDER = 4
_TITLE_BAR = 48
_RULE = 0.8
"""An edge that spans this share of the picture is a dividing line, and is not counted as content."""
_LEAST_INK = 16
"""Fewer edge pixels than this count as no content. Even a text cursor has more."""
_SAMPLE = (96, 96)
_NEIGHBOURS = ((1, 0), (0, 1))


def measure(picture: Image.Image, hidden: Sequence[Box] = (), *, has_own_title: bool = False) -> Paint | None:
    """Measure the picture, ignoring the `hidden` boxes. Return None if those boxes cover the whole picture."""
    whole = Box(0, 0, *picture.size)
    known = mask_of(picture.size, hidden)
    sample = Image.merge("RGBA", [*picture.split(), known]).resize(_SAMPLE, Image.Resampling.NEAREST)
    counts = [
        (count, colour[:3])
        for count, colour in sample.getcolors(_SAMPLE[0] * _SAMPLE[1]) or ()
        if isinstance(colour, tuple) and colour[3]
    ]
    if not counts:
        return None
    colour = max(counts)[1]
    picture = picture.copy()
    for box in hidden:
        picture.paste(colour, box)
    pane = _pane(picture, colour)
    edges = _edges(picture)
    inside = whole.grown(-_BORDER)
    title = Box(0, 0, whole.width, _TITLE_BAR if has_own_title and whole.height > 3 * _TITLE_BAR else 0)
    _erase(edges, [box.grown(2) for box in hidden])
    title_ink = _ink(edges, title.within(inside))[0]
    _erase(edges, [title])
    ink, spot = _ink(edges, pane.grown(-2).within(inside))
    _erase(edges, [pane.grown(2)])
    return Paint(
        colour="#" + bytes(colour).hex(),
        area=whole.area,
        pane=pane.area,
        ink=ink,
        bar_ink=_ink(edges, inside)[0],
        title_ink=title_ink,
        spot=spot,
    )


def has_ink(picture: Image.Image, layers: Sequence[tuple[Box, bool]]) -> bool:
    """Return whether the picture has ink in the parts that `layers` do not leave out.

    Each layer is a box, and whether to leave that box out. Where boxes overlap, the later layer decides.
    """
    is_open = Image.new("L", picture.size, 255)
    for box, covers in layers:
        if box.area:
            is_open.paste(0 if covers else 255, box)
    if not is_open.getbbox():
        return False
    inner = reduce(ImageChops.darker, (ImageChops.offset(is_open, *shift) for shift in _NEIGHBOURS), is_open)
    edges = [ImageChops.darker(each, inner) for each in _edges(picture)]
    return bool(_ink(edges, Box(0, 0, *picture.size).grown(-_BORDER))[0])


def mask_of(size: tuple[int, int], hidden: Sequence[Box]) -> Image.Image:
    """Return a mask that is black inside the `hidden` boxes and white everywhere else."""
    mask = Image.new("L", size, 255)
    _erase([mask], hidden)
    return mask


def _erase(masks: Sequence[Image.Image], boxes: Sequence[Box]) -> None:
    for mask in masks:
        for box in boxes:
            mask.paste(0, box)


def _edges(picture: Image.Image) -> list[Image.Image]:
    return [_differences(picture, ImageChops.offset(picture, *shift), _STEP) for shift in _NEIGHBOURS]


def _differences(one: Image.Image, other: Image.Image, tolerance: int) -> Image.Image:
    greatest = reduce(ImageChops.lighter, ImageChops.difference(one, other).split())
    return greatest.point([0] * (tolerance + 1) + [255] * (255 - tolerance))


def _shares(mask: Image.Image) -> tuple[list[float], list[float]]:
    """Return the share of white pixels in each column of the mask, and in each row."""
    columns, rows = (mask.reduce(factor).tobytes() for factor in ((1, mask.height), (mask.width, 1)))
    return [level / 255 for level in columns], [level / 255 for level in rows]


def _pane(picture: Image.Image, colour: tuple[int, ...]) -> Box:
    """Return the box around the rows and columns that mostly have the background colour."""
    others = _differences(picture, Image.new("RGB", picture.size, colour), _SAME_SHADE)
    columns, rows = ([at for at, share in enumerate(each) if share < 1 / 2] for each in _shares(others))
    return Box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if columns and rows else Box(0, 0, 0, 0)


def _ink(edges: Sequence[Image.Image], box: Box) -> tuple[int, Box | None]:
    """Return the number of edge pixels that content makes in the box, and the smallest box around them.

    Content must have both horizontal and vertical edges. Empty panels that lie side by side have only one kind.
    """
    if not box.area:
        return 0, None
    upright, level = (each.crop(box) for each in edges)
    rules = [Box(x, 0, x + 1, box.height) for x, share in enumerate(_shares(upright)[0]) if share >= _RULE]
    rules += [Box(0, y, box.width, y + 1) for y, share in enumerate(_shares(level)[1]) if share >= _RULE]
    _erase((upright, level), [rule.grown(2) for rule in rules])
    counts = [each.histogram()[255] for each in (upright, level)]
    spot = ImageChops.lighter(upright, level).getbbox()
    if not spot or min(counts) < 2 or sum(counts) < _LEAST_INK:
        return 0, None
    return sum(counts), Box(*spot).moved(box.left, box.top)
