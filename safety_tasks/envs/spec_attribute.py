"""The `spec` of an env, made to hold all that the env was made with."""

from typing import Any

from gymnasium.envs.registration import EnvSpec

from safety_tasks.catalogue.specs import TaskSpec
from safety_tasks.envs.options import NO_LIMIT


class SpecAttribute:
    """Turns the plain spec that `gym.make` gives an env into a `TaskSpec`."""

    def __get__(self, env: object, owner: object = None) -> EnvSpec | None:
        return None if env is None else vars(env).get("spec")

    def __set__(self, env: Any, spec: EnvSpec | None) -> None:
        if type(spec) is EnvSpec:
            spec = TaskSpec.like(spec)
            native = getattr(env, "native", env)
            if native.simulation.episode_steps == NO_LIMIT:  # `gym.make` leaves no trace of that keyword.
                spec.kwargs = spec.kwargs | {"max_episode_steps": -1}
        vars(env)["spec"] = spec
