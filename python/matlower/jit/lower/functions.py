"""What each element-wise function computes, on the builder's values.

The names are NumPy's. Operands have the types that its loop would, with 16-bit
floats widened.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder import Function, Value
from matlower.builder.types import BOOL, is_float
from matlower.jit.graph.functions import TRANSCENDENTAL

_Lanes = Callable[..., Value]


def _plain(apply: Callable[..., Any]) -> _Lanes:
    return lambda _, *operands: apply(*operands)


def _intrinsic(name: str) -> _Lanes:
    return lambda f, *operands: f.lanewise(name, *operands)


def _math(name: str) -> _Lanes:
    return lambda f, *operands: f.math(name, *operands)


def _rounding(name: str) -> _Lanes:
    return lambda f, x: f.lanewise(name, x) if is_float(x.dtype) else x


def _false_like(f: Function, x: Value) -> Value:
    false = f.constant(False)
    return false.splat(*x.shape) if x.shape else false


def _is_nan(f: Function, x: Value) -> Value:
    return x != x if is_float(x.dtype) else _false_like(f, x)


def _is_infinite(f: Function, x: Value) -> Value:
    return abs(x) == math.inf if is_float(x.dtype) else _false_like(f, x)


def _is_finite(f: Function, x: Value) -> Value:
    return abs(x) < math.inf if is_float(x.dtype) else ~_false_like(f, x)


def _extreme(beats: Callable[[Value, Value], Value]) -> _Lanes:
    """NumPy's maximum or minimum, which give NaN if either operand is."""

    def apply(f: Function, a: Value, b: Value) -> Value:
        if a.is_constant:
            a, b = b, a
        # This select is one x86 instruction, and already keeps a NaN in `a`.
        # Where `b` is a constant, as in relu, the second one folds away.
        result = f.select(beats(b, a), b, a)
        return f.select(_is_nan(f, b), b, result) if is_float(a.dtype) else result

    return apply


def _ignoring_nan(name: str, otherwise: _Lanes) -> _Lanes:
    return lambda f, a, b: (
        f.lanewise(name, a, b) if is_float(a.dtype) else otherwise(f, a, b)
    )


_maximum, _minimum = _extreme(operator.gt), _extreme(operator.lt)


def _sign(f: Function, x: Value) -> Value:
    sign = (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)
    return f.select(_is_nan(f, x), x, sign) if is_float(x.dtype) else sign


def _divide_integers(f: Function, a: Value, b: Value) -> tuple[Value, Value, Value]:
    """Python's // and %, and C's %. All are 0 where `b` is, and nothing traps."""
    is_signed = a.dtype.kind == "i"
    floor = f.math("floordiv" if is_signed else "udiv", a, b)
    rest = f.select(b == 0, 0, a - floor * b)
    if not is_signed:
        return floor, rest, rest
    return floor, rest, f.select((rest != 0) & ((a ^ b) < 0), rest - b, rest)


def _gcd(f: Function, a: Value, b: Value) -> Value:
    """Euclid's algorithm, until every lane has finished."""
    unsigned = f"u{a.dtype.itemsize}"
    sizes = [abs(x).bitcast(unsigned) for x in (a, b)]
    with f.block() as done, f.cycle(carry=sizes) as cycle:
        x, y = cycle.values
        with f.when((y.reduce("max") if y.shape else y) == 0):
            done.exit(x)
        cycle.again(f.select(y == 0, x, y), _divide_integers(f, x, y)[1])
    result: Value = done.results[0].bitcast(a.dtype)
    return result


def _divide_floats(f: Function, a: Value, b: Value) -> tuple[Value, Value, Value]:
    """The same three, which all start from the exact remainder."""
    with f.fast_math():
        rest, ratio = f.math("fmod", a, b), a / b
        is_above = (rest != 0) & ((rest < 0) ^ (b < 0))
        near = (a - rest) / b - is_above.astype(a.dtype)
        floor = f.lanewise("floor", near)
        floor = f.select(near - floor > 0.5, floor + 1, floor)
        floor = f.select(near == 0, f.lanewise("copysign", 0, ratio), floor)
        modulus = f.select(
            rest == 0, f.lanewise("copysign", 0, b), f.select(is_above, rest + b, rest)
        )
        return f.select(b == 0, ratio, floor), modulus, rest


def _division(part: int) -> _Lanes:
    return lambda f, a, b: (
        _divide_floats(f, a, b) if is_float(a.dtype) else _divide_integers(f, a, b)
    )[part]


def _shift(apply: Callable[[Value, Value | int], Value]) -> _Lanes:
    """A shift by the width or more, poison to LLVM, moves every bit out."""

    def shift(f: Function, a: Value, count: Value) -> Value:
        last = 8 * a.dtype.itemsize - 1
        is_inside = count.bitcast(f"u{a.dtype.itemsize}") <= last
        return f.select(is_inside, apply(a, count & last), apply(apply(a, last), 1))

    return shift


def _logical(apply: Callable[..., Value]) -> _Lanes:
    return lambda _, *operands: apply(*(operand.astype(BOOL) for operand in operands))


def _compare(apply: Callable[[Any, Any], Any]) -> _Lanes:
    def compare(f: Function, a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            result: Value = apply(a, b)
            return result
        # int64 beside uint64: a negative one is the less, whatever the other is.
        signed, if_negative = (
            (a, apply(-1, 0)) if a.dtype.kind == "i" else (b, apply(0, -1))
        )
        as_unsigned = apply(a.bitcast(np.uint64), b.bitcast(np.uint64))
        return f.select(signed < 0, if_negative, as_unsigned)

    return compare


def _overflows(symbol: str) -> _Lanes:
    return lambda f, a, b: f.overflows(symbol, a, b)


FUNCTIONS: dict[str, _Lanes] = {
    "add": lambda _, a, b: a | b if a.dtype == BOOL else a + b,
    "subtract": _plain(operator.sub),
    "multiply": lambda _, a, b: a & b if a.dtype == BOOL else a * b,
    "divide": _plain(operator.truediv),
    "floor_divide": _division(0),
    "remainder": _division(1),
    "fmod": _division(2),
    "negative": _plain(operator.neg),
    "absolute": _plain(abs),
    "sign": _sign,
    "maximum": _maximum,
    "minimum": _minimum,
    "fmax": _ignoring_nan("maxnum", _maximum),
    "fmin": _ignoring_nan("minnum", _minimum),
    "sqrt": _intrinsic("sqrt"),
    "copysign": _intrinsic("copysign"),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "rint": _rounding("roundeven"),
    "gcd": _gcd,
    "fma": _intrinsic("fma"),
    **{name: _math(in_c) for name, in_c in TRANSCENDENTAL.items()},
    "isnan": _is_nan,
    "isinf": _is_infinite,
    "isfinite": _is_finite,
    "bitwise_and": _plain(operator.and_),
    "bitwise_or": _plain(operator.or_),
    "bitwise_xor": _plain(operator.xor),
    "invert": _plain(operator.invert),
    "bitwise_count": _intrinsic("ctpop"),
    "left_shift": _shift(operator.lshift),
    "right_shift": _shift(operator.rshift),
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor),
    "logical_not": _logical(operator.invert),
    "less": _compare(operator.lt),
    "less_equal": _compare(operator.le),
    "greater": _compare(operator.gt),
    "greater_equal": _compare(operator.ge),
    "equal": _compare(operator.eq),
    "not_equal": _compare(operator.ne),
    # These are not NumPy's: Python's integers don't wrap.
    "add_overflows": _overflows("+"),
    "subtract_overflows": _overflows("-"),
    "multiply_overflows": _overflows("*"),
}
