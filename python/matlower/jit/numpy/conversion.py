"""Turns anything that NumPy takes as an array into a node, with NumPy's rules for types."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64, DType, is_float, is_supported
from matlower.errors import IntegerOverflowError, InvalidValueError, ShapeError
from matlower.jit.flow.paths import check, distribute
from matlower.jit.graph import integers
from matlower.jit.graph.layout import Layout, Shape, dense
from matlower.jit.graph.nodes import Node, Port
from matlower.jit.trace.array import C_ORDER, TracedArray, TracedSeries, array
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedEither
from matlower.jit.trace.values import (
    NOT_KNOWN,
    PYTHON_DTYPES,
    NumpyValue,
    Traced,
    TracedNumber,
    TracedScalar,
    handles,
    is_a,
    nodes_of,
    python_type,
    traced_in,
)


def element_type(dtype: Any) -> DType:
    """`dtype` in the machine's byte order, if a kernel can compute with it."""
    result: DType = np.dtype(dtype)
    result = result if result.isnative else result.newbyteorder("=")
    if not is_supported(result):
        what = (
            "complex numbers are" if result.kind == "c" else f"arrays of {result} are"
        )
        refuse(
            f"{what} not supported: elements are bool, integers or floats of up to 64 bits"
        )
    return result


def unwrapped(item: Any) -> Any:
    """The array that a list stands for, if its items lie in memory together."""
    whole = getattr(type(item), "as_traced", None)
    return item if whole is None else whole(item)


@handles(Node)
def node_of(item: Any, dtype: DType | None = None, *, is_element: bool = False) -> Node:
    """The elements of `np.asarray(item, dtype)`.

    Python's numbers must fit an integer type, where an array's would wrap. So must
    a NumPy scalar that `is_element` of a signed array.
    """
    graph, item = current().graph, unwrapped(item)
    if isinstance(item, TracedNumber | NumpyValue):
        node = item.node()
        if dtype is None or dtype == node.dtype:
            return node
        if (
            dtype == FLOAT64
            and isinstance(item, TracedNumber | TracedScalar)
            and item.widened
        ):
            return item.widened
        is_scalar = is_element and isinstance(item, TracedScalar) and dtype.kind == "i"
        if is_scalar or (isinstance(item, TracedNumber) and dtype.kind in "iu"):
            check_fits(node, dtype)
        return graph.cast(node, dtype)
    if isinstance(item, TracedEither):
        merged = distribute(
            item,
            lambda case: array(node_of(case, dtype, is_element=is_element)),
            is_pure=True,
        )
        if isinstance(merged, TracedEither):
            refuse(f"the type or the shape of this value {NOT_KNOWN}", *merged.nodes())
        return node_of(merged)
    if isinstance(item, list | tuple) and any(True for _ in traced_in(item)):
        return _from_nested(item, dtype)
    if is_a(item, np.ndarray) and type(item) not in (np.ndarray, np.memmap):
        refuse(f"{type(item).__name__} has arithmetic of its own: use np.asarray")
    if is_element and is_a(item, np.generic):
        item = np.array([item], dtype).reshape(())
    data = np.asarray(item, dtype)
    return graph.constant(data.astype(element_type(data.dtype), copy=False))


def check_fits(node: Node, dtype: DType) -> None:
    """Raises what Python would if it made an int of the scalar, and stored that in `dtype`."""
    graph, (low, high) = current().graph, integers.limits(dtype)
    if is_float(node.dtype):
        node = graph.cast(node, FLOAT64)
        check(
            graph.compare("not_equal", node, node),
            InvalidValueError,
            "cannot convert float NaN to integer",
        )
        outside = (
            graph.compare(
                "less_equal",
                node,
                np.nextafter(float(low), -np.inf) if low < -(2**53) else low - 1,
            ),
            graph.compare("greater_equal", node, high + 1),
        )
    else:
        least, most = integers.limits(node.dtype)
        outside = (
            graph.compare("less", node, max(low, least)),
            graph.compare("greater", node, min(high, most)),
        )
    check(
        graph.map("logical_or", *outside),
        IntegerOverflowError,
        f"a Python integer is out of bounds for {dtype}",
    )


def _flattened(item: Any, leaves: list[Any]) -> Shape:
    """Adds the arrays and numbers of nested lists to `leaves`, and returns their shape."""
    item = unwrapped(item)
    if not isinstance(item, list | tuple) or not any(True for _ in traced_in(item)):
        if not isinstance(item, Traced) and not python_type(item):
            item = item if is_a(item, np.generic) else np.asarray(item)
        leaves.append(item)
        return shape_of(item)
    shapes = {_flattened(member, leaves) for member in item}
    if len(shapes) > 1:
        raise InvalidValueError(
            "setting an array element with a sequence. The requested array has an inhomogeneous shape"
        )
    return (len(item), *shapes.pop())


def possible_types(item: Any) -> set[DType]:
    if isinstance(item, TracedEither):
        return set().union(*(possible_types(case) for _, case in item.cases()))
    kind = python_type(item)
    if kind is not None and isinstance(item, Traced):
        return {PYTHON_DTYPES[kind]}
    return {item.dtype if isinstance(item, NumpyValue) else np.asarray(item).dtype}


def ambiguous_leaf(item: Any) -> TracedEither | None:
    """A member of nested lists whose case decides the type of their array."""
    members = list(traced_in(item))
    if not any(isinstance(member, TracedEither) for member in members):
        return None
    leaves: list[Any] = []
    _flattened(item, leaves)
    types = [possible_types(leaf) for leaf in leaves]
    if all(dtype.kind in "biuf" for own in types for dtype in own):
        certain = [next(iter(own)) for own in types if len(own) == 1]
        if certain and np.result_type(*certain) == np.result_type(*set().union(*types)):
            return None
    return next((leaf for leaf, own in zip(leaves, types) if len(own) > 1), None)


def _from_nested(item: Any, dtype: DType | None) -> Node:
    graph = current().graph
    leaves: list[Any] = []
    shape = _flattened(item, leaves)
    if dtype is None:
        if (leaf := ambiguous_leaf(item)) is not None:
            refuse(
                f"the type of this list's array {NOT_KNOWN}: give np.array a dtype",
                *leaf.nodes(),
            )
        dtype = element_type(np.result_type(*set().union(*map(possible_types, leaves))))
    if 0 in shape:
        return graph.constant(np.empty(shape, dtype))
    places: list[tuple[Layout, Node]] = []
    start = 0
    for leaf in leaves:
        node = node_of(leaf, dtype, is_element=True)
        places.append((dense(node.shape)._replace(offset=start), node))
        start += node.size
    return graph.assemble(shape, places)


def shape_of(item: Any) -> Shape:
    """With no length left to run time."""
    if isinstance(item, TracedEither):
        shapes = {shape_of(case) for _, case in item.cases()}
        if len(shapes) > 1:
            refuse(f"the shape of this value {NOT_KNOWN}", *item.nodes())
        return shapes.pop()
    if python_type(item) or isinstance(item, np.generic):
        return ()
    return item.shape if type(item) is np.ndarray else as_array(item).layout.shape


def as_array(item: Any, dtype: DType | None = None) -> TracedArray:
    """`np.asarray(item, dtype)`, of a fixed shape."""
    item = unwrapped(item)
    item = item.fixed() if isinstance(item, TracedSeries) else item
    if isinstance(item, TracedArray) and dtype in (None, item.dtype):
        return item
    return array(node_of(item, dtype), order_of(item))


def as_ndarray(item: Any) -> TracedArray | TracedSeries:
    """The same, where a run-time length can stay one."""
    item = unwrapped(item)
    return item if isinstance(item, TracedSeries) else as_array(item)


def order_of(*items: Any) -> frozenset[Port] | None:
    """That of a new array which NumPy lays out like these; see `Storage.order`."""
    orders = [
        item.order
        if isinstance(item, TracedArray)
        else None
        if type(item) is np.ndarray and not item.flags.c_contiguous
        else C_ORDER
        for item in items
    ]
    return None if None in orders else C_ORDER.union(*filter(None, orders))


def stand_in(item: Any) -> Any:
    """Something small that NumPy promotes as it would `item`."""
    kind = python_type(item)
    if kind is None:
        return np.ones(1, item.dtype)
    return kind(1) if isinstance(item, Traced) else item


def operand(item: Any) -> Any:
    """Something with a dtype, unless `item` is a Python number, whose type is still open."""
    is_ready = python_type(item) or isinstance(item, TracedScalar)
    return item if is_ready else as_ndarray(item)


def broadcast_shape(*shapes: Shape) -> Shape:
    def joined(a: Shape, b: Shape) -> Shape:
        if a == b or not a or not b:
            return a or b
        pairs = list(zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b))
        if any(m != n and 1 not in (m, n) for m, n in pairs):
            listed = " and ".join(map(str, shapes))
            raise ShapeError(f"shapes {listed} do not broadcast together")
        return tuple(n if m == 1 else m for m, n in pairs)

    return functools.reduce(joined, shapes, ())


def broadcast(nodes: Sequence[Node]) -> list[Node]:
    graph, shape = current().graph, broadcast_shape(*(node.shape for node in nodes))
    return [graph.broadcast(node, shape) for node in nodes]


def constant(item: Any, what: str = "an axis, a count or an option") -> Any:
    """`item`, with the real value of everything traced in it."""
    if isinstance(item, Traced):
        return item.require_known(f"{what} must be constant, but this one {NOT_KNOWN}")
    if isinstance(item, slice):
        return slice(*constant((item.start, item.stop, item.step), what))
    if isinstance(item, list | tuple) and any(True for _ in traced_in(item)):
        members = (constant(member, what) for member in item)
        return (
            list(members)
            if isinstance(item, list)
            else tuple.__new__(type(item), members)
        )
    return item


def extents(shape: Any) -> list[Any]:
    """A shape's numbers, any of which may still be traced."""
    is_sequence = isinstance(shape, list | tuple | range) or (
        isinstance(shape, np.ndarray) and shape.ndim > 0
    )
    return list(shape) if is_sequence else [shape]


def fixed_extent(extent: Any) -> int:
    hidden = current().generic_extents
    for length, node in hidden.items() if isinstance(extent, TracedNumber) else ():
        if extent.node() is node:
            return length
    return range(constant(extent, "a size")).stop


def fixed_shape(shape: Any) -> Shape:
    return tuple(map(fixed_extent, extents(shape)))


def index_node(item: Any) -> Node:
    """An int64 scalar, of anything that Python takes as an index."""
    if isinstance(item, TracedEither):
        return (
            node_of(item, INT64)
            if all(t.kind in "biu" for t in possible_types(item))
            else refuse(f"the type of this index {NOT_KNOWN}", *nodes_of(item))
        )
    if not isinstance(item, Traced):
        return current().graph.integer(max(min(range(item).stop, 2**62), -(2**62)))
    if not hasattr(type(item), "__index__") or (
        isinstance(item, np.ndarray) and item.ndim
    ):
        range(
            stand_in(item)[0] if isinstance(item, TracedScalar) else stand_in(item)
        )  # Python's own error.
    return node_of(item, INT64)


def is_empty(values: Any) -> bool:
    """Where NumPy repeats values to fill some places, no values leave those as they are."""
    return bool(np.ndim(values)) and not as_array(values).layout.size
