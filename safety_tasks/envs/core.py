"""What the single and the vector environment share."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from safety_tasks import _checks
from safety_tasks._arrays import Array
from safety_tasks.envs.options import Options
from safety_tasks.observations.observer import Observer
from safety_tasks.simulation import export, saved
from safety_tasks.simulation.costs import warn_of_surprises
from safety_tasks.simulation.layout import GivenLayout, parse_layout, read_layout
from safety_tasks.simulation.outcome import Outcome
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.state import State
from safety_tasks.simulation.threads import Threads
from safety_tasks.simulation.worlds import UNSTARTED
from safety_tasks.tasks.task import Task


class Core:
    """A simulation and its observer. It is pickled as its recipe and its state, and compiled anew."""

    def __init__(self, task: Task, count: int, options: Options) -> None:
        self.task, self.options = task, options
        self._threads = Threads(options.num_threads)
        self.simulation = Simulation(task, count, options.physics, self._threads)
        self.worlds = self.simulation.worlds
        self.observer = Observer(self.simulation, self._threads, options.dtype)
        low, high = self.simulation.scene.control_range.T
        self.action_space = spaces.Box(low, high, dtype=np.float64)
        self.cost_keys = ("cost", *self.simulation.costs.names)
        self._fingerprint = saved.task_fingerprint(task)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self.options, self.get_state(), self.simulation.episode_steps

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        task, options, state, episode_steps = pickled
        Core.__init__(self, task, len(state), options)
        self.simulation.episode_steps = episode_steps
        self.set_state(state, np.arange(len(state)))

    def parse_layouts(self, layouts: object, ids: Array) -> list[GivenLayout]:
        """No layout, one for all, or those of these worlds from a list with one for each world."""
        scene = self.simulation.scene
        if not _checks.is_list(layouts):
            return [] if layouts is None else [parse_layout(scene, layouts)]
        each = _checks.items("layout", layouts)
        if len(each) != len(self.worlds):
            raise ValueError(
                f"layout must be a dict, or a list of {len(self.worlds)} dicts; got {len(each)} items"
            )
        return [parse_layout(scene, {} if each[world] is None else each[world]) for world in ids]

    def reset(
        self,
        ids: Array,
        seeds: Sequence[int | None],
        layouts: Sequence[GivenLayout],
        rng: np.random.Generator,
    ) -> None:
        """A world that has never had a seed takes one from `rng`."""
        phases = self.worlds.phase[ids].tolist()
        seeds = [
            int(rng.integers(2**63)) if seed is None and phase == UNSTARTED else seed
            for seed, phase in zip(seeds, phases, strict=True)
        ]
        self.simulation.reset(ids, seeds, layouts)

    def blank_outcome(self) -> Outcome:
        return Outcome.blank(len(self.simulation.costs.names), len(self.worlds))

    def get_state(self) -> SavedState:
        return saved.capture(self.task, self._fingerprint, self.worlds)

    def set_state(self, state: SavedState, ids: Array) -> None:
        saved.restore(state, self.task, self._fingerprint, self.worlds, ids)

    def started(self, world: object, wanted: str) -> int:
        """The checked index of a world that has been reset."""
        index = _checks.count("world", world, maximum=len(self.worlds) - 1)
        if self.worlds.phase[index] == UNSTARTED:
            raise ResetNeeded(f"call reset() before {wanted}")
        return index

    def layout(self, world: int) -> dict[str, Any]:
        return read_layout(self.simulation.scene, self.worlds, self.started(world, "reading the layout"))

    def to_xml(self, world: int) -> str:
        simulation = self.simulation
        return export.to_xml(
            simulation.scene, simulation.motion, self.worlds.bodies, self.started(world, "to_xml()")
        )

    def close(self) -> None:
        self.simulation.physics.release()
        self._threads.release()


class SharedFace:
    """The attributes that both environments offer beyond Gymnasium's."""

    _core: Core

    def _start(self, task: Task, count: int, options: Options) -> None:
        self._core = Core(task, count, options)
        warn_of_surprises(task)

    @property
    def task(self) -> Task:
        """The task, as the keywords of `make` left it."""
        return self._core.task

    @property
    def cost_names(self) -> list[str]:
        """The cost terms, as `info` names them."""
        return list(self._core.simulation.costs.names)

    @property
    def observation_slices(self) -> Mapping[str, slice]:
        """Where each field lies in the flat observation."""
        return MappingProxyType(self._core.observer.slices)

    @property
    def state(self) -> State:
        """The live, read-only view that geoms get, with a first axis of worlds."""
        return self._core.simulation.state

    def get_state(self) -> SavedState:
        """A copy of everything that the future depends on."""
        return self._core.get_state()


def reset_options(options: object, *valid: str) -> dict[str, Any]:
    return (
        {}
        if options is None
        else _checks.keywords("reset option", _checks.mapping("options", options), valid)
    )
