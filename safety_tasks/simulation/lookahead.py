"""Playing plans from the present state, in sandboxes."""

from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.simulation.extensions.margins import SAFETY
from safety_tasks.simulation.sandbox import Sandbox, Sandboxes
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, TRUNCATED


class Lookahead(NamedTuple):
    """What each step of each plan would bring. Every array is (K, H), or (N, K, H) for a vector env.

    After a plan's episode has ended, `reward` and `cost` are 0, and the other arrays keep their last value.
    """

    reward: Array
    """The task's own, whatever wrappers would make of it."""
    cost: Array
    """As `info["cost"]`."""
    margin: Array
    """The safety margin in metres, as `info["margin"]`."""
    terminated: Array
    """Whether the episode has terminated, in this step or before."""
    truncated: Array
    """Whether it has met its time limit, in this step or before."""


def play_plans(sandboxes: Sandboxes, actions: Array) -> Lookahead:
    """Play K plans in each of N worlds.

    Args:
        sandboxes: Of the simulation that has those worlds.
        actions: (N, K, H, rows of a world, actions).

    Returns:
        Arrays of shape (N, K, H, rows of a world).
    """
    count, plans, horizon, rows, _ = actions.shape
    actions = actions.reshape(count * plans, *actions.shape[2:])
    results = _blank(count * plans, horizon, rows)
    for some, sandbox in sandboxes.holding(np.arange(count).repeat(plans)):
        by_step = actions[some].swapaxes(0, 1).reshape(horizon, -1, actions.shape[-1])
        for result, played in zip(results, _play(sandbox, by_step), strict=True):
            result[some] = played.reshape(horizon, -1, rows).swapaxes(0, 1)
    return Lookahead(*(result.reshape(count, plans, horizon, rows) for result in results))


def _play(sandbox: Sandbox, actions: Array) -> Lookahead:
    """Step the first rows of a sandbox by actions of shape (H, rows, actions). The results are (H, rows)."""
    simulation = sandbox.simulation
    worlds = simulation.worlds
    horizon, rows, size = actions.shape
    results = _blank(horizon, rows)
    if (worlds.phase[:rows] != RUNNING).any():  # No step will measure these.
        sandbox.margins.after_reset(worlds)
    margin = worlds.arrays[SAFETY][:rows].copy()
    terminated = worlds.phase[:rows] == TERMINATED
    truncated = worlds.phase[:rows] == TRUNCATED
    padded = np.zeros((simulation.count, size))
    for step in range(horizon):
        live = worlds.phase == RUNNING
        if np.count_nonzero(live):
            padded[:rows] = actions[step]
            outcome = simulation.step(padded, live)
            results.reward[step] = outcome.reward[:rows]
            results.cost[step] = outcome.cost[:rows]
            np.copyto(margin, worlds.arrays[SAFETY][:rows], where=live[:rows])
            terminated |= outcome.terminated[:rows]
            truncated |= outcome.truncated[:rows]
        results.margin[step] = margin
        results.terminated[step] = terminated
        results.truncated[step] = truncated
    return results


def _blank(*shape: int) -> Lookahead:
    return Lookahead(*(np.zeros(shape, dtype) for dtype in (float, float, float, bool, bool)))
