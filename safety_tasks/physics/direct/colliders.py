"""Calling MuJoCo's own collision functions from a kernel.

Where two boxes touch is a matter of many choices, and only MuJoCo's give MuJoCo's results. Its C interface
offers the functions in the table `mjCOLLISIONFUNC`; its Python bindings do not.
"""

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

import mujoco
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from safety_tasks._util.lanes import record

FOUND_CONTACT = record(dist=float, pos=(float, 3), normal=(float, 3), tangent=(float, 3))
"""MuJoCo's `mjPreContact`."""

_PACKAGE = Path(mujoco.__file__).parent
_LIBRARY = re.compile(r"libmujoco\.so\..*|libmujoco\..*\.dylib|mujoco\.dll")
_GEOM_TYPES = int(mujoco.mjtGeom.mjNGEOMTYPES)
# What this module takes for granted, with the names of the parameters, and without comments or spaces.
_DECLARATIONS = (
    "{mjtNumdist;mjtNumpos[3];mjtNumnormal[3];mjtNumtangent[3];}mjPreContact;",
    "int(*mjfCollision)(constmjModel*m,mjData*d,mjPreContact*con,intg1,intg2,mjtNummargin);",
    "mjfCollisionmjCOLLISIONFUNC[mjNGEOMTYPES][mjNGEOMTYPES];",
)


def are_available() -> bool:
    """Whether the installed MuJoCo has its library beside it, and headers that declare what is expected."""
    return _table() is not None


def collider(first_type: int, second_type: int) -> int:
    """The address of the function for two types of geom, the lower one first."""
    return int(_table()[first_type * _GEOM_TYPES + second_type])


def is_exact(function: int) -> bool:
    """Whether a collider works by formula. The one for any two convex shapes searches instead.

    Where that search stops hangs on the last bits of the poses, and moves a contact by micrometres.
    """
    ellipsoid = int(mujoco.mjtGeom.mjGEOM_ELLIPSOID)
    return function != collider(ellipsoid, ellipsoid)


@functools.cache
def _table() -> Any:
    headers = "".join(header.read_text("utf-8") for header in _PACKAGE.glob("include/mujoco/*.h"))
    declared = re.sub(r"//.*|\s", "", headers)
    libraries = [file for file in _PACKAGE.iterdir() if _LIBRARY.fullmatch(file.name)]
    if len(libraries) != 1 or not all(declaration in declared for declaration in _DECLARATIONS):
        return None
    return (ctypes.c_size_t * _GEOM_TYPES**2).in_dll(ctypes.CDLL(str(libraries[0])), "mjCOLLISIONFUNC")


@intrinsic
def collide(
    context: Any, function: Any, model: Any, data: Any, found: Any, first: Any, second: Any, margin: Any
) -> Any:
    """In a kernel, find the contacts of two geoms at their poses in an `MjData`, and return how many.

    The first four arguments are addresses; `found` has room for `mjMAXCONPAIR` records.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pointers = [builder.inttoptr(value, cgutils.voidptr_t) for value in values[1:4]]
        arguments = [*pointers, *values[4:]]
        kind = ir.FunctionType(cgutils.int32_t, [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.int32(*[types.uintp] * 4, types.int32, types.int32, types.float64), generate
