"""Simplifies functions of scalar integers and conditions, which make up indices and checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from matlower.builder.types import BOOL, INT64, DType
from matlower.jit.graph.integers import Linear, is_at_most, linear
from matlower.jit.graph.nodes import Node, Op

_MAX_LINEAR_TERMS = 4
# The function of two conditions that this value of one of them settles.
JOINS = {True: "logical_or", False: "logical_and"}
# Each comparison, as `a + margin <= b` with its operands in this order.
_ORDERINGS = {
    "less": (1, 1),
    "less_equal": (1, 0),
    "greater": (-1, 1),
    "greater_equal": (-1, 0),
}


class _Maker(Protocol):
    def constant(self, data: Any) -> Node: ...

    def from_linear(self, form: Linear) -> Node: ...


def simplified(
    graph: _Maker, name: str, dtype: DType, operands: Sequence[Node]
) -> Node | None:
    """A simpler node with the function's value, if there is one."""
    a, b = operands[0], operands[-1]
    if a.dtype == BOOL:
        return _of_conditions(name, a, b)
    if name in (*_ORDERINGS, "equal", "not_equal"):
        verdict = _verdict(name, a, b)
        return None if verdict is None else graph.constant(verdict)
    if name in ("maximum", "minimum"):
        for low, high in ((a, b), (b, a)):
            if is_at_most(low, high):
                return high if name == "maximum" else low
        return None
    if name == "floor_divide" and b.op is Op.CONSTANT and b.detail == 1:
        return a
    form = _linear_result(name, linear(a), linear(b)) if dtype == INT64 else None
    if form is None or len(form.terms) > _MAX_LINEAR_TERMS:
        return None
    numbers = form.constant, *(factor for _, factor in form.terms)
    return graph.from_linear(form) if max(map(abs, numbers)) < 2**62 else None


def _of_conditions(name: str, a: Node, b: Node) -> Node | None:
    if name == "logical_not" and a.op is Op.MAP and a.detail == name:
        return a.operands[0]
    if name not in JOINS.values():
        return None
    if a is b:
        return a
    for fixed, other in ((a, b), (b, a)):
        if fixed.op is Op.CONSTANT:
            return fixed if JOINS[bool(fixed.detail)] == name else other
    return None


def _verdict(name: str, a: Node, b: Node) -> bool | None:
    """The result of a comparison, if the bounds of its operands settle it."""
    if name in _ORDERINGS:
        order, margin = _ORDERINGS[name]
        low, high = (a, b)[::order]
        if is_at_most(low, high, margin):
            return True
        return False if is_at_most(high, low, 1 - margin) else None
    differ = is_at_most(a, b, 1) or is_at_most(b, a, 1)
    return differ == (name != "equal") if differ or a is b else None


def _linear_result(name: str, a: Linear, b: Linear) -> Linear | None:
    if name in ("add", "subtract"):
        return a.plus(b, 1 if name == "add" else -1)
    if name == "negative":
        return Linear().plus(a, -1)
    if name == "multiply" and not (a.terms and b.terms):
        return Linear().plus(a, b.constant) if a.terms else Linear().plus(b, a.constant)
    return None
