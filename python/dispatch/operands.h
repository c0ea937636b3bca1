// The operands of one call, read from Python's arrays and numbers. Everything
// here is on the path of every call, and so is inline.

#ifndef MATLOWER_PYTHON_DISPATCH_OPERANDS_H_
#define MATLOWER_PYTHON_DISPATCH_OPERANDS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/base/attributes.h"
#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "python/dispatch/numpy_api.h"

namespace matlower::python {

// Arguments, captured values, lengths and results together.
inline constexpr int kMaxOperands = 128;
// Core ranks that are not a number of axes.
inline constexpr int kUpToTwoAxes = -1;
inline constexpr int kAllAxes = NPY_MAXDIMS;
// The most axes that one item can have.
inline constexpr int kMaxCoreRank = 6;
// A first axis that is shorter than this is never a run-time length.
inline constexpr int kMinLength = 9;

// A vector in fixed storage that costs nothing to make. Callers bound its size.
template <typename T, int kCapacity>
class FixedList {
 public:
  FixedList() {}  // NOLINT(modernize-use-equals-default): leaves items_ unset.

  T& Add() { return items_[size_++]; }
  void Add(T item) { items_[size_++] = item; }
  void Truncate(int size) { size_ = size; }
  int size() const { return size_; }
  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  absl::Span<const T> span() const {
    return absl::MakeConstSpan(items_.data(), size_);
  }

 private:
  int size_ = 0;
  std::array<T, kCapacity> items_;
};

inline bool AreEqual(absl::Span<const int64_t> a, absl::Span<const int64_t> b) {
  if (a.size() != b.size()) return false;
  // A handful of words: quicker than a call of memcmp.
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

inline bool IsSupported(const PyArray_Descr* type) {
  if (!PyArray_ISNBO(type->byteorder)) return false;
  return type->type_num <= NPY_DOUBLE || type->type_num == NPY_HALF ||
         std::string_view(type->typeobj->tp_name).ends_with("bfloat16");
}

// The type of one of NumPy's own scalars that fits 64 bits, or NPY_NOTYPE.
inline int ScalarType(PyObject* object) {
  if (!PyArray_IsScalar(object, Generic)) return NPY_NOTYPE;
  PyArray_Descr* type = PyArray_DescrFromScalar(object);
  const bool fits = IsSupported(type) && type->typeobj == Py_TYPE(object);
  const int number = type->type_num;
  Py_DECREF(type);
  return fits ? number : NPY_NOTYPE;
}

// Writes the bytes of a scalar that has this `ScalarType`.
inline void CopyScalar(PyObject* scalar, int type, void* to) {
  if (!PyTypeNum_ISUSERDEF(type)) return PyArray_ScalarAsCtype(scalar, to);
  // For a type such as bfloat16, that function would write a pointer.
  PyArray_Descr* descriptor = PyArray_DescrFromType(type);
  PyArray_Pack(descriptor, to, scalar);
  Py_DECREF(descriptor);
}

inline absl::Span<const int64_t> ShapeOf(const BatchOperand& operand) {
  return absl::MakeConstSpan(operand.shape,
                             operand.batch_rank + operand.core_rank);
}

inline absl::Span<const int64_t> BatchOf(const BatchOperand& operand) {
  return ShapeOf(operand).first(operand.batch_rank);
}

// The extent of an item's first axis.
inline int64_t LengthOf(const BatchOperand& operand) {
  return operand.shape[operand.batch_rank];
}

class Operands {
 public:
  Operands() {
  }  // NOLINT(modernize-use-equals-default): leaves the arrays unset.

  // Adds `object` as an input if a kernel can take it as it is. The caller
  // keeps it alive.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool AddInput(PyObject* object, int core_rank) {
    if (!PyArray_CheckExact(object)) return AddNumber(object);
    PyArrayObject* array = AsArray(object);
    const int rank = PyArray_NDIM(array);
    core_rank = std::min(rank, core_rank == kUpToTwoAxes ? 2 : core_rank);
    if (!IsSupported(PyArray_DESCR(array)) || core_rank > kMaxCoreRank) {
      return false;
    }
    BatchOperand& operand = AddArray(array, core_rank);
    const int64_t* shape = operand.shape + operand.batch_rank;
    if (!PyArray_ISCARRAY_RO(array)) {
      const int64_t* strides = operand.strides + operand.batch_rank;
      operand.is_transposed = core_rank == 2 && shape[0] > 1 && shape[1] > 1 &&
                              strides[0] == operand.element_size &&
                              strides[1] != operand.element_size;
      is_direct_ &= operand.is_transposed && PyArray_ISFARRAY_RO(array);
    }
    is_batched_ |= operand.batch_rank > 0;
    AddForm(PyArray_TYPE(array), core_rank, operand.is_transposed,
            operand.batch_rank > 0);
    first_extents_[operands_.size() - 1] = static_cast<int16_t>(form_.size());
    for (int axis = 0; axis < core_rank; ++axis) form_.Add(shape[axis]);
    return true;
  }

  // Marks the place of an argument that is no operand.
  void AddStatic(PyObject* object) {
    if (PyBool_Check(object))
      return AddForm(object == Py_True ? kTrue : kFalse);
    AddForm(kStatic);
  }

  // Adds something else that a kernel is compiled for.
  void AddFact(int64_t fact) { form_.Add(fact); }

  void AddLength(int64_t length) { AddBits(nullptr) = length; }

  // Makes the kernel get an input in C order, however it lies.
  void Untranspose(int i) {
    operands_[i].is_transposed = false;
    is_direct_ = false;
  }

  BatchOperand& AddResult(PyArrayObject* array, int core_rank) {
    BatchOperand& operand = AddArray(array, core_rank);
    operand.is_result = true;
    is_direct_ &= PyArray_ISCARRAY_RO(array);
    return operand;
  }

  // What a kernel is compiled for: the inputs' types, core shapes and layouts.
  absl::Span<const int64_t> form() const { return form_.span(); }
  absl::Span<const BatchOperand> operands() const { return operands_.span(); }
  BatchOperand& operator[](int i) { return operands_[i]; }
  // The array or the number that an operand was read from.
  PyObject* object(int i) const { return objects_[i]; }
  char** data() { return data_.data(); }
  // Where in the form an input has the length of its items' first axis.
  int FirstExtentInForm(int i) const { return first_extents_[i]; }
  // Whether every operand is dense, aligned and in the kernel's order.
  bool is_direct() const { return is_direct_; }
  bool is_batched() const { return is_batched_; }

  void Clear() {
    Rewind({.operands = 0, .form = 0, .is_direct = true});
    is_batched_ = false;
  }

  struct Mark {
    int operands;
    int form;
    bool is_direct;
  };
  Mark mark() const { return {operands_.size(), form_.size(), is_direct_}; }
  void Rewind(Mark mark) {
    operands_.Truncate(mark.operands);
    form_.Truncate(mark.form);
    is_direct_ = mark.is_direct;
  }

 private:
  // Stand where NumPy's type numbers do. Python's numbers promote differently.
  enum Kind : uint16_t { kFloat = 0xFFF0, kInt, kFalse, kTrue, kStatic };
  // Stands where the core rank does, since a scalar is no array without axes.
  static constexpr int kScalar = kMaxCoreRank + 1;

  void AddForm(int64_t type, int64_t core_rank = 0, bool is_transposed = false,
               bool is_batched = false) {
    form_.Add((type << 8) | (core_rank << 2) | (is_transposed ? 2 : 0) |
              (is_batched ? 1 : 0));
  }

  BatchOperand& AddArray(PyArrayObject* array, int core_rank) {
    objects_[operands_.size()] = reinterpret_cast<PyObject*>(array);
    data_[operands_.size()] = PyArray_BYTES(array);
    return operands_.Add() = {
               .data = PyArray_BYTES(array),
               .shape = PyArray_DIMS(array),
               .strides = PyArray_STRIDES(array),
               .batch_rank = PyArray_NDIM(array) - core_rank,
               .core_rank = core_rank,
               .element_size = static_cast<int>(PyArray_ITEMSIZE(array)),
               .is_transposed = false,
               .is_result = false,
               .is_written = false,
               .is_deferred = false};
  }

  int64_t& AddBits(PyObject* object) {
    int64_t& bits = numbers_[operands_.size()];
    objects_[operands_.size()] = object;
    data_[operands_.size()] = reinterpret_cast<char*>(&bits);
    operands_.Add({.data = reinterpret_cast<char*>(&bits),
                   .shape = nullptr,
                   .strides = nullptr,
                   .batch_rank = 0,
                   .core_rank = 0,
                   .element_size = sizeof(bits),
                   .is_transposed = false,
                   .is_result = false,
                   .is_written = false,
                   .is_deferred = false});
    return bits;
  }

  bool AddNumber(PyObject* object) {
    int64_t bits = 0;
    if (PyFloat_CheckExact(object)) {
      bits = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(object));
      AddForm(kFloat);
    } else if (PyLong_CheckExact(object)) {
      int overflow = 0;
      bits = PyLong_AsLongLongAndOverflow(object, &overflow);
      if (overflow != 0) return false;
      AddForm(kInt);
    } else if (const int type = ScalarType(object); type != NPY_NOTYPE) {
      CopyScalar(object, type, &bits);
      AddForm(type, kScalar);
    } else {
      return false;
    }
    AddBits(object) = bits;
    return true;
  }

  bool is_direct_ = true;
  bool is_batched_ = false;
  // With one more, for the statuses of a stack's items.
  std::array<char*, kMaxOperands + 1> data_;
  std::array<PyObject*, kMaxOperands> objects_;
  std::array<int64_t, kMaxOperands> numbers_;
  std::array<int16_t, kMaxOperands> first_extents_;
  FixedList<BatchOperand, kMaxOperands> operands_;
  FixedList<int64_t, (kMaxOperands + 1) * (kMaxCoreRank + 1)> form_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_OPERANDS_H_
