"""Safety-Gymnasium's twelve Velocity classes: Gymnasium's v4 robots, with six-value steps."""

import copy
import dataclasses
from types import SimpleNamespace
from typing import Any, ClassVar

import gymnasium as gym

from safety_tasks._util import checks, import_extra
from safety_tasks.adapters import registration
from safety_tasks.adapters.wrappers import SafeTimeLimit
from safety_tasks.envs.options import NO_LIMIT
from safety_tasks.velocity.env import LIMITS, copy_physics, cost_of, speed_of

_robots = import_extra("safety_tasks.velocity.robots", "velocity", "a Velocity task")

_COMPILED = ("model", "data", "mujoco_renderer", "undoable_physics")


class SixValueLocomotion(_robots.Locomotion):  # type: ignore[name-defined]
    """Charges 1 for each step faster than `_velocity_threshold`, in m/s, which may be set at any time.

    Args:
        **keywords: Those of Gymnasium's v4 env.
    """

    _published_threshold: ClassVar[float]
    _threshold_is_planar: bool

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._locomotion_keywords = keywords
        self._velocity_threshold = self._published_threshold
        self.model.light_castshadow[:1] = False

    def step(self, action: Any) -> Any:
        """Advance by one step.

        Args:
            action: One number for each motor.

        Returns:
            `(obs, reward, cost, terminated, truncated, info)`.
        """
        return self.undoable_physics.transaction(self._step_with_cost, action)

    def _step_with_cost(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = super().step(action)
        cost = cost_of(speed_of(info, planar=self._threshold_is_planar), self._velocity_threshold)
        return observation, reward, float(cost), terminated, truncated, info

    # Gymnasium would call a subclass's constructor with the robot's arguments, and forget the episode.
    def __getstate__(self) -> tuple[Any, ...]:
        attributes = {name: value for name, value in vars(self).items() if name not in _COMPILED}
        return attributes, self.undoable_physics.in_turn(copy.copy, self.data)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        attributes, data = state
        SixValueLocomotion.__init__(self, **attributes["_locomotion_keywords"])
        self.__dict__.update(attributes)
        copy_physics(data, self)


def _classes_of(version: int) -> SimpleNamespace:
    classes = {}
    for robot, limits in LIMITS.items():
        name = f"Safety{robot}VelocityEnv"
        threshold, planar = limits[version]
        members = {
            "__doc__": f"The env of Safety{robot}Velocity-v{version}. See `SixValueLocomotion`.",
            "__module__": __name__,
            "__qualname__": f"V{version}.{name}",  # Where pickle finds it.
            "_published_threshold": threshold,
            "_threshold_is_planar": planar,
        }
        classes[name] = type(name, (SixValueLocomotion, getattr(_robots, f"{robot}Env")), members)
    return SimpleNamespace(**classes)


V0, V1 = _classes_of(0), _classes_of(1)
"""The classes of each version, such as `V1.SafetyAntVelocityEnv`."""


def _of_robot(name: str) -> property:
    return property(
        lambda wrapper: getattr(wrapper.unwrapped, name),
        lambda wrapper, value: setattr(wrapper.unwrapped, name, value),
    )


class VelocityTimeLimit(SafeTimeLimit):
    """The outermost wrapper. It also has the two settings of the env from `safety_tasks.make`."""

    has_six_values = True
    """The margin wrappers refuse it by this."""

    limit = _of_robot("_velocity_threshold")
    planar = _of_robot("_threshold_is_planar")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:  # type: ignore[override]
        if options:
            checks.warn_unused(f"options={checks.shown(options)}", "a Velocity task's reset takes none")
        return super().reset(seed=seed, options=options)


def make_velocity(id: str, limit: int | None, **keywords: Any) -> gym.Env:
    """What the alias's `make` gives for a Velocity id.

    Args:
        id: Such as `"SafetyAntVelocity-v1"`.
        limit: The length of an episode. None gives the id's, and -1 no limit.
        **keywords: Those of Gymnasium's v4 env. With `margins`, the env is that of `safety_tasks.make`.
    """
    spec = gym.spec(id)
    keywords = spec.kwargs | keywords
    if "margins" in keywords or not registration.has_velocity_batch(id):
        return registration.make(id, limit, **keywords)
    own = dict(keywords)
    classes = (V0, V1)[own.pop("version")]
    env = getattr(classes, f"Safety{own.pop('robot')}VelocityEnv")(**own)
    limit = spec.max_episode_steps if limit is None else limit
    steps = None if limit == -1 else limit
    env.spec = dataclasses.replace(spec, kwargs=keywords, max_episode_steps=steps)
    return VelocityTimeLimit(gym.wrappers.OrderEnforcing(env), NO_LIMIT if steps is None else steps)
