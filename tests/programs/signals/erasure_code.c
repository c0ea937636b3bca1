// Adds four parity shards to ten data shards, modulo the prime 257.
#include "../harness.h"

enum { DATA = 10, PARITY = 4, RUN = 32, LENGTH = 256, PRIME = 257 };
typedef unsigned Shards MATRIX(RUN, DATA);
typedef short Code MATRIX(DATA, PARITY);
typedef unsigned WideCode MATRIX(DATA, PARITY);
typedef unsigned Sums MATRIX(RUN, PARITY);
typedef unsigned short Residues MATRIX(RUN, PARITY);

// Each shard is one column of `length` symbols.
KERNEL void encode(unsigned short* parity, unsigned char* data, size_t length,
                   const Code* code) {
  for (size_t at = 0; at < length; at += RUN) {
    Sums sums = (Shards)__builtin_matrix_column_major_load(data + at, RUN, DATA,
                                                           length) *
                (WideCode)*code;
    __builtin_matrix_column_major_store(
        (Residues)(sums - sums / (unsigned)PRIME * (unsigned)PRIME),
        parity + at, length);
  }
}

static Code code;
static unsigned char data[DATA * LENGTH];
static unsigned short parity[PARITY * LENGTH];

static void run(void) { encode(parity, data, LENGTH, &code); }

int main(int argc, char** argv) {
  for (int shard = 0; shard < DATA; shard++)
    for (int j = 0, power = 1; j < PARITY;
         j++, power = power * (shard + 1) % PRIME)
      code[shard][j] = (short)power;
  for (int i = 0; i < DATA * LENGTH; i++)
    data[i] = (unsigned char)uniform(0, 256);
  run();
  Ref got = ref_zero(LENGTH, PARITY), want = ref_zero(LENGTH, PARITY);
  FOR_EACH(want, i, j) {
    int sum = 0;
    for (int shard = 0; shard < DATA; shard++)
      sum += data[shard * LENGTH + i] * code[shard][j];
    AT(want, i, j) = sum % PRIME;
    AT(got, i, j) = parity[j * LENGTH + i];
  }
  return finish(matches("parity", got, want, 0), argc, run);
}
