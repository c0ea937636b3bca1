"""Operators between Python's own numbers, which follow Python's rules.

Where Python would raise, or leave 64 bits, the kernel fails.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from matlower.builder.types import BOOL, FLOAT64, INT64, is_float
from matlower.errors import (
    DivisionByZeroError,
    IntegerOverflowError,
    InvalidValueError,
    TraceError,
)
from matlower.jit.flow.paths import check
from matlower.jit.graph import integers
from matlower.jit.graph.functions import COMPARISONS
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy import python_rounding
from matlower.jit.numpy.conversion import check_fits, constant, node_of
from matlower.jit.numpy.ufuncs import call_ufunc, power
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import (
    TracedScalar,
    call,
    handles,
    nodes_of,
    number,
    python_type,
)

_DIVISIONS = ("divide", "floor_divide", "remainder")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_INTEGRAL = (*_BITWISE, "left_shift", "right_shift", "invert")
_TOO_LARGE = "a Python integer needs more than 64 bits"


@contextlib.contextmanager
def exactly() -> Iterator[None]:
    """Checks for NaN and infinity must work whatever `math=` says."""
    graph = current().graph
    outer, graph.math = graph.math, "blas" if graph.math == "fast" else graph.math
    try:
        yield
    finally:
        graph.math = outer


@handles(float)
def _operate(ufunc: np.ufunc, *numbers: Any) -> Any:
    name, kinds = ufunc.__name__, {python_type(item) for item in numbers}
    if name == "matmul" or (name in _INTEGRAL and float in kinds):
        return NotImplemented
    if name == "divmod":
        return numbers[0] // numbers[1], numbers[0] % numbers[1]
    if len(numbers) > 2:
        refuse("pow() with a modulus is not supported", *nodes_of(numbers))
    with exactly():
        may_round = any(map(python_rounding.may_round, numbers))
        if name in COMPARISONS and float in kinds and may_round:
            return number(python_rounding.comparison(name, *numbers))
        if name == "divide" and float not in kinds and may_round:
            _check_divisor(name, node_of(numbers[1], FLOAT64))
            return number(python_rounding.quotient(*numbers))
        if name in COMPARISONS:
            return number(node_of(call_ufunc(ufunc, *numbers)))
        if name == "power" and float not in kinds:
            numbers = numbers[0], constant(numbers[1], "an integer's exponent")
            kinds.add(float if numbers[1] < 0 else int)
        if float in kinds or name == "divide":
            return number(
                _of_floats(name, *(node_of(item, FLOAT64) for item in numbers))
            )
        dtype = BOOL if kinds == {bool} and name in _BITWISE else INT64
        return number(_of_integers(name, *(node_of(item, dtype) for item in numbers)))


def _check_divisor(name: str, divisor: Node) -> None:
    if name in _DIVISIONS:
        check(
            current().graph.compare("equal", divisor, 0),
            DivisionByZeroError,
            "division by zero",
        )


def _of_floats(name: str, *nodes: Node) -> Node:
    graph = current().graph
    _check_divisor(name, nodes[-1])
    if name == "positive":
        return nodes[0]
    if name != "power":
        return graph.map(name, *nodes)
    return float_power(*nodes, zero=DivisionByZeroError, fraction=TraceError)


def float_power(
    a: Node, b: Node, *, zero: type[Exception], fraction: type[Exception]
) -> Node:
    """`zero` is for zero to a negative power, and `fraction` for a negative number's root."""
    graph = current().graph
    base, exponent = TracedScalar(a), TracedScalar(b)
    result: Any = TracedScalar(power(a, b))
    with np.errstate(all="ignore"):
        if b.op is Op.CONSTANT and b.detail == 0.5:
            result = np.where(base == -math.inf, -base, result)[()]
        is_finite = np.isfinite(base) & np.isfinite(exponent)
        check(
            node_of(is_finite & (base == 0) & (exponent < 0)),
            zero,
            "zero to a negative power",
        )
        is_complex = is_finite & (base < 0) & (exponent != np.floor(exponent))
        check(
            node_of(is_complex),
            fraction,
            "a negative number to a fractional power is complex",
        )
        if b.op is not Op.CONSTANT or not 0 <= b.detail <= 1:
            check(
                node_of(is_finite & np.isinf(result)),
                IntegerOverflowError,
                "a power is too large",
            )
    return graph.cast(node_of(result), FLOAT64)


def _checked(name: str, a: Node, b: Node) -> Node:
    graph, (least, most) = current().graph, integers.limits(INT64)
    low, high = integers.result_bounds(name, a, b) or (least, most)
    if low < least or high > most:
        check(
            graph.map(f"{name}_overflows", a, b, dtype=BOOL),
            IntegerOverflowError,
            _TOO_LARGE,
        )
    return graph.map(name, a, b)


def _of_integers(name: str, a: Node, b: Node | None = None) -> Node:
    graph = current().graph
    zero, least = graph.integer(0), integers.limits(INT64)[0]
    if b is None:
        if name in ("negative", "absolute"):
            check(graph.compare("equal", a, least), IntegerOverflowError, _TOO_LARGE)
        return a if name == "positive" else graph.map(name, a)
    _check_divisor(name, b)
    if name in ("add", "subtract", "multiply"):
        return _checked(name, a, b)
    if name == "power":
        result = a if b.detail else graph.integer(1)
        for bit in f"{b.detail:b}"[1:]:
            result = _checked("multiply", result, result)
            result = _checked("multiply", result, a) if bit == "1" else result
        return result
    result = graph.map(name, a, b)
    if name == "floor_divide":
        overflows = graph.map(
            "logical_and",
            graph.compare("equal", a, least),
            graph.compare("equal", b, -1),
        )
        check(overflows, IntegerOverflowError, _TOO_LARGE)
    if name.endswith("shift"):
        check(graph.compare("less", b, zero), InvalidValueError, "negative shift count")
    if name == "left_shift":
        lost = graph.compare("not_equal", graph.map("right_shift", result, b), a)
        check(lost, IntegerOverflowError, _TOO_LARGE)
    return result


def to_int(node: Node) -> Any:
    """`int()` of a scalar."""
    if is_float(node.dtype) or node.dtype == np.uint64:
        with exactly():
            check_fits(node, INT64)
    return number(current().graph.cast(node, INT64))


@handles(round)
def _round(x: Any, digits: Any = None) -> Any:
    node = node_of(x)
    if digits is None:
        return to_int(
            current().graph.map("rint", node) if is_float(node.dtype) else node
        )
    if isinstance(x, TracedScalar):
        return call(np.round, x, digits)
    if is_float(node.dtype) or constant(digits) < 0:
        refuse(
            "round() of a Python number to some digits is not supported: use np.round",
            node,
        )
    return +x
