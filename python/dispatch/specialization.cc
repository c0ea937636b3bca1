#include "python/dispatch/specialization.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/dispatch/frame.h"
#include "python/dispatch/guards.h"
#include "python/dispatch/numpy_api.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

using Shape = absl::Span<const int64_t>;
using ShapeBuffer = FixedList<int64_t, NPY_MAXDIMS + kMaxCoreRank>;

// Less work than this is not worth letting go of the GIL, which another thread
// could then keep for milliseconds.
constexpr double kBriefNanoseconds = 2000;
// Less work than this has no use for threads, and ends before Ctrl-C matters.
constexpr double kUnsharedNanoseconds = 200'000;
// NumPy takes longer to make and free a result up to this size than it is
// worth.
constexpr int64_t kRecycledBytes = 8192;
// An in-place result up to this size waits on the stack until the kernel ends.
constexpr int64_t kScratchBytes = 4096;

std::string ToString(Shape shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "),
                      shape.size() == 1 ? ",)" : ")");
}

Shape ShapeOf(const BatchOperand& operand) {
  return absl::MakeConstSpan(operand.shape,
                             operand.batch_rank + operand.core_rank);
}

Shape BatchOf(const BatchOperand& operand) {
  return ShapeOf(operand).first(operand.batch_rank);
}

[[noreturn]] void RaiseBatchMismatch(absl::Span<const BatchOperand> operands) {
  std::string shapes;
  for (const BatchOperand& operand : operands) {
    if (operand.batch_rank == 0) continue;
    absl::StrAppend(&shapes, shapes.empty() ? "" : " and ",
                    ToString(BatchOf(operand)), " of ",
                    ToString(ShapeOf(operand)));
  }
  Raise("ShapeError",
        absl::StrCat("the stacks do not broadcast together: ", shapes));
}

void BroadcastBatches(absl::Span<const BatchOperand> operands,
                      ShapeBuffer& batch) {
  for (const BatchOperand& operand : operands) {
    while (batch.size() < operand.batch_rank) batch.Add(1);
  }
  for (const BatchOperand& operand : operands) {
    for (int axis = 0; axis < operand.batch_rank; ++axis) {
      int64_t& extent = batch[batch.size() - operand.batch_rank + axis];
      const int64_t own = operand.shape[axis];
      if (own == 1) continue;
      if (extent != 1 && extent != own) RaiseBatchMismatch(operands);
      extent = own;
    }
  }
}

void Join(Shape batch, Shape core, ShapeBuffer& shape) {
  for (const int64_t extent : batch) shape.Add(extent);
  for (const int64_t extent : core) shape.Add(extent);
}

// The bytes from an operand's lowest element to the end of its highest.
inline std::pair<const char*, const char*> Bounds(const BatchOperand& operand) {
  const char* low = operand.data;
  const char* high = operand.data + operand.element_size;
  for (int axis = 0; axis < operand.batch_rank + operand.core_rank; ++axis) {
    if (operand.shape[axis] == 0) return {nullptr, nullptr};
    const int64_t reach = (operand.shape[axis] - 1) * operand.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

bool IsSameView(const BatchOperand& a, const BatchOperand& b) {
  return a.data == b.data && a.element_size == b.element_size &&
         a.batch_rank == b.batch_rank && AreEqual(ShapeOf(a), ShapeOf(b)) &&
         std::equal(a.strides, a.strides + ShapeOf(a).size(), b.strides);
}

enum class Overlap : uint8_t { kNone, kItemByItem, kAnyhow };

// How the last operand lies among the others.
Overlap OverlapOfLast(absl::Span<const BatchOperand> operands) {
  const BatchOperand& result = operands.back();
  const auto [low, high] = Bounds(result);
  Overlap overlap = Overlap::kNone;
  for (const BatchOperand& other : operands.first(operands.size() - 1)) {
    const auto [other_low, other_high] = Bounds(other);
    if (high <= other_low || other_high <= low) continue;
    if (result.batch_rank != 0 && !IsSameView(result, other)) {
      return Overlap::kAnyhow;
    }
    overlap = Overlap::kItemByItem;
  }
  return overlap;
}

py::object StealOrThrow(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

// As in NumPy, a result with no axes is a scalar.
inline py::object Finish(py::object array) {
  if (PyArray_NDIM(AsArray(array.ptr())) != 0) return array;
  return StealOrThrow(PyArray_Return(AsArray(array.release().ptr())));
}

}  // namespace

Specialization::Specialization(py::object record, Shape form)
    : record_(std::move(record)),
      form_(form.begin(), form.end()),
      guards_(record_.attr("guards")),
      kernel_(reinterpret_cast<BatchKernel::Function>(
                  PyLong_AsVoidPtr(record_.attr("address").ptr())),
              record_.attr("executable").attr("stack_bytes").cast<size_t>(),
              record_.attr("executable").attr("allocates").cast<bool>()),
      nanoseconds_(record_.attr("nanoseconds").cast<double>()),
      returns_tuple_(record_.attr("returns_tuple").cast<bool>()),
      rebuild_(record_.attr("rebuild").ptr()) {
  for (const py::handle item : record_.attr("results")) {
    auto* type = reinterpret_cast<PyArray_Descr*>(item.attr("dtype").ptr());
    Result result = {.type = type,
                     .shape = {},
                     .bytes = PyDataType_ELSIZE(type),
                     .recent = {}};
    for (const py::handle extent : item.attr("shape")) {
      result.shape.push_back(extent.cast<int64_t>());
      result.bytes *= result.shape.back();
    }
    results_.push_back(std::move(result));
  }
}

py::object Specialization::Allocate(const Result& result, Shape batch) {
  ShapeBuffer shape;
  Join(batch, result.shape, shape);
  Py_INCREF(result.type);
  return StealOrThrow(PyArray_NewFromDescr(&PyArray_Type, result.type,
                                           shape.size(), shape.span().data(),
                                           nullptr, nullptr, 0, nullptr));
}

// Uses an earlier result again once nothing else refers to it, as CPython's zip
// does with its tuples. Its last owner may have changed its shape or flags.
py::object Specialization::Recycle(const Result& result) {
  for (const py::object& candidate : result.recent) {
    if (!candidate || Py_REFCNT(candidate.ptr()) != 1) continue;
    const auto* fields =
        reinterpret_cast<PyArrayObject_fields*>(candidate.ptr());
    constexpr int kFresh = NPY_ARRAY_CARRAY | NPY_ARRAY_OWNDATA;
    if ((fields->flags & ~NPY_ARRAY_F_CONTIGUOUS) == kFresh &&
        fields->descr == result.type && fields->weakreflist == nullptr &&
        AreEqual(absl::MakeConstSpan(fields->dimensions, fields->nd),
                 result.shape)) {
      return candidate;
    }
  }
  py::object array = Allocate(result, {});
  // Dropped last: a weak reference's callback can call this function again.
  const py::object oldest =
      std::exchange(result.recent[1], std::exchange(result.recent[0], array));
  return array;
}

py::object Specialization::Run(Frame& frame, PyObject* out,
                               int max_threads) const {
  ShapeBuffer batch;
  if (frame.is_batched()) BroadcastBatches(frame.operands(), batch);
  if (out != nullptr) return RunInto(frame, out, batch.span(), max_threads);
  const auto add_result = [&](const Result& result) {
    py::object array = batch.size() == 0 && result.bytes <= kRecycledBytes
                           ? Recycle(result)
                           : Allocate(result, batch.span());
    frame.AddResult(AsArray(array.ptr()),
                    static_cast<int>(result.shape.size()));
    return array;
  };
  if (!returns_tuple_) {
    py::object array = add_result(results_[0]);
    ExecuteFresh(frame, batch.span(), max_threads);
    return Finish(std::move(array));
  }
  Owned arrays;
  for (const Result& result : results_) arrays.push_back(add_result(result));
  ExecuteFresh(frame, batch.span(), max_threads);
  py::tuple tuple(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i,
                     Finish(std::move(arrays[i])).release().ptr());
  }
  if (rebuild_ == Py_None) return std::move(tuple);
  return py::handle(rebuild_)(tuple);
}

PyArrayObject* Specialization::CheckOut(PyObject* out, const Result& result,
                                        Shape batch) {
  if (!PyArray_Check(out)) {
    Raise("InvalidTypeError",
          absl::StrCat("out= takes NumPy arrays, not ", Py_TYPE(out)->tp_name));
  }
  PyArrayObject* array = AsArray(out);
  if (!PyArray_ISWRITEABLE(array)) {
    Raise("InvalidValueError", "the out= array is read-only");
  }
  ShapeBuffer wanted;
  Join(batch, result.shape, wanted);
  const Shape shape =
      absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array));
  if (!AreEqual(shape, wanted.span())) {
    Raise("ShapeError",
          absl::StrCat("the out= array has shape ", ToString(shape),
                       ", but the result has ", ToString(wanted.span())));
  }
  PyArray_Descr* type = PyArray_DESCR(array);
  if (type != result.type &&
      PyArray_CanCastTypeTo(result.type, type, NPY_SAME_KIND_CASTING) == 0) {
    Raise("InvalidTypeError",
          absl::StrCat("cannot cast the result from ",
                       result.type->typeobj->tp_name, " to the out= array's ",
                       type->typeobj->tp_name));
  }
  return array;
}

py::object Specialization::RunInto(Frame& frame, PyObject* out, Shape batch,
                                   int max_threads) const {
  const bool is_tuple = PyTuple_Check(out);
  const int count = is_tuple ? static_cast<int>(PyTuple_GET_SIZE(out)) : 1;
  if (count != result_count()) {
    Raise("InvalidValueError",
          absl::StrCat("out= needs a tuple with an array for each of the ",
                       result_count(), " results, but has ", count));
  }
  Owned detours;  // Pairs: an out= array, and the new one that stands in.
  for (int i = 0; i < count; ++i) {
    const Result& result = results_[i];
    const int core_rank = static_cast<int>(result.shape.size());
    PyObject* target = is_tuple ? PyTuple_GET_ITEM(out, i) : out;
    PyArrayObject* array = CheckOut(target, result, batch);
    const Frame::Mark mark = frame.mark();
    BatchOperand& operand = frame.AddResult(array, core_rank);
    const Overlap overlap = OverlapOfLast(frame.operands());
    operand.is_in_place = overlap == Overlap::kItemByItem;
    if (overlap == Overlap::kAnyhow ||
        (PyArray_DESCR(array) != result.type &&
         PyArray_EquivTypes(PyArray_DESCR(array), result.type) == 0)) {
      frame.Rewind(mark);
      detours.push_back(py::reinterpret_borrow<py::object>(target));
      detours.push_back(Allocate(result, batch));
      frame.AddResult(AsArray(detours.back().ptr()), core_rank);
    }
  }
  Execute(frame, batch, max_threads);
  for (size_t i = 0; i < detours.size(); i += 2) {
    if (PyArray_CopyInto(AsArray(detours[i].ptr()),
                         AsArray(detours[i + 1].ptr())) < 0) {
      throw py::error_already_set();
    }
  }
  if (!returns_tuple_) {
    return py::reinterpret_borrow<py::object>(
        is_tuple ? PyTuple_GET_ITEM(out, 0) : out);
  }
  py::tuple tuple = is_tuple ? py::reinterpret_borrow<py::tuple>(out)
                             : py::tuple(py::make_tuple(py::handle(out)));
  if (rebuild_ == Py_None) return std::move(tuple);
  return py::handle(rebuild_)(tuple);
}

// The commonest call takes the fewest steps: one small item, into new results.
inline void Specialization::ExecuteFresh(Frame& frame, Shape batch,
                                         int max_threads) const {
  if (!batch.empty() || !frame.is_direct() ||
      nanoseconds_ > kBriefNanoseconds) {
    Execute(frame, batch, max_threads);
  } else if (const int32_t check = kernel_(frame.data(), 1); check != 0) {
    RaiseCheck(check);
  }
}

// Calls the kernel itself, once, wherever that is all there is to do.
void Specialization::Execute(Frame& frame, Shape batch, int max_threads) const {
  const absl::Span<const BatchOperand> operands = frame.operands();
  bool is_direct = frame.is_direct();
  int64_t count = 1;
  if (!batch.empty()) {
    for (const int64_t extent : batch) count *= extent;
    for (const BatchOperand& operand : operands) {
      is_direct &= operand.batch_rank == 0 ||
                   (!operand.is_transposed && !operand.is_in_place &&
                    AreEqual(BatchOf(operand), batch));
    }
  }
  alignas(64) std::array<char, kScratchBytes> scratch;
  const size_t first_result = operands.size() - results_.size();
  int64_t used = 0;
  for (size_t i = first_result; is_direct && i < operands.size(); ++i) {
    if (!operands[i].is_in_place) continue;
    frame.data()[i] = scratch.data() + used;
    used += (results_[i - first_result].bytes + 63) & -64;
    is_direct = used < kScratchBytes;
  }
  const double nanoseconds = nanoseconds_ * static_cast<double>(count);
  if (!is_direct || count == 0 || nanoseconds > kUnsharedNanoseconds) {
    ExecuteStrided(operands, batch, max_threads);
    return;
  }
  PyThreadState* state =
      nanoseconds > kBriefNanoseconds ? PyEval_SaveThread() : nullptr;
  const int32_t check = kernel_(frame.data(), count);
  if (state != nullptr) PyEval_RestoreThread(state);
  if (check != 0) RaiseCheck(check);
  for (size_t i = first_result; used != 0 && i < operands.size(); ++i) {
    if (operands[i].is_in_place) {
      std::memcpy(operands[i].data, frame.data()[i],
                  results_[i - first_result].bytes);
    }
  }
}

void Specialization::ExecuteStrided(absl::Span<const BatchOperand> operands,
                                    Shape batch, int max_threads) const {
  double nanoseconds = nanoseconds_;
  for (const int64_t extent : batch) nanoseconds *= static_cast<double>(extent);
  PyThreadState* state =
      nanoseconds > kBriefNanoseconds ? PyEval_SaveThread() : nullptr;
  const absl::StatusOr<int32_t> check = RunBatch(
      kernel_, operands, batch,
      {.nanoseconds_per_item = nanoseconds_, .max_threads = max_threads}, [&] {
        if (state == nullptr) return false;
        PyEval_RestoreThread(state);
        const bool has_raised = PyErr_CheckSignals() != 0;
        state = PyEval_SaveThread();
        return has_raised;
      });
  if (state != nullptr) PyEval_RestoreThread(state);
  if (absl::IsCancelled(check.status())) throw py::error_already_set();
  if (!check.ok()) throw std::bad_alloc();
  if (*check != 0) RaiseCheck(*check);
}

void Specialization::RaiseCheck(int32_t check) const {
  if (check == BatchKernel::kNoMemory) {
    Raise("OutOfMemoryError", "no memory for the kernel's temporaries");
  }
  if (check == BatchKernel::kFault) {
    Raise("RunError", "the kernel was stopped by a fault");
  }
  record_.attr("raise_check")(check);
  Raise("RunError", "the kernel failed a check");
}

}  // namespace matlower::python
