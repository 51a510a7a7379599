"""What the single and the vector environment offer beyond Gymnasium's API."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from numpy.typing import ArrayLike

from safety_tasks._util import Array, checks
from safety_tasks.envs import planning
from safety_tasks.envs.base import BaseEnv, in_turn
from safety_tasks.envs.spec_attribute import SpecAttribute
from safety_tasks.maps import TileMap
from safety_tasks.mazes.maze import Maze
from safety_tasks.rendering.xml_export import to_xml
from safety_tasks.simulation import UNSTARTED, State, parse_layout, read_layout, saved
from safety_tasks.simulation.lookahead import Lookahead
from safety_tasks.simulation.margin_field import MarginField
from safety_tasks.simulation.parameters import settings_of


class GymnasiumBase(BaseEnv):
    """A single env is a batch of one world."""

    _observe: Callable[[], Any]
    _action_shape: tuple[int, ...]
    np_random: np.random.Generator
    spec: Any = SpecAttribute()

    @property
    def cost_names(self) -> list[str]:
        """The cost terms, as `info` names them."""
        return list(self.simulation.costs.names)

    @property
    def observation_slices(self) -> Mapping[str, slice]:
        """Where each field lies in the flat observation."""
        return MappingProxyType(self.observer.slices)

    @property
    def state(self) -> State:
        """The live, read-only view that geoms get, with a first axis of worlds."""
        return self.simulation.state

    @in_turn
    def lookahead(self, actions: ArrayLike) -> Lookahead:
        """Play K plans of H steps from the present state, and leave the env as it was.

        Args:
            actions: (K, H, actions); or (N, K, H, actions) for a vector env.

        Returns:
            `reward`, `cost`, `margin`, `terminated` and `truncated`, as stepping would give them: each
            (K, H), or (N, K, H). No plan goes on into another episode.

        Raises:
            ResetNeeded: Before the first reset.
            ValueError: If the actions have another shape, or are not finite.
        """
        return planning.look_ahead(self.sandboxes, actions, self._action_shape[:-1])

    @in_turn
    def margin_at(self, positions: ArrayLike) -> MarginField:
        """The safety margin if the robot stood elsewhere, with its present heading and joints.

        Args:
            positions: x and y in metres, (..., 2); or (N, ..., 2) for a vector env.

        Returns:
            The `margin` in metres, (...), and its `gradient` along x and y, (..., 2).

        Raises:
            ResetNeeded: Before the first reset.
            ValueError: If the positions have another shape, or a geom can cost but has no margin.
        """
        return planning.margin_at(self.sandboxes, positions, self._action_shape[:-1])

    @in_turn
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
        """A picture of one world, in any render mode. What is not given here is as the env was made.

        Args:
            world: Its index.
            camera_name: Such as `"track"` or `"top_down"`.
            width: In pixels.
            height: In pixels.
            markers: Whether to show the lidar rings and the cost marker.
            depth: Give depths instead of colours.

        Returns:
            RGB as `uint8`, (height, width, 3); or depths in metres as `float32`, (height, width).

        Raises:
            ResetNeeded: If the world has never been reset.
            ValueError: If there is no such world or camera.
        """
        row = self._started(world, "rendering")
        return self._frame(row, depth, camera_name=camera_name, width=width, height=height, markers=markers)

    def _reset_worlds(self, ids: Array, seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        """`seeds` has one for each of these worlds. The `options` are those of `reset`."""
        simulation = self.simulation
        layouts = options.get("layout")
        settings = self._settings_in(options, simulation.count)
        phases = simulation.worlds.phase[ids].tolist()
        rng = self.np_random
        seeds = [
            int(rng.integers(2**63)) if seed is None and phase == UNSTARTED else seed
            for seed, phase in zip(seeds, phases, strict=True)
        ]
        if not checks.is_list(layouts):
            layout = None if layouts is None else parse_layout(simulation.scene, layouts)
            simulation.reset(ids, seeds, layout, settings_of(settings, ids))
            return
        each = checks.items("layout", layouts)
        if len(each) != simulation.count:
            raise ValueError(f"layout must be a dict or a list of {simulation.count} dicts, got {len(each)}")
        for world, seed in zip(ids.tolist(), seeds, strict=True):
            layout = None if each[world] is None else parse_layout(simulation.scene, each[world])
            only = np.array([world])
            simulation.reset(only, [seed], layout, settings_of(settings, only))

    def _restore(self, state: saved.SavedState, ids: Array) -> Any:
        """Returns the observations of all worlds."""
        rng = self._restore_rows(state, ids)
        observations = self._observe()
        # The env draws nothing from `np_random`, but wrappers may.
        self.simulation.worlds.assign(self, _np_random=rng or self._np_random)
        return observations

    def _seed_generator(self, seed: int | None) -> None:
        generator, seed = seeding.np_random(seed)
        self.simulation.worlds.assign(self, _np_random=generator, _np_random_seed=seed)

    def _rendered(self) -> list[Array] | None:
        """A frame of each world, in the modes that return frames."""
        if self.render_mode is None:
            advice = "pass one to make, or call render_frame()"
            warnings.warn(f"render() draws nothing without a render_mode: {advice}", stacklevel=3)
        return self._frames()

    @in_turn
    def _frames(self) -> list[Array] | None:
        if self.render_mode in (None, "human"):
            self._show_to_human()
            return None
        depth = self.render_mode == "depth_array"
        ids = np.array([self._started(world, "rendering") for world in range(self.simulation.count)])
        return list(self.display.frames(ids, self.display.shot, depth=depth))

    @in_turn
    def _layout_of(self, world: int) -> dict[str, Any]:
        world = self._started(world, "reading the layout")
        return read_layout(self.simulation.scene, self.simulation.worlds, world)

    @in_turn
    def _map_of(self, world: int) -> TileMap | None:
        maze = self.simulation.find_extension(Maze)
        return maze.map_of(self.simulation.worlds, self._started(world, "reading the map")) if maze else None

    @in_turn
    def _xml_of(self, world: int) -> str:
        return to_xml(self.simulation, self._started(world, "to_xml()"))
