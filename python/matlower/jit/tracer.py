"""Runs a Python function on traced values, and gives its graph and its guards."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from matlower import errors
from matlower._native import MAX_CORE_RANK, MAX_OPERANDS
from matlower.builder.types import is_supported
from matlower.jit import numpy as _handlers  # noqa: F401
from matlower.jit.capture.captures import Captures
from matlower.jit.capture.guards import Check, Fetch, Guard, Site
from matlower.jit.flow import paths
from matlower.jit.graph import nodes
from matlower.jit.graph.fingerprint import fingerprint
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.hoist_checks import hoist_checks
from matlower.jit.graph.layout import Shape
from matlower.jit.graph.nodes import Buffer, Node, Port
from matlower.jit.parameters import MISSING, Parameters
from matlower.jit.results import Outline, Part, Results, error_maker
from matlower.jit.trace.array import TracedArray, series_of
from matlower.jit.trace.context import (
    Choices,
    Input,
    Refusal,
    Restart,
    Trace,
    refuse,
    run_in,
)
from matlower.jit.trace.storage import Storage
from matlower.jit.trace.values import TracedBool, number, python_type, scalar

# The operands that are kept free for results and lengths.
_RESERVED_OPERANDS = 32
_MAX_ATTEMPTS = 200


class Argument(NamedTuple):
    """One argument of a call. `shape` is one item's, or None if it is no operand."""

    value: Any
    shape: Shape | None = None
    stack: Shape = ()
    is_transposed: bool = False

    @staticmethod
    def described(
        value: Any, core_rank: int | None = None, is_transposed: bool = False
    ) -> Argument:
        """From what `Dispatcher._describe` gives."""
        if core_rank is None:
            return Argument(value)
        shape = np.shape(value)
        return Argument(
            value,
            shape[len(shape) - core_rank :],
            shape[: len(shape) - core_rank],
            is_transposed,
        )


class Call(NamedTuple):
    arguments: Sequence[Argument]
    positional_count: int  # How many were given by position.


class Purpose(enum.Enum):
    DISPATCH = enum.auto()
    # A kernel that needs no Python: captures are baked in, and so are lengths.
    STANDALONE = enum.auto()
    COMPARISON = enum.auto()


class NeedsLength(Exception):
    """What the function does depends on an extent that was to stand for any."""


@dataclass
class Traced:
    """`error` is what the function raises whatever its data. It then has no graph."""

    graph: Graph
    guards: list[Guard]
    is_stacked: bool
    outline: Outline = Outline(Part.CONSTANT)
    hidden_results: list[int] = field(default_factory=list)
    error: BaseException | None = None
    # The strides that some inputs must keep, since they decided between a view and a copy.
    fixed_strides: dict[Port, tuple[int, ...]] = field(default_factory=dict)
    errors: dict[BaseException, Callable[[], BaseException]] = field(
        default_factory=dict
    )
    # Whether a trace for comparison would be the same.
    is_plain: bool = False
    may_be_random: bool = False


class Tracer:
    def __init__(
        self, function: Callable[..., Any], parameters: Parameters, math: str
    ) -> None:
        self.function = function
        self.parameters = parameters
        self.math = math

    def trace(
        self,
        call: Call,
        purpose: Purpose = Purpose.DISPATCH,
        generic_extents: Sequence[int] = (),
    ) -> Traced:
        """Raises a refusal, but returns any other error."""
        choices = Choices()
        traced = self._settled(call, purpose, generic_extents, choices)
        if isinstance(traced.error, TypeError) and not isinstance(
            traced.error, errors.Error
        ):
            # Native code may have rejected a traced number without naming it.
            choices.baked |= {port.name for port in traced.graph.inputs}
            again = self._settled(call, purpose, generic_extents, choices)
            traced = traced if again.error else again
        if traced.may_be_random and not traced.error:
            again = self._settled(call, purpose, generic_extents, choices)
            if again.error or fingerprint(again.graph) != fingerprint(traced.graph):
                raise errors.TraceError(
                    f"{self.parameters.function_name}() calls something in SciPy that gives another result each time, such as random numbers: call that outside, and pass what it gives as an argument"
                )
        return traced

    def _settled(
        self,
        call: Call,
        purpose: Purpose,
        generic_extents: Sequence[int],
        choices: Choices,
    ) -> Traced:
        for _ in range(_MAX_ATTEMPTS):
            attempt = _Attempt(self, call, purpose, choices)
            try:
                return attempt.run(generic_extents)
            except Restart:
                if 0 in choices.fixed_lengths:
                    raise NeedsLength from None
            except Refusal as refusal:
                raise refusal.kind(refusal.message) from None
        raise errors.TraceError(
            f"{self.parameters.function_name}() does something else each time that it is traced"
        )


class _Attempt:
    def __init__(
        self, tracer: Tracer, call: Call, purpose: Purpose, choices: Choices
    ) -> None:
        self._tracer, self._call, self._purpose = tracer, call, purpose
        self._trace = Trace(
            choices, is_stacked=any(argument.stack for argument in call.arguments)
        )
        self._trace.allows_run_time_lengths = purpose is Purpose.DISPATCH
        self._trace.is_for_comparison = purpose is Purpose.COMPARISON
        self._trace.graph.math = tracer.math
        self._lengths: dict[int, Node] = {}

    def run(self, generic_extents: Sequence[int]) -> Traced:
        trace = self._trace
        for extent in generic_extents:
            node = trace.generic_extents[extent] = trace.graph.add_length([])
            node.bounds = 0, extent
        traced: Traced = run_in(trace, self._run)
        return traced

    def _run(self) -> Traced:
        trace, graph = self._trace, self._trace.graph
        captures = self._captures = Captures(self._add_capture)
        traced = Traced(graph, captures.guards, trace.is_stacked)
        results: list[Results] = []

        def run() -> None:
            try:
                results.append(self._results(self._call_function()))
            except RecursionError:
                refuse(
                    "calls nest too deeply, as a recursion whose end depends on the data does: write it as a loop"
                )
            graph.add(nodes.Return(results[0].results))

        errstate = np.geterr()
        paths.finish_path(None, run)
        if trace.pinned:
            trace.restart()
        statements = graph.body.statements
        has_effects = any(
            isinstance(s, nodes.Check | nodes.Compound | nodes.Store)
            for s in statements
        )
        if not results and trace.refusals:
            raise trace.refusals[0]
        if np.geterr() != errstate:
            refuse(
                "the function changes NumPy's error state, which would happen only when it is compiled"
            )
        captures.check_unchanged()
        failures = (
            s.error
            for s in graph.body.walk()
            if isinstance(s, nodes.Check | nodes.Fail)
        )
        traced.errors = {error: error_maker(error, captures) for error in failures}
        last = statements[-1]
        if results:
            traced.outline, traced.hidden_results = (
                results[0].outline,
                results[0].hidden,
            )
        elif isinstance(last, nodes.Fail) and (
            not has_effects or isinstance(last.error, errors.Error)
        ):
            traced.error = traced.errors[last.error]().with_traceback(
                last.error.__traceback__
            )
        traced.is_plain = (
            not trace.latest_snapshot
            and not graph.lengths
            and not any(s.is_in_memory for s in trace.changed)
            and not trace.choices.in_memory
        )
        traced.fixed_strides = {
            port: trace.inputs[port].strides for port in trace.fixed_strides
        }
        traced.may_be_random = trace.may_be_random
        if not trace.is_for_comparison:
            hoist_checks(graph)
        return traced

    def _call_function(self) -> Any:
        parameters, captures, arguments = (
            self._tracer.parameters,
            self._captures,
            self._call.arguments,
        )
        parameters.check_shapes([argument.shape for argument in arguments])
        # The arguments' operands come before any capture's.
        values = [
            self._argument(position, argument)
            for position, argument in enumerate(arguments)
        ]
        for position, argument in enumerate(arguments):
            if argument.shape is None:
                site = Site(
                    parameters.name_of(position, len(arguments)),
                    Fetch.ARGUMENT,
                    position,
                )
                if argument.value is MISSING:
                    captures.guard(site, Check.SAME, MISSING)
                elif (
                    type(argument.value) is not bool
                ):  # The dispatcher tells those apart.
                    values[position] = captures.read(
                        site, functools.partial(getattr, argument, "value")
                    )
        needs_defaults = any(value is MISSING for value in values)
        root = captures.root(
            self._tracer.function,
            parameters.function_name,
            needs_defaults=needs_defaults,
        )
        return parameters.call(root, values, self._call.positional_count)

    def _results(self, returned: Any) -> Results:
        is_fixed = self._trace.is_stacked or self._purpose is not Purpose.DISPATCH
        results = Results(returned, self._captures, is_fixed=is_fixed)
        shapes = [
            ((None,) if r.rows else ()) + r.source.shape
            for i, r in enumerate(results.results)
            if i not in results.hidden
        ]
        self._tracer.parameters.check_shapes(
            [argument.shape for argument in self._call.arguments], shapes
        )
        return results

    def _argument(self, position: int, argument: Argument) -> Any:
        trace, captures, value = self._trace, self._captures, argument.value
        if argument.shape is None:
            return value
        label = self._tracer.parameters.name_of(position, len(self._call.arguments))
        site, is_array = (
            Site(label, Fetch.ARGUMENT, position),
            isinstance(value, np.ndarray),
        )
        can_bake = not is_array
        stand_in = self._add_input(
            label, argument, is_captured=False, can_bake=can_bake
        )
        if can_bake and label in trace.choices.baked:
            if self._purpose is Purpose.STANDALONE:
                is_other = paths.truth(stand_in != value)
                paths.check(
                    is_other,
                    errors.InvalidValueError,
                    f"{label} is not {value}, which the kernel was compiled for",
                )
            captures.guard(site, Check.EQUAL, value)
            return value
        if (
            is_array
            and trace.choices.uses_identity
            and self._purpose is not Purpose.STANDALONE
        ):
            return captures.identify(site, value, stand_in)
        trace.captured[id(stand_in)] = stand_in
        return stand_in

    def _add_capture(self, site: Site, value: Any) -> Any:
        trace, label = self._trace, site.label
        is_full = len(trace.graph.inputs) >= MAX_OPERANDS - _RESERVED_OPERANDS
        if (
            self._purpose is Purpose.STANDALONE
            or is_full
            or label in trace.choices.baked
        ):
            return None
        if (
            type(value) is int
            and not -(2**63) <= value < 2**63
            or type(value) is np.memmap
        ):
            return None
        data = np.asarray(value)
        if (
            not is_supported(data.dtype)
            or not data.size
            or data.ndim > MAX_CORE_RANK
            or (data.dtype.kind == "V" and data is not value)
        ):
            return None
        is_transposed = (
            data.ndim == 2
            and min(data.shape) > 1
            and data.strides[0] == data.itemsize != data.strides[1]
        )
        return self._add_input(
            label,
            Argument(value, data.shape, (), is_transposed),
            is_captured=True,
            can_bake=True,
        )

    def _add_input(
        self, label: str, argument: Argument, *, is_captured: bool, can_bake: bool
    ) -> Any:
        trace, graph, (value, shape, stack, is_transposed) = (
            self._trace,
            self._trace.graph,
            argument,
        )
        assert shape is not None
        is_array = isinstance(value, np.ndarray)
        port = Port(
            label,
            np.asarray(value).dtype,
            shape,
            is_stacked=bool(stack),
            is_number=not shape and not stack and not is_array,
        )
        graph.inputs.append(port)
        trace.inputs[port] = Input(
            value,
            is_captured,
            can_bake,
            shape[0] if shape else 0,
            value.strides[-len(shape) :] if shape else (),
        )
        if not shape and (stack or not is_array):
            node = graph.input(port)
            return (
                TracedBool(node)
                if type(value) is bool
                else number(node)
                if python_type(value)
                else scalar(node)
            )
        if 0 in shape:
            return TracedArray(Storage(graph.full(shape, 0, port.dtype)))
        order = frozenset([port]) if _is_in_c_order(value, len(shape)) else None
        if shape and shape[0] in trace.choices.run_time_lengths:
            if shape[0] not in self._lengths:
                self._lengths[shape[0]] = graph.add_length([])
            port.rows, port.shape = self._lengths[shape[0]], shape[1:]
            port.rows.detail.append(port)
        is_in_memory = port.rows is not None or label in trace.choices.in_memory
        port.is_transposed = is_transposed and not is_in_memory
        storage = Storage(
            Buffer(port.dtype, port.shape, port.rows is not None, port)
            if is_in_memory
            else graph.input(port)
        )
        storage.port, storage.order = port, order
        return (
            TracedArray(storage) if port.rows is None else series_of(storage, port.rows)
        )


def _is_in_c_order(array: Any, rank: int) -> bool:
    """Whether each item is."""
    item = (
        array[(0,) * (array.ndim - rank) + (...,)]
        if array.size and array.ndim >= rank
        else array
    )
    return bool(item.flags.c_contiguous)
