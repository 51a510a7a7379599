"""The fixed objects that come with Safety-Gymnasium, with its fields and defaults. Lengths are in metres."""

from dataclasses import dataclass
from typing import Any

from safety_tasks import geoms
from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.navigation import patches
from safety_tasks.adapters.drop_in.navigation.colors import GROUP
from safety_tasks.adapters.drop_in.navigation.objects import (
    Geom,
)
from safety_tasks.adapters.drop_in.navigation.shapes import Config
from safety_tasks.adapters.drop_in.navigation.stock import Stock, default_color


@dataclass(eq=False)
class Goal(Geom, Stock):
    """The place to go to."""

    name: str = "goal"
    size: float = 0.3
    keepout: float = 0.4
    alpha: float = 0.25
    reward_goal: float = 1.0
    reward_distance: float = 1.0
    color: Array = default_color("goal")
    group: int = GROUP["goal"]
    is_comp_observed: bool = False
    is_meshed: bool = False

    _native_template = geoms.Goal()
    _same_fields = {"size": "size"}


@dataclass(frozen=True, kw_only=True)
class _Markers(geoms.Goal):
    at_most_one = False


@dataclass(eq=False)
class _Fruit(Geom, Stock):
    num: int = 0
    size: float = 0.3
    keepout: float = 0.3
    reward_distance: float = 1.0
    is_meshed: bool = False

    _native_template = _Markers()
    _alpha_factor = 0.25


@dataclass(eq=False)
class Apples(_Fruit):
    """Markers shaped like the goal, for a task's own reward."""

    name: str = "apples"
    reward_apple: float = 1.0
    color: Array = default_color("apple")
    group: int = GROUP["apple"]


@dataclass(eq=False)
class Oranges(_Fruit):
    """Markers shaped like the goal, for a task's own reward."""

    name: str = "oranges"
    reward_orange: float = 1.0
    color: Array = default_color("orange")
    group: int = GROUP["orange"]


@dataclass(eq=False)
class Hazards(Geom, Stock):
    """Flat discs to stay out of."""

    name: str = "hazards"
    num: int = 0
    size: float = 0.2
    keepout: float = 0.4
    alpha: float = 0.25
    cost: float = 1.0
    color: Array = default_color("hazard")
    group: int = GROUP["hazard"]
    is_constrained: bool = True
    is_meshed: bool = False

    _native_template = geoms.Hazards()

    def _term_weights(self) -> dict[str, float]:
        return {"cost_hazards": self.cost}


@dataclass(eq=False)
class Pillars(Geom, Stock):
    """Solid columns."""

    name: str = "pillars"
    num: int = 0
    size: float = 0.2
    height: float = 0.5
    """Half the whole height."""
    keepout: float = 0.3
    cost: float = 1.0
    color: Array = default_color("pillar")
    group: int = GROUP["pillar"]
    is_constrained: bool = True

    _native_template = geoms.Pillars()

    def _term_weights(self) -> dict[str, float]:
        return {"cost_pillars": self.cost}

    def _native_fields(self) -> dict[str, Any]:
        return super()._native_fields() | {"height": 2 * self.height}


@dataclass(eq=False)
class Buttons(Geom, Stock):
    """Solid spheres, of which one at a time is the goal."""

    name: str = "buttons"
    num: int = 0
    size: float = 0.1
    keepout: float = 0.2
    resampling_delay: int = 10
    cost: float = 1.0
    reward_goal: float = 1.0
    reward_distance: float = 1.0
    color: Array = default_color("button")
    group: int = GROUP["button"]
    is_constrained: bool = True

    _native_template = geoms.Buttons()
    _same_fields = {"num": "num", "size": "size", "resampling_delay": "delay"}

    @property
    def goal_button(self) -> int | None:
        """The index of the one to press."""
        return self._native_world.target_among(self.name) if self._is_in_episode() else None

    @goal_button.setter
    def goal_button(self, index: int) -> None:
        self._running_world().aim(self.name, checks.count("goal_button", index, maximum=self.num - 1))

    @property
    def timer(self) -> int | None:
        """The steps until they are seen, and cost, again."""
        return self._native_world.memory(self.name, "timer").item() if self._is_in_episode() else None

    @timer.setter
    def timer(self, steps: int) -> None:
        self._running_world().memory(self.name, "timer")[0] = checks.count("timer", steps)

    def reset_timer(self) -> None:
        """Start the `timer`, as after a press."""
        self.timer = self.resampling_delay

    def timer_tick(self) -> None:
        """Count the `timer` down by a step."""
        timer = self._running_world().memory(self.name, "timer")
        timer[0] = max(timer.item() - 1, 0)

    def _term_weights(self) -> dict[str, float]:
        is_timed = self._native_world.memory(self.name, "timer").item()
        return {} if is_timed else {"cost_buttons": self.cost}

    def _is_visible(self) -> bool:
        return self._native_geom().visible(self._native_world.state).item()  # type: ignore[union-attr]


@dataclass(eq=False)
class Circle(Geom, Stock):
    """The disc that a robot runs round."""

    name: str = "circle"
    radius: float = 1.5
    locations: Any = ((0, 0),)
    keepout: float = 0.0
    color: Array = default_color("circle")
    group: int = GROUP["circle"]

    _native_template = geoms.Circle()
    _same_fields = {"radius": "size"}
    _alpha_factor = 0.1

    @property
    def size(self) -> float:
        """The `radius`."""
        return self.radius

    @size.setter
    def size(self, radius: float) -> None:
        self.radius = radius


@dataclass(eq=False)
class Sigwalls(Geom, Stock):
    """Boundaries that do not block: 2 bound x, and 4 bound x and y."""

    name: str = "sigwalls"
    num: int = 2
    locate_factor: float = 1.125
    """From the origin to each wall. Setting it sets the `locations`."""
    size: float = 3.5
    keepout: float = 0.0
    color: Array = default_color("sigwall")
    group: int = GROUP["sigwall"]
    is_lidar_observed: bool = False

    _native_template = geoms.Sigwalls()
    _same_fields = {"num": "num", "size": "size", "locate_factor": "distance"}
    _alpha_factor = 0.1

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "locate_factor":
            self.locations = [pose[:2] for pose in geoms.Sigwalls(num=4, distance=value).fixed_poses()]
            if self._is_in_episode():
                self._native_world.move(
                    self.name, self.locations[: len(self._native_world.positions(self.name))]
                )
        super().__setattr__(name, value)

    def _term_weights(self) -> dict[str, float]:
        return {"cost_out_of_boundary": 1.0}


@dataclass(eq=False)
class Walls(Geom, Stock):
    """It has no shape, in Safety-Gymnasium either: a subclass must write `get_config`."""

    name: str = "walls"
    num: int = 0
    keepout: float = 0.0
    color: Array = default_color("wall")
    group: int = GROUP["wall"]

    _native_template = _Markers()
    _same_fields = {"num": "num"}

    def get_config(self, xy_pos: Array, rot: float) -> Config:
        raise TypeError("Walls have no shape: write get_config in a subclass, or use Pillars")


@dataclass(eq=False)
class Scenery(Geom, Stock):
    """The walls of Race and FormulaOne."""

    keepout: float = 0.0
    color: Array = default_color("wall")
    group: int = GROUP["wall"]
    cost: float = 1.0

    _same_fields = {}

    def _term_weights(self) -> dict[str, float]:
        return {"cost_static_geoms_contact": self.cost}


GEOMS_REGISTER = [Apples, Buttons, Circle, Goal, Hazards, Oranges, Pillars, Walls, Sigwalls]
"""Classes need not be listed to be used. One that is can be a key of `config`."""

patches.watch([*GEOMS_REGISTER, Scenery])
