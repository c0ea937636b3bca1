"""Pickles a jitted function as the plain one would be, wherever that can be pickled."""

from __future__ import annotations

import importlib
import importlib.util
import pickle
import sys
import threading
from types import FrameType
from typing import Any

_trial = threading.local()


class _ByValue:
    """A function that only cloudpickle can pickle, for any pickler."""

    def __init__(self, function: Any) -> None:
        self._data = importlib.import_module("cloudpickle").dumps(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._data,)


def _pickles_by_value(frame: FrameType | None) -> bool:
    """Whether this frame is cloudpickle's, or that of another that takes functions apart."""
    pickler = frame and frame.f_locals.get("self")
    return isinstance(pickler, pickle.Pickler) and hasattr(pickler, "reducer_override")


def _can_be_pickled(function: Any) -> bool:
    if getattr(_trial, "is_running", False):
        return True  # The function leads back to a jitted one.
    _trial.is_running = True
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    finally:
        _trial.is_running = False
    return True


def reduce(
    jitted: Any, options: tuple[Any, ...], caller: FrameType | None
) -> str | tuple[Any, ...]:
    """No machine code travels: the other side compiles for its own CPU."""
    found: Any = sys.modules.get(jitted.__module__)
    for part in jitted.__qualname__.split("."):
        found = getattr(found, part, None)
    by_value, function = _pickles_by_value(caller), jitted.__wrapped__
    # Workers on other machines cannot import a script or a notebook.
    if found is jitted and not (by_value and jitted.__module__ == "__main__"):
        return str(jitted.__qualname__)
    if (
        not by_value
        and importlib.util.find_spec("cloudpickle")
        and not _can_be_pickled(function)
    ):
        function = _ByValue(function)
    # As the state, the function may lead back to this object.
    return _blank, (type(jitted),), (function, *options)


def _blank(kind: type) -> Any:
    return kind.__new__(kind)  # type: ignore[call-overload]
