"""exp and tanh as lane-wise arithmetic, which fuses and calls no library.

Both hold for all inputs, denormal results, infinities and NaN included.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from matlower.builder import Function, Value
from matlower.builder.types import FLOAT32, FLOAT64, INT32, INT64, DType


class _Format(NamedTuple):
    integer: DType
    fraction_bits: int
    bias: int
    # ln 2 in two parts; the first has few enough bits for exact multiples.
    ln2_high: float
    ln2_low: float
    degree: int  # Where Taylor's series for |r| <= ln(2)/2 is below rounding.
    exp_range: tuple[float, float]  # Beyond it, exp is 0 or infinite.
    tanh_limit: float  # Beyond it, tanh is 1.


_FORMATS = {
    FLOAT32: _Format(
        INT32, 23, 127, 0.693359375, -2.1219444005469057e-4, 7, (-105, 89), 10
    ),
    FLOAT64: _Format(
        INT64, 52, 1023, 0.6931471803691238, 1.9082149292705877e-10, 13, (-746, 710), 20
    ),
}


def _split(function: Function, x: Value, form: _Format) -> tuple[Value, Value]:
    """An integer k and a small p, such that exp(x) = 2^k * (1 + p)."""
    fma = function.lanewise
    # Adding this rounds to an integer, and leaves that in the lowest bits.
    shifter = function.constant(1.5 * 2.0**form.fraction_bits, x.dtype)
    shifted = fma("fmuladd", x, 1 / math.log(2), shifter)
    multiple = shifted - shifter
    r = fma("fmuladd", multiple, -form.ln2_high, x)
    r = fma("fmuladd", multiple, -form.ln2_low, r)
    series = function.constant(1 / math.factorial(form.degree), x.dtype)
    for power in range(form.degree - 1, 1, -1):
        series = fma("fmuladd", series, r, 1 / math.factorial(power))
    k = shifted.bitcast(form.integer) - shifter.bitcast(form.integer)
    return k, fma("fmuladd", r * r, series, r)


def _power_of_two(biased_exponent: Value, dtype: DType) -> Value:
    return (biased_exponent << _FORMATS[dtype].fraction_bits).bitcast(dtype)


def exp(function: Function, x: Value) -> Value:
    form = _FORMATS[x.dtype]
    with function.fast_math():  # Re-association would undo the rounding above.
        low, high = form.exp_range
        x = function.select(x < low, low, x)
        k, p = _split(function, function.select(x > high, high, x), form)
        # Two factors, since 2^k itself may be out of range when the result isn't.
        both = (k + 2 * form.bias).bitcast(f"u{x.dtype.itemsize}")
        first = both >> 1
        return (
            (p + 1)
            * _power_of_two(first, x.dtype)
            * _power_of_two(both - first, x.dtype)
        )


def tanh(function: Function, x: Value) -> Value:
    form = _FORMATS[x.dtype]
    with function.fast_math():
        size = abs(x)
        size = function.select(size > form.tanh_limit, form.tanh_limit, size)
        k, p = _split(function, size + size, form)
        scale = _power_of_two(k + form.bias, x.dtype)
        expm1 = function.lanewise("fmuladd", scale, p, scale - 1)
        return function.lanewise("copysign", expm1 / (expm1 + 2), x)
