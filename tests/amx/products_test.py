"""Random int8 and bf16 products against NumPy, on every kernel that can take them."""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.amx import tools
from tests.differential.targets import CPUS, for_host
from tests.support.runner import kernel_table
from tests.support.tools import opt

# How many batches of random products to try.
BATCHES = range(int(os.environ.get("MATLOWER_AMX_BATCHES", "1")))
CPU = {cpu.name: cpu for cpu in CPUS}
TILES = "+amx-tile,+amx-int8,+amx-bf16"
IR_TYPES = {np.int8: "i8", np.uint8: "i8", bfloat16: "bfloat"}
WIDENINGS = {np.int8: "sext", np.uint8: "zext", bfloat16: "fpext"}


@dataclass
class Operand:
    """A matrix of `rows` x `cols`, and how the kernel finds it in memory."""

    name: str
    rows: int
    cols: int
    dtype: type
    form: str  # "plain", "transposed", or "grouped" by four along its columns.
    gap: int  # Between the columns in memory.
    stride_is_argument: bool

    @property
    def stored(self):
        if self.form == "grouped":
            return 4 * self.rows, self.cols // 4
        return (
            (self.cols, self.rows)
            if self.form == "transposed"
            else (self.rows, self.cols)
        )

    @property
    def stride(self):
        return self.stored[0] + self.gap

    def ir_stride(self):
        return f"%{self.name}.stride" if self.stride_is_argument else self.stride

    def view(self, memory):
        """The matrix within the flat array `memory`."""
        rows, cols = self.stored
        stored = memory[np.arange(rows)[:, None] + self.stride * np.arange(cols)]
        if self.form == "grouped":
            return (
                stored.reshape(self.rows, 4, cols)
                .transpose(0, 2, 1)
                .reshape(self.rows, -1)
            )
        return stored.T if self.form == "transposed" else stored

    def memory(self, generator):
        size = self.stride * self.stored[1] - self.gap
        if self.dtype in (bfloat16, np.float32):
            return generator.uniform(-2, 2, size).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        return generator.integers(
            limits.min, limits.max, size, self.dtype, endpoint=True
        )

    def load(self, wide):
        """IR that leaves the matrix in %name, as `wide` elements."""
        name, lanes = f"%{self.name}", self.rows * self.cols
        type = f"<{lanes} x {IR_TYPES.get(self.dtype, wide)}>"
        shape = "i32 {}, i32 {}".format(*self.stored)
        steps = [
            f"call {type} @llvm.matrix.column.major.load(ptr {name}.at, i64 {self.ir_stride()}, i1 false, {shape})"
        ]
        if self.form == "transposed":
            steps.append(f"call {type} @llvm.matrix.transpose({type} $, {shape})")
        if self.form == "grouped":
            mask = ", ".join(f"i32 {i}" for i in _lanes_of(self).ravel("F"))
            steps.append(
                f"shufflevector {type} $, {type} poison, <{lanes} x i32> <{mask}>"
            )
        if self.dtype in WIDENINGS:
            steps.append(f"{WIDENINGS[self.dtype]} {type} $ to <{lanes} x {wide}>")
        names = [f"{name}.{i}" for i in range(len(steps) - 1)] + [name]
        return [
            f"{to} = {step.replace('$', last)}"
            for to, step, last in zip(names, steps, ["", *names])
        ]


def _lanes_of(operand):
    dense = Operand("", operand.rows, operand.cols, np.int32, operand.form, 0, False)
    return dense.view(np.arange(operand.rows * operand.cols))


class Product:
    """C = A B, or C = 3 (A B) + C, or C = (A B)ᵀ."""

    def __init__(self, seed, is_bf16, is_large):
        pick = random.Random(seed)
        self.name, self.seed = f"product{seed}", seed
        smallest = 33 if is_large else 1
        m, k, n = (
            pick.choice([pick.randint(smallest, 130)] * 3 + [64, 128]) for _ in range(3)
        )
        if is_large and pick.random() < 0.3:
            (m, n), k = (
                pick.sample([pick.randint(8, 17), 130], 2),
                pick.randint(64, 130),
            )
        self.wide, result = ("float", np.float32) if is_bf16 else ("i32", np.int32)
        self.ending = pick.choice(["plain", "plain", "epilogue", "transposed"])

        def operand(name, rows, cols, dtype, *forms):
            return Operand(
                name,
                rows,
                cols,
                dtype,
                pick.choice(forms),
                pick.choice([0, 0, 3]),
                pick.random() < 0.3,
            )

        types = [bfloat16] * 2 if is_bf16 else pick.choices([np.int8, np.uint8], k=2)
        grouped = ["grouped"] * 2 if k % 4 == 0 and not is_bf16 else []
        self.a = operand("a", m, k, types[0], "plain", "plain", "transposed", *grouped)
        self.b = operand("b", k, n, types[1], "plain", "plain", "transposed")
        self.c = operand(
            "c", m, n, result, "transposed" if self.ending == "transposed" else "plain"
        )

    def ir(self):
        a, b, c, wide = self.a, self.b, self.c, self.wide
        type = f"<{c.rows * c.cols} x {wide}>"
        f, flags, three = ("f", "fast", "3.0") if wide == "float" else ("", "", "3")
        operands = ", ".join(f"<{x.rows * x.cols} x {wide}> %{x.name}" for x in (a, b))
        lines = [*a.load(wide), *b.load(wide)]
        lines.append(
            f"%p = call {flags} {type} @llvm.matrix.multiply({operands}, i32 {a.rows}, i32 {a.cols}, i32 {b.cols})"
        )
        if self.ending == "epilogue":
            lines += c.load(wide)
            lines.append(f"%scaled = {f}mul {type} %p, splat ({wide} {three})")
            lines.append(f"%r = {f}add {type} %scaled, %c")
        elif self.ending == "transposed":
            lines.append(
                f"%r = call {type} @llvm.matrix.transpose({type} %p, i32 {c.rows}, i32 {c.cols})"
            )
        value = "%p" if self.ending == "plain" else "%r"
        shape = "i32 {}, i32 {}".format(*c.stored)
        lines.append(
            f"call void @llvm.matrix.column.major.store({type} {value}, ptr %c.at, i64 {c.ir_stride()}, i1 false, {shape})"
        )
        parameters = ", ".join(f"ptr %{x}.at, i64 %{x}.stride" for x in "abc")
        return "\n".join(
            [f"define void @{self.name}({parameters}) #0 {{", *lines, "ret void", "}"]
        )

    def job(self):
        generator = np.random.default_rng(self.seed)
        return [
            word
            for x in (self.a, self.b, self.c)
            for word in (x.memory(generator), x.stride)
        ]

    def check(self, job, memory):
        exact = np.float64 if self.wide == "float" else np.int64
        a, b, c = (
            x.view(given).astype(exact)
            for x, given in zip((self.a, self.b, self.c), job[::2])
        )
        want, size = a @ b, abs(a) @ abs(b)
        if self.ending == "epilogue":
            want, size = 3 * want + c, 3 * size + abs(c)
        got = self.c.view(memory)
        if exact is np.int64:
            np.testing.assert_array_equal(got, want.astype(np.int32), self.name)
        else:
            # The bound for a sum in any order.
            assert (abs(got - want) <= (self.a.cols + 2) * 2.0**-24 * size).all(), (
                self.name
            )
        gaps = np.ones(memory.size, bool)
        gaps[self.c.view(np.arange(memory.size))] = False
        np.testing.assert_array_equal(memory[gaps], job[4][gaps], self.name)


@dataclass
class Path:
    cpu: str
    # What must be in the lowered IR, for bytes and for bfloats.
    instructions: tuple
    features: str = ""
    trap: bool = False
    emulate: bool = False


ON_TILES = ("x86.tdpb", "x86.tdpbf16ps")
PATHS = {
    "tiles": Path("x86-64-v2", ON_TILES, TILES, trap=True),
    # As wide as a CPU with AMX packs and finishes, but split to run here.
    "tiles-avx512": Path("znver4", ON_TILES, TILES, trap=True),
    "tiles-refused": Path("x86-64-v3", ON_TILES, TILES),
    "tiles-emulated": Path("x86-64-v3", ON_TILES, TILES, emulate=True),
    "avx2": Path("x86-64-v3", ("pmadd.wd", "fmuladd")),
    "avx-vnni": Path("alderlake", ("vpdpbusd", "fmuladd")),
    "avx512-vnni": Path("znver4", ("vpdpbusd", "dpbf16ps")),
    "aarch64": Path("neoverse-n2", ("dot.v4i32", "bfdot")),
}


@pytest.mark.parametrize("is_bf16", [False, True], ids=["int8", "bf16"])
@pytest.mark.parametrize("way", PATHS)
@pytest.mark.parametrize("batch", BATCHES)
def test_random_products_match_numpy(batch, way, is_bf16, tmp_path):
    path, cpu = PATHS[way], CPU[PATHS[way].cpu]
    first = 1000 * batch + 100 * list(PATHS).index(way) + 50 * is_bf16
    count = 4 if is_bf16 else 8
    products = [Product(first + i, is_bf16, is_large=i % 4 != 0) for i in range(count)]
    features = f'"target-features"="{path.features}"' if path.features else ""
    ir = "\n".join(
        [
            f'target triple = "{cpu.triple}"',
            f'attributes #0 = {{ "target-cpu"="{cpu.name}" {features} }}',
            kernel_table([product.name for product in products]),
            *(product.ir() for product in products),
        ]
    )
    lowered = opt(ir, "matlower")
    assert path.instructions[is_bf16] in lowered
    if path.emulate:
        lowered = opt(lowered, "matlower-amx-emulate")
    level = "-O2" if batch % 2 else "-O0"
    flags = [level, "-global-isel=false", f"-mattr={path.features}"]
    runnable = for_host(lowered, cpu, emulate_tiles=not path.trap)
    code = tools.llc(runnable, tmp_path / "products.o", *flags)
    jobs = [product.job() for product in products]
    for product, job, arrays in zip(
        products, jobs, tools.run_kernels(code, jobs, cpu.triple, path.trap)
    ):
        product.check(job, arrays[2])
