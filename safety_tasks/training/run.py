"""A training run in its folder: starting or resuming it, and keeping its checkpoint, table and plot."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import filelock
import numpy as np
from tqdm import tqdm

from safety_tasks._util import PathLike, Threads, checks
from safety_tasks._util.files import locked, scratch_path
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.simulation import load_state
from safety_tasks.tasks import Task
from safety_tasks.tasks.builders import argument_digests, find_builder
from safety_tasks.training import checkpoint
from safety_tasks.training.checkpoint import FILE_NAME, Checkpoint
from safety_tasks.training.policy import TrainedPolicy, changed_arguments, load_policy, observation_fields
from safety_tasks.training.progress import recent_mean, write_plot, write_table
from safety_tasks.training.settings import NAMES, Settings, checked_limits, settings_for

if TYPE_CHECKING:
    from safety_tasks.training.ppo import Learner

TABLE = "progress.csv"
PLOT = "progress.png"

_LOCK = ".lock"
_LOCK_SECONDS = 1  # Long enough for another command's check of the folder, or for a killed worker to go.
_SAVE_SECONDS = 15
_PLOT_SECONDS = 120
_LARGEST_OBSERVATION = 10_000
_ENV_OPTIONS: dict[str, Any] = {"autoreset_mode": "same_step", "dtype": "float32", "flatten": True}


class RunPlan(NamedTuple):
    """A run that has been checked."""

    task: Task
    settings: Settings
    saved: Checkpoint | None
    """The checkpoint to go on from."""


def train(
    task: str | Task, out: PathLike, *, threads: int | None = None, progress: bool = True, **settings: Any
) -> TrainedPolicy:
    """Train a policy with PPO-Lagrangian, or go on with the run that is in the folder.

    Args:
        task: An id or a `Task`.
        out: The run's folder. It gets `checkpoint.npz`, `progress.csv` and `progress.png`.
        threads: The number of cores to use. By default all.
        progress: Whether to draw a bar on stderr.
        **settings: Fields of `safety_tasks.training.settings.Settings`, such as `steps`, `seed`, `algorithm`
            and `cost_limit`. Of a run that is resumed, only `steps` may change.

    Returns:
        The policy at the end of the run.

    Raises:
        ImportError: Without the `train` extra.
        ValueError: If a setting is unknown or out of range, the folder holds another run or is in use
            by one, or training diverges.
        FileFormatError: If the folder's checkpoint is damaged.
    """
    require_extra()
    folder = Path(os.path.expanduser(out))
    cores = Threads(threads).count
    if not folder.is_dir():
        _plan(task, folder, settings)  # So that a mistake leaves no folder.
        folder.mkdir(parents=True, exist_ok=True)
    with _only_run_in(folder):
        _run(_plan(task, folder, settings), folder, cores, progress)
        return load_policy(folder)


@contextlib.contextmanager
def _only_run_in(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / _LOCK, _LOCK_SECONDS))
        except filelock.Timeout:
            advice = "wait for it to end, or choose another folder"
            raise ValueError(f"{folder} is in use by another training run; {advice}") from None
        yield


def _run(plan: RunPlan, folder: Path, cores: int, progress: bool) -> None:
    import torch

    from safety_tasks.training.ppo import Learner

    envs = SafetyVectorEnv(plan.task, plan.settings.worlds, num_threads=cores, **_ENV_OPTIONS)
    own_threads = torch.get_num_threads()
    torch.set_num_threads(min(cores, 4))  # The networks are too small for more.
    try:
        learner = Learner(envs, plan.settings)
        rows = _restore(learner, plan.saved, folder / FILE_NAME) if plan.saved else []
        if plan.saved and progress:
            what = "stays unfinished" if plan.saved.unfinished else "is finished"
            if learner.steps < plan.settings.steps:
                what = "resumes"
            print(f"the run in {folder} {what} at {learner.steps:,} steps", file=sys.stderr)
        _learn(learner, rows, folder, progress)
    finally:
        torch.set_num_threads(own_threads)
        envs.close()


def require_extra() -> None:
    """Raise ImportError unless the packages of the `train` extra are installed."""
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("matplotlib")):
        raise ImportError("training needs the 'train' extra: in a clone, pip install '.[train]'")


def check_run(task: str | Task, folder: Path, given: dict[str, Any]) -> Task:
    """Raise whatever `train` would raise before it starts, and return the task that it would train on."""
    if (folder / _LOCK).exists():
        with _only_run_in(folder):
            pass
    return _plan(task, folder, given).task


def _plan(task: str | Task, folder: Path, given: dict[str, Any]) -> RunPlan:
    """Check the task and the given settings, against each other and against what the folder holds."""
    saved = checkpoint.read_checkpoint(folder / FILE_NAME) if (folder / FILE_NAME).is_file() else None
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but a run needs a folder")
    probe = SafetyVectorEnv(task, 1, flatten=True)
    given = checks.keywords("setting", given, NAMES)
    size = probe.observer.size
    if size > _LARGEST_OBSERVATION:
        raise ValueError(f"{probe.task.name} observes {size:,} numbers; the learner takes no pictures")
    if saved:
        settings = _resumed(saved, folder, probe, given)
    else:
        for name in (TABLE, PLOT):
            if (folder / name).exists():
                raise ValueError(f"{folder} has a {name} but no {FILE_NAME} to resume; choose another folder")
        settings = settings_for(probe.task, probe.state.step_seconds, given)
    checked_limits(settings.cost_limit, probe)
    return RunPlan(probe.task, settings, saved)


def _identity(envs: SafetyVectorEnv) -> list[object]:
    """All of a task that a run depends on."""
    task = envs.task
    scoring = [task.cost_mode, task.contact_mode, task.episode_steps]
    observing = [task.observation_noise, repr(task.observations), observation_fields(envs)]
    return [envs.simulation.fingerprint, *scoring, *observing]


def _resumed(saved: Checkpoint, folder: Path, envs: SafetyVectorEnv, given: dict[str, Any]) -> Settings:
    """The run's own settings. Only `steps` may change."""
    with checkpoint.reporting_damage(folder / FILE_NAME):
        before = Settings(**saved.header["settings"])
        identity = saved.header["identity"]
        name = saved.header["task"]
        changed = changed_arguments(saved.header.get("builder_arguments"), envs)
    if identity != _identity(envs):
        raise ValueError(f"{folder} holds a run of another task, {name}; choose another folder")
    if changed:
        what = f"a run whose observation builder has another {changed}"
        raise ValueError(f"{folder} holds {what}; choose another folder")
    # Omitted, these mean their defaults, so that a plain command cannot resume, say, a run without limits.
    given = {key: getattr(Settings(), key) for key in ("algorithm", "cost_limit", "seed")} | given
    settings = dataclasses.replace(before, **given)
    for key in given.keys() - {"steps"}:
        old, new = getattr(before, key), getattr(settings, key)
        if new != old:
            advice = "give that to resume it, or choose another folder"
            raise ValueError(f"{folder} holds a run with {key} {old}, not {new}; {advice}")
    usual = settings_for(envs.task, envs.state.step_seconds, {"steps": settings.steps}).worlds
    if settings.steps > before.steps and "worlds" not in given and usual > 2 * before.worlds:
        message = f"the run keeps its {before.worlds} worlds; a new one would be faster, with {usual}"
        warnings.warn(message, stacklevel=2)
    return dataclasses.replace(settings, cost_limit=before.cost_limit)  # In the critic's order.


def _learn(learner: Learner, rows: list[dict[str, Any]], folder: Path, progress: bool) -> None:
    settings = learner.settings
    name = learner.envs.task.name
    title = f"{name}, {settings.algorithm}, seed {settings.seed}"
    started = time.monotonic() - (rows[-1]["seconds"] if rows else 0)
    saved_at = -np.inf
    plotted_at = time.monotonic()
    done = min(learner.steps, settings.steps)
    style: dict[str, Any] = {"unit": "step", "unit_scale": True, "mininterval": 1}
    with tqdm(desc=name, initial=done, total=settings.steps, disable=not progress, **style) as bar:
        while learner.steps < settings.steps:
            rows.append(learner.iterate() | {"seconds": round(time.monotonic() - started, 2)})
            means = {key: recent_mean(rows, key) for key in ("return", *settings.cost_limit)}
            shown = {key: f"{mean:.1f}" for key, mean in means.items() if mean is not None}
            bar.set_postfix(shown, refresh=False)
            bar.update(min(learner.steps, settings.steps) - bar.n)
            if learner.steps >= settings.steps:
                checkpoint.write_checkpoint(folder / FILE_NAME, _checkpoint_of(learner, rows, folder))
            elif time.monotonic() - saved_at > _SAVE_SECONDS:
                with _skipped_if_held_open():
                    checkpoint.write_checkpoint(folder / FILE_NAME, _checkpoint_of(learner, rows, folder))
                    write_table(folder / TABLE, rows)
                saved_at = time.monotonic()
            if time.monotonic() - plotted_at > _PLOT_SECONDS:
                with _skipped_if_held_open():
                    write_plot(folder / PLOT, rows, title, settings.cost_limit)
                plotted_at = time.monotonic()
    write_table(folder / TABLE, rows)
    write_plot(folder / PLOT, rows, title, settings.cost_limit)


@contextlib.contextmanager
def _skipped_if_held_open() -> Iterator[None]:
    """Windows cannot replace a file that is open, say in a spreadsheet. That should not end a run midway."""
    try:
        yield
    except PermissionError as error:
        message = f"{error.filename} could not be updated ({error.strerror}); close it, if it is open"
        warnings.warn(message, stacklevel=1)


def _checkpoint_of(learner: Learner, rows: list[dict[str, Any]], folder: Path) -> Checkpoint:
    envs = learner.envs
    tensors = {f"learner.{name}": value for name, value in learner.state_dict().items()}
    for index, moments in learner.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    tensors["random"] = learner.random.get_state()
    arrays = {name: value.numpy() for name, value in tensors.items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        message = "training has diverged, so no further checkpoint is written; try a lower learning_rate"
        raise ValueError(message)
    with scratch_path(folder) as scratch:
        envs.get_state().save(scratch)
        arrays["worlds"] = np.fromfile(scratch, np.uint8)
    arrays["action_bounds"] = np.array([envs.single_action_space.low, envs.single_action_space.high])
    header = {
        "task": envs.task.name,
        "identity": _identity(envs),
        "settings": dataclasses.asdict(learner.settings),
        "builder": repr(envs.task.observations),
        "builder_arguments": argument_digests(find_builder(envs.task.observations)),
        "observation": observation_fields(envs),
        "progress": rows,
    }
    return Checkpoint(header, arrays)


def _restore(learner: Learner, saved: Checkpoint, file: Path) -> list[dict[str, Any]]:
    """Put the learner and its worlds back as they were saved, and return the log so far."""
    import torch

    with checkpoint.reporting_damage(file):
        tensors = {name: torch.from_numpy(array.copy()) for name, array in saved.arrays.items()}
        learner.load_state_dict({name: tensors[f"learner.{name}"] for name in learner.state_dict()})
        moments = {}
        for index, parameter in enumerate(learner.parameters()):
            own = {name: tensors[f"optimiser.{index}.{name}"] for name in ("step", "exp_avg", "exp_avg_sq")}
            if not parameter.shape == own["exp_avg"].shape == own["exp_avg_sq"].shape:
                raise ValueError("the optimiser does not fit the networks")
            moments[index] = own
        learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": moments})
        learner.random.set_state(tensors["random"])
        with scratch_path(file.parent) as scratch:
            scratch.write_bytes(saved.arrays["worlds"].tobytes())
            learner.observations = learner.envs.set_state(load_state(scratch))
        return list(saved.header["progress"])
