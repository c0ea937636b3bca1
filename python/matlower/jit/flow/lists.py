"""Lists that a function makes, and that may grow in a loop or under a condition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from matlower.builder.types import DType, is_supported
from matlower.jit.graph.layout import Shape, dense
from matlower.jit.graph.nodes import Buffer, Node, Reserve
from matlower.jit.trace.array import (
    C_ORDER,
    TracedArray,
    TracedSeries,
    array,
    series_of,
)
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedEither
from matlower.jit.trace.storage import Conflict, Storage
from matlower.jit.trace.values import (
    HANDLERS,
    NOT_KNOWN,
    PYTHON_DTYPES,
    Traced,
    number,
    python_type,
    scalar,
)


class Growth(NamedTuple):
    """A list's state once its length is not known. Its first items stay as objects."""

    first: tuple[Any, ...]
    length: Node
    conflict: Conflict | None = None


class Column:
    """The memory for one array or number of each later item."""

    def __init__(self, dtype: DType, shape: Shape, birth: int) -> None:
        self.storage = Storage(Buffer(dtype, shape, has_rows=True), C_ORDER)
        self.storage.birth = (
            birth  # Its list's, so that it lasts through every trace of a loop.
        )
        self.classes: set[type] = set()

    def row(self, position: Node) -> TracedArray:
        storage = self.storage
        return TracedSeries(storage, position, dense(storage.shape), storage.size).at(
            position
        )

    def put(self, position: Node, item: Any) -> None:
        graph, storage = current().graph, self.storage
        assert storage.buffer is not None
        graph.add(Reserve(storage.buffer, graph.affine((position, 1), (1, 1))))
        storage.store(self.row(position).layout, HANDLERS[Node](item, storage.dtype))
        if isinstance(item, TracedArray):
            storage.may_overlap(item.storage)  # The list holds the array, not a copy.

    def get(self, position: Node) -> Any:
        node = self.row(position).node()
        if len(self.classes) > 1:
            refuse(
                "this list mixes Python's numbers with NumPy's, so it can only be stacked",
                position,
            )
        if self.classes != {np.ndarray}:
            return (
                number(node) if self.classes <= PYTHON_DTYPES.keys() else scalar(node)
            )
        item = array(node)
        item.storage.link(self.storage)
        return item


def _leaf(item: Any) -> tuple[DType, Shape, set[type]] | None:
    """The type and the shape of an array or a number, and the classes it may have."""
    if isinstance(item, TracedEither):
        leaves = [_leaf(case) for _, case in item.all_cases()]
        found = [leaf for leaf in leaves if leaf is not None]
        if (
            not found
            or len(found) < len(leaves)
            or len({leaf[:2] for leaf in found}) > 1
        ):
            return None
        return found[0][0], found[0][1], set().union(*(leaf[2] for leaf in found))
    if (kind := python_type(item)) is not None:
        return PYTHON_DTYPES[kind], (), {kind}
    is_fixed = isinstance(item, np.ndarray | np.generic) and not isinstance(
        item, TracedSeries
    )
    if is_fixed and is_supported(item.dtype):
        return item.dtype, tuple(item.shape), {item.__class__}
    return None


class TracedList(list[Any]):
    """A list that a rewritten function has made. It behaves as any list does."""

    # For the items of a GrowingList: a Column, or a tuple or a list of the same.
    columns: Any = None
    growth: Growth
    # The trips and conditions that have made its length unknown.
    causes: tuple[Node, ...] = ()

    def __init__(self, members: Iterable[Any] = ()) -> None:
        super().__init__(members)
        self.birth = current().graph.now()

    def content(self) -> tuple[Any, ...] | Growth:
        return self.growth if type(self) is GrowingList else tuple(self)

    def set_content(self, content: tuple[Any, ...] | Growth) -> None:
        if isinstance(content, Growth):
            list.clear(self)
            self.growth, self.__class__ = content, GrowingList
        else:
            list.__setitem__(self, slice(None), content)
            self.__class__ = TracedList

    def grow_from(self, count: int, nodes: tuple[Node, ...]) -> None:
        """Moves all but the first `count` items to memory."""
        content, self.causes = self.content(), self.causes or nodes
        if isinstance(content, Growth):
            if len(content.first) > count:
                conflict = Conflict("this list's length " + NOT_KNOWN, nodes)
                self.set_content(
                    content._replace(first=content.first[:count], conflict=conflict)
                )
            return
        self.set_content(Growth(content[:count], current().graph.integer(count)))
        for item in content[count:]:
            self.append(item)

    def __reduce_ex__(self, _: Any) -> Any:
        return list, (), None, iter(self)


class GrowingList(TracedList):
    """The same object, while its length is not known."""

    @property
    def length(self) -> Node:
        if self.growth.conflict is not None:
            self.growth.conflict.refuse()
        return self.growth.length

    def append(self, item: Any) -> None:
        graph, growth = current().graph, self.growth
        if growth.conflict is not None:
            return  # It is an error only if the list is read.
        self.columns = self.columns or _columns_for(item, self.birth)
        if not _put(self.columns, growth.length, item):
            problem = (
                "the items of a list whose length depends on the data must be arrays, "
                "numbers or tuples of them, and must all have the same types and shapes"
            )
            self.growth = growth._replace(
                conflict=Conflict(problem, (growth.length, *self.causes))
            )
        else:
            self.growth = growth._replace(
                length=graph.affine((growth.length, 1), (1, 1))
            )

    def extend(self, items: Any) -> None:
        for item in items:
            self.append(item)

    def __iadd__(self, items: Any) -> Any:  # type: ignore[misc]
        self.extend(items)
        return self

    def later_item(self, position: Node) -> Any:
        """One that exists, and is not among the first."""
        return _map_columns(lambda column: column.get(position), self.columns)

    def __getitem__(self, key: Any) -> Any:
        return HANDLERS[GrowingList](self, key)

    def stacked(self, column: Column) -> TracedArray | TracedSeries:
        """All of one column, as an array that shares its memory."""
        length, storage = self.length, column.storage
        assert storage.buffer is not None
        if storage.state.conflict is not None:
            storage.state.conflict.refuse()
        current().graph.add(Reserve(storage.buffer, current().graph.integer(0)))
        twin = Storage(storage.buffer, C_ORDER)
        for other, _ in [(storage, None), *storage.state.linked()]:
            if other.buffer is storage.buffer:
                twin.link(other)
        return series_of(twin, length)

    def as_traced(self) -> Traced:
        traced: Traced = HANDLERS[GrowingList, np.array](self)
        return traced

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        problem = (
            f"this list's length {NOT_KNOWN}, so it can only be appended to, indexed, "
            "looped over, or made into an array"
        )
        refuse(problem, self.length, *self.causes)

    def __len__(self) -> int:
        length = number(self.length)
        return length if type(length) is int else self._refuse()

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))


for _name in (
    *"clear copy count index insert pop remove reverse sort".split(),  # noqa: SIM905
    *(
        f"__{name}__"
        for name in [
            "add",
            "radd",
            "mul",
            "rmul",
            "imul",
            "contains",
            "setitem",
            "delitem",
            "reversed",
            "repr",
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
        ]
    ),  # noqa: SIM905
):
    setattr(GrowingList, _name, GrowingList._refuse)


def _columns_for(item: Any, birth: int) -> Any:
    if isinstance(item, tuple | list) and type(item) is not GrowingList:
        return _like(item, (_columns_for(member, birth) for member in item))
    leaf = _leaf(item)
    return leaf and Column(leaf[0], leaf[1], birth)


def _like(container: Any, members: Any) -> Any:
    return getattr(container, "_make", type(container))(members)


def _put(columns: Any, position: Node, item: Any) -> bool:
    if isinstance(columns, tuple | list):
        is_alike = type(item) is type(columns) and len(item) == len(columns)
        return is_alike and all(
            _put(c, position, part) for c, part in zip(columns, item)
        )
    leaf = _leaf(item)
    if (
        columns is None
        or leaf is None
        or leaf[:2] != (columns.storage.dtype, columns.storage.shape)
    ):
        return False
    columns.classes |= leaf[2]
    columns.put(position, item)
    return True


def _map_columns(function: Callable[[Column], Any], columns: Any) -> Any:
    if isinstance(columns, tuple | list):
        return _like(columns, (_map_columns(function, part) for part in columns))
    return function(columns)


def class_count(columns: Any) -> int:
    """This grows when the items turn out to have more classes than was thought."""
    if isinstance(columns, tuple | list):
        return sum(map(class_count, columns))
    return 0 if columns is None else len(columns.classes)
