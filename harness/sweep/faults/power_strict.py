"""The `power-strict` fault: a power cut that loses unsynced changes to folders as well as unsynced file data."""

import random
from collections.abc import Iterator

from harness.sweep.faults.base import Fault, Recipe
from harness.sweep.faults.power import LATEST, Power
from harness.sweep.model import orders, undoing
from harness.sweep.model.filesystem import LostChanges
from harness.sweep.model.history import Moment, State

_LATEST_NAMES = 32
"""How many of a folder's newest changes are lost in a state in which only that folder loses changes.

The number is a chosen limit.
"""


class PowerStrict(Fault):
    includes = Power
    losses = (LostChanges(data=True, names=True), LostChanges(names=True))

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        model, whole = moment.model, moment.whole
        for loss in cls.losses:
            yield whole._replace(image=model.losing[loss].image, lost_names=range(whole.point), loses_all=loss.data)
        # Undoing an older folder's changes can remove a whole tree, which is too slow to do at every crash point.
        most = LATEST if whole.occasion else 1
        for folder in moment.latest(model.dirty_folders, most) if len(model.dirty_folders) > 1 else []:
            lost = undoing.with_rest_of_folders(model, [each.index for each in folder.unsynced[-_LATEST_NAMES:]])
            yield whole._replace(image=undoing.without(model, lost, {}), lost_names=lost)

    @classmethod
    def extras_at(cls, moment: Moment, draw: random.Random) -> Iterator[Recipe]:
        return orders.of_names(moment, draw)
