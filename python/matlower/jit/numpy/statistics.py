"""Medians, quantiles and counts in bins."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64
from matlower.errors import InvalidValueError, TraceError
from matlower.jit.flow.paths import check
from matlower.jit.numpy import reductions
from matlower.jit.numpy.conversion import as_array, constant, node_of, operand, stand_in
from matlower.jit.trace.context import refuse
from matlower.jit.trace.values import (
    HANDLERS,
    NOT_KNOWN,
    call,
    handles,
    nodes_of,
    python_type,
)

_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


class _Ordered:
    """An array's elements in order along some axes, which become one last axis."""

    def __init__(self, a: Any, axis: Any, *, skips_nan: bool) -> None:
        source = as_array(a)
        shape, self._axes = source.layout.shape, reductions.axes_of(source.ndim, axis)
        kept = [i for i in range(source.ndim) if i not in self._axes]
        self.rows = call(
            np.sort,
            source.transpose([*kept, *self._axes]).reshape(
                *(shape[i] for i in kept), -1
            ),
        )
        self._skips_nan = skips_nan
        # The position of the last element that counts.
        self.last = (
            call(np.maximum, (~np.isnan(self.rows)).sum(-1) - 1, 0)
            if skips_nan
            else call(np.full, self.rows.shape[:-1], self.rows.shape[-1] - 1)
        )

    def at(self, positions: Any) -> Any:
        """`positions` may have leading axes of its own."""
        positions = as_array(positions, INT64)[..., None]
        rows = call(
            np.broadcast_to, self.rows, (*positions.shape[:-1], self.rows.shape[-1])
        )
        return call(np.take_along_axis, rows, positions, -1)[..., 0]

    def finished(self, result: Any, keepdims: Any) -> Any:
        if not self._skips_nan and result.dtype.kind == "f":
            result = call(np.where, np.isnan(self.rows[..., -1]), np.nan, result)
        if keepdims is np._NoValue or not constant(keepdims):
            return result[()]
        leading = result.ndim - self.rows.ndim + 1
        return call(np.expand_dims, result, [leading + axis for axis in self._axes])


def _median(skips_nan: bool, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if not as_array(a).layout.size:
        return NotImplemented
    ordered = _Ordered(a, axis, skips_nan=skips_nan)
    low, high = ordered.at(ordered.last // 2), ordered.at((ordered.last + 1) // 2)
    middle = call(np.mean, call(np.stack, [low, high], -1), -1)
    return ordered.finished(
        call(np.where, ordered.last % 2 == 0, low.astype(middle.dtype), middle),
        keepdims,
    )


def _quantile(
    function: Any,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: Any = False,
) -> Any:
    if method not in ("linear", *_ROUNDINGS) or not as_array(a).layout.size:
        return NotImplemented
    dtype = function(stand_in(as_array(a)), stand_in(operand(q)), method=method).dtype
    whole = 100 if function in (np.percentile, np.nanpercentile) else 1
    share = as_array((q if python_type(q) else as_array(q)) / whole)
    check(
        node_of(~call(np.all, (share >= 0) & (share <= 1))),
        InvalidValueError,
        f"q must be in the range [0, {whole}]",
    )
    ordered = _Ordered(
        a, axis, skips_nan=function in (np.nanquantile, np.nanpercentile)
    )
    place = share[(..., *[None] * ordered.last.ndim)] * ordered.last
    if method in _ROUNDINGS:
        return ordered.finished(ordered.at(call(_ROUNDINGS[method], place)), keepdims)
    below = call(np.floor, place)
    low, high = ordered.at(below), ordered.at(call(np.minimum, below + 1, ordered.last))
    weight, gap = (place - below).astype(dtype), high - low
    # From the nearer end, so that the result is exact at both.
    result = call(np.where, weight < 0.5, low + gap * weight, high - gap * (1 - weight))
    return ordered.finished(result.astype(dtype), keepdims)


HANDLERS[np.median] = functools.partial(_median, False)
HANDLERS[np.nanmedian] = functools.partial(_median, True)
for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    HANDLERS[_function] = functools.partial(_quantile, _function)


def _totals(bins: Any, count: int, weights: Any) -> Any:
    result = call(np.zeros, count, INT64 if weights is None else weights.dtype)
    call(np.add.at, result, bins, 1 if weights is None else weights)
    return result


@handles(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    bins, count = as_array(x), constant(minlength)
    if bins.is_known:
        count = len(np.bincount(bins.known(), minlength=count))
    elif not count:
        refuse(
            f"the length of np.bincount's result {NOT_KNOWN}: give minlength=",
            *nodes_of(bins),
        )
    else:
        np.bincount(np.zeros((1,) * bins.ndim, bins.dtype))  # NumPy's own errors.
        check(
            node_of((bins < 0).any()),
            InvalidValueError,
            "np.bincount cannot count a negative number",
        )
        check(
            node_of((bins >= count).any()),
            TraceError,
            "np.bincount counts past minlength=, and so its length depends on the data",
        )
    return _totals(bins, count, None if weights is None else as_array(weights, FLOAT64))


@handles(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    data = as_array(a).reshape(-1)
    if isinstance(bins, str) or not data.layout.size or data.dtype.kind == "b":
        return NotImplemented
    if np.ndim(bins):
        edges = as_array(bins)
        check(
            node_of((edges[:-1] > edges[1:]).any()),
            InvalidValueError,
            "`bins` must increase monotonically",
        )
    elif range is not None:
        edges = as_array(
            np.histogram_bin_edges(stand_in(data), constant(bins), constant(range))
        )
    else:
        low, high = data.min(), data.max()
        check(
            node_of(~(np.isfinite(low) & np.isfinite(high))),
            InvalidValueError,
            "the range of the data is not finite",
        )
        dtype = np.histogram_bin_edges(stand_in(data), constant(bins)).dtype
        margin = (low == high).astype(dtype) / 2
        edges = call(
            np.linspace, low - margin, high + margin, constant(bins) + 1, dtype=dtype
        )
        check(
            node_of((edges[:-1] >= edges[1:]).any()),
            InvalidValueError,
            "the range of the data is too small for so many bins",
        )
    count = len(edges) - 1
    # The last bin has its upper edge too. What lies outside goes to one more at each end.
    places = call(np.searchsorted, edges, data, "right") - (data == edges[-1])
    totals = _totals(
        places, count + 2, None if weights is None else as_array(weights).reshape(-1)
    )[1:-1].copy()
    if constant(density):
        totals = totals / (edges[1:] - edges[:-1]).astype(FLOAT64) / totals.sum()
    return totals, edges
