"""Making, indexing and assigning arrays of a run-time length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matlower.builder.types import INT64
from matlower.errors import InvalidValueError, ShapeError, TraceError
from matlower.jit.flow import loops
from matlower.jit.flow.iterables import row_of
from matlower.jit.flow.paths import check, is_inside_handler
from matlower.jit.graph.layout import Layout
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.graph.schedule import leaves
from matlower.jit.numpy import indexing
from matlower.jit.numpy.conversion import (
    as_array,
    extents,
    index_node,
    node_of,
    operand,
)
from matlower.jit.trace.array import TracedArray, TracedSeries, array, new_series
from matlower.jit.trace.context import current
from matlower.jit.trace.values import Traced, call, handles

# An array this short that is used as a whole is a vector or a matrix, and not a series.
_MAX_DIMENSION = 32


def is_short(rows: Node) -> bool:
    inputs = current().inputs
    examples = [
        inputs[leaf.detail[0]].first_axis
        if leaf.op is Op.LENGTH
        else inputs[leaf.detail].example
        for leaf in leaves([rows])
        if (leaf.op is Op.LENGTH and leaf.detail)
        or (leaf.op is Op.INPUT and leaf.detail.is_number and leaf.dtype == INT64)
    ]
    return (
        len(examples) == len(leaves([rows]))
        and max(examples, default=0) <= _MAX_DIMENSION
    )


def each_row(rows: Node, body: Callable[[Node], Any]) -> None:
    """A loop that changes no Python object."""
    trace = current()
    frames, trace.frames = trace.frames, [] if not is_inside_handler() else trace.frames
    try:
        loops.roll(None, rows, body)
    finally:
        trace.frames = frames


def from_rows(rows: Node, make: Callable[[Node], Any]) -> Any:
    """A new array, whose rows `make` gives."""
    made: list[TracedSeries] = []
    birth = current().graph.now()

    def write(position: Node) -> None:
        node = node_of(make(position))
        if not made:
            made.append(new_series(node.dtype, rows, node.shape))
            made[
                0
            ].storage.birth = birth  # It lasts through every trace of the loop's body.
        made[0].reserve()
        made[0].storage.write(made[0].at(position).layout, node)

    each_row(rows, write)
    return made[0]


def same_length(rows: Node, other: Node) -> None:
    graph = current().graph
    differ = graph.compare("not_equal", rows, other)
    has_one = graph.map(
        "logical_or", graph.compare("equal", rows, 1), graph.compare("equal", other, 1)
    )
    check(
        graph.map("logical_and", differ, has_one),
        TraceError,
        "an array of a run-time length of 1 cannot be broadcast",
    )
    check(differ, ShapeError, "arrays of different lengths do not broadcast together")


def row_makers(
    items: Sequence[Any], rank: int
) -> tuple[Node, list[Callable[[Node], Any]]] | None:
    """The length, and each item's part in one row, if all series have `rank` axes."""
    series = [item for item in items if isinstance(item, TracedSeries)]
    fixed = [
        item for item in items if isinstance(item, TracedArray) and item.ndim >= rank
    ]
    if any(item.ndim != rank for item in series) or any(
        item.ndim > rank or item.layout.shape[0] != 1 for item in fixed
    ):
        return None
    for other in series[1:]:
        same_length(series[0].rows, other.rows)

    def maker(item: Any) -> Callable[[Node], Any]:
        if isinstance(item, TracedSeries):
            return lambda position: row_of(item, position)
        row = item[0] if any(item is other for other in fixed) else item
        return lambda _: row

    return series[0].rows, [maker(item) for item in items]


def copy(series: TracedSeries, dtype: Any = None) -> Any:
    return from_rows(series.rows, lambda position: as_array(series.at(position), dtype))


def assign(target: TracedSeries, item: Any) -> None:
    if not target.is_writable:
        raise InvalidValueError("assignment destination is read-only")
    source = operand(item)
    if (
        isinstance(source, TracedSeries)
        and source.storage.buffer is target.storage.buffer
    ):
        if (source.rows, source.row, source.step) == (
            target.rows,
            target.row,
            target.step,
        ):
            return
        source = copy(source)
    elif isinstance(source, TracedArray):
        source = array(source.node())
    found = row_makers([target, source], target.ndim)
    if found is None:
        target.fixed()[...] = source
        return
    each_row(
        target.rows,
        lambda position: call(
            operator.setitem, target.at(position), ..., found[1][1](position)
        ),
    )


def sliced(series: TracedSeries, part: slice) -> TracedArray | TracedSeries:
    found = indexing.fixed_slice(part, series.rows)
    return (
        series.sliced(*slice_of(part, series.rows))
        if found is None
        else series.part(*found)
    )


def slice_of(part: slice, rows: Node) -> tuple[Node, Node, int]:
    """The start, the count and the step, as Python cuts them to this length."""
    graph = current().graph
    step = 1 if part.step is None else operator.index(part.step)
    range(0, 0, step)  # Python has its own error for a step of 0.
    low, high = graph.integer(-(step < 0)), graph.affine((rows, 1), (step < 0, -1))

    def clamped(bound: Any, default: Node) -> Node:
        if bound is None:
            return default
        given = index_node(bound)
        position = graph.select(
            graph.compare("less", given, 0), graph.map("add", given, rows), given
        )
        return graph.map("minimum", graph.map("maximum", position, low), high)

    start, stop = (
        (clamped(part.start, low), clamped(part.stop, high))
        if step > 0
        else (clamped(part.start, high), clamped(part.stop, low))
    )
    distance = graph.affine(
        (stop, 1 if step > 0 else -1),
        (start, -1 if step > 0 else 1),
        (abs(step) - 1, 1),
    )
    count = graph.map(
        "maximum",
        graph.map("floor_divide", distance, graph.integer(abs(step))),
        graph.integer(0),
    )
    return start, count, step


@handles(indexing.locate)
def _locate(series: TracedSeries, parts: Sequence[Any]) -> indexing.Place:
    """For a key that starts with integers."""
    if not isinstance(parts[0], Node) or parts[0].dtype != INT64:
        return indexing.locate(series.fixed().layout, parts)
    row = series.row
    return indexing.locate(
        Layout((2, *row.shape), (series.step, *row.strides), row.offset, row.index),
        parts,
        series.rows,
    )


def _split(series: TracedSeries, key: Any) -> tuple[Any, ...] | None:
    """The key with an item for the first axis, if that is a slice that stays first."""
    items = list(key) if isinstance(key, tuple) else [key]
    parts, _ = indexing.parse(
        tuple(0 if isinstance(item, TracedSeries) else item for item in items),
        series.ndim,
    )
    arrays = [i for i, part in enumerate(parts) if isinstance(part, Node)]
    has_arrays = any(parts[i].shape or parts[i].dtype != INT64 for i in arrays)
    if not isinstance(parts[0], slice) or (
        has_arrays and arrays != list(range(arrays[0], arrays[-1] + 1))
    ):
        return None
    if (
        any(isinstance(item, TracedSeries) for item in items)
        or indexing.data_mask(parts) is not None
    ):
        return None
    return (parts[0], *(items if not items or items[0] is ... else items[1:]))


def getitem(series: Any, key: Any) -> Any:
    if isinstance(key, TracedSeries) and key.dtype.kind in "iu":
        return from_rows(key.rows, lambda position: series[row_of(key, position)])
    if not isinstance(series, TracedSeries):
        return NotImplemented
    if (split := _split(series, key)) is None:
        parts, has_ellipsis = indexing.parse(key, series.ndim)
        if indexing.data_mask(parts) is not None:
            return NotImplemented
        return indexing.taken(
            series, _locate(series, parts), indexing.is_single(parts, has_ellipsis)
        )
    rows, rest = sliced(series, split[0]), split[1:]
    if isinstance(rows, TracedArray):
        return rows[(slice(None), *rest)]
    place = indexing.locate(rows.row, indexing.parse(rest, series.ndim - 1)[0])
    if place.is_view:
        return rows.viewed(place.layout)
    return from_rows(rows.rows, lambda position: rows.at(position)[rest])


def setitem(series: Any, key: Any, item: Any) -> Any:
    if not isinstance(series, TracedSeries):
        return NotImplemented
    if isinstance(key, TracedSeries) and key.dtype == bool and not np.ndim(item):
        chosen = key[(..., *[None] * (series.ndim - key.ndim))]
        return assign(
            series, call(np.where, chosen, as_array(item, series.dtype), series)
        )
    if (split := _split(series, key)) is None:
        parts, has_ellipsis = indexing.parse(key, series.ndim)
        if indexing.data_mask(parts) is not None:
            return NotImplemented
        return indexing.put(
            series,
            _locate(series, parts),
            item,
            indexing.is_single(parts, has_ellipsis),
        )
    rows, rest = sliced(series, split[0]), split[1:]
    if isinstance(rows, TracedArray):
        return call(operator.setitem, rows, (slice(None), *rest), item)
    place = indexing.locate(rows.row, indexing.parse(rest, series.ndim - 1)[0])
    return assign(rows.viewed(place.layout), item) if place.is_view else NotImplemented


def reshaped(series: TracedSeries, shape: Any) -> Any:
    """A view, where the first axis stays what it is or takes in whole rows."""
    first, *rest = extents(shape) or [1]
    graph, row = current().graph, series.row
    keeps_rows = isinstance(first, Traced) and first.nodes() == (series.rows,)
    if any(isinstance(extent, Traced) for extent in rest) or not (
        keeps_rows or (type(first) is int and first == -1)
    ):
        return NotImplemented
    size = int(np.prod(rest))
    if keeps_rows or size == row.size:
        layout = row.reshaped(np.broadcast_to(0, row.shape).reshape(rest).shape)
        return NotImplemented if layout is None else series.viewed(layout)
    if (
        size <= 0
        or row.size % size
        or not row.is_dense
        or series.step != row.size
        or series.storage.order is None
    ):
        return NotImplemented
    series.storage.assumes |= series.storage.order
    layout = row.reshaped((row.size // size, *rest))
    assert layout is not None
    return TracedSeries(
        series.storage,
        graph.affine((series.rows, row.size // size)),
        layout.without(0),
        size,
        series.is_writable,
    )
