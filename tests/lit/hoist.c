// Work that is done ahead of a loop is redone if the loop stores over its input,
// by however little.
// RUN: %clang -O2 -march=native -Rpass=matlower-hoist %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -Rpass=matlower-hoist %s -o %t 2>&1 | FileCheck %s
// RUN: %t

// CHECK-COUNT-2: ahead of the loop, unless a store overlaps it

typedef unsigned Matrix __attribute__((matrix_type(3, 3)));
typedef void Kernel(unsigned* out, const unsigned* shared, const Matrix* x,
                    long count, long stride);

__attribute__((noinline)) void upwards(unsigned* out, const unsigned* shared,
                                       const Matrix* x, long count,
                                       long stride) {
  const Matrix* w = (const Matrix*)shared;
  for (long i = 0; i < count; i++) ((Matrix*)out)[i] = *w * *w * x[i];
}

__attribute__((noinline)) void downwards(unsigned* out, const unsigned* shared,
                                         const Matrix* x, long count,
                                         long stride) {
  for (long i = 0; i < count; i++) {
    Matrix w = __builtin_matrix_column_major_load(shared, 3, 3, stride);
    __builtin_matrix_column_major_store(w * w * x[i], out - 3 * stride * i,
                                        stride);
  }
}

static void reference(unsigned* out, const unsigned* w, const unsigned* x,
                      long stride) {
  unsigned result[9] = {0};
  for (int at = 0; at < 9; at++) {
    for (int j = 0; j < 3; j++) {
      for (int k = 0; k < 3; k++)
        result[at] += w[at % 3 + stride * j] * w[j + stride * k] * x[k + at / 3 * 3];
    }
  }
  for (int at = 0; at < 9; at++) out[at % 3 + at / 3 * stride] = result[at];
}

enum { SIZE = 400, MIDDLE = 200, MOST = 12 };

static int is_right(Kernel* kernel, long stride, long count, int shared) {
  unsigned got[SIZE], want[SIZE], x[9 * MOST];
  for (unsigned i = 0; i < SIZE; i++) got[i] = want[i] = i * i + 1;
  for (unsigned i = 0; i < 9 * MOST; i++) x[i] = 3 * i + 1;
  kernel(got + MIDDLE, got + shared, (const Matrix*)x, count, stride);
  const long step = kernel == upwards ? 9 : -3 * stride;
  for (long i = 0; i < count; i++)
    reference(want + MIDDLE + step * i, want + shared, x + 9 * i, stride);
  return __builtin_memcmp(got, want, sizeof got) == 0;
}

int main(void) {
  for (long count = 0; count <= MOST; count++) {
    for (int shared = 0; shared < SIZE - 15; shared++) {
      if (!is_right(upwards, 3, count, shared)) return 1;
      if (!is_right(downwards, 5, count, shared)) return 2;
    }
  }
  return 0;
}
