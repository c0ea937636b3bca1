"""`x[mask]` for a mask that is not known, wherever no shape comes to depend on it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from matlower.builder.types import BOOL, DType
from matlower.errors import InvalidValueError
from matlower.jit.flow.iterables import Items
from matlower.jit.flow.paths import check
from matlower.jit.graph import integers
from matlower.jit.graph.nodes import Node
from matlower.jit.numpy import indexing
from matlower.jit.numpy.conversion import (
    as_array,
    constant,
    extents,
    fixed_shape,
    node_of,
    shape_of,
    stand_in,
)
from matlower.jit.numpy.dispatch import SPECIAL_OPERANDS, adopt
from matlower.jit.trace.array import Ndarray, TracedArray, array
from matlower.jit.trace.context import current, here, refuse
from matlower.jit.trace.values import (
    NOT_KNOWN,
    call,
    handles,
    number,
    python_type,
    scalar,
)

_OF_ONE_ARRAY = (np.astype, np.copy, np.asarray, np.round, np.nan_to_num)
_REDUCTIONS = (
    *(np.sum, np.prod, np.mean, np.any, np.all, np.count_nonzero),
    *(np.max, np.amax, np.min, np.amin),
)


class TracedMasked(Ndarray):
    """The chosen rows of `whole`. The axes of `mask`, from `axis` on, stand for one."""

    __slots__ = ("axis", "line", "mask", "positions", "whole")
    whole: TracedArray
    mask: Node
    axis: int
    # If this is a result of np.nonzero: `whole`'s first elements, and the axis that they count along.
    positions: tuple[Node, int] | None

    def __init__(self, whole: TracedArray, mask: Node, axis: int) -> None:
        self.whole, self.mask, self.axis, self.positions = whole, mask, axis, None
        self.line = here()

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self.whole.dtype

    @property
    def shape(self) -> Any:
        own, rank = self.whole.layout.shape, len(self.mask.shape)
        return (*own[: self.axis], self.count(), *own[self.axis + rank :])

    @property
    def ndim(self) -> int:
        return self.whole.ndim - len(self.mask.shape) + 1

    @property
    def trailing(self) -> int:
        """How many axes follow the chosen one."""
        return self.ndim - self.axis - 1

    def count(self) -> Any:
        return number(node_of(call(np.sum, array(self.mask))))

    def row(self, position: Node) -> Any:
        """One of the chosen rows, which must exist."""
        flat = self.whole.reshape(-1, *self.whole.shape[len(self.mask.shape) :])
        before = array(self.mask).cumsum() <= scalar(position)
        return flat[before[:-1].sum()]

    def as_items(self) -> Items | None:
        return None if self.axis else Items(node_of(self.count()), self.row)

    def spread_mask(self) -> Any:
        return array(self.mask)[(..., *[None] * self.trailing)]

    def nodes(self) -> tuple[Node, ...]:
        return (self.mask,)

    def node(self) -> NoReturn:
        refuse(
            f"the length of what a mask chooses must be constant, but it {NOT_KNOWN}. It can only be reduced, or be computed with and assigned under the same mask: choose with np.where{'' if here() else self.line}",
            self.mask,
        )


def _under_mask(
    base: TracedArray, parts: Sequence[Any]
) -> tuple[TracedArray, Node, int]:
    """The view that the rest of the key names, the mask, and its first axis there."""
    position = indexing.data_mask(parts)
    assert position is not None
    mask = parts[position]
    others = [*parts[:position], *parts[position + 1 :]]
    integral = [i for i, part in enumerate(parts) if isinstance(part, Node)]
    is_apart = integral != list(range(integral[0], integral[-1] + 1))
    if any(isinstance(p, Node) and (p.shape or p.dtype == BOOL) for p in others) or (
        is_apart and integral[0]
    ):
        refuse(
            f"this mask {NOT_KNOWN}, so it must be the only array in the index: choose with np.where",
            mask,
        )
    axis = sum(part is None or isinstance(part, slice) for part in parts[:position])
    if is_apart and axis:
        refuse(
            f"this mask {NOT_KNOWN}, so it must come next to the key's integers", mask
        )
    spanning = [
        *parts[:position],
        *[slice(None)] * len(mask.shape),
        *parts[position + 1 :],
    ]
    view = base.viewed(indexing.locate(base.layout, spanning).layout)
    indexing.check_mask(mask.shape, view.layout.shape[axis:])
    return view, mask, axis


@handles((operator.getitem, bool))
def _get(base: TracedArray, parts: Sequence[Any]) -> TracedMasked:
    view, mask, axis = _under_mask(base, parts)
    return TracedMasked(array(view.node()), mask, axis)


def _whole_of(item: Any, like: TracedMasked) -> Any:
    """What stands for `item` beside `like.whole`."""
    if isinstance(item, TracedMasked):
        if (item.mask, item.trailing) != (like.mask, like.trailing):
            item.node()
        return item.whole
    if python_type(item) or item is None:
        return item
    shape = shape_of(item)
    if (
        any(extent != 1 for extent in shape[: max(len(shape) - like.trailing, 0)])
        or len(shape) > like.ndim
    ):
        like.node()
    return (
        item
        if len(shape) <= like.trailing
        else as_array(item).reshape(shape[len(shape) - like.trailing :])
    )


@handles((operator.setitem, bool))
def _set(base: TracedArray, parts: Sequence[Any], item: Any) -> None:
    like = TracedMasked(*_under_mask(base, parts))
    view = like.whole
    new = indexing.fitted(
        _whole_of(item, like), view, view.layout.shape, is_element=False
    )
    view[...] = call(np.where, like.spread_mask(), array(new), view)


def _identity(function: Any, dtype: DType) -> Any:
    if function in (np.sum, np.mean, np.any, np.count_nonzero, np.prod, np.all):
        return dtype.type(function in (np.prod, np.all))
    low, high = integers.limits(dtype) if dtype.kind in "biu" else (-np.inf, np.inf)
    return dtype.type(low if function in (np.max, np.amax) else high)


def _reduce(function: Any, masked: TracedMasked, axis: Any = None) -> Any:
    if axis is not None and axis not in (masked.axis, masked.axis - masked.ndim):
        return NotImplemented
    axes = (
        None
        if axis is None
        else tuple(range(masked.axis, masked.axis + len(masked.mask.shape)))
    )
    filled = call(
        np.where, masked.spread_mask(), masked.whole, _identity(function, masked.dtype)
    )
    if function is np.mean:
        dtype = stand_in(masked).mean().dtype
        count = masked.size if axis is None else masked.count()
        return (
            call(np.sum, filled, axes, np.promote_types(dtype, np.float32)) / count
        ).astype(dtype)
    if function in (np.max, np.amax, np.min, np.amin):
        none = current().graph.negation(node_of(call(np.any, array(masked.mask))))
        check(
            none,
            InvalidValueError,
            "zero-size array to a reduction that has no identity",
        )
    return call(function, filled, axes)


@handles(np.nonzero)
def _nonzero(a: Any) -> tuple[TracedMasked, ...]:
    mask = node_of(a, BOOL)
    np.nonzero(np.ones((1,) * len(mask.shape)))  # NumPy's own error.
    results = tuple(
        TracedMasked(adopt(grid), mask, 0) for grid in np.indices(mask.shape)
    )
    for axis, result in enumerate(results):
        result.positions = result.whole.node(), axis
    return results


handles(np.flatnonzero)(lambda a: _nonzero(as_array(a).reshape(-1))[0])


@handles(np.argwhere)
def _argwhere(a: Any) -> Any:
    mask = node_of(a, BOOL)
    return (
        TracedMasked(adopt(np.stack([*np.indices(mask.shape)], -1)), mask, 0)
        if mask.shape
        else NotImplemented
    )


@handles(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    keeps, source = as_array(condition, BOOL), as_array(a)
    if keeps.is_known:
        return call(np.take, source, np.flatnonzero(keeps.known()), axis)
    source, axis = (
        (source.reshape(-1), 0)
        if axis is None
        else (source, constant(axis) % source.ndim)
    )
    return (
        source[(*[slice(None)] * axis, keeps)]
        if keeps.shape == source.shape[axis : axis + 1]
        else NotImplemented
    )


handles(np.extract)(
    lambda condition, arr: _compress(as_array(condition).reshape(-1), arr)
)


def _as_mask(target: Any, key: Any) -> Any:
    """The key, with the results of one np.nonzero replaced by their mask. Or else None."""
    parts = list(key) if isinstance(key, tuple) else [key]
    start = next(
        (i for i, part in enumerate(parts) if isinstance(part, TracedMasked)), None
    )
    if start is None or any(
        not isinstance(part, slice | int) for part in parts[:start]
    ):
        return None
    mask = parts[start].mask
    end = start + len(mask.shape)
    is_whole = end <= len(parts) and all(
        isinstance(part, TracedMasked)
        and part.mask is mask
        and part.positions == (part.whole.node(), axis)
        for axis, part in enumerate(parts[start:end])
    )
    fits = shape_of(target)[start:end] == mask.shape
    return (*parts[:start], array(mask), *parts[end:]) if is_whole and fits else None


def _beside(like: TracedMasked, whole: Any, trailing: int) -> TracedMasked:
    """What the same mask chooses of a result, in which this many axes follow it."""
    return TracedMasked(whole, like.mask, whole.ndim - trailing - len(like.mask.shape))


def _part_of(masked: TracedMasked, key: Any) -> Any:
    parts, _ = indexing.parse(key, masked.ndim)
    if masked.axis or any(
        isinstance(p, Node) and (p.shape or p.dtype == BOOL) for p in parts
    ):
        return NotImplemented
    first, *rest = (scalar(p) if isinstance(p, Node) else p for p in parts)
    if isinstance(parts[0], Node):
        row = masked.row(indexing.checked(parts[0], node_of(masked.count())))
        return row[tuple(rest)] if rest else row
    if first != slice(None):
        return NotImplemented
    return TracedMasked(
        masked.whole[(*[first] * len(masked.mask.shape), *rest)], masked.mask, 0
    )


def _within_rows(
    function: Any, masked: TracedMasked, *args: Any, **options: Any
) -> Any:
    """Work on the axes that follow the chosen one."""
    if function in (np.matmul, np.dot) and masked.trailing and not options:
        rank = len(shape_of(args[0]))
        if rank == 1 or (rank == 2 and masked.trailing == 1):
            return _beside(
                masked,
                call(function, masked.whole, args[0]),
                masked.trailing + rank - 2,
            )
    if function is np.reshape and not masked.axis and len(args) == 1 and not options:
        first, *rest = extents(args[0])
        own = masked.whole.layout.shape[len(masked.mask.shape) :]
        if (
            type(first) is int
            and first == -1
            and math.prod(fixed_shape(rest)) == math.prod(own)
        ):
            return TracedMasked(
                masked.whole.reshape(*masked.mask.shape, *rest), masked.mask, 0
            )
    if function in (*_REDUCTIONS, np.linalg.norm):
        options |= dict(zip(["ord", "axis"][function is not np.linalg.norm :], args))
        axis = options.get("axis")
        if (
            type(axis) is int
            and len(args) <= 1
            and masked.axis < (axis := normalize_axis_index(axis, masked.ndim))
        ):
            whole = call(
                function, masked.whole, **options | {"axis": axis - masked.ndim}
            )
            return TracedMasked(whole, masked.mask, masked.axis)
    return NotImplemented


def _element_wise(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_ufunc = (
        isinstance(function, np.ufunc)
        and function.signature is None
        and function.nout == 1
    )
    count = (
        len(args)
        if is_ufunc or function in (np.where, np.clip)
        else int(function in _OF_ONE_ARRAY)
    )
    like = next((item for item in args[:count] if isinstance(item, TracedMasked)), None)
    if like is None:
        return NotImplemented
    wholes = [_whole_of(item, like) for item in args[:count]]
    return _beside(
        like, call(function, *wholes, *args[count:], **kwargs), like.trailing
    )


def _attempt(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    first: Any = args[0] if args else None
    if not isinstance(first, TracedMasked):
        if function in (operator.getitem, operator.setitem):
            key = _as_mask(first, args[1])
            return (
                NotImplemented if key is None else call(function, first, key, *args[2:])
            )
        return _element_wise(function, args, kwargs)
    if function is operator.getitem:
        return _part_of(*args)
    if function is operator.setitem and args[1] is ...:
        first.whole[...] = _whole_of(args[2], first)
        return None
    if (result := _within_rows(function, *args, **kwargs)) is not NotImplemented:
        return result
    if function in _REDUCTIONS and len(args) <= 2 and kwargs.keys() <= {"axis"}:
        return _reduce(function, *args, **kwargs)
    return _element_wise(function, args, kwargs)


SPECIAL_OPERANDS[TracedMasked] = _attempt
