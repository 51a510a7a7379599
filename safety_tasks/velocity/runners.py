"""Two ways to advance rows of state: in one call of `mujoco.batch`, or with a call for each world."""

from collections.abc import Iterator

import mujoco

from safety_tasks._util import Array, Threads
from safety_tasks._util.threads import PerProcess
from safety_tasks.physics.batch import keep_log_out_of_files, make_batch

STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
CONTACT_FORCES = "cfrc_ext"

_STEPS_WORTH_A_THREAD = 2
_RESETS_WORTH_A_THREAD = 64


class WholeBatch:
    """One call for all worlds, on MuJoCo's own threads. A step is too short to share out from Python.

    Args:
        model: That of every world.
        state: A row for each world, as `mujoco.batch` has it. It is advanced in place.
        derived: Fields of `MjData` by name, with a row for each world. A call fills in those of its worlds.
        threads: As many as it may use.
    """

    def __init__(
        self, model: mujoco.MjModel, state: Array, derived: dict[str, Array], threads: Threads
    ) -> None:
        self._state = state
        self._derived = derived
        self._batch = PerProcess(lambda: make_batch(model, len(state), min(threads.count, len(state))))

    def run(self, ids: Array, physics_steps: int) -> None:
        """Advance the worlds with these indices. With no steps, only work out the derived fields."""
        batch = self._batch.get()
        outputs = {name: batch.bind(name) for name in self._derived}  # Before the call, which fills them.
        is_whole = len(ids) == batch.nsim
        rows = slice(None) if is_whole else ids
        batch.state[rows] = self._state[rows]
        if physics_steps:
            batch.step(None if is_whole else ids, physics_steps)
        else:
            batch.forward(None if is_whole else ids)
        self._state[rows] = batch.state[rows]
        for name, output in outputs.items():
            self._derived[name][rows] = output[rows]

    def release(self) -> None:
        """Stop the threads. They start again when they are needed."""
        self._batch.release()


class WorldByWorld:
    """The same, for rules that read contact forces. The env's threads take the worlds in turn.

    Those forces come from the `MjData` that a step leaves, and copying that out of a batch costs more than
    these calls do. A sensor would not do: it sees the first of Runge-Kutta's stages, and Gymnasium the last.
    """

    def __init__(
        self, model: mujoco.MjModel, state: Array, derived: dict[str, Array], threads: Threads
    ) -> None:
        keep_log_out_of_files()
        self._model = model
        self._state = state
        self._derived = derived
        self._threads = threads
        self._idle_data: list[mujoco.MjData] = []

    def run(self, ids: Array, physics_steps: int) -> None:
        """As `WholeBatch.run`."""
        waiting = iter(ids.tolist())
        least = _STEPS_WORTH_A_THREAD if physics_steps else _RESETS_WORTH_A_THREAD
        self._threads.spread(lambda start, stop: self._take_worlds(waiting, physics_steps), len(ids), least)

    def release(self) -> None:
        """As `WholeBatch.release`."""
        self._threads.release()

    def _take_worlds(self, waiting: Iterator[int], physics_steps: int) -> None:
        model = self._model
        try:
            data = self._idle_data.pop()
        except IndexError:
            data = mujoco.MjData(model)
        outputs = [(rows, getattr(data, name)) for name, rows in self._derived.items()]
        data.cfrc_ext = 0  # As after `mj_resetData`. `mj_forward` leaves it alone.
        for world in waiting:
            state = self._state[world]
            mujoco.mj_setState(model, data, state, STATE)
            if physics_steps:
                mujoco.mj_step(model, data, physics_steps)
                mujoco.mj_rnePostConstraint(model, data)
            else:
                mujoco.mj_forward(model, data)
            mujoco.mj_getState(model, data, state, STATE)
            for rows, field in outputs:
                rows[world] = field
        self._idle_data.append(data)
