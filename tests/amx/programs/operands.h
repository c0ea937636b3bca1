// Operands in the layout that tiles want, and a plain product to check against.

#ifndef MATLOWER_TESTS_AMX_PROGRAMS_OPERANDS_H_
#define MATLOWER_TESTS_AMX_PROGRAMS_OPERANDS_H_

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kSize = 128 };
static signed char a[kSize][kSize];
static unsigned char b[kSize / 4][kSize][4];
static int c[kSize][kSize];

static inline int may_use_tiles(void) {
  return syscall(SYS_arch_prctl, 0x1023, 18) == 0;
}

static inline void fill_operands(void) {
  for (int i = 0; i < kSize; i++) {
    for (int j = 0; j < kSize; j++) {
      a[i][j] = (signed char)rand();
      b[i / 4][j][i % 4] = (unsigned char)rand();
    }
  }
}

// Also clears the result, and checks that nothing outside it was written.
static inline int is_product(int m, int n, int k) {
  int is_right = 1;
  for (int i = 0; i < kSize; i++) {
    for (int j = 0; j < kSize; j++) {
      int sum = 0;
      for (int p = 0; i < m && j < n && p < k; p++) {
        sum += a[i][p] * b[p / 4][j][p % 4];
      }
      is_right &= c[i][j] == sum;
      c[i][j] = 0;
    }
  }
  return is_right;
}

#endif  // MATLOWER_TESTS_AMX_PROGRAMS_OPERANDS_H_
