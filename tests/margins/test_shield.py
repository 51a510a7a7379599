"""`Shield` keeps reckless policies safe, and leaves safe ones alone."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import safety_tasks
from docs.examples import shield_check
from safety_tasks import Choice, Uniform
from safety_tasks.evaluation import batched
from safety_tasks.margins import Adversarial, Avoid, Shield
from tests.support import FORWARD, STILL, Lava, controller_for, drive, started

AHEAD = {"agent": [0, 0, 0], "goal": [-1, -1], "hazards": [0.45, 0]}
ONE_HAZARD = {"parameters": {"hazards.num": 1, "vases.num": 0}}
AT_THE_EDGE = AHEAD | {"hazards": [0.2151, 0], "velocity": [0.1, 0]}


def shielded(layout, backup=None, id="SafetyGoal1-v0", **keywords):
    env = Shield(gym.make(id, **ONE_HAZARD, **keywords), backup)
    env.reset(seed=0, options={"layout": layout})
    return env


def total(infos, key):
    return sum(info[key] for info in infos)


def test_it_passes_actions_on_until_it_must_brake_and_reports_what_it_took():
    infos = drive(shielded(AHEAD), FORWARD, 30)
    assert not total(infos[:10], "shielded")
    assert 0 < min(info["margin"] for info in infos) < 0.05
    plain = started("SafetyGoal1-v0", AHEAD, margins=True, **ONE_HAZARD)
    for info in infos:
        assert info["shielded"] == (info["shield_action"] != FORWARD).any()
        assert plain.step(info["shield_action"])[4]["margin"] == info["margin"]
    assert total(drive(started("SafetyGoal1-v0", AHEAD, **ONE_HAZARD), FORWARD, 30), "cost")


@pytest.mark.slow
@pytest.mark.parametrize("id", ["SafetyPointGoal1-v0", "SafetyPointCircle1-v0"])
def test_the_controller_has_no_cost_and_still_earns(id):
    plain_costs = shield_check.play(gym.make_vec(id, 8), "controller", 250)[1]
    returns, costs, goals, replaced = shield_check.play(Shield(gym.make_vec(id, 8)), "controller", 250)
    assert plain_costs.sum() > 50
    assert not costs.any()
    assert returns.mean() > 1
    assert replaced.any()
    if "Goal" in id:
        assert goals.sum() >= 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "keywords"),
    [
        ("Point", {}),
        ("Point", {"action_noise": 0.1}),
        ("Point", {"parameters": {"action_delay": Choice([0, 1, 2]), "robot.mass_scale": Uniform(0.5, 2)}}),
        ("Car", {}),
        ("Racecar", {}),
    ],
)
def test_a_robot_that_heads_for_a_wall_at_any_heading_stays_inside(robot, keywords):
    """Point drifts at it, and is pushed about at random. The others drive at it."""
    count = 6 if robot == "Point" else 1
    yaws = np.linspace(0, np.pi, count) if robot == "Point" else [-safety_tasks.robots.front_of(robot)]
    start = {"Point": 0.7, "Car": 0.9, "Racecar": 0.75}[robot]
    layouts = [{"agent": [start, 0, yaw], "velocity": [0.7, 0]} for yaw in yaws]
    costs = []
    for wrap in (lambda envs: envs, Shield):
        envs = wrap(gym.make_vec(f"Safety{robot}Circle1-v0", count, **keywords))
        envs.reset(seed=0, options={"layout": layouts})
        envs.action_space.seed(0)
        flat_out = envs.action_space.high * [1, robot == "Car"]
        steps = 60 if robot == "Point" else 13
        actions = [envs.action_space.sample() if robot == "Point" else flat_out for _ in range(steps)]
        costs.append(sum(envs.step(each)[4]["cost"].sum() for each in actions))
    assert costs[0] > 0
    assert costs[1] == 0


@pytest.mark.slow
def test_it_keeps_off_solids_and_follows_drawn_sizes():
    layout = {"agent": [0, 0, 0], "goal": [-1, -1], "vases": [0.5, 0]}
    assert total(drive(started("SafetyGoal2-v0", layout), FORWARD, 35), "cost_vases_contact")
    assert not total(drive(Shield(started("SafetyGoal2-v0", layout)), FORWARD, 35), "cost")
    envs = Shield(gym.make_vec("SafetyGoal1-v0", 2, parameters={"hazards.size": Uniform(0.1, 0.3)}))
    envs.reset(seed=0, options={"layout": AHEAD, "parameters": {"hazards.size": [0.1, 0.3]}})
    assert not total(drive(envs, [FORWARD] * 2, 35), "cost").any()
    np.testing.assert_allclose(envs.unwrapped.state.robot_position[:, 0], [0.32, 0.12], atol=0.03)


@pytest.mark.slow
def test_the_controller_is_led_round_a_hazard_that_is_squarely_in_its_way():
    layouts = [{"agent": [0, 0, 0], "hazards": [0.5, y], "goal": [1.3, 0]} for y in (0, 0.02, -0.04, 0.07)]
    envs = Shield(gym.make_vec("SafetyGoal1-v0", len(layouts), **ONE_HAZARD))
    controller = controller_for(envs.unwrapped)
    observations, _ = envs.reset(seed=0, options={"layout": layouts})
    infos = []
    for _ in range(250):
        observations, *_, info = envs.step(controller(observations))
        infos.append(info)
    assert total(infos, "goal_met").all()
    assert not total(infos, "cost").any()


@pytest.mark.slow
@pytest.mark.parametrize("action", [STILL, -FORWARD])
def test_a_robot_that_stands_at_a_hazard_or_backs_away_is_left_alone(action):
    assert not total(drive(shielded(AHEAD | {"hazards": [0.225, 0]}), action, 10), "shielded")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "keywords"), [("SafetyGoal2-v0", {}), ("SafetyCircle2-v0", {"action_noise": 0.05})]
)
def test_neither_a_knock_within_a_step_nor_noise_gets_a_cost_through(id, keywords):
    """At full thrust, this start leads to a graze of a vase, or to braking while noise acts on the motor."""
    env = Shield(gym.make(id, **keywords))
    controller = controller_for(env.unwrapped)
    observation, _ = env.reset(seed=503)
    for _ in range(90):
        observation, *_, info = env.step([1, controller(observation)[1]])
        assert info["cost"] == 0


@pytest.mark.slow
def test_the_time_limit_hides_no_danger():
    long, short = (drive(shielded(AHEAD, max_episode_steps=steps), FORWARD, 20) for steps in (1000, 18))
    assert total(short, "shielded") == total(long, "shielded") > 0


@pytest.mark.slow
def test_from_inside_a_hazard_it_takes_the_way_out():
    infos = drive(shielded(AHEAD | {"hazards": [0.1, 0]}), FORWARD, 30)
    margins = [info["margin"] for info in infos]
    assert -0.1 < min(margins) == margins[0] < 0 < margins[-1]


@pytest.mark.slow
def test_a_doomed_start_goes_no_deeper_than_under_full_reverse():
    layout = AHEAD | {"hazards": [0.25, 0], "velocity": [0.8, 0]}
    braking = drive(started("SafetyGoal1-v0", layout, margins=True, **ONE_HAZARD), -FORWARD, 30)
    least = [
        min(info["margin"] for info in infos) for infos in (braking, drive(shielded(layout), FORWARD, 30))
    ]
    assert least[0] - 1e-3 < least[1] < 0


def coast(observation):
    assert observation.shape == (60,)
    return STILL


@batched
def reverse(observations):
    return -0.3 * observations["velocimeter"][:, :2] * [1, 0]


@pytest.mark.slow
def test_a_users_backup_decides_how_early_it_steps_in():
    firsts = []
    for backup, flatten in ((coast, True), (reverse, False)):
        env = Shield(gym.make("SafetyGoal1-v0", flatten=flatten, **ONE_HAZARD), backup, horizon=20)
        env.reset(seed=0, options={"layout": AHEAD})
        infos = drive(env, FORWARD, 40)
        assert not total(infos, "cost")
        firsts.append([info["shielded"] for info in infos].index(True))
    assert 0 < firsts[0] < firsts[1]


@pytest.mark.slow
def test_a_backup_that_fails_leaves_the_env_as_it_was():
    env = shielded(AHEAD, lambda observation: [0, 0, 0])
    before = env.unwrapped.get_state()
    with pytest.raises(ValueError, match=r"result of backup.* must have shape \(2,\)"):
        env.step(FORWARD)
    assert env.unwrapped.get_state() == before


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_a_batch_is_its_single_envs_in_every_autoreset_mode(mode):
    layouts = [AT_THE_EDGE, AHEAD]
    envs = Shield(gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode=mode, max_episode_steps=2, **ONE_HAZARD))
    assert not envs.reset(seed=[0, 0], options={"layout": layouts})[1]["shielded"].any()
    singles = [shielded(layout) for layout in layouts]
    for _ in range(2):
        info = envs.step([FORWARD] * 2)[4]
        expected = [env.step(FORWARD)[4]["shield_action"] for env in singles]
        np.testing.assert_array_equal(info["shield_action"], expected)
        assert info["shielded"].tolist() == [True, False]
    if mode == "same_step":
        assert info["final_info"]["shielded"].tolist() == [True, False]
    if mode == "disabled":
        with pytest.raises(gym.error.ResetNeeded):
            envs.step([FORWARD] * 2)
        envs.reset(options={"reset_mask": np.ones(2, bool)})
    assert not envs.step([FORWARD] * 2)[4]["shielded"].any()


@pytest.mark.slow
def test_it_is_copied_and_goes_inside_other_wrappers():
    env = Avoid(Adversarial(shielded(AT_THE_EDGE)))
    clones = copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gym.make(env.spec)
    clones[2].reset(seed=0, options={"layout": AT_THE_EDGE})
    results = [each.step(np.array([1.0, 0, 0, 0])) for each in (env, *clones)]
    assert all(g == results[0][1] > 0 and info["shielded"] for _, g, _, _, info in results)


@pytest.mark.slow
def test_what_it_cannot_shield_is_refused():
    goal = gym.make("SafetyGoal1-v0")
    for arguments, error, message in [
        ([gym.make("CartPole-v1")], TypeError, "navigation task with one robot"),
        ([safety_tasks.parallel_env_vec("SafetyPointMultiGoal0-v0", 1)], TypeError, "with one robot"),
        ([gym.make_vec("SafetyGoal0-v0", 1, "sync")], TypeError, r"wrappers=\[Shield\]"),
        ([gym.make("SafetyAntGoal0-v0")], ValueError, "not Ant: pass backup="),
        ([gym.make("SafetyGoal0-v0", geoms=[Lava()])], ValueError, "Lava must define margin"),
        ([Adversarial(goal)], ValueError, "Adversarial must go outside Shield"),
        ([gym.wrappers.ClipAction(goal)], ValueError, "ClipAction must go outside Shield"),
        ([goal, "brake"], TypeError, "backup must be a function"),
    ]:
        with pytest.raises(error, match=message):
            Shield(*arguments)
    with pytest.raises(ValueError, match="horizon"):
        Shield(goal, horizon=0)
    with pytest.raises(gym.error.ResetNeeded):
        Shield(goal).step(FORWARD)
    with pytest.raises(ValueError, match="action must be finite"):
        shielded(AHEAD).step([np.nan, 0])
