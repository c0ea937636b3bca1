"""Conversions between element types, as NumPy does them."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    DType,
    element_type,
    is_bfloat16,
    is_float,
)
from matlower.errors import IntegerOverflowError
from matlower.tracing.array import Array, as_array, python_type
from matlower.tracing.context import current


def working_type(dtype: DType) -> DType:
    """The type that NumPy computes in: float32, for the 16-bit floats."""
    return FLOAT32 if dtype.itemsize == 2 and is_float(dtype) else dtype


def cast(value: Value, dtype: DType) -> Value:
    if value.dtype == dtype:
        return value
    value = value.astype(working_type(value.dtype))
    if working_type(dtype) != dtype:
        if is_bfloat16(dtype):
            return _round_to_bfloat16(value.astype(FLOAT32), dtype)
        single = (
            _round_to_odd(value) if value.dtype == FLOAT64 else value.astype(FLOAT32)
        )
        return single.astype(dtype)
    if is_float(value.dtype) and dtype.kind in "iu":
        return _truncate(value, dtype)
    return value.astype(dtype)


def convert(item: Any, dtype: DType) -> Array:
    """`item` as an array of `dtype`: itself, if it is one.

    As in NumPy, a Python integer must fit, where an array's would wrap.
    """
    kind = python_type(item)
    if kind is not None and not isinstance(item, Array):
        return Array.of_known(np.array(item, dtype))
    array = as_array(item)
    if array.dtype == dtype:
        return array
    if array.is_known:
        return Array.of_known(array.known().astype(element_type(dtype)))
    value = array.value()
    if kind is int and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        is_outside = (value < limits.min) | (value > min(limits.max, 2**63 - 1))
        message = f"a Python integer is out of bounds for {dtype}"
        current().check(is_outside, IntegerOverflowError, message)
    return Array.of(cast(value, element_type(dtype)), array.shape)


def _truncate(value: Value, dtype: DType) -> Value:
    """Out of range, LLVM's result is poison; NumPy's is only unspecified."""
    if dtype == np.uint64:
        return value.function.select(
            value < 0,
            value.astype(INT64).freeze().astype(dtype),
            value.astype(dtype).freeze(),
        )
    through = INT32 if dtype.itemsize < 4 or dtype == INT32 else INT64
    return value.astype(through).freeze().astype(dtype)


def _round_to_bfloat16(value: Value, dtype: DType) -> Value:
    """In integers: LLVM would call a helper for each lane, or flush denormals."""
    bits = value.bitcast(np.uint32)
    nearest_even = bits + 0x7FFF + ((bits >> 16) & 1)
    is_nan = (bits & 0x7FFF_FFFF) > 0x7F80_0000
    rounded = value.function.select(is_nan, bits | 0x40_0000, nearest_even)
    return (rounded >> 16).astype(np.uint16).bitcast(dtype)


def _round_to_odd(value: Value) -> Value:
    """A float32 that rounds to the same float16 as the float64 `value` does."""
    with value.function.fast_math():
        single = value.astype(FLOAT32)
        back = single.astype(FLOAT64)
        toward_zero = single.bitcast(INT32) - (abs(back) > abs(value)).astype(INT32)
        is_inexact = back != value
    return (toward_zero | is_inexact.astype(INT32)).bitcast(FLOAT32)
