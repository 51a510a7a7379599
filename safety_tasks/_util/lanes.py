"""Arithmetic on several worlds at once, each in one lane of a SIMD register.

Numba would leave it to LLVM to find the SIMD in a loop over worlds, which fails for long loop bodies. So a
function marked `in_lanes` is written for one world, with NumPy's operators. It runs once, while the kernel
that calls it is compiled, on values that note each operation as an instruction for all the lanes.

Every lane gets the same instructions, so a world's bits depend on neither its lane nor its neighbours.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from safety_tasks._util.arrays import Array

WIDTH = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""How many worlds are worked on at once. More than fit in a register would leave too few registers."""

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_CACHE_LINE = 64


class _Lanes(NamedTuple):
    dtype: type
    shape: tuple[int, ...]


def record(**fields: Any) -> np.dtype:
    """The dtype of a record. Each field is a type, or a type and a shape, such as `lanes` gives."""
    dtype = np.dtype((np.record, list(fields.items())), align=True)
    for name, field in fields.items():
        if dtype[name].shape[-1:] in ((4,), (8,)) and not isinstance(field, _Lanes):
            raise ValueError(f"the last axis of {name!r} would be taken for lanes on some CPUs")
    return dtype


def lanes(*shape: int) -> _Lanes:
    """The type of a field that has a number, or an array of this shape, for each lane."""
    return _Lanes(float, (*shape, WIDTH))


def new_records(dtype: np.dtype, *shape: int) -> Array:
    """Zeroed records that start on a cache line, so that no register's load straddles two."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def in_lanes(function: Callable[..., Any]) -> Callable[..., bool]:
    """Let kernels call a function for all lanes at once.

    Its arguments are floats, indices and records. It reads and assigns the records' fields as attributes:
    those made with `lanes` differ between lanes, and the others are the same in all. It has no branch or loop
    that depends on a value; `where` chooses. If it returns a condition, the kernel learns if a lane meets it.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        arguments: list[Any] = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Record):
                arguments.append(_Record(builder, kind, value))
            else:
                arguments.append(value if isinstance(kind, types.Integer) else _broadcast(builder, value))
        condition = function(*arguments)
        if condition is None:
            return cgutils.false_bit
        return cgutils.is_not_null(builder, builder.bitcast(condition.value, ir.IntType(WIDTH)))

    def declare(context: Any, *kinds: Any) -> Any:
        return types.boolean(*kinds), generate

    functools.update_wrapper(declare, function)
    own = inspect.signature(function)
    first = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_ONLY)
    declare.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
    return intrinsic(declare)


@intrinsic
def local_copy(context: Any, kind: Any) -> Any:
    """In a kernel, a copy of a record that can stay in registers. It lasts until this line runs again."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        count = kind.size // (8 * WIDTH)
        source = builder.bitcast(values[0], _VECTOR.as_pointer())
        copy = cgutils.alloca_once(builder, _VECTOR, size=count)
        for index in range(count):
            value = builder.load(cgutils.gep(builder, source, index), align=8)
            builder.store(value, cgutils.gep(builder, copy, index))
        return builder.bitcast(copy, values[0].type)

    return kind(kind), generate


def where(condition: "Value", chosen: Any, otherwise: Any) -> Any:
    """In each lane, one of two numbers or arrays."""

    def choose(first: Any, second: Any) -> Value:
        builder = condition.builder
        return Value(builder, builder.select(condition.value, _vector(first), _vector(second)))

    return np.frompyfunc(choose, 2, 1)(chosen, otherwise)


def _operator(instruction: Callable[..., ir.Value], *, swapped: bool = False) -> Callable[..., Any]:
    def apply(self: "Value", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented  # The array applies it to each of its entries.
        operands = (_vector(other), self.value) if swapped else (self.value, _vector(other))
        return Value(self.builder, instruction(self.builder, *operands))

    return apply


def _comparison(relation: str) -> Callable[..., Any]:
    """It is false where either side is NaN."""
    return _operator(lambda builder, left, right: builder.fcmp_ordered(relation, left, right))


def _call(builder: ir.IRBuilder, name: str, *operands: ir.Value) -> ir.Value:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, operands)


def _function(name: str) -> Callable[..., Any]:
    return lambda self: Value(self.builder, _call(self.builder, name, self.value))


def _is_product(value: ir.Value) -> bool:
    return getattr(value, "opname", None) == "fmul"


def _add(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """A product is fused with the sum here, rather than wherever fast-math would see fit."""
    if _is_product(right):
        return _call(builder, "fmuladd", *right.operands, left)
    if _is_product(left):
        return _call(builder, "fmuladd", *left.operands, right)
    return builder.fadd(left, right)


def _negate(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if _is_product(value):
        return builder.fmul(builder.fneg(value.operands[0]), value.operands[1])
    return builder.fneg(value)


def _subtract(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return _add(builder, left, _negate(builder, right))


class Value:
    """A number or a condition in each lane. Vectors and matrices are NumPy arrays of these."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    __add__ = __radd__ = _operator(_add)
    __sub__ = _operator(_subtract)
    __rsub__ = _operator(_subtract, swapped=True)
    __mul__ = __rmul__ = _operator(ir.IRBuilder.fmul)
    __truediv__ = _operator(ir.IRBuilder.fdiv)
    __rtruediv__ = _operator(ir.IRBuilder.fdiv, swapped=True)
    __and__ = _operator(ir.IRBuilder.and_)
    __or__ = _operator(ir.IRBuilder.or_)
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    __ne__ = _comparison("!=")
    __abs__ = _function("fabs")
    # NumPy's functions of these names call them.
    sqrt = _function("sqrt")
    sin = _function("sin")
    cos = _function("cos")

    def __neg__(self) -> "Value":
        return Value(self.builder, _negate(self.builder, self.value))

    def __bool__(self) -> bool:
        raise TypeError("the lanes may differ, so choose with `where`")


def _vector(number: Value | float) -> ir.Value:
    return number.value if isinstance(number, Value) else ir.Constant(_VECTOR, [float(number)] * WIDTH)


def _broadcast(builder: ir.IRBuilder, number: ir.Value) -> Value:
    first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
    everywhere = ir.VectorType(cgutils.int32_t, WIDTH)(None)
    return Value(builder, builder.shuffle_vector(first, first, everywhere))


class _Record:
    """A record as an `in_lanes` function sees it: to read a field loads it, and to assign one stores it.

    `record[index].field` is that row of the field, for an index that only the kernel knows.
    """

    def __init__(
        self, builder: ir.IRBuilder, kind: types.Record, address: ir.Value, row: ir.Value = None
    ) -> None:
        vars(self).update(_builder=builder, _kind=kind, _address=address, _row=row)

    def __getitem__(self, row: ir.Value) -> "_Record":
        return _Record(self._builder, self._kind, self._address, row)

    def __getattr__(self, name: str) -> Any:
        builder = self._builder
        if isinstance(self._kind.typeof(name), types.Record):
            return _Record(builder, self._kind.typeof(name), self._field(name, cgutils.int8_t.as_pointer()))

        def load(address: ir.Value) -> Value:
            value = builder.load(address, align=8)
            return Value(builder, value) if value.type == _VECTOR else _broadcast(builder, value)

        return np.frompyfunc(load, 1, 1)(self._addresses(name))

    def __setattr__(self, name: str, values: Any) -> None:
        for address, value in np.broadcast(self._addresses(name), np.asarray(values, object)):
            self._builder.store(_vector(value), address, align=8)

    def _field(self, name: str, pointer: ir.Type) -> ir.Value:
        start = self._builder.bitcast(self._address, cgutils.int8_t.as_pointer())
        return self._builder.bitcast(
            cgutils.gep_inbounds(self._builder, start, self._kind.offset(name)), pointer
        )

    def _addresses(self, name: str) -> Array:
        """Of each of the field's numbers, or of each of its rows of lanes."""
        builder = self._builder
        shape = getattr(self._kind.typeof(name), "shape", ())
        has_lanes = shape[-1:] == (WIDTH,)
        shape = shape[:-1] if has_lanes else shape
        first = self._field(name, (_VECTOR if has_lanes else ir.DoubleType()).as_pointer())
        if self._row is not None:
            shape = shape[1:]
            first = cgutils.gep_inbounds(
                builder, first, builder.mul(self._row, self._row.type(math.prod(shape)))
            )
        addresses = np.empty(shape, object)
        for index in range(addresses.size):
            addresses.flat[index] = cgutils.gep_inbounds(builder, first, index)
        return addresses
