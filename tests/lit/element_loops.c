// A loop over m[i][j] is vectorised like one over an array: from source, and
// from IR in which LLVM has already kept the whole matrix in a phi.
// DEFINE: %{flags} = --target=x86_64-linux-gnu -march=x86-64-v3 -O2 -S -emit-llvm
// DEFINE: %{check} = FileCheck --implicit-check-not='<4096 x' --implicit-check-not=llvm.umin %s
// RUN: %clang %{flags} %s -o - | %{check}
// RUN: clang -fenable-matrix %{flags} -mllvm -enable-matrix=false %s -o %t.ll
// RUN: grep 'phi <4096 x float>' %t.ll
// RUN: %clang %{flags} %t.ll -o - | %{check}

typedef float Matrix __attribute__((matrix_type(64, 64)));

// CHECK-LABEL: define {{.*}}@in_memory
// CHECK-NOT: alloca
// CHECK: fmul <{{8|16|32}} x float>
void in_memory(Matrix* restrict m, const float* restrict u) {
  for (int j = 0; j < 64; j++)
    for (int i = 0; i < 64; i++) (*m)[i][j] *= u[i];
}

// CHECK-LABEL: define {{.*}}@in_a_variable
// CHECK: fdiv <{{8|16|32}} x float>
void in_a_variable(Matrix* m, const float* restrict u) {
  Matrix sum = *m + *m;
  for (int j = 0; j < 64; j++)
    for (int i = 0; i < 64; i++) sum[i][j] /= u[i];
  *m = sum + sum;
}
