"""Finding the contacts. Bounding boxes rule out most pairs in all lanes at once; MuJoCo looks at the rest."""

from typing import Any

import numpy as np

from safety_tasks._util import inlined
from safety_tasks._util.lanes import WIDTH, in_lanes, where
from safety_tasks._util.vectors import dot, vector_at
from safety_tasks.physics.direct.colliders import collide
from safety_tasks.physics.direct.data import Data
from safety_tasks.physics.direct.model import Model

# Within so many metres of just touching, whether there is a contact hangs on MuJoCo's own rounding.
_ROUNDING = 1e-12
_MOST_ALIGNMENT = 1 - 1e-8  # A cosine.
# Metres added to the bounding boxes, for the tolerance of MuJoCo's collision functions.
_CLEARANCE = 1e-5


@in_lanes
def _place(placed: Any, shape: Any, frame: Any) -> None:
    placed.position = position = frame.position + frame.rotation @ shape.offset.position
    placed.rotation = rotation = frame.rotation @ shape.offset.rotation
    placed.box_centre = position + rotation @ shape.box_centre


@in_lanes
def _box_reaches_floor(near: Any, shape: Any, placed: Any) -> Any:
    reaches = placed.box_centre[2] - abs(placed.rotation[2]) @ shape.box_size < _CLEARANCE
    near.value = where(reaches, 1, 0)
    return reaches


@in_lanes
def _boxes_may_meet(near: Any, first: Any, first_placed: Any, second: Any, second_placed: Any) -> Any:
    """Whether no face of either box parts them."""
    between = second_placed.box_centre - first_placed.box_centre
    cosines = abs(first_placed.rotation.T @ second_placed.rotation)
    first_gaps = abs(between @ first_placed.rotation) - first.box_size - cosines @ second.box_size
    second_gaps = abs(between @ second_placed.rotation) - second.box_size - first.box_size @ cosines
    meet = np.bitwise_and.reduce([gap < _CLEARANCE for gap in (*first_gaps, *second_gaps)])
    near.value = where(meet, 1, 0)
    return meet


@in_lanes
def _clear(term: Any) -> None:
    """Make it a contact that does not touch."""
    term.distance = 1
    term.point = 0
    term.linear = np.eye(3)


@inlined
def find_contacts(model: Model, data: Data, first_term: int) -> int:
    """Give each contact a term, with its `distance`, its `point`, and its normal and tangent in `linear`.

    A group gets as many terms as it has contacts in any lane. Returns the index after the last.
    """
    shapes, placed = model.shapes, data.shapes
    near = data.flags[0]
    counts = data.contact_counts
    for index in range(len(shapes)):
        _place(placed[index], shapes[index], data.frames[shapes[index].body])
    stop = first_term
    for group_index in range(len(model.contact_groups)):
        group = model.contact_groups[group_index]
        start = stop
        for lane in range(WIDTH):
            counts[lane] = 0
        for pair_index in range(group.pairs.start, group.pairs.start + group.pairs.size):
            pair = model.pairs[pair_index]
            a, b = pair.first, pair.second
            if pair.on_floor:
                any_near = _box_reaches_floor(near, shapes[b], placed[b])
            else:
                any_near = _boxes_may_meet(near, shapes[a], placed[a], shapes[b], placed[b])
            if not any_near:
                continue
            for lane in range(WIDTH):
                if not near.value[lane] or data.unsure[lane]:
                    continue
                for index in range(_collide_in_lane(model, data, pair, lane)):
                    found = data.found[index]
                    if _hangs_on_rounding(found) or not pair.is_exact or counts[lane] == group.capacity:
                        data.unsure[lane] = True
                        break
                    term = start + counts[lane]
                    counts[lane] += 1
                    if term == stop:
                        _clear(data.terms[term])
                        data.term_index[term].group = group_index
                        stop += 1
                    _store(found, data.terms[term], lane)
                    if pair.sensor >= 0:
                        data.sensors[pair.sensor].value[lane] += 1
    return stop


@inlined
def _hangs_on_rounding(found: Any) -> bool:
    """Whether it only just touches, or its tangent lies along its normal, as under an upright capsule."""
    alignment = dot(vector_at(found.normal, 0, 1), vector_at(found.tangent, 0, 1))
    return found.dist > -_ROUNDING or abs(alignment) > _MOST_ALIGNMENT


@inlined
def _collide_in_lane(model: Model, data: Data, pair: Any, lane: int) -> int:
    for shape in (pair.first, pair.second):
        geom = model.shapes[shape].geom
        placed = data.shapes[shape]
        for i in range(3):
            data.geom_xpos[geom, i] = placed.position[i, lane]
            for j in range(3):
                data.geom_xmat[geom, 3 * i + j] = placed.rotation[i, j, lane]
    first, second = model.shapes[pair.first].geom, model.shapes[pair.second].geom
    found = data.found.ctypes.data
    return collide(pair.collider, data.model_address[0], data.data_address, found, first, second, _ROUNDING)


@inlined
def _store(found: Any, term: Any, lane: int) -> None:
    term.distance[lane] = found.dist
    for i in range(3):
        term.point[i, lane] = found.pos[i]
        term.linear[0, i, lane] = found.normal[i]
        term.linear[1, i, lane] = found.tangent[i]
