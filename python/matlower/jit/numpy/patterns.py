"""The functions that lay an array's elements out in a pattern that depends only on its shape."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matlower.jit.graph.layout import Layout
from matlower.jit.numpy.conversion import as_array, constant
from matlower.jit.trace.array import TracedArray
from matlower.jit.trace.values import call, handles


@handles(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    """NumPy's own source gives the modes that compute new elements."""
    result, widths = as_array(array), np.asarray(constant(pad_width, "a width"))
    if mode not in (
        "constant",
        "edge",
        "reflect",
        "symmetric",
        "wrap",
    ) or options.keys() - {"constant_values"}:
        return NotImplemented
    np.pad(
        np.ones((1,) * result.ndim), widths, mode, **dict.fromkeys(options, 0)
    )  # NumPy's own errors.
    fillings = call(
        np.broadcast_to,
        as_array(options.get("constant_values", 0), result.dtype),
        (result.ndim, 2),
    )
    for axis, pair in enumerate(np.broadcast_to(widths, (result.ndim, 2)).tolist()):
        shape = result.layout.shape
        if mode == "constant":
            before, after = (
                call(np.full, (*shape[:axis], width, *shape[axis + 1 :]), filling)
                for width, filling in zip(pair, fillings[axis])
            )
            result = call(np.concatenate, [before, result, after], axis)
        else:
            result = call(
                np.take, result, np.pad(np.arange(shape[axis]), pair, mode), axis
            )
    return result


@handles(sliding_window_view, always=True)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    source = as_array(x)
    layout = source.layout
    # NumPy works out the strides on an array of bytes, whose elements it never reads.
    model = np.lib.stride_tricks.as_strided(
        np.empty(1, np.uint8), layout.shape, layout.strides
    )
    windows = sliding_window_view(model, constant(window_shape), constant(axis))
    return TracedArray(
        source.storage,
        Layout.of(windows.shape, windows.strides, layout.offset, layout.index),
        is_writable=False,
    )


def _from_vectors(name: str) -> None:
    """SciPy arranges the numbers of the elements, and those then choose the elements."""

    @handles(f"scipy.linalg.{name}")
    def handler(*given: Any) -> Any:
        vectors = [as_array(vector) for vector in given if vector is not None]
        if any(vector.ndim != 1 for vector in vectors):
            return NotImplemented
        elements = call(np.concatenate, [call(np.zeros, 1, vectors[0].dtype), *vectors])
        numbers = np.split(
            np.arange(1, len(elements)),
            np.cumsum([len(vector) for vector in vectors[:-1]], dtype=int),
        )
        return elements[getattr(sys.modules["scipy.linalg"], name)(*numbers)]


for _name in ("toeplitz", "circulant", "hankel"):
    _from_vectors(_name)
