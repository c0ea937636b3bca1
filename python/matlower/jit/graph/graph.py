"""Makes the nodes and statements of one program, sharing and simplifying as it goes."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from matlower._native import MIN_LENGTH
from matlower.builder.types import BOOL, INT64, MAX_ELEMENTS, UINT8, DType, is_float
from matlower.jit.graph import integers, scalars
from matlower.jit.graph.integers import Linear, linear
from matlower.jit.graph.layout import Layout, NDArray, Shape, dense
from matlower.jit.graph.nodes import (
    Buffer,
    Compound,
    Define,
    If,
    Loop,
    Node,
    Op,
    Origin,
    Port,
    Region,
    Statement,
)

_Statement = TypeVar("_Statement", bound=Statement)

# Work on larger constants is left to the kernel, which may need only a part.
_MAX_FOLDED = 1 << 16
_MAX_MERGED_INSERTS = 256


def known(node: Node) -> NDArray | None:
    """The node's elements, read-only, if they are known while tracing."""
    if node.op is Op.CONSTANT:
        data: NDArray = node.detail
        return data
    is_view = node.op is Op.VIEW and len(node.operands) == 1
    if is_view and node.operands[0].op is Op.CONSTANT and node.size <= MAX_ELEMENTS:
        data = node.detail.read(node.operands[0].detail)
        return data
    return None


def as_int(node: Node) -> int | None:
    return int(node.detail) if node.op is Op.CONSTANT else None


class Graph:
    """One item's program. `body` is its statements, and `region` takes the next."""

    def __init__(self, locate: Callable[[], Origin] = lambda: None) -> None:
        self.math = "strict"
        self.inputs: list[Port] = []
        self.lengths: list[Node] = []
        self.body = self.region = Region()
        # A measure of how much code has been traced, for deciding what to unroll.
        self.work = 0
        self.branches = 0
        self._locate = locate
        self._numbers = itertools.count()
        self._shared: dict[Any, Node] = {}
        self._start = self.add(Define())

    # Statements.

    def now(self) -> int:
        """A number above that of every node and statement so far."""
        return next(self._numbers)

    def add(self, statement: _Statement) -> _Statement:
        statement.region, statement.number = self.region, self.now()
        statement.origin = self._locate()
        self.region.statements.append(statement)
        self.work += 2
        self.branches += isinstance(statement, If)
        return statement

    @contextlib.contextmanager
    def inside(self, statement: Compound) -> Iterator[None]:
        """Adds to the statement's body, and closes that afterwards."""
        outer, self.region = self.region, statement.body
        try:
            yield
        finally:
            self.region, statement.body.is_open = outer, False

    @contextlib.contextmanager
    def before_end_of(self, region: Region) -> Iterator[None]:
        """Adds to a region that has been ended, ahead of its last statement."""
        outer, self.region, last = self.region, region, region.statements.pop()
        try:
            yield
        finally:
            region.statements.append(last)
            self.region = outer

    def discard_from(self, position: int) -> list[Statement]:
        """Takes the statements from this one on out of the present region."""
        discarded = self.region.statements[position:]
        del self.region.statements[position:]
        nowhere = Region()
        nowhere.is_open = False
        for statement in discarded:
            statement.region = nowhere
        return discarded

    def add_loop(self, count: Node | None, site: Any = None) -> Loop:
        loop = self.add(Loop(count, site=site))
        outer, self.region = self.region, loop.body
        loop.head = self.add(Define())
        self.region = outer
        loop.trip = self.pinned(Op.TRIP, INT64, (), (), loop, loop.head)
        most = integers.MAX_COUNT if count is None else integers.bounds(count)[1]
        loop.trip.bounds = 0, max(min(most, integers.MAX_COUNT) - 1, 0)
        return loop

    def pinned(
        self,
        op: Op,
        dtype: DType,
        shape: Shape,
        operands: tuple[Node, ...],
        detail: Any,
        anchor: Statement | None = None,
    ) -> Node:
        """A node that belongs to `anchor`, or to a new statement here."""
        node = Node(self.now(), op, dtype, shape, operands, detail)
        node.origin, node.anchor = self._locate(), anchor or self.add(Define(node))
        return node

    def load(self, buffer: Buffer, layout: Layout) -> Node:
        layout = self.simplified(layout)
        index = () if layout.index is None else (layout.index,)
        return self.pinned(Op.LOAD, buffer.dtype, layout.shape, index, (buffer, layout))

    # Pure nodes.

    def node(
        self,
        op: Op,
        dtype: DType,
        shape: Shape,
        operands: tuple[Node, ...],
        detail: Any = None,
        *,
        math: str = "strict",
        key: Any = None,
    ) -> Node:
        """The one node that is like this. `key` stands for a detail that has no hash."""
        identity = op, dtype, shape, operands, detail if key is None else key, math
        node = self._shared.get(identity)
        if node is None:
            node = Node(self.now(), op, dtype, shape, operands, detail)
            node.math, node.origin = math, self._locate()
            for operand in operands:
                own, other = node.anchor, operand.anchor
                if other is not None and (own is None or own.number < other.number):
                    node.anchor = other
            if dtype.kind in "iu":
                node.bounds = integers.infer_bounds(node)
            self._shared[identity] = node
            self.work += _weight(node)
        return node

    def math_of(self, dtype: DType) -> str:
        return self.math if is_float(dtype) else "strict"

    def input(self, port: Port) -> Node:
        node = self.node(Op.INPUT, port.dtype, port.shape, (), port)
        node.anchor = self._start if port.is_stacked else None
        return node

    def add_length(self, ports: list[Port]) -> Node:
        node = self.node(Op.LENGTH, INT64, (), (), ports, key=len(self.lengths))
        node.bounds = MIN_LENGTH, integers.MAX_COUNT
        self.lengths.append(node)
        return node

    def constant(self, data: Any, dtype: DType | None = None) -> Node:
        """A copy of `data`. An axis that only repeats takes no memory."""
        array = np.asarray(data, dtype)
        if array.ndim and array.size and 0 in array.strides:
            once = array[tuple(slice(None if step else 1) for step in array.strides)]
            if once.size < array.size:
                return self.broadcast(self.constant(once.copy()), array.shape)
        content = array.tobytes()
        frozen = np.ndarray(array.shape, array.dtype, content)
        return self.node(Op.CONSTANT, array.dtype, array.shape, (), frozen, key=content)

    def full(self, shape: Shape, value: Any, dtype: DType) -> Node:
        return self.broadcast(self.constant(value, dtype), shape)

    def undefined(self, dtype: DType, shape: Shape) -> Node:
        return self.node(Op.UNDEFINED, dtype, shape, ())

    def map(self, name: str, *operands: Node, dtype: DType | None = None) -> Node:
        """An element-wise function, named as NumPy's is, of operands of one shape."""
        first = operands[0]
        dtype = first.dtype if dtype is None else dtype
        if not first.size:
            return self.constant(np.empty(first.shape, dtype))
        if first.size <= _MAX_FOLDED and hasattr(np, name):
            values = [known(operand) for operand in operands]
            if all(value is not None for value in values):
                with np.errstate(all="ignore"):
                    return self.constant(getattr(np, name)(*values).astype(dtype))
        if not first.shape and first.dtype.kind in "biu":
            simpler = scalars.simplified(self, name, dtype, operands)
            if simpler is not None:
                return simpler
        is_fast = self.math_of(first.dtype) == "fast"
        math = "fast" if is_fast else "strict"
        return self.node(Op.MAP, dtype, first.shape, operands, name, math=math)

    def compare(self, name: str, a: Node, b: Node | int | float) -> Node:
        other = b if isinstance(b, Node) else self.full(a.shape, b, a.dtype)
        return self.map(name, a, other, dtype=BOOL)

    def select(self, condition: Node, chosen: Node, other: Node) -> Node:
        if chosen is other or other.op is Op.UNDEFINED:
            return chosen
        test = known(condition) if condition.size <= _MAX_FOLDED else None
        if chosen.op is Op.UNDEFINED or (test is not None and not test.any()):
            return other
        if test is not None and test.all():
            return chosen
        if chosen.dtype == BOOL and not chosen.shape:
            if chosen.op is Op.CONSTANT:
                flipped = condition if chosen.detail else self.negation(condition)
                return self.map(scalars.JOINS[bool(chosen.detail)], flipped, other)
            if other.op is Op.CONSTANT:
                return self.select(self.negation(condition), other, chosen)
        operands = condition, chosen, other
        return self.node(Op.SELECT, chosen.dtype, chosen.shape, operands)

    def negation(self, condition: Node) -> Node:
        return self.map("logical_not", condition)

    def cast(self, node: Node, dtype: DType) -> Node:
        if node.dtype == dtype:
            return node
        if node.op is Op.CONSTANT:
            with np.errstate(all="ignore"):
                return self.constant(node.detail.astype(dtype))
        if node.op is Op.VIEW and (node.detail.repeats or known(node) is not None):
            return self.view(self.cast(node.operands[0], dtype), node.detail)
        return self.node(Op.CAST, dtype, node.shape, (node,))

    # Integers.

    def integer(self, value: Node | int) -> Node:
        return value if isinstance(value, Node) else self.constant(value, INT64)

    def affine(self, *terms: tuple[Node | int, int]) -> Node:
        """The sum of int64 scalars, each times a constant."""
        total = self.integer(0)
        for term, factor in terms:
            scaled = self.map("multiply", self.integer(term), self.integer(factor))
            total = self.map("add", total, scaled)
        return total

    def from_linear(self, form: Linear) -> Node:
        """The one node for this sum, however it was written."""
        if not form.terms:
            return self.constant(form.constant, INT64)
        last, factor = form.terms[-1]
        if form.constant:
            name, parts = "add", (Linear(0, form.terms), Linear(form.constant))
        elif len(form.terms) > 1:
            name, parts = (
                "add",
                (Linear(0, form.terms[:-1]), Linear(0, form.terms[-1:])),
            )
        elif factor != 1:
            name, parts = "multiply", (linear(last), Linear(factor))
        else:
            return last
        node = self.node(Op.MAP, INT64, (), tuple(map(self.from_linear, parts)), name)
        node.linear = form
        return node

    # Moving elements.

    def simplified(self, layout: Layout) -> Layout:
        """The same layout, with all that is constant about its index in the offset."""
        index = layout.index
        if index is None or index.size > 1:
            return layout
        form = linear(self.reshape(index, ()))
        rest = self.from_linear(Linear(0, form.terms)) if form.terms else None
        return layout._replace(offset=layout.offset + form.constant, index=rest)

    def view(self, base: Node, layout: Layout) -> Node:
        if 0 in layout.shape:
            return self.constant(np.empty(layout.shape, base.dtype))
        layout = self.simplified(layout)
        if base.op is Op.UNDEFINED:
            return self.undefined(base.dtype, layout.shape)
        if base.size == 1:
            layout = Layout(layout.shape, (0,) * len(layout.shape))
        if base.op is Op.VIEW and not (base.detail.index and base.detail.index.shape):
            composed = layout.through(base.detail)
            if composed is not None:
                return self.view(base.operands[0], composed)
        if layout.shape == base.shape and layout.covers(base.size):
            return base
        if base.op is Op.CONSTANT and (folded := self._fold_view(base, layout)):
            return folded
        if base.op is Op.UPDATE and base.detail == layout and layout.index is None:
            return base.operands[1]
        if base.op is Op.INSERT and layout.size == 1 and layout.index is None:
            if layout.offset not in base.detail:
                return self.view(base.operands[0], layout)
            element = base.operands[1 + base.detail.index(layout.offset)]
            return self.reshape(element, layout.shape)
        operands = (base,) if layout.index is None else (base, layout.index)
        return self.node(Op.VIEW, base.dtype, layout.shape, operands, layout)

    def _fold_view(self, base: Node, layout: Layout) -> Node | None:
        if layout.index is not None:
            table = known(layout.index)
            if table is None or layout.size > max(base.size, _MAX_FOLDED):
                return None
            return self.constant(base.detail.take(layout.lanes() + table))
        if not layout.repeats:
            return self.constant(layout.read(base.detail).copy())
        # Every broadcast of these elements becomes the same node.
        extents = [n if step else 1 for n, step in zip(layout.shape, layout.strides)]
        once = Layout.of(extents, layout.strides, layout.offset)
        data = self.constant(once.read(base.detail).reshape(-1).copy())
        spread = dense(once.shape).broadcast(layout.shape)
        return self.node(Op.VIEW, base.dtype, layout.shape, (data,), spread)

    def reshape(self, node: Node, shape: Shape) -> Node:
        return node if node.shape == shape else self.view(node, dense(shape))

    def broadcast(self, node: Node, shape: Shape) -> Node:
        if node.shape == shape:
            return node
        return self.view(node, dense(node.shape).broadcast(shape))

    def transpose(self, node: Node, order: Sequence[int]) -> Node:
        return self.view(node, dense(node.shape).permuted(order))

    def slice(self, node: Node, axis: int, start: int, count: int) -> Node:
        return self.view(node, dense(node.shape).sliced(axis, start, count))

    def update(self, base: Node, layout: Layout, part: Node) -> Node:
        """`base`, with `part` in the elements of `layout`. The last write to one wins."""
        if 0 in layout.shape:
            return base
        layout = self.simplified(layout)
        if layout.covers(base.size):
            return self.reshape(part, base.shape)
        if base.size == 1:
            return self.view(part, dense(base.shape)._replace(offset=part.size - 1))
        if part.op is Op.VIEW and part.operands[0] is base and part.detail == layout:
            return base
        if layout.index is None and layout.size == 1:
            return self.insert(base, {layout.offset: self.reshape(part, ())})
        table: Any = 0 if layout.index is None else known(layout.index)
        new = None if table is None else known(part)
        if new is not None and (
            folded := self._fold_update(base, layout.lanes() + table, new)
        ):
            return folded
        if layout.index is None and layout.size == base.size:
            # It only permutes the axes, and perhaps reverses some.
            order = sorted(
                range(len(part.shape)), key=lambda i: -abs(layout.strides[i])
            )
            source = dense(part.shape)
            for axis, (extent, stride) in enumerate(zip(layout.shape, layout.strides)):
                if stride < 0:
                    source = source.sliced(axis, extent - 1, extent, -1)
            return self.reshape(self.view(part, source.permuted(order)), base.shape)
        operands = (base, part) if layout.index is None else (base, part, layout.index)
        return self.node(Op.UPDATE, base.dtype, base.shape, operands, layout)

    def _fold_update(self, base: Node, lanes: Any, new: Any) -> Node | None:
        if base.op is not Op.CONSTANT and base.size > _MAX_FOLDED:
            return None
        is_undefined = base.op is Op.UNDEFINED
        old = np.zeros(base.shape, base.dtype) if is_undefined else known(base)
        if old is None:
            return None
        data = old.copy()
        data.reshape(-1)[lanes] = new
        return self.constant(data)

    def insert(self, base: Node, elements: Mapping[int, Node]) -> Node:
        """`base`, with scalars in the elements that have these numbers."""
        if base.size == 1:
            return self.reshape(elements[0], base.shape)
        if base.op is Op.INSERT and len(base.detail) <= _MAX_MERGED_INSERTS:
            elements = {**dict(zip(base.detail, base.operands[1:])), **elements}
            base = base.operands[0]
        if len(elements) == base.size:
            base = self.undefined(base.dtype, base.shape)
        fixed = {k: e.detail for k, e in elements.items() if e.op is Op.CONSTANT}
        if fixed and (
            folded := self._fold_update(base, list(fixed), [*fixed.values()])
        ):
            base = folded
            elements = {k: e for k, e in elements.items() if k not in fixed}
        if not elements:
            return base
        lanes = tuple(sorted(elements))
        operands = (base, *(elements[lane] for lane in lanes))
        return self.node(Op.INSERT, base.dtype, base.shape, operands, lanes)

    def concatenate(self, parts: Sequence[Node], axis: int) -> Node:
        first = parts[0]
        total = sum(part.shape[axis] for part in parts)
        shape = (*first.shape[:axis], total, *first.shape[axis + 1 :])
        if not math.prod(shape):
            return self.constant(np.empty(shape, first.dtype))
        places, start = [], 0
        for part in parts:
            places.append((dense(shape).sliced(axis, start, part.shape[axis]), part))
            start += part.shape[axis]
        return self.assemble(shape, places)

    def assemble(self, shape: Shape, places: Sequence[tuple[Layout, Node]]) -> Node:
        """A new array from parts that fill it, and don't overlap."""
        result = self.undefined(places[0][1].dtype, shape)
        elements: dict[int, Node] = {}
        # The known parts come first, so that they become one constant.
        for layout, part in sorted(places, key=lambda place: known(place[1]) is None):
            if part.size == 1 and known(part) is None:
                elements[layout.offset] = self.reshape(part, ())
            else:
                result = self.update(result, layout, part)
        return self.insert(result, elements) if elements else result

    # Along axes.

    def reduce(self, name: str, node: Node, axes: Sequence[int]) -> Node:
        """`name` is add, maximum or minimum, or multiply for all axes. The axes are not empty."""
        shape = tuple(n for axis, n in enumerate(node.shape) if axis not in axes)
        if math.prod(shape) == node.size:
            return self.reshape(node, shape)
        if node.size <= _MAX_FOLDED and (data := known(node)) is not None:
            return self.constant(
                getattr(np, name).reduce(data, tuple(axes), node.dtype)
            )
        if node.dtype == BOOL:  # Lanes of one bit cannot be moved.
            return self.cast(self.reduce(name, self.cast(node, UINT8), axes), BOOL)
        detail, mode = (name, tuple(sorted(axes))), self.math_of(node.dtype)
        return self.node(Op.REDUCE, node.dtype, shape, (node,), detail, math=mode)

    def scan(self, name: str, node: Node, axis: int) -> Node:
        """The running result of an element-wise function, in order."""
        if node.shape[axis] == 1 or not node.size:
            return node
        return self.node(Op.SCAN, node.dtype, node.shape, (node,), (name, axis))


def _weight(node: Node) -> int:
    if node.op in (Op.CONSTANT, Op.UNDEFINED, Op.FIELD):
        return 0
    if node.op in (Op.MATMUL, Op.LINALG, Op.SCAN):
        return 12 if node.op is Op.MATMUL else 60
    return 1 if node.size == 1 or node.op is Op.VIEW else 4
