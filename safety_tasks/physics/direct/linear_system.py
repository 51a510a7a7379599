"""Symmetric, positive definite systems of 3 x 3 blocks, of which the lower triangle is kept."""

from typing import Any

import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import in_lanes
from safety_tasks.physics.algebra import mirrored


@in_lanes
def _copy(target: Any, source: Any) -> None:
    target.matrix = source.matrix
    target.vector = source.vector


@inlined
def copy_system(target: Array, source: Array) -> None:
    """Make one system equal to another."""
    for i in range(len(source)):
        for j in range(i + 1):
            _copy(target[i, j], source[i, j])


@in_lanes
def _invert(pivot: Any, old: Any) -> None:
    """Invert the matrix, and multiply the vector by the result."""
    x, y, z = mirrored(old.matrix)
    cofactors = mirrored(np.array([np.cross(y, z), np.cross(z, x), np.cross(x, y)]))
    pivot.matrix = inverse = cofactors * (1 / (x @ cofactors[0]))
    pivot.vector = inverse @ old.vector


@in_lanes
def _start_row(factor: Any, diagonal: Any, old_diagonal: Any, below: Any, pivot: Any) -> None:
    entry = below.matrix
    factor.matrix = ratio = entry @ pivot.matrix
    diagonal.matrix = mirrored(old_diagonal.matrix - ratio @ entry.T)
    diagonal.vector = old_diagonal.vector - entry @ pivot.vector


@in_lanes
def _eliminate(block: Any, old: Any, factor: Any, below: Any) -> None:
    block.matrix = old.matrix - factor.matrix @ below.matrix.T


@in_lanes
def _substitute(diagonal: Any, factor: Any, solved: Any) -> None:
    diagonal.vector -= solved.vector @ factor.matrix


@inlined
def solve_system(system: Array, factors: Array) -> None:
    """Solve by Gaussian elimination. The solution is left in the vectors of the factors' diagonal blocks."""
    size = len(system)
    for k in range(size):
        old = factors if k else system
        _invert(factors[k, k], old[k, k])
        for i in range(k + 1, size):
            _start_row(factors[k, i], factors[i, i], old[i, i], old[i, k], factors[k, k])
            for j in range(k + 1, i):
                _eliminate(factors[i, j], old[i, j], factors[k, i], old[j, k])
    for k in range(size - 1, 0, -1):
        for i in range(k):
            _substitute(factors[i, i], factors[i, k], factors[k, k])
