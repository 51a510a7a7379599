"""Counting the distance driven on each kind of obstacle, and calling its function where it triggers."""

import copy
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks, finite, kernel, numbers
from safety_tasks.errors import ObstacleError
from safety_tasks.maps import streams
from safety_tasks.mazes import grid, obstacle_call, obstacle_memory
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.mazes.lights import LIGHT_PENALTY, RED
from safety_tasks.mazes.maze import Maze
from safety_tasks.mazes.step_context import ObstacleEnv, StepContext
from safety_tasks.physics.gaps import EPSILON
from safety_tasks.scene import ROBOT
from safety_tasks.simulation import ArraySpec, Extension, Outcome, Simulation, State, Step, Worlds
from safety_tasks.simulation.worlds import LARGEST_SAVED

FLAT_TIRE_SPEED = 0.4
# In m/s. Kept below this, and below half a cell a step, a robot cannot be thrown into a wall.
_FASTEST = 3.0
# In m/s. A robot that stands on springy contacts never rests completely.
_PARKED = 1e-3
# Each cell is a call of the obstacle's function, so a robot that was flung far must not count them all.
_MOST_CELLS_A_STEP = 1000.0


class Obstacles(Extension):
    """A kind gets one chance to act in the middle of each cell's length that is driven on it.

    Its arrays have a column for each surface. A kind with several keeps one memory, in its first column.
    """

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._scene = scene = simulation.scene
        kinds = kinds_in_play(simulation.task)
        self._kinds = [kind for kind in kinds for _ in kind.surfaces]
        self._surfaces = [surface for kind in kinds for surface in kind.surfaces]
        self._numbers = [
            math.nan if each.geom else kinds.index(kind) for kind in kinds for each in kind.surfaces
        ]
        """The number that the map's cells have for each surface. Patches have NaN, which no cell equals."""
        self._lights = [index for index, kind in enumerate(self._kinds) if kind.factory.function is None]
        self._charging = [index for index, surface in enumerate(self._surfaces) if surface.cost]
        self._cell = grid.cell_size(scene.task, scene.robot_reach)
        self._fastest = min(_FASTEST, 0.5 * self._cell / scene.step_seconds)
        # These last for one step.
        self._start = np.zeros((simulation.count, 2))
        self._rewards = np.zeros(simulation.count)
        self._penalties = np.zeros((simulation.count, len(self._surfaces)))
        self._was_on = np.zeros(self._penalties.shape, bool)

    def arrays(self) -> Mapping[str, ArraySpec]:
        surfaces = (len(self._surfaces),)
        return {
            "obstacles.driven": ArraySpec(surfaces),
            "obstacles.chances": ArraySpec(surfaces, np.int64),
            "obstacles.memory": ArraySpec(surfaces, object, b"", rarely_written=True),
            "obstacles.flat_tire": ArraySpec(dtype=bool),
            "obstacles.held_action": ArraySpec((self._scene.model.nu,)),
            "obstacles.held_steps": ArraySpec(dtype=np.int64),
        }

    def cost_terms(self) -> Sequence[tuple[str, str | None]]:
        return [(f"cost_{self._kinds[index].key}", self._surfaces[index].geom) for index in self._charging]

    def before_physics(self, step: Step) -> None:
        bodies = step.worlds.bodies
        arrays = step.worlds.arrays
        self._start[:] = bodies.position[:, ROBOT, :2]
        self._rewards[:] = 0
        self._penalties[:] = 0
        if self._lights:
            self._was_on = self._below(step.state)
        held_steps = arrays["obstacles.held_steps"]
        if np.count_nonzero(held_steps):
            held = step.live & (held_steps > 0)
            bodies.ctrl[held] = arrays["obstacles.held_action"][held]
            held_steps[held] -= 1
        self._offer_chances(step)
        if np.count_nonzero(arrays["obstacles.flat_tire"]):
            capped = arrays["obstacles.flat_tire"] & step.live
            joints = self._scene.parts.qvel[ROBOT, 1]
            _cap_speeds(bodies.qvel, bodies.velocity, joints, capped, FLAT_TIRE_SPEED)

    def after_physics(self, step: Step) -> None:
        below = self._below(step.state)
        for index in self._lights:
            entered = below[:, index] & ~self._was_on[:, index]
            if np.count_nonzero(entered):
                self._penalties[:, index] = LIGHT_PENALTY * (entered & (step.state.light_phase == RED))
            below[:, index] = False
        driven = step.worlds.arrays["obstacles.driven"]
        least = _PARKED * self._scene.step_seconds
        _count_distance(step.worlds.bodies.position, self._start, below, driven, self._cell, least)

    def add_to_outcome(self, step: Step) -> None:
        step.outcome.reward += self._rewards
        if not np.count_nonzero(self._penalties):
            return
        for index in self._charging:
            costs = self._surfaces[index].cost * self._penalties[:, index]
            step.charge(f"cost_{self._kinds[index].key}", costs)

    def info(self, worlds: Worlds, outcome: Outcome) -> Mapping[str, Array]:
        return {"flat_tire": worlds.arrays["obstacles.flat_tire"]}

    def margins(self, state: State, step: Step | None) -> Mapping[str, Array]:
        """The distance to a light while entering it would cost.

        A plug-in's penalty has no distance, so it is a breach in the step that it is charged in.
        """
        margins = {self._kinds[index].key: np.full(len(state), np.inf) for index in self._charging}
        if step is None:
            return margins
        for index in self._charging:
            margin = margins[self._kinds[index].key]
            if index in self._lights:
                costly = (state.light_phase == RED) & ~self._was_on[:, index]
                np.minimum(margin, self._distance_to(step, index, costly), out=margin, where=costly)
            np.minimum(margin, -EPSILON, out=margin, where=self._penalties[:, index] > 0)
        return margins

    def valid_ranges(self, worlds: Worlds) -> Mapping[str, tuple[Any, Any]]:
        for memory in set(worlds.arrays["obstacles.memory"].flat):
            obstacle_memory.check(memory)
        chances = worlds.arrays["obstacles.chances"]
        return {
            "obstacles.chances": (0, 2**50),
            "obstacles.driven": (0, chances + 1e4),
            "obstacles.held_action": (-LARGEST_SAVED, LARGEST_SAVED),
            "obstacles.held_steps": (0, 2**50),
        }

    def _distance_to(self, step: Step, index: int, wanted: Array) -> Array:
        """Metres from each robot's centre to a surface, in the worlds of the mask."""
        geom = self._surfaces[index].geom
        if geom is not None:
            return step.state.distance(geom).min(axis=-1) - step.state.geom(geom).size
        maze = self.simulation.find_extension(Maze)
        assert maze is not None
        tiles = step.worlds.arrays["map.tiles"]
        distances = np.zeros(len(wanted))
        kind = int(self._numbers[index])
        position = step.worlds.bodies.position
        grid.distance_to_kind(maze.grid, tiles, maze.mask_cells, position, kind, wanted, distances)
        return distances

    def _below(self, state: State) -> Array:
        """Which surfaces each robot's centre is on, (N, surfaces)."""
        if self._scene.task.map is None:
            below = np.zeros(self._penalties.shape, bool)
        else:
            below = state.array("map.place")[:, grid.KIND_BELOW, None] == self._numbers
        for index, surface in enumerate(self._surfaces):
            if surface.geom is not None:
                below[:, index] = (state.distance(surface.geom) <= state.geom(surface.geom).size).any(axis=-1)
        return below

    def _offer_chances(self, step: Step) -> None:
        earned = step.worlds.arrays["obstacles.driven"] - 0.5
        chances = step.worlds.arrays["obstacles.chances"]
        due = earned >= chances
        if not np.count_nonzero(due):
            return
        for world, index in np.argwhere(due & step.live[:, None]).tolist():
            while earned[world, index] >= chances[world, index]:
                chances[world, index] += 1
                if self._offer(step.worlds, world, index):
                    step.moving[world] = False

    def _offer(self, worlds: Worlds, world: int, index: int) -> bool:
        """Give a kind one chance to act. Returns whether it halts the robot."""
        kind = self._kinds[index]
        first = self._kinds.index(kind)
        draw = sum(worlds.arrays["obstacles.chances"][world, first : first + len(kind.surfaces)].tolist())
        rng = streams.start_call(worlds.key.item(world), kind.key, draw)
        if kind.factory.function is None or not rng.random() < self._surfaces[index].act_probability:
            return False
        velocity = worlds.bodies.qvel[world, :2].copy()
        flat_tire = worlds.arrays["obstacles.flat_tire"].item(world)
        env = ObstacleEnv(velocity.copy(), flat_tire, self.simulation.state_of(worlds.part(world)))
        try:
            memory = obstacle_memory.decode(worlds.arrays["obstacles.memory"][world, first])
            action = worlds.bodies.ctrl[world].copy()
            params = MappingProxyType(copy.deepcopy(dict(self._surfaces[index].params)))
            ctx = StepContext(action, memory, rng, env, sum_reward=self._rewards.item(world), _params=params)
            motion = obstacle_call.call(kind.factory.name, kind.factory.function, env, ctx)
            self._apply(worlds, world, index, env, ctx)
            encoded = obstacle_memory.encode(dict(checks.mapping("ctx.memory", ctx.memory)))
            worlds.write("obstacles.memory", (world, first), encoded)
        except Exception as error:
            name = kind.factory.name
            raise ObstacleError(f"the obstacle {name!r} failed: {type(error).__name__}: {error}") from error
        if motion.halts or not np.array_equal(motion.velocity, velocity):
            self._set_velocity(worlds, world, motion.velocity)
        return motion.halts

    def _apply(self, worlds: Worlds, world: int, index: int, env: ObstacleEnv, ctx: StepContext) -> None:
        low, high = self._scene.model.actuator_ctrlrange.T
        action = np.clip(finite("ctx.action", numbers("ctx.action", ctx.action, low.shape)), low, high)
        worlds.bodies.ctrl[world] = action
        if seconds := checks.number("ctx.action_seconds", ctx.action_seconds, minimum=0):
            steps = round(min(seconds / self._scene.step_seconds, 2.0**50))
            worlds.arrays["obstacles.held_action"][world] = action
            worlds.arrays["obstacles.held_steps"][world] = max(steps - 1, 0)
        worlds.arrays["obstacles.flat_tire"][world] = checks.flag("env.flat_tire", env.flat_tire)
        self._rewards[world] = checks.number("ctx.sum_reward", ctx.sum_reward)
        self._penalties[world, index] += checks.number("ctx.sum_penalty", ctx.sum_penalty, minimum=0)

    def _set_velocity(self, worlds: Worlds, world: int, wanted: Array) -> None:
        qvel = worlds.bodies.qvel[world, : self._scene.parts.qvel[ROBOT, 1]]
        before = math.hypot(*qvel[:2])
        speed = math.hypot(*wanted)
        if speed < before * (1 - 1e-9):  # Or the wheels would spin on, and bring the speed back.
            qvel *= speed / before
        allowed = max(self._fastest, before)
        qvel[:2] = wanted * (allowed / speed if speed > allowed else 1)
        worlds.bodies.velocity[world, ROBOT, :2] = qvel[:2]


@kernel
def _count_distance(
    position: Array, start: Array, below: Array, driven: Array, cell: float, least: float
) -> None:
    for world in range(len(driven)):
        x, y = position[world, ROBOT, 0], position[world, ROBOT, 1]
        moved = math.hypot(x - start[world, 0], y - start[world, 1])
        for kind in range(driven.shape[1]):
            if below[world, kind] and moved > least:
                driven[world, kind] += min(moved / cell, _MOST_CELLS_A_STEP)


@kernel
def _cap_speeds(qvel: Array, velocity: Array, joints: int, capped: Array, cap: float) -> None:
    for world in range(len(capped)):
        speed = math.hypot(qvel[world, 0], qvel[world, 1])
        if capped[world] and speed > cap:
            # Somewhat below the cap, since the step will gain about as much speed as the last one did.
            share = max(2 * cap - speed, cap / 2) / speed
            for joint in range(joints):
                qvel[world, joint] *= share
            velocity[world, ROBOT, 0], velocity[world, ROBOT, 1] = qvel[world, 0], qvel[world, 1]
