"""The team env, set up with the rules in which Safety-Gymnasium's MultiGoal differs from ours."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from safety_tasks._util import Array
from safety_tasks.envs.base import in_turn
from safety_tasks.envs.options import Options
from safety_tasks.envs.parallel import SafetyParallelEnv
from safety_tasks.geoms import Geom, Vases
from safety_tasks.robots import OTHERS
from safety_tasks.simulation import TERMINATED, ArraySpec, Extension, State, Step
from safety_tasks.simulation.goals import GoalDraw
from safety_tasks.tasks import ReachGoal, Task
from safety_tasks.teams.geoms import Others
from safety_tasks.teams.rows import GOAL, OTHER_GOALS

AGENTS = 2
_RED, _BLUE = (1.0, 0.0, 0.0, 0.25), (0.0, 0.0, 1.0, 0.25)
_VASES = "vases"
_LAST_TOUCHER = "vases.last_toucher"


@dataclass(frozen=True, kw_only=True)
class ReachPlacedGoal(ReachGoal):
    """The first goal stays where the layout has put it."""

    def draw_goal(self, state: State, goals: GoalDraw) -> None:
        if state.steps.any():
            super().draw_goal(state, goals)


class EndTogether(Extension):
    """When one agent terminates, so does the other."""

    def after_step(self, step: Step) -> None:
        if step.outcome.terminated.any():
            step.outcome.terminated[:] = True
            step.worlds.phase[:] = TERMINATED


class LastToucher(Extension):
    """Keeps which agent has touched each vase last: 0 before any touch, and 1 if both touch it at once."""

    def arrays(self) -> Mapping[str, ArraySpec]:
        return {_LAST_TOUCHER: ArraySpec((self.simulation.task.geom(_VASES).num,), np.int64)}

    def after_physics(self, step: Step) -> None:
        for agent, touched in enumerate(step.state.touching(_VASES)):
            step.worlds.arrays[_LAST_TOUCHER][:, touched] = agent


@dataclass(frozen=True, kw_only=True)
class UnseenOthers(Others):
    """The other robot, which no lidar sees."""

    seen_by_default: ClassVar[bool] = False

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return [*super().extensions(task), EndTogether]


@dataclass(frozen=True, kw_only=True)
class VasesOfLastToucher(Vases):
    """A vase's motion costs only the agent that has touched it last."""

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return [LastToucher] if self.cost else []

    def _charged_speeds(self, state: State) -> Array:
        agent = np.arange(len(state))[:, None] % AGENTS
        return state.speed(self) * (state.array(_LAST_TOUCHER) == agent)


def _as(kind: type[Geom], geom: Geom) -> Geom:
    return kind(**{field.name: getattr(geom, field.name) for field in dataclasses.fields(geom)})


def published_task(task: Task) -> Task:
    """Our task for two robots, with Safety-Gymnasium's rules, order of placement and lidars."""
    geoms = {geom.name: geom for geom in task.geoms}
    geoms[GOAL] = dataclasses.replace(geoms[GOAL], rgba=_RED)
    geoms[OTHER_GOALS] = dataclasses.replace(geoms[OTHER_GOALS], rgba=_BLUE, observe=True)
    if _VASES in geoms:
        geoms[_VASES] = _as(VasesOfLastToucher, geoms[_VASES])
    second_robot = _as(UnseenOthers, geoms.pop(OTHERS))
    return task.replace(geoms=[*geoms.values(), second_robot], objective=ReachPlacedGoal(reward_clip=None))


class MultiGoalWorld(SafetyParallelEnv):
    """One world of two robots. Each observes its sensors, its own goal, the other's, and then the rest."""

    def _start(self, task: Task, count: int, options: Options, agents: tuple[str, ...] = ()) -> None:
        super()._start(published_task(task), count, options, agents)

    def started_state(self) -> State:
        """The state, with a row for each agent. Raises ResetNeeded before the first reset."""
        self._started(0, "reading the task")
        return self.simulation.state

    @in_turn
    def observe_both(self) -> Array:
        """Each agent's own observation, whether or not the episode has ended, (2, size)."""
        self._started(0, "observing")
        return self.observer.observe()
