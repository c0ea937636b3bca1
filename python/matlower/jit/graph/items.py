"""Finds the program for one item within the program for a whole stack, if there is one."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping

import numpy as np

from matlower.builder.types import BOOL
from matlower.jit.graph import integers, nodes, products
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.layout import Layout, Shape, dense
from matlower.jit.graph.nodes import Buffer, Node, Op, Port
from matlower.jit.graph.products import Factor
from matlower.jit.graph.schedule import Schedule


class _Mixed(Exception):
    """The items are not independent, or are not all treated alike."""


def per_item(whole: Graph, stack: Shape, ports: Mapping[Port, Port]) -> Graph | None:
    """The graph whose results, for each item, are that item's part of `whole`'s.

    `ports` has the item's port for each stacked one, whose leading axes are the last
    of `stack`. Every extent of that is at least 2.
    """
    try:
        return _Projection(whole, stack, ports).graph
    except (_Mixed, RecursionError):
        return None


class _Projection:
    def __init__(self, whole: Graph, stack: Shape, ports: Mapping[Port, Port]) -> None:
        self.graph = Graph()
        self._stack = stack
        self._ports = ports
        self.graph.inputs = [ports.get(port, port) for port in whole.inputs]
        self._schedule = Schedule(whole, is_stacked=False)
        self._made: dict[tuple[Node, int], Node] = {}
        self._mixed: set[tuple[Node, int]] = set()
        self._buffers: dict[Buffer, Buffer] = {}
        self._targets: dict[nodes.Statement, nodes.Block | nodes.Loop] = {}
        self._region(whole.body)

    def _prepare(self, statement: nodes.Statement) -> None:
        """Takes nodes in order, so that a long chain of them needs no deep recursion."""
        for node in self._schedule.before.get(statement, ()):
            with contextlib.suppress(_Mixed):
                self._item(node, self._rank(node))

    def _rank(self, node: Node) -> int:
        """How many of its leading axes look like the stack's. `_item` finds out if they are."""
        stack = self._stack
        return max(
            rank
            for rank in range(len(stack) + 1)
            if node.shape[:rank] == stack[len(stack) - rank :]
        )

    def _region(self, region: nodes.Region) -> None:
        graph, schedule = self.graph, self._schedule
        for statement in region.statements:
            self._prepare(statement)
            if not schedule.is_live(statement):
                continue
            if isinstance(statement, nodes.Check):
                graph.add(nodes.Check(self._of_any(statement.failed), statement.error))
            elif isinstance(statement, nodes.Fail):
                graph.add(nodes.Fail(statement.error))
            elif isinstance(statement, nodes.If):
                only_fails = all(
                    isinstance(s, nodes.Fail) for s in statement.body.statements
                )
                test = (
                    self._of_any(statement.condition)
                    if only_fails
                    else self._item(statement.condition, 0)
                )
                with graph.inside(graph.add(nodes.If(test))):
                    self._region(statement.body)
            elif isinstance(statement, nodes.Block | nodes.Loop):
                self._compound(statement)
            elif isinstance(statement, nodes.Jump | nodes.Repeat):
                assert statement.target is not None
                sent = self._sent(statement.target, statement.values)
                graph.add(type(statement)(self._targets[statement.target], sent))  # type: ignore[arg-type]
            elif (
                isinstance(statement, nodes.Define)
                and statement.node
                and statement.node.op is Op.PIN
            ):
                self._pin(statement.node)
            elif (
                isinstance(statement, nodes.Store)
                and statement.buffer.port in self._ports
            ):
                self._store(statement)
            elif isinstance(statement, nodes.Return):
                graph.add(nodes.Return(list(map(self._result, statement.results))))
            else:
                raise _Mixed

    def _result(self, result: nodes.Result) -> nodes.Result:
        if not isinstance(result.source, Node):
            raise _Mixed
        return nodes.Result(self._item(result.source, len(self._stack)))

    def _sent(self, target: nodes.Block | nodes.Loop, values: list[Node]) -> list[Node]:
        return [
            self._item(value, self._rank(value))
            for value in self._schedule.live_values(target, values)
        ]

    def _compound(self, old: nodes.Block | nodes.Loop) -> None:
        graph = self.graph
        new: nodes.Block | nodes.Loop
        if isinstance(old, nodes.Loop):
            initial = self._sent(old, old.initial)
            new = graph.add_loop(old.count and self._item(old.count, 0))
            new.initial, self._made[old.trip, 0] = initial, new.trip
        else:
            new = graph.add(nodes.Block())
        self._targets[old] = new
        for phi in self._schedule.live_values(old, old.phis):
            rank = self._rank(phi)
            made = self._made[phi, rank] = graph.pinned(
                Op.PHI, phi.dtype, phi.shape[rank:], (), new, getattr(new, "head", new)
            )
            made.bounds = phi.bounds
            new.phis.append(made)
        with graph.inside(new):
            self._region(old.body)
        if isinstance(new, nodes.Block):
            new.number = graph.now()  # Its phis come after all that it holds.

    def _pin(self, pin: Node) -> None:
        rank = self._rank(pin)
        index = self._item(pin.operands[0], rank)
        made = self._made[pin, rank] = self.graph.pinned(
            Op.PIN, pin.dtype, index.shape, (index,), None
        )
        made.bounds = pin.bounds

    def _store(self, store: nodes.Store) -> None:
        assert store.buffer.port is not None
        port = self._ports[store.buffer.port]
        port.is_written = True
        rank = len(store.buffer.shape) - len(port.shape)
        layout, base_rank = self._layout(store.layout, store.buffer.shape, rank)
        if base_rank != rank:
            raise _Mixed
        buffer = self._buffers.setdefault(
            store.buffer, Buffer(port.dtype, port.shape, port=port)
        )
        self.graph.add(
            nodes.Store(
                buffer, self.graph.simplified(layout), self._item(store.value, rank)
            )
        )

    def _of_any(self, node: Node, extreme: str = "maximum") -> Node:
        """The condition that holds for some item just where `node` holds for the stack.

        With "minimum", it is the one that holds for every item.
        """
        graph = self.graph
        if node.op is Op.MAP and node.detail == "logical_not":
            return graph.negation(self._of_any(node.operands[0], _DUALS[extreme]))
        if node.op is Op.MAP and node.detail == _JOINS[extreme]:
            return graph.map(
                node.detail,
                *(self._of_any(operand, extreme) for operand in node.operands),
            )
        inner = node.operands[0] if node.op is Op.CAST else node
        if (
            inner.op is Op.REDUCE
            and inner.detail[0] == extreme
            and inner.operands[0].op is Op.CAST
        ):
            tests = inner.operands[0].operands[0]
            if tests.dtype == BOOL:
                item = self._item(tests, self._rank(tests))
                return graph.reduce(extreme, item, range(len(item.shape)))
        return self._item(node, 0)

    def _layout(self, layout: Layout, base: Shape, rank: int) -> tuple[Layout, int]:
        """A view's layout within one item of its base, and how many axes of the base lead."""
        base_rank = sum(stride != 0 for stride in layout.strides[:rank])
        leading = self._stack[len(self._stack) - base_rank :]
        if (
            base[:base_rank] != leading
            or layout.strides[rank - base_rank : rank]
            != dense(base).strides[:base_rank]
        ):
            raise _Mixed
        index = layout.index and self._item(
            layout.index, rank if layout.index.shape else 0
        )
        item = Layout(layout.shape[rank:], layout.strides[rank:], layout.offset, index)
        low, high = item.span()
        if index is not None:
            least, most = integers.bounds(index)
            low, high = low + least, high + most
        if base_rank and (low < 0 or high >= math.prod(base[base_rank:])):
            raise _Mixed
        return item, base_rank

    def _item(self, node: Node, rank: int) -> Node:
        """What each item has of a node whose first `rank` axes are the stack's last, or are 1."""
        if (node, rank) in self._mixed:
            raise _Mixed
        if (node, rank) not in self._made:
            self._mixed.add((node, rank))
            leading, wanted = node.shape[:rank], self._stack[len(self._stack) - rank :]
            if leading == wanted:
                self._made[node, rank] = self._make(node, rank)
            elif leading == (1,) * rank:
                self._made[node, rank] = self.graph.reshape(
                    self._item(node, 0), node.shape[rank:]
                )
            else:
                raise _Mixed
            self._mixed.remove((node, rank))
        return self._made[node, rank]

    def _make(self, node: Node, rank: int) -> Node:
        graph, op, shape = self.graph, node.op, node.shape[rank:]
        if op is Op.CONSTANT:
            first = node.detail[(0,) * rank]
            if node.detail.tobytes() != np.broadcast_to(first, node.shape).tobytes():
                raise _Mixed
            return graph.constant(first)
        if op is Op.UNDEFINED:
            return graph.undefined(node.dtype, shape)
        if op is Op.INPUT:
            port = self._ports.get(node.detail, node.detail)
            if port.shape != shape:
                raise _Mixed
            return graph.input(port)
        if op in (Op.VIEW, Op.UPDATE):
            layout, base_rank = self._layout(node.detail, node.operands[0].shape, rank)
            if op is Op.VIEW:
                return graph.view(self._item(node.operands[0], base_rank), layout)
            if base_rank != rank or node.detail.shape[:rank] != node.shape[:rank]:
                raise _Mixed
            return graph.update(
                self._item(node.operands[0], rank),
                layout,
                self._item(node.operands[1], rank),
            )
        if op is Op.EINSUM:
            return self._einsum(node, rank)
        if op in (Op.LENGTH, Op.TRIP, Op.PHI, Op.PIN, Op.LOAD) or (
            op is Op.INSERT and rank
        ):
            raise _Mixed
        operands = [
            self._item(part, rank if part.shape else 0) for part in node.operands
        ]
        graph.math = node.math
        if op is Op.MAP:
            return graph.map(node.detail, *operands, dtype=node.dtype)
        if op is Op.SELECT:
            return graph.select(*operands)
        if op is Op.CAST:
            return graph.cast(operands[0], node.dtype)
        if op is Op.INSERT:
            return graph.insert(
                operands[0], dict(zip(node.detail, operands[1:], strict=True))
            )
        if op in (Op.REDUCE, Op.SCAN):
            name, axes = node.detail
            if np.min(axes) < rank:
                raise _Mixed
            if op is Op.SCAN:
                return graph.scan(name, operands[0], axes - rank)
            return graph.reduce(name, operands[0], [axis - rank for axis in axes])
        if op in (Op.MATMUL, Op.LINALG) and len(operands[0].shape) < 2:
            raise _Mixed
        return graph.node(
            op, node.dtype, shape, tuple(operands), node.detail, math=node.math
        )

    def _einsum(self, node: Node, rank: int) -> Node:
        (terms, output), factors = node.detail, []
        leading = output[:rank]
        for labels, factor in zip(terms, node.operands[1:], strict=True):
            own = sum(label in leading for label in labels)
            if labels[:own] != leading[rank - own :]:
                raise _Mixed
            factors.append(Factor(self._item(factor, own), labels[own:]))
        self.graph.math = node.math
        return products.einsum(self.graph, factors, output[rank:])


_DUALS = {"maximum": "minimum", "minimum": "maximum"}
_JOINS = {"maximum": "logical_or", "minimum": "logical_and"}
