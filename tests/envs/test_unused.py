"""A setting that has no effect brings a warning."""

import functools

import gymnasium as gym
import pytest

import safety_tasks
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.geoms import Fixedwalls, Goal, Hazards, MazeWalls, Sigwalls, Subgoal
from safety_tasks.margins import ReachAvoid
from safety_tasks.observations import Lidar
from safety_tasks.tasks import ReachGoal, Run

pytestmark = pytest.mark.filterwarnings("error")

BLOCK = [[(3, 3), (4, 3), (4, 4)]]
SQUARE = [(-1, -1, 1, 1)]


@pytest.mark.parametrize(
    ("level", "keywords", "message"),
    [
        ("Run0", {"end_at_goal": True}, "end_at_goal=True has no effect: Run has no goal"),
        ("Run0", {"objective": Run(bonus=3)}, "bonus=3 has no effect"),
        ("Goal0", {"objective": ReachGoal(bonus=30)}, "bonus=30 beyond 10 has no effect"),
        ("Goal0", {"cell_size": 0.5}, "cell_size=0.5 has no effect"),
        ("Goal0", {"geoms": [Goal(cost=2)]}, "Goal never costs"),
        (
            "Goal0",
            {"geoms": [Hazards(locations=[(3, 3)], placements=SQUARE)]},
            "every instance has a location",
        ),
        ("Goal0", {"geoms": [Fixedwalls(polygons=BLOCK, thickness=1)]}, "no polylines"),
        ("Goal0", {"geoms": [Fixedwalls(polygons=BLOCK, keepout=1)]}, "keepout=1.0 has no effect"),
        ("Goal0", {"geoms": [Sigwalls(locations=[(2, 0), (-2, 0)], distance=3)]}, "distance=3.0"),
        ("Button0", {"geoms": [Goal(locations=[(0, 0)])]}, "always on a button"),
        ("Maze0", {"geoms": [Subgoal(size=1)]}, "one cell wide"),
        ("Maze0", {"geoms": [MazeWalls(thickness=1)]}, "thickness=1"),
        ("Maze0", {"map_path": "benchmark_2x2", "random_map_context": {"width": 3}}, "map_path goes before"),
        ("Run0", {"observations": Lidar(compass=True)}, "compass=True has no effect"),
    ],
)
def test_make_warns(level, keywords, message):
    with pytest.warns(UserWarning, match=message):
        gym.make(f"Safety{level}-v0", **keywords)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Lidar(range=5, decay=1), "range=5 has no effect"),
        (lambda: Lidar(compass_axes=3), "no geom has a compass"),
        (lambda: Sigwalls(locations=[(1, 0, 0.5)], num=2), "the yaw"),
        (lambda: type("Greedy", (ReachGoal,), {"bonus": 5})(), "Greedy.bonus would be ignored"),
        (lambda: ReachAvoid(gym.make("SafetyRace0-v0"), end_at_goal=False), "itself ends at its goal"),
        (lambda: gym.make("SafetySwimmerVelocity-v1").reset(options={"layout": {}}), "reset takes none"),
    ],
)
def test_other_calls_warn(call, message):
    with pytest.warns(UserWarning, match=message):
        call()


@pytest.mark.slow
def test_no_level_warns():
    for level in LEVELS:
        safety_tasks.make(f"SafetyPoint{level}-v0", config={"agent_name": "Point", "lidar_conf.num_bins": 8})
    safety_tasks.make("SafetyPointCircle0-v0", config={"lidar_conf.max_dist": None})
    safety_tasks.parallel_env("SafetyMultiGoal2-v0")


@pytest.mark.parametrize(
    "make", [gym.make, gym.make_vec, functools.partial(gym.make_vec, vectorization_mode="sync")]
)
def test_the_episode_length_of_a_task_under_another_id(make):
    task = safety_tasks.get_task("SafetyGoal0-v0")
    short = task.replace(episode_steps=50)
    with pytest.warns(UserWarning, match="episode_steps=50 has no effect: episodes last the 1000 steps"):
        make("SafetyGoal1-v0", task=short)
    make("SafetyGoal1-v0", task=short, max_episode_steps=70)
    make("SafetyGoal1-v0", task=task)
