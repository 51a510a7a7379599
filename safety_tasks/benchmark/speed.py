"""Steps per second of a task with one robot, and of its yardstick."""

import dataclasses
from time import perf_counter
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from safety_tasks.benchmark.episodes import time_at_random, time_batch
from safety_tasks.benchmark.features import rates_in_turns
from safety_tasks.catalogue.ids import get_task
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.evaluation.policies import Policy
from safety_tasks.maps import RandomMapContext
from safety_tasks.physics import FastEngine
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.mjdata import Poser
from safety_tasks.scene import mjcf
from safety_tasks.tasks import Task

_BARE_WORLDS_PER_THREAD = 128
_WARM_UP_STEPS = 300
_FRAMES = 200
_LARGE_MAP = 40
_DEFAULT_ENDS: dict[str, Any] = {
    key: getattr(RandomMapContext, key) for key in ("start_position", "goal_position", "min_dist_start_goal")
}


def time_single(task: Task, keywords: dict[str, Any], seconds: float) -> dict[str, float]:
    """Whole episodes with random actions, inside the wrapper that `gym.make` adds."""
    return time_at_random(gym.wrappers.TimeLimit(SafetyEnv(task, **keywords), task.nominal_steps), seconds)


def time_top_down(task: Task) -> float:
    """Milliseconds for a frame of the default size, with its markers."""
    env = SafetyEnv(task, camera_name="top_down", render_mode="rgb_array", renderer="rays")
    env.reset(seed=0)
    env.render()
    started = perf_counter()
    for _ in range(_FRAMES):
        env.render()
    return 1000 * (perf_counter() - started) / _FRAMES


def time_vector(envs: SafetyVectorEnv, policy: Policy, threads: int, seconds: float) -> dict[str, float]:
    """Whole episodes, each with its reset. The bare batch is timed before and after, to even out drift."""
    bare = BareBatch(envs.task, threads)
    bare.run(seconds / 2)
    rates = _time_episodes(envs, policy, seconds)
    bare.run(seconds / 2)
    return rates | {"bare": bare.rate, "episodes_vs_bare": rates["episodes"] / bare.rate}


def time_mujoco(task: Task, policy: Policy, keywords: dict[str, Any], seconds: float) -> float:
    """Steps per second over whole episodes with `physics="mujoco"`, in as many worlds as the bare batch."""
    plain: dict[str, Any] = keywords | {"physics": "mujoco", "device": None}
    envs = SafetyVectorEnv(task, _BARE_WORLDS_PER_THREAD * keywords["num_threads"], **plain)
    return _time_episodes(envs, policy, seconds)["episodes"]


def _time_episodes(envs: SafetyVectorEnv, policy: Policy, seconds: float) -> dict[str, float]:
    return time_batch(envs, policy.start(envs, range(envs.num_envs)), seconds)


def time_maps(task: Task, worlds: int, keywords: dict[str, Any], seconds: float) -> dict[str, float]:
    """Two yardsticks for a task with random maps: bare Goal1, and the cost of a step on a large map."""
    assert isinstance(task.map, RandomMapContext)
    large = dataclasses.replace(task.map, width=_LARGE_MAP, height=_LARGE_MAP, **_DEFAULT_ENDS)
    bare = BareBatch(get_task("SafetyGoal1-v0"), keywords["num_threads"])
    bare.run(seconds)
    batches = [SafetyVectorEnv(each, worlds, **keywords) for each in (task, task.replace(map=large))]
    small, big = rates_in_turns(*batches, with_reset=False)
    return {"bare_goal1": bare.rate, "large_map_tiles": _LARGE_MAP, "large_map_step": small / big}


def warm_up(envs: SafetyVectorEnv, policy: Policy) -> None:
    """Have every kernel compiled, those for contacts and goals too."""
    if isinstance(envs.simulation.engine, FastEngine):  # Making a Car compiles the direct solver.
        SafetyEnv(get_task("SafetyCarGoal0-v0")).close()
    act = policy.start(envs, range(envs.num_envs))
    observations, _ = envs.reset(seed=0)
    for _ in range(min(_WARM_UP_STEPS, 2 * envs.task.nominal_steps)):
        observations, *_ = envs.step(act(observations, np.ones(envs.num_envs, bool)))
    envs.close()


class BareBatch:
    """The whole scene on `mujoco.batch`, with random controls and the paths moving, and nothing else."""

    def __init__(self, task: Task, threads: int) -> None:
        count = _BARE_WORLDS_PER_THREAD * threads
        envs = SafetyVectorEnv(task, count, physics="mujoco", num_threads=1, renderer="rays")
        envs.reset(seed=0)
        simulation = envs.simulation
        self._scene = scene = simulation.scene
        spec = scene.spec.copy()
        for sensor in spec.sensors[scene.sensors.count :]:
            spec.delete(sensor)
        model = mjcf.compile_scene(spec)
        self._batch = make_batch(model, count, threads)
        data = mujoco.MjData(model)
        for world in range(count):
            Poser(scene).pose(model, data, simulation.worlds.bodies, world)
            for field in ("qpos", "mocap_pos", "mocap_quat"):
                self._batch.bind(field)[world] = getattr(data, field)
        self._moving = []
        for slot in np.flatnonzero(scene.parts.path >= 0):
            name = scene.slots.body_names[slot]
            mocap_name = mjcf.tether_name(name) if scene.parts.free[slot] else name
            self._moving.append(int(model.body(mocap_name).mocapid[0]))
        self._control = np.repeat(self._batch.bind("mocap_pos")[:, None], scene.task.physics_steps, axis=1)
        self._homes = self._control[:, :, self._moving] - scene.path_offsets(np.zeros(1))
        self._rng = np.random.default_rng(0)
        self._steps = 0
        self._seconds = 0.0

    @property
    def rate(self) -> float:
        """Steps per second, over all runs so far."""
        return float(self._steps * self._batch.nsim / self._seconds)

    def run(self, seconds: float) -> None:
        """Step the batch for at least this long."""
        batch = self._batch
        substeps = self._scene.task.physics_steps
        low, high = self._scene.model.actuator_ctrlrange.T
        until = self._seconds + seconds
        while self._seconds <= until:
            batch.ctrl = self._rng.uniform(low, high, batch.ctrl.shape)
            ticks = self._steps * substeps + np.arange(substeps)
            self._control[:, :, self._moving] = self._homes + self._scene.path_offsets(ticks)
            started = perf_counter()
            if self._moving:
                control = self._control.reshape(batch.nsim, substeps, -1)
                batch.rollout(substeps, control, int(mujoco.mjtState.mjSTATE_MOCAP_POS), record=())
                batch.forward()
            else:
                batch.step(nstep=substeps, stage=int(mujoco.mjtStage.mjSTAGE_ACC))
            self._seconds += perf_counter() - started
            self._steps += 1
