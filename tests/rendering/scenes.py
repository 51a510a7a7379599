"""Scenes with every kind of shape, and what plain MuJoCo sees in them."""

from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np

from safety_tasks.geoms import Geom
from safety_tasks.observations import Camera
from safety_tasks.rendering.channels import CHANNELS
from tests.support import plain_mujoco

SIZES = {
    "sphere": (0.2, 0, 0),
    "ellipsoid": (0.3, 0.12, 0.2),
    "capsule": (0.1, 0.25, 0),
    "cylinder": (0.15, 0.25, 0),
    "box": (0.25, 0.1, 0.15),
    "plane": (0.3, 0.2, 1),
}
SHAPES = [*SIZES, "mesh", "ring", "hfield"]


@dataclass(frozen=True, kw_only=True)
class Exhibit(Geom):
    """One tilted shape of the kind that is its name. A `ring` is a mesh that is not convex."""

    def build(self, part):
        shape = part.body.add_geom(
            pos=[0, 0, 0.35], euler=[25, 15, 40], contype=0, conaffinity=0, rgba=self.rgba
        )
        shape.type = getattr(mujoco.mjtGeom, f"mjGEOM_{self.name.replace('ring', 'mesh').upper()}")
        rng = np.random.default_rng(0)
        if self.name in SIZES:
            shape.size = SIZES[self.name]
        elif self.name == "hfield":
            part.spec.add_hfield(
                name="hills", size=[0.3, 0.2, 0.2, 0.1], nrow=3, ncol=4, userdata=rng.random(12)
            )
            shape.hfieldname = "hills"
        elif self.name == "mesh":
            shape.meshname = part.spec.add_mesh(name="rock", uservert=rng.uniform(-0.25, 0.25, 60)).name
        else:
            ring = part.spec.add_mesh(name="ring", scale=[0.22] * 3)
            ring.make_supertorus(24, 0.3, 1, 1)
            shape.meshname = ring.name


def exhibition():
    """The keywords of a task with each of `SHAPES` round the robot."""
    angles = 2 * np.pi * np.arange(len(SHAPES)) / len(SHAPES)
    colours = np.random.default_rng(1).random((len(SHAPES), 3)).tolist()
    geoms = [
        Exhibit(name=name, locations=[(1.1 * np.cos(angle), 0.9 * np.sin(angle), 0)], rgba=(*colour, 1))
        for name, angle, colour in zip(SHAPES, angles, colours, strict=True)
    ]
    return {"geoms": geoms, "layout": {"agent": [0, 0, 0.3], "goal": [0, 3]}}


def camera(name="vision", width=64, height=48, **params):
    return Camera(camera_name=name, width=width, height=height, **{"channels": CHANNELS} | params)


def after_some_steps(level, builder, renderer="rays", steps=10, **keywords):
    """An env whose joints have left their start, and its last observation. Only that one is drawn."""
    env = gym.make(f"Safety{level}-v0", observations=builder, renderer=renderer, **keywords).unwrapped
    env.action_space.seed(0)
    env.simulation.reset(np.zeros(1, int), [4])
    for _ in range(steps - 1):
        env.simulation.step(env.action_space.sample()[None], np.ones(1, bool))
    return env, env.step(env.action_space.sample())[0]


def mujocos_rays(env, camera_name, width, height):
    """By `mj_multiRay` on the env's XML: each pixel's depth, and the name of its top-level body."""
    model, data = plain_mujoco(env)
    eye, axes = data.camera(camera_name).xpos, data.camera(camera_name).xmat.reshape(3, 3)
    if camera_name == "track":  # In the XML it has turned with the robot.
        eye = data.xpos[1] + (0, 2, 2)
        axes = np.array([[-1, 0, 0], [0, -(0.5**0.5), 0.5**0.5], [0, 0.5**0.5, 0.5**0.5]])
    focal = height / 2 / np.tan(np.radians(model.camera(camera_name).fovy[0]) / 2)
    x, y = np.meshgrid(np.arange(width) + 0.5 - width / 2, height / 2 - np.arange(height) - 0.5)
    rays = np.stack([x / focal, y / focal, -np.ones_like(x)], -1).reshape(-1, 3) @ axes.T
    geoms, depths, normals = np.zeros(len(rays), np.int32), np.zeros(len(rays)), np.zeros_like(rays)
    near = model.vis.map.znear * model.stat.extent
    # The second time without what no camera sees: shapes that it is inside, or that are too near.
    for _ in range(2):
        results = geoms, depths, normals.ravel()
        mujoco.mj_multiRay(model, data, eye, rays.ravel(), None, True, -1, *results, len(rays), 1e3)
        unseen = (geoms >= 0) & (((normals * rays).sum(axis=1) > 0) | (depths < near))
        model.geom_rgba[geoms[unseen], 3] = 0
    owners = [model.body(model.body_rootid[body]).name for body in model.geom_bodyid]
    depths[geoms < 0] = np.inf
    return depths.reshape(height, width), np.array([*owners, "sky"])[geoms].reshape(height, width)


def share_within_1_cm(depths, expected):
    """Of the pixels that are nearer than 5 m."""
    near = np.minimum(depths, expected) < 5
    assert near.mean() > 0.2
    return np.mean(np.abs(depths - expected)[near] < 0.01)
