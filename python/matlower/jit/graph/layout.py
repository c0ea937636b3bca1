"""Strided views: where each element of an array lies among another's elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Shape: TypeAlias = tuple[int, ...]
NDArray: TypeAlias = npt.NDArray[Any]


class Layout(NamedTuple):
    """Element `i` is number `offset + sum(i * strides) + index` of the base, in C order.

    `index` is an int64 node or None. It is a scalar, or else it has an axis for
    each of the layout's and broadcasts to `shape`. An axis of length 1 has the
    stride 0, so that equal layouts compare equal.
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0
    index: Any = None

    @staticmethod
    def of(
        shape: Sequence[int], strides: Sequence[int], offset: int = 0, index: Any = None
    ) -> Layout:
        steps = tuple(0 if n == 1 else step for n, step in zip(shape, strides))
        return Layout(tuple(shape), steps, offset, index)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether the elements follow one another, in C order."""
        return self.strides == dense(self.shape).strides

    @property
    def repeats(self) -> bool:
        return any(n > 1 and not step for n, step in zip(self.shape, self.strides))

    def covers(self, size: int) -> bool:
        """Whether this is all of a base of `size` elements, in order."""
        is_fixed = self.offset == 0 and self.index is None
        return is_fixed and self.size == size and self.is_dense

    def axes(self) -> list[tuple[int, int]]:
        """The fewest (extent, stride) pairs that walk the same elements, slowest first."""
        merged: list[tuple[int, int]] = []
        for extent, stride in zip(self.shape, self.strides):
            if merged and extent > 1 and merged[-1][1] == extent * stride:
                merged[-1] = merged[-1][0] * extent, stride
            elif extent > 1:
                merged.append((extent, stride))
        return merged

    def span(self) -> tuple[int, int]:
        """The lowest and the highest element, leaving `index` out."""
        reaches = [(n - 1) * step for n, step in zip(self.shape, self.strides)]
        return (
            self.offset + sum(reach for reach in reaches if reach < 0),
            self.offset + sum(reach for reach in reaches if reach > 0),
        )

    def lanes(self) -> NDArray:
        """The number of each element, leaving `index` out."""
        lanes = np.asarray(self.offset)
        for extent, stride in zip(self.shape, self.strides):
            lanes = lanes[..., None] + stride * np.arange(extent)
        return lanes

    def read(self, data: NDArray) -> NDArray:
        """This read-only view of `data`, which is in C order, leaving `index` out."""
        steps = [stride * data.itemsize for stride in self.strides]
        start = self.offset * data.itemsize
        view = np.ndarray(self.shape, data.dtype, _bytes(data), start, steps)
        view.flags.writeable = False
        return view

    def permuted(self, order: Sequence[int]) -> Layout:
        return self._replace(
            shape=tuple(self.shape[i] for i in order),
            strides=tuple(self.strides[i] for i in order),
        )

    def broadcast(self, shape: Shape) -> Layout:
        strides = (0,) * (len(shape) - len(self.shape)) + self.strides
        return self._replace(shape=shape, strides=strides)

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> Layout:
        shape, strides = list(self.shape), list(self.strides)
        offset = self.offset + start * strides[axis]
        shape[axis], strides[axis] = count, strides[axis] * step
        return Layout.of(shape, strides, offset, self.index)

    def without(self, *axes: int) -> Layout:
        """The part at position 0 of these axes."""
        return self.permuted([i for i in range(len(self.shape)) if i not in axes])

    def reshaped(self, shape: Shape) -> Layout | None:
        """The same elements in another shape, if strides can say that."""
        runs, strides = self.axes(), []
        left = step = 1
        for extent in reversed(shape):
            if left == 1 and extent > 1:
                left, step = runs.pop()
            if left % extent:
                return None
            strides.append(step)
            left, step = left // extent, step * extent
        return Layout.of(shape, strides[::-1], self.offset, self.index)

    def through(self, inner: Layout) -> Layout | None:
        """This view of the view `inner`, as one of `inner`'s base, if strides can say that."""
        if inner.is_dense and (inner.index is None or self.index is None):
            index = self.index if inner.index is None else inner.index
            return self._replace(offset=self.offset + inner.offset, index=index)
        if self.index is not None:
            return None
        extents, steps = zip(*inner.axes() or [(1, 0)])
        start = _digits(self.offset, extents)
        low, high, strides = list(start), list(start), []
        for extent, stride in zip(self.shape, self.strides):
            moves = [
                b - a for a, b in zip(start, _digits(self.offset + stride, extents))
            ]
            for axis, move in enumerate(moves):
                (low if move < 0 else high)[axis] += move * (extent - 1)
            strides.append(sum(move * step for move, step in zip(moves, steps)))
        if min(low) < 0 or any(last >= n for last, n in zip(high, extents)):
            return None
        offset = inner.offset + sum(at * step for at, step in zip(start, steps))
        return Layout(self.shape, tuple(strides), offset, inner.index)


@functools.lru_cache(4096)
def dense(shape: Shape) -> Layout:
    """All of an array in C order."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return Layout.of(shape, strides)


def _digits(number: int, extents: Sequence[int]) -> list[int]:
    digits = []
    for extent in reversed(extents[1:]):
        number, digit = divmod(number, extent)
        digits.append(digit)
    return [number, *reversed(digits)]


def _bytes(data: NDArray) -> NDArray:
    """bfloat16 has no buffer protocol of its own."""
    return data.reshape(-1).view(np.uint8)
