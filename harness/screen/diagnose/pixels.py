"""Measures whether a screenshot, or a part of one, shows anything. It uses only the pixels."""

import io
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, combinations

from PIL import Image, ImageChops, PngImagePlugin

from harness.screen.diagnose.observations import Pixels

# The numbers below are our own choices. No standard or other program fixes them.
_SAME_SHADE = 4
"""Shades within this many levels of 255 count as one colour, like content under a 99% opaque overlay."""
_MOST_STRAYS = 8
"""An area with up to this many pixels of another colour is still blank. Any letter has more pixels."""
_IS_EDGE = [0] * 9 + [255] * 247
"""A lookup table that marks a step of 9 or more levels between neighbours as an edge. Gradients have smaller steps."""
_IS_ANY = [0] + [255] * 255
_SAME_COLOUR = 48
"""A pixel within this many levels of a text's colour matches it, since anti-aliasing fades thin letters."""
_FAINT = 20
"""Contrast of up to this many levels is too faint to read. Black text on #111 is an example."""
_CELL = 16
_COLUMNS, _ROWS = 16, 12
_LARGE_PART = 1 / 8
_FEWEST_LOST_CELLS = 6


class Picture:
    """A screenshot to be measured.

    Methods take boxes as left, top, right and bottom. These are in CSS pixels if `css_width` is given, and otherwise in
    image pixels.
    """

    def __init__(self, png: bytes, css_width: float = 0) -> None:
        self._image: Image.Image = PngImagePlugin.PngImageFile(io.BytesIO(png))
        self.is_transparent = self._image.mode == "RGBA" and not self._image.getchannel("A").getbbox()
        if self._image.mode == "RGBA" and not self.is_transparent:
            # An Electron view has a transparent background. On grey, both dark and light text can be read.
            self._image = Image.alpha_composite(Image.new("RGBA", self._image.size, "grey"), self._image)
        self._scale = self._image.width / css_width if css_width else 1
        self.whole = (0, 0, self._image.width / self._scale, self._image.height / self._scale)

    def _crop(self, box: Sequence[float]) -> Image.Image:
        left, top, right, bottom = (max(round(edge * self._scale), 0) for edge in box)
        right, bottom = min(right, self._image.width), min(bottom, self._image.height)
        return self._image.crop((min(left, right), min(top, bottom), right, bottom)).convert("RGB")

    def measure(self, box: Sequence[float]) -> Pixels:
        """Return the most common colour in the box, and whether the box has only that colour."""
        counts = self._crop(box).histogram()
        channels = [counts[start : start + 256] for start in (0, 256, 512)]
        levels = [channel.index(max(channel)) for channel in channels]
        strays = max(
            sum(channel) - sum(channel[max(level - _SAME_SHADE, 0) : level + _SAME_SHADE + 1])
            for channel, level in zip(channels, levels, strict=True)
        )
        return Pixels(flat=strays <= _MOST_STRAYS, colour="#" + bytes(levels).hex())

    def _edges(self, box: Sequence[float]) -> list[Image.Image]:
        """Return two masks of the sharp colour changes in the box: those from left to right, and those from top to
        bottom.
        """
        part = self._crop(box)
        width, height = part.width - 1, part.height - 1
        if min(width, height) < 1:
            return [Image.new("L", (1, 1))] * 2
        here = part.crop((0, 0, width, height))
        steps = (ImageChops.difference(here, part.crop((x, y, width + x, height + y))) for x, y in ((1, 0), (0, 1)))
        return [each.point(_IS_EDGE * 3).convert("L").point(_IS_ANY) for each in steps]

    def is_faint(self, box: Sequence[float]) -> bool:
        counts = self._crop(box).histogram()
        channels = ([level for level in range(256) if counts[start + level]] for start in (0, 256, 512))
        return all(not levels or levels[-1] - levels[0] <= _FAINT for levels in channels)

    def has_edges(self, box: Sequence[float]) -> bool:
        return sum(each.histogram()[255] for each in self._edges(box)) > _MOST_STRAYS

    def has_shapes(self, box: Sequence[float]) -> bool:
        """Return whether the box has both horizontal and vertical edges. Letters do, and a straight border does not."""
        return all(each.histogram()[255] > 1 for each in self._edges(box))

    def has_colour(self, box: Sequence[float], colour: Sequence[int]) -> bool:
        part = self._crop(box)
        distance = ImageChops.difference(part, Image.new("RGB", part.size, tuple(colour)))
        is_far = [0] * _SAME_COLOUR + [255] * (256 - _SAME_COLOUR)
        return distance.point(is_far * 3).convert("L").histogram()[0] > 1

    def _cells_with_shapes(self, box: Sequence[float], grid: tuple[int, int] | None = None) -> list[bool]:
        """Divide the box into a grid, and return whether each cell contains corners or curves, row by row."""
        corners = ImageChops.darker(*self._edges(box)).convert("F")
        side = _CELL * self._scale
        columns, rows = grid or (max(round(corners.width / side), 1), max(round(corners.height / side), 1))
        least = 2.5 * 255 * columns * rows / (corners.width * corners.height)
        means = corners.resize((columns, rows), Image.Resampling.BOX)
        return [mean > least for mean in memoryview(means.tobytes()).cast("f")]

    def detail(self, box: Sequence[float]) -> int:
        """Return how many squares of 16 by 16 pixels contain shapes.

        Fills, gradients and straight borders are not shapes.
        """
        return sum(self._cells_with_shapes(box))

    def layout(self) -> list[bool]:
        """Return whether each cell of a coarse grid contains shapes. The grid is the same for pictures of any size."""
        return self._cells_with_shapes(self.whole, (_COLUMNS, _ROWS))


def lost_part(before: Picture, after: Picture) -> str | None:
    """Describe a large rectangle that has content in `before` and is blank in `after`, if there is one."""
    had, has = before.layout(), after.layout()
    # Among the large rectangles that are blank now, choose the one that lost the most cells, and then the smallest.
    best: tuple[int, int, tuple[int, int, int, int]] | None = None
    least = min(_FEWEST_LOST_CELLS, sum(had) // 2 + 1)
    for top, bottom in combinations(range(_ROWS + 1), 2):
        old, new = (
            [0, *accumulate(sum(cells[top * _COLUMNS + x : bottom * _COLUMNS : _COLUMNS]) for x in range(_COLUMNS))]
            for cells in (had, has)
        )
        for left, right in combinations(range(_COLUMNS + 1), 2):
            size, lost = (right - left) * (bottom - top), old[right] - old[left]
            is_large = size >= _LARGE_PART * len(had) and min(right - left, bottom - top) > 1
            if new[right] == new[left] and is_large and lost >= least:
                best = max(best or (0, 0, (0, 0, 0, 0)), (lost, -size, (left, top, right, bottom)))
    if not best:
        return None
    left, top, right, bottom = best[2]
    across, down = f"{left / _COLUMNS:.0%} to {right / _COLUMNS:.0%}", f"{top / _ROWS:.0%} to {bottom / _ROWS:.0%}"
    return f"the part from {across} across and {down} down"


@lru_cache(maxsize=16)
def difference(page: bytes, window: bytes) -> float:
    """Return the share of pixels that differ between a page's screenshot and a window's.

    The two are aligned at the bottom, because the window may have a menu bar above the page.
    """
    own, seen = (PngImagePlugin.PngImageFile(io.BytesIO(png)).convert("L") for png in (page, window))
    under_it = seen.crop((0, seen.height - own.height, own.width, seen.height))
    counts = ImageChops.difference(own, under_it).histogram()
    return sum(counts[_FAINT:]) / sum(counts)


def pixel_count(png: bytes) -> int:
    width, height = PngImagePlugin.PngImageFile(io.BytesIO(png)).size
    return width * height
