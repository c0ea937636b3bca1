"""The common functions of scipy.special, on real numbers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64
from matlower.jit.numpy.conversion import as_ndarray, constant
from matlower.jit.numpy.ufuncs import composite, primitive
from matlower.jit.trace.values import HANDLERS, call, handles

_Function = Callable[..., Any]
_ROOT_PI = math.sqrt(math.pi)
# From here on erfc nears underflow, and its asymptotic series needs few terms.
_FAR = 25.0
# The positive root of digamma, in two parts.
_DIGAMMA_ROOT = 1.4616321449683622, 9.549995429965697e-17
_DIGAMMA_SHIFT = 10
# B(2k) / 2k, for Bernoulli's numbers.
_DIGAMMA_SERIES = 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12

_erf, _erfc = primitive("erf"), primitive("erfc")


def _special(name: str, *, in_double: bool = False) -> Callable[[_Function], _Function]:
    """`in_double` is for a formula that would lose too many of a float32's digits."""

    def register(function: _Function) -> _Function:
        def widened(*xs: Any) -> Any:
            return function(*(x.astype(FLOAT64) for x in xs))

        composite(f"scipy.special.{name}")(widened if in_double else function)
        return function

    return register


def _polynomial(x: Any, coefficients: tuple[Any, ...]) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _log_where(is_needed: Any, x: Any) -> Any:
    """The logarithm of zero or less takes a slow path, even if nothing reads it."""
    return np.log(np.where(is_needed, x, 1))


def _log_gamma(x: Any) -> Any:
    """SciPy's is infinite wherever gamma overflows near zero."""
    return primitive("lgamma")(np.where(abs(x) < 1 / sys.float_info.max, 0, x))


_ONE_LINERS: dict[str, _Function] = {
    "erf": _erf,
    "erfc": _erfc,
    "gamma": primitive("tgamma"),
    "gammaln": lambda x: np.where(np.isinf(x), x, _log_gamma(x)),
    "loggamma": lambda x: np.where(x < 0, np.nan, _log_gamma(x)),
    "cbrt": np.cbrt,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "exp10": lambda x: np.power(10.0, x),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "log_expit": lambda x: np.where(x < 0, x, -0.0) - np.log1p(np.exp(-abs(x))),
    "xlogy": lambda x, y: np.where(
        (x == 0) & (y == y), 0, x * _log_where((x != 0) | (y != y), y)
    ),
    "xlog1py": lambda x, y: np.where((x == 0) & (y == y), 0, x * np.log1p(y)),
    "entr": lambda x: np.where(
        x < 0, -np.inf, np.where(x == 0, 0, -x * _log_where(x > 0, x))
    ),
}
for _name, _function in _ONE_LINERS.items():
    _special(_name)(_function)


@_special("logit")
def _logit(p: Any) -> Any:
    """1 - 2p is exact where the result is small."""
    nearer = np.minimum(p, 1 - p) + 0.0
    # The reciprocal of a denormal would overflow.
    is_denormal = abs(nearer) < np.finfo(p.dtype).tiny
    size = np.log1p((1 - 2 * nearer) / np.where(is_denormal, nearer * 2.0**60, nearer))
    return np.copysign(np.where(is_denormal, size + 60 * math.log(2), size), p - 0.5)


@_special("cosm1", in_double=True)
def _cosm1(x: Any) -> Any:
    return 0 - 2 * np.square(np.sin(x / 2))


@_special("exprel", in_double=True)
def _exprel(x: Any) -> Any:
    return np.where(x == 0, 1, np.where(x == np.inf, x, np.expm1(x) / x))


@_special("rel_entr", in_double=True)
def _rel_entr(x: Any, y: Any) -> Any:
    is_usual = (x > 0) & (y > 0)
    gap = abs(x - y) / np.minimum(x, y)
    is_extreme = is_usual & ~(gap < np.inf)
    logarithm = np.where(
        is_extreme,
        _log_where(is_extreme, x) - _log_where(is_extreme, y),
        np.copysign(np.log1p(np.where(is_usual, gap, 0)), x - y),
    )
    return _divergence(x, y, x * logarithm, 0)


@_special("kl_div", in_double=True)
def _kl_div(x: Any, y: Any) -> Any:
    return _divergence(x, y, x * _log_where((x > 0) & (y > 0), x / y) - x + y, y)


def _divergence(x: Any, y: Any, usual: Any, at_zero: Any) -> Any:
    edge = np.where((x == 0) & (y >= 0), at_zero, np.inf)
    return np.where(
        ((x > 0) & (y > 0)) | np.isnan(x) | np.isnan(y),
        np.where(y == y, usual, y),
        edge,
    )


@_special("huber")
def _huber(delta: Any, r: Any) -> Any:
    loss = np.where(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta))
    return np.where(delta < 0, np.inf, loss)


@_special("pseudo_huber", in_double=True)
def _pseudo_huber(delta: Any, r: Any) -> Any:
    square = np.square(r / delta)
    growth = np.where(square == np.inf, square, square / (np.sqrt(1 + square) + 1))
    loss = np.where((delta == 0) | (r == 0), 0, delta * delta * growth)
    return np.where(delta < 0, np.inf, loss)


def _box_cox(logarithm: Any, power: Any) -> Any:
    exponent = power * logarithm
    # The quotient may be finite where its numerator is not.
    root = np.exp(exponent / 2)
    result = np.where(
        exponent < 709, np.expm1(exponent) / power, root / power * root - 1 / power
    )
    return np.where((abs(power) < 1e-19) | (abs(exponent) < 1e-17), logarithm, result)


_special("boxcox", in_double=True)(lambda x, power: _box_cox(np.log(x), power))
_special("boxcox1p", in_double=True)(lambda x, power: _box_cox(np.log1p(x), power))


@_special("gammasgn")
def _gammasgn(x: Any) -> Any:
    whole = np.floor(x)
    is_negative = (x < 0) & (np.floor(whole / 2) * 2 != whole)
    sign = np.where(x == 0, np.copysign(1, x), np.where(is_negative, -1, 1))
    return np.where(np.isnan(x) | ((x < 0) & (x == whole)), np.nan, sign)


def _digamma_tail(z: Any) -> Any:
    return _polynomial(1 / (z * z), _DIGAMMA_SERIES) / (z * z)


@_special("psi", in_double=True)
def _digamma(x: Any) -> Any:
    """It is summed as a difference from its root, so that it is accurate there."""
    root, root_rest = _DIGAMMA_ROOT
    z = np.minimum(np.where(x < 0, 1 - x, x), np.finfo(FLOAT64).max)
    gap, far, far_root = z - root - root_rest, z + _DIGAMMA_SHIFT, root + _DIGAMMA_SHIFT
    total = np.log1p(gap / far_root) + (_digamma_tail(far_root) - _digamma_tail(far))
    total = total + gap / far * (0.5 / far_root)
    for k in reversed(range(_DIGAMMA_SHIFT)):
        total = total + gap * (1 / (root + k)) / (z + k if k else z)
    fraction = x - np.rint(x)
    reflected = np.where(
        fraction == 0, np.nan, total - math.pi / np.tan(math.pi * fraction)
    )
    return np.where(x < 0, reflected, np.where(x == np.inf, x, total))


# The normal distribution.


def _far_erfcx(x: Any) -> Any:
    """exp(x^2) erfc(x), for x of at least `_FAR`."""
    return _polynomial(-0.5 / (x * x), (1, 1, 3, 15, 105, 945, 10395)) / _ROOT_PI / x


@_special("erfcx", in_double=True)
def _erfcx(x: Any) -> Any:
    near = np.clip(x, -27, _FAR)
    # The square is made in two parts, since exp would magnify its rounding.
    high = near.astype(np.float32).astype(FLOAT64)
    scale = np.exp(high * high) * np.exp((near - high) * (near + high))
    return np.where(x > _FAR, _far_erfcx(x), scale * _erfc(near))


@_special("ndtr", in_double=True)
def _ndtr(x: Any) -> Any:
    return 0.5 * _erfc(x * -math.sqrt(0.5))


@_special("log_ndtr", in_double=True)
def _log_ndtr(x: Any) -> Any:
    t = x * -math.sqrt(0.5)
    tail = 0.5 * _erfc(np.where(t > _FAR, 0, abs(t)))
    lower = _log_where(t > 0, np.where(t > _FAR, 0.5 * _far_erfcx(t), tail))
    return np.where(t > 0, lower - np.where(t > _FAR, t * t, 0), np.log1p(-tail))


def _inverse_erf(p: Any, q: Any) -> Any:
    """Solves erf(y) = p, where q is 1 - p, and the smaller of the two is exact.

    Winitzki's guess has three digits. Taylor's series in the error of log(erfc(y))
    gives the rest.
    """
    is_inside = q > 0
    log_q = _log_where(is_inside, q)
    w = -log_q - np.log1p(np.where(is_inside, p, 0))
    b = 2 / (0.147 * math.pi) - w / 2
    y = np.sqrt(abs(np.sqrt(b * b + w / 0.147) - b))
    is_far = y > _FAR
    tail = np.where(is_far, _far_erfcx(y), _erfc(np.minimum(y, _FAR)))
    square = np.where(is_far, y * y, 0)
    excess = np.where(is_far, tail - 1, np.where(p < 0.5, p - _erf(y), tail - q) / q)
    error = np.log1p(np.where(is_inside, excess, 0)) - np.where(
        is_far, square + log_q, 0
    )
    # This is the slope of y against the error, and then its derivatives by y.
    r = tail * np.exp(y * y - square) * (_ROOT_PI / 2)
    r1 = 2 * y * r - 1
    r2 = 2 * (r + y * r1)
    r3 = 2 * (2 * r1 + y * r2)
    r4 = 2 * (3 * r2 + y * r3)
    a, b, c, d = r1, r * r2, r * r * r3, r * r * r * r4
    third, fourth = a * a + b, a * (a * a + 4 * b) + c
    fifth = a * a * (a * a + 11 * b) + 7 * a * c + 4 * b * b + d
    series = 1, a / 2, third * (1 / 6), fourth * (1 / 24), fifth * (1 / 120)
    y = y + error * r * _polynomial(error, series)
    # Below this, the guess's absolute error would show, and erf is linear.
    y = np.where(p < 1e-9, p * (_ROOT_PI / 2), y)
    return np.where(is_inside, y, np.where(q == 0, np.inf, np.nan))


@_special("erfinv", in_double=True)
def _erfinv(p: Any) -> Any:
    return np.copysign(_inverse_erf(abs(p), 1 - abs(p)), p + 0.0)


@_special("erfcinv", in_double=True)
def _erfcinv(q: Any) -> Any:
    return -np.copysign(_inverse_erf(abs(1 - q), np.minimum(q, 2 - q)), q - 1)


@_special("ndtri", in_double=True)
def _ndtri(p: Any) -> Any:
    return -math.sqrt(2) * _erfcinv(2 * p)


# Functions of whole arrays.


def _finite_or_zero(x: Any) -> Any:
    return np.where(np.isfinite(x), x, 0)


@handles("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    x = as_ndarray(x)
    powers = np.exp(x - np.max(x, axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


@handles("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_ndarray(x)
    shifted = x - _finite_or_zero(np.max(x, axis, keepdims=True))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@handles("scipy.special.logsumexp")
def _logsumexp(
    a: Any,
    axis: Any = None,
    b: Any = None,
    keepdims: Any = False,
    return_sign: Any = False,
) -> Any:
    """The largest terms are summed apart, so that tiny ones beside them still count."""
    given = [as_ndarray(a)] if b is None else [a, b]
    given = [
        item if isinstance(item, int | float) else as_ndarray(item) for item in given
    ]
    dtype = np.result_type(*(getattr(item, "dtype", 1) for item in given), 1.0)
    a = np.atleast_1d(as_ndarray(a).astype(dtype))
    if b is not None:
        b = as_ndarray(b).astype(dtype)
        a = np.where(b == 0, -np.inf, a)
    top = np.max(a, axis, keepdims=True)
    shift, weights = _finite_or_zero(top), dtype.type(1) if b is None else b
    is_top = (a == top) & np.isfinite(top)
    large = np.sum(np.where(is_top, weights, 0), axis, keepdims=True)
    small = np.sum(
        np.where(is_top, 0, weights * np.exp(a - shift)), axis, keepdims=True
    )
    total = large + small
    if b is None:
        size = np.log1p(small + (large - 1))
    else:
        size = np.where(
            (large == 1) & (small > -0.5), np.log1p(small), np.log(abs(total))
        )
    results = [size + shift, np.sign(total)]
    if not constant(return_sign):
        results = [np.where(total < 0, np.nan, results[0])]
    if not constant(keepdims):
        results = [np.squeeze(result, axis)[()] for result in results]
    return tuple(results) if len(results) > 1 else results[0]


HANDLERS["scipy.special.softplus"] = lambda x: call(np.logaddexp, 0, x)
