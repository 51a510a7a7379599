"""The one table of released names that now live elsewhere.

Programs import them, and pickles, task files and Gymnasium specs spell them out, so no row is ever removed.
"""

import importlib
import importlib.machinery
import importlib.util
import sys

# For each released module: the module that each of its names has gone to. "*" is the module as a whole.
MOVED: dict[str, dict[str, str]] = {
    "adapters": {"Builder": "adapters.builder"},
    "adapters.absent": {"make_ma": "adapters.multi_agent"},
    "adapters.registration": {"_SixValueVelocity": "adapters.velocity:SixValueVelocity"},
    "adapters.vector": {"_Parcel": "adapters.vector.lists:_ResultsInInfo"},
    "envs.core": {"Core": "envs.base:Recipe"},
    "envs.velocity": {"*": "velocity.env"},
    "geoms": {"MazeWalls": "mazes", "Patches": "mazes", "Subgoal": "mazes", "check_geom": "checkers"},
    "geoms.check": {"*": "checkers.geoms"},
    "geoms.maze": {"*": "mazes.geoms"},
    "geoms.patches": {"*": "mazes.geoms"},
    "geoms.teammates": {"*": "teams.geoms"},
    "maps.behaviors": {"*": "mazes.built_in_obstacles"},
    "maps.step_context": {"*": "mazes.step_context"},
    "maps.travel": {"*": "maps.pickling"},
    "margins.stack": {
        "EitherWrapper": "wrapper_base.either",
        "VectorForm": "wrapper_base.either",
        "_blank_vector_form": "wrapper_base.either",
        "layers": "wrapper_base.either",
    },
    "observations": {"check_observation_builder": "checkers"},
    "observations.base": {"*": "tasks.builders"},
    "observations.check": {"*": "checkers.builders"},
    "observations.registry": {"*": "tasks.builders"},
    "simulation.road": {"*": "mazes.state"},
    "tasks": {"FollowRoad": "mazes"},
    "tasks.catalogue": {"*": "catalogue.levels"},
    "tasks.files": {"load_task": "catalogue.ids"},
    "tasks.objectives": {"FollowRoad": "mazes"},
    "tasks.registry": {"*": "catalogue.ids"},
}

_PREFIX = "safety_tasks."


def install() -> None:
    """Make every name in the table importable."""
    for old, names in MOVED.items():
        if "*" in names:
            module = importlib.import_module(_PREFIX + names["*"])
        elif importlib.util.find_spec(_PREFIX + old):
            module = importlib.import_module(_PREFIX + old)
        else:
            module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(_PREFIX + old, None))
        parent, _, child = (_PREFIX + old).rpartition(".")
        sys.modules[_PREFIX + old] = vars(sys.modules[parent])[child] = module
        for name in sorted(names.keys() - {"*"}):
            home, _, new_name = names[name].partition(":")
            setattr(module, name, getattr(importlib.import_module(_PREFIX + home), new_name or name))
            getattr(module, "__all__", []).append(name)
