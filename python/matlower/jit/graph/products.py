"""Products, einsum and factorisations, as nodes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from matlower.builder.operations import linalg_signature
from matlower.builder.types import is_float
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.layout import Layout, dense
from matlower.jit.graph.nodes import Node, Op

# Longer sums go by blocks, which keeps their rounding near that of NumPy's pairs.
_LONG_SUMS = {4: 512, 8: 4096}
_SUM_BLOCK = 128


class Factor(NamedTuple):
    """An operand of einsum, with a different label for each axis."""

    node: Node
    labels: tuple[int, ...]


def matmul(graph: Graph, a: Node, b: Node) -> Node:
    """Both have the same type and leading axes, and at least two axes."""
    shape = (*a.shape[:-1], b.shape[-1])
    if not a.size or not b.size:
        return graph.full(shape, 0, a.dtype)
    return graph.node(Op.MATMUL, a.dtype, shape, (a, b), math=graph.math_of(a.dtype))


def total(graph: Graph, node: Node, axes: Sequence[int]) -> Node:
    """The sum over some axes."""
    kept = [axis for axis in range(len(node.shape)) if axis not in axes]
    shape = tuple(node.shape[axis] for axis in kept)
    if not node.size:
        return graph.full(shape, 0, node.dtype)
    count = node.size // math.prod(shape)
    if not is_float(node.dtype) or count <= _LONG_SUMS[node.dtype.itemsize]:
        return graph.reduce("add", node, axes)
    # NumPy too adds whole rows in turn, where the last axis is kept.
    if kept and kept[-1] == len(node.shape) - 1 and shape[-1] > 1:
        return graph.reduce("add", node, axes)
    rank, (blocks, rest) = len(shape), divmod(count, _SUM_BLOCK)
    rows = graph.reshape(graph.transpose(node, [*kept, *axes]), (*shape, count))
    whole = graph.slice(rows, rank, 0, count - rest)
    sums = graph.reshape(whole, (*shape, blocks, _SUM_BLOCK))
    result = total(graph, graph.reduce("add", sums, [rank + 1]), [rank])
    if rest:
        last = graph.slice(rows, rank, count - rest, rest)
        result = graph.map("add", result, graph.reduce("add", last, [rank]))
    return result


def einsum(graph: Graph, factors: Sequence[Factor], output: Sequence[int]) -> Node:
    """The sum of products, computed as matrix products of pairs.

    That moves factors out of sums, which is the same but for rounding only while
    all is finite. An EINSUM node falls back to the sum as written where it isn't.
    """
    names: dict[int, int] = {}
    for label in itertools.chain(*(factor.labels for factor in factors)):
        names.setdefault(label, len(names))
    factors = [
        Factor(f.node, tuple(names[label] for label in f.labels)) for f in factors
    ]
    output = tuple(names[label] for label in output)

    pending = [
        _narrowed(graph, factor, _labels(factors[:i] + factors[i + 1 :], output))
        for i, factor in enumerate(factors)
    ]
    is_regrouped = len(factors) > 2 or (len(factors) == 2 and pending != factors)
    while len(pending) > 1:
        i, j = min(
            itertools.combinations(range(len(pending)), 2),
            key=lambda pair: _cost(pending, pair, output),
        )
        b, a = pending.pop(j), pending.pop(i)
        pending.insert(i, _multiplied(graph, a, b, _labels(pending, output), output))
    result = _arranged(graph, pending[0], output, {})
    is_summed = len(names) > len(output) and all(factor.node.size for factor in factors)
    if (
        not (is_regrouped and is_summed and is_float(result.dtype))
        or graph.math == "fast"
    ):
        return result
    operands = (result, *(factor.node for factor in factors))
    detail = tuple(factor.labels for factor in factors), output
    return graph.node(
        Op.EINSUM, result.dtype, result.shape, operands, detail, math=graph.math
    )


def _labels(factors: Sequence[Factor], output: Sequence[int]) -> set[int]:
    return {*output, *(label for factor in factors for label in factor.labels)}


def _extents(*factors: Factor) -> dict[int, int]:
    return {k: n for f in factors for k, n in zip(f.labels, f.node.shape, strict=True)}


def _cost(
    factors: Sequence[Factor], pair: tuple[int, int], output: Sequence[int]
) -> tuple[int, int]:
    """Greedy: the smallest result first, and of those the least work."""
    extents = _extents(*(factors[i] for i in pair))
    needed = _labels([f for i, f in enumerate(factors) if i not in pair], output)
    size = math.prod(extent for label, extent in extents.items() if label in needed)
    return size, math.prod(extents.values())


def _narrowed(graph: Graph, factor: Factor, needed: set[int]) -> Factor:
    """Sums over the axes that nothing else has."""
    gone = [i for i, label in enumerate(factor.labels) if label not in needed]
    if not gone:
        return factor
    kept = tuple(label for label in factor.labels if label in needed)
    return Factor(total(graph, factor.node, gone), kept)


def _arranged(
    graph: Graph, factor: Factor, labels: Sequence[int], extents: dict[int, int]
) -> Node:
    """The factor with an axis for each label. It repeats along those that it lacks."""
    strides = dict(zip(factor.labels, dense(factor.node.shape).strides, strict=True))
    extents = extents | _extents(factor)
    shape = [extents[label] for label in labels]
    layout = Layout.of(shape, [strides.get(label, 0) for label in labels])
    return graph.view(factor.node, layout)


def _multiplied(
    graph: Graph, a: Factor, b: Factor, needed: set[int], output: Sequence[int]
) -> Factor:
    extents = _extents(a, b)
    summed = [label for label in extents if label not in needed]
    order = [*output, *(label for label in extents if label not in output)]
    kept = [label for label in order if label in extents and label in needed]
    if not summed:
        sides = (_arranged(graph, side, kept, extents) for side in (a, b))
        return Factor(graph.map("multiply", *sides), tuple(kept))
    # One label of each side gives the matrices' rows and columns. The others lead.
    row, col = (
        [label for label in kept if label not in other.labels][-1:] for other in (b, a)
    )
    leading = [label for label in kept if label not in row + col]
    shape = tuple(extents[label] for label in leading)
    rows, depth, cols = (math.prod(extents[k] for k in ks) for ks in (row, summed, col))
    left = _arranged(graph, a, leading + row + summed, extents)
    right = _arranged(graph, b, leading + summed + col, extents)
    product = matmul(
        graph,
        graph.reshape(left, (*shape, rows, depth)),
        graph.reshape(right, (*shape, depth, cols)),
    )
    labels = (*leading, *row, *col)
    return Factor(graph.reshape(product, tuple(extents[k] for k in labels)), labels)


def linalg(
    graph: Graph, name: str, operands: Sequence[Node], options: Sequence[str] = ()
) -> dict[str, Node]:
    """The results of an operation of cc/ir/linalg_ops.h, by name.

    The operands are matrices, with the same leading axes. A vector is a column.
    """
    first = operands[0]
    leading, sizes = first.shape[:-2], first.shape[-2:]
    if len(operands) > 1:
        sizes += operands[-1].shape[-1:]
    detail = name, tuple(sorted(options))
    results = linalg_signature(name, first.dtype, sizes, detail[1]).results
    if not math.prod(leading):
        return {
            k: graph.full(leading + s, 0, dtype) for k, (dtype, s) in results.items()
        }
    call = graph.node(Op.LINALG, first.dtype, leading, tuple(operands), detail)
    return {
        key: graph.node(Op.FIELD, dtype, leading + shape, (call,), key)
        for key, (dtype, shape) in results.items()
    }
