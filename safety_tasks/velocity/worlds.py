"""The worlds of a Velocity batch: their arrays and random streams, and the single envs that play some."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from safety_tasks._util import Array, Threads
from safety_tasks._util.transactional import Transactional, Undo
from safety_tasks.simulation import RUNNING, UNSTARTED
from safety_tasks.velocity.env import VelocityCost
from safety_tasks.velocity.physics import BatchPhysics
from safety_tasks.velocity.rules import RULES, Motion, motion_info


class Stream(NamedTuple):
    """A world's `np_random` and `np_random_seed`."""

    generator: np.random.Generator
    seed: int


class Worlds(Transactional):
    """Each world is a row of the arrays until it is handed over to a single env, which plays it from then on.

    Args:
        robot: A key of `RULES`.
        template: A single env that is never stepped. It has the model, the keywords and the speed limit.
        count: The number of worlds.
        threads: They share the physics.
    """

    def __init__(self, robot: str, template: VelocityCost, count: int, threads: Threads) -> None:
        super().__init__()
        self.template = template
        env: Any = template.unwrapped
        self.rules = RULES[robot](env)
        self.physics = BatchPhysics(env, count, self.rules.derived, threads)
        self._seconds = env.dt
        self.phase = np.full(count, UNSTARTED, np.int8)
        self.steps = np.zeros(count, np.int64)
        self.streams = [Stream(*seeding.np_random()) for _ in range(count)]
        self.single_envs: dict[int, gym.Env] = {}
        """By world, for those that have been handed over. `gather` brings their rows up to date."""
        self.single_observations: dict[int, Array] = {}
        """The last that each of those returned, which its wrappers may have changed."""

    def split(self, mask: Array) -> tuple[Array, list[int]]:
        """Of these worlds, a mask of those in the batch, and the indices of those that single envs play."""
        if not self.single_envs:
            return mask, []
        handed_over = sorted(world for world in self.single_envs if mask[world])
        batched = mask.copy()
        batched[handed_over] = False
        return batched, handed_over

    def reset(self, batched: Array, seeds: Sequence[int | None]) -> None:
        """Start an episode in the worlds of a mask. `seeds` has a seed or None for every world."""
        (ids,) = batched.nonzero()
        for world in ids.tolist():
            if seeds[world] is None:
                self.on_undo(_rewind(self.streams[world].generator))
            else:
                self.streams[world] = Stream(*seeding.np_random(seeds[world]))
        qpos, qvel = self.rules.draw_starts([self.streams[world].generator for world in ids.tolist()])
        self.physics.reset(ids, qpos, qvel)

    def step(self, batched: Array, actions: Array) -> tuple[Array, Array, dict[str, Any]]:
        """Advance the worlds of a mask. Returns the rewards, `terminated` and the entries of `info`.

        All have a row for every world, which means nothing outside the mask.
        """
        (ids,) = batched.nonzero()
        rules, data = self.rules, self.physics.data
        before = rules.position(data)
        self.physics.step(ids, actions)
        after = rules.position(data)
        motion = Motion(actions, after, (after - before) / self._seconds)
        reward, terms = rules.score(data, motion)
        info = motion_info(motion) | terms
        return reward, rules.terminated(data), info | self.template.info_of_step(info)

    def observe(self) -> Array:
        """The observations of all worlds, in a new array."""
        observations = self.rules.observe(self.physics.data)
        for world, observation in self.single_observations.items():
            observations[world] = observation
        return observations

    def info_of_reset(self, world: int) -> dict[str, Any]:
        """The cost and any margin with which a world starts an episode."""
        return self.single_envs.get(world, self.template).get_wrapper_attr("info_of_reset")()

    def copy_to(self, env: gym.Env, world: int, *, needs_reset: bool = False) -> None:
        """Put a single env where a world is, with the counters of the wrappers that `gym.make` adds.

        An env that `needs_reset` still does afterwards, even if its world has started.
        """
        is_started = bool(self.phase[world] != UNSTARTED) and not needs_reset
        if is_started and not _wrapper_attr(env, "checked_reset", True):
            env.reset(seed=0)  # Gymnasium's checker compares the first step with the first reset.
        self.physics.copy_to(env.unwrapped, world)
        generator, seed = self.streams[world]
        vars(env.unwrapped).update(_np_random=generator, _np_random_seed=seed)
        env.set_wrapper_attr("_has_reset", is_started, force=False)
        env.set_wrapper_attr("_elapsed_steps", self.steps.item(world) if is_started else None, force=False)

    def gather(self) -> None:
        """Copy each single env into its world's row. A program may have done anything to it."""
        for world, env in self.single_envs.items():
            inner = env.unwrapped
            self.physics.copy_from(inner, world)
            self.streams[world] = Stream(inner.np_random, inner.np_random_seed)
            self.steps[world] = _wrapper_attr(env, "_elapsed_steps", self.steps[world]) or 0
            if self.phase[world] == UNSTARTED and _wrapper_attr(env, "_has_reset", False):
                self.phase[world] = RUNNING

    def contents(self) -> tuple[Any, ...]:
        """A copy of all that changes, for `fill`."""
        self.gather()
        return copy.deepcopy((self._arrays, self.streams, self.single_observations, self.single_envs))

    def fill(self, contents: tuple[Any, ...]) -> None:
        """Become the worlds that `contents` came from."""
        arrays, self.streams, self.single_observations, self.single_envs = contents
        for array, values in zip(self._arrays, arrays, strict=True):
            array[...] = values
        for world, env in self.single_envs.items():
            self.copy_to(env, world, needs_reset=_needs_reset(env))

    @property
    def _arrays(self) -> list[Array]:
        return [self.phase, self.steps, *self.physics.arrays]

    def _back_up(self, inner: bool) -> Undo:
        self.gather()
        arrays = [array.copy() for array in self._arrays]
        rewinds = [_rewind(self.streams[world].generator) for world in self.single_envs]
        streams, observations = self.streams.copy(), self.single_observations.copy()
        never_reset = [env for env in self.single_envs.values() if _needs_reset(env)]

        def restore() -> None:
            for env in never_reset:
                env.set_wrapper_attr("_has_reset", False)
            for rewind in rewinds:
                rewind()
            self.fill((arrays, streams.copy(), observations.copy(), self.single_envs))

        return restore


def _rewind(generator: np.random.Generator) -> Undo:
    """What puts a generator back to where it is now."""
    bits = generator.bit_generator
    return functools.partial(setattr, bits, "state", bits.state)


def _needs_reset(env: gym.Env) -> bool:
    """As does a new env that a program has put into a running world."""
    return not _wrapper_attr(env, "_has_reset", True)


def _wrapper_attr(env: gym.Env, name: str, default: Any) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else default
