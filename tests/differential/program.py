"""A program's two readings: as IR (Writer), and run with NumPy (Machine)."""

from dataclasses import dataclass, field

import numpy as np

from tests.differential.elements import Element

PAGE = 4096


class Discard(Exception):
    """The program has no single right result, so it proves nothing."""


@dataclass(eq=False)
class Buffer:
    """Memory that is exactly as long as its accesses need, against a guard page."""

    element: Element
    style: str
    seed: int
    ends_at_guard: bool
    misaligned: bool
    length: int = 0
    address: int = 0


@dataclass(eq=False)
class Parameter:
    """An i64 `value`, or a pointer to element `value` of `buffer`."""

    name: str
    value: int
    buffer: Buffer | None = None
    attributes: str = ""

    @property
    def declaration(self):
        return f"{'ptr' if self.buffer else 'i64'} {self.attributes} {self.name}"

    @property
    def argument(self):
        if not self.buffer:
            return self.value
        return self.buffer.address + self.value * self.buffer.element.size


@dataclass
class Program:
    name: str
    # All values are small integers, so fast-math flags can't change the result.
    exact: bool
    buffers: list = field(default_factory=list)
    parameters: list = field(default_factory=list)
    body: list = field(default_factory=list)

    def ir(self, row_major):
        writer = Writer(self.name, row_major)
        for statement in self.body:
            statement.write(writer)
        writer.line("ret void")
        parameters = ", ".join(parameter.declaration for parameter in self.parameters)
        return writer.function(f"void @{self.name}({parameters})")


class Writer:
    """The text of one function, and of the helpers that it calls."""

    def __init__(self, name, row_major):
        self.name, self.row_major = name, row_major
        self.lines, self.helpers, self.count = [], [], 0
        self.personality = ""

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def line(self, text):
        self.lines.append(f"  {text}")

    def label(self, name):
        self.lines.append(f"{name}:")

    def value(self, text):
        name = self.fresh("%v")
        self.line(f"{name} = {text}")
        return name

    def call(self, text, invoke):
        """Calls or invokes `text`, and returns the name of any result."""
        write = self.line if text.startswith("void") else self.value
        if not invoke:
            return write(f"call {text}")
        normal, unwind = self.fresh("returned"), self.fresh("unwound")
        result = write(f"invoke {text} to label %{normal} unwind label %{unwind}")
        self.label(unwind)
        self.line("resume {ptr, i32} " + self.value("landingpad {ptr, i32} cleanup"))
        self.label(normal)
        self.personality = "personality ptr @__gcc_personality_v0"
        return result

    def dimensions(self, *sizes):
        """A row-major matrix is the column-major one with its dimensions swapped."""
        return ", ".join(f"i32 {n}" for n in (sizes[::-1] if self.row_major else sizes))

    def function(self, signature):
        head = f"define {signature} #0 {self.personality} {{"
        return "\n".join([*self.helpers, head, *self.lines, "}\n"])


class Machine:
    """The reference's state, and a record of the elements it has accessed."""

    def __init__(self, program):
        self.exact = program.exact
        self.initial = {
            buffer: buffer.element.random(
                np.random.default_rng(buffer.seed), buffer.length, buffer.style
            )
            for buffer in program.buffers
        }
        self.memory = {buffer: data.copy() for buffer, data in self.initial.items()}
        # 0 is untouched, 1 read and 2 written.
        self.access = {b: np.zeros(b.length, np.uint8) for b in program.buffers}
        self.volatile = {b: np.zeros(b.length, np.uint8) for b in program.buffers}
        # Variables and loop counters.
        self.values = {}
        with np.errstate(all="ignore"):
            self.run(program.body)

    def run(self, statements):
        for statement in statements:
            statement.run(self)
