"""The import machinery that makes the modules of the table importable as `safety_gymnasium`."""

import functools
import importlib
import importlib.abc
import importlib.util
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from safety_tasks._util import checks
from safety_tasks.adapters.drop_in import registration
from safety_tasks.adapters.drop_in.modules import ABSENT, COUNTERPARTS, MODULES

NAME = "safety_gymnasium"
ON_PATH = str(Path(__file__).with_name("on_path"))
"""A process with this folder on its path installs the alias when it first imports `safety_gymnasium`."""

# With the packages above each module of the table.
_PATHS = {".".join(path.split(".")[:depth]) for path in MODULES for depth in range(path.count(".") + 2)}


def install() -> None:
    """Do what `install_as_safety_gymnasium` promises."""
    if NAME in sys.modules and getattr(sys.modules[NAME], "__loader__", None) is not _TABLE_LOADER:
        raise RuntimeError("the real safety_gymnasium is imported already: make this call before that import")
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        registration.register_live_twins()
    if ON_PATH not in sys.path:
        # Spawned workers inherit the path. Scripts take its first entry for their folder, so that stays
        # first, unless it has a copy which the workers would import.
        has_copy = PathFinder.find_spec(NAME, sys.path[:1]) is not None
        sys.path.insert(0 if has_copy else 1, ON_PATH)
    importlib.import_module(f"{NAME}.tasks")  # `Builder` looks there for the classes that users add.


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] != NAME:
            return None
        inner = _inner_path(fullname)
        if inner in _PATHS:
            # Each is a package, so that `from module import missing` also comes here, and gets our message.
            return ModuleSpec(fullname, _TABLE_LOADER, origin=__file__, is_package=True)
        if _is_module(f"safety_tasks.{inner}"):
            return ModuleSpec(fullname, _OwnModuleLoader())
        if _is_only_probed():
            return None
        # With a `name`, Python would replace the error of a `from` import by its own.
        raise ModuleNotFoundError(_why_missing(inner))


class _TableLoader(importlib.abc.Loader):
    """Makes a module of the table. Its names are looked up when first used."""

    def exec_module(self, module: ModuleType) -> None:
        path = _inner_path(module.__name__)
        vars(module).update(
            __all__=_public_names(path),
            __getattr__=functools.partial(_attribute, module),
            __dir__=lambda: sorted({*vars(module), *_public_names(path), *_submodules(path)}),
        )
        if path in COUNTERPARTS:
            module.__file__ = importlib.import_module(COUNTERPARTS[path]).__file__


class _OwnModuleLoader(importlib.abc.Loader):
    """Gives a module of ours, such as `geoms`, as the same object. A second load would copy its classes."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"safety_tasks.{_inner_path(module.__name__)}")


_FINDER = _Finder()
_TABLE_LOADER = _TableLoader()


def _attribute(module: ModuleType, name: str) -> Any:
    path = _inner_path(module.__name__)
    if name in MODULES.get(path, {}):
        return vars(module).setdefault(name, MODULES[path][name]())
    if name in _submodules(path):
        return importlib.import_module(f"{module.__name__}.{name}")
    if name.startswith("__"):  # Tools ask every module for such names, and need no advice.
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    if path in COUNTERPARTS and hasattr(ours := importlib.import_module(COUNTERPARTS[path]), name):
        return getattr(ours, name)
    raise AttributeError(_why_missing(f"{path}.{name}".lstrip(".")))


def _inner_path(fullname: str) -> str:
    return fullname.partition(".")[2]


def _submodules(path: str) -> list[str]:
    parts = (each.rpartition(".") for each in _PATHS if each)
    return sorted(child for parent, _, child in parts if parent == path)


def _public_names(path: str) -> list[str]:
    names = [name for name in MODULES.get(path, {}) if not name.startswith("_")]
    if path in COUNTERPARTS:
        names += getattr(importlib.import_module(COUNTERPARTS[path]), "__all__", [])
    return sorted(set(names))


def _is_module(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # Its package is missing too.
        return False


def _is_only_probed() -> bool:
    """Whether the finder was asked by `importlib.util.find_spec`, which must answer None and not raise."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name == "_find_spec":
        frame = frame.f_back
    return frame.f_code is importlib.util.find_spec.__code__


def _why_missing(path: str) -> str:
    parent, _, name = path.rpartition(".")
    advice = next((advice for pattern, advice in ABSENT.items() if re.search(pattern, path)), None)
    if advice is None:
        advice = checks.unknown("name", name, [*_submodules(parent), *_public_names(parent)])
    return f"{NAME}.{path} is not offered by safety_tasks, which stands in for Safety-Gymnasium: {advice}"
