// NEON's instructions are illegal in the streaming mode of SME.
// RUN: %clang --target=aarch64-linux-gnu -march=armv9-a+sme -O2 -S -o - %s | FileCheck %s

#ifdef __aarch64__

typedef signed char Bytes __attribute__((matrix_type(16, 16)));
typedef int Sums __attribute__((matrix_type(16, 16)));

// CHECK-LABEL: ordinary:
// CHECK: sdot v
void ordinary(Sums* c, Bytes* a, Bytes* b) { *c = (Sums)*a * (Sums)*b; }

// CHECK-LABEL: streaming:
// CHECK-NOT: {{ v[0-9]+\.}}
void streaming(Sums* c, Bytes* a, Bytes* b) __arm_streaming {
  *c = (Sums)*a * (Sums)*b;
}

void compatible(Sums* c, Bytes* a, Bytes* b) __arm_streaming_compatible {
  *c = (Sums)*a * (Sums)*b;
}

__arm_locally_streaming void locally(Sums* c, Bytes* a, Bytes* b) {
  *c = (Sums)*a * (Sums)*b;
}

#endif
