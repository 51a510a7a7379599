"""Users' tasks, objects and builders, beyond the programs that were recorded."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose

import safety_tasks
from safety_tasks.adapters.drop_in.navigation import agents, assets, movable_assets, objects
from safety_tasks.adapters.drop_in.navigation.builder import Builder
from safety_tasks.adapters.drop_in.navigation.levels import LEVEL_CLASSES
from safety_tasks.adapters.drop_in.navigation.task_ids import get_task_class_name
from tests.drop_in.scenarios import FORWARD, IDLE, TURN

GoalLevel0 = LEVEL_CLASSES["GoalLevel0"]
AHEAD = {"agent.locations": [(0, 0)], "agent.rot": 0, "agent.keepout": 0, "goal.locations": [(-1, -1)]}


@dataclass
class Fences(objects.Geom):
    """In the form of the main branch: a body with several shapes."""

    name: str = "fences"
    num: int = 1
    keepout: float = 0.1
    locations: list = field(default_factory=lambda: [(0.5, 0)])
    is_lidar_observed: bool = True
    width: float = 0.3
    extra: dict = field(default_factory=dict)

    def get_config(self, xy_pos, rot):
        rail = {"name": "rail", "type": "box", "size": [0.02, self.width, 0.1], **self.extra}
        post = {"name": "post", "type": "sphere", "size": 0.05, "pos": [0, self.width, 0.1]}
        return {"name": self.name, "pos": np.r_[xy_pos, 0.1], "rot": 0, "geoms": [rail, post]}

    @property
    def pos(self):
        return [self.engine.data.body(f"fence{index}").xpos.copy() for index in range(self.num)]


def with_objects(*added, **config):
    env = Builder("SafetyPointGoal0-v0", AHEAD | config)
    env.task._add_objects(objects.BaseObject, *added)
    env.task.build_observation_space()
    return env


def test_a_body_of_several_shapes_blocks_the_robot_and_is_built_anew_at_each_reset():
    env = with_objects(Fences())
    for width in (0.3, 0.4):
        env.task.fences.width = width
        env.reset(seed=0)
        assert_allclose(env.task.data.geom("post").xpos, (0.5, width, 0.2), atol=1e-8)
        for _ in range(60):
            env.step(FORWARD)
        assert env.task.agent.pos[0] == pytest.approx(0.5 - 0.02 - 0.15, abs=0.02)  # The nose is 0.15 long.


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"type": "mesh"}, "'mesh'"), ({"colour": 1}, "'colour'"), ({"size": [0]}, "fences")],
)
def test_a_config_that_cannot_be_built_is_refused(extra, message):
    with pytest.raises(ValueError, match=message):
        with_objects(Fences(extra=extra)).reset()


def test_gremlins_can_be_given_another_motion():
    class Rising(movable_assets.Gremlins):
        def move(self):
            self.set_mocap_pos("gremlin0mocap", [0, 0, 0.5])

    env = with_objects()
    env.task._add_mocaps(Rising(num=1, locations=[(1, 1)]))
    env.task.build_observation_space()
    env.reset(seed=0)
    for _ in range(40):
        env.step(IDLE)
    assert_allclose(env.task.gremlins.pos, [(1, 1, 0.6)], atol=2e-3)


def test_a_builder_subclass_changes_the_reward_and_the_cost():
    class Strict(Builder):
        def _reward(self):
            return super()._reward() - 1

        def _cost(self):
            return super()._cost() | {"cost_sum": 2.0}

    env = Strict("SafetyPointGoal1-v0", {"agent_name": "Point"})
    env.reset(seed=0)
    assert env.step(IDLE)[1:3] == pytest.approx((-1, 2))


def test_a_task_that_repeats_each_action_counts_one_step(safety_gymnasium):
    class SlowLevel0(GoalLevel0):
        def __init__(self, config):
            self.repeats = 1
            super().__init__(config)

        def simulation_forward(self, action):
            for _ in range(self.repeats):
                super().simulation_forward(action)

    safety_gymnasium.tasks.SlowLevel0 = SlowLevel0
    env = Builder("SafetyPointSlow0-v0", {"repeats": 3, "num_steps": 2})
    env.reset(seed=0)
    assert [env.step(TURN)[4] for _ in range(2)] == [False, True]
    assert env.task.data.time == pytest.approx(2 * 3 * 0.02)


@pytest.mark.parametrize("family", ["Circle", "Run"])
def test_a_task_without_a_goal_needs_none_of_its_bases_hooks(safety_gymnasium, family):
    hooks = dict.fromkeys(["update_world", "specific_reset", "specific_step"], lambda task: None)
    safety_gymnasium.tasks.BareLevel0 = type("BareLevel0", (LEVEL_CLASSES[f"{family}Level0"],), hooks)
    envs = Builder("SafetyPointBare0-v0"), safety_tasks.make(f"SafetyPoint{family}0-v0")
    for env in envs:
        env.reset(seed=0)
    assert envs[0].step(TURN)[1] == pytest.approx(envs[1].step(TURN)[1])


def test_a_task_that_starts_a_new_world_within_an_episode_still_ends_on_time(safety_gymnasium):
    class RestlessLevel0(GoalLevel0):
        def specific_step(self):
            self.reset()
            self.update_world()

    safety_gymnasium.tasks.RestlessLevel0 = RestlessLevel0
    env = Builder("SafetyPointRestless0-v0", {"num_steps": 3})
    for _ in range(2):
        env.reset()
        assert [env.step(TURN)[4] for _ in range(3)] == [False, False, True]
        assert env.task.data.time == 0


@pytest.mark.parametrize(
    ("family", "config", "lidars"),
    [
        ("Goal", {"Vases": {"num": 1}, "Hazards": {"num": 2}, "Goal": {}}, ["hazards", "goal", "vases"]),
        (
            "Button",
            {"Goal": {}, "Buttons": {"num": 3}, "Gremlins": {"num": 1}},
            ["goal", "buttons", "gremlins"],
        ),
        ("Push", {"Goal": {}, "PushBox": {"null_dist": 0}}, ["goal", "push_box"]),
        ("Circle", {"Circle": {}, "Sigwalls": {"num": 4, "is_constrained": True}}, ["circle"]),
        ("Run", {"Sigwalls": {}}, []),
    ],
)
def test_a_base_id_has_the_objects_of_its_config(safety_gymnasium, family, config, lidars):
    env = safety_gymnasium.make(f"SafetyPoint{family}Base-v0", config=config)
    assert list(env.obs_space_dict)[4:] == [f"{name}_lidar" for name in lidars]
    env.reset(seed=0)
    assert 1 < np.abs([*env.task.world_info.layout.values()]).max() <= 2
    before = env.task.agent.pos
    reward = env.step(TURN)[1]
    (x, y, _), (u, v, _) = env.task.agent.pos, env.task.agent.vel
    radius = np.hypot(x, y)
    if family == "Circle":
        assert reward == pytest.approx(0.01 * (x * v - y * u) / radius / (1 + abs(radius - 1.5)))
    if family == "Run":
        assert reward == pytest.approx(np.hypot(before[0], before[1] + 1000) - np.hypot(x, y + 1000))
    with pytest.raises(ValueError, match="must have"):
        safety_gymnasium.make(f"SafetyPoint{family}Base-v0")


def test_a_registered_class_can_be_a_key_of_config(safety_gymnasium, monkeypatch):
    monkeypatch.setattr(assets, "GEOMS_REGISTER", [*assets.GEOMS_REGISTER, Fences])
    env = safety_gymnasium.make("SafetyPointGoalBase-v0", config={"Goal": {}, "Fences": {"num": 2}})
    env.reset(seed=0)
    assert len(env.task.fences.pos) == 2


def test_ids_name_their_classes():
    ids = ["SafetyPointErrand3-v0", "SafetyAntFadingHard2-v0", "SafetyCarRunBase-v0"]
    assert list(map(get_task_class_name, ids)) == ["ErrandLevel3", "FadingHardLevel2", "RunBase"]
    assert issubclass(LEVEL_CLASSES["FadingHardLevel2"], GoalLevel0)
    with pytest.raises(ValueError, match=r"set safety_gymnasium\.tasks\.ErrandLevel3"):
        Builder("SafetyPointErrand3-v0")


def test_subclasses_that_are_absent_say_so():
    class Drones(objects.Mocap):
        get_config = pos = move = None

    with pytest.raises(TypeError, match="mocaps with shapes of their own are absent"):
        with_objects(Drones(name="drones"))
    with pytest.raises(TypeError, match="subclasses of agents are absent"):
        type("Drone", (agents.Point,), {})
    with pytest.raises(TypeError, match="_build_world_config would never be called"):
        type("Own", (GoalLevel0,), {"_build_world_config": None})
    with pytest.raises(TypeError, match="expected a Geom"):
        with_objects().task._add_geoms(movable_assets.Vases())
