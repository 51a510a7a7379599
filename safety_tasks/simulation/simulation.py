"""The rules of a reset and of a step, written once, over a batch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._arrays import Array, finite, numbers
from safety_tasks.errors import LayoutError
from safety_tasks.simulation import random, twister
from safety_tasks.simulation.costs import Costs
from safety_tasks.simulation.goals import GoalDraw
from safety_tasks.simulation.layout import GivenLayout, parse_layout
from safety_tasks.simulation.memory import MemoryUpdates, start_memories
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics import make_physics
from safety_tasks.simulation.sampler import Sampler
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.threads import Threads
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, TRUNCATED, Worlds
from safety_tasks.tasks.task import Task


class Outcome(NamedTuple):
    """What a step brought each world. Every array is new."""

    reward: Array
    costs: Array
    """The cost, then each of its terms, (1 + terms, N)."""
    terminated: Array
    truncated: Array
    goal_met: Array
    diverged: Array


class Simulation:
    def __init__(self, task: Task, count: int, physics: str, threads: Threads) -> None:
        self.task = task
        self.episode_steps = task.episode_steps
        self.scene = Scene(task)
        self.motion = Motion(self.scene)
        self.physics = make_physics(physics, self.scene, self.motion, count, threads)
        self._sampler = Sampler(self.scene, self.motion)
        self._nothing_given = parse_layout(self.scene, {})
        self.example = self._example_worlds(count=7)
        self.costs = Costs(task, State(self.scene, self.example))

        self.worlds = self.example.take(np.zeros(count, np.int64))
        self.state = State(self.scene, self.worlds)
        self._updates = MemoryUpdates(self.scene, self.worlds)
        self._low, self._high = self.scene.control_range.T.copy()
        unchanged = {"wrench"} if self.motion.steered else {"wrench", "anchor"}
        bodies = self.worlds.bodies._asdict()
        self._backups = [(array, array.copy()) for name, array in bodies.items() if name not in unchanged]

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
        for group, fresh in [(group[0], self._fresh_worlds(*group)) for group in groups]:
            self.worlds.put(group, fresh)

    def step(self, actions: Array, live: Array) -> Outcome:
        """Advance the worlds in the mask `live`. If a hook raises, they stay as they were."""
        worlds, bodies = self.worlds, self.worlds.bodies
        for array, backup in self._backups:
            backup[...] = array
        try:
            np.minimum(np.maximum(actions, self._low), self._high, out=bodies.ctrl)
            self.motion.steer(self.state, bodies)
            diverged = self.physics.step(bodies, live)
            np.add(bodies.steps, live, out=bodies.steps)
            self.motion.carry(bodies)
            outcome, remaining = self.judge(live & ~diverged, diverged)
            updates = self._updates.compute(self.state)
        except BaseException:
            for array, backup in self._backups:
                array[...] = backup
            raise
        for values, array in updates:
            array[...] = values
        worlds.remaining[:] = remaining
        worlds.owed += live
        if outcome.goal_met.any():
            self._pass_goals(outcome)
        np.logical_and(bodies.steps >= self.episode_steps, live, out=outcome.truncated)
        worlds.phase[outcome.truncated] = TRUNCATED
        worlds.phase[outcome.terminated] = TERMINATED
        return outcome

    def judge(self, moved: Array, diverged: Array) -> tuple[Outcome, Array]:
        """Reward and costs for the worlds as they stand, and how far each has yet to go."""
        objective, state = self.task.objective, self.state
        remaining = self._checked("distance", objective.distance(state), state)
        goal_met = np.logical_and(self._checked("goal_met", objective.goal_met(state), state), moved)
        reward = self._checked("reward", objective.reward(state, self.worlds.remaining - remaining), state)
        reward = finite(f"the reward of {type(objective).__name__}", reward + objective.bonus * goal_met)
        if objective.reward_clip is not None:
            reward = np.minimum(np.maximum(reward, -objective.reward_clip), objective.reward_clip)
        costs = self.costs.charge(state)
        if not moved.all():
            reward[~moved], costs[:, ~(moved | diverged)] = 0, 0
        return Outcome(
            reward, costs, diverged.copy(), np.zeros(len(state), bool), goal_met, diverged
        ), remaining

    def _checked(self, hook: str, values: Array, state: State) -> Array:
        return numbers(f"the result of {type(self.task.objective).__name__}.{hook}", values, (len(state),))

    def _pass_goals(self, outcome: Outcome) -> None:
        ids = np.flatnonzero(outcome.goal_met)
        if self.task.end_at_goal:
            outcome.terminated[ids] = True
            return
        worlds = self.worlds.take(ids)
        twister.settle_owed(worlds.twister, worlds.owed)
        for stuck in self._draw_goals(worlds, {}).values():
            outcome.terminated[ids[stuck]] = True
        self.worlds.put(ids, worlds)

    def _draw_goals(self, worlds: Worlds, given: Mapping[str, Any]) -> dict[str, Array]:
        """Returns, for each geom that was scattered, the worlds that had no room for it."""
        objective, state = self.task.objective, State(self.scene, worlds)
        goals = GoalDraw(self.scene, self._sampler, self.motion, worlds, given)
        objective.draw_goal(state, goals)
        if goals._moved_a_body:
            self.physics.refresh(worlds.bodies)
        worlds.remaining[:] = self._checked("distance", objective.distance(state), state)
        return goals._stuck

    def _fresh_worlds(self, ids: Array, seeds: Sequence[int | None] | None, layout: GivenLayout) -> Worlds:
        fresh, old = Worlds.empty(self.scene, len(ids)), self.worlds
        fresh.twister[:], fresh.owed[:] = old.twister[ids], old.owed[ids]
        fresh.key[:] = random.next_keys(old.key[ids])
        if seeded := {row: seed for row, seed in enumerate(seeds or ()) if seed is not None}:
            rows, values = list(seeded), list(seeded.values())
            fresh.twister[rows], fresh.owed[rows] = twister.seeded_twisters(values), 0
            fresh.key[rows] = random.first_keys(values)
        twister.settle_owed(fresh.twister, fresh.owed)
        self._sampler.draw_layout(fresh, layout.poses)
        self.motion.place(fresh.bodies, np.arange(self.scene.size))
        self.physics.refresh(fresh.bodies)
        start_memories(self.scene, fresh, like=self.example)
        for name, stuck in self._draw_goals(fresh, layout.entries).items():
            if stuck.any():
                raise LayoutError(f"no room for the first {name!r} of {self.task.name}")
        fresh.phase[:] = RUNNING
        return fresh

    def _example_worlds(self, count: int) -> Worlds:
        """Worlds with objects in a row, on which hooks show their shapes and names before any reset."""
        worlds = Worlds.empty(self.scene, count)
        row = np.outer(np.arange(self.scene.size) + 1, [0.31, 0.17, 0.53])
        worlds.bodies.anchor[:] = np.where(np.isnan(self.scene.fixed_poses), row, self.scene.fixed_poses)
        worlds.bodies.anchor[:, self.scene.scenery] = 0
        worlds.bodies.sensors[:] = np.arange(self.scene.sensor_size) / 100
        self.motion.place(worlds.bodies, np.arange(self.scene.size))
        start_memories(self.scene, worlds, like=None)
        return worlds
