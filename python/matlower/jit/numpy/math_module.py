"""Python's `math`, whose functions give Python's numbers and raise outside their domains."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, is_float
from matlower.errors import IntegerOverflowError, InvalidTypeError, InvalidValueError
from matlower.jit.flow.paths import check
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy.conversion import node_of, shape_of
from matlower.jit.numpy.python_numbers import exactly, float_power, to_int
from matlower.jit.trace.context import current
from matlower.jit.trace.values import HANDLERS, call, handles, number, scalar


def real(x: Any) -> Any:
    """The argument as a float64 scalar, as `float()` has it."""
    if isinstance(x, list | tuple) or x is None:
        raise InvalidTypeError(f"must be real number, not {x.__class__.__name__}")
    if shape := shape_of(x):
        float(np.ones([min(extent, 2) for extent in shape]))  # NumPy's own error.
    return scalar(current().graph.reshape(node_of(x, FLOAT64), ()))


def _is_never_negative(node: Node, depth: int = 8) -> bool:
    """A sum of squares needs no check before its root."""
    if node.op is Op.CONSTANT:
        return not (node.detail < 0).any()
    if node.op is not Op.MAP or not depth:
        return False
    if node.detail in ("absolute", "sqrt", "exp") or (
        node.detail == "multiply" and len(set(node.operands)) == 1
    ):
        return True
    return node.detail in ("add", "multiply") and all(
        _is_never_negative(part, depth - 1) for part in node.operands
    )


def _function(
    ufunc: Any, is_outside: Callable[..., Any] | None = None, *, overflows: bool = False
) -> Callable[..., Any]:
    def handler(*args: Any) -> Any:
        xs = [real(arg) for arg in args]
        with exactly(), np.errstate(all="ignore"):
            if is_outside is not None:
                check(node_of(is_outside(*xs)), InvalidValueError, "math domain error")
            result = call(ufunc, *xs)
            if overflows:
                are_finite = functools.reduce(np.logical_and, map(np.isfinite, xs))
                check(
                    node_of(np.isinf(result) & are_finite),
                    IntegerOverflowError,
                    "math range error",
                )
        return number(node_of(result))

    return handler


_log = _function(np.log, lambda x: x <= 0)
_hypot = _function(np.hypot)
HANDLERS |= {
    math.sqrt: _function(
        np.sqrt, lambda x: np.False_ if _is_never_negative(node_of(x)) else x < 0
    ),
    math.log: lambda x, base=None: _log(x) if base is None else _log(x) / _log(base),
    math.log1p: _function(np.log1p, lambda x: x <= -1),
    math.acosh: _function(np.arccosh, lambda x: x < 1),
    math.atanh: _function(np.arctanh, lambda x: abs(x) >= 1),
    math.fmod: _function(
        np.fmod, lambda x, y: (np.isinf(x) & ~np.isnan(y)) | ((y == 0) & ~np.isnan(x))
    ),
    math.hypot: lambda *xs: functools.reduce(_hypot, xs[1:], _function(np.fabs)(xs[0])),
    math.dist: lambda p, q: call(
        math.hypot, *(real(a) - real(b) for a, b in zip(p, q, strict=True))
    ),
    math.modf: lambda x: tuple(
        number(node_of(part)) for part in call(np.modf, real(x))
    ),
    math.prod: lambda items, *, start=1: functools.reduce(
        lambda a, b: a * b, items, start
    ),
    **{
        getattr(math, name): _function(getattr(np, name), np.isinf)
        for name in ("sin", "cos", "tan")
    },
    **{
        getattr(math, name): _function(getattr(np, name), lambda x: abs(x) > 1)
        for name in ("asin", "acos")
    },
    **{
        getattr(math, name): _function(getattr(np, name), lambda x: x <= 0)
        for name in ("log2", "log10")
    },
    **{
        getattr(math, name): _function(getattr(np, name), overflows=True)
        for name in ("exp", "exp2", "expm1", "sinh", "cosh")
        if hasattr(math, name)
    },
    **{
        getattr(math, name): _function(getattr(np, name))
        for name in "atan atan2 tanh asinh cbrt fabs copysign degrees radians isnan isinf isfinite".split()  # noqa: SIM905
        if hasattr(math, name)
    },
}


@handles(math.pow)
def _pow(x: Any, y: Any) -> Any:
    with exactly():
        return number(
            float_power(
                node_of(real(x)),
                node_of(real(y)),
                zero=InvalidValueError,
                fraction=InvalidValueError,
            )
        )


def _rounding(name: str) -> Callable[[Any], Any]:
    def handler(x: Any) -> Any:
        node = node_of(x if not shape_of(x) else real(x))
        return to_int(current().graph.map(name, node) if is_float(node.dtype) else node)

    return handler


HANDLERS |= {
    getattr(math, name): _rounding(name) for name in ("floor", "ceil", "trunc")
}


@handles(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = (real(item) for item in (a, b, rel_tol, abs_tol))
    with exactly(), np.errstate(all="ignore"):
        check(
            node_of((relative < 0) | (absolute < 0)),
            InvalidValueError,
            "tolerances must be non-negative",
        )
        gap = abs(x - y)
        is_near = (
            (gap <= abs(relative * x)) | (gap <= abs(relative * y)) | (gap <= absolute)
        )
        return number(node_of((x == y) | (is_near & ~np.isinf(x) & ~np.isinf(y))))
