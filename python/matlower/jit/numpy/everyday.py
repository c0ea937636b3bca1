"""Common functions whose own source can't be traced, or would be slow to."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64
from matlower.errors import InvalidValueError, ShapeError
from matlower.jit.flow.paths import check
from matlower.jit.graph.layout import dense
from matlower.jit.numpy.conversion import (
    as_array,
    broadcast_shape,
    constant,
    fixed_shape,
    node_of,
    operand,
    shape_of,
    stand_in,
)
from matlower.jit.trace.values import ALWAYS_HANDLED, call, handles, python_type


@handles(np.isclose)
def _isclose(
    a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Any:
    x, y, relative, absolute = map(operand, (a, b, rtol, atol))
    y = (
        y + 0.0
        if python_type(y)
        else y.astype(np.result_type(stand_in(y), 1.0), copy=False)
    )
    with np.errstate(all="ignore"):
        is_near = call(np.less_equal, abs(x - y), absolute + relative * abs(y)) & call(
            np.isfinite, y
        )
        result = is_near | call(np.equal, x, y)
    return (
        result | (call(np.isnan, x) & call(np.isnan, y))
        if constant(equal_nan)
        else result
    )


@handles(np.allclose)
def _allclose(*args: Any, **kwargs: Any) -> Any:
    return call(np.all, call(np.isclose, *args, **kwargs)).item()


@handles(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    a, b = as_array(a1), as_array(a2)
    if shape_of(a) != shape_of(b):
        return False
    return call(
        np.all,
        (a == b) | (np.isnan(a) & np.isnan(b)) if constant(equal_nan) else a == b,
    ).item()


@handles(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = call(np.array, x, copy=True if constant(copy) else None)
    if result.dtype.kind == "f":
        info, old = np.finfo(result.dtype), result.copy()
        top, bottom = (
            info.max if posinf is None else posinf,
            info.min if neginf is None else neginf,
        )
        for is_it, new in (
            (np.isnan(old), nan),
            (old == np.inf, top),
            (old == -np.inf, bottom),
        ):
            result[...] = call(np.where, is_it, as_array(new, result.dtype), result)
    return result if result.ndim else result[()]


@handles(np.choose)
def _choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    index, items = (
        as_array(a).astype(INT64, casting="safe"),
        [operand(choice) for choice in choices],
    )
    if mode == "raise":
        _check_within(index, len(items), "invalid entry in choice array")
    index = (
        index % len(items)
        if mode == "wrap"
        else call(np.clip, index, 0, len(items) - 1)
    )
    result = as_array(items[0], np.result_type(*map(stand_in, items)))
    for number, item in enumerate(items):
        result = call(np.where, index == number, item, result)
    return result[()]


@handles(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    at, knots, heights = (as_array(item, FLOAT64) for item in (x, xp, fp))
    if knots.ndim != 1 or shape_of(knots) != shape_of(heights) or not knots.layout.size:
        raise ShapeError("np.interp needs xp and fp of one axis and the same length")
    last = knots.layout.size - 1
    i = call(np.clip, call(np.searchsorted, knots, at, "right") - 1, 0, last)
    j = call(np.minimum, i + 1, last)
    with np.errstate(all="ignore"):
        slope = (heights[j] - heights[i]) / (knots[j] - knots[i])
        result = slope * (at - knots[i]) + heights[i]
        # Beside an infinite height, NumPy tries from the other end.
        result = call(
            np.where, np.isnan(result), slope * (at - knots[j]) + heights[j], result
        )
    is_level = (np.isnan(result) & (heights[i] == heights[j])) | (at == knots[i])
    result = call(np.where, is_level, heights[i], result)
    result = call(np.where, at < knots[0], heights[0] if left is None else left, result)
    result = call(
        np.where, at > knots[-1], heights[-1] if right is None else right, result
    )
    return call(np.where, np.isnan(at) & (last > 0), at, result)[()]


@handles(np.unwrap)
def _unwrap(
    p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi
) -> Any:
    if (source := as_array(p)).dtype.kind != "f":
        return NotImplemented
    result, half = source.copy(), period / 2
    series = call(np.moveaxis, result, axis, 0)
    steps = series[1:] - series[:-1]
    wrapped = (steps + half) % period - half
    wrapped = call(np.where, (wrapped == -half) & (steps > 0), half, wrapped)
    is_small = abs(steps) < (half if discont is None else discont)
    series[1:] += call(np.where, is_small, 0, wrapped - steps).cumsum(0)
    return result


def _sliding_products(a: Any, v: Any, mode: str) -> Any:
    """Each sum of `v` times a window of `a`, which is the longer. Only real terms are summed."""
    np.convolve([1], [1], mode)  # type: ignore[call-overload]  # NumPy's own error.
    count, width = a.layout.size, v.layout.size
    before, after = {
        "valid": (0, 0),
        "same": (width // 2, (width - 1) // 2),
        "full": (width - 1, width - 1),
    }[mode]
    windows = a.viewed(
        a.layout._replace(
            shape=(count - width + 1, width), strides=a.layout.strides * 2
        )
    )
    heads = [a[: width - k] @ v[k:] for k in range(before, 0, -1)]
    tails = [a[count - width + k :] @ v[: width - k] for k in range(1, after + 1)]
    return call(np.hstack, [*heads, windows.copy() @ v, *tails])


def _two_vectors(a: Any, v: Any) -> list[Any]:
    items = [call(np.atleast_1d, as_array(item)) for item in (a, v)]
    if any(item.ndim != 1 or not item.layout.size for item in items):
        raise InvalidValueError("the operands must have one axis, and cannot be empty")
    return items


@handles(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    longer, shorter = sorted(_two_vectors(a, v), key=lambda item: -item.layout.size)
    return _sliding_products(longer, shorter[::-1], mode)


@handles(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    first, second = _two_vectors(a, v)
    if first.layout.size < second.layout.size:
        return _sliding_products(second, first, mode)[::-1].copy()
    return _sliding_products(first, second, mode)


@handles(np.array_equiv)
def _array_equiv(a1: Any, a2: Any) -> Any:
    try:
        broadcast_shape(shape_of(a1), shape_of(a2))
    except ShapeError:
        return False
    return call(np.all, call(np.equal, a1, a2)).item()


@handles(np.fromiter)
def _fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    return call(np.array, list(iter), dtype) if constant(count) < 0 else NotImplemented


# A generator's items are traced, though it is not.
ALWAYS_HANDLED.add(np.fromiter)


def _check_within(indices: Any, count: int, message: str) -> None:
    check(
        node_of(call(np.any, (indices < 0) | (indices >= count))),
        InvalidValueError,
        message,
    )


@handles(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> Any:
    flat, layout = (
        as_array(indices).astype(INT64, casting="same_kind"),
        dense(fixed_shape(shape)),
    )
    _check_within(flat, layout.size, "an index is out of bounds for the shape")
    return tuple(
        flat // max(step, 1) % extent
        for extent, step in zip(layout.shape, layout.strides)
    )


@handles(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat: Any = 0
    for indices, extent in zip(multi_index, fixed_shape(dims), strict=True):
        own = as_array(indices).astype(INT64, casting="same_kind")
        _check_within(own, extent, "invalid entry in coordinates array")
        flat = flat * extent + own
    return flat
