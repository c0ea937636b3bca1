"""Writes a program in C with clang's matrix types, or discards it if C can't say it.

What matrix types have no operator for becomes a loop over m[i][j], as it does for users.
"""

import re

from tests.differential import control
from tests.differential import operations as op
from tests.differential import statements as st
from tests.differential.program import Discard

_COLUMN_MAJOR = """#define MATRIX(rows, cols) __attribute__((matrix_type(rows, cols)))
#define AT(m, i, j) m[i][j]
#define TIMES(a, b) a * b
"""
# The same memory holds the transposes.
_ROW_MAJOR = """#define MATRIX(rows, cols) __attribute__((matrix_type(cols, rows)))
#define AT(m, i, j) m[j][i]
#define TIMES(a, b) b * a
"""
_EITHER_LAYOUT = """#define EACH(rows, cols) for (int j = 0; j < cols; j++) for (int i = 0; i < rows; i++)
#define LANE(m, rows, lane) AT(m, (lane) % rows, (lane) / rows)
void clear(void*, unsigned long);
"""
# Without optimisation each temporary has a place of its own on the stack.
MAX_LANES = 10_000

_INTEGERS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_WHOLE = {"fadd": "+", "add": "+", "fsub": "-", "sub": "-"}
_SIGNED_CASTS, _CASTS = (
    {"sext", "sitofp"},
    {"zext", "uitofp", "trunc", "fpext", "fptrunc"},
)
# {0} is an operand, and {s0} the same as a signed number.
_ELEMENT_WISE = {
    "fadd": "{0} + {1}",
    "fmul": "{0} * {1}",
    "fdiv": "{0} / {1}",
    "fneg": "-{0}",
    "freeze": "{0}",
    "add": "{0} + {1}",
    "mul": "1u * {0} * {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shl": "1u * {0} << {1}",
    "lshr": "{0} >> {1}",
    "ashr": "{s0} >> {1}",
    "udiv": "{0} / {1}",
    "urem": "{0} % {1}",
    "sdiv": "{s0} / {s1}",
    "srem": "{s0} % {s1}",
    "llvm.abs": "{s0} < 0 ? -{0} : {0}",
    "llvm.smin": "{s0} < {s1} ? {0} : {1}",
    "llvm.smax": "{s0} > {s1} ? {0} : {1}",
    "llvm.umax": "{0} > {1} ? {0} : {1}",
    "llvm.fabs": "__builtin_elementwise_abs({0})",
    "llvm.sqrt": "__builtin_elementwise_sqrt({0})",
    "llvm.arithmetic.fence": "{0}",
    "llvm.minnum": "{0} < {1} ? {0} : {1}",
    "llvm.maxnum": "{0} > {1} ? {0} : {1}",
    "llvm.minimum": "__builtin_elementwise_minimum({0}, {1})",
    "llvm.maximum": "__builtin_elementwise_maximum({0}, {1})",
    "llvm.fmuladd": "{0} * {1} + {2}",
    "select": "{0} ? {1} : {2}",
    "olt": "{0} < {1}",
    "uge": "!({0} < {1})",
    "oeq": "{0} == {1}",
    "slt": "{s0} < {s1}",
    "ugt": "{0} > {1}",
    "ne": "{0} != {1}",
}


def preamble(row_major):
    return (_ROW_MAJOR if row_major else _COLUMN_MAJOR) + _EITHER_LAYOUT


def write(program):
    writer = _Writer(program.name)
    writer.block(program.body)
    parameters = [
        f"{_scalar(p.buffer.element) + '*' if p.buffer else 'long'}"
        f"{' restrict' * bool(p.attributes)} {p.name[1:]}"
        for p in program.parameters
    ]
    head = f"void {program.name}({', '.join(parameters)}) {{"
    text = "\n".join([*writer.helpers, "\n  ".join([head, *writer.lines]), "}"])
    typedefs = [
        f"typedef {scalar.replace('_', ' ')} {name} MATRIX({rows}, {cols});"
        for name, scalar, rows, cols in sorted(
            set(re.findall(r"((\w+)_(\d+)x(\d+))", text))
        )
    ]
    return "\n".join([*typedefs, text])


def _scalar(element, sign="unsigned"):
    """Integers are unsigned, so that they wrap."""
    if element.name in ("float", "double"):
        return element.name
    if element.name not in _INTEGERS:
        raise Discard
    return f"{sign} {_INTEGERS[element.name]}"


def _type(expression, shape, sign="unsigned"):
    if (expression.lanes or 1) > MAX_LANES:
        raise Discard
    compares = getattr(expression, "kind", [None])[0] in op.PREDICATES
    scalar = "char" if compares else _scalar(expression.element, sign)
    return f"{scalar.replace(' ', '_')}_{shape[0]}x{shape[1]}" if shape else scalar


def _own_shape(expression):
    """Returns the shape that `expression` has whatever reads it, if any."""
    match expression:
        case _ if not expression.lanes:
            return None
        case st.Load(place=has) | (st.Variable() as has):
            return has.rows, has.cols
        case op.Operation(kind=("multiply", rows, _, cols) | ("transpose", cols, rows)):
            return rows, cols
        case op.Outlined(operation=operation):
            return _own_shape(operation)
    return None


def _likely_shape(expression):
    while not _own_shape(expression) and getattr(expression, "operands", None):
        if expression.operands[0].lanes != expression.lanes:
            break
        expression = expression.operands[0]
    return _own_shape(expression) or (expression.lanes, 1)


def _splatted(expression):
    match expression:
        case op.Operation(
            operands=[op.Operation(operands=[op.Literal(text="poison"), x, _])]
        ):
            return x
    return None


class _Writer:
    def __init__(self, name):
        self.name, self.lines, self.helpers, self.count = name, [], [], 0

    def declare(self, declared, value=None):
        self.count += 1
        self.lines.append(f"{declared} t{self.count}{f' = {value}' if value else ''};")
        return f"t{self.count}"

    def address(self, place):
        moves = f" + {place.loop.counter[1:]} * {place.step}" if place.loop else ""
        return f"({place.pointer.name[1:]} + {place.offset}{moves})"

    def stride(self, place):
        return str(getattr(place.stride, "name", place.stride)).lstrip("%")

    def block(self, statements):
        for statement in statements:
            self.statement(statement)

    def statement(self, statement):
        line = self.lines.append
        match statement:
            case st.Store(place, value):
                shape = (place.rows, place.cols) if value.lanes else None
                x, at = self.value(value, shape), self.address(place)
                if place.stride:
                    line(
                        f"__builtin_matrix_column_major_store({x}, {at}, {self.stride(place)});"
                    )
                else:
                    line(f"*({_type(value, shape)}*){at} = {x};")
            case st.Clear(place, means):
                function = (
                    "__builtin_memset({}, 0, {})"
                    if means == "memset"
                    else "clear({}, {})"
                )
                size = place.rows * place.cols * place.pointer.buffer.element.size
                line(function.format(self.address(place), size) + ";")
            case st.Assign(
                to, op.Operation(kind=("insert",), operands=[old, x, at]), False
            ) if old is to:
                x, at = self.value(x, None), self.value(at, None)
                line(f"LANE({to.name[1:]}, {to.rows}, {at}) = {x};")
            case st.Assign(to, value, declares):
                x = self.value(value, _own_shape(to))
                line(f"{_type(to, _own_shape(to)) * declares} {to.name[1:]} = {x};")
            case control.Loop(counter, turns, tests_first, body, width):
                i, first = counter[1:], "" if tests_first else f"!{counter[1:]} || "
                end = turns.name.lstrip("%")
                if width:
                    line(f"#pragma clang loop vectorize_width({width})")
                line(f"for (long {i} = 0; {first}{i} < {end}; {i}++) {{")
                self.block(body)
                line(f"{statement.label(False)}:; }} {statement.label(True)}:;")
            case control.Jump(condition, loop, ends_loop):
                line(
                    f"if ({self.value(condition, None)}) goto {loop.label(ends_loop)};"
                )
            case control.Switch(selector, arms, _):
                line(f"switch ({self.value(selector, None)}) {{")
                for i, arm in enumerate(arms):
                    line("default: {" if (i, len(arms)) == (1, 2) else f"case {i}: {{")
                    self.block(arm)
                    line("} break;")
                line("}")

    def value(self, expression, shape):
        """Returns the name of `expression`, as a matrix of `shape` or as a scalar."""
        declared, own = _type(expression, shape), _own_shape(expression)
        if own and own != shape:
            reshaped, x = self.declare(declared), self.value(expression, own)
            self.lines.append(f"__builtin_memcpy(&{reshaped}, &{x}, sizeof {x});")
            return reshaped
        match expression:
            case (
                st.Variable(name=name)
                | control.Counter(loop=control.Loop(counter=name))
            ):
                return name[1:]
            case op.Literal(text=name) if name.startswith("%"):
                return name[1:]
            case op.Literal(values=values) if not shape:
                return self.declare(declared, str(int(values[0])))
            case op.Table(values=values):
                table = self.array(_scalar(expression.element), values)
                return self.declare(declared, f"*(const {declared}*){table}")
            case op.Literal(values=values):
                return self.fill(declared, shape, self.table(values, shape))
            case st.Load(place=place) if place.stride:
                operands = f"{self.address(place)}, {place.rows}, {place.cols}, {self.stride(place)}"
                return self.declare(
                    declared, f"__builtin_matrix_column_major_load({operands})"
                )
            case st.Load(place=place):
                return self.declare(declared, f"*({declared}*){self.address(place)}")
            case op.Outlined():
                return self.outlined(expression, shape)
        if scalar := _splatted(expression):
            return self.fill(declared, shape, self.value(scalar, None))
        if expression.kind[0] == "fmul" and (
            scalar := _splatted(expression.operands[1])
        ):
            x = self.value(expression.operands[0], shape)
            return self.declare(declared, f"{x} * {self.value(scalar, None)}")
        shapes = _operand_shapes(expression, shape)
        names = [self.value(x, s) for x, s in zip(expression.operands, shapes)]
        return self.operation(expression, shape, names, shapes)

    def fill(self, declared, shape, element):
        name = self.declare(declared)
        self.lines.append(f"EACH({shape[0]}, {shape[1]}) AT({name}, i, j) = {element};")
        return name

    def table(self, values, shape):
        if len(set(values)) == 1:
            return int(values[0])
        return f"{self.array('int', values)}[j * {shape[0]} + i]"

    def array(self, scalar, values):
        listed = ", ".join(str(int(value)) for value in values)
        declared = f"static const typeof({scalar}[{len(values)}])"
        return self.declare(declared, f"{{{listed}}}")

    def outlined(self, outlined, shape):
        operation = outlined.operation
        shapes = _operand_shapes(operation, shape)
        arguments = ", ".join(
            self.value(x, s) for x, s in zip(operation.operands, shapes)
        )
        callee, names = (
            _Writer(f"{self.name}_{self.count}"),
            ["a", "b", "c"][: len(shapes)],
        )
        result = callee.operation(operation, shape, names, shapes)
        parameters = (
            f"{_type(x, s)} {n}" for x, s, n in zip(operation.operands, shapes, names)
        )
        linkage = "static " * (outlined.linkage == "internal")
        declared = _type(operation, shape)
        head = f"{linkage}__attribute__((noinline)) {declared} {callee.name}({', '.join(parameters)}) {{"
        self.helpers.append("\n  ".join([head, *callee.lines, f"return {result};\n}}"]))
        return self.declare(declared, f"{callee.name}({arguments})")

    def operation(self, operation, shape, names, shapes):
        declared, (a, *others) = _type(operation, shape), names
        match operation.kind:
            case ("multiply", *_):
                return self.declare(declared, f"TIMES({a}, {others[0]})")
            case ("transpose", *_):
                return self.declare(declared, f"__builtin_matrix_transpose({a})")
            case (name,) if name in _WHOLE:
                return self.declare(declared, f"{a} {_WHOLE[name]} {others[0]}")
            case (name,) if name in _CASTS | _SIGNED_CASTS:
                sign = "signed" if name in _SIGNED_CASTS else "unsigned"
                source, result = (
                    _type(x, shape, sign) for x in (operation.operands[0], operation)
                )
                return self.declare(declared, f"({declared})({result})({source}){a}")
            case ("extract",):
                return self.declare(declared, f"LANE({a}, {shapes[0][0]}, {others[0]})")
            case ("insert",):
                copy = self.declare(declared, a)
                self.lines.append(
                    f"LANE({copy}, {shape[0]}, {others[1]}) = {others[0]};"
                )
                return copy
            case ("shuffle", mask):
                lane, lanes = self.table(mask, shape), operation.operands[0].lanes
                first, last = (
                    f"LANE({names[i]}, {shapes[i][0]}, {lane} % {lanes})"
                    for i in (0, -1)
                )
                return self.fill(
                    declared, shape, f"{lane} < {lanes} ? {first} : {last}"
                )
            case ("reduce", "fadd" | "fmul" as name):
                total, (rows, cols) = self.declare(declared, a), shapes[1]
                step = _ELEMENT_WISE[name].format(total, f"AT({others[0]}, i, j)")
                self.lines.append(f"EACH({rows}, {cols}) {total} = {step};")
                return total
            case (name,) if name in _ELEMENT_WISE:
                elements = [f"AT({x}, i, j)" if s else x for x, s in zip(names, shapes)]
                signed = _scalar(operation.operands[-1].element, "signed")
                keyed = {f"s{i}": f"({signed}){x}" for i, x in enumerate(elements)}
                element = _ELEMENT_WISE[name].format(*elements, **keyed)
                return (
                    self.fill(declared, shape, element)
                    if shape
                    else self.declare(declared, element)
                )
        raise Discard


def _operand_shapes(operation, shape):
    match operation.kind:
        case ("multiply", m, k, n):
            return [(m, k), (k, n)]
        case ("transpose", rows, cols):
            return [(rows, cols)]
    keeps_shape = operation.kind[0] not in ("extract", "reduce", "shuffle", "bitcast")
    return [
        x.lanes and (shape if keeps_shape else _likely_shape(x))
        for x in operation.operands
    ]
