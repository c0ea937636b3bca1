#include "python/bindings/sleep_at_exit.h"

#include <pthread.h>
#include <unistd.h>

static void sleep_for_good(void* unused) {
  (void)unused;
  for (;;) pause();
}

// This is C, where a cleanup handler needs no unwinding tables. The extension
// has an unwinder of its own, which aborts if pthread_exit reaches a C++
// cleanup.
void matlower_call_sleeping_at_exit(void (*call)(void*), void* argument) {
  pthread_cleanup_push(sleep_for_good, NULL);
  call(argument);
  pthread_cleanup_pop(0);
}
