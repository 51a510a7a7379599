"""Evaluating policies on tasks: the checks, the batches, and their spread over workers."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from safety_tasks._util import PathLike, checks
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.envs.options import parse_keywords
from safety_tasks.evaluation.episodes import Totals, play_alone, play_batch, progress_bar, warn_of_divergence
from safety_tasks.evaluation.policies import Policy, PolicyLike, make_policy
from safety_tasks.evaluation.result import Evaluation
from safety_tasks.evaluation.video import VIDEO_SUFFIXES, write_video
from safety_tasks.sweeps import run_jobs
from safety_tasks.tasks import Task
from safety_tasks.training.settings import DEFAULT_LIMIT, checked_limits

CostLimit = float | Mapping[str, float] | None

DEFAULT_EPISODES = 100
WORLDS_AT_ONCE = 1024
_WORLDS_IN_A_JOB = 64
_OWN_KEYWORDS = ("episodes", "seed", "cost_limit", "num_envs", "video", "workers", "ray", "progress")
_VIDEO_SIZE = {"width": 640, "height": 480}


@dataclass(frozen=True)
class Trial:
    """One policy on one task."""

    task: Task
    keywords: dict[str, Any]
    policy: Policy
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
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    **keywords: Any,
) -> Evaluation:
    """Play the first episode of each seed from `seed` on, and return the figures.

    Args:
        task: An id or a `Task`.
        policy: `"controller"`, `"random"`, a run's folder, a checkpoint, `"module:function"`,
            `"file.py:function"` or a function. A function is called once for each observation, unless it is
            marked with `safety_tasks.evaluation.batched`.
        episodes: How many to play, each to its end.
        seed: The seed of the first episode. Episode k has `seed + k`.
        cost_limit: The most that an episode may cost: a number, or a dict with one for each of some terms.
            By default a trained policy's own limits, or else 25.
        num_envs: The number of episodes that are played at once. By default 1024, and on workers 64.
        video: A `.gif` or `.mp4` file to write, of the first episode.
        workers: Play in this many processes, or with 0 on every core. By default in this process.
        ray: Play on the Ray cluster at this address, as in `safety_tasks.sweeps.run_jobs`.
        progress: Whether to draw a bar on stderr.
        **keywords: Those of `gym.make`.

    Returns:
        The figures, and each episode's totals. A policy from an unfinished run also brings a warning.

    Raises:
        ValueError: If an argument is out of range, the policy does not fit the task, or one of its actions
            has the wrong shape or is not finite.
        TypeError: If an argument has the wrong type, or a keyword is unknown.
    """
    keywords |= {"num_envs": num_envs, "video": video, "workers": workers, "ray": ray, "progress": progress}
    return evaluate_all([task], [policy], episodes, seed, cost_limit, **keywords)[0]


def evaluate_all(
    tasks: Sequence[str | Task],
    policies: Sequence[PolicyLike],
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    cost_limit: CostLimit = None,
    *,
    num_envs: int | None = None,
    video: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    **keywords: Any,
) -> list[Evaluation]:
    """Evaluate every policy on every task, all on the same seeds.

    Every pair is checked before the first is played.

    Args:
        tasks: A list of ids or `Task`s.
        policies: A list of policies, each of a kind that `evaluate` takes.
        episodes: How many each policy plays on each task.
        seed: The seed of the first episode.
        cost_limit: As in `evaluate`. By default each trained policy has its own limits.
        num_envs: As in `evaluate`.
        video: As in `evaluate`, and only for one policy on one task.
        workers: As in `evaluate`. All pairs share the workers.
        ray: As in `evaluate`.
        progress: Whether to draw one bar for all pairs on stderr.
        **keywords: Those of `gym.make`, for every task.

    Returns:
        The evaluation of every policy on the first task, then on the second, and so on.

    Raises:
        ValueError: As in `evaluate`.
        TypeError: As in `evaluate`.
    """
    first = checks.seed(seed)
    seeds = range(first, first + checks.count("episodes", episodes, minimum=1, maximum=2**31))
    on_workers = workers is not None or ray is not None
    if num_envs is None:
        num_envs = _WORLDS_IN_A_JOB if on_workers else WORLDS_AT_ONCE
    size = checks.count("num_envs", num_envs, minimum=1)
    if on_workers and not keywords.get("num_threads"):
        keywords["num_threads"] = 1
    made = [make_policy(policy) for policy in checks.items("policies", policies)]
    pairs = itertools.product(checks.items("tasks", tasks), made)
    trials = [_trial(task, policy, cost_limit, keywords) for task, policy in pairs]
    if video is not None:  # First, since it may need an extra or OpenGL that is not there.
        _film(trials, first, Path(video), keywords)

    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    jobs = list(itertools.product(trials, batches))
    with progress_bar(len(trials) * len(seeds), shown=progress) as advance:

        def count_episodes(totals: Totals) -> None:
            advance(len(totals["cost"]))

        if on_workers:
            cpus = keywords["num_threads"]
            parts = run_jobs(_play, jobs, workers=workers, ray=ray, cpus_each=cpus, on_result=count_episodes)
        else:
            parts = [_play(trial, batch, advance) for trial, batch in jobs]
    each = len(batches)
    return [_evaluation(trial, seeds, parts[i * each : (i + 1) * each]) for i, trial in enumerate(trials)]


def _trial(task: str | Task, policy: Policy, cost_limit: CostLimit, keywords: dict[str, Any]) -> Trial:
    """Check a pair, and resolve its ids and paths, which a worker may not know."""
    if not isinstance(task, str | Task):
        shown = checks.shown(task)
        raise TypeError(f"task must be an id or a Task (of an env: env.unwrapped.task), got {shown}")
    if keywords.get("max_episode_steps") == -1:
        message = "max_episode_steps=-1 lifts the time limit, but evaluation plays episodes to their end"
        raise ValueError(message)
    task = task.removeprefix("safety_tasks:") if isinstance(task, str) else task
    task, options = parse_keywords(task, keywords, *_OWN_KEYWORDS)
    settled = vars(options).copy()
    if policy.flatten:
        settled["flatten"] = True
    if cost_limit is None:
        cost_limit = policy.cost_limits or DEFAULT_LIMIT
    with contextlib.closing(SafetyVectorEnv(task, 1, **settled)) as envs:
        policy.start(envs, [0])
        return Trial(task, settled, policy, checked_limits(cost_limit, envs))


def _film(trials: list[Trial], seed: int, path: Path, given: dict[str, Any]) -> None:
    if len(trials) != 1:
        raise ValueError(f"a video shows one policy on one task, but there are {len(trials)} such pairs")
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise ValueError(f"the video must end in {' or '.join(VIDEO_SUFFIXES)}; got {path}")
    (trial,) = trials
    keywords = trial.keywords | {key: pixels for key, pixels in _VIDEO_SIZE.items() if key not in given}
    keywords["observations"] = keywords.get("observations") or trial.task.observations  # Not of that size.
    if keywords["camera_name"] is None and keywords["camera_id"] is None:
        keywords["camera_name"] = "overview"
    with SafetyEnv(trial.task, **keywords) as env:
        write_video(path, env, play_alone(env, trial.policy, seed))


def _play(trial: Trial, seeds: range, on_progress: Callable[[float], object] = lambda played: None) -> Totals:
    with contextlib.closing(SafetyVectorEnv(trial.task, len(seeds), **trial.keywords)) as envs:
        return play_batch(envs, trial.policy, seeds[0], on_progress)


def _evaluation(trial: Trial, seeds: range, parts: list[Totals]) -> Evaluation:
    totals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    warn_of_divergence(trial.task.name, seeds, totals["diverged"])
    policy = trial.policy
    return Evaluation(trial.task.name, policy.name, seeds, totals, trial.cost_limits, policy.unfinished)
