// The part of `SleepingAtExit` (gil.h) that has to be written in C.

#ifndef MATLOWER_PYTHON_BINDINGS_SLEEP_AT_EXIT_H_
#define MATLOWER_PYTHON_BINDINGS_SLEEP_AT_EXIT_H_

#ifdef __cplusplus
extern "C"
#endif
    // NOLINTNEXTLINE(readability-identifier-naming)
    void matlower_call_sleeping_at_exit(void (*call)(void*), void* argument);

#endif  // MATLOWER_PYTHON_BINDINGS_SLEEP_AT_EXIT_H_
