"""Puts the user's lines and names into the IR. A call does without: only `trace` asks."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable
from typing import Any

from matlower.builder import Function, Value
from matlower.builder.locations import Locations
from matlower.jit.graph.nodes import (
    Jump,
    Node,
    Op,
    Origin,
    Region,
    Repeat,
)
from matlower.jit.graph.schedule import Schedule
from matlower.jit.lower.source_sites import Sites


def _kind(node: Node) -> tuple[Op, Any]:
    return node.op, node.detail if node.op is Op.MAP else None


def _names(body: Region, schedule: Schedule, sites: Sites) -> dict[Node, str]:
    # One expression may make several nodes, and only the last is its value.
    inner = {
        operand
        for node in schedule.live
        for operand in node.operands
        if operand.origin == node.origin and _kind(operand) != _kind(node)
    }
    names: dict[Node, str] = {}

    def merge(result: Node, values: Iterable[Node]) -> None:
        """A value that is carried or merged is named for a variable that flows into it."""
        for value in values:
            if names.get(value, "").isidentifier():
                names.setdefault(result, names[value])

    for node in sorted(schedule.live, key=lambda node: node.number):
        if node.origin is None or node.op in (Op.PHI, Op.TRIP):
            continue
        site = sites.at(*node.origin)
        if site.is_condition and node.op is Op.SELECT:
            merge(node, node.operands[1:])
        elif site.name and node not in inner:
            names[node] = site.name
    for statement in body.walk():
        if isinstance(statement, Jump | Repeat) and statement.target is not None:
            for phi, value in zip(statement.target.phis, statement.values):
                merge(phi, [value])
    return names


class SourceMarks:
    """Marks the instructions of `f` as the graph with this `body` is emitted."""

    def __init__(
        self, f: Function, body: Region, schedule: Schedule, sites: Sites
    ) -> None:
        self._f = f
        self._sites = sites
        self._names = _names(body, schedule, sites)
        self._versions = collections.Counter(p.ref[1:] for p in f.parameters)
        # cc/ir/front.h reads the attribute and the producer.
        f.attributes += ' "matlower-row-major-source"'
        self._locations = Locations(f, "matlower.jit", "DW_LANG_Python")

    def move_to(self, origin: Origin) -> None:
        self._locations.move_to(origin and self._sites.at(*origin).location)

    def name(self, node: Node, value: Any) -> None:
        if node not in self._names or not self._f.is_unnamed(value.ref):
            return
        # The suffix .T stays last, where plans look for it.
        stem = self._names[node].removesuffix(".T")
        version = f".{self._versions[stem]}" if self._versions[stem] else ""
        self._versions[stem] += 1
        value.named(stem + version + self._names[node][len(stem) :])

    def deferred(self, node: Node, recipe: Callable[[], Value]) -> Callable[[], Value]:
        """`recipe`, for when it runs in the middle of another node's emission."""

        def marked() -> Value:
            outer = self._f.attachments
            self.move_to(node.origin)
            value = recipe()
            self.name(node, value)
            self._f.attachments = outer
            return value

        return marked
