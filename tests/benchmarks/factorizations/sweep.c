// The timing loops. Steps are in doubles.

typedef void Kernel(double* out, const double* a, const double* b);
typedef void Loop(double* out, const double* a, const double* b, long count);

void sweep(long sweeps, Kernel* kernel, double* out, const double* a,
           const double* b, long count, long out_step, long a_step,
           long b_step) {
  for (long turn = 0; turn < sweeps; turn++) {
    for (long i = 0; i < count; i++)
      kernel(out + i * out_step, a + i * a_step, b + i * b_step);
  }
}

void sweep_loop(long sweeps, Loop* loop, double* out, const double* a,
                const double* b, long count) {
  for (long turn = 0; turn < sweeps; turn++) loop(out, a, b, count);
}
