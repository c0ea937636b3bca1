"""Whole-array work on arrays of a run-time length, as loops over their rows.

Whatever is not here asks for the length, which is then compiled in.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from matlower.builder.types import FLOAT64, INT64, is_float
from matlower.errors import InvalidValueError
from matlower.jit.flow.paths import check
from matlower.jit.graph import integers
from matlower.jit.numpy.conversion import (
    as_ndarray,
    constant,
    node_of,
    operand,
    stand_in,
    unwrapped,
)
from matlower.jit.numpy.dispatch import SPECIAL_OPERANDS, name_of
from matlower.jit.numpy.series import (
    copy,
    each_row,
    from_rows,
    getitem,
    is_short,
    row_makers,
    same_length,
    setitem,
)
from matlower.jit.trace.array import TracedSeries, new_series
from matlower.jit.trace.context import current
from matlower.jit.trace.values import HANDLERS, Traced, call

_ELEMENT_WISE = (np.where, np.clip, np.round, np.around, np.nan_to_num, np.isclose)
_OF_MATRICES = ("inv", "det", "cholesky", "eigvalsh", "svdvals", "pinv", "solve")
_FOLDS: dict[Any, Any] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.any: np.logical_or,
    np.all: np.logical_and,
}
_FOLDS |= {
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
}
_ALONG_AXES = (
    *_FOLDS,
    np.mean,
    np.var,
    np.std,
    np.argmax,
    np.argmin,
    np.cumsum,
    np.cumprod,
    np.sort,
)


def _by_rows(function: Callable[..., Any], items: Sequence[Any], rank: int) -> Any:
    found = row_makers(items, rank)
    if found is None:
        return NotImplemented
    rows, makers = found
    return from_rows(
        rows, lambda position: function(*(make(position) for make in makers))
    )


def _fold(function: Any, series: TracedSeries, axes: tuple[int, ...]) -> Any:
    """A reduction whose axes include the first."""
    ufunc, inner = _FOLDS[function], tuple(axis - 1 for axis in axes[1:])
    dtype = function(stand_in(series)).dtype
    working = FLOAT64 if is_float(dtype) and function is np.sum else dtype
    shape = [n for axis, n in enumerate(series.row.shape) if axis not in inner]
    if ufunc.identity is None:
        check(
            current().graph.compare("equal", series.rows, 0),
            InvalidValueError,
            "zero-size array to a reduction that has no identity",
        )
        low, high = integers.limits(dtype) if dtype.kind in "biu" else (-np.inf, np.inf)
    total = call(
        np.full,
        shape,
        (low if ufunc is np.maximum else high)
        if ufunc.identity is None
        else ufunc.identity,
        working,
    )
    each_row(
        series.rows,
        lambda position: call(
            ufunc, total, call(function, series.at(position), inner), out=total
        ),
    )
    return total.astype(dtype)[()]


def _along_axes(
    function: Any, series: TracedSeries, axis: Any = None, *, keepdims: bool = False
) -> Any:
    axes = (
        tuple(range(series.ndim))
        if axis is None
        else tuple(sorted(normalize_axis_tuple(constant(axis), series.ndim)))
    )
    options = {"keepdims": True} if keepdims else {}
    if 0 not in axes:
        inner = tuple(a - 1 for a in axes)
        return from_rows(
            series.rows,
            lambda at: call(
                function,
                series.at(at),
                axis=inner[0] if len(inner) == 1 else inner,
                **options,
            ),
        )
    if function in (np.cumsum, np.cumprod) and (axis is not None or series.ndim == 1):
        result = copy(series, function(stand_in(series)).dtype)
        later, ufunc = result[1:], np.add if function is np.cumsum else np.multiply
        each_row(
            later.rows,
            lambda at: call(ufunc, result.at(at), later.at(at), out=later.at(at)),
        )
        return result
    if function not in _FOLDS:
        return NotImplemented
    total = _fold(function, series, axes)
    return call(np.expand_dims, total, axes) if keepdims else total


def _product(function: Any, a: Any, b: Any) -> Any:
    a, b = as_ndarray(a), as_ndarray(b)
    is_series = [isinstance(side, TracedSeries) for side in (a, b)]
    if all(is_series) and a.ndim == 1 and b.ndim <= 2:
        same_length(a.rows, b.rows)
        return call(np.sum, a[(..., *[None] * (b.ndim - 1))] * b, 0).astype(
            np.result_type(a.dtype, b.dtype)
        )
    if is_series == [True, False] and a.ndim >= 2 and 1 <= b.ndim <= 2:
        return from_rows(a.rows, lambda position: call(function, a.at(position), b))
    return (
        _by_rows(np.matmul, [a, b], max(a.ndim, b.ndim, 3))
        if function is np.matmul
        else NotImplemented
    )


def _join(function: Any, arrays: Any, axis: Any = 0) -> Any:
    if isinstance(arrays, TracedSeries) or axis is None:
        return NotImplemented
    graph, items = current().graph, [as_ndarray(item) for item in arrays]
    rank = items[0].ndim + (function is np.stack)
    (axis,) = normalize_axis_tuple(constant(axis), rank)
    if axis:
        return (
            _by_rows(lambda *rows: call(function, rows, axis - 1), items, items[0].ndim)
            if all(isinstance(item, TracedSeries) for item in items)
            else NotImplemented
        )
    rows = {item.shape[1:] for item in items}
    if function is np.stack or len(rows) > 1 or not all(item.ndim for item in items):
        return NotImplemented
    lengths = [node_of(item.shape[0], INT64) for item in items]
    result = new_series(
        np.result_type(*(item.dtype for item in items)),
        graph.affine(*((n, 1) for n in lengths)),
        rows.pop(),
    )
    for number, (item, length) in enumerate(zip(items, lengths, strict=True)):
        result.sliced(graph.affine(*((n, 1) for n in lengths[:number])), length)[
            ...
        ] = item
    return result


def _attempt(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is operator.getitem:
        return getitem(*args)
    if function is operator.setitem:
        return setitem(*args)
    if (
        function in (np.concatenate, np.stack)
        and kwargs.keys() <= {"axis"}
        and not hasattr(args[0], "as_traced")
    ):
        return _join(function, *args, **kwargs)
    args = (
        tuple(map(unwrapped, args))
        if function in HANDLERS or isinstance(function, np.ufunc)
        else args
    )
    series = [item for item in args if isinstance(item, TracedSeries)]
    if not series or any(isinstance(option, Traced) for option in kwargs.values()):
        return NotImplemented
    if (
        function in _ALONG_AXES
        and len(args) <= 2
        and kwargs.keys() <= {"axis", "keepdims"}
    ):
        return _along_axes(function, *args, **kwargs)
    if is_short(series[0].rows):
        return NotImplemented
    if function in (np.matmul, np.dot) and not kwargs:
        return _product(function, *args)
    is_element_wise = (
        isinstance(function, np.ufunc)
        and function.signature is None
        and function.nout == 1
    )
    if is_element_wise or function in _ELEMENT_WISE:
        items = [item if item is None else operand(item) for item in args]
        rank = max(getattr(item, "ndim", 0) for item in items)
        return _by_rows(lambda *rows: call(function, *rows, **kwargs), items, rank)
    if (
        name_of(function).removeprefix("np.linalg.") in _OF_MATRICES
        and series[0].ndim > 2
    ):
        return _by_rows(
            lambda *rows: call(function, *rows, **kwargs),
            [as_ndarray(item) for item in args],
            series[0].ndim,
        )
    return NotImplemented


SPECIAL_OPERANDS[TracedSeries] = _attempt
