"""Noise on the actions."""

from safety_tasks.simulation import Extension, Step, WorldRandom


class ActionNoise(Extension):
    """Adds the task's `action_noise` to the actions before they are clipped, so it must run first."""

    def before_physics(self, step: Step) -> None:
        bodies = step.worlds.bodies
        noise = WorldRandom(step.worlds.key, bodies.steps, "action noise")
        noisy = noise.normal(step.actions, self.simulation.task.action_noise, each=bodies.ctrl.shape[1])
        self.simulation.set_controls(noisy)
