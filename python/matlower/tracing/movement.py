"""Indexing, reshaping and joining.

NumPy itself rearranges arrays of lane numbers, and the result is a shuffle's
mask: its rules for shapes, views and errors then hold without being restated.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import BOOL, check_size
from matlower.errors import InvalidTypeError, InvalidValueError
from matlower.tracing.array import (
    HANDLERS,
    Array,
    as_array,
    handles,
    map_arrays,
    sources_of,
)
from matlower.tracing.casts import convert
from matlower.tracing.context import refuse
from matlower.tracing.elementwise import where
from matlower.tracing.large_moves import is_large, move
from matlower.tracing.storage import (
    NDArray,
    Storage,
    as_value,
    lane_numbers,
    matrix_shape,
    pick,
    shaped,
)


def _constant(item: Any) -> Any:
    problem = "an index, an axis or a shape must be constant: choose with np.where"
    return map_arrays(lambda array: array.require_known(problem), item)


@handles(np.copy, shares=True)
def copy(a: Any, order: str = "K") -> Array:
    array = as_array(a)
    return Array(
        Storage(array.known() if array.is_known else array.value(), array.shape)
    )


def twin(array: Array) -> Array:
    """For where NumPy gives a view or a copy, as the layout allows."""
    result = copy(array)
    result.storage.join(array.storage)
    return result


def _rearranged(array: Array, function: Callable[[NDArray], Any]) -> Any:
    before = array.numbered()
    lanes = function(before)
    if isinstance(lanes, list | tuple):
        return type(lanes)(_view_or_copy(array, before, piece) for piece in lanes)
    return _view_or_copy(array, before, lanes)


def _view_or_copy(array: Array, before: NDArray, lanes: Any) -> Any:
    result = Array(array.storage, np.asarray(lanes))
    if not result.size:
        return Array.of_known(np.empty(result.shape, array.dtype))
    if isinstance(lanes, np.generic) and result.is_known:
        return result.known()[()]
    return result if np.may_share_memory(before, lanes) else copy(result)


def _rearrange(function: Callable[..., Any], a: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("out") is not None:
        refuse(f"np.{function.__name__}'s out= is not supported")
    options = {name: _constant(value) for name, value in kwargs.items()}
    return _rearranged(
        as_array(a), lambda lanes: function(lanes, *_constant(args), **options)
    )


_function: Callable[..., Any]
for _function in (
    *(
        np.transpose,
        np.matrix_transpose,
        np.linalg.matrix_transpose,
        np.swapaxes,
        np.moveaxis,
    ),
    *(np.squeeze, np.expand_dims, np.broadcast_to, np.diagonal, np.linalg.diagonal),
    *(
        np.flip,
        np.fliplr,
        np.flipud,
        np.rot90,
        np.roll,
        np.tile,
        np.repeat,
        np.take,
        np.delete,
    ),
    *(np.split, np.array_split, np.hsplit, np.vsplit, np.atleast_1d, np.atleast_2d),
):
    handles(_function, shares=True)(functools.partial(_rearrange, _function))


@handles(np.reshape, shares=True)
def _reshape(a: Any, /, shape: Any, order: str = "C") -> Array:
    if order not in ("C", "F"):
        refuse(f"order={order!r} depends on the layout: use 'C' or 'F'")
    array = as_array(a)
    if order == "F":
        return twin(_reshape(array.T, np.atleast_1d(_constant(shape))[::-1].tolist()).T)
    sizes = np.broadcast_to(0, array.shape).reshape(_constant(shape)).shape
    if array.is_known:
        result = Array.of_known(array.known().reshape(sizes))
    else:
        result = Array.of(array.value(), sizes)
    result.storage.join(array.storage)
    return result


@handles(np.ravel, shares=True)
def _ravel(a: Any, order: str = "C") -> Array:
    return _reshape(a, -1, order)


@handles(operator.getitem)
def _getitem(array: Array, key: Any) -> Any:
    if array.python_type:
        raise InvalidTypeError(f"a {array.python_type.__name__} cannot be indexed")
    return _rearranged(array, operator.itemgetter(_constant(key)))


@handles(operator.setitem)
def _setitem(array: Array, key: Any, value: Any) -> None:
    new = convert(value, array.dtype)
    if isinstance(key, Array) and not key.is_known and key.dtype == BOOL:
        if key.shape != array.shape or new.shape:
            refuse(
                "a traced mask must have the array's shape, and assign one scalar",
                key.sources,
            )
        key, new = ..., where(key, new, array)
    if not array.numbered().flags.writeable:
        raise InvalidValueError("the assignment's destination is read-only")
    whole = Array(array.storage)
    places, chosen = array.numbered(), np.full(array.shape, -1, np.int32)
    chosen[_constant(key)] = lane_numbers(new.shape, whole.size)
    lanes = lane_numbers(whole.shape)
    lanes.put(places[chosen >= 0], chosen[chosen >= 0])
    array.storage.write(gather([whole, new], lanes).storage.content)


@handles(np.fill_diagonal, shares=True)
def _fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Array) or a.ndim != 2:
        refuse(
            "np.fill_diagonal needs a matrix made in the function", sources_of(a, val)
        )
    diagonal = np.arange(min(a.shape))
    a[diagonal, diagonal] = val


def gather(sources: Sequence[Array], lanes: NDArray) -> Array:
    """A new array from those of one type, whose elements `lanes` numbers in turn."""
    check_size(lanes.size, lanes.shape)
    known = np.zeros(lanes.shape, sources[0].dtype)
    has_known = False
    are_all_known = all(source.is_known for source in sources)
    pieces: list[tuple[Value, NDArray]] = []
    start = 0
    for source in sources:
        own = np.where(
            (lanes >= start) & (lanes < start + source.size), lanes - start, -1
        )
        start += source.size
        if not (own >= 0).any():
            continue
        if source.is_known and (are_all_known or not is_large(lanes.size)):
            known[own >= 0] = source.known().take(own[own >= 0])
            has_known = True
        else:
            pieces.append((source.value(), own))
    if not pieces:
        return Array.of_known(known)
    # The largest first, since that one may need no shuffle at all.
    pieces.sort(key=lambda piece: -piece[0].size)
    result = as_value(known) if has_known else None
    if result is None and _is_in_place(*pieces[0]):
        result = shaped(pieces.pop(0)[0], lanes.shape)
    moved = move(result, pieces, matrix_shape(lanes.shape)) if pieces else None
    if moved is not None:
        return Array.of(moved, lanes.shape)
    if result is None and len(pieces) == 2:
        (a, from_a), (b, from_b) = pieces
        if a.size == b.size > 1:
            both = np.where(from_a >= 0, from_a, from_b + a.size)
            return Array.of(pick(a, both, b), lanes.shape)
    for value, own in pieces:
        result = _overlay(result, value, own)
    assert result is not None
    return Array.of(result, lanes.shape)


def _is_in_place(value: Value, own: NDArray) -> bool:
    is_same = value.size == own.size
    return is_same and bool(((own == lane_numbers(own.shape)) | (own < 0)).all())


def _overlay(below: Value | None, value: Value, own: NDArray) -> Value:
    """`below`, with lane `own` of `value` wherever that is not negative."""
    is_own, places = own >= 0, lane_numbers(own.shape)
    if below is not None and np.count_nonzero(is_own) == 1:
        col, row = divmod(int(is_own.argmax()), below.shape[0])
        return below.insert((row, col), pick(value, np.asarray(own.max())))
    is_in_place = _is_in_place(value, own)
    if is_in_place or value.size == 1:
        spread = shaped(value if is_in_place else shaped(value, ()), own.shape)
    else:
        spread = pick(value, own)
    return spread if below is None else pick(below, places + is_own * own.size, spread)


def assemble(
    function: Callable[[Any], Any],
    nested: Any,
    dtype: Any = None,
    like: tuple[type, ...] = (list,),
) -> Array:
    """`function`, which only moves elements, of the arrays in nested lists."""
    leaves: list[Any] = []
    start = 0

    def number(item: Any) -> Any:
        nonlocal start
        if not isinstance(item, Array) and isinstance(item, like):
            return [number(member) for member in item]
        leaves.append(item)
        shape = as_array(item).shape
        start += int(np.prod(shape))
        check_size(start, (start,))
        return lane_numbers(shape, start - int(np.prod(shape)))

    lanes = np.asarray(function(number(nested)))
    dtype = np.dtype(
        dtype or np.result_type(*(as_array(leaf).dtype for leaf in leaves))
    )
    return gather([convert(leaf, dtype) for leaf in leaves], lanes)


def _join(
    function: Callable[..., Any], arrays: Any, *args: Any, **kwargs: Any
) -> Array:
    dtype = kwargs.pop("dtype", None)
    if len(args) > 1 or kwargs.keys() - {"axis"}:
        refuse(f"np.{function.__name__} is supported with axis= and dtype= only")
    members = [as_array(member) for member in arrays]
    return assemble(lambda lanes: function(lanes, *args, **kwargs), members, dtype)


for _function in (
    np.concatenate,
    np.stack,
    np.hstack,
    np.vstack,
    np.dstack,
    np.column_stack,
):
    HANDLERS[_function] = functools.partial(_join, _function)


@handles(np.block)
def _block(arrays: Any) -> Array:
    return assemble(np.block, arrays)


@handles(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return assemble(
        lambda pair: np.append(pair[0], pair[1], axis),
        [as_array(arr), as_array(values)],
    )


def _pad_with_zeros(function: Callable[..., Any], a: Any, k: int = 0) -> Array:
    """For functions that fill in zeros: lane 0 is the zero."""
    array = as_array(a)
    zero = Array.of_known(np.zeros((), array.dtype))
    return gather([zero, array], function(lane_numbers(array.shape, 1), k))


for _function in (np.triu, np.tril):
    HANDLERS[_function] = functools.partial(_pad_with_zeros, _function)


@handles(np.diag, shares=True)
def _diag(v: Any, k: int = 0) -> Any:
    array = as_array(v)
    return (
        _rearrange(np.diag, array, k)
        if array.ndim != 1
        else _pad_with_zeros(np.diag, array, k)
    )
