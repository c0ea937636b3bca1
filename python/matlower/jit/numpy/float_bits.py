"""NumPy's ufuncs that take a float apart, or step to its neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder.types import is_bfloat16
from matlower.jit.numpy.conversion import as_array
from matlower.jit.numpy.python_numbers import exactly
from matlower.jit.numpy.ufuncs import composite


def _bits(x: Any) -> Any:
    return as_array(x).view(f"i{x.dtype.itemsize}")


def _power_of_two(exponent: Any, like: Any) -> Any:
    """For an exponent of a normal number."""
    info = np.finfo(like.dtype)
    biased = exponent.astype(f"i{like.dtype.itemsize}") + (info.maxexp - 1)
    return as_array(biased << info.nmant).view(like.dtype)


@composite("frexp")
@exactly()
def _frexp(x: Any) -> tuple[Any, Any]:
    info = np.finfo(x.dtype)
    is_denormal = abs(x) < info.tiny
    bits = _bits(np.where(is_denormal, x * 2.0**info.nmant, x))
    field, half = (2 * info.maxexp - 1) << info.nmant, info.maxexp - 2
    exponent = ((bits & field) >> info.nmant) - half
    exponent = np.where(is_denormal, exponent - info.nmant, exponent)
    fraction = as_array(bits & ~field | half << info.nmant).view(x.dtype)
    has_exponent = np.isfinite(x) & (x != 0)
    return np.where(has_exponent, fraction, x), np.where(has_exponent, exponent, 0)


@composite("ldexp")
@exactly()
def _ldexp(x: Any, count: Any) -> Any:
    """Only the last of the two multiplications can round."""
    fraction, exponent = _frexp(x)
    limit = 3 * np.finfo(x.dtype).maxexp // 2
    total = np.clip(exponent + np.clip(count, -2 * limit, 2 * limit), -limit, limit)
    first = total >> 1
    return fraction * _power_of_two(first, x) * _power_of_two(total - first, x)


@composite("nextafter", keeps_types=True)
@exactly()
def _nextafter(x: Any, y: Any) -> Any:
    bits, sign = _bits(x), np.iinfo(f"i{x.dtype.itemsize}").min
    stepped = np.where((x < y) == (bits >= 0), bits + 1, bits - 1)
    stepped = np.where(x == 0, _bits(y) & sign | 1, stepped).view(x.dtype)
    return np.where(np.isnan(x), x, np.where(np.isnan(y) | (x == y), y, stepped))


@composite("spacing", keeps_types=True)
@exactly()
def _spacing(x: Any) -> Any:
    """NumPy steps a float16 upwards, and any other float away from zero."""
    infinity = x.dtype.type(np.inf)
    is_negative = _bits(x) < 0 if is_bfloat16(x.dtype) else x < 0
    end = np.where(is_negative & (x.dtype != np.float16), -infinity, infinity)
    return _nextafter(x, end) - x + (x - x)
