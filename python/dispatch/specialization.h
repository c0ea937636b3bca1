// One compiled form of a jitted function, and the running of it.

#ifndef MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_
#define MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "llvm/ADT/IntrusiveRefCntPtr.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/frame.h"
#include "python/dispatch/guards.h"
#include "python/dispatch/numpy_api.h"

namespace matlower::python {

// Counted without atomics, since only a holder of the GIL touches the count.
class Specialization : public llvm::RefCountedBase<Specialization> {
 public:
  // `record` is a `matlower.tracing.jitted.Specialization`. It owns the code
  // and every object that this class points to.
  Specialization(pybind11::object record, absl::Span<const int64_t> form);

  PyObject* record() const { return record_.ptr(); }
  absl::Span<const int64_t> form() const { return form_; }
  const Guards& guards() const { return guards_; }
  int result_count() const { return static_cast<int>(results_.size()); }

  // Runs the kernel on `frame`'s inputs. `out` is the caller's, or null.
  pybind11::object Run(Frame& frame, PyObject* out, int max_threads) const;

 private:
  struct Result {
    PyArray_Descr* type;
    std::vector<int64_t> shape;  // Of one item.
    int64_t bytes;
    // The latest two, since a caller's variable holds one during the next call.
    mutable std::array<pybind11::object, 2> recent;
  };
  using Shape = absl::Span<const int64_t>;

  static pybind11::object Allocate(const Result& result, Shape batch);
  static pybind11::object Recycle(const Result& result);
  static PyArrayObject* CheckOut(PyObject* out, const Result& result,
                                 Shape batch);
  pybind11::object RunInto(Frame& frame, PyObject* out, Shape batch,
                           int max_threads) const;
  void ExecuteFresh(Frame& frame, Shape batch, int max_threads) const;
  void Execute(Frame& frame, Shape batch, int max_threads) const;
  void ExecuteStrided(absl::Span<const BatchOperand> operands, Shape batch,
                      int max_threads) const;
  [[noreturn]] void RaiseCheck(int32_t check) const;

  pybind11::object record_;
  std::vector<int64_t> form_;
  Guards guards_;
  BatchKernel kernel_;
  double nanoseconds_;
  std::vector<Result> results_;
  bool returns_tuple_;
  PyObject* rebuild_;  // Turns that tuple into another structure, or is None.
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_
