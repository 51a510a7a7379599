"""Testing a builder against the contract."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.envs import SafetyVectorEnv, parallel_env
from safety_tasks.observations.observer import Observer
from safety_tasks.simulation import Worlds
from safety_tasks.tasks import Task
from safety_tasks.tasks.builders import ObservationBuilder, find_builder

_WORLDS, _ROUNDS, _STEPS_BETWEEN = 3, 10, 20


def check_observation_builder(builder: object, task: str | Task = "SafetyButton1-v0") -> None:
    """Raise ValueError or TypeError, naming the guarantee, if a builder breaks one in episodes of a task.

    `builder` is an instance, a class, a registered name or a `{"type", "params"}` block.
    """
    builder = find_builder(
        builder() if isinstance(builder, type) and issubclass(builder, ObservationBuilder) else builder
    )
    name = type(builder).__name__
    if isinstance(task, str) and task in MULTI_GOAL_IDS:
        parallel_env(task, 3, observations=builder).reset(seed=0)  # Coverage is checked at every call.
        task = parallel_env(task).task
    envs = SafetyVectorEnv(task, _WORLDS, observations=builder, num_threads=1)
    rng = np.random.default_rng(0)
    samples = []
    live, space = np.ones(_WORLDS, bool), envs.single_action_space
    for turn in range(_ROUNDS):
        if turn % 5 == 0:
            envs.simulation.reset(np.arange(_WORLDS), range(turn, turn + _WORLDS))
        worlds = envs.simulation.worlds.take(np.arange(_WORLDS))
        samples += [worlds.part(world) for world in range(_WORLDS)]
        if builder.batched:
            together = envs.observer.encoded(envs.observer.view(worlds))
            apart = np.concatenate([_observe(builder, envs.observer, each)[1] for each in samples[-_WORLDS:]])
            if not np.array_equal(together, apart) and np.array_equal(
                together, envs.observer.encoded(envs.observer.view(worlds))
            ):
                raise ValueError(
                    f"independence: {name} gives a world another observation in a batch than alone"
                )
        for action in rng.uniform(space.low, space.high, (1, _WORLDS, *space.shape)).repeat(
            _STEPS_BETWEEN, axis=0
        ):
            envs.simulation.step(action, live)

    results = [_observe(builder, envs.observer, sample) for sample in samples]
    for sample, (fields, flat) in reversed(list(zip(samples, results, strict=True))):
        if _structure(fields) != _structure(results[0][0]):
            raise ValueError(
                f"stable structure: {name}.build gave the fields {_structure(results[0][0])}, "
                f"and later {_structure(fields)}"
            )
        again = _observe(builder, envs.observer, sample)
        if repr(again[0]) != repr(fields) or not np.array_equal(again[1], flat):
            raise ValueError(
                f"determinism: {name} is not deterministic; it gave two results for the same state"
            )


def _observe(builder: ObservationBuilder, observer: Observer, world: Worlds) -> tuple[dict[str, Any], Array]:
    view = observer.view(world)
    fields, source = observer.fields(view), f"the result of {type(builder).__name__}.encode"
    plain = _plain(type(builder).__name__, fields)
    flat = numbers(
        source, builder.encode(fields, view), (1, observer.size) if view.batched else (observer.size,)
    )
    return plain, finite(source, flat).copy()


def _plain(builder: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return value.shape, value.tobytes()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(builder, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(builder, item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(
        f"plain data: {builder}.build may give numbers, text, arrays, lists and dicts, "
        f"not {checks.shown(value)}"
    )


def _structure(fields: dict[str, Any]) -> dict[str, object]:
    """Each field's shape. What a nested dict holds may vary, as when it lists what is in range."""
    return {
        key: value[0] if isinstance(value, tuple) else np.array(value, object).shape
        for key, value in fields.items()
    }
