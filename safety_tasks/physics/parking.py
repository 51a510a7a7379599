"""Leaving a body out of a step in a model that has it: it spends the step where it meets nothing."""

import numpy as np

from safety_tasks._util import Array
from safety_tasks.scene import Scene

_FAR = 1e3  # Metres. Single precision still tells a tenth of a millimetre there.
_SPACING = 10.0
_RANGEFINDER = {"mjSENS_RANGEFINDER", "sensor_intprm[0]"}


def can_be_parked(scene: Scene) -> Array:
    """Which slots can be moved away without anything else noticing, (slots,)."""
    if scene.inseparable - _RANGEFINDER:  # It may be tied to something, or be measured from afar.
        return np.zeros(len(scene.slots), bool)
    return scene.parts.free | (scene.model.body_mocapid[scene.parts.body] >= 0)


def parking_places(scene: Scene) -> Array:
    """A place for each slot, high in the air and clear of the others, (slots, 3)."""
    places = np.full((len(scene.slots), 3), _FAR)
    places[:, 0] += np.cumsum(2 * np.minimum(scene.solids.sphere, _FAR) + _SPACING)
    return places
