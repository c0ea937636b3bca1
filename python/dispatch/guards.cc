#include "python/dispatch/guards.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/types/span.h"
#include "pybind11/pybind11.h"
#include "python/dispatch/frame.h"
#include "python/dispatch/numpy_api.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

py::object Borrow(PyObject* object) {
  return py::reinterpret_borrow<py::object>(object);
}

py::object Steal(PyObject* object) {
  return py::reinterpret_steal<py::object>(object);
}

// `expected` is in C order.
bool HaveSameBytes(PyArrayObject* array, PyArrayObject* expected) {
  if (!PyArray_EquivArrTypes(array, expected) ||
      !PyArray_SAMESHAPE(array, expected)) {
    return false;
  }
  const py::object dense =
      Steal(reinterpret_cast<PyObject*>(PyArray_GETCONTIGUOUS(array)));
  if (!dense) throw py::error_already_set();
  return std::memcmp(PyArray_DATA(AsArray(dense.ptr())), PyArray_DATA(expected),
                     PyArray_NBYTES(expected)) == 0;
}

// Numbers compare by their bits: a NaN equals itself, and 0.0 is not -0.0.
bool IsEqual(PyObject* value, PyObject* expected) {
  if (value == expected) return true;
  if (Py_TYPE(value) != Py_TYPE(expected)) return false;
  if (PyArray_Check(value)) {
    return HaveSameBytes(AsArray(value), AsArray(expected));
  }
  Frame pair;
  if (pair.AddInput(value, 0) && pair.AddInput(expected, 0)) {
    return std::memcmp(pair.data()[0], pair.data()[1], sizeof(int64_t)) == 0;
  }
  return py::handle(value).equal(py::handle(expected));
}

}  // namespace

Guards::Guards(py::handle records) {
  for (const py::handle record : records) {
    Guard guard = {
        .fetch = static_cast<Fetch>(record.attr("fetch").cast<int>()),
        .check = static_cast<Check>(record.attr("check").cast<int>()),
        .parent = record.attr("parent").cast<int>(),
        .holder = record.attr("holder").ptr(),
        .key = record.attr("key").ptr(),
        .expected = record.attr("expected").ptr(),
        .form = {}};
    if (guard.check == Check::kOperand) {
      Frame example;
      example.AddInput(guard.expected, kAllAxes);
      guard.form.assign(example.form().begin(), example.form().end());
      ++operand_count_;
    }
    guards_.push_back(std::move(guard));
  }
}

py::object Guards::Read(const Guard& guard, PyObject* holder,
                        absl::Span<PyObject* const> arguments) {
  switch (guard.fetch) {
    case Fetch::kArgument:
      return Borrow(arguments[PyLong_AsSize_t(guard.key)]);
    case Fetch::kAttribute:
      return Steal(PyObject_GetAttr(holder, guard.key));
    case Fetch::kCell:
      return Borrow(PyCell_GET(holder));
    case Fetch::kDictItem:
      return Borrow(PyDict_GetItemWithError(holder, guard.key));
    case Fetch::kListItem:
      return Steal(PySequence_GetItem(holder, PyLong_AsSsize_t(guard.key)));
    case Fetch::kLength:
      return Steal(PyLong_FromSsize_t(PyObject_Size(holder)));
    case Fetch::kKeys:
      return Steal(PySequence_List(holder));
  }
  return {};
}

bool Guards::Passes(const Guard& guard, PyObject* value,
                    absl::Span<const py::object> earlier, Frame& frame) const {
  if (value == nullptr) {
    // Tracing again reports an ordinary error, and Ctrl-C is not lost.
    if (PyErr_Occurred() != nullptr &&
        PyErr_ExceptionMatches(PyExc_Exception) == 0) {
      throw py::error_already_set();
    }
    PyErr_Clear();
    return guard.check == Check::kAbsent;
  }
  switch (guard.check) {
    case Check::kSame:
      return value == guard.expected;
    case Check::kAlias:
      return value == earlier[PyLong_AsSize_t(guard.expected)].ptr();
    case Check::kType:
      // The function may have asked whether two of these are one object.
      for (size_t i = 0; i < earlier.size(); ++i) {
        if (earlier[i].ptr() == value && guards_[i].check == Check::kType) {
          return false;
        }
      }
      return reinterpret_cast<PyObject*>(Py_TYPE(value)) == guard.expected;
    case Check::kEqual:
      return IsEqual(value, guard.expected);
    case Check::kOperand: {
      const size_t start = frame.form().size();
      return frame.AddInput(value, kAllAxes) &&
             AreEqual(frame.form().subspan(start), guard.form);
    }
    case Check::kAbsent:
      return false;
  }
  return false;
}

bool Guards::Hold(absl::Span<PyObject* const> arguments, Frame& frame,
                  Owned& owned) const {
  const Frame::Mark mark = frame.mark();
  const size_t first = owned.size();
  for (const Guard& guard : guards_) {
    PyObject* holder =
        guard.parent < 0 ? guard.holder : owned[first + guard.parent].ptr();
    py::object value = Read(guard, holder, arguments);
    if (!Passes(guard, value.ptr(), absl::MakeConstSpan(owned).subspan(first),
                frame)) {
      frame.Rewind(mark);
      owned.resize(first);
      return false;
    }
    owned.push_back(std::move(value));
  }
  return true;
}

}  // namespace matlower::python
