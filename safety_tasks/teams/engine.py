"""The engines for teams. They keep the contract of `physics/engine.py`, with two differences.

A world's rows move together, and diverge together. And `refresh`, which a reset or a new goal calls on any
rows, takes each robot to be alone; `refresh_teams` does not.
"""

import functools

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics import Bodies, Engine, FastEngine, PlainEngine
from safety_tasks.physics.parking import can_be_parked
from safety_tasks.robots import OTHERS
from safety_tasks.scene import Scene
from safety_tasks.teams.islands import Islands
from safety_tasks.teams.joint_model import JointModel, run_groups
from safety_tasks.teams.rows import rows_of, share_objects, shared_slots, show_others, team_size, whole_teams

_MOST_JOINT_MODELS = 64  # Each holds memory.
_INPUTS = ("steps", "ctrl", "wrench", "anchor", "left_out", "parameters")
_OUTPUTS = [name for name in Bodies._fields if name not in _INPUTS]


class TeamEngine(Engine):
    """`physics="mujoco"`: one model of all the robots and all that is solid or movable, on `mujoco.batch`."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self.kept_whole = np.zeros(count, bool)
        """Input: the rows of the worlds that must have MuJoCo's very bits, and so take no shortcut."""
        self._size = team_size(scene)
        self._alone = self._engine_for_one_robot()(scene, count, threads)
        self._joint_model = functools.lru_cache(_MOST_JOINT_MODELS)(functools.partial(_joint_model, scene))
        self._never_parked = scene.simulated & (scene.parts.free | ~can_be_parked(scene))
        """The slots that a model must lack if they are left out. A parked movable body would take time."""

    def step(self, bodies: Bodies, moving: Array) -> Array:
        worlds = moving[:: self._size].nonzero()[0]
        physics_steps = self.scene.task.physics_steps
        if np.count_nonzero(self.kept_whole):
            whole = self.kept_whole[self._size * worlds]
            diverged = self._advance_whole(bodies, worlds[whole], physics_steps)
            diverged |= self._advance(bodies, worlds[~whole], physics_steps)
        else:
            diverged = self._advance(bodies, worlds, physics_steps)
        self._show_others(bodies, worlds[~diverged[worlds]])
        return diverged.repeat(self._size)

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        self._alone.refresh(bodies, ids)

    def refresh_teams(self, bodies: Bodies) -> None:
        """As `refresh`, with the robots of each world together. `bodies` has all the rows of some worlds."""
        worlds = np.arange(len(bodies.steps) // self._size)
        self._advance(bodies, worlds, physics_steps=0)
        self._show_others(bodies, worlds)

    def release(self) -> None:
        self._alone.release()
        self._joint_model.cache_clear()

    def _engine_for_one_robot(self) -> type[Engine]:
        return PlainEngine

    def _advance(self, bodies: Bodies, worlds: Array, physics_steps: int) -> Array:
        """Advance the worlds with these indices, or refresh them. Returns which of all have diverged."""
        return self._advance_whole(bodies, worlds, physics_steps)

    def _advance_whole(self, bodies: Bodies, worlds: Array, physics_steps: int) -> Array:
        jobs = self._jobs(bodies, rows_of(worlds, self._size).reshape(-1, self._size), with_movables=True)
        return run_groups(jobs, bodies, bodies, physics_steps, self.threads)[:: self._size]

    def _jobs(self, bodies: Bodies, groups: Array, with_movables: bool) -> list[tuple[JointModel, Array]]:
        """The models that these groups of rows need, each with its groups, (groups, robots)."""
        robots = groups.shape[1]
        if not np.count_nonzero(bodies.left_out):
            return [(self._joint_model(robots, with_movables, ()), groups)]
        lacking = bodies.left_out[groups[:, 0]] & self._never_parked
        if not with_movables:
            lacking &= ~self.scene.parts.free
        masks, which = np.unique(lacking, axis=0, return_inverse=True)
        models = [self._joint_model(robots, with_movables, tuple(np.flatnonzero(mask))) for mask in masks]
        return [(model, groups[which == index]) for index, model in enumerate(models)]

    def _show_others(self, bodies: Bodies, worlds: Array) -> None:
        show_others(bodies, self._size, self.scene.slots[OTHERS].start, worlds)


class FastTeamEngine(TeamEngine):
    """`physics="fast"`: each robot steps as if alone. Those that may have met then step again, together."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._islands = Islands(scene)
        self._backup = Bodies.blank(scene, count)

    def _engine_for_one_robot(self) -> type[Engine]:
        return FastEngine if _takes_apart(self.scene) else PlainEngine

    def _advance(self, bodies: Bodies, worlds: Array, physics_steps: int) -> Array:
        if not isinstance(self._alone, FastEngine):
            return self._advance_whole(bodies, worlds, physics_steps)
        islands = self._islands
        before = self._back_up(bodies)
        diverged = self._advance_alone(bodies, worlds, physics_steps)

        # Robots that step together may go further than they did alone, and so reach another island.
        labels, travel = islands.start(len(diverged) // self._size)
        unsettled = worlds
        while len(unsettled := islands.grow(before, bodies, unsettled, labels, travel)):
            groups = islands.groups(unsettled, labels)
            jobs = [job for movables, rows in groups for job in self._jobs(bodies, rows, movables)]
            diverged |= run_groups(jobs, before, bodies, physics_steps, self.threads)

        if len(islands.movables):
            owners = islands.owners(worlds, labels)
            share_objects(bodies, self.scene.parts, self._size, worlds, islands.movables, owners)
        if not np.count_nonzero(diverged):
            return diverged[:: self._size]
        diverged = whole_teams(diverged, self._size)
        if physics_steps:  # A reset has no other way to set the robots' rotations.
            self._put_back(before, bodies, np.flatnonzero(diverged))
        return diverged[:: self._size]

    def _advance_alone(self, bodies: Bodies, worlds: Array, physics_steps: int) -> Array:
        """Returns which rows have diverged."""
        moving = np.zeros(len(bodies.steps), bool)
        moving.reshape(-1, self._size)[worlds] = True
        if physics_steps:
            return self._alone.step(bodies, moving)
        self._alone.refresh(bodies, np.flatnonzero(moving))
        return np.zeros(len(moving), bool)

    def _back_up(self, bodies: Bodies) -> Bodies:
        """The bodies as they are now, until the next call."""
        copies = {name: getattr(self._backup, name)[: len(bodies.steps)] for name in _OUTPUTS}
        for name, copy in copies.items():
            copy[...] = getattr(bodies, name)
        return bodies._replace(**copies)

    def _put_back(self, before: Bodies, bodies: Bodies, rows: Array) -> None:
        for name in _OUTPUTS:
            getattr(bodies, name)[rows] = getattr(before, name)[rows]


TEAM_ENGINES: dict[str, type[TeamEngine]] = {"fast": FastTeamEngine, "mujoco": TeamEngine}
"""By the name that `physics=` takes."""


def _takes_apart(scene: Scene) -> bool:
    """Whether the objects matter by contact alone, and are the same ones for every robot."""
    own_solids = (scene.simulated & ~shared_slots(scene))[1:]
    return FastEngine.understands(scene) and not scene.inseparable and not own_solids.any()


def _joint_model(scene: Scene, robots: int, with_movables: bool, lacking: tuple[int, ...]) -> JointModel:
    slots = scene.simulated
    slots[list(lacking)] = False
    if not with_movables:  # They take most of MuJoCo's time, even at rest.
        slots[1:] &= ~scene.parts.free[1:]
    return JointModel(scene, robots, slots)
