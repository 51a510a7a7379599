"""Looking through a stack of wrappers."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv, VectorWrapper

from safety_tasks._util import checks
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.simulation import Simulation


def layers(env: Any) -> Iterator[Any]:
    """The env and all inside it, whether it is Gymnasium's or Stable-Baselines3's."""
    yield env
    fields = getattr(env, "__dict__", {})
    inner = [fields[name] for name in ("env", "venv") if fields.get(name) is not None]
    envs = fields.get("envs")
    if not inner and envs is not None:
        inner = list(envs) if isinstance(envs, list | tuple) else [envs]
    for each in inner:
        yield from layers(each)


def simulation_of(env: object, wrapper: str) -> Simulation:
    """The simulation inside a single or a native vector env. `wrapper` is who asks, for messages."""
    inner = getattr(env, "unwrapped", env)
    if isinstance(inner, GymnasiumBase):
        return inner.simulation
    if isinstance(inner, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        raise TypeError(
            f"{wrapper} takes a native vector env, not a {type(inner).__name__}; "
            f"to wrap each of its envs, pass wrappers=[{wrapper}] to gym.make_vec"
        )
    given = checks.shown(inner)
    raise TypeError(f"{wrapper} takes a navigation task from gymnasium.make or make_vec, got {given}")


class EitherWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """A wrapper whose constructor gives its vector form for a vector env."""

    _vector_form: type["VectorForm"]

    def __new__(cls, env: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(env, VectorEnv):
            return cls._vector_form(env, *arguments, **keywords)
        return super().__new__(cls)

    @property
    def ctrl_action_dim(self) -> int:
        """How many of the actions are the control's, if `Adversarial` is inside."""
        return int(self.env.get_wrapper_attr("ctrl_action_dim"))


class VectorForm(VectorWrapper):
    """What an `EitherWrapper` gives for a vector env."""

    @property
    def ctrl_action_dim(self) -> int:
        """How many of the actions are the control's, if `Adversarial` is inside."""
        for layer in layers(self.env):
            if isinstance(layer, VectorForm):
                return layer.ctrl_action_dim
        raise AttributeError("only Adversarial gives an env a ctrl_action_dim")
