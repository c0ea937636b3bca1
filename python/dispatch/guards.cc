#include "python/dispatch/guards.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "pybind11/pybind11.h"
#include "python/bindings/gil.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/pack.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// `expected` is in C order.
bool HaveSameBytes(PyArrayObject* array, PyArrayObject* expected) {
  if (!PyArray_EquivArrTypes(array, expected) ||
      !PyArray_SAMESHAPE(array, expected)) {
    return false;
  }
  const py::object dense = StealOrThrow(SleepingAtExit([&] {
    return reinterpret_cast<PyObject*>(PyArray_GETCONTIGUOUS(array));
  }));
  return std::memcmp(PyArray_DATA(AsArray(dense.ptr())), PyArray_DATA(expected),
                     PyArray_NBYTES(expected)) == 0;
}

// Numbers compare by their bits: a NaN equals itself, and 0.0 is not -0.0.
ABSL_ATTRIBUTE_NOINLINE bool IsEqual(PyObject* value, PyObject* expected) {
  if (Py_TYPE(value) != Py_TYPE(expected)) return false;
  if (PyArray_Check(value)) {
    return HaveSameBytes(AsArray(value), AsArray(expected));
  }
  Operands pair;
  if (pair.AddInput(value, 0) && pair.AddInput(expected, 0)) {
    return std::memcmp(pair.data()[0], pair.data()[1], sizeof(int64_t)) == 0;
  }
  const int is_equal = SleepingAtExit(
      [&] { return PyObject_RichCompareBool(value, expected, Py_EQ); });
  if (is_equal < 0) throw py::error_already_set();
  return is_equal != 0;
}

absl::Span<PyObject* const> Members(PyObject* tuple) {
  return absl::MakeConstSpan(PySequence_Fast_ITEMS(tuple), Py_SIZE(tuple));
}

bool IsLikeFunction(PyObject* value, absl::Span<PyObject* const> expected) {
  if (!PyFunction_Check(value)) return false;
  const auto* function = reinterpret_cast<PyFunctionObject*>(value);
  const auto size = [](PyObject* part) {
    return part == nullptr ? 0 : PyObject_Size(part);
  };
  return function->func_code == expected[0] &&
         function->func_globals == expected[1] &&
         (size(function->func_defaults) != 0) == (expected[2] == Py_True) &&
         (size(function->func_kwdefaults) != 0) == (expected[3] == Py_True) &&
         size(function->func_dict) == PyLong_AsSsize_t(expected[4]);
}

ABSL_ATTRIBUTE_NOINLINE bool AddPacked(PyObject* list, PyObject* kinds,
                                       Operands& operands, Owned& owned) {
  const Packed packed = Pack(list, 0);
  if (!packed.array || Members(packed.kinds.ptr()) != Members(kinds)) {
    return false;
  }
  owned.push_back(packed.array);
  return operands.AddInput(packed.array.ptr(), kAllAxes);
}

PyObject* NewReference(PyObject* object) {
  Py_XINCREF(object);
  return object;
}

}  // namespace

Guards::Guards(py::handle records) {
  // By the type, or by the code, that the objects must have.
  absl::flat_hash_map<const void*, std::vector<int>> unique;
  for (const py::handle record : records) {
    Guard guard = {
        .fetch = static_cast<Fetch>(record.attr("fetch").cast<int>()),
        .check = static_cast<Check>(record.attr("check").cast<int>()),
        .parent = record.attr("parent").cast<int>(),
        .holder = record.attr("holder").ptr(),
        .key = record.attr("key").ptr(),
        .position = -1,
        .expected = record.attr("expected").ptr(),
        .rivals = {}};
    if (PyLong_CheckExact(guard.key)) {
      guard.position = PyNumber_AsSsize_t(guard.key, nullptr);
    }
    if (record.attr("is_unique").cast<bool>()) {
      const void* kind = guard.expected;
      if (guard.check == Check::kFunction) kind = Members(guard.expected)[0];
      if (guard.check == Check::kOperand) kind = &PyArray_Type;
      guard.rivals = unique[kind];
      unique[kind].push_back(static_cast<int>(guards_.size()));
    }
    guards_.push_back(std::move(guard));
  }
}

ABSL_ATTRIBUTE_NOINLINE PyObject* Guards::ReadThroughPython(const Guard& guard,
                                                            PyObject* holder) {
  return SleepingAtExit([&]() -> PyObject* {
    switch (guard.fetch) {
      case Fetch::kAttribute:
        return PyObject_GetAttr(holder, guard.key);
      case Fetch::kDictItem:
        return NewReference(PyDict_GetItemWithError(holder, guard.key));
      case Fetch::kItem:
        return PyObject_GetItem(holder, guard.key);
      case Fetch::kLength: {
        const Py_ssize_t length = PyObject_Size(holder);
        return length < 0 ? nullptr : PyLong_FromSsize_t(length);
      }
      case Fetch::kKeys:
        return PySequence_List(holder);
      default:
        return PyObject_CallObject(holder, guard.key);
    }
  });
}

// Gives a new reference, or null.
inline PyObject* Guards::Read(const Guard& guard, PyObject* holder,
                              absl::Span<PyObject* const> arguments) {
  switch (guard.fetch) {
    case Fetch::kArgument:
      return NewReference(arguments[guard.position]);
    case Fetch::kHolder:
      return NewReference(holder);
    case Fetch::kClosure:
      return NewReference(PyCell_GET(
          PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(holder), guard.position)));
    case Fetch::kDictItem:
      if (!PyUnicode_CheckExact(guard.key)) break;
      return NewReference(PyDict_GetItemWithError(holder, guard.key));
    case Fetch::kItem:
      if (!PyTuple_Check(holder) && !PyList_CheckExact(holder)) break;
      if (guard.position >= Py_SIZE(holder)) return nullptr;
      return NewReference(PySequence_Fast_ITEMS(holder)[guard.position]);
    case Fetch::kLength:
      if (!PyTuple_CheckExact(holder) && !PyList_CheckExact(holder)) break;
      return PyLong_FromSsize_t(Py_SIZE(holder));
    default:
      break;
  }
  return ReadThroughPython(guard, holder);
}

inline bool Guards::Passes(const Guard& guard, PyObject* value,
                           const Owned& fetched, Operands& operands,
                           Owned& owned) {
  if (value == nullptr) {
    // Tracing again reports an ordinary error, and Ctrl-C is not lost.
    if (PyErr_Occurred() != nullptr &&
        PyErr_ExceptionMatches(PyExc_Exception) == 0) {
      throw py::error_already_set();
    }
    PyErr_Clear();
    return guard.check == Check::kAbsent;
  }
  for (const int rival : guard.rivals) {
    if (fetched[rival].ptr() == value) return false;
  }
  switch (guard.check) {
    case Check::kSame:
      return value == guard.expected;
    case Check::kAlias:
      return value == fetched[PyLong_AsSize_t(guard.expected)].ptr();
    case Check::kType:
      return reinterpret_cast<PyObject*>(Py_TYPE(value)) == guard.expected;
    case Check::kEqual:
      return value == guard.expected || IsEqual(value, guard.expected);
    case Check::kOperand:
      return operands.AddInput(value, kAllAxes);
    case Check::kAbsent:
      return false;
    case Check::kFunction:
      return IsLikeFunction(value, Members(guard.expected));
    case Check::kPacked:
      return AddPacked(value, guard.expected, operands, owned);
  }
  return false;
}

bool Guards::Hold(absl::Span<PyObject* const> arguments, Operands& operands,
                  Owned& fetched, Owned& owned) const {
  fetched.reserve(guards_.size());
  for (const Guard& guard : guards_) {
    PyObject* holder =
        guard.parent < 0 ? guard.holder : fetched[guard.parent].ptr();
    fetched.push_back(Steal(Read(guard, holder, arguments)));
    if (!Passes(guard, fetched.back().ptr(), fetched, operands, owned)) {
      return false;
    }
  }
  return true;
}

}  // namespace matlower::python
