// Runs each of `kernels` on its own copy of the memory image on standard input,
// and writes the images that they leave to standard output.

#include <stdio.h>
#include <string.h>

extern void (*const kernels[])(char* memory, short a, short b, short c);

static char input[1 << 16];
static _Alignas(64) char memory[sizeof input];

int main(void) {
  const size_t size = fread(input, 1, sizeof input, stdin);
  for (int i = 0; kernels[i] != NULL; ++i) {
    short sizes[3];
    memcpy(memory, input, size);
    memcpy(sizes, input, sizeof sizes);
    kernels[i](memory, sizes[0], sizes[1], sizes[2]);
    fwrite(memory, 1, size, stdout);
  }
  return 0;
}
