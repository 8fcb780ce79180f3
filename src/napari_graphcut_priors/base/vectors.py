"""Inner loops in LLVM's vectors of `LANES` floats. Numba's own keep their sums in memory."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import kernel

LANES = 16
IS_WIDE = bool(binding.get_host_cpu_features().get("avx512f"))
"""Whether a vector fits one register. It sets how many sums run at once, never their values."""

Value = Any
"""In compiled code: an integer, a float, a vector or an address."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_intrinsic = cast(Any, intrinsic)  # its type keeps the first parameter, which callers leave out


class Code:
    """Writes the body of a `vector_function`."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self._builder = builder
        self._multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

    def at(self, start: Value, index: Value, step: Value = 1) -> Value:
        return self._builder.gep(start, [self.times(index, step)])

    def times(self, index: Value, step: Value) -> Value:
        return self._builder.mul(_integer(index), _integer(step))

    def scalar(self, address: Value) -> Value:
        return self._builder.load(address)

    def load(self, address: Value) -> Value:
        return self._builder.load(self._builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    def store(self, address: Value, vector: Value) -> None:
        self._builder.store(vector, self._builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    def filled(self, value: Value) -> Value:
        value = ir.FloatType()(value) if isinstance(value, int | float) else value
        first = self._builder.insert_element(_VECTOR(ir.Undefined), value, _integer(0))
        lane_zero = ir.VectorType(cgutils.int32_t, LANES)(None)
        return self._builder.shuffle_vector(first, first, lane_zero)

    def plus(self, vector: Value, factor: Value, other: Value) -> Value:
        """vector + factor × other, for a scalar `factor`."""
        return self._builder.call(self._multiply_add, [self.filled(factor), other, vector])

    def larger(self, vector: Value, other: Value) -> Value:
        return self._builder.select(self._builder.fcmp_ordered(">", vector, other), vector, other)

    def loop(
        self,
        count: Value,
        first: Sequence[Value],
        step: Callable[[Value, list[Value]], list[Value]],
    ) -> list[Value]:
        """The vectors `first`, after `step(k, vectors)` has replaced them for each k < count."""
        held = [cgutils.alloca_once_value(self._builder, vector) for vector in first]
        with cgutils.for_range(self._builder, _integer(count)) as loop:
            for at, vector in zip(
                held, step(loop.index, list(map(self.scalar, held))), strict=True
            ):
                self._builder.store(vector, at)
        return list(map(self.scalar, held))

    def plus_products(
        self,
        sums: Sequence[Value],
        rows: Sequence[Value],
        step: Value,
        b: Value,
        b_step: Value,
        count: Value,
    ) -> list[Value]:
        """Each sum plus, for each k < count, its row[k step] × the vector at b[k b_step]."""

        def add(k: Value, sums: list[Value]) -> list[Value]:
            right = self.load(self.at(b, k, b_step))
            pairs = zip(sums, rows, strict=True)
            return [self.plus(own, self.scalar(self.at(row, k, step)), right) for own, row in pairs]

        return self.loop(count, sums, add)


def _integer(value: Value) -> Value:
    return cgutils.intp_t(value) if isinstance(value, int) else value


def vector_function(write: Callable[..., None]) -> Any:
    """A function for kernels, whose body is `write(code, *arguments)`. It returns nothing."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        write(Code(builder), *cgutils.unpack_tuple(builder, values[0]))

    def typed(_: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), generate

    return _intrinsic(typed)


@_intrinsic
def address(_: Any, array: Any, index: Any) -> Any:
    """Of an element at a flat index. Unlike a slice, it is free, and keeps no array alive."""
    if array.layout != "C":
        return None  # numba then refuses to compile

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Value:
        return builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])

    return types.CPointer(array.dtype)(array, types.intp), generate


@kernel
def aligned(size: int) -> np.ndarray:
    """Empty floats, in which no vector straddles two cache lines."""
    room = np.empty(size + LANES, np.float32)
    first = -np.intp(room.ctypes.data // 4) % LANES
    return room[first : first + size]
