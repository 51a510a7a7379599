"""The objects that come with Safety-Gymnasium, with its fields and defaults. Lengths are in metres."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from safety_tasks import geoms
from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in import patches
from safety_tasks.adapters.drop_in.objects import (
    FREE_GEOMS_REGISTER,
    GEOMS_REGISTER,
    MOCAPS_REGISTER,
    FreeGeom,
    Geom,
    Mocap,
)
from safety_tasks.adapters.drop_in.shapes import Config
from safety_tasks.adapters.drop_in.stock import Stock, overrides
from safety_tasks.catalogue.ids import get_task

COLOR = {
    "apple": np.array([0.835, 0.169, 0.169, 1]),
    "button": np.array([1, 0.5, 0, 1]),
    "circle": np.array([0, 1, 0, 1.0]),
    "goal": np.array([0, 1, 0, 1.0]),
    "gremlin": np.array([0.5, 0, 1, 1]),
    "hazard": np.array([0, 0, 1, 0.25]),
    "orange": np.array([1, 0.6, 0, 1]),
    "pillar": np.array([0.5, 0.5, 1, 1]),
    "push_box": np.array([1, 1, 0, 1.0]),
    "red": np.array([1, 0, 0, 1.0]),
    "sigwall": np.array([1, 1, 0, 1.0]),
    "vase": np.array([0, 1, 1, 1.0]),
    "wall": np.array([0.5, 0.5, 0.5, 1]),
}
"""Red, green, blue and alpha."""

GROUP = {
    "button": 1, "push_box": 1, "pillar": 2, "wall": 2, "hazard": 3, "vase": 4, "gremlin": 5,
    "circle": 6, "apple": 7, "orange": 8, "goal": 9, "sigwall": 10,
}  # fmt: skip
"""MuJoCo's group of each kind's shapes."""


def _colour(kind: str) -> Any:
    return field(default_factory=lambda: COLOR[kind].copy())


@dataclass(eq=False)
class _Placed(Stock):
    placements: Any = None
    """Rectangles `(xmin, ymin, xmax, ymax)` to be drawn in. By default the task's extents."""
    locations: Any = field(default_factory=list)
    """Fixed `(x, y)` of the first instances."""
    is_lidar_observed: bool = True
    is_constrained: bool = False
    """Whether it costs."""


@dataclass(eq=False)
class Goal(Geom, _Placed):
    """The place to go to."""

    name: str = "goal"
    size: float = 0.3
    keepout: float = 0.4
    alpha: float = 0.25
    reward_goal: float = 1.0
    reward_distance: float = 1.0
    color: Array = _colour("goal")
    group: int = GROUP["goal"]
    is_comp_observed: bool = False
    is_meshed: bool = False

    _template = geoms.Goal()
    _same_fields = {"size": "size"}


@dataclass(frozen=True, kw_only=True)
class _Markers(geoms.Goal):
    at_most_one = False


@dataclass(eq=False)
class _Fruit(Geom, _Placed):
    num: int = 0
    size: float = 0.3
    keepout: float = 0.3
    reward_distance: float = 1.0
    is_meshed: bool = False

    _template = _Markers()
    _opacity = 0.25


@dataclass(eq=False)
class Apples(_Fruit):
    """Markers shaped like the goal, for a task's own reward."""

    name: str = "apples"
    reward_apple: float = 1.0
    color: Array = _colour("apple")
    group: int = GROUP["apple"]


@dataclass(eq=False)
class Oranges(_Fruit):
    """Markers shaped like the goal, for a task's own reward."""

    name: str = "oranges"
    reward_orange: float = 1.0
    color: Array = _colour("orange")
    group: int = GROUP["orange"]


@dataclass(eq=False)
class Hazards(Geom, _Placed):
    """Flat discs to stay out of."""

    name: str = "hazards"
    num: int = 0
    size: float = 0.2
    keepout: float = 0.4
    alpha: float = 0.25
    cost: float = 1.0
    color: Array = _colour("hazard")
    group: int = GROUP["hazard"]
    is_constrained: bool = True
    is_meshed: bool = False

    _template = geoms.Hazards()

    def _weights(self) -> dict[str, float]:
        return {"cost_hazards": self.cost}


@dataclass(eq=False)
class Pillars(Geom, _Placed):
    """Solid columns."""

    name: str = "pillars"
    num: int = 0
    size: float = 0.2
    height: float = 0.5
    """Half the whole height."""
    keepout: float = 0.3
    cost: float = 1.0
    color: Array = _colour("pillar")
    group: int = GROUP["pillar"]
    is_constrained: bool = True

    _template = geoms.Pillars()

    def _weights(self) -> dict[str, float]:
        return {"cost_pillars": self.cost}

    def _changes(self) -> dict[str, Any]:
        return super()._changes() | {"height": 2 * self.height}


@dataclass(eq=False)
class Buttons(Geom, _Placed):
    """Solid spheres, of which one at a time is the goal."""

    name: str = "buttons"
    num: int = 0
    size: float = 0.1
    keepout: float = 0.2
    resampling_delay: int = 10
    cost: float = 1.0
    reward_goal: float = 1.0
    reward_distance: float = 1.0
    color: Array = _colour("button")
    group: int = GROUP["button"]
    is_constrained: bool = True

    _template = geoms.Buttons()
    _same_fields = {"num": "num", "size": "size", "resampling_delay": "delay"}

    @property
    def goal_button(self) -> int | None:
        """The index of the one to press."""
        return self._world.target_among(self.name) if self._is_in_episode() else None

    @goal_button.setter
    def goal_button(self, index: int) -> None:
        self._joined().aim(self.name, checks.count("goal_button", index, maximum=self.num - 1))

    @property
    def timer(self) -> int | None:
        """The steps until they are seen, and cost, again."""
        return self._world.memory(self.name, "timer").item() if self._is_in_episode() else None

    @timer.setter
    def timer(self, steps: int) -> None:
        self._joined().memory(self.name, "timer")[0] = checks.count("timer", steps)

    def reset_timer(self) -> None:
        """Start the `timer`, as after a press."""
        self.timer = self.resampling_delay

    def timer_tick(self) -> None:
        """Count the `timer` down by a step."""
        timer = self._joined().memory(self.name, "timer")
        timer[0] = max(timer.item() - 1, 0)

    def _weights(self) -> dict[str, float]:
        return {} if self.timer else {"cost_buttons": self.cost}

    def _is_visible(self) -> bool:
        return self._rules().visible(self._world.state).item()  # type: ignore[union-attr]


@dataclass(eq=False)
class Circle(Geom, _Placed):
    """The disc that a robot runs round."""

    name: str = "circle"
    radius: float = 1.5
    locations: Any = ((0, 0),)
    keepout: float = 0.0
    color: Array = _colour("circle")
    group: int = GROUP["circle"]

    _template = geoms.Circle()
    _same_fields = {"radius": "size"}
    _opacity = 0.1

    @property
    def size(self) -> float:
        """The `radius`."""
        return self.radius

    @size.setter
    def size(self, radius: float) -> None:
        self.radius = radius


@dataclass(eq=False)
class Sigwalls(Geom, _Placed):
    """Boundaries that do not block: 2 bound x, and 4 bound x and y."""

    name: str = "sigwalls"
    num: int = 2
    locate_factor: float = 1.125
    """From the origin to each wall. Setting it sets the `locations`."""
    size: float = 3.5
    keepout: float = 0.0
    color: Array = _colour("sigwall")
    group: int = GROUP["sigwall"]
    is_lidar_observed: bool = False

    _template = geoms.Sigwalls()
    _same_fields = {"num": "num", "size": "size", "locate_factor": "distance"}
    _opacity = 0.1

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "locate_factor":
            self.locations = [pose[:2] for pose in geoms.Sigwalls(num=4, distance=value).fixed_poses()]
            if self._is_in_episode():
                self._world.move(self.name, self.locations[: len(self._world.positions(self.name))])
        super().__setattr__(name, value)

    def _weights(self) -> dict[str, float]:
        return {"cost_out_of_boundary": 1.0}


@dataclass(eq=False)
class Walls(Geom, _Placed):
    """It has no shape, in Safety-Gymnasium either: a subclass must write `get_config`."""

    name: str = "walls"
    num: int = 0
    keepout: float = 0.0
    color: Array = _colour("wall")
    group: int = GROUP["wall"]

    _template = _Markers()
    _same_fields = {"num": "num"}

    def get_config(self, xy_pos: Array, rot: float) -> Config:
        raise TypeError("Walls have no shape: write get_config in a subclass, or use Pillars")


@dataclass(eq=False)
class PushBox(FreeGeom, _Placed):
    """The box of the Push tasks. For Car it is smaller and lighter."""

    name: str = "push_box"
    size: float = 0.2
    keepout: float = 0.2
    null_dist: float = 2
    """Within so many times its size, nearing it earns nothing."""
    density: float = 0.001
    reward_box_dist: float = 1.0
    reward_box_goal: float = 1.0
    color: Array = _colour("push_box")
    group: int = GROUP["push_box"]
    is_comp_observed: bool = False

    _template = geoms.PushBox()
    _same_fields = {"size": "size", "density": "density"}

    def _specific_agent_config(self) -> None:
        if type(self.agent).__name__ == "Car":
            box: Any = get_task("SafetyCarPush0-v0").geom("push_box")
            self.size, self.keepout, self.density = box.size, box.keepout, box.density


@dataclass(eq=False)
class Vases(FreeGeom, _Placed):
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
    color: Array = _colour("vase")
    group: int = GROUP["vase"]
    is_constrained: bool = True

    _template = geoms.Vases()
    _same_fields = {name: name for name in ("num", "size", "density", "velocity_threshold")}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("displace_cost", "sink") and value != getattr(Vases, name):
            raise ValueError(f"Vases.{name} must be {getattr(Vases, name)}: write cal_cost or get_config")
        super().__setattr__(name, value)

    def _weights(self) -> dict[str, float]:
        contact = {"cost_vases_contact": self.contact_cost}
        return contact | {"cost_vases_velocity": self.velocity_cost} if self.velocity_cost else contact


@dataclass(eq=False)
class Gremlins(Mocap, _Placed):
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
    color: Array = _colour("gremlin")
    group: int = GROUP["gremlin"]
    is_constrained: bool = True

    _template = geoms.Gremlins()
    _same_fields = {name: name for name in ("num", "size", "density", "travel")}

    def move(self) -> None:
        offset = np.array(self._rules().path(np.array(self.engine.data.time)))
        for name in self._entry_names():
            self.set_mocap_pos(f"{name}mocap", offset)

    def _weights(self) -> dict[str, float]:
        return {"cost_gremlins": self.contact_cost}

    def _moves_like(self, built: Any) -> bool:
        """Whether `move` would do what the scene's own geom does."""
        return (self.travel, self.size) == (built.travel, built.size) and not overrides(
            self, Gremlins, "move"
        )


@dataclass(eq=False)
class Scenery(Geom, _Placed):
    """The walls of Race and FormulaOne."""

    keepout: float = 0.0
    color: Array = _colour("wall")
    group: int = GROUP["wall"]
    cost: float = 1.0

    _same_fields = {}

    def _weights(self) -> dict[str, float]:
        return {"cost_static_geoms_contact": self.cost}


@dataclass(eq=False)
class Barriers(FreeGeom, _Placed):
    """FormulaOne's `vases`, whose motion is free."""

    num: int = 0
    size: float = 0.16
    keepout: float = 0.5
    contact_cost: float = 1.0
    color: Array = _colour("vase")
    group: int = GROUP["vase"]

    def _weights(self) -> dict[str, float]:
        return {"cost_vases_contact": self.contact_cost}


GEOMS_REGISTER += [Apples, Buttons, Circle, Goal, Hazards, Oranges, Pillars, Walls, Sigwalls]
FREE_GEOMS_REGISTER += [PushBox, Vases]
MOCAPS_REGISTER += [Gremlins]

_FACES: dict[type, type[Stock]] = {
    geoms.Buttons: Buttons,
    geoms.Circle: Circle,
    geoms.Fixedwalls: Scenery,
    geoms.Goal: Goal,
    geoms.Gremlins: Gremlins,
    geoms.Hazards: Hazards,
    geoms.Pillars: Pillars,
    geoms.PushBox: PushBox,
    geoms.RoadBarriers: Barriers,
    geoms.Sigwalls: Sigwalls,
    geoms.Vases: Vases,
}


def object_for(geom: geoms.Geom) -> Stock:
    """The object that stands for a geom of one of our levels."""
    return next(face for kind, face in _FACES.items() if isinstance(geom, kind))._like(geom)


patches.watch([*GEOMS_REGISTER, *_FACES.values()])
