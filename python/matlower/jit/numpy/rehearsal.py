"""Asks the real library what a call does, on samples of the traced values' shapes and types."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from matlower.jit.trace.array import TracedArray
from matlower.jit.trace.values import (
    NumpyValue,
    Traced,
    TracedNumber,
    TracedScalar,
    is_a,
)

_MAX_SAMPLE_SIZE = 1 << 16


class _NoSample(Exception):
    pass


def _sample(item: Any) -> Any:
    if isinstance(item, TracedNumber):
        return item.kind(1)
    if isinstance(item, TracedScalar):
        return item.dtype.type(1)
    if isinstance(item, TracedArray) and item.is_known:
        return np.array(item.known())
    if isinstance(item, TracedArray):
        shape = item.layout.shape
        if math.prod(shape) > _MAX_SAMPLE_SIZE:
            raise _NoSample
        # As a matrix, it is regular and definite.
        data = np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 1
        return np.broadcast_to(data, shape).astype(item.dtype)
    is_function = callable(item) and not isinstance(item, type)
    if isinstance(item, Traced) or is_function or hasattr(item, "as_traced"):
        raise _NoSample
    if is_a(item, list | tuple):
        return (list if is_a(item, list) else tuple)(map(_sample, item))
    return item.copy() if type(item) is np.ndarray else item


def rehearse(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What the call returns or raises, or NotImplemented if an argument has no sample."""
    try:
        args, options = _sample(args), dict(zip(kwargs, map(_sample, kwargs.values())))
    except _NoSample:
        return NotImplemented
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return function(*args, **options)
        except Exception as error:
            return error


def is_foreign(error: Exception, rehearsed: Any) -> bool:
    """Whether the library itself would not have raised this kind of error."""
    if rehearsed is NotImplemented:
        return False
    kinds = type(rehearsed).__mro__ if isinstance(rehearsed, Exception) else ()
    built_in = next((kind for kind in kinds if kind.__module__ == "builtins"), ())
    return not isinstance(error, built_in)


def conformed(
    result: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """`result`, with numbers and scalars just where the installed version gives those."""
    parts = result if type(result) is tuple else (result,)
    if not any(isinstance(part, NumpyValue) and not part.ndim for part in parts):
        return result
    rehearsed = rehearse(function, args, kwargs)
    models = rehearsed if type(rehearsed) is tuple else (rehearsed,) * len(parts)
    parts = tuple(
        part.item()
        if type(model) in (int, float)
        else part[()]
        if isinstance(model, np.generic)
        else part
        for part, model in zip(parts, models, strict=True)
    )
    return parts if type(result) is tuple else parts[0]
