"""The functions that give another view of an array's elements, or a plain copy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from matlower.errors import InvalidValueError, ShapeError
from matlower.jit.graph.layout import Layout, Shape
from matlower.jit.numpy import series
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    broadcast_shape,
    constant,
    element_type,
    fixed_shape,
    node_of,
    order_of,
    shape_of,
)
from matlower.jit.numpy.dispatch import follow
from matlower.jit.trace.array import C_ORDER, TracedArray, TracedSeries, array
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import call, handles


def _like(given: Any, result: Any) -> Any:
    """A scalar's own methods give a scalar again."""
    return result[()] if isinstance(given, np.generic) and not result.ndim else result


@handles(np.copy, always=True)
def copy(a: Any, order: str = "K", subok: bool = False, *, dtype: Any = None) -> Any:
    source = as_ndarray(a)
    if isinstance(source, TracedSeries):
        return series.copy(source, dtype)
    return laid_out(array(node_of(source, dtype), order_of(source)), order)


def laid_out(new: TracedArray, order: str | None) -> TracedArray:
    """A new array, in the order that NumPy's option of that name asks for."""
    if order == "F" and new.ndim > 1:
        return array(new.T.node(), C_ORDER).T  # type: ignore[no-any-return]
    if order == "C" or (order == "A" and new.storage.order == C_ORDER):
        new.storage.order = C_ORDER
    return new


@handles(np.astype, always=True)
def _astype(
    x: Any,
    dtype: Any,
    /,
    *,
    copy: bool = True,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
) -> Any:
    wanted = element_type(dtype)
    np.empty(0, x.dtype).astype(wanted, casting=casting)  # NumPy's own error.
    if not constant(copy) and x.dtype == wanted and order == "K":
        return x
    return _like(
        x,
        call(np.copy, x, order, dtype=wanted)
        if not isinstance(x, np.generic)
        else array(node_of(x, wanted)),
    )


def _permuted(a: Any, order: Sequence[int]) -> Any:
    source = as_ndarray(a)
    if isinstance(source, TracedSeries) and order[0] == 0:
        return source.viewed(source.row.permuted([axis - 1 for axis in order[1:]]))
    base = as_array(source)
    return _like(a, base.viewed(base.layout.permuted(order)))


@handles(np.transpose, always=True)
def _transpose(a: Any, axes: Any = None) -> Any:
    rank = as_ndarray(a).ndim
    order = (
        range(rank)[::-1]
        if axes is None
        else normalize_axis_tuple(constant(axes), rank)
    )
    if len(order) != rank:
        raise InvalidValueError("axes don't match array")
    return _permuted(a, order)


@handles(np.swapaxes, always=True)
def _swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    order = list(range(as_ndarray(a).ndim))
    i, j = (normalize_axis_index(constant(axis), len(order)) for axis in (axis1, axis2))
    order[i], order[j] = order[j], order[i]
    return _permuted(a, order)


@handles(np.matrix_transpose, np.linalg.matrix_transpose, always=True)
def _matrix_transpose(x: Any, /) -> Any:
    if as_ndarray(x).ndim < 2:
        raise InvalidValueError("matrix transpose with ndim < 2 is undefined")
    return _swapaxes(x, -1, -2)


@handles(np.moveaxis, always=True)
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    # NumPy works out the order on an array whose extents name its axes.
    rank = as_ndarray(a).ndim
    moved = np.moveaxis(
        np.broadcast_to(0, range(1, rank + 1)), constant(source), constant(destination)
    )
    return _permuted(a, [extent - 1 for extent in moved.shape])


def _resolved(shape: Any, size: int) -> Shape:
    given = fixed_shape(shape)
    others = math.prod(extent for extent in given if extent >= 0)
    unknown = sum(extent < 0 for extent in given)
    if unknown > 1 or (others != size if not unknown else not others or size % others):
        raise InvalidValueError(
            f"cannot reshape array of size {size} into shape {given}"
        )
    return tuple(size // others if extent < 0 else extent for extent in given)


@handles(np.reshape, always=True)
def reshape(a: Any, /, shape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        refuse(f"order={order!r} depends on the layout: use 'C' or 'F'")
    source: Any = as_ndarray(a)
    is_series = isinstance(source, TracedSeries) and order == "C"
    if is_series and (result := series.reshaped(source, shape)) is not NotImplemented:
        return result
    base = as_array(source)
    wanted = _resolved(shape, base.layout.size)
    if order == "F":
        return _like(a, _reshaped(base.T, wanted[::-1], lambda layout: layout).T)
    return _like(a, _reshaped(base, wanted, lambda layout: layout))


def _reshaped(
    base: TracedArray, shape: Shape, allow: Callable[[Layout], Layout | None]
) -> Any:
    """A view where NumPy gives one, a copy where it copies, and else neither for certain."""
    storage, layout = base.storage, base.layout
    if not layout.size:
        return array(current().graph.full(shape, 0, base.dtype), C_ORDER)
    view = layout.reshaped(shape)
    view = view and allow(view)
    # Splitting one axis, or adding axes of one element, works whatever the strides.
    is_trivial = [n for n in layout.shape if n > 1] == [n for n in shape if n > 1]
    is_flat = (
        sum(n > 1 for n in layout.shape) <= 1 and sum(n > 1 for n in storage.shape) <= 1
    )
    if (
        view
        and (is_trivial or is_flat)
        and allow(layout._replace(strides=(2,) * len(layout.shape)))
    ):
        return base.viewed(view)
    deciding, is_view = storage.order, bool(view)
    if deciding is None and storage.port and (real := _as_it_lies(base)) is not None:
        real = real.reshaped(shape)
        is_view = bool(real and allow(real))
        deciding = frozenset([storage.port]) if view or not is_view else None
    if deciding is not None:
        storage.assumes |= deciding
        if view and is_view:
            return base.viewed(view)
    result = array(current().graph.reshape(base.node(), shape), C_ORDER)
    if deciding is None:
        result.storage.order = None
        result.storage.may_overlap(storage)
    else:
        result.storage.assumes = deciding
    return result


def _as_it_lies(base: TracedArray) -> Layout | None:
    """The layout of a view of an input in the caller's memory, where that is known."""
    storage = base.storage
    if storage.port is None or storage.port.rows is not None:
        return None
    strides = current().inputs[storage.port].strides
    if any(stride % base.dtype.itemsize for stride in strides):
        return None
    steps = [stride // base.dtype.itemsize for stride in strides]
    return base.layout._replace(index=None).through(Layout.of(storage.shape, steps))


@handles(np.ravel, always=True)
def _ravel(a: Any, order: str = "C") -> Any:
    source = as_ndarray(a)
    if (
        isinstance(source, TracedSeries)
        and order == "C"
        and (source.ndim > 1 or source.step == 1)
    ):
        return reshape(source, -1)
    base = as_array(source)
    if order not in ("C", "F") and base.ndim > 1:
        refuse(f"order={order!r} depends on the layout: use 'C' or 'F'")
    base = base.T if order == "F" else base
    # Unlike reshape, ravel copies unless the elements are adjacent.
    return _reshaped(
        base, (base.layout.size,), lambda layout: layout if layout.is_dense else None
    )


@handles(np.squeeze, always=True)
def _squeeze(a: Any, axis: Any = None) -> Any:
    source = as_ndarray(a)
    is_long = isinstance(source, TracedSeries) and (
        axis is not None or (source.shape[0] > 1) is True
    )
    shape = (2, *source.row.shape) if is_long else as_array(source).layout.shape
    kept = np.squeeze(
        np.broadcast_to(0, [min(n, 2) for n in shape]), constant(axis)
    )  # NumPy's own errors.
    gone = (
        [i for i, n in enumerate(shape) if n == 1]
        if axis is None or not shape
        else normalize_axis_tuple(constant(axis), len(shape))
    )
    assert kept.ndim == len(shape) - len(gone)
    return _like(
        a, source[(*(0 if i in gone else slice(None) for i in range(len(shape))), ...)]
    )


@handles(np.expand_dims, always=True)
def _expand_dims(a: Any, axis: Any) -> Any:
    source = as_ndarray(a)
    shape = np.expand_dims(np.broadcast_to(0, (2,) * source.ndim), constant(axis)).shape
    return source[(*(None if extent == 1 else slice(None) for extent in shape), ...)]


def _at_least(keys: dict[int, Any]) -> Callable[..., Any]:
    def handler(*arys: Any) -> Any:
        sources = [as_ndarray(item) for item in arys]
        results = tuple(
            item[keys[item.ndim]] if item.ndim in keys else item for item in sources
        )
        return results[0] if len(results) == 1 else results

    return handler


handles(np.atleast_1d, always=True)(_at_least({0: np.s_[None]}))
handles(np.atleast_2d, always=True)(_at_least({0: np.s_[None, None], 1: np.s_[None]}))
handles(np.atleast_3d, always=True)(
    _at_least(
        {0: np.s_[None, None, None], 1: np.s_[None, :, None], 2: np.s_[..., None]}
    )
)


@handles(np.broadcast_to, always=True)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> TracedArray:
    base, wanted = as_array(array), fixed_shape(shape)
    if (
        min(wanted, default=0) < 0
        or broadcast_shape(base.layout.shape, wanted) != wanted
    ):
        raise ShapeError(f"cannot broadcast shape {base.layout.shape} to {wanted}")
    return TracedArray(base.storage, base.layout.broadcast(wanted), is_writable=False)


@handles(np.broadcast_arrays, always=True)
def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    arrays = [as_array(item) for item in args]
    shape = broadcast_shape(*map(shape_of, arrays))
    return tuple(
        item if shape_of(item) == shape else broadcast_to(item, shape)
        for item in arrays
    )


@handles(np.diagonal, always=True)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    source, k = as_ndarray(a), range(constant(offset)).stop
    if source.ndim < 2:
        raise InvalidValueError("diag requires an array of at least two dimensions")
    i, j = normalize_axis_tuple(constant((axis1, axis2)), source.ndim)
    if isinstance(source, TracedSeries) and 0 not in (i, j):
        row = diagonal(source.at(0), k, i - 1, j - 1).layout
        return TracedSeries(
            source.storage, source.rows, row, source.step, is_writable=False
        )
    base = as_array(source)
    layout, rest = base.layout, base.layout.without(i, j)
    count = max(min(layout.shape[i] + min(k, 0), layout.shape[j] - max(k, 0)), 0)
    start = layout.offset + (k * layout.strides[j] if k > 0 else -k * layout.strides[i])
    strides = (*rest.strides, layout.strides[i] + layout.strides[j])
    return TracedArray(
        base.storage,
        Layout.of((*rest.shape, count), strides, start, layout.index),
        is_writable=False,
    )


handles(np.linalg.diagonal, always=True)(
    lambda x, /, *, offset=0: diagonal(x, offset, -2, -1)
)


@handles(np.flip, always=True)
def _flip(m: Any, axis: Any = None) -> Any:
    source = as_ndarray(m)
    axes = (
        range(source.ndim)
        if axis is None
        else normalize_axis_tuple(constant(axis), source.ndim)
    )
    return source[
        tuple(slice(None, None, -1 if i in axes else None) for i in range(source.ndim))
    ]


def _followed(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: follow(function, args, kwargs)


# Their own source makes views, which must stay views even of known arrays.
for _function in (
    np.fliplr,
    np.flipud,
    np.rot90,
    np.rollaxis,
    np.split,
    np.array_split,
    np.hsplit,
    np.vsplit,
    np.dsplit,
):
    handles(_function, always=True)(_followed(_function))
