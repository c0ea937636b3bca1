"""`try` and `with`, around code that may raise or jump depending on the data."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.jit.flow.paths import (
    Catcher,
    Label,
    Leave,
    Unreachable,
    finish_path,
    join,
    pushed,
    scope,
)
from matlower.jit.trace.context import Refusal, Signal, current
from matlower.jit.trace.errors import as_refusal

# These catch nothing, and change nothing that a later path could read.
_TRANSPARENT = (np.errstate, warnings.catch_warnings, contextlib.nullcontext)


def _intercept(
    body: Callable[[], Any],
    on_return: Callable[[], Any],
    on_leave: Callable[[BaseException], Any],
    *,
    catches_jumps: bool,
) -> None:
    """Runs `body`, and then one of the two for each path that comes out of it."""
    trace, catcher = current(), Catcher(catches_jumps=catches_jumps)

    def run() -> None:
        ending: BaseException | None = None
        try:
            with pushed(trace.scopes, catcher):
                body()
        except (Exception, Leave, Unreachable, Refusal) as error:
            ending = trace.signal or as_refusal(error) or error
        is_caught = not isinstance(ending, Signal) or (
            catches_jumps and isinstance(ending, Leave)
        )

        def go_on() -> None:
            if ending is None:
                on_return()
            elif is_caught:
                on_leave(ending)
            else:
                raise ending

        if not any(label.edges for label in catcher.labels.values()):
            go_on()
            return
        finish_path(end, go_on)
        for destination, label in catcher.labels.items():
            finish_path(
                end, functools.partial(resume, destination, label)
            ) if label.edges else None
        raise Unreachable

    def resume(destination: Label | BaseException, label: Label) -> None:
        value = join(label)
        on_leave(
            Leave(destination, value) if isinstance(destination, Label) else destination
        )

    end = Label()
    scope(end, run)


def attempt(
    body: Callable[[], Any],
    handle: Callable[[BaseException], Any] | None,
    orelse: Callable[[], Any] | None,
    final: Callable[[], Any] | None,
) -> None:
    """`handle` raises its argument under the statement's `except` clauses."""
    if handle is not None:
        body = functools.partial(
            _intercept, body, orelse or (lambda: None), handle, catches_jumps=False
        )
    if final is None:
        body()
        return

    def finalise(signal: BaseException) -> None:
        final()
        raise signal

    _intercept(body, final, finalise, catches_jumps=True)


def within(manager: Any, body: Callable[[Any], Any]) -> None:
    kind = type(manager)
    if issubclass(kind, _TRANSPARENT):
        with manager as value:
            body(value)
        return
    if not hasattr(kind, "__enter__") or not hasattr(kind, "__exit__"):
        with manager:  # Python has its own error for this.
            pass
    value = kind.__enter__(manager)

    def leave(signal: BaseException | None = None) -> None:
        if signal is None or isinstance(signal, Leave):
            kind.__exit__(manager, None, None, None)
        elif kind.__exit__(manager, type(signal), signal, signal.__traceback__):
            return
        if signal is not None:
            raise signal

    with pushed(current().frames, (manager,)):
        _intercept(lambda: body(value), leave, leave, catches_jumps=True)
