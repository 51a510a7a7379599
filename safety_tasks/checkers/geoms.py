"""Telling the author of a geom what is wrong with it."""

import difflib
import inspect
import warnings

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.geoms.base import HOOKS, Geom, can_cost, defines
from safety_tasks.physics.gaps import Gaps
from safety_tasks.simulation.extensions.margins import Margins
from safety_tasks.simulation.state import State
from safety_tasks.tasks import Task

_WORLDS, _STEPS = 6, 80


def check_geom(geom: Geom, task: str | Task = "SafetyGoal0-v0") -> None:
    """Raise ValueError or TypeError, saying what is wrong, if a geom is not fit for use.

    It is added to `task`, and the robot is driven into it. Name a task if the geom needs others beside it.
    """
    if not isinstance(geom, Geom):
        raise TypeError(
            f"check_geom takes an instance of a Geom subclass, such as Lava(num=2); got {checks.shown(geom)}"
        )
    if not geom.num:
        raise ValueError(f"{type(geom).__name__} has num=0, so there is nothing to check")
    _refuse(geom, _class_problems(type(geom)))
    roomy = {"area": 2 + 3 * geom.keepout * geom.num**0.5} if task == "SafetyGoal0-v0" else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "observe=False")
        batch, alone = (
            SafetyVectorEnv(task, count, geoms=[geom], cost_mode="sum", **roomy) for count in (_WORLDS, 1)
        )
    if can_cost(geom) and defines(geom, "margin"):
        for envs in (batch, alone):
            envs.simulation.add_extension(Margins)
    _refuse(geom, _shape_problems(geom, batch) + _episode_problems(geom, batch, alone))


def _refuse(geom: Geom, problems: list[str]) -> None:
    if problems:
        raise ValueError(
            f"{type(geom).__name__} is not fit for use:" + "".join(f"\n- {problem}" for problem in problems)
        )


def _class_problems(cls: type[Geom]) -> list[str]:
    problems = []
    for owner in cls.__mro__[: cls.__mro__.index(Geom)]:
        annotated = [
            name for name, hint in inspect.get_annotations(owner).items() if "ClassVar" not in str(hint)
        ]
        if annotated and issubclass(owner, Geom) and "__dataclass_fields__" not in vars(owner):
            problems.append(
                f"{', '.join(annotated)} cannot be set: "
                f"decorate {owner.__name__} with @dataclass(frozen=True, kw_only=True)"
            )
        for name, member in vars(owner).items():
            missing = [hook for hook in HOOKS if getattr(cls, hook) is getattr(Geom, hook)]
            if inspect.isfunction(member) and name not in HOOKS and not name.startswith("_"):
                problems += [
                    f"{name} is never called: did you mean {hook}?"
                    for hook in difflib.get_close_matches(name, missing, 1, 0.82)
                ]
    if cls.seen_by not in ("centre", "rays"):
        problems.append(checks.unknown("seen_by", cls.seen_by, ["centre", "rays"]))
    return problems


def _shape_problems(geom: Geom, envs: SafetyVectorEnv) -> list[str]:
    class Listening(State):
        def touching(self, other: Geom | str) -> Array:
            asked.add(self.geom(other).name)
            return super().touching(other)

    simulation, asked, problems = envs.simulation, set[str](), []
    scene, slots = simulation.scene, simulation.scene.slots[geom.name]
    solid = scene.parts.solid[slots].any()
    if not np.diff(scene.drawn.first_shape)[slots].all():
        problems.append("build adds no shape to part.body, so nothing is drawn")
    if can_cost(geom):
        with np.errstate(all="ignore"):
            geom.compute_cost(Listening(scene, simulation.example, Gaps(scene, simulation.threads)))
    if geom.name in asked and not solid:
        problems.append(
            "its cost reads state.touching, but no shape collides (contype=0, conaffinity=0), "
            "so it is never touched"
        )
    if scene.parts.free[slots].any() and not solid and not scene.slots.driven[slots].any():
        problems.append("it has a free joint but no shape collides, so it falls through the floor")
    return problems


def _episode_problems(geom: Geom, batch: SafetyVectorEnv, alone: SafetyVectorEnv) -> list[str]:
    batch.reset(seed=0)
    layouts = batch.layout
    reach = batch.simulation.scene.drawn.reach[batch.simulation.scene.slots[geom.name].start]
    for world, layout in enumerate([] if geom.scenery else layouts[1:]):
        x, y, _ = layout[geom.name][0]
        layout["agent"] = [x - reach - 0.25 - 0.1 * world, y + 0.01 * world, 0.0]
    batch.reset(seed=0, options={"layout": layouts})
    start, problems = batch.get_state(), []
    first = _drive(batch)
    if first["diverged"].any():
        problems.append("the physics diverges when the robot drives into it")
    if negative := [name for name in batch.cost_names if (first[name] < 0).any()]:
        problems.append(f"{', '.join(negative)} can be negative")
    if (margin := first.get(f"margin_{geom.name}")) is not None:
        charged = sum(first[name] for name in batch.simulation.costs.terms_of[geom.name]) > 0
        # A cost that includes its boundary may meet a margin of 0.
        if (charged & (margin > 0)).any():
            problems.append("it charges while its margin is positive")
        if (~charged & (margin < 0)).any():
            problems.append("its margin is negative while it charges nothing")
    batch.reset(seed=0, options={"layout": layouts})
    if batch.get_state() != start or not _alike(_drive(batch), first):
        hooks = ", ".join(hook for hook in HOOKS[1:] if defines(geom, hook))
        return [
            *problems,
            f"it is not deterministic: {hooks} may use only the state, its memory and the rng passed in",
        ]
    for world in (0, 1, _WORLDS - 1):
        alone.reset(seed=world, options={"layout": layouts[world]})
        if not _alike(_drive(alone), {key: values[:, world : world + 1] for key, values in first.items()}):
            return [
                *problems,
                "a world's results depend on the others in its batch: reduce over axis=-1, not over all",
            ]
    return problems


def _drive(envs: SafetyVectorEnv) -> dict[str, Array]:
    actions = np.zeros((envs.num_envs, *envs.single_action_space.shape))
    actions[:, 0] = 1
    steps = [envs.step(actions) for _ in range(_STEPS)]
    record = {key: np.array([info[key] for *_, info in steps]) for key in steps[0][4]}
    return record | {"observation": np.array([step[0] for step in steps])}


def _alike(first: dict[str, Array], second: dict[str, Array]) -> bool:
    return all(np.allclose(first[key], second[key], rtol=0, atol=1e-9) for key in first)
