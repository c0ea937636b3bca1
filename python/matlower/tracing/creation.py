"""NumPy's functions that make arrays, as a traced function sees them.

NumPy offers no hook into these, so they replace its own while a function is
traced: their arrays can then take traced values, as in `K[0, 1] = -w[2]`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.tracing.array import Array, arrays_in, as_array, handles, writable
from matlower.tracing.casts import convert
from matlower.tracing.movement import assemble, twin


def _known(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(
        lambda *args, **kwargs: writable(function(*args, **kwargs))
    )


def _is_plain(item: Any) -> bool:
    return not any(True for _ in arrays_in(item))


@handles(np.array)
def _array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, **options: Any
) -> Any:
    if _is_plain(object):
        result = np.array(object, dtype, copy=copy, **options)
        return result if result is object else writable(result.copy())
    if not copy and isinstance(object, Array) and not options:
        return _asarray(object, dtype)
    return assemble(
        lambda lanes: np.array(lanes, **options), object, dtype, (list, tuple)
    )


def _asarray(a: Any, dtype: Any = None, **options: Any) -> Any:
    if not isinstance(a, Array) or options.get("copy"):
        return _array(a, dtype, **{"copy": None, **options})
    array = as_array(a) if dtype is None else convert(a, np.dtype(dtype))
    return twin(array) if options else array


def _with_layout(a: Any, dtype: Any = None) -> Any:
    return np.atleast_1d(_asarray(a, dtype, order="C"))


def _full(shape: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    if _is_plain(fill_value):
        return writable(np.full(shape, fill_value, dtype, **options))
    return np.broadcast_to(_asarray(fill_value, dtype), shape).copy()


@handles(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    array = as_array(a)
    return _full(
        array.shape if shape is None else shape, fill_value, dtype or array.dtype
    )


@handles(np.zeros_like, np.empty_like)
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 0, dtype, shape=shape)


@handles(np.ones_like)
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, 1, dtype, shape=shape)


handles(np.shape)(lambda a: a.shape)
handles(np.ndim)(lambda a: a.ndim)
handles(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])
handles(np.real, shares=True)(lambda val: val)


@handles(np.result_type)
def _result_type(*items: Any) -> Any:
    return np.result_type(
        *(
            (item.python_type() if item.python_type else item.dtype)
            if isinstance(item, Array)
            else item
            for item in items
        )
    )


REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    **{
        function: _known(function)
        for function in (np.zeros, np.ones, np.eye, np.identity, np.arange, np.linspace)
    },
    np.empty: _known(np.zeros),
    np.full: _full,
    np.array: _array,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.ascontiguousarray: _with_layout,
    np.asfortranarray: _with_layout,
}
