"""Matrix products, and the functions that come down to them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from matlower.builder.types import BOOL, INT32, DType, working_type
from matlower.errors import ShapeError
from matlower.jit.graph import products
from matlower.jit.graph.nodes import Node
from matlower.jit.graph.products import Factor
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    broadcast_shape,
    constant,
    element_type,
    node_of,
    order_of,
    stand_in,
)
from matlower.jit.numpy.ufuncs import loop_types
from matlower.jit.trace.array import C_ORDER, array, value
from matlower.jit.trace.context import current
from matlower.jit.trace.values import call, handles


def widened(item: Any, dtype: DType) -> Node:
    """An operand of a product in `dtype`, in the type that its sums are made in."""
    return current().graph.cast(
        node_of(item, dtype), INT32 if dtype == BOOL else working_type(dtype)
    )


def _product(name: str, a: Any, b: Any, dtype: DType) -> Any:
    graph, left, right = current().graph, widened(a, dtype), widened(b, dtype)
    shapes = f"shapes {left.shape} and {right.shape}"
    if not left.shape or not right.shape:
        raise ShapeError(f"{name} needs vectors or matrices, not {shapes}")
    depth = right.shape[-2:][0]
    if left.shape[-1] != depth:
        raise ShapeError(
            f"{name} cannot multiply {shapes}: {left.shape[-1]} is not {depth}"
        )
    leading = broadcast_shape(left.shape[:-2], right.shape[:-2])
    rows, cols = left.shape[-2:-1], right.shape[-1:] * (len(right.shape) > 1)
    right = right if cols else graph.reshape(right, (depth, 1))
    result = products.matmul(
        graph,
        graph.broadcast(left, (*leading, math.prod(rows), depth)),
        graph.broadcast(right, (*leading, depth, math.prod(cols))),
    )
    order = C_ORDER if len(leading) == 0 else order_of(a, b)
    return value(
        graph.cast(graph.reshape(result, (*leading, *rows, *cols)), dtype), order
    )


@handles(np.matmul, np.linalg.matmul)
def _matmul(x1: Any, x2: Any, /, *, dtype: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    return _product("matmul", a, b, loop_types(np.matmul, (a, b), dtype)[-1])


def _dot_type(a: Any, b: Any) -> DType:
    return element_type(np.dot(stand_in(a)[None], stand_in(b)).dtype)


@handles(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if not a.ndim or not b.ndim:
        return call(np.multiply, a, b, dtype=_dot_type(a, b))
    return (
        _tensordot(a, b, (-1, -2))
        if b.ndim > 2
        else _product("dot", a, b, _dot_type(a, b))
    )


@handles(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b, axes = as_array(a), as_array(b), constant(axes)
    sides = (range(-axes, 0), range(axes)) if not np.iterable(axes) else axes
    of_a, of_b = (
        normalize_axis_tuple(side, x.ndim)
        for side, x in zip(sides, (a, b), strict=True)
    )
    if [a.layout.shape[i] for i in of_a] != [b.layout.shape[i] for i in of_b]:
        raise ShapeError(
            f"cannot sum shapes {a.layout.shape} and {b.layout.shape} over axes {axes}"
        )
    graph, dtype = current().graph, _dot_type(a, b)
    labels = tuple(
        of_a[of_b.index(i)] if i in of_b else a.ndim + i for i in range(b.ndim)
    )
    output = [label for label in (*range(a.ndim), *labels) if label not in of_a]
    factors = [
        Factor(widened(a, dtype), tuple(range(a.ndim))),
        Factor(widened(b, dtype), labels),
    ]
    return array(graph.cast(products.einsum(graph, factors, output), dtype), C_ORDER)


@handles(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    a, b = as_array(a), as_array(b)
    return _tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


@handles(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return _dot(as_array(a).reshape(-1), as_array(b).reshape(-1))


@handles(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = (call(np.moveaxis, x, axis, -1) for x in (x1, x2))
    return (a[..., None, :] @ b[..., None])[..., 0, 0][()]


if hasattr(np, "matvec"):
    handles(np.matvec)(lambda x1, x2, /: (x1 @ as_ndarray(x2)[..., None])[..., 0])
    handles(np.vecmat)(lambda x1, x2, /: (as_ndarray(x1)[..., None, :] @ x2)[..., 0, :])


@handles(np.outer)
def _outer(a: Any, b: Any) -> Any:
    # Not a product with k = 1, whose sum from +0 would lose the sign of a zero.
    result = as_array(a).reshape(-1, 1) * as_array(b).reshape(-1)
    return array(result.node(), C_ORDER)


@handles(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    rank = max(a.ndim, b.ndim)
    pairs = list(
        zip(*((1,) * (rank - x.ndim) + x.layout.shape for x in (a, b)), strict=True)
    )
    left = a.reshape([extent for own, _ in pairs for extent in (own, 1)])
    right = b.reshape([extent for _, own in pairs for extent in (1, own)])
    return value(
        current().graph.reshape(node_of(left * right), tuple(m * n for m, n in pairs))
    )


@handles(np.cross)
def _cross(a: Any, b: Any, *, axis: Any = None) -> Any:
    a, b = as_ndarray(a), as_ndarray(b)
    if axis is not None:
        result = _cross(*(call(np.moveaxis, item, axis, -1) for item in (a, b)))
        return (
            result if result is NotImplemented else call(np.moveaxis, result, -1, axis)
        )
    if not (a.ndim and b.ndim and a.shape[-1] == 3 and b.shape[-1] == 3):
        return NotImplemented
    dtype = np.promote_types(a.dtype, b.dtype)
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    after, before = [1, 2, 0], [2, 0, 1]
    result = a[..., after] * b[..., before] - a[..., before] * b[..., after]
    return result.copy()


handles(np.linalg.cross)(lambda x1, x2, /, *, axis=-1: _cross(x1, x2, axis=axis))
