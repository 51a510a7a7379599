"""Physics that gives MuJoCo only what can interact, and advances the rest directly."""

import numpy as np

from safety_tasks._arrays import Array
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics import glide, tracks, triage
from safety_tasks.simulation.physics.plain import PlainPhysics
from safety_tasks.simulation.physics.stage import Stage
from safety_tasks.simulation.physics.transfer import DIVERGED, STRAYED
from safety_tasks.simulation.scene import SUBSTEPS, Scene
from safety_tasks.simulation.threads import Threads
from safety_tasks.simulation.worlds import Bodies

# Each stage holds a model and idle threads.
_MOST_STAGES = 48


def understands(scene: Scene) -> bool:
    """Whether the scene is rigid bodies that meet by contact alone, and none is steered by the state."""
    return scene.separable and not (scene.slots_of(scene.with_hook("move")) & scene.simulated).any()


class FastPhysics(PlainPhysics):
    def __init__(self, scene: Scene, motion: Motion, count: int, threads: Threads) -> None:
        super().__init__(scene, motion, count, threads)
        self._scene, self._motion, self._threads = scene, motion, threads
        self._glider, self._trials = glide.find_glider(scene), glide.new_trials(count)
        self._track_book = tracks.TrackBook(scene, motion)
        self._watch, self._casting = triage.new_watch(scene), triage.new_casting(count, scene.size)
        self._carried_solids = motion.carried[scene.simulated[motion.carried]]
        self._has_movables = bool(scene.parts.free[1:].any())
        self._stages: dict[int, Stage] = {}

    def step(self, bodies: Bodies, live: Array) -> Array:
        scene, glider, trials, casting = self._scene, self._glider, self._trials, self._casting
        position, qpos, qvel, anchor = bodies.position, bodies.qpos, bodies.qvel, bodies.anchor
        known = self._track_book.covering(bodies.steps)
        if len(self._carried_solids):
            self._measure_carried(bodies)

        def sweep(start: int, stop: int) -> None:
            span, watch = (start, stop), self._watch
            if glider is not None:
                glide.try_gliding(
                    qpos, qvel, bodies.rotation, bodies.ctrl, bodies.wrench, glider, trials, *span
                )
            if self._has_movables:
                tracks.predict_sway(bodies.steps, qpos, qvel, bodies.qacc, anchor, known, casting.sway, *span)
            if triage.screen(position, live, trials, scene.parts.free, watch, casting, *span):
                shapes, poses = (scene.parts, scene.solids), np.zeros((scene.size + 1, 5))
                triage.triage(position, qpos, qvel, anchor, trials, *shapes, watch, casting, poses, *span)
            if glider is not None:
                glide.accept_gliding(bodies, glider, trials, casting.glides, *span)
            if self._has_movables:
                tracks.coast(bodies, known, casting.sway, casting.cast, casting.glides, *span)

        self._threads.spread(sweep, len(live), align=glide.LANES)
        diverged = np.zeros(len(live), bool)
        staged = casting.staged.nonzero()[0]
        if len(staged):
            verdicts = self._step_on_stages(bodies, staged)
            if verdicts.any():
                # Those that went further than foreseen take the step again, with the whole scene.
                casting.staged[staged[verdicts != 0]] = False
                strayed = verdicts == STRAYED
                verdicts[strayed] = self._whole.step(bodies, staged[strayed])
                diverged[staged] = verdicts == DIVERGED
            if self._has_movables:
                tracks.coast(bodies, known, casting.sway, casting.cast, casting.staged, 0, len(live))
        return diverged

    def release(self) -> None:
        super().release()
        self._stages.clear()

    def _measure_carried(self, bodies: Bodies) -> None:
        offsets = self._motion.offsets(bodies.steps[:, None] * SUBSTEPS + np.arange(SUBSTEPS + 1))
        shifts = offsets[:, :, self._scene.parts.path[self._carried_solids], :2]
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

    def _new_stage(self, cast: Array) -> Stage:
        """A stage for any cast with as many of each kind. It seats the first of each, whoever asks."""
        if len(self._stages) >= _MOST_STAGES:
            del self._stages[next(iter(self._stages))]
        kinds, slots = self._scene.parts.kind, np.zeros(len(cast), bool)
        for kind, count in enumerate(np.bincount(kinds[cast])):
            slots[np.flatnonzero(kinds == kind)[:count]] = True
        return Stage(self._scene, self._motion, slots, len(self._casting.stage), self._threads.count)
