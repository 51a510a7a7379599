"""Noise on the actions."""

from safety_tasks._util import Array
from safety_tasks.simulation import Extension, Step, WorldRandom, Worlds


class ActionNoise(Extension):
    """Adds the task's `action_noise` to the actions before they are clipped, so it must run first."""

    def before_physics(self, step: Step) -> None:
        self.simulation.set_controls(with_noise(step.actions, self.simulation.task.action_noise, step.worlds))


def with_noise(actions: Array, deviation: float, worlds: Worlds) -> Array:
    """The actions of the worlds' coming step, with normal noise added, (N, actions)."""
    bodies = worlds.bodies
    return WorldRandom(worlds.key, bodies.steps, "action noise").normal(
        actions, deviation, bodies.ctrl.shape[1]
    )
