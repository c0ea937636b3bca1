// Freestanding code calls nothing of the C library's but memcpy and memset.
// RUN: %clang -O2 -march=sapphirerapids -S -o - %s | FileCheck --check-prefix=HOSTED %s
// RUN: %clang -O0 -march=sapphirerapids -ffreestanding -S -o - %s | FileCheck %s
// RUN: %clang -O2 -march=sapphirerapids -ffreestanding -S -o - %s | FileCheck %s
// HOSTED-DAG: malloc
// HOSTED-DAG: syscall
// CHECK: multiply:
// CHECK-NOT: {{call.*(malloc|free|syscall|errno)}}

typedef signed char Bytes __attribute__((matrix_type(300, 300)));
typedef int Sums __attribute__((matrix_type(300, 300)));

void multiply(Sums* c, Bytes* a, Bytes* b) { *c = (Sums)*a * (Sums)*b; }
