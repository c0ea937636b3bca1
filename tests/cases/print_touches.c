// Prints which byte of which exported global each volatile access touches.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

void touch(char* address, uint64_t bytes) {
  Dl_info global;
  for (char* byte = address; byte < address + bytes; byte++) {
    if (dladdr(byte, &global) && global.dli_sname) {
      printf("%s+%td\n", global.dli_sname, byte - (char*)global.dli_saddr);
    }
  }
}
