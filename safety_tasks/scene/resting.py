"""Starting movable objects at rest, whatever contact options a robot's file has, and on any floor.

A vase is built sunk into the floor as far as it would settle under MuJoCo's usual options. Under others it
would start by settling, and its speed would be charged.
"""

import math

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.scene import features, scaling
from safety_tasks.scene.mjcf import Composer, body_name, is_driven
from safety_tasks.scene.parts import is_free
from safety_tasks.tasks.parameters import FRICTION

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

FRICTIONS = np.arange(41) / 10
"""The scales of the floor's friction at which `rises_with_friction` measures."""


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
    heights = _settled(model, names)
    return {name: z for name, z in heights.items() if abs(z - model.body(name).pos[2]) < _FURTHEST_SETTLING}


def rises_with_friction(composer: Composer, name: str) -> Array:
    """The metres to add to a body's height on each of the `FRICTIONS`, so that it starts at rest.

    The more friction a contact has, the softer MuJoCo makes it.
    """
    model = scaling.compile_scaled(composer.partial_scene([name], looks=False), [], {FRICTION: 1.0})
    masks = scaling.scaled_fields(model, [], FRICTION)
    usual = {field: getattr(model, field)[mask] for field, mask in masks.items()}
    built = model.body(name).pos[2]
    if not abs(_settled(model, [name])[name] - built) < _FURTHEST_SETTLING:
        return np.zeros(len(FRICTIONS))
    heights = []
    for scale in FRICTIONS:
        for field, mask in masks.items():
            getattr(model, field)[mask] = scale * usual[field]
        heights.append(_settled(model, [name])[name])
    # Rounded, so that all sizes of a body agree to the bit; and lowered, so that it touches even ice.
    rises = np.round(np.array(heights) - built, 7) - 2e-7
    return np.where(FRICTIONS == 1, 0.0, rises)


def _settled(model: mujoco.MjModel, names: list[str]) -> dict[str, float]:
    data = mujoco.MjData(model)
    for place, name in enumerate(names):
        data.joint(model.body(name).jntadr[0]).qpos[0] = place * _SPACING
    mujoco.mj_step(
        model, data, max(math.ceil(_SETTLING_SECONDS / model.opt.timestep), _FEWEST_SETTLING_STEPS)
    )
    return {name: float(data.body(name).xpos[2]) for name in names}
