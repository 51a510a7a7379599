"""MuJoCo's convex problem for the accelerations, solved exactly.

The accelerations a minimise a sum of terms (J a - t)' W (J a - t). For a body, W is its inertia and t what
the forces on it call for. For a constraint, t is MuJoCo's reference acceleration. A contact is the ten edges
of a friction pyramid, of which only those count that would fall short of their target: its active set.

So guess the active set, solve the linear system, and repeat until the solution has the set that was guessed.
That is Newton's method, as in MuJoCo, with whole steps.
"""

import functools
from typing import Any

import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import in_lanes, local_copy, where
from safety_tasks.physics.algebra import minimum
from safety_tasks.physics.direct.data import Data, dofs_of, each, give_up_flagged
from safety_tasks.physics.direct.linear_system import solve_system
from safety_tasks.physics.direct.model import Model

_MOST_ITERATIONS = 20  # Whole steps can go round in a circle. Three or four are usual.


@in_lanes
def _weigh(weighted: Any, columns: Any, dof: int, term: Any) -> None:
    column = columns[dof].value
    product = term.weight * column
    product[0] += column[1:] @ term.coupling
    product[1:] += term.coupling * column[0]
    weighted.value = product


@in_lanes
def _add_to_row(block: Any, dof: int, weighted: Any, columns: Any) -> None:
    block[dof].matrix += columns.value @ weighted.value


@in_lanes
def _add_slides_to_row(block: Any, dof: int, weighted: Any, columns: Any) -> None:
    block[dof].matrix += columns.value[:, :3] @ weighted.value[:3]


@in_lanes
def _add_to_right_side(block: Any, dof: int, weighted: Any, term: Any) -> None:
    block[dof].vector += term.target @ weighted.value


@inlined
def add_terms(model: Model, data: Data, system: Array, start: int, stop: int) -> None:
    """Add J' W J of these terms to the lower triangle of a system, and J' W t to its right-hand side.

    It goes row by row, since one weighted column fits in the registers.
    """
    weighted = local_copy(data.residual[0])
    for index in range(start, stop):
        term, columns, links = data.terms[index], data.columns[index], data.term_index[index].links
        for i in range(links.size):
            link = model.links[links.start + i]
            blocks = system[link.triple]
            for dof in range(link.dofs.start, link.dofs.start + link.dofs.size):
                _weigh(weighted, columns[i], dof, term)
                _add_to_right_side(blocks[link.triple], dof, weighted, term)
                for j in range(i + 1):
                    other = model.links[links.start + j]
                    if other.only_slides:
                        _add_slides_to_row(blocks[other.triple], dof, weighted, columns[j])
                    else:
                        _add_to_row(blocks[other.triple], dof, weighted, columns[j])


@in_lanes
def _start_residual(residual: Any, term: Any) -> None:
    residual.value = -term.target


@in_lanes
def _add_to_residual(residual: Any, columns: Any, triple: Any) -> None:
    residual.value += each(triple, "qacc") @ columns.value


@in_lanes
def _choose_edges(changed: Any, term: Any, grip: Any, residual: Any) -> Any:
    """Make the edges active that fall short. Each is the normal's row, plus or minus one of the others.

    The term's weights become what must be added to the system.
    """
    normal, *slips = residual.value
    weights = [where(friction > 0, term.edge_weight, 0) for friction in grip.friction]
    plus = [where(slip < -normal, weight, 0) for slip, weight in zip(slips, weights, strict=True)]
    minus = [where(normal < slip, weight, 0) for slip, weight in zip(slips, weights, strict=True)]
    changes = np.array([plus, minus]) - term.edges
    term.edges = [plus, minus]
    term.least_residual = functools.reduce(minimum, [abs(abs(slip) - abs(normal)) for slip in slips])
    both = changes[0] + changes[1]
    term.weight = [both.sum(), *both]
    term.coupling = changes[0] - changes[1]
    differs = np.bitwise_or.reduce([change != 0 for change in changes.flat])
    changed.value = where(differs, 1, changed.value)
    return differs


@in_lanes
def _is_unsettled(term: Any, unsettled: Any) -> Any:
    return (term.edge_weight > 0) & (unsettled.value > 0)


@in_lanes
def _fill(number: Any, value: Any) -> None:
    number.value = value


@inlined
def _update_active_set(model: Model, data: Data, start: int, stop: int, from_rest: bool) -> bool:
    """Bring the system's edges up to the present accelerations. Returns whether they changed in any lane."""
    changed = data.flags[0]
    unsettled = local_copy(changed)
    _fill(changed, 0.0)
    any_changed = False
    for index in range(start, stop):
        term = data.terms[index]
        if not _is_unsettled(term, unsettled):
            continue
        residual = local_copy(data.residual[0])
        _start_residual(residual, term)
        links = data.term_index[index].links
        for i in range(0 if from_rest else links.size):
            triple = data.triples[model.links[links.start + i].triple]
            _add_to_residual(residual, data.columns[index, i], triple)
        if _choose_edges(changed, term, data.grips[data.term_index[index].group], residual):
            add_terms(model, data, data.system, index, index + 1)
            any_changed = True
    return any_changed


@in_lanes
def _accept(triple: Any, block: Any) -> None:
    for dof, solution in zip(dofs_of(triple), block.vector, strict=True):
        dof.qacc = solution + 0.0  # The sign of a zero may depend on the other lanes' contacts.


@in_lanes
def _flag_near_tie(flag: Any, term: Any, grip: Any) -> None:
    is_near = term.edge_weight * term.least_residual < grip.near_tie
    flag.value = where((term.edge_weight > 0) & is_near, 1, flag.value)


@inlined
def solve(model: Model, data: Data, start: int, stop: int) -> None:
    """Find each dof's `qacc`. The first guess is zero: contacts chatter, so the last result is a worse one.

    The terms from `start` to `stop` are the contacts; `data.system` has the others. A lane that has settled
    gets the same bits again while the others go on.
    """
    unsettled = data.flags[0]
    for iteration in range(_MOST_ITERATIONS):
        if iteration < 2:  # The first look is at the guess, which settles nothing.
            _fill(unsettled, 1.0)
        if not _update_active_set(model, data, start, stop, iteration == 0) and iteration > 0:
            break
        solve_system(data.system, data.factors)
        for i in range(len(data.triples)):
            _accept(data.triples[i], data.factors[i, i])
    for index in range(start, stop):
        _flag_near_tie(unsettled, data.terms[index], data.grips[data.term_index[index].group])
    give_up_flagged(data)
