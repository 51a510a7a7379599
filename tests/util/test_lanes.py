"""Functions that work on several worlds at once, against the same NumPy code on plain numbers."""

import numba
import numpy as np
import pytest

from safety_tasks._util.lanes import WIDTH, in_lanes, lanes, local_copy, new_records, record, where

STATE = record(matrix=lanes(3, 3), vector=lanes(3), result=lanes(3), size=lanes())
CONSTANTS = record(name=int, inner=record(weights=(float, 3)))


def formula(matrix, vector, weights, scale):
    turned = np.cross(matrix @ vector, weights) - scale * vector / (1 + abs(vector[0]))
    return turned * np.sin(vector[1]) + np.sqrt(vector @ vector) - np.cos(-vector)


@in_lanes
def apply_formula(state, constants, scale):
    state.result = formula(state.matrix, state.vector, constants.inner.weights, scale)
    state.size = where((state.vector[0] > 0) & (state.vector[1] < 0), 1, -state.vector[2])
    return state.vector[2] > 10


@numba.njit
def run(states, constants, on_a_copy):
    state = local_copy(states[0]) if on_a_copy else states[0]
    return apply_formula(state, constants[0], 0.5)


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    states, constants = new_records(STATE, 1), np.zeros(1, CONSTANTS)
    states["matrix"] = rng.normal(size=(3, 3, WIDTH))
    states["vector"] = rng.normal(size=(3, WIDTH))
    constants["inner"]["weights"] = [1, -2, 3]
    return states, constants


def test_each_lane_gets_numpys_result(records):
    states, constants = records
    run(states, constants, False)
    for lane in range(WIDTH):
        matrix, vector, result, size = (states[name][0, ..., lane] for name in STATE.names)
        np.testing.assert_allclose(result, formula(matrix, vector, [1, -2, 3], 0.5), rtol=1e-13)
        assert size == (1 if vector[0] > 0 > vector[1] else -vector[2])


@pytest.mark.parametrize("lane", range(WIDTH))
def test_the_kernel_learns_if_any_lane_meets_the_condition(records, lane):
    states, constants = records
    assert not run(states, constants, False)
    states["vector"][0, 2, lane] = 11
    assert run(states, constants, False)


def test_a_local_copy_leaves_the_record_alone(records):
    states, constants = records
    states["vector"][0, 2, 3] = 11
    assert run(states, constants, True)
    assert not states["result"].any()


@pytest.mark.parametrize("size", [4, 8])
def test_a_plain_field_that_looks_like_lanes_is_refused(size):
    with pytest.raises(ValueError, match="taken for lanes"):
        record(quaternion=(float, size))


def test_a_branch_on_a_value_is_refused(records):
    @in_lanes
    def branch(state):
        state.size = 1 if state.vector[0] > 0 else 2

    with pytest.raises(TypeError, match="choose with `where`"):
        numba.njit(lambda states: branch(states[0]))(records[0])
