"""Importing a user's module, by its name or from its file."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType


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
        return _from_file(file) if file else importlib.import_module(name)
    except Exception as error:
        raise ValueError(f"{context}: {type(error).__name__}: {error}") from error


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
