import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safety_tasks.geoms import polygons


def signed_area(points):
    x, y = np.array(points).T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@given(radii=st.lists(st.floats(0.2, 3), min_size=3, max_size=30), clockwise=st.booleans())
def test_convex_pieces_tile_a_star(radii, clockwise):
    angles = np.arange(len(radii)) * 2 * np.pi / len(radii) * (-1 if clockwise else 1)
    star = polygons.outline("star", np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]))
    pieces = polygons.convex_pieces(star)
    assert sum(map(signed_area, pieces)) == pytest.approx(abs(signed_area(star)), abs=1e-3)
    for piece in pieces:
        assert all(signed_area([piece[i - 2], piece[i - 1], piece[i]]) > 0 for i in range(len(piece)))


def test_a_closed_convex_outline_stays_whole():
    assert (
        len(polygons.convex_pieces(polygons.outline("box", [(0, 0), (1, 0), (2, 0), (2, 1), (0, 1), (0, 0)])))
        == 1
    )
