"""Finds what a program needs, and gives each pure node its place.

A node goes into the innermost region that holds all its uses, so that a branch
that is not taken costs nothing. From there it moves out of each loop that it
doesn't depend on, the loop over a stack's items included.
"""

from __future__ import annotations

import bisect
import collections
from collections.abc import Iterable, Iterator

from matlower.errors import TraceError
from matlower.jit.graph import integers
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.nodes import (
    Block,
    Buffer,
    Define,
    Jump,
    Loop,
    Node,
    Op,
    Region,
    Repeat,
    Reserve,
    Return,
    Statement,
    Store,
)

_PINNED = (Op.TRIP, Op.PHI, Op.PIN, Op.LOAD)
# A list that could reach this size grows as it is needed: its loop may end early.
_MAX_RESERVED_ROWS = 1 << 16


def leaves(nodes: Iterable[Node]) -> set[Node]:
    """The inputs, lengths and pinned nodes that these are computed from."""
    seen, pending = set(), list(nodes)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += () if node.op in (Op.LOAD, Op.PHI) else node.operands
    sources = (Op.INPUT, Op.LENGTH, Op.TRIP, Op.PHI, Op.LOAD)
    return {node for node in seen if node.op in sources}


def is_uniform(node: Node) -> bool:
    """Whether a call knows it from its lengths and numbers alone, before any item."""
    return (
        all(
            leaf.op is Op.LENGTH or (leaf.op is Op.INPUT and leaf.detail.is_number)
            for leaf in leaves([node])
        )
        and node.anchor is None
    )


class Schedule:
    """`shared` has the nodes that come ahead of all items, and `before` the others."""

    def __init__(self, graph: Graph, *, is_stacked: bool) -> None:
        self._graph = graph
        self._is_stacked = is_stacked
        self.statements = list(graph.body.walk())
        last = self.statements[-1]
        self.results = last.results if isinstance(last, Return) else []
        self.live: set[Node] = set()
        self.buffers: dict[Buffer, None] = {}  # Those that are read, in order.
        # For a buffer with rows, the most that it can need, if a call knows that.
        self.capacities: dict[Buffer, Node] = {}
        self.shared: list[Node] = []
        self.before: dict[Statement, list[Node]] = collections.defaultdict(list)

        self._senders: dict[Statement, list[list[Node]]] = collections.defaultdict(list)
        self._writers: dict[Buffer, list[Statement]] = collections.defaultdict(list)
        self._find_live()
        self._place()

    def is_live(self, statement: Statement) -> bool:
        if isinstance(statement, Store | Reserve):
            return statement.buffer in self.buffers
        return not isinstance(statement, Define) or statement.node in self.live

    def live_values(self, target: Block | Loop, values: list[Node]) -> list[Node]:
        """Those of a jump's values whose phis are used."""
        return [
            v for phi, v in zip(target.phis, values, strict=True) if phi in self.live
        ]

    def _find_live(self) -> None:
        pending: list[Node | Buffer] = []
        for statement in self.statements:
            if isinstance(statement, Store | Reserve):
                self._writers[statement.buffer].append(statement)
                pending += [statement.buffer] if statement.buffer.port else []
                continue
            pending += statement.uses()
            if isinstance(statement, Jump | Repeat) and statement.target is not None:
                self._senders[statement.target].append(statement.values)
            elif isinstance(statement, Loop):
                self._senders[statement].append(statement.initial)
        pending += [result.source for result in self.results]
        positions = {
            phi: position
            for target in self._senders
            if isinstance(target, Block | Loop)
            for position, phi in enumerate(target.phis)
        }
        while pending:
            item = pending.pop()
            if isinstance(item, Buffer):
                if item not in self.buffers:
                    self.buffers[item] = None
                    pending += self._needs_of(item)
            elif item not in self.live:
                self.live.add(item)
                pending += item.operands
                if item.op is Op.LOAD:
                    pending.append(item.detail[0])
                elif item.op is Op.PHI:
                    if item not in positions:
                        raise _escaped()
                    pending += (
                        sent[positions[item]] for sent in self._senders[item.detail]
                    )

    def _needs_of(self, buffer: Buffer) -> Iterator[Node]:
        writers = self._writers[buffer]
        wanted = [self._most(w.rows) for w in writers if isinstance(w, Reserve)]
        if wanted and all(rows is not None for rows in wanted):
            capacity = self._graph.integer(0)
            for rows in filter(None, wanted):
                capacity = self._graph.map("maximum", rows, capacity)
            self.capacities[buffer] = capacity
            yield capacity
        for writer in writers:
            if isinstance(writer, Store) or buffer not in self.capacities:
                yield from writer.uses()

    def _most(self, rows: Node) -> Node | None:
        """An upper limit of `rows` over all trips, which a call knows at its start."""
        form = integers.linear(rows)
        while trips := [node for node, _ in form.terms if node.op is Op.TRIP]:
            count = trips[-1].detail.count
            if count is None:
                return None
            last = integers.linear(count).plus(integers.Linear(-1))
            is_rising = dict(form.terms)[trips[-1]] > 0
            form = form.replacing(trips[-1], last if is_rising else integers.Linear())
        most = self._graph.from_linear(form)
        is_wasteful = most is not rows and integers.bounds(most)[0] > _MAX_RESERVED_ROWS
        is_returned = any(result.rows is most for result in self.results)
        return most if is_uniform(most) and (is_returned or not is_wasteful) else None

    def _uses(self, statement: Statement) -> Iterator[Node]:
        if not self.is_live(statement):
            return
        if not (isinstance(statement, Reserve) and statement.buffer in self.capacities):
            yield from statement.uses()
        if isinstance(statement, Define) and statement.node is not None:
            yield from statement.node.operands
        elif isinstance(statement, Jump | Repeat) and statement.target is not None:
            yield from self.live_values(statement.target, statement.values)
        elif isinstance(statement, Loop):
            yield from self.live_values(statement, statement.initial)

    def _place(self) -> None:
        body = self._graph.body
        order = {statement: i for i, statement in enumerate(self.statements)}
        depths = {body: 0}
        # For each node: the region that holds its uses, and the first of them.
        uses: dict[Node, tuple[Region | None, int]] = {}

        def use(node: Node, region: Region | None, position: int) -> None:
            other, first = uses.get(node, (region, position))
            while region is not other and region is not None and other is not None:
                if depths[region] < depths[other]:
                    region, other = other, region
                region = region.parent
            uses[node] = other and region, min(first, position)

        for statement in self.statements:
            region = statement.region
            if region.owner is not None:
                depths.setdefault(region, depths[region.owner.region] + 1)
            for node in self._uses(statement):
                use(node, region, order[statement])
        for capacity in self.capacities.values():
            use(capacity, None, 0)

        for node in sorted(self.live, key=lambda node: -node.number):
            if node.op is Op.INPUT and node.detail.is_written:
                use(node, body, 0)  # It must be read before anything is stored there.
            home, position = uses[node]
            home = self._lifted(node, home)
            if node.op in _PINNED:
                continue
            if home is None:
                self.shared.append(node)
            else:
                after = bisect.bisect(home.statements, position, key=order.__getitem__)
                self.before[home.statements[after - 1]].append(node)
                position = order[home.statements[after - 1]]
            for operand in node.operands:
                use(operand, home, position)
        for nodes in (self.shared, *self.before.values()):
            nodes[:] = _factorisations_first(nodes)

    def _lifted(self, node: Node, home: Region | None) -> Region | None:
        """The region just outside the outermost loop that `node` can leave."""
        limit = node.anchor and node.anchor.region
        for region in home.ancestry() if home is not None else ():
            if region is limit:
                return home
            if isinstance(region.owner, Loop):
                home = region.owner.region
        if limit is not None:
            raise _escaped()
        return None if self._is_stacked else home


def _factorisations_first(latest_first: list[Node]) -> list[Node]:
    """Their branches would part a product from the work that could fuse with it."""
    needed: set[Node] = set()
    for node in latest_first:
        if node.op is Op.LINALG or node in needed:
            needed.update((node, *node.operands))
    return sorted(reversed(latest_first), key=lambda node: node not in needed)


def _escaped() -> TraceError:
    return TraceError(
        "a value that was made in a branch or a loop is used after it, by way of an object whose contents cannot be followed: keep it in a variable, a list or a dict"
    )
