// A matrix that passes through a local array fuses as if it had not.
// RUN: %clang -O2 -march=x86-64-v3 -Rpass=matlower -fno-caret-diagnostics -c %s -o %t.o 2>&1 \
// RUN:   | grep -E 'kernel|loop over' | FileCheck %s --implicit-check-not=remark:

enum { N = 12 };
#define GET(p) __builtin_matrix_column_major_load(p, N, N, N)
#define PUT(p, v) __builtin_matrix_column_major_store(v, p, N)

// CHECK: remark: %{{.*}} = *arg2[12x12] @ *arg3[12x12]
// CHECK: remark: *arg1[12x12] = %{{.*}} @ *arg2[12x12]^T + *arg4[12x12]
void staged(double* restrict out, const double* f, const double* p, const double* q) {
  double ft[N * N], fp[N * N], fpft[N * N];
  PUT(fp, GET(f) * GET(p));
  PUT(ft, __builtin_matrix_transpose(GET(f)));
  PUT(fpft, GET(fp) * GET(ft));
  PUT(out, GET(fpft) + GET(q));
}

void inspect(const double*);

// An array that other code reads is still stored.
// CHECK: remark: *%{{.*}} = *arg2[12x12] @ *arg2[12x12]
// CHECK: remark: *arg1[144x1] = *arg2[144x1] + *%{{.*}}: loop over
void inspected(double* restrict out, const double* f) {
  double square[N * N];
  PUT(square, GET(f) * GET(f));
  PUT(out, GET(square) + GET(f));
  inspect(square);
}
