"""Whatever `make` is given comes back from the JSON of the env's spec."""

import dataclasses
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_equal

import safety_tasks
from safety_tasks import Choice, Robot, Task, get_task, load_task
from safety_tasks.catalogue import ids
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.envs.options import Options
from safety_tasks.geoms import Fixedwalls, Hazards, Patches
from safety_tasks.maps import RandomMapContext, generate_map
from safety_tasks.maps.kinds import known_kinds
from safety_tasks.margins import Adversarial, Avoid
from safety_tasks.observations import Lidar
from safety_tasks.robots import ASSETS
from safety_tasks.tasks import ReachGoal
from tests.support import Lava, Scaled, slow_except

GOAL, MAZE = "SafetyGoal1-v0", "SafetyMaze2-v0"
ICE, _ = known_kinds()["ice"]
POINT = ASSETS / "robots" / "point.xml"
WALL = Fixedwalls(polylines=np.array([[(-3, -3), (3, -3)]]))
CASES = [
    (GOAL, {"geoms": (Hazards(num=3, size=0.3), Lava(name="pit", locations=np.ones((1, 2))), WALL)}),
    (GOAL, {"geoms": [Patches(kind=ICE(act_probability=0.5))], "obstacles": [ICE]}),
    (GOAL, {"objective": ReachGoal(bonus=3, reward_clip=None), "end_at_goal": np.True_}),
    (GOAL, {"robot": Robot(POINT, name="mine", min_height=0.01, root_body="agent", keyframe=False, front=1)}),
    (GOAL, {"robot": POINT}),
    (GOAL, {"area": np.array([-2, -2, 2, 2]), "start": np.zeros((1, 4)), "layout": {"goal": np.ones(2)}}),
    (GOAL, {"robot_keepout": np.float32(0.3), "placement_margin": 0.01, "physics_steps": np.int64(5)}),
    (GOAL, {"cost_mode": np.str_("sum"), "contact_mode": "any", "layout_seed": np.uint64(2**63 + 1)}),
    (GOAL, {"action_noise": 0.1, "observation_noise": 0.1, "max_episode_steps": 2}),
    (GOAL, {"max_episode_steps": -1, "device": None, "renderer": "rays"}),
    (GOAL, {"observations": Lidar(bins=4, compass=("goal",)), "dtype": np.float32, "flatten": False}),
    (GOAL, {"observations": Scaled(np.array([1.0, 3.0])), "dtype": np.dtype("f4")}),
    (GOAL, {"observations": {"type": "scaled_position", "params": {"scale": np.array([1.0, 3.0])}}}),
    (GOAL, {"physics": "mujoco", "num_threads": 1, "margins": True, "camera_id": np.int8(1)}),
    (
        GOAL,
        {"render_mode": "rgb_array", "camera_name": "top_down", "width": 8, "height": 9, "markers": False},
    ),
    (MAZE, {"map_path": generate_map({"obstacle_probability": 1}, 3), "cell_size": 0.3}),
    (MAZE, {"map_path": ASSETS / "maps" / "benchmark_2x2.json", "obstacles": [ICE(observe=True)]}),
    (MAZE, {"random_map_context": RandomMapContext(2, 3, obs_feature_weights={ICE: 1})}),
    (MAZE, {"random_map_context": {"obs_feature_weights": {ICE: 1, 32768: np.float32(2)}}}),
    (GOAL, {"action_delay": 1, "parameters": {"hazards.num": Choice(np.arange(3)), "goal.rgba": np.ones(4)}}),
]


def from_json(spec):
    return EnvSpec.from_json(spec.to_json())


def assert_same(env, again):
    own, other = (getattr(each.unwrapped, "native", each.unwrapped) for each in (env, again))
    assert own.task == other.task
    assert own.simulation.episode_steps == other.simulation.episode_steps
    assert env.observation_space == again.observation_space
    assert_equal(env.reset(seed=1), again.reset(seed=1))
    action = env.action_space.sample()
    for _ in range(2):
        assert_equal(env.step(action)[:4], again.step(action)[:4])


def test_the_cases_cover_every_keyword():
    fields = {field.name for cls in (Task, Options) for field in dataclasses.fields(cls)}
    assert fields - {key for _, keywords in CASES for key in keywords} == {"name", "map", "episode_steps"}


@pytest.mark.parametrize("case", slow_except(CASES, CASES[::4]), ids=lambda case: "-".join(case[1]))
def test_a_keyword_survives_a_spec_and_a_task_file(case, tmp_path):
    id, keywords = case
    env = gym.make(id, **keywords)
    assert_same(env, gym.make(from_json(env.spec)))
    envs = gym.make_vec(id, 2, autoreset_mode=AutoresetMode.DISABLED, **keywords)
    again = gym.make_vec(from_json(envs.spec))
    assert (again.autoreset_mode, again._run_options) == (envs.autoreset_mode, envs._run_options)
    assert_same(envs, again)
    envs.task.save(tmp_path / "task.yaml")
    assert load_task(tmp_path / "task.yaml") == envs.task


@pytest.mark.parametrize("level", LEVELS)
def test_a_registered_task_comes_back_where_it_is_not_registered(level, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ids, "_own_ids", [])
        safety_tasks.register_task("Mine-v0", get_task(f"Safety{level}-v0").with_geoms(Lava(num=0)))
    spec = gym.registry.pop("Mine-v0")
    task = ids.as_task(from_json(spec).kwargs["task"])
    assert (task, task.name) == (ids._tasks.pop("Mine-v0"), "Mine-v0")


def test_wrappers_copies_and_other_faces_keep_the_keywords():
    geoms = [Hazards(num=2)]
    env = pickle.loads(pickle.dumps(Adversarial(Avoid(gym.make(GOAL, geoms=geoms)), np.float32(0.5))))
    assert_same(env, gym.make(from_json(env.spec)))
    twin = gym.make("SafetyPointGoal1Gymnasium-v0", geoms=geoms)
    assert_same(twin, gym.make(from_json(twin.spec)))
    six = safety_tasks.make(GOAL, geoms=geoms, config={"lidar_conf.num_bins": np.int64(4)})
    assert_same(six, safety_tasks.make(from_json(six.spec)))
    batch = safety_tasks.vector.make(GOAL, 2, geoms=geoms)
    assert gym.make(from_json(batch.spec)).unwrapped.task.geom("hazards") == geoms[0]
    mode = {"autoreset_mode": AutoresetMode.SAME_STEP}
    synchronous = gym.make_vec(GOAL, 2, "sync", mode, geoms=geoms)
    assert_equal(gym.make_vec(from_json(synchronous.spec)).reset(seed=0), synchronous.reset(seed=0))


def test_a_spec_of_plain_keywords_equals_the_one_read_back():
    spec = gym.make(GOAL, cost_mode="sum").spec
    assert from_json(spec) == spec != gym.make(GOAL).spec


def test_what_json_cannot_hold_is_refused_by_name():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Textured(Lava):
        picture: Path

    with pytest.raises(ValueError, match=r"Textured\.picture cannot be saved"):
        gym.make(GOAL, geoms=[Textured(picture=Path("a.png"))]).spec.to_json()
