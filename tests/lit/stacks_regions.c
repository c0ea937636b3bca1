// Loops with branches, inner loops and sums give in lanes what they give one
// item at a time, to the bit, and touch nothing that an idle item would.
// RUN: %clang -O2 -march=native -ffp-contract=off -fno-math-errno -Rpass=matlower-stacks -Rpass-missed='matlower-(stacks|hoist)' -fno-caret-diagnostics %s -lm -o %t 2>&1 | FileCheck %s --implicit-check-not='items at once'
// RUN: %t

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef float Matrix __attribute__((matrix_type(3, 3)));
typedef float Vector __attribute__((matrix_type(3, 1)));

static inline float length(Vector v) {
  return __builtin_sqrtf((__builtin_matrix_transpose(v) * v)[0][0]);
}

// Each body is compiled twice: for lanes, and as the reference.
#define LOOP(name, ...)                                                    \
  __attribute__((noinline)) float name(Vector* out, const Matrix* a,       \
                                       const Vector* x, long count) {      \
    float sum = 0;                                                         \
    _Pragma("clang loop vectorize_width(8)")                               \
    for (long i = 0; i < count; i++) { __VA_ARGS__ }                       \
    return sum;                                                            \
  }                                                                        \
  __attribute__((noinline)) float name##_alone(                            \
      Vector* out, const Matrix* a, const Vector* x, long count) {         \
    float sum = 0;                                                         \
    _Pragma("clang loop vectorize(disable)")                               \
    for (long i = 0; i < count; i++) { __VA_ARGS__ }                       \
    return sum;                                                            \
  }

// CHECK-DAG: 8 items at once, one in each lane [
LOOP(shrink, Vector v = x[i]; while (length(v) > 1) v = a[i] * v; out[i] = v;)

// CHECK-DAG: :[[@LINE+1]]:{{.*}} since each trip takes a value from the one before [-Rpass=
LOOP(summed, Vector v = a[i] * x[i]; sum += length(v); out[i] = v;)

// CHECK-DAG: :[[@LINE+1]]:{{.*}} and the rest in order, since a trip may touch memory
LOOP(scattered, out[(int)x[i][0][0] % count] += a[i] * x[i];)

// CHECK-DAG: :[[@LINE+1]]:{{.*}} and the rest in order, since a trip may touch memory
LOOP(from_next, if (i + 1 < count) out[i] = a[i] * out[i + 1];)

// CHECK-DAG: :[[@LINE+1]]:{{.*}} and the rest in order, since a trip may touch memory
LOOP(from_last, if (i > 0) out[i] = a[i] * x[i] + a[i] * out[i - 1];)

// CHECK-DAG: :[[@LINE+1]]:{{.*}} and the rest in order, since a trip may touch memory
LOOP(rarely, if (x[i][0][0] > 4) out[i] = a[(int)x[i][0][0] % count] * x[i];)

void unknown(void) __attribute__((weak));

void with_call(Vector* out, const Matrix* a, const Vector* x, long count) {
  for (long i = 0; i < count; i++) {
    // CHECK-DAG: :[[@LINE+2]]:{{.*}} one item at a time, since it has a call of unknown
    // CHECK-DAG: :[[@LINE+1]]:{{.*}} is done in each, since a call in the loop may not return
    out[i] = *a * x[i];
    unknown();
  }
}

// Room for `bytes`, which end where a page that can't be touched starts.
static float* before_guard(long bytes) {
  const long page = sysconf(_SC_PAGESIZE);
  char* memory = mmap(0, 2 * page, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory + page, page, PROT_NONE)) abort();
  return (float*)(memory + page - bytes);
}

typedef float Loop(Vector*, const Matrix*, const Vector*, long);

int main(void) {
  Loop* const loops[][2] = {
      {shrink, shrink_alone},       {summed, summed_alone},
      {scattered, scattered_alone}, {from_next, from_next_alone},
      {from_last, from_last_alone}, {rarely, rarely_alone}};
  for (int count = 0; count <= 27; count++) {
    // The results start this many elements after the vectors, or far away.
    for (int shift = -1; shift <= 3; shift++) {
      float* a = before_guard(count * sizeof(Matrix));
      for (int i = 0; i < 9 * count; i++) a[i] = (float)(i * i % 31 + 1) / 100;
      for (int kind = 0; kind < 6; kind++) {
        const int size = 3 * count + (shift < 0 ? 3 * count : shift);
        float *data[2], sums[2];
        for (int way = 0; way < 2; way++) {
          float* x = data[way] = before_guard(size * sizeof(float));
          for (int i = 0; i < size; i++) x[i] = (float)(i * 7 % 11) + 0.3F;
          sums[way] = loops[kind][way]((Vector*)(x + size - 3 * count),
                                       (Matrix*)a, (Vector*)x, count);
        }
        if (sums[0] != sums[1] || memcmp(data[0], data[1], size * sizeof(float)) != 0)
          return 1 + kind;
      }
    }
  }
  return 0;
}
