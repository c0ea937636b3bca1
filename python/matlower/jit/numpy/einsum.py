"""np.einsum's subscripts, diagonals and broadcasting. The graph orders the products."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from matlower.builder.types import is_float
from matlower.errors import ShapeError
from matlower.jit.graph import products
from matlower.jit.graph.layout import Layout, NDArray
from matlower.jit.graph.products import Factor
from matlower.jit.numpy.conversion import as_array, constant, element_type
from matlower.jit.numpy.products import widened
from matlower.jit.trace.array import TracedArray, value
from matlower.jit.trace.context import current
from matlower.jit.trace.values import handles

# As NumPy numbers them in lists of axes. Those of an ellipsis count back from -1.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase
# The most multiplications that NumPy is asked to show its order on.
_MAX_PROBE = 1 << 20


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


def _laid_out_like(view: TracedArray, limit: int) -> NDArray:
    """An array with this order of axes, and these gaps, and no axis over `limit`."""
    layout = view.layout
    shape = [min(extent, limit) for extent in layout.shape]
    order = sorted(range(view.ndim), key=lambda axis: abs(layout.strides[axis]))
    strides, size, dense = [0] * view.ndim, 1, 1
    for axis in order:
        if stride := abs(layout.strides[axis]):
            strides[axis] = size + (stride != dense and shape[axis] > 1)
            size, dense = strides[axis] * shape[axis], stride * layout.shape[axis]
    in_bytes = [stride * view.dtype.itemsize for stride in strides]
    array = np.ndarray(shape, view.dtype, np.empty(size, view.dtype), 0, in_bytes)
    steps = [slice(None, None, -1 if stride < 0 else 1) for stride in layout.strides]
    return array[tuple(steps)] if steps else array


def _summed_first(
    views: list[tuple[TracedArray, tuple[int, ...]]],
    this: int,
    output: list[int],
    options: dict[str, Any],
) -> list[int]:
    """The axes of one of two operands that NumPy adds up before it multiplies.

    They decide where infinities give NaN. They depend on the loops and buffers
    that this version of NumPy picks, so it is asked.
    """
    (view, labels), (other, others) = views[this], views[1 - this]
    own = [
        axis
        for axis, label in enumerate(labels)
        if label not in (*others, *output) and view.layout.shape[axis] > 1
    ]
    if not (own and is_float(other.dtype) and view.layout.size and other.layout.size):
        return []
    names = sorted({*labels, *others})
    is_small = view.layout.size * other.layout.size <= _MAX_PROBE
    limit = _MAX_PROBE if is_small else max(2, int(_MAX_PROBE ** (1 / len(names))))
    probes = [_laid_out_like(each, limit) for each, _ in views]
    probes[1 - this][...] = np.inf
    subscripts = [[names.index(label) for label in term] for _, term in views]
    result = [names.index(label) for label in output if label in names]

    def is_summed_first(axis: int) -> bool:
        probes[this][...] = 1
        np.moveaxis(probes[this], axis, 0)[0] = 0
        operands = probes[0], subscripts[0], probes[1], subscripts[1], result
        with np.errstate(all="ignore"):
            return not np.isnan(np.einsum(*operands, **options)).any()

    return list(filter(is_summed_first, own))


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
    options = {"dtype": dtype, "casting": casting, "optimize": constant(optimize)}
    for this, (node, term) in enumerate(factors if len(factors) == 2 else ()):
        if axes := _summed_first(views, this, output, options):
            rest = tuple(label for i, label in enumerate(term) if i not in axes)
            factors[this] = Factor(products.total(graph, node, axes), rest)
    return value(graph.cast(products.einsum(graph, factors, output), result_type))
