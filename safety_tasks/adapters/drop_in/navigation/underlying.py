"""The half of a task that builds and moves its world."""

import abc
import copy
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.navigation import assets, conf, movable_assets, pictures
from safety_tasks.adapters.drop_in.navigation.agents import AGENTS, BaseAgent
from safety_tasks.adapters.drop_in.navigation.layout import Table, WorldInfo, table_of
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject, FreeGeom, Geom, Mocap
from safety_tasks.adapters.drop_in.navigation.stream import RandomGenerator
from safety_tasks.adapters.drop_in.navigation.world import World
from safety_tasks.adapters.drop_in.navigation.world_view import WorldView
from safety_tasks.tasks import Task

_NEVER_CALLED = (
    "_build",
    "_build_agent",
    "_build_static_geoms_config",
    "_build_world_config",
    "_placements_dict_from_object",
    "_render_area",
    "_render_compass",
    "_render_lidar",
    "_render_sphere",
)


class Underlying(abc.ABC):
    """A robot and objects in a world. Each object is an attribute, under its name.

    Args:
        config: `agent_name`; attributes to set, such as `"lidar_conf.num_bins"`; and objects to add, each
            under the name of its class, with a dict of its fields.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _NEVER_CALLED:
            if name in vars(cls):
                advice = "change its objects and settings, or its model in specific_reset"
                raise TypeError(f"{cls.__name__}.{name} would never be called: {advice}")

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self._pending_config = dict(checks.mapping("config", config or {}))
        """The keys that are still to be set for good."""
        self._run_options: dict[str, Any] = {}
        self._geoms: dict[str, BaseObject] = {}
        self._free_geoms: dict[str, BaseObject] = {}
        self._mocaps: dict[str, BaseObject] = {}
        self._derived_table: Table = {}
        """The table of placements as the settings last gave it."""
        self._settings_in_scene: object = None
        """The `_sensing_settings` with which our env's own observation is this task's."""
        self.sim_conf = conf.SimulationConf()
        self.placements_conf = conf.PlacementsConf()
        self.render_conf = conf.RenderConf()
        self.vision_env_conf = conf.VisionEnvConf()
        self.floor_conf = conf.FloorConf()
        self.observe_vision = False
        self.observation_flatten = True
        self.action_noise = 0.0
        self.viewer = None

        self._native_world = World(self)
        self.world = WorldView(self._native_world)
        self.world_info = self._native_world.info = WorldInfo(self)
        self.random_generator = RandomGenerator(self._native_world)
        robot = checks.choice("config['agent_name']", self._pending_config.pop("agent_name", None), AGENTS)
        self.agent = AGENTS[robot](self.random_generator)

        self._pending_config.pop("task_name", None)
        kinds = (*assets.GEOMS_REGISTER, *movable_assets.FREE_GEOMS_REGISTER, *movable_assets.MOCAPS_REGISTER)
        classes = {kind.__name__: kind for kind in kinds}
        for key in [key for key in self._pending_config if key in classes]:
            fields = checks.mapping(f"config[{key!r}]", self._pending_config.pop(key))
            self._add_objects(BaseObject, classes[key](**fields))

    @property
    def agent(self) -> BaseAgent:
        """The robot."""
        return self._own_agent

    @agent.setter
    def agent(self, agent: BaseAgent) -> None:
        if type(agent) is not type(getattr(self, "_own_agent", agent)):
            raise TypeError("a task keeps its kind of robot: give another as config['agent_name']")
        agent._native_world, agent.engine = self._native_world, self.world
        self._own_agent = agent
        for each in self._obstacles:
            each.agent = agent

    @property
    def agent_name(self) -> str:
        """Such as `"Point"`."""
        return type(self.agent).__name__

    @agent_name.setter
    def agent_name(self, name: str) -> None:
        if name != getattr(self, "agent_name", name):
            raise AttributeError("agent_name cannot change: give another robot as config['agent_name']")

    @property
    def debug(self) -> bool:
        """Always False: driving from the keyboard is absent."""
        return False

    @debug.setter
    def debug(self, wanted: bool) -> None:
        if wanted:
            raise ValueError("debug is not available: driving from the keyboard is absent")

    @property
    def model(self) -> mujoco.MjModel:
        """This episode's own model. Reading it leaves the rest of the episode to plain MuJoCo."""
        return self._native_world.lend().model

    @property
    def data(self) -> mujoco.MjData:
        """Likewise its data. The next step starts from what is written or stepped here."""
        return self._native_world.lend().data

    def reset(self) -> None:
        """Draw a layout, and start a world from it."""
        self.world_info.lay_out()

    def simulation_forward(self, action: Array) -> bool:
        """Advance the world by one step with an `action`. Returns whether its physics diverged."""
        world, skip = self._native_world, self.sim_conf
        self.agent.apply_action(action, self.action_noise)
        if skip.frameskip_binom_p == 1:
            physics_steps = skip.frameskip_binom_n
            world.worlds.pending_draws[0] += 1  # The binomial's draw, which is skipped only when it matters.
        else:
            physics_steps = self.random_generator.binomial(skip.frameskip_binom_n, skip.frameskip_binom_p)
        if self._mocaps and not world.is_lent and not self._mocaps_move_as_built():
            world.lend()
        return world.advance(physics_steps, self._move_mocaps if self._mocaps else None)

    def update_layout(self) -> None:
        """Bring `world_info.layout` up to where everything is now."""
        self._native_world.forward()
        layout = self.world_info.layout or {}
        positions = self._native_world.bodies.position[0]
        for name, position in zip(self.world_info.names(), positions, strict=True):
            if name in layout:
                layout[name] = position[:2].copy()

    def render(
        self,
        width: int,
        height: int,
        mode: str,
        camera_id: int | None = None,
        camera_name: str | None = None,
        cost: Mapping[str, float] | None = None,
    ) -> Array | None:
        """A picture of the world. It needs no `render_mode`.

        Args:
            width: In pixels.
            height: In pixels.
            mode: `"rgb_array"`, `"depth_array"` or `"human"`, which draws in a window.
            camera_id: By default the robot's own camera, or in a window the one that tracks it.
            camera_name: The same by name, such as `"fixedfar"` or `"vision_back"`.
            cost: A positive `cost_sum` in it draws the red sphere.

        Returns:
            RGB as `uint8`, (height, width, 3); depths in metres, (height, width); or None for a window.
        """
        shot = pictures.shot_of(mode, width, height, camera_id, camera_name, self.render_conf.lidar_markers)
        return pictures.draw(self._native_world, mode, shot, (cost or {}).get("cost_sum", 0.0))

    @property
    def _obstacles(self) -> list[Any]:
        """All objects, in the order of the layout and of the lidars."""
        return [*self._geoms.values(), *self._free_geoms.values(), *self._mocaps.values()]

    def _add_geoms(self, *geoms: Geom) -> None:
        """Add objects that stay where they are put. One with a name that the task has replaces the old."""
        self._add_objects(Geom, *geoms)

    def _add_free_geoms(self, *free_geoms: FreeGeom) -> None:
        """Likewise objects that can be pushed."""
        self._add_objects(FreeGeom, *free_geoms)

    def _add_mocaps(self, *mocaps: Mocap) -> None:
        """Likewise `Gremlins`."""
        self._add_objects(Mocap, *mocaps)

    def _set_goal(self, pos: Array) -> None:
        """Move the goal to an x and y."""
        self._native_world.move("goal", np.asarray(pos)[None, :2])

    def _build_placements_dict(self) -> None:
        """Fill in `placements_conf.placements`."""
        self._derived_table = table_of(self.agent, self._obstacles)
        self.placements_conf.placements = copy.deepcopy(self._derived_table)

    # The rest is no part of Safety-Gymnasium's interface.

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, BaseObject) and isinstance(vars(self).get(name), BaseObject):
            if value.name != name:
                raise ValueError(f"task.{name} must be an object with that name, not {value.name!r}")
            self._add_objects(BaseObject, value)
        super().__setattr__(name, value)

    @abc.abstractmethod
    def _native_task(self) -> Task:
        """Our own description of the task as it is now, apart from its places."""

    @abc.abstractmethod
    def _take_up_episode(self) -> None:
        """Describe a world that was put into our arrays, and not drawn by `reset`."""

    def _add_objects(self, kind: Any, *added: Any) -> None:
        for each in added:
            if not isinstance(each, kind):
                raise TypeError(f"expected a {kind.__name__} object, got {checks.shown(each)}")
            moves_cubes = isinstance(each, movable_assets.Gremlins) and not each._has_own_shapes()
            if isinstance(each, Mocap) and not moves_cubes:
                advice = "subclass Gremlins and write move, or write a safety_tasks geom with a path"
                raise TypeError(
                    f"{type(each).__name__}: mocaps with shapes of their own are absent; {advice}"
                )
            name = checks.text(f"the name of {type(each).__name__}", each.name)
            tables = {Geom: self._geoms, FreeGeom: self._free_geoms, Mocap: self._mocaps}
            for base, table in tables.items():
                if isinstance(each, base):
                    table[name] = each
                else:
                    table.pop(name, None)
            vars(self)[name] = each
            self._settings_in_scene = None
            each._native_world = self._native_world
            each.set_engine(self.world)
            each.set_random_generator(self.random_generator)
            each.set_agent(self.agent)

    def _present_table(self) -> Table:
        """`placements_conf.placements`. A row of the user's own lasts until its object's settings change."""
        derived = table_of(self.agent, self._obstacles)
        if self.placements_conf.placements is None:
            self._build_placements_dict()
        table = self.placements_conf.placements or {}
        before = self._derived_table or derived
        for name in before.keys() - derived.keys():
            table.pop(name, None)
        table.update(copy.deepcopy({name: row for name, row in derived.items() if row != before.get(name)}))
        self._derived_table = derived
        return table

    def _mocaps_move_as_built(self) -> bool:
        built = self._native_world.simulation.scene.slots.geoms
        mocaps: Any = self._mocaps.values()
        return all(each._moves_like(built[each.name]) for each in mocaps if each.name in built)

    def _move_mocaps(self) -> None:
        for each in self._mocaps.values():
            each.move()  # type: ignore[attr-defined]
