"""Operations on short float32 vectors, in the CPU's vector instructions.

Numba unrolls a loop as short as these into single steps, which take five times as long.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from model.compiled import ANY_ORDER, compiled_fast

WIDTH = 32
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)
_ROOT_OF_A_HALF = int(np.float32(0.5**0.5).view(np.int32))  # Its bits.


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    assert kind == types.float32[::1]
    return builder.bitcast(
        context.make_array(kind)(context, builder, array).data, _VECTOR.as_pointer()
    )


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=ANY_ORDER)


@intrinsic
def _dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (builder.load(_address(context, builder, left, x), align=4) for x in arguments)
        products = builder.fmul(a, b, flags=ANY_ORDER)
        return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(0), products)

    return types.float32(left, right), generate


@intrinsic
def _add_scaled(_: Any, total: Any, factor: Any, added: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, source = (_address(context, builder, total, x) for x in arguments[::2])
        first = builder.insert_element(_VECTOR(None), arguments[1], _INT(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))
        terms = factors, builder.load(source, align=4), builder.load(to, align=4)
        builder.store(_call(builder, "fmuladd", _VECTOR, *terms), to, align=4)
        return context.get_dummy_value()

    return types.none(total, types.float32, added), generate


# In compiled code: left · right, and total += factor * added.
dot = cast(Callable[[np.ndarray, np.ndarray], np.float32], _dot)
add_scaled = cast(Callable[[np.ndarray, float, np.ndarray], None], _add_scaled)


@compiled_fast
def exponentiate(values: np.ndarray) -> None:
    """In place, within ±15, to 5 digits. The C library's exp takes one number at a time."""
    for at in range(len(values)):
        x = min(max(values[at], np.float32(-15)), np.float32(15)) * np.float32(1 / 32)
        y = np.float32(1)
        for power in range(7, 0, -1):  # Taylor's series,
            y = np.float32(1) + y * x * np.float32(1 / power)
        for _ in range(5):  # to the power of 32.
            y *= y
        values[at] = y


@intrinsic
def _split(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _INT)
        exponent = builder.ashr(builder.sub(bits, _INT(_ROOT_OF_A_HALF)), _INT(23))
        rest = builder.sub(bits, builder.shl(exponent, _INT(23)))
        parts = builder.bitcast(rest, _FLOAT), builder.sitofp(exponent, _FLOAT)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.float32, 2)(types.float32), generate


# In compiled code: m and e, where the number is m 2^e, and m lies between √½ and √2.
split = cast(Callable[[np.float32], tuple[np.float32, np.float32]], _split)


@compiled_fast
def logarithm(value: np.float32) -> np.float32:
    """Of a positive number, to 5 decimals. The C library's, too, takes one number at a time."""
    mantissa, exponent = split(value)
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(2 / 5))  # 2 artanh z
    return z * series + exponent * np.float32(np.log(2))


@compiled_fast
def count_above(values: np.ndarray, value: np.float32) -> int:
    """It has no branches, so on a hundred values, ranking by it beats sorting."""
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + (values[at] > value))
    return int(count)
