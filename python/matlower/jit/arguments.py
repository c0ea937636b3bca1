"""Turns the arguments that C++ cannot read as they are into NumPy arrays."""

from __future__ import annotations

import contextlib
import enum
import numbers
from typing import Any

import numpy as np

from matlower.builder.types import element_type
from matlower.errors import (
    DeviceError,
    IntegerOverflowError,
    InvalidTypeError,
    InvalidValueError,
)
from matlower.jit.trace.values import Traced

_CPU = 1  # In DLPack's numbering.
_ARRAY_PROTOCOLS = (
    "__array__",
    "__array_interface__",
    "__array_struct__",
    "__buffer__",
)


def to_operand(value: Any, name: str, *, is_stack: bool) -> Any:
    """An array or a number; or `value` itself, if it is nothing like one.

    A list or a tuple stays what it is, unless it `is_stack` by the signature.
    """
    kind = type(value)
    if issubclass(kind, Traced):
        raise InvalidTypeError(f"{name} is a traced value from another call")
    if kind is int:
        raise IntegerOverflowError(f"{name} = {value} does not fit in 64 bits")
    if isinstance(value, enum.Enum | str | bytes):
        return value
    if (
        isinstance(value, np.ndarray)
        and kind not in (np.ndarray, np.memmap)
        or _has_own_rules(kind)
    ):
        raise InvalidTypeError(
            f"{name} is a {kind.__name__}, whose arithmetic is not an array's: pass np.asarray of it"
        )
    if isinstance(value, list | tuple | range) and not is_stack:
        return value
    if isinstance(value, numbers.Number) and not isinstance(
        value, np.generic | complex
    ):
        return value  # A Fraction, or a class of the user's: its arithmetic is its own.
    if hasattr(kind, "__dlpack__") and not isinstance(value, np.ndarray):
        array = _from_dlpack(value, name)
    elif isinstance(value, list | tuple | memoryview | numbers.Number) or any(
        hasattr(kind, protocol) for protocol in (*_ARRAY_PROTOCOLS, "buffer_info")
    ):
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise InvalidValueError(f"{name} is not an array: {error}") from None
    else:
        return value
    try:
        native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        operand = array.astype(element_type(native), copy=False)
    except InvalidTypeError as error:
        raise InvalidTypeError(f"{name}: {error}") from None
    if operand is not array or (array is not value and array.base is None):
        # A write to this copy would be lost.
        operand = operand.view()
        operand.flags.writeable = False
    return operand


def _has_own_rules(kind: type) -> bool:
    """Labelled, lazy and unit-carrying arrays say so by overriding ufuncs."""
    override = getattr(kind, "__array_ufunc__", None)
    return override not in (None, np.ndarray.__array_ufunc__) and not hasattr(
        kind, "__dlpack__"
    )


def _from_dlpack(value: Any, name: str) -> Any:
    device = (
        value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else _CPU
    )
    if device != _CPU:
        where = getattr(value, "device", None) or getattr(
            device, "name", f"DLPack device {device}"
        )
        raise DeviceError(f"{name} is on {where}: copy it to the CPU first")
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        # NumPy takes no bfloat16 through DLPack.
        if "bfloat16" in str(getattr(value, "dtype", "")):
            with contextlib.suppress(TypeError):
                return np.asarray(value)
        raise DeviceError(f"{name} cannot be read through DLPack: {error}") from error
