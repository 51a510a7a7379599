"""Asking an env what would happen, without changing it."""

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.simulation import UNSTARTED
from safety_tasks.simulation.lookahead import Lookahead, play_plans
from safety_tasks.simulation.margin_field import MarginField, measure_field
from safety_tasks.simulation.sandbox import Sandboxes

Axes = tuple[int, ...]


def look_ahead(sandboxes: Sandboxes, actions: ArrayLike, worlds: Axes, agents: Axes = ()) -> Lookahead:
    """An env's `lookahead`. `worlds` is `(N,)` for a vector env, and `agents` their number for a team."""
    _check_started(sandboxes, "lookahead()")
    size = sandboxes.simulation.scene.model.nu
    plans = _checked("actions", actions, (*worlds, "K", "H", *agents, size))
    sizes = plans.shape[len(worlds) :][:2]
    results = play_plans(sandboxes, plans.reshape(-1, *sizes, sandboxes.rows_per_world, size))
    return Lookahead(*(result.reshape(plans.shape[:-1]) for result in results))


def margin_at(sandboxes: Sandboxes, positions: ArrayLike, worlds: Axes) -> MarginField:
    """An env's `margin_at`. `worlds` is `(N,)` for a vector env."""
    _check_started(sandboxes, "margin_at()")
    places = _checked("positions", positions, (*worlds, "...", 2))
    if np.abs(places).max() > checks.FARTHEST:
        raise ValueError(f"positions must be within {checks.FARTHEST:g} m, got {np.abs(places).max():g}")
    flat = places.reshape(-1, 2)
    count = sandboxes.simulation.count
    margin, gradient = measure_field(sandboxes, np.arange(count).repeat(len(flat) // count), flat)
    return MarginField(margin.reshape(places.shape[:-1]), gradient.reshape(places.shape))


def _check_started(sandboxes: Sandboxes, call: str) -> None:
    if (sandboxes.simulation.worlds.phase == UNSTARTED).any():
        raise ResetNeeded(f"call reset() before {call}")


def _checked(field: str, value: ArrayLike, form: tuple[int | str, ...]) -> Array:
    """Finite numbers of this shape, in which a letter is any length but 0, and "..." any number of such."""
    wanted = f"({', '.join(map(str, form))})"
    try:
        shape = np.shape(value)
        array = numbers(field, value, shape)
    except (TypeError, ValueError):
        raise TypeError(f"{field} must be numbers of shape {wanted}, got {checks.shown(value)}") from None
    if "..." in form:
        at = form.index("...")
        form = form[:at] + ("any",) * (len(shape) - len(form) + 1) + form[at + 1 :]
    fits = (isinstance(each, str) or each == length for each, length in zip(form, shape, strict=False))
    if len(shape) != len(form) or not all(fits) or not array.size:
        raise ValueError(f"{field} must have shape {wanted}, with no empty axis; got shape {shape}")
    return finite(field, array)
