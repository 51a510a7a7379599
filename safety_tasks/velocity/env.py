"""The Velocity tasks: Gymnasium's own locomotion environments, with a cost for going too fast."""

import copy
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import checks, import_extra
from safety_tasks._util.transactional import Transactional
from safety_tasks.simulation.extensions.margins import SAFETY

# For each robot and version: the speed limit, and whether it holds for planar speed or only along x.
LIMITS = {
    "Hopper": ((0.37315, False), (0.7402, False)),
    "HalfCheetah": ((2.8795, False), (3.2096, False)),
    "Walker2d": ((1.7075, False), (2.3415, False)),
    "Swimmer": ((0.04845, True), (0.2282, False)),
    "Ant": ((2.5745, True), (2.6222, True)),
    "Humanoid": ((2.3475, True), (1.4149, True)),
}
_THRESHOLD = "_velocity_threshold"


def speed_of(info: Mapping[str, Any], *, planar: bool, backwards_too: bool = False) -> Any:
    """The speed that a limit holds for, in m/s.

    Args:
        info: Of a step, with numbers, or with the arrays of a batch.
        planar: Whether it is the speed in the plane, or the velocity along x.
        backwards_too: Whether the velocity along x counts without its sign.
    """
    if planar:
        return np.hypot(info["x_velocity"], info["y_velocity"])
    return abs(info["x_velocity"]) if backwards_too else info["x_velocity"]


def cost_of(speed: Any, limit: float) -> Any:
    """1 for a speed above the limit, and otherwise 0."""
    return 1.0 * (speed > limit)


class VelocityCost(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds `info["cost"]`: 1 in a step whose speed is above the limit, and otherwise 0.

    Args:
        env: A locomotion environment whose `info` has the velocity.
        limit: In m/s.
        planar: Whether the limit holds for the speed in the plane, or only for the velocity along x.
    """

    # A stored spec lists its wrappers by module, and Gymnasium refuses it if the env's own differ.
    __module__ = "safety_tasks.envs.velocity"

    def __init__(self, env: gym.Env, limit: float, planar: bool) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, limit=limit, planar=planar)
        super().__init__(env)
        self.limit = limit
        self.planar = planar
        self.margins = False
        """Whether `info` has the `margin` too: the limit less the speed, in m/s."""
        self.ends_on_breach = False
        """Whether a step above the limit terminates the episode, as it does inside `Avoid`."""

    @property
    def limit(self) -> float:
        """In m/s. The env inside keeps it, under the name that Safety-Gymnasium's scripts write to."""
        return getattr(self.env, _THRESHOLD)

    @limit.setter
    def limit(self, limit: float) -> None:
        setattr(self.env, _THRESHOLD, limit)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            checks.warn_unused(f"options={checks.shown(options)}", "a Velocity task's reset takes none")
        return self._transaction(self._reset, seed, options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        return self._transaction(self._step, action)

    def info_of_reset(self) -> dict[str, Any]:
        """What it adds to the `info` of a reset. No step has been made, so the speed counts as 0."""
        return {"cost": 0.0} | self._margin_info(0.0)

    def info_of_step(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """What it adds to the `info` of a step, whether that has numbers, or arrays of a batch."""
        speed = speed_of(info, planar=self.planar)
        return {"cost": cost_of(speed, self.limit)} | self._margin_info(speed)

    def _margin_info(self, speed: Any) -> dict[str, Any]:
        # As in Circle and Run, there is no goal to meet. Reachability learners read the key all the same.
        return {SAFETY: self.limit - speed, "goal_met": False} if self.margins else {}

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | self.info_of_reset()

    def _step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info | self.info_of_step(info)
        info["cost"] = float(info["cost"])
        terminated = terminated or (self.ends_on_breach and info["cost"] > 0)
        return observation, reward, terminated, truncated, info

    @property
    def _transaction(self) -> Callable[..., Any]:
        """That of the env inside, if it is one of ours."""
        physics = getattr(self.env, "undoable_physics", None)
        return physics.transaction if isinstance(physics, Transactional) else operator.call

    def __getstate__(self) -> tuple[Any, ...]:
        return self._transaction(self._copied_state)

    def _copied_state(self) -> tuple[Any, ...]:
        # The environment inside pickles only its arguments. Its data brings the model along.
        inner: Any = self.unwrapped
        generator = copy.deepcopy(inner.np_random)
        settings = {name: copy.copy(value) for name, value in vars(inner).items() if _is_numeric(value)}
        return vars(self) | {"limit": self.limit}, settings, copy.copy(inner.data), generator, inner.spec

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.margins = self.ends_on_breach = False  # For older pickles.
        vars(self).update(state[0])
        kind = type(self.env)
        is_from_our_id = make_velocity_env.__name__ in str(getattr(state[-1], "entry_point", ""))
        if is_from_our_id and kind.__module__.startswith("gymnasium."):  # As in older pickles.
            ours = object.__new__(_env_class(kind.__name__))
            ours.__setstate__(self.env.__getstate__())
            self.env = ours
        inner: Any = self.unwrapped
        _, settings, data, inner.np_random, inner.spec = state
        if isinstance(settings, dict):  # Older pickles have none.
            vars(inner).update(settings)
        self.limit = vars(self).pop("limit")
        copy_physics(data, inner)


def _is_numeric(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_numeric, value))
    return isinstance(value, numbers.Number) or (isinstance(value, np.ndarray) and value.dtype != object)


def copy_physics(data: mujoco.MjData, env: Any) -> None:
    """Give an env the state of this data, and the numbers of the data's model."""
    _copy_model(data.model, env.model)
    mujoco.mj_copyData(env.data, env.model, data)


def _copy_model(source: mujoco.MjModel, target: mujoco.MjModel) -> None:
    """In place, since an env's data and renderer hold on to its model."""
    for field in mujoco.batch.MODEL_FIELDS:
        owner = target.opt if field.startswith("opt.") else target
        setattr(owner, field.removeprefix("opt."), operator.attrgetter(field)(source))
    target.stat.meaninertia = source.stat.meaninertia  # The solver's tolerance is scaled by it.


def _env_class(name: str) -> Any:
    return getattr(import_extra("safety_tasks.velocity.robots", "velocity", "a Velocity task"), name)


def make_velocity_env(robot: str, version: int, *, margins: bool = False, **keywords: Any) -> VelocityCost:
    """The entry point of the Velocity ids.

    Args:
        robot: A key of `LIMITS`.
        version: The id's version, 0 or 1, which chooses the limit.
        margins: Whether `info` has the `margin` too: the limit less the speed, in m/s.
        **keywords: Those of Gymnasium's own environment.

    Raises:
        ImportError: The `velocity` extra is not installed.
    """
    env = VelocityCost(_env_class(f"{robot}Env")(**keywords), *LIMITS[robot][version])
    env.margins = checks.flag("margins", margins)
    return env


# `gym.make` collects the frames of a mode such as "rgb_array_list" only if the entry point lists its modes.
vars(make_velocity_env)["metadata"] = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]}
