"""What traced arrays are views of."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from matlower.builder import Value
from matlower.builder.types import BOOL, INT8
from matlower.tracing.context import current, refuse
from matlower.tracing.large_moves import move

NDArray: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


def matrix_shape(shape: Shape) -> tuple[int, int]:
    """The IR matrix whose lanes are an array's elements in C order.

    IR is column-major, so that is the array's transpose. Holding every array
    so means that arrays in C order are loaded and stored just as they lie.
    """
    rows, cols = shape[-1] if shape else 1, 1
    for extent in shape[:-1]:
        cols *= extent
    return rows, cols


def shaped(value: Value, shape: Shape) -> Value:
    """`value`'s lanes as an array of `shape` is held: a scalar if it has no axis."""
    if not shape:
        return value[0, 0] if value.shape else value
    if not value.shape:
        return value.splat(*matrix_shape(shape))
    wanted = matrix_shape(shape)
    return value if value.shape == wanted else value.reshape(*wanted)


def as_value(array: NDArray) -> Value:
    function = current().function
    if not array.ndim:
        return function.constant(array)
    return function.constant(array.reshape(-1, array.shape[-1]).T)


def pick(value: Value, lanes: NDArray, other: Value | None = None) -> Value:
    """The array whose elements are these lanes of `value`, then of `other`."""
    if not value.shape:
        return shaped(value, lanes.shape)
    if value.dtype == BOOL:
        # Lanes of one bit have no address, so only bytes can be moved as a view.
        second = None if other is None else other.astype(INT8)
        return pick(value.astype(INT8), lanes, second).astype(BOOL)
    if other is None and lanes.size == 1:
        col, row = divmod(lanes.item(), value.shape[0])
        return shaped(value[row, col], lanes.shape)
    if other is None and lanes.size == value.size:
        if lanes.flags.c_contiguous and _counts_up(lanes):
            return shaped(value, lanes.shape)
        if lanes.ndim == 2 and lanes.flags.f_contiguous and _counts_up(lanes.T):
            return value.reshape(*lanes.shape).T
    if other is None:
        moved = move(None, [(value, lanes)], matrix_shape(lanes.shape))
        if moved is not None:
            return moved
    return value.shuffle(lanes.reshape(-1, lanes.shape[-1]).T, other)


def lane_numbers(shape: Shape, start: int = 0) -> NDArray:
    rows, cols = matrix_shape(shape)
    return np.arange(start, start + rows * cols, dtype=np.int32).reshape(shape)


def _counts_up(lanes: NDArray) -> bool:
    return bool((lanes == lane_numbers(lanes.shape)).all())


class Storage:
    """The elements that an array and its views share.

    `content` is a NumPy array for as long as all of them are known. It is
    never changed, only replaced.
    """

    __slots__ = ("content", "is_stale", "origin", "owner", "shape", "twins")

    def __init__(self, content: Value | NDArray, shape: Shape) -> None:
        self.content = content
        self.shape = shape
        self.owner: str | None = None  # Names memory that must not be written.
        self.origin: Any = None  # The captured object that this stands for.
        # Whether NumPy's reshape gives a view or a copy depends on layouts that
        # a trace doesn't follow. After a write to one twin, the others are stale.
        self.twins = [self]
        self.is_stale = False

    def read(self) -> Value | NDArray:
        if self.is_stale:
            refuse(
                "this array may share memory with a reshaped one that has been "
                "written to since: copy() one of them first"
            )
        return self.content

    def write(self, content: Value | NDArray) -> None:
        for twin in self.twins:
            if twin.owner is not None:
                refuse(
                    f"{twin.owner} cannot be changed in place: work on a copy(), "
                    "return the result, and pass out= to the call"
                )
            twin.is_stale = twin is not self
        self.content = content

    def join(self, other: Storage) -> None:
        self.twins = other.twins
        self.twins.append(self)
