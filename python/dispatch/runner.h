// Runs a kernel for one call from Python, and gives what the function would.

#ifndef MATLOWER_PYTHON_DISPATCH_RUNNER_H_
#define MATLOWER_PYTHON_DISPATCH_RUNNER_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/outline.h"
#include "python/dispatch/parameters.h"
#include "python/dispatch/results.h"

namespace matlower::python {

class Runner {
 public:
  // Borrows from a `matlower.jit.specialization.Specialization`. `inputs` are
  // those that it was traced for.
  Runner(pybind11::handle record, absl::Span<const BatchOperand> inputs);

  // `call` has the inputs, and nothing after them yet.
  pybind11::object Run(Call& call, int max_threads) const {
    Operands& operands = call.operands;
    if (!is_brief_ || call.out != nullptr || !operands.is_direct()) {
      return RunInFull(call, max_threads);
    }
    if (!outline_.is_array()) return RunBriefly(operands);
    // The commonest call takes the fewest steps: one small item, one result.
    pybind11::object array = results_[0].Make({});
    operands.data()[input_count_] = PyArray_BYTES(AsArray(array.ptr()));
    if (const int32_t check = kernel_(operands.data(), 1); check != 0) {
      RaiseFailure(check);
    }
    return array;
  }

 private:
  class Invocation;

  pybind11::object RunBriefly(Operands& operands) const;
  pybind11::object RunInFull(Call& call, int max_threads) const;
  void CheckWrites(Call& call, Shape batch) const;
  [[noreturn]] void RaiseFailure(int32_t check) const;

  pybind11::handle record_;
  BatchKernel kernel_;
  // Gives an item's nanoseconds as a double, and then the results' rows.
  void (*sizes_)(char* const* data, int64_t* sizes);
  double nanoseconds_;
  int input_count_;
  int out_count_ = 0;  // The results that are not hidden.
  bool can_fail_;
  bool has_statuses_;
  bool polls_;
  bool is_brief_;  // Nothing needs doing but to make the results and call.
  std::vector<int> lengths_;       // For each length, an input that has it.
  std::vector<int> untransposed_;  // Inputs that the kernel wants in C order.
  std::vector<int> written_;
  // The guards that fetch arrays, or lists of them, which the kernel does not
  // read from where they lie.
  std::vector<int> copied_;
  std::vector<Result> results_;
  Outline outline_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_RUNNER_H_
