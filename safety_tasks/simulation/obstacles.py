"""Counting the distance driven on each kind of obstacle, and calling its function where it triggers."""

import math

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks._util.jit import kernel
from safety_tasks.errors import ObstacleError
from safety_tasks.maps import streams
from safety_tasks.maps.lights import LIGHT_PENALTY, RED
from safety_tasks.maps.step_context import ObstacleEnv, StepContext
from safety_tasks.simulation import grid, notes
from safety_tasks.simulation.costs import Costs
from safety_tasks.simulation.gaps import HAIR
from safety_tasks.simulation.outcome import FIRST_TERM, REWARD
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds

FLAT_TIRE_SPEED = 0.4
# In m/s. Kept below this, and below half a cell a step, a robot cannot be thrown into a wall.
_FASTEST = 3.0
# In m/s. A robot that stands on springy contacts never rests completely.
_PARKED = 1e-3


class Obstacles:
    """A kind gets one chance to act in the middle of each cell's length that is driven on it."""

    def __init__(self, scene: Scene, worlds: Worlds, costs: Costs) -> None:
        self._scene, self._worlds, self._state = scene, worlds, State(scene, worlds)
        # Arrays have a column for each surface. A kind's memory is in that of its first.
        self._kinds = [kind for kind in scene.obstacles for _ in kind.surfaces]
        self._surfaces = [surface for kind in scene.obstacles for surface in kind.surfaces]
        self._numbers = [
            math.nan if surface.geom else scene.obstacles.index(kind)
            for kind, surface in zip(self._kinds, self._surfaces, strict=True)
        ]
        self._lights = [index for index, kind in enumerate(self._kinds) if kind.factory.function is None]
        self._rows = {
            index: FIRST_TERM + costs.add_term(self._kinds[index].key, surface.geom)
            for index, surface in enumerate(self._surfaces)
            if surface.cost
        }
        self.charging = list(dict.fromkeys(self._kinds[index].key for index in self._rows))
        self._driven, self._chances, self._memory, self._flat_tire, self._held, self._held_steps = (
            worlds.arrays[f"obstacles.{name}"]
            for name in ("driven", "chances", "memory", "flat_tire", "held_action", "held_steps")
        )
        self._rewards, self._start = np.zeros(len(worlds)), np.zeros((len(worlds), 2))
        self._penalties = np.zeros(self._driven.shape)
        self._was_on = np.zeros(self._driven.shape, bool)
        self._fastest = min(_FASTEST, 0.5 * scene.cell / scene.step_seconds)

    def act(self, live: Array) -> Array:
        """Let the obstacles change the coming step. Returns the worlds whose robots they halt."""
        bodies, halted = self._worlds.bodies, np.zeros(len(live), bool)
        self._rewards[:], self._penalties[:], self._start[:] = 0, 0, bodies.position[:, ROBOT, :2]
        if self._lights:
            self._was_on = self._below()
        if np.count_nonzero(self._held_steps):
            held = live & (self._held_steps > 0)
            bodies.ctrl[held], self._held_steps[held] = self._held[held], self._held_steps[held] - 1
        due = self._driven - 0.5 >= self._chances
        for world, index in np.argwhere(due & live[:, None]).tolist() if np.count_nonzero(due) else ():
            while self._driven[world, index] - 0.5 >= self._chances[world, index]:
                self._chances[world, index] += 1
                halted[world] |= self._offer(world, index)
        if np.count_nonzero(self._flat_tire):
            joints = self._scene.parts.qvel[ROBOT, 1]
            _cap_speeds(bodies.qvel, bodies.velocity, joints, self._flat_tire & live, FLAT_TIRE_SPEED)
        return halted

    def record(self) -> None:
        """Count the step that the bodies have just made."""
        below, scene = self._below(), self._scene
        for index in self._lights:
            entered = below[:, index] & ~self._was_on[:, index]
            if np.count_nonzero(entered):
                self._penalties[:, index] = LIGHT_PENALTY * (entered & (self._state.light_phase == RED))
            below[:, index] = False
        position = self._worlds.bodies.position
        _count_distance(position, self._start, below, self._driven, scene.cell, _PARKED * scene.step_seconds)

    def charge(self, values: Array) -> None:
        """Add the step's rewards and penalties to an outcome's table."""
        values[REWARD] += self._rewards
        for index, row in self._rows.items():
            values[row] += self._surfaces[index].cost * self._penalties[:, index]

    def margins(self, state: State, *, stepped: bool) -> list[Array]:
        """For each kind that is `charging`: the distance to a light while entering it would cost.

        A plug-in's penalty has no distance, so it is a breach in the step that it is charged in.
        """
        rows = {key: np.full(len(state), np.inf) for key in self.charging}
        for index in self._rows if stepped else ():
            room = rows[self._kinds[index].key]
            if index in self._lights:
                costly = (state.light_phase == RED) & ~self._was_on[:, index]
                np.minimum(room, self._distance_to(index, costly), out=room, where=costly)
            np.minimum(room, -HAIR, out=room, where=self._penalties[:, index] > 0)
        return list(rows.values())

    def _distance_to(self, index: int, worlds: Array) -> Array:
        scene, geom, distances = self._scene, self._surfaces[index].geom, np.zeros(len(worlds))
        if geom is not None:
            return self._state.distance(geom).min(axis=-1) - scene.geoms[geom].size
        assert scene.grid is not None
        tiles, position = self._worlds.arrays["map.tiles"], self._worlds.bodies.position
        grid.distance_to_kind(scene.grid, tiles, position, int(self._numbers[index]), worlds, distances)
        return distances

    def _below(self) -> Array:
        """Which surfaces each robot's centre is on, (N, surfaces)."""
        if self._scene.grid is None:
            below = np.zeros(self._driven.shape, bool)
        else:
            below = self._worlds.arrays["map.place"][:, grid.KIND_BELOW, None] == self._numbers
        for index, surface in enumerate(self._surfaces):
            if surface.geom is not None:
                size = self._scene.geoms[surface.geom].size
                below[:, index] = (self._state.distance(surface.geom) <= size).any(axis=-1)
        return below

    def _offer(self, world: int, index: int) -> bool:
        """Give a kind one chance to act. Returns whether it halts the robot."""
        kind, key = self._kinds[index], self._worlds.key.item(world)
        first = self._kinds.index(kind)
        rng = streams.start_call(
            key, kind.key, sum(self._chances[world, first : first + len(kind.surfaces)].tolist())
        )
        if kind.factory.function is None or not rng.random() < self._surfaces[index].act_probability:
            return False
        bodies = self._worlds.bodies
        velocity, state = bodies.qvel[world, :2].copy(), State(self._scene, self._worlds.part(world))
        env = ObstacleEnv(velocity.copy(), self._flat_tire.item(world), state)
        try:
            ctx = StepContext(bodies.ctrl[world].copy(), notes.decode(self._memory[world, first]), rng, env)
            ctx.sum_reward = self._rewards.item(world)
            halts = kind.factory.function(env, ctx)
            halts = False if halts is None else checks.flag("its result", halts)
            self._apply(world, index, env, ctx)
            self._memory[world, first] = notes.encode(dict(checks.mapping("ctx.memory", ctx.memory)))
            wanted = finite("env.velocity", numbers("env.velocity", env.velocity, (2,)))
        except Exception as error:
            raise ObstacleError(
                f"the obstacle {kind.factory.name!r} failed: {type(error).__name__}: {error}"
            ) from error
        if not np.array_equal(wanted, velocity):
            self._set_velocity(world, wanted)
        elif halts:
            self._set_velocity(world, np.zeros(2))
        return halts

    def _apply(self, world: int, index: int, env: ObstacleEnv, ctx: StepContext) -> None:
        ctrl, (low, high) = self._worlds.bodies.ctrl, self._scene.control_range.T
        ctrl[world] = np.clip(finite("ctx.action", numbers("ctx.action", ctx.action, low.shape)), low, high)
        if seconds := checks.number("ctx.action_seconds", ctx.action_seconds, minimum=0):
            steps = round(min(seconds / self._scene.step_seconds, 2.0**50))
            self._held[world], self._held_steps[world] = ctrl[world], max(steps - 1, 0)
        self._flat_tire[world] = checks.flag("env.flat_tire", env.flat_tire)
        self._rewards[world] = checks.number("ctx.sum_reward", ctx.sum_reward)
        self._penalties[world, index] += checks.number("ctx.sum_penalty", ctx.sum_penalty, minimum=0)

    def _set_velocity(self, world: int, wanted: Array) -> None:
        bodies = self._worlds.bodies
        qvel = bodies.qvel[world, : self._scene.parts.qvel[ROBOT, 1]]
        before, speed = math.hypot(*qvel[:2]), math.hypot(*wanted)
        if speed < before * (1 - 1e-9):  # Or the wheels would spin on, and bring the speed back.
            qvel *= speed / before
        allowed = max(self._fastest, before)
        qvel[:2] = wanted * (allowed / speed if speed > allowed else 1)
        bodies.velocity[world, ROBOT, :2] = qvel[:2]


@kernel
def _count_distance(
    position: Array, start: Array, below: Array, driven: Array, cell: float, least: float
) -> None:
    for world in range(len(driven)):
        moved = math.hypot(
            position[world, ROBOT, 0] - start[world, 0], position[world, ROBOT, 1] - start[world, 1]
        )
        for kind in range(driven.shape[1]):
            if below[world, kind] and moved > least:
                driven[world, kind] += moved / cell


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
