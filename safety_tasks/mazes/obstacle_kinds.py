"""The extension that puts a task's kinds of obstacle into its fingerprint and its observation."""

import warnings
from collections.abc import Sequence
from typing import Any

from safety_tasks._util import Array, checks
from safety_tasks.maps import RandomMapContext, TileMap, streams
from safety_tasks.maps.factory import TRAFFIC_LIGHT, Obstacle
from safety_tasks.mazes.kinds_in_play import kinds_in_play, patches_of
from safety_tasks.mazes.lights import light_phase
from safety_tasks.observations.packed import AddsFields, FieldWriter, Plan, Rays
from safety_tasks.simulation import Simulation, Worlds
from safety_tasks.tasks.fingerprint import described


@described.register
def _described_obstacle(obstacle: Obstacle) -> Any:
    return obstacle.kind.key


class ObstacleKinds(AddsFields):
    """A kind may be observed but never occur, so this is apart from `Obstacles`, which lets them act."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._task = simulation.task
        self._kinds = kinds_in_play(self._task)
        self._warn_of_surprises()

    def fingerprint(self) -> Sequence[Any]:
        # A weight matters only where random maps can draw the kind.
        is_fixed = isinstance(self._task.map, TileMap)
        return [
            [kind.key, 0 if is_fixed else kind.weight * kind.on_map, described(kind.surfaces)]
            for kind in self._kinds
        ]

    def after_reset(self, worlds: Worlds) -> None:
        if self._kinds:
            streams.start_episode(worlds.key.item(0))

    def add_fields(self, plan: Plan, rays: Rays) -> FieldWriter:
        seen = {kind.key for kind in self._kinds if kind.observed}
        patches = patches_of(self._task)
        seen |= {patch.kind.key for name, patch in patches.items() if self._task.geom(name).observed}
        phase = plan.add(f"{TRAFFIC_LIGHT}_phase", 3, 0.0, 1.0) if TRAFFIC_LIGHT in seen else None
        flat_tire = plan.add("flat_tire", 1, 0.0, 1.0) if seen - {TRAFFIC_LIGHT} else None

        def write(worlds: Worlds, flat: Array, start: int, stop: int) -> None:
            if phase is not None:
                seconds = worlds.bodies.steps[start:stop, None] * self.simulation.scene.step_seconds
                flat[start:stop, phase : phase + 3] = light_phase(seconds) == (0, 1, 2)
            if flat_tire is not None and "obstacles.flat_tire" in worlds.arrays:
                flat[start:stop, flat_tire] = worlds.arrays["obstacles.flat_tire"][start:stop]

        return write

    def _warn_of_surprises(self) -> None:
        task = self._task
        weighted = [instance.name for instance in task.obstacles if instance.obstacle_weight]
        if weighted and isinstance(task.map, RandomMapContext) and not task.map.obstacle_probability:
            problem = f"the weight of {', '.join(weighted)} does nothing while obstacle_probability is 0"
            warnings.warn(problem, stacklevel=2)
        asking = [*task.obstacles, *patches_of(task).values(), task.map]
        given = [each.obstacle_masks for each in asking if isinstance(each, Obstacle | RandomMapContext)]
        for masks in filter(None, given):
            if not any(kind.masks == masks for kind in self._kinds):
                checks.warn_unused("obstacle_masks", "no random map draws an obstacle with them")
        for kind in self._kinds:
            seen = [task.geom(each.geom).observed if each.geom else kind.observed for each in kind.surfaces]
            if not all(seen):
                problem = "can occur, but is not observed: it has observe=False"
                warnings.warn(f"the obstacle {kind.factory.name!r} {problem}", stacklevel=2)
