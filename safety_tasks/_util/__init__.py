"""Checks of values, files, compilation and threads: what any program needs."""

from safety_tasks._util.arrays import Array, finite, numbers, read_only, yaw_quaternion
from safety_tasks._util.extras import import_extra
from safety_tasks._util.files import PathLike, written_whole
from safety_tasks._util.jit import helper, inlined, kernel, over_range
from safety_tasks._util.named import Named
from safety_tasks._util.threads import PerProcess, Threads, available_cores
