"""Physics that gives MuJoCo only what can interact, and advances the rest directly."""

import functools
from collections.abc import Callable

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import over_range
from safety_tasks._util.threads import Threads
from safety_tasks.physics import free_motion, solo_motion, triage
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.plain import PlainEngine
from safety_tasks.physics.reduced_model import ReducedModel
from safety_tasks.physics.transfer import DIVERGED, STEPPED, STRAYED
from safety_tasks.scene.scene import Scene

# Each stage holds a model and idle threads.
_MOST_STAGES = 48


class _Sweep:
    """Advances, over a range of worlds, all that needs no MuJoCo, and casts the rest."""

    def __init__(
        self,
        scene: Scene,
        bodies: Bodies,
        glider: free_motion.Glider | None,
        known: solo_motion.Tracks,
        casting: triage.Casting,
    ) -> None:
        self.bodies, self.tracks, self.moving = bodies, known, np.zeros(len(bodies.steps), bool)
        position, qpos, qvel, anchor = bodies.position, bodies.qpos, bodies.qvel, bodies.anchor
        watch, trials, self._slots = (
            triage.new_watch(scene),
            free_motion.new_trials(len(qpos)),
            len(scene.slots),
        )
        self._screen = over_range(
            triage.screen, position, self.moving, trials, scene.parts.free, watch, casting
        )
        self._triage = functools.partial(
            triage.triage, position, qpos, qvel, anchor, trials, scene.parts, scene.solids, watch, casting
        )
        self._before: list[Callable[[int, int], None]] = []
        self._after: list[Callable[[int, int], None]] = []
        self.coast_staged: Callable[[int, int], None] = lambda start, stop: None
        if glider is not None:
            pushes = bodies.ctrl, bodies.wrench
            self._before += [
                over_range(free_motion.try_gliding, qpos, qvel, bodies.rotation, *pushes, glider, trials)
            ]
            self._after += [over_range(free_motion.accept_gliding, bodies, glider, trials, casting.glides)]
        if len(known.movables):
            motion = bodies.steps, qpos, qvel, bodies.qacc, anchor
            self._before += [over_range(solo_motion.predict_sway, *motion, known, casting.sway)]
            coasting = solo_motion.coast, bodies, known, casting.sway, casting.cast
            self._after += [over_range(*coasting, casting.glides)]
            self.coast_staged = over_range(*coasting, casting.staged)

    def __call__(self, start: int, stop: int) -> None:
        for kernel in self._before:
            kernel(start, stop)
        if self._screen(start, stop):
            self._triage(np.zeros((self._slots + 1, 5)), start, stop)
        for kernel in self._after:
            kernel(start, stop)


class FastEngine(PlainEngine):
    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._glider = free_motion.find_glider(scene)
        self._track_book = solo_motion.TrackBook(scene)
        self._casting = triage.new_casting(count, len(scene.slots))
        self._carried_solids = np.flatnonzero(scene.slots.driven & ~scene.parts.free & scene.simulated)
        self._sweep: _Sweep | None = None
        self._stages: dict[int, ReducedModel] = {}

    @classmethod
    def understands(cls, scene: Scene) -> bool:
        """Whether the scene is rigid bodies that meet by contact alone, and none is steered by the state."""
        return scene.separable and not (scene.slots.mask(scene.with_hook("move")) & scene.simulated).any()

    def step(self, bodies: Bodies, moving: Array) -> Array:
        casting, known = self._casting, self._track_book.covering(bodies.steps, moving)
        if self._sweep is None or self._sweep.bodies is not bodies or self._sweep.tracks is not known:
            self._sweep = _Sweep(self.scene, bodies, self._glider, known, casting)
        if len(self._carried_solids):
            self._measure_carried(bodies.steps * moving)
        self._sweep.moving[:] = moving
        self.threads.spread(self._sweep, len(moving), align=free_motion.LANES)
        diverged = np.zeros(len(moving), bool)
        staged = casting.staged.nonzero()[0]
        if len(staged):
            verdicts = self._step_on_stages(bodies, staged)
            if np.count_nonzero(verdicts):
                # Those that went further than foreseen take the step again, with the whole scene.
                casting.staged[staged[verdicts != STEPPED]] = False
                strayed = verdicts == STRAYED
                verdicts[strayed] = self._whole.step(bodies, staged[strayed])
                diverged[staged] = verdicts == DIVERGED
            self._sweep.coast_staged(0, len(moving))
        return diverged

    def release(self) -> None:
        super().release()
        self._stages.clear()

    def _measure_carried(self, steps: Array) -> None:
        offsets = self.scene.path_offsets(
            steps[:, None] * self.scene.task.physics_steps + np.arange(self.scene.task.physics_steps + 1)
        )
        shifts = offsets[:, :, self.scene.parts.path[self._carried_solids], :2]
        # Never quite 0, since one that only rises or sinks can still push a resting body.
        sway = np.sqrt(((shifts - shifts[:, :1]) ** 2).sum(axis=-1)).max(axis=1) + 1e-9
        self._casting.sway[:, self._carried_solids] = sway

    def _step_on_stages(self, bodies: Bodies, ids: Array) -> Array:
        casting, verdicts = self._casting, np.empty(len(ids), np.int8)
        keys = casting.stage[ids]
        for key in set(keys.tolist()):
            rows = (keys == key).nonzero()[0]
            stage = self._stages.pop(key, None) or self._new_stage(casting.cast[ids[rows[0]]])
            self._stages[key] = stage  # The most recently used comes last.
            verdicts[rows] = stage.step(bodies, ids[rows], casting.cast, casting.leash)
        return verdicts

    def _new_stage(self, cast: Array) -> ReducedModel:
        """A stage for any cast with as many of each kind. It seats the first of each, whoever asks."""
        if len(self._stages) >= _MOST_STAGES:
            del self._stages[next(iter(self._stages))]
        kinds, slots = self.scene.parts.kind, np.zeros(len(cast), bool)
        for kind, count in enumerate(np.bincount(kinds[cast])):
            slots[np.flatnonzero(kinds == kind)[:count]] = True
        return ReducedModel(self.scene, slots, len(self._casting.stage), self.threads.count)
