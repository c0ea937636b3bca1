"""Compiles single operations, lone or for groups, and runs them on stacks."""

import ctypes
import dataclasses
import random
from pathlib import Path

import numpy as np

from tests.support import tools

GROUP_KERNELS = Path("tests/linalg/group_kernels").absolute()
# What each cell of a result holds until it is written.
UNWRITTEN = -77


@dataclasses.dataclass(frozen=True)
class Op:
    """An operation on an m x n matrix with k right-hand sides."""

    kind: str
    m: int
    n: int
    k: int = 0
    options: tuple = ()
    dtype: type = np.float64
    # The results that are read, if not all.
    only: tuple | None = None

    def __str__(self):
        real = f"f{8 * np.dtype(self.dtype).itemsize}"
        shape = "x".join(str(size) for size in (self.m, self.n, self.k) if size)
        return ".".join([self.kind, real, shape, *self.options])

    def has(self, option):
        return option in self.options

    def operands(self):
        """The shape and type of each."""
        pivots = [((self.n,), np.int32)] * (self.kind == "lu_solve")
        right = [((self.n, self.k), self.dtype)] * (self.k > 0)
        return [((self.m, self.n), self.dtype), *pivots, *right]

    def results(self):
        """The same, with the status last."""
        m, n, p = self.m, self.n, min(self.m, self.n)
        tall, wide = (m, n) if self.has("full") else (p, p)
        shapes = {
            "cholesky": [(n, n), (n, n), (n,)],
            "lu": [(m, n), (p,)],
            "determinant": [(), (), ()],
            "qr": [(m, tall), (tall, n), (m, n), (p,)],
            "eigh": [(n,), (n, n)],
            "svd": [(m, tall), (p,), (wide, n)],
        }.get(self.kind, [(n, self.k or n)])
        types = [self.dtype, np.int32] if self.kind == "lu" else [self.dtype] * 4
        return [*zip(shapes, types, strict=False), ((), np.int32)]

    def reads(self, index):
        return self.only is None or index in (*self.only, len(self.results()) - 1)


OPTIONS = {
    "cholesky": ["upper"],
    "cholesky_solve": ["upper"],
    "lu": [],
    "lu_solve": ["transposed"],
    "solve": ["exact"],
    "inverse": ["exact"],
    "determinant": ["exact"],
    "triangular_solve": ["upper", "transposed", "unit"],
    "qr": ["full"],
    "eigh": ["upper"],
    "svd": ["full"],
    "expm": [],
}
PARTS = {"eigh": [(0,)], "svd": [(1,), (0, 1), (1, 2)]}


def some_ops(kind, sizes, dtype, seed):
    """One at each size, with its options, other shape and results drawn at random."""
    rng = random.Random(f"{kind} {seed}")
    for size in sizes:
        options = [o for o in [*OPTIONS[kind], "row_major"] if rng.random() < 0.5]
        m = n = size
        if kind in ("lu", "qr", "svd") and rng.random() < 0.6:
            m, n = rng.sample([size, rng.randint(1, size + 1 + size // 2)], 2)
        k = rng.choice([1, 1, 2, 3, n, n + 3]) if "solve" in kind else 0
        only = rng.choice([None, None, None, *PARTS.get(kind, [])])
        yield Op(kind, m, n, k, tuple(options), dtype, only)


def ir_type(port):
    shape, dtype = port
    element = {np.float64: "double", np.float32: "float", np.int32: "i32"}[dtype]
    return f"<{np.prod(shape)} x {element}>" if shape else element


def function_text(op, name):
    operands = [ir_type(port) for port in op.operands()]
    results = [ir_type(port) for port in op.results()]
    struct = "{" + ", ".join(results) + "}"
    pointers = [f"ptr %in{i}" for i in range(len(operands))]
    pointers += [f"ptr %out{i}" for i in range(len(results))]
    lines = [f"define void @{name}({', '.join(pointers)}, ptr %active) {{"]
    lines += [f"%a{i} = load {t}, ptr %in{i}, align 4" for i, t in enumerate(operands)]
    values = ", ".join(f"{t} %a{i}" for i, t in enumerate(operands))
    lines.append(f"%all = call {struct} @matlower.{op}({values})")
    for i, t in enumerate(results):
        if op.reads(i):
            lines.append(f"%r{i} = extractvalue {struct} %all, {i}")
            lines.append(f"store {t} %r{i}, ptr %out{i}, align 4")
    declaration = f"declare {struct} @matlower.{op}({', '.join(operands)})"
    return "\n".join([*lines, "ret void", "}"]), declaration + " nounwind memory(none)"


def module_text(ops, width=1, vector_bits=256, registers=16):
    """Defines f0, f1, ... for a lone matrix, or for `width` items."""
    parts = [function_text(op, f"f{i}") for i, op in enumerate(ops)]
    text = "\n".join([body for body, _ in parts] + sorted({d for _, d in parts}))
    if width == 1:
        return text
    return tools.run(GROUP_KERNELS, width, vector_bits, registers, stdin=text)


class Library:
    """`library(op, *stacks)` gives the stack of each result, or None for one unread."""

    def __init__(self, ops, folder, width=1, flags=("-O1", "-march=native"), **target):
        self.ops, self.width = list(ops), width
        path = Path(folder) / f"kernels{len(list(Path(folder).iterdir()))}.so"
        flags = [*flags, "-w", "-shared", "-fPIC", "-o", path]
        text = module_text(self.ops, width, **target)
        tools.clang(*flags, "-x", "ir", "-", stdin=text, seconds=900)
        self.library = ctypes.CDLL(str(path))

    def run(self, index, operands, results, masks):
        """Calls a function on each row of the arrays."""
        for arrays in zip(*operands, *results, masks, strict=True):
            self.library[f"f{index}"](*(ctypes.c_void_p(x.ctypes.data) for x in arrays))

    def __call__(self, op, *stacks, active=None):
        count, width = len(stacks[0]), self.width
        groups = -(-count // width)
        active = np.arange(groups * width) < count if active is None else active
        # The axes are the group, the elements as they lie, and the lane.
        turn = (lambda x: x) if op.has("row_major") else np.transpose
        operands = []
        for stack, (shape, dtype) in zip(stacks, op.operands(), strict=True):
            padded = np.resize(stack, (groups, width, *shape)).astype(dtype)
            items = [np.stack([turn(x) for x in group], -1) for group in padded]
            operands.append(np.ascontiguousarray(items))
        results = [
            np.full((groups, *turn(np.empty(shape)).shape, width), UNWRITTEN, dtype)
            for shape, dtype in op.results()
        ]
        masks = np.resize(active, (groups, width)).astype(np.uint8)
        self.run(self.ops.index(op), operands, results, masks)
        return [
            np.array([turn(x) for group in r for x in np.moveaxis(group, -1, 0)])[
                :count
            ]
            if op.reads(i)
            else None
            for i, r in enumerate(results)
        ]
