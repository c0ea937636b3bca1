"""Products past the sizes of the differential test, where cache blocking starts."""

import pytest

from tests.support.tools import clang, run

PROGRAM = """
typedef T A __attribute__((matrix_type(ROWS_A, COLS_A)));
typedef T B __attribute__((matrix_type(K, N)));
typedef T C __attribute__((matrix_type(M, N)));
static T a[M * K], b[K * N], c[M * N + 1];

__attribute__((noinline)) void update(C *c, const A *a, const B *b) { *c -= LHS * *b; }

int main(void) {
  for (int i = 0; i < M * K; i++) a[i] = i * 7 % 11 - 5;
  for (int i = 0; i < K * N; i++) b[i] = i * 5 % 13 - 6;
  for (int i = 0; i <= M * N; i++) c[i] = i % 3;
  update((C *)c, (A *)a, (B *)b);
  for (int j = 0; j < N; j++)
    for (int i = 0; i < M; i++) {
      T want = (j * M + i) % 3;
      for (int k = 0; k < K; k++) want -= a[A_INDEX] * b[j * K + k];
      if (c[j * M + i] != want) return 1;
    }
  return c[M * N] != M * N % 3;
}
"""
PLAIN = ["-DROWS_A=M", "-DCOLS_A=K", "-DLHS=*a", "-DA_INDEX=k*M+i"]
TRANSPOSED = [
    "-DROWS_A=K",
    "-DCOLS_A=M",
    "-DLHS=__builtin_matrix_transpose(*a)",
    "-DA_INDEX=i*K+k",
]


@pytest.mark.parametrize("lhs", [PLAIN, TRANSPOSED], ids=["plain", "transposed"])
@pytest.mark.parametrize(
    "element,m,k,n,cpu",
    [
        ("double", 301, 263, 157, "native"),
        ("float", 173, 1031, 101, "x86-64"),
        ("int", 70, 300, 401, "native"),
    ],
)
def test_product_is_exact(element, m, k, n, cpu, lhs, tmp_path):
    sizes = [f"-DT={element}", f"-DM={m}", f"-DK={k}", f"-DN={n}"]
    program = tmp_path / "product"
    clang(
        "-O2", f"-march={cpu}", *sizes, *lhs, "-xc", "-", "-o", program, stdin=PROGRAM
    )
    run(program)
