"""`ml.constant`."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder.types import is_supported
from matlower.errors import InvalidTypeError
from matlower.jit.graph.nodes import Op
from matlower.jit.trace.array import C_ORDER, TracedArray, TracedSeries, array
from matlower.jit.trace.context import current, is_tracing
from matlower.jit.trace.values import PYTHON_NUMBERS, Traced


class _Frozen(bytes):
    """The memory of a constant, which nothing can make writable again."""


def is_constant(data: Any) -> bool:
    return type(data.base) is _Frozen


def read_only(data: Any, owner: str) -> Any:
    """A captured array whose values are compiled in."""
    if not is_supported(data.dtype):
        return data
    result = array(
        current().graph.constant(data), C_ORDER if data.flags.c_contiguous else None
    )
    result.storage.owner = owner
    return result


def _present_value(item: Any) -> Any:
    if type(item) in (list, tuple) or (
        isinstance(item, list) and not hasattr(item, "as_traced")
    ):
        return [_present_value(member) for member in item]
    item = item.as_traced() if hasattr(type(item), "as_traced") else item
    item = item.fixed() if isinstance(item, TracedSeries) else item
    if not isinstance(item, Traced):
        return item
    inputs = current().inputs
    if isinstance(item, TracedArray):
        port = item.storage.port
        if (
            port is not None
            and inputs[port].can_bake
            and not port.is_written
            and item.layout.index is None
        ):
            return item.layout.read(np.ascontiguousarray(inputs[port].example))
    elif (node := item.nodes()[0]).op is Op.INPUT and inputs[node.detail].is_captured:
        return inputs[node.detail].example
    return item.require_known("ml.constant needs a value that is known when tracing")


def constant(value: Any) -> Any:
    """Returns a frozen copy of an array, which jitted functions bake into their code.

    Inside a jitted function, it also freezes a captured array or number at the
    value that it has when the function is compiled.
    """
    value = _present_value(value) if is_tracing() else value
    if type(value) in PYTHON_NUMBERS or isinstance(value, np.generic):
        return value
    data = np.asarray(value)
    if data.dtype.hasobject:
        raise InvalidTypeError(
            f"ml.constant takes arrays and numbers, not {type(value).__name__}"
        )
    frozen = np.ndarray(data.shape, data.dtype, _Frozen(data.tobytes()))
    return read_only(frozen, "a constant") if is_tracing() else frozen
