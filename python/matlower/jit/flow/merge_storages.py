"""The arrays' half of a merge: their contents, and which of them may be one array."""

from __future__ import annotations

import collections
import contextlib
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from matlower.jit.flow.snapshot import Snapshot
from matlower.jit.graph.layout import Layout, dense
from matlower.jit.graph.nodes import Jump, Loop, Node, Region
from matlower.jit.trace.array import TracedArray, TracedSeries
from matlower.jit.trace.context import current
from matlower.jit.trace.storage import Conflict, State, Storage, Version

Path: TypeAlias = tuple[Any, ...]
# Stands for a value on an edge where it doesn't matter.
ABSENT: Any = object()


@dataclass(eq=False)
class Edge:
    """A path that ends `region`, with its state and the value that it gives."""

    region: Region
    snapshot: Snapshot
    value: Any = None
    jump: Jump | None = None
    after_last_trip: Loop | None = None
    # The storages that have moved to memory just before the end.
    spilled: dict[Storage, State] = field(default_factory=dict)


class Join(Protocol):
    """Where edges meet: the end of a block, or the head of a loop."""

    is_loop: bool
    where: str  # For a message.
    since: int  # What is older than this exists on every edge.

    def phi(self, nodes: Sequence[Node], path: Path) -> Node:
        """The node that is each of these, by the edge taken."""

    def note(self, path: Path, *facts: Any) -> None:
        """Records something else that the merged state depends on."""

    def at(self, edge: Edge) -> contextlib.AbstractContextManager[None]:
        """Adds statements to the end of an edge."""

    def causes(self) -> tuple[Node, ...]:
        """What decides between the edges."""


class _Target(NamedTuple):
    """A storage of the merged state, and what it is on each edge."""

    path: Path
    sources: list[Any]
    is_copy: bool = False  # It holds only a view of each source.


class StorageMerger:
    def __init__(self, edges: Sequence[Edge], join: Join) -> None:
        self._edges = edges
        self._join = join
        self._targets: dict[Storage, _Target] = {}
        self._merged: dict[tuple[Any, ...], Storage] = {}
        self._states: dict[Storage, State] = {}

    def is_old(self, storage: Storage) -> bool:
        return not self._join.is_loop or storage.birth < self._join.since

    def _state(self, storage: Any, edge: Edge) -> State | None:
        """None on an edge that has no such storage."""
        if storage is ABSENT:
            return None
        state = edge.spilled.get(storage) or edge.snapshot.state_of(storage)
        if (
            state is None
            or storage.birth < self._join.since
            or storage in edge.snapshot.reached
        ):
            return state
        return None

    def arrays(self, arrays: Sequence[Any], path: Path) -> Any:
        present = [array for array in arrays if array is not ABSENT]
        first = present[0]
        sources = [ABSENT if array is ABSENT else array.storage for array in arrays]
        is_writable = all(array.is_writable for array in present)
        is_alike = all(
            array.layout.strides == first.layout.strides for array in present
        )
        is_kept = self.is_old(first.storage) and all(
            a.storage is first.storage for a in present
        )
        is_whole = all(
            array.storage.shape == first.storage.shape
            and not (array.storage.buffer and array.storage.buffer.has_rows)
            and (
                array.layout.size == array.storage.size
                or not array.storage.is_in_memory
            )
            for array in present
        )
        if is_alike and (is_kept or is_whole):
            storage = (
                self._keep(first.storage) if is_kept else self._merge(sources, path)
            )
            layout = self._layout(
                [a if a is ABSENT else a.layout for a in arrays], path
            )
            is_same = (
                is_kept
                and all(array is first for array in present)
                and layout == first.layout
            )
            result = first if is_same else TracedArray(storage, layout, is_writable)
        else:
            layouts = [array if array is ABSENT else array.layout for array in arrays]
            result = TracedArray(
                self._new(sources, layouts, (*path, "copy"), is_copy=True),
                None,
                is_writable,
            )
        if is_writable != any(array.is_writable for array in present):
            result.storage.owner = (
                result.storage.owner or "an array that may be read-only"
            )
        return result

    def series(self, series: Sequence[Any], path: Path) -> Any:
        first = next(item for item in series if item is not ABSENT)
        self._keep(first.storage)
        rows = self._join.phi(
            [s if s is ABSENT else s.rows for s in series], (*path, "rows")
        )
        row = self._layout([s if s is ABSENT else s.row for s in series], path)
        is_same = rows is first.rows and row == first.row
        return (
            first
            if is_same
            else TracedSeries(first.storage, rows, row, first.step, first.is_writable)
        )

    def _layout(self, layouts: Sequence[Any], path: Path) -> Layout:
        graph, first = (
            current().graph,
            next(item for item in layouts if item is not ABSENT),
        )
        if first.index is None and all(
            layout is ABSENT or layout == first for layout in layouts
        ):
            return first  # type: ignore[no-any-return]
        starts = [
            layout
            if layout is ABSENT
            else graph.affine((layout.offset, 1), (layout.index or 0, 1))
            for layout in layouts
        ]
        return graph.simplified(
            first._replace(offset=0, index=self._join.phi(starts, (*path, "start")))
        )

    def _keep(self, storage: Storage) -> Storage:
        if storage in self._targets:
            return storage
        path = ("storage", id(storage))
        self._targets[storage] = _Target(path, [storage] * len(self._edges))
        states = [self._state(storage, edge) for edge in self._edges]
        contents: list[Any] = [
            ABSENT if state is None else state.content for state in states
        ]
        present = [content for content in contents if content is not ABSENT]
        if not present:
            content: Node | Version = storage.state.content
        elif not any(isinstance(content, Version) for content in present):
            content = self._join.phi(contents, path)
        elif all(content is present[0] for content in present):
            content = present[0]
        else:
            content = Version()
            self._join.note(path, "stored")
            for edge, state in zip(self._edges, states, strict=True):
                if state is not None and isinstance(state.content, Node):
                    with self._join.at(edge):
                        edge.spilled[storage] = storage.spilled(state)
        self._states[storage] = State(content, (), self._conflict(states, path))
        return storage

    def _conflict(self, states: Sequence[State | None], path: Path) -> Conflict | None:
        conflict = next(
            (state.conflict for state in states if state and state.conflict), None
        )
        self._join.note(path, conflict is None)
        return conflict

    def _merge(self, sources: list[Any], path: Path) -> Storage:
        key = tuple(map(id, sources))
        if key not in self._merged:
            layouts = [
                source if source is ABSENT else dense(source.shape)
                for source in sources
            ]
            self._merged[key] = self._new(
                sources, layouts, (*path, "whole"), is_copy=False
            )
        self._join.note(path, self._targets[self._merged[key]].path)
        return self._merged[key]

    def _new(
        self, sources: list[Any], layouts: Sequence[Any], path: Path, *, is_copy: bool
    ) -> Storage:
        contents, states = [], []
        for source, layout, edge in zip(sources, layouts, self._edges, strict=True):
            # A real NumPy array has just been given a storage, which no snapshot has.
            state = (
                None if source is ABSENT else self._state(source, edge) or source.state
            )
            is_load = state is not None and isinstance(state.content, Version)
            with self._join.at(edge) if is_load else contextlib.nullcontext():
                contents.append(
                    ABSENT if state is None else source.read_from(state, layout)
                )
            states.append(state)
        orders = [source.order for source in sources if source is not ABSENT]
        order = None if is_copy or None in orders else frozenset().union(*orders)
        storage = Storage(self._join.phi(contents, path), order)
        self._join.note(path, order)
        self._targets[storage] = _Target(path, sources, is_copy)
        self._states[storage] = storage.state._replace(
            conflict=self._conflict(states, path)
        )
        return storage

    def finish(self) -> None:
        """Merges the storages that no variable has led to, and links them all."""
        since = self._join.since
        for storage in list(current().changed):
            states = [edge.snapshot.state_of(storage) for edge in self._edges]
            if storage in self._targets or (
                self._join.is_loop and storage.birth > since
            ):
                continue
            if (
                states[0] is not None
                and all(state is states[0] for state in states)
                and states[0].is_visible
            ):
                self._states[storage] = states[0]
            elif storage.birth < since:
                self._keep(storage)
            else:
                problem = f"this array was changed {self._join.where}, by a way that cannot be followed"
                self._states[storage] = storage.state._replace(
                    conflict=Conflict(problem, self._join.causes())
                )
        links = self._links()
        for storage, state in self._states.items():
            state = (
                state._replace(links=tuple(links[storage]))
                if storage in self._targets
                else state
            )
            old = storage.state
            is_same = state.content is old.content and state.links == old.links
            if not (is_same and state.conflict is old.conflict):
                storage.state = state

    def _related(self, source: Any, edge: Edge) -> list[tuple[Storage, Node | None]]:
        if source is ABSENT:
            return []
        state = self._state(source, edge)
        return (
            []
            if state is None
            else [(source, current().graph.constant(True)), *state.linked()]
        )

    def _links(self) -> dict[Storage, list[tuple[weakref.ref[Storage], Node | None]]]:
        pending = list(self._targets.values())
        while pending:
            for source, edge in zip(pending.pop().sources, self._edges, strict=True):
                for other, _ in self._related(source, edge):
                    if other.birth < self._join.since and other not in self._targets:
                        pending.append(self._targets[self._keep(other)])
        false, order = (
            current().graph.constant(False),
            {s: i for i, s in enumerate(self._targets)},
        )
        conditions: dict[tuple[Storage, Storage], list[Any]] = {}
        for position, edge in enumerate(self._edges):
            made_from = collections.defaultdict(list)
            for storage, target in self._targets.items():
                made_from[target.sources[position]].append(storage)
            for storage, target in self._targets.items():
                for source, condition in self._related(target.sources[position], edge):
                    for other in made_from.get(source, ()):
                        if order[storage] < order[other]:
                            is_exact = (
                                not target.is_copy and not self._targets[other].is_copy
                            )
                            pair = conditions.setdefault(
                                (storage, other), [false] * len(self._edges)
                            )
                            pair[position] = condition if is_exact else None
        # Each pair costs time in every merge, even if it makes no new node.
        current().graph.work += 4 * len(conditions)
        links = collections.defaultdict(list)
        for (a, b), tests in conditions.items():
            path = ("same", frozenset((self._targets[a].path, self._targets[b].path)))
            condition = None if None in tests else self._join.phi(tests, path)
            self._join.note(path, condition is None)
            if condition is not false:
                links[a].append((weakref.ref(b), condition))
                links[b].append((weakref.ref(a), condition))
        return links
