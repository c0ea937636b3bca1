// Asks Linux for tiles and reads the answer back, in each way that programs do.
// Exits 0 if they seem granted. With an argument, it only calls `syscall`.
#include <sys/syscall.h>
#include <unistd.h>

enum {
  kSupported = 0x1021,
  kPermitted = 0x1022,
  kRequest = 0x1023,
  kTileData = 18
};

// glibc has it, but declares it in no header.
int arch_prctl(int code, unsigned long argument);

__attribute__((noinline)) static long by_number(int code,
                                                unsigned long argument) {
  return syscall(SYS_arch_prctl, code, argument);
}

static long by_name(int code, unsigned long argument) {
  return arch_prctl(code, argument);
}

static long by_assembly(int code, unsigned long argument) {
  long result = SYS_arch_prctl;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"((long)code), "S"(argument)
                   : "rcx", "r11", "memory");
  return result;
}

static int is_granted(long (*ask)(int, unsigned long)) {
  unsigned long supported = 0;
  unsigned long permitted = 0;
  return ask(kSupported, (unsigned long)&supported) == 0 &&
         ask(kRequest, kTileData) == 0 &&
         ask(kPermitted, (unsigned long)&permitted) == 0 &&
         ((supported & permitted) >> 17 & 3) == 3 &&
         // Any other request gets the kernel's own answer.
         ask(kRequest, 63) != 0;
}

int main(int count, char** arguments) {
  (void)arguments;
  unsigned long permitted = 0;
  if (syscall(SYS_arch_prctl, kRequest, kTileData) != 0) return 1;
  syscall(SYS_arch_prctl, kPermitted, &permitted);
  if ((permitted >> kTileData & 1) == 0 || !is_granted(by_number)) return 1;
  return count == 1 && !(is_granted(by_name) && is_granted(by_assembly));
}
