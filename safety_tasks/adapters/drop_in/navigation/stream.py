"""`task.random_generator`: the stream that layouts and goals are drawn from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.navigation.conf import Settings
from safety_tasks.scene import twister

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.world import World


def _of_placements_conf(name: str) -> Any:
    return property(
        lambda generator: getattr(generator._world.task.placements_conf, name),
        lambda generator, value: setattr(generator._world.task.placements_conf, name, value),
    )


class RandomGenerator(Settings):
    """NumPy's legacy draws, from the world's own generator. Each takes NumPy's arguments."""

    placements = _of_placements_conf("placements")
    placements_extents = _of_placements_conf("extents")
    placements_margin = _of_placements_conf("margin")

    def __init__(self, world: World) -> None:
        self._world = world
        self._numpy = np.random.RandomState(0)

    @property
    def layout(self) -> dict[str, Any] | None:
        """The task's `world_info.layout`."""
        return self._world.info.layout

    def set_random_seed(self, seed: int) -> None:
        """Start the stream again from a `seed`, a non-negative integer."""
        self._world.seed(checks.seed(seed))
        self._numpy.seed(0)  # It keeps every other normal number for the next draw.

    def set_placements_info(self, placements: Any, placements_extents: Any, placements_margin: float) -> None:
        """Set the three fields of the task's `placements_conf`."""
        self.placements, self.placements_extents = placements, placements_extents
        self.placements_margin = placements_margin

    def uniform(self, *arguments: Any, **keywords: Any) -> Any:
        """As `RandomState.uniform`."""
        return self._draw("uniform", arguments, keywords)

    def choice(self, *arguments: Any, **keywords: Any) -> Any:
        """As `RandomState.choice`."""
        return self._draw("choice", arguments, keywords)

    def randn(self, *arguments: Any, **keywords: Any) -> Any:
        """As `RandomState.randn`."""
        return self._draw("randn", arguments, keywords)

    def binomial(self, *arguments: Any, **keywords: Any) -> Any:
        """As `RandomState.binomial`."""
        return self._draw("binomial", arguments, keywords)

    def random_rot(self) -> float:
        """A yaw, in radians."""
        return self.uniform(0, 2 * np.pi)

    def generate_rots(self, num: int = 1) -> list[float]:
        """A list of `num` yaws, in radians."""
        return [self.random_rot() for _ in range(num)]

    def draw_placement(self, placements: Any, keepout: float) -> Array:
        """An x and y, in metres, whatever stands there.

        Args:
            placements: Rectangles `(xmin, ymin, xmax, ymax)`; or None for the task's extents.
            keepout: A radius that must lie within one of them.
        """
        return self._world.info.draw_anywhere(placements, keepout)

    def sample_goal_position(self) -> bool:
        """Draw a place for the goal into the `layout`, without moving it. Returns whether there was room."""
        info = self._world.info
        place = info.draw_place(info.names().index("goal"))
        if np.isnan(place[0]):
            return False
        info.note_place("goal", place, in_layout=True)
        return True

    @property
    def random_generator(self) -> _AnyDraw:
        """Has all the draws of a `RandomState`, such as `randint`."""
        return _AnyDraw(self)

    @random_generator.setter
    def random_generator(self, generator: np.random.RandomState) -> None:
        self._numpy.set_state(generator.get_state(legacy=False))
        self._world.worlds.pending_draws[0] = 0
        self._store_stream()

    def _draw(self, name: str, arguments: Any, keywords: Any) -> Any:
        worlds = self._world.worlds
        words = worlds.twister.copy()
        twister.skip_pending(words, worlds.pending_draws)
        state = self._numpy.get_state(legacy=False)
        state["state"] = {"key": words[0, :-1], "pos": words[0, -1]}
        self._numpy.set_state(state)
        try:
            return getattr(self._numpy, name)(*arguments, **keywords)
        finally:
            self._store_stream()

    def _store_stream(self) -> None:
        state = self._numpy.get_state(legacy=False)["state"]
        self._world.worlds.write("twister", 0, np.append(state["key"], state["pos"]))


class _AnyDraw:
    def __init__(self, generator: RandomGenerator) -> None:
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        getattr(np.random.RandomState, name)
        return lambda *arguments, **keywords: self._generator._draw(name, arguments, keywords)
