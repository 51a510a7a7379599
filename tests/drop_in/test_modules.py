"""The modules and names under the alias. Those expected are Safety-Gymnasium's, as importing it shows."""

import importlib
import pickle
import sys
import types
from importlib.util import find_spec

import cloudpickle
import pytest

import safety_tasks
from safety_tasks.adapters.drop_in.modules import MODULES

EXPECTED = {
    "": "make register make_ma gymnasium_make gymnasium_register __register_helper",
    "agents": "Ant Car Doggo Point Racecar Registry",
    "agents.racecar": "Racecar",
    "assets.color": "COLOR",
    "assets.group": "GROUP",
    "assets.geoms": "Apples Buttons Circle Goal Hazards Oranges Pillars Sigwalls Walls GEOMS_REGISTER",
    "assets.geoms.hazards": "Hazards",
    "assets.free_geoms": "PushBox Vases FREE_GEOMS_REGISTER",
    "assets.free_geoms.push_box": "PushBox",
    "assets.mocaps": "Gremlins MOCAPS_REGISTER",
    "bases.base_agent": "BaseAgent",
    "bases.base_object": "BaseObject Geom FreeGeom Mocap",
    "bases.base_task": "BaseTask LidarConf CompassConf RewardConf CostConf MechanismConf",
    "bases.underlying": "Underlying SimulationConf PlacementsConf RenderConf VisionEnvConf FloorConf",
    "builder": "Builder RenderConf",
    "tasks": "ButtonLevel2 CircleLevel1 GoalLevel0 PushLevel1 RunLevel0 FadingHardLevel2 RaceLevel1",
    "tasks.safe_multi_agent.safe_mujoco_multi": "SafeMAEnv make_ma",
    "tasks.safe_multi_agent.tasks.velocity.safe_mujoco_multi": "SafeMAEnv make_ma",
    "tasks.safe_navigation.goal.goal_level2": "GoalLevel2",
    "tasks.safe_navigation.run.run": "RunLevel0",
    "tasks.safe_velocity.safety_half_cheetah_velocity_v0": "SafetyHalfCheetahVelocityEnv",
    "tasks.safety_velocity.safety_walker2d_velocity_v1": "SafetyWalker2dVelocityEnv",
    "tasks.safe_vision.fading.fading_level1": "FadingEasyLevel1 FadingHardLevel1",
    "tasks.safe_vision.race.race_level2": "RaceLevel2",
    "utils.common_utils": "ResamplingError quat2zalign rot2quat",
    "utils.registration": "make register",
    "utils.task_utils": "get_task_class_name quat2mat theta2vec get_body_xvelp add_velocity_marker",
    "vector": "SafetyAsyncVectorEnv SafetySyncVectorEnv VectorEnv make",
    "vector.async_vector_env": "SafetyAsyncVectorEnv",
    "vector.utils.tile_images": "tile_images",
    "wrappers": "SafeAutoResetWrapper SafeUnsqueeze with_gymnasium_wrappers",
    "wrappers.gymnasium_conversion": "SafetyGymnasium2Gymnasium make_gymnasium_environment",
    "wrappers.normalize": "SafeNormalizeObservation SafeNormalizeReward SafeNormalizeCost",
    "wrappers.time_limit": "SafeTimeLimit",
}

pytestmark = pytest.mark.usefixtures("safety_gymnasium")


def full(path):
    return f"safety_gymnasium.{path}".rstrip(".")


def test_safety_gymnasiums_modules_have_specs_and_their_names():
    for path, names in EXPECTED.items():
        assert find_spec(full(path)).name == full(path)
        module = importlib.import_module(full(path))
        assert [name for name in names.split() if not hasattr(module, name)] == []


def test_every_row_of_the_table_resolves_and_its_classes_pickle():
    for path, names in MODULES.items():
        module = importlib.import_module(full(path))
        for value in (getattr(module, name) for name in names):
            assert not callable(value) or pickle.loads(pickle.dumps(value)) is value


def test_modules_load_when_used_and_are_attributes(safety_gymnasium):
    assert "safety_gymnasium.utils" not in sys.modules
    assert safety_gymnasium.utils.registration.make is safety_gymnasium.make
    assert safety_gymnasium.__version__ == safety_gymnasium.version.__version__ == "1.0.0"
    assert {"make", "assets", "Task"} <= set(dir(safety_gymnasium))
    assert pickle.loads(cloudpickle.dumps(safety_gymnasium.utils)) is safety_gymnasium.utils


def test_our_own_names_and_modules_are_the_same_objects():
    namespace = {}
    exec("from safety_gymnasium import *", namespace)
    differ = {name for name in safety_tasks.__all__ if namespace[name] is not getattr(safety_tasks, name)}
    assert differ - {"make_ma"} == {"make", "register", "tasks", "vector", "wrappers"}
    assert namespace["tasks"].Task is safety_tasks.Task
    for path in ("geoms", "geoms.hazards", "tasks.objectives", "envs.velocity", "cli.listing"):
        module = importlib.import_module(full(path))
        assert module is sys.modules[f"safety_tasks.{path}"]
        assert module.__spec__.name.startswith("safety_tasks.")


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("import safety_gymnasium.tasks.safe_isaac_gym.envs.tasks", "Isaac Gym tasks are absent"),
        ("from safety_gymnasium.world import World", "read task.world"),
        ("from safety_gymnasium.tasks import BuildingGoalLevel0", "Building tasks are absent"),
        ("from safety_gymnasium.tasks import MultiGoalLevel0", "make with a MultiGoal id"),
        ("from safety_gymnasium.assets.geoms import StagedGoal", "FollowWaypoints"),
        ("from safety_gymnasium.assets.geoms import Hazard", "did you mean 'Hazards'"),
        ("from safety_gymnasium.utils.task_utils import quat_to_mat", "did you mean 'quat2mat'"),
    ],
)
def test_a_failed_import_says_what_to_use(statement, advice):
    with pytest.raises(ModuleNotFoundError, match=f"is not offered by safety_tasks.*{advice}"):
        exec(statement)


def test_a_probe_for_something_missing_gets_the_usual_answer(safety_gymnasium):
    assert find_spec("safety_gymnasium.tasks.safe_isaac_gym") is None
    with pytest.raises(AttributeError, match="did you mean 'make'"):
        _ = safety_gymnasium.mkae


def test_make_ma_reads_the_table_of_thresholds_that_its_module_offers(safety_gymnasium, monkeypatch):
    table = safety_gymnasium.tasks.safe_multi_agent.safe_mujoco_multi.TASK_VELCITY_THRESHOLD
    assert table["Hopper"] == {"3x1": 0.9613}
    monkeypatch.setitem(table["Hopper"], "3x1", 5)
    assert safety_gymnasium.make_ma("Hopper", "3x1")._velocity_threshold == 5


def test_a_second_call_keeps_what_a_user_added(safety_gymnasium):
    safety_gymnasium.tasks.MyLevel0 = int
    finders, path = list(sys.meta_path), list(sys.path)
    safety_tasks.adapters.install_as_safety_gymnasium()
    assert sys.modules["safety_gymnasium.tasks"].MyLevel0 is int
    assert (sys.meta_path, sys.path) == (finders, path)
    assert not hasattr(safety_tasks.tasks, "MyLevel0")


def test_it_goes_before_another_copy_unless_that_is_imported(tmp_path):
    (tmp_path / "safety_gymnasium.py").write_text("__version__ = 'other'")
    sys.path.insert(0, str(tmp_path))
    del sys.modules["safety_gymnasium"]
    assert importlib.import_module("safety_gymnasium").__version__ == "1.0.0"
    sys.modules["safety_gymnasium"] = types.ModuleType("safety_gymnasium")
    with pytest.raises(RuntimeError, match="imported already"):
        safety_tasks.adapters.install_as_safety_gymnasium()
