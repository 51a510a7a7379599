"""The protocol by which a feature joins the simulation. The simulation itself names none."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from safety_tasks.scene import Scene

if TYPE_CHECKING:
    from safety_tasks._util import Array
    from safety_tasks.geoms import Geom
    from safety_tasks.scene.robot_file import RobotFile
    from safety_tasks.simulation import ArraySpec, Outcome, Placement, Simulation, State, Step, Worlds
    from safety_tasks.tasks import Task


class Extension:
    """A feature that needs more than a geom's hooks. Every hook is optional; they are listed as they run.

    What an extension must remember from step to step belongs in its `arrays`. Saving, restoring and undoing
    then cover it. To be seen, it may also be an `observations.packed.AddsFields` or a
    `rendering.boxes.AddsBoxes`.

    Args:
        simulation: Which has its `task`, `scene`, `engine` and `count`, but no worlds yet.
    """

    runs_first: ClassVar[bool] = False
    """Whether `add_extension` puts it before the others, and not after them."""

    def __init__(self, simulation: Simulation) -> None:
        # A strong reference would be a cycle, which keeps a dropped env's memory and threads.
        self.simulation: Simulation = weakref.proxy(simulation)

    # When the simulation is made.

    @classmethod
    def more_geoms(cls, scene: Scene) -> Sequence[Geom]:
        """Geoms to add to the scene, for a need that shows once it is compiled. The env's task lacks them.

        Args:
            scene: The task's own.
        """
        return ()

    def arrays(self) -> Mapping[str, ArraySpec]:
        """The arrays that it keeps in `Worlds.arrays`, by name."""
        return {}

    def cost_terms(self) -> Sequence[tuple[str, str | None]]:
        """The name of each term that it charges, `cost_...`, with the geom that it charges for, or None."""
        return ()

    def placement(self, default: Placement) -> Placement:
        """What draws the layouts and the places of new goals.

        Args:
            default: The simulation's own, or that of an earlier extension.
        """
        return default

    def fingerprint(self) -> Sequence[Any]:
        """Plain data that the worlds depend on, beyond the task's fields. Saved states must match it."""
        return ()

    def try_out(self) -> None:
        """The simulation is complete. Raise now what would otherwise be raised by a reset."""

    # In a reset, on a batch of just the new worlds.

    def before_layout(self, worlds: Worlds) -> None:
        """The worlds have their random streams, and nothing else. Setting `limit` suggests a length.

        Args:
            worlds: Just the new ones.
        """

    def after_layout(self, worlds: Worlds) -> None:
        """Everything is in its place, but sensors and contacts are still to be worked out.

        Args:
            worlds: Just the new ones.
        """

    def after_reset(self, worlds: Worlds) -> None:
        """The worlds are ready for their first step.

        Args:
            worlds: Just the new ones.
        """

    # In a step.

    def before_physics(self, step: Step) -> None:
        """Change `ctrl` or `qvel` in `step.worlds.bodies`, add to its `wrench`, or clear `step.moving`.

        Args:
            step: The step that is being taken, for all N worlds.
        """

    def after_physics(self, step: Step) -> None:
        """The bodies have moved. Bring up to date whatever costs and rewards will read.

        Args:
            step: The step that is being taken, for all N worlds.
        """

    def add_to_outcome(self, step: Step) -> None:
        """Add to `step.outcome.reward`, before its bonus and clipping; `step.charge`; or terminate.

        Args:
            step: The step that is being taken, for all N worlds.
        """

    def update(self, step: Step) -> None:
        """The outcome is known, and new goals are still to be drawn.

        Args:
            step: The step that is being taken, for all N worlds.
        """

    def after_step(self, step: Step) -> None:
        """The step is complete.

        Args:
            step: The step that is being taken, for all N worlds.
        """

    # On request.

    def info(self, worlds: Worlds, outcome: Outcome) -> Mapping[str, Array]:
        """What it adds to `info` after a step or a reset, each (N,). The arrays may be live.

        Args:
            worlds: All N worlds.
            outcome: Of the step; all zero after a reset.
        """
        return {}

    def margins(self, state: State, step: Step | None) -> Mapping[str, Array]:
        """By name, the metres to where its terms cost, each (N,).

        Args:
            state: Of the worlds to measure.
            step: The step that has brought them there; None after a reset.
        """
        return {}

    def valid_ranges(self, worlds: Worlds) -> Mapping[str, tuple[Any, Any]]:
        """The lowest and highest values of its arrays. A saved state beyond them is refused as damaged.

        Args:
            worlds: Those of the saved state.
        """
        return {}


def asked_for(task: Task) -> list[type[Extension]]:
    """The extensions that a task's geoms ask for, each once."""
    return list(dict.fromkeys(kind for geom in task.geoms for kind in geom.extensions(task)))


def compile_task(task: Task, robot_file: RobotFile | None) -> Scene:
    """The task's scene, with the `more_geoms` of those extensions."""
    scene = Scene(task, robot_file)
    more = [geom for kind in asked_for(task) for geom in kind.more_geoms(scene)]
    return Scene(task, scene.robot_model.file, more) if more else scene
