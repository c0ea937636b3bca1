// What the generated loop nests tell driver.c about themselves.

#ifndef MATLOWER_TESTS_LOOP_NESTS_NEST_TABLE_H_
#define MATLOWER_TESTS_LOOP_NESTS_NEST_TABLE_H_

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { kArrays = 4 };
enum { kFloat, kDouble, kWord, kShort, kSignedByte, kByte };

typedef struct {
  const char* name;
  void* function;
  int is_restrict;
  struct {
    int type;
    long elements;
  } arrays[kArrays];
} Nest;

#endif  // MATLOWER_TESTS_LOOP_NESTS_NEST_TABLE_H_
