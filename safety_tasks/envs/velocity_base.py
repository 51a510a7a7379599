"""The parts of a Velocity batch, and what it offers because Gymnasium's lists of envs do."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from safety_tasks._util import Array, Threads, checks
from safety_tasks.catalogue.velocity import BatchSpec, makes_our_env
from safety_tasks.envs.base import Method
from safety_tasks.envs.records import KeepsRecords
from safety_tasks.velocity.env import make_velocity_env
from safety_tasks.velocity.single_envs import Maker, SingleEnvs
from safety_tasks.velocity.worlds import Stream, Worlds

_FOR_MAKE_ALONE = ("max_episode_steps", "disable_env_checker")


def whole_or_not_at_all(method: Method) -> Method:
    """Run a method of the batch in a transaction: if it raises, the worlds are as they were before."""

    @functools.wraps(method)
    def in_transaction(envs: "VelocityBase", /, *arguments: Any, **keywords: Any) -> Any:
        return envs.worlds.transaction(functools.partial(method, envs, *arguments, **keywords))

    return cast(Method, in_transaction)


def in_turn(method: Method) -> Method:
    """Run a method of the batch once no other thread is inside it."""

    @functools.wraps(method)
    def waiting(envs: "VelocityBase", /, *arguments: Any, **keywords: Any) -> Any:
        return envs.worlds.in_turn(functools.partial(method, envs, *arguments, **keywords))

    return cast(Method, waiting)


class VelocityBase(KeepsRecords, VectorEnv[Array, Array, Array]):
    """A batch is its `worlds`, and a single env for each of them that a program has asked for."""

    # As a `SyncVectorEnv` has them by default.
    copy = True
    observation_mode = "same"

    def __init__(self, make: Maker, num_envs: int, num_threads: int | None) -> None:
        self.num_envs = checks.count("num_envs", num_envs, minimum=1, maximum=2**24)
        self._make = make
        self._num_threads = num_threads
        self._compile()

    @property
    def undoable_physics(self) -> Worlds:
        """What our wrappers and adapters open their transactions on, as with a single env."""
        return self.worlds

    @property
    def spec(self) -> EnvSpec | None:
        """Set by `gym.make_vec`. The single envs are made from it."""
        return vars(self).get("spec")

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            if not makes_our_env(spec):
                problem = f"the native Velocity batch would ignore the entry point {spec.entry_point}"
                raise ValueError(f"{problem}: register {spec.id} without a vector_entry_point")
            self._make.spec = spec = BatchSpec.like(spec)
        vars(self)["spec"] = spec

    @property
    def margins(self) -> bool:
        """Whether `info` has the `margin`. `Avoid` turns it on."""
        return self.worlds.template.margins

    @margins.setter
    def margins(self, wanted: bool) -> None:
        self.worlds.template.margins = self._make.keywords["margins"] = checks.flag("margins", wanted)
        for env in self.worlds.single_envs.values():
            env.set_wrapper_attr("margins", wanted)

    @property
    def envs(self) -> SingleEnvs:
        """Each world's single env. One that is taken from here plays its world from then on, more slowly."""
        return self._envs

    @envs.setter
    def envs(self, envs: Sequence[gym.Env]) -> None:
        self._envs[:] = envs

    @property
    def env_fns(self) -> list[Callable[[], gym.Env]]:
        """For each world, a function that makes a new single env like its own."""
        return [self._make] * self.num_envs

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """The generator of each world."""
        return tuple(stream.generator for stream in self._streams())

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """The seed of each world."""
        return tuple(stream.seed for stream in self._streams())

    @in_turn
    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Call a method of each world's single env, and return the results.

        Args:
            name: It is looked up from the outermost wrapper inwards. What cannot be called is just read.
            *arguments: For the method.
            **keywords: For the method.
        """
        return tuple(self._envs.call(world, name, *arguments, **keywords) for world in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each world's single env.

        Args:
            name: As for `call`.
        """
        return self.call(name)

    @in_turn
    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each world's single env, which plays that world from then on.

        Args:
            name: It is looked up from the outermost wrapper inwards.
            values: A list or a tuple with one for each world; or anything else, for all.

        Raises:
            AttributeError: If the name is that of a keyword, which the env keeps under another.
        """
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise ValueError(f"values must have one for each of {self.num_envs} worlds, got {len(each)}")
        for world, value in enumerate(each):
            self._envs.set_attribute(world, name, value)

    def render(self) -> tuple[Any, ...]:
        """What each world's single env would draw. `render_frame(world)` draws just one."""
        return self.call("render")

    @in_turn
    def render_frame(self, world: int = 0, *, depth: bool = False) -> Array:
        """A picture of one world, in any render mode, with the camera and size that the env was made with.

        Args:
            world: Its index.
            depth: Give Gymnasium's `"depth_array"` instead of its `"rgb_array"`.

        Raises:
            ResetNeeded: If the world has never been reset.
        """
        return self._envs.frame(checks.count("world", world, maximum=self.num_envs - 1), depth)

    def close_extras(self, **kwargs: Any) -> None:
        """Stop the threads, and close the single envs. `close` calls it.

        Args:
            **kwargs: Those of `close`, which have no effect.
        """
        if hasattr(self, "_envs"):  # Gymnasium 1.2 also closes an env whose keywords were refused.
            self.worlds.in_turn(self._envs.close)
            self.worlds.in_turn(self.worlds.physics.release)

    @in_turn
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"worlds": self.worlds.contents(), "_envs": None}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        vars(self).update(pickled)
        self._compile()
        self.worlds.fill(pickled["worlds"])

    def _compile(self) -> None:
        keywords = {key: value for key, value in self._make.keywords.items() if key not in _FOR_MAKE_ALONE}
        template = make_velocity_env(**keywords)
        self.worlds = Worlds(keywords["robot"], template, self.num_envs, Threads(self._num_threads))
        self._envs = SingleEnvs(self.worlds, self._make)

    @in_turn
    def _streams(self) -> list[Stream]:
        self.worlds.gather()
        return self.worlds.streams.copy()
