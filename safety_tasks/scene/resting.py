"""Starting movable objects at rest, whatever contact options a robot's file has.

A vase is built sunk into the floor as far as it would settle under MuJoCo's usual options. Under others it
would start by settling, and its speed would be charged.
"""

import math

import mujoco

from safety_tasks.scene import features
from safety_tasks.scene.mjcf import Composer, body_name, is_driven
from safety_tasks.scene.parts import is_free

# Under these, and up to this time step in seconds, an object sinks as usual.
_USUAL = (
    "mjINT_*", "opt.timestep", "opt.tolerance", "opt.gravity", "opt.magnetic", "opt.density", "opt.viscosity",
    "opt.wind", "mjDSBL_NATIVECCD", "mjDSBL_MULTICCD",
)  # fmt: skip
_LONGEST_USUAL_TIMESTEP = 0.01

_SETTLING_SECONDS = 0.6
_FEWEST_SETTLING_STEPS = 100
_SPACING = 100.0  # Metres between the objects.
_FURTHEST_SETTLING = 2e-3  # An object that goes further, in metres, is meant to start by falling.


def resting_heights(composer: Composer, scene: mujoco.MjModel) -> dict[str, float]:
    """By name, the heights at which objects come to rest, if the robot's options have changed them."""
    robot = composer.robot.model
    if (
        not features.beyond(features.of_options(robot), _USUAL)
        and robot.opt.timestep <= _LONGEST_USUAL_TIMESTEP
    ):
        return {}
    loose = [geom for geom in composer.geoms if not is_driven(geom)]
    names = [body_name(geom, index) for geom in loose for index in range(geom.num)]
    names = [name for name in names if is_free(scene, scene.body(name).id)]
    if not names:
        return {}
    model = composer.partial_scene(names, looks=False).compile()
    data = mujoco.MjData(model)
    for place, name in enumerate(names):
        data.joint(model.body(name).jntadr[0]).qpos[0] = place * _SPACING
    mujoco.mj_step(
        model, data, max(math.ceil(_SETTLING_SECONDS / model.opt.timestep), _FEWEST_SETTLING_STEPS)
    )
    heights = {name: float(data.body(name).xpos[2]) for name in names}
    return {name: z for name, z in heights.items() if abs(z - model.body(name).pos[2]) < _FURTHEST_SETTLING}
