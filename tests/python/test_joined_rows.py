"""Matrices that are loaded and stored row by row, as MLIR's are, become whole ones."""

import numpy as np
import pytest

import matlower as ml


def mask(lanes):
    return f"<{len(lanes)} x i32> <" + ", ".join(f"i32 {i}" for i in lanes) + ">"


class Writer:
    """Writes what MLIR makes of its vectors with two dimensions."""

    def __init__(self):
        self.lines = []

    def value(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def address(self, array, row, stride):
        moved = self.value(f"add i64 %top, {row}")
        index = self.value(f"mul i64 {moved}, {stride}")
        descriptor = self.value(f"insertvalue {{ptr, i64}} poison, ptr %{array}, 0")
        start = self.value(f"extractvalue {{ptr, i64}} {descriptor}, 0")
        return self.value(f"getelementptr float, ptr {start}, i64 {index}")

    def load(self, array, rows, cols, stride):
        return [
            self.value(f"load <{cols} x float>, ptr {place}, align 4")
            for place in [self.address(array, row, stride) for row in rows]
        ]

    def store(self, array, rows, cols, stride):
        for row, value in enumerate(rows):
            place = self.address(array, row, stride)
            self.lines.append(f"store <{cols} x float> {value}, ptr {place}, align 4")

    def through_array(self, rows, cols):
        kind, array = f"[{len(rows)} x <{cols} x float>]", "poison"
        for index, row in enumerate(rows):
            array = self.value(
                f"insertvalue {kind} {array}, <{cols} x float> {row}, {index}"
            )
        return [
            self.value(f"extractvalue {kind} {array}, {i}") for i in range(len(rows))
        ]

    def join(self, rows, cols):
        size, flat = len(rows) * cols, "zeroinitializer"
        for index, row in enumerate(rows):
            lanes = mask([*range(cols)] + ["poison"] * (size - cols))
            wide = self.value(
                f"shufflevector <{cols} x float> {row}, <{cols} x float> poison, {lanes}"
            )
            lanes = [i % cols if i // cols == index else size + i for i in range(size)]
            flat = self.value(
                f"shufflevector <{size} x float> {wide}, <{size} x float> {flat}, "
                + mask(lanes)
            )
        return flat

    def product(self, a, b, n):
        m, k = len(a), len(b)
        flat = self.value(
            f"call <{m * n} x float> @llvm.matrix.multiply("
            f"<{m * k} x float> {self.join(a, k)}, <{k * n} x float> {self.join(b, n)}, "
            f"i32 {m}, i32 {k}, i32 {n})"
        )
        return [
            self.value(
                f"shufflevector <{m * n} x float> {flat}, <{m * n} x float> poison, "
                + mask(range(row * n, row * n + n))
            )
            for row in range(m)
        ]

    def each(self, operation, cols, xs, ys):
        vector = f"<{cols} x float>"
        form = {
            "fadd": f"fadd {vector} {{}}, {{}}",
            "max": f"call {vector} @llvm.maxnum({vector} {{}}, {vector} {{}})",
        }[operation]
        # LLVM swaps the operands in some rows.
        pairs = [pair[:: 1 if i % 3 else -1] for i, pair in enumerate(zip(xs, ys))]
        return [self.value(form.format(*pair)) for pair in pairs]

    def module(self):
        body = "\n".join(self.lines)
        return ml.Module.parse(
            "define void @f(ptr noalias %c, ptr %a, ptr %b, i64 %top) {\n"
            f"{body}\nret void\n}}",
            layout="row-major",
        )


def arrays(width):
    return np.random.default_rng(0).integers(-5, 6, (3, 40, width)).astype(np.float32)


def steps(module):
    return module.plan()["f"].steps


@pytest.mark.parametrize(
    "m,n,k,stride", [(4, 4, 4, 4), (16, 16, 16, 16), (9, 20, 7, 24), (3, 2, 5, 8)]
)
@pytest.mark.parametrize("in_arrays", [False, True])
def test_a_layer_is_one_step(m, n, k, stride, in_arrays):
    ir = Writer()
    keep = ir.through_array if in_arrays else lambda rows, _: rows
    x = keep(ir.load("a", range(m), k, stride), k)
    w = keep(ir.load("b", range(k), n, stride), n)
    sums = ir.each("fadd", n, ir.load("c", range(m), n, stride), ir.product(x, w, n))
    sums = ir.each("fadd", n, keep(sums, n), ir.load("b", [30], n, stride) * m)
    ir.store("c", ir.each("max", n, sums, ["zeroinitializer"] * m), n, stride)
    assert len(steps(ir.module())) == 1

    c, a, b = arrays(stride)
    expected = c.copy()
    part = expected[2 : 2 + m, :n]
    part[...] = np.maximum(part + a[2 : 2 + m, :k] @ b[2 : 2 + k, :n] + b[32, :n], 0)
    ir.module().compile()["f"](c, a, b, 2)
    np.testing.assert_array_equal(c, expected)


def test_a_result_that_is_split_and_joined_again_stays_whole():
    ir, n = Writer(), 12
    a, b = (ir.load(name, range(n), n, n) for name in "ab")
    ir.store("c", ir.product(ir.each("fadd", n, ir.product(a, b, n), a), b, n), n, n)
    assert len(steps(ir.module())) == 2
    c, a, b = arrays(n)
    ir.module().compile()["f"](c, a, b, 0)
    np.testing.assert_array_equal(c[:n], (a[:n] @ b[:n] + a[:n]) @ b[:n])


@pytest.mark.parametrize("order", [[0, 1, 2, 4], [3, 2, 1, 0], [0, 2, 1, 3], [1] * 4])
def test_rows_in_any_other_order_are_right(order):
    ir, n = Writer(), 20
    x, w = ir.load("a", order, n, n), ir.load("b", range(n), n, n)
    ir.store("c", ir.product(x, w, n)[::-1], n, n)
    c, a, b = arrays(n)
    ir.module().compile()["f"](c, a, b, 0)
    np.testing.assert_array_equal(c[:4], (a[order] @ b[:n])[::-1])


def test_no_row_moves_past_an_access_to_it():
    ir, n = Writer(), 12
    x = ir.load("a", range(6), n, n)
    ir.lines.append("store float 9.0, ptr %a")
    x += ir.load("a", range(6, n), n, n)
    rows = ir.product(x, ir.load("b", range(n), n, n), n)
    ir.store("c", rows, n, n)
    ir.lines[-4:-4] = ["%first = load float, ptr %c"]
    ir.lines.append("store float %first, ptr %b")
    c, a, b = arrays(n)
    expected = a[:n] @ b[:n]
    ir.module().compile()["f"](c, a, b, 0)
    np.testing.assert_array_equal(c[:n], expected)
    assert b[0, 0] == expected[0, 0]
