"""Advancing the bodies of N worlds. The rules see only `Physics`, so an engine can change under them."""

from typing import Protocol

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import Threads
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics.fast import FastPhysics, understands
from safety_tasks.simulation.physics.plain import PlainPhysics
from safety_tasks.simulation.physics.team import TeamPhysics
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.worlds import Bodies

ENGINES = ("fast", "mujoco")


class Physics(Protocol):
    def step(self, bodies: Bodies, live: Array) -> Array:
        """Advance the masked worlds by one step. Returns a mask of those that diverged, and did not move."""

    def refresh(self, bodies: Bodies) -> None:
        """Work out sensors, contacts, positions and accelerations from qpos, qvel and the anchors."""

    def release(self) -> None:
        """Stop the threads. They start again when needed."""


def make_physics(
    name: str, scene: Scene, motion: Motion, count: int, threads: Threads, *, team: bool
) -> Physics:
    shortcuts = checks.choice("physics", name, ENGINES) == "fast" and understands(scene)
    if team:
        return TeamPhysics(scene, motion, count, threads)
    return (FastPhysics if shortcuts else PlainPhysics)(scene, motion, count, threads)
