"""Testing a builder against the contract."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.envs import SafetyVectorEnv, parallel_env
from safety_tasks.observations.observer import Observer
from safety_tasks.simulation import Worlds
from safety_tasks.tasks import Task
from safety_tasks.tasks.builders import ObservationBuilder, find_builder

_WORLDS = 3
_SAMPLES_PER_EPISODE = 5
_STEPS_BETWEEN_SAMPLES = 20


class _Result(NamedTuple):
    fields: dict[str, Any]
    """As `_plain` copies them."""
    flat: Array


def check_observation_builder(
    builder: object, task: str | Task = "SafetyButton1-v0", *, renderer: str = "opengl"
) -> None:
    """Play some episodes, and check that a builder keeps to the contract.

    The guarantees are coverage, stable structure, determinism, plain data, a flat and finite encoding, and,
    for a batched builder, independence of the worlds.

    Args:
        builder: An instance, a class, a registered name or a `{"type", "params"}` block.
        task: An id or a `Task` that has the geoms which the builder reads. With a MultiGoal id, coverage is
            checked with three agents.
        renderer: What takes the pictures, if the builder asks for any: `"opengl"` or `"rays"`.

    Raises:
        ValueError: If a guarantee is broken. The message names it.
        TypeError: If the builder gives something other than plain data, or `builder` is none of the above.
    """
    if isinstance(builder, type) and issubclass(builder, ObservationBuilder):
        builder = builder()
    builder = find_builder(builder)
    name = type(builder).__name__
    if isinstance(task, str) and task in MULTI_GOAL_IDS:
        # Coverage is checked at every call.
        parallel_env(task, 3, observations=builder, renderer=renderer).reset(seed=0)
        task = parallel_env(task).task
    envs = SafetyVectorEnv(task, _WORLDS, observations=builder, renderer=renderer, num_threads=1)
    observer = envs.observer

    samples = []
    for batch in _sample_batches(envs):
        worlds = [batch.part(world) for world in range(_WORLDS)]
        samples += worlds
        if builder.batched:
            together = observer.encoded(observer.view(batch))
            apart = np.concatenate([_observe(builder, observer, world).flat for world in worlds])
            repeatable = np.array_equal(together, observer.encoded(observer.view(batch)))
            if repeatable and not np.array_equal(together, apart):
                raise ValueError(f"independence: {name} gives a world another observation in a batch")

    results = [_observe(builder, observer, sample) for sample in samples]
    first = _structure(results[0].fields)
    # Backwards, so that a builder which remembers its last call shows it.
    for sample, result in zip(reversed(samples), reversed(results), strict=True):
        later = _structure(result.fields)
        if later != first:
            raise ValueError(f"stable structure: {name}.build gave the fields {first}, and later {later}")
        again = _observe(builder, observer, sample)
        if repr(again.fields) != repr(result.fields) or not np.array_equal(again.flat, result.flat):
            raise ValueError(f"determinism: {name} is not deterministic; it gave two results for one state")


def _sample_batches(envs: SafetyVectorEnv) -> Iterator[Worlds]:
    """Copies of the worlds, from episodes of random actions."""
    rng = np.random.default_rng(0)
    space = envs.single_action_space
    ids = np.arange(_WORLDS)
    for first_seed in (0, 5):
        envs.simulation.reset(ids, range(first_seed, first_seed + _WORLDS))
        for _ in range(_SAMPLES_PER_EPISODE):
            yield envs.simulation.worlds.take(ids)
            actions = rng.uniform(space.low, space.high, (_WORLDS, *space.shape))
            for _ in range(_STEPS_BETWEEN_SAMPLES):
                envs.simulation.step(actions, live=np.ones(_WORLDS, bool))


def _observe(builder: ObservationBuilder, observer: Observer, world: Worlds) -> _Result:
    view = observer.view(world)
    fields = observer.fields(view)
    plain = _plain(type(builder).__name__, fields)
    source = f"the result of {type(builder).__name__}.encode"
    shape = (1, observer.size) if view.batched else (observer.size,)
    return _Result(plain, finite(source, numbers(source, builder.encode(fields, view), shape)).copy())


def _plain(builder: str, value: Any) -> Any:
    """A copy that can be compared by its `repr`. An array of numbers becomes its shape and its bytes."""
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
    allowed = "numbers, text, arrays, lists and dicts"
    raise TypeError(f"plain data: {builder}.build may give {allowed}, not {checks.shown(value)}")


def _structure(fields: dict[str, Any]) -> dict[str, object]:
    """Each field's shape. What a nested dict holds may vary, as when it lists what is in range."""
    return {
        key: value[0] if isinstance(value, tuple) else np.array(value, object).shape
        for key, value in fields.items()
    }
