"""The state of the trace in progress, and its way of refusing."""

from __future__ import annotations

import contextlib
import contextvars
import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from matlower.builder import Address, Function, Value
from matlower.errors import Error, TraceError


class Math(NamedTuple):
    """The fast-math flags that one setting of `math=` stands for."""

    element_flags: tuple[str, ...]
    sum_flags: tuple[str, ...]
    fences_sums: bool = False


MATH = {
    "strict": Math((), ()),
    "blas": Math(("contract",), ("reassoc", "contract"), fences_sums=True),
    "fast": Math(("fast",), ("fast",)),
}


class Check(NamedTuple):
    """An error that Python would raise, found before the item is written."""

    failed: Value
    error: type[Error]
    message: str


class TracedGlobals(dict[str, Any]):
    """The globals of a function while it is traced: they mark the user's frames."""


class Trace:
    """What the operations of one run of the user's function share."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.math = MATH["strict"]
        self.checks: list[Check] = []
        self.nanoseconds = 1.0  # A rough guess at the time for one item.
        # Kept here because NumPy, or the function itself, may swallow it.
        self.refusal: TraceError | None = None
        self.blamed_sources = 0
        self.unhoisted_source = function.new_source()
        self.captured_sources = self.unhoisted_source
        # For arithmetic on Python's numbers, and whatever else the checks need.
        self.prologue = function.hoist_here()
        self.buffers: list[Address] = []  # To be freed.
        self.homes: dict[str, Address] = {}  # Values that lie in memory, by name.

    @contextlib.contextmanager
    def using(self, math: Math) -> Iterator[None]:
        outer, self.math = self.math, math
        token = _current.set(self)
        try:
            with self.function.fast_math(*math.element_flags):
                yield
        finally:
            _current.reset(token)
            self.math = outer

    def check(self, failed: Value, error: type[Error], message: str) -> None:
        self.checks.append(Check(failed, error, message + _here()))

    def is_captured(self, sources: int) -> bool:
        """Whether a value with these sources is known once the captures are."""
        return bool(sources) and not sources & ~self.captured_sources


_current: contextvars.ContextVar[Trace] = contextvars.ContextVar("trace")


def is_tracing() -> bool:
    return _current.get(None) is not None


def current() -> Trace:
    trace = _current.get(None)
    if trace is None:
        raise TraceError("a traced value was used outside the call that made it")
    return trace


def refuse(message: str, sources: int = 0) -> NoReturn:
    """Stops the trace. `sources` are those of the values that are in the way."""
    trace, error = current(), TraceError(message + _here())
    if trace.refusal is None:
        trace.refusal, trace.blamed_sources = error, sources
    raise error


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Quotes the first of `frames` that runs the user's code, for a message."""
    for frame, line in frames:
        if isinstance(frame.f_globals, TracedGlobals):
            code = frame.f_code
            source = linecache.getline(code.co_filename, line).strip()
            place = f"\n  at {code.co_filename}:{line}, in {code.co_name}"
            return f"{place}: {source}" if source else place
    return ""


def _here() -> str:
    return users_line(traceback.walk_stack(sys._getframe()))
