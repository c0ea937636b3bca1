"""Sums, extremes and the like, along axes or over all of an array."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from matlower.builder.types import BOOL, FLOAT64, DType, is_float
from matlower.tracing.array import Array, as_array, handles, sources_of
from matlower.tracing.casts import convert, working_type
from matlower.tracing.context import refuse
from matlower.tracing.elementwise import stand_in
from matlower.tracing.products import multiply, summed

# Longer sums go by rows first, which keeps rounding near that of NumPy's pairs.
_LONG_SUM = 4096

# Reduces a matrix along one axis.
_Reducer = Callable[[Array, int], Any]


def _axes(array: Array, axis: Any) -> list[int]:
    if axis is None or (not array.shape and axis in (0, -1)):  # As NumPy allows.
        return list(range(array.ndim))
    return sorted(normalize_axis_tuple(axis, array.ndim))


def _reduce(reducer: _Reducer, array: Array, axis: Any, keepdims: bool) -> Any:
    """Lays `array` out as a matrix that has the reduced axes on one side."""
    gone = _axes(array, axis)
    kept = [i for i in range(array.ndim) if i not in gone]
    count, others = (math.prod(array.shape[i] for i in axes) for axes in (gone, kept))
    if gone == list(range(len(gone))) and kept:
        result = reducer(array.reshape(count, others), 0)
    else:
        result = reducer(array.transpose(kept + gone).reshape(others, count), 1)
    shape = [
        1 if i in gone else n
        for i, n in enumerate(array.shape)
        if keepdims or i in kept
    ]
    return as_array(result).reshape(shape).copy()


def _add_along(matrix: Array, axis: int) -> Array:
    count, dtype = matrix.shape[axis], matrix.dtype
    if matrix.size == count > 0:
        rows = 1 << (count.bit_length() // 2)
        if count > _LONG_SUM and is_float(dtype):
            flat, whole = matrix.ravel(), count - count % rows
            sums = _add_along(flat[:whole].reshape(rows, -1), 0).ravel()
            matrix = as_array(
                np.concatenate([sums, flat[whole:]]) if whole < count else sums
            )
        value = matrix.value()
        return Array.of(summed(lambda: value.reduce("sum")), ())
    ones = Array.of_known(np.ones((count, 1) if axis else (1, count), dtype))
    return multiply(matrix, ones, dtype) if axis else multiply(ones, matrix, dtype)


def _part(matrix: Array, axis: int, start: int, stop: int) -> Any:
    return matrix[:, start:stop] if axis else matrix[start:stop]


def _extreme_along(ufunc: np.ufunc, name: str) -> _Reducer:
    def reducer(matrix: Array, axis: int) -> Any:
        if matrix.size == matrix.shape[axis]:
            return Array.of(matrix.value().reduce(name), ())
        # Taking an element twice changes nothing, so the halves may overlap.
        while (count := matrix.shape[axis]) > 1:
            half = (count + 1) // 2
            matrix = ufunc(
                _part(matrix, axis, 0, half), _part(matrix, axis, count - half, count)
            )
        return matrix

    return reducer


def _multiply_along(matrix: Array, axis: int) -> Any:
    rest = []
    while (count := matrix.shape[axis]) > 1:
        half = count // 2
        if count % 2:
            rest.append(_part(matrix, axis, count - 1, count))
        matrix = _part(matrix, axis, 0, half) * _part(matrix, axis, half, 2 * half)
    return math.prod(rest, start=matrix)


def _accumulate(
    reducer: _Reducer, array: Array, axis: Any, dtype: DType, keepdims: bool
) -> Array:
    working = np.dtype(np.int64) if dtype == BOOL else working_type(dtype)
    return convert(
        _reduce(reducer, convert(convert(array, dtype), working), axis, keepdims), dtype
    )


@handles(np.sum, (np.add, "reduce"))
def _sum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Array:
    array = as_array(a)
    return _accumulate(
        _add_along, array, axis, stand_in(array).sum(dtype=dtype).dtype, keepdims
    )


@handles(np.prod, (np.multiply, "reduce"))
def _prod(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Array:
    array = as_array(a)
    result_type = stand_in(array).prod(dtype=dtype).dtype
    return _accumulate(_multiply_along, array, axis, result_type, keepdims)


def _count(array: Array, axis: Any) -> int:
    return math.prod(array.shape[i] for i in _axes(array, axis))


@handles(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Array:
    array = as_array(a)
    result_type = stand_in(array).mean(dtype=dtype).dtype
    total = _sum(array, axis, working_type(result_type), keepdims=keepdims)
    return convert(total / _count(array, axis), result_type)


@handles(np.var)
def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Array:
    array = as_array(a)
    result_type = stand_in(array).var().dtype
    array = convert(array, working_type(result_type))
    squares = _sum(
        np.square(array - _mean(array, axis, keepdims=True)), axis, keepdims=keepdims
    )
    return convert(squares / max(_count(array, axis) - ddof, 0), result_type)


@handles(np.std)
def _std(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


def _extreme(ufunc: np.ufunc, name: str) -> Callable[..., Array]:
    def handler(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        array = as_array(a)
        working = (
            np.dtype(np.uint8) if array.dtype == BOOL else working_type(array.dtype)
        )
        result = _reduce(
            _extreme_along(ufunc, name), convert(array, working), axis, keepdims
        )
        return convert(result, array.dtype)

    return handler


_max = handles(np.max, np.amax, (np.maximum, "reduce"))(_extreme(np.maximum, "max"))
_min = handles(np.min, np.amin, (np.minimum, "reduce"))(_extreme(np.minimum, "min"))


@handles(np.any, (np.logical_or, "reduce"))
def _any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _max(convert(as_array(a), BOOL), axis, keepdims=keepdims)


@handles(np.all, (np.logical_and, "reduce"))
def _all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _min(convert(as_array(a), BOOL), axis, keepdims=keepdims)


def _position_of(extreme: Callable[..., Array]) -> Callable[..., Array]:
    def handler(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Array:
        array = as_array(a)
        shape = [n if i in _axes(array, axis) else 1 for i, n in enumerate(array.shape)]
        positions = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        is_it = (array == extreme(array, axis, keepdims=True)) | np.isnan(array)
        first = _min(
            np.where(is_it, positions, np.int32(array.size)), axis, keepdims=keepdims
        )
        return convert(first, np.dtype(np.intp))

    return handler


handles(np.argmax)(_position_of(_max))
handles(np.argmin)(_position_of(_min))


@handles(np.trace)
def _trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


@handles(np.linalg.trace)
def _last_axes_trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return _trace(x, offset, -2, -1, dtype)


@handles(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    array = as_array(x)
    if array.dtype.kind != "f":
        array = convert(array, FLOAT64)
    rank = len(_axes(array, axis))
    if ord is None or (rank, ord) in ((1, 2), (2, "fro")):
        return np.sqrt(_sum(array * array, axis, keepdims=keepdims))
    if rank != 1 or ord not in (1, np.inf):
        refuse(
            f"np.linalg.norm of {rank} axes with ord={ord} is not supported",
            sources_of(x),
        )
    return (_sum if ord == 1 else _max)(abs(array), axis, keepdims=keepdims)
