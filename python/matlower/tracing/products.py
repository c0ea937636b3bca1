"""Matrix products, and the functions that come down to them."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import (
    BOOL,
    INT32,
    DType,
    check_size,
    element_type,
    is_float,
)
from matlower.errors import ShapeError
from matlower.tracing.array import Array, as_array, handles, sources_of
from matlower.tracing.casts import convert, working_type
from matlower.tracing.context import current, refuse
from matlower.tracing.elementwise import loop_types, stand_in

# Axes beyond a matrix's two are unrolled. Real stacks are the caller's loop.
MAX_UNROLLED = 64


def summed(compute: Callable[[], Value]) -> Value:
    """Makes a product or a reduction, with the freedom that `math=` gives a sum."""
    trace = current()
    with trace.function.fast_math(*trace.math.sum_flags):
        result = compute()
    return (
        result.fence() if trace.math.fences_sums and is_float(result.dtype) else result
    )


def multiply(a: Array, b: Array, dtype: DType) -> Array:
    """The product of two matrices whose shapes agree, in `dtype`."""
    (rows, depth), cols = a.shape, b.shape[1]
    check_size(rows * cols, (rows, cols))
    if not a.size or not b.size:
        return Array.of_known(np.zeros((rows, cols), dtype))
    working = INT32 if dtype == BOOL else working_type(dtype)
    left, right = (convert(convert(side, dtype), working).value() for side in (a, b))
    current().nanoseconds += rows * depth * cols * working.itemsize / 200
    # Each value is its array's transpose, and (AB)' = B'A'.
    return convert(Array.of(summed(lambda: right @ left), (rows, cols)), dtype)


def _product(name: str, a: Array, b: Array, dtype: DType) -> Any:
    if not a.shape or not b.shape:
        raise ShapeError(
            f"{name} needs vectors or matrices, not shapes {a.shape} and {b.shape}"
        )
    depth = b.shape[-2:][0]
    if a.shape[-1] != depth:
        raise ShapeError(
            f"{name} cannot multiply shapes {a.shape} and {b.shape}: {a.shape[-1]} is not {depth}"
        )
    if b.ndim <= 2:
        left = a if a.ndim == 2 else a.reshape(math.prod(a.shape[:-1]), depth)
        result = multiply(left, b if b.ndim == 2 else b[:, None], dtype)
        shape = a.shape[:-1] + b.shape[1:]
        return result if result.shape == shape else result.reshape(shape)
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return unrolled(
        lambda x, y: _product(name, x, y, dtype), stack, (a, min(a.ndim, 2)), (b, 2)
    )


def unrolled(
    function: Callable[..., Any], stack: tuple[int, ...], *operands: Any
) -> Any:
    """`function` of each item of a stack. An operand is (array, core rank or None)."""
    if not 0 < math.prod(stack) <= MAX_UNROLLED:
        refuse(
            f"a stack of shape {stack} inside a jitted function is not supported: it can "
            f"have 1 to {MAX_UNROLLED} items; pass larger ones as arguments",
            sources_of(operands),
        )

    def item(array: Any, rank: int | None, index: tuple[int, ...]) -> Any:
        if rank is None:
            return array
        return np.broadcast_to(array, stack + array.shape[array.ndim - rank :])[index]

    def join(items: Any) -> Any:
        return np.stack([as_array(each) for each in items]).reshape(
            stack + np.shape(items[0])
        )

    results = [
        function(*(item(array, rank, index) for array, rank in operands))
        for index in np.ndindex(stack)
    ]
    if isinstance(results[0], tuple):
        return tuple(map(join, zip(*results, strict=True)))
    return join(results)


@handles(np.matmul, np.linalg.matmul)
def _matmul(x1: Any, x2: Any, /, *, dtype: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    return _product("matmul", a, b, loop_types(np.matmul, (a, b), dtype)[-1])


def _dot_type(a: Array, b: Array) -> DType:
    return element_type(np.dot(stand_in(a)[None], stand_in(b)).dtype)


@handles(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if not a.shape or not b.shape:
        return np.multiply(a, b, dtype=_dot_type(a, b))
    if b.ndim > 2:
        return _tensordot(a, b, (-1, -2))
    return _product("dot", a, b, _dot_type(a, b))


@handles(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    of_a, of_b = (list(np.atleast_1d(side)) for side in axes)
    count = len(of_a)
    left, right = (
        np.moveaxis(a, of_a, range(-count, 0)),
        np.moveaxis(b, of_b, range(count)),
    )
    rows, summed_shape = left.shape[: a.ndim - count], left.shape[a.ndim - count :]
    if summed_shape != right.shape[:count]:
        raise ShapeError(f"cannot sum shapes {a.shape} and {b.shape} over axes {axes}")
    cols, depth = right.shape[count:], math.prod(summed_shape)
    result = multiply(
        left.reshape(math.prod(rows), depth),
        right.reshape(depth, math.prod(cols)),
        _dot_type(a, b),
    )
    return result.reshape(rows + cols)


@handles(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    a, b = as_array(a), as_array(b)
    return _tensordot(a, b, (-1, -1)) if a.shape and b.shape else a * b


@handles(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return _dot(as_array(a).ravel(), as_array(b).ravel())


@handles(np.outer, np.linalg.outer)
def _outer(a: Any, b: Any) -> Any:
    # Not a product with k = 1, whose sum from +0 would lose the sign of a zero.
    return as_array(a).ravel()[:, None] * as_array(b).ravel()


@handles(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    rank = max(a.ndim, b.ndim)
    pairs = list(zip(*((1,) * (rank - x.ndim) + x.shape for x in (a, b)), strict=True))
    left = a.reshape([extent for own, _ in pairs for extent in (own, 1)])
    right = b.reshape([extent for _, own in pairs for extent in (1, own)])
    return (left * right).reshape([m * n for m, n in pairs])


@handles(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ShapeError(
            f"cross needs vectors of 3, not shapes {a.shape} and {b.shape}"
        )
    after, before = [1, 2, 0], [2, 0, 1]
    return a[..., after] * b[..., before] - a[..., before] * b[..., after]


@handles(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Any:
    array, power = as_array(a), operator.index(n)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ShapeError(f"matrix_power needs a square matrix, not shape {array.shape}")
    if power < 0:
        refuse("matrix_power with a negative power is not supported", array.sources)
    if power == 0:
        return Array.of_known(np.eye(len(array), dtype=array.dtype))
    result = array
    for bit in f"{power:b}"[1:]:
        result = result @ result @ array if bit == "1" else result @ result
    return result


@handles(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    # NumPy brackets this for the least work, so the planner may too.
    trace = current()
    with trace.using(trace.math._replace(fences_sums=False)):
        result = functools.reduce(_dot, arrays)
    return Array.of(summed(result.value), result.shape) if result.size else result
