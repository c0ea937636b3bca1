"""Small modules that several test files use."""

import os
import shutil

import pytest


def require(program):
    """The program's path. Without it, a test is skipped, but fails in CI."""
    stop = pytest.fail if os.environ.get("MATLOWER_REQUIRE_TOOLS") else pytest.skip
    return shutil.which(program) or stop(f"needs {program}")


def multiply(lhs, rhs, m, k, n, element="float", flags=""):
    return (
        f"call {flags} <{m * n} x {element}> @llvm.matrix.multiply("
        f"<{m * k} x {element}> {lhs}, <{k * n} x {element}> {rhs}, i32 {m}, i32 {k}, i32 {n})"
    )


def product(m=2, k=3, n=4, element="float", name="kernel", parameter="ptr"):
    """out = a b. Its accesses have the vectors' own, large alignments."""
    return f"""
define void @{name}({parameter} %pa, {parameter} %pb, {parameter} %out) {{
  %a = load <{m * k} x {element}>, ptr %pa
  %b = load <{k * n} x {element}>, ptr %pb
  %c = {multiply("%a", "%b", m, k, n, element)}
  store <{m * n} x {element}> %c, ptr %out
  ret void
}}
"""


# %b gets its shape backwards from the transpose, forwards through the fmul, then backwards.
ZIGZAG = """
define void @kernel(ptr %pa, ptr %pb, ptr %out, ptr %other) {
  %a = load <6 x float>, ptr %pa, align 4
  %b = load <6 x float>, ptr %pb, align 4
  %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 2, i32 3)
  %back = call <6 x float> @llvm.matrix.transpose(<6 x float> %t, i32 3, i32 2)
  store <6 x float> %back, ptr %out, align 4
  %scaled = fmul <6 x float> %a, %b
  store <6 x float> %scaled, ptr %other, align 4
  ret void
}
"""

TILES = """
target triple = "x86_64-unknown-linux-gnu"
define void @kernel(ptr %pa, ptr %pb, ptr %out) {
  %a = call x86_amx @llvm.x86.tileloadd64.internal(i16 2, i16 8, ptr %pa, i64 8)
  %b = call x86_amx @llvm.x86.tileloadd64.internal(i16 2, i16 12, ptr %pb, i64 12)
  %zero = call x86_amx @llvm.x86.tilezero.internal(i16 2, i16 12)
  %c = call x86_amx @llvm.x86.tdpbssd.internal(i16 2, i16 12, i16 8,
                                               x86_amx %zero, x86_amx %a, x86_amx %b)
  call void @llvm.x86.tilestored64.internal(i16 2, i16 12, ptr %out, i64 12, x86_amx %c)
  ret void
}
"""

LOOPS = """
typedef struct {
  double f[9][12];
  struct { double x[12], p[12][12]; } state;
} Model;

void spread(double out[restrict 9][9], double y[restrict 9], const Model* model) {
  double fp[9][12];
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < 12; j++) {
      double sum = 0;
      for (int k = 0; k < 12; k++) sum += model->f[i][k] * model->state.p[k][j];
      fp[i][j] = sum;
    }
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < 9; j++) {
      out[i][j] = 0;
      for (int k = 0; k < 12; k++) out[i][j] += fp[i][k] * model->f[j][k];
    }
  for (int i = 0; i < 9; i++) {
    y[i] = 0;
    for (int k = 0; k < 12; k++) y[i] += model->f[i][k] * model->state.x[k];
  }
}
"""

CPLUSPLUS = """
typedef double matrix __attribute__((matrix_type(N, N)));

namespace nav {
static matrix sandwich(matrix A, matrix B) {
  matrix AB = A * B;
  return AB * __builtin_matrix_transpose(A);
}

void predict(matrix* P, const matrix* F, const matrix* Q) {
  *P = sandwich(*F, *P) + *Q;
}
}
"""
