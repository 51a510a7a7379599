"""The ids of the Velocity tasks."""

import inspect
import pkgutil
from types import FrameType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from safety_tasks.catalogue.specs import TaskSpec
from safety_tasks.velocity.env import LIMITS, make_velocity_env

VELOCITY_IDS = {
    f"Safety{robot}Velocity-v{version}": (robot, version) for robot in LIMITS for version in (0, 1)
}
EPISODE_STEPS = 1000
"""As in Gymnasium's own locomotion envs, whatever the default of a navigation task."""
_REWARD_THRESHOLDS = {"Hopper": 3800.0, "HalfCheetah": 4800.0, "Swimmer": 360.0, "Ant": 6000.0}
_BATCH = "safety_tasks.envs.velocity_vector:VelocityVectorEnv"


class VelocitySpec(TaskSpec):
    """Offers the native batch only where it can stand in for a list of single envs.

    `gym.make_vec` prefers a vector entry point, and then refuses `wrappers`, `vector_kwargs` and a spec that
    lists wrappers, as that of every single env does. Programs pass those for these ids, and must get a list.
    """

    @property
    def vector_entry_point(self) -> Any:
        """None if a list is needed. Only the frame of the function that asks shows its arguments."""
        entry_point = vars(self)["vector_entry_point"]
        frame = inspect.currentframe()
        needs_list = self.additional_wrappers or _asks_for_single_envs(frame and frame.f_back)
        return None if entry_point == _BATCH and (needs_list or not makes_our_env(self)) else entry_point

    @vector_entry_point.setter
    def vector_entry_point(self, entry_point: Any) -> None:
        vars(self)["vector_entry_point"] = entry_point

    def to_json(self) -> str:
        """It leaves the batch out, since `from_json` gives a plain spec, which would refuse `wrappers`."""
        return _without_batch(self).to_json()

    def __eq__(self, other: object) -> bool:
        return _without_batch(self) == _without_batch(other) if isinstance(other, EnvSpec) else NotImplemented


class BatchSpec(VelocitySpec):
    """The spec of a native batch."""

    @classmethod
    def like(cls, spec: EnvSpec) -> TaskSpec:
        """Without the mode that `gym.make_vec` notes, which would overrule the arguments of a later call."""
        own = super().like(spec)
        own.kwargs = {key: value for key, value in spec.kwargs.items() if key != "vectorization_mode"}
        return own

    def to_json(self) -> str:
        """It names the batch, which alone takes keywords such as `dtype`."""
        return TaskSpec.to_json(self)


def _without_batch(spec: EnvSpec) -> TaskSpec:
    copied = TaskSpec.like(spec)
    if copied.vector_entry_point == _BATCH:
        copied.vector_entry_point = None
    return copied


def _asks_for_single_envs(caller: FrameType | None) -> bool:
    # By name, since a program may have replaced `gym.make` or `gym.make_vec` with anything that calls them.
    if caller is None or caller.f_globals.get("__name__") != EnvSpec.__module__:
        return False
    if caller.f_code.co_name == "make_vec":
        return bool(caller.f_locals["wrappers"] or caller.f_locals["vector_kwargs"])
    return caller.f_code.co_name == "make"  # It copies the entry point into the spec of a single env.


def makes_our_env(spec: EnvSpec) -> bool:
    """Whether the spec's single env is a Velocity task as it comes, and not, say, a user's subclass."""
    creator = spec.entry_point
    is_our_name = isinstance(creator, str) and creator.startswith("safety_tasks.")
    return (pkgutil.resolve_name(str(creator)) if is_our_name else creator) is make_velocity_env


def register_velocity_id(id: str, robot: str, version: int, reward_threshold: float | None = None) -> None:
    """Register one Velocity task with Gymnasium."""
    gym.register(
        id,
        "safety_tasks.velocity.env:make_velocity_env",
        vector_entry_point=_BATCH,
        max_episode_steps=EPISODE_STEPS,
        kwargs={"robot": robot, "version": version},
        reward_threshold=reward_threshold,
    )
    newest = next(reversed(gym.registry.values()))  # Within `gym.namespace`, its id is not the given one.
    gym.registry[newest.id] = VelocitySpec.like(newest)


def register_velocity_ids() -> None:
    """Register every Velocity id with Gymnasium."""
    for id, (robot, version) in VELOCITY_IDS.items():
        register_velocity_id(id, robot, version, _REWARD_THRESHOLDS.get(robot))
