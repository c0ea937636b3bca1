// DEFINE: %{assemble} = %clang --target=x86_64-linux-gnu -march=x86-64-v3 -O2 -S -o - %s
// RUN: %{assemble} | FileCheck --check-prefix=SEPARATE %s
// RUN: %{assemble} -ffp-contract=fast | FileCheck %s
// RUN: %{assemble} -mllvm -matrix-allow-contract | FileCheck %s
// RUN: %{assemble} -mllvm -matlower-allow-contract | FileCheck %s
// RUN: %{assemble} -mllvm -matrix-allow-contract -mllvm -matlower-allow-contract=false | FileCheck --check-prefix=SEPARATE %s

// CHECK: vfmadd
// SEPARATE-NOT: vfmadd
// SEPARATE: vmulps
// SEPARATE-NOT: vfmadd
typedef float Matrix __attribute__((matrix_type(8, 8)));

void square(Matrix* a) { *a = *a * *a; }
