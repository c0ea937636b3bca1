"""What a rolled loop can go over: things whose n-th item can be had directly."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from matlower._native import MIN_LENGTH
from matlower.builder.types import INT64
from matlower.errors import InvalidValueError
from matlower.jit.flow.lists import GrowingList
from matlower.jit.flow.paths import check
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.graph.schedule import leaves
from matlower.jit.trace.array import TracedArray, TracedSeries
from matlower.jit.trace.context import current, need, refuse
from matlower.jit.trace.values import HANDLERS, NOT_KNOWN, Traced, is_a, number, scalar


class Items(NamedTuple):
    """`count` is not negative, or is None if there is no end. `at` takes an int64 node."""

    count: Node | None  # type: ignore[assignment]
    at: Callable[[Node], Any]


def row_of(array: TracedArray | TracedSeries, position: Node) -> Any:
    """`array[position]`, for one that exists."""
    if isinstance(array, TracedArray):
        layout = array.layout
        array = TracedSeries(
            array.storage,
            position,
            layout.without(0),
            layout.strides[0],
            array.is_writable,
        )
    row = array.at(position)
    return row if row.layout.shape else scalar(row.node())


def items_of(iterable: Any) -> Items | None:
    graph = current().graph
    if (
        type(iterable) is range
        and max(map(abs, (iterable.start, iterable.stop, iterable.step))) < 2**62
    ):
        return _progression(iterable.start, graph.integer(len(iterable)), iterable.step)
    if isinstance(iterable, TracedSeries):
        return Items(iterable.rows, lambda position: row_of(iterable, position))
    if isinstance(iterable, TracedArray) and iterable.ndim:
        return Items(
            HANDLERS[Node](iterable.shape[0], INT64),
            lambda position: row_of(iterable, position),
        )
    if isinstance(iterable, GrowingList):
        return Items(iterable.length, lambda position: iterable[number(position)])
    if is_a(iterable, TracedRange | TracedIterator) or hasattr(
        type(iterable), "as_items"
    ):
        items: Items | None = iterable.as_items()
        return items
    return None


def _progression(start: Node | int, count: Node | None, step: int) -> Items:
    graph = current().graph
    return Items(
        count, lambda position: number(graph.affine((start, 1), (position, step)))
    )


class TracedRange(Traced):
    """A `range` whose start or stop is not known."""

    __slots__ = ("_count", "start", "step", "stop")

    def __init__(self, start: Any, stop: Any, step: int) -> None:
        graph = current().graph
        first, end = HANDLERS[Node](start, INT64), HANDLERS[Node](stop, INT64)
        self.start, self.stop, self.step = number(first), number(end), step
        distance = (self.stop - self.start) * (1 if step > 0 else -1)
        count = HANDLERS[Node]((distance + (abs(step) - 1)) // abs(step), INT64)
        self._count = graph.map("maximum", count, graph.integer(0))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return range

    def as_items(self) -> Items:
        return _progression(HANDLERS[Node](self.start, INT64), self._count, self.step)

    def nodes(self) -> tuple[Node, ...]:
        return HANDLERS[Node](self.start, INT64), self._count

    def truth(self) -> Node:
        return current().graph.compare("greater", self._count, 0)

    def _real(self) -> range:
        return range(self.start, self.stop, self.step)

    def require_known(self, problem: str) -> range:
        return self._real()

    def __iter__(self) -> Iterator[int]:
        return iter(self._real())

    def __len__(self) -> int:
        return len(self._real())

    def __getitem__(self, key: Any) -> Any:
        return self._real()[key]


class TracedIterator:
    """A `zip`, an `enumerate` or the like, of things that a rolled loop can go over."""

    __slots__ = ("_items", "_iterator", "parts")

    def __init__(self, items: Items, parts: Any) -> None:
        self._items = items
        self._iterator: Iterator[Any] | None = None
        self.parts = parts

    def as_items(self) -> Items | None:
        """Once only, and only from the start: what a loop leaves of it is not known."""
        if self._iterator is not None:
            return None
        self._iterator = iter(self._refuse, None)
        return self._items

    def _refuse(self) -> None:
        refuse(
            "an iterator that a loop has gone over cannot be used again: make a list of it"
        )

    def __iter__(self) -> TracedIterator:
        return self

    def __next__(self) -> Any:
        if self._iterator is None:
            count, graph = self._items.count, current().graph
            problem = (
                f"only a `for` loop can go over these items, whose number {NOT_KNOWN}"
            )
            positions = (
                itertools.count() if count is None else range(need(count, problem))
            )
            self._iterator = (self._items.at(graph.integer(i)) for i in positions)
        return next(self._iterator)


def make_range(*args: Any) -> Any:
    if not 1 <= len(args) <= 3 or not any(
        isinstance(arg, Traced) and not arg.is_known for arg in args[:2]
    ):
        return range(*args)
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    if not all(
        hasattr(type(bound), "__index__") and not np.ndim(bound)
        for bound in (start, stop)
    ):
        return range(*args)
    range(0, 0, step)  # Python has its own error for a step of 0.
    made = TracedRange(start, stop, operator.index(step))
    fix_if_short(made.nodes())
    return made


def fix_if_short(nodes: tuple[Node, ...]) -> None:
    """A small count that is an argument is most likely a dimension."""
    trace, sources = current(), leaves(nodes)
    examples = [
        trace.inputs[node.detail].example if node.op is Op.INPUT else None
        for node in sources
    ]
    if all(
        isinstance(example, int | np.integer) and abs(int(example)) < MIN_LENGTH
        for example in examples
    ):
        trace.make_known(nodes, "")


def make_zip(*iterables: Any, strict: bool = False) -> Any:
    if not iterables or not all(map(_can_roll, iterables)):
        return zip(*iterables, strict=strict)
    graph, parts = current().graph, [_taken(iterable) for iterable in iterables]
    counts = [part.count for part in parts if part.count is not None]
    count = counts[0] if counts else None
    for other in counts[1:]:
        assert count is not None
        if strict:
            check(
                graph.compare("not_equal", count, other),
                InvalidValueError,
                "zip()'s arguments differ in length",
            )
        count = graph.map("minimum", count, other)
    return TracedIterator(
        Items(count, lambda position: tuple(part.at(position) for part in parts)),
        iterables,
    )


def make_enumerate(iterable: Any, start: Any = 0) -> Any:
    if not _can_roll(iterable):
        return enumerate(iterable, start)
    items = _taken(iterable)
    counter = _progression(HANDLERS[Node](start, INT64), None, 1)
    return TracedIterator(
        Items(items.count, lambda position: (counter.at(position), items.at(position))),
        iterable,
    )


def make_reversed(sequence: Any, /) -> Any:
    if not _can_roll(sequence) or isinstance(sequence, TracedIterator):
        return reversed(sequence)
    (count, at), graph = _taken(sequence), current().graph
    assert count is not None
    return TracedIterator(
        Items(
            count,
            lambda position: at(graph.affine((count, 1), (position, -1), (1, -1))),
        ),
        sequence,
    )


def make_count(start: Any = 0, step: Any = 1) -> Any:
    if type(start) is not int or type(step) is not int:
        return itertools.count(start, step)
    return TracedIterator(_progression(start, None, step), ())


def _can_roll(iterable: Any) -> bool:
    if isinstance(iterable, TracedIterator):
        return iterable._iterator is None
    return items_of(iterable) is not None


def _taken(iterable: Any) -> Items:
    items = items_of(iterable)
    assert items is not None
    return items
