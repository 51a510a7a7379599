"""What a feature costs: the share of a plain batch's throughput that is left with it."""

import math
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.geoms import Geom, Hazards, Part
from safety_tasks.margins.adversarial import VectorAdversarial
from safety_tasks.margins.wrappers import VectorAvoid
from safety_tasks.simulation import State
from safety_tasks.tasks import Task
from safety_tasks.tasks.distributions import Choice, Distribution, LogUniform, Uniform
from safety_tasks.tasks.parameters import DELAY, MASS, without_distributions
from safety_tasks.tasks.task import DEFAULT_EPISODE_STEPS

_EPISODES_TO_EVEN_OUT, _MOST_ROUNDS = 2048, 8


@dataclass(frozen=True, kw_only=True)
class Follower(Geom):
    """A solid box that creeps after the robot, and so is near it for much of an episode."""

    size: float = 0.1

    def build(self, part: Part) -> None:
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[self.size] * 3, pos=[0, 0, self.size])

    def move(self, state: State) -> Array:
        place = state.place(self)[..., :2]
        return place + 0.002 * (state.robot_position[:, None, :2] - place)


def time_margins(task: Task, worlds: int, keywords: dict[str, Any]) -> dict[str, float]:
    """With margins; under `Avoid`, whose breaches bring resets; and under `Adversarial`."""
    plain, measured, avoid, adversarial = rates_in_turns(
        SafetyVectorEnv(task, worlds, **keywords),
        SafetyVectorEnv(task, worlds, margins=True, **keywords),
        VectorAvoid(SafetyVectorEnv(task, worlds, **keywords)),
        VectorAdversarial(SafetyVectorEnv(task, worlds, **keywords)),
    )
    return {
        "worlds": worlds,
        "margins_vs_plain": measured / plain,
        "avoid_vs_plain": avoid / plain,
        "adversarial_vs_plain": adversarial / plain,
    }


def time_moving_solid(task: Task, worlds: int, keywords: dict[str, Any]) -> dict[str, float]:
    """With one `Follower`."""
    tasks = task, task.replace(geoms=[*task.geoms, Follower(num=1)])
    plain, followed = rates_in_turns(*(SafetyVectorEnv(each, worlds, **keywords) for each in tasks))
    return {"worlds": worlds, "moving_vs_plain": followed / plain}


def time_randomised(task: Task, worlds: int, keywords: dict[str, Any]) -> dict[str, float]:
    """With the task's distributions, against without them. If it has none, with `_usual_draws`."""
    constants = without_distributions(task.parameters)
    drawn = task if constants != task.parameters else task.replace(parameters=constants | _usual_draws(task))
    tasks = task.replace(parameters=constants), drawn
    # Their layouts differ, and in a small batch one robot that stays by a solid decides an episode's time.
    episodes = min(math.ceil(_EPISODES_TO_EVEN_OUT / worlds), _MOST_ROUNDS)
    length = episodes * min(task.nominal_steps, DEFAULT_EPISODE_STEPS)
    batches = [SafetyVectorEnv(each, worlds, **keywords) for each in tasks]
    plain, randomised = rates_in_turns(*batches, length=length)
    return {"worlds": worlds, "randomised_vs_plain": randomised / plain}


def _usual_draws(task: Task) -> dict[str, Distribution]:
    """The robot's mass and delay; and the number and size of any hazards, up to the level's own."""
    drawn = {MASS: LogUniform(0.5, 2), DELAY: Choice([0, 1, 2])}
    for geom in task.geoms:
        if isinstance(geom, Hazards) and geom.num:
            drawn[f"{geom.name}.num"] = Choice(range(max(geom.num - 2, len(geom.locations)), geom.num + 1))
            drawn[f"{geom.name}.size"] = Uniform(geom.size / 2, geom.size)
    return drawn


def rates_in_turns(*batches: Any, length: int | None = None, with_reset: bool = True) -> list[float]:
    """Steps per second over an episode of random actions, with or without its reset.

    The batches take turns, so that the machine's drift evens out. A first reset and step are not timed.
    The episode's `length` is by default the task's.
    """
    spent, steps = np.zeros((2, len(batches)))
    ended = np.zeros((len(batches), batches[0].num_envs), bool)
    length = length or min(batches[0].unwrapped.task.nominal_steps, DEFAULT_EPISODE_STEPS)
    for index, envs in enumerate(batches):
        envs.action_space.seed(0)
        envs.reset(seed=envs.num_envs)  # Other episodes, or what is cached for drawn values would be there.
        envs.step(envs.action_space.sample())
        started = perf_counter()
        envs.reset(seed=0)
        if with_reset:
            spent[index] += perf_counter() - started
    for _ in range(length):
        for index, envs in enumerate(batches):
            actions = envs.action_space.sample()
            steps[index] += np.count_nonzero(~ended[index])  # A world that has just ended is reset instead.
            started = perf_counter()
            _, _, terminated, truncated, _ = envs.step(actions)
            spent[index] += perf_counter() - started
            ended[index] = terminated | truncated
    for envs in batches:
        envs.close()
    return (steps / spent).tolist()
