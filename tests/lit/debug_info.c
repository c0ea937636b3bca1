// RUN: %clang -O0 -g %s -o %t && %t
// RUN: %clang -O2 -g -Xclang -llvm-verify-each -S -emit-llvm %s -o - | FileCheck %s
// RUN: %clang -O2 -g -c %s -o %t.g.o && llvm-dwarfdump --verify --quiet %t.g.o

// Debug information does not change the code.
// RUN: %clang -O2 -c %s -o %t.o
// RUN: llvm-objcopy -O binary -j .text %t.o %t.text && llvm-objcopy -O binary -j .text %t.g.o %t.g.text
// RUN: cmp %t.text %t.g.text

// Nor do the addresses that the compiler's own data happens to get.
// RUN: env MALLOC_PERTURB_=85 MALLOC_MMAP_THRESHOLD_=128 %clang -O2 -g -c %s -o %t.again.o
// RUN: cmp %t.g.o %t.again.o

typedef double Matrix __attribute__((matrix_type(13, 13)));

// CHECK: define internal {{.*}}void @sandwich(ptr
// CHECK: fmul <{{.*}}, !dbg ![[PRODUCT:[0-9]+]]
// CHECK: fdiv <{{.*}}, !dbg ![[QUOTIENT:[0-9]+]]
static __attribute__((noinline)) Matrix sandwich(Matrix a, Matrix b) {
  // CHECK-DAG: ![[PRODUCT]] = !DILocation(line: [[@LINE+1]],
  Matrix product = a * b * __builtin_matrix_transpose(a);
  // CHECK-DAG: ![[QUOTIENT]] = !DILocation(line: [[@LINE+1]],
  return product / 3.0;
}

Matrix a, b;

int main(void) {
  for (int i = 0; i < 13; i++) a[i][(i + 1) % 13] = b[i][i] = 3;
  for (int round = 0; round < 2; round++) b = sandwich(a, b);
  return b[4][4] != 27;
}
