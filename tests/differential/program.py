"""A program's two readings: as IR (Writer), and run with NumPy (Machine)."""

from dataclasses import dataclass, field

import numpy as np

from tests.differential.elements import Element


class Discard(Exception):
    """The program has no single right result, so it proves nothing."""


class Thrown(Exception):
    """The program's own exception, as the reference runs it."""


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
    theme: str
    # All values are small integers, so fast-math flags can't change the result.
    exact: bool
    buffers: list = field(default_factory=list)
    parameters: list = field(default_factory=list)
    body: list = field(default_factory=list)
    # Each set of fast-math flags that it has.
    flags: set = field(default_factory=set)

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
        # Where an exception goes, inside a Try.
        self.landing_pad = None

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
        normal = self.fresh("returned")
        unwind = self.landing_pad or self.fresh("unwound")
        result = write(f"invoke {text} to label %{normal} unwind label %{unwind}")
        if not self.landing_pad:
            self.line(f"resume {{ptr, i32}} {self.land(unwind, 'cleanup')}")
        self.label(normal)
        return result

    def land(self, label, clause):
        """Starts a landing pad, and returns the name of its exception."""
        self.personality = "personality ptr @__gxx_personality_v0"
        self.label(label)
        return self.value(f"landingpad {{ptr, i32}} {clause}")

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
        # Whether a floating-point product has had a zero in its result.
        self.has_zero_sum = False
        # What became of each exception.
        self.unwindings = set()
        try:
            with np.errstate(all="ignore"):
                self.run(program.body)
        except Thrown:
            self.unwindings.add("leaves the function")

    def run(self, statements):
        for statement in statements:
            statement.run(self)
