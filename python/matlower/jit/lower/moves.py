"""Rearranges the builder's values, and moves them to and from memory, by layouts.

IR is column-major, so an array in C order is held as its transpose. Such arrays
are then loaded and stored just as they lie.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from matlower.builder import Address, Function, Matrix, Value, operations
from matlower.builder.types import BOOL, UINT8, DType, Scalar, Type
from matlower.jit.graph.layout import Layout, NDArray, Shape, dense

# A shuffle's mask names every lane, which costs LLVM time. All of its passes
# understand a shuffle, though, so small arrays keep to that.
MAX_VIEW_MASK = 1024
_MAX_UPDATE_MASK = 256
_MAX_VIEW_AXES = 6


def matrix_shape(shape: Shape) -> tuple[int, int]:
    """The IR matrix whose lanes are an array's elements in C order."""
    return shape[-1] if shape else 1, math.prod(shape[:-1])


def type_of(dtype: DType, shape: Shape) -> Type:
    return Matrix(dtype, *matrix_shape(shape)) if shape else Scalar(dtype)


def stored_type(dtype: DType) -> DType:
    """Lanes of one bit have no address, so they are stored and moved as bytes."""
    return UINT8 if dtype == BOOL else dtype


def shaped(value: Value, shape: Shape) -> Value:
    """`value`'s lanes as an array of `shape` is held: a scalar if it has no axis."""
    if value.shape and value.size == 1:
        value = value[0, 0] if math.prod(shape) > 1 or not shape else value
    if not shape:
        return value
    wanted = matrix_shape(shape)
    if not value.shape and math.prod(wanted) > MAX_VIEW_MASK:
        spread = operations.view(value.splat(1, 1), 0, [(math.prod(wanted), 0)])
        return spread.reshape(*wanted)
    if not value.shape:
        return value.splat(*wanted)
    return value if value.shape == wanted else value.reshape(*wanted)


def constant(f: Function, data: NDArray) -> Value:
    return f.constant(data.reshape(-1, data.shape[-1]).T if data.ndim else data)


def view(f: Function, base: Value, layout: Layout) -> Value:
    """The array that a layout with no index names."""
    axes, shape = layout.axes(), layout.shape
    if base.size == 1 or layout.covers(base.size):
        return shaped(base, shape)
    if base.dtype == BOOL:
        return view(f, base.astype(UINT8), layout).astype(BOOL)
    if not any(stride for _, stride in axes):
        return shaped(base[divmod(layout.offset, base.shape[0])[::-1]], shape)
    if len(axes) == 2 and layout.size == base.size:
        (rows, one), (cols, step) = axes
        if (one, step) == (1, rows):
            return shaped(base.reshape(rows, cols).T, shape)
    if layout.size <= MAX_VIEW_MASK or len(axes) > _MAX_VIEW_AXES:
        return pick(base, layout.lanes())
    return shaped(f.view(base, layout.offset, _fastest_first(layout)), shape)


def _fastest_first(layout: Layout) -> list[tuple[int, int]]:
    """A matrix keeps its two axes, so that the planner sees the shape that its users do."""
    own = [axis for axis in zip(layout.shape, layout.strides) if axis[0] > 1]
    return (own if len(own) == 2 else layout.axes())[::-1]


def pick(base: Value, lanes: NDArray, other: Value | None = None) -> Value:
    """The array of these lanes of `base`, and then of `other`. -1 is any value."""
    if base.dtype == BOOL:
        second = None if other is None else other.astype(UINT8)
        return pick(base.astype(UINT8), lanes, second).astype(BOOL)
    return base.shuffle(lanes.reshape(-1, lanes.shape[-1]).T, other)


def update(
    f: Function, base: Value, shape: Shape, layout: Layout, part: Value
) -> Value:
    """`base`, an array of `shape`, with `part` in the elements of a layout with no index."""
    if layout.size == 1:
        return base.insert(divmod(layout.offset, base.shape[0])[::-1], shaped(part, ()))
    if base.dtype == BOOL:
        as_bytes = update(f, base.astype(UINT8), shape, layout, part.astype(UINT8))
        return as_bytes.astype(BOOL)
    if base.size <= _MAX_UPDATE_MASK or len(layout.axes()) > _MAX_VIEW_AXES:
        return overlay(base, shape, layout.lanes(), part)
    return f.update(base, part, layout.offset, _fastest_first(layout))


def overlay(base: Value, shape: Shape, lanes: NDArray, part: Value) -> Value:
    """The same, for the elements with these numbers. The last of equal ones wins."""
    own = np.full(shape, -1, np.int32)
    own.put(lanes, np.arange(lanes.size, dtype=np.int32))
    return blend(base, own, part)


def blend(base: Value, own: NDArray, part: Value) -> Value:
    """`own` has the lane of `part` for each element of `base`, or -1 to keep it."""
    spread = pick(part, own)
    if base.ref == "poison":
        return spread
    return pick(base, dense(own.shape).lanes() + (own >= 0) * own.size, spread)


def _in_memory_order(layout: Layout) -> tuple[Layout, Layout, list[int]]:
    """The layout's distinct elements by rising address, and the way back from those.

    Returns that layout, this one as a view of it, and the order of its axes.
    """
    order = [i for i, stride in enumerate(layout.strides) if stride]
    order.sort(key=lambda i: -abs(layout.strides[i]))
    shape = tuple(layout.shape[i] for i in order)
    rising = Layout(
        shape, tuple(abs(layout.strides[i]) for i in order), layout.span()[0]
    )
    strides, offset = [0] * len(layout.shape), 0
    for axis, step in zip(order, dense(shape).strides, strict=True):
        is_reversed = layout.strides[axis] < 0
        strides[axis] = -step if is_reversed else step
        offset += is_reversed * step * (layout.shape[axis] - 1)
    return rising, Layout(layout.shape, tuple(strides), offset), order


def _as_columns(rising: Layout) -> tuple[int, int, int] | None:
    """The rows, columns and stride of the one matrix load that reads it, if any does."""
    axes = rising.axes()
    if rising.is_dense:
        rows, cols = matrix_shape(rising.shape)
        return rows, cols, rows
    if len(axes) == 1:
        return 1, *axes[0]
    if len(axes) == 2 and axes[1][1] == 1 and axes[0][1] >= axes[1][0]:
        return axes[1][0], *axes[0]
    return None


def load(f: Function, address: Address, layout: Layout) -> Value:
    """Reads the elements of a layout with no index."""
    rising, back, _ = _in_memory_order(layout)
    start = address + rising.offset
    if rising.size == 1:
        return shaped(start[0], layout.shape)
    if columns := _as_columns(rising):
        return view(f, start.load(*columns), back)
    low, high = layout.span()
    span = start.load(high - low + 1, 1)
    return view(f, span, layout._replace(offset=layout.offset - low))


def store(
    f: Function,
    address: Address,
    layout: Layout,
    value: Value,
    temporary: Callable[[DType, int], Address],
) -> None:
    """Writes the elements of a layout with no index, and no others."""
    rising, _, order = _in_memory_order(layout)
    if rising.size == 1:
        address[rising.offset] = shaped(value, ())
        return
    source = dense(layout.shape)
    for axis, extent in enumerate(layout.shape):
        if layout.strides[axis] < 0:
            source = source.sliced(axis, extent - 1, extent, -1)
    ordered = view(f, value, source.permuted(order))
    if columns := _as_columns(rising):
        (address + rising.offset).store(ordered.reshape(*columns[:2]), columns[2])
        return
    copy = temporary(value.dtype, rising.size)
    copy.store(ordered)
    rest = rising.without(0)
    with f.loop(rising.shape[0]) as loop:
        part = load(f, copy + loop.index * rest.size, dense(rest.shape))
        store(f, address + loop.index * rising.strides[0], rest, part, temporary)
