"""A force on the robot that is not its own."""

from collections.abc import Mapping

from safety_tasks.simulation import ArraySpec, Extension, Step

FORCE = "disturbance"
"""The array that holds it: along the world's x and y, in newtons, (N, 2)."""


class Disturbance(Extension):
    """Pushes each robot in every step, until its force is cleared or its world is reset."""

    def arrays(self) -> Mapping[str, ArraySpec]:
        # It is part of an action, not of a state.
        return {FORCE: ArraySpec((2,), rarely_written=True, saved=False)}

    def before_physics(self, step: Step) -> None:
        # The robot of an agent that has left its team still moves, but its action is ignored.
        step.worlds.bodies.wrench[:, :2] += step.worlds.arrays[FORCE] * step.live[:, None]
