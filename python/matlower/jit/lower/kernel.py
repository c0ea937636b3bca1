"""The IR function around a graph: its parameters, its loop over items and its results."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

from matlower._native import NO_MEMORY
from matlower.builder import Address, Builder, Function, Pointer, Value
from matlower.builder.types import FLOAT64, INT8, INT32, INT64, DType
from matlower.jit.graph import integers
from matlower.jit.graph.estimate import Estimate
from matlower.jit.graph.graph import Graph
from matlower.jit.graph.layout import dense
from matlower.jit.graph.nodes import Buffer, Node, Op, Port, Result
from matlower.jit.graph.schedule import Schedule, is_uniform
from matlower.jit.lower import moves
from matlower.jit.lower.buffers import Buffers
from matlower.jit.lower.expressions import Expressions
from matlower.jit.lower.source_marks import SourceMarks
from matlower.jit.lower.source_sites import Sites
from matlower.jit.lower.statements import Statements
from matlower.jit.lower.values import Values

ENTRY = "matlower.entry"
SIZES = "matlower.sizes"
# Prefetching inputs gains a tenth on stacks in main memory. It gains nothing for
# larger items, and would keep LLVM from vectorising a loop over smaller ones.
_PREFETCHED_ITEMS = range(32, 513)
_PREFETCH_DISTANCE = 512
_CACHE_LINE = 64


class Kernel:
    """`name([count,] inputs..., lengths..., results...[, statuses])`.

    It returns 0, or the number of a failure, counting from 1. For the dispatcher, a
    stack's kernel gives each item's number in `statuses` instead. One that
    `is_standalone` returns the first, takes overlapping operands, and never polls.
    With `sites`, the IR has the user's lines and names.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        *,
        is_stacked: bool,
        is_standalone: bool = False,
        sites: Sites | None = None,
    ) -> None:
        self._sites = sites
        self.name = name
        self.is_stacked = is_stacked
        self._is_standalone = is_standalone
        self._graph = graph
        self._schedule = Schedule(graph, is_stacked=is_stacked)
        self.estimate = Estimate(graph, self._schedule)
        self.inputs = graph.inputs
        self.results = [self._port_of(i) for i in range(len(self._schedule.results))]
        # The buffers that are results, and so need no copy.
        self._elided: dict[Buffer, Port] = {}
        for result, port in zip(self._schedule.results, self.results, strict=True):
            if isinstance(result.source, Buffer) and self._can_elide(result):
                self._elided.setdefault(result.source, port)
        # What only emission finds out is known by its second run.
        self._heap: list[tuple[DType, int]] = []
        self.can_fail = False
        if self._emit():
            self._emit()

    @property
    def has_statuses(self) -> bool:
        return self.can_fail and self.is_stacked and not self._is_standalone

    @property
    def polls(self) -> bool:
        return self._statements.polls

    def _port_of(self, position: int) -> Port:
        """A result whose length only the data settle is a pointer and that length."""
        results = self._schedule.results
        name = "out" if len(results) == 1 else f"out{position}"
        source, rows = results[position].source, results[position].rows
        if rows is not None and not is_uniform(rows):
            return Port(name, INT64, (2,), is_result=True)
        return Port(
            name, source.dtype, source.shape, rows, self.is_stacked, is_result=True
        )

    def _can_elide(self, result: Result) -> bool:
        assert isinstance(result.source, Buffer)
        if self._is_standalone or result.source.port is not None:
            return False
        if result.rows is None:
            return not result.source.has_rows
        most = self._schedule.capacities.get(result.source)
        return (
            most is not None
            and is_uniform(result.rows)
            and integers.is_at_most(most, result.rows)
        )

    def _emit(self) -> bool:
        """Returns whether the function lacks something that it has turned out to need."""
        self.builder = Builder()
        f = self.function = self.builder.function(self.name)
        f.has_whole_stacks = True
        self.failures: dict[BaseException, int] = {}
        count = f.add_parameter("count", INT64) if self.is_stacked else None
        self._parameters: dict[Port | Node, Any] = {
            **{port: self._add_port(port) for port in self.inputs},
            **{n: f.add_parameter("length", INT64) for n in self._graph.lengths},
            **{port: self._add_port(port) for port in self.results},
        }
        heap, could_fail = [f.allocate(*wanted) for wanted in self._heap], self.can_fail
        unused, self._heap = (address for address, _ in heap), []

        def take(dtype: DType, count: int) -> Address:
            self._heap.append((dtype, count))
            return next(unused, f.null().retyped(dtype))

        marks = None
        if self._sites is not None:
            marks = SourceMarks(f, self._graph.body, self._schedule, self._sites)
        values = self._values = Values(f, take, marks)
        self._index: Value | None = None
        with contextlib.ExitStack() as scopes:
            whole = scopes.enter_context(f.block()) if heap else None
            if whole is not None:
                with f.when(functools.reduce(operator.or_, (test for _, test in heap))):
                    whole.exit(f.constant(NO_MEMORY, INT32))
            expressions = Expressions(values, self._schedule.live, self._read_input)
            for node in self._schedule.shared:
                expressions.emit(node)
            status = (
                self._item(expressions)
                if count is None
                else self._items(expressions, count)
            )
            if whole is not None:
                whole.exit(status)
        for address, _ in heap:
            f.free(address)
        if heap or (self.can_fail and not self.has_statuses):
            f.returns = status.type
            f.ret(status if whole is None else whole.results[0])
        needs_carry = self.is_stacked and self._is_standalone and self.can_fail
        return len(self._heap) > len(heap) or (needs_carry and not could_fail)

    def _items(self, expressions: Expressions, count: Value) -> Value:
        f, success = self.function, self.function.constant(0, INT32)
        with f.loop(
            count, carry=[success] * (self.can_fail and self._is_standalone)
        ) as loop:
            self._index = loop.index
            for port in self.inputs:
                # Ahead of every load, where it comes between none and its use.
                if (
                    port.is_stacked
                    and port.rows is None
                    and port.bytes in _PREFETCHED_ITEMS
                ):
                    item = self._address(port)
                    for offset in range(0, port.bytes, _CACHE_LINE):
                        item.add_bytes(_PREFETCH_DISTANCE + offset).prefetch()
            status = self._item(expressions)
            if self.has_statuses:
                f.add_parameter("statuses", Pointer(INT32, noalias=True))[
                    loop.index
                ] = status
            # All items take turns with the temporaries that are on the heap.
            loop.is_independent = not self._is_standalone and not self._heap
            loop.next(*(f.select(first == 0, status, first) for first in loop.values))
        return next(iter(loop.results), success)

    def _item(self, expressions: Expressions) -> Value:
        f, schedule = self.function, self._schedule
        ports = {
            b: b.port for b in schedule.buffers if b.port is not None
        } | self._elided
        buffers = Buffers(
            self._values, schedule, {b: self._address(p) for b, p in ports.items()}
        )

        def leave(status: Value) -> None:
            self.can_fail |= status.ref != "0"
            item.exit(status)

        with f.block() as item:
            self._statements = Statements(
                self._values,
                schedule,
                expressions,
                buffers,
                number_of=lambda failure: self.failures.setdefault(
                    failure, len(self.failures) + 1
                ),
                leave=leave,
                give=lambda: self._give(buffers, leave),
                trip_nanoseconds=None
                if self._is_standalone
                else self.estimate.trip_nanoseconds,
                # The dispatcher keeps a failing item's results from its caller.
                may_give_garbage=self.is_stacked
                and not self._is_standalone
                and not buffers.null_tests
                and all(isinstance(r.source, Node) for r in schedule.results),
            )
            self._statements.emit(self._graph.body)
        buffers.release()
        status: Value = item.results[0]
        return status

    def _give(self, buffers: Buffers, leave: Any) -> None:
        f, values = self.function, self._values
        # All are read before any is written, since the results may overlap the inputs.
        pairs = list(zip(self._schedule.results, self.results, strict=True))
        ready = {
            r.source: values[r.source]
            for r, _ in pairs
            if isinstance(r.source, Node) and r.source.size
        }
        handed_over: list[Address] = []
        for result, port in pairs:
            source, address = result.source, self._address(port)
            if isinstance(source, Node):
                if source.size:
                    values.store(address, dense(source.shape), ready[source])
            elif self._elided.get(source) is not port:
                rows = (
                    f.constant(1, INT64) if result.rows is None else values[result.rows]
                )
                if result.rows is not None and port.rows is None:
                    block, is_null = f.allocate(INT8, buffers.bytes_for(source, rows))
                    with f.when(is_null, is_likely=False):
                        for earlier in handed_over:
                            f.free(earlier)
                        leave(f.constant(NO_MEMORY, INT32))
                    handed_over.append(block)
                    address.store_address(0, block)
                    address[1] = rows
                    address = block.retyped(moves.stored_type(source.dtype))
                f.copy(address, buffers.address(source), rows * math.prod(source.shape))

    def _add_port(self, port: Port) -> Any:
        dtype = moves.stored_type(port.dtype)
        pointer = Pointer(dtype, noalias=not self._is_standalone)
        name = f"{port.name}.T" if port.is_transposed else port.name
        return self.function.add_parameter(name, dtype if port.is_number else pointer)

    def _address(self, port: Port) -> Address:
        address: Address = self._parameters[port]
        if self._index is None or not port.is_stacked:
            return address
        size: Value | int = math.prod(port.shape)
        if port.rows is not None:
            size = _uniform(self.function, port.rows, self._parameters) * size
        return address + self._index * size

    def _read_input(self, node: Node) -> None:
        values, port = self._values, node.detail
        if node.op is Op.LENGTH or port.is_number:
            values[node] = self._parameters[
                node if node.op is Op.LENGTH else port
            ].astype(node.dtype)
            return
        address = self._address(port)

        def load() -> Value:
            if not port.shape:
                return address[0].astype(port.dtype)
            if port.is_transposed:
                return (
                    address.load(*port.shape)
                    .named(f"{port.name}.T.loaded")
                    .T.astype(port.dtype)
                )
            whole = address.load(*moves.matrix_shape(port.shape))
            return whole.named(f"{port.name}.loaded").astype(port.dtype)

        values.defer(
            node, load, None if port.is_transposed or port.is_written else address
        )

    # What the dispatcher calls.

    @property
    def needs_sizes(self) -> bool:
        return self.estimate.nanoseconds.op is not Op.CONSTANT or any(
            port.rows is not None for port in self.results
        )

    def add_entries(self) -> None:
        """Adds the functions that take a table of the operands' addresses.

        ENTRY is a BatchKernel. SIZES writes the estimate for one item, and then
        the length of each result that has one.
        """
        self.function.is_internal = self.function.is_inlined = True
        f = self.builder.function(ENTRY, returns=INT32, data=Pointer(INT8), count=INT64)
        table, count = f.parameters
        arguments = [count] * self.is_stacked + list(self._arguments(f, table))
        status = f.call(self.function, *arguments)
        f.ret(0 if status is None else status)
        if self.needs_sizes:
            f = self.builder.function(SIZES, data=Pointer(INT8), sizes=Pointer(INT64))
            table, sizes = f.parameters
            count = len(self.inputs) + len(self._graph.lengths)
            parameters = dict(
                zip(list(self._parameters)[:count], self._arguments(f, table))
            )
            sizes.retyped(FLOAT64)[0] = _uniform(
                f, self.estimate.nanoseconds, parameters
            )
            lengths = [port.rows for port in self.results if port.rows is not None]
            for position, rows in enumerate(lengths, 1):
                sizes[position] = _uniform(f, rows, parameters)

    def _arguments(self, f: Function, table: Address) -> Iterator[Any]:
        for position, parameter in enumerate(
            self.function.parameters[self.is_stacked :]
        ):
            address = table.load_address(position, parameter.dtype)
            yield address if isinstance(parameter, Address) else address[0]


def _uniform(f: Function, node: Node, parameters: dict[Port | Node, Any]) -> Value:
    """Computes a node that depends only on lengths and numbers."""
    values = Values(f, lambda *_: f.null())

    def read(leaf: Node) -> None:
        values[leaf] = parameters[leaf if leaf.op is Op.LENGTH else leaf.detail].astype(
            leaf.dtype
        )

    needed, pending = set(), [node]
    while pending:
        if (next_ := pending.pop()) not in needed:
            needed.add(next_)
            pending += next_.operands
    expressions = Expressions(values, needed, read)
    for part in sorted(needed, key=lambda part: part.number):
        expressions.emit(part)
    result: Value = values[node]
    return result
