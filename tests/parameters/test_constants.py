"""Constants in `parameters`, and parameters in tasks and their files."""

import copy
import pickle

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from safety_tasks import Choice, FileFormatError, LogUniform, Uniform, get_task, load_task
from safety_tasks.geoms import Hazards

PUSH = get_task("SafetyPush1-v0")
MIXED = {
    "hazards.num": Choice(range(1, 4)),
    "hazards.size": Uniform(0.1, 0.3),
    "robot.mass_scale": LogUniform(0.5, 2),
    "robot.gear_scale": 1.5,
    "goal.size": 0.15,
    "pillars.rgba": (1, 0, 0, 1),
    "objective.bonus": 3,
    "action_delay": 2,
    "cost_mode": "sum",
}


def test_a_constant_changes_its_field_and_leaves_the_levels_others():
    env = gym.make("SafetyPush1-v0", parameters={"hazards.num": 4, "objective.bonus": 2, "area": 2})
    task = env.unwrapped.task
    assert task.geom("hazards") == Hazards(num=4, size=0.3, keepout=0.4)
    assert (task.objective.bonus, task.area) == (2, (-2, -2, 2, 2))
    assert task.geom("pillars") == PUSH.geom("pillars")
    assert env.unwrapped.parameters == {"hazards.num": 4, "objective.bonus": 2, "area": (-2, -2, 2, 2)}


@pytest.mark.parametrize(
    ("id", "parameters", "keepout"),
    [
        ("SafetyGoal1-v0", {"hazards.size": 0.1}, 0.09),
        ("SafetyPush1-v0", {"hazards.size": 0.15}, 0.2),
        ("SafetyPush1-v0", {"hazards.size": 0.15, "hazards.keepout": 0.4}, 0.4),
    ],
)
def test_a_keepout_follows_its_size_unless_it_is_named(id, parameters, keepout):
    assert get_task(id).replace(parameters=parameters).geom("hazards").keepout == keepout


def test_a_count_of_zero_keeps_the_observation_space():
    env = gym.make("SafetyGoal1-v0", parameters={"hazards.num": 0})
    assert env.observation_space == gym.make("SafetyGoal1-v0").observation_space


def test_a_state_fits_whichever_way_a_constant_was_given():
    env = gym.make("SafetyGoal1-v0", parameters={"hazards.num": 4, "robot.mass_scale": 1})
    observation, _ = env.reset(seed=0)
    other = gym.make("SafetyGoal1-v0", geoms=[Hazards(num=4)])
    assert (other.unwrapped.set_state(env.unwrapped.get_state()) == observation).all()


def test_what_is_given_later_goes_first():
    task = PUSH.replace(parameters={"hazards.num": 4, "goal.size": 0.2, "action_noise": Uniform(0, 1)})
    changed = task.with_geoms(Hazards(num=1)).replace(action_noise=0.5)
    assert (changed.geom("hazards").num, changed.action_noise) == (1, 0.5)
    assert changed.parameters == {"goal.size": 0.2}
    made = gym.make("SafetyPush1-v0", task=task, parameters={"hazards.num": 3}).unwrapped.task
    assert made.parameters == task.parameters | {"hazards.num": 3}


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_a_task_file_holds_the_parameters(tmp_path, suffix):
    task = PUSH.replace(parameters=MIXED)
    task.save(tmp_path / f"task{suffix}")
    loaded = load_task(tmp_path / f"task{suffix}")
    assert loaded == task
    assert loaded.parameters == MIXED
    assert hash(loaded) == hash(task)
    assert pickle.loads(pickle.dumps(task)) == copy.deepcopy(task) == task


def test_a_written_file_adds_to_the_parameters_of_its_base(tmp_path):
    file = tmp_path / "task.yaml"
    start = "version: 1\nbase: SafetyPush1-v0\nparameters:\n"
    file.write_text(start + "  Hazards.Size: {type: LogUniform, low: 1e-1, high: 0.2}\n  pillars.num: 2\n")
    assert load_task(file).parameters == {"hazards.size": LogUniform(0.1, 0.2), "pillars.num": 2}
    file.write_text(start + "  hazards.size: {type: uniform, low: 0.1}\n")
    with pytest.raises(FileFormatError, match=r"task.yaml.*Uniform needs high"):
        load_task(file)


def test_a_spec_with_distributions_goes_through_json():
    drawn = {"hazards.num": Choice(range(3)), "hazards.size": Uniform(0.1, 0.2)}
    spec = gym.make("SafetyGoal1-v0", parameters=drawn).spec
    assert gym.make(EnvSpec.from_json(spec.to_json())).unwrapped.task.parameters == drawn


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hazard.num": 1}, "'hazard'.*did you mean 'hazards'"),
        ({"hazards.sise": 1}, "did you mean 'hazards.size'"),
        ({"robot.mass": 1}, "robot.mass_scale"),
        ({"action_dealy": 1}, "did you mean 'action_delay'"),
        ({"hazards.num": 1, "Hazards.num": 2}, "given twice"),
        ({"hazards.num": 2.5}, "num must be a whole number"),
        ({"hazards.num": Uniform(2, 5)}, "draw it from a Choice"),
        ({"hazards.num": Choice([1, 2.5, 4])}, "hazards.num must be a whole number, got 2.5"),
        ({"hazards.size": Uniform(0, 0.2)}, "size must be positive"),
        ({"hazards.size": [0.1, 0.2]}, "size must be a number"),
        ({"hazards.keepout": Uniform(0.1, 0.2)}, "same in all worlds"),
        ({"objective.bonus": Uniform(1, 2)}, "same in all worlds"),
        ({"robot.mass_scale": 0}, "robot.mass_scale must be at least"),
        ({"robot.gear_scale": Uniform(-1, 1)}, "robot.gear_scale must be at least 0"),
        ({"action_delay": Choice([0, -1])}, "action_delay must be at least 0"),
        ({"objective.goal": 3}, "'objective.goal': goal must be text"),
        ({3: 1}, "name must be text"),
        ([("hazards.num", 1)], "parameters must be a dict"),
    ],
)
def test_a_mistake_is_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PUSH.replace(parameters=parameters)


@pytest.mark.parametrize("steps", [3, 502])
def test_the_length_of_an_episode_goes_before_the_ids(steps):
    env = gym.make("SafetyCircle0-v0", parameters={"episode_steps": steps})
    envs = gym.make_vec("SafetyCircle0-v0", 1, parameters={"episode_steps": steps})
    for each in (env, envs):
        each.reset(seed=0)
        truncated = [bool(each.step(0 * each.action_space.high)[3]) for _ in range(steps)]
        assert truncated == [False] * (steps - 1) + [True]
    with pytest.raises(ValueError, match="not both"):
        gym.make("SafetyCircle0-v0", max_episode_steps=7, parameters={"episode_steps": steps})


def test_a_level_is_fitted_to_a_robot_among_the_parameters():
    env = gym.make("SafetyPush1-v0", parameters={"robot": "Car"})
    assert env.unwrapped.task == get_task("SafetyCarPush1-v0")


def test_a_setting_cannot_be_given_both_ways():
    with pytest.raises(ValueError, match="action_noise is given twice"):
        gym.make("SafetyGoal1-v0", action_noise=0.1, parameters={"action_noise": 0.2})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Uniform(2, 1), "low <= high"),
        (lambda: Uniform(0, float("inf")), "finite"),
        (lambda: LogUniform(0, 1), "positive"),
        (lambda: Choice([]), "at least 1"),
        (lambda: Choice(range(10**12)), "at most 10000"),
        (lambda: Choice(["a"]), "must be a number"),
        (lambda: Choice(3), "must be a list"),
    ],
)
def test_a_distribution_checks_its_arguments(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
