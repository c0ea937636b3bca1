// Runs two builds of each loop nest on the same data, and prints the nests
// whose results differ. The reference runs first and shows which pages it reads
// and writes. The other build may touch only those, and only in that way.

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "nest_table.h"

extern const Nest stock[], ours[];

enum { kPage = 4096, kArenaBytes = 4 << 20, kTrials = 6 };
static const long kSizes[] = {4, 8, 4, 2, 1, 1};

typedef double (*Function)(void*, void*, void*, void*, double, int);

static char* arena;
static unsigned char opened[kArenaBytes / kPage];
static volatile sig_atomic_t is_learning;
static sigjmp_buf escape;
static uint64_t state;

static uint32_t Random(void) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return state >> 32;
}

// A page's first fault opens it for reading, and its second for writing.
static void OnFault(int signal, siginfo_t* info, void* context) {
  const uintptr_t page = ((uintptr_t)info->si_addr - (uintptr_t)arena) / kPage;
  if (!is_learning || page >= sizeof opened) siglongjmp(escape, 1);
  opened[page] = opened[page] ? PROT_READ | PROT_WRITE : PROT_READ;
  mprotect(arena + page * kPage, kPage, opened[page]);
}

// With `has_specials`, many sums are zeros of either sign, and some are NaN.
static double Real(int has_specials) {
  static const double kSpecials[] = {0.0, -0.0, -0.0, 0.0, -1, 1};
  if (!has_specials) return Random() / 1073741824.1 - 2;
  return Random() % 500 == 0 ? INFINITY : kSpecials[Random() % 6];
}

static void Fill(char* at, int type, long elements, int has_specials) {
  for (long i = 0; i < elements; ++i) {
    if (type == kFloat) ((float*)at)[i] = (float)Real(has_specials);
    if (type == kDouble) ((double*)at)[i] = Real(has_specials);
    if (type == kWord) ((uint32_t*)at)[i] = Random();
    if (type == kShort) ((int16_t*)at)[i] = (int16_t)(Random() % 8192 - 4096);
    if (type >= kSignedByte) at[i] = (char)Random();
  }
}

// A NaN's sign and payload are not promised.
static void UnifyNans(char* at, int type, long elements) {
  for (long i = 0; i < elements; ++i) {
    if (type == kFloat && isnan(((float*)at)[i])) ((float*)at)[i] = NAN;
    if (type == kDouble && isnan(((double*)at)[i])) ((double*)at)[i] = NAN;
  }
}

// Each array starts or ends at the edge of a page. Later trials lay one over
// another, touching it or at any distance. Returns the bytes that are used.
static long Place(const Nest* nest, int trial, char** arrays) {
  long sizes[kArrays];
  long largest = 0;
  for (int i = 0; i < kArrays; ++i) {
    sizes[i] = nest->arrays[i].elements * kSizes[nest->arrays[i].type];
    if (sizes[i] > largest) largest = sizes[i];
  }
  const long room = (largest / kPage + 2) * kPage;
  for (int i = 0; i < kArrays; ++i)
    arrays[i] = arena + room * (i + 2) - (trial % 2 ? sizes[i] : room);
  const int moved = (int)(Random() % kArrays);
  const int under = (moved + 1 + (int)(Random() % (kArrays - 1))) % kArrays;
  const int type = nest->arrays[moved].type;
  if (trial >= 3 && !nest->is_restrict && type == nest->arrays[under].type) {
    const long back = nest->arrays[moved].elements;
    const long on = nest->arrays[under].elements;
    const long distances[] = {
        0, 1, -1, on - 1, 1 - back, on, (long)(Random() % (back + on)) - back};
    char* at = arrays[under] + distances[Random() % 7] * kSizes[type];
    // C lets no array lie over one of another type.
    int is_allowed = 1;
    for (int i = 0; i < kArrays; ++i) {
      is_allowed &= nest->arrays[i].type == type ||
                    at >= arrays[i] + sizes[i] ||
                    arrays[i] >= at + sizes[moved];
    }
    if (is_allowed) arrays[moved] = at;
  }
  return room * (kArrays + 2);
}

static double Run(const Nest* nest, char** arrays, long bytes) {
  const double result = ((Function)nest->function)(
      arrays[0], arrays[1], arrays[2], arrays[3], 1.37, 0);
  mprotect(arena, bytes, PROT_READ | PROT_WRITE);
  for (int i = 0; i < kArrays; ++i)
    UnifyNans(arrays[i], nest->arrays[i].type, nest->arrays[i].elements);
  return isnan(result) ? NAN : result;
}

// Returns what is wrong, or null.
static const char* Compare(int index, int trial) {
  static char before[kArenaBytes];
  static char expected[kArenaBytes];
  const Nest* nest = &stock[index];
  char* arrays[kArrays];
  const long bytes = Place(nest, trial, arrays);
  if (bytes > kArenaBytes) return "is too large to test";
  mprotect(arena, kArenaBytes, PROT_READ | PROT_WRITE);
  for (int i = 0; i < kArrays; ++i)
    Fill(arrays[i], nest->arrays[i].type, nest->arrays[i].elements, trial == 2);
  memcpy(before, arena, bytes);
  if (sigsetjmp(escape, 1)) return "touches what the source does not";

  const int is_guarded = trial < 2;
  memset(opened, 0, sizeof opened);
  if (is_guarded) mprotect(arena, bytes, PROT_NONE);
  is_learning = 1;
  const double wanted = Run(nest, arrays, bytes);
  is_learning = 0;
  memcpy(expected, arena, bytes);
  memcpy(arena, before, bytes);
  if (is_guarded) mprotect(arena, bytes, PROT_NONE);
  for (long page = 0; page < bytes / kPage; ++page) {
    if (opened[page]) mprotect(arena + page * kPage, kPage, opened[page]);
  }
  const double got = Run(&ours[index], arrays, bytes);
  if (signbit(got) != signbit(wanted) ||
      (got != wanted && !isnan(got + wanted)) || isnan(got) != isnan(wanted))
    return "returns another value";
  return memcmp(expected, arena, bytes) != 0 ? "stores other values" : NULL;
}

int main(void) {
  arena =
      mmap(NULL, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const struct sigaction action = {.sa_sigaction = OnFault,
                                   .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  for (int index = 0; stock[index].name != NULL; ++index) {
    state = strtoull(stock[index].name + strlen("nest"), NULL, 10);
    for (int trial = 0; trial < kTrials; ++trial) {
      const char* fault = Compare(index, trial);
      if (fault == NULL) continue;
      printf("%s %s in trial %d\n", stock[index].name, fault, trial);
      break;
    }
  }
  return 0;
}
