"""Makes a program's random expressions. The simplest option comes first."""

import numpy as np

from tests.differential import control, slices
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
from tests.differential.program import Discard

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
FLAGS = ["contract", "reassoc", "nsz", "afn", "nnan", "ninf", "arcp"]
# What reaches the back end whole, or spells out each lane, is kept this small.
BY_VALUE_LANES, IRREGULAR_LANES, LISTED_LANES = 64, 300, 2500
# Well inside the plugin's limit of 2^24 elements, near which a program takes minutes.
MAX_LANES = 1 << 20
# The values of a constant matrix.
CONSTANTS = [(-1, 0, 1, 2), (0, 0, 0, 0, 1), (0, 1, -1), "identity"]
BYTES = [range(-128, 128), range(256)]


class Values:
    """`variables` and `loops` are those in scope, which the caller keeps up to date."""

    def __init__(self, c, places, variables, loops):
        self.places, self.variables, self.loops = places, variables, loops
        self.program, self.theme = places.program, places.theme
        sizes = c.weighted("sizes", self.theme.sizes)
        self.sizes = [c.pick(f"size{i}", sizes) for i in range(1 + c.below("count", 3))]
        if self.theme.long_sizes and c.chance("has a long size", 60):
            self.sizes.append(c.pick("long size", self.theme.long_sizes))
        self.has_nans = places.style == "exact or NaN"
        # These treat a NaN, and the sign of a zero, in more than one way.
        self.has_minnum = self.program.exact and not self.has_nans
        self.usual_flags = self._flag_subset(c / "flags")

    def _size(self, c, name):
        return 1 if c.chance(f"{name} is 1", 7) else c.pick(name, self.sizes)

    def shape(self, c):
        if self.variables and c.chance("like a variable", 50):
            variable = c.pick("model", self.variables)
            return variable.rows, variable.cols
        return self._size(c, "rows"), self._size(c, "cols")

    def _flag_subset(self, c):
        percent = 100 if c.chance("all", self.theme.all_flags) else 50
        percent *= c.chance("any", 85)
        # With reassoc, (x + NaN) - NaN may become x.
        barred = ["nnan", "reassoc"] * self.has_nans
        return " ".join(f for f in FLAGS if f not in barred and c.chance(f, percent))

    def flags(self, c, element):
        if not (self.program.exact and element.floating):
            return ""
        flags = self._flag_subset(c) if c.chance("own flags", 20) else self.usual_flags
        self.program.flags.add(flags)
        return flags

    # Scalars.

    def index(self, c, limit, may_be_constant=True):
        if self.loops and c.chance("loaded", self.theme.loaded_index):
            place = self.places.choose(c / "index", I32, 1, 1, self.loops, True)
            operands = [st.Load(I32, None, place), op.constant(I32, None, [limit])]
            return op.cast(op.lane_wise("urem", operands), I64, signed=False)
        loops = [loop for loop in self.loops if loop.turns.value <= limit]
        if loops and c.chance("counter", 60):
            return control.Counter(I64, None, c.pick("loop", loops))
        value = limit - 1 if c.chance("last", 20) else c.below("index", limit)
        if may_be_constant and not c.chance("run time", self.theme.run_time_index):
            return op.constant(I64, None, [value])
        return op.run_time_index(self.places.parameter(value))

    def scalar(self, c, element, depth):
        kinds = {"constant": 2, "load": 3 * bool(element.stored)}
        kinds["counter"] = bool(self.loops) and element in (F32, F64, I8, I16, I32)
        kind = c.weighted("scalar", kinds | {"lane": 3 * depth, "reduce": 2 * depth})
        if kind == "constant":
            return op.constant(element, None, [c.pick("value", [2, -1, 0, 1, 3])])
        if kind == "counter":
            counter = control.Counter(I64, None, c.pick("loop", self.loops))
            return op.cast(counter, element, signed=True)
        if kind == "load":
            place = self.places.choose(c / "from", element, 1, 1, self.loops, True)
            return st.Load(element, None, place)
        a = self.matrix(c / "of", element, *self.shape(c / "of"), depth - 1)
        if kind == "lane":
            return op.extract(a, self.index(c, a.lanes))
        names = ["add", "mul", "and", "or", "xor", "smax", "umin"]
        if element.floating:
            names = ["fadd", "fadd", "fmaximum"]
            names += ["fmin"] * self.has_minnum + ["fmul"] * (not self.program.exact)
        name = c.pick("reduction", names[:2] if element is F80 else names)
        start = (
            self.scalar(c / "start", element, 0) if name in ("fadd", "fmul") else None
        )
        return op.reduce(name, a, start, self.flags(c, element))

    # Matrices.

    def matrix(self, c, element, rows, cols, depth):
        lanes = rows * cols
        if lanes > MAX_LANES:
            raise Discard
        if depth <= 0 or not c.chance("computed", 88):
            return self._leaf(c, element, rows, cols, depth)
        kinds = {
            "binary": (self._binary, 20),
            "product": (self.product, 30),
            "transpose": (self._transpose, 15),
            "unary": (self._unary, 6),
            "cast": (self._cast, 4),
            "select": (self._select, 4),
            "shuffle": (self._shuffle, 7),
            "insert": (self._insert, 2),
            "reshape": (self._reshape, 3),
            "bitcast": (self._bitcast, 1),
            "view": (self._view, 5),
            "update": (self._update, 4),
            "concatenation": (self._concatenation, 2),
        }
        weights = {
            make: self.theme.operations.get(name, weight)
            for name, (make, weight) in kinds.items()
        }
        weights[self._shuffle] *= lanes <= LISTED_LANES
        for only_in_ir in (self._view, self._update, self._concatenation):
            weights[only_in_ir] *= not self.places.in_c
        weights[self._bitcast] *= element in (I8, I16, I32) and lanes <= IRREGULAR_LANES
        value = c.weighted("operation", weights)(c, element, rows, cols, depth - 1)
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
        kind = c.weighted("leaf", kinds | self.theme.leaves)
        if kind == "variable":
            return c.pick("variable", variables)
        if kind == "splat":
            return op.splat(self.scalar(c / "splat", element, min(depth + 1, 1)), lanes)
        if kind == "constant":
            return self._constant(c, element, rows, cols)
        if not element.stored:
            return self._cast(c, element, rows, cols, 0)
        place = self.places.choose(c / "from", element, rows, cols, self.loops)
        return st.Load(element, lanes, place)

    def _constant(self, c, element, rows, cols):
        lanes = rows * cols
        count = lanes if lanes <= LISTED_LANES and c.chance("listed", 75) else 1
        any_integer = not (element.floating or self.program.exact)
        among = c.pick("among", CONSTANTS + BYTES * 2 * any_integer)
        if among == "identity":
            values = np.eye(cols, rows, dtype=int).ravel()[:count]
        else:
            values = np.random.default_rng(c.noise("values")).choice(among, count)
        literal = op.constant(element, lanes, values.tolist())
        if count > 1 and element.stored and c.chance("global", 35):
            gap = c.pick("gap", [0, 0, 3])
            return op.Table(element, lanes, "", literal.values, rows, gap)
        return literal

    def sparse(self, c, element, rows, cols):
        """Returns bands and stray elements among zeros, as a filter's F is written."""
        random = np.random.default_rng(c.noise("pattern"))
        density = c.pick("density", [0, 0.05, 0.15, 0.4])
        values = random.choice([1, -1, 2], (cols, rows))
        values *= random.random((cols, rows)) < density
        for band in range(c.below("bands", 4)):
            offset = band and c.below(f"band {band}", rows + cols) - rows
            values[np.eye(cols, rows, -offset, dtype=bool)] = 1 + band // 2
        value = op.constant(element, rows * cols, values.ravel().tolist())
        for i in range(c.pick("scalars", [0, 1, 3, 8])):
            at = op.constant(I64, None, [c.below(f"at {i}", rows * cols)])
            value = op.insert(value, self.scalar(c / i, element, 0), at)
        prefix, flags = "f" * bool(element.floating), self.flags(c, element)
        if c.chance("scaled", 25):
            scale = op.splat(self.scalar(c / "scale", element, 0), value.lanes)
            value = op.lane_wise(f"{prefix}mul", [value, scale], flags)
        if c.chance("summed", 20):
            other = self.sparse(c / "other", element, rows, cols)
            name = c.pick("sum", ["add", "sub"])
            value = op.lane_wise(prefix + name, [other, value], flags)
        return value

    def widened(self, c, source, element, rows, cols, depth):
        value = self.matrix(c, source, rows, cols, min(depth, 1))
        return op.cast(value, element, c.chance("signed", 60))

    def _confined(self, c, rows, cols, depth):
        """Returns i32s that fit a byte or a short, or only just don't."""
        bits = c.pick("bits", [8, 8, 7, 9, 15, 16, 17])
        limit = 2 ** (bits - 1)
        steps = [
            [("and", 2 * limit - 1)],
            [("shl", 32 - bits), ("ashr", 32 - bits)],
            [("llvm.smin", limit - 1), ("llvm.smax", -limit)],
            [("llvm.smin", 2 * limit - 1), ("llvm.smax", 0)],
        ]
        value = self.matrix(c / "a", I32, rows, cols, depth)
        for name, operand in c.pick("means", steps):
            value = op.lane_wise(
                name, [value, op.constant(I32, rows * cols, [operand])]
            )
        return value

    def product(self, c, element, rows, cols, depth):
        if self.theme.long_sizes and c.chance("deep", 75):
            k = c.pick("depth of k", self.theme.long_sizes)
        else:
            k = self._size(c, "k")
        narrow = element in self.theme.narrow and c.chance(
            "widened", self.theme.widened
        )

        def stored(c_operand, *shape):
            if c_operand.chance("sparse", self.theme.sparse):
                return self.sparse(c_operand, element, *shape)
            if not narrow:
                return self.matrix(c_operand, element, *shape, depth)
            if c_operand.chance("folded", 10):  # As LLVM leaves a widened constant.
                return self._constant(c_operand, element, *shape)
            if element is I32 and c_operand.chance("confined", 15):
                return self._confined(c_operand, *shape, depth)
            source = c.pick("narrow", self.theme.narrow[element])
            return self.widened(c_operand, source, element, *shape, depth)

        def operand(c_operand, height, width):
            if not c_operand.chance("transposed", self.theme.transposed):
                return stored(c_operand, height, width)
            value = stored(c_operand, width, height)
            return op.transpose(value, width, height, self.flags(c, element))

        lefts = [v for v in self.variables if (v.element, v.rows) == (element, rows)]
        if lefts and c.chance("of a variable", self.theme.left_variable):
            a = c.pick("left", lefts)
            k = a.cols
        else:
            a = operand(c / "a", rows, k)
        flags = self.flags(c, element)
        if rows == cols and c.chance("gram", 12):
            # One load in both roles, after CSE or through a variable.
            b = op.transpose(a, rows, k, flags)
        else:
            b = operand(c / "b", k, cols)
        return op.multiply(a, b, rows, k, cols, flags)

    def _transpose(self, c, element, rows, cols, depth):
        a = self.matrix(c / "a", element, cols, rows, depth + c.chance("free", 50))
        return op.transpose(a, cols, rows, self.flags(c, element))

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
                names += ["llvm.minnum", "llvm.maxnum"] * self.has_minnum
        elif element.stored:
            names += ["shl", "lshr", "ashr", "sdiv", "udiv", "srem", "urem"]
        name = c.pick("binary", names)

        operands = [self.matrix(c / "a", element, rows, cols, depth)]
        if name in ("shl", "lshr", "ashr"):
            operands.append(op.constant(element, rows * cols, [c.below("bits", 8)]))
        elif name in ("sdiv", "udiv", "srem", "urem"):
            place = self.places.choose(c / "by", element, rows, cols, [], divisor=True)
            operands.append(st.Load(element, rows * cols, place))
        else:
            for other in "bc" if name == "llvm.fmuladd" else "b":
                less = c.below(f"{other} shallower", 2)
                operands.append(
                    self.matrix(c / other, element, rows, cols, depth - less)
                )
            operands = operands[::-1] if c.chance("swapped", 40) else operands
        return op.lane_wise(name, operands, self.flags(c, element))

    def _unary(self, c, element, rows, cols, depth):
        names = ["llvm.abs", "freeze"]
        if element.floating:
            names = ["fneg", "llvm.fabs", "freeze"]
            names += ["llvm.arithmetic.fence"] * (element in (F32, F64))
            names += ["llvm.sqrt"] * (not self.program.exact)
        name = c.pick("unary", names)
        a = self.matrix(c / "a", element, rows, cols, depth)
        return op.lane_wise(
            name, [a], "" if name == "freeze" else self.flags(c, element)
        )

    def _cast(self, c, element, rows, cols, depth):
        a = self.matrix(c / "a", c.pick("source", SOURCES[element]), rows, cols, depth)
        return op.cast(a, element, c.chance("signed", 60))

    def _bitcast(self, c, element, rows, cols, depth):
        if element is I32:
            source, rows = I16, rows * 2
        elif rows * element.bits % 32 == 0:
            source, rows = I32, rows * element.bits // 32
        else:
            return self._leaf(c, element, rows, cols, depth)
        return op.bitcast(self.matrix(c / "a", source, rows, cols, depth), element)

    def _select(self, c, element, rows, cols, depth):
        flags = self.flags(c, element)
        predicates = op.PREDICATES[:3] if element.floating else op.PREDICATES[3:]
        if c.chance("one condition", 25):
            sides = [self.scalar(c / side, element, 0) for side in "xy"]
        else:
            sides = [
                self.matrix(c / side, element, rows, cols, depth - 1) for side in "xy"
            ]
        condition = op.compare(c.pick("predicate", predicates), *sides, flags)
        a = self.matrix(c / "a", element, rows, cols, depth)
        return op.select(
            condition, a, self.matrix(c / "b", element, rows, cols, 0), flags
        )

    def _insert(self, c, element, rows, cols, depth):
        a = self.matrix(c / "a", element, rows, cols, depth)
        scalar = self.scalar(c / "b", element, min(depth, 1))
        return op.insert(a, scalar, self.index(c / "at", rows * cols))

    def _view(self, c, element, rows, cols, depth):
        lanes, shape = slices.of_larger(c, rows, cols)
        return op.view(self.matrix(c / "a", element, *shape, depth), lanes)

    def _update(self, c, element, rows, cols, depth):
        into = self.matrix(c / "a", element, rows, cols, depth)
        return self.updated(c, into, rows, cols, depth)

    def updated(self, c, old, rows, cols, depth):
        """Returns `old` with boxes replaced, often by what other boxes of it give."""
        element, new = old.element, old
        for c_box in (c / f"box{i}" for i in range(c.pick("boxes", [1, 1, 2, 3]))):
            box, other = slices.within(c_box, rows, cols)
            part = self.matrix(c_box / "part", element, *box.shape, min(depth, 1))
            if c_box.chance("of the old", 55):
                read = op.view(old, c_box.pick("read", [box, other]))
                name, flags = (
                    "fadd" if element.floating else "add",
                    self.flags(c, element),
                )
                summed = op.lane_wise(name, [read, part], flags)
                part = c_box.pick("use", [read, summed, summed])
            new = op.update(new, part, box)
        return new

    def _concatenation(self, c, element, rows, cols, depth):
        whole = op.poison(element, rows * cols)
        for i, box in enumerate(slices.tiling(c, rows, cols)):
            part = self.matrix(c / f"part{i}", element, *box.shape, depth * (i < 2))
            whole = op.update(whole, part, box)
        return whole

    def _reshape(self, c, element, rows, cols, depth):
        lanes = rows * cols
        height = c.pick(
            "height", [n for n in range(1, min(lanes, 64) + 1) if lanes % n == 0]
        )
        return self.matrix(c / "a", element, height, lanes // height, depth + 1)

    def _shuffle(self, c, element, rows, cols, depth):
        kinds = ["slice", "slice", "column", "row", "beside", "below"]
        kinds += ["corner", "diagonal"] * (max(rows, cols) <= 24)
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
        elif kind == "corner":
            shape = 2 * rows + c.below("more rows", 9), 3 * cols + c.below("more", 9)
            top, left = c.below("top", rows + 1), c.below("left", 2 * cols + 1)
            mask = (j + left) * shape[0] + r + top
        elif kind == "diagonal":
            shape = rows + cols, rows + 1
            mask = r * (shape[0] + 1) + j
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
        a = self.matrix(c / "a", element, *shape, depth)
        two = kind in ("beside", "below", "any")
        b = self.matrix(c / "b", element, *shape, depth - 1) if two else None
        return op.shuffle(a, b, mask.ravel().tolist())
