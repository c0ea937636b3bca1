"""Expressions. Each operation has its IR beside its meaning, in plain NumPy.

A value is a flat array of lanes, as in IR, so reading it with another shape is free.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.differential.elements import I1, I64, Element
from tests.differential.program import Discard, Writer

PREDICATES = ["olt", "uge", "oeq", "slt", "ugt", "ne"]


@dataclass(eq=False)
class Expression:
    element: Element
    # None for a scalar, which the reference holds as one lane.
    lanes: int | None

    @property
    def type(self):
        name = self.element.name
        return f"<{self.lanes} x {name}>" if self.lanes else name

    def typed(self, writer):
        return f"{self.type} {self.write(writer)}"


@dataclass(eq=False)
class Literal(Expression):
    text: str
    values: np.ndarray

    def write(self, writer):
        return self.text

    def evaluate(self, machine):
        return self.values


@dataclass(eq=False)
class Table(Literal):
    """A literal that is loaded from a constant global, with `gap` ones after each column."""

    rows: int
    gap: int

    def write(self, writer):
        element, name = self.element, "@" + writer.fresh(f"{writer.name}.table")
        gap = 0 if writer.row_major else self.gap
        columns = self.values.astype(int).reshape(-1, self.rows)
        padded = np.pad(columns, [(0, 0), (0, gap)], constant_values=1).ravel()
        listed = ", ".join(f"{element.name} {element.literal(x)}" for x in padded)
        array = f"[{len(padded)} x {element.name}] [{listed}]"
        writer.helpers.append(f"{name} = private constant {array}")
        if not gap:
            return writer.value(f"load {self.type}, ptr {name}, align {element.size}")
        shape = writer.dimensions(self.rows, len(columns))
        operands = f"ptr {name}, i64 {self.rows + gap}, i1 0, {shape}"
        return writer.value(
            f"call {self.type} @llvm.matrix.column.major.load({operands})"
        )


@dataclass(eq=False)
class Operation(Expression):
    # Its name, then whatever else it takes to write it in another language.
    kind: tuple
    operands: list
    # From the writer, the result's type and the typed operands, to an instruction.
    instruction: Callable
    meaning: Callable
    # An upper bound on the partial results, where the result itself is none.
    bound: Callable | None = None

    def write(self, writer):
        operands = [operand.typed(writer) for operand in self.operands]
        return writer.value(self.instruction(writer, self.type, *operands))

    def evaluate(self, machine):
        operands = [operand.evaluate(machine) for operand in self.operands]
        result = self.element.wrap(self.meaning(*operands))
        if self.kind[0] == "multiply" and self.element.floating:
            machine.has_zero_sum |= not result.all()
        if machine.exact and self.element.floating:
            bound = self.bound(*map(_largest, operands)) if self.bound else 0
            if _largest(result) + bound > self.element.exact_limit:
                raise Discard
        return result


@dataclass(eq=False)
class Outlined(Expression):
    """An operation in a function of its own, which takes and returns matrices by value."""

    operation: Operation
    linkage: str
    invoke: bool

    def write(self, writer):
        operands = self.operation.operands
        arguments = ", ".join(operand.typed(writer) for operand in operands)
        callee = Writer(writer.fresh(f"{writer.name}.helper"), writer.row_major)
        parameters = [f"{operand.type} %a{i}" for i, operand in enumerate(operands)]
        result = callee.value(
            self.operation.instruction(callee, self.type, *parameters)
        )
        callee.line(f"ret {self.type} {result}")
        head = f"{self.type} @{callee.name}"
        signature = f"{self.linkage} {head}({', '.join(parameters)})"
        writer.helpers.append(callee.function(signature))
        return writer.call(f"{head}({arguments})", self.invoke)

    def evaluate(self, machine):
        return self.operation.evaluate(machine)


def _largest(values):
    return np.fmax.reduce(np.abs(values.astype(np.float64)), initial=0)


def _bare(typed):
    """Drops the type from "type value"."""
    return typed.split("> " if typed.startswith("<") else " ", 1)[1]


def _intrinsic(name, flags, *extra):
    def instruction(writer, result, *operands):
        return f"call {flags} {result} @llvm.{name}({', '.join(operands + extra)})"

    return instruction


def constant(element, lanes, values):
    """Returns a literal of small integers; a single one fills every lane."""
    typed = [f"{element.name} {element.literal(value)}" for value in values]
    if not lanes:
        text = element.literal(values[0])
    else:
        text = f"splat ({typed[0]})" if len(values) == 1 else f"<{', '.join(typed)}>"
    return Literal(element, lanes, text, np.resize(element.wrap(values), lanes or 1))


def run_time_index(parameter):
    return Literal(I64, None, parameter.name, np.array([parameter.value]))


def multiply(a, b, m, k, n, flags):
    def instruction(writer, result, *operands):
        left, right = operands[::-1] if writer.row_major else operands
        call = _intrinsic("matrix.multiply", flags, writer.dimensions(m, k, n))
        return call(writer, result, left, right)

    def meaning(left, right):
        left_columns, right_columns = left.reshape(k, m), right.reshape(n, k)
        sums = np.zeros((n, m), left.dtype)
        for i in range(k):
            sums = sums + right_columns[:, i, None] * left_columns[i]
        return sums.ravel()

    return Operation(
        a.element,
        m * n,
        ("multiply", m, k, n),
        [a, b],
        instruction,
        meaning,
        lambda x, y: k * x * y,
    )


def transpose(a, rows, cols, flags):
    """Transposes `a`, which is `rows` x `cols`."""

    def instruction(writer, result, operand):
        call = _intrinsic("matrix.transpose", flags, writer.dimensions(rows, cols))
        return call(writer, result, operand)

    def meaning(x):
        return x.reshape(cols, rows).T.ravel()

    return Operation(
        a.element, a.lanes, ("transpose", rows, cols), [a], instruction, meaning
    )


def _maximum(x, y):
    """IEEE 754's: a NaN wins, and -0 is less than +0."""
    return np.where((x != x) | (x > y) | ((x == y) & np.signbit(y)), x, y)


def _lane_wise_meanings(element):
    unsigned = element.unsigned
    return {
        "fadd": np.add,
        "fsub": np.subtract,
        "fmul": np.multiply,
        "fdiv": np.divide,
        "fneg": np.negative,
        "freeze": lambda x: x,
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "shl": np.left_shift,
        "ashr": np.right_shift,
        "lshr": lambda x, y: unsigned(x) >> unsigned(y),
        "sdiv": lambda x, y: (x - np.fmod(x, y)) // y,
        "srem": np.fmod,
        "udiv": lambda x, y: unsigned(x) // unsigned(y),
        "urem": lambda x, y: unsigned(x) % unsigned(y),
        "llvm.abs": np.abs,
        "llvm.smin": np.minimum,
        "llvm.smax": np.maximum,
        "llvm.umin": lambda x, y: np.minimum(unsigned(x), unsigned(y)),
        "llvm.umax": lambda x, y: np.maximum(unsigned(x), unsigned(y)),
        "llvm.fabs": np.abs,
        "llvm.sqrt": np.sqrt,
        "llvm.arithmetic.fence": lambda x: x,
        "llvm.maximum": _maximum,
        "llvm.minimum": lambda x, y: -_maximum(-x, -y),
        # These three have one result only on exact values.
        "llvm.minnum": np.minimum,
        "llvm.maxnum": np.maximum,
        "llvm.fmuladd": lambda x, y, z: x * y + z,
    }


def lane_wise(name, operands, flags=""):
    def instruction(writer, result, first, *others):
        return f"{name} {flags} {', '.join([first, *map(_bare, others)])}"

    if name.startswith("llvm."):
        extra = ["i1 false"] if name == "llvm.abs" else []
        instruction = _intrinsic(name.removeprefix("llvm."), flags, *extra)  # noqa: F811
    element, lanes = operands[0].element, operands[0].lanes
    bound = (lambda x, y, z: x * y) if name == "llvm.fmuladd" else None
    meaning = _lane_wise_meanings(element)[name]
    return Operation(element, lanes, (name,), operands, instruction, meaning, bound)


def compare(predicate, a, b, flags):
    meaning = {
        "olt": np.less,
        "uge": lambda x, y: ~(x < y),
        "oeq": np.equal,
        "slt": np.less,
        "ugt": lambda x, y: a.element.unsigned(x) > a.element.unsigned(y),
        "ne": np.not_equal,
    }[predicate]
    opcode = f"fcmp {flags}" if a.element.floating else "icmp"

    def instruction(writer, result, x, y):
        return f"{opcode} {predicate} {x}, {_bare(y)}"

    return Operation(I1, a.lanes, (predicate,), [a, b], instruction, meaning)


def _plain(opcode):
    return lambda writer, result, *operands: f"{opcode} {', '.join(operands)}"


def select(condition, a, b, flags):
    operands, instruction = [condition, a, b], _plain(f"select {flags}")
    return Operation(a.element, a.lanes, ("select",), operands, instruction, np.where)


def cast(a, element, signed):
    source, wider = a.element, element.bits > a.element.bits
    if source.floating and not element.floating:
        limit = 2 ** (element.bits - 1)

        def saturate(x):
            return np.clip(np.nan_to_num(x.astype(np.float64)), -limit, limit - 1)

        call = _intrinsic("fptosi.sat", "")
        return Operation(element, a.lanes, ("fptosi.sat",), [a], call, saturate)
    if source.floating:
        opcode = "fpext" if wider else "fptrunc"
    elif element.floating:
        opcode = "sitofp" if signed else "uitofp"
    else:
        opcode = "trunc" if not wider else "sext" if signed else "zext"

    def instruction(writer, result, x):
        return f"{opcode} {x} to {result}"

    meaning = source.unsigned if opcode in ("zext", "uitofp") else lambda x: x
    return Operation(element, a.lanes, (opcode,), [a], instruction, meaning)


def bitcast(a, element):
    def meaning(x):
        return x.astype(a.element.stored).view(element.stored)

    lanes = a.lanes * a.element.bits // element.bits
    return Operation(
        element,
        lanes,
        ("bitcast",),
        [a],
        lambda w, to, x: f"bitcast {x} to {to}",
        meaning,
    )


def shuffle(a, b, mask):
    """Picks lanes of `a`, or of `a` and then `b`."""
    lanes = ", ".join(f"i32 {lane}" for lane in mask) if any(mask) else None
    text = f"<{len(mask)} x i32> " + (f"<{lanes}>" if lanes else "zeroinitializer")

    def instruction(writer, result, x, y=f"{a.type} poison"):
        return f"shufflevector {x}, {y}, {text}"

    def meaning(*sources):
        return np.concatenate(sources)[mask]

    kind, operands = ("shuffle", mask), [a, b] if b else [a]
    return Operation(a.element, len(mask), kind, operands, instruction, meaning)


@dataclass
class Lanes:
    """What a view or an update names: an offset, and each axis's extent and step."""

    offset: int
    axes: list

    @property
    def shape(self):
        return self.axes[0][0], math.prod(extent for extent, _ in self.axes[1:])

    def listed(self):
        lanes = np.array([self.offset])
        for extent, step in self.axes:
            lanes = np.add.outer(step * np.arange(extent), lanes).ravel()
        return lanes


def _strided(name, count, operands, lanes, meaning):
    indices = [lanes.offset, *(number for axis in lanes.axes for number in axis)]

    def instruction(writer, result, *vectors):
        callee = f"{result} @matlower.{name}.{writer.fresh(writer.name + '.')}"
        types = ", ".join([x.type for x in operands] + ["i64"] * len(indices))
        attributes = "memory(none) nounwind willreturn"
        writer.helpers.append(f"declare {callee}({types}) {attributes}")
        arguments = ", ".join([*vectors, *(f"i64 {index}" for index in indices)])
        return f"call {callee}({arguments})"

    element = operands[0].element
    return Operation(element, count, (name,), operands, instruction, meaning)


def view(a, lanes):
    listed = lanes.listed()
    return _strided("view", len(listed), [a], lanes, lambda x: x[listed])


def update(into, part, lanes):
    def meaning(old, new):
        result = old.copy()
        result[lanes.listed()] = new
        return result

    return _strided("update", into.lanes, [into, part], lanes, meaning)


def poison(element, lanes):
    """Returns a vector whose every lane is to be replaced."""
    return Literal(element, lanes, "poison", element.wrap(np.zeros(lanes)))


def insert(a, scalar, index):
    def meaning(x, value, at):
        return np.where(np.arange(len(x)) == at, value, x)

    operands, instruction = [a, scalar, index], _plain("insertelement")
    return Operation(a.element, a.lanes, ("insert",), operands, instruction, meaning)


def extract(a, index):
    instruction = _plain("extractelement")
    return Operation(a.element, None, ("extract",), [a, index], instruction, np.take)


def splat(scalar, lanes):
    nothing = poison(scalar.element, lanes)
    return shuffle(insert(nothing, scalar, constant(I64, None, [0])), None, [0] * lanes)


def reduce(name, a, start, flags):
    """Folds the lanes of `a` in order, after `start` if the operation takes one."""
    combine = {"fmaximum": "llvm.maximum", "fmin": "llvm.minnum"}.get(name, name)
    meanings = _lane_wise_meanings(a.element)
    step = meanings.get(combine) or meanings[f"llvm.{combine}"]

    def meaning(*operands):
        values = np.concatenate(operands)
        if isinstance(step, np.ufunc):
            return step.accumulate(values)[-1:]
        while len(values) > 1:  # The others are the same in any order.
            half = (len(values) + 1) // 2
            values = a.element.wrap(step(values[:half], values[-half:]))
        return values

    operands = [start, a] if start else [a]
    bound = (lambda first, x: first + a.lanes * x) if name == "fadd" else None
    instruction = _intrinsic(f"vector.reduce.{name}", flags)
    return Operation(
        a.element, None, ("reduce", name), operands, instruction, meaning, bound
    )
