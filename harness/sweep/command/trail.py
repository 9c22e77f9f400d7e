"""Records, for one run of the command, each time that a file's content arrives at a path or leaves a path."""

from collections import defaultdict
from typing import NamedTuple

from harness.sweep.model.history import History, Moment, walk
from harness.sweep.model.image import Entry, Image


class Departure(NamedTuple):
    """The content that a file had when it was renamed, replaced, removed or truncated."""

    path: str
    entry: Entry
    point: int
    after: Image


class Trail:
    def __init__(self, history: History) -> None:
        self.departures: list[Departure] = []
        self.arrivals: dict[str, list[Entry]] = defaultdict(list)
        """What each path held at the moments when it was created or renamed over."""
        self._last = history.start
        walk(history, lambda path: path.startswith(("data", "home")), at_each_point=self._look)

    def _look(self, moment: Moment) -> None:
        image = moment.whole.image
        for path, was, now in self._last.differences(image):
            is_same_file = bool(was and now and was.node == now.node)
            if was and was.content.size and not (is_same_file and now and now.content.size >= was.content.size):
                self.departures.append(Departure(path, was, moment.whole.point, image))
            if now and not is_same_file:
                self.arrivals[path].append(now)
        self._last = image
