"""Slices, broadcasts and joins of very large arrays, as loops over memory.

A shuffle's mask names every lane, which costs LLVM microseconds and hundreds of
bytes apiece. Past a size, copying is the better bargain.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from matlower.builder import Address, Value
from matlower.builder.types import BOOL, INT8, DType
from matlower.errors import OutOfMemoryError
from matlower.tracing.context import current

MAX_MASK_LANES = 1 << 17


def is_large(lanes: int) -> bool:
    return lanes > MAX_MASK_LANES


class _Block(NamedTuple):
    """A box of the result whose lanes lie evenly in the source. Counts elements."""

    source_start: int
    result_start: int
    axes: list[tuple[int, int, int]]  # Extent, source's stride, result's stride.


def _as_block(lanes: npt.NDArray[Any]) -> _Block | None:
    """The block that the lanes other than -1 make up, if they do."""
    is_own, rank = lanes >= 0, lanes.ndim
    spans = [
        np.flatnonzero(is_own.any(tuple(set(range(rank)) - {axis})))
        for axis in range(rank)
    ]
    box = lanes[tuple(slice(span[0], span[-1] + 1) for span in spans)]
    first, axes = int(box.flat[0]), []
    even = np.asarray(first, np.int32)
    for axis, extent in enumerate(box.shape):
        stride = int(box[(0,) * axis + (min(1, extent - 1),)].flat[0]) - first
        even = np.add.outer(even, stride * np.arange(extent, dtype=np.int32))
        axes.append((extent, stride, int(np.prod(lanes.shape[axis + 1 :]))))
    if box.min() < 0 or not (box == even).all():
        return None
    corner = np.ravel_multi_index([span[0] for span in spans], lanes.shape)
    return _Block(first, int(corner), [axis for axis in axes if axis[0] > 1])


def _allocate(dtype: DType, count: int) -> Address:
    trace = current()
    with trace.function.at(trace.prologue):
        address, is_null = trace.function.allocate(dtype, count)
    trace.buffers.append(address)
    trace.check(is_null, OutOfMemoryError, "no memory for a temporary")
    return address


def _home(value: Value) -> Address:
    homes = current().homes
    if value.ref not in homes:
        homes[value.ref] = _allocate(value.dtype, value.size)
        if value.shape:
            homes[value.ref].store(value)
        else:
            homes[value.ref][0] = value
    return homes[value.ref].retyped(value.dtype)


def _copy(source: Address, result: Address, block: _Block) -> None:
    source, result = source + block.source_start, result + block.result_start
    with contextlib.ExitStack() as loops:
        for extent, source_stride, result_stride in block.axes:
            index = loops.enter_context(source.function.loop(extent)).index
            source += index * source_stride
            result += index * result_stride
        result[0] = source[0]


def move(
    below: Value | None,
    pieces: Sequence[tuple[Value, npt.NDArray[Any]]],
    shape: tuple[int, int],
) -> Value | None:
    """`below`, or nothing, overlaid with each (value, its lanes or -1).

    Returns None unless the result is very large and each piece is a block.
    """
    if not is_large(shape[0] * shape[1]):
        return None
    blocks = [_as_block(lanes) for _, lanes in pieces]
    if None in blocks:
        return None
    trace, dtype = current(), pieces[0][0].dtype
    stored = INT8 if dtype == BOOL else dtype
    address = _allocate(stored, shape[0] * shape[1])
    if below is not None:
        address.store(below.astype(stored))
    for (value, _), block in zip(pieces, blocks, strict=True):
        assert block is not None
        _copy(_home(value.astype(stored)), address, block)
    result = address.load(*shape)
    trace.homes[result.ref] = address
    # The copies stand in the stack's loop, so nothing that uses them may be hoisted.
    result.sources = trace.unhoisted_source
    for value in [value for value, _ in pieces] + ([] if below is None else [below]):
        result.sources |= value.sources
    return result.astype(dtype)
