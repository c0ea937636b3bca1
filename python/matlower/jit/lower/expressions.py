"""Emits each pure node, at the place that the schedule has given it."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection

import numpy as np

from matlower.builder import Function, Value
from matlower.builder.types import working_type
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.lower import along_axes, indexing, moves, update_chains
from matlower.jit.lower.casts import cast
from matlower.jit.lower.functions import FUNCTIONS
from matlower.jit.lower.values import Values


class Expressions:
    """`read_input(node)` gives the value of an INPUT or a LENGTH."""

    def __init__(
        self, values: Values, live: Collection[Node], read_input: Callable[[Node], None]
    ) -> None:
        self._values = values
        self._read_input = read_input
        self._links = update_chains.links(live)
        self._fields: dict[Node, list[Node]] = collections.defaultdict(list)
        for node in sorted(
            (n for n in live if n.op is Op.FIELD), key=lambda n: n.number
        ):
            self._fields[node.operands[0]].append(node)

    def emit(self, node: Node) -> None:
        values, f, op = self._values, self._values.f, node.op
        values.move_to(node.origin)
        if op in (Op.INPUT, Op.LENGTH):
            self._read_input(node)
        elif op is Op.CONSTANT:
            values.defer(node, lambda: moves.constant(f, node.detail))
        elif op is Op.VIEW and len(node.operands) == 1:
            if node.operands[0].op is Op.VIEW:
                values[
                    node.operands[0]
                ]  # So that a long chain needs no deep recursion.
            values.defer(
                node, lambda: moves.view(f, values[node.operands[0]], node.detail)
            )
        elif node in self._links:
            values.defer(node, lambda: self._compute(node))
        elif op is Op.LINALG:
            for field, value in along_axes.linalg(
                values, node, self._fields[node]
            ).items():
                values[field] = value
        elif op is not Op.FIELD:
            values[node] = self._compute(node)

    def _compute(self, node: Node) -> Value:
        values, f, op = self._values, self._values.f, node.op
        if op is Op.UNDEFINED:
            return f.poison(moves.type_of(node.dtype, node.shape))
        if op is Op.VIEW:
            return indexing.view(values, node.operands[0], node.detail)
        if op is Op.UPDATE and len(node.operands) == 3:
            return indexing.update(
                values, node.operands[0], node.detail, node.operands[1]
            )
        if (chained := update_chains.value_of(values, node)) is not None:
            return chained
        if op is Op.MATMUL:
            return along_axes.matmul(values, node)
        if op is Op.EINSUM:
            return along_axes.einsum(values, node)
        if op is Op.REDUCE:
            return along_axes.reduce(values, node)
        if op is Op.SCAN:
            return along_axes.scan(
                values, node, lambda a, b: _apply(f, node, node.detail[0], a, b)
            )
        first, *rest = (values[operand] for operand in node.operands)
        if op is Op.MAP:
            return _apply(f, node, node.detail, first, *rest)
        if op is Op.SELECT:
            return _select(f, first, *rest)
        if op is Op.CAST:
            return cast(f, first, node.dtype)
        if op is Op.BITCAST:
            return first.bitcast(node.dtype)  # type: ignore[no-any-return]
        if op is Op.UPDATE:
            return moves.update(f, first, node.shape, node.detail, rest[0])
        result: Value = first.astype(moves.stored_type(node.dtype))
        for lane, element in zip(node.detail, rest, strict=True):
            result = result.insert(
                divmod(lane, result.shape[0])[::-1], element.astype(result.dtype)
            )
        return result.astype(node.dtype)


def _apply(f: Function, node: Node, name: str, *operands: Value) -> Value:
    widened = [cast(f, operand, working_type(operand.dtype)) for operand in operands]
    with f.fast_math(*["fast"] * (node.math == "fast")):
        return cast(f, FUNCTIONS[name](f, *widened), node.dtype)


def _select(f: Function, condition: Value, a: Value, b: Value) -> Value:
    if working_type(a.dtype) == a.dtype:
        return f.select(condition, a, b)
    # As floats, LLVM would widen these and round them back with a library call.
    return f.select(condition, a.bitcast(np.uint16), b.bitcast(np.uint16)).bitcast(
        a.dtype
    )
