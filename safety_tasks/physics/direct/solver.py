"""The direct solver of one model, and its trial against MuJoCo."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numba
import numpy as np

from safety_tasks._util import Array
from safety_tasks._util.jit import announcing_compilation
from safety_tasks.physics.direct import colliders
from safety_tasks.physics.direct.data import Data, new_data
from safety_tasks.physics.direct.model import Model
from safety_tasks.physics.direct.reading import read_model, understands
from safety_tasks.physics.direct.rollout import roll_out
from safety_tasks.physics.direct.sizes import Sizes, resized_tables, with_own_tables
from safety_tasks.physics.transfer import STEPPED, Columns, Rollout
from safety_tasks.scene.parts import is_free
from safety_tasks.tasks.parameters import SCALES

_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_TRIALS = 8
_NO_SIZES = Sizes(np.zeros(0, np.uintp), np.zeros((0, 0), np.uint8), np.zeros(0, np.uint8))
_COMPILING = "safety_tasks: compiling the contact solver, which takes 10 to 20 seconds, once"


@dataclass
class SizedModel:
    """A reduced model at the sizes of some worlds."""

    model: mujoco.MjModel
    tables: bytes = b""
    """What the direct solver has read of it, once it was first needed."""


class DirectSolver:
    """Rolls out worlds of a model that it `understands`. Several threads may use it at once."""

    def __init__(self, model: mujoco.MjModel, columns: Columns) -> None:
        self.state_size = mujoco.mj_stateSize(model, _STATE)
        self._mj_model = model
        self._model = read_model(model)
        self._columns = columns
        self._idle: list[tuple[Data, mujoco.MjData]] = []

    def roll_out(self, states: Array, scales: Array, sized: Sequence[SizedModel], rollout: Rollout) -> None:
        """Fill a rollout, but for the worlds that it marks `LEFT_TO_MUJOCO`.

        Args:
            states: A row of MuJoCo's state for each world.
            scales: Likewise the `SCALES` by which its model differs from the solver's.
            sized: Its model, if sizes vary. Otherwise empty.
            rollout: Takes the results.
        """
        try:
            data, mj_data = self._idle.pop()
        except IndexError:
            mj_data = mujoco.MjData(self._mj_model)
            data = new_data(self._model, self._mj_model, mj_data)
        model, sizes = self._at_sizes(sized) if sized else (self._model, _NO_SIZES)
        data.model_address[0] = self._mj_model._address  # noqa: SLF001
        roll_out(model, data, self._columns, states, scales, sizes, rollout)
        self._idle.append((data, mj_data))

    def _at_sizes(self, sized: Sequence[SizedModel]) -> tuple[Model, Sizes]:
        for own in sized:
            own.tables = own.tables or resized_tables(self._model, own.model)
        addresses = np.array([own.model._address for own in sized], np.uintp)  # noqa: SLF001
        tables = np.frombuffer(bytearray().join(own.tables for own in sized), np.uint8)
        model, memory = with_own_tables(self._model)
        return model, Sizes(addresses, tables.reshape(len(sized), -1), memory)


def find_direct_solver(model: mujoco.MjModel, columns: Columns) -> DirectSolver | None:
    """A solver for an unscaled reduced model, if it does with it what MuJoCo does."""
    if numba.config.DISABLE_JIT or not understands(model) or not colliders.are_available():
        return None
    solver = DirectSolver(model, columns)
    with announcing_compilation(_COMPILING):
        return solver if _agrees_with_mujoco(solver, model) else None


def _agrees_with_mujoco(solver: DirectSolver, model: mujoco.MjModel) -> bool:
    """Try one physics step from a few states, with the other bodies from inside the robot to far off."""
    model = copy.copy(model)
    model.opt.tolerance = 0  # Or it would now and then stop short of its solution.
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    states = np.zeros((_TRIALS, solver.state_size))
    expected = []
    for state, distance in zip(states, np.geomspace(0.15, 5, _TRIALS), strict=True):
        _scatter(model, data, distance, rng)
        mujoco.mj_getState(model, data, state, _STATE)
        mujoco.mj_step(model, data)
        mujoco.mj_forward(model, data)
        expected.append(np.concatenate([data.qpos, data.qvel, data.sensordata]))
    rollout = Rollout.blank(model, np.arange(_TRIALS), records=2)
    solver.roll_out(states, np.ones((_TRIALS, len(SCALES))), [], rollout)
    found = np.hstack([rollout.states[:, 0, : model.nq + model.nv], rollout.sensors[:, 1]])
    solved = rollout.status == STEPPED
    return solved.any() and np.allclose(found[solved], np.array(expected)[solved], rtol=1e-7, atol=1e-7)


def _scatter(model: mujoco.MjModel, data: mujoco.MjData, distance: float, rng: np.random.Generator) -> None:
    """Put each object so far from the robot, and give everything a nudge, a speed and a control."""
    mujoco.mj_resetData(model, data)
    angles = np.arange(model.nbody) + rng.uniform(0, 2 * np.pi)
    places = distance * np.column_stack([np.cos(angles), np.sin(angles)])
    for body in range(2, model.nbody):
        if is_free(model, body):
            data.qpos[model.jnt_qposadr[model.body_jntadr[body]] + np.arange(2)] = places[body]
        elif model.body_mocapid[body] >= 0:
            data.mocap_pos[model.body_mocapid[body], :2] = places[body]
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.003)
    data.qvel = rng.normal(0, 0.3, model.nv)
    data.ctrl = rng.uniform(*model.actuator_ctrlrange.T) * rng.choice([0.01, 1])
    data.xfrc_applied[1] = rng.normal(0, 0.1, 6) * model.body_mass[1]
