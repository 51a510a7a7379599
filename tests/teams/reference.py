"""What a team's engine must give: the plain loop of `mj_step`, on a model with all the robots."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.scene import mjcf
from safety_tasks.scene.robot_model import redirect_to_floor
from tests.physics import reference
from tests.physics.reference import Reference, take

AGENTS = 3
# The largest errors after one step, in SI units, as for one robot.
FIELDS = ("qpos", "position", "rotation", "qvel", "velocity", "sensors")
TOLERANCES = {
    "mujoco": dict(zip(FIELDS, [1e-9, 1e-9, 1e-9, 1e-7, 1e-7, 1e-7], strict=True)),
    "fast": dict(zip(FIELDS, [1e-5, 1e-5, 1e-5, 1e-4, 1e-4, 1e-2], strict=True)),
}
WORST_POSITION = 1e-3


def plain_team(scene, agents):
    """Plain MuJoCo on the whole scene, with the other robots attached."""
    prefixes = ["", *(f"robot {index}/" for index in range(1, agents))]
    spec = scene.spec.copy()
    for index, prefix in enumerate(prefixes[1:]):
        for likeness in spec.body(f"others_{index}").geoms:
            likeness.rgba[3] = 0  # So that rays pass through it.
        robot = scene.robot_model.new_spec()
        robot.option = spec.option
        spec.attach(robot, prefix=prefix, frame=spec.worldbody.add_frame())
        redirect_to_floor(spec, {f"{prefix}floor"})
        spec.delete(spec.geom(f"{prefix}floor"))
    model = mjcf.compile_scene(spec)
    robots = []
    for index, prefix in enumerate(prefixes):
        others = [f"{other}agent" for other in prefixes if other != prefix]
        real = {"agent": f"{prefix}agent"} | {f"others_{i}": name for i, name in enumerate(others)}
        names = [real.get(name, name) for name in scene.slots.body_names]
        first_sensor = scene.model.nsensordata + (index - 1) * scene.sensors.raw_size if index else 0
        robots.append(reference.Robot(scene, model, names, first_sensor))
    return Reference(scene, model, robots)


def rows_of(worlds, agents=AGENTS):
    return np.arange(agents * (max(worlds) + 1)).reshape(-1, agents)[list(worlds)].ravel()


def assert_conforms(physics, plain, before, found, expected):
    """Contacts are exact. All else is close, unless plain MuJoCo's own result hangs on rounding."""
    agents = len(plain.robots)
    assert_array_equal(found.touching, expected.touching)
    assert_array_equal(found.touched, expected.touched)
    assert_allclose(found.position, expected.position, rtol=0, atol=WORST_POSITION)
    tolerances = TOLERANCES[physics]

    def noticeable(ours, theirs):
        """For each row, whether it differs by a tenth of a tolerance."""
        errors = [np.abs(getattr(ours, name) - getattr(theirs, name)) / tolerances[name] for name in FIELDS]
        return np.hstack([each.reshape(len(each), -1) for each in errors]).max(axis=1) > 0.1

    stable = np.ones((len(before.steps) // agents, agents), bool)
    for world in set(np.flatnonzero(noticeable(found, expected)) // agents):
        rows = rows_of([world] * 16, agents)
        nudged = take(before, rows)
        nudged.qvel[:] += np.random.default_rng(0).normal(0, 1e-13, nudged.qvel.shape)
        stable[world] = not noticeable(plain.step(nudged), take(expected, rows)).any()
    assert stable.mean() > 0.8
    for name, limit in tolerances.items():
        ours, theirs = (getattr(bodies, name)[stable.ravel()] for bodies in (found, expected))
        assert_allclose(ours, theirs, rtol=0, atol=limit, err_msg=name)
