"""Views and updates whose place comes from an index: a table, or data."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from matlower.builder import Address, Value
from matlower.builder.types import BOOL, INT64, DType
from matlower.jit.graph import integers
from matlower.jit.graph.graph import known
from matlower.jit.graph.layout import Layout, dense
from matlower.jit.graph.nodes import Node
from matlower.jit.lower import moves
from matlower.jit.lower.values import Values

_MAX_CHOSEN_SIZE = 64
# A table for a larger array is followed in memory, and not written as a mask.
_MAX_TABLE_MASK = 1 << 12
_MAX_UNROLLED_BLOCKS = 16


def view(values: Values, base: Node, layout: Layout) -> Value:
    f, index, fixed = values.f, layout.index, layout._replace(index=None)
    table = known(index)
    if table is not None and layout.size <= _MAX_TABLE_MASK:
        return moves.pick(values[base], fixed.lanes() + table)
    places = None if values.is_in_memory(base) else _places(base, layout)
    if places:
        result = moves.view(f, values[base], places[0][1])
        for number, place in places[1:]:
            chosen = moves.view(f, values[base], place)
            result = f.select(values[index] == number, chosen, result)
        return result
    return load(values, values.address(base), layout, base.dtype)


def _places(base: Node, layout: Layout) -> list[tuple[int, Layout]] | None:
    """Each value of the index and the layout that it gives, if they are few."""
    if layout.index.shape or base.size > _MAX_CHOSEN_SIZE:
        return None
    low, high = layout.span()
    return [
        (number, layout._replace(offset=layout.offset + number, index=None))
        for number in integers.possible_values(layout.index) or ()
        if -low <= number < base.size - high
    ]


def _blocks(layout: Layout) -> tuple[Layout, Layout, Layout]:
    """Splits a layout whose index is an array into the block that one index moves.

    Returns the blocks' starts, one block, and the array as a view of the blocks.
    """
    varying = [axis for axis, extent in enumerate(layout.index.shape) if extent > 1]
    others = [axis for axis in range(len(layout.shape)) if axis not in varying]
    fixed = layout._replace(index=None)
    joined = dense(tuple(layout.shape[axis] for axis in varying + others))
    back = joined.permuted(np.argsort(varying + others).tolist())
    return fixed.permuted(varying)._replace(offset=0), fixed.permuted(others), back


@contextlib.contextmanager
def _each_block(
    values: Values, layout: Layout, starts: Layout
) -> Iterator[tuple[Value, Value]]:
    """A loop that gives each block's number, and its offset."""
    f, table = values.f, values.address(layout.index)
    with f.loop(starts.size) as loop:
        offset = table[loop.index]
        if any(starts.strides):
            offset += f.data(starts.lanes().astype(INT64))[loop.index]
        yield loop.index, offset


def load(values: Values, address: Address, layout: Layout, dtype: DType) -> Value:
    f, index, fixed = values.f, layout.index, layout._replace(index=None)
    if index is None or not index.shape:
        return values.load(
            address if index is None else address + values[index], fixed, dtype
        )
    starts, block, back = _blocks(layout)
    shape = (starts.size, *block.shape)
    if starts.size > _MAX_UNROLLED_BLOCKS:
        joined = values.temporary(dtype, layout.size)
        with _each_block(values, layout, starts) as (trip, offset):
            part = values.load(address + offset, block, dtype)
            values.store(joined + trip * block.size, dense(block.shape), part)
        return moves.view(f, values.load(joined, dense(shape), dtype), back)
    result = f.poison(moves.type_of(moves.stored_type(dtype), shape))
    for number, start in enumerate(starts.lanes().flat):
        offset = values.view(index, Layout((), (), number)) + int(start)
        part = moves.load(f, address + offset, block)
        place = dense(shape).sliced(0, number, 1).without(0)
        result = moves.update(f, result, shape, place, part)
    return moves.view(f, result, back).astype(dtype)


def store(values: Values, address: Address, layout: Layout, part: Node) -> None:
    """Blocks are written in order, so that the last of equal indices wins."""
    index, fixed = layout.index, layout._replace(index=None)
    if index is None or not index.shape:
        values.store(
            address if index is None else address + values[index], fixed, values[part]
        )
        return
    starts, block, _ = _blocks(layout)
    varying = [axis for axis, extent in enumerate(index.shape) if extent > 1]
    own = dense(layout.shape)
    sources, source = own.permuted(varying).lanes(), own.without(*varying)
    if starts.size <= _MAX_UNROLLED_BLOCKS:
        for number, (start, first) in enumerate(zip(starts.lanes().flat, sources.flat)):
            offset = values.view(index, Layout((), (), number)) + int(start)
            piece = values.view(part, source._replace(offset=int(first)))
            values.store(address + offset, block, piece)
        return
    origin, firsts = values.address(part), values.f.data(sources.astype(INT64))
    with _each_block(values, layout, starts) as (trip, offset):
        piece = values.load(origin + firsts[trip], source, part.dtype)
        values.store(address + offset, block, piece)


def update(values: Values, base: Node, layout: Layout, part: Node) -> Value:
    f, index, old = values.f, layout.index, values[base]
    table = known(index)
    if table is not None and max(base.size, layout.size) <= _MAX_TABLE_MASK:
        lanes = layout._replace(index=None).lanes() + table
        return moves.overlay(old, base.shape, lanes, values[part])
    if places := _places(base, layout):
        result: Value = old
        for number, place in places:
            changed = moves.update(f, old, base.shape, place, values[part])
            result = f.select(values[index] == number, changed, result)
        return result
    if layout.size == 1 and base.dtype != BOOL:
        lane = values[index] + layout.offset
        column = old.reshape(old.size, 1).insert(
            (lane, 0), moves.shaped(values[part], ())
        )
        return moves.shaped(column, base.shape)
    copy, whole = values.temporary(base.dtype, base.size), dense(base.shape)
    values.store(copy, whole, old)
    store(values, copy, layout, part)
    return values.load(copy, whole, base.dtype)
