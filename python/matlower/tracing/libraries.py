"""The libraries whose functions give the same result for the same arguments.

A traced function may call these freely. Any other code is followed, to see
what it reads, or refused.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.tracing.context import refuse
from matlower.tracing.creation import REPLACEMENTS

_PURE = frozenset(
    "abc builtins cmath collections contextlib copy dataclasses enum fractions functools "  # noqa: SIM905
    "itertools logging math matlower ml_dtypes numbers numpy operator scipy types typing "
    "warnings".split()
)
_READS_OUTSIDE = (
    np.load,
    np.loadtxt,
    np.genfromtxt,
    np.fromfile,
    np.memmap,
    open,
    input,
)
_STATELESS = (
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    type(np.concatenate),  # NumPy's overridable functions.
)


def is_pure_module(name: object) -> bool:
    parts = str(name).lstrip("_").split(".")
    return parts[0] in _PURE and "random" not in parts and "stats" not in parts


def is_pure(value: Any) -> bool:
    if isinstance(value, types.ModuleType):
        return is_pure_module(value.__name__)
    if isinstance(value, types.FunctionType):  # functools.wraps can change __module__.
        return is_pure_module(value.__globals__.get("__name__"))
    if isinstance(value, types.BuiltinMethodType) and isinstance(
        value.__self__, np.ufunc
    ):
        return is_pure(value.__self__)
    if isinstance(value, np.ufunc):
        return "vectorized" not in value.__name__  # np.frompyfunc hides Python code.
    return isinstance(value, _STATELESS) and is_pure_module(
        getattr(value, "__module__", None)
    )


def refusing(label: str) -> Callable[..., Any]:
    """Stands for a function whose result could differ from call to call."""
    return lambda *_, **__: refuse(
        f"{label} cannot be traced, and calling it only once could give a stale result: "
        "call it outside the function, and pass what it gives as an argument"
    )


def as_traced(value: Any, label: str) -> Any:
    """A library's module or member, as a traced function sees it."""
    if isinstance(value, types.ModuleType):
        return _Library(value)
    if any(value is function for function in _READS_OUTSIDE):
        return refusing(label)
    return REPLACEMENTS.get(value, value) if isinstance(value, _STATELESS) else value


class _Library:
    def __init__(self, module: types.ModuleType) -> None:
        self.__module = module

    def __getattr__(self, name: str) -> Any:
        value, label = getattr(self.__module, name), f"{self.__module.__name__}.{name}"
        if callable(value) and not is_pure_module(self.__module.__name__):
            return refusing(label)
        return as_traced(value, label)
