"""Makes one shuffle of successive writes that all take from one array.

That is how a strain matrix is filled: `B[0, 0::2] = g[0]`, `B[2, 1::2] = g[0]`, ...
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from matlower.builder import Value
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.lower import moves
from matlower.jit.lower.values import Values, source


def _origin(node: Node) -> Node | None:
    """The array that a small update at a fixed place takes its part from."""
    if node.op is not Op.UPDATE or node.detail.index is not None:
        return None
    origin, _ = source(node.operands[1])
    is_small = max(node.size, origin.size) <= moves.MAX_VIEW_MASK
    # Whole rows are moved as fast as they can be already.
    is_scattered = node.detail.axes()[-1][1] != 1
    return origin if is_small and is_scattered and origin.size > 1 else None


def links(nodes: Iterable[Node]) -> set[Node]:
    """The updates that another goes on from, with the same origin."""
    return {
        node.operands[0]
        for node in nodes
        if (origin := _origin(node)) and origin is _origin(node.operands[0])
    }


def value_of(values: Values, node: Node) -> Value | None:
    """That of an update with those before it, or None if it cannot end a chain."""
    origin = _origin(node)
    if origin is None:
        return None
    own = np.full(node.shape, -1, np.int32)
    while True:
        earlier = np.full(node.shape, -1, np.int32)
        earlier.put(node.detail.lanes(), source(node.operands[1])[1].lanes())
        own, node = np.where(own < 0, earlier, own), node.operands[0]
        if _origin(node) is not origin or not values.is_deferred(node):
            return moves.blend(values[node], own, values[origin])
