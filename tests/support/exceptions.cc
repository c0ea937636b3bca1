// Real C++ exceptions for runner.c, on the host only.

extern "C" void throw_if(long condition) {
  if (condition != 0) throw 0;
}

// Whether anything escaped shows in the stores that were not made.
extern "C" void call_and_catch(void (*function)()) {
  try {
    function();
  } catch (int) {  // NOLINT(bugprone-empty-catch)
  }
}
