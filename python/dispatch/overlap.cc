#include "python/dispatch/overlap.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "pybind11/pybind11.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// The bytes from the lowest element to the end of the highest.
struct Bounds {
  Bounds(const char* data, int64_t element_size,
         absl::Span<const int64_t> shape, const int64_t* strides)
      : low(data), high(data + element_size) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0) {
        low = high = nullptr;
        return;
      }
      const int64_t reach = (shape[axis] - 1) * strides[axis];
      (reach < 0 ? low : high) += reach;
    }
  }
  explicit Bounds(const BatchOperand& operand)
      : Bounds(operand.data, operand.element_size, ShapeOf(operand),
               operand.strides) {}
  explicit Bounds(PyArrayObject* array)
      : Bounds(PyArray_BYTES(array), PyArray_ITEMSIZE(array),
               absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)),
               PyArray_STRIDES(array)) {}

  bool Meet(Bounds other) const { return low < other.high && other.low < high; }

  const char* low;
  const char* high;
};

bool IsSameView(const BatchOperand& a, const BatchOperand& b) {
  return a.data == b.data && a.element_size == b.element_size &&
         a.batch_rank == b.batch_rank && AreEqual(ShapeOf(a), ShapeOf(b)) &&
         std::equal(a.strides, a.strides + ShapeOf(a).size(), b.strides);
}

// Gathers the arrays in `other` that are within `bounds`. A list that leads
// back to itself, or is otherwise deep, is none that a kernel reads.
void FindNear(Bounds bounds, PyObject* other, int depth, Owned& near) {
  if (PyArray_Check(other)) {
    if (bounds.Meet(Bounds(AsArray(other)))) near.push_back(Borrow(other));
  } else if ((PyList_CheckExact(other) || PyTuple_CheckExact(other)) &&
             depth < kMaxCoreRank) {
    for (PyObject* member :
         absl::MakeSpan(PySequence_Fast_ITEMS(other), Py_SIZE(other))) {
      FindNear(bounds, member, depth + 1, near);
    }
  }
}

}  // namespace

Overlap OverlapOfLast(absl::Span<const BatchOperand> operands) {
  const BatchOperand& result = operands.back();
  const Bounds bounds(result);
  Overlap overlap = Overlap::kNone;
  for (const BatchOperand& other : operands.first(operands.size() - 1)) {
    if (!bounds.Meet(Bounds(other))) continue;
    if (result.batch_rank != 0 && !IsSameView(result, other)) {
      return Overlap::kAnyhow;
    }
    overlap = Overlap::kItemByItem;
  }
  return overlap;
}

bool SharesMemory(PyArrayObject* array, PyObject* other) {
  Owned near;
  FindNear(Bounds(array), other, 0, near);
  // Two columns of one matrix have the same bounds, and share nothing.
  return std::ranges::any_of(near, [&](const py::object& candidate) {
    return CallMethod(py::module_::import("numpy"), "shares_memory",
                      py::handle(reinterpret_cast<PyObject*>(array)), candidate)
        .cast<bool>();
  });
}

bool MayOverlapItself(PyArrayObject* array) {
  if (PyArray_ISONESEGMENT(array)) return false;
  absl::InlinedVector<std::pair<int64_t, int64_t>, kMaxCoreRank> axes;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    axes.emplace_back(std::abs(PyArray_STRIDE(array, axis)),
                      PyArray_DIM(array, axis));
  }
  std::ranges::sort(axes);
  int64_t reach = PyArray_ITEMSIZE(array);
  for (const auto& [stride, extent] : axes) {
    if (extent > 1 && stride < reach) return true;
    reach += (extent - 1) * stride;
  }
  return false;
}

}  // namespace matlower::python
