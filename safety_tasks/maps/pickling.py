"""Pickling a kind of obstacle, so that it reaches a worker that has never imported it."""

import contextlib
import importlib.util
import io
import pickle
import sys
from typing import Any

import cloudpickle

from safety_tasks.maps.factory import ObstacleFactory, key_of
from safety_tasks.maps.kinds import add_kind, known_kinds

_SETTINGS = (
    "name",
    "act_probability",
    "obstacle_weight",
    "observe",
    "color",
    "_token",
    "params",
    "obstacle_masks",
)


class _FunctionPickler(cloudpickle.Pickler):
    """Leaves out the functions of the factories that a function refers to, such as its own."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, ObstacleFactory):
            return _referred_to, (_settings(value),)
        return super().reducer_override(value)


def reduce_factory(factory: ObstacleFactory) -> tuple[Any, ...]:
    """A factory's `__reduce__`: by name if another process can import it, and otherwise with its code."""
    module = factory.__module__
    name = getattr(factory, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is factory:
        with contextlib.suppress(ValueError):  # A module that was made by hand has no spec.
            if importlib.util.find_spec(module):
                return _imported, (module, name)
    code = io.BytesIO()
    failure = ""
    try:
        _FunctionPickler(code).dump(factory.function)
    except (pickle.PicklingError, TypeError) as error:
        failure = str(error)  # Not yet an error: the env may never use the kind, or the worker may know it.
    return _arrived, (_settings(factory), code.getvalue(), failure)


def _settings(factory: ObstacleFactory) -> dict[str, Any]:
    return {key: getattr(factory, key) for key in _SETTINGS}


def _imported(module: str, name: str) -> ObstacleFactory:
    return getattr(importlib.import_module(module), name)


def _referred_to(settings: dict[str, Any]) -> ObstacleFactory:
    """Unpickle a factory that another's function mentions. Pickles name this function."""
    known, _ = known_kinds().get(key_of(settings["name"]), (None, 0))
    return known or ObstacleFactory(function=None, **settings)


def _arrived(settings: dict[str, Any], code: bytes, failure: str) -> ObstacleFactory:
    """Unpickle a factory that came with its code, or with the reason why that could not be pickled."""
    known, _ = known_kinds().get(key_of(settings["name"]), (None, 0))
    if known is not None and (failure or _settings(known)["_token"] == settings["_token"]):
        return known

    def refuse(env: object, ctx: object) -> bool:
        raise pickle.PicklingError(f"it could not be sent to this process ({failure}); define it in a module")

    factory = ObstacleFactory(function=refuse if failure else pickle.loads(code), **settings)
    # Known by name from now on, since the env's keywords may name it.
    return factory if known else add_kind(factory)
