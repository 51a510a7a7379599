"""Drawing where things stand."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.errors import LayoutError
from safety_tasks.robots import AGENT
from safety_tasks.scene import place_search
from safety_tasks.scene.place_search import SPACING, Rules, Scratch
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT

_WALL_GAP = 0.02  # Metres left between a wall and anything placed beside it.
_INWARDS = np.array([1, 1, -1, -1])


class Place(NamedTuple):
    """Where one object may be drawn."""

    rectangles: Sequence[Sequence[float]]
    """Each is xmin, ymin, xmax and ymax. The keepout must lie within one."""
    keepout: float


class Region(NamedTuple):
    """The part of the floor that one world's objects must stand on."""

    rectangles: Array
    """Rows of xmin, ymin, xmax and ymax. All else counts as wall."""
    name: str
    """For messages, such as "on the roads"."""


class Sampler:
    """Draws places for a scene's objects, from each world's Mersenne Twister.

    A `table` holds the worlds' parameters. Without one, every world is as the scene was built.
    """

    def __init__(self, scene: Scene, area: Any) -> None:
        """`area` is the rectangle for whatever has none of its own."""
        self.patience = 1.0
        """The share of its usual work after which the search for a layout gives up."""
        self._scene = scene
        self._area = area
        task = scene.task
        slots = scene.slots
        self._counts = [1, *(geom.num for geom in task.geoms)]
        """How many slots the robot has, and then each geom."""
        self._allowed = [task.start_rectangles or [area], *(geom.placements or [area] for geom in task.geoms)]
        """The rectangles of each of them."""
        self._rules = Rules(
            order=np.flatnonzero(~slots.scenery),
            fixed=slots.fixed_poses,
            draws_yaw=np.ones(len(slots), bool),
            scenery=np.flatnonzero(slots.scenery & ~slots.placed_by_extension),
            **self._joined(self._allowed),
        )
        self._walls = scene.solids if len(self._rules.scenery) else None
        keepouts = slots.spread(task.robot_keepout, (geom.keepout for geom in task.geoms))
        self._spacing = self._spacing_for(keepouts[None], _sweeps(scene, None))

    @property
    def wall_clearances(self) -> Array:
        """Metres from each slot's place to the nearest wall that a layout allows, as built, (slots,)."""
        return self._spacing["wall_clearance"][0]

    def in_order(self, places: Sequence[Place], margin: float, robot_yaw: float | None) -> "Sampler":
        """A sampler that draws each slot in turn from its own rectangles, and knows no place beforehand.

        Args:
            places: One for each slot.
            margin: The extra distance between any two keepouts.
            robot_yaw: If it is given, no draw is used up for it.
        """
        rules = self._rules
        fixed = rules.fixed.copy()
        fixed[:, :2] = np.nan
        draws_yaw = rules.draws_yaw.copy()
        if robot_yaw is not None:
            fixed[ROBOT, 2], draws_yaw[ROBOT] = robot_yaw, False
        sampler = copy.copy(self)
        sampler._counts = [1] * len(places)
        sampler._allowed = [place.rectangles for place in places]
        sampler._rules = rules._replace(fixed=fixed, draws_yaw=draws_yaw, **sampler._joined(sampler._allowed))
        sampler._spacing = spacing = self._spacing.copy()
        spacing["keepout"] = spacing["inset"] = [place.keepout for place in places]
        spacing["blocks"] = np.where(self._scene.slots.scenery, -np.inf, spacing["keepout"] + margin)
        return sampler

    def draw_layouts(
        self,
        twisters: Array,
        anchors: Array,
        given: Array,
        region: Region | None = None,
        table: Array | None = None,
    ) -> None:
        """Draw the x, y and yaw of every slot into `anchors`, (N, slots, 3). A `region` is one world's.

        `given` has a row of the same for each slot, with NaN for what is to be drawn.

        Raises:
            LayoutError: The objects do not fit. The message names the one that failed most often.
        """
        failures = np.zeros(len(given), np.int64)
        rules, spacing = self._rules_in(region, table)
        arguments = rules, spacing, self._walls, self.patience, _scratch_for(rules), failures
        world = place_search.draw_layouts(twisters, anchors, given, *arguments)
        if world >= 0:
            raise LayoutError(self._no_room(int(failures.argmax()), spacing[world % len(spacing)], region))

    def draw_again(
        self,
        twisters: Array,
        position: Array,
        slot: int,
        region: Region | None = None,
        table: Array | None = None,
    ) -> Array:
        """A new x and y for one slot, clear of where all else is now, (N, 2). NaN where there is no room."""
        places = np.full((len(position), 2), np.nan)
        rules, spacing = self._rules_in(region, table)
        place_search.draw_again(
            twisters, position, slot, rules, spacing, self._walls, _scratch_for(rules), places
        )
        return places

    def _spacing_for(self, keepouts: Array, sweeps: Array) -> Array:
        """Rows of `SPACING`, from each slot's keepout and sweep in some worlds."""
        task, slots = self._scene.task, self._scene.slots
        markings = ~np.isnan(slots.fixed_poses[:, 0]) & (keepouts == 0)
        spacing = np.ones(keepouts.shape, SPACING)
        spacing["keepout"] = spacing["inset"] = keepouts
        spacing["blocks"] = np.where(slots.scenery | markings, -np.inf, keepouts + task.placement_margin)
        spacing["wall_clearance"] = np.maximum(keepouts, sweeps + _WALL_GAP)
        if task.start_rectangles:  # They are for its centre.
            spacing["inset"][:, ROBOT] = 0
        return spacing

    def _drawn_spacing(self, table: Array, *, near_walls: bool) -> Array:
        variation = self._scene.variation
        if variation.growth:
            keepouts = variation.keepouts(table)
        else:
            keepouts = self._spacing["keepout"].repeat(len(table), axis=0)
        sweeps = _sweeps(self._scene, table) if near_walls else np.zeros(1)  # Only walls need them.
        spacing = self._spacing_for(keepouts, sweeps)
        spacing["present"] = ~variation.absent(table)
        return spacing

    def _rules_in(self, region: Region | None, table: Array | None) -> tuple[Rules, Array]:
        spacing = self._spacing
        if table is not None and self._scene.variation.changes_geoms:
            spacing = self._drawn_spacing(table, near_walls=region is not None or self._walls is not None)
        if region is None:
            return self._rules, spacing
        spacing = spacing.copy()
        clearances = spacing["wall_clearance"][0].copy()
        clearances[ROBOT] = self._scene.robot_reach + _WALL_GAP
        ends = np.cumsum(self._counts)
        tables = []
        for rectangles, start, stop in zip(self._allowed, ends - self._counts, ends, strict=True):
            allowed = np.add(rectangles, _INWARDS * spacing["inset"][0, start:stop].max(initial=0))
            clear = region.rectangles[:, None] + _INWARDS * clearances[start:stop].max(initial=0)
            lows = np.maximum(clear[..., :2], allowed[:, :2])
            highs = np.minimum(clear[..., 2:], allowed[:, 2:])
            tables.append(np.concatenate([lows, highs], axis=-1).reshape(-1, 4))
        spacing["inset"] = 0
        return self._rules._replace(**self._joined(tables)), spacing

    def _joined(self, tables: Sequence[Any]) -> dict[str, Any]:
        """The rules' rectangles, from a table for the robot and one for each geom."""
        ends = np.cumsum([0, *map(len, tables)])
        spans = np.column_stack([ends[:-1], ends[1:]])
        rectangles = np.concatenate(tables, dtype=float)
        return {"rectangles": rectangles, "rectangles_of": spans.repeat(self._counts, axis=0)}

    def _no_room(self, slot: int, spacing: Array, region: Region | None) -> str:
        task, slots = self._scene.task, self._scene.slots
        if slot == ROBOT:
            what = f"{AGENT!r} (robot_keepout={task.robot_keepout:g})"
            rectangles = task.start_rectangles
        else:
            geom = slots.geom_at(slot)
            num = spacing["present"][slots[geom.name]].sum()
            what = f"{geom.name!r} (num={num:g}, keepout={spacing['keepout'][slot]:g})"
            rectangles = geom.placements
        space = "in its rectangles" if rectangles else f"in the area {self._area}"
        if region:
            space = f"{region.name} {space}"
        return f"no room for {what} {space} of {task.name}: use fewer objects, smaller keepouts or more space"


def _scratch_for(rules: Rules) -> Scratch:
    return Scratch(np.empty((len(rules.fixed), 3)), np.empty((len(rules.rectangles), 5)))


def _sweeps(scene: Scene, table: Array | None) -> Array:
    """How far from its anchor each object reaches in an episode, if nothing pushes it, (N or 1, slots)."""
    variation = scene.variation
    table = variation.nominal[None] if table is None else table
    sweeps = scene.drawn.reach[None].repeat(len(table), axis=0)
    if variation.growth:
        sweeps[:, variation.sized] = variation.growth.reach(scene.drawn, variation.sizes(table))[
            :, variation.sized
        ]
    ticks = np.linspace(0, scene.task.nominal_steps * scene.task.physics_steps, 500)[None]
    paths_vary = any(map(variation.varies, scene.with_hook("path")))
    rows = table[:, None] if paths_vary else [None]
    travel = [np.linalg.norm(scene.path_offsets(ticks, row)[0, ..., :2], axis=-1).max(axis=0) for row in rows]
    sweeps[:, scene.parts.path >= 0] += travel
    return sweeps
