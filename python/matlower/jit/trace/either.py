"""Values whose very type depends on the data, such as `max(x, 0)`, and unknown text."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from matlower.jit.graph.nodes import Node
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.storage import Conflict
from matlower.jit.trace.values import HANDLERS, NOT_KNOWN, OPERATORS, Traced

# The content of a variable that has no value.
UNBOUND = object()


class TracedEither(Traced):
    """One of several values that can't be merged, each with its condition.

    Whatever is done with it is done with each of them, in a branch of its own.
    Most results, such as a sum with an array, are then alike again.
    """

    __slots__ = ("_cases",)

    def __init__(self, cases: list[tuple[Node, Any]]) -> None:
        object.__setattr__(self, "_cases", cases)

    _cases: list[tuple[Node, Any]]

    def all_cases(self) -> list[tuple[Node, Any]]:
        return self._cases

    def cases(self) -> list[tuple[Node, Any]]:
        """Those that are possible on the path that is being traced."""
        decided = [(current().decide(case[0]), case) for case in self._cases]
        certain = [case for verdict, case in decided if verdict]
        return (
            certain
            or [case for verdict, case in decided if verdict is None]
            or self._cases[:1]
        )

    def each(self, function: Callable[[Any], Any]) -> Any:
        return HANDLERS[TracedEither](self, function)

    def nodes(self) -> tuple[Node, ...]:
        return tuple(condition for condition, _ in self._cases)

    def truth(self) -> Node:
        node: Node = HANDLERS[operator.truth](self)
        return node

    def require_known(self, problem: str) -> Any:
        value = self.each(
            lambda case: (
                case.require_known(problem) if isinstance(case, Traced) else case
            )
        )
        if isinstance(value, Traced):
            refuse(problem, *self.nodes())
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "as_traced":
            raise AttributeError(name)
        return self.each(lambda case: getattr(case, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self.each(lambda case: setattr(case, name, value))

    def __getitem__(self, key: Any) -> Any:
        return self.each(lambda case: case[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.each(lambda case: operator.setitem(case, key, value))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.each(lambda case: case(*args, **kwargs))

    def __len__(self) -> int:
        return operator.index(self.each(len))

    def __iter__(self) -> Iterator[Any]:
        items = self.each(tuple)
        if isinstance(items, TracedEither):
            refuse(f"the number of these items {NOT_KNOWN}", *self.nodes())
        return iter(items)

    def __index__(self) -> int:
        return operator.index(self.require_known(f"this integer {NOT_KNOWN}"))

    def __hash__(self) -> int:
        return hash(
            self.require_known(f"a key must be constant, but this one {NOT_KNOWN}")
        )

    def __round__(self, digits: Any = None) -> Any:
        return self.each(lambda case: round(case, digits))

    def __copy__(self) -> Any:
        return self.each(copy.copy)

    def __deepcopy__(self, _: object) -> Any:
        return self.each(copy.deepcopy)


def _define_in_place(name: str) -> None:
    apply = getattr(operator, f"i{name}")
    setattr(
        TracedEither,
        f"__i{name}__",
        lambda self, other: self.each(lambda case: apply(case, other)),
    )


for _name in OPERATORS.keys() - {"divmod"}:
    _define_in_place(_name)


class Unusable(TracedEither):
    """What a variable holds after paths that could not be merged."""

    __slots__ = ("conflict",)
    conflict: Conflict

    def __init__(self, conflict: Conflict) -> None:
        super().__init__([])
        object.__setattr__(self, "conflict", conflict)

    def cases(self) -> NoReturn:
        self.conflict.refuse()


class MaybeUnbound(TracedEither):
    """A variable that only some paths have set.

    Most are never read again, so they are merged only once one has been.
    """

    __slots__ = ("key",)
    key: Any

    def __init__(self, key: Any) -> None:
        super().__init__([])
        object.__setattr__(self, "key", key)

    def cases(self) -> NoReturn:
        trace = current()
        trace.choices.maybe_unbound.add(self.key)
        trace.restart()


class TracedText(Traced):
    """A string with unknown values in it. It can only become an exception's message."""

    __slots__ = ("_nodes", "text")

    def __init__(self, text: str, nodes: list[Node]) -> None:
        self.text = text
        self._nodes = tuple(nodes)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return str

    def nodes(self) -> tuple[Node, ...]:
        return self._nodes

    def _refuse(self, *_: object) -> NoReturn:
        refuse(f"this text has a value in it that {NOT_KNOWN}", *self._nodes)

    def _text(self, _: Callable[[Any], str]) -> str:
        unknown = current().unknown_in_text
        if unknown is None:
            self._refuse()
        unknown += self._nodes
        return self.text

    def __add__(self, other: Any) -> Any:
        return text(lambda: f"{self}{other}")

    def __radd__(self, other: Any) -> Any:
        return text(lambda: f"{other}{self}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(str, name):
            raise AttributeError(f"'str' object has no attribute {name!r}")
        self._refuse()

    truth = __hash__ = __eq__ = __ne__ = __len__ = __getitem__ = __contains__ = _refuse


def text(make: Callable[[], Any]) -> Any:
    """The string that `make` gives, in which it may format unknown values."""
    trace = current()
    outer = trace.unknown_in_text
    unknown: list[Node] = []
    trace.unknown_in_text = unknown
    try:
        made = make()
    finally:
        trace.unknown_in_text = outer
    return TracedText(made, unknown) if unknown and type(made) is str else made
