// Runs lowered kernels on memory images from standard input (see runner.py). It
// uses no C library, so that the same file links for AArch64 with no sysroot.
#include <stddef.h>
#include <stdint.h>

#include "system_calls.h"

enum { PAGE = 4096, ARGUMENTS = 48, MAX_PAGES = 1 << 15 };
enum { PRIVATE_ANONYMOUS = 0x22, FIXED = 0x10, READ_WRITE = 3 };
// Linux starts the C library's heap anywhere in the gigabyte after the program.
static uint8_t* const arena = (uint8_t*)0x60000000;
// Counts the volatile accesses to each byte of the arena.
static uint8_t* const shadow = (uint8_t*)0x50000000;

static struct {
  uint64_t kernel, pages, arguments[ARGUMENTS];
} job;

// ---- What kernels call ------------------------------------------------------

void* memset(void* to, int value, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((uint8_t*)to)[i] = value;
  return to;
}

void* memmove(void* to, const void* from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    size_t at = to < from ? i : bytes - 1 - i;
    ((uint8_t*)to)[at] = ((const uint8_t*)from)[at];
  }
  return to;
}

enum { OVERLAPPING_MEMCPY = 3, LEAK = 4, ABORTED = 5, MISALIGNED = 7 };

void* memcpy(void* to, const void* from, size_t bytes) {
  uintptr_t a = (uintptr_t)to, b = (uintptr_t)from;
  if (a != b && a < b + bytes && b < a + bytes) leave(OVERLAPPING_MEMCPY);
  return memmove(to, from, bytes);
}

// A block is dirty, ends near a guard page, and has its mapping's size before
// it.
static long live_blocks;

void* aligned_alloc(size_t alignment, size_t bytes) {
  size_t size = (bytes / PAGE + 3) * PAGE;
  long start = kernel_call(MMAP, 0, size, READ_WRITE, PRIVATE_ANONYMOUS);
  long guard = start + size - PAGE;
  kernel_call(MPROTECT, guard, PAGE, 0, 0);
  long* block = (long*)((guard - bytes) & -alignment);
  block[-1] = start;
  block[-2] = size;
  live_blocks++;
  return memset(block, 0xFF, bytes);
}

void* malloc(size_t bytes) { return aligned_alloc(16, bytes); }

void free(void* block) {
  if (!block) return;
  kernel_call(MUNMAP, ((long*)block)[-1], ((long*)block)[-2], 0, 0);
  live_blocks--;
}

void clear(void* data, uint64_t bytes) { memset(data, 0, bytes); }

void touch(uint8_t* address, uint64_t bytes) {
  uintptr_t offset = (uintptr_t)address - (uintptr_t)arena;
  if (offset >= job.pages * PAGE) return;
  for (uint64_t i = 0; i < bytes; i++) shadow[offset + i]++;
}

void claim(void* address, uint64_t alignment) {
  if ((uintptr_t)address & (alignment - 1)) leave(MISALIGNED);
}

// Kernels fuse only exact values, where one rounding and two agree.
float fmaf(float a, float b, float c) { return a * b + c; }
double fma(double a, double b, double c) { return a * b + c; }

// Nor do these see a NaN.
float fminf(float a, float b) { return a < b ? a : b; }
float fmaxf(float a, float b) { return a > b ? a : b; }
double fmin(double a, double b) { return a < b ? a : b; }
double fmax(double a, double b) { return a > b ? a : b; }

void abort(void) {
  for (;;) leave(ABORTED);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#ifdef __x86_64__
void call_and_catch(void (*function)(void));
#else
// There is no unwinder, so nothing throws.
void call_and_catch(void (*function)(void)) { function(); }
void __gcc_personality_v0(void) { abort(); }
void __gxx_personality_v0(void) { abort(); }
void _Unwind_Resume(void) { abort(); }
#endif

// Null unless the program is linked with AddressSanitizer.
__attribute__((weak)) void __asan_get_shadow_mapping(size_t* scale,
                                                     size_t* offset);

__attribute__((visibility("default"))) const char* __asan_default_options(
    void) {
  return "exitcode=6:detect_leaks=0:handle_segv=0:symbolize=0";
}
// NOLINTEND(bugprone-reserved-identifier)

// ---- The run ----------------------------------------------------------------

// Both ABIs let a callee ignore the arguments it doesn't declare.
#define EIGHT(f, n) \
  f(n), f(n + 1), f(n + 2), f(n + 3), f(n + 4), f(n + 5), f(n + 6), f(n + 7)
#define ALL(f)                                                        \
  EIGHT(f, 0), EIGHT(f, 8), EIGHT(f, 16), EIGHT(f, 24), EIGHT(f, 32), \
      EIGHT(f, 40)
#define TYPE(n) uint64_t
#define ARGUMENT(n) job.arguments[n]
extern void (*const kernels[])(ALL(TYPE));

// A slot that is read before it is written then holds NaNs.
__attribute__((noinline)) static void dirty_the_stack(void) {
  volatile uint64_t words[40 << 10];
  for (size_t i = 0; i < sizeof words / 8; i++) words[i] = UINT64_MAX;
}

static void call_kernel(void) {
  dirty_the_stack();
  kernels[job.kernel](ALL(ARGUMENT));
}

static void read_page(uint8_t* page) {
  transfer(READ, page, PAGE);
  if (!__asan_get_shadow_mapping) return;
  size_t scale, offset;
  __asan_get_shadow_mapping(&scale, &offset);
  transfer(READ, (void*)(((size_t)page >> scale) + offset), PAGE >> scale);
}

int main(void) {
  static uint8_t protections[MAX_PAGES];
  while (transfer(READ, &job, sizeof job)) {
    transfer(READ, protections, job.pages);
    uint64_t bytes = job.pages * PAGE;
    kernel_call(MMAP, (long)arena, bytes, READ_WRITE,
                PRIVATE_ANONYMOUS | FIXED);
    kernel_call(MMAP, (long)shadow, bytes, READ_WRITE,
                PRIVATE_ANONYMOUS | FIXED);
    for (uint64_t page = 0; page < job.pages; page++) {
      if (protections[page]) read_page(arena + page * PAGE);
      kernel_call(MPROTECT, (long)arena + page * PAGE, PAGE, protections[page],
                  0);
    }

    call_and_catch(call_kernel);
    if (live_blocks) leave(LEAK);

    for (uint64_t page = 0; page < job.pages; page++) {
      if (!protections[page]) continue;
      transfer(WRITE, arena + page * PAGE, PAGE);
      transfer(WRITE, shadow + page * PAGE, PAGE);
    }
  }
#ifndef __x86_64__
  leave(0);  // This is the entry point, with nothing to return to.
#endif
  return 0;
}
