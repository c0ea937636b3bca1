"""Warns, once, of a function that is traced again and again."""

from __future__ import annotations

import collections
import warnings
from typing import Any

import numpy as np

from matlower.errors import RetraceWarning
from matlower.jit.capture.guards import Check
from matlower.jit.tracer import Traced

# Many programs do use a function at a few dozen shapes.
_VALUE_CHANGES, _SHAPE_CHANGES = 12, 100


class Retraces:
    def __init__(self, name: str) -> None:
        self._name = name
        self._latest: dict[str, Any] = {}
        self._changes: collections.Counter[str] = collections.Counter()
        self._has_warned = False

    def note(self, traced: Traced) -> None:
        facts = {
            f"the shape of {port.name}": port.shape for port in traced.graph.inputs
        }
        for guard in traced.guards:
            if guard.check in (Check.EQUAL, Check.SAME, Check.FUNCTION):
                facts[guard.label] = _summary(
                    guard.expected[0]
                    if guard.check == Check.FUNCTION
                    else guard.expected
                )
        changed = [
            label
            for label, fact in facts.items()
            if self._latest.get(label, fact) != fact
        ]
        self._latest = facts
        self._changes.update(changed)
        for label in changed:
            limit = (
                _SHAPE_CHANGES if label.startswith("the shape of ") else _VALUE_CHANGES
            )
            if self._changes[label] >= limit and not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"{self._name}() has been compiled {self._changes[label] + 1} times because {label} keeps "
                    "changing, and the function needs to know it while it is traced",
                    RetraceWarning,
                    stacklevel=3,
                )


def _summary(value: Any) -> Any:
    """Something small that changes when the value does, and keeps nothing alive."""
    if isinstance(value, np.ndarray | np.generic):
        return hash(value.tobytes())
    return repr(value) if isinstance(value, int | float | str | list) else id(value)
