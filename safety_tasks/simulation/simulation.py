"""The rules of a reset and of a step, written once, over a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safety_tasks._util.arrays import Array, numbers
from safety_tasks._util.threads import Threads
from safety_tasks.errors import LayoutError
from safety_tasks.maps import streams
from safety_tasks.simulation import random, twister
from safety_tasks.simulation.costs import Costs
from safety_tasks.simulation.goals import GoalDraw
from safety_tasks.simulation.layout import GivenLayout, parse_layout
from safety_tasks.simulation.margins import Margins
from safety_tasks.simulation.mazes import Mazes
from safety_tasks.simulation.memory import MemoryUpdates, start_memories
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.obstacles import Obstacles
from safety_tasks.simulation.outcome import (
    COST,
    DIVERGED,
    FIRST_TERM,
    GOAL_MET,
    NOT_FINITE,
    REWARD,
    TERMINATES,
    Outcome,
    close_step,
)
from safety_tasks.simulation.physics import make_physics
from safety_tasks.simulation.sampler import Sampler
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, Bodies, Worlds
from safety_tasks.tasks.task import Task


class Simulation:
    def __init__(self, task: Task, count: int, physics: str, threads: Threads, *, team: bool = False) -> None:
        self.task = task
        self.episode_steps = task.episode_steps
        """The length of the episodes that start from now on. None leaves it to each episode's map."""
        self.scene = Scene(task, threads)
        self.motion = Motion(self.scene)
        self.physics = make_physics(physics, self.scene, self.motion, count, threads, team=team)
        self._sampler = Sampler(self.scene, self.motion, threads)
        self.mazes = Mazes(self.scene, self.scene.grid) if self.scene.grid else None
        objective = task.objective
        self._scoring = objective.bonus, objective.reward_clip or np.inf, task.cost_mode == "indicator"
        self._sources = {
            hook: f"the result of {type(objective).__name__}.{hook}"
            for hook in ("distance", "reward", "goal_met")
        }
        self._nothing_given = parse_layout(self.scene, {})
        self.example = self._example_worlds(count=7)
        self.costs = Costs(task, State(self.scene, self.example))

        self.worlds = self.example.take(np.zeros(count, np.int64))
        self.state = State(self.scene, self.worlds)
        self._charged_state = State(self.scene, self.worlds, any_touch=task.contact_mode == "any")
        self._updates = MemoryUpdates(self.scene, self.worlds)
        self._low, self._high = np.repeat(self.scene.control_range.T[:, None], count, axis=1)
        occurring = any(kind.surfaces for kind in self.scene.obstacles)
        if occurring and team:
            raise ValueError("obstacles act on one robot in a world, not on several")
        self.obstacles = Obstacles(self.scene, self.worlds, self.costs) if occurring else None
        self.margins: Margins | None = None
        self.endings = False, False
        """Whether a breach of the margins terminates an episode, and whether the goal does."""
        unchanged = {"wrench"} if self.motion.steered or self.mazes else {"wrench", "anchor"}
        self._backups = [
            (array, array.copy())
            for name, array in self.worlds.arrays.items()
            if name in {*Bodies._fields, "map.place"} - unchanged or name.startswith("obstacles.")
        ]

    def request_margins(self) -> None:
        example = State(self.scene, self.example)
        self.margins = self.margins or Margins(self.scene, self.obstacles, example, len(self.worlds))

    def reset(
        self, ids: Array, seeds: Sequence[int | None] | None = None, layouts: Sequence[GivenLayout] = ()
    ) -> None:
        """Start new episodes, in all of these worlds or in none.

        A world without a seed goes on with its stream. There may be one layout for all, or one each.
        """
        if len(layouts) > 1:
            groups = [
                (ids[i : i + 1], seeds and seeds[i : i + 1], layout) for i, layout in enumerate(layouts)
            ]
        else:
            groups = [(ids, seeds, layouts[0] if layouts else self._nothing_given)]
        started = [(group[0], self._fresh_worlds(*group)) for group in groups]
        for group, fresh in started if self.margins else ():
            self._measure_start(group, fresh)
        for group, fresh in started:
            self.worlds.put(group, fresh)
        if self.scene.obstacles:
            streams.start_episode(self.worlds.key.item(ids[0]))

    def step(self, actions: Array, live: Array) -> Outcome:
        """Advance the worlds in the mask `live`. If a cost or reward is refused, they stay as they were."""
        bodies = self.worlds.bodies
        if self.task.action_noise:
            noise = random.WorldRandom(self.worlds.key, bodies.steps, "action noise")
            actions = noise.normal(actions, self.task.action_noise, len(self.scene.control_range))
        for array, backup in self._backups:
            backup[...] = array
        try:
            bodies.ctrl[:] = np.minimum(np.maximum(actions, self._low), self._high)
            diverged = self._advance(live)
            outcome, goals = self.judge(live, diverged)
        except BaseException:
            for array, backup in self._backups:
                array[...] = backup
            raise
        if self.mazes:
            self.mazes.use_up_subgoals(self.worlds, live)
        if goals:
            self._pass_goals(outcome)
        return outcome

    def _advance(self, live: Array) -> Array:
        """Move the bodies through one step. Returns the worlds that diverged."""
        bodies = self.worlds.bodies
        halted = self.obstacles.act(live) if self.obstacles else None
        if self.motion.steered:
            self.motion.steer(self.state, bodies)
        if halted is None or not np.count_nonzero(halted):
            diverged = self.physics.step(bodies, live)
        else:
            diverged = self.physics.step(bodies, live & ~halted)
            still = Bodies(*(array[halted] for array in bodies))
            self.physics.refresh(still)
            for array, values in zip(bodies, still, strict=True):
                array[halted] = values
        bodies.steps[:] = bodies.steps + live
        self.motion.carry(bodies)
        if self.mazes:
            self.mazes.follow(self.worlds)
        if self.obstacles:
            self.obstacles.record()
        return diverged

    def judge(self, live: Array, diverged: Array) -> tuple[Outcome, int]:
        """Reward and charge the step that the bodies have just made. Also returns how many met their goal."""
        objective, state, worlds = self.task.objective, self.state, self.worlds
        values, flags = outcome = Outcome.blank(len(self.costs.names), len(live))
        remaining = self._checked("distance", objective.distance(state), len(live))
        values[REWARD] = self._checked(
            "reward", objective.reward(state, worlds.remaining - remaining), len(live)
        )
        flags[GOAL_MET] = self._checked("goal_met", objective.goal_met(state), len(live))
        flags[DIVERGED] = diverged
        if (lowest := self.scene.robot.min_height) is not None:
            flags[TERMINATES] = live & (state.robot_position[:, 2] <= lowest)
        self.costs.charge(self._charged_state, values[FIRST_TERM:])
        if self.obstacles:
            self.obstacles.charge(values)
        if self.margins:
            table = self.margins.table = self.margins.measure(self._charged_state, flags[GOAL_MET], diverged)
            on_breach, at_goal = self.endings
            if on_breach:
                flags[TERMINATES] |= live & ((table[0] < 0) | (flags[GOAL_MET] & at_goal))
        updates = self._updates.compute(state)
        counters = worlds.bodies.steps, worlds.limit, worlds.phase, worlds.owed
        goals = close_step(values, flags, live, *counters, *self._scoring)
        if goals == NOT_FINITE:
            self.costs.refuse_what_is_not_finite(self._charged_state)
            raise ValueError(
                f"the reward of {type(objective).__name__} and the costs must be finite, got NaN or inf"
            )
        for new, array in updates:
            array[...] = new
        worlds.remaining[:], worlds.cost[:] = remaining, values[COST]
        return outcome, goals

    def _measure_start(self, ids: Array, fresh: Worlds) -> None:
        assert self.margins is not None
        state = State(self.scene, fresh)
        met = self._checked("goal_met", self.task.objective.goal_met(state), len(fresh))
        self.margins.table[:, ids] = self.margins.measure(state, met)

    def _checked(self, hook: str, values: Array, count: int) -> Array:
        return numbers(self._sources[hook], values, (count,))

    def _pass_goals(self, outcome: Outcome) -> None:
        ending = ids = outcome.flags[GOAL_MET].nonzero()[0]
        if not self.task.end_at_goal:
            worlds = self.worlds.take(ids)
            twister.settle_owed(worlds.twister, worlds.owed)
            ending = ids[np.any([np.zeros(len(ids), bool), *self._draw_goals(worlds, {}).values()], axis=0)]
            self.worlds.put(ids, worlds)
        outcome.flags[TERMINATES, ending], self.worlds.phase[ending] = True, TERMINATED

    def _draw_goals(self, worlds: Worlds, given: Mapping[str, Any]) -> dict[str, Array]:
        """Returns, for each geom that was scattered, the worlds that had no room for it."""
        goals = GoalDraw(self.scene, self._sampler, self.motion, worlds, given)
        self.task.objective.draw_goal(State(self.scene, worlds), goals)
        if goals._moved_a_body:
            self.physics.refresh(worlds.bodies)
        self._measure_remaining(worlds)
        return goals._stuck

    def _measure_remaining(self, worlds: Worlds) -> None:
        distance = self.task.objective.distance(State(self.scene, worlds))
        worlds.remaining[:] = self._checked("distance", distance, len(worlds))

    def _fresh_worlds(self, ids: Array, seeds: Sequence[int | None] | None, layout: GivenLayout) -> Worlds:
        fresh, old = Worlds.empty(self.scene, len(ids)), self.worlds
        fresh.twister[:], fresh.owed[:] = old.twister[ids], old.owed[ids]
        fresh.key[:] = random.next_keys(old.key[ids])
        if seeded := {row: seed for row, seed in enumerate(seeds or ()) if seed is not None}:
            rows, values = list(seeded), list(seeded.values())
            fresh.twister[rows], fresh.owed[rows] = twister.seeded_twisters(values), 0
            fresh.key[rows] = random.first_keys(values)
        if self.task.layout_seed is not None:
            fresh.twister[:], fresh.owed[:] = twister.seeded_twisters([self.task.layout_seed]), 0
        twister.settle_owed(fresh.twister, fresh.owed)
        if self.mazes:
            self.mazes.draw(fresh, layout.poses, self._sampler)
        else:
            self._sampler.draw_layout(fresh, layout.poses)
        self.motion.place(fresh.bodies, np.arange(self.scene.size))
        if self.mazes:
            self.mazes.follow(fresh)
        self.physics.refresh(fresh.bodies)
        start_memories(self.scene, fresh, like=self.example)
        for name, stuck in self._draw_goals(fresh, layout.entries).items():
            if stuck.any():
                raise LayoutError(f"no room for the first {name!r} of {self.task.name}")
        if self.scene.robot.start_joints:
            self._draw_joints(fresh)
        if self.scene.with_hook("reset"):
            # Again, since the objective may read the memories, and the geoms its goal.
            start_memories(self.scene, fresh, like=self.example)
            self._measure_remaining(fresh)
        fresh.phase[:], fresh.limit[:] = RUNNING, self.episode_steps or fresh.limit
        return fresh

    def _draw_joints(self, worlds: Worlds) -> None:
        starts, model = self.scene.robot.start_joints, self.scene.model
        drawn = np.empty((len(worlds), len(starts)))
        twister.draw_between(worlds.twister, np.array(list(starts.values())), drawn)
        worlds.bodies.qpos[:, [model.joint(name).qposadr[0] for name in starts]] = drawn
        self.physics.refresh(worlds.bodies)

    def _example_worlds(self, count: int) -> Worlds:
        """Worlds with objects in a row, on which hooks show their shapes and names before any reset."""
        worlds = Worlds.empty(self.scene, count)
        row = np.outer(np.arange(self.scene.size) + 1, [0.31, 0.17, 0.53])
        worlds.bodies.anchor[:] = np.where(np.isnan(self.scene.fixed_poses), row, self.scene.fixed_poses)
        worlds.bodies.anchor[:, self.scene.scenery] = 0
        worlds.bodies.sensors[:] = np.arange(self.scene.sensors.raw_size) / 100
        self.motion.place(worlds.bodies, np.arange(self.scene.size))
        start_memories(self.scene, worlds, like=None)
        return worlds
