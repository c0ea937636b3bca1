// Lets go of the GIL in a way that survives the interpreter's exit.

#ifndef MATLOWER_PYTHON_BINDINGS_GIL_H_
#define MATLOWER_PYTHON_BINDINGS_GIL_H_

#include "pybind11/pybind11.h"
#include "python/bindings/sleep_at_exit.h"

namespace matlower::python {

// Returns `call()`, which may wait for the GIL, as any Python code may. `call`
// must use only Python's C API: it throws nothing, and has nothing to destroy.
//
// Once the interpreter is exiting, Python before 3.14 ends a daemon thread that
// asks for the GIL with pthread_exit, and unwinding C++ frames then aborts the
// process. So this puts the thread to sleep for good, as later versions do.
template <typename Call>
auto SleepingAtExit(Call call) {
  decltype(call()) result{};
  auto run = [&] { result = call(); };
  matlower_call_sleeping_at_exit(
      [](void* erased) { (*static_cast<decltype(run)*>(erased))(); }, &run);
  return result;
}

// Other Python threads run for as long as this lives.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { Acquire(); }

  // Takes the GIL back for the time of `call`, as `SleepingAtExit` takes it.
  template <typename Call>
  auto Briefly(Call call) {
    Acquire();
    auto result = SleepingAtExit(call);
    state_ = PyEval_SaveThread();
    return result;
  }

 private:
  void Acquire() {
    SleepingAtExit([&] {
      PyEval_RestoreThread(state_);
      return true;
    });
  }

  PyThreadState* state_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_BINDINGS_GIL_H_
