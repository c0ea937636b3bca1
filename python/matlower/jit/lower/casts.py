"""Conversions between element types, as NumPy does them."""

from __future__ import annotations

import numpy as np

from matlower.builder import Function, Value
from matlower.builder.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    DType,
    is_bfloat16,
    is_float,
    working_type,
)


def cast(f: Function, value: Value, dtype: DType) -> Value:
    if value.dtype == dtype:
        return value
    value = value.astype(working_type(value.dtype))
    if working_type(dtype) != dtype:
        if is_bfloat16(dtype):
            return _round_to_bfloat16(f, value.astype(FLOAT32), dtype)
        single = (
            _round_to_odd(f, value) if value.dtype == FLOAT64 else value.astype(FLOAT32)
        )
        return single.astype(dtype)
    if is_float(value.dtype) and dtype.kind in "iu":
        return _truncate(f, value, dtype)
    return value.astype(dtype)


def _truncate(f: Function, value: Value, dtype: DType) -> Value:
    """Out of range, LLVM's result is poison; NumPy's is only unspecified."""
    if dtype == np.uint64:
        return f.select(
            value < 0,
            value.astype(INT64).freeze().astype(dtype),
            value.astype(dtype).freeze(),
        )
    through = INT32 if dtype.itemsize < 4 or dtype == INT32 else INT64
    return value.astype(through).freeze().astype(dtype)


def _round_to_bfloat16(f: Function, value: Value, dtype: DType) -> Value:
    """In integers: LLVM would call a helper for each lane, or flush denormals."""
    bits = value.bitcast(np.uint32)
    nearest_even = bits + 0x7FFF + ((bits >> 16) & 1)
    is_nan = (bits & 0x7FFF_FFFF) > 0x7F80_0000
    rounded = f.select(is_nan, bits | 0x40_0000, nearest_even)
    return (rounded >> 16).astype(np.uint16).bitcast(dtype)


def _round_to_odd(f: Function, value: Value) -> Value:
    """A float32 that rounds to the same float16 as the float64 `value` does."""
    with f.fast_math():
        single = value.astype(FLOAT32)
        back = single.astype(FLOAT64)
        toward_zero = single.bitcast(INT32) - (abs(back) > abs(value)).astype(INT32)
        is_inexact = back != value
    return (toward_zero | is_inexact.astype(INT32)).bitcast(FLOAT32)
