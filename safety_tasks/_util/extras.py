"""Modules that come only with one of the package's extras."""

import importlib
from typing import Any

from gymnasium.error import DependencyNotInstalled


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or raise an ImportError that says which extra `purpose` needs."""
    try:
        return importlib.import_module(module)
    except (ImportError, DependencyNotInstalled):
        advice = f"in a clone, pip install '.[{extra}]'"
        raise ImportError(f"{purpose} needs the '{extra}' extra: {advice}") from None
