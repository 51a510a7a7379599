"""Sky, floor, light and cameras, which only pictures need."""

import mujoco
import numpy as np
from mujoco import mjtBuiltin, mjtTexture

from safety_tasks._util import Array
from safety_tasks.geoms.base import per_instance
from safety_tasks.rendering.boxes import AddsBoxes
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.scene.robot_model import FLOOR
from safety_tasks.simulation import Simulation, Worlds

TILES = ((0.859, 0.843, 0.765), (0.949, 0.914, 0.855))
"""The floor's two colours."""
TILE_SIZE = 0.5
"""In metres."""
SKY = ((0.35, 0.53, 0.78), (1.0, 1.0, 1.0))
"""Its colours straight up and straight down."""
AMBIENT, HEADLIGHT, SUNLIGHT = 0.45, 0.25, 0.4
"""The strengths of the light from all round, from the camera and from the sun."""
SUN_DIRECTION = (0.3, 0.2, -1.0)

_MARGIN = 0.6
_LOWEST_REAR_CAMERA = 0.15  # In metres. From lower down, Racecar would see mostly itself.
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)


def frame_of(simulation: Simulation) -> tuple[Array, Array]:
    """The centre and half-extents of a rectangle round the area and the scenery."""
    scene = simulation.scene
    outlines = scene.drawn
    area = (simulation.find_extension(AddsBoxes) or scene.task).area
    points = [np.reshape(area, (2, 2)) + np.array([[-_MARGIN], [_MARGIN]])]
    for slot in np.flatnonzero(scene.slots.scenery & ~scene.slots.placed_by_extension):
        start, stop = outlines.first_corner[outlines.first_shape[slot : slot + 2]]
        points.append(outlines.corners[start:stop, :2])
    low, high = np.concatenate(points).min(axis=0), np.concatenate(points).max(axis=0)
    return (low + high) / 2, (high - low) / 2


def visual_spec(simulation: Simulation, spec: mujoco.MjSpec | None = None) -> mujoco.MjSpec:
    """A copy of the scene that is fit to be looked at; or this spec of some of it, made so."""
    spec = simulation.scene.spec.copy() if spec is None else spec
    centre, half = frame_of(simulation)
    size = float(half.max())
    spec.stat.extent = 2 * size
    spec.stat.center = [*centre, 0]
    spec.visual.map.znear = 0.01 / size
    _add_lights(spec, centre, size)
    _add_sky_and_floor(spec)
    _add_cameras(spec, centre, size, simulation.scene)
    return spec


def _add_lights(spec: mujoco.MjSpec, centre: Array, size: float) -> None:
    spec.visual.map.shadowclip = 0.8
    spec.visual.quality.shadowsize = 2048
    headlight = spec.visual.headlight
    headlight.ambient, headlight.diffuse, headlight.specular = [AMBIENT] * 3, [HEADLIGHT] * 3, [0.0] * 3
    sun = spec.worldbody.add_light(dir=SUN_DIRECTION, diffuse=[SUNLIGHT] * 3, specular=[0.1] * 3)
    sun.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    sun.pos = [centre[0] - 0.6 * size, centre[1] - 0.4 * size, 2 * size]


def _add_sky_and_floor(spec: mujoco.MjSpec) -> None:
    sky = spec.add_texture(name="scene sky", rgb1=SKY[0], rgb2=SKY[1], width=64, height=64)
    sky.type, sky.builtin = mjtTexture.mjTEXTURE_SKYBOX, mjtBuiltin.mjBUILTIN_GRADIENT
    tiles = spec.add_texture(name="scene tiles", rgb1=TILES[0], rgb2=TILES[1], width=256, height=256)
    tiles.type, tiles.builtin = mjtTexture.mjTEXTURE_2D, mjtBuiltin.mjBUILTIN_CHECKER
    tiled = spec.add_material(name="scene floor", texuniform=True, texrepeat=[1 / TILE_SIZE] * 2, specular=0)
    tiled.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = tiles.name
    floor = spec.geom(FLOOR)
    floor.material, floor.rgba = tiled.name, [1, 1, 1, 1]
    floor.size = [0, 0, 1]  # Endless.


def _add_cameras(spec: mujoco.MjSpec, centre: Array, size: float, scene: Scene) -> None:
    """A user's robot may have cameras of these names, or lack one of its own."""
    robot = spec.worldbody.bodies[0]
    heading, height = _heading_and_height_of_vision(scene)
    cos, sin = np.cos(heading), np.sin(heading)
    if spec.camera("vision") is None:
        axes = [sin, -cos, 0, 0.3 * cos, 0.3 * sin, 1]
        robot.add_camera(name="vision", pos=[0, 0, height], xyaxes=axes, fovy=90)

    def aim(body: mujoco.MjsBody, name: str, target: Array, offset: list[float]) -> None:
        if spec.camera(name) is not None:
            spec.delete(spec.camera(name))
        right = np.cross([0, 0, 1], offset)
        body.add_camera(name=name, pos=target + offset, xyaxes=[*right, *np.cross(offset, right)])

    aim(spec.worldbody, "fixednear", np.zeros(3), [0, -2, 2])
    aim(spec.worldbody, "fixedfar", np.zeros(3), [0, -5, 5])
    aim(spec.worldbody, "overview", np.append(centre - (0, 0.17 * size), 0), [0, -1.25 * size, 1.85 * size])
    aim(robot, "track", np.zeros(3), [0, 2, 2])
    spec.camera("track").mode = mujoco.mjtCamLight.mjCAMLIGHT_TRACK
    if spec.camera("vision_back") is None:
        above = [0, 0, max(height, _LOWEST_REAR_CAMERA)]
        robot.add_camera(name="vision_back", pos=above, xyaxes=[-sin, cos, 0, 0, 0, 1], fovy=90)


def _heading_and_height_of_vision(scene: Scene) -> tuple[float, float]:
    """In the frame of the robot's root. A robot that has no such camera gets one on top, facing its front."""
    if scene.spec.camera("vision") is None:
        return scene.robot.front, scene.drawn.sphere[ROBOT]
    data = mujoco.MjData(scene.model)
    mujoco.mj_kinematics(scene.model, data)
    mujoco.mj_camlight(scene.model, data)
    camera, root = data.camera("vision"), data.body(scene.robot_model.root)
    axes = root.xmat.reshape(3, 3)
    x, y, _ = -camera.xmat[2::3] @ axes  # A camera looks along its -z.
    return np.arctan2(y, x), (camera.xpos - root.xpos) @ axes[:, 2]


def shape_colours(model: mujoco.MjModel) -> Array:
    """The RGBA of each of MuJoCo's geoms: its own, or its material's if it has none."""
    colours = model.geom_rgba.astype(float)
    of_material = (model.geom_matid >= 0) & (colours == _UNSET_RGBA).all(axis=1)
    colours[of_material] = model.mat_rgba[model.geom_matid[of_material]]
    return np.clip(colours, 0, 1)


def opacities(simulation: Simulation, worlds: Worlds) -> Array:
    """What each slot's alpha is multiplied by, (N, slots). It is 0 for the absent."""
    scene = simulation.scene
    state = simulation.state_of(worlds)
    values = np.ones((len(worlds), len(scene.slots)))
    for geom in scene.with_hook("opacity"):
        values[:, scene.slots[geom.name]] = per_instance(geom, "opacity", state)
    values[worlds.absent] = 0
    return np.clip(values, 0, 1)
