"""What each of NumPy's element-wise functions computes, on the builder's values.

Operands have the types that NumPy's loop would, with 16-bit floats widened.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import BOOL, is_float
from matlower.tracing import elementary
from matlower.tracing.context import current

COMPARISONS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
}
_LIBRARY_CALL_NANOSECONDS = 15


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda x, *rest: x.function.lanewise(name, x, *rest)


def _library(name: str) -> Callable[..., Value]:
    """An intrinsic that becomes a call of the C library for each lane."""

    def apply(x: Value, *rest: Value) -> Value:
        current().nanoseconds += x.size * _LIBRARY_CALL_NANOSECONDS
        return x.function.lanewise(name, x, *rest)

    return apply


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: x.function.lanewise(name, x) if is_float(x.dtype) else x


def _false_like(x: Value) -> Value:
    false = x.function.constant(False)
    return false.splat(*x.shape) if x.shape else false


def _is_nan(x: Value) -> Value:
    return x != x if is_float(x.dtype) else _false_like(x)


def _is_infinite(x: Value) -> Value:
    return abs(x) == math.inf if is_float(x.dtype) else _false_like(x)


def _is_finite(x: Value) -> Value:
    return abs(x) < math.inf if is_float(x.dtype) else ~_false_like(x)


def _extreme(beats: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    """NumPy's maximum or minimum, which give NaN if either operand is."""

    def apply(a: Value, b: Value) -> Value:
        if not a.ref.startswith("%"):
            a, b = b, a
        # This select is one x86 instruction, and already keeps a NaN in `a`.
        # Where `b` is a constant, as in relu, the second one folds away.
        result = a.function.select(beats(b, a), b, a)
        return a.function.select(_is_nan(b), b, result) if is_float(a.dtype) else result

    return apply


def _ignoring_nan(name: str, otherwise: Callable[..., Value]) -> Callable[..., Value]:
    return lambda a, b: (
        a.function.lanewise(name, a, b) if is_float(a.dtype) else otherwise(a, b)
    )


maximum, minimum = _extreme(operator.gt), _extreme(operator.lt)


def _sign(x: Value) -> Value:
    sign = (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)
    return x.function.select(_is_nan(x), x, sign) if is_float(x.dtype) else sign


def _divide_integers(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's // and %, but both 0 where `b` is, and with nothing that traps."""
    select = a.function.select
    is_zero = b == 0
    if a.dtype.kind != "i":
        divisor = select(is_zero, 1, b)
        quotient = a / divisor
        return select(is_zero, 0, quotient), a - quotient * divisor
    is_minus_one = b == -1
    divisor = select(is_zero | is_minus_one, 1, b)
    quotient = a / divisor
    rest = a - quotient * divisor
    is_above = (rest != 0) & ((rest ^ b) < 0)
    floor = select(is_minus_one, -a, quotient - is_above.astype(a.dtype))
    return select(is_zero, 0, floor), select(is_above, rest + b, rest)


def _divide_floats(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's // and %, which start from the exact remainder."""
    select, lanewise = a.function.select, a.function.lanewise
    current().nanoseconds += a.size * _LIBRARY_CALL_NANOSECONDS
    with a.function.fast_math():
        rest, ratio = a % b, a / b
        is_above = (rest != 0) & ((rest < 0) ^ (b < 0))
        near = (a - rest) / b - is_above.astype(a.dtype)
        floor = lanewise("floor", near)
        floor = select(near - floor > 0.5, floor + 1, floor)
        floor = select(near == 0, lanewise("copysign", 0, ratio), floor)
        rest = select(
            rest == 0, lanewise("copysign", 0, b), select(is_above, rest + b, rest)
        )
        return select(b == 0, ratio, floor), rest


def _divide(a: Value, b: Value) -> tuple[Value, Value]:
    return _divide_floats(a, b) if is_float(a.dtype) else _divide_integers(a, b)


def _shift(
    apply: Callable[[Value, Value | int], Value],
) -> Callable[[Value, Value], Value]:
    """A shift by the width or more, poison to LLVM, moves every bit out."""

    def shift(a: Value, count: Value) -> Value:
        last = 8 * a.dtype.itemsize - 1
        is_inside = count.bitcast(f"u{a.dtype.itemsize}") <= last
        return a.function.select(
            is_inside, apply(a, count & last), apply(apply(a, last), 1)
        )

    return shift


def _logical(apply: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *operands: apply(*(operand.astype(BOOL) for operand in operands))


def _compare(apply: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    def compare(a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            result: Value = apply(a, b)
            return result
        # int64 beside uint64: a negative one is the less, whatever the other is.
        signed, if_negative = (
            (a, apply(-1, 0)) if a.dtype.kind == "i" else (b, apply(0, -1))
        )
        as_unsigned = apply(a.bitcast(np.uint64), b.bitcast(np.uint64))
        return a.function.select(signed < 0, if_negative, as_unsigned)

    return compare


LANE_FUNCTIONS: dict[np.ufunc, Callable[..., Value]] = {
    np.add: lambda a, b: a | b if a.dtype == BOOL else a + b,
    np.subtract: operator.sub,
    np.multiply: lambda a, b: a & b if a.dtype == BOOL else a * b,
    np.true_divide: operator.truediv,
    np.floor_divide: lambda a, b: _divide(a, b)[0],
    np.remainder: lambda a, b: _divide(a, b)[1],
    np.negative: operator.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.absolute: abs,
    np.fabs: abs,
    np.sign: _sign,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.power: _library("pow"),
    np.maximum: maximum,
    np.minimum: minimum,
    np.fmax: _ignoring_nan("maxnum", maximum),
    np.fmin: _ignoring_nan("minnum", minimum),
    np.sqrt: _intrinsic("sqrt"),
    np.copysign: _intrinsic("copysign"),
    np.floor: _rounding("floor"),
    np.ceil: _rounding("ceil"),
    np.trunc: _rounding("trunc"),
    np.rint: _rounding("roundeven"),
    np.exp: elementary.exp,
    np.tanh: elementary.tanh,
    **{
        getattr(np, name): _library(name)
        for name in "exp2 log log2 log10 sin cos tan asin acos atan atan2 sinh cosh".split()  # noqa: SIM905
    },
    **dict.fromkeys((np.deg2rad, np.radians), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.rad2deg, np.degrees), lambda x: x * (180 / math.pi)),
    np.isnan: _is_nan,
    np.isinf: _is_infinite,
    np.isfinite: _is_finite,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.left_shift: _shift(operator.lshift),
    np.right_shift: _shift(operator.rshift),
    np.logical_and: _logical(operator.and_),
    np.logical_or: _logical(operator.or_),
    np.logical_xor: _logical(operator.xor),
    np.logical_not: _logical(operator.invert),
    **{ufunc: _compare(apply) for ufunc, apply in COMPARISONS.items()},
}
