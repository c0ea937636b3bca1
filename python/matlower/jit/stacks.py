"""Chooses between the two readings of an array with more than two axes.

It is either one array, as NumPy reads it, or a stack of matrices. A call goes ahead
if the two agree, or if only one of them makes sense.
"""

from __future__ import annotations

import enum
import itertools
from typing import NamedTuple

import numpy as np

from matlower.errors import ShapeError, TraceError
from matlower.jit.graph import nodes
from matlower.jit.graph.fingerprint import fingerprint
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.items import per_item
from matlower.jit.graph.layout import Shape
from matlower.jit.graph.nodes import Port
from matlower.jit.tracer import Argument, Call, NeedsLength, Purpose, Traced, Tracer

# Primes beyond any real extent, which stand for the stack's while the function is traced.
_GENERIC_EXTENTS = (
    1_099_511_627_791,
    1_099_511_627_803,
    1_099_511_627_831,
    1_099_511_627_873,
)


class Reading(enum.IntEnum):
    """For which stacks a specialization has been judged. Mirrors specialization.h."""

    ANY = 0
    # Those with the same numbers of axes as the first call's, where all have one shape.
    ALIKE = 1
    # Those whose shapes have been judged one by one.
    JUDGED = 2
    # None: the arguments are to be read whole.
    WHOLE = 3


class Verdict(NamedTuple):
    reading: Reading
    traced: Traced
    # That of the function's work on an item, to judge further shapes by.
    fingerprint: bytes = b""
    is_by_items: bool = True  # The function makes sense for one matrix.


def judge(tracer: Tracer, call: Call) -> Verdict:
    try:
        item = tracer.trace(call)
    except TraceError:
        if _whole(tracer, call, _actual_stack(call), is_strict=False) is None:
            raise
        raise _ambiguous(
            tracer,
            call,
            "cannot be compiled for one matrix, and so its two readings cannot be compared",
        ) from None
    own = (
        b""
        if item.error
        else fingerprint(
            (item if item.is_plain else tracer.trace(call, Purpose.COMPARISON)).graph
        )
    )
    stacks = {argument.stack for argument in call.arguments} - {()}
    if len(stacks) == 1 and len(stack := stacks.pop()) <= len(_GENERIC_EXTENTS):
        generic = _GENERIC_EXTENTS[: len(stack)]
        try:
            whole = tracer.trace(_widened(call, generic), Purpose.COMPARISON, generic)
        except (TraceError, NeedsLength):
            whole = None
        projected = (
            None if whole is None or whole.error else _projected(whole, call, generic)
        )
        if projected is not None and not item.error and fingerprint(projected) == own:
            return Verdict(Reading.ALIKE, _with_guards_of(whole, item))
        if (
            projected is not None
            and whole is not None
            and item.error
            and not whole.fixed_strides
        ):
            # It is written for stacks, and treats their items alike: it gets the stack's kernel.
            whole.graph, whole.is_stacked = projected, True
            return Verdict(
                Reading.ALIKE, _with_guards_of(item, whole), is_by_items=False
            )
    if item.error:
        if _whole(tracer, call, None, is_strict=False) is None:
            raise with_advice(item.error, call, has_signature=False)
        return Verdict(Reading.WHOLE, item, is_by_items=False)
    judge_shapes(tracer, call, own)
    return Verdict(Reading.JUDGED, item, own)


def with_advice(
    error: BaseException, call: Call, *, has_signature: bool
) -> BaseException:
    """Two axes are one matrix, though whoever gets a product wrong may have meant vectors."""
    has_matrix = any(len(argument.shape or ()) == 2 for argument in call.arguments)
    if (
        isinstance(error, ShapeError)
        and "cannot multiply" in str(error)
        and has_matrix
        and not has_signature
    ):
        error.args = (
            f"{error}\nIf an argument is a stack of vectors, say so with signature=, as in '(n,n),(n)->(n)'.",
        )
    return error


def _with_guards_of(other: Traced | None, traced: Traced) -> Traced:
    """The other reading may have read more, such as a global under `if x.ndim > 2`."""
    assert other is not None
    labels = {guard.label for guard in traced.guards}
    if all(guard.label in labels for guard in other.guards):
        return traced
    start = len(traced.guards)
    traced.guards = traced.guards + [guard.detached(start) for guard in other.guards]
    return traced


def judge_shapes(tracer: Tracer, call: Call, item_fingerprint: bytes) -> None:
    """Raises if the whole reading makes sense for these very shapes, and is not the items'."""
    stack = _actual_stack(call)
    whole = _whole(tracer, call, stack, is_strict=True)
    if whole is None:
        return
    projected = _projected(whole, call, stack)
    agrees = projected is not None and fingerprint(projected) == item_fingerprint
    if (
        agrees
        and any(1 in argument.stack for argument in call.arguments)
        and 1 not in (actual := _broadcast(call))
        and 0 not in actual
    ):
        # A result that some operands broadcast to may have fewer items than the stack.
        given = _whole(tracer, call, None, is_strict=True)
        agrees = given is None or _result_shapes(given.graph) == _result_shapes(
            whole.graph
        )
    if not agrees:
        raise _ambiguous(
            tracer,
            call,
            "may mean one thing for the whole array, as NumPy reads it, and another for each matrix",
        )


def _result_shapes(graph: Graph) -> list[Shape]:
    last = graph.body.statements[-1]
    return (
        [result.source.shape for result in last.results]
        if isinstance(last, nodes.Return)
        else []
    )


def _whole(
    tracer: Tracer, call: Call, stack: Shape | None, *, is_strict: bool
) -> Traced | None:
    """The function's trace on whole arrays, or None if that makes no sense."""
    try:
        whole = tracer.trace(_widened(call, stack), Purpose.COMPARISON)
    except TraceError:
        if is_strict:
            raise _ambiguous(
                tracer,
                call,
                "cannot be traced for the whole array, and so its two readings cannot be compared",
            ) from None
        return None if stack is not None else Traced(Graph(), [], False)
    return None if whole.error else whole


def _broadcast(call: Call) -> Shape:
    stacks = [argument.stack for argument in call.arguments]
    try:
        return np.broadcast_shapes(*stacks)
    except ValueError:
        return max(
            stacks, key=len
        )  # The dispatcher reports that, if it comes to items.


def _actual_stack(call: Call) -> Shape:
    """A stack of one, or of none, is judged as one whose length matches no other extent."""
    stack = _broadcast(call)
    taken = {
        *stack,
        *(extent for argument in call.arguments for extent in argument.shape or ()),
    }
    unused = (extent for extent in itertools.count(101, 2) if extent not in taken)
    return tuple(extent if extent > 1 else next(unused) for extent in stack)


def _widened(call: Call, stack: Shape | None) -> Call:
    """The call on whole arrays, whose leading axes are the last of `stack`, or their own."""

    def widen(argument: Argument) -> Argument:
        if not argument.stack or argument.shape is None:
            return argument
        leading = (
            argument.stack
            if stack is None
            else stack[len(stack) - len(argument.stack) :]
        )
        if stack is not None and stack[0] not in _GENERIC_EXTENTS:
            leading = tuple(
                own if own > 1 else extent
                for own, extent in zip(argument.stack, leading, strict=True)
            )
        return Argument(argument.value, leading + argument.shape)

    return call._replace(arguments=[widen(argument) for argument in call.arguments])


def _projected(whole: Traced, call: Call, stack: Shape) -> Graph | None:
    operands = [argument for argument in call.arguments if argument.shape is not None]
    ports = {
        port: Port(
            port.name,
            port.dtype,
            argument.shape or (),
            is_stacked=True,
            is_transposed=argument.is_transposed and not port.is_written,
        )
        for port, argument in zip(whole.graph.inputs, operands)
        if argument.stack
    }
    return per_item(whole.graph, stack, ports)


def _ambiguous(tracer: Tracer, call: Call, problem: str) -> TraceError:
    position, argument = next((i, a) for i, a in enumerate(call.arguments) if a.stack)
    name, parameters = (
        tracer.parameters.name_of(position, len(call.arguments)),
        tracer.parameters,
    )
    return TraceError(
        f"{name} has shape {np.shape(argument.value)}, and {parameters.function_name}() {problem}: "
        "give ml.jit stacks=True to apply it to each matrix, or stacks=False to read the array as NumPy does"
    )
