// LLVM's own pass is left nothing to do in any pipeline, and nothing is left
// for a linker.
// DEFINE: %{check} = -S -emit-llvm -o - %s -mllvm -print-before=lower-matrix-intrinsics 2>&1 \
// DEFINE:   | FileCheck --implicit-check-not=@llvm.matrix %s
// RUN: %clang -O0 %{check}
// RUN: %clang -O0 -flto %{check}
// RUN: %clang -O0 -flto=thin %{check}
// RUN: %clang -O1 %{check}
// RUN: %clang -Oz %{check}
// RUN: %clang -O3 -flto %{check}
// RUN: %clang -O2 -flto=thin %{check}
// RUN: %clang -O2 -mllvm -opt-bisect-limit=0 %{check}

typedef float Matrix __attribute__((matrix_type(3, 3)));

// CHECK: define {{.*}}@square
void square(Matrix* a) { *a = *a * *a; }

// CHECK: define {{.*}}@unoptimized
__attribute__((optnone)) void unoptimized(Matrix* a) {
  *a = __builtin_matrix_transpose(*a);
}
