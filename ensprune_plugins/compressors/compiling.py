"""What the kernels of `regrow` are built with. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

import ensprune_core

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, **options: Any) -> F:
    fast = {"reassoc", "contract", "arcp"}
    return ensprune_core.compiled(function, error_model="numpy", fastmath=fast, **options)


def inner(function: F) -> F:
    """For what only other kernels call. It compiles sooner without a way in from Python."""
    return compiled(function, no_cpython_wrapper=True)


def inlined(function: F) -> F:
    """For a step of an inner loop that is too long for the compiler to copy there by itself."""
    return cast("F", numba.njit(inline="always")(function))


def _adder(count: int) -> Any:
    """Adds neighbouring floats in one instruction, which numba does not do for short loops."""

    def add(_: Any, target: Any, start: Any, source: Any, first: Any) -> Any:
        """`target[start : start + count] += source[first : first + count]`, with no bounds check.

        Both arrays are contiguous, and their positions count through all dimensions.
        """
        if any(array.layout != "C" or array.dtype != types.float32 for array in (target, source)):
            return None

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def address(i: int) -> Any:
                data = context.make_array(signature.args[i])(context, builder, arguments[i]).data
                vector = ir.VectorType(ir.FloatType(), count)
                return builder.bitcast(builder.gep(data, [arguments[i + 1]]), vector.as_pointer())

            to, added = address(0), builder.load(address(2), align=4)
            builder.store(builder.fadd(builder.load(to, align=4), added), to, align=4)

        return types.void(target, types.int64, source, types.int64), generate

    return intrinsic(add)


add_2, add_4, add_8 = _adder(2), _adder(4), _adder(8)


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to load a place in a contiguous array into the cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        read, all_levels, as_data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[read.type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, read, all_levels, as_data])

    return types.void(array, types.int64), generate


prefetch: Any = intrinsic(_prefetch)
