"""MuJoCo's step for small models of rigid bodies, in SIMD lanes across worlds.

It solves MuJoCo's own problem, with constants from the compiled model. Like MuJoCo it has a `Model` and a
`Data`, and `rollout.py` goes through the stages of a step in order.
"""

from safety_tasks.physics.direct.solver import DirectSolver, SizedModel, find_direct_solver

__all__ = ["DirectSolver", "SizedModel", "find_direct_solver"]
