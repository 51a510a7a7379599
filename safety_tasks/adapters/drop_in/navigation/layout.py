"""Starting an episode from a task's table of placements, and `task.world_info`."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.navigation.episode_model import Entry
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject, Mocap
from safety_tasks.adapters.drop_in.navigation.shapes import Body, Config, read_config
from safety_tasks.adapters.drop_in.navigation.world import ONLY_WORLD
from safety_tasks.adapters.drop_in.utils import ResamplingError
from safety_tasks.errors import LayoutError
from safety_tasks.robots import AGENT
from safety_tasks.scene import JITTER, ROBOT, Sampler
from safety_tasks.scene.sampler import Place
from safety_tasks.simulation import Placement, Simulation, Worlds, parse_layout

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.underlying import Underlying

Table = dict[str, tuple[Any, float]]
"""For each name of the layout, its rectangles or None, and its keepout."""


def table_of(agent: Any, objects: Sequence[BaseObject]) -> Table:
    """A fixed location is a rectangle that just holds the keepout."""
    table: Table = {}
    for owner, names in [(agent, [AGENT]), *((each, each._entry_names()) for each in objects)]:
        field = getattr(owner, "name", AGENT)
        keepout = checks.number(f"{field}.keepout", getattr(owner, "keepout", None), minimum=0)
        locations = _checked(checks.poses, f"{field}.locations", getattr(owner, "locations", None))
        if any(len(location) > 2 for location in locations):
            raise ValueError(f"{field}.locations must each be (x, y); for the robot's yaw, set agent.rot")
        rectangles = _checked(checks.rectangles, f"{field}.placements", getattr(owner, "placements", None))
        half = keepout + JITTER
        fixed = [[(x - half, y - half, x + half, y + half)] for x, y in locations]
        for index, name in enumerate(names):
            if name in table:
                raise ValueError(f"two objects have an instance named {name!r}; give one another name")
            table[name] = (fixed[index] if index < len(fixed) else list(rectangles) or None, keepout)
    return table


def _checked(check: Any, field: str, value: object) -> Any:
    return () if value is None else check(field, value)


class WorldInfo:
    """How the present episode was laid out.

    Attributes:
        layout: The x and y of each instance by name, as of the last reset or `update_layout`. New goals keep
            clear of these places.
        reset_layout: The same as it was first drawn, and so with the goal that a reset then draws again.
    """

    def __init__(self, task: Underlying) -> None:
        self._task = task
        self.layout: dict[str, Array] | None = None
        self.reset_layout: dict[str, Array] | None = None
        self.entries: list[Entry] = []
        self.given: Mapping[str, Any] = {}
        """The layout in the `options` of the reset that is under way."""
        self.bodies: dict[str, list[Body]] = {}
        """What `get_config` has last said, for each object that has its own."""
        self._configs: dict[str, Config] = {}
        self._rows: Table = {}
        """Every row that the table has had. An instance that a lower `num` has dropped is still there."""
        self._record: dict[str, Any] | None = None

    @property
    def world_config_dict(self) -> dict[str, Any] | None:
        """Each instance's config by name, under `geoms`, `free_geoms` and `mocaps`.

        It is a record of the episode, as in Safety-Gymnasium: nothing is built from it again.
        """
        if self._record is None and self.reset_layout is not None:
            self._record = self._new_record()
        return self._record

    def note_place(self, name: str, place: Array, *, in_layout: bool) -> None:
        """Record the new x and y of a goal. `in_layout`, it also becomes the layout's last entry."""
        if in_layout and self.layout is not None:
            self.layout.pop(name, None)
            self.layout[name] = place
        if self._record is not None:
            self._record["geoms"][name]["pos"] = np.append(place, self._record["geoms"][name]["pos"][2])

    def draw_place(self, slot: int) -> Array:
        """A new x and y for a slot, clear of the `layout`; or NaN."""
        self.install_sampler(self.names())
        world = self._task._native_world
        with world.editing() as worlds:
            return world.simulation.placement.draw_again(worlds, slot)[0]

    def draw_anywhere(self, rectangles: Any, keepout: float) -> Array:
        """An x and y whose keepout lies within one of the rectangles, whatever stands there."""
        task = self._task
        simulation = task._native_world.simulation
        place = Place(rectangles or [task.placements_conf.extents], keepout)
        sampler = simulation.placement.sampler.in_order([place] * len(simulation.scene.slots), -np.inf, None)
        with task._native_world.editing() as worlds:
            drawn = sampler.draw_again(worlds.twister, worlds.bodies.position, ROBOT)[0]
        if np.isnan(drawn[0]):
            raise ResamplingError(f"a keepout of {keepout:g} does not fit into {place.rectangles}")
        return drawn

    def lay_out(self) -> None:
        """Start an episode, which has no goal yet, from the task's settings as they are now."""
        task = self._task
        world = task._native_world
        steps_of_env = world.steps_of_env if world.is_started else 0
        world.end()
        world.use(task._native_task())
        names = list(table_of(task.agent, task._obstacles))
        if odd := task._present_table().keys() ^ set(names):
            problem = "placements_conf.placements must have a row for each instance"
            raise ValueError(f"{problem}, and differs in {', '.join(sorted(odd))}")
        self.install_sampler(names)
        simulation = world.simulation
        try:
            fresh = simulation.lay_out(ONLY_WORLD, (), parse_layout(simulation.scene, self.given))
        except LayoutError as error:
            raise ResamplingError(str(error)) from None
        drawn = fresh.bodies.anchor[0].copy()
        self.describe(drawn)
        self._apply_configs(fresh, drawn)
        world.begin(fresh)
        # A hook may start a new world within an episode, whose count of steps then goes on.
        world.worlds.assign(world, first_key=None, uncounted_steps=-steps_of_env)

    def describe(self, anchors: Array) -> None:
        """Name the instances of an episode in which they stand here, (slots, 3)."""
        task = self._task
        self.entries = [
            Entry(name, int(getattr(each, "group", 0)), ())
            for each in task._obstacles
            for name in each._entry_names()
        ]
        self._record = None
        self.layout = dict(zip(self.names(), anchors[:, :2].copy(), strict=True))
        self.reset_layout = {name: place.copy() for name, place in self.layout.items()}

    def undoer(self) -> Callable[[], None]:
        """What puts all this back as it is now."""
        before = vars(self) | {"layout": copy.copy(self.layout), "bodies": dict(self.bodies), "_record": None}
        return functools.partial(vars(self).update, before)

    def names(self) -> list[str]:
        """Of the robot and of each instance, in the order of their slots."""
        return [AGENT, *(entry.name for entry in self.entries)]

    def install_sampler(self, names: Sequence[str]) -> None:
        """Have the world draw from the task's table as it is now. `names` are those of the slots."""
        task = self._task
        conf = task.placements_conf
        table = task._present_table()
        extents = checks.rectangle("placements_conf.extents", conf.extents)
        self._rows = self._rows | table
        rows = [self._rows[name] for name in names]
        places = [
            Place(_checked(checks.rectangles, "placements", own) or [extents], room) for own, room in rows
        ]
        margin = checks.number("placements_conf.margin", conf.margin, minimum=0)
        yaw = None if task.agent.rot is None else checks.number("agent.rot", task.agent.rot)
        simulation = task._native_world.simulation
        if getattr(simulation.placement, "arguments", None) != (places, margin, yaw):
            simulation.placement = _Placement(simulation, (places, margin, yaw), self)

    def _new_record(self) -> dict[str, Any]:
        task = self._task
        anchors = iter(task._native_world.bodies.anchor[0])
        x, y, yaw = next(anchors)
        config: dict[str, Any] = {"floor_type": task.floor_conf.type, "floor_size": task.floor_conf.size}
        config |= {"agent_xy": np.array([x, y]), "agent_rot": yaw}
        kinds: dict[str, Any] = {"geoms": {}, "free_geoms": {}, "mocaps": {}}
        for slot, (entry, anchor) in enumerate(zip(self.entries, anchors, strict=True), ROBOT + 1):
            owner = getattr(task, task._native_world.simulation.scene.slots.geom_at(slot).name)
            own = self._configs.get(entry.name) or owner.get_config(anchor[:2].copy(), anchor[2])
            names = {"free_geoms": "obj", "mocaps": "mocap"} if isinstance(owner, Mocap) else {owner.type: ""}
            for kind, suffix in names.items():
                kinds[kind][entry.name + suffix] = own | {"name": entry.name + suffix}
        return config | kinds

    def _apply_configs(self, fresh: Worlds, drawn: Array) -> None:
        """Build the objects that have their own `get_config`, which may also put them elsewhere."""
        task = self._task
        world = task._native_world
        self._configs = {}
        shaped = [each for each in task._obstacles if each._has_own_shapes()]
        for each in shaped:
            slots = world.simulation.scene.slots[each.name]
            bodies = self.bodies[each.name] = []
            for slot in range(slots.start, slots.stop):
                entry = self.entries[slot - 1]
                config = self._configs[entry.name] = each.get_config(drawn[slot, :2].copy(), drawn[slot, 2])
                source = f"the result of {type(each).__name__}.get_config"
                body, fresh.bodies.anchor[0, slot] = read_config(source, each._completed_config(config))
                bodies.append(body)
                self.entries[slot - 1] = entry._replace(shape_names=[shape.name for shape in body.shapes])
        if shaped:
            world.use(task._native_task())
            world.simulation.motion.place(fresh.bodies, np.arange(len(drawn)))
            world.simulation.engine.refresh(fresh.bodies, ONLY_WORLD)


class _Placement(Placement):
    """New goals keep clear of the places in `world_info.layout`, whatever has moved since."""

    def __init__(self, simulation: Simulation, arguments: Any, info: WorldInfo) -> None:
        """The `arguments` are those of `Sampler.in_order`."""
        sampler = Sampler(simulation.scene, simulation.task.area).in_order(*arguments)
        super().__init__(sampler, simulation.threads)
        self.arguments = arguments
        self._info = info

    def draw_again(self, worlds: Worlds, slot: int) -> Array:
        if worlds.key.item() != self._info._task._native_world._episode_key:  # A reset of our own env.
            return super().draw_again(worlds, slot)
        layout = self._info.layout or {}
        position = worlds.bodies.position.copy()
        for row, name in zip(position[0], self._info.names(), strict=False):
            row[:2] = layout.get(name, row)[:2]
        return self.sampler.draw_again(worlds.twister, position, slot)
