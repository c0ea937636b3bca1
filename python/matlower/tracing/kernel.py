"""The IR function around a trace: its parameters, loads, stores and stack loop."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from matlower.builder import Address, Builder, Pointer, Value, literals
from matlower.builder.types import BOOL, INT32, INT64, DType, Scalar, check_size
from matlower.tracing.array import Array, python_type
from matlower.tracing.context import Trace
from matlower.tracing.storage import Shape, matrix_shape

ENTRY = "matlower.entry"
_BYTES_PER_NANOSECOND = 40
# Prefetching inputs gains a tenth on stacks in main memory. It gains nothing for
# larger items, and would keep LLVM from vectorising a loop over smaller ones.
_PREFETCHED_ITEMS = range(32, 513)
_PREFETCH_DISTANCE = 512
_CACHE_LINE = 64


class Port(NamedTuple):
    """One parameter of a kernel. `shape` is that of one item."""

    name: str
    dtype: DType
    shape: Shape
    is_stacked: bool = False
    is_transposed: bool = False
    is_result: bool = False

    @property
    def is_by_value(self) -> bool:
        return not (self.shape or self.is_stacked or self.is_result)

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def stored_type(self) -> DType:
        return np.dtype(np.uint8) if self.dtype == BOOL else self.dtype


def input_port(name: str, value: Any, core_rank: int, is_transposed: bool) -> Port:
    array = np.asarray(value)
    shape = array.shape[array.ndim - core_rank :]
    check_size(math.prod(shape), shape)
    return Port(name, array.dtype, shape, array.ndim > core_rank, is_transposed)


class Kernel:
    """`name([count,] inputs..., results...)`, which returns a failed check's number.

    Arithmetic is placed by what it depends on: that on Python's numbers comes
    first, then their checks, then what all items share, then the loop.
    """

    def __init__(self, name: str, *, is_stacked: bool, may_overlap: bool) -> None:
        self.builder = Builder()
        self.function = self.builder.function(name)
        self.trace = Trace(self.function)
        self.ports: list[Port] = []
        self.is_stacked = is_stacked
        self._may_overlap = may_overlap
        self._count = (
            self.function.add_parameter("count", INT64) if is_stacked else None
        )
        if is_stacked:
            # Items past one that fails a check exist, so they may be started with it.
            self.function.attributes.append('"matlower-whole-stacks"')
        self._index: Value | None = None
        self._checks = self.function.bookmark()
        # The checks add blocks later, so loops must name this one in their phis.
        label = self.function.unique_name("start")
        self.function.do(f"br label %{label}")
        self.function.start_block(label)
        self._shared = self.function.hoist_here()

    @contextlib.contextmanager
    def each_item(self) -> Iterator[None]:
        if self._count is None:
            yield
        else:
            with self.function.loop(self._count) as loop:
                self._index = loop.index
                self._item_start = self.function.bookmark()
                yield

    def add_input(self, port: Port, example: Any) -> Array:
        parameter = self._add_port(port)
        if 0 in port.shape:
            return Array.of_known(np.empty(port.shape, port.dtype))
        if python_type(example):
            self.trace.prologue.hoisted_sources |= parameter.sources
        if port.is_stacked:
            # Ahead of every load, where it comes between none and its use.
            with self.function.at(self._item_start):
                item = self._item(parameter, port)
                self._prefetch(item, port)
            value = self._load(item, port)
        else:
            self._shared.hoisted_sources |= parameter.sources
            with self.function.at(self._shared):
                value = parameter if port.is_by_value else self._load(parameter, port)
        array = Array.of(value.astype(port.dtype), port.shape, python_type(example))
        array.storage.owner = port.name
        return array

    def add_results(self, arrays: list[Array]) -> None:
        # All are read before any is written, since the results may overlap the inputs.
        values = [array.value() if array.size else None for array in arrays]
        self._return_if_failed(in_prologue=False)
        for i, (array, value) in enumerate(zip(arrays, values, strict=True)):
            name = "out" if len(arrays) == 1 else f"out{i}"
            port = Port(name, array.dtype, array.shape, self.is_stacked, is_result=True)
            address = self._item(self._add_port(port), port)
            if value is not None and port.shape:
                address.store(value.astype(port.stored_type))
            elif value is not None:
                address[0] = value.astype(port.stored_type)

    def finish(self) -> None:
        if self.trace.checks:
            self.function.returns = Scalar(INT32)
            with self.function.at(self._checks):
                self._return_if_failed(in_prologue=True)
            self._free_buffers()
            self.function.ret(0)

    def with_entry(self) -> str:
        """The module's text, with the `StackKernel` that C++ calls."""
        lines = [f"define i32 @{ENTRY}(ptr %data, i64 %count) {{"]
        arguments = ["i64 %count"] if self.is_stacked else []
        parameters = self.function.parameters[len(arguments) :]
        for i, (port, parameter) in enumerate(zip(self.ports, parameters, strict=True)):
            lines.append(f"  %slot{i} = getelementptr ptr, ptr %data, i64 {i}")
            lines.append(f"  %place{i} = load ptr, ptr %slot{i}")
            if port.is_by_value:
                lines.append(f"  %value{i} = load {parameter.type.ir}, ptr %place{i}")
            arguments.append(
                f"{parameter.type.ir} %{'value' if port.is_by_value else 'place'}{i}"
            )
        call = f"call {self.function.result_ir} @{literals.name(self.function.name)}"
        call += f"({', '.join(arguments)}) alwaysinline"
        if self.function.returns is None:
            lines += [f"  {call}", "  ret i32 0"]
        else:
            lines += [f"  %check = {call}", "  ret i32 %check"]
        self.function.is_internal = True
        return "\n".join([str(self.builder), *lines, "}\n"])

    def _return_if_failed(self, *, in_prologue: bool) -> None:
        function = self.function
        number = function.constant(0, INT32)
        for i, check in reversed(list(enumerate(self.trace.checks, 1))):
            if in_prologue == (
                not check.failed.sources & ~self.trace.prologue.hoisted_sources
            ):
                number = function.select(check.failed, i, number)
        if not number.ref.startswith("%"):
            return
        failed, passed = function.unique_name("failed"), function.unique_name("passed")
        function.do(f"br {(number != 0).ir}, label %{failed}, label %{passed}")
        function.start_block(failed)
        self._free_buffers()
        function.do(f"ret {number.ir}")
        function.start_block(passed)

    def _free_buffers(self) -> None:
        for address in self.trace.buffers:
            self.function.free(address)

    def _add_port(self, port: Port) -> Any:
        self.ports.append(port)
        if port.is_stacked or not self.is_stacked:
            self.trace.nanoseconds += port.bytes / _BYTES_PER_NANOSECOND
        if port.is_by_value:
            return self.function.add_parameter(port.name, port.stored_type)
        pointer = Pointer(port.stored_type, noalias=not self._may_overlap)
        return self.function.add_parameter(port.name, pointer)

    def _prefetch(self, item: Address, port: Port) -> None:
        if port.bytes in _PREFETCHED_ITEMS:
            for offset in range(0, port.bytes, _CACHE_LINE):
                item.add_bytes(_PREFETCH_DISTANCE + offset).prefetch()

    def _item(self, address: Address, port: Port) -> Address:
        return (
            address
            if self._index is None
            else address + self._index * math.prod(port.shape)
        )

    def _load(self, address: Address, port: Port) -> Value:
        if not port.shape:
            return address[0]
        if port.is_transposed:
            return address.load(*port.shape).named(f"{port.name}.loaded").T
        value = address.load(*matrix_shape(port.shape)).named(f"{port.name}.T")
        self.trace.homes[value.ref] = address
        return value
