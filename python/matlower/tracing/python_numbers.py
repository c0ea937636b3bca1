"""Operators between Python's own numbers, which follow Python's rules.

Where Python would raise, or leave 64 bits, the kernel does before it writes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import BOOL, FLOAT64, INT64
from matlower.errors import DivisionByZeroError, IntegerOverflowError, InvalidValueError
from matlower.tracing.array import Array, handles, python_type, sources_of
from matlower.tracing.casts import convert
from matlower.tracing.context import current, refuse
from matlower.tracing.elementwise import call_ufunc

_DIVISIONS = (np.true_divide, np.floor_divide, np.remainder)
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
# The operators whose result can leave the range of their operands.
_GROWING = (
    np.add,
    np.subtract,
    np.multiply,
    np.negative,
    np.absolute,
    np.floor_divide,
    np.power,
)
_TYPES = {BOOL: bool, INT64: int, FLOAT64: float}


@handles(float)
def _operate(ufunc: np.ufunc, *numbers: Any) -> Array:
    kinds = {python_type(number) for number in numbers}
    if ufunc in (np.left_shift, np.right_shift, np.matmul):
        refuse(
            f"{ufunc.__name__} of Python numbers is not supported", sources_of(numbers)
        )
    dtype = (
        FLOAT64
        if float in kinds
        else BOOL
        if kinds == {bool} and ufunc in _LOGICAL
        else INT64
    )
    if ufunc is np.power and type(numbers[1]) is int and numbers[1] < 0:
        dtype = FLOAT64
    operands = [convert(number, dtype) for number in numbers]
    result = call_ufunc(ufunc, *operands)
    trace = current()
    with trace.function.fast_math():
        if ufunc in _DIVISIONS and (operands[1].sources or not numbers[1]):
            trace.check(
                operands[1].value() == 0, DivisionByZeroError, "division by zero"
            )
        if ufunc is np.power and dtype == FLOAT64:
            _check_power(operands[0].value(), operands[1].value(), result.value())
        if ufunc in _GROWING and dtype == INT64:
            estimate = call_ufunc(
                ufunc, *(convert(array, FLOAT64) for array in operands)
            )
            message = "a Python integer needs more than 64 bits"
            trace.check(abs(estimate.value()) >= 2.0**63, IntegerOverflowError, message)
    return Array.of(result.value(), (), _TYPES[result.dtype])


def _check_power(base: Value, exponent: Value, result: Value) -> None:
    trace = current()
    is_finite = (abs(base) < np.inf) & (abs(exponent) < np.inf)
    trace.check(
        is_finite & (base == 0) & (exponent < 0),
        DivisionByZeroError,
        "zero to a negative power",
    )
    trace.check(
        is_finite & (result != result),
        InvalidValueError,
        "a negative number to a fractional power is complex",
    )
    trace.check(
        is_finite & (abs(result) == np.inf),
        IntegerOverflowError,
        "a power is too large",
    )
