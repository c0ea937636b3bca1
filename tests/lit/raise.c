// Loop nests are raised from -O1, in clang and in opt, and a near miss says why not.
// RUN: %clang -O1 -march=x86-64-v3 -Rpass=matlower-raise -Rpass-missed=matlower-raise -c %s -o %t.o 2>%t.log
// RUN: FileCheck %s --implicit-check-not=remark: <%t.log
// RUN: %clang -O2 -march=x86-64-v3 -Rpass=matlower -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=FUSED
// RUN: clang -O2 -march=x86-64-v3 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: %opt -passes='function(sroa,instcombine<no-verify-fixpoint>,simplifycfg),matlower-raise' -S %t.ll | FileCheck %s --check-prefix=IR
// RUN: %opt -passes='function(sroa,simplifycfg),matlower<no-raise>' -S %t.ll | FileCheck %s --check-prefix=OFF
//
// With the stage off, or at -O0 or -Os, the object is the one that clang makes alone.
// RUN: clang -O2 -c %s -o %t.stock.o && %clang -O2 -mllvm -matlower-no-raise -c %s -o %t.o && cmp %t.stock.o %t.o
// RUN: clang -Os -c %s -o %t.stock.o && %clang -Os -c %s -o %t.o && cmp %t.stock.o %t.o
// RUN: clang -O0 -c %s -o %t.stock.o && %clang -O0 -c %s -o %t.o && cmp %t.stock.o %t.o
//
// The vectors of 32-bit Arm flush denormals.
// RUN: %clang -O2 --target=armv7a-none-eabihf -mfpu=neon -Rpass=matlower-raise -S %s -o %t.s 2>&1 | not grep remark
//
// LTO leaves nothing for the linker to lower.
// RUN: %clang -O2 -flto=thin -S %s -o - | FileCheck %s --check-prefix=OFF
// OFF-NOT: call {{.*}}@matlower.

#include "raise_helpers.h"

enum { N = 12 };
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument.
#define FOR(i) for (int i = 0; i < N; i++)

// IR-LABEL: @plain(
// IR: icmp ult ptr
// IR: call contract <144 x double> @matlower.multiply_add.
void plain(double c[N][N], double a[N][N], double b[N][N]) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: raised a product with 144 sums of 12 terms
  FOR(i) FOR(k) FOR(j) c[i][j] += a[i][k] * b[k][j];
}

// The transpose and the sum join the products, and the remarks are not in the header.
// FUSED-NOT: loop over
// FUSED: remark: arg1[12x12] = {{.*}} @ arg2[12x12]^T + arg4[12x12]
// FUSED-NOT: loop over
// FUSED: remark: {{.*}}[1x12] =
void predict(double* restrict next, const double* f, const double* p, const double* q) {
  double ft[N * N], fp[N * N], fpft[N * N];
  flip(ft, f, N);
  // CHECK-DAG: raise.c:[[@LINE+1]]:3: remark: raised a product
  multiply(fp, f, p, N);
  // CHECK-DAG: raise.c:[[@LINE+1]]:3: remark: raised a product
  multiply(fpft, fp, ft, N);
  for (int i = 0; i < N * N; i++) next[i] = fpft[i] + q[i];
}

float squash(float) __attribute__((const));

void layer(float* restrict y, float w[N][N], const float* x) {
  FOR(i) {
    float sum = 0;
    // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: raised a product with 12 sums
    FOR(k) sum += w[k][i] * x[k];
    y[i] = squash(sum);
  }
}

void of_volatiles(float* restrict y, volatile float w[N][N], const float* x) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: loops not raised: it has a volatile or atomic access
  FOR(i) FOR(k) y[i] += w[i][k] * x[k];
}

void in_place(float* x, float w[restrict N][N]) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: loops not raised: a trip uses or overwrites
  FOR(i) FOR(k) x[i] += w[i][k] * x[k];
}

void triangular(float* restrict y, float w[N][N], const float* x) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: loops not raised: a loop's number of trips varies
  FOR(i) for (int k = 0; k <= i; k++) y[i] += w[i][k] * x[k];
}

// The offset leaves 16 bits, which the dot-product instruction takes.
// FUSED: remark: {{.*}}pmaddwd kernel
void offset_bytes(int* restrict y, signed char w[16][32], signed char x[16][32]) {
  for (int i = 0; i < 16; i++)
    for (int j = 0; j < 16; j++) {
      int sum = 0;
      // CHECK-DAG: raise.c:[[@LINE+1]]:{{.*}} remark: raised a product with 256 sums
      for (int k = 0; k < 32; k++) sum += w[j][k] * (x[i][k] + 100);
      y[16 * i + j] = sum;
    }
}

void any_size(double* c, const double* a, const double* b, int n) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:3: remark: loops not raised: its sizes are not constant
  multiply(c, a, b, n);
}

void tiny(double* c, const double* a, const double* b) {
  // CHECK-DAG: raise.c:[[@LINE+1]]:3: remark: loops not raised: it is so small
  multiply(c, a, b, 3);
}
