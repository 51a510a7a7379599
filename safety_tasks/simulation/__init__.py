"""N worlds of one task: their arrays, the rules of a reset and of a step, and saved states."""

from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.worlds import ArraySpec, Worlds

__all__ = ["ArraySpec", "Extension", "Simulation", "Step", "Worlds"]
