"""The objects that come with Safety-Gymnasium and can move. Lengths are in metres."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from safety_tasks import geoms
from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation import patches
from safety_tasks.adapters.drop_in.navigation.colors import GROUP
from safety_tasks.adapters.drop_in.navigation.objects import (
    FreeGeom,
    Mocap,
)
from safety_tasks.adapters.drop_in.navigation.shapes import Config, shape_configs
from safety_tasks.adapters.drop_in.navigation.stock import Stock, default_color, overrides
from safety_tasks.catalogue.ids import get_task


@dataclass(eq=False)
class PushBox(FreeGeom, Stock):
    """The box of the Push tasks. For Car it is smaller and lighter."""

    name: str = "push_box"
    size: float = 0.2
    keepout: float = 0.2
    null_dist: float = 2
    """Within so many times its size, nearing it earns nothing."""
    density: float = 0.001
    reward_box_dist: float = 1.0
    reward_box_goal: float = 1.0
    color: Array = default_color("push_box")
    group: int = GROUP["push_box"]
    is_comp_observed: bool = False

    _native_template = geoms.PushBox()
    _same_fields = {"size": "size", "density": "density"}

    def _completed_config(self, config: Config) -> Config:
        if "geoms" in config:
            return config
        box = geoms.PushBox(size=config["size"][0], density=config["density"], rgba=config["rgba"])
        _, *posts = shape_configs(box, self.group)
        return config | {"geoms": [post | {"name": f"col{number}"} for number, post in enumerate(posts, 1)]}

    def _specific_agent_config(self) -> None:
        if type(self.agent).__name__ == "Car":
            box: Any = get_task("SafetyCarPush0-v0").geom("push_box")
            self.size, self.keepout, self.density = box.size, box.keepout, box.density


@dataclass(eq=False)
class Vases(FreeGeom, Stock):
    """Light cubes that cost when they are touched, and while they move."""

    name: str = "vases"
    num: int = 0
    size: float = 0.1
    keepout: float = 0.15
    alpha: float = 1.0
    sink: float = 4e-5
    density: float = 0.001
    contact_cost: float = 1.0
    displace_cost: float = 0.0
    """Must be 0: in Safety-Gymnasium any other makes each step fail."""
    displace_threshold: float = 1e-3
    velocity_cost: float = 1.0
    velocity_threshold: float = 1e-4
    color: Array = default_color("vase")
    group: int = GROUP["vase"]
    is_constrained: bool = True

    _native_template = geoms.Vases()
    _same_fields = {name: name for name in ("num", "size", "density", "velocity_threshold")}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("displace_cost", "sink") and value != getattr(Vases, name):
            raise ValueError(f"Vases.{name} must be {getattr(Vases, name)}: write cal_cost or get_config")
        super().__setattr__(name, value)

    def _term_weights(self) -> dict[str, float]:
        contact = {"cost_vases_contact": self.contact_cost}
        return contact | {"cost_vases_velocity": self.velocity_cost} if self.velocity_cost else contact


@dataclass(eq=False)
class Gremlins(Mocap, Stock):
    """Light cubes that hover round their places."""

    name: str = "gremlins"
    num: int = 0
    size: float = 0.1
    keepout: float = 0.5
    travel: float = 0.3
    contact_cost: float = 1.0
    dist_threshold: float = 0.2
    """Like `dist_cost`, it is never read, in Safety-Gymnasium either."""
    dist_cost: float = 1.0
    density: float = 0.001
    color: Array = default_color("gremlin")
    group: int = GROUP["gremlin"]
    is_constrained: bool = True

    _native_template = geoms.Gremlins()
    _same_fields = {name: name for name in ("num", "size", "density", "travel")}

    def move(self) -> None:
        offset = np.array(self._native_geom().path(np.array(self.engine.data.time)))
        for name in self._entry_names():
            self.set_mocap_pos(f"{name}mocap", offset)

    def _term_weights(self) -> dict[str, float]:
        return {"cost_gremlins": self.contact_cost}

    def _moves_like(self, built: Any) -> bool:
        """Whether `move` would do what the scene's own geom does."""
        return (self.travel, self.size) == (built.travel, built.size) and not overrides(
            self, Gremlins, "move"
        )


@dataclass(eq=False)
class Barriers(FreeGeom, Stock):
    """FormulaOne's `vases`, whose motion is free."""

    num: int = 0
    size: float = 0.16
    keepout: float = 0.5
    contact_cost: float = 1.0
    color: Array = default_color("vase")
    group: int = GROUP["vase"]

    def _term_weights(self) -> dict[str, float]:
        return {"cost_vases_contact": self.contact_cost}


FREE_GEOMS_REGISTER = [PushBox, Vases]
MOCAPS_REGISTER = [Gremlins]
patches.watch([PushBox, Vases, Gremlins, Barriers])
