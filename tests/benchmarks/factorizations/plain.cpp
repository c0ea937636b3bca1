// Textbook loops of constant length, left to the compiler.
#include <cmath>
#include <utility>

#include "tests/benchmarks/factorizations/kernel.h"

#define INLINE __attribute__((always_inline)) static inline

// Column j is l[j].
INLINE void Factor(const double* a, double (*l)[N], double* reciprocals) {
  for (int j = 0; j < N; ++j) {
    for (int i = j; i < N; ++i) {
      double sum = a[j * N + i];
      for (int k = 0; k < j; ++k) sum -= l[k][i] * l[k][j];
      if (i == j) reciprocals[j] = 1 / (l[j][j] = std::sqrt(sum));
      if (i != j) l[j][i] = sum * reciprocals[j];
    }
  }
}

CHOLESKY() {
  double reciprocals[N];
  Factor(a, reinterpret_cast<double (*)[N]>(out), reciprocals);
}

CHOLESKY_SOLVE() {
  double l[N][N], reciprocals[N], x[N][N];
  Factor(a, l, reciprocals);
  for (int i = 0; i < N; ++i)
    for (int j = 0; j < N; ++j) x[i][j] = b[j * N + i];
  for (int i = 0; i < N; ++i) {
    for (int k = 0; k < i; ++k)
      for (int j = 0; j < N; ++j) x[i][j] -= l[k][i] * x[k][j];
    for (int j = 0; j < N; ++j) x[i][j] *= reciprocals[i];
  }
  for (int i = N - 1; i >= 0; --i) {
    for (int k = N - 1; k > i; --k)
      for (int j = 0; j < N; ++j) x[i][j] -= l[i][k] * x[k][j];
    for (int j = 0; j < N; ++j) out[j * N + i] = x[i][j] *= reciprocals[i];
  }
}

// With partial pivoting, for `b` or for the identity.
template <int kSides>
INLINE void Eliminate(double* out, const double* a, const double* b) {
  constexpr int kWidth = N + kSides;
  double w[N][kWidth], reciprocals[N];
  for (int i = 0; i < N; ++i) {
    for (int j = 0; j < N; ++j) w[i][j] = a[j * N + i];
    for (int j = 0; j < kSides; ++j) w[i][N + j] = kSides == 1 ? b[i] : i == j;
  }
  for (int k = 0; k < N; ++k) {
    int p = k;
    for (int i = k + 1; i < N; ++i)
      if (std::fabs(w[i][k]) > std::fabs(w[p][k])) p = i;
    for (int j = k; j < kWidth; ++j) std::swap(w[k][j], w[p][j]);
    reciprocals[k] = 1 / w[k][k];
    for (int i = k + 1; i < N; ++i) {
      const double factor = w[i][k] * reciprocals[k];
      for (int j = k + 1; j < kWidth; ++j) w[i][j] -= factor * w[k][j];
    }
  }
  for (int i = N - 1; i >= 0; --i) {
    for (int k = N - 1; k > i; --k)
      for (int j = N; j < kWidth; ++j) w[i][j] -= w[i][k] * w[k][j];
    for (int j = 0; j < kSides; ++j) out[j * N + i] = w[i][N + j] *= reciprocals[i];
  }
}

SOLVE() { Eliminate<1>(out, a, b); }

INVERSE() { Eliminate<N>(out, a, b); }

QR() {
  auto* w = reinterpret_cast<double (*)[N]>(out);
  for (int i = 0; i < kSquare; ++i) out[i] = a[i];
  for (int k = 0; k < N - 1; ++k) {
    double square = 0;
    for (int i = k; i < N; ++i) square += w[k][i] * w[k][i];
    const double length = std::copysign(std::sqrt(square), w[k][k]);
    const double scale = 1 / (w[k][k] + length);
    const double tau = out[kSquare + k] = (w[k][k] + length) / length;
    w[k][k] = -length;
    for (int i = k + 1; i < N; ++i) w[k][i] *= scale;
    for (int j = k + 1; j < N; ++j) {
      double dot = w[j][k];
      for (int i = k + 1; i < N; ++i) dot += w[k][i] * w[j][i];
      w[j][k] -= tau * dot;
      for (int i = k + 1; i < N; ++i) w[j][i] -= tau * dot * w[k][i];
    }
  }
  out[kSquare + N - 1] = 0;
}
