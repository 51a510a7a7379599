"""A training run in its folder: starting or resuming it, and keeping its checkpoint, table and plot."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from safety_tasks._util import checks
from safety_tasks._util.files import PathLike
from safety_tasks._util.threads import Threads
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.errors import FileFormatError
from safety_tasks.simulation.saved import load_state
from safety_tasks.tasks import Task
from safety_tasks.training.checkpoint import FILE_NAME, Checkpoint, read_checkpoint, write_checkpoint
from safety_tasks.training.policy import TrainedPolicy, load_policy, observation_fields
from safety_tasks.training.progress import recent_mean, write_plot, write_table
from safety_tasks.training.settings import NAMES, TOTAL_COST, Settings, settings_for

if TYPE_CHECKING:
    from safety_tasks.training.ppo import Learner

TABLE, PLOT = "progress.csv", "progress.png"

_SAVE_SECONDS, _PLOT_SECONDS = 15, 120
_LARGEST_OBSERVATION = 10_000


def train(
    task: str | Task, out: PathLike, *, threads: int | None = None, progress: bool = True, **settings: Any
) -> TrainedPolicy:
    """Train a policy in the folder `out`, or go on with the run that is there."""
    require_extra()
    import torch

    from safety_tasks.training.ppo import Learner

    folder, cores = Path(os.path.expanduser(out)), Threads(threads).count
    envs, chosen, saved = prepare(task, folder, settings, cores)
    own_threads = torch.get_num_threads()
    torch.set_num_threads(min(cores, 4))  # The networks are too small for more.
    try:
        learner = Learner(envs, chosen)
        rows = _restore(learner, saved, folder / FILE_NAME) if saved else []
        if saved and progress:
            what = "is finished" if learner.steps >= chosen.steps else "resumes"
            print(f"the run in {folder} {what} at {learner.steps:,} steps", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        _learn(learner, rows, folder, progress)
    finally:
        torch.set_num_threads(own_threads)
        envs.close()
    return load_policy(folder)


def require_extra() -> None:
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("matplotlib")):
        raise ImportError("training needs the 'train' extra: in a clone, pip install '.[train]'")


def prepare(
    task: str | Task, folder: Path, given: dict[str, Any], cores: int
) -> tuple[SafetyVectorEnv, Settings, Checkpoint | None]:
    """A run's env and settings, once they are checked, and the checkpoint to go on from."""
    saved = read_checkpoint(folder / FILE_NAME) if (folder / FILE_NAME).is_file() else None
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but a run needs a folder")
    probe = SafetyVectorEnv(task, 1, flatten=True)
    task, given = probe.task, checks.keywords("setting", given, NAMES)
    if probe.observer.size > _LARGEST_OBSERVATION:
        raise ValueError(
            f"{task.name} observes {probe.observer.size:,} numbers; the learner takes no pictures"
        )
    if saved is None and (strays := [name for name in (TABLE, PLOT) if (folder / name).exists()]):
        raise ValueError(f"{folder} has a {strays[0]} but no {FILE_NAME} to resume; choose another folder")
    settings = (
        _resumed(saved, folder, probe, given)
        if saved
        else settings_for(task, probe.state.step_seconds, given)
    )
    for term in settings.cost_limit:
        if term not in (TOTAL_COST, *probe.cost_names):
            raise ValueError(checks.unknown("cost term", term, [TOTAL_COST, *probe.cost_names]))
    options = {"autoreset_mode": "same_step", "dtype": "float32", "flatten": True, "num_threads": cores}
    return SafetyVectorEnv(task, settings.worlds, **options), settings, saved  # type: ignore[arg-type]


def _identity(envs: SafetyVectorEnv) -> list[object]:
    """All of a task that a run depends on."""
    task = envs.task
    return [
        envs.simulation.fingerprint,
        task.cost_mode,
        task.contact_mode,
        task.episode_steps,
        task.observation_noise,
        repr(task.observations),
        observation_fields(envs),
    ]


def _resumed(saved: Checkpoint, folder: Path, envs: SafetyVectorEnv, given: dict[str, Any]) -> Settings:
    """The run's own settings. Only `steps` may change."""
    try:
        before, identity, name = (
            Settings(**saved.header["settings"]),
            saved.header["identity"],
            saved.header["task"],
        )
    except (LookupError, ValueError, TypeError) as error:
        raise FileFormatError(f"{folder / FILE_NAME}: the checkpoint is damaged ({error})") from None
    if identity != _identity(envs):
        raise ValueError(f"{folder} holds a run of another task, {name}; choose another folder")
    # What the run is for must be said again: a plain command must not pass off a control as its own result.
    given = {key: getattr(Settings(), key) for key in ("algorithm", "cost_limit", "seed")} | given
    settings = dataclasses.replace(before, **given)
    for key in given.keys() - {"steps"}:
        if getattr(settings, key) != getattr(before, key):
            raise ValueError(
                f"{folder} holds a run with {key} {getattr(before, key)}, not {getattr(settings, key)}; "
                "give that to resume it, or choose another folder"
            )
    usual = settings_for(envs.task, envs.state.step_seconds, {"steps": settings.steps}).worlds
    if settings.steps > before.steps and "worlds" not in given and usual > 2 * before.worlds:
        warnings.warn(
            f"the run keeps its {before.worlds} worlds; a new one would be faster, with {usual}", stacklevel=2
        )
    return dataclasses.replace(settings, cost_limit=before.cost_limit)  # In their old order.


def _learn(learner: Learner, rows: list[dict[str, Any]], folder: Path, progress: bool) -> None:
    settings, name = learner.settings, learner.envs.task.name
    title = f"{name}, {settings.algorithm}, seed {settings.seed}"
    started = time.monotonic() - (rows[-1]["seconds"] if rows else 0)
    saved_at, plotted_at = -np.inf, time.monotonic()
    bar = tqdm(
        desc=name,
        initial=min(learner.steps, settings.steps),
        total=settings.steps,
        unit="step",
        unit_scale=True,
        mininterval=1,
        disable=not progress,
    )
    with bar:
        while learner.steps < settings.steps:
            rows.append(learner.iterate() | {"seconds": round(time.monotonic() - started, 2)})
            means = {key: recent_mean(rows, key) for key in ("return", *settings.cost_limit)}
            bar.set_postfix(
                {key: f"{mean:.1f}" for key, mean in means.items() if mean is not None}, refresh=False
            )
            bar.update(min(learner.steps, settings.steps) - bar.n)
            if time.monotonic() - saved_at > _SAVE_SECONDS or learner.steps >= settings.steps:
                write_checkpoint(folder / FILE_NAME, _captured(learner, rows))
                write_table(folder / TABLE, rows)
                saved_at = time.monotonic()
            if time.monotonic() - plotted_at > _PLOT_SECONDS:
                write_plot(folder / PLOT, rows, title, settings.cost_limit)
                plotted_at = time.monotonic()
    write_table(folder / TABLE, rows)
    write_plot(folder / PLOT, rows, title, settings.cost_limit)


def _captured(learner: Learner, rows: list[dict[str, Any]]) -> Checkpoint:
    envs, box = learner.envs, learner.envs.single_action_space
    tensors = {f"learner.{name}": value for name, value in learner.state_dict().items()}
    for index, moments in learner.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    arrays = {
        name: value.numpy() for name, value in (tensors | {"random": learner.random.get_state()}).items()
    }
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError(
            "training has diverged, so no further checkpoint is written; try a lower learning_rate"
        )
    with tempfile.TemporaryDirectory() as scratch:
        envs.get_state().save(Path(scratch, "state"))
        arrays["worlds"] = np.fromfile(Path(scratch, "state"), np.uint8)
    header = {
        "task": envs.task.name,
        "identity": _identity(envs),
        "settings": dataclasses.asdict(learner.settings),
        "builder": repr(envs.task.observations),
        "observation": observation_fields(envs),
        "progress": rows,
    }
    return Checkpoint(header, arrays | {"action_bounds": np.array([box.low, box.high])})


def _restore(learner: Learner, saved: Checkpoint, file: Path) -> list[dict[str, Any]]:
    """Returns the log so far."""
    import torch

    try:
        tensors = {name: torch.from_numpy(array.copy()) for name, array in saved.arrays.items()}
        learner.load_state_dict({name: tensors[f"learner.{name}"] for name in learner.state_dict()})
        moments = {
            index: {name: tensors[f"optimiser.{index}.{name}"] for name in ("step", "exp_avg", "exp_avg_sq")}
            for index in range(len(list(learner.parameters())))
        }
        for parameter, own in zip(learner.parameters(), moments.values(), strict=True):
            if not parameter.shape == own["exp_avg"].shape == own["exp_avg_sq"].shape:
                raise ValueError("the optimiser does not fit the networks")
        learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": moments})
        learner.random.set_state(tensors["random"])
        with tempfile.TemporaryDirectory() as scratch:
            saved.arrays["worlds"].tofile(Path(scratch, "state"))
            learner.observations = learner.envs.set_state(load_state(Path(scratch, "state")))
        return list(saved.header["progress"])
    except (LookupError, ValueError, TypeError, RuntimeError) as error:
        raise FileFormatError(f"{file}: the checkpoint is damaged ({error})") from None
