"""The MuJoCo side of a Velocity batch: a row of state for each world, and what steps it."""

from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.velocity.runners import CONTACT_FORCES, STATE, WholeBatch, WorldByWorld


class BatchPhysics:
    """Does to each world what Gymnasium's env does to its `MjData`.

    Args:
        env: Whose model and frame skip it takes.
        count: The number of worlds.
        derived: The fields of `MjData` to keep beside the state.
        threads: They share the worlds.
    """

    def __init__(self, env: Any, count: int, derived: tuple[str, ...], threads: Threads) -> None:
        self._model = model = env.model
        self._frame_skip = env.frame_skip
        blank = mujoco.MjData(model)
        self._blank_state = np.empty(mujoco.mj_stateSize(model, STATE))
        mujoco.mj_getState(model, blank, self._blank_state, STATE)
        self.state = np.tile(self._blank_state, (count, 1))
        self._derived = {name: np.zeros((count, *getattr(blank, name).shape)) for name in derived}
        # MuJoCo's last call on each world, from which `copy_to` gets all the fields that are not kept.
        self._last_input = self.state.copy()
        self._last_was_step = np.zeros(count, bool)
        self.data = _parts_of(self.state, model) | self._derived
        """Live views of the state's parts and of the derived fields, by name."""
        runner = WorldByWorld if CONTACT_FORCES in derived else WholeBatch
        self._runner = runner(model, self.state, self._derived, threads)

    @staticmethod
    def understands(model: mujoco.MjModel) -> bool:
        """Whether a row holds all that a world's future depends on. With sleeping bodies it does not."""
        return not model.opt.enableflags and not model.nplugin

    @property
    def arrays(self) -> list[Array]:
        """All that changes."""
        return [self.state, self._last_input, self._last_was_step, *self._derived.values()]

    def step(self, ids: Array, controls: Array) -> None:
        """Advance the worlds with these indices. `controls` has a row for every world."""
        rows = slice(None) if len(ids) == len(self.state) else ids  # A slice is copied sooner.
        self.data["ctrl"][rows] = controls[rows]
        self._last_input[rows] = self.state[rows]
        self._last_was_step[rows] = True
        self._runner.run(ids, self._frame_skip)

    def reset(self, ids: Array, qpos: Array, qvel: Array) -> None:
        """Start the worlds with these indices afresh. `qpos` and `qvel` have a row for each of them."""
        self.state[ids] = self._blank_state
        self.data["qpos"][ids] = qpos
        self.data["qvel"][ids] = qvel
        self.note_write(ids)
        if self._derived:
            self._runner.run(ids, physics_steps=0)
        if self._model.nq > self._model.nv:  # There are quaternions, and they have had noise added.
            for world in ids.tolist():
                mujoco.mj_normalizeQuat(self._model, self.data["qpos"][world])

    def note_write(self, ids: Array | int) -> None:
        """Say that the state of these worlds has been written, and is not the result of their last step."""
        self._last_input[ids] = self.state[ids]
        self._last_was_step[ids] = False

    def copy_to(self, env: Any, world: int) -> None:
        """Make the `MjData` of Gymnasium's env what it would be, had that env played the world's episode."""
        model, data = env.model, env.data
        mujoco.mj_resetData(model, data)
        mujoco.mj_setState(model, data, self._last_input[world], STATE)
        if self._last_was_step[world]:
            mujoco.mj_step(model, data, self._frame_skip)
            mujoco.mj_rnePostConstraint(model, data)
        else:
            mujoco.mj_forward(model, data)
        mujoco.mj_setState(model, data, self.state[world], STATE)
        for name, array in self._derived.items():
            setattr(data, name, array[world])

    def copy_from(self, env: Any, world: int) -> None:
        """Make a world what the `MjData` of Gymnasium's env is."""
        mujoco.mj_getState(env.model, env.data, self.state[world], STATE)
        self.note_write(world)
        for name, array in self._derived.items():
            array[world] = getattr(env.data, name)

    def release(self) -> None:
        """Stop the threads. They start again when they are needed."""
        self._runner.release()


def _parts_of(state: Array, model: mujoco.MjModel) -> dict[str, Array]:
    """Views of the parts that the model has, under MuJoCo's names for them, such as `qpos`."""
    parts = {}
    start = 0
    for bit in range(int(mujoco.mjtState.mjNSTATE)):
        if size := mujoco.mj_stateSize(model, STATE & 1 << bit):
            name = mujoco.mjtState(1 << bit).name.removeprefix("mjSTATE_").lower()
            parts[name] = state[:, start : start + size]
            start += size
    return parts
