#include "python/dispatch/pack.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "pybind11/pybind11.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

struct Level {
  PyTypeObject* type;
  Py_ssize_t length;
};

// Whether every list has its level's type and length, and `visit` accepts every
// leaf. Nothing here runs Python code, so the lists cannot change meanwhile.
template <typename Visit>
bool AllLeaves(PyObject* list, absl::Span<const Level> levels, Visit& visit) {
  if (Py_TYPE(list) != levels[0].type || Py_SIZE(list) != levels[0].length) {
    return false;
  }
  for (PyObject* member :
       absl::MakeSpan(PySequence_Fast_ITEMS(list), levels[0].length)) {
    if (!(levels.size() == 1 ? visit(member)
                             : AllLeaves(member, levels.subspan(1), visit))) {
      return false;
    }
  }
  return true;
}

// NumPy's number for the type of a leaf's elements, or NPY_NOTYPE.
int ElementType(PyObject* leaf) {
  if (PyFloat_CheckExact(leaf)) return NPY_DOUBLE;
  if (PyLong_CheckExact(leaf)) return NPY_INT64;
  if (PyBool_Check(leaf)) return NPY_BOOL;
  if (!PyArray_CheckExact(leaf)) return ScalarType(leaf);
  PyArrayObject* array = AsArray(leaf);
  return IsSupported(PyArray_DESCR(array)) && PyArray_NDIM(array) != 0
             ? PyArray_TYPE(array)
             : NPY_NOTYPE;
}

// Writes leaves that are like the first, one after another.
class Filler {
 public:
  Filler(PyObject* first, PyArrayObject* array)
      : first_(first),
        next_(PyArray_BYTES(array)),
        element_size_(PyArray_ITEMSIZE(array)),
        type_(PyArray_TYPE(array)) {}

  bool operator()(PyObject* leaf) {
    if (PyFloat_CheckExact(leaf)) return Put(PyFloat_AS_DOUBLE(leaf));
    if (PyLong_CheckExact(leaf)) {
      int overflow = 0;
      const int64_t value = PyLong_AsLongLongAndOverflow(leaf, &overflow);
      return overflow == 0 &&
             (type_ == NPY_DOUBLE ? Put(static_cast<double>(value))
                                  : Put(value));
    }
    if (PyBool_Check(leaf)) return Put(leaf == Py_True);
    if (!PyArray_CheckExact(leaf)) {
      CopyScalar(leaf, type_, next_);
      next_ += element_size_;
      return true;
    }
    PyArrayObject* array = AsArray(leaf);
    return PyArray_IS_C_CONTIGUOUS(array) &&
           PyArray_EquivArrTypes(array, AsArray(first_)) &&
           PyArray_SAMESHAPE(array, AsArray(first_)) &&
           Put(PyArray_DATA(array), PyArray_NBYTES(array));
  }

 private:
  template <typename T>
  bool Put(T value) {
    return Put(&value, sizeof(value));
  }

  bool Put(const void* data, size_t bytes) {
    std::memcpy(next_, data, bytes);
    next_ += bytes;
    return true;
  }

  PyObject* first_;
  char* next_;
  int64_t element_size_;
  int type_;
};

bool IsIntOrFloat(PyObject* leaf) {
  return PyFloat_CheckExact(leaf) || PyLong_CheckExact(leaf);
}

}  // namespace

Packed Pack(PyObject* list, int64_t few) {
  absl::InlinedVector<Level, kMaxCoreRank> levels;
  absl::InlinedVector<int64_t, kMaxCoreRank> shape;
  PyObject* first = list;
  double leaves = 1;
  while (PyList_CheckExact(first) || PyTuple_CheckExact(first)) {
    if (Py_SIZE(first) == 0 || levels.size() == kMaxCoreRank) return {};
    levels.push_back({.type = Py_TYPE(first), .length = Py_SIZE(first)});
    shape.push_back(Py_SIZE(first));
    leaves *= static_cast<double>(shape.back());
    first = PySequence_Fast_ITEMS(first)[0];
  }
  const int type = ElementType(first);
  if (levels.empty() || leaves <= static_cast<double>(few) ||
      type == NPY_NOTYPE) {
    return {};
  }
  if (PyArray_CheckExact(first)) {
    const int64_t* extents = PyArray_DIMS(AsArray(first));
    shape.insert(shape.end(), extents, extents + PyArray_NDIM(AsArray(first)));
  }
  bool is_mixed = false;
  const auto is_alike = [&](PyObject* leaf) {
    if (Py_TYPE(leaf) == Py_TYPE(first)) return true;
    is_mixed = true;
    return IsIntOrFloat(leaf) && IsIntOrFloat(first);
  };
  if (shape.size() > kMaxCoreRank || !AllLeaves(list, levels, is_alike)) {
    return {};
  }
  py::object array = StealOrThrow(
      PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(),
                        is_mixed ? NPY_DOUBLE : type));
  Filler fill(first, AsArray(array.ptr()));
  if (!AllLeaves(list, levels, fill)) return {};
  const py::object leaf_kind =
      is_mixed ? py::object(py::none()) : py::type::of(first);
  py::tuple kinds(levels.size() + 1);
  for (size_t i = 0; i < levels.size(); ++i) {
    kinds[i] = py::handle(reinterpret_cast<PyObject*>(levels[i].type));
  }
  kinds[levels.size()] = leaf_kind;
  return {.array = std::move(array), .kinds = std::move(kinds)};
}

}  // namespace matlower::python
