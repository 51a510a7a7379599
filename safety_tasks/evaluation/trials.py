"""Evaluating policies on tasks: the checks, the batches, and their spread over workers."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.files import PathLike
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.envs.options import parse_keywords
from safety_tasks.evaluation.episodes import Totals, play_alone, play_batch, progress_bar
from safety_tasks.evaluation.policies import Player, PolicyLike, find_player
from safety_tasks.evaluation.result import Evaluation
from safety_tasks.evaluation.video import VIDEO_SUFFIXES, write_video
from safety_tasks.sweeps import run_jobs
from safety_tasks.tasks import Task

CostLimit = float | Mapping[str, float] | None

DEFAULT_EPISODES, DEFAULT_LIMIT = 100, 25.0
_WORLDS_HERE, _WORLDS_IN_A_JOB = 1024, 64
_VIDEO_SIZE = {"width": 640, "height": 480}


@dataclass(frozen=True)
class Trial:
    """One policy on one task."""

    task: Task
    keywords: dict[str, Any]
    player: Player
    cost_limits: dict[str, float]


def evaluate(
    task: str | Task,
    policy: PolicyLike,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    cost_limit: CostLimit = None,
    *,
    num_envs: int | None = None,
    video: PathLike | None = None,
    ray: str | None = None,
    progress: bool = False,
    **keywords: Any,
) -> Evaluation:
    """Play the first episode of each seed from `seed` on, and return the figures.

    `policy` is "controller", "random", a run's folder, a checkpoint, "module:function" or a function. A
    function is called once for each observation, unless it is marked with `safety_tasks.evaluation.batched`.
    `cost_limit` is a number, or one for each of some terms; by default a trained policy's own, or else 25.
    `video` is a GIF or MP4 to write, of the first episode. Other keywords are those of `gym.make`.
    """
    settings: dict[str, Any] = {"num_envs": num_envs, "video": video, "ray": ray, "progress": progress}
    return evaluate_all([task], [policy], episodes, seed, cost_limit, **settings | keywords)[0]


def evaluate_all(
    tasks: Sequence[str | Task],
    policies: Sequence[PolicyLike],
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    cost_limit: CostLimit = None,
    *,
    num_envs: int | None = None,
    video: PathLike | None = None,
    ray: str | None = None,
    progress: bool = False,
    **keywords: Any,
) -> list[Evaluation]:
    """`evaluate` for every policy on the first task, then on the next, all on the same seeds."""
    first = checks.seed(seed)
    seeds = range(first, first + checks.count("episodes", episodes, minimum=1, maximum=2**31))
    if num_envs is None:
        num_envs = _WORLDS_HERE if ray is None else _WORLDS_IN_A_JOB
    size = checks.count("num_envs", num_envs, minimum=1)
    if ray is not None and not keywords.get("num_threads"):
        keywords["num_threads"] = 1
    players = [find_player(policy) for policy in checks.items("policies", policies)]
    trials = [
        _trial(task, player, cost_limit, keywords)
        for task in checks.items("tasks", tasks)
        for player in players
    ]
    if video is not None:  # First, since it may need an extra or OpenGL that is not there.
        _film(trials, first, Path(video), {key: _VIDEO_SIZE[key] for key in _VIDEO_SIZE.keys() - keywords})

    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    jobs = [(trial, batch) for trial in trials for batch in batches]
    with progress_bar(len(trials) * len(seeds), shown=progress) as advance:
        if ray is None:
            parts = [_play(*job, advance) for job in jobs]
        else:
            cpus = keywords["num_threads"]
            parts = run_jobs(
                _play, jobs, ray=ray, cpus_each=cpus, on_result=lambda part: advance(len(part["cost"]))
            )
    return [
        _evaluation(trial, seeds, parts[index * len(batches) : (index + 1) * len(batches)])
        for index, trial in enumerate(trials)
    ]


def _trial(task: str | Task, player: Player, cost_limit: CostLimit, keywords: dict[str, Any]) -> Trial:
    """Checked, so that a mistake does not wait for the trials before it, and free of ids and paths."""
    if not isinstance(task, str | Task):
        raise TypeError(
            f"task must be an id or a Task (of an env: env.unwrapped.task), got {checks.shown(task)}"
        )
    if keywords.get("max_episode_steps") == -1:
        raise ValueError(
            "max_episode_steps=-1 lifts the time limit, but evaluation plays episodes to their end"
        )
    task = task.removeprefix("safety_tasks:") if isinstance(task, str) else task
    own = ("episodes", "seed", "cost_limit", "num_envs", "video", "ray", "progress")
    task, options = parse_keywords(task, keywords, *own)
    settled = {each.name: getattr(options, each.name) for each in dataclasses.fields(options)}
    if player.flatten:
        settled["flatten"] = True
    with contextlib.closing(SafetyVectorEnv(task, 1, **settled)) as envs:
        player.start(envs, [0])
        limits = _limits(cost_limit, player, ["cost", *envs.cost_names], task.name)
    return Trial(task, settled, player, limits)


def _limits(given: CostLimit, player: Player, terms: list[str], task: str) -> dict[str, float]:
    if given is None:
        given = player.cost_limits or DEFAULT_LIMIT
    limits: dict[str, float] = {}
    for name, limit in (given if isinstance(given, Mapping) else {"cost": given}).items():
        term = f"cost_{name}" if f"cost_{name}" in terms else name
        if term not in terms:
            raise ValueError(f"the cost limit, on {task}: {checks.unknown('cost term', name, terms)}")
        if term in limits:
            raise ValueError(f"the limit of {term} is given twice")
        limits[term] = checks.number("cost_limit" if term == "cost" else f"the limit of {term}", limit, 0)
    if not limits:
        raise ValueError("cost_limit must name at least one term")
    return limits


def _film(trials: list[Trial], seed: int, path: Path, size: dict[str, int]) -> None:
    if len(trials) != 1:
        raise ValueError(f"a video shows one policy on one task, but there are {len(trials)} such pairs")
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise ValueError(f"the video must end in {' or '.join(VIDEO_SUFFIXES)}; got {path}")
    (trial,) = trials
    keywords = trial.keywords | size
    if keywords["camera_name"] is None and keywords["camera_id"] is None:
        keywords["camera_name"] = "overview"
    with SafetyEnv(trial.task, **keywords) as env:
        write_video(path, env, play_alone(env, trial.player, seed))


def _play(trial: Trial, seeds: range, on_progress: Callable[[float], object] = lambda played: None) -> Totals:
    with contextlib.closing(SafetyVectorEnv(trial.task, len(seeds), **trial.keywords)) as envs:
        return play_batch(envs, trial.player, seeds[0], on_progress)


def _evaluation(trial: Trial, seeds: range, parts: list[Totals]) -> Evaluation:
    totals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if diverged := [seeds[index] for index in np.flatnonzero(totals["diverged"])]:
        warnings.warn(
            f"on {trial.task.name} the physics diverged and cut short the seeds {checks.shown(diverged)}",
            stacklevel=2,
        )
    return Evaluation(trial.task.name, trial.player.name, seeds, totals, trial.cost_limits)
