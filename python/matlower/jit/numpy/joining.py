"""The functions that put a new array together from parts of others."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from matlower.builder.types import check_size
from matlower.errors import InvalidTypeError, InvalidValueError, ShapeError
from matlower.jit.graph.layout import Layout, dense
from matlower.jit.numpy import views
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    constant,
    element_type,
    fixed_shape,
    node_of,
    operand,
    order_of,
    shape_of,
    stand_in,
)
from matlower.jit.numpy.dispatch import adopt
from matlower.jit.trace.array import C_ORDER, Ndarray, array
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import HANDLERS, call, handles, nodes_of, traced_in


def _as_rows(arrays: Any) -> Any:
    """The sequence as one array, if it lies in memory as one."""
    return (
        as_ndarray(arrays)
        if isinstance(arrays, Ndarray) or hasattr(arrays, "as_traced")
        else None
    )


@handles(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    graph, axis, rows = current().graph, constant(axis), _as_rows(arrays)
    if rows is not None and rows.ndim > 1 and axis in (0, None) and dtype is None:
        return call(np.array, arrays).reshape(-1, *rows.shape[2:] * (axis == 0))
    if not isinstance(arrays, list | tuple | np.ndarray):
        raise InvalidTypeError("The first input argument needs to be a sequence")
    items = [operand(item) for item in arrays]
    samples = [stand_in(item) for item in items]
    wanted = element_type(
        np.concatenate(samples, None, dtype=dtype, casting=casting).dtype
    )
    nodes = [node_of(item, wanted) for item in items]
    if axis is None:
        nodes, axis = [graph.reshape(node, (node.size,)) for node in nodes], 0
    if not all(node.shape for node in nodes):
        raise InvalidValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, len(nodes[0].shape))
    if (
        len(
            {
                (len(node.shape), node.shape[:axis], node.shape[axis + 1 :])
                for node in nodes
            }
        )
        > 1
    ):
        shapes = " and ".join(str(node.shape) for node in nodes[:8])
        raise ShapeError(f"cannot concatenate shapes {shapes} along axis {axis}")
    return array(graph.concatenate(nodes, axis), order_of(*items))


@handles(np.stack)
def _stack(arrays: Any, axis: Any = 0, **options: Any) -> Any:
    if _as_rows(arrays) is not None and not options:
        return call(np.moveaxis, call(np.array, arrays), 0, axis)
    items = [as_array(item) for item in arrays]
    if len(set(map(shape_of, items))) != 1:
        raise ShapeError(
            "all input arrays must have the same shape"
            if items
            else "need at least one array to stack"
        )
    axis = normalize_axis_index(constant(axis), items[0].ndim + 1)
    return concatenate(
        [item[(*[slice(None)] * axis, None, ...)] for item in items], axis, **options
    )


@handles(np.vstack)
def _vstack(tup: Any, **options: Any) -> Any:
    if (rows := _as_rows(tup)) is not None and rows.ndim <= 2 and not options:
        return call(np.array, tup)[(..., *[None] * (2 - rows.ndim))]
    return call(
        np.concatenate,
        tup if rows is not None else [call(np.atleast_2d, item) for item in tup],
        **options,
    )


@handles(np.hstack)
def _hstack(tup: Any, **options: Any) -> Any:
    if (rows := _as_rows(tup)) is not None and rows.ndim <= 2 and not options:
        return call(np.array, tup).reshape(-1)
    items = [call(np.atleast_1d, item) for item in tup]
    return call(
        np.concatenate, items, int(bool(items) and items[0].ndim > 1), **options
    )


@handles(np.dstack)
def _dstack(tup: Any) -> Any:
    return call(np.concatenate, [call(np.atleast_3d, item) for item in tup], 2)


@handles(np.column_stack)
def _column_stack(tup: Any) -> Any:
    items = [call(np.atleast_1d, item) for item in tup]
    return call(
        np.concatenate, [item[:, None] if item.ndim < 2 else item for item in items], 1
    )


@handles(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    items = [as_ndarray(arr), as_ndarray(values)]
    return call(
        np.concatenate,
        [item.reshape(-1) for item in items] if axis is None else items,
        axis or 0,
    )


@handles(np.block)
def _block(arrays: Any) -> Any:
    def outline(item: Any) -> Any:
        return (
            [outline(member) for member in item]
            if isinstance(item, list)
            else item
            if isinstance(item, tuple) and not any(True for _ in traced_in(item))
            else np.ones((1,) * np.ndim(item))
        )

    def depth_of(item: Any) -> int:
        return 1 + depth_of(item[0]) if isinstance(item, list) and item else 0

    def leaves(item: Any) -> list[Any]:
        return (
            [leaf for member in item for leaf in leaves(member)]
            if isinstance(item, list)
            else [item]
        )

    def join(item: Any, depth: int) -> Any:
        if (
            isinstance(item, list) != (depth > 0)
            or (depth and not item)
            or isinstance(item, tuple)
        ):
            np.block(outline(arrays))  # NumPy's own error.
            raise InvalidTypeError("np.block takes nested lists, and no tuples")
        if not depth:
            return call(np.array, item, dtype, ndmin=rank)
        return concatenate([join(member, depth - 1) for member in item], -depth)

    items = [as_array(leaf) for leaf in leaves(arrays)]
    rank = max(depth_of(arrays), *(item.ndim for item in items))
    dtype = np.result_type(*(item.dtype for item in items))
    return join(arrays, depth_of(arrays))


@handles(np.r_)
def _join_keys(joiner: Any, key: Any) -> Any:
    """`np.r_[key]` and `np.c_[key]`."""
    items = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(item, str) for item in items):
        refuse(
            "np.r_ and np.c_ are not supported with a string among the items",
            *nodes_of(items),
        )
    items = [
        operand(adopt(np.r_[constant(item)]) if isinstance(item, slice) else item)
        for item in items
    ]
    dtype = np.result_type(*map(stand_in, items))
    arrays = [call(np.asarray, item, dtype) for item in items]
    return (
        _column_stack(arrays)
        if joiner is np.c_ and max(a.ndim for a in arrays) <= 2
        else call(
            np.concatenate,
            [call(np.atleast_1d, a) for a in arrays],
            0 if joiner is np.r_ else -1,
        )
    )


@handles(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    graph, node, counts = current().graph, node_of(A), fixed_shape(reps)
    if min(counts, default=0) < 0:
        raise InvalidValueError("negative dimensions are not allowed")
    rank = max(len(node.shape), len(counts))
    shape, counts = ((1,) * (rank - len(own)) + own for own in (node.shape, counts))
    pairs = [
        pair
        for axis in zip(counts, shape, dense(shape).strides)
        for pair in ((axis[0], 0), axis[1:])
    ]
    repeated = graph.view(
        node, Layout.of([n for n, _ in pairs], [step for _, step in pairs])
    )
    return array(
        graph.reshape(
            repeated, tuple(count * extent for count, extent in zip(counts, shape))
        )
    )


@handles(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    graph, source, counts = (
        current().graph,
        as_array(a),
        np.asarray(constant(repeats, "a count")),
    )
    if axis is None or not source.ndim:
        source, axis = source.reshape(-1), 0
    axis = normalize_axis_index(constant(axis), source.ndim)
    shape = source.layout.shape
    if counts.size != 1:
        check_size(int(counts.sum()), (int(counts.sum()),))
        return call(np.take, source, np.repeat(np.arange(shape[axis]), counts), axis)
    np.repeat(np.empty(0), counts)  # NumPy's own error.
    count, before, after = int(counts.item()), shape[: axis + 1], shape[axis + 1 :]
    spread = graph.broadcast(
        graph.reshape(source.node(), (*before, 1, *after)), (*before, count, *after)
    )
    return array(
        graph.reshape(spread, (*shape[:axis], shape[axis] * count, *after)), C_ORDER
    )


@handles(np.resize)
def _resize(a: Any, new_shape: Any) -> Any:
    flat, shape = as_array(a).ravel(), fixed_shape(new_shape)
    size = int(np.prod(shape))
    if not flat.layout.size or not size:
        return call(np.zeros, shape, flat.dtype)
    return _tile(flat, -(-size // flat.layout.size))[:size].reshape(shape).copy()


@handles(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    source = as_array(a)
    if axis is None:
        return _roll(source.reshape(-1), shift, 0).reshape(source.layout.shape).copy()
    axes = normalize_axis_tuple(constant(axis), source.ndim, allow_duplicate=True)
    graph, result = current().graph, source.copy("K")
    shifts = list(shift) if np.ndim(shift) else [shift]
    for i, j in np.broadcast(range(len(shifts)), axes):
        extent, node = result.layout.shape[j], result.node()
        if not extent:
            continue
        if nodes_of(shifts[i]) and not shifts[i].is_known:
            result = call(
                np.take,
                result,
                (np.arange(extent) - shifts[i] % extent) % extent,
                int(j),
            )
            continue
        k = int(shifts[i]) % extent
        halves = (
            graph.slice(node, j, extent - k, k),
            graph.slice(node, j, 0, extent - k),
        )
        result = array(graph.concatenate(halves, j), order_of(source))
    return result


@handles(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    source = as_array(arr).reshape(-1) if axis is None else as_array(arr)
    axis = normalize_axis_index(constant(axis or 0), source.ndim)
    gone = constant(obj, "what np.delete takes out")
    kept = np.delete(np.arange(source.layout.shape[axis]), gone)
    return array(
        call(np.take, source, kept, axis).node(),
        order_of(source) if isinstance(gone, int | slice) else None,
    )


def _triangle(is_upper: bool, m: Any, k: Any = 0) -> Any:
    source = as_array(m)
    if not source.ndim:
        raise InvalidTypeError("a triangle needs an array with an axis")
    rows, cols = (source.layout.shape * 2)[-2:]
    check_size(rows * cols, (rows, cols))
    below = adopt(np.arange(rows))[:, None] >= adopt(
        np.arange(cols) - constant(k) + is_upper
    )
    sides = source, source.dtype.type(0)
    return call(np.where, below, *sides[:: -1 if is_upper else 1])


HANDLERS[np.triu] = functools.partial(_triangle, True)
HANDLERS[np.tril] = functools.partial(_triangle, False)


@handles(np.diag, always=True)
def _diag(v: Any, k: Any = 0) -> Any:
    source, offset = as_array(v), range(constant(k)).stop
    if source.ndim == 2:
        return views.diagonal(source, offset)
    if source.ndim != 1:
        raise InvalidValueError("Input must be 1- or 2-d.")
    result = call(np.zeros, (source.layout.size + abs(offset),) * 2, source.dtype)
    result.storage.write(views.diagonal(result, offset).layout, source.node())
    return result


handles(np.diagflat)(lambda v, k=0: _diag(as_array(v).reshape(-1), k))


@handles("scipy.linalg.block_diag")
def _block_diag(*arrs: Any) -> Any:
    blocks = [call(np.atleast_2d, as_array(block)) for block in arrs]
    if any(block.ndim > 2 for block in blocks):
        return NotImplemented
    shape = [sum(block.layout.shape[axis] for block in blocks) for axis in (0, 1)]
    result, row, col = (
        call(np.zeros, shape, np.result_type(*(block.dtype for block in blocks))),
        0,
        0,
    )
    for block in blocks:
        rows, cols = block.layout.shape
        result[row : row + rows, col : col + cols] = block
        row, col = row + rows, col + cols
    return result
