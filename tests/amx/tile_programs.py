"""Random tile programs, each as LLVM IR and as a NumPy function.

A program has variables of fixed shapes. Each travels through the IR as an
x86_amx, or as a vector in one of the two row layouts. Every statement is made
as a pair: IR, appended at once, and a closure that does the same to arrays.
"""

import random

import numpy as np

from tests.amx.tile_state import DATA, FLAGS, RESULTS, Size, State, Variable
from tests.support.runner import kernel_table

VECTORS = {
    "<256 x i32>": "v256i32",
    "<1024 x i8>": "v1024i8",
    "<512 x i16>": "v512i16",
}

# A callee that configures the tiles anew, and releases them.
PRELUDE = """
target triple = "x86_64-pc-linux-gnu"
attributes #0 = { noinline "target-features"="+amx-tile,+amx-int8" }
define void @clobber() #0 {
  %m = alloca [64 x i8]
  %t = call x86_amx @llvm.x86.tilezero.internal(i16 1, i16 4)
  call void @llvm.x86.tilestored64.internal(i16 1, i16 4, ptr %m, i64 64, x86_amx %t)
  ret void
}
"""


def in_turn(actions):
    def act(state):
        for action in actions:
            action(state)

    return act


class Program:
    def __init__(self, seed):
        self.name = f"program{seed}"
        self._random = random.Random(seed)
        self._lines = []
        self._count = 0
        self._block = "entry"
        self._results = 0
        self._values = {}
        self._variables = self._choose_variables()
        actions = [self._fill(variable) for variable in self._variables]
        actions.append(self._statements(depth=0))
        actions += [self._report(variable) for variable in self._variables]
        self._act = in_turn(actions)

    def ir(self):
        head = f"define void @{self.name}(ptr %memory, i16 %s0, i16 %s1, i16 %s2) #0"
        widths = [f"%w{i} = shl i16 %s{i}, 2" for i in range(3)]
        return "\n".join(
            [head + " {", "entry:", *widths, *self._lines, "ret void", "}"]
        )

    def run(self, memory):
        """The image that the program leaves, and which of its bytes are defined."""
        state = State(memory)
        self._act(state)
        return state.memory, state.defined

    def _choose_variables(self):
        pick = self._random
        sources = pick.choice(
            [["constant"], ["constant", "argument"], ["constant", "argument", "memory"]]
        )
        sizes = []
        for number in range(pick.randint(1, 3)):
            source = pick.choice(sources)
            constant = pick.choice([16, pick.randint(1, 16)])
            sizes.append(Size(source, constant if source == "constant" else number))
        types = pick.choice([["x86_amx"], list(VECTORS), ["x86_amx", *VECTORS]])
        layouts = pick.choice([[True], [False], [True, False]])
        shapes = []
        for _ in range(pick.choice([1, 1, 2, 4])):
            m, n, k = pick.choices(sizes, k=3)
            shapes += [(m, n), (m, k), (k, n)]
        return [
            Variable(*shape, pick.choice(types), pick.choice(layouts))
            for shape in shapes
        ]

    def _name(self, stem="%v"):
        self._count += 1
        return f"{stem}{self._count}"

    def _emit(self, text):
        name = self._name()
        self._lines.append(f"{name} = {text}")
        return name

    def _start(self, block):
        self._lines.append(f"{block}:")
        self._block = block

    def _address(self, offset):
        return self._emit(f"getelementptr i8, ptr %memory, i64 {offset}")

    def _extent(self, size, in_bytes):
        if size.source == "constant":
            return f"i16 {size.number * (4 if in_bytes else 1)}"
        if size.source == "argument":
            return f"i16 %{'w' if in_bytes else 's'}{size.number}"
        value = self._emit(f"load volatile i16, ptr {self._address(2 * size.number)}")
        return "i16 " + (self._emit(f"shl i16 {value}, 2") if in_bytes else value)

    def _shape(self, variable):
        return (
            f"{self._extent(variable.rows, False)}, {self._extent(variable.cols, True)}"
        )

    def _to_tile(self, value, type, packed):
        if type == "x86_amx":
            return value
        if not packed:
            return self._emit(f"bitcast {type} {value} to x86_amx")
        cast = f"@llvm.x86.cast.vector.to.tile.{VECTORS[type]}"
        return self._emit(f"call x86_amx {cast}({type} {value})")

    def _tile(self, variable):
        return self._to_tile(self._values[variable], variable.type, variable.packed)

    def _assign(self, variable, tile):
        if variable.type != "x86_amx" and variable.packed:
            cast = f"@llvm.x86.cast.tile.to.vector.{VECTORS[variable.type]}"
            tile = self._emit(f"call {variable.type} {cast}(x86_amx {tile})")
        elif variable.type != "x86_amx":
            tile = self._emit(f"bitcast x86_amx {tile} to {variable.type}")
        self._values[variable] = tile

    def _place(self):
        return DATA + self._random.randrange(2048), self._random.choice([64, 67, 100])

    def _flag(self):
        offset = FLAGS + self._random.randrange(DATA - FLAGS)
        byte = self._emit(f"load i8, ptr {self._address(offset)}")
        return self._emit(
            f"icmp slt i8 {byte}, 0"
        ), lambda state: state.memory[offset] >= 128

    def _like(self, rows, cols):
        return [v for v in self._variables if (v.rows, v.cols) == (rows, cols)]

    def _fill(self, variable):
        kinds = [self._load_tile, self._load_tile, self._load_vector, self._zero]
        return self._random.choice(kinds)(variable)

    def _load_tile(self, variable):
        start, stride = self._place()
        operands = f"{self._shape(variable)}, ptr {self._address(start)}, i64 {stride}"
        self._assign(
            variable,
            self._emit(f"call x86_amx @llvm.x86.tileloadd64.internal({operands})"),
        )
        return lambda s: s.set_tile(
            variable, s.memory[variable.places(s.memory, start, stride)]
        )

    def _load_vector(self, variable):
        start, _ = self._place()
        address = self._address(start)
        if variable.type == "x86_amx" and variable.packed:
            vector = self._emit(f"load <256 x i32>, ptr {address}, align 1")
            self._values[variable] = self._to_tile(vector, "<256 x i32>", True)
        else:
            self._values[variable] = self._emit(
                f"load {variable.type}, ptr {address}, align 1"
            )

        def act(state):
            state.vectors[variable] = state.memory[start : start + 1024].astype(int)

        return act

    def _zero(self, variable):
        if variable.type == "x86_amx" or self._random.random() < 0.5:
            zero = f"call x86_amx @llvm.x86.tilezero.internal({self._shape(variable)})"
            self._assign(variable, self._emit(zero))
            return lambda state: state.set_tile(variable, 0)
        self._values[variable] = "zeroinitializer"
        return lambda state: state.vectors.update({variable: np.zeros(1024, int)})

    def _store_tile(self, variable, start=None, stride=64):
        if start is None:
            start, stride = self._place()
        tile = self._tile(variable)
        operands = f"{self._shape(variable)}, ptr {self._address(start)}, i64 {stride}"
        self._lines.append(
            f"call void @llvm.x86.tilestored64.internal({operands}, x86_amx {tile})"
        )

        def act(state):
            state.memory[variable.places(state.memory, start, stride)] = state.tile(
                variable
            )

        return act

    def _report(self, variable):
        start = RESULTS + 1024 * self._results
        self._results += 1
        if variable.type == "x86_amx" or self._random.random() < 0.3:
            return self._store_tile(variable, start)
        address = self._address(start)
        self._lines.append(
            f"store {variable.type} {self._values[variable]}, ptr {address}, align 64"
        )

        def act(state):
            state.memory[start : start + 1024] = state.vectors[variable]
            state.defined[start : start + 1024] = state.vectors[variable] >= 0

        return act

    def _flip_bits(self, variable):
        if variable.type == "x86_amx":
            return self._product(variable)
        element = variable.type.split()[-1].rstrip(">")
        # Not all ones: LLVM's constant folder crashes on a bitcast of that to a tile.
        bits = int("55" * (int(element[1:]) // 8), 16)
        value = f"{variable.type} {self._values[variable]}"
        self._values[variable] = self._emit(f"xor {value}, splat ({element} {bits})")

        def act(state):
            old = state.vectors[variable]
            state.vectors[variable] = np.where(old < 0, -1, old ^ 0x55)

        return act

    def _product(self, result):
        pick = self._random
        pairs = [
            (a, b)
            for a in self._variables
            for b in self._like(a.cols, result.cols)
            if a.rows == result.rows
        ]
        if not pairs:
            return self._fill(result)
        a, b = pick.choice(pairs)
        c = pick.choice([result, result, *self._like(result.rows, result.cols)])
        signs = pick.choice(["ss", "su", "us", "uu"])
        tiles = ", ".join(f"x86_amx {self._tile(operand)}" for operand in (c, a, b))
        shape = f"{self._shape(result)}, {self._extent(a.cols, True)}"
        self._assign(
            result,
            self._emit(
                f"call x86_amx @llvm.x86.tdpb{signs}d.internal({shape}, {tiles})"
            ),
        )

        def act(state):
            left, right = (
                state.tile(operand)
                .view(np.int8 if sign == "s" else np.uint8)
                .astype(np.int64)
                for operand, sign in zip((a, b), signs)
            )
            sums = np.einsum(
                "mki,kni->mn",
                left.reshape(len(left), -1, 4),
                right.reshape(len(right), -1, 4),
            )
            sums += state.tile(c).view(np.int32)
            state.set_tile(result, sums.astype(np.int32, order="C").view(np.uint8))

        return act

    def _select(self, variable):
        yes, no = self._random.choices(self._like(variable.rows, variable.cols), k=2)
        flag, is_set = self._flag()
        if len({(v.type, v.packed) for v in (variable, yes, no)}) == 1:
            inputs = ", ".join(f"{v.type} {self._values[v]}" for v in (yes, no))
            self._values[variable] = self._emit(f"select i1 {flag}, {inputs}")
            return lambda s: s.vectors.update(
                {variable: s.vectors[yes if is_set(s) else no]}
            )
        # Between layouts, only an instruction can say how wide the rows are.
        if (
            any(
                v.packed != variable.packed or v.type == "x86_amx"
                for v in (variable, yes, no)
            )
            and variable.type != "x86_amx"
        ):
            return self._product(variable)
        inputs = ", ".join(f"x86_amx {self._tile(v)}" for v in (yes, no))
        self._assign(variable, self._emit(f"select i1 {flag}, {inputs}"))
        return lambda s: s.set_tile(variable, s.tile(yes if is_set(s) else no))

    def _call(self, _):
        self._lines.append("call void @clobber()")
        return lambda state: None

    def _phi(self, variable, *incoming):
        edges = ", ".join(
            f"[ {values[variable]}, %{block} ]" for values, block in incoming
        )
        return f"phi {variable.type} {edges}"

    def _branch(self, depth):
        flag, is_set = self._flag()
        then, join = self._name("then"), self._name("join")
        skipped = (dict(self._values), self._block)
        self._lines.append(f"br i1 {flag}, label %{then}, label %{join}")
        self._start(then)
        body = self._statements(depth + 1)
        taken = (dict(self._values), self._block)
        self._lines.append(f"br label %{join}")
        self._start(join)
        for variable in self._variables:
            if skipped[0][variable] != taken[0][variable]:
                self._values[variable] = self._emit(self._phi(variable, skipped, taken))
        return lambda state: body(state) if is_set(state) else None

    def _loop(self, depth):
        trips = self._random.randint(1, 3)
        head, after = self._name("loop"), self._name("after")
        entered = (dict(self._values), self._block)
        self._lines.append(f"br label %{head}")
        self._start(head)
        top, trip = len(self._lines), self._name()
        carried = {variable: self._name() for variable in self._variables}
        self._values = dict(carried)
        body = self._statements(depth + 1)
        repeated = (self._values, self._block)
        following = self._emit(f"add i32 {trip}, 1")
        self._lines[top:top] = [
            f"{trip} = phi i32 [ 0, %{entered[1]} ], [ {following}, %{self._block} ]",
            *(
                f"{name} = {self._phi(v, entered, repeated)}"
                for v, name in carried.items()
            ),
        ]
        again = self._emit(f"icmp ult i32 {following}, {trips}")
        self._lines.append(f"br i1 {again}, label %{head}, label %{after}")
        self._start(after)
        return in_turn([body] * trips)

    def _statements(self, depth):
        pick = self._random
        simple = [self._product] * 8 + [self._fill, self._store_tile, self._select] * 2
        simple += [self._flip_bits, self._call]
        actions = []
        for _ in range(pick.randint(1, 6 - depth)):
            if depth < 3 and pick.random() < 0.3:
                actions.append(pick.choice([self._branch, self._loop])(depth))
            else:
                actions.append(pick.choice(simple)(pick.choice(self._variables)))
        return in_turn(actions)


def module(programs):
    table = kernel_table([program.name for program in programs])
    return "\n".join([PRELUDE, table, *(program.ir() for program in programs)])
