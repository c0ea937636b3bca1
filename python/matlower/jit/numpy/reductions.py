"""Sums, extremes and the like, along axes or over all of an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from matlower.builder.types import (
    BOOL,
    INT64,
    DType,
    check_size,
    is_float,
    working_type,
)
from matlower.errors import InvalidValueError
from matlower.jit.graph import products
from matlower.jit.graph.functions import FUNCTIONS
from matlower.jit.graph.nodes import Node
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    constant,
    element_type,
    node_of,
    order_of,
    stand_in,
)
from matlower.jit.numpy.dispatch import adopt
from matlower.jit.trace.array import array, value
from matlower.jit.trace.context import current
from matlower.jit.trace.values import HANDLERS, call, handles

_UNSET = np._NoValue


def axes_of(rank: int, axis: Any) -> tuple[int, ...]:
    axis = constant(axis)
    if axis is None or (not rank and axis in (0, -1)):  # As NumPy allows.
        return tuple(range(rank))
    return tuple(sorted(normalize_axis_tuple(axis, rank)))


def _in_turn(name: str, node: Node, axes: tuple[int, ...]) -> Node:
    """From first to last, so that a product overflows just where NumPy's does."""
    graph, kept = (
        current().graph,
        [axis for axis in range(len(node.shape)) if axis not in axes],
    )
    shape = tuple(node.shape[axis] for axis in kept)
    if math.prod(shape) == 1 and name == "multiply":
        return graph.reduce(name, node, axes)
    count = node.size // math.prod(shape)
    rows = graph.reshape(graph.transpose(node, [*kept, *axes]), (*shape, count))
    if name not in FUNCTIONS:  # It is made of several primitives.
        terms = (array(rows)[..., i] for i in range(count))
        return node_of(
            functools.reduce(functools.partial(call, getattr(np, name)), terms)
        )
    return graph.reshape(
        graph.slice(graph.scan(name, rows, len(kept)), len(kept), count - 1, 1), shape
    )


def _reduced(ufunc: np.ufunc, node: Node, axes: tuple[int, ...]) -> Node:
    graph, name = current().graph, ufunc.__name__
    if node.dtype == BOOL and name in _AS_EXTREMES:
        return graph.reduce(_AS_EXTREMES[name], node, axes)
    wide = graph.cast(node, working_type(node.dtype))
    if name == "add":
        result = products.total(graph, wide, axes)
    else:
        result = (
            graph.reduce(name, wide, axes)
            if name in ("maximum", "minimum")
            else _in_turn(name, wide, axes)
        )
    return graph.cast(result, node.dtype)


_AS_EXTREMES = dict.fromkeys(("add", "logical_or", "bitwise_or", "maximum"), "maximum")
_AS_EXTREMES |= dict.fromkeys(
    ("multiply", "logical_and", "bitwise_and", "minimum"), "minimum"
)


@handles((np.ufunc, "reduce"))
def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: None = None,
    keepdims: Any = False,
    initial: Any = _UNSET,
    where: Any = True,
) -> Any:
    if out is not None:
        return NotImplemented
    graph, source = current().graph, as_array(array)
    shape, axes = source.layout.shape, axes_of(source.ndim, axis)
    result_type = element_type(
        ufunc.reduce(np.ones((1,) * len(shape), source.dtype), axes, dtype).dtype
    )
    kept = tuple(
        1 if i in axes else n
        for i, n in enumerate(shape)
        if i not in axes or (keepdims is not _UNSET and constant(keepdims))
    )
    has_initial = initial is not _UNSET and initial is not None
    is_empty = any(shape[i] == 0 for i in axes)
    if (is_empty or where is not True) and not has_initial and ufunc.identity is None:
        raise InvalidValueError(
            f"the reduction {ufunc.__name__} has no identity, so it needs initial= here"
        )
    start = as_array(
        initial if has_initial else np.array(ufunc.identity or 0).astype(result_type),
        result_type,
    )
    if is_empty or not math.prod(kept):
        return value(graph.broadcast(start.node(), kept))
    if where is not True:
        source = call(
            np.where,
            where,
            source.astype(result_type),
            start
            if ufunc.identity is None
            else np.array(ufunc.identity).astype(result_type),
        )
    node = graph.reshape(_reduced(ufunc, node_of(source, result_type), axes), kept)
    if (
        has_initial
        and ufunc.identity is None
        and ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin)
    ):
        return NotImplemented
    result = value(node, order_of(source))
    return call(ufunc, start, result) if has_initial else result


def _with_dtype(ufunc: np.ufunc) -> Callable[..., Any]:
    return (
        lambda a, axis=None, dtype=None, out=None, keepdims=False, initial=_UNSET, where=True: (
            reduce(
                ufunc,
                a,
                axis,
                dtype,
                out,
                keepdims,
                initial,
                True if where is _UNSET else where,
            )
        )
    )


def _without_dtype(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    return lambda a, axis=None, out=None, keepdims=False, initial=_UNSET, where=True: (
        reduce(
            ufunc,
            a,
            axis,
            dtype,
            out,
            keepdims,
            initial,
            True if where is _UNSET else where,
        )
    )


HANDLERS |= {
    np.sum: _with_dtype(np.add),
    np.prod: _with_dtype(np.multiply),
    np.any: _without_dtype(np.logical_or, BOOL),
    np.all: _without_dtype(np.logical_and, BOOL),
    **dict.fromkeys((np.max, np.amax), _without_dtype(np.maximum)),
    **dict.fromkeys((np.min, np.amin), _without_dtype(np.minimum)),
    np.ptp: lambda a, axis=None, *, keepdims=False: (
        call(np.max, a, axis, keepdims=keepdims)
        - call(np.min, a, axis, keepdims=keepdims)
    ),
}


@handles(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    total = call(np.sum, call(np.astype, as_ndarray(a), BOOL), axis, keepdims=keepdims)
    is_python_int = (
        type(
            np.count_nonzero(
                np.ones(1), None if axis is None else 0, keepdims=bool(keepdims)
            )
        )
        is int
    )
    return total.item() if is_python_int else total


def _count(source: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is not True and where is not _UNSET:
        return call(
            np.sum, call(np.broadcast_to, where, source.shape), axis, keepdims=keepdims
        )
    return math.prod(source.shape[i] for i in axes_of(source.ndim, axis))


def _divided(total: Any, count: Any, dtype: DType) -> Any:
    return call(
        np.divide, total, count, dtype=total.dtype if is_float(total.dtype) else None
    ).astype(dtype)


@handles(np.mean)
def _mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    source = as_ndarray(a)
    result_type = element_type(stand_in(source).mean(dtype=dtype).dtype)
    options = {} if where is True else {"where": where}
    total = call(
        np.sum,
        source.astype(working_type(result_type), copy=False),
        axis,
        keepdims=keepdims,
        **options,
    )
    return _divided(total, _count(source, axis, keepdims, where), result_type)


@handles(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    source = as_ndarray(a)
    result_type = element_type(stand_in(source).var(dtype=dtype).dtype)
    if not is_float(result_type):
        return NotImplemented
    options = {} if where is True else {"where": where}
    source = source.astype(working_type(result_type), copy=False)
    squares = call(np.square, source - _mean(source, axis, keepdims=True, **options))
    freedom = call(np.maximum, _count(source, axis, keepdims, where) - ddof, 0)
    return _divided(
        call(np.sum, squares, axis, keepdims=keepdims, **options), freedom, result_type
    )


@handles(np.std)
def _std(*args: Any, **kwargs: Any) -> Any:
    return call(np.sqrt, call(np.var, *args, **kwargs))


def _position_of(
    extreme: Any, a: Any, axis: Any = None, *, keepdims: Any = False
) -> Any:
    source = as_array(a)
    axes = axes_of(source.ndim, None if axis is None else range(constant(axis)).stop)
    shape = [n if i in axes else 1 for i, n in enumerate(source.layout.shape)]
    count = math.prod(shape)
    if not count:
        raise InvalidValueError(
            "attempt to get the position of an extreme of an empty sequence"
        )
    check_size(count, tuple(shape))
    positions = adopt(np.arange(count, dtype=np.int32).reshape(shape))
    is_it = (source == call(extreme, source, axis, keepdims=True)) | np.isnan(source)
    return call(
        np.min,
        call(np.where, is_it, positions, np.int32(count - 1)),
        axis,
        keepdims=keepdims,
    ).astype(INT64)


HANDLERS[np.argmax] = functools.partial(_position_of, np.max)
HANDLERS[np.argmin] = functools.partial(_position_of, np.min)


@handles((np.ufunc, "accumulate"))
def _accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if ufunc.__name__ not in FUNCTIONS:
        return NotImplemented
    source = as_array(array)
    result_type = element_type(
        ufunc.accumulate(
            np.ones((1,) * source.ndim, source.dtype), constant(axis), dtype
        ).dtype
    )
    axis = normalize_axis_index(constant(axis), source.ndim)
    return value(
        current().graph.scan(ufunc.__name__, node_of(source, result_type), axis)
    )


@handles((np.ufunc, "reduceat"))
def _reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None
) -> Any:
    rows = call(np.moveaxis, as_array(array), axis, 0)
    starts = np.asarray(constant(indices, "where reduceat cuts")).tolist()
    np.add.reduceat(np.empty(len(rows)), starts)  # NumPy's own errors.
    ends = [*starts[1:], len(rows)]
    parts = [
        reduce(ufunc, rows[start : max(end, start + 1)], 0, dtype)
        for start, end in zip(starts, ends)
    ]
    return call(np.stack, parts, axis)


def _running(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    source = as_array(a)
    is_flat = axis is None or not source.ndim
    return _accumulate(
        ufunc, source.reshape(-1) if is_flat else source, 0 if is_flat else axis, dtype
    )


HANDLERS[np.cumsum] = functools.partial(_running, np.add)
HANDLERS[np.cumprod] = functools.partial(_running, np.multiply)


@handles(np.trace)
def _trace(
    a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None
) -> Any:
    diagonal = call(np.diagonal, a, offset, axis1, axis2)
    return call(np.sum, diagonal, -1, **({} if dtype is None else {"dtype": dtype}))


handles(np.linalg.trace)(
    lambda x, /, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype)
)
