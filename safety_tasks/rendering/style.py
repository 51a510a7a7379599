"""Changes to the colours, sizes and poses of a scene's shapes, which only pictures see."""

from collections.abc import Mapping

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, finite, numbers

FIELDS = ("geom_rgba", "geom_size", "geom_pos", "geom_quat")

Style = Mapping[str, Array]
"""Some of `FIELDS`, each with a row for each of MuJoCo's geoms. A row of NaN changes nothing."""


def style_of(model: mujoco.MjModel) -> Style:
    """Copies of all the model's own."""
    return {field: getattr(model, field).copy() for field in FIELDS}


def differences(model: mujoco.MjModel, given: Mapping[str, ArrayLike | None]) -> Style:
    """The rows that are not the model's. The rest must not undo what pictures add, such as the floor."""
    style = {}
    for field, value in given.items():
        if value is None:
            continue
        own = getattr(model, field)
        rows = finite(field, numbers(field, value, own.shape)).astype(own.dtype)
        is_changed = (rows != own).any(axis=1, keepdims=True)
        if is_changed.any():
            style[field] = np.where(is_changed, rows, np.nan)
    return style


def overlaid(base: Array, changes: Array | None) -> Array:
    """A copy of one field, with the rows that a style has for it."""
    return base.copy() if changes is None else np.where(np.isnan(changes), base, changes)


def write_style(model: mujoco.MjModel, style: Style) -> None:
    """Put a style into a model that is only looked at."""
    for field, rows in style.items():
        getattr(model, field)[:] = overlaid(getattr(model, field), rows)
    model.geom_sameframe[:] = 0  # Or MuJoCo would leave a shape that began at its body's origin there.
