// Each program here is ordinary C or C++. It prints a hash of its results,
// which the plugin must not change. Given an argument, it prints its
// nanoseconds per call.
#ifndef MATLOWER_TESTS_LOOP_NESTS_PROGRAMS_REPORT_H_
#define MATLOWER_TESTS_LOOP_NESTS_PROGRAMS_REPORT_H_

#include <string.h>

#include "../../programs/harness.h"

#define FILL_F32(array) fill_f32(&(array), sizeof(array), -0.25, 0.25)
#define FILL_F64(array) fill_f64(&(array), sizeof(array), -0.25, 0.25)

static inline void fill_bytes(void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    ((unsigned char*)data)[i] = (unsigned char)uniform(0, 256);
}

static inline int report(int argc, void (*run)(void), const void* results,
                         size_t bytes) {
  run();
  uint64_t hash = 0;
  for (size_t i = 0; i < bytes; i++)
    hash = (hash ^ ((const unsigned char*)results)[i]) * 0x100000001b3 + 1;
  printf("reals %016llx\n", (unsigned long long)hash);
  if (argc > 1) printf("%.1f\n", time_ns(run));
  return 0;
}

#endif
