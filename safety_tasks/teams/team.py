"""Keeping a team's rows agreed on where everything is."""

from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.simulation import Extension, Simulation, Step, WorldRandom, parse_layout, read_layout
from safety_tasks.teams.engine import others_of
from safety_tasks.teams.geoms import OTHER_GOALS

_GOAL = "goal"
# What each robot has one of, and the geom in which it finds those of the others.
_OWN_AND_OTHERS = ((AGENT, OTHERS), (_GOAL, OTHER_GOALS))
_FIRST = np.zeros(1, np.int64)


class Team(Extension):
    """A team's layout has a pose for each robot under `agent`, and under `goal`."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._others = others_of(simulation.count)

    def after_step(self, step: Step) -> None:
        slots = self.simulation.scene.slots
        for array in (step.worlds.bodies.anchor, step.worlds.bodies.position):
            array[:, slots[OTHER_GOALS]] = array[self._others, slots[_GOAL].start]

    def reset(self, seed: int | None, layout: object) -> None:
        """The first row draws the layout. Each row then gets it, with itself in the robot's place."""
        simulation = self.simulation
        worlds = simulation.worlds
        simulation.reset(_FIRST, [seed], parse_layout(simulation.scene, self._for_first_row(layout)))
        drawn = self.layout()
        first = worlds.take(_FIRST)
        rng = WorldRandom(first.key, first.bodies.steps, "agents")
        (seeds,) = rng.integers(0, 2**32, len(worlds)).tolist()
        for row, own_seed in enumerate(seeds):
            own_layout = parse_layout(simulation.scene, self._seen_by(row, drawn))
            simulation.reset(np.array([row]), [own_seed], own_layout)
        worlds.write("twister", _FIRST, first.twister)
        simulation.engine.refresh(worlds.bodies, np.arange(len(worlds)))

    def layout(self) -> dict[str, Any]:
        """Where everything stands now."""
        layout = read_layout(self.simulation.scene, self.simulation.worlds, 0)
        layout[AGENT] = [layout[AGENT], *layout.pop(OTHERS)]
        layout[_GOAL] += layout.pop(OTHER_GOALS)
        return layout

    def _for_first_row(self, layout: object) -> dict[str, Any]:
        count = self.simulation.count
        names = [geom.name for geom in self.simulation.task.geoms if geom.name not in (OTHERS, OTHER_GOALS)]
        given = checks.keywords("layout key", checks.mapping("layout", layout), [AGENT, *names])
        for own, others in _OWN_AND_OTHERS:
            poses = checks.poses(f"layout[{own!r}]", given.get(own, ()))
            if len(poses) > count:
                raise ValueError(f"layout[{own!r}] has {len(poses)} poses, for {count} agents")
            given[own] = poses[:1]
            given[others] = poses[1:]
        return given

    def _seen_by(self, row: int, layout: dict[str, Any]) -> dict[str, Any]:
        seen = dict(layout)
        for own, others in _OWN_AND_OTHERS:
            seen[own] = layout[own][row]
            seen[others] = [layout[own][other] for other in self._others[row]]
        return seen
