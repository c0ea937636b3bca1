// Under afn, functions in loops and on matrices become vector code, which links
// with -lm alone: against an old glibc, with each linker, and statically.
// RUN: %clang -O2 -march=x86-64-v3 -fapprox-func -fno-math-errno -S %s -o - | FileCheck %s
// RUN: %clang -O2 -march=x86-64-v3 -fno-math-errno -S %s -o - | FileCheck %s --check-prefix=EXACT
// RUN: %clang -O2 -march=native -ffast-math -c %s -o %t.o
// RUN: %clang %t.o -lm -fuse-ld=lld -Wl,--gc-sections,--as-needed -o %t && %t
// RUN: llvm-readelf --dynamic %t | FileCheck %s --check-prefix=NEEDED
// RUN: %clang %t.o -lm -fuse-ld=bfd -no-pie -Wl,--gc-sections,--as-needed -o %t && %t
// RUN: llvm-readelf --dynamic %t | FileCheck %s --check-prefix=NEEDED
// RUN: %clang -O0 -ffast-math %s -lm -o %t && %t
// RUN: %clang -O2 -ffast-math -flto=thin -fuse-ld=lld %s -lm -o %t && %t
// RUN: %clang %t.o -lm -static -o %t && %t

// NEEDED: libmvec.so.1
// EXACT-NOT: {{_ZGV|matlower\.}}

#include <math.h>

enum { COUNT = 103 };
typedef double Vector __attribute__((ext_vector_type(4)));

// CHECK-LABEL: bearings:
// CHECK: call{{.*}} matlower.vector.atan2.v4x64
// CHECK: call{{.*}} matlower.vector.erf.v8x32
__attribute__((noinline)) void bearings(double* out, const double* y,
                                        const float* x) {
  for (int i = 0; i < COUNT; i++) out[i] = atan2(y[i], x[i]) + erff(x[i]);
}

// CHECK-LABEL: waves:
// CHECK-NOT: call{{.*}} {{sin|cos}}@
// CHECK: vfmadd{{.*}}%ymm
__attribute__((noinline)) void waves(Vector* x) {
  *x = __builtin_elementwise_sin(*x) + 2 * __builtin_elementwise_cos(*x);
}

// The vectoriser's calls are computed in place, and share their work.
// CHECK-LABEL: circle:
// CHECK: vpslld $30,
// CHECK-NOT: vpslld $30,
// CHECK: .Lfunc_end
void circle(float* restrict out, const float* angles) {
#pragma clang loop interleave_count(1) unroll(disable)
  for (int i = 0; i < 800; i++) out[i] = sinf(angles[i]) * cosf(angles[i]);
}

// CHECK-LABEL: seldom:
// CHECK-NOT: matlower.
// CHECK: .Lfunc_end
void seldom(double* x) {
  for (int i = 0; i < COUNT; i++) {
    if (x[i] > 100) x[i] = pow(x[i], 0.3);
  }
}

// CHECK-NOT: matlower.apply
// CHECK: .weak _ZGVdN4vv_atan2

int main(void) {
  static double out[COUNT], y[COUNT];
  static float x[COUNT];
  for (int i = 0; i < COUNT; i++) {
    y[i] = 0.37 * (i - 40);
    x[i] = 0.11F * (float)(i % 23 - 9);
  }
  bearings(out, y, x);
  for (int i = 0; i < COUNT; i++) {
    if (fabsl(out[i] - atan2l(y[i], x[i]) - erfl(x[i])) > 1e-6) return 1;
  }
  const Vector angles = {0.5, -40, 1e22, 3};
  Vector sums = angles;
  waves(&sums);
  for (int i = 0; i < 4; i++) {
    if (fabsl(sums[i] - sinl(angles[i]) - 2 * cosl(angles[i])) > 1e-15) return 2;
  }
  return 0;
}
