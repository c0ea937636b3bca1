"""Makes the checks of a counted loop's indices once, ahead of the loop.

A loop that no trip can leave may become vector code. An index that is linear in
the trip is in bounds on all trips if it is on the first and the last.
"""

from __future__ import annotations

from collections.abc import Iterator

from matlower.jit.graph import integers
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.integers import Linear, linear
from matlower.jit.graph.nodes import (
    Block,
    Check,
    Compound,
    Fail,
    If,
    Jump,
    Loop,
    Node,
    Op,
    Region,
    Repeat,
    Statement,
    Store,
)


def hoist_checks(graph: Graph) -> None:
    # Inner loops come first, so that a check can leave a whole nest.
    for loop in reversed(list(graph.body.walk())):
        if isinstance(loop, Loop) and loop.count is not None:
            _hoist_from(graph, loop, loop.count)


def _hoist_from(graph: Graph, loop: Loop, count: Node) -> None:
    checks = [
        check
        for check in _always_reached(loop.body)
        if isinstance(check, Check)
        and check.margins
        and all(_is_linear_in_trip(margin, loop) for margin in check.margins)
    ]
    if not checks or not _may_fail_early(loop, type(checks[0].error)):
        return
    most = graph.map("minimum", count, graph.integer(integers.MAX_COUNT))
    last = linear(most).plus(Linear(-1))
    hoisted = []
    for check in checks:
        margins = tuple(
            margin.replacing(
                loop.trip,
                last if dict(margin.terms).get(loop.trip, 0) < 0 else Linear(),
            )
            for margin in check.margins
        )
        check.failed = graph.constant(False)
        for margin in margins:
            is_short = graph.compare("less", graph.from_linear(margin), 0)
            check.failed = graph.map("logical_or", check.failed, is_short)
        check.region.statements.remove(check)
        check.margins, check.region = margins, loop.region
        if check.failed.op is not Op.CONSTANT or check.failed.detail:
            hoisted.append(check)
    place = loop.region.statements.index(loop)
    loop.region.statements[place:place] = hoisted


def _is_linear_in_trip(margin: Linear, loop: Loop) -> bool:
    """The rest of it must be known before the loop, and it must not wrap."""
    return max(map(abs, margin.interval())) < 1 << 62 and all(
        term is loop.trip or term.anchor is None or term.anchor.number < loop.number
        for term, _ in margin.terms
    )


def _always_reached(region: Region) -> Iterator[Statement]:
    """Statements that run whenever the region does, unless the item fails."""
    for statement in region.statements:
        if isinstance(statement, Block):
            yield from _always_reached(statement.body)
        if isinstance(statement, If) or (
            isinstance(statement, Compound) and any(_jumps_out_of(statement))
        ):
            return
        yield statement


def _jumps_out_of(compound: Compound) -> Iterator[Jump]:
    inside: set[Statement | None] = {compound}
    for statement in compound.body.walk():
        inside.add(statement)
        if isinstance(statement, Jump) and statement.target not in inside:
            yield statement


def _may_fail_early(loop: Loop, error: type[BaseException]) -> bool:
    """Whether a caller could not tell that the trips before a failure were skipped."""
    # The jump after the last trip is the only way out.
    return (
        any(isinstance(statement, Repeat) for statement in loop.body.statements)
        and all(jump is loop.body.statements[-1] for jump in _jumps_out_of(loop))
        and not any(
            (isinstance(statement, Store) and statement.buffer.port is not None)
            or (
                isinstance(statement, Check | Fail)
                and type(statement.error) is not error
            )
            for statement in loop.body.walk()
        )
    )
