"""A call of one jitted function from another, which is traced into the caller."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.errors import TraceError
from matlower.jit import stacks
from matlower.jit.flow import runtime
from matlower.jit.numpy.conversion import as_array, broadcast_shape, stand_in
from matlower.jit.numpy.views import broadcast_to
from matlower.jit.parameters import MISSING
from matlower.jit.trace.array import Ndarray
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import Traced, call
from matlower.jit.tracer import Argument, Call, Tracer


def inlined(
    tracer: Tracer, are_stacks: bool | None, body: Callable[..., Any]
) -> Callable[..., Any]:
    """`body` is the traced copy of the tracer's function."""
    parameters = tracer.parameters

    def call_inlined(*args: Any, **kwargs: Any) -> Any:
        for option in kwargs.keys() & set(parameters.options) - set(parameters.names):
            refuse(f"{option}= is not supported inside a jitted function")
        given = [*args, *kwargs.values()]
        positions = [*range(len(args)), *map(parameters.position_of, kwargs)]
        leading = [
            max(value.ndim - parameters.core_rank(position), 0)
            if isinstance(value, Ndarray) and are_stacks is not False
            else 0
            for value, position in zip(given, positions, strict=True)
        ]

        def run(*items: Any) -> Any:
            return body(
                *items[: len(args)],
                **dict(zip(kwargs, items[len(args) :], strict=True)),
            )

        graph = current().graph
        outer, graph.math = graph.math, tracer.math
        try:
            is_whole = not any(leading) or (
                are_stacks is None and _reads_whole(tracer, given, positions, len(args))
            )
            return run(*given) if is_whole else _for_each_item(run, given, leading)
        finally:
            graph.math = outer

    return call_inlined


def _reads_whole(
    tracer: Tracer, given: list[Any], positions: list[int], positional_count: int
) -> bool:
    """Judges the call as it would be judged on its own, on samples of the arguments."""
    parameters = tracer.parameters
    arguments = [Argument(MISSING)] * max(len(parameters.names), positional_count)
    for value, position in zip(given, positions, strict=True):
        is_plain = value is None or type(value) in (bool, str)
        if position >= len(arguments) or not (
            is_plain or isinstance(value, int | float | np.generic | np.ndarray)
        ):
            refuse(
                f"{parameters.function_name}() gets an array with more than two axes here: give it stacks=True or stacks=False"
            )
        if isinstance(value, np.ndarray):
            value = np.broadcast_to(
                np.zeros((), value.dtype), as_array(value).layout.shape
            )
        elif isinstance(value, Traced):
            value = (
                stand_in(value)[0] if isinstance(value, np.generic) else stand_in(value)
            )
        arguments[position] = (
            Argument(value)
            if is_plain
            else Argument.described(value, min(np.ndim(value), 2))
        )
    arguments += [Argument({})] * parameters.takes_keywords
    try:
        verdict = stacks.judge(tracer, Call(arguments, positional_count))
    except TraceError as error:
        refuse(str(error))
    # Where the two agree, the whole reading needs no loop.
    return verdict.reading != stacks.Reading.JUDGED


def _for_each_item(
    run: Callable[..., Any], given: list[Any], leading: list[int]
) -> Any:
    arrays = [
        as_array(value) if rank else value
        for value, rank in zip(given, leading, strict=True)
    ]
    stack = broadcast_shape(
        *(array.layout.shape[:rank] for array, rank in zip(arrays, leading) if rank)
    )
    if not math.prod(stack):
        refuse("an empty stack inside a jitted function is not supported")
    spread = [
        array
        if not rank or array.layout.shape[:rank] == stack
        else broadcast_to(array, stack + array.layout.shape[rank:])
        for array, rank in zip(arrays, leading, strict=True)
    ]

    def along(axis: int, index: tuple[Any, ...]) -> Any:
        if axis == len(stack):
            return run(
                *(
                    array[index] if rank else array
                    for array, rank in zip(spread, leading)
                )
            )
        site = current().callers_line(), axis
        widths: list[int] = []  # That of the items, if they are tuples.

        def produce(emit: Callable[[Any], None]) -> None:
            def trip(position: Any) -> None:
                item = along(axis + 1, (*index, position))
                widths.append(len(item) if isinstance(item, tuple) else 0)
                emit(item)

            runtime.for_loop(site, range(stack[axis]), trip, None)

        items = runtime.collect(produce)

        def column(i: int) -> Any:
            def produce(emit: Callable[[Any], None]) -> None:
                runtime.for_loop((site, i), items, lambda item: emit(item[i]), None)

            return call(np.array, runtime.collect(produce))

        return (
            tuple(map(column, range(widths[0]))) if widths[0] else call(np.array, items)
        )

    return along(0, ())
