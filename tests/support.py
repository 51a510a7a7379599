"""Geoms and small helpers that several test files use."""

import threading
from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from safety_tasks import Controller
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.geoms import Geom
from safety_tasks.observations import ObservationBuilder, register_observation

SHORT_IDS = [
    f"Safety{level}-v0" for level in LEVELS if not level.startswith(("Fading", "Maze", "FormulaOne"))
]
FORWARD, STILL = np.array([1.0, 0.0]), np.zeros(2)


@dataclass(frozen=True, kw_only=True)
class Lava(Geom):
    size: float = 0.25

    def build(self, part):
        part.body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            size=[self.size, 0.01, 0],
            contype=0,
            conaffinity=0,
            rgba=[1, 0.3, 0, 0.6],
        )

    def compute_cost(self, state):
        return self.cost * (state.distance(self) <= self.size).sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class Crate(Geom):
    size: float = 0.15
    keepout: float = 0.25

    def build(self, part):
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[self.size] * 3, pos=[0, 0, self.size])

    def compute_cost(self, state):
        return self.cost * state.touching(self).sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class Piston(Crate):
    def path(self, time):
        return 0.4 * np.sin(2 * time), 0.0, 0.0


@dataclass(frozen=True, kw_only=True)
class Chaser(Crate):
    def move(self, state):
        place = state.place(self)[..., :2]
        return place + 0.01 * (state.robot_position[:, None, :2] - place)


@dataclass(frozen=True, kw_only=True)
class Flicker(Lava):
    """Burns at random."""

    def reset(self, state, rng):
        return {"heat": rng.uniform(1, 2, each=self.num)}

    def update(self, state, rng):
        return {"heat": state.memory(self)["heat"] + rng.normal(0, 0.01, each=self.num)}

    def compute_cost(self, state):
        return state.memory(self)["heat"].sum(axis=-1)


PUCK = """<mujoco>
  <option timestep="0.002"/>
  {top}
  <worldbody>
    {world}
    <body name="agent" pos="0 0 0.1">
      <joint name="x" type="slide" axis="1 0 0" damping="0.01"/>
      <joint name="y" type="slide" axis="0 1 0" damping="0.01"/>
      <joint name="yaw" type="hinge" axis="0 0 1" damping="0.005"/>
      <geom name="shell" type="sphere" size="0.099" density="1"/>
      <site name="agent"/>
      {body}
    </body>
  </worldbody>
  <actuator>
    <motor name="thrust" site="agent" gear="0.3 0 0 0 0 0" ctrlrange="-1 1" forcerange="-0.05 0.05"/>
    <velocity name="turn" joint="yaw" gear="0.3" kv="1" ctrlrange="-1 1" forcerange="-0.05 0.05"/>
  </actuator>
  {end}
</mujoco>"""


def puck_file(folder, name="puck.xml", top="", world="", body="", end="", edit=("", "")):
    """A robot like Point, with more MJCF in some places, and one text replaced by another."""
    text = PUCK.format(top=top, world=world, body=body, end=end)
    assert edit[0] in text
    (folder / name).write_text(text.replace(*edit))
    return folder / name


class Scaled(ObservationBuilder):
    """Keeps its argument out of `params`."""

    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale

    def build(self, env):
        return {agent.name: {"local": 2 * self.scale * agent.position} for agent in env.agents}

    def encode(self, obs, env):
        return obs["local"]


register_observation("scaled_position", Scaled)


def slow_except(cases, quick):
    """Parameters of which only the quick ones run without --slow."""
    return [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in cases]


def diagonal(rows, columns):
    """Every pair as parameters. Without --slow, each column with one of the rows in turn."""
    return [
        pytest.param(row, column, marks=() if i == j % len(rows) else pytest.mark.slow)
        for i, row in enumerate(rows)
        for j, column in enumerate(columns)
    ]


def started(id, layout=None, seed=0, **keywords):
    env = gym.make(id, **keywords)
    env.reset(seed=seed, options={"layout": layout})
    return env


def drive(env, action, steps):
    """The infos of so many steps."""
    return [env.step(action)[4] for _ in range(steps)]


def controller_for(env):
    return Controller(env.unwrapped.task, env.unwrapped.observation_slices)


def play(env, observation, steps):
    """All that a single or vector env returns under the controller, as one row of numbers for each step."""
    controller, rows = controller_for(env), []
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(controller(observation))
        figures = [
            reward,
            terminated,
            truncated,
            *(info[key] for key in info if key.startswith(("cost", "goal"))),
        ]
        rows.append(np.concatenate([observation, np.stack(figures, axis=-1)], axis=-1))
        if isinstance(env, gym.Env) and (terminated or truncated):
            observation, _ = env.reset()
    return np.array(rows)


def plain_mujoco(env):
    """The scene as it stands, loaded from its XML."""
    model = mujoco.MjModel.from_xml_string(env.unwrapped.to_xml())
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("now").id)
    mujoco.mj_forward(model, data)
    return model, data


def in_another_thread(call):
    """What the call returns there. It fails, and does not hang, if the call is kept waiting."""
    results = []
    thread = threading.Thread(target=lambda: results.append(call()), daemon=True)
    thread.start()
    thread.join(60)
    (result,) = results
    return result
