"""Drawing one layout for each world, and giving it to each of its rows with itself in the robot's place."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.simulation import Placement, Simulation, WorldRandom, Worlds, parse_layout, read_layout
from safety_tasks.simulation.layout import GivenLayout
from safety_tasks.simulation.parameters import Settings, settings_of
from safety_tasks.simulation.start_velocity import read_velocity
from safety_tasks.tasks import ReachGoal
from safety_tasks.tasks.task import VELOCITY, checked_velocity, velocity_keys
from safety_tasks.teams.rows import GOAL, OTHER_GOALS, others_of, rows_of, team_size

# What each robot has one of, and the geom in which it finds those of the others.
_OWN_AND_OTHERS = ((AGENT, OTHERS), (GOAL, OTHER_GOALS))


class RowPlacement(Placement):
    """Another placement, which can also be given every pose of every row, (rows, slots, 3)."""

    def __init__(self, inner: Placement) -> None:
        super().__init__(inner.sampler, inner.threads)
        self._inner = inner

    def draw_layouts(self, worlds: Worlds, given: Array) -> None:
        if given.ndim == 2:
            self._inner.draw_layouts(worlds, given)
            return
        self._inner.draw_layouts(worlds, given[0])  # It uses up as many random numbers, whatever the poses.
        worlds.bodies.anchor[:] = given

    def draw_again(self, worlds: Worlds, slot: int) -> Array:
        return self._inner.draw_again(worlds, slot)


def draws_only_its_goal(scene: Scene) -> bool:
    """Whether the objective is known to do nothing for a new goal but scatter the robot's own."""
    objective: Any = scene.task.objective
    return type(objective).draw_goal is ReachGoal.draw_goal and objective.goal == GOAL


def reset_rows(
    simulation: Simulation,
    worlds: Array,
    seeds: Sequence[int | None],
    layout: object,
    settings: Settings | None,
) -> None:
    """Start an episode in every row of these worlds. Each robot's sensors still take it to be alone.

    Args:
        simulation: Whose `placement` is a `RowPlacement`.
        worlds: Their indices.
        seeds: One for each of them, or none.
        layout: What all of them must obey, with a pose for each robot under `agent` and `goal`.
        settings: As `Simulation.reset` takes them, for the worlds.
    """
    scene = simulation.scene
    size = team_size(scene)
    first_rows = size * worlds
    for_first_row, velocities = _for_first_row(scene, layout)
    simulation.reset(first_rows, seeds, for_first_row, settings)
    drawn = simulation.worlds.take(first_rows)

    rows = rows_of(worlds, size)
    own_seeds = WorldRandom(drawn.key, drawn.bodies.steps, "agents").integers(0, 2**32, size).ravel().tolist()
    table = drawn.bodies.parameters.repeat(size, axis=0)
    shared = {name: scene.variation.values(table, name) for name in scene.variation.ranges}
    if draws_only_its_goal(scene):
        # Of the entries it reads only how many goals there are, so any row's serve.
        by_row = None if velocities is None else np.tile(velocities, (len(worlds), 1))
        given = GivenLayout(_poses_by_row(scene, drawn), {GOAL: read_layout(scene, drawn, 0)[GOAL]}, by_row)
        simulation.reset(rows, own_seeds, given, shared)
    else:
        for index, seed in enumerate(own_seeds):
            world, robot = divmod(index, size)
            given = parse_layout(scene, _seen_by(robot, team_layout(scene, drawn, world)))
            if velocities is not None:
                given = dataclasses.replace(given, velocity=velocities[robot])
            own = np.array([index])
            simulation.reset(rows[own], [seed], given, settings_of(shared, own))
    simulation.worlds.write("twister", first_rows, drawn.twister)  # The next layout goes on from this one.


def team_layout(scene: Scene, worlds: Worlds, first_row: int) -> dict[str, Any]:
    """Where everything stands in one world, with a pose for each robot under `agent` and `goal`."""
    layout = read_layout(scene, worlds, first_row)
    layout[AGENT] = [layout[AGENT], *layout.pop(OTHERS)]
    layout[GOAL] += layout.pop(OTHER_GOALS)
    return layout


def team_velocities(scene: Scene, worlds: Worlds, first_row: int) -> dict[str, Any]:
    """The entry of a layout that has set the robots of a new world moving, if there was one."""
    rows = range(first_row, first_row + team_size(scene))
    velocities = [read_velocity(scene, worlds.bodies, row) for row in rows]
    if not (any(velocities) and velocity_keys(scene.task)):
        return {}
    return {VELOCITY: [velocity or [0.0] * 3 for velocity in velocities]}


def _for_first_row(scene: Scene, layout: object) -> tuple[GivenLayout, Array | None]:
    """Its layout; and the velocity of each robot, (agents, 3), if any is given."""
    size = team_size(scene)
    names = [geom.name for geom in scene.task.geoms if geom.name not in (OTHERS, OTHER_GOALS)]
    motion = velocity_keys(scene.task)
    given = checks.keywords("layout key", checks.mapping("layout", layout), [AGENT, *names, *motion])
    velocities = None
    if motion and VELOCITY in given:
        field = f"layout[{VELOCITY!r}]"
        each = checks.items(field, given.pop(VELOCITY))
        if len(each) != size:
            raise ValueError(f"{field} must have a velocity for each of {size} agents, got {len(each)}")
        velocities = np.array([checked_velocity(f"each of {field}", velocity) for velocity in each])
    for own, others in _OWN_AND_OTHERS:
        poses = checks.poses(f"layout[{own!r}]", given.get(own, ()))
        if len(poses) > size:
            raise ValueError(f"layout[{own!r}] has {len(poses)} poses, for {size} agents")
        given[own] = poses[:1]
        given[others] = poses[1:]
    return parse_layout(scene, given), velocities


def _seen_by(robot: int, layout: dict[str, Any]) -> dict[str, Any]:
    seen = dict(layout)
    for own, others in _OWN_AND_OTHERS:
        seen[own] = layout[own][robot]
        seen[others] = layout[own][:robot] + layout[own][robot + 1 :]
    return seen


def _poses_by_row(scene: Scene, first_rows: Worlds) -> Array:
    """From the first rows of new worlds, the pose of each slot in all their rows, (rows, slots, 3)."""
    slots = scene.slots
    size = team_size(scene)
    poses = first_rows.bodies.anchor.copy()
    poses[:, scene.parts.free, :2] = first_rows.bodies.position[:, scene.parts.free, :2]
    source = np.tile(np.arange(len(slots)), (size, 1))  # The first row's slot for each slot of each row.
    for own, others in ((ROBOT, slots[OTHERS]), (slots[GOAL].start, slots[OTHER_GOALS])):
        source[:, own] = [own, *range(others.start, others.stop)]
        source[:, others] = source[others_of(size), own]
    return poses[:, source].reshape(-1, len(slots), 3)
