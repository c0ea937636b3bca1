// The helpers of raise.c, which stand for a library's header.

static inline void multiply(double* c, const double* a, const double* b, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      c[i * n + j] = 0;
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}

static inline void flip(double* out, const double* in, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[j * n + i] = in[i * n + j];
}
