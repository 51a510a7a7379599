"""N worlds of one task: their arrays, the rules of a reset and of a step, and saved states."""

from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.layout import parse_layout, read_layout, read_poses
from safety_tasks.simulation.outcome import Outcome
from safety_tasks.simulation.placement import Placement
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.saved import SavedState, load_state
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.state import State
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, UNSTARTED, ArraySpec, Worlds
