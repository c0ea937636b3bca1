"""Makes a random program from a tree of choices. The simplest option comes first."""

import numpy as np

from tests.differential import operations as op
from tests.differential import statements as st
from tests.differential.elements import (
    BF16,
    F16,
    F32,
    F64,
    F80,
    I1,
    I7,
    I8,
    I16,
    I24,
    I32,
    I64,
)
from tests.differential.places import Places
from tests.differential.program import Program

ELEMENTS = {F32: 36, F64: 22, I32: 18, I8: 4, I16: 4, I64: 4, F16: 3, BF16: 3}
ELEMENTS |= {F80: 1, I1: 1, I7: 1, I24: 1}
# What each type is cast from. None of these casts rounds twice in the reference.
SOURCES = {
    F32: [F64, I32, BF16, F16, I8],
    F64: [F32, I32, I64],
    F16: [F32],
    BF16: [F32],
    F80: [F64],
    I1: [I8],
    I7: [I8],
    I8: [I32, I16, I7, F32],
    I16: [I8, I32],
    I24: [I32, I8],
    I32: [I8, I16, I64, F32, I1, I24],
    I64: [I32, I8],
}
# Operands that a dot-product kernel widens as it goes.
NARROW = {I32: [I8, I8, I16], I16: [I8], I64: [I32], F32: [BF16, BF16, F16], F64: [F32]}
FLAGS = ["contract", "reassoc", "nsz", "afn", "nnan", "ninf", "arcp"]
# Each range of sizes with its weight. Blocking changes near the powers of two.
SIZES = {
    (1, 2, 3, 4, 5): 35,
    tuple(range(1, 18)): 42,
    (1, 3, 8, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33, 40): 18,
    (1, 2, 7, 16, 47, 48, 49, 63, 64, 65, 96): 4,
    (1, 5, 33, 127, 128, 129, 192, 255, 256, 257, 300, 385, 513): 1,
}
DOT_SIZES = (3, 8, 13, 16, 31, 32, 33, 48, 64, 67, 100)
# What reaches the back end whole, or spells out each lane, is kept this small.
BY_VALUE_LANES, IRREGULAR_LANES, LISTED_LANES = 64, 300, 2500


class Generator:
    def __init__(self, c, setting):
        exact = setting.needs_exact_values or c.chance("exact", 35)
        self.program = Program(f"kernel{c.seed}", exact)
        style = (
            "exact" if exact else "extreme" if c.chance("extreme", 25) else "ordinary"
        )
        self.places = Places(self.program, style, setting.in_c)
        x86 = setting.cpu.architecture == "x86_64"
        # Dot products and tiles need several rare things at once.
        self.favours_dots = c.chance("dots", 10)
        if self.favours_dots:
            self.element, sizes = F32 if exact else I32, DOT_SIZES
        else:
            self.element = c.weighted("element", ELEMENTS | {F80: int(x86)})
            sizes = c.weighted("sizes", SIZES)
        self.sizes = [c.pick(f"size{i}", sizes) for i in range(1 + c.below("count", 3))]
        self.usual_flags = self._flag_subset(c / "flags")
        self.variables, self.loops, self.loop_count = [], [], 0

        body = self.program.body
        for i in range(3):
            if c.chance(f"variable{i}", 45):
                body.append(self._declare(c / f"variable{i}"))
        body += self._block(c, nesting=2)
        for variable in self.variables:
            if c.chance(f"keep {variable.name}", 75):
                shape = variable.rows, variable.cols
                body.append(self._store(c / f"keep {variable.name}", variable, *shape))
        if not self.variables or c.chance("result", 40):
            body.append(self._computed_store(c / "result", 0))
        self.places.mark_noalias(c)

    def _size(self, c, name):
        return 1 if c.chance(f"{name} is 1", 7) else c.pick(name, self.sizes)

    def _shape(self, c):
        if self.variables and c.chance("like a variable", 50):
            variable = c.pick("model", self.variables)
            return variable.rows, variable.cols
        return self._size(c, "rows"), self._size(c, "cols")

    def _flag_subset(self, c):
        percent = c.pick("density", [0, 50, 100, 100 if self.favours_dots else 50])
        return " ".join(flag for flag in FLAGS if c.chance(flag, percent))

    def _flags(self, c, element):
        if not (self.program.exact and element.floating):
            return ""
        return self._flag_subset(c) if c.chance("own flags", 20) else self.usual_flags

    # Statements.

    def _declare(self, c):
        rows, cols = self._shape(c)
        value = self._matrix(c, self.element, rows, cols, c.below("depth", 3))
        name = f"%m{len(self.variables)}"
        self.variables.append(st.Variable(self.element, rows * cols, name, rows, cols))
        return st.Assign(self.variables[-1], value, declares=True)

    def _block(self, c, nesting, percent=35):
        slots = [
            i for i in range(3) if c.chance(f"has{i}", percent if i else 2 * percent)
        ]
        return [self._statement(c / i, nesting) for i in slots]

    def _statement(self, c, nesting):
        variables, nested = bool(self.variables), nesting > 0
        kinds = {
            self._computed_store: 22,
            self._assign: 35 * variables,
            self._set_lane: 10 * variables,
            self._update: 12 * bool(self.element.stored),
            self._scalar_store: 7,
            self._clear: 5 * bool(self.element.stored),
            self._loop: 16 * nested,
            self._switch: 10 * nested,
        }
        return c.weighted("statement", kinds)(c, nesting)

    def _store(self, c, value, rows, cols):
        if not value.element.stored:
            value = op.cast(value, F64 if value.element.floating else I32, signed=True)
        dense = value.lanes is None
        place = self.places.choose(
            c / "to", value.element, rows, cols, self.loops, dense
        )
        return st.Store(place, value)

    def _computed_store(self, c, nesting):
        rows, cols = self._shape(c)
        value = self._matrix(c, self.element, rows, cols, 1 + c.below("depth", 3))
        return self._store(c, value, rows, cols)

    def _update(self, c, nesting):
        """Stores a matrix where it was loaded from, with one element or all changed."""
        element, (rows, cols) = self.element, self._shape(c)
        place = self.places.choose(c, element, rows, cols, self.loops)
        old, flags = st.Load(element, rows * cols, place), self._flags(c, element)
        kind = c.pick("update", ["element", "sum", "product", "transpose"])
        if kind == "element":
            new = op.insert(
                old, self._scalar(c, element, 1), self._index(c / "at", old.lanes)
            )
        elif kind == "sum":
            addend = self._product(c / "b", element, rows, cols, 1)
            new = op.lane_wise(
                "fadd" if element.floating else "add", [old, addend], flags
            )
        elif kind == "product":
            left = self._matrix(c / "a", element, rows, rows, 1)
            new = op.multiply(left, old, rows, rows, cols, flags)
        else:
            new = op.transpose(old, rows, cols, flags)
        return st.Store(place, new)

    def _scalar_store(self, c, nesting):
        return self._store(c, self._scalar(c, self.element, 2), 1, 1)

    def _assign(self, c, nesting):
        to = c.pick("target", self.variables)
        value = self._matrix(c, to.element, to.rows, to.cols, c.below("depth", 3))
        return st.Assign(to, value)

    def _set_lane(self, c, nesting):
        to = c.pick("target", self.variables)
        scalar = self._scalar(c, to.element, 1)
        return st.Assign(to, op.insert(to, scalar, self._index(c / "at", to.lanes)))

    def _clear(self, c, nesting):
        place = self.places.choose(c, self.element, *self._shape(c), self.loops, True)
        return st.Clear(place, c.pick("means", ["call", "memset", "invoke"]))

    def _loop(self, c, nesting):
        self.loop_count += 1
        turns = self.places.parameter(c.pick("turns", [1, 2, 3, 3, 0]))
        loop = st.Loop(f"%i{self.loop_count}", turns, c.chance("tests first", 50), [])
        self.loops.append(loop)
        loop.body = self._block(c, nesting - 1, 48)
        return self.loops.pop()

    def _switch(self, c, nesting):
        count = 1 + c.below("arms", 3)
        arms = [self._block(c / f"arm{i}", nesting - 1, 30) for i in range(count)]
        dead = self._block(c / "dead", 0) if c.chance("has dead", 20) else []
        return st.Switch(self._index(c / "selector", count + 1, False), arms, dead)

    # Scalars.

    def _index(self, c, limit, may_be_constant=True):
        loops = [loop for loop in self.loops if loop.turns.value <= limit]
        if loops and c.chance("counter", 60):
            return st.Counter(I64, None, c.pick("loop", loops))
        value = limit - 1 if c.chance("last", 20) else c.below("index", limit)
        if may_be_constant and not c.chance("run time", 50):
            return op.constant(I64, None, [value])
        return op.run_time_index(self.places.parameter(value))

    def _scalar(self, c, element, depth):
        kinds = {"constant": 2, "load": 3 * bool(element.stored)}
        kind = c.weighted("scalar", kinds | {"lane": 3 * depth, "reduce": 2 * depth})
        if kind == "constant":
            return op.constant(element, None, [c.pick("value", [2, -1, 0, 1, 3])])
        if kind == "load":
            place = self.places.choose(c / "from", element, 1, 1, self.loops, True)
            return st.Load(element, None, place)
        a = self._matrix(c / "of", element, *self._shape(c / "of"), depth - 1)
        if kind == "lane":
            return op.extract(a, self._index(c, a.lanes))
        names = ["add", "mul", "and", "or", "xor", "smax", "umin"]
        if element.floating:
            names = [
                "fadd",
                "fadd",
                "fmin" if self.program.exact else "fmul",
                "fmaximum",
            ]
        name = c.pick("reduction", names[:2] if element is F80 else names)
        start = (
            self._scalar(c / "start", element, 0) if name in ("fadd", "fmul") else None
        )
        return op.reduce(name, a, start, self._flags(c, element))

    # Matrices.

    def _matrix(self, c, element, rows, cols, depth):
        lanes = rows * cols
        if depth <= 0 or not c.chance("computed", 88):
            return self._leaf(c, element, rows, cols, depth)
        kinds = {
            self._binary: 20,
            self._product: 30,
            self._transpose: 15,
            self._unary: 6,
            self._cast: 4,
            self._select: 4,
            self._shuffle: 7 * (lanes <= LISTED_LANES),
            self._insert: 2,
            self._reshape: 3,
            self._bitcast: element in (I8, I16, I32) and lanes <= IRREGULAR_LANES,
        }
        value = c.weighted("operation", kinds)(c, element, rows, cols, depth - 1)
        if isinstance(value, op.Operation) and c.chance("outlined", 4):
            values = [value, *value.operands]
            linkage = c.pick("linkage", ["internal", "dso_local"])
            if all(
                (v.lanes or 1) <= BY_VALUE_LANES and v.element.stored for v in values
            ):
                return op.Outlined(
                    element, lanes, value, linkage, c.chance("invoke", 30)
                )
        return value

    def _leaf(self, c, element, rows, cols, depth):
        lanes = rows * cols
        variables = [
            v for v in self.variables if (v.element, v.lanes) == (element, lanes)
        ]
        kinds = {
            "load": 20,
            "variable": 40 * bool(variables),
            "splat": 3,
            "constant": 2,
        }
        kind = c.weighted("leaf", kinds)
        if kind == "variable":
            return c.pick("variable", variables)
        if kind == "splat":
            return op.splat(
                self._scalar(c / "splat", element, min(depth + 1, 1)), lanes
            )
        if kind == "constant":
            count = lanes if lanes <= LISTED_LANES and c.chance("listed", 60) else 1
            values = np.random.default_rng(c.noise("values")).integers(-1, 3, count)
            return op.constant(element, lanes, values.tolist())
        if not element.stored:
            return self._cast(c, element, rows, cols, 0)
        place = self.places.choose(c / "from", element, rows, cols, self.loops)
        return st.Load(element, lanes, place)

    def _product(self, c, element, rows, cols, depth):
        k = self._size(c, "k")
        narrow = element in NARROW and c.chance(
            "widened", 90 if self.favours_dots else 25
        )

        def operand(c_operand, *shape):
            if not narrow:
                return self._matrix(c_operand, element, *shape, depth)
            source = c.pick("narrow", NARROW[element])
            value = self._matrix(c_operand, source, *shape, min(depth, 1))
            return op.cast(value, element, c_operand.chance("signed", 60))

        a = operand(c / "a", rows, k)
        flags = self._flags(c, element)
        if rows == cols and c.chance("gram", 12):
            # One load in both roles, after CSE or through a variable.
            b = op.transpose(a, rows, k, flags)
        else:
            b = operand(c / "b", k, cols)
        return op.multiply(a, b, rows, k, cols, flags)

    def _transpose(self, c, element, rows, cols, depth):
        a = self._matrix(c / "a", element, cols, rows, depth + c.chance("free", 50))
        return op.transpose(a, cols, rows, self._flags(c, element))

    def _binary(self, c, element, rows, cols, depth):
        names = ["add", "sub", "mul"] * 2 + [
            "and",
            "or",
            "xor",
            "llvm.smin",
            "llvm.umax",
        ]
        if element.floating:
            names = ["fadd", "fadd", "fsub", "fmul"] * 2
            names += ["llvm.fmuladd"] * 2 if self.program.exact else ["fdiv"]
            if element is not F80:
                names += ["llvm.maximum", "llvm.minimum"]
                names += ["llvm.minnum", "llvm.maxnum"] * self.program.exact
        elif element.stored:
            names += ["shl", "lshr", "ashr", "sdiv", "udiv", "srem", "urem"]
        name = c.pick("binary", names)

        operands = [self._matrix(c / "a", element, rows, cols, depth)]
        if name in ("shl", "lshr", "ashr"):
            operands.append(op.constant(element, rows * cols, [c.below("bits", 8)]))
        elif name in ("sdiv", "udiv", "srem", "urem"):
            place = self.places.choose(c / "by", element, rows, cols, [], divisor=True)
            operands.append(st.Load(element, rows * cols, place))
        else:
            for other in "bc" if name == "llvm.fmuladd" else "b":
                less = c.below(f"{other} shallower", 2)
                operands.append(
                    self._matrix(c / other, element, rows, cols, depth - less)
                )
            operands = operands[::-1] if c.chance("swapped", 40) else operands
        return op.lane_wise(name, operands, self._flags(c, element))

    def _unary(self, c, element, rows, cols, depth):
        names = ["llvm.abs", "freeze"]
        if element.floating:
            names = ["fneg", "llvm.fabs", "freeze"]
            names += ["llvm.arithmetic.fence"] * (element in (F32, F64))
            names += ["llvm.sqrt"] * (not self.program.exact)
        name = c.pick("unary", names)
        a = self._matrix(c / "a", element, rows, cols, depth)
        return op.lane_wise(
            name, [a], "" if name == "freeze" else self._flags(c, element)
        )

    def _cast(self, c, element, rows, cols, depth):
        a = self._matrix(c / "a", c.pick("source", SOURCES[element]), rows, cols, depth)
        return op.cast(a, element, c.chance("signed", 60))

    def _bitcast(self, c, element, rows, cols, depth):
        if element is I32:
            source, rows = I16, rows * 2
        elif rows * element.bits % 32 == 0:
            source, rows = I32, rows * element.bits // 32
        else:
            return self._leaf(c, element, rows, cols, depth)
        return op.bitcast(self._matrix(c / "a", source, rows, cols, depth), element)

    def _select(self, c, element, rows, cols, depth):
        flags = self._flags(c, element)
        predicates = op.PREDICATES[:3] if element.floating else op.PREDICATES[3:]
        if c.chance("one condition", 25):
            sides = [self._scalar(c / side, element, 0) for side in "xy"]
        else:
            sides = [
                self._matrix(c / side, element, rows, cols, depth - 1) for side in "xy"
            ]
        condition = op.compare(c.pick("predicate", predicates), *sides, flags)
        a = self._matrix(c / "a", element, rows, cols, depth)
        return op.select(
            condition, a, self._matrix(c / "b", element, rows, cols, 0), flags
        )

    def _insert(self, c, element, rows, cols, depth):
        a = self._matrix(c / "a", element, rows, cols, depth)
        scalar = self._scalar(c / "b", element, min(depth, 1))
        return op.insert(a, scalar, self._index(c / "at", rows * cols))

    def _reshape(self, c, element, rows, cols, depth):
        lanes = rows * cols
        height = c.pick(
            "height", [n for n in range(1, min(lanes, 64) + 1) if lanes % n == 0]
        )
        return self._matrix(c / "a", element, height, lanes // height, depth + 1)

    def _shuffle(self, c, element, rows, cols, depth):
        kinds = ["slice", "slice", "column", "row", "beside", "below"]
        kind = c.pick("shuffle", kinds + ["any"] * (rows * cols <= IRREGULAR_LANES))
        r, j = np.arange(rows)[None, :], np.arange(cols)[:, None]
        if kind == "slice":
            steps = [c.pick(f"step {axis}", [1, 1, 1, 2, -1]) for axis in "rj"]
            r, j = (
                (i * step - min(0, i.max() * step)) + c.below(f"start {axis}", 3)
                for i, step, axis in zip((r, j), steps, "rj")
            )
            shape = [
                int(i.max()) + 1 + c.below(f"end {x}", 3) for i, x in zip((r, j), "rj")
            ]
            mask = j * shape[0] + r
        elif kind in ("column", "row"):
            shape = (rows, 1) if kind == "column" else (1, cols)
            mask = r + 0 * j if kind == "column" else j + 0 * r
        elif kind == "beside":
            shape = rows, (cols + 1) // 2
            mask = j * rows + r
        elif kind == "below":
            shape = (rows + 1) // 2, cols
            mask = (r // shape[0] * cols + j) * shape[0] + r % shape[0]
        else:
            shape = rows, cols
            mask = np.random.default_rng(c.noise("mask")).integers(
                0, 2 * r.size * j.size, r.size * j.size
            )
        a = self._matrix(c / "a", element, *shape, depth)
        two = kind in ("beside", "below", "any")
        b = self._matrix(c / "b", element, *shape, depth - 1) if two else None
        return op.shuffle(a, b, mask.ravel().tolist())
