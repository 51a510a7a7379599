"""The base classes of a task's objects."""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from safety_tasks import geoms
from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.shapes import Body, Config, configured_geom

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.world import World


@dataclass(eq=False)
class BaseObject(abc.ABC):
    """A kind of object, as a dataclass with `get_config` and `pos`, and perhaps `cal_cost`.

    It needs a `name` and a `keepout`. It may have a `num`, `placements`, `locations`, a `group`,
    `is_lidar_observed`, `is_comp_observed` and `is_constrained`.
    """

    type: Any = None
    name: Any = None
    engine: Any = None
    """Has the episode's `model` and `data`."""
    random_generator: Any = None
    agent: Any = None

    # These are no fields, so that those of a subclass keep their order.
    is_lidar_observed = False
    _native_world = cast("World", None)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "process_config" in vars(cls):
            raise TypeError(f"{cls.__name__}.process_config would never be called: write get_config")

    @abc.abstractmethod
    def get_config(self, xy_pos: Array, rot: float) -> Config:
        """One instance, as a dict of `type`, `size`, `pos`, `rot`, `rgba` and so on; or as a body of `geoms`.

        Args:
            xy_pos: Its place in the layout, in metres, (2,).
            rot: Its yaw, in radians.
        """

    @property
    @abc.abstractmethod
    def pos(self) -> Any:
        """What the lidar sees: a list of positions in metres, each (3,); or, without a `num`, just one."""

    def cal_cost(self) -> dict[str, float]:
        """This step's costs, by keys that start with `cost_`."""
        return {}

    def set_agent(self, agent: Any) -> None:
        """Take the task's `agent`, and fit the object to it."""
        self.agent = agent
        self._specific_agent_config()

    def set_engine(self, engine: Any) -> None:
        """Take the `engine`, which has the episode's `model` and `data`."""
        self.engine = engine

    def set_random_generator(self, random_generator: Any) -> None:
        """Take the task's `random_generator`."""
        self.random_generator = random_generator

    def _specific_agent_config(self) -> None:  # noqa: B027 - Few objects depend on the robot.
        """A hook, called once the object has its `agent`."""

    # The rest is no part of Safety-Gymnasium's interface. The underscores keep it out of subclasses' way.

    def _entry_names(self) -> list[str]:
        """What the layout and MuJoCo call its instances."""
        if not hasattr(self, "num"):
            return [self.name]
        return [f"{self.name[:-1]}{index}" for index in range(self.num)]

    def _has_own_shapes(self) -> bool:
        """Whether the scene is built from `get_config`."""
        return True

    def _completed_config(self, config: Config) -> Config:
        """A result of `get_config`, with the shapes that Safety-Gymnasium adds by itself."""
        return config

    def _is_sensed_as_built(self) -> bool:
        """Whether `pos` is simply where its bodies are."""
        return False

    def _never_costs(self) -> bool:
        return type(self).cal_cost is BaseObject.cal_cost

    def _is_visible(self) -> bool:
        """Whether the lidar sees it now."""
        return True

    def _scene_geom(self, bodies: list[Body]) -> geoms.Geom:
        """What stands for it in our scene, given what `get_config` has last said of its instances."""
        return configured_geom(
            bodies,
            name=self.name,
            num=len(self._entry_names()),
            observe=bool(self.is_lidar_observed),
            movable=isinstance(self, FreeGeom),
            like=self._native_geom(),
        )

    def _native_geom(self) -> geoms.Geom | None:
        """The geom of ours whose cost and memory it has, with its present settings."""
        return None


@dataclass(eq=False)
class Geom(BaseObject):
    """An object that stays where it is put."""

    type: Any = "geoms"


@dataclass(eq=False)
class FreeGeom(BaseObject):
    """An object that can be pushed. Its config has a `density`."""

    type: Any = "free_geoms"


@dataclass(eq=False)
class Mocap(BaseObject):
    """An object that a mocap body pulls along. `Gremlins` is the only one: others are absent."""

    type: Any = "mocaps"

    @abc.abstractmethod
    def move(self) -> None:
        """Runs before each physics step, and calls `set_mocap_pos`."""

    def set_mocap_pos(self, name: str, value: Array) -> None:
        """Move a mocap body.

        Args:
            name: Such as `"gremlin0mocap"`.
            value: Its offset from where it started, in metres, (3,).
        """
        self.engine.data.mocap_pos[self.engine.model.body(name).mocapid[0]] = value
