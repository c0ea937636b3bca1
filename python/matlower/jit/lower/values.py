"""The builder's value of each node, and its address where something needs one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from matlower.builder import Address, Function, Value
from matlower.builder.body import Region
from matlower.builder.types import DType
from matlower.jit.graph.layout import Layout, dense
from matlower.jit.graph.nodes import Node, Op, Origin
from matlower.jit.lower import moves
from matlower.jit.lower.source_marks import SourceMarks

# A larger temporary is on the heap.
MAX_LOCAL_BYTES = 16 << 10


class Values:
    """`heap(dtype, count)` gives memory that lasts for the whole call."""

    def __init__(
        self,
        f: Function,
        heap: Callable[[DType, int], Address],
        marks: SourceMarks | None = None,
    ) -> None:
        self.f = f
        self._marks = marks
        self._heap = heap
        self._values: dict[Node, Any] = {}
        self._recipes: dict[Node, Callable[[], Value]] = {}
        # Just after where each array is made.
        self._places: dict[Node, Region] = {}
        self._addresses: dict[Node, Address] = {}

    def move_to(self, origin: Origin) -> None:
        """Says which of the user's lines the next instructions come from."""
        if self._marks is not None:
            self._marks.move_to(origin)

    def __getitem__(self, node: Node) -> Any:
        if node not in self._values:
            with self.f.at(self._places[node]):
                self._values[node] = self._recipes.pop(node)()
        return self._values[node]

    def __setitem__(self, node: Node, value: Any) -> None:
        self._values[node] = value
        if self._marks is not None:
            self._marks.name(node, value)
        if node.shape:
            self._places[node] = self.f.bookmark()

    def defer(
        self, node: Node, recipe: Callable[[], Value], address: Address | None = None
    ) -> None:
        """Makes the node's value here, but only if it is asked for.

        A view's user may read through it, and an input may be read by address.
        """
        if self._marks is not None:
            recipe = self._marks.deferred(node, recipe)
        self._recipes[node], self._places[node] = recipe, self.f.bookmark()
        if address is not None:
            self._addresses[node] = address

    def is_deferred(self, node: Node) -> bool:
        return node in self._recipes

    def temporary(self, dtype: DType, count: int) -> Address:
        dtype = moves.stored_type(dtype)
        if count * dtype.itemsize > MAX_LOCAL_BYTES:
            return self._heap(dtype, count)
        address = self.f.local(dtype, count)
        self.f.forget(address)
        return address

    def is_in_memory(self, node: Node) -> bool:
        return node in self._addresses or node.op is Op.CONSTANT

    def address(self, node: Node) -> Address:
        """Where the node's elements lie in C order. It must not be written."""
        if node in self._addresses:
            return self._addresses[node]
        if node.op is Op.CONSTANT:
            return self.f.data(node.detail.astype(moves.stored_type(node.dtype)))
        value = self[node]
        with self.f.at(self._places.get(node) or self.f.bookmark()):
            address = self.temporary(node.dtype, node.size)
            self.store(address, dense(node.shape), value)
        if node.shape:
            self._addresses[node] = address
        return address

    def load(self, address: Address, layout: Layout, dtype: DType) -> Value:
        return moves.load(self.f, address, layout).astype(dtype)

    def store(self, address: Address, layout: Layout, value: Value) -> None:
        stored = value.astype(moves.stored_type(value.dtype))
        moves.store(self.f, address, layout, stored, self.temporary)

    def view(self, node: Node, layout: Layout) -> Value:
        """A view of `node`, which reads through `node` if that is a view itself."""
        if layout.covers(node.size):
            return moves.shaped(self[node], layout.shape)
        base, own = source(node)
        composed = layout.through(own)
        if composed is None:
            return moves.view(self.f, self[node], layout)
        return moves.view(self.f, self[base], composed)


def source(node: Node) -> tuple[Node, Layout]:
    """The node as a view of another, with no index."""
    if node.op is Op.VIEW and len(node.operands) == 1:
        return node.operands[0], node.detail
    return node, dense(node.shape)
