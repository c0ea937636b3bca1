"""The normal distributions of scipy.stats, which filters use for their likelihoods."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64
from matlower.errors import InvalidValueError, ShapeError, SingularMatrixError
from matlower.jit.flow.paths import check
from matlower.jit.numpy.conversion import as_array, constant, node_of
from matlower.jit.numpy.scipy_linalg import check_is_finite
from matlower.jit.trace.values import HANDLERS, call

_LOG_TWO_PI = math.log(2 * math.pi)
# SciPy takes an eigenvalue as zero below this share of the largest.
_RANK_TOLERANCE = 1e6 * np.finfo(FLOAT64).eps


def _normal_logpdf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    at, centre, width = (call(np.asarray, item, FLOAT64) for item in (x, loc, scale))
    with np.errstate(all="ignore"):
        logarithm = (
            -0.5 * call(np.square, (at - centre) / width)
            - _LOG_TWO_PI / 2
            - call(np.log, width)
        )
    return call(np.where, width > 0, logarithm, np.nan)[()]


def _normal_tail(name: str, sign: int) -> Callable[..., Any]:
    """One of scipy.special's functions, of the standard score or its negative."""

    def handler(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        at, centre, width = (
            call(np.asarray, item, FLOAT64) for item in (x, loc, scale)
        )
        with np.errstate(all="ignore"):
            result = call(_special(name), sign * (at - centre) / width)
        return call(np.where, width > 0, result, np.nan)[()]

    return handler


def _normal_quantile(sign: int) -> Callable[..., Any]:
    def handler(q: Any, loc: Any = 0, scale: Any = 1) -> Any:
        share, centre, width = (
            call(np.asarray, item, FLOAT64) for item in (q, loc, scale)
        )
        with np.errstate(all="ignore"):
            result = sign * call(_special("ndtri"), share) * width + centre
        return call(np.where, width > 0, result, np.nan)[()]

    return handler


def _special(name: str) -> Any:
    """Whoever calls scipy.stats has imported scipy.special."""
    return getattr(sys.modules["scipy.special"], name)


def _multivariate_logpdf(
    x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False
) -> Any:
    at = as_array(x, FLOAT64)
    spread: Any = as_array(cov, FLOAT64)
    centre = (
        call(np.zeros, spread.shape[:1] or 1)
        if mean is None
        else as_array(mean, FLOAT64)
    )
    size = centre.size
    centre = centre.reshape(1) if size == 1 else centre
    if spread.ndim < 2:
        spread = spread * np.eye(size) if not spread.ndim else call(np.diag, spread)
    if centre.ndim != 1 or spread.shape != (size, size):
        raise ShapeError(
            f"a mean of shape {centre.shape} cannot have a covariance of shape {spread.shape}"
        )
    check_is_finite(spread)
    values, vectors = call(np.linalg.eigh, spread)
    tolerance = _RANK_TOLERANCE * abs(values).max()
    check(
        node_of(values.min() < -tolerance),
        InvalidValueError,
        "The input matrix must be symmetric positive semidefinite.",
    )
    is_kept = values > tolerance
    if not constant(allow_singular):
        check(
            node_of(~is_kept.all()),
            SingularMatrixError,
            "When `allow_singular is False`, the input matrix must be symmetric positive definite.",
        )
    points = at[..., None] if not at.ndim or (at.ndim == 1 and size == 1) else at
    along = (points - centre) @ vectors
    kept = np.where(is_kept, values, 1)
    distance = np.where(is_kept, np.square(along) / kept, 0).sum(-1)
    logarithm = -0.5 * (is_kept.sum() * _LOG_TWO_PI + np.log(kept).sum() + distance)
    # A point outside the subspace of a singular distribution has no density.
    is_outside = ~is_kept.all() & ~(
        call(np.linalg.norm, np.where(is_kept, 0, along), axis=-1) < 1e3 * tolerance
    )
    return np.where(is_outside, -np.inf, logarithm).squeeze()[()]


HANDLERS |= {
    "scipy.stats.norm.logpdf": _normal_logpdf,
    "scipy.stats.norm.pdf": lambda *args, **kwargs: call(
        np.exp, _normal_logpdf(*args, **kwargs)
    ),
    "scipy.stats.norm.cdf": _normal_tail("ndtr", 1),
    "scipy.stats.norm.sf": _normal_tail("ndtr", -1),
    "scipy.stats.norm.logcdf": _normal_tail("log_ndtr", 1),
    "scipy.stats.norm.logsf": _normal_tail("log_ndtr", -1),
    "scipy.stats.norm.ppf": _normal_quantile(1),
    "scipy.stats.norm.isf": _normal_quantile(-1),
    "scipy.stats.multivariate_normal.logpdf": _multivariate_logpdf,
    "scipy.stats.multivariate_normal.pdf": lambda *args, **kwargs: call(
        np.exp, _multivariate_logpdf(*args, **kwargs)
    ),
}
