"""Python's `math`, whose functions give Python's numbers and raise outside their domains."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from matlower.builder.types import BOOL, FLOAT64, INT64, is_float
from matlower.errors import IntegerOverflowError, InvalidTypeError, InvalidValueError
from matlower.jit.flow.paths import check
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy import math_loops, python_rounding
from matlower.jit.numpy.conversion import constant, node_of, shape_of
from matlower.jit.numpy.dispatch import evaluate, follow
from matlower.jit.numpy.python_numbers import exactly, float_power, to_int
from matlower.jit.numpy.ufuncs import primitive
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import (
    HANDLERS,
    Traced,
    call,
    handles,
    number,
    python_type,
    scalar,
    traced_in,
)

_MAX_STEPS = 16
# An exact sum of floats has at most one part for each power of two.
_MAX_PARTS = 2100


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
            result = call(ufunc, *xs) if isinstance(ufunc, np.ufunc) else ufunc(*xs)
            if overflows:
                are_finite = functools.reduce(np.logical_and, map(np.isfinite, xs))
                check(
                    node_of(np.isinf(result) & are_finite),
                    IntegerOverflowError,
                    "math range error",
                )
        return number(node_of(result))

    return handler


def _is_pole(x: Any) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _is_undefined_division(x: Any, y: Any) -> Any:
    return (np.isinf(x) & ~np.isnan(y)) | ((y == 0) & ~np.isnan(x))


def _remainder(x: Any, y: Any) -> Any:
    """Every step is exact. Reducing by twice the divisor shows which way a tie goes."""
    divisor = abs(y)
    rest = np.fmod(abs(x), 2 * divisor)
    once = rest - divisor
    rest = np.where(
        rest <= -once, rest, np.where(once < divisor - once, once, once - divisor)
    )
    return np.where(np.signbit(x), -rest, rest)


def _is_undefined_fma(x: Any, y: Any, z: Any) -> Any:
    return np.isnan(_fma(x, y, z)) & ~(np.isnan(x) | np.isnan(y) | np.isnan(z))


def _ulp(x: Any) -> Any:
    size = np.minimum(abs(x), np.nextafter(sys.float_info.max, 0))
    return np.where(np.isinf(x), np.inf, np.spacing(size))


_fma = primitive("fma")
_log = _function(np.log, lambda x: x <= 0)
_hypot = _function(np.hypot)


def _log_to_base(x: Any, base: Any = None, /) -> Any:
    return _log(x) if base is None else _log(x) / _log(base)


HANDLERS |= {
    math.sqrt: _function(
        np.sqrt, lambda x: np.False_ if _is_never_negative(node_of(x)) else x < 0
    ),
    math.log: _log_to_base,
    math.log1p: _function(np.log1p, lambda x: x <= -1),
    math.acosh: _function(np.arccosh, lambda x: x < 1),
    math.atanh: _function(np.arctanh, lambda x: abs(x) >= 1),
    math.fmod: _function(np.fmod, _is_undefined_division),
    math.remainder: _function(_remainder, _is_undefined_division),
    math.erf: _function(primitive("erf")),
    math.erfc: _function(primitive("erfc")),
    math.gamma: _function(primitive("tgamma"), _is_pole, overflows=True),
    math.lgamma: _function(
        primitive("lgamma"), lambda x: _is_pole(x) & np.isfinite(x), overflows=True
    ),
    math.ulp: _function(_ulp),
    math.hypot: lambda *xs: functools.reduce(_hypot, xs[1:], _function(np.fabs)(xs[0])),
    math.modf: lambda x: tuple(
        number(node_of(part)) for part in call(np.modf, real(x))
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
        for name in "atan atan2 tanh asinh cbrt fabs copysign degrees radians isnan isinf isfinite fmax fmin signbit".split()  # noqa: SIM905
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
        if name == "trunc" and not hasattr(x.__class__, "__trunc__"):
            raise InvalidTypeError(
                f"type {x.__class__.__name__} doesn't define __trunc__ method"
            )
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


def integer(x: Any) -> Any:
    """The argument as one of Python's integers, as `operator.index` has it."""
    node = node_of(x)
    is_bool = node.dtype == BOOL and python_type(x) is None
    if node.shape or is_float(node.dtype) or is_bool or isinstance(x, list | tuple):
        raise InvalidTypeError(
            f"'{x.__class__.__name__}' object cannot be interpreted as an integer"
        )
    return to_int(node)


def _natural(x: Any, name: str) -> Any:
    n = integer(x)
    check(
        node_of(n < 0),
        InvalidValueError,
        f"{name}() is not defined for negative values",
    )
    return n


@handles(math.frexp)
def _frexp(x: Any) -> Any:
    fraction, exponent = call(np.frexp, real(x))
    return number(node_of(fraction)), to_int(node_of(exponent))


@handles(math.ldexp)
def _ldexp(x: Any, i: Any, /) -> Any:
    if not isinstance(i, int):
        raise InvalidTypeError("Expected an int as second argument to ldexp.")
    count = i if isinstance(i, Traced) else max(min(i, 2**31), -(2**31))
    return _function(
        lambda x: call(np.ldexp, x, scalar(node_of(count, INT64))), overflows=True
    )(x)


@handles(math.nextafter)
def _nextafter(x: Any, y: Any, /, *, steps: Any = None) -> Any:
    count = 1 if steps is None else constant(_natural(steps, "nextafter"))
    if count > _MAX_STEPS:
        refuse(f"math.nextafter takes at most {_MAX_STEPS} steps here")
    result = number(node_of(real(x)))
    for _ in range(count):
        result = _function(np.nextafter)(result, y)
    return result


@handles(math.gcd)
def _gcd(*integers: Any) -> Any:
    sizes = [abs(integer(x)) for x in integers]
    return functools.reduce(lambda a, b: number(node_of(call(np.gcd, a, b))), sizes)


@handles(math.lcm)
def _lcm(*integers: Any) -> Any:
    def of_two(a: Any, b: Any) -> Any:
        common = call(math.gcd, a, b)
        return a // (common + (common == 0)) * b

    return functools.reduce(of_two, [abs(integer(x)) for x in integers])


@handles(math.isqrt)
def _isqrt(n: Any, /) -> Any:
    """A float's root is the answer, or one too many."""
    whole = scalar(node_of(_natural(n, "isqrt"), INT64))
    with exactly():
        root = np.sqrt(whole).astype(INT64)
    return number(node_of(root - (root * root > whole)))


@handles(math.perm, math.factorial)
def _perm(n: Any, k: Any = None, /) -> Any:
    n = _natural(n, "perm")
    return follow(math_loops.perm, (n, n if k is None else _natural(k, "perm")), {})


@handles(math.comb)
def _comb(n: Any, k: Any, /) -> Any:
    return follow(math_loops.comb, (_natural(n, "comb"), _natural(k, "comb")), {})


def _of_iterables(function: Callable[..., Any], handler: Callable[..., Any]) -> None:
    """A generator does not show whether its items are traced until it is run."""

    @handles(function, always=True)
    def run(*iterables: Any, **options: Any) -> Any:
        listed = [list(it) if isinstance(it, Iterator) else it for it in iterables]
        if all(value.is_known for value in traced_in((listed, *options.values()))):
            return evaluate(function, listed, options)
        return handler(*listed, **options)


def _fsum(values: Any, /) -> Any:
    room = _MAX_PARTS
    if type(values) in (list, tuple):
        room = min(len(values) + 1, room)
        values = call(np.array, [real(value) for value in values])
    with exactly():
        return follow(math_loops.fsum, (values, room), {})


def _prod(items: Any, /, *, start: Any = 1) -> Any:
    return functools.reduce(lambda a, b: a * b, items, start)


def _dist(p: Any, q: Any, /) -> Any:
    return call(math.hypot, *(real(a) - real(b) for a, b in zip(p, q, strict=True)))


def _sumprod(p: Any, q: Any, /) -> Any:
    total, lost = 0, 0.0
    for a, b in zip(p, q, strict=True):
        total, lost = python_rounding.add_to_sum(total, lost, a * b)
        if python_type(total) is python_type(a * b) is float:
            lost += python_rounding.product_error(a, b)
    return python_rounding.with_lost(total, lost)


_of_iterables(math.fsum, _fsum)
_of_iterables(math.prod, _prod)
_of_iterables(math.dist, _dist)

# Newer versions of Python have these.
if hasattr(math, "sumprod"):
    _of_iterables(math.sumprod, _sumprod)
HANDLERS |= {
    getattr(math, name): handler
    for name, handler in {
        "fma": _function(_fma, _is_undefined_fma, overflows=True),
        "isnormal": _function(
            lambda x: np.isfinite(x) & (abs(x) >= sys.float_info.min)
        ),
        "issubnormal": _function(lambda x: (x != 0) & (abs(x) < sys.float_info.min)),
    }.items()
    if hasattr(math, name)
}
