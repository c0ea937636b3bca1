"""A form of a graph that is equal for two graphs that compute the same in the same way."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

from matlower.jit.graph import nodes
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.layout import Layout
from matlower.jit.graph.nodes import Buffer, Node, Op, Port
from matlower.jit.graph.schedule import Schedule


def fingerprint(graph: Graph) -> bytes:
    schedule, digest = Schedule(graph, is_stacked=False), hashlib.sha256()
    # Nodes, buffers and statements are named in the order in which they are first met.
    names: dict[Any, int] = {}

    def name(item: Any) -> int:
        return names.setdefault(item, len(names))

    def describe(detail: Any) -> Any:
        if isinstance(detail, Layout):
            return detail[:3]
        if isinstance(detail, Port):
            return detail.name
        if isinstance(detail, Buffer):
            return name(detail), describe(detail.port), detail.shape
        if isinstance(detail, tuple | list):
            return [describe(part) for part in detail]
        return name(detail) if isinstance(detail, nodes.Statement) else detail

    def visit(roots: Iterable[Node]) -> list[int]:
        listed = list(roots)
        pending = listed[::-1]
        while pending:
            node = pending[-1]
            operands = node.operands[node.op is Op.EINSUM :]
            if waiting := [
                operand
                for operand in operands
                if operand not in names and node not in names
            ]:
                pending += waiting[::-1]
            elif pending.pop() not in names:
                detail = (
                    node.detail.tobytes()
                    if node.op is Op.CONSTANT
                    else describe(node.detail)
                )
                own = (
                    node.op.name,
                    node.dtype.str,
                    node.shape,
                    node.math,
                    [names[part] for part in operands],
                )
                digest.update(repr((name(node), own, detail)).encode())
        return [names[node] for node in listed]

    for statement in filter(schedule.is_live, schedule.statements):
        parts: list[Any] = [
            type(statement).__name__,
            name(statement.region),
            name(statement),
            visit(statement.uses()),
        ]
        if isinstance(statement, nodes.Check | nodes.Fail):
            parts.append(type(statement.error).__qualname__)
        elif isinstance(statement, nodes.Define) and statement.node is not None:
            parts.append(visit([statement.node]))
        elif isinstance(statement, nodes.Store | nodes.Reserve):
            parts.append(
                describe((statement.buffer, getattr(statement, "layout", None)))
            )
        elif (
            isinstance(statement, nodes.Jump | nodes.Repeat)
            and statement.target is not None
        ):
            parts += (
                name(statement.target),
                visit(schedule.live_values(statement.target, statement.values)),
            )
        elif isinstance(statement, nodes.Block | nodes.Loop):
            parts.append(visit(schedule.live_values(statement, statement.phis)))
            parts.append(
                visit(schedule.live_values(statement, statement.initial))
                if isinstance(statement, nodes.Loop)
                else None
            )
        elif isinstance(statement, nodes.Return):
            parts.append(
                [
                    describe(r.source)
                    for r in statement.results
                    if isinstance(r.source, Buffer)
                ]
            )
        digest.update(repr(parts).encode())
    return digest.digest()
