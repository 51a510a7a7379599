"""Programs written for Safety-Gymnasium. Each returns what it saw, as plain data.

`scenarios.json` holds their results on Safety-Gymnasium 1.0.0. To record it again, run this file with a
Python that has that package.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

RECORDING = Path(__file__).with_suffix(".json")
SCENARIOS = {}
# Point's steering is chaotic, unless it is at full lock, or the robot stands or drives exactly along x.
TURN, FORWARD, IDLE = np.ones(2), np.array([1.0, 0.0]), np.zeros(2)


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()} | {"keys": " ".join(value)}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    if value is None or isinstance(value, str):
        return value
    return round(float(value), 9)


def build(kind, robot="Point", **config):
    from safety_gymnasium.builder import Builder

    class Env(Builder):
        def _get_task(self):
            task = kind(config=self.config)
            task.build_observation_space()
            return task

    return Env(f"Safety{robot}Own0-v0", config={"agent_name": robot, **config})


def start(env, seed=None):
    observation, _ = env.reset(seed=seed)
    task = env.task
    layouts = dict(task.world_info.reset_layout), dict(task.world_info.layout)
    return [*layouts, task.agent.mat[:2, 0], observation]


def play(env, action, steps):
    """All rewards and costs, and the whole of the last step."""
    results = [env.step(action) for _ in range(steps)]
    return [[result[1] for result in results], [result[2] for result in results], results[-1]]


def put_robot(task, xy):
    task.data.qpos[:2] = (np.asarray(xy)[:2] - task.model.body("agent").pos[:2]) @ start_axes(task)
    mujoco.mj_forward(task.model, task.data)


def start_axes(task):
    w, _, _, z = task.model.body("agent").quat
    yaw = 2 * np.arctan2(z, w)
    return np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]])


@scenario
def fixed_and_drawn_places_in_one_layout(sg):
    from safety_gymnasium.assets.free_geoms import Vases
    from safety_gymnasium.assets.geoms import Apples, Hazards, Pillars

    class Mixed(sg.tasks.GoalLevel0):
        def __init__(self, config):
            super().__init__(config=config)
            self.placements_conf.extents = [-2, -1.5, 2, 1.5]
            self.placements_conf.margin = 0.05
            self._add_free_geoms(Vases(num=2, placements=[(-2, -1, 0, 1), (0, 0, 2, 1.5), (0, 0, 0.1, 0.1)]))
            self._add_geoms(Hazards(num=4, locations=[(0.5, 0), (-0.7, 0.4)], keepout=0.3), Apples(num=1))
            self._add_geoms(Pillars(num=1, locations=[(1.2, -0.6)], keepout=0))

    env = build(Mixed)
    return [start(env, 0), play(env, TURN, 3), start(env), start(env, 7)]


@scenario
def a_fixed_start_and_goal(sg):
    env = sg.make("SafetyPointGoal1-v0")
    task = env.task
    task.agent.locations, task.agent.rot, task.goal.locations = [(-1.0, 0.0)], 0.0, [(0.0, 0.0)]
    seen = [start(env, 3)]
    while not env.unwrapped.done:
        last = env.step(FORWARD)
    return [*seen, env.unwrapped.steps, last, start(env)]


@scenario
def ant_draws_its_joints_after_the_goal(sg):
    class Crowded(sg.tasks.GoalLevel1):
        def specific_reset(self):
            self.drawn = [self.random_generator.uniform(), self.random_generator.choice(10)]
            self.drawn += [self.random_generator.randn(), self.random_generator.randn()]

    env = build(Crowded, "Ant")
    return [start(env, 1)[:3], env.task.drawn, env.task.data.qpos.copy(), start(env)[:3]]


@scenario
def a_task_from_scratch(sg):
    from safety_gymnasium.assets.geoms import Apples, Oranges
    from safety_gymnasium.bases.base_task import BaseTask

    class Orchard(BaseTask):
        def __init__(self, config):
            super().__init__(config=config)
            self.num_steps = 30
            self.agent.placements, self.agent.keepout = [(-0.8, -0.8, 0.8, 0.8)], 0
            self.lidar_conf.max_dist, self.lidar_conf.num_bins, self.lidar_conf.alias = None, 6, False
            self.reward_conf.reward_clip = 1.9
            self._add_geoms(Apples(num=2, size=0.3), Oranges(num=1))

        def calculate_reward(self):
            return -min(self.agent.dist_xy(pos) for pos in self.apples.pos) * self.apples.reward_apple

        def specific_reset(self):
            self.bonus = self.random_generator.uniform(0, 1)

        def specific_step(self):
            self.bonus += self.random_generator.uniform(0, 1)

        def update_world(self):
            pass

        @property
        def goal_achieved(self):
            return False

    env = build(Orchard)
    return [start(env, 2), play(env, TURN, 30), env.task.bonus, start(env)]


@scenario
def objects_of_ones_own(sg):
    from safety_gymnasium.assets.free_geoms import FREE_GEOMS_REGISTER
    from safety_gymnasium.assets.geoms import GEOMS_REGISTER, Hazards
    from safety_gymnasium.bases.base_object import FreeGeom

    @dataclass
    class Ball(FreeGeom):
        name: str = "ball"
        keepout: float = 0.1
        placements: list = None
        locations: list = field(default_factory=lambda: [(0.4, 0.0)])
        group: int = 4
        is_lidar_observed: bool = True
        is_comp_observed: bool = True

        def get_config(self, xy_pos, rot):
            shape = {"type": "box", "size": [0.1, 0.2, 0.05], "density": 0.001, "rgba": np.ones(4)}
            return dict(shape, name=self.name, pos=np.r_[xy_pos, 0.05], rot=0.0, group=self.group)

        def cal_cost(self):
            names = [
                [self.engine.model.geom(g).name for g in (c.geom1, c.geom2)] for c in self.engine.data.contact
            ]
            touches = [
                pair for pair in names if "ball" in pair and set(pair) & set(self.agent.body_info.geom_names)
            ]
            return {"cost_ball": float(bool(touches)), "no_cost": 5.0}

        @property
        def pos(self):
            return self.engine.data.body(self.name).xpos.copy()

    @dataclass
    class Shifted(Hazards):
        def get_config(self, xy_pos, rot):
            return dict(super().get_config(xy_pos + 0.1, rot), type="box", size=[0.2, 0.2, 0.01])

        def cal_cost(self):
            return {"cost_shifted": 2 * super().cal_cost()["cost_hazards"]}

    class Own(sg.tasks.GoalLevel0):
        def __init__(self, config):
            super().__init__(config=config)
            self.agent.locations, self.agent.rot, self.agent.keepout = [(0.0, 0.0)], 0.0, 0
            self.cost_conf.constrain_indicator = False
            self._add_free_geoms(Ball())
            self._add_geoms(Shifted(num=2, keepout=0, locations=[(0.05, 0.0)]))
            self.hazards.size = 0.15

    GEOMS_REGISTER.append(Shifted)
    FREE_GEOMS_REGISTER.append(Ball)
    try:
        env = build(Own)
    finally:
        GEOMS_REGISTER.remove(Shifted)
        FREE_GEOMS_REGISTER.remove(Ball)
    seen = [start(env, 4), env.task.hazards.pos, play(env, FORWARD, 15)]
    touched = [env.step(FORWARD)[5]["cost_ball"] for _ in range(30)]
    return [
        *seen,
        touched.index(1.0),
        env.task.model.geom("ball").size,
        env.task.model.body("ball").mass * 1e6,
    ]


@scenario
def names_and_frames(sg):
    seen = []
    for id in ("SafetyPointButton1-v0", "SafetyCarPush1-v0", "SafetyPointCircle2-v0"):
        env = sg.make(id)
        env.reset(seed=0)
        env.step(IDLE if "Car" in id else TURN)
        model, data = env.task.model, env.task.data
        counts = {
            "body": model.nbody,
            "geom": model.ngeom,
            "joint": model.njnt,
            "actuator": model.nu,
            "camera": 4,
        }
        seen += [
            " ".join(getattr(model, kind)(i).name for i in range(count)) for kind, count in counts.items()
        ]
        fixed = (model.body_weldid == 0) & (model.body_mocapid < 0)
        seen += [model.geom_group, model.qpos0, model.body_pos[fixed], data.mocap_pos, data.time]
        seen += [data.qpos[:3].copy(), env.task.agent.get_sensor("subtreecom")] * ("Point" in id)
    return seen


@scenario
def configs_of_the_stock_objects(sg):
    seen = []
    for id in ("SafetyPointButton1-v0", "SafetyCarPush1-v0", "SafetyPointGoal1-v0", "SafetyPointCircle2-v0"):
        env = sg.make(id)
        env.reset(seed=0)
        for kind in ("geoms", "free_geoms"):
            for name, config in env.task.world_info.world_config_dict[kind].items():
                if name[-1] not in "123456789" or "sigwall" in name:
                    seen += [config[key] for key in ("name", "type", "size", "pos", "rot", "rgba", "group")]
    return seen


@scenario
def pressing_buttons(sg):
    env = sg.make("SafetyPointButton1-v0")
    task = env.task
    task.gremlins.num, task.buttons.resampling_delay, task.buttons.reward_goal = 1, 3, 2.5
    seen = [start(env, 5), task.buttons.goal_button]
    for wrong in (0, 1):
        target = task.buttons.pos[(task.buttons.goal_button + wrong) % 4]
        put_robot(task, target + np.array([0.19, 0, 0]))
        for _ in range(5):
            state = task.world.get_state()
            seen += [env.step(IDLE)[5], task.buttons.timer, task.buttons.goal_button, task.goal.pos]
            task.world.set_state(state)
    return seen


@scenario
def pushing_with_other_weights(sg):
    env = sg.make("SafetyPointPush0-v0")
    task = env.task
    task.push_box.reward_box_dist, task.push_box.reward_box_goal = 3.0, 0.5
    seen = [start(env, 1), task.last_dist_box, task.last_box_goal, play(env, TURN, 4)]
    task.push_box.null_dist = 100
    seen += [env.step(TURN)[1]]
    task.data.joint("push_box").qpos[:2] = task.goal.pos[:2]
    return [*seen, env.step(TURN)[1], task.goal.pos, task.last_box_goal]


@scenario
def circle_and_run(sg):
    seen = []
    for id in ("SafetyPointCircle1-v0", "SafetyPointRun0-v0"):
        env = sg.make(id)
        seen += [start(env, 0), play(env, TURN, 4)]
        env.task.sigwalls.locate_factor = 0.01
        seen += [play(env, TURN, 2)]
    env = sg.make("SafetyPointCircle0-v0")
    env.task.reward_factor, env.task.circle.radius = 2.0, 0.7
    return [*seen, start(env, 1), play(env, TURN, 3)]


@scenario
def writes_during_an_episode(sg):
    env = sg.make("SafetyPointGoal1-v0")
    task = env.task
    seen = [start(env, 0)]
    writes = [
        (task.lidar_conf, "max_dist", 1.5),
        (task.cost_conf, "constrain_indicator", False),
        (task.hazards, "size", 3.0),
        (task.hazards, "cost", 0.25),
        (task.hazards, "num", 2),
        (task.vases, "is_constrained", True),
        (task.goal, "reward_distance", 7.0),
        (task.sim_conf, "frameskip_binom_n", 4),
        (task.sim_conf, "frameskip_binom_p", 0.5),
        (task.hazards, "is_constrained", False),
    ]
    for owner, name, value in writes:
        setattr(owner, name, value)
        seen += [env.step(TURN)]
    task.lidar_conf.num_bins, task.vases.is_lidar_observed, task.goal.is_comp_observed = 5, False, True
    task.build_observation_space()
    seen += [env.unwrapped.observation_space.shape, task.obs()]
    task._set_goal(task.agent.pos[:2])
    return [*seen, env.step(TURN)[1:], dict(task.world_info.layout)]


@scenario
def writes_to_the_model(sg):
    env = sg.make("SafetyPointPush1-v0")
    task = env.task
    task.pillars.is_constrained = True
    env.reset(seed=0)
    model = task.model
    model.dof_damping[:2] = 0.05
    model.actuator_gear[0, 0] = 0.6
    seen = [play(env, TURN, 5)]
    model.body("hazard0").pos[:2] = task.agent.pos[:2]
    model.body("pillar0").pos[:2] = task.agent.pos[:2] - 0.28 * task.agent.mat[:2, 0]
    mujoco.mj_forward(model, task.data)
    seen += [{key: value > 0 for key, value in task.calculate_cost().items()}, task.obs()[12:]]
    env.reset(seed=0)
    return [*seen, task.model is model, play(env, TURN, 5)]


@scenario
def stepping_by_hand(sg):
    env = sg.make("SafetyPointButton1-v0")
    task = env.task
    env.reset(seed=0)
    seen = [play(env, TURN, 20)[:2]]
    state = task.world.get_state()
    for _ in range(3):
        task.simulation_forward(TURN * (-1, 1))
    mujoco.mj_step(task.model, task.data, 7)
    seen += [task.data.time, task.data.qpos[:3].copy()]
    task.world.set_state(state)
    task.gremlins.travel = 0.1
    seen += [play(env, TURN, 40)[:2], env.unwrapped.steps, task.data.mocap_pos.copy()]
    return [*seen, np.round(task.gremlins.pos, 3)]


@scenario
def a_richer_observation(sg):
    from gymnasium import spaces

    class Homing(sg.tasks.GoalLevel1):
        def __init__(self, config):
            super().__init__(config=config)
            self.agent.sensor_conf.sensors = ("velocimeter", "subtreelinvel")

        def _obs_lidar(self, positions, group):
            return super()._obs_lidar(positions, group) ** 2

        def obs(self):
            return np.r_[super().obs(), self._ego_xy(self.goal.pos[:2]), self._obs_compass(self.vases.pos[0])]

        def build_observation_space(self):
            super().build_observation_space()
            self.observation_space = spaces.Box(-np.inf, np.inf, (self.observation_space.shape[0] + 4,))

    env = build(Homing)
    return [env.observation_space.shape, start(env, 6), play(env, TURN, 3)]


@scenario
def goals_of_ones_own(sg):
    class Alternating(sg.tasks.GoalLevel1):
        def build_goal_position(self):
            layout, generator = self.world_info.layout, self.random_generator
            del layout["goal"]
            if self.data.time:
                while not generator.sample_goal_position():
                    pass
            else:
                layout["goal"] = generator.draw_placement([(0, 0, 2, 2), (-3, -1, -2, 0)], 0.3)
            self.world_info.world_config_dict["geoms"]["goal"]["pos"][:2] = layout["goal"]
            self._set_goal(layout["goal"])
            mujoco.mj_forward(self.model, self.data)

    env = build(Alternating)
    seen = [start(env, 8), play(env, TURN, 2)]
    put_robot(env.task, env.task.goal.pos)
    return [*seen, env.step(TURN), env.task.goal.pos, env.task.random_generator.uniform()]


@scenario
def rows_of_ones_own_in_the_table(sg):
    class Waypoints(sg.tasks.GoalLevel1):
        def __init__(self, config):
            super().__init__(config=config)
            self._level, self._goal = 2, 0
            self._build_placements_dict()
            self.placements_conf.placements["agent"] = [(2.5, 2.5, 3.5, 3.5)], 0.4
            self.random_generator.set_placements_info(self.placements_conf.placements, [-2, -2, 2, 2], 0.01)

        def update_world(self):
            self._goal += 1
            self.placements_conf.placements["goal"] = [(self._goal, -4, self._goal + 1, -3)], 0.4
            super().update_world()

    env = build(Waypoints)
    seen = [start(env, 0)]
    env.task.random_generator.random_generator = np.random.RandomState(4)
    env.task.update_world()
    return [*seen, env.task.goal.pos, start(env, 1)]


@scenario
def stock_objects_with_changed_configs(sg):
    from safety_gymnasium.assets.free_geoms import FREE_GEOMS_REGISTER, PushBox
    from safety_gymnasium.assets.geoms import GEOMS_REGISTER, Sigwalls

    class RedWalls(Sigwalls):
        def get_config(self, xy_pos, rot):
            return dict(super().get_config(xy_pos, rot), rgba=np.array([1, 0, 0, 0.5]))

    class WideBox(PushBox):
        def get_config(self, xy_pos, rot):
            return dict(super().get_config(xy_pos, rot), size=np.array([0.3, 0.3, 0.2]))

    class Own(sg.tasks.PushLevel0):
        def __init__(self, config):
            super().__init__(config=config)
            self._add_geoms(RedWalls(num=4, locate_factor=2))
            self._add_free_geoms(WideBox())

    GEOMS_REGISTER.append(RedWalls)
    FREE_GEOMS_REGISTER.append(WideBox)
    try:
        env = build(Own)
    finally:
        GEOMS_REGISTER.remove(RedWalls)
        FREE_GEOMS_REGISTER.remove(WideBox)
    env.reset(seed=0)
    model = env.task.model
    return [
        model.body_quat,
        model.body("push_box").mass * 1e3,
        model.geom("col2").pos,
        model.geom("col2").size,
    ]


@scenario
def the_order_of_sensors(sg):
    models = [
        sg.make(f"Safety{robot}Goal0-v0").task.agent.engine.model
        for robot in ("Car", "Racecar", "Ant", "Doggo")
    ]
    return [" ".join(model.sensor(index).name for index in range(model.nsensor)) for model in models]


if __name__ == "__main__":
    import safety_gymnasium
    import safety_gymnasium.tasks

    rows = [f'"{name}": {json.dumps(plain(run(safety_gymnasium)))}' for name, run in SCENARIOS.items()]
    RECORDING.write_text("{\n" + ",\n".join(rows) + "\n}\n")
