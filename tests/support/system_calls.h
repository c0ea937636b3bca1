// Linux's system calls, for programs that have no C library.

#ifndef MATLOWER_TESTS_SUPPORT_SYSTEM_CALLS_H_
#define MATLOWER_TESTS_SUPPORT_SYSTEM_CALLS_H_

#include <stdint.h>

#ifdef __x86_64__
enum { READ = 0, WRITE = 1, MMAP = 9, MPROTECT = 10, MUNMAP = 11, EXIT = 60 };
static long kernel_call(long number, long a, long b, long c, long d) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1,
                    r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#else
enum {
  READ = 63,
  WRITE = 64,
  MMAP = 222,
  MPROTECT = 226,
  MUNMAP = 215,
  EXIT = 93
};
static long kernel_call(long number, long a, long b, long c, long d) {
  register long x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                   x2 __asm__("x2") = c, x3 __asm__("x3") = d,
                   x4 __asm__("x4") = -1, x5 __asm__("x5") = 0,
                   x8 __asm__("x8") = number;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                   : "memory");
  return x0;
}
#endif

static void leave(long status) { kernel_call(EXIT, status, 0, 0, 0); }

// Returns 0 at the end of the input.
static int transfer(long direction, void* data, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    long count = kernel_call(direction, direction == WRITE, (long)data + done,
                             bytes - done, 0);
    if (count <= 0) return 0;
    done += count;
  }
  return 1;
}

#endif  // MATLOWER_TESTS_SUPPORT_SYSTEM_CALLS_H_
