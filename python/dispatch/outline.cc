#include "python/dispatch/outline.h"

#include <cstddef>
#include <utility>

#include "absl/types/span.h"
#include "pybind11/pybind11.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"

namespace matlower::python {

namespace py = pybind11;

Outline::Outline(py::handle record)
    : part_(static_cast<Part>(record.attr("part").cast<int>())),
      detail_(record.attr("detail").ptr()) {
  if (part_ <= Part::kNumber || part_ == Part::kSwitch) {
    result_ = py::handle(detail_).cast<int>();
  }
  for (const py::handle child : record.attr("children")) {
    children_.emplace_back(child);
  }
}

py::object Outline::Fill(absl::Span<const py::object> results,
                         bool is_callers) const {
  if (part_ == Part::kConstant) return Borrow(detail_);
  if (result_ < 0) {
    py::tuple members(children_.size());
    for (size_t i = 0; i < children_.size(); ++i) {
      PyTuple_SET_ITEM(members.ptr(), i,
                       children_[i].Fill(results, is_callers).release().ptr());
    }
    if (part_ == Part::kCall) return Apply(detail_, members);
    return std::move(members);
  }
  PyArrayObject* array = AsArray(results[result_].ptr());
  char* data = PyArray_BYTES(array);
  if (part_ == Part::kSwitch) {
    return children_[static_cast<unsigned char>(*data)].Fill(results,
                                                             is_callers);
  }
  if (part_ == Part::kArray || is_callers || PyArray_NDIM(array) != 0) {
    return results[result_];
  }
  return StealOrThrow(part_ == Part::kScalar ? PyArray_ToScalar(data, array)
                                             : PyArray_GETITEM(array, data));
}

}  // namespace matlower::python
