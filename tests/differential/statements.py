"""Memory and variables, as IR and as the reference runs it."""

from dataclasses import dataclass

import numpy as np

from tests.differential.control import Loop
from tests.differential.operations import Expression
from tests.differential.program import Parameter


@dataclass(eq=False)
class Place:
    """Where a `rows` x `cols` matrix lies."""

    pointer: Parameter
    rows: int
    cols: int
    # Elements past `pointer`: a constant, and `step` more in each turn of `loop`.
    offset: int = 0
    loop: Loop | None = None
    step: int = 0
    # A place with no stride is accessed by a plain load or store.
    stride: int | Parameter | None = None
    volatile: bool = False
    largest_alignment: int = 1

    def indices(self, turn):
        stride = getattr(self.stride, "value", self.stride) or self.rows
        first = self.pointer.value + self.offset + turn * self.step
        columns = first + stride * np.arange(self.cols)
        return (columns[:, None] + np.arange(self.rows)).ravel()

    def touch(self, machine, access):
        """Records an access, and returns the buffer's data and the indices into it."""
        buffer = self.pointer.buffer
        indices = self.indices(machine.values[self.loop][0] if self.loop else 0)
        machine.access[buffer][indices] = np.maximum(
            machine.access[buffer][indices], access
        )
        machine.volatile[buffer][indices] += self.volatile
        return machine.memory[buffer], indices

    def address(self, writer):
        """Returns the pointer, and an alignment that is true of it."""
        element, pointer = self.pointer.buffer.element, self.pointer.name
        steps = [self.offset] if self.offset else []
        if self.loop:
            steps.append(writer.value(f"mul i64 {self.loop.counter}, {self.step}"))
        for step in steps:
            pointer = writer.value(
                f"getelementptr {element.name}, ptr {pointer}, i64 {step}"
            )
        bits = self.pointer.argument + self.offset * element.size
        bits |= self.step * element.size | self.largest_alignment
        return pointer, bits & -bits

    def intrinsic_operands(self, writer):
        pointer, alignment = self.address(writer)
        stride = getattr(self.stride, "name", self.stride)
        if writer.row_major and isinstance(stride, int) and stride < self.cols:
            # LLVM's verifier holds a constant stride to the column-major rule.
            stride = writer.value(f"freeze i64 {stride}")
        return (
            f"ptr align {alignment} {pointer}, i64 {stride}, i1 {int(self.volatile)}, "
            + writer.dimensions(self.rows, self.cols)
        )

    def plain_access(self, writer, opcode, operand):
        pointer, alignment = self.address(writer)
        volatile = "volatile " if self.volatile else ""
        return f"{opcode} {volatile}{operand}, ptr {pointer}, align {alignment}"


@dataclass(eq=False)
class Load(Expression):
    place: Place

    def write(self, writer):
        if not self.place.stride:
            return writer.value(self.place.plain_access(writer, "load", self.type))
        operands = self.place.intrinsic_operands(writer)
        return writer.value(
            f"call {self.type} @llvm.matrix.column.major.load({operands})"
        )

    def evaluate(self, machine):
        data, indices = self.place.touch(machine, 1)
        return data[indices]


@dataclass
class Store:
    place: Place
    value: Expression

    def write(self, writer):
        value = self.value.typed(writer)
        if not self.place.stride:
            writer.line(self.place.plain_access(writer, "store", value))
            return
        operands = self.place.intrinsic_operands(writer)
        writer.line(f"call void @llvm.matrix.column.major.store({value}, {operands})")

    def run(self, machine):
        values = self.value.evaluate(machine)
        data, indices = self.place.touch(machine, 2)
        data[indices] = values


@dataclass
class Clear:
    """Zeroes a place by "memset", or by a "call" or "invoke" of an unknown function."""

    place: Place
    means: str

    def write(self, writer):
        pointer, _ = self.place.address(writer)
        size = (
            self.place.rows * self.place.cols * self.place.pointer.buffer.element.size
        )
        if self.means == "memset":
            writer.line(
                f"call void @llvm.memset(ptr {pointer}, i8 0, i64 {size}, i1 0)"
            )
        else:
            writer.call(
                f"void @clear(ptr {pointer}, i64 {size})", self.means == "invoke"
            )

    def run(self, machine):
        data, indices = self.place.touch(machine, 2)
        data[indices] = 0


@dataclass(eq=False)
class Variable(Expression):
    """An alloca, as clang makes them. mem2reg turns these into shared values and phis."""

    name: str
    rows: int
    cols: int

    def write(self, writer):
        return writer.value(f"load {self.type}, ptr {self.name}, align 2")

    def evaluate(self, machine):
        return machine.values[self]


@dataclass
class Assign:
    variable: Variable
    value: Expression
    declares: bool = False

    def write(self, writer):
        name = self.variable.name
        if self.declares:
            writer.lines.insert(0, f"  {name} = alloca {self.variable.type}, align 2")
        writer.line(f"store {self.value.typed(writer)}, ptr {name}, align 2")

    def run(self, machine):
        machine.values[self.variable] = self.value.evaluate(machine)
