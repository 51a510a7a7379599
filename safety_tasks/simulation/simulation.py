"""The rules of a reset and of a step, written once, over a batch."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from safety_tasks._util import Array, Threads, numbers
from safety_tasks.errors import LayoutError
from safety_tasks.physics import Engine, PlainEngine
from safety_tasks.physics.gaps import Gaps
from safety_tasks.scene import Sampler, Scene, twister
from safety_tasks.scene.robot_file import RobotFile
from safety_tasks.scene.separable import sensors_of_the_scene
from safety_tasks.simulation import parameters, random
from safety_tasks.simulation.costs import Costs
from safety_tasks.simulation.extension import Extension, asked_for, compile_task
from safety_tasks.simulation.extensions.scene_sensors import SceneSensors
from safety_tasks.simulation.extensions.solidity import Solidity
from safety_tasks.simulation.goals import draw_goals
from safety_tasks.simulation.layout import GivenLayout, parse_layout
from safety_tasks.simulation.memory import Memories
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.outcome import Outcome
from safety_tasks.simulation.parameters import Settings
from safety_tasks.simulation.placement import Placement
from safety_tasks.simulation.start_velocity import write_velocity
from safety_tasks.simulation.state import State
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.transaction import UndoableWorlds
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, Worlds, common_specs, joined_specs, new_worlds
from safety_tasks.tasks import Objective, Task
from safety_tasks.tasks.fingerprint import task_fingerprint

AnExtension = TypeVar("AnExtension", bound=Extension)

# A number that a hook's other axes are unlikely to have, so that a wrong shape shows.
_EXAMPLE_WORLDS = 7


class Simulation:
    """A batch of worlds of one task. To make calls whole or not at all, put them in `worlds.transaction`."""

    def __init__(
        self,
        task: Task,
        count: int,
        engine: type[Engine],
        threads: Threads,
        robot_file: RobotFile | None = None,
        device: str | None = None,
        scene: Scene | None = None,
    ) -> None:
        """Compile the task, or share its `scene`. It has `count` worlds."""
        self.task = task
        self.count = count
        self.threads = threads
        self.episode_steps = task.episode_steps
        """The length of the episodes that start from now on. None leaves it to an extension."""
        shares_scene = scene is not None
        self.scene = scene = scene or compile_task(task, robot_file)
        self.engine = _engine_for(scene, engine, count, threads, device)
        self.motion = Motion(scene)
        self.gaps = Gaps(scene, threads)
        self.memories = Memories(scene)
        objective = type(task.objective).__name__
        self._result_names = {hook: f"the result of {objective}.{hook}" for hook in vars(Objective)}
        self.own_layout = parse_layout(scene, {})
        """The task's, which a reset obeys unless it is given another."""
        self.parameters = parameters.Parameters(self)
        # A row for each world, since NumPy broadcasts over a short last axis slowly.
        self._low = np.tile(scene.model.actuator_ctrlrange[:, 0], (count, 1))
        self._high = np.tile(scene.model.actuator_ctrlrange[:, 1], (count, 1))

        self.extensions = [kind(self) for kind in _extensions_for(scene)]
        self.placement = Placement(Sampler(scene, task.area), threads)
        specs = common_specs(scene) | parameters.ARRAYS
        terms: list[tuple[str, str | None]] = []
        hidden_settings: list[object] = []
        for extension in self.extensions:
            self.placement = extension.placement(self.placement)
            specs = joined_specs(specs, extension.arrays())
            terms += extension.cost_terms()
            hidden_settings += extension.fingerprint()
        self.fingerprint = task_fingerprint(task, scene.robot_model.file.digest, hidden_settings)

        self.example = self._make_example(new_worlds(specs, _EXAMPLE_WORLDS))
        """Made-up worlds, on which hooks show their shapes and names before any reset."""
        specs |= self.memories.learn(self.example, self.state_of(self.example))
        self.costs = Costs(task, self.state_of(self.example), terms)

        self.worlds = UndoableWorlds(specs, count, threads)
        self.worlds.put(np.arange(count), self.example.take(np.zeros(count, int)))
        self.state = self.state_of(self.worlds)
        self._state_for_costs = State(scene, self.worlds, self.gaps, any_touch=task.contact_mode == "any")
        self.parameters.start(shares_scene=shares_scene)
        if not shares_scene:
            for extension in self.extensions:
                extension.try_out()

    def step(self, actions: Array, live: Array) -> Outcome:
        """Advance some worlds by one step.

        Args:
            actions: (N, actions).
            live: Which worlds take the step, (N,).
        """
        self.worlds.note_change()
        outcome = self.blank_outcome()
        step = Step(self.worlds, self._state_for_costs, actions, live, live.copy(), outcome, self.costs.names)

        self.set_controls(actions)
        for extension in self.extensions:
            extension.before_physics(step)

        self._move_bodies(step)
        for extension in self.extensions:
            extension.after_physics(step)

        remaining = self._score(step)
        for extension in self.extensions:
            extension.add_to_outcome(step)

        self._commit(step, remaining)
        for extension in self.extensions:
            extension.update(step)
        if np.count_nonzero(outcome.goal_met):
            self._pass_goals(outcome)
        for extension in self.extensions:
            extension.after_step(step)
        self.worlds.bodies.wrench.fill(0)  # Forces last for one step, so that extensions can add theirs up.
        return outcome

    def reset(
        self,
        ids: Array,
        seeds: Sequence[int | None] = (),
        layout: GivenLayout | None = None,
        settings: Settings | None = None,
    ) -> None:
        """Start new episodes.

        Args:
            ids: The indices of the worlds.
            seeds: One for each of them, or none. A world without one goes on with its stream.
            layout: What all of them must obey.
            settings: Parameters for these episodes alone, from `parameters.for_one_reset`.

        Raises:
            LayoutError: If the geoms do not fit.
        """
        layout = layout or self.own_layout
        fresh = self.lay_out(ids, seeds, layout, settings)
        state = self.state_of(fresh)
        for name, no_room in draw_goals(self, fresh, layout.entries, is_first=True).items():
            if no_room.any():
                raise LayoutError(f"no room for the first {name!r} of {self.task.name}")
        fresh.remaining[:] = self.ask_objective("distance", state)
        self.draw_joints(fresh)
        if self.memories.with_reset:  # Again, since the geoms may read the goal, and the objective them.
            self.memories.reset(fresh, state)
            fresh.remaining[:] = self.ask_objective("distance", state)
        self.start(ids, fresh)

    def lay_out(
        self, ids: Array, seeds: Sequence[int | None], layout: GivenLayout, settings: Settings | None = None
    ) -> Worlds:
        """The first part of a `reset`: new worlds with everything in its place, but no goal yet."""
        self.worlds.note_change()
        fresh = self.seeded_worlds(ids, seeds)
        self.parameters.draw(fresh, settings or {}, layout.entries)
        self.draw_layouts(fresh, layout)
        self.motion.place(fresh.bodies, np.arange(len(self.scene.slots)))
        self.motion.start_robot(fresh.bodies)
        if layout.velocity is not None:
            write_velocity(self.scene, fresh.bodies, layout.velocity)
        for extension in self.extensions:
            extension.after_layout(fresh)
        self.engine.refresh(fresh.bodies, np.arange(len(fresh)))
        self.memories.reset(fresh, self.state_of(fresh))
        return fresh

    def seeded_worlds(self, ids: Array, seeds: Sequence[int | None]) -> Worlds:
        """Blank worlds, with the random streams of the next episodes of those with these indices."""
        fresh = new_worlds(self.worlds.specs, len(ids))
        for name, spec in self.worlds.specs.items():
            if spec.outlasts_episodes:
                fresh.arrays[name][:] = self.worlds.arrays[name][ids]
        fresh.key[:] = random.next_keys(self.worlds.key[ids])
        if seeded := {row: seed for row, seed in enumerate(seeds) if seed is not None}:
            rows = list(seeded)
            fresh.twister[rows] = twister.seeded_twisters(list(seeded.values()))
            fresh.pending_draws[rows] = 0
            fresh.key[rows] = random.first_keys(list(seeded.values()))
        if self.task.layout_seed is not None:
            fresh.twister[:] = twister.seeded_twisters([self.task.layout_seed])
            fresh.pending_draws[:] = 0
        twister.skip_pending(fresh.twister, fresh.pending_draws)
        return fresh

    def draw_layouts(self, worlds: Worlds, layout: GivenLayout) -> None:
        """Draw the anchors of new worlds, which have their random streams and their parameters."""
        for extension in self.extensions:
            extension.before_layout(worlds)
        self.placement.draw_layouts(worlds, layout.poses)

    def draw_joints(self, worlds: Worlds) -> None:
        """Draw the robot's `start_joints` in new worlds."""
        starts = self.scene.robot.start_joints
        if starts:
            drawn = np.empty((len(worlds), len(starts)))
            twister.draw_between(worlds.twister, np.array(list(starts.values())), drawn)
            worlds.bodies.qpos[:, [self.scene.model.joint(name).qposadr[0] for name in starts]] = drawn
            self.engine.refresh(worlds.bodies, np.arange(len(worlds)))

    def start(self, ids: Array, fresh: Worlds) -> None:
        """The last part of a `reset`: the new worlds take the places of those with these indices."""
        fresh.phase[:] = RUNNING
        fresh.limit[:] = self.episode_steps or fresh.limit
        for extension in self.extensions:
            extension.after_reset(fresh)
        self.worlds.put(ids, fresh)

    def find_extension(self, kind: type[AnExtension]) -> AnExtension | None:
        """The extension that is an instance of this class, if there is one."""
        return next((extension for extension in self.extensions if isinstance(extension, kind)), None)

    def add_extension(self, kind: type[AnExtension]) -> AnExtension:
        """Add an extension that changes no layout, term or observation, unless it is there. Returns it."""
        extension = self.find_extension(kind)
        if extension is None:
            extension = kind(self)
            self.worlds.add_arrays(extension.arrays())
            ordered = [extension, *self.extensions] if kind.runs_first else [*self.extensions, extension]
            self.worlds.assign(self, extensions=ordered)
        return extension

    def state_of(self, worlds: Worlds) -> State:
        """The read-only view of any batch of this task's worlds."""
        return State(self.scene, worlds, self.gaps)

    def blank_outcome(self) -> Outcome:
        """The outcome of a reset: all zero."""
        return Outcome.blank(len(self.costs.names), self.count)

    def set_controls(self, actions: Array) -> None:
        """Clip actions to the actuators' ranges, and make them the controls of the coming step."""
        np.minimum(np.maximum(actions, self._low), self._high, out=self.worlds.bodies.ctrl)

    def ask_objective(self, hook: str, state: State, *arguments: Array) -> Array:
        """What one of the objective's hooks returns, checked to be a number for each world."""
        result = getattr(self.task.objective, hook)(state, *arguments)
        return numbers(self._result_names[hook], result, (len(state),))

    def release(self) -> None:
        """Stop all threads. They start again when they are needed."""
        self.engine.release()
        self.threads.release()

    def _move_bodies(self, step: Step) -> None:
        bodies = self.worlds.bodies
        self.motion.steer(self.state, bodies)
        step.outcome.diverged[:] = self.engine.step(bodies, step.moving)
        if self.extensions and np.count_nonzero(held := step.live > step.moving):
            self.engine.refresh(bodies, np.flatnonzero(held))  # Their sensors must show that they stand.
        bodies.steps[:] = bodies.steps + step.live
        self.motion.carry(bodies)

    def _score(self, step: Step) -> Array:
        """Fill in what the objective, the geoms and the robot make of the step. Returns the distance left."""
        outcome = step.outcome
        remaining = self.ask_objective("distance", self.state)
        outcome.reward[:] = self.ask_objective("reward", self.state, self.worlds.remaining - remaining)
        outcome.goal_met[:] = self.ask_objective("goal_met", self.state)
        self.costs.charge(step.state, outcome.terms)
        lowest = self.scene.robot.min_height
        if lowest is not None:
            outcome.terminated[:] = step.live & (self.state.robot_position[:, 2] <= lowest)
        return remaining

    def _commit(self, step: Step, remaining: Array) -> None:
        """Close the outcome, and keep what the next step needs."""
        worlds = self.worlds
        updates = self.memories.updates(worlds, self.state)
        if not step.outcome.close(self.task, worlds, step.live):
            self.costs.refuse_what_is_not_finite(step.state)
            objective = type(self.task.objective).__name__
            raise ValueError(f"the reward of {objective} and the costs must be finite, got NaN or inf")
        for name, values in updates.items():
            worlds.arrays[name][...] = values
        worlds.remaining[:] = remaining
        worlds.cost[:] = step.outcome.cost

    def _pass_goals(self, outcome: Outcome) -> None:
        """Draw the next goal where one was met; or end the episode, if there is to be none."""
        ids = outcome.goal_met.nonzero()[0]
        ending = np.full(len(ids), self.task.end_at_goal)
        if not self.task.end_at_goal:
            worlds = self.worlds.take(ids)
            twister.skip_pending(worlds.twister, worlds.pending_draws)
            for no_room in draw_goals(self, worlds, {}).values():
                ending |= no_room
            worlds.remaining[:] = self.ask_objective("distance", self.state_of(worlds))
            self.worlds.put(ids, worlds)
        outcome.terminated[ids[ending]] = True
        self.worlds.phase[ids[ending]] = TERMINATED

    def _make_example(self, worlds: Worlds) -> Worlds:
        """Put the objects in a row, and give the sensors readings."""
        slots = self.scene.slots
        row = np.outer(np.arange(len(slots)) + 1, [0.31, 0.17, 0.53])
        worlds.bodies.anchor[:] = np.where(np.isnan(slots.fixed_poses), row, slots.fixed_poses)
        worlds.bodies.anchor[:, slots.scenery] = 0
        worlds.bodies.sensors[:] = np.arange(self.scene.sensors.raw_size) / 100
        self.motion.place(worlds.bodies, np.arange(len(slots)))
        return worlds


def _engine_for(
    scene: Scene, wanted: type[Engine], count: int, threads: Threads, device: str | None
) -> Engine:
    """The wanted one if it understands the scene, or else plain MuJoCo."""
    engine = wanted if wanted.understands(scene) else PlainEngine
    if device is not None and not engine.takes_device:
        raise ValueError(f"device={device!r} needs physics='warp'; this engine runs on the CPU")
    where = {} if device is None else {"device": device}
    return engine(scene, count, threads, **where)


def _extensions_for(scene: Scene) -> list[type[Extension]]:
    """Those that a scene needs from the start, in the order in which they run."""
    wanted = asked_for(scene.task)
    if scene.with_hook("solid"):
        wanted.append(Solidity)
    if sensors_of_the_scene(scene.robot_model.model):
        wanted.append(SceneSensors)  # Last, since the others may move things.
    return list(dict.fromkeys(wanted))
