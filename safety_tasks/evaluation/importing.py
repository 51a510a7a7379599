"""Importing a user's module, by its name or from its file."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from safety_tasks._util.users_code import PACKAGE, is_installed

# The files and packages that were asked for. They are the user's own even if they are installed.
_asked_for: set[Path] = set()


def import_users_module(name: str, context: str) -> ModuleType:
    """A module in the working folder or on the path, or a `.py` file. `context` opens any error's message."""
    file = Path(name).expanduser().resolve() if name.endswith(".py") else None
    if file and not file.is_file():
        raise ValueError(f"{context}: no such file")
    folder = str(file.parent if file else Path.cwd())
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        _asked_for.update([file] if file else _places_of(name.partition(".")[0]))
        return _from_file(file) if file else importlib.import_module(name)
    except Exception as error:
        raise ValueError(f"{context}: {type(error).__name__}: {error}") from error


def is_users_file(name: str) -> bool:
    """Whether a file that a traceback names is the user's own code."""
    if not os.path.isfile(name):  # Such as `<string>`, for the methods that a dataclass is given.
        return False
    file = Path(name).resolve()
    if file.is_relative_to(PACKAGE):
        return False
    return not is_installed(name) or any(file.is_relative_to(place) for place in _asked_for)


def _places_of(top_level_name: str) -> list[Path]:
    """The folders of a package, or the file of a module."""
    try:
        spec = importlib.util.find_spec(top_level_name)
    except ValueError:  # A module that was made by hand has the name.
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(folder).resolve() for folder in spec.submodule_search_locations]
    return [Path(spec.origin).resolve()] if spec.origin else []


def _from_file(file: Path) -> ModuleType:
    if _found_by_name(file):
        return importlib.import_module(file.stem)
    # Its name is taken, as when a/policy.py is compared with b/policy.py.
    name = f"_file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader  # noqa: PT018
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _found_by_name(file: Path) -> bool:
    """Whether a plain `import` of the file's stem would load this very file."""
    try:
        spec = None if "." in file.stem else importlib.util.find_spec(file.stem)
    except ValueError:  # A module that was made by hand has the name.
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == file)
