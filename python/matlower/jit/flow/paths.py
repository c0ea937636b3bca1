"""Branches: tracing each path in turn, and joining those that meet again."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from matlower.jit.flow.block_join import BlockJoin
from matlower.jit.flow.lists import GrowingList
from matlower.jit.flow.merge import Merger
from matlower.jit.flow.merge_storages import Edge
from matlower.jit.flow.snapshot import Snapshot
from matlower.jit.graph.integers import Linear
from matlower.jit.graph.nodes import Check, Fail, If, Jump, Loop, Node, Statement
from matlower.jit.trace.context import Refusal, Signal, current, here, is_users, refuse
from matlower.jit.trace.either import TracedEither
from matlower.jit.trace.errors import as_refusal, explained
from matlower.jit.trace.values import Traced, TracedBool, handles

_MAX_RECURSION_DEPTH = 16
_MAX_RECURSIVE_BRANCHES = 200


class Label:
    """A place that paths jump forward to. `is_pure` if they change no Python object."""

    def __init__(self, *, is_pure: bool = False) -> None:
        trace = current()
        self.edges: list[Edge] = []
        self.since = trace.graph.now()
        self.roots = [] if is_pure else list(trace.frames)
        # The condition of its first edge, if that skips a loop that the second leaves.
        self.skips: Node | None = None
        self.role = ""  # "return", "break" or "continue", if one of those goes here.

    def add_edge(self, value: Any, after_last_trip: Loop | None = None) -> None:
        graph = current().graph
        state = Snapshot([*self.roots, value])
        self.edges.append(
            Edge(graph.region, state, value, graph.add(Jump()), after_last_trip)
        )


class Catcher:
    """A `try` or a `with`, which has code to run for the paths that leave it."""

    def __init__(self, *, catches_jumps: bool) -> None:
        self.catches_jumps = catches_jumps
        self._opening = Label()
        # By where the paths were going: a Label, or an exception.
        self.labels: dict[Any, Label] = {}

    def label_for(self, destination: Label | BaseException) -> Label:
        """Errors of ours with one type share a path, and so one trace of the handler."""
        if type(destination).__module__ == "matlower.errors":
            alike = (known for known in self.labels if type(known) is type(destination))
            destination = next(alike, destination)
        if destination not in self.labels:
            label = self.labels[destination] = Label()
            label.since, label.roots = self._opening.since, self._opening.roots
        return self.labels[destination]


class Leave(Signal):
    """The present path jumps to a label: a `return`, a `break` or a `continue`."""

    def __init__(self, label: Label, value: Any = None) -> None:
        self.label, self.value = label, value


class Unreachable(Signal):
    """Every path has gone elsewhere, so the code that follows never runs."""


@contextlib.contextmanager
def pushed(stack: list[Any], item: Any) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:
        stack.pop()


def is_conditional() -> bool:
    """Whether the data decide if, or how often, the code that is traced now runs."""
    trace = current()
    labels = (
        s
        for scope in trace.scopes
        for s in (scope.labels.values() if isinstance(scope, Catcher) else [scope])
    )
    return trace.graph.region is not trace.graph.body or any(
        label.edges for label in labels
    )


def is_inside_handler() -> bool:
    return any(isinstance(scope, Catcher) for scope in current().scopes)


def send(destination: Label | BaseException, value: Any = None) -> None:
    """Ends the present path with a jump, or with an exception."""
    trace = current()
    for scope in reversed(trace.scopes):
        if scope is destination and isinstance(scope, Label):
            scope.add_edge(value)
            return
        if isinstance(scope, Catcher) and (
            scope.catches_jumps or not isinstance(destination, Label)
        ):
            scope.label_for(destination).add_edge(value)
            return
    assert isinstance(destination, BaseException)
    _refuse_unseen_handlers()
    # A traceback would keep the path's arrays alive, and in the way of later merges.
    is_last = trace.graph.region is trace.graph.body
    trace.graph.add(Fail(destination if is_last else destination.with_traceback(None)))


def finish_path(label: Label | None, run: Callable[[], Any]) -> None:
    """Traces a path to its end, wherever that goes. If `run` returns, it goes to `label`."""
    trace = current()
    try:
        try:
            value = run()
            if trace.signal is not None:
                raise trace.signal
            if label is not None:
                send(label, value)
        except Leave as leave:
            send(leave.label, leave.value)
        except Unreachable:
            pass
        except Exception as error:
            if (refusal := trace.signal or as_refusal(error)) is not None:
                raise refusal from None
            send(explained(error))
    except Refusal as refusal:
        if not isinstance(trace.signal, Refusal | None):
            raise trace.signal from None
        trace.signal = None
        trace.refusals.append(refusal.with_traceback(None))
        trace.graph.add(Fail(refusal.kind(refusal.message)))


def scope(label: Label, run: Callable[[], Any]) -> Any:
    """Runs code that may jump to `label`, which is at its end."""
    trace = current()
    with pushed(trace.scopes, label):
        try:
            value = run()
        except BaseException as signal:
            if not label.edges:
                if isinstance(signal, Leave) and signal.label is label:
                    return signal.value
                raise
            finish_path(label, functools.partial(_raise, signal))
        else:
            if not label.edges:
                return value
            finish_path(label, lambda: value)
    return join(label)


def _raise(error: BaseException) -> NoReturn:
    raise error


def side(
    condition: Node, run: Callable[[], Any], label: Label | None, roots: list[Any]
) -> None:
    """Traces what happens if the condition holds, and goes on as if it did not."""
    trace = current()
    before, statement = Snapshot(roots), trace.graph.add(If(condition))
    with trace.graph.inside(statement):
        marker = Statement()
        marker.region = statement.body
        trace.learn(condition, True, marker)
        finish_path(label, run)
    trace.learn(condition, False, statement)
    if (changed := before.unrestorable()) is not None:
        refuse(
            f"a {type(changed).__name__} cannot be changed under a condition on the data",
            condition,
        )
    before.restore()


def choose(
    arms: Sequence[tuple[Callable[[], Node], Callable[[], Any]]],
    otherwise: Callable[[], Any],
    *,
    is_pure: bool = False,
    roots: Sequence[Any] | None = None,
) -> Any:
    """The value of the first arm whose test holds: an `if` with its `elif`s.

    `roots` leads to all the state that the arms can reach, if fewer objects than they do.
    """
    trace = current()
    for position, (test, then) in enumerate(arms):
        condition = test()
        verdict = trace.decide(condition)
        if verdict is None:
            arms = arms[position:]
            break
        if verdict:
            return then()
    else:
        return otherwise()

    _limit_recursion()

    def run() -> Any:
        for number, (test, then) in enumerate(arms):
            holds = test() if number else condition
            verdict = trace.decide(holds)
            if verdict:
                return then()
            if verdict is None:
                side(holds, then, label, label.roots)
        return otherwise()

    roots = [part for arm in arms for part in arm] if roots is None else roots
    with pushed(trace.frames, (*roots, otherwise)):
        label = Label(is_pure=is_pure and not is_inside_handler())
        return scope(label, run)


def _limit_recursion() -> None:
    """A recursion whose end depends on the data is unrolled only so far."""
    trace, frames = current(), traceback.walk_stack(sys._getframe())
    codes = [frame.f_code for frame, _ in frames if is_users(frame)]
    depth = sum(code is codes[0] for code in codes)
    trace.recursive_branches += depth > 1
    if depth > _MAX_RECURSION_DEPTH or (
        depth > 1 and trace.recursive_branches > _MAX_RECURSIVE_BRANCHES
    ):
        refuse(
            "this recursion's end depends on the data, and it goes too deep: write it as a loop"
        )


def branch(
    condition: Node,
    then: Callable[[], Any],
    otherwise: Callable[[], Any],
    *,
    is_pure: bool = False,
) -> Any:
    return choose([(lambda: condition, then)], otherwise, is_pure=is_pure)


def check(
    failed: Node, error: type[Exception], message: str, margins: tuple[Linear, ...] = ()
) -> None:
    """Raises the error on the paths where the condition holds."""
    trace = current()
    verdict = trace.decide(failed)
    if verdict is False:
        return
    raised = error(message + here())
    if verdict or is_inside_handler():
        branch(failed, functools.partial(_raise, raised), lambda: None)
        return
    _refuse_unseen_handlers(failed)
    trace.learn(failed, False, trace.graph.add(Check(failed, raised, margins)))


def _refuse_unseen_handlers(*nodes: Node) -> None:
    unseen = current().unseen_handlers
    if unseen and any(
        frame.f_code in unseen for frame, _ in traceback.walk_stack(sys._getframe())
    ):
        refuse(
            "this may raise inside a `try` or a `with` that cannot be compiled, because it is in a generator or its source is not available: the handler would be ignored",
            *nodes,
        )


@handles(operator.truth)
def truth(value: Any) -> Node:
    """What `if` makes of any object."""
    graph = current().graph
    if isinstance(value, TracedEither):
        return truth(
            distribute(value, lambda case: TracedBool(truth(case)), is_pure=True)
        )
    if isinstance(value, Traced):
        return value.truth()
    if isinstance(value, GrowingList):
        return graph.compare("greater", value.length, 0)
    special = getattr(type(value), "__bool__", None)
    if isinstance(special, type(truth)):  # A user's own may give a traced answer.
        return truth(special(value))
    return graph.constant(bool(value))


@handles(TracedEither)
def distribute(
    either: TracedEither, function: Callable[[Any], Any], *, is_pure: bool = False
) -> Any:
    *cases, (_, last) = either.cases()
    arms = [
        (lambda test=test: test, functools.partial(function, case))
        for test, case in cases
    ]
    with pushed(current().frames, (either,)):
        return choose(arms, functools.partial(function, last), is_pure=is_pure)


def join(label: Label) -> Any:
    """Goes on at the label, once every path to it has ended. Returns their value."""
    edges, label.edges = label.edges, []
    if not edges:
        raise Unreachable
    meeting = BlockJoin(edges, label.since, label.skips)
    try:
        return Merger(edges, meeting).run(label.roots)
    finally:
        meeting.finish()
