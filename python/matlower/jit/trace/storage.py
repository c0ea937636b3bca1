"""The elements that an array and its views share."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from matlower.builder.types import DType
from matlower.jit.graph.graph import known
from matlower.jit.graph.integers import MAX_CHOICES, possible_values
from matlower.jit.graph.layout import Layout, Shape, dense
from matlower.jit.graph.nodes import Buffer, Loop, Node, Op, Port, Store
from matlower.jit.trace.context import current, here, refuse

# A larger array moves to memory when it is written at a place that data decide.
MAX_VALUE_SIZE = 64


class Conflict(NamedTuple):
    """Why a value can't be used. That is an error only if something does use it.

    `nodes` are the conditions and trips that led to it.
    """

    problem: str
    nodes: tuple[Node, ...] = ()

    def refuse(self) -> NoReturn:
        refuse(self.problem, *self.nodes)


class Version:
    """A buffer's contents between two stores, and the loads that have read them."""

    __slots__ = ("loads",)

    def __init__(self) -> None:
        self.loads: dict[Layout, Node] = {}


class State(NamedTuple):
    """`content` is the elements as one node, or else they lie in the storage's buffer.

    After a branch, two storages may be one and the same on some paths. Each then
    has a link to the other, with the condition. A link with None for its
    condition says that the two may overlap in ways that the trace cannot follow.
    """

    content: Node | Version
    links: tuple[tuple[weakref.ref[Storage], Node | None], ...] = ()
    conflict: Conflict | None = None

    @property
    def is_visible(self) -> bool:
        parts = self.content, *(condition for _, condition in self.links)
        return all(part.is_visible for part in parts if isinstance(part, Node))

    def linked(self) -> Iterator[tuple[Storage, Node | None]]:
        for reference, condition in self.links:
            if (other := reference()) is not None:
                yield other, condition


class Storage:
    """`shape` is that of one row if the buffer has rows."""

    __slots__ = (
        *("__weakref__", "_elements", "_state", "assumes", "birth", "buffer"),
        *("dtype", "order", "owner", "port", "shape"),
    )

    def __init__(
        self, content: Node | Buffer, order: frozenset[Port] | None = None
    ) -> None:
        self.dtype: DType = content.dtype
        self.shape: Shape = content.shape
        self.buffer = content if isinstance(content, Buffer) else None
        self._state = State(Version() if isinstance(content, Buffer) else content)
        # Scalars that have been written, and are not yet in the content.
        self._elements: dict[int, Node] = {}
        self.birth = current().graph.now()
        self.port: Port | None = None  # The input that this is.
        self.owner: str | None = None  # Names memory that must not be written.
        # NumPy would hold it in C order, if it does these inputs. None if it may not.
        is_flat = sum(extent > 1 for extent in self.shape) <= 1
        self.order = frozenset() if is_flat and order is None else order
        # The inputs whose order has decided between a view of it and a copy.
        self.assumes: frozenset[Port] = frozenset()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def state(self) -> State:
        if self._elements:
            assert isinstance(self._state.content, Node)
            content = current().graph.insert(self._state.content, self._elements)
            self._state, self._elements = self._state._replace(content=content), {}
        return self._state

    @state.setter
    def state(self, state: State) -> None:
        self._note_change()
        self._state, self._elements = state, {}

    def _note_change(self) -> None:
        changed = current().changed
        if self not in changed:
            changed[self] = self._state

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self._state.content, Version)

    @property
    def is_known(self) -> bool:
        content = self._state.content
        if isinstance(content, Version) or known(content) is None:
            return False
        if any(element.op is not Op.CONSTANT for element in self._elements.values()):
            return False
        content = self.state.content
        return isinstance(content, Node) and known(content) is not None

    def read(self, layout: Layout) -> Node:
        graph = current().graph
        if self._state.conflict is not None:
            self._state.conflict.refuse()
        layout = graph.simplified(layout)
        self._note_index(layout)
        if (
            layout.index is None
            and layout.size == 1
            and isinstance(self._state.content, Node)
        ):
            element = self._elements.get(layout.offset)
            if element is not None:
                return graph.reshape(element, layout.shape)
            return graph.view(self._state.content, layout)
        return self.read_from(self.state, layout)

    def read_from(self, state: State, layout: Layout) -> Node:
        graph = current().graph
        if isinstance(state.content, Node):
            return graph.view(state.content, layout)
        if not layout.size:
            return graph.full(layout.shape, 0, self.dtype)
        node = state.content.loads.get(layout)
        if node is None or not node.is_visible_in(graph.region):
            assert self.buffer is not None
            node = state.content.loads[layout] = graph.load(self.buffer, layout)
        return node

    def _note_index(self, layout: Layout) -> None:
        if (
            self.port is not None
            and layout.index is not None
            and known(layout.index) is None
        ):
            trace = current()
            trace.walk_along(trace.inputs[self.port].first_axis)

    def write(self, layout: Layout, part: Node) -> None:
        trace = current()
        layout = trace.graph.simplified(layout)
        if self.owner is not None:
            refuse(f"{self.owner} cannot be changed in place: work on a copy()")
        self._note_index(layout)
        trace.fixed_strides |= self.assumes
        self._write(layout, part)
        for other, condition in self._state.linked():
            is_same = None if condition is None else trace.decide(condition)
            if is_same is False:
                continue
            if (
                condition is None
                or self.is_in_memory
                or other.is_in_memory
                or other.owner
            ):
                other._spoil(condition)
            else:
                whole = dense(self.shape)
                new, old = self.read(whole), other.read_from(other.state, whole)
                other._write(
                    whole, new if is_same else trace.graph.select(condition, new, old)
                )

    def _spoil(self, condition: Node | None) -> None:
        graph = current().graph
        loops = [
            r.owner.trip for r in graph.region.ancestry() if isinstance(r.owner, Loop)
        ]
        nodes = (*loops, condition) if condition else tuple(loops)
        if self.port is not None or self.owner is not None:
            refuse(
                f"this array may share memory with {self.owner or self.port and self.port.name}, "
                "in a way that cannot be followed: write to a copy() of it",
                *nodes,
            )
        problem = (
            "this array may share memory with another, in a way that cannot be followed: "
            f"copy() one of them first. The other was written to{here() or ' earlier'}"
        )
        self.state = self.state._replace(conflict=Conflict(problem, nodes))

    def _write(self, layout: Layout, part: Node) -> None:
        trace = current()
        graph, is_computed = trace.graph, layout.index and known(layout.index) is None
        if not layout.size:
            return
        if self.port is not None:
            self._claim_port(self.port)
        elif (
            is_computed
            and (self.size > MAX_VALUE_SIZE or self._is_table_in_loop(layout))
            and not self.is_in_memory
            and not trace.is_for_comparison
        ):
            self.state = self.spilled(self.state)
        content = self._state.content
        if isinstance(content, Version):
            if content.loads.get(layout) is part:
                return
            self.store(layout, part)
            return
        if self.buffer is not None and self.port is not None:
            graph.add(Store(self.buffer, layout, part))
        if layout.index is None and layout.size == 1:
            self._note_change()
            self._elements[layout.offset] = graph.reshape(part, ())
        else:
            state = self.state
            assert isinstance(state.content, Node)
            self.state = state._replace(
                content=graph.update(state.content, layout, part)
            )

    def _is_table_in_loop(self, layout: Layout) -> bool:
        """Whether each trip of a loop would copy all of it to write one of many places."""
        loops = (r.owner for r in current().graph.region.ancestry())
        return (
            not layout.index.shape
            and possible_values(layout.index) is None
            and self.size > MAX_CHOICES * layout.size
            and any(
                isinstance(loop, Loop) and self.birth < loop.number for loop in loops
            )
        )

    def store(self, layout: Layout, part: Node) -> None:
        """Writes to the buffer, and to nothing that is linked."""
        assert self.buffer is not None
        current().graph.add(Store(self.buffer, layout, part))
        version = Version()
        if layout.index is None or not layout.index.shape:
            version.loads[layout] = part
        self.state = self._state._replace(content=version)

    def _claim_port(self, port: Port) -> None:
        trace = current()
        if trace.is_stacked and not port.is_stacked:
            refuse(
                f"{port.name} is shared by the items of a stack, so it cannot be changed "
                "in place: work on a copy(), or give each item its own"
            )
        if (
            not self.is_in_memory
            and not trace.is_for_comparison
            and (self.size > MAX_VALUE_SIZE or port.is_transposed)
        ):
            trace.choices.in_memory.add(port.name)
            trace.restart()
        port.is_written = True
        self.buffer = self.buffer or Buffer(self.dtype, self.shape, port=port)

    def spilled(self, state: State) -> State:
        """`state`, after a store here has put its content in the buffer."""
        if isinstance(state.content, Version):
            return state
        self.buffer = self.buffer or Buffer(self.dtype, self.shape)
        current().graph.add(Store(self.buffer, dense(self.shape), state.content))
        return state._replace(content=Version())

    def link(self, other: Storage, condition: Node | None = None) -> None:
        for own, far in ((self, other), (other, self)):
            kept = [link for link in own.state.links if link[0]() not in (None, far)]
            own.state = own.state._replace(links=(*kept, (weakref.ref(far), condition)))

    def may_overlap(self, other: Storage) -> None:
        """Notes that this new storage may be a view of `other`, or a copy."""
        for far in [other, *(storage for storage, _ in other.state.linked())]:
            self.link(far)
