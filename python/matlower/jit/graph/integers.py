"""What is known of integers: their bounds, and their form as a sum of terms.

This is what removes the checks of `x[t + 1]` in a loop over `range(len(x) - 1)`.
"""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from matlower.builder.types import BOOL, INT64, DType
from matlower.jit.graph.nodes import Node, Op

# No array has more rows than this, and no loop lives to make more trips.
MAX_COUNT = 1 << 48
# Among this few places, choosing keeps a small array in registers.
MAX_CHOICES = 4
_MAX_PROOF_DEPTH = 6


class Linear(NamedTuple):
    """`constant` plus each node times its factor. The nodes are in order of their numbers."""

    constant: int = 0
    terms: tuple[tuple[Node, int], ...] = ()

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        """This form plus `factor` times the other."""
        terms = dict(self.terms)
        for node, own in other.terms:
            terms[node] = terms.get(node, 0) + own * factor
        kept = sorted((t for t in terms.items() if t[1]), key=lambda t: t[0].number)
        return Linear(self.constant + other.constant * factor, tuple(kept))

    def replacing(self, node: Node, form: Linear) -> Linear:
        factor = dict(self.terms).get(node, 0)
        return self.plus(Linear(0, ((node, 1),)), -factor).plus(form, factor)

    def interval(self) -> tuple[int, int]:
        low = high = self.constant
        for node, factor in self.terms:
            ends = [factor * end for end in bounds(node)]
            low, high = low + min(ends), high + max(ends)
        return low, high


def linear(node: Node) -> Linear:
    """An int64 scalar as a sum, which is exact unless it wraps."""
    if node.linear is not None:
        form: Linear = node.linear
        return form
    if node.op is Op.CONSTANT:
        return Linear(int(node.detail))
    return Linear(0, ((node, 1),))


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    if dtype == BOOL:
        return 0, 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def bounds(node: Node) -> tuple[int, int]:
    """The least and the greatest that any element of an integer node can be."""
    return node.bounds or limits(node.dtype)


def infer_bounds(node: Node) -> tuple[int, int] | None:
    """For a new node, from those of its operands."""
    found = _mathematical_bounds(node)
    low, high = limits(node.dtype)
    return found if found and low <= found[0] and found[1] <= high else None


def _mathematical_bounds(node: Node) -> tuple[int, int] | None:
    if node.op is Op.CONSTANT:
        return (int(node.detail.min()), int(node.detail.max())) if node.size else None
    if node.op is Op.SELECT:
        return union(*node.operands[1:])
    if not node.operands or node.operands[0].dtype.kind not in "biu":
        return None
    is_extreme = node.op is Op.REDUCE and node.detail[0] in ("maximum", "minimum")
    if is_extreme or node.op in (Op.VIEW, Op.CAST):
        return bounds(node.operands[0])
    if node.op is not Op.MAP or len(node.operands) != 2:
        return None
    return result_bounds(node.detail, *node.operands)


def result_bounds(name: str, a: Node, b: Node) -> tuple[int, int] | None:
    """Those of a function of two integers, if nothing wraps."""
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if name == "add":
        return a_low + b_low, a_high + b_high
    if name == "subtract":
        return a_low - b_high, a_high - b_low
    if name == "maximum":
        return max(a_low, b_low), max(a_high, b_high)
    if name == "minimum":
        return min(a_low, b_low), min(a_high, b_high)
    if name in ("remainder", "bitwise_and") and b_low >= 0:
        return 0, max(b_high - (name == "remainder"), 0)
    corners = itertools.product((a_low, a_high), (b_low, b_high))
    if name == "multiply":
        ends = [x * y for x, y in corners]
    elif name == "floor_divide" and b_low > 0:
        ends = [x // y for x, y in corners]
    else:
        return None
    return min(ends), max(ends)


def union(*nodes: Node) -> tuple[int, int] | None:
    defined = [bounds(node) for node in nodes if node.op is not Op.UNDEFINED]
    if not defined:
        return None
    return min(low for low, _ in defined), max(high for _, high in defined)


def is_never_negative(form: Linear, depth: int = _MAX_PROOF_DEPTH) -> bool:
    """Whether that can be proved. Only true while the loops of its trips run."""
    if form.interval()[0] >= 0:
        return True
    # The latest node first, since its limits are in terms of earlier ones.
    return depth > 0 and any(
        is_never_negative(form.replacing(node, limit), depth - 1)
        for node, factor in reversed(form.terms)
        for limit in _limits_of(node, is_upper=factor < 0)
    )


def _limits_of(node: Node, *, is_upper: bool) -> list[Linear]:
    """Forms that `node` never passes, from below if `is_upper` and else from above."""
    if node.op is Op.TRIP:
        count = node.detail.count
        if not is_upper or count is None:
            return [] if is_upper else [Linear()]
        # A loop runs only if its count is positive, so max(n, 0) is n.
        if count.op is Op.MAP and count.detail == "maximum":
            count = count.operands[0] if bounds(count.operands[1]) == (0, 0) else count
        return [linear(count).plus(Linear(-1))]
    if node.op is Op.MAP and node.detail == ("minimum" if is_upper else "maximum"):
        return [linear(operand) for operand in node.operands]
    if node.op is Op.MAP and node.detail == "remainder" and is_upper:
        divisor = node.operands[1]
        return [linear(divisor).plus(Linear(-1))] if bounds(divisor)[0] > 0 else []
    return []


def is_at_most(a: Node, b: Node, margin: int = 0) -> bool:
    """Whether `a + margin <= b` can be proved, for integer scalars."""
    if bounds(a)[1] + margin <= bounds(b)[0]:
        return True
    if a.dtype != INT64 or b.dtype != INT64 or a.shape:
        return False
    difference = linear(b).plus(linear(a), -1).plus(Linear(-margin))
    may_wrap = any(n.linear is not None and n.bounds is None for n in (a, b))
    return not may_wrap and is_never_negative(difference)


def possible_values(node: Node) -> list[int] | None:
    """Every value that an int64 scalar can have, if they are few enough to choose among."""
    form = linear(node)
    values = {form.constant}
    for term, factor in form.terms:
        low, high = bounds(term)
        if len(values) * (high - low + 1) > MAX_CHOICES:
            return None
        values = {value + factor * x for value in values for x in range(low, high + 1)}
    return sorted(values)
