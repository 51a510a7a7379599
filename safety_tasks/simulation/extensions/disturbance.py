"""A force on the robot that is not its own."""

from safety_tasks._util import Array
from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.step import Step


class Disturbance(Extension):
    """Pushes each robot with `force` in every step."""

    force: Array | float = 0.0
    """Along the world's x and y, in newtons, (N, 2)."""

    def before_physics(self, step: Step) -> None:
        step.worlds.bodies.wrench[:, :2] = self.force

    def after_step(self, step: Step) -> None:
        # The force is part of the action, so no saved state may hold it.
        step.worlds.bodies.wrench[:, :2] = 0
