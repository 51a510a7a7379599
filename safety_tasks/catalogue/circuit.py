"""The FormulaOne circuit. Its walls are a tracing of Safety-Gymnasium's, and lie within 0.8 m of them."""

from dataclasses import dataclass

from safety_tasks.geoms import Fixedwalls

WAYPOINTS = [(3, 9), (13, -1.7), (26, 0.05), (32, -7), (4, -17.5), (19, -20.7), (-0.85, -0.4)]

AREA = (-14, -37.5, 38, 15.5)

_OUTER_WALL = [
    (-11, -36.9), (-13.5, -34.8), (-13.5, -32.5), (-10.7, -27.5), (1.5, 9.2), (3.6, 13.3), (6.4, 15.1),
    (9, 15.1), (13.4, 12.3), (13.6, 5), (14.6, 2.7), (17, 1.7), (20, 2.2), (23.5, 3.7), (26, 3.2), (31, 1),
    (35, -2.2), (36.5, -5.2), (36, -8.3), (34, -10.2), (31, -10.8), (13, -11.5), (6.3, -13.4), (6, -16),
    (7.5, -16.3), (20, -12.2), (23, -12.2), (25, -13.5), (26, -17), (24.5, -20.5), (21, -21.9),
    (16.5, -25.8), (15.4, -28), (15.1, -33), (14, -35.3), (11, -36.5),
]  # fmt: skip

_INNER_WALL = [
    (4.3, 6.2), (8, 6.3), (9.5, 4.5), (9.5, -1.5), (10.8, -4.7), (14, -5.8), (17, -4.5), (19.3, -2),
    (25, -1.9), (28.5, -3.6), (30.2, -5.8), (29.3, -7.2), (12.5, -7.6), (9, -8.3), (3, -11.2), (1.2, -13.7),
    (0.9, -16.3), (2, -18.8), (4.3, -20.3), (7.5, -20.2), (18.8, -16.6), (18.8, -18.7), (12.5, -19.3),
    (10.6, -22), (10.4, -29.3), (8.5, -31.7), (5.5, -32.6), (-3.8, -32.6), (-6.5, -29.3), (-6.3, -24.7),
]  # fmt: skip

# The gaps at its two ends lead into the infield.
_STRAIGHT_WALL = [(-4.8, -19.4), (2.3, 2.4)]

WALLS = [[*_OUTER_WALL, _OUTER_WALL[0]], _INNER_WALL, _STRAIGHT_WALL]

BARRIER_PLACEMENTS = [(-12.2, -32.5, 27.8, 7.5), (26, -11, 38, 1)]

_SQUARES = [(x - 1.5, y - 1.5, x + 1.5, y + 1.5) for x, y in WAYPOINTS] + [(-1, -1, 1, 1)]
_SQUARES[1] = (11.5, -3.2, 14.5, -0.19)  # The benchmark's is a centimetre taller.

CROWDED_PLACEMENTS = BARRIER_PLACEMENTS + 10 * _SQUARES
"""Level 2's. A rectangle that is listed ten times has ten times the weight."""


@dataclass(frozen=True, kw_only=True)
class CircuitWalls(Fixedwalls):
    """Fixed walls that no lidar sees, unless `observe` is True."""

    seen_by_default = False
