"""What rewritten functions call, by the name `syntax.RUNTIME`."""

from __future__ import annotations

import builtins
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NoReturn

from matlower.jit.flow import loops, paths
from matlower.jit.flow.handlers import attempt, within
from matlower.jit.flow.lists import TracedList
from matlower.jit.flow.paths import Label, Leave, pushed, scope, truth
from matlower.jit.graph.nodes import Op
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import UNBOUND, TracedEither, TracedText, text
from matlower.jit.trace.values import (
    HANDLERS,
    Traced,
    TracedBool,
    nodes_of,
    number,
    traced_in,
)

__all__ = ["TracedList", "attempt", "text", "within"]

AssertionError = builtins.AssertionError  # noqa: A001
_Thunk = Callable[[], Any]


def _label(role: str) -> Label:
    labels = (scope for scope in reversed(current().scopes) if isinstance(scope, Label))
    return next(label for label in labels if label.role == role)


def _scope(role: str, run: _Thunk) -> Any:
    label = Label()
    label.role = role
    return scope(label, run)


def run(body: _Thunk, arguments: tuple[Any, ...]) -> Any:
    """The arguments and free variables stay roots of the state: the caller may hold them."""
    trace, free = current(), sys._getframe(1).f_code.co_freevars
    cells = zip(body.__code__.co_freevars, body.__closure__ or ())
    with pushed(
        trace.frames, (*arguments, *(cell for name, cell in cells if name in free))
    ):
        label = Label()  # The function's own variables end with it.
        label.role = "return"
        with pushed(trace.frames, (body,)):
            return scope(label, body)


def leave(value: Any) -> NoReturn:
    raise Leave(_label("return"), value)


def break_loop() -> NoReturn:
    raise Leave(_label("break"))


def continue_loop() -> NoReturn:
    raise Leave(_label("continue"))


def _nothing() -> None:
    pass


def _loop(run_trips: _Thunk, orelse: _Thunk | None) -> None:
    label = Label()
    label.role = "break"

    def run_all() -> None:
        run_trips()
        label.role = ""  # A `break` in the `else` belongs to the loop around this one.
        (orelse or _nothing)()

    scope(label, run_all)


def for_loop(
    site: Any, iterable: Any, body: Callable[[Any], Any], orelse: _Thunk | None
) -> None:
    if isinstance(iterable, TracedEither):
        iterable.each(lambda case: for_loop(site, case, body, orelse))
        return

    def trip(item: Any) -> None:
        _scope("continue", lambda: body(item) and None)

    with pushed(current().frames, (body,)):
        _loop(lambda: loops.run_for(site, iterable, trip), orelse)


def while_loop(
    site: str, condition: _Thunk, body: _Thunk, orelse: _Thunk | None
) -> None:
    _loop(
        lambda: loops.run_while(
            site, lambda: truth(condition()), lambda: _scope("continue", body)
        ),
        orelse,
    )


def choose(arms: Sequence[tuple[_Thunk, _Thunk]], otherwise: _Thunk | None) -> None:
    tests = [
        (lambda condition=condition: truth(condition()), then)
        for condition, then in arms
    ]
    paths.choose(tests, otherwise or _nothing, roots=_fewest(arms))


def _fewest(arms: Sequence[tuple[Any, Any]]) -> list[Any]:
    """The arms share their variables, so a few of a long chain lead to all of those."""
    owners = {
        id(held): part
        for arm in arms
        for part in arm
        for held in (
            part.__closure__ or () if isinstance(part, FunctionType) else [part]
        )
    }
    return list(dict.fromkeys(owners.values()))


def match(subject: Any, arms: Sequence[tuple[Callable[[Any], Any], _Thunk]]) -> None:
    if isinstance(subject, TracedEither):
        subject.each(lambda case: match(case, arms))
    else:
        choose(
            [(functools.partial(trial, subject), then) for trial, then in arms], None
        )


def test(value: Any) -> Any:
    """`bool(value)`, for the runtime's own use."""
    if type(value) is bool:
        return value
    node = truth(value)
    return bool(node.detail) if node.op is Op.CONSTANT else TracedBool(node)


def negate(value: Any) -> Any:
    return number(current().graph.negation(truth(value)))


def pick(condition: Any, then: _Thunk, otherwise: _Thunk) -> Any:
    return paths.branch(truth(condition), then, otherwise)


def both(value: Any, *rest: _Thunk) -> Any:
    return _short_circuit(False, value, rest)


def either(value: Any, *rest: _Thunk) -> Any:
    return _short_circuit(True, value, rest)


def _short_circuit(settling: bool, value: Any, rest: Sequence[_Thunk]) -> Any:
    """The first value with this truth, or else the last."""
    graph, latest = current().graph, [value]

    def is_settled(operand: _Thunk | None) -> Any:
        latest[0] = value if operand is None else operand()
        return truth(latest[0]) if settling else graph.negation(truth(latest[0]))

    def settled() -> Any:
        return settling if isinstance(latest[0], TracedBool) else load(latest[0])

    with pushed(current().frames, tuple(rest)):
        return paths.choose(
            [(functools.partial(is_settled, o), settled) for o in (None, *rest[:-1])],
            rest[-1],
        )


def compare(left: Any, *links: tuple[str, _Thunk]) -> Any:
    (name, right), *rest = links
    middle = right()
    result = _COMPARISONS[name](left, middle)
    return both(result, lambda: compare(middle, *rest)) if rest else result


def _is(a: Any, b: Any) -> Any:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, TracedEither):
            return paths.distribute(one, functools.partial(_is, other), is_pure=True)
    if a is b or not (isinstance(a, Traced) or isinstance(b, Traced)):
        return a is b
    return HANDLERS[operator.is_](a, b)


def contains(item: Any, container: Any) -> Any:
    return HANDLERS[operator.contains](container, item)


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Is": _is,
    "IsNot": lambda a, b: negate(_is(a, b)),
    "In": contains,
    "NotIn": lambda item, container: negate(contains(item, container)),
}


def load(value: Any) -> Any:
    """A variable's value, less the cases that this path has ruled out."""
    if not isinstance(value, TracedEither):
        return value
    cases = value.cases()
    for condition, case in cases:
        if case is UNBOUND:
            paths.check(
                condition, UnboundLocalError, "a variable is read where it has no value"
            )
    cases = [case for case in cases if case[1] is not UNBOUND]
    if len(cases) == 1:
        return cases[0][1]
    return value if len(cases) == len(value.all_cases()) else TracedEither(cases)


def assign(variable: _Thunk, value: Any) -> Any:
    if not variable.__closure__:
        refuse(
            "the function changes a global, which would happen only when it is compiled"
        )
    variable.__closure__[0].cell_contents = value
    return value


def collect(produce: Callable[[Callable[[Any], None]], Any]) -> Any:
    items = TracedList()
    with pushed(current().frames, (items,)):
        produce(lambda item: items.append(item))
    return items


def modulo(left: Any, right: Any) -> Any:
    if type(left) is not str:
        return left % right
    values = tuple(right.values()) if type(right) is dict else right
    if all(value.is_known for value in traced_in(values)):
        return left % right
    return TracedText(left, nodes_of(values))


def callee(function: Any) -> Any:
    """What is called in place of a class or a method that would need real values."""
    return HANDLERS[callable](function)


def indexable(container: Any) -> Any:
    """Lets a list or a tuple take an index that is not known."""
    return HANDLERS[list](container)


def fold(function: Any) -> Any:
    """`sum`, `any` or the like, for a function that gives the items to its argument."""
    return HANDLERS[functools.reduce](function)
