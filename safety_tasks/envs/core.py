"""What the single and the vector environment share."""

import dataclasses
import functools
import warnings
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import Threads
from safety_tasks.envs.options import Options
from safety_tasks.maps.tile_map import TileMap
from safety_tasks.maps.tiles import MAX_TILES
from safety_tasks.observations.observer import Observer
from safety_tasks.observations.view import Tools
from safety_tasks.rendering.look import dressed
from safety_tasks.rendering.map_boxes import map_boxes
from safety_tasks.rendering.markers import NO_MARKERS, Markers
from safety_tasks.rendering.pictures import Pictures
from safety_tasks.rendering.shot import RENDER_MODES, Shot
from safety_tasks.simulation import export, saved
from safety_tasks.simulation.costs import warn_of_surprises
from safety_tasks.simulation.layout import GivenLayout, parse_layout, read_layout
from safety_tasks.simulation.outcome import COST, DIVERGED, GOAL_MET, Outcome
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.state import State
from safety_tasks.simulation.state_file import revived_generator
from safety_tasks.simulation.worlds import UNSTARTED
from safety_tasks.tasks.task import Task


class Core:
    """A simulation and its observer. It is pickled as its recipe and its state, and compiled anew."""

    def __init__(self, task: Task, count: int, options: Options, team: tuple[str, ...] = ()) -> None:
        """With a `team`, the `count` worlds are one world as each of these agents sees it."""
        self.task, self.options, self._team = task, options, team
        self._threads, self.shot, episode_steps = (
            Threads(options.num_threads),
            options.shot(),
            options.episode_steps(task),
        )
        self.simulation = Simulation(task, count, options.physics, self._threads, team=bool(team))
        self.simulation.episode_steps, self.worlds = episode_steps, self.simulation.worlds
        self.pictures = Pictures(self.simulation.scene, self.simulation.motion)
        tools = Tools(self._threads, self.pictures)
        self.observer = Observer(self.simulation, tools, options.dtype, flatten=options.flatten, team=team)
        limits = self.simulation.scene.control_range
        # The benchmark's bounds went through single precision.
        low, high = (
            limits.astype(np.float32).astype(np.float64) if isinstance(task.robot, str) else limits
        ).T
        self.action_space = spaces.Box(low, high, dtype=np.float64)
        self.cost_keys = ("cost", *self.simulation.costs.names)
        self._fingerprint = saved.task_fingerprint(task)
        if options.margins:
            self.request_margins()

    def request_margins(self) -> None:
        if self._team:
            raise ValueError("margins are for one robot in a world, not for several")
        self.simulation.request_margins()
        self.options = dataclasses.replace(self.options, margins=True)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self.options, self._team, self.get_state(), self.simulation.episode_steps

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        task, options, team, state, episode_steps = pickled
        Core.__init__(self, task, len(state), options, team)
        self.simulation.episode_steps = episode_steps
        self.set_state(state, np.arange(len(state)))

    def parse_layouts(self, layouts: object, ids: Array) -> list[GivenLayout]:
        """No layout, one for all, or those of these worlds from a list with one for each world."""
        scene = self.simulation.scene
        if not checks.is_list(layouts):
            return [] if layouts is None else [parse_layout(scene, layouts)]
        each = checks.items("layout", layouts)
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

    def info(self, outcome: Outcome, world: int) -> dict[str, Any]:
        # NumPy's floats, because TorchRL's info reader refuses Python's.
        values, flags = outcome
        info = {key: values[row, world] for row, key in enumerate(self.cost_keys, COST)}
        info["goal_met"], info["diverged"] = flags.item(GOAL_MET, world), flags.item(DIVERGED, world)
        for key, extra in self.further_info(outcome).items():
            info[key] = extra[world] if extra.dtype == float else extra.item(world)
        return info

    def further_info(self, outcome: Outcome) -> dict[str, Array]:
        """What a map, obstacles and margins add to `info`. The arrays may be live."""
        simulation, info = self.simulation, dict[str, Array]()
        if simulation.mazes:
            info.update(
                is_success=outcome.flags[GOAL_MET], subgoals_reached=simulation.state.road.subgoals_reached
            )
        if simulation.obstacles:
            info["flat_tire"] = self.worlds.arrays["obstacles.flat_tire"]
        if simulation.margins:
            info.update(zip(simulation.margins.keys, simulation.margins.table, strict=True))
        return info

    def get_state(self) -> SavedState:
        return saved.capture(self.task, self._fingerprint, self.worlds)

    def set_state(self, state: SavedState, ids: Array) -> None:
        saved.restore(state, self.task, self._fingerprint, self.worlds, ids)

    def started(self, world: object, wanted: str) -> int:
        """The checked index of a world that has been reset."""
        index = checks.count("world", world, maximum=len(self.worlds) - 1)
        if not self.worlds.started(index):
            raise ResetNeeded(f"call reset() before {wanted}")
        return index

    def layout(self, world: int) -> dict[str, Any]:
        return read_layout(self.simulation.scene, self.worlds, self.started(world, "reading the layout"))

    def to_xml(self, world: int) -> str:
        scene, world = self.simulation.scene, self.started(world, "to_xml()")
        boxes = map_boxes(scene, self.worlds.part(world), MAX_TILES)
        return export.to_xml(scene, dressed(scene), self.simulation.motion, self.worlds.bodies, world, boxes)

    def map(self, world: int) -> TileMap | None:
        mazes = self.simulation.mazes
        return mazes.map_of(self.worlds, self.started(world, "reading the map")) if mazes else None

    def frame(self, world: object, shot: Shot, *, depth: bool) -> Array:
        index = self.started(world, "rendering")
        if self.pictures.from_above(shot):
            shot = dataclasses.replace(shot, camera_name="top_down")
        return self.pictures.take(
            self.worlds.part(index), shot, NO_MARKERS if depth else self._balls(index, shot), depth=depth
        )

    def show_to_human(self) -> None:
        if self.options.render_mode == "human":
            self.pictures.show(
                self.worlds.part(self.started(0, "rendering")), self.shot, self._balls(0, self.shot)
            )

    @functools.cached_property
    def _markers(self) -> Markers:
        return Markers(self.simulation.scene, self.observer.slices)

    def _balls(self, world: int, shot: Shot) -> Array:
        if not shot.markers or shot.camera_name == "vision":  # The robot's own camera would sit among them.
            return NO_MARKERS
        observation = self.observer.observe(np.array([world]))[0] if self._markers.rings else np.zeros(0)
        return self._markers.balls(self.worlds, world, observation, from_above=shot.camera_name == "top_down")

    def close(self) -> None:
        self.simulation.physics.release()
        self.simulation.scene.release()
        self._threads.release()
        self.pictures.close()


class SharedFace:
    """The attributes that both environments offer beyond Gymnasium's."""

    _core: Core
    _np_random: np.random.Generator | None
    metadata: dict[str, Any]
    render_mode: str | None

    def _start(self, task: Task, count: int, options: Options) -> None:
        self._core = Core(task, count, options)
        self.render_mode = options.render_mode
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": round(1 / self.state.step_seconds)}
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
        generator = None if self._np_random is None else self._np_random.bit_generator.state
        return dataclasses.replace(self._core.get_state(), _generator=generator)

    def render_frame(
        self,
        world: int = 0,
        *,
        camera_name: str | None = None,
        width: int | None = None,
        height: int | None = None,
        markers: bool | None = None,
        depth: bool = False,
    ) -> Array:
        """A picture of one world, in any render mode. What is not given here is as the env was made."""
        given: dict[str, Any] = {
            "camera_name": camera_name,
            "width": width,
            "height": height,
            "markers": markers,
        }
        shot = dataclasses.replace(
            self._core.shot, **{key: value for key, value in given.items() if value is not None}
        )
        return self._core.frame(world, shot, depth=checks.flag("depth", depth))

    def _rendered(self) -> list[Array] | None:
        """A frame of each world, in the modes that return frames."""
        if self.render_mode is None:
            warnings.warn(
                "render() draws nothing without a render_mode: pass one to make, or call render_frame()",
                stacklevel=3,
            )
        if self.render_mode in (None, "human"):
            self._core.show_to_human()
            return None
        return [
            self.render_frame(world, depth=self.render_mode == "depth_array")
            for world in range(len(self._core.worlds))
        ]

    def _restore(self, state: SavedState, ids: Array) -> None:
        self._core.set_state(state, ids)
        if state._generator is not None:  # The env draws nothing from `np_random`, but wrappers may.
            self._np_random = revived_generator(state._generator)


def reset_options(options: object, *valid: str) -> dict[str, Any]:
    return (
        {} if options is None else checks.keywords("reset option", checks.mapping("options", options), valid)
    )
