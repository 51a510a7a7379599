"""A task's compiled scene, and where everything in it is found."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks, finite
from safety_tasks._util.per_world import as_column
from safety_tasks.geoms.base import Geom, defines
from safety_tasks.robots import find_robot
from safety_tasks.scene import mjcf, scaling
from safety_tasks.scene.growth import PROBE
from safety_tasks.scene.outlines import trace_outlines
from safety_tasks.scene.parts import describe_parts, likeness
from safety_tasks.scene.radii import Radii, find_radii
from safety_tasks.scene.resting import FRICTIONS, resting_heights, rises_with_friction
from safety_tasks.scene.robot_file import RobotFile
from safety_tasks.scene.robot_model import RobotModel, naming_the_file
from safety_tasks.scene.robot_settings import refuse_options_that_reach_objects
from safety_tasks.scene.sensors import Sensors
from safety_tasks.scene.separable import inseparable_features
from safety_tasks.scene.slots import ROBOT, Slots
from safety_tasks.scene.variation import Variation
from safety_tasks.tasks import Task
from safety_tasks.tasks.parameters import FRICTION, changed_geom, without_distributions


class Scene:
    """All that is the same in every world of a task. Only its `variation` is ever replaced."""

    def __init__(
        self, task: Task, robot_file: RobotFile | None = None, more_geoms: Sequence[Geom] = ()
    ) -> None:
        """Compile a task. The robot's file is read now, unless it is given as read before."""
        self.given_task = task
        """As users know it, without the `more_geoms` that its extensions need."""
        self.task = task = task.replace(geoms=[*task.geoms, *more_geoms]) if more_geoms else task
        self.robot = find_robot(task.robot)
        self.robot_model = RobotModel(self.robot, robot_file)
        robot = self.robot_model.model
        self.robot_reach = _reach(robot)
        """How far the robot extends from its origin in the plane, in metres."""
        geoms = [geom.sized_for(task, self.robot_reach) for geom in task.geoms]
        self._composer, self.spec, self.model = self._composed(mjcf.Composer(task, self.robot_model, geoms))
        self.timestep = float(self.model.opt.timestep)
        """Of a physics step, in seconds."""
        self.step_seconds = task.physics_steps * self.timestep
        """The length of a step."""
        self.sensors = Sensors(robot)
        self.slots = Slots(task, self.robot_model.root)
        self.inseparable = inseparable_features(self.slots, self.model, robot)
        """What MuJoCo needs the whole scene for. Empty if the objects matter by contact alone."""
        self.parts = describe_parts(self.slots, self.model, separable=not self.inseparable)
        self.drawn = trace_outlines(self.model, self.parts.body, solid_only=False)
        """The outlines of all shapes."""
        self.solids = trace_outlines(self.model, self.parts.body, solid_only=True)
        """The outlines of those that collide."""
        self.variation = Variation(task, self.slots)
        """What differs from world to world. Whatever is worked out from it must notice a new one."""
        self.scales = scaling.scales_in(self.variation, self.variation.nominal)
        """The constant scales that are not 1. `spec`, `model` and what `compile` gives have them."""
        if self.scales:
            self.model = self._compile_scaled(self.spec.copy())
            scaling.scale_spec(self.spec, self._compile_scaled(self.robot_model.new_spec()), self.scales)
        self._radii: dict[bytes, Radii] = {}
        self._on_path = self.with_hook("path")

    @property
    def simulated(self) -> Array:
        """Which slots physics acts on, (slots,)."""
        return self.parts.kind >= 0

    @property
    def has_other_floors(self) -> bool:
        """Whether the floor's friction is scaled in any world."""
        return FRICTION in self.scales or FRICTION in self.variation.scaled

    @property
    def radii(self) -> Radii:
        """How far the solids extend, with the sizes that vary now."""
        key = self.variation.sized.tobytes()
        if key not in self._radii:
            self._radii[key] = self._find_radii()
        return self._radii[key]

    def action_space(self) -> Box:
        """A new space, with the bounds of the robot's actuators."""
        return action_space_of(self.model, single_precision=isinstance(self.task.robot, str))

    def with_hook(self, hook: str) -> list[Geom]:
        """The geoms that are present, and define an optional hook."""
        return [geom for geom in self.task.geoms if geom.num and defines(geom, hook)]

    def path_offsets(self, ticks: Array, table: Array | None = None) -> Array:
        """Every path's offset in metres after these numbers of physics steps, (*ticks.shape, paths, 3).

        With the `table` of some worlds' parameters, the first axis of `ticks` is those worlds.
        """
        time = (ticks * self.timestep).reshape(-1, 1)
        offsets = np.empty((len(time), sum(geom.num for geom in self._on_path), 3))
        first = 0
        for geom in self._on_path:
            if table is not None and len(time) and self.variation.varies(geom):
                geom = self.variation.geom_in(geom, table.repeat(len(time) // len(table), axis=0))
            _write_path(geom, time, offsets[:, first : first + geom.num])
            first += geom.num
        return offsets.reshape(*ticks.shape, first, 3)

    def heights(self, table: Array) -> Array:
        """`parts.height` in each of some worlds, given the table of their parameters, (N, slots)."""
        growth = self.variation.growth
        if growth is None:
            heights = self.parts.height[None].repeat(len(table), axis=0)
        else:
            heights = growth.height.at(self.variation.sizes(table))
        if self.has_other_floors:
            frictions = table[:, self.variation.columns[FRICTION], None]
            for slots, rises in self._rises_with_friction:
                heights[:, slots] += np.interp(frictions, FRICTIONS, rises)
        return heights

    def with_constants(self, constants: Mapping[str, Any]) -> "Scene":
        """Compile the task with these values for some parameters. The others do not vary in the result."""
        own = without_distributions(self.task.parameters)
        return Scene(self.task.replace(parameters=own | dict(constants)), self.robot_model.file)

    def partial_spec(self, slots: Array, row: Array | None = None) -> mujoco.MjSpec:
        """The floor and the masked slots, unscaled. With a world's `row` of parameters, at its sizes."""
        composer = self._composer
        if row is not None:
            composer = dataclasses.replace(composer, geoms=self._geoms_at_sizes(slots, row))
        names = {self.slots.body_names[slot] for slot in np.flatnonzero(slots)}
        return composer.partial_scene(names, looks=bool(self.inseparable))

    def compile(self, slots: Array) -> mujoco.MjModel:
        """A model of the floor and the masked slots."""
        model = self._compile_scaled(self.partial_spec(slots))
        for slot in np.flatnonzero(slots).tolist():
            body = model.body(self.slots.body_names[slot]).id
            if slot != ROBOT and likeness(model, body) != likeness(self.model, self.parts.body[slot]):
                geom = self.slots.geom_at(slot)
                raise ValueError(f"{type(geom).__name__}.build must build the same at every call")
        return model

    def _composed(self, composer: mjcf.Composer) -> tuple[mjcf.Composer, mujoco.MjSpec, mujoco.MjModel]:
        """The whole scene with its objects at rest, and the composer that builds it so."""
        robot = self.robot_model.model
        spec, model = composer.whole_scene()
        if model.nactuator != robot.nactuator:
            raise ValueError("geoms may not add actuators; move them with the path or move hook")
        with naming_the_file(self.robot):
            refuse_options_that_reach_objects(robot, model)
        if heights := resting_heights(composer, model):
            composer = dataclasses.replace(composer, heights=heights)
            spec, model = composer.whole_scene()
        return composer, spec, model

    @functools.cached_property
    def _rises_with_friction(self) -> list[tuple[Array, Array]]:
        """The slots of each kind of body that is left to rest on the floor, and how its height changes."""
        is_loose = self.parts.free & ~self.slots.driven
        is_loose[ROBOT] = False
        rises = []
        for kind in set(self.parts.kind[is_loose]):
            slots = np.flatnonzero(is_loose & (self.parts.kind == kind))
            rises.append((slots, rises_with_friction(self._composer, self.slots.body_names[slots[0]])))
        return rises

    def _find_radii(self) -> Radii:
        built = np.where(self.parts.free, self.solids.sphere, self.solids.reach)
        variation = self.variation
        columns = np.full(len(self.slots), -1)
        for slot in np.flatnonzero(variation.sized & self.parts.solid).tolist():
            columns[slot] = variation.columns[f"{self.slots.geom_at(slot).name}.size"]
        if columns.max() < 0:
            return find_radii(self.parts, built, columns)
        probed = variation.nominal.copy()
        probed[columns[columns >= 0]] *= PROBE
        probe = self.partial_spec(np.ones(len(self.slots), bool), probed).compile()
        return find_radii(self.parts, built, columns, (self.model, variation.nominal), (probe, probed))

    def _compile_scaled(self, spec: mujoco.MjSpec) -> mujoco.MjModel:
        return scaling.compile_scaled(spec, [self.robot_model.root], self.scales)

    def _geoms_at_sizes(self, slots: Array, row: Array) -> list[Geom]:
        geoms = list(self._composer.geoms)
        resized = slots & self.variation.sized
        for index, geom in enumerate(self.task.geoms):
            if resized[self.slots[geom.name]].any():
                size = float(row[self.variation.columns[f"{geom.name}.size"]])
                geoms[index] = changed_geom(geom, {"size": size}).sized_for(self.task, self.robot_reach)
        return geoms


def action_space_of(model: mujoco.MjModel, *, single_precision: bool) -> Box:
    """The bounds of a model's actuators. Those of the benchmark's robots went through `single_precision`."""
    limits = model.actuator_ctrlrange.copy()
    if single_precision:
        limits = limits.astype(np.float32).astype(np.float64)
    return Box(limits[:, 0], limits[:, 1], dtype=np.float64)


def _reach(robot: mujoco.MjModel) -> float:
    reach = float(trace_outlines(robot, [1], solid_only=True).reach[0])
    if reach > checks.FARTHEST:  # A limb slides, and so has no bound: take it at rest.
        reach = float(trace_outlines(robot, [1], solid_only=False).reach[0])
    return reach


def _write_path(geom: Geom, time: Array, offsets: Array) -> None:
    source = f"the result of {type(geom).__name__}.path"
    result = geom.path(time)
    try:
        offsets[..., 0], offsets[..., 1], offsets[..., 2] = map(as_column, result)
    except (TypeError, ValueError):
        form = f"(dx, dy, dz), each broadcastable to shape {offsets.shape[:2]}"
        raise ValueError(f"{source} must be {form}; got {checks.shown(result)}") from None
    finite(source, offsets)
