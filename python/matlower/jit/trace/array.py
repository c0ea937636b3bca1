"""The objects that stand for NumPy's arrays: of a fixed shape, or of a run-time length."""

from __future__ import annotations

import abc
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from matlower.builder.types import MAX_ELEMENTS, DType
from matlower.errors import InvalidTypeError
from matlower.jit.graph.graph import known
from matlower.jit.graph.layout import Layout, NDArray, Shape, dense
from matlower.jit.graph.nodes import Buffer, Node, Port, Reserve
from matlower.jit.trace.context import current, need, refuse
from matlower.jit.trace.storage import Storage
from matlower.jit.trace.values import (
    HANDLERS,
    NOT_KNOWN,
    OPERATORS,
    NumpyValue,
    call,
    number,
    scalar,
)

# The order of an array that NumPy makes in C order, whatever it is made from.
C_ORDER: frozenset[Port] = frozenset()
_IS_SEQUENCE = 1 << 5  # Among the flags of a class.


class Ndarray(NumpyValue):
    """What `np.ndarray` has beyond a scalar."""

    __slots__ = ("__weakref__",)
    __hash__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # So that isinstance() takes the same branch as it does with no trace.
        return np.ndarray

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(np.ndarray, name) and name != "__class__":
            HANDLERS[setattr](self, name, value)
        else:
            object.__setattr__(self, name, value)

    def __setitem__(self, key: Any, value: Any) -> None:
        call(operator.setitem, self, key, value)

    def __delitem__(self, key: Any) -> None:
        del np.empty(1)[0]  # type: ignore[attr-defined]  # NumPy's own error.

    def __len__(self) -> int:
        if not self.shape:
            raise InvalidTypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise InvalidTypeError("iteration over a 0-d array")
        return (self[i] for i in range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise InvalidTypeError(
                "only integer scalar arrays can be converted to a scalar index"
            )
        return operator.index(self[()])

    def __array_wrap__(self, array: Any, *_: object) -> Any:
        return array

    def __bytes__(self) -> bytes:
        return bytes(self.require_known(f"bytes() needs this array, which {NOT_KNOWN}"))

    def __buffer__(self, _: int) -> memoryview:
        return memoryview(
            self.require_known(f"a buffer needs this array, which {NOT_KNOWN}")
        )


class _MatchedAsSequence(abc.ABC):  # noqa: B024
    """`case [a, b]` takes a class that is registered here, though it is no `Sequence`."""

    __abc_tpflags__ = _IS_SEQUENCE


if np.ndarray.__flags__ & _IS_SEQUENCE:  # Since NumPy 2.5.
    _MatchedAsSequence.register(Ndarray)


def _define_in_place(name: str, ufunc: np.ufunc) -> None:
    def method(self: Ndarray, other: Any) -> Any:
        return call(ufunc, self, other, out=(self,))

    setattr(Ndarray, f"__i{name}__", method)


for _name, _ufunc in OPERATORS.items():
    if _ufunc is not np.divmod:
        _define_in_place(_name, _ufunc)


class TracedArray(Ndarray):
    """A view of a storage, of a fixed shape."""

    __slots__ = ("is_writable", "layout", "storage")
    storage: Storage
    layout: Layout
    is_writable: bool

    def __init__(
        self, storage: Storage, layout: Layout | None = None, is_writable: bool = True
    ) -> None:
        _set(self, "storage", storage)
        _set(self, "layout", layout or dense(storage.shape))
        _set(self, "is_writable", is_writable)

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self.storage.dtype

    @property
    def shape(self) -> Any:
        hidden = current().generic_extents
        if not hidden:
            return self.layout.shape
        return tuple(number(hidden[n]) if n in hidden else n for n in self.layout.shape)

    @property
    def ndim(self) -> int:
        return len(self.layout.shape)

    def node(self) -> Node:
        return self.storage.read(self.layout)

    @property
    def is_known(self) -> bool:
        """A larger array is left as it is, since all that is known of it may be one number."""
        layout = self.layout
        if not layout.size:
            return True
        return (
            layout.index is None
            and layout.size <= MAX_ELEMENTS
            and self.storage.is_known
        )

    def known(self) -> NDArray:
        data = known(self.node())
        assert data is not None
        return data

    def viewed(self, layout: Layout) -> TracedArray:
        return TracedArray(self.storage, layout, self.is_writable)

    @property
    def order(self) -> frozenset[Port] | None:
        """That of a new array that NumPy lays out like this one; see `Storage.order`."""
        steps = [abs(stride) for stride in self.layout.strides if stride]
        if len(steps) <= 1 and not self.layout.repeats:
            return C_ORDER
        return self.storage.order if steps == sorted(steps, reverse=True) else None


class TracedSeries(Ndarray):
    """An array in memory whose first axis has a run-time length.

    `row` is the layout of row 0, and the next row is `step` elements on.
    """

    __slots__ = ("is_writable", "row", "rows", "step", "storage")
    storage: Storage
    rows: Node
    row: Layout
    step: int
    is_writable: bool

    def __init__(
        self,
        storage: Storage,
        rows: Node,
        row: Layout,
        step: int,
        is_writable: bool = True,
    ) -> None:
        for name, value in zip(self.__slots__, (is_writable, row, rows, step, storage)):
            _set(self, name, value)

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self.storage.dtype

    @property
    def shape(self) -> Any:
        return (number(self.rows), *self.row.shape)

    def nodes(self) -> tuple[Node, ...]:
        return (self.rows,)

    def node(self) -> Node:
        return self.fixed().node()

    def fixed(self) -> TracedArray:
        """This array with its length compiled in."""
        problem = (
            f"this needs an array of a fixed shape, but this one's length {NOT_KNOWN}: "
            "loop over its rows"
        )
        return self.part(0, int(need(self.rows, problem)))

    def part(self, start: Node | int, count: int, step: int = 1) -> TracedArray:
        """A fixed number of rows, which must exist."""
        first = self.at(start).layout
        layout = Layout.of(
            (count, *first.shape),
            (self.step * step, *first.strides),
            first.offset,
            first.index,
        )
        return TracedArray(self.storage, layout, self.is_writable)

    def at(self, position: Node | int) -> TracedArray:
        """One row, which must exist."""
        graph = current().graph
        index = graph.affine((self.row.index or 0, 1), (position, self.step))
        layout = graph.simplified(self.row._replace(index=index))
        return TracedArray(self.storage, layout, self.is_writable)

    def sliced(
        self, start: Node | int, rows: Node, step: int = 1
    ) -> TracedArray | TracedSeries:
        if (count := known(rows)) is not None:
            return self.part(start, int(count), step)
        return TracedSeries(
            self.storage,
            rows,
            self.at(start).layout,
            self.step * step,
            self.is_writable,
        )

    def reserve(self) -> None:
        """Makes room for the rows of a new array."""
        assert self.storage.buffer is not None
        current().graph.add(Reserve(self.storage.buffer, self.rows))

    def viewed(self, row: Layout) -> TracedSeries:
        return TracedSeries(self.storage, self.rows, row, self.step, self.is_writable)


_set = object.__setattr__


def array(node: Node, order: frozenset[Port] | None = None) -> TracedArray:
    """A new array with these elements."""
    return TracedArray(Storage(node, order))


def value(node: Node, order: frozenset[Port] | None = None) -> Any:
    """What a NumPy function gives: a new array, or a scalar if there is no axis."""
    return array(node, order) if node.shape else scalar(node)


def series_of(storage: Storage, rows: Node) -> TracedArray | TracedSeries:
    """The first rows of a storage whose buffer has rows."""
    return TracedSeries(storage, rows, dense(storage.shape), storage.size).sliced(
        0, rows
    )


def new_series(dtype: DType, rows: Node, shape: Shape) -> Any:
    """One whose elements are yet to be written. `rows` is not negative."""
    trace, buffer = current(), Buffer(dtype, shape, has_rows=True)
    if trace.generic_extents:
        refuse("a stack's length is used as a size", rows)
    trace.graph.add(Reserve(buffer, rows))
    return series_of(Storage(buffer, C_ORDER), rows)
