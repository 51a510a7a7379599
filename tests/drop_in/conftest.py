import importlib
import sys

import gymnasium as gym
import pytest

import safety_tasks
from safety_tasks.adapters import registration


@pytest.fixture
def safety_gymnasium(monkeypatch):
    """The alias, for one test. Its modules, and the ids that the test registers, end with it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(registration, "_registered", set(registration._registered))
    specs = dict(gym.registry)
    safety_tasks.adapters.install_as_safety_gymnasium()
    yield importlib.import_module("safety_gymnasium")
    for name in [name for name in sys.modules if name.partition(".")[0] == "safety_gymnasium"]:
        del sys.modules[name]
    gym.registry.clear()
    gym.registry.update(specs)
