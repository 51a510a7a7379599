"""One sweep of every registered id; without --slow, of a spread of them."""

import pickle
import warnings

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from safety_tasks.catalogue.ids import CATALOGUE
from tests.support import SHORT_IDS, slow_except

IDS = [
    id
    for id, spec in gym.registry.items()
    if str(spec.entry_point).startswith("safety_tasks") and id.startswith("Safety")
]
SPREAD = {*IDS[::71], *SHORT_IDS, "SafetyMaze2-v0", "SafetyHopperVelocity-v1"}
# OpenGL in software takes two seconds an id. A stride of 11 still brings it to every level and robot.
VISION = [id for id in IDS if "Vision" in id]
WITH_OPENGL = {*VISION[::11]}
FROM_ABOVE = {
    "observations": {"type": "camera", "params": {"camera_name": "top_down", "width": 32, "height": 32}}
}


def test_the_families_are_complete():
    levels, robots = 28, 5
    assert len(IDS) == 2 * levels * (1 + 2 * robots) + 2 * 12
    assert set(CATALOGUE) < set(IDS)


@pytest.mark.parametrize("id", slow_except(IDS, SPREAD))
def test_spaces_determinism_checker_and_pickling(id, request):
    if id in WITH_OPENGL:
        request.getfixturevalue("opengl")
    env = gym.make(id, **FROM_ABOVE if id in VISION and id not in WITH_OPENGL else {})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # Unbounded sensors and Racecar's actions are the benchmark's; a Velocity task is a wrapper.
        warnings.filterwarnings(
            "ignore", ".*(infinity|symmetric and normalized|different from the unwrapped)"
        )
        check_env(
            env.env.env.env if "Velocity" in id else env.unwrapped,
            skip_render_check=True,
            skip_close_check=True,
        )
    observation, _ = env.reset(seed=1)
    twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    results = env.step(action)
    assert observation in env.observation_space
    assert results[0] in env.observation_space
    assert results[4]["cost"] in (0, 1) or "Maze2" in id
    assert data_equivalence(twin.step(action), results, exact=True)
    env.close()
    twin.close()
