"""A rough guess at how long an item takes.

It decides whether a call lets go of the GIL, how many threads share a stack, and
how often a loop listens for Ctrl-C. Nothing about the generated kernels rests on it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from matlower.builder.types import FLOAT64
from matlower.jit.graph.functions import LIGHT
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.nodes import Compound, Define, Loop, Node, Op, Region, Store
from matlower.jit.graph.schedule import Schedule, is_uniform

_BYTES_PER_NANOSECOND = 40
_COMPUTED_BYTES_PER_NANOSECOND = 128
_PRODUCT_BYTES_PER_NANOSECOND = 200
_FUNCTION_NANOSECONDS = 4
# For each n^3, and for the chain of each column.
_LINALG_NANOSECONDS = {"eigh": (0.8, 50), "svd": (1.5, 80), "expm": (1, 20)}
_OTHER_LINALG_NANOSECONDS = 0.1, 4
_UNKNOWN_TRIPS = 32


def nanoseconds_of(node: Node) -> float:
    size = node.size * node.dtype.itemsize
    if node.op in (Op.CONSTANT, Op.UNDEFINED, Op.LENGTH, Op.FIELD, Op.TRIP, Op.PHI):
        return 0
    if node.op in (Op.INPUT, Op.LOAD):
        return size / _BYTES_PER_NANOSECOND
    if node.op is Op.MATMUL:
        return size * node.operands[0].shape[-1] / _PRODUCT_BYTES_PER_NANOSECOND
    if node.op is Op.LINALG:
        cubic, chain = _LINALG_NANOSECONDS.get(
            node.detail[0], _OTHER_LINALG_NANOSECONDS
        )
        n = max(node.operands[0].shape[-2:])
        return node.size * (cubic * n**3 + chain * n)
    if node.op is Op.MAP and node.detail not in LIGHT and node.dtype.kind == "f":
        return node.size * _FUNCTION_NANOSECONDS
    if node.op in (Op.REDUCE, Op.UPDATE):
        size = node.operands[node.op is Op.UPDATE].size * node.dtype.itemsize
    return size / _COMPUTED_BYTES_PER_NANOSECOND


class Estimate:
    """`nanoseconds` is a float64 node that a call can compute before any item."""

    def __init__(self, graph: Graph, schedule: Schedule) -> None:
        self._graph = graph
        self._schedule = schedule
        # One trip of each loop, taking run-time counts as moderate ones.
        self.trip_nanoseconds: dict[Loop, float] = {}
        written = sum(
            r.source.size * r.source.dtype.itemsize
            for r in schedule.results
            if isinstance(r.source, Node)
        )
        terms = self._terms(graph.body)
        terms[()] += 1 + written / _BYTES_PER_NANOSECOND
        self.nanoseconds = graph.constant(terms.pop(()), FLOAT64)
        for counts, factor in terms.items():
            term = graph.constant(factor, FLOAT64)
            for count in counts:
                term = graph.map("multiply", term, graph.cast(count, FLOAT64))
            self.nanoseconds = graph.map("add", self.nanoseconds, term)

    def _terms(self, region: Region) -> dict[tuple[Node, ...], float]:
        """The region's time, as factors of products of run-time counts."""
        terms: dict[tuple[Node, ...], float] = {(): 0.0}
        for statement in filter(self._schedule.is_live, region.statements):
            terms[()] += _total(self._schedule.before.get(statement, ()))
            if isinstance(statement, Define) and statement.node is not None:
                terms[()] += nanoseconds_of(statement.node)
            elif isinstance(statement, Store):
                stored = statement.value.size * statement.value.dtype.itemsize
                terms[()] += stored / _BYTES_PER_NANOSECOND
            elif isinstance(statement, Compound):
                inner = self._terms(statement.body)
                if isinstance(statement, Loop):
                    inner = self._repeated(statement, inner)
                for counts, factor in inner.items():
                    terms[counts] = terms.get(counts, 0) + factor
        return terms

    def _repeated(
        self, loop: Loop, trip: dict[tuple[Node, ...], float]
    ) -> dict[tuple[Node, ...], float]:
        trip[()] += 1
        self.trip_nanoseconds[loop] = sum(
            factor * math.pow(1000, len(counts)) for counts, factor in trip.items()
        )
        count = loop.count
        if count is not None and count.op is not Op.CONSTANT and is_uniform(count):
            return {(*counts, count): factor for counts, factor in trip.items()}
        is_fixed = count is not None and count.op is Op.CONSTANT
        trips = int(count.detail) if count is not None and is_fixed else _UNKNOWN_TRIPS
        return {counts: factor * trips for counts, factor in trip.items()}


def _total(nodes: Iterable[Node]) -> float:
    return sum(map(nanoseconds_of, nodes))
