"""Products, factorisations, reductions and scans."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from matlower.builder import Function, Value
from matlower.builder.types import is_float
from matlower.jit.graph.layout import Shape, dense
from matlower.jit.graph.nodes import Node
from matlower.jit.lower import moves
from matlower.jit.lower.functions import FUNCTIONS
from matlower.jit.lower.values import Values, source

# The freedom that each setting of `math=` gives within one sum.
_SUM_FLAGS = {"strict": (), "blas": ("reassoc", "contract"), "fast": ("fast",)}
_WHOLE_REDUCTIONS = {"multiply": "product", "maximum": "max", "minimum": "min"}
_MAX_UNROLLED_MATRICES = 2
_MAX_UNROLLED_SCAN = 16


def _summed(f: Function, node: Node, compute: Callable[[], Value]) -> Value:
    with f.fast_math(*_SUM_FLAGS[node.math]):
        result = compute()
    # The fence keeps one sum's freedom from re-bracketing its neighbours.
    return result.fence() if node.math == "blas" and is_float(node.dtype) else result


def _over_leading_axes(
    values: Values,
    operands: Sequence[Node],
    results: Sequence[Node],
    compute: Callable[..., Sequence[Value]],
) -> list[Value]:
    """`compute` of each matrix of the operands. The results have their leading axes."""
    f, leading = values.f, operands[0].shape[:-2]
    axes, count = range(len(leading)), math.prod(leading)
    cores = [dense(result.shape).without(*axes) for result in results]
    if count <= _MAX_UNROLLED_MATRICES:
        joined = [f.poison(moves.type_of(r.dtype, r.shape)) for r in results]
        for number in range(count):
            items = [dense(operand.shape).without(*axes) for operand in operands]
            parts = compute(
                *(
                    values.view(operand, item._replace(offset=number * item.size))
                    for operand, item in zip(operands, items, strict=True)
                )
            )
            if count == 1:
                return [
                    moves.shaped(p, r.shape)
                    for p, r in zip(parts, results, strict=True)
                ]
            joined = [
                moves.update(
                    f, whole, r.shape, core._replace(offset=number * core.size), part
                )
                for whole, r, core, part in zip(
                    joined, results, cores, parts, strict=True
                )
            ]
        return joined
    sources = [source(operand) for operand in operands]
    places = [values.address(base) for base, _ in sources]
    outputs = [values.temporary(result.dtype, result.size) for result in results]
    with contextlib.ExitStack() as loops:
        trip = f.constant(0, np.int64)
        for axis in (axis for axis in axes if leading[axis] > 1):
            index = loops.enter_context(f.loop(leading[axis])).index
            trip = trip * leading[axis] + index
            places = [
                place + index * layout.strides[axis] if layout.strides[axis] else place
                for place, (_, layout) in zip(places, sources, strict=True)
            ]
        parts = compute(
            *(
                values.load(place, layout.without(*axes), base.dtype)
                for place, (base, layout) in zip(places, sources, strict=True)
            )
        )
        for output, core, part in zip(outputs, cores, parts, strict=True):
            values.store(output + trip * core.size, core, part)
    return [
        values.load(output, dense(result.shape), result.dtype)
        for output, result in zip(outputs, results, strict=True)
    ]


def matmul(values: Values, node: Node) -> Value:
    def multiply(a: Value, b: Value) -> list[Value]:
        # Each value is its array's transpose, and (AB)' = B'A'.
        return [_summed(values.f, node, lambda: b @ a)]

    a, b = node.operands
    if any(source(b)[1].strides[:-2]):
        return _over_leading_axes(values, (a, b), [node], multiply)[0]
    # All share one right operand, so the left ones are the rows of one matrix.
    right = values.view(b, dense(b.shape).without(*range(len(b.shape) - 2)))
    return multiply(values[a], right)[0]


def linalg(values: Values, node: Node, fields: Sequence[Node]) -> dict[Node, Value]:
    name, options = node.detail

    def factorise(*matrices: Value) -> list[Value]:
        chosen = dict.fromkeys((*options, "row_major"), True)
        results = values.f.linalg(name, *matrices, **chosen)
        return [results[field.detail] for field in fields]

    found = _over_leading_axes(values, node.operands, fields, factorise)
    return dict(zip(fields, found, strict=True))


def einsum(values: Values, node: Node) -> Value:
    """The regrouped result if that is finite, and otherwise the sum as it was written."""
    f, (regrouped, *factors) = values.f, node.operands
    terms, output = node.detail
    extents = {
        label: extent
        for labels, factor in zip(terms, factors, strict=True)
        for label, extent in zip(labels, factor.shape, strict=True)
    }
    fast, whole = values[regrouped], dense(node.shape)
    # Zero times anything is NaN unless that is finite.
    zeros = fast * 0
    with f.fast_math("reassoc"):
        test = zeros.reduce("sum") if zeros.shape else zeros

    def as_written() -> Value:
        result = values.temporary(node.dtype, node.size)
        values.store(result, whole, moves.shaped(f.constant(0, node.dtype), node.shape))
        places = [result]
        for factor in factors:  # Copied here, so that the usual path stores nothing.
            places.append(values.temporary(factor.dtype, factor.size))
            values.store(places[-1], dense(factor.shape), values[factor])
        strides = [
            dict(zip(labels, dense(array.shape).strides, strict=True))
            for labels, array in zip((output, *terms), (node, *factors), strict=True)
        ]
        with contextlib.ExitStack() as loops:
            for label, extent in extents.items():
                index = loops.enter_context(f.loop(extent)).index
                places = [p + index * s.get(label, 0) for p, s in zip(places, strides)]
            product = places[1][0]
            for place in places[2:]:
                product *= place[0]
            places[0][0] += product
        return values.load(result, whole, node.dtype)

    with f.block() as block:
        with f.when(test != 0, is_likely=False):
            block.exit(as_written())
        block.exit(fast)
    result: Value = block.results[0]
    return result


def reduce(values: Values, node: Node) -> Value:
    f, (operand,), (name, gone) = values.f, node.operands, node.detail
    if node.size == 1:
        whole = values[operand]
        if name == "add":
            return moves.shaped(
                _summed(f, node, lambda: whole.reduce("sum")), node.shape
            )
        flags = {"fast": ["fast"], "strict": []}.get(
            node.math, ["nsz"] * (name != "multiply")
        )
        with f.fast_math(*flags):
            return moves.shaped(whole.reduce(_WHOLE_REDUCTIONS[name]), node.shape)
    rank, count = len(operand.shape), operand.size // node.size
    kept = [axis for axis in range(rank) if axis not in gone]
    # Whichever of the two has the last axis stays last, so that rows stay whole.
    last = max(axis for axis in range(rank) if operand.shape[axis] > 1)
    axis = int(last in gone)
    order = [*kept, *gone] if axis else [*gone, *kept]
    shape: Shape = (node.size, count) if axis else (count, node.size)
    matrix = moves.shaped(
        values.view(operand, dense(operand.shape).permuted(order)), shape
    )
    if name == "add":
        ones = moves.shaped(
            f.constant(1, node.dtype), (count, 1) if axis else (1, count)
        )
        sums = _summed(f, node, lambda: ones @ matrix if axis else matrix @ ones)
        return moves.shaped(sums, node.shape)
    # Taking an element twice changes no extreme, so the halves may overlap.
    while (count := shape[axis]) > 1:
        half = (count + 1) // 2
        halves = [dense(shape).sliced(axis, start, half) for start in (0, count - half)]
        sides = [moves.view(f, matrix, layout) for layout in halves]
        with f.fast_math(*["fast"] * (node.math == "fast")):
            matrix, shape = FUNCTIONS[name](f, *sides), halves[0].shape
    return moves.shaped(matrix, node.shape)


def scan(values: Values, node: Node, apply: Callable[[Value, Value], Value]) -> Value:
    f, (operand,), (_, axis) = values.f, node.operands, node.detail
    whole, count = dense(node.shape), node.shape[axis]
    first, step = whole.without(axis), whole.strides[axis]
    running = values.view(operand, first)
    if count <= _MAX_UNROLLED_SCAN:
        result: Value = values[operand]
        for number in range(1, count):
            place = first._replace(offset=number * step)
            running = apply(running, values.view(operand, place))
            result = moves.update(f, result, node.shape, place, running)
        return result
    memory = values.temporary(node.dtype, node.size)
    values.store(memory, whole, values[operand])
    with f.loop(1, count, carry=[running]) as loop:
        address = memory + loop.index * step
        running = apply(loop.values[0], values.load(address, first, node.dtype))
        values.store(address, first, running)
        loop.next(running)
    return values.load(memory, whole, node.dtype)
