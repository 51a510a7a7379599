"""Physics that solves only what can interact, and advances the rest directly."""

import functools

import numpy as np

from safety_tasks._util import Array, Threads, over_range
from safety_tasks.physics import free_motion, padding, solo_motion, triage
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.plain import PlainEngine
from safety_tasks.physics.planar_robot import scale_columns
from safety_tasks.physics.recorder import Recorder, Trajectories
from safety_tasks.physics.reduced_model import DirectModel, run_models
from safety_tasks.physics.transfer import DIVERGED, STEPPED, WENT_TOO_FAR
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.scene.radii import write_radii
from safety_tasks.scene.resizing import Resizable

_MOST_REDUCED_MODELS = 48  # Each holds memory.
_MOST_IN_A_MAZE_WITH_MOVABLES = 256  # Bodies rest against walls all over it: one step can need a hundred.


class FastEngine(PlainEngine):
    """`physics="fast"`: free motion where nothing can touch, and a reduced model where something can."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._robot = free_motion.find_planar_robot(scene)
        self._recorder = Recorder(scene, count)
        self._plan = triage.Plan.blank(count, len(scene.slots))
        self._kinematic = np.flatnonzero(scene.slots.driven & ~scene.parts.free & scene.simulated)
        """The solids that are wherever their `path` or `move` says."""
        self._padded = padding.kinds_to_pad(scene)
        self._bodies: Bodies | None = None
        self._trajectories: Trajectories | None = None
        compile_model = functools.partial(_reduced_model, scene, count)
        most = _MOST_IN_A_MAZE_WITH_MOVABLES if self._padded else _MOST_REDUCED_MODELS
        self._reduced_model = functools.lru_cache(most)(compile_model)
        if self._robot is None:  # Then every step needs a reduced model, so try its solver now.
            _ = self._reduced_model((int(scene.parts.kind[ROBOT]),)).solver

    @classmethod
    def understands(cls, scene: Scene) -> bool:
        """Whether the scene is rigid bodies that meet by contact alone."""
        return not scene.inseparable

    def step(self, bodies: Bodies, moving: Array) -> Array:
        trajectories = self._recorder.covering(bodies, moving)  # They are new with a new variation.
        if bodies is not self._bodies or trajectories is not self._trajectories:
            self._bind_kernels(bodies, trajectories)
        if len(self._kinematic):
            self._plan.travel[:, self._kinematic] = self._kinematic_travel(bodies, moving)
        self._plan.moving[:] = moving
        self.threads.spread(self._step_freely, len(moving), align=free_motion.LANES)
        ids = self._plan.needs_solver.nonzero()[0]
        if not len(ids):
            return np.zeros(len(moving), bool)
        return self._step_in_reduced_models(bodies, ids) == DIVERGED

    def release(self) -> None:
        super().release()
        self._reduced_model.cache_clear()

    def _bind_kernels(self, bodies: Bodies, trajectories: Trajectories) -> None:
        """Fix the kernels' arguments, so that a step does not pay for working out their types."""
        plan = self._plan
        freely = plan.moves_freely
        with_solver = plan.needs_solver
        columns = scale_columns(self.scene)
        predictions = free_motion.new_predictions(self.count)
        self._bodies = None  # Until all are bound, in case of Ctrl-C.
        radii = self.scene.radii
        self._geometry = geometry = triage.Geometry.of(self.scene, self.count if len(radii.slots) else 1)
        self._resize = (
            over_range(write_radii, radii, bodies.parameters, geometry.radius) if len(radii.slots) else None
        )
        self._predict_robot = over_range(free_motion.predict, bodies, self._robot, columns, predictions)
        self._predict_movables = over_range(solo_motion.predict, bodies, trajectories, plan.travel)
        self._broad_phase = over_range(triage.broad_phase, bodies, predictions, geometry, plan)
        self._narrow_phase = over_range(triage.narrow_phase, bodies, predictions, geometry, plan)
        if self._resize is not None:
            self._narrow_phase = functools.partial(self._narrow_phase_at_sizes, bodies, predictions, geometry)
        self._advance_robot = over_range(
            free_motion.accept, bodies, self._robot, columns, predictions, freely
        )
        self._advance_movables = over_range(solo_motion.advance, bodies, trajectories, plan, freely)
        self._advance_far_off = over_range(solo_motion.advance, bodies, trajectories, plan, with_solver)
        self._has_movables = len(trajectories.movables) > 0
        self._trajectories = trajectories
        self._bodies = bodies

    def _kinematic_travel(self, bodies: Bodies, moving: Array) -> Array:
        """How far each gets from its `position`: it jumps to its anchor, and follows its path from there.

        A turn adds nothing: that is a jump too, and the triage takes the outline at the anchor's new yaw.
        """
        jumps = bodies.anchor[:, self._kinematic, :2] - bodies.position[:, self._kinematic, :2]
        travel = np.hypot(jumps[..., 0], jumps[..., 1])
        paths = self.scene.parts.path[self._kinematic]
        on_path = paths >= 0
        if on_path.any():
            physics_steps = self.scene.task.physics_steps
            ticks = (bodies.steps * moving)[:, None] * physics_steps + np.arange(physics_steps + 1)
            offsets = self.scene.path_offsets(ticks, bodies.parameters)
            shifts = jumps[:, None, on_path] + offsets[:, :, paths[on_path], :2]
            travel[:, on_path] = np.hypot(shifts[..., 0], shifts[..., 1]).max(axis=1)
        # Never quite 0, since one that only turns, rises or sinks can still push a resting body.
        return travel + 1e-9

    def _step_freely(self, start: int, stop: int) -> None:
        """Make the plan for a range of worlds, and advance those that move freely."""
        if self._robot is not None:
            self._predict_robot(start, stop)
        if self._has_movables:
            self._predict_movables(start, stop)
        if self._resize is not None:
            self._resize(start, stop)
        if self._broad_phase(start, stop):
            self._narrow_phase(start, stop)
        if self._robot is not None:
            self._advance_robot(start, stop)
        if self._has_movables:
            self._advance_movables(start, stop)

    def _narrow_phase_at_sizes(
        self, bodies: Bodies, predictions: Array, geometry: triage.Geometry, start: int, stop: int
    ) -> None:
        solids = Resizable.of_solids(self.scene)  # Each thread writes into outlines of its own.
        geometry = geometry._replace(solids=solids.outlines)
        sizes = np.ascontiguousarray(self.scene.variation.sizes(bodies.parameters[start:stop]))
        triage.narrow_phase_at_sizes(bodies, predictions, geometry, self._plan, solids, sizes, start)

    def _step_in_reduced_models(self, bodies: Bodies, ids: Array) -> Array:
        """Advance the worlds with these indices in their reduced models. Returns the status of all, (N,)."""
        plan = self._plan
        physics_steps = self.scene.task.physics_steps
        for slots in self._padded:
            padding.pad(plan, ids, slots, bodies.left_out, self._geometry.kind_hash[slots[0]])
        keys = plan.model_key[ids]
        groups = []
        for key in set(keys.tolist()):
            worlds = ids[keys == key]
            kinds = self.scene.parts.kind[plan.nearby[worlds[0]]]
            model = self._reduced_model(tuple(sorted(kinds.tolist())))
            if np.count_nonzero(bodies.steps[worlds]):
                _ = model.solver  # It is compiled and tried here, rather than by each thread.
            groups.append((model, worlds))
        status = run_models(groups, bodies, physics_steps, self.threads, plan)
        if np.count_nonzero(status):
            plan.needs_solver[status != STEPPED] = False  # So that their far-off bodies stay put.
            again = np.flatnonzero(status == WENT_TOO_FAR)
            status[again] = self._run_whole(bodies, again, physics_steps)[again]
        if self._has_movables:
            self._advance_far_off(0, self.count)
        return status


def _reduced_model(scene: Scene, count: int, kinds: tuple[int, ...]) -> DirectModel:
    """A model with bodies of these kinds. It takes the first slots of each, whichever world asks."""
    slots = np.zeros(len(scene.slots), bool)
    for kind in set(kinds):
        slots[np.flatnonzero(scene.parts.kind == kind)[: kinds.count(kind)]] = True
    return DirectModel(scene, slots, count)
