// Kernels make no access that the sanitizer objects to, and it still sees the
// program's own.
// DEFINE: %{build} = %clang -fsanitize=address -g %s -o %t
// RUN: %{build} -O0 && %t
// RUN: %{build} -O2 && %t && not %t short 2>&1 | FileCheck %s
// RUN: %{build} -O2 -march=native && %t && not %t short 2>&1 | FileCheck %s
// CHECK: AddressSanitizer: {{heap-buffer-overflow|unknown-crash}}
// CHECK: in update

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

enum { M = 13, K = 7, STRIDE = 16 };
typedef float A __attribute__((matrix_type(M, K)));

__attribute__((noinline)) void update(float* c, const A* a) {
  __builtin_matrix_column_major_store(
      *a * __builtin_matrix_transpose(*a) +
          __builtin_matrix_column_major_load(c, M, M, STRIDE),
      c, STRIDE);
}

int main(int argc, char** argv) {
  const int count = argc > 1 ? M * K - M : M * K;
  float* a = malloc(count * sizeof(float));
  float* c = calloc(M * STRIDE, sizeof(float));
  for (int i = 0; i < count; i++) a[i] = 2;
  for (int j = 0; j < M; j++) {
    ASAN_POISON_MEMORY_REGION(c + j * STRIDE + M, (STRIDE - M) * sizeof(float));
  }
  update(c, (A*)a);
  const int wrong = c[0] != 4 * K || c[(M - 1) * (STRIDE + 1)] != 4 * K;
  free(a);
  free(c);
  return wrong;
}
