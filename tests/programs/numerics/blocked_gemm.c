// C = alpha A B + beta C for column-major matrices whose sizes are known only
// at run time, built from fixed-size strided tiles.
#include "../harness.h"

enum { TILE = 16 };
typedef float Tile MATRIX(TILE, TILE);

static inline Tile load_tile(const float* m, size_t stride, size_t row,
                             size_t col) {
  return __builtin_matrix_column_major_load(m + col * stride + row, TILE, TILE,
                                            stride);
}

// m, n and k are positive multiples of TILE.
KERNEL void gemm(size_t m, size_t n, size_t k, float alpha, const float* a,
                 size_t lda, const float* b, size_t ldb, float beta, float* c,
                 size_t ldc) {
  for (size_t j = 0; j < n; j += TILE) {
    for (size_t i = 0; i < m; i += TILE) {
      Tile sum = load_tile(a, lda, i, 0) * load_tile(b, ldb, 0, j);
      for (size_t p = TILE; p < k; p += TILE)
        sum += load_tile(a, lda, i, p) * load_tile(b, ldb, p, j);
      Tile result = alpha * sum + beta * load_tile(c, ldc, i, j);
      __builtin_matrix_column_major_store(result, c + j * ldc + i, ldc);
    }
  }
}

enum { M = 96, N = 80, K = 112, LDA = M + 4, LDB = K + 8, LDC = M + 12 };
static const float alpha = 1.25f,
                   beta = 0.5f;  // |beta| < 1: repeated calls converge.
static float a[LDA * K], b[LDB * N], c[LDC * N];

static void run(void) { gemm(M, N, K, alpha, a, LDA, b, LDB, beta, c, LDC); }

// Covers the padding rows of C too, which must be left alone.
static Ref reference(void) {
  Ref want = ref_f32(c, LDC, N);
  for (int j = 0; j < N; j++) {
    for (int i = 0; i < M; i++) {
      long double sum = 0;
      for (int p = 0; p < K; p++)
        sum += (long double)a[p * LDA + i] * b[j * LDB + p];
      AT(want, i, j) = alpha * sum + beta * AT(want, i, j);
    }
  }
  return want;
}

int main(int argc, char** argv) {
  fill_f32(a, sizeof a, -1, 1);
  fill_f32(b, sizeof b, -1, 1);
  fill_f32(c, sizeof c, -1, 1);
  Ref want = reference();
  run();
  return finish(matches_f32("c", c, want), argc, run);
}
