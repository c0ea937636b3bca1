"""The state of the trace in progress, and its two ways of stopping.

A trace starts with as little fixed as it can. Where it turns out to need a
number's value, or a loop's trips one by one, it notes that in its `Choices` and
starts again. Where no choice helps, it refuses.
"""

from __future__ import annotations

import contextvars
import linecache
import sys
import traceback
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NoReturn

from matlower._native import MIN_LENGTH
from matlower.errors import TraceError
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.nodes import (
    Block,
    If,
    Jump,
    Loop,
    Node,
    Op,
    Origin,
    Port,
    Repeat,
    Statement,
)
from matlower.jit.graph.schedule import leaves


class Signal(BaseException):
    """Passes through the user's code, which must not catch it."""


class Restart(Signal):
    """The trace's choices have changed."""


class Refusal(Signal):
    """The path that is being traced cannot be compiled."""

    def __init__(self, message: str, kind: type[TraceError] = TraceError) -> None:
        self.message, self.kind = message, kind


class TracedGlobals(dict[str, Any]):
    """The globals of a function while it is traced: they mark the user's frames."""

    # A library's own code is followed too, but errors name the line that called it.
    is_library = False


@dataclass
class Choices:
    """What earlier attempts at one trace have learnt."""

    # The labels of the numbers and captured arrays whose values are compiled in.
    baked: set[str] = field(default_factory=set)
    # First axes, by their length in this call: given at run time, or else fixed for good.
    run_time_lengths: set[int] = field(default_factory=set)
    fixed_lengths: set[int] = field(default_factory=set)
    # The loops that cannot be rolled, with the reason.
    unrolled: dict[Any, str] = field(default_factory=dict)
    # The variables that are read where they may have no value.
    maybe_unbound: set[Any] = field(default_factory=set)
    # The labels of the inputs that are written to in place, in memory.
    in_memory: set[str] = field(default_factory=set)
    # Whether the function can tell two references to one array from two arrays.
    uses_identity: bool = False
    # None or True, if code that cannot be rewritten tests for it with `is`.
    unseen_tests: set[bool | None] = field(default_factory=set)
    # Code with no branch runs as it is, until it meets something that rewriting handles.
    rewrites_all: bool = False


@dataclass
class Input:
    """What a trace knows of a port beyond its type. `example` is this call's value."""

    example: Any
    is_captured: bool  # It is no argument, nor a part of one.
    can_bake: bool
    first_axis: int  # Its length in this call, or 0.
    strides: tuple[int, ...]  # Those of an item in this call, in bytes.


class Trace:
    """What the operations of one run of the user's function share."""

    def __init__(self, choices: Choices, *, is_stacked: bool) -> None:
        self.graph = Graph(_origin)
        self.choices = choices
        self.is_stacked = is_stacked
        self.inputs: dict[Port, Input] = {}
        # The ports whose values the trace has used, and those whose strides it has.
        self.pinned: set[Port] = set()
        self.fixed_strides: set[Port] = set()
        # Kept here because code that is not rewritten may swallow it.
        self.signal: Restart | Refusal | None = None
        self.allows_run_time_lengths = True
        # A trace that is only compared with another decides nothing by an array's size.
        self.is_for_comparison = False
        # Extents that stand for any length of a stack, and the nodes that hide them.
        self.generic_extents: dict[int, Node] = {}
        # Each storage that has been changed, with its state before that.
        self.changed: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        # The objects that stand for captured ones, by id.
        self.captured: dict[int, Any] = {}
        # What the flow package keeps: active frames, open labels and handlers.
        self.frames: list[Any] = []
        self.scopes: list[Any] = []
        self.latest_snapshot = 0
        self.recursive_branches = 0
        self.rolled: set[Any] = set()  # The loops that have proved too long to unroll.
        self.is_exploring = False  # What is traced now will be thrown away.
        self.refusals: list[
            Refusal
        ] = []  # Those that the kernel raises if it gets there.
        # While text is being made: the values in it that are not known.
        self.unknown_in_text: list[Node] | None = None
        # Code that runs as it is: some that could be rewritten, and some with handlers.
        self.not_rewritten: set[CodeType] = set()
        self.unseen_handlers: set[CodeType] = set()
        # Gives the traced form of a library's function or class; the capture package sets it.
        self.follow: Callable[[Any], Any] = lambda function: None
        self.following: list[
            str
        ] = []  # The library functions whose source is being traced.
        self.may_be_random = False
        # Each index that has been checked, by itself and the extent.
        self.pins: dict[tuple[Node, Node], Node] = {}
        self._facts: dict[Node, tuple[bool, Statement]] = {}

    def stop(self, signal: Restart | Refusal) -> NoReturn:
        if not isinstance(self.signal, Restart):
            self.signal = (
                self.signal or signal if isinstance(signal, Refusal) else signal
            )
        raise signal

    def restart(self) -> NoReturn:
        self.stop(Restart())

    def learn(self, condition: Node, value: bool, witness: Statement) -> None:
        """Notes what a condition is for as long as the witness's region is open."""
        if condition.op is Op.MAP and condition.detail == "logical_not":
            self.learn(condition.operands[0], not value, witness)
            return
        self._facts[condition] = value, witness
        settling = "logical_and" if value else "logical_or"
        if condition.op is Op.MAP and condition.detail == settling:
            for operand in condition.operands:
                self._facts[operand] = value, witness

    def decide(self, condition: Node) -> bool | None:
        """The value of a bool scalar on the path that is being traced, if that is known."""
        if condition.op is Op.CONSTANT:
            return bool(condition.detail)
        if condition.op is Op.MAP and condition.detail == "logical_not":
            value = self.decide(condition.operands[0])
            return None if value is None else not value
        value, witness = self._facts.get(condition, (None, None))
        return value if witness is not None and witness.region.is_open else None

    def walk_along(self, length: int) -> None:
        """Notes that a loop or an index goes along a first axis of this length."""
        choices = self.choices
        is_new = length not in choices.run_time_lengths | choices.fixed_lengths
        can_vary = self.allows_run_time_lengths and length >= MIN_LENGTH and is_new
        if can_vary and any(
            known.first_axis == length for known in self.inputs.values()
        ):
            choices.run_time_lengths.add(length)
            self.restart()

    def callers_line(self) -> Any:
        """Names the place in the user's code that is being traced."""
        origin = _origin(1)
        return origin and (origin[0].co_filename, origin[0].co_firstlineno, origin[1])

    def rewrite_if_it_helps(self) -> None:
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        latest = next(
            (f for f in frames if isinstance(f.f_globals, TracedGlobals)), None
        )
        if latest is not None and latest.f_code in self.not_rewritten:
            self.choices.rewrites_all = True
            self.restart()

    def make_known(self, nodes: Iterable[Node], problem: str) -> None:
        """Starts again with the choices that make these nodes constants, if there are any."""
        sources = _sources(nodes)
        ports = [node.detail for node in sources if node.op is Op.INPUT]
        loops = [node.detail for node in sources if node.op is Op.TRIP]
        if (
            not sources
            or any(node.op is Op.LOAD for node in sources)
            or not all(self.inputs[port].can_bake for port in ports)
            or any(
                loop.site is None or loop.site in self.choices.unrolled
                for loop in loops
            )
        ):
            return
        self.choices.baked |= {port.name for port in ports}
        self.choices.unrolled |= {loop.site: problem + here() for loop in loops}
        for node in (node for node in sources if node.op is Op.LENGTH):
            # One with no port hides a generic extent.
            length = self.inputs[node.detail[0]].first_axis if node.detail else 0
            self.choices.run_time_lengths.discard(length)
            self.choices.fixed_lengths.add(length)
        self.restart()


def _sources(nodes: Iterable[Node]) -> set[Node]:
    """The inputs, lengths, trips and loads that decide these nodes, through any phis."""
    seen: set[Node] = set()
    pending = leaves(nodes)
    while pending:
        seen.add(node := pending.pop())
        deciding: list[Node] = []
        if node.op is Op.TRIP:
            deciding += node.detail.uses()
        elif node.op is Op.PHI and node in node.detail.phis:
            target: Block | Loop = node.detail
            position = target.phis.index(node)
            if isinstance(target, Loop):
                deciding += target.trip, *target.initial[position : position + 1]
            for statement in target.body.walk():
                if isinstance(statement, Jump | Repeat) and statement.target is target:
                    deciding += statement.values[position : position + 1]
                    deciding += (
                        region.owner.condition
                        if isinstance(region.owner, If)
                        else region.owner.trip
                        for region in statement.region.ancestry()
                        if isinstance(region.owner, If | Loop)
                        and target.body in region.ancestry()
                    )
        pending |= leaves(deciding) - seen
    return {node for node in seen if node.op is not Op.PHI}


_current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar(
    "trace", default=None
)


def run_in(trace: Trace, function: Callable[[], Any]) -> Any:
    """Runs in a copy of the context, so that what it sets there doesn't last."""

    def run() -> Any:
        _current.set(trace)
        return function()

    return contextvars.copy_context().run(run)


def is_tracing() -> bool:
    return _current.get() is not None


def current() -> Trace:
    trace = _current.get()
    if trace is None:
        raise TraceError("a traced value was used outside the call that made it")
    return trace


def refuse(problem: str, *nodes: Node) -> NoReturn:
    """Stops the trace. `nodes` are those whose not being known is in the way."""
    trace = current()
    trace.rewrite_if_it_helps()
    if trace.following:
        problem = f"{trace.following[0]} is not supported on these values: within it, {problem}"
    trace.make_known(nodes, problem)
    trace.stop(Refusal(problem + here()))


def need(node: Node, problem: str) -> Any:
    """The value of a scalar, which the kernel is then compiled for."""
    trace = current()
    if node.op is Op.CONSTANT:
        return node.detail[()]
    if node.op is not Op.INPUT or not trace.inputs[node.detail].can_bake or node.shape:
        refuse(problem, node)
    trace.rewrite_if_it_helps()
    # This attempt goes on, to find all such numbers. The next has them as constants.
    trace.pinned.add(node.detail)
    trace.choices.baked.add(node.detail.name)
    return node.dtype.type(trace.inputs[node.detail].example)


def is_users(frame: FrameType) -> bool:
    scope = frame.f_globals
    return isinstance(scope, TracedGlobals) and not scope.is_library


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Quotes the first of `frames` that runs the user's code, for a message."""
    for frame, line in frames:
        if is_users(frame):
            code = frame.f_code
            source = linecache.getline(code.co_filename, line).strip()
            place = f"\n  at {code.co_filename}:{line}, in {code.co_name}"
            return f"{place}: {source}" if source else place
    return ""


def here() -> str:
    return users_line(traceback.walk_stack(sys._getframe()))


def _origin(depth: int = 3) -> Origin:
    frame: FrameType | None = sys._getframe(depth)
    while frame is not None:
        if type(frame.f_globals) is not dict and is_users(frame):
            return frame.f_code, frame.f_lasti
        frame = frame.f_back
    return None
