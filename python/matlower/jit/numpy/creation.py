"""The functions that make arrays, and those that tell what an array is."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64, is_supported
from matlower.errors import InvalidValueError
from matlower.jit.flow.iterables import TracedRange, fix_if_short, make_range
from matlower.jit.flow.paths import check, distribute
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy import indexing, series, views
from matlower.jit.numpy.conversion import (
    ambiguous_leaf,
    as_array,
    as_ndarray,
    constant,
    element_type,
    extents,
    fixed_shape,
    index_node,
    node_of,
    operand,
    order_of,
    stand_in,
)
from matlower.jit.numpy.dispatch import adopt, evaluate
from matlower.jit.trace.array import (
    C_ORDER,
    Ndarray,
    TracedArray,
    TracedSeries,
    array,
    new_series,
)
from matlower.jit.trace.context import current
from matlower.jit.trace.values import HANDLERS, Traced, call, handles, number, traced_in


def _replaced(item: Any, old: Any, new: Any) -> Any:
    if item is old:
        return new
    return (
        [_replaced(member, old, new) for member in item]
        if isinstance(item, list | tuple)
        else item
    )


@handles(np.array, always=True)
def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: Any = 0,
) -> Any:
    if not any(True for _ in traced_in(object)):
        return evaluate(np.array, (object, dtype), {"order": order, "ndmin": ndmin})
    wanted = None if dtype is None else element_type(dtype)
    is_list = isinstance(object, list | tuple)
    if (
        is_list
        and wanted is None
        and not hasattr(object, "as_traced")
        and (leaf := ambiguous_leaf(object)) is not None
    ):
        return distribute(
            leaf,
            lambda case: _array(
                _replaced(object, leaf, case), order=order, ndmin=ndmin
            ),
            is_pure=True,
        )
    if isinstance(object, Ndarray) or hasattr(object, "as_traced"):
        result = object if isinstance(object, Ndarray) else object.as_traced()
        # The memory of a list that has grown is its own, and that of a given one is not.
        must_copy = copy and (not is_list or result.storage.owner is not None)
        if must_copy or wanted not in (None, result.dtype):
            if copy is False:
                raise InvalidValueError(
                    "Unable to avoid copy while creating an array as requested."
                )
            result = call(np.copy, result, order or "K", dtype=wanted)
        elif is_list and result.storage.owner is not None:
            result = _own_copy(result)
        elif order in ("C", "F"):
            result = _in_order(result, order)
    else:
        result = views.laid_out(array(node_of(object, wanted), C_ORDER), order)
    missing = constant(ndmin) - result.ndim
    return result[(*[None] * missing, ...)] if missing > 0 else result


def _own_copy(packed: Any) -> Any:
    """A series is left where it lies. It stays read-only, so nothing can tell."""
    return packed if isinstance(packed, TracedSeries) else call(np.copy, packed)


def _in_order(source: Any, order: str) -> Any:
    """The array itself if it lies in that order, and else a copy."""
    if (
        isinstance(source, TracedSeries)
        and order == "C"
        and source.storage.order is not None
    ):
        source.storage.assumes |= source.storage.order
        if source.row.is_dense and source.step == source.row.size:
            return source
    base = as_array(source)
    turned = base.T if order == "F" else base
    flat = turned.ravel()
    if flat.storage is base.storage:
        return base
    result = (
        flat.reshape(turned.layout.shape)
        if flat.storage.order is not None
        else TracedArray(flat.storage, flat.layout.reshaped(turned.layout.shape))
    )
    return result.T if order == "F" else result


@handles(np.asarray, np.asanyarray, always=True)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


def _with_order(order: str) -> Callable[..., Any]:
    return lambda a, dtype=None: _array(a, dtype, copy=None, order=order, ndmin=1)


handles(np.ascontiguousarray, always=True)(_with_order("C"))
handles(np.asfortranarray, always=True)(_with_order("F"))


def _run_time_rows(extent: Any) -> Node | None:
    """The length of a first axis, if it can stay a run-time value."""
    trace = current()
    if (
        not isinstance(extent, Traced)
        or extent.is_known
        or not trace.allows_run_time_lengths
    ):
        return None
    rows = index_node(extent)
    if rows in trace.generic_extents.values():
        return None
    fix_if_short((rows,))
    check(
        trace.graph.compare("less", rows, 0),
        InvalidValueError,
        "negative dimensions are not allowed",
    )
    return trace.graph.map("maximum", rows, trace.graph.integer(0))


@handles(np.full, always=True)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    """With None for the value, as np.empty."""
    sizes = extents(shape)
    if dtype is not None and not is_supported(np.dtype(dtype)):
        return evaluate(
            np.full, (shape, 0 if fill_value is None else fill_value, dtype, order), {}
        )
    filling = node_of(
        0 if fill_value is None else fill_value,
        None if dtype is None else element_type(dtype),
    )
    rest = fixed_shape(sizes[1:])
    if (
        min(rest, default=0) >= 0
        and (rows := _run_time_rows(sizes[0]) if sizes else None) is not None
    ):
        result = new_series(filling.dtype, rows, rest)
        if fill_value is not None:
            result[...] = array(filling)
        return result
    if min(wanted := fixed_shape(sizes), default=0) < 0:
        raise InvalidValueError("negative dimensions are not allowed")
    return views.laid_out(array(indexing.spread(filling, wanted), C_ORDER), order)


def _filled(fill_value: Any) -> Callable[..., Any]:
    return lambda shape, dtype=None, order="C": full(
        shape, fill_value, FLOAT64 if dtype is None else dtype, order
    )


@handles(np.full_like, always=True)
def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    like = as_ndarray(a)
    result = full(
        like.shape if shape is None else shape,
        fill_value,
        like.dtype if dtype is None else dtype,
        order if order == "F" else "C",
    )
    if isinstance(result, TracedArray) and order in "KA" and result.ndim > 1:
        result.storage.order = order_of(like)
    return result


for _make, _make_like, _filling in (
    (np.zeros, np.zeros_like, 0),
    (np.ones, np.ones_like, 1),
    (np.empty, np.empty_like, None),
):
    handles(_make, always=True)(_filled(_filling))
    handles(_make_like, always=True)(
        functools.partial(
            lambda value, a, *args, **kwargs: _full_like(a, value, *args, **kwargs),
            _filling,
        )
    )


def _sized(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function whose arguments must all be known."""
    return lambda *args, **kwargs: evaluate(function, args, kwargs)


for _function in (
    np.eye,
    np.identity,
    np.tri,
    np.indices,
    np.broadcast_shapes,
    np.triu_indices,
    np.tril_indices,
    np.diag_indices,
):
    HANDLERS[_function] = _sized(_function)


@handles(np.arange)
def _arange(*args: Any, dtype: Any = None) -> Any:
    """Of integers whose count is known, or is a run-time length."""
    if not all(isinstance(arg, int | np.integer) for arg in args):
        return evaluate(np.arange, args, {"dtype": dtype})
    numbers = make_range(*args)
    if not isinstance(numbers, TracedRange):
        return evaluate(np.arange, args, {"dtype": dtype})
    count, at = numbers.as_items()
    assert count is not None
    wanted = INT64 if dtype is None else element_type(dtype)
    if count.op is Op.CONSTANT:
        return (numbers.start + numbers.step * adopt(np.arange(count.detail))).astype(
            wanted
        )
    if _run_time_rows(number(count)) is None or series.is_short(count):
        return evaluate(np.arange, args, {"dtype": dtype})
    return series.from_rows(
        count, lambda position: as_array(at(position)).astype(wanted)
    )


@handles(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    count, closed = range(constant(num, "a size")).stop, bool(constant(endpoint))
    first, last = operand(start), operand(stop)
    working = np.linspace(stand_in(first), stand_in(last), min(count, 2)).dtype
    first, last = (as_array(end, working) for end in (first, last))
    gaps = count - closed
    step = (last - first) / gaps if gaps > 0 else np.nan
    trips = adopt(np.arange(count, dtype=working))[
        (..., *[None] * max(first.ndim, last.ndim))
    ]
    result = trips * (step if gaps > 0 else last - first) + first
    if closed and count > 1:
        result[-1] = last
    result = call(np.moveaxis, result, 0, axis)
    if dtype is not None:
        result = (
            call(np.floor, result) if np.dtype(dtype).kind in "iu" else result
        ).astype(dtype)
    return (result, step) if constant(retstep) else result


def _of_array(question: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *args, **kwargs: question(
        a if isinstance(a, Ndarray) else as_ndarray(a), *args, **kwargs
    )


HANDLERS |= {
    np.shape: _of_array(lambda a: a.shape),
    np.ndim: _of_array(lambda a: a.ndim),
    np.size: _of_array(lambda a, axis=None: a.size if axis is None else a.shape[axis]),
    np.isscalar: lambda element: isinstance(element, int | float | str | np.generic),
    np.iterable: lambda y: (
        isinstance(y, list | tuple | range | str)
        or (isinstance(y, Ndarray) and y.ndim > 0)
    ),
    np.iscomplexobj: lambda x: False,
    np.isrealobj: lambda x: True,
    np.iscomplex: lambda x: call(np.zeros_like, x, bool)[()],
    np.isreal: lambda x: call(np.ones_like, x, bool)[()],
    np.imag: lambda val: val.imag if hasattr(val, "imag") else as_ndarray(val).imag,
    np.real_if_close: lambda a, tol=100: as_ndarray(a),
    np.result_type: lambda *items: np.result_type(
        *(stand_in(i) if isinstance(i, Traced) else i for i in items)
    ),
    np.common_type: lambda *items: np.common_type(*map(stand_in, items)),
    np.can_cast: lambda from_, to, casting="safe": np.can_cast(
        stand_in(from_), to, casting
    ),
    # A traced array has no mask. `np.ma` itself is not imported for these.
    "np.ma.getmask": lambda a: np.False_,
    "np.ma.is_masked": lambda x: False,
    "np.ma.isMaskedArray": lambda x: False,
    "np.ma.getmaskarray": lambda arr: call(np.zeros_like, arr, bool),
    "np.ma.getdata": lambda a, subok=True: as_ndarray(a),
}
handles(np.real, always=True)(
    lambda val: val.real if hasattr(val, "real") else as_ndarray(val)
)
