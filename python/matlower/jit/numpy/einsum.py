"""np.einsum's subscripts, diagonals and broadcasting. The graph orders the products."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from matlower.errors import ShapeError
from matlower.jit.graph import products
from matlower.jit.graph.layout import Layout
from matlower.jit.graph.products import Factor
from matlower.jit.numpy.conversion import as_array, constant, element_type
from matlower.jit.numpy.products import widened
from matlower.jit.trace.array import TracedArray, value
from matlower.jit.trace.context import current
from matlower.jit.trace.values import handles

# As NumPy numbers them in lists of axes. Those of an ellipsis count back from -1.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _as_text(labels: Any) -> str:
    return "".join(
        "..." if label is ... else _LETTERS[label] for label in constant(labels)
    )


def _labels(term: str, unnamed: int) -> list[int]:
    before, dots, after = term.partition("...")
    return [
        *map(_LETTERS.index, before),
        *range(-unnamed if dots else 0, 0),
        *map(_LETTERS.index, after),
    ]


def _distinct(
    source: TracedArray, labels: list[int], extents: dict[int, int]
) -> tuple[TracedArray, tuple[int, ...]]:
    """The view with one axis for each label: a diagonal, less the axes that broadcast."""
    layout = source.layout
    strides: dict[int, int] = {}
    for label, extent, stride in zip(labels, layout.shape, layout.strides, strict=True):
        if extent == extents[label]:
            strides[label] = strides.get(label, 0) + stride
    view = Layout.of(
        [extents[label] for label in strides],
        list(strides.values()),
        layout.offset,
        layout.index,
    )
    return source.viewed(view), tuple(strides)


def _presummed(factor: Factor, view: TracedArray, summed: list[int]) -> Factor:
    """Of two operands, NumPy adds up adjacent elements of one before it multiplies by the other's.

    That happens along its innermost loop, and decides where infinities give NaN.
    """
    run, axes = 1, []
    by_stride = sorted(
        (stride, axis) for axis, stride in enumerate(view.layout.strides) if stride
    )
    for stride, axis in by_stride if max(summed) in factor.labels else ():
        if stride != run or summed.count(factor.labels[axis]) != 1:
            break
        run *= view.layout.shape[axis]
        axes.append(axis)
    kept = tuple(label for axis, label in enumerate(factor.labels) if axis not in axes)
    return (
        Factor(products.total(current().graph, factor.node, axes), kept)
        if axes
        else factor
    )


@handles(np.einsum, always=True)
def _einsum(
    *operands: Any,
    optimize: Any = False,
    dtype: Any = None,
    casting: Any = "safe",
    order: Any = "K",
) -> Any:
    if isinstance(operands[0], str):
        text, items = constant(operands[0]).replace(" ", ""), operands[1:]
    else:
        count = len(operands) // 2 * 2
        text, items = ",".join(map(_as_text, operands[1:count:2])), operands[:count:2]
        text += "".join(f"->{_as_text(labels)}" for labels in operands[count:])
    arrays = [as_array(item) for item in items]
    # NumPy finds the mistakes in the subscripts, and the result's type.
    samples = [np.ones((1,) * item.ndim, item.dtype) for item in arrays]
    result_type = element_type(
        np.einsum(text, *samples, dtype=dtype, casting=casting).dtype
    )

    left, arrow, right = text.partition("->")
    terms = [
        _labels(term, item.ndim - len(term.replace("...", "")))
        for term, item in zip(left.split(","), arrays, strict=True)
    ]
    extents: dict[int, int] = {}
    for labels, item in zip(terms, arrays, strict=True):
        own: dict[int, int] = {}
        for label, extent in zip(labels, item.layout.shape, strict=True):
            if own.setdefault(label, extent) != extent or (
                extent != 1 and extents.get(label, 1) not in (1, extent)
            ):
                shapes = " and ".join(str(item.layout.shape) for item in arrays)
                raise ShapeError(f"{text!r} does not fit shapes {shapes}")
            extents[label] = extent if extent != 1 else extents.get(label, 1)
    if not arrow:
        right = "..." + "".join(
            letter for letter in _LETTERS if left.count(letter) == 1
        )
    output = _labels(right, -min(0, *extents, 0))

    views = [
        _distinct(item, labels, extents)
        for item, labels in zip(arrays, terms, strict=True)
    ]
    (first, kept), graph = views[0], current().graph
    if len(views) == 1 and len(kept) == len(output) and first.dtype == result_type:
        return (
            first.viewed(first.layout.permuted([kept.index(label) for label in output]))
            if output
            else first[()]
        )
    factors = [Factor(widened(view, result_type), labels) for view, labels in views]
    summed = [
        label
        for _, labels in views
        for label in labels
        if label not in output and extents[label] > 1
    ]
    if len(views) == 2 and summed:
        factors = [
            _presummed(factor, view, summed)
            for factor, (view, _) in zip(factors, views, strict=True)
        ]
    return value(graph.cast(products.einsum(graph, factors, output), result_type))
