"""Where Python rounds less than float64 arithmetic does: large integers, and `sum()`."""

from __future__ import annotations

import sys
from typing import Any

from matlower.builder.types import FLOAT64, INT64
from matlower.jit.graph import integers
from matlower.jit.graph.nodes import Node
from matlower.jit.numpy.conversion import node_of
from matlower.jit.trace.context import current
from matlower.jit.trace.values import number, python_type

_MAX_EXACT = 1 << 53
_LOW_BITS = (1 << 11) - 1


def may_round(item: Any) -> bool:
    """Whether this is an integer that a float may be unable to hold."""
    if python_type(item) is not int:
        return False
    low, high = (item, item) if type(item) is int else integers.bounds(node_of(item))
    return max(-low, high) > _MAX_EXACT


def _split(item: Any) -> tuple[Node, Node]:
    """A number as the nearest float, and what that leaves over."""
    graph, rounded = current().graph, node_of(item, FLOAT64)
    if not may_round(item):
        return rounded, graph.constant(0.0)
    if type(item) is int:
        return rounded, graph.constant(float(item - int(float(item))))
    high, low = (
        graph.cast(
            graph.map("bitwise_and", node_of(item), graph.constant(mask, INT64)),
            FLOAT64,
        )
        for mask in (~_LOW_BITS, _LOW_BITS)
    )
    return rounded, graph.map("add", graph.map("subtract", high, rounded), low)


def comparison(name: str, a: Any, b: Any) -> Node:
    """Of an integer with a float. What rounding left over breaks a tie."""
    graph, ((x, x_rest), (y, y_rest)) = current().graph, map(_split, (a, b))
    return graph.select(
        graph.compare("equal", x, y),
        graph.compare(name, x_rest, y_rest),
        graph.compare(name, x, y),
    )


def quotient(a: Any, b: Any) -> Node:
    """Of two integers. It is corrected by its remainder, as if neither had been rounded."""
    graph, ((x, x_rest), (y, y_rest)) = current().graph, map(_split, (a, b))
    first = graph.map("divide", x, y)
    negated = graph.map("negative", first)
    remainder = graph.map(
        "add",
        graph.map("fma", negated, y, x),
        graph.map("fma", negated, y_rest, x_rest),
    )
    better = graph.map("add", first, graph.map("divide", remainder, y))
    are_exact = graph.map(
        "logical_and", *(graph.compare("equal", rest, 0) for rest in (x_rest, y_rest))
    )
    return graph.select(are_exact, first, better)


def add_to_sum(total: Any, lost: Any, member: Any) -> tuple[Any, Any]:
    """One step of `sum()`, which since Python 3.12 keeps what its floats lose to rounding."""
    kind = python_type(member)
    if sys.version_info < (3, 12) or python_type(total) is not float or kind is None:
        return with_lost(total, lost) + member, 0.0
    new = total + member
    if kind is not float and sys.version_info < (3, 14):
        return new, lost
    added = new - total
    return new, lost + ((total - (new - added)) + (member - added))


def product_error(a: Any, b: Any) -> Any:
    """What `a * b` loses to rounding, where one is Python's float and the other its number."""
    graph, x, y = current().graph, node_of(a, FLOAT64), node_of(b, FLOAT64)
    return number(graph.map("fma", x, y, graph.map("negative", node_of(a * b))))


def with_lost(total: Any, lost: Any) -> Any:
    """The end of such a sum. One that has met an infinity has no correction."""
    if python_type(total) is not float or (type(lost) is float and lost == 0):
        return total
    graph, corrected = current().graph, node_of(total + lost)
    is_finite = graph.compare("equal", node_of(lost - lost), 0)
    return number(graph.select(is_finite, corrected, node_of(total)))
