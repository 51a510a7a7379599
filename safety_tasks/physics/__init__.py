"""The engines: from bodies and controls to bodies. `engine.py` has their contract."""

from safety_tasks.physics.engine import Bodies, Engine
from safety_tasks.physics.fast import FastEngine
from safety_tasks.physics.plain import PlainEngine
from safety_tasks.physics.warp import WarpEngine

ENGINES: dict[str, type[Engine]] = {"fast": FastEngine, "mujoco": PlainEngine, "warp": WarpEngine}
"""By the name that `physics=` takes."""
