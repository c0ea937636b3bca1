"""Reading and assigning by index, with NumPy's rules for views, copies and errors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from matlower.builder.types import BOOL, INT64
from matlower.errors import InvalidIndexError, InvalidValueError, ShapeError, TraceError
from matlower.jit.flow.paths import check
from matlower.jit.graph import integers
from matlower.jit.graph.graph import as_int, known
from matlower.jit.graph.integers import Linear, linear
from matlower.jit.graph.layout import Layout, Shape
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy.conversion import (
    as_array,
    broadcast_shape,
    constant,
    index_node,
    node_of,
)
from matlower.jit.trace.array import TracedArray, TracedSeries, array
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedEither
from matlower.jit.trace.values import (
    HANDLERS,
    NOT_KNOWN,
    Traced,
    handles,
    python_type,
    scalar,
)

_UINT64 = np.dtype(np.uint64)
_NOT_AN_INDEX = "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays are valid indices"


def _margins(index: Node, count: Node, *, wraps: bool) -> tuple[Linear, Linear]:
    """How far an index is from each end of those that are allowed."""
    place, size = linear(index), linear(count)
    return place.plus(size, int(wraps)), size.plus(place, -1).plus(Linear(-1))


def checked(index: Node, extent: Node | int, *, wraps: bool = True) -> Node:
    """The positions that these int64 indices name. One that names none raises."""
    trace = current()
    graph, count = trace.graph, trace.graph.integer(extent)
    data, size = known(index), as_int(count)
    if data is not None and size is not None:
        wrong = data[(data < -size) | (data >= size)]
        if wrong.size:
            raise InvalidIndexError(
                f"index {wrong[0]} is out of bounds for an axis with size {size}"
            )
        return graph.constant(np.where(data < 0, data + size, data))
    if (pin := trace.pins.get((index, count))) is not None and pin.is_visible:
        return pin
    zero, spread = graph.integer(0), graph.broadcast(count, index.shape)
    is_negative = (
        graph.constant(False)
        if integers.is_at_most(zero, index)
        else graph.compare("less", index, 0)
    )
    position = (
        graph.select(is_negative, graph.map("add", index, spread), index)
        if wraps
        else index
    )
    lowest = graph.affine((count, -1)) if wraps else zero
    if integers.is_at_most(lowest, index) and integers.is_at_most(index, count, 1):
        if position.op is Op.SELECT:
            position.bounds = 0, integers.bounds(count)[1] - 1
        return position
    # As an unsigned number, a negative one is too large.
    outside = graph.compare(
        "greater_equal", graph.cast(position, _UINT64), graph.cast(spread, _UINT64)
    )
    check(
        graph.reduce("maximum", outside, range(len(index.shape))),
        InvalidIndexError,
        "an index is out of bounds",
        () if index.shape else _margins(index, count, wraps=wraps),
    )
    pin = trace.pins[index, count] = graph.pinned(
        Op.PIN, INT64, index.shape, (position,), None
    )
    pin.bounds = 0, max(integers.bounds(count)[1] - 1, 0)
    return pin


def parse(key: Any, rank: int) -> tuple[list[Any], bool]:
    """The key as None, slices and nodes, for all axes. Also whether it had an ellipsis.

    An ellipsis that stands for no axis stays, since it still parts two index arrays.
    """
    parts = [_part(item) for item in (key if isinstance(key, tuple) else (key,))]
    if sum(part is ... for part in parts) > 1:
        raise InvalidIndexError("an index can only have a single ellipsis ('...')")
    used = sum(map(axes_taken, parts))
    if used > rank:
        raise InvalidIndexError(
            f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"
        )
    has_ellipsis = any(part is ... for part in parts)
    at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    filling: list[Any] = [slice(None)] * (rank - used) or [...] * has_ellipsis
    return parts[:at] + filling + parts[at + 1 :], has_ellipsis


def axes_taken(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return len(part.shape) if isinstance(part, Node) and part.dtype == BOOL else 1


def _part(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if python_type(item) is int or isinstance(item, TracedEither):
        return index_node(item)
    if isinstance(item, str | float) or not isinstance(
        item, Traced | np.ndarray | np.generic | list | tuple | range | bool
    ):
        if not hasattr(type(item), "__index__"):
            raise InvalidIndexError(_NOT_AN_INDEX)
        return index_node(item)
    node = node_of(item)
    if node.dtype.kind not in "biu" and (node.size or isinstance(item, np.ndarray)):
        raise InvalidIndexError(
            "arrays used as indices must be of integer (or boolean) type"
            if node.shape
            else _NOT_AN_INDEX
        )
    trace = current()
    if node.dtype != BOOL:
        return trace.graph.cast(node, INT64)
    # Under `if mask.any()`, a mask of one element is known.
    value = trace.decide(trace.graph.reshape(node, ())) if node.size == 1 else None
    return node if value is None else trace.graph.full(node.shape, value, BOOL)


def data_mask(parts: Sequence[Any]) -> int | None:
    """The position of a mask that is not known."""
    found = (
        i
        for i, p in enumerate(parts)
        if isinstance(p, Node) and p.dtype == BOOL and known(p) is None
    )
    return next(found, None)


def fixed_slice(part: slice, extent: Node | int) -> tuple[Node | int, int, int] | None:
    """The start, the count and the step of a slice of known length, or None.

    Beside a known extent, bounds that are not known must be a constant apart.
    """
    graph, size = current().graph, extent if isinstance(extent, int) else None
    step = 1 if part.step is None else range(constant(part.step, "a slice's step")).stop
    bounds = [
        None if bound is None else index_node(bound)
        for bound in (part.start, part.stop)
    ]
    start, stop = bounds
    if size is not None and all(
        bound is None or bound.op is Op.CONSTANT for bound in bounds
    ):
        low, high = (None if bound is None else as_int(bound) for bound in bounds)
        chosen = range(size)[low:high:step]
        return chosen.start if chosen else 0, len(chosen), step
    if start is None or stop is None or step <= 0 or start.op is Op.CONSTANT:
        return None
    length = as_int(graph.map("subtract", stop, start))
    if length is None or length <= 0:
        return None
    # Where Python would cut the slice short, the result's shape would depend on the data.
    count, zero = graph.integer(extent), graph.integer(0)
    wraps = (
        graph.constant(False)
        if integers.is_at_most(zero, start)
        else graph.compare("less", stop, 0)
    )
    first = graph.select(wraps, graph.map("add", start, count), start)
    last = graph.affine((first, 1), ((length - 1) // step * step, 1))
    outside = graph.map(
        "logical_or",
        graph.compare("less", first, 0),
        graph.compare("greater_equal", last, count),
    )
    if outside.op is not Op.CONSTANT or outside.detail:
        outside = graph.map(
            "logical_or", outside, graph.compare("greater_equal", first, count)
        )
        check(
            outside,
            TraceError,
            "a slice reaches past the end of its array, and so its length depends on the data",
        )
        first = graph.pinned(Op.PIN, INT64, (), (first,), None)
        first.bounds = 0, max(integers.bounds(count)[1] - 1, 0)
    return first, len(range(0, length, step)), step


class Place(NamedTuple):
    """The elements that a key names."""

    layout: Layout
    is_view: bool


def locate(
    layout: Layout, parts: Sequence[Any], first_extent: Node | None = None
) -> Place:
    """`first_extent` stands for the length of the layout's first axis."""
    graph = current().graph
    shape: list[int] = []
    strides: list[int] = []
    start: list[tuple[Node | int, int]] = [(layout.offset, 1), (layout.index or 0, 1)]
    fancy: list[tuple[Node, int]] = []
    has_arrays = any(
        isinstance(p, Node) and (p.shape or p.dtype == BOOL) for p in parts
    )
    axis, together, seen_at = 0, None, []
    for number, part in enumerate(parts):
        extent: Any = (
            first_extent
            if axis == 0 and first_extent
            else layout.shape[axis : axis + 1] and layout.shape[axis]
        )
        stride = layout.strides[axis] if axes_taken(part) else 0
        if part is None:
            shape, strides = [*shape, 1], [*strides, 0]
        elif isinstance(part, slice):
            found = fixed_slice(part, extent) or fixed_slice(
                constant(part, "the length of a slice"), extent
            )
            assert found is not None
            shape, strides = [*shape, found[1]], [*strides, stride * found[2]]
            start.append((found[0], stride))
        elif part is not ...:
            together = len(shape) if together is None else together
            seen_at.append(number)
            if part.dtype == BOOL:
                fancy += _chosen(part, layout, axis)
            elif part.shape or has_arrays:
                fancy.append((part, axis))
            else:
                start.append((checked(part, extent), stride))
        axis += axes_taken(part)
    if not has_arrays:
        fixed = [term * k for term, k in start if isinstance(term, int)]
        if len(fixed) == len(start):
            return Place(Layout.of(shape, strides, sum(fixed)), True)
        return Place(
            graph.simplified(Layout.of(shape, strides, 0, graph.affine(*start))), True
        )
    try:
        block = broadcast_shape(*(node.shape for node, _ in fancy))
    except ShapeError:
        raise InvalidIndexError(
            "shape mismatch: indexing arrays could not be broadcast together"
        ) from None
    is_adjacent = seen_at == list(range(seen_at[0], seen_at[-1] + 1))
    at = together if is_adjacent and together is not None else 0
    result = Layout.of(
        [*shape[:at], *block, *shape[at:]],
        [*strides[:at], *[0] * len(block), *strides[at:]],
    )
    if 0 in block:
        return Place(result, False)
    base = graph.simplified(Layout((), (), 0, graph.affine(*start)))
    index = None if base.index is None else graph.broadcast(base.index, block)
    for node, own in (pair for pair in fancy if pair[1] >= 0):
        extent = first_extent if own == 0 and first_extent else layout.shape[own]
        moved = graph.map(
            "multiply",
            checked(node, extent),
            graph.full(node.shape, layout.strides[own], INT64),
        )
        moved = graph.broadcast(moved, block)
        index = moved if index is None else graph.map("add", index, moved)
    spread = (*[1] * at, *block, *[1] * (len(shape) - at))
    return Place(
        result._replace(
            offset=base.offset, index=index and graph.reshape(index, spread)
        ),
        False,
    )


def _chosen(mask: Node, layout: Layout, axis: int) -> list[tuple[Node, int]]:
    """A known mask, as an array of positions for each of its axes."""
    graph, data = current().graph, known(mask)
    if data is None:
        refuse(
            f"this mask {NOT_KNOWN}, so it must be the only array in the index: choose with np.where",
            mask,
        )
    check_mask(data.shape, layout.shape[axis:])
    if not data.ndim:
        return [(graph.constant(np.zeros(int(data), INT64)), -1)]
    return [
        (graph.constant(positions, INT64), axis + i)
        for i, positions in enumerate(data.nonzero())
    ]


def check_mask(mask: Shape, shape: Shape) -> None:
    if mask != shape[: len(mask)]:
        raise InvalidIndexError(
            f"boolean index of shape {mask} did not match indexed axes of shape {shape[: len(mask)]}"
        )


def is_single(parts: Sequence[Any], has_ellipsis: bool) -> bool:
    """Whether the key names one element, and not a 0-d array."""
    return not has_ellipsis and all(
        isinstance(p, Node) and not p.shape and p.dtype != BOOL for p in parts
    )


def _has_0d_array(key: Any) -> bool:
    """NumPy copies for such an index, as it does for any other array."""
    return any(
        isinstance(item, np.ndarray)
        for item in (key if isinstance(key, tuple) else (key,))
    )


@handles(operator.getitem, always=True)
def getitem(source: Any, key: Any) -> Any:
    if not isinstance(source, np.ndarray | np.generic):
        return source[key]
    base = as_array(source)
    parts, has_ellipsis = parse(key, base.ndim)
    if data_mask(parts) is not None:
        return HANDLERS[operator.getitem, bool](base, parts)
    return taken(
        base,
        locate(base.layout, parts),
        is_single(parts, has_ellipsis),
        _has_0d_array(key),
    )


def taken(
    base: TracedArray | TracedSeries,
    place: Place,
    is_element: bool,
    copies: bool = False,
) -> Any:
    if is_element:
        return scalar(base.storage.read(place.layout))
    if place.is_view and not copies:
        return TracedArray(base.storage, place.layout, base.is_writable)
    return array(base.storage.read(place.layout))


def fitted(
    item: Any, target: TracedArray | TracedSeries, shape: Shape, *, is_element: bool
) -> Node:
    """`item` as it is assigned to a part of `target` that has this shape."""
    if not target.is_writable:
        raise InvalidValueError("assignment destination is read-only")
    return spread(node_of(item, target.dtype, is_element=is_element), shape)


def spread(node: Node, shape: Shape) -> Node:
    """Broadcasts as an assignment does, which also drops leading axes of one element."""
    graph, own = current().graph, node.shape
    while len(own) > len(shape) and own[0] == 1:
        own = own[1:]
    if len(own) > len(shape) or any(
        n not in (1, m) for n, m in zip(own[::-1], shape[::-1])
    ):
        raise ShapeError(
            f"could not broadcast input array from shape {node.shape} into shape {shape}"
        )
    return graph.broadcast(graph.reshape(node, own), shape)


@handles(operator.setitem, always=True)
def setitem(target: Any, key: Any, item: Any) -> None:
    if not isinstance(target, Traced):
        target[constant(key)] = constant(item, "what is written to a real NumPy array")
        return
    base = as_array(target)
    parts, has_ellipsis = parse(key, base.ndim)
    if data_mask(parts) is not None:
        HANDLERS[operator.setitem, bool](base, parts, item)
    else:
        put(base, locate(base.layout, parts), item, is_single(parts, has_ellipsis))


def put(
    base: TracedArray | TracedSeries, place: Place, item: Any, is_element: bool
) -> None:
    if is_element and np.ndim(item):
        np.empty(1, base.dtype)[0] = np.ones(
            [min(operator.index(n), 2) for n in np.shape(item)]
        )  # NumPy's own error.
    part = fitted(item, base, place.layout.shape, is_element=place.is_view)
    base.storage.write(place.layout, part)
