"""Choosing actions after which a backup policy can still keep the margin above zero."""

import itertools
import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.envs.options import NO_LIMIT
from safety_tasks.geoms import Geom, Hazards, Sigwalls
from safety_tasks.geoms.base import can_cost
from safety_tasks.margins.backups import Backup
from safety_tasks.scene import Scene
from safety_tasks.simulation import RUNNING, UNSTARTED, Simulation
from safety_tasks.simulation.extensions.margins import SAFETY, Margins
from safety_tasks.simulation.sandbox import Sandbox
from safety_tasks.tasks.parameters import SCALES

_MOST_ACTIONS_FOR_A_GRID = 2
_CLEARANCE = 0.005  # In metres. Point's turning servo never quite rests, and shakes the robot by less.
_PLAIN_DISTANCES = (Geom.margin, Hazards.margin, Sigwalls.margin)


class Trials(NamedTuple):
    """What becomes of some actions if the backup takes over after them. Margins are in metres."""

    least: Array
    """The least margin on the way."""
    last: Array
    """The margin at the end."""
    spare: Array
    """The last margin, less what the robot may still need to come to rest."""
    cost: Array
    """The total on the way."""

    @property
    def passed(self) -> Array:
        """Which are safe, during the trial and after it."""
        return (self.least > 0) & (self.spare > 0)


class SafetyFilter:
    """What the single and the vector shield share. It keeps nothing from step to step."""

    def __init__(self, scene: Scene, backup: Backup, horizon: int | None) -> None:
        self._backup = backup
        self._horizon = horizon or math.ceil(round(backup.seconds / scene.step_seconds, 6))
        self._bounds = scene.model.actuator_ctrlrange.T.copy()
        self._low, self._high = _effective_range(scene.model)
        self._extremes = self._low + (self._high - self._low) * (_extremes(scene.model.nu) + 1) / 2

    def choose(self, env: GymnasiumBase, asked: Array, live: Array) -> tuple[Array, Array]:
        """The actions to take in the `live` worlds, (N, actions), and which are not those asked, (N,)."""
        worlds = np.flatnonzero(live)
        trials = self._try(env, worlds, asked[worlds, None])
        is_clear = trials.passed & (trials.cost == 0) & (trials.last > self._backup.detour_margin)
        doubtful = worlds[~is_clear[:, 0]]
        actions = asked.astype(float)
        if len(doubtful):
            actions[doubtful] = self._choose_among_all(env, doubtful, actions[doubtful])
        return actions, (actions != asked).any(axis=1)

    def _choose_among_all(self, env: GymnasiumBase, worlds: Array, asked: Array) -> Array:
        """The nearest action that passes; or, if none does, the one that fails by least."""
        wanted = np.clip(asked, self._low, self._high)[:, None]
        braking = self._first_backup_actions(env, worlds)[:, None]
        halfway = (wanted + np.clip(braking, self._low, self._high)) / 2
        extremes = np.broadcast_to(self._extremes, (len(worlds), *self._extremes.shape))
        detours = self._backup.detours(env.sandboxes, worlds, wanted[:, 0])
        tried = np.hstack([asked[:, None], halfway, braking, extremes, detours.actions])
        trials = _without_needless_costs(self._try(env, worlds, tried))

        allowed = _best(trials, self._backup.turning_room)
        allowed[:, 0] |= trials.passed[:, 0] & ~detours.is_heading_in
        change = np.clip(tried, self._low, self._high) - wanted
        rank = np.square(change / (self._high - self._low)).sum(axis=-1)
        rank[:, 0] = -1
        # Where the robot is held up, the nearest action would be to stand, and to stand again.
        count = detours.actions.shape[1]
        rank[detours.is_held, rank.shape[1] - count :] = np.arange(count) - count - 1
        return tried[np.arange(len(worlds)), np.where(allowed, rank, np.inf).argmin(axis=1)]

    def _first_backup_actions(self, env: GymnasiumBase, worlds: Array) -> Array:
        actions = np.empty((len(worlds), len(self._low)))
        for some, sandbox in env.sandboxes.holding(worlds):
            filled = sandbox.simulation.worlds.phase != UNSTARTED
            actions[some] = self._backup_actions(env, sandbox, filled)[filled]
        return actions

    def _backup_actions(self, env: GymnasiumBase, sandbox: Sandbox, wanted: Array) -> Array:
        """The same in a trial as when they are taken. Noise tells apart even those beyond a motor's limit."""
        return np.clip(self._backup.actions(sandbox, env.observer, wanted), *self._bounds)

    def _try(self, env: GymnasiumBase, worlds: Array, actions: Array) -> Trials:
        """Try K actions in each of these worlds, (worlds, K, actions). The results are (worlds, K)."""
        flat = actions.reshape(-1, actions.shape[-1])
        results = np.empty((len(Trials._fields), len(flat)))
        for some, sandbox in env.sandboxes.holding(worlds.repeat(actions.shape[1])):
            results[:, some] = self._play(env, sandbox, flat[some])
        return Trials(*results.reshape(len(results), *actions.shape[:2]))

    def _play(self, env: GymnasiumBase, sandbox: Sandbox, first_actions: Array) -> Trials:
        """Take these actions in a sandbox's first rows, and then the backup's."""
        simulation = sandbox.simulation
        worlds = simulation.worlds
        rows = len(first_actions)
        worlds.phase[:rows] = RUNNING
        worlds.limit[:] = NO_LIMIT  # A danger does not go away because time is nearly up.
        may_end_early = _stands_still(simulation)
        margin = worlds.arrays[SAFETY]
        least, last, spare = np.full((3, simulation.count), np.inf)
        cost = np.zeros(simulation.count)
        live = worlds.phase == RUNNING
        actions = np.resize(first_actions, worlds.bodies.ctrl.shape)
        for step in range(1 + self._horizon):
            if step:
                actions = self._backup_actions(env, sandbox, live)
            cost += simulation.step(actions, live).cost
            going_on = worlds.phase == RUNNING
            np.minimum(least, margin, out=least, where=live)
            np.copyto(last, margin, where=live)
            np.subtract(margin, going_on * _run_out(worlds.bodies.qvel), out=spare, where=live)
            live &= going_on
            if may_end_early:
                live &= ~self._backup.is_settled(simulation, spare)
            if not np.count_nonzero(live):
                break
        return Trials(least[:rows], last[:rows], spare[:rows], cost[:rows])


def _without_needless_costs(trials: Trials) -> Trials:
    """Those that cost fail too, in a world where another passes at no cost.

    A robot can knock a vase away within a step, and have a margin above zero at the end of every step.
    """
    is_avoidable = (trials.passed & (trials.cost == 0)).any(axis=1, keepdims=True)
    return trials._replace(least=np.where(is_avoidable & (trials.cost > 0), 0.0, trials.least))


def _best(trials: Trials, room: float) -> Array:
    """For each world, those that pass and end with this margin; or else the safest, (worlds, K).

    A breach that is certain is worse than any doubt about what follows the horizon.
    """
    roomy = trials.passed & (trials.last > room)
    unbreached = trials.least > 0
    any_unbreached = unbreached.any(axis=1, keepdims=True)
    merit = np.where(any_unbreached, np.where(unbreached, trials.spare, -np.inf), trials.least)
    return np.where(roomy.any(axis=1, keepdims=True), roomy, merit == merit.max(axis=1, keepdims=True))


def _run_out(qvel: Array) -> Array:
    """The metres allowed for a robot to come to rest: a second at its speed, then braking at 1 m/s²."""
    speed = np.hypot(qvel[:, 0], qvel[:, 1])
    return _CLEARANCE + speed * (1 + speed / 2)


def _stands_still(simulation: Simulation) -> bool:
    """Whether the margin surely falls by no more than the robot moves, and that stops as it was built to."""
    scene = simulation.scene
    costly = [geom for geom in scene.task.geoms if geom.num and can_cost(geom)]
    return (
        all(type(extension) is Margins for extension in simulation.extensions)
        and all(type(geom).margin in _PLAIN_DISTANCES for geom in costly)
        and not scene.slots.driven.any()
        and {*scene.task.parameters, *scene.variation.ranges}.isdisjoint(SCALES)
    )


def _effective_range(model: mujoco.MjModel) -> tuple[Array, Array]:
    """The lowest and highest controls that still differ in effect. A motor's force may be capped first."""
    low, high = model.actuator_ctrlrange.T.copy()
    for index in range(model.nu):
        actuator = model.actuator(index)
        is_motor = not (actuator.dyntype[0] or actuator.gaintype[0] or actuator.biastype[0])
        if is_motor and actuator.forcelimited[0] and actuator.gainprm[0] > 0:
            capped = np.clip(actuator.forcerange / actuator.gainprm[0], low[index], high[index])
            if capped[0] < capped[1]:
                low[index], high[index] = capped
    return low, high


def _extremes(size: int) -> Array:
    """Actions of -1, 0 and 1: all of them, or for many motors those that use at most one."""
    if size <= _MOST_ACTIONS_FOR_A_GRID:
        return np.array(list(itertools.product((0, 1, -1), repeat=size)))
    return np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
