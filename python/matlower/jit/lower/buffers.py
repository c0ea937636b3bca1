"""The memory of one item's buffers, from its start to its end."""

from __future__ import annotations

import math
from collections.abc import Callable

from matlower.builder import Address, Value
from matlower.builder.types import INT8, INT64
from matlower.jit.graph.nodes import Buffer
from matlower.jit.graph.schedule import Schedule
from matlower.jit.lower.moves import stored_type
from matlower.jit.lower.values import MAX_LOCAL_BYTES, Values

# More than any machine has, and far from making a count of bytes wrap.
_MAX_BYTES = 1 << 56
_FIRST_ROWS = 16


def row_bytes(buffer: Buffer) -> int:
    return max(math.prod(buffer.shape) * buffer.dtype.itemsize, 1)


class Buffers:
    """`fixed` has the addresses of those that lie in the caller's memory."""

    def __init__(
        self, values: Values, schedule: Schedule, fixed: dict[Buffer, Address]
    ) -> None:
        self._values = values
        self._addresses = dict(fixed)
        self._allocated: list[Address] = []
        # For one whose size is not known ahead: a pointer, and the rows that it holds.
        self._growing: dict[Buffer, tuple[Address, Address]] = {}
        self.null_tests: list[Value] = []
        f = values.f
        for buffer in (buffer for buffer in schedule.buffers if buffer not in fixed):
            if not buffer.has_rows and row_bytes(buffer) <= MAX_LOCAL_BYTES:
                self._addresses[buffer] = values.temporary(
                    buffer.dtype, math.prod(buffer.shape)
                )
            elif not buffer.has_rows or buffer in schedule.capacities:
                rows = (
                    values[schedule.capacities[buffer]]
                    if buffer.has_rows
                    else f.constant(1, INT64)
                )
                address, is_null = f.allocate(INT8, self.bytes_for(buffer, rows))
                self._addresses[buffer] = address.retyped(stored_type(buffer.dtype))
                self._allocated.append(address)
                self.null_tests.append(is_null)
            else:
                pointer, capacity = (
                    values.temporary(INT64, 1),
                    values.temporary(INT64, 1),
                )
                pointer.store_address(0, f.null())
                capacity[0] = 0
                self._growing[buffer] = pointer, capacity

    def bytes_for(self, buffer: Buffer, rows: Value) -> Value:
        """Never 0, for which malloc may give null."""
        f, each = self._values.f, row_bytes(buffer)
        return (
            f.lanewise("smax", f.lanewise("smin", rows, _MAX_BYTES // each), 1) * each
        )

    def address(self, buffer: Buffer) -> Address:
        if buffer in self._growing:
            return self._growing[buffer][0].load_address(0, stored_type(buffer.dtype))
        return self._addresses[buffer]

    def grows(self, buffer: Buffer) -> bool:
        return buffer in self._growing

    def reserve(self, buffer: Buffer, rows: Value, run_out: Callable[[], None]) -> None:
        f, (pointer, capacity) = self._values.f, self._growing[buffer]
        with f.when(rows > capacity[0], is_likely=False):
            wanted = f.lanewise("smax", rows, capacity[0] * 2 + _FIRST_ROWS)
            old = self.address(buffer)
            new = f.call_external(
                "realloc", old.type, old, self.bytes_for(buffer, wanted)
            )
            with f.when(new.is_null()):
                run_out()
            pointer.store_address(0, new)
            capacity[0] = wanted

    def release(self) -> None:
        for address in [*self._allocated, *map(self.address, self._growing)]:
            self._values.f.free(address)
