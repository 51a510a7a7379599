"""Where things stand at the start of an episode, and where new goals go."""

from safety_tasks._util import Array, Threads
from safety_tasks.scene import Sampler
from safety_tasks.simulation.worlds import Worlds

_WORLDS_WORTH_A_THREAD = 8


class Placement:
    """Places things anywhere in the sampler's area."""

    def __init__(self, sampler: Sampler, threads: Threads) -> None:
        self.sampler = sampler
        self.threads = threads

    def draw_layouts(self, worlds: Worlds, given: Array) -> None:
        """Draw every anchor. `given` has a row of x, y and yaw for each slot, with NaN for what is free."""
        bodies = worlds.bodies

        def draw(start: int, stop: int) -> None:
            anchors, table = bodies.anchor[start:stop], bodies.parameters[start:stop]
            self.sampler.draw_layouts(worlds.twister[start:stop], anchors, given, table=table)

        self.threads.spread(draw, len(worlds), _WORLDS_WORTH_A_THREAD)

    def draw_again(self, worlds: Worlds, slot: int) -> Array:
        """A new x and y for one slot, clear of where all else is now, (N, 2). NaN where there is no room."""
        bodies = worlds.bodies
        return self.sampler.draw_again(worlds.twister, bodies.position, slot, table=bodies.parameters)
