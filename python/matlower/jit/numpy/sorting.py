"""Sorting, by a bitonic network, and what is built on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from matlower.builder.types import INT64, is_float
from matlower.jit.graph import integers
from matlower.jit.numpy.conversion import as_array, constant, stand_in
from matlower.jit.numpy.dispatch import adopt
from matlower.jit.trace.values import call, handles


def _precedes(a: Any, b: Any) -> Any:
    """NaN comes last."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def _sorted(a: Any, axis: Any) -> tuple[Any, Any]:
    """The elements in order along an axis, and where each was. Ties keep their order."""
    source: Any = as_array(a).reshape(-1) if axis is None else as_array(a)
    axis = normalize_axis_index(constant(-1 if axis is None else axis), source.ndim)
    keys = np.moveaxis(source, axis, -1)
    *leading, count = keys.layout.shape
    size = 1 << max(count - 1, 0).bit_length()
    last = np.nan if is_float(keys.dtype) else integers.limits(keys.dtype)[1]
    keys = np.concatenate(
        [keys, call(np.full, (*leading, size - count), last, keys.dtype)], -1
    )
    places = call(np.broadcast_to, adopt(np.arange(size)), (*leading, size))
    for level in range(1, size.bit_length()):
        for distance in (1 << bit for bit in reversed(range(level))):
            # The first step of a level pairs each run with the next one's mirror image.
            turn = slice(None, None, -1 if distance == 1 << level - 1 else 1)
            pairs = [
                x.reshape(*leading, size // (2 * distance), 2, distance)
                for x in (keys, places)
            ]
            lows, highs = (
                [x[..., 0, :] for x in pairs],
                [x[..., 1, turn] for x in pairs],
            )
            swaps = _precedes(highs[0], lows[0]) | (
                ~_precedes(lows[0], highs[0]) & (highs[1] < lows[1])
            )
            keys, places = (
                np.stack(
                    [np.where(swaps, high, low), np.where(swaps, low, high)[..., turn]],
                    -2,
                ).reshape(*leading, size)
                for low, high in zip(lows, highs, strict=True)
            )
    return np.moveaxis(keys[..., :count], -1, axis).copy(), np.moveaxis(
        places[..., :count], -1, axis
    ).astype(INT64)


@handles(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _sorted(a, axis)[0]


@handles(np.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _sorted(call(np.atleast_1d, a), axis)[1]


def _partitioning(order: Any) -> Any:
    """Sorting gives one of the orders that a partition may have."""

    def handler(a: Any, kth: Any, axis: Any = -1, kind: Any = None) -> Any:
        result = order(a, axis)
        np.partition(
            np.empty(result.shape[-1 if axis is None else axis]), constant(kth)
        )  # NumPy's own errors.
        return result

    return handler


handles(np.partition)(_partitioning(_sort))
handles(np.argpartition)(_partitioning(_argsort))


@handles(np.lexsort)
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    first, *rest = (as_array(key) for key in keys)
    order = _argsort(first, axis)
    for key in rest:
        then = _argsort(call(np.take_along_axis, key, order, axis), axis)
        order = call(np.take_along_axis, order, then, axis)
    return order


@handles(np.isin)
def _isin(
    element: Any,
    test_elements: Any,
    assume_unique: Any = False,
    invert: Any = False,
    *,
    kind: Any = None,
) -> Any:
    is_in = (as_array(element)[..., None] == as_array(test_elements).reshape(-1)).any(
        -1
    )
    return as_array(~is_in if constant(invert) else is_in)


@handles(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    """By bisection, as NumPy does, so that an array that is not in order gives the same."""
    table, keys = call(np.asarray, a), as_array(v)
    np.searchsorted(np.ones((1,) * table.ndim), 0, side)  # type: ignore[call-overload]  # NumPy's own errors.
    dtype, count = np.result_type(stand_in(table), stand_in(keys)), len(table)
    low, high = (call(np.full, keys.layout.shape, end, INT64) for end in (0, count))
    for _ in range(count.bit_length()):
        middle = (low + high) >> 1
        found = table[call(np.clip, middle, 0, count - 1)].astype(dtype)
        is_below = _precedes(found, keys) if side == "left" else ~_precedes(keys, found)
        is_open = low < high
        low, high = (
            call(np.where, is_open & is_below, middle + 1, low),
            call(np.where, is_open & ~is_below, middle, high),
        )
    return low[()]


@handles(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    edges, side = (
        np.asarray(constant(bins, "np.digitize's bins")),
        "left" if constant(right) else "right",
    )
    np.digitize(0, edges)  # NumPy's own error.
    if len(edges) and edges[0] > edges[-1]:
        return len(edges) - _searchsorted(edges[::-1], x, side)
    return _searchsorted(edges, x, side)
