"""A task's compiled scene, and where everything in it is found.

Every object has a slot, which indexes the arrays of a world: slot 0 is the robot, and each geom's instances
follow in the task's order.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import Threads
from safety_tasks.geoms.base import Geom, defines
from safety_tasks.maps.pool import kinds_in_play
from safety_tasks.robots import AGENT, find_robot
from safety_tasks.simulation import mjcf
from safety_tasks.simulation.gaps import Gauge
from safety_tasks.simulation.grid import Grid
from safety_tasks.simulation.outlines import trace_outlines
from safety_tasks.simulation.robot_model import robot_model
from safety_tasks.simulation.sensors import Sensors
from safety_tasks.tasks.task import Task

ROBOT = 0
"""The robot's slot."""


class Parts(NamedTuple):
    """What physics needs to know of each slot."""

    kind: Array
    """Slots of one kind can stand in for each other in MuJoCo. -1 for ghosts, which it never sees."""
    free: Array
    """Whether the root body has a free joint."""
    height: Array
    path: Array
    """The slot's column among those that follow a path, or -1."""
    qpos: Array
    """Where the slot's joints start and stop in qpos."""
    qvel: Array


class Scene:
    def __init__(self, task: Task, threads: Threads) -> None:
        self._threads, self._gauges = threads, dict[str, Gauge]()
        self.robot = find_robot(task.robot)
        robot = robot_model(self.robot)
        self.obstacles = kinds_in_play(task)
        self.cell = _cell_size(task, robot) if task.map or self.obstacles else 0.0
        self.grid = Grid(task.map.width, task.map.height, self.cell) if task.map else None
        if self.grid:
            geoms, half = [geom._for_cell(self.cell) for geom in task.geoms], self.grid.half_extent
            task = task.replace(geoms=geoms, area=(*-half, *half))
        self.task = task
        self.spec, self.model = mjcf.compose(task)
        model = self.model
        if (model.nu, model.na) != (robot.nu, 0):
            raise ValueError("geoms may not add actuators; move them with the path or move hook")
        self.timestep = float(model.opt.timestep)
        self.substeps = task.physics_steps
        self.step_seconds = self.substeps * self.timestep
        self.control_range: Array = model.actuator_ctrlrange.copy()
        self.sensors = Sensors(robot)

        self.geoms = {geom.name: geom for geom in task.geoms}
        self.slots: dict[str, slice] = {}
        self.body_names = [AGENT]
        for geom in task.geoms:
            self.slots[geom.name] = slice(len(self.body_names), len(self.body_names) + geom.num)
            self.body_names += [mjcf.body_name(geom, index) for index in range(geom.num)]
        self.size = len(self.body_names)
        self.fixed_poses: Array = np.full((self.size, 3), np.nan)
        """x, y and yaw of each slot, with NaN for what the layout draws."""
        for geom in task.geoms:
            poses = checks.poses(f"the result of {type(geom).__name__}.fixed_poses", geom.fixed_poses())
            for row, pose in zip(self.fixed_poses[self.slots[geom.name]], poses, strict=False):
                row[: len(pose)] = pose
        self.scenery = self.slots_of(geom for geom in task.geoms if geom.scenery)
        self.on_map = self.slots_of(geom for geom in task.geoms if geom._on_map)
        self.bodies = [model.body(name).id for name in self.body_names]
        owners = {
            name: slot for slot, body in enumerate(self.body_names) for name in (body, mjcf.tether_name(body))
        }
        mocaps = np.flatnonzero(model.body_mocapid >= 0).tolist()
        self.mocap_slots = np.array([owners[model.body(body).name] for body in mocaps], np.int64)
        """The slot that each mocap body is, or pulls."""
        self.drawn = trace_outlines(model, self.bodies, solid_only=False)
        self.solids = trace_outlines(model, self.bodies, solid_only=True)
        self.solid: Array = np.diff(self.solids.first_shape) > 0
        self.driven = self.slots_of(geom for geom in task.geoms if mjcf.is_driven(geom))
        self.separable = self._is_separable(robot)
        self.parts = self._describe_parts()
        self.simulated: Array = self.parts.kind >= 0
        if self.grid and (loose := np.flatnonzero(self.parts.free[1:] & self.solid[1:])).size:
            raise ValueError(
                f"{self.geom_at(loose[0] + 1).name!r} is movable, but a map's walls stop only the robot"
            )

    def slots_of(self, geoms: Iterable[Geom]) -> Array:
        """A mask of the slots that these geoms fill."""
        mask = np.zeros(self.size, bool)
        for geom in geoms:
            mask[self.slots[geom.name]] = True
        return mask

    def with_hook(self, hook: str) -> list[Geom]:
        """The geoms that are present, and define an optional hook."""
        return [geom for geom in self.task.geoms if geom.num and defines(geom, hook)]

    def geom_at(self, slot: int) -> Geom:
        return next(geom for geom in self.task.geoms if slot < self.slots[geom.name].stop)

    def gauge(self, geom: Geom) -> Gauge:
        """What measures the gaps to a solid geom. It is compiled when first asked for."""
        if geom.name not in self._gauges:
            if not (geom.num and self.solid[self.slots[geom.name]].all()):
                raise ValueError(f"{geom.name!r} is not solid, so there is no gap to it; use state.distance")
            self._gauges[geom.name] = Gauge(self, geom, self._threads)
        return self._gauges[geom.name]

    def release(self) -> None:
        for gauge in self._gauges.values():
            gauge.release()

    def compile(self, slots: Array) -> mujoco.MjModel:
        """A model of the floor and the masked slots."""
        names = {self.body_names[slot] for slot in np.flatnonzero(slots)}
        model = mjcf.compile_scene(mjcf.some_spec(self.task, names))
        for slot in (np.flatnonzero(slots[1:]) + 1).tolist():
            if _likeness(model, model.body(self.body_names[slot]).id) != _likeness(
                self.model, self.bodies[slot]
            ):
                raise ValueError(
                    f"{type(self.geom_at(slot)).__name__}.build must build the same at every call"
                )
        return model

    def _is_separable(self, robot: mujoco.MjModel) -> bool:
        """Whether the objects are rigid bodies that affect each other by contact alone."""
        model = self.model
        movable = np.array([self._is_free(body) for body in self.bodies[1:]], bool)
        tethers = (movable & self.driven[1:]).sum()
        planes = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).sum()
        links = [
            getattr(model, size) - getattr(robot, size) for size in ("ntendon", "npair", "nexclude", "nflex")
        ]
        return bool(
            model.njnt == robot.njnt + movable.sum()
            and model.neq == robot.neq + tethers
            and planes == 1
            and not any(links)
        )

    def _is_free(self, body: int) -> bool:
        model = self.model
        return bool(
            model.body_jntnum[body]
            and int(model.jnt_type[model.body_jntadr[body]]) == int(mujoco.mjtJoint.mjJNT_FREE)
        )

    def _describe_parts(self) -> Parts:
        model = self.model
        free = np.array([self._is_free(body) for body in self.bodies])
        path = np.full(self.size, -1)
        on_path = self.slots_of(self.with_hook("path"))
        path[on_path] = np.arange(on_path.sum())
        kind, kinds = np.full(self.size, -1), dict[object, int]()
        for slot, body in enumerate(self.bodies):
            if not self.separable or slot == ROBOT:
                kind[slot] = kinds.setdefault(slot, len(kinds))
            elif self.solid[slot] or free[slot]:
                kind[slot] = kinds.setdefault((self.geom_at(slot).name, _likeness(model, body)), len(kinds))
        spans = [joint_spans(model, body) for body in self.bodies]
        return Parts(
            kind=kind,
            free=free,
            height=model.body_pos[self.bodies, 2].copy(),
            path=path,
            qpos=np.array([qpos for qpos, _ in spans]),
            qvel=np.array([qvel for _, qvel in spans]),
        )


def _cell_size(task: Task, robot: mujoco.MjModel) -> float:
    """By default one and a half times the robot's reach, rounded up to 5 cm."""
    reach = float(trace_outlines(robot, [1], solid_only=True).reach[0])
    if reach > checks.FARTHEST:  # A limb slides.
        reach = float(trace_outlines(robot, [1], solid_only=False).reach[0])
    if task.cell_size is None:
        return math.ceil(30 * reach) / 20
    if task.map and task.cell_size < 1.1 * reach:
        raise ValueError(
            f"cell_size must be at least {math.ceil(110 * reach) / 100:g} for this robot to reach the goal's "
            f"line, got {task.cell_size:g}"
        )
    return task.cell_size


def joint_spans(model: mujoco.MjModel, root: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Where the joints of a body and its descendants start and stop, in qpos and in qvel."""
    joints = np.flatnonzero(model.body_rootid[model.jnt_bodyid] == root)
    if not len(joints):
        return (0, 0), (0, 0)
    qpos, qvel = np.append(model.jnt_qposadr, model.nq), np.append(model.jnt_dofadr, model.nv)
    first, after = joints[0], joints[-1] + 1
    return (int(qpos[first]), int(qpos[after])), (int(qvel[first]), int(qvel[after]))


_PHYSICAL = {
    prefix: [
        name
        for name in dir(mujoco.MjModel)
        if name.startswith(prefix)
        and not name.endswith(("bodyid", "rootid", "weldid", "treeid", "mocapid"))
        and not name.endswith(("jntid", "parentid", "adr", "rgba", "matid", "simplenum"))
    ]
    for prefix in ("body_", "geom_", "jnt_", "dof_")
}


def _likeness(model: mujoco.MjModel, body: int) -> object:
    """Equal for bodies that MuJoCo would treat alike."""
    if (model.body_parentid == body).any():
        return model.body(body).name
    rows = {"body_": slice(body, body + 1)}
    for item in ("geom", "jnt", "dof"):
        start = getattr(model, f"body_{item}adr")[body]
        rows[f"{item}_"] = slice(start, start + getattr(model, f"body_{item}num")[body])
    return b"".join(
        getattr(model, name)[rows[prefix]].tobytes() for prefix in rows for name in _PHYSICAL[prefix]
    )
