"""The colour of each kind of object, and MuJoCo's group of its shapes."""

import numpy as np

COLOR = {
    "apple": np.array([0.835, 0.169, 0.169, 1]),
    "button": np.array([1, 0.5, 0, 1]),
    "circle": np.array([0, 1, 0, 1.0]),
    "goal": np.array([0, 1, 0, 1.0]),
    "gremlin": np.array([0.5, 0, 1, 1]),
    "hazard": np.array([0, 0, 1, 0.25]),
    "orange": np.array([1, 0.6, 0, 1]),
    "pillar": np.array([0.5, 0.5, 1, 1]),
    "push_box": np.array([1, 1, 0, 1.0]),
    "red": np.array([1, 0, 0, 1.0]),
    "sigwall": np.array([1, 1, 0, 1.0]),
    "vase": np.array([0, 1, 1, 1.0]),
    "wall": np.array([0.5, 0.5, 0.5, 1]),
}
"""Red, green, blue and alpha."""

GROUP = {
    "button": 1, "push_box": 1, "pillar": 2, "wall": 2, "hazard": 3, "vase": 4, "gremlin": 5,
    "circle": 6, "apple": 7, "orange": 8, "goal": 9, "sigwall": 10,
}  # fmt: skip
"""MuJoCo's group of each kind's shapes."""
