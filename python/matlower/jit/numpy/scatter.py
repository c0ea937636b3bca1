"""The functions that take or put elements by position."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder.types import BOOL, INT64
from matlower.jit.flow import loops
from matlower.jit.flow.iterables import Items
from matlower.jit.graph.layout import Layout
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    broadcast_shape,
    constant,
    is_empty,
    node_of,
    operand,
    stand_in,
)
from matlower.jit.numpy.indexing import data_mask, fitted, locate, parse
from matlower.jit.trace.array import TracedArray, TracedSeries, array, value
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import HANDLERS, call, handles, python_type, scalar


@handles((np.ufunc, "at"))
def _at(ufunc: np.ufunc, target: Any, key: Any, *others: Any) -> None:
    """One index at a time, so that an element that is named twice is changed twice."""
    if not isinstance(target, TracedArray | TracedSeries):
        refuse(
            f"np.{ufunc.__name__}.at needs an array that the function has made or was given"
        )
    graph = current().graph
    parts, _ = parse(key, target.ndim)
    if data_mask(parts) is not None:
        target[key] = call(ufunc, target[key], *others)
        return
    layout = (
        HANDLERS[locate](target, parts).layout
        if isinstance(target, TracedSeries)
        else locate(target.layout, parts).layout
    )
    index = layout.index if layout.index is not None and layout.index.shape else None
    varying = (
        [axis for axis, extent in enumerate(index.shape) if extent > 1] if index else []
    )
    # Index arrays that are all one number repeat along axes that `index` has lost.
    varying += [
        a
        for a, (n, s) in enumerate(zip(layout.shape, layout.strides))
        if n > 1 and not s and a not in varying
    ]
    rest = [axis for axis in range(len(layout.shape)) if axis not in varying]
    count = int(np.prod([layout.shape[axis] for axis in varying]))
    block = layout.permuted(rest)
    starts = graph.broadcast(
        layout.index or graph.integer(0),
        tuple(n if a in varying else 1 for a, n in enumerate(layout.shape)),
    )
    offsets = array(graph.reshape(graph.transpose(starts, varying + rest), (count,)))
    amounts = [
        other
        if python_type(other)
        else array(
            graph.reshape(
                graph.transpose(
                    graph.broadcast(
                        node_of(other),
                        broadcast_shape(layout.shape, node_of(other).shape),
                    ),
                    varying + rest,
                ),
                (count, *block.shape),
            )
        )
        for other in others
    ]

    def change(position: Any) -> None:
        own = block._replace(index=node_of(offsets[position]))
        given = (
            amount if python_type(amount) else amount[position] for amount in amounts
        )
        result = call(ufunc, value(target.storage.read(own)), *given)
        target.storage.write(
            own, fitted(as_array(result), target, own.shape, is_element=False)
        )

    loops.run_counted(
        None, Items(graph.integer(count if layout.size else 0), scalar), change
    )


@handles(np.take, always=True)
def _take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    source = as_ndarray(a)
    if axis is None:
        source, axis = source.ravel(), 0
    axis = np.lib.array_utils.normalize_axis_index(constant(axis), source.ndim)
    positions, extent = as_array(indices), source.shape[axis]
    if not positions.layout.size or positions.dtype == BOOL:
        positions = positions.astype(INT64)
    if mode != "raise":
        positions = (
            positions % extent
            if mode == "wrap"
            else call(np.clip, positions, 0, extent - 1)
        )
    result = source[(*[slice(None)] * axis, call(np.asarray, positions))]
    return result.copy() if isinstance(result, TracedArray) else result


@handles(np.put, always=True)
def _put(a: Any, ind: Any, v: Any) -> None:
    if is_empty(v):
        return
    positions = as_array(ind).ravel()
    a.flat[positions] = call(np.resize, as_array(v), positions.shape)


@handles(np.copyto, always=True)
def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    sample = np.empty(1, dst.dtype)
    np.copyto(sample, stand_in(operand(src)), casting)  # type: ignore[arg-type]
    dst[...] = (
        src if where is True else call(np.where, where, as_array(src, dst.dtype), dst)
    )


@handles(np.putmask, always=True)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    if is_empty(values):
        return
    a[...] = call(
        np.where,
        as_array(mask).reshape(a.shape),
        call(np.resize, as_array(values, a.dtype), a.shape),
        a,
    )


@handles(np.fill_diagonal, always=True)
def _fill_diagonal(a: Any, val: Any) -> None:
    if (
        not isinstance(a, TracedArray)
        or a.ndim < 2
        or (a.ndim > 2 and len(set(a.layout.shape)) > 1)
    ):
        return NotImplemented  # type: ignore[no-any-return]
    if is_empty(val):
        return
    layout = a.layout
    diagonal = a.viewed(
        Layout.of(
            [min(layout.shape)], [sum(layout.strides)], layout.offset, layout.index
        )
    )
    items = val if not np.ndim(val) else call(np.resize, as_array(val), diagonal.shape)
    diagonal[...] = items if python_type(items) else as_array(items)
