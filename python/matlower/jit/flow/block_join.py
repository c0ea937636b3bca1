"""Where the paths of a branch meet in the graph: at the end of a block, or in selects."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from matlower.builder.types import INT64
from matlower.jit.flow.merge_storages import ABSENT, Edge, Path
from matlower.jit.graph import integers
from matlower.jit.graph.functions import LIGHT
from matlower.jit.graph.nodes import (
    Block,
    Check,
    If,
    Loop,
    Node,
    Op,
    Statement,
)
from matlower.jit.trace.context import current

# Both sides of a branch are computed, and one is selected, if they take no more than this.
_MAX_SPECULATED_NODES = 12
_MAX_SPECULATED_SIZE = 36


class BlockJoin:
    """Wraps the paths in a block, unless selects can do without one."""

    is_loop = False
    where = "under a condition on the data"

    def __init__(self, edges: list[Edge], since: int, skips: Node | None) -> None:
        self.since = since
        self._graph = graph = current().graph
        self._edges = edges
        self._skips = skips if len(edges) == 2 and edges[1].after_last_trip else None
        self._phis: dict[tuple[Node, ...], Node] = {}
        first: Statement | None = edges[0].jump
        while first is not None and first.region is not graph.region:
            first = first.region.owner
        statements = graph.region.statements
        self._start = next(
            i for i in reversed(range(len(statements))) if statements[i] is first
        )
        self._tail = statements[self._start :]
        self._block: Block | None = None
        self._conditions = self._plain_conditions()
        if self._conditions is None:
            self._make_block()

    def _plain_conditions(self) -> list[Node] | None:
        """Those of all edges but the last, if the paths hold nothing but light checks."""
        conditions, jumps, checks = [], [], []
        for statement in self._tail:
            inner = (
                statement.body.statements if isinstance(statement, If) else [statement]
            )
            conditions += [statement.condition] if isinstance(statement, If) else []
            checks += [part.failed for part in inner if isinstance(part, Check)]
            jumps += [part for part in inner if not isinstance(part, Check)]
        is_plain = (
            jumps == [edge.jump for edge in self._edges]
            and len(conditions) == len(jumps) - 1
        )
        is_plain = is_plain and not current().is_for_comparison
        return (
            conditions
            if is_plain and self._is_light([*conditions[1:], *checks])
            else None
        )

    def _is_light(self, nodes: Sequence[Node]) -> bool:
        seen: set[Node] = set()
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if (
                node.number < self._tail[0].number
                or node in seen
                or node.op in (Op.CONSTANT, Op.UNDEFINED)
            ):
                continue
            seen.add(node)
            is_light = (
                node.detail in LIGHT
                if node.op is Op.MAP
                else node.op in (Op.SELECT, Op.CAST, Op.VIEW, Op.INSERT, Op.UPDATE)
            )
            if (
                not is_light
                or node.size > _MAX_SPECULATED_SIZE
                or len(seen) > _MAX_SPECULATED_NODES
            ):
                return False
            pending += node.operands
        return True

    def _make_block(self) -> Block:
        if self._block is None:
            self._graph.discard_from(self._start)
            block = self._block = self._graph.add(Block())
            block.body.statements, block.body.is_open = self._tail, False
            for statement in self._tail:
                statement.region = block.body
            for edge in self._edges:
                assert edge.jump is not None
                edge.jump.target, edge.region = block, edge.jump.region
        return self._block

    def at(self, edge: Edge) -> contextlib.AbstractContextManager[None]:
        self._make_block()
        return self._graph.before_end_of(edge.region)

    def note(self, path: Path, *facts: Any) -> None:
        pass

    def causes(self) -> tuple[Node, ...]:
        owners = (
            region.owner
            for edge in self._edges
            for region in edge.region.ancestry()
            if region.owner is not None and region.owner.number > self.since
        )
        deciders = (
            o.condition if isinstance(o, If) else getattr(o, "trip", None)
            for o in owners
        )
        return tuple(dict.fromkeys(filter(None, deciders)))

    def phi(self, nodes: Sequence[Node], path: Path) -> Node:
        graph = self._graph
        like = next(node for node in nodes if node is not ABSENT)
        if like.is_visible and all(node is like or node is ABSENT for node in nodes):
            return like
        undefined = graph.undefined(like.dtype, like.shape)
        operands = tuple(
            undefined
            if node is ABSENT
            else self._after_loop(node, edge.after_last_trip)
            for node, edge in zip(nodes, self._edges, strict=True)
        )
        if operands not in self._phis:
            self._phis[operands] = self._without_phi(operands) or self._new_phi(
                operands
            )
        return self._phis[operands]

    def _after_loop(self, node: Node, loop: Loop | None) -> Node:
        """A counter's last value follows from the loop's count."""
        if loop is None or loop.count is None or node.dtype != INT64 or node.shape:
            return node
        last = integers.linear(loop.count).plus(integers.Linear(-1))
        return self._graph.from_linear(integers.linear(node).replacing(loop.trip, last))

    def _without_phi(self, operands: tuple[Node, ...]) -> Node | None:
        defined = {node for node in operands if node.op is not Op.UNDEFINED} or set(
            operands
        )
        if not all(node.is_visible for node in defined):
            return None
        if len(defined) == 1:
            return defined.pop()
        loop, conditions = self._edges[-1].after_last_trip, self._conditions
        if self._skips is not None and loop is not None and loop.count is not None:
            conditions, (skipped, last) = [self._skips], operands
            is_counter = (
                last.dtype == INT64
                and not last.shape
                and integers.bounds(loop.count)[0] == 0
            )
            if is_counter and integers.linear(last).replacing(
                loop.count, integers.Linear()
            ) == integers.linear(skipped):
                return last
        if (
            conditions is None
            or current().is_for_comparison
            or operands[0].size > _MAX_SPECULATED_SIZE
            or not self._is_light(operands)
        ):
            return None
        result = operands[-1]
        for condition, operand in reversed(list(zip(conditions, operands))):
            result = self._graph.select(condition, operand, result)
        return result

    def _new_phi(self, operands: tuple[Node, ...]) -> Node:
        block, like = self._make_block(), operands[0]
        phi = self._graph.pinned(Op.PHI, like.dtype, like.shape, (), block, block)
        phi.bounds = integers.union(*operands) if like.dtype.kind in "iu" else None
        block.phis.append(phi)
        for edge, operand in zip(self._edges, operands, strict=True):
            assert edge.jump is not None
            edge.jump.values.append(operand)
        return phi

    def finish(self) -> None:
        """With no block, the paths' checks are made here, each under its conditions."""
        graph = self._graph
        if self._block is not None:
            return
        reached = graph.constant(True)
        for statement in graph.discard_from(self._start):
            holds, inner = reached, [statement]
            if isinstance(statement, If):
                holds, inner = (
                    graph.map("logical_and", reached, statement.condition),
                    statement.body.statements,
                )
                reached = graph.map(
                    "logical_and", reached, graph.negation(statement.condition)
                )
            for part in inner:
                if isinstance(part, Check):
                    graph.add(
                        Check(graph.map("logical_and", holds, part.failed), part.error)
                    )
