// Passes its input through `run`, on an emulated AArch64 with no C library.

#include "tests/support/system_calls.h"

void run(char* data);

// The number agrees with programs.py.
#define STAND_IN(name)                \
  double name(void) { return 12345; } \
  float name##f(void) { return 12345; }
STAND_IN(sin)
STAND_IN(cos)
STAND_IN(tan)
STAND_IN(hypot)
STAND_IN(fmod)
STAND_IN(atan2)
STAND_IN(expm1)
STAND_IN(sinh)
STAND_IN(cosh)
STAND_IN(asinh)
STAND_IN(acosh)

// This is the only vector form, so the floats go without.
typedef double Pair __attribute__((vector_size(16)));
Pair difference(Pair a, Pair b) __asm__("_ZGVnN2vv_atan2");
Pair difference(Pair a, Pair b) { return a - b; }

int main(void) {
  static char data[1 << 24];
  uint64_t size = 0;
  if (!transfer(READ, &size, sizeof size) || size > sizeof data) leave(1);
  transfer(READ, data, size);
  run(data);
  leave(!transfer(WRITE, data, size));
}
