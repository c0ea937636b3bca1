"""Runs a Python function on traced arrays, and gives its kernel and guards."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from matlower import errors
from matlower._native import MAX_CORE_RANK
from matlower.tracing.array import PYTHON_NUMBERS, Array, as_array
from matlower.tracing.captures import Captures
from matlower.tracing.context import Math, TracedGlobals, refuse, users_line
from matlower.tracing.guards import Fetch, Guard, Site
from matlower.tracing.kernel import Kernel, input_port
from matlower.tracing.parameters import Parameters

# What NumPy raises on the tracer's behalf, and the error of ours that it becomes.
_TRANSLATIONS: dict[type[Exception], type[errors.Error]] = {
    np.exceptions.AxisError: errors.AxisError,
    IndexError: errors.InvalidIndexError,
    OverflowError: errors.IntegerOverflowError,
    ValueError: errors.InvalidValueError,
    TypeError: errors.InvalidTypeError,
}


class Traced(NamedTuple):
    kernel: Kernel
    guards: list[Guard]
    # The structure of the function's result, with None for each array.
    outline: Any


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


class Tracer:
    """Traces one function. It learns which captures must be constants."""

    def __init__(
        self, function: Callable[..., Any], parameters: Parameters, math: Math
    ) -> None:
        self._function = function
        self._parameters = parameters
        self._math = math
        self._baked: set[str] = set()

    def trace(self, described: Sequence[tuple[Any, ...]]) -> Traced:
        """`described` is from `Dispatcher._describe`.

        Captured values start as operands. If the function turns out to need
        one's value, as range(n) or np.linalg.eigh(R) do, it is baked in.
        """
        baked = set(self._baked)
        while True:
            attempt = _Attempt(self._parameters, described, baked, may_overlap=False)
            try:
                traced = attempt.run(self._function, self._math)
            except Exception:
                blamed = attempt.blamed_captures()
                if not blamed:
                    raise
                baked |= blamed
            else:
                self._baked |= baked  # Not before: a mistaken call teaches nothing.
                return traced

    def trace_standalone(
        self, described: Sequence[tuple[Any, ...]], name: str
    ) -> Traced:
        """A kernel that needs no Python: captures are baked in, and operands may overlap."""
        attempt = _Attempt(self._parameters, described, _Everything(), may_overlap=True)
        attempt.kernel.function.name = name
        return attempt.run(self._function, self._math)


class _Attempt:
    def __init__(
        self,
        parameters: Parameters,
        described: Sequence[tuple[Any, ...]],
        baked: Container[str],
        *,
        may_overlap: bool,
    ) -> None:
        self._parameters = parameters
        self._arguments = [
            (value, input_port(parameters.name_of(i), value, *form) if form else None)
            for i, (value, *form) in enumerate(described)
        ]
        self._shapes = [port and port.shape for _, port in self._arguments]
        parameters.check_shapes(self._shapes)
        is_stacked = any(port and port.is_stacked for _, port in self._arguments)
        self.kernel = Kernel(
            parameters.function_name, is_stacked=is_stacked, may_overlap=may_overlap
        )
        self._captures = Captures(self._add_capture, baked)

    def run(self, function: Callable[..., Any], math: Math) -> Traced:
        trace = self.kernel.trace
        try:
            with trace.using(math), self.kernel.each_item():
                outline = self._run(function)
        except Exception as error:
            if trace.refusal is None:
                raise _explained(error) from error.__cause__
            if trace.refusal is error:
                raise
            raise trace.refusal from None
        if trace.refusal is not None:
            raise trace.refusal
        self.kernel.finish()
        return Traced(self.kernel, self._captures.guards, outline)

    def blamed_captures(self) -> set[str]:
        """The captures that may have made this attempt fail by being operands."""
        trace, sources = self.kernel.trace, self._captures.operand_sources
        if trace.refusal is None:
            return set(sources)
        if not trace.is_captured(trace.blamed_sources):
            return set()
        return {label for label, bits in sources.items() if bits & trace.blamed_sources}

    def _run(self, function: Callable[..., Any]) -> Any:
        # The arguments' operands come before any capture's.
        inputs = [
            port and self.kernel.add_input(port, value)
            for value, port in self._arguments
        ]
        for i, (value, port) in enumerate(self._arguments):
            if port is None:
                site = Site(self._parameters.name_of(i), Fetch.ARGUMENT, i)
                inputs[i] = self._captures.read(site, lambda value=value: value)  # type: ignore[misc]
        root = self._captures.root(function, self._parameters.function_name)
        returned = self._parameters.call(root, inputs)
        self._captures.check_unchanged()
        results: list[Array] = []
        outline = _outline(returned, results)
        if not results:
            refuse(f"{self._parameters.function_name}() returns no array")
        self._parameters.check_shapes(
            self._shapes, [result.shape for result in results]
        )
        self.kernel.add_results(results)
        return outline

    def _add_capture(self, label: str, value: Any) -> Array:
        layout = np.asarray(value)
        is_transposed = (
            layout.ndim == 2
            and min(layout.shape) > 1
            and layout.strides[0] == layout.itemsize != layout.strides[1]
        )
        port = input_port(label, value, layout.ndim, is_transposed)
        array = self.kernel.add_input(port, value)
        self.kernel.trace.captured_sources |= array.sources
        return array


def _map_structure(function: Callable[[Any], Any], item: Any) -> Any:
    recurse = functools.partial(_map_structure, function)
    if type(item) is dict:
        return {key: recurse(member) for key, member in item.items()}
    if issubclass(type(item), list | tuple):
        return getattr(item, "_make", type(item))(map(recurse, item))
    return function(item)


def _outline(returned: Any, results: list[Array]) -> Any:
    def take(item: Any) -> None:
        if not isinstance(item, (Array, np.ndarray, np.generic, *PYTHON_NUMBERS)):
            refuse(
                "a jitted function returns arrays and numbers, or tuples, lists and dicts "
                f"of them, not {item.__class__.__name__}"
            )
        results.append(as_array(item))
        if results[-1].ndim > MAX_CORE_RANK:
            refuse(f"a result has at most {MAX_CORE_RANK} axes, not {results[-1].ndim}")

    return _map_structure(take, returned)


def rebuild(outline: Any, results: Sequence[Any]) -> Any:
    """The function's result, from its outline and its arrays."""
    remaining: Iterator[Any] = iter(results)
    return _map_structure(lambda _: next(remaining), outline)


def _explained(error: Exception) -> Exception:
    """Adds the user's line to an error that tracing raised; theirs stay as they are."""
    frames = list(traceback.walk_tb(error.__traceback__))[::-1]
    where = users_line(frames)
    if not where or isinstance(frames[0][0].f_globals, TracedGlobals):
        return error
    kinds = (
        ours for theirs, ours in _TRANSLATIONS.items() if isinstance(error, theirs)
    )
    kind = type(error) if isinstance(error, errors.Error) else next(kinds, None)
    return (
        error
        if kind is None
        else kind(f"{error}{where}").with_traceback(error.__traceback__)
    )
