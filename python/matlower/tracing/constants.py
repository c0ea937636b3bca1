"""`ml.constant`."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.errors import InvalidTypeError
from matlower.tracing.array import PYTHON_NUMBERS, Array, map_arrays, read_only
from matlower.tracing.context import is_tracing


class _Frozen(bytes):
    """The memory of a constant, which nothing can make writable again."""


def is_constant(array: Any) -> bool:
    return type(array.base) is _Frozen


def _present_value(array: Array) -> Any:
    origin = array.storage.origin
    if origin is None:
        return array.require_known(
            "ml.constant needs a value that is known when tracing"
        )
    return array.view_of(origin) if array.shape else origin


def constant(value: Any) -> Any:
    """Returns a frozen copy of an array, which jitted functions bake into their code.

    Inside a jitted function, it also freezes a captured array or number at the
    value that it has when the function is compiled.
    """
    value = map_arrays(_present_value, value)
    if type(value) in PYTHON_NUMBERS or isinstance(value, np.generic):
        return value
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise InvalidTypeError(
            f"ml.constant takes arrays and numbers, not {type(value).__name__}"
        )
    frozen = np.ndarray(array.shape, array.dtype, _Frozen(array.tobytes()))
    return read_only(frozen, "a constant") if is_tracing() else frozen
