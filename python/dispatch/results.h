// Makes the arrays that a kernel writes its results to, or checks the caller's.

#ifndef MATLOWER_PYTHON_DISPATCH_RESULTS_H_
#define MATLOWER_PYTHON_DISPATCH_RESULTS_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/operands.h"

namespace matlower::python {

using Shape = absl::Span<const int64_t>;
using ShapeBuffer = FixedList<int64_t, NPY_MAXDIMS + kMaxCoreRank>;

// As Python prints it.
std::string ToString(Shape shape);

// In each method, `leading` are the axes of the stack, and then the rows of a
// result that has them.
class Result {
 public:
  // Borrows from a `matlower.jit.specialization.ResultForm`.
  explicit Result(pybind11::handle record);

  PyArray_Descr* type() const { return type_; }
  int core_rank() const {
    return static_cast<int>(shape_.size()) + (has_rows_ ? 1 : 0);
  }
  bool has_rows() const { return has_rows_; }
  bool is_handed_over() const { return is_handed_over_; }
  bool is_hidden() const { return is_hidden_; }

  pybind11::object Make(Shape leading) const {
    if (!leading.empty() || !is_small_) return Allocate(leading);
    // An earlier result is used again once nothing else refers to it, as
    // CPython's zip does with its tuples.
    for (const pybind11::object& candidate : recent_) {
      if (candidate && IsAsNew(candidate.ptr())) return candidate;
    }
    return AllocateAndKeep();
  }

  // Raises unless `out` is an array that can take this result.
  PyArrayObject* Check(PyObject* out, Shape leading) const;

 private:
  // Its last owner may have changed its shape or its flags.
  bool IsAsNew(PyObject* array) const {
    const auto* fields = reinterpret_cast<PyArrayObject_fields*>(array);
    constexpr int kFresh = NPY_ARRAY_CARRAY | NPY_ARRAY_OWNDATA;
    return Py_REFCNT(array) == 1 &&
           (fields->flags & ~NPY_ARRAY_F_CONTIGUOUS) == kFresh &&
           fields->descr == type_ && fields->weakreflist == nullptr &&
           AreEqual(absl::MakeConstSpan(fields->dimensions, fields->nd),
                    shape_);
  }

  pybind11::object Allocate(Shape leading) const;
  pybind11::object AllocateAndKeep() const;

  PyArray_Descr* type_;
  std::vector<int64_t> shape_;
  bool has_rows_;
  bool is_handed_over_;
  bool is_hidden_;
  bool is_small_;
  // The latest two, since a caller's variable holds one during the next call.
  mutable std::array<pybind11::object, 2> recent_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_RESULTS_H_
