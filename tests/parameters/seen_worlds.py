"""Batches whose worlds draw their sizes and counts, and the plain env that each world must look like."""

from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np

from safety_tasks import Choice, Uniform
from safety_tasks.geoms import Geom, Gremlins, Pillars
from tests.support import STILL


@dataclass(frozen=True, kw_only=True)
class Mast(Geom):
    """Seen by rays. Its shapes and its child body move outwards as it grows, and its path widens."""

    size: float = 0.15
    rgba: tuple = (0.9, 0.2, 0.1, 1.0)

    default_num = 2
    seen_by = "rays"

    def build(self, part):
        size, ghost = self.size, {"contype": 0, "conaffinity": 0}
        part.body.pos[2] = size
        part.add_box([size, size / 2, size], self.rgba, pos=[size / 2, 0.05, 0], **ghost)
        arm = part.body.add_body(pos=[-size, 0, 1.5 * size])
        shape = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "size": [size / 3, size, 0], "euler": [90, 0, 0]}
        arm.add_geom(rgba=[0.1, 0.6, 0.6, 1], **shape, **ghost)

    def path(self, time):
        return self.size * np.cos(time), 0.0, self.size / 2


GEOMS = [Mast(), Pillars(num=1), Gremlins(num=1)]
DRAWN = {
    "hazards.num": Choice([0, 2, 5]),
    "hazards.size": Uniform(0.1, 0.3),
    "goal.size": Uniform(0.15, 0.4),
    "vases.num": Choice([0, 1, 2]),
    "vases.size": Uniform(0.05, 0.15),
    "pillars.size": Uniform(0.1, 0.25),
    "gremlins.size": Uniform(0.05, 0.12),
    "mast.num": Choice([1, 2]),
    "mast.size": Uniform(0.08, 0.2),
}
# Each count is met, and the first world is neither the fullest nor the emptiest.
COUNTS = {"hazards.num": [2, 0, 5], "vases.num": [1, 2, 0], "mast.num": [1, 2, 1]}
ID = "SafetyGoal1-v0"


def drawn_worlds(**keywords):
    """Three worlds, just reset."""
    envs = gym.make_vec(ID, 3, geoms=GEOMS, area=2.2, parameters=DRAWN, **keywords)
    observations, _ = envs.reset(seed=3, options={"parameters": COUNTS})
    return envs, observations


def values_of(envs, world):
    return {name: envs.parameters[name][world].item() for name in envs.task.parameters}


def plain_twin(envs, world, **keywords):
    """The env that has a world's values as constants, reset to its layout; and its observation."""
    env = gym.make(ID, geoms=GEOMS, area=2.2, parameters=values_of(envs, world), **keywords).unwrapped
    observation, _ = env.reset(seed=3 + world, options={"layout": envs.layout[world]})
    return env, observation


def stand_still(envs, steps):
    for _ in range(steps):
        envs.step(np.broadcast_to(STILL, envs.action_space.shape))
