"""Emits the statements of one item: its branches, loops, checks and stores."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matlower import builder
from matlower._native import INTERRUPTED, NO_MEMORY
from matlower.builder import Value
from matlower.builder.types import INT32, INT64
from matlower.jit.graph import nodes
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.graph.schedule import Schedule
from matlower.jit.lower import indexing
from matlower.jit.lower.buffers import Buffers
from matlower.jit.lower.expressions import Expressions
from matlower.jit.lower.values import Values

# A loop that may run long asks about this often whether it should stop.
_POLL_NANOSECONDS = 50_000
_UNNOTICED_NANOSECONDS = 5e6
_MIN_POLL_TRIPS = 64


class _Trips(NamedTuple):
    """A loop as it is emitted: bursts of trips, with a poll between two bursts."""

    bursts: builder.Cycle | None
    trips: builder.Cycle
    end: Value | None  # Of this burst.


class Statements:
    """`leave(status)` ends the item, and `give` stores its results.

    `trip_nanoseconds` is None if loops are not to poll.
    """

    def __init__(
        self,
        values: Values,
        schedule: Schedule,
        expressions: Expressions,
        buffers: Buffers,
        *,
        number_of: Callable[[BaseException], int],
        leave: Callable[[Value], None],
        give: Callable[[], None],
        trip_nanoseconds: dict[nodes.Loop, float] | None,
        may_give_garbage: bool,
    ) -> None:
        self._values, self._f = values, values.f
        self._schedule = schedule
        self._expressions = expressions
        self._buffers = buffers
        self._number_of = number_of
        self._leave = leave
        self._give = give
        self._trip_nanoseconds = trip_nanoseconds
        self._may_give_garbage = may_give_garbage
        self.polls = False
        self._targets: dict[nodes.Statement, Any] = {}
        # Pure work is safe whatever it is given, so checks wait and share one branch.
        self._waiting = [(is_null, NO_MEMORY) for is_null in buffers.null_tests]

    def emit(self, region: nodes.Region) -> None:
        for statement in region.statements:
            if isinstance(statement, nodes.Store) and self._schedule.is_live(statement):
                self._make_checks()  # With no branch between, the work fuses with its store.
            for node in self._schedule.before.get(statement, ()):
                self._expressions.emit(node)
            if self._schedule.is_live(statement):
                self._emit(statement)
            elif statement is region.statements[0]:
                self._make_checks()  # The buffers must exist before anything is read.

    def _emit(self, statement: nodes.Statement) -> None:
        values, f = self._values, self._f
        values.move_to(statement.origin)
        if isinstance(statement, nodes.Check):
            self._waiting.append(
                (values[statement.failed], self._number_of(statement.error))
            )
            return
        if isinstance(statement, nodes.Define):
            assert statement.node is not None
            self._define(statement.node)
            return
        if isinstance(statement, nodes.Return) and self._may_give_garbage:
            status = self._first_failure()
            self._give()
            self._leave(status)
            return
        self._make_checks()
        if isinstance(statement, nodes.Store):
            address = self._buffers.address(statement.buffer)
            indexing.store(values, address, statement.layout, statement.value)
        elif isinstance(statement, nodes.Reserve):
            if self._buffers.grows(statement.buffer):
                run_out = functools.partial(self._fail, NO_MEMORY)
                self._buffers.reserve(statement.buffer, values[statement.rows], run_out)
        elif isinstance(statement, nodes.If):
            only_fails = isinstance(statement.body.statements[-1], nodes.Fail)
            with f.when(
                values[statement.condition], is_likely=False if only_fails else None
            ):
                self.emit(statement.body)
        elif isinstance(statement, nodes.Block):
            with f.block() as self._targets[statement]:
                self.emit(statement.body)
            self._receive(statement, self._targets[statement].results)
        elif isinstance(statement, nodes.Loop):
            self._loop(statement)
        elif isinstance(statement, nodes.Jump):
            assert statement.target is not None
            self._targets[statement.target].exit(
                *self._sent(statement.target, statement.values)
            )
        elif isinstance(statement, nodes.Repeat):
            self._repeat(statement)
        elif isinstance(statement, nodes.Fail):
            self._fail(self._number_of(statement.error))
        else:
            self._give()
            self._fail(0)

    def _define(self, node: Node) -> None:
        if node.op is Op.PIN:
            self._make_checks()
            self._values[node] = self._values[node.operands[0]]
            return
        buffer, layout = node.detail
        address = self._buffers.address(buffer)
        self._values[node] = indexing.load(self._values, address, layout, node.dtype)

    def _fail(self, status: int) -> None:
        self._leave(self._f.constant(status, INT32))

    def _first_failure(self) -> Value:
        status = self._f.constant(0, INT32)
        while self._waiting:
            failed, number = self._waiting.pop()
            status = self._f.select(failed, number, status)
        return status

    def _make_checks(self) -> None:
        if self._waiting:
            any_failed = functools.reduce(
                operator.or_, (test for test, _ in self._waiting)
            )
            with self._f.when(any_failed, is_likely=False):
                self._leave(self._first_failure())

    def _sent(self, target: nodes.Block | nodes.Loop, sent: list[Node]) -> list[Value]:
        return [self._values[node] for node in self._schedule.live_values(target, sent)]

    def _receive(
        self, target: nodes.Block | nodes.Loop, received: Sequence[Value]
    ) -> None:
        for phi, value in zip(
            self._schedule.live_values(target, target.phis), received, strict=True
        ):
            self._values[phi] = value

    def _burst_length(self, loop: nodes.Loop) -> int | None:
        if self._trip_nanoseconds is None:
            return None
        trip, count = self._trip_nanoseconds[loop], loop.count
        is_fixed = count is not None and count.op is Op.CONSTANT
        if (
            count is not None
            and is_fixed
            and trip * int(count.detail) < _UNNOTICED_NANOSECONDS
        ):
            return None
        # Whole groups, for a loop whose trips go side by side in lanes.
        return (
            max(int(_POLL_NANOSECONDS / trip) // _MIN_POLL_TRIPS, 1) * _MIN_POLL_TRIPS
        )

    def _loop(self, loop: nodes.Loop) -> None:
        f, length = self._f, self._burst_length(loop)
        carried = (f.constant(0, INT64), *self._sent(loop, loop.initial))
        bursts, end = None, None if loop.count is None else self._values[loop.count]
        with contextlib.ExitStack() as cycles:
            if length is not None:
                bursts = cycles.enter_context(f.cycle(carry=carried))
                carried = bursts.values
                last = carried[0] + length
                end = last if end is None else f.lanewise("smin", last, end)
            trips = cycles.enter_context(f.cycle(carry=carried))
            self._targets[loop] = _Trips(bursts, trips, end)
            self._values[loop.trip] = trips.values[0]
            self._receive(loop, trips.values[1:])
            self.emit(loop.body)

    def _repeat(self, repeat: nodes.Repeat) -> None:
        f, loop = self._f, repeat.target
        bursts, trips, end = self._targets[loop]
        following = (trips.values[0] + 1, *self._sent(loop, repeat.values))
        trips.again(*following, when=None if end is None else following[0] < end)
        if bursts is not None:
            self.polls = True
            with (
                contextlib.nullcontext()
                if loop.count is None
                else f.when(following[0] < self._values[loop.count])
            ):
                with f.when(f.poll(), is_likely=False):
                    self._fail(INTERRUPTED)
                bursts.again(*following)
