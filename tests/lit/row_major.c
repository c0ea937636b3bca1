// RUN: %clang -fmatrix-memory-layout=row-major -O0 %s -o %t && %t
// RUN: %clang -fmatrix-memory-layout=row-major -O2 %s -o %t && %t
// RUN: %clang -DROW_MAJOR=0 -O2 %s -o %t && %t

// Two copies of the plugin share their flags.
// RUN: cp %plugin %t.so
// RUN: %clang -fpass-plugin=%t.so -fmatrix-memory-layout=row-major -mllvm -matlower-minimal -O2 %s -o %t && %t

// Remarks have the source's shapes and order.
// RUN: %clang -fmatrix-memory-layout=row-major -O2 -Rpass=matlower -c %s -o %t.o 2>&1 | FileCheck %s
// CHECK: c[7x9] = b[7x11] @ a[9x11]^T + 1:

// IR does not say which layout it has, so later tools are told.
// RUN: clang -fenable-matrix -fmatrix-memory-layout=row-major -O1 -Xclang -disable-llvm-passes -c -emit-llvm %s -o %t.bc
// RUN: %opt -passes='matlower<row-major>' %t.bc | lli
// RUN: %opt -passes='sroa,matlower-transposes,matlower-emit' -matlower-row-major %t.bc | lli
// RUN: %llc -matrix-default-layout=row-major -relocation-model=pic -filetype=obj %t.bc -o %t.o && clang %t.o -o %t && %t
// RUN: %opt -passes=matlower %t.bc | not lli

#ifndef ROW_MAJOR
#define ROW_MAJOR 1
#endif

enum { M = 9, K = 11, N = 7 };
typedef int A __attribute__((matrix_type(M, K)));
typedef int B __attribute__((matrix_type(N, K)));
typedef int C __attribute__((matrix_type(N, M)));
typedef int Right __attribute__((matrix_type(K, 2)));
typedef int Product __attribute__((matrix_type(M, 2)));

#define AT(m, rows, cols, i, j) \
  ((int*)&(m))[ROW_MAJOR ? (i) * (cols) + (j) : (j) * (rows) + (i)]

A a;
B b;
C c;

__attribute__((noinline)) void compute(void) {
  c = __builtin_matrix_transpose(a * __builtin_matrix_transpose(b)) + 1;
}

A left;
Right right;
Product product;

void multiply(void) { product = left * right; }

int main(void) {
  for (int k = 0; k < K; k++) {
    for (int i = 0; i < M; i++) a[i][k] = 3 * i - k;
    for (int j = 0; j < N; j++) AT(b, N, K, j, k) = j * k + 1;
  }
  compute();
  for (int i = 0; i < M; i++) {
    for (int j = 0; j < N; j++) {
      int want = 1;
      for (int k = 0; k < K; k++) want += (3 * i - k) * (j * k + 1);
      if (AT(c, N, M, j, i) != want) return 1;
    }
  }
  return 0;
}
