"""Loops: short ones run while tracing, and the others become loops in the graph.

The state at the head of a rolled loop is the merge of that before it and that at
the end of its body. So the body is traced again until one more trip changes nothing
about the form of that state.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from matlower.builder.types import INT64
from matlower.jit.flow.iterables import Items, items_of
from matlower.jit.flow.merge import Merger
from matlower.jit.flow.merge_storages import ABSENT, Edge, Path
from matlower.jit.flow.paths import (
    Catcher,
    Label,
    Leave,
    Unreachable,
    branch,
    finish_path,
    pushed,
    scope,
    side,
)
from matlower.jit.flow.snapshot import Snapshot
from matlower.jit.graph import integers
from matlower.jit.graph.graph import as_int
from matlower.jit.graph.nodes import Loop, Node, Op, Repeat
from matlower.jit.trace.context import Refusal, current, need, refuse
from matlower.jit.trace.values import NOT_KNOWN

# By the most trips: how much work, as the graph counts it, is worth unrolling.
_UNROLLED_WORK = ((2, 1 << 30), (8, 1200), (32, 400), (10_000, 0))
# A loop that cannot be rolled is refused past these, which take many seconds to compile.
_MAX_FORCED_WORK = 400_000
_MAX_FORCED_BRANCHES = 2000
_MAX_OPEN_ENDED_TRIPS = 64
_MAX_TRACES = 10


def _is_worth_unrolling(trips: int, work: float) -> bool:
    if current().is_for_comparison:
        return trips <= _UNROLLED_WORK[1][0]
    return any(trips <= most and work <= budget for most, budget in _UNROLLED_WORK)


class _Checkpoint:
    """A point of the trace to come back to, as if nothing had followed it."""

    def __init__(self) -> None:
        trace = current()
        self.snapshot = Snapshot(trace.frames)
        self.work = trace.graph.work
        self._position = len(trace.graph.region.statements)
        self._refusals = len(trace.refusals)
        self._edges = {label: len(label.edges) for label in self._labels()}

    @staticmethod
    def _labels() -> Iterable[Label]:
        for open_scope in current().scopes:
            yield from (
                open_scope.labels.values()
                if isinstance(open_scope, Catcher)
                else [open_scope]
            )

    def can_return(self) -> bool:
        return self.snapshot.unrestorable() is None

    def come_back(self) -> None:
        trace = current()
        trace.graph.discard_from(self._position)
        trace.graph.work = self.work
        del trace.refusals[self._refusals :]
        for label in self._labels():
            del label.edges[self._edges.get(label, 0) :]
        self.snapshot.restore()


def run_for(site: Any, iterable: Any, trip: Callable[[Any], Any]) -> None:
    """`site` names the loop from one attempt at the trace to the next."""
    trace, items = current(), items_of(iterable)
    with pushed(trace.frames, (trip,)):
        if items is None:
            _unroll(site, iterable, trip, None)
        else:
            run_counted(site, items, trip)


def run_counted(site: Any, items: Items, trip: Callable[[Any], Any]) -> None:
    trace = current()
    graph, count = trace.graph, None if items.count is None else as_int(items.count)
    for length in range(count, count + 3) if count and site else ():
        trace.walk_along(length)
    if site in trace.choices.unrolled or (count is not None and count <= 2):
        if items.count is not None:
            count = int(
                need(items.count, f"the number of this loop's trips {NOT_KNOWN}")
            )
        positions = itertools.count() if count is None else range(count)
        _unroll(site, (items.at(graph.integer(i)) for i in positions), trip, count)
        return
    if (
        count is not None
        and (site is None or (site, count) not in trace.rolled)
        and _is_worth_unrolling(count, 0)
    ):
        start: _Checkpoint | None = _Checkpoint()
        for done in range(count):
            trip(items.at(graph.integer(done)))
            if start and not _is_worth_unrolling(
                count, (graph.work - start.work) * count / (done + 1)
            ):
                if start.can_return():
                    start.come_back()
                    break
                start = None
        else:
            return
        trace.rolled.add((site, count))
    roll(site, items.count, lambda position: trip(items.at(position)))


def _unroll(
    site: Any, iterable: Iterable[Any], trip: Callable[[Any], Any], count: int | None
) -> None:
    graph = current().graph
    work, branches = graph.work, graph.branches
    for done, item in enumerate(iterable, 1):
        trip(item)
        share = max(
            (graph.work - work) / _MAX_FORCED_WORK,
            (graph.branches - branches) / _MAX_FORCED_BRANCHES,
        )
        if share * (count / done if count and done >= 4 else 1) > 1:
            _refuse_unrolling(site)


def _refuse_unrolling(site: Any) -> None:
    trace = current()
    reason = trace.choices.unrolled.get(site)
    if not reason:
        refuse(
            "this loop is too long to unroll: loop over a range(), or over an array's rows"
        )
    trace.stop(
        Refusal(
            f"{reason}\nThat keeps a loop from being rolled, and it is too long to unroll."
        )
    )


def run_while(site: Any, test: Callable[[], Node], trip: Callable[[], Any]) -> None:
    trace = current()
    graph, done = trace.graph, Label()

    def end() -> None:
        raise Leave(done)

    def run() -> None:
        start = None if site in trace.choices.unrolled else _Checkpoint()
        work, open_ended = graph.work, 0
        for trips in itertools.count(1) if (site, None) not in trace.rolled else ():
            condition = test()
            is_open = trace.decide(condition) is None
            if start and (
                is_open or not _is_worth_unrolling(max(trips, 3), graph.work - work)
            ):
                if trace.decide(condition) is not False and start.can_return():
                    start.come_back()
                    break
                start = None
            open_ended += is_open
            if (
                open_ended > _MAX_OPEN_ENDED_TRIPS
                or graph.work - work > _MAX_FORCED_WORK / 10
            ):
                _refuse_unrolling(site)
            branch(graph.negation(condition), end, lambda: None)
            trip()
        trace.rolled.add((site, None))
        roll(
            site,
            None,
            lambda _: (branch(graph.negation(test()), end, lambda: None), trip()),
        )

    with pushed(trace.frames, (test, trip)):
        scope(done, run)


def roll(site: Any, count: Node | None, trip: Callable[[Node], Any]) -> None:
    trace, done = current(), Label()

    def run() -> None:
        if count is not None:
            skips = trace.graph.compare("less_equal", count, 0)
            if (
                trace.is_exploring
            ):  # The merge with this edge stands for the later trips.
                skips = trace.graph.pinned(Op.PIN, skips.dtype, (), (skips,), None)
            if trace.decide(skips):
                return
            if trace.decide(skips) is None:
                done.skips = skips
                side(skips, lambda: None, done, done.roots)
        _Roller(site, count, trip, done).run()
        raise Unreachable

    scope(done, run)


class _Roller:
    def __init__(
        self, site: Any, count: Node | None, trip: Callable[[Node], Any], done: Label
    ) -> None:
        self._site, self._count, self._trip, self._done = site, count, trip, done
        self._start = _Checkpoint()
        self._backs: list[Edge] = []
        # How each counter moves in a trip, or None once it has proved not to be one.
        self._steps: dict[Path, int | None] = {}

    def run(self) -> None:
        trace = current()
        graph, was_exploring, roots = trace.graph, trace.is_exploring, self._done.roots
        previous: _LoopHead | None = None
        for attempt in range(_MAX_TRACES):
            loop = graph.add_loop(self._count, self._site)
            entry = Edge(graph.region, self._start.snapshot)
            head = _LoopHead(loop, self._start.snapshot.time, self._steps, previous)
            if self._backs:
                Merger([entry, *self._backs], head).run(roots)
                loop.head.number = graph.now()  # It follows what the merge has added.
            trace.is_exploring = was_exploring or attempt == 0
            try:
                repeat = self._trace_body(loop)
            finally:
                trace.is_exploring = was_exploring
            if repeat is None and attempt == 0 and not was_exploring:
                self._start.come_back()
                continue
            if repeat is None or (was_exploring and self._count is not None):
                return self._close(loop, repeat, head, None)
            again = _LoopHead(loop, head.since, self._steps, head, is_check=True)
            Merger([entry, *self._backs], again).run(roots)
            if len(self._backs) > 1 and (again.agrees_with(head) or was_exploring):
                return self._close(loop, repeat, head, None if was_exploring else again)
            if not self._start.can_return():
                break
            self._start.come_back()
            previous = again
        refuse("the state of this loop does not settle into one form", loop.trip)

    def _trace_body(self, loop: Loop) -> Repeat | None:
        graph, ends = current().graph, []

        def run() -> None:
            self._trip(loop.trip)
            self._backs.append(Edge(loop.body, Snapshot(self._done.roots)))
            ends.append(graph.add(Repeat(loop)))

        with graph.inside(loop):
            finish_path(None, run)
        return next(iter(ends), None)

    def _close(
        self,
        loop: Loop,
        repeat: Repeat | None,
        head: _LoopHead,
        again: _LoopHead | None,
    ) -> None:
        """Gives the phis their values, and adds the exit after the last trip."""
        loop.initial = [head.operands[path][0] for path in head.phi_paths]
        if repeat is None:
            return
        repeat.values = (
            [again.operands[path][-1] for path in head.phi_paths]
            if again
            else loop.phis
        )
        if loop.count is not None:
            back = self._backs[-1]
            back.snapshot.restore()
            with current().graph.inside(loop):
                self._done.add_edge(None, after_last_trip=loop)


class _LoopHead:
    """The join of a loop's entry with the ends of its body, as traced so far."""

    is_loop = True
    where = "in a loop that is not unrolled"

    def __init__(
        self,
        loop: Loop,
        since: int,
        steps: dict[Path, int | None],
        previous: _LoopHead | None,
        *,
        is_check: bool = False,
    ) -> None:
        self.since = since
        self._loop, self._steps, self._previous, self._is_check = (
            loop,
            steps,
            previous,
            is_check,
        )
        self.operands: dict[Path, tuple[Node, ...]] = {}
        self.phi_paths: list[Path] = []
        self._nodes: dict[Path, Node] = {}
        self._facts: set[Any] = set()
        self._has_lost_counter = False

    def agrees_with(self, head: _LoopHead) -> bool:
        is_alike = (
            self.operands.keys() == head.operands.keys() and self._facts == head._facts
        )
        return is_alike and not self._has_lost_counter

    def at(self, edge: Edge) -> contextlib.AbstractContextManager[None]:
        return current().graph.before_end_of(edge.region)

    def note(self, path: Path, *facts: Any) -> None:
        self._facts.add((path, facts))

    def causes(self) -> tuple[Node, ...]:
        return (self._loop.trip,)

    def phi(self, nodes: Sequence[Node], path: Path) -> Node:
        graph, loop = current().graph, self._loop
        defined = [
            node for node in nodes if node is not ABSENT and node.op is not Op.UNDEFINED
        ]
        like = (defined or [node for node in nodes if node is not ABSENT])[0]
        if like.is_visible and all(node is like for node in defined):
            return like
        undefined = graph.undefined(like.dtype, like.shape)
        operands = self.operands[path] = tuple(
            undefined if n is ABSENT else n for n in nodes
        )
        self.note(path, like.dtype, like.shape)
        if self._is_check:
            assert self._previous is not None
            start = self._previous._nodes.get(path, operands[0])
            self._note_step(path, start, operands[-1])
            return start
        if (step := self._steps.get(path)) is not None:
            node = graph.affine((operands[0], 1), (loop.trip, step))
        else:
            node = graph.pinned(Op.PHI, like.dtype, like.shape, (), loop, loop.head)
            loop.phis.append(node)
            loop.initial.append(operands[0])
            self.phi_paths.append(path)
        self._nodes[path] = node
        return node

    def _note_step(self, path: Path, start: Node, end: Node) -> None:
        if start.dtype != INT64 or start.shape:
            return
        moved = integers.linear(end).plus(integers.linear(start), -1)
        step = None if moved.terms or abs(moved.constant) > 1 << 12 else moved.constant
        if self._steps.setdefault(path, step) not in (step, None):
            self._steps[path], self._has_lost_counter = None, True
