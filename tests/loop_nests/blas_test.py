"""Inlined BLAS calls mean what the routines do, which NumPy stands in for."""

import ctypes
import itertools
import random

import numpy as np
import pytest

from tests.support.tools import FLANG, PLUGIN, clang, run

# A routine that is called after all only says so.
LIBRARY = "int calls;" + "".join(
    f"void {prefix}{letter}{routine}{suffix}(void) {{ calls++; }}"
    for prefix, suffix in (("cblas_", ""), ("", "_"))
    for letter in "sd"
    for routine in ("gemm", "gemv", "syrk", "trsm")
)
OPTIONS = {
    "trans": ("NTC", 111),
    "uplo": ("UL", 121),
    "diag": ("NU", 131),
    "side": ("LR", 141),
}
SIZE = 1200


class Call:
    """A function that makes one call, and what it should do to its last array."""

    def __init__(self, routine, seed):
        self.random = random.Random(f"{routine}{seed}")
        self.name = f"{routine}{seed}"
        self.is_cblas = seed % 3 != 0
        self.by_rows = self.is_cblas and self.pick(False, True)
        self.dtype, self.type = self.pick((np.float32, "float"), (np.float64, "double"))
        self.arguments = [("int", 101 if self.by_rows else 102)] * self.is_cblas
        data = np.random.default_rng(seed).uniform(-1, 1, (3, SIZE))
        self.data = data.astype(self.dtype)
        self.arrays = 0
        self.scalars = {"alpha": self.pick(1, -1, 0.75), "beta": self.pick(0, 0, 1, -2)}
        self.result, self.expected = getattr(self, routine)()
        prefix = "s" if self.type == "float" else "d"
        callee = f"cblas_{prefix}{routine}" if self.is_cblas else f"{prefix}{routine}_"
        types, values = zip(*map(self.passed, self.arguments))
        t = self.type
        self.text = (
            f"void {self.name}({t} *p0, {t} *p1, {t} *p2, {t} alpha, {t} beta, int zero)"
            f" {{ void {callee}({', '.join(types)}); {callee}({', '.join(values)}); }}"
        )

    def passed(self, argument):
        kind, value = argument
        if self.is_cblas or kind.endswith("*"):
            return kind, str(value)
        return f"{kind}*", f"&({kind}){{{value}}}"

    def pick(self, *choices):
        return self.random.choice(choices)

    def option(self, name):
        letters, first = OPTIONS[name]
        letter = self.pick(*letters)
        by_letter = ("char", repr(self.pick(letter, letter.lower())))
        self.arguments.append(
            ("int", first + letters.index(letter)) if self.is_cblas else by_letter
        )
        return letter

    def sizes(self, count):
        sizes = [self.random.randint(1, self.pick(6, 16, 16)) for _ in range(count)]
        self.arguments += [("int", size) for size in sizes]
        return sizes

    def scalar(self, name):
        self.arguments.append((self.type, self.pick(name, self.scalars[name])))
        return self.scalars[name]

    def array(self, stride):
        self.arguments += [(f"{self.type}*", f"p{self.arrays}"), ("int", stride)]
        self.arrays += 1
        return self.data[self.arrays - 1]

    def matrix(self, rows, cols, trans="N"):
        """Returns a view of the operand, after `trans`."""
        lies_by_rows = self.by_rows != (trans != "N")
        inner, outer = (cols, rows) if lies_by_rows else (rows, cols)
        stride = inner + self.pick(0, 0, 3)
        given = self.pick(stride, f"{stride} + zero") if self.is_cblas else stride
        view = self.array(given)[: outer * stride].reshape(outer, stride)[:, :inner]
        return view if lies_by_rows else view.T

    def vector(self, size):
        step = self.pick(1, 1, 1, 2, -1, -3)
        return self.array(step)[: (size - 1) * abs(step) + 1][::step]

    def blend(self, product, beta, c):
        if beta == 0:
            c[...] = np.nan
        return product + (beta * c if beta else 0)

    def gemm(self):
        left, right = self.option("trans"), self.option("trans")
        m, n, k = self.sizes(3)
        product = (
            self.scalar("alpha") * self.matrix(m, k, left) @ self.matrix(k, n, right)
        )
        beta, c = self.scalar("beta"), self.matrix(m, n)
        return c, self.blend(product, beta, c)

    def gemv(self):
        trans = self.option("trans")
        m, n = self.sizes(2)[:: 1 if trans == "N" else -1]
        product = self.scalar("alpha") * self.matrix(m, n, trans) @ self.vector(n)
        beta, y = self.scalar("beta"), self.vector(m)
        return y, self.blend(product, beta, y)

    def syrk(self):
        uplo, trans = self.option("uplo"), self.option("trans")
        n, k = self.sizes(2)
        alpha, a = self.scalar("alpha"), self.matrix(n, k, trans)
        beta, c = self.scalar("beta"), self.matrix(n, n)
        lower = np.tri(n, dtype=bool)
        whole = self.blend(alpha * a @ a.T, beta, c)
        return c, np.where(lower if uplo == "L" else lower.T, whole, c)

    def trsm(self):
        side, uplo, trans, diag = map(self.option, ("side", "uplo", "trans", "diag"))
        m, n = self.sizes(2)
        order = m if side == "L" else n
        alpha, a, b = self.scalar("alpha"), self.matrix(order, order), self.matrix(m, n)
        lower = np.tri(order, k=-1, dtype=bool)
        triangle = np.where(lower if uplo == "L" else lower.T, a / order, 0)
        diagonal = 1 if diag == "U" else 2 + a.diagonal()
        a[...] = np.where(triangle != 0, triangle, np.nan)
        np.fill_diagonal(triangle, diagonal)
        np.fill_diagonal(a, np.nan if diag == "U" else diagonal)
        inverse = np.linalg.inv(triangle if trans == "N" else triangle.T)
        return b, alpha * (inverse @ b if side == "L" else b @ inverse)


def load(folder, text, *flags):
    (folder / "calls.c").write_text(text)
    (folder / "library.c").write_text(LIBRARY)
    sources = [folder / "calls.c", folder / "library.c"]
    options = ["-O2", "-march=native", "-shared", "-fPIC", "-fverify-intermediate-code"]
    clang(*options, *flags, *sources, "-o", folder / "calls.so")
    library = ctypes.CDLL(str(folder / "calls.so"))
    return library, ctypes.c_int.in_dll(library, "calls")


@pytest.mark.parametrize("routine", ["gemm", "gemv", "syrk", "trsm"])
def test_calls_are_inlined_and_right(routine, tmp_path):
    calls = [Call(routine, seed) for seed in range(40)]
    text = "\n".join(call.text for call in calls)
    library, count = load(tmp_path, text, "-mllvm", "-matlower-raise-blas")
    for call in calls:
        before = call.result.copy()
        call.result[...] = call.expected
        expected = call.data.copy()
        call.result[...] = before
        number = ctypes.c_float if call.type == "float" else ctypes.c_double
        pointers = [ctypes.c_void_p(row.ctypes.data) for row in call.data]
        library[call.name](*pointers, *map(number, call.scalars.values()), 0)
        assert count.value == 0, call.text
        tolerance = 100 * np.finfo(call.dtype).eps
        np.testing.assert_allclose(call.data, expected, 0, tolerance, err_msg=call.text)


GEMM = """
void cblas_dgemm(int, int, int, int, int, int, double, double*, int, double*, int, double,
                 double*, int);
void call(double *p, double zero, int one) {{
  cblas_dgemm(102, {trans}, 111, {m}, 4, 4, {alpha}, p, {lda}, p, 4, 0, p + 999, 200);
}}
"""
VALID = {"trans": 111, "m": 4, "alpha": 1, "lda": 200}
TRSM = """
void cblas_dtrsm(int, int, int, int, int, int, int, double, double*, int, double*, int);
void call(double *p) { cblas_dtrsm(102, 141, 121, 111, 131, 4, 4, 1, p, 4, p + 99, 4); }
"""
CHANGES = {
    "trans": [7],
    "m": [0, -1, 200, "one"],
    "alpha": [0, "zero"],
    "lda": [3, "one"],
}
STAYING = [
    *itertools.chain.from_iterable(
        (GEMM.format(**VALID | {name: value}) for value in values)
        for name, values in CHANGES.items()
    ),
    GEMM.format(**VALID).replace("int, double, double*", "int, float, double*"),
    TRSM,
]


def count_calls(folder, text, *flags):
    library, count = load(folder, text, *flags)
    zeros = np.zeros(2000)
    library.call(ctypes.c_void_p(zeros.ctypes.data), ctypes.c_double(0), 1)
    return count.value


@pytest.mark.parametrize("text", STAYING, ids=range(len(STAYING)))
def test_the_library_keeps_odd_calls(text, tmp_path):
    assert count_calls(tmp_path, text, "-mllvm", "-matlower-raise-blas") == 1


def test_calls_stay_without_the_option_and_a_remark_names_it(tmp_path):
    record = tmp_path / "remarks.yaml"
    (tmp_path / "one.c").write_text(GEMM.format(**VALID))
    clang(
        "-O2", f"-foptimization-record-file={record}", "-S", tmp_path / "one.c", "-o-"
    )
    assert "-matlower-raise-blas" in record.read_text()
    assert count_calls(tmp_path, GEMM.format(**VALID)) == 1


def test_a_routine_that_the_file_defines_stays(tmp_path):
    own = """
    __attribute__((noinline)) void cblas_dgemm(int o, int s, int t, int m, int n, int k,
        double x, double *a, int i, double *b, int j, double y, double *c, int l) { *c = 42; }
    """
    (tmp_path / "own.c").write_text(GEMM.format(**VALID) + own)
    flags = ["-O2", "-mllvm", "-matlower-raise-blas", "-S", "-emit-llvm", "-o-"]
    assert "call void @cblas_dgemm" in clang(*flags, tmp_path / "own.c")


def test_plain_sse_leaves_larger_calls_to_the_library(tmp_path):
    flags = ["-march=x86-64", "-mllvm", "-matlower-raise-blas"]
    for m, calls in ((64, 0), (65, 1)):
        (folder := tmp_path / str(m)).mkdir()
        assert count_calls(folder, GEMM.format(**VALID | {"m": m}), *flags) == calls


# No library is linked, so a call that stays is an error.
FORTRAN = """
program calls
  integer, parameter :: m = 7, k = 5, n = 6
  real(8) :: a(m, k), b(n, k), c(m, n), y(n), want(m, n)
  call random_number(a)
  call random_number(b)
  c = 1
  want = 2 * matmul(a, transpose(b)) + 3
  call dgemm('No transpose', 't', m, n, k, 2d0, a, m, b, n, 3d0, c, m)
  call dgemv('T', m, n, 1d0, c, m, a, 1, 0d0, y, 1)
  if (any(abs(c - want) > 1d-12)) error stop 1
  if (any(abs(y - matmul(a(:, 1), want)) > 1d-12)) error stop 2
end program
"""


@pytest.mark.skipif(not FLANG.exists(), reason="flang-22 is not installed")
def test_calls_from_fortran(tmp_path):
    (tmp_path / "calls.f90").write_text(FORTRAN)
    flags = ["-O2", f"-fpass-plugin={PLUGIN}", "-mllvm", "-matlower-raise-blas"]
    run(FLANG, *flags, tmp_path / "calls.f90", "-o", tmp_path / "calls")
    run(tmp_path / "calls")
