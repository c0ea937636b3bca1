#include "python/dispatch/runner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "cc/runtime/interrupt.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/bindings/gil.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/overlap.h"
#include "python/dispatch/parameters.h"
#include "python/dispatch/results.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// Less work than this is not worth letting go of the GIL, which another thread
// could then keep for milliseconds.
constexpr double kBriefNanoseconds = 2000;
// Less work than this has no use for threads.
constexpr double kUnsharedNanoseconds = 200'000;
constexpr std::chrono::milliseconds kSignalInterval{50};
// Deferred results, or statuses, up to this size lie on the call stack.
constexpr int64_t kScratchBytes = 4096;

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

int64_t Count(Shape shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

// Does `work` with Python's signal handlers able to stop it. Other threads run
// from the start if it is long, and otherwise from its first poll.
template <typename Work>
void Interruptibly(double nanoseconds, Work work) {
  std::optional<ReleasedGil> released;
  if (nanoseconds > kBriefNanoseconds) released.emplace();
  std::optional<std::chrono::steady_clock::time_point> latest;
  const auto should_stop = [&] {
    if (!released) released.emplace();
    const auto now = std::chrono::steady_clock::now();
    if (!latest) latest = now;
    if (now - *latest < kSignalInterval) return false;
    latest = now;
    return released->Briefly([] { return PyErr_CheckSignals(); }) != 0;
  };
  const InterruptScope scope(should_stop);
  work();
  released.reset();
  if (scope.has_stopped()) throw py::error_already_set();
}

void CopyInto(PyObject* to, PyObject* from, PyObject* where) {
  if (where != nullptr) {
    CallMethod(py::module_::import("numpy"), "copyto", py::handle(to),
               py::handle(from), "same_kind", py::handle(where));
  } else if (SleepingAtExit([&] {
               return PyArray_CopyInto(AsArray(to), AsArray(from));
             }) < 0) {
    throw py::error_already_set();
  }
}

}  // namespace

// The state of a call that takes the long way.
class Runner::Invocation {
 public:
  Invocation(const Runner& runner, Call& call)
      : runner_(runner),
        call_(call),
        operands_(call.operands),
        nanoseconds_(runner.nanoseconds_) {}

  py::object Run(int max_threads) {
    if (operands_.is_batched()) BroadcastBatches(operands_.operands(), batch_);
    if (!runner_.written_.empty()) runner_.CheckWrites(call_, batch_.span());
    for (const int i : runner_.untransposed_) operands_.Untranspose(i);
    for (const int i : runner_.lengths_) {
      operands_.AddLength(LengthOf(operands_[i]));
    }
    if (runner_.sizes_ != nullptr) {
      runner_.sizes_(operands_.data(), sizes_.data());
      nanoseconds_ = std::max(std::bit_cast<double>(sizes_[0]), 1.0);
    }
    AddResults();
    Execute(max_threads);
    if (outcome_.check != 0 && outcome_.failed_items.empty()) {
      runner_.RaiseFailure(outcome_.check);
    }
    if (!outcome_.failed_items.empty()) RaiseForItems();
    if (hands_over_) TakeHandedOver();
    if (call_.out != nullptr) Deliver(nullptr);
    return runner_.outline_.Fill(arrays_, call_.out != nullptr);
  }

 private:
  // The caller's array for each result, in order, and null for a hidden one.
  void ReadOut() {
    PyObject* out = call_.out;
    const bool is_tuple = PyTuple_Check(out);
    const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(out) : 1;
    if (count != runner_.out_count_) {
      Raise("InvalidValueError",
            absl::StrCat("out= needs a tuple with an array for each of the ",
                         runner_.out_count_, " results, but has ", count));
    }
    PyObject* const* next = is_tuple ? PySequence_Fast_ITEMS(out) : &out;
    for (const Result& result : runner_.results_) {
      targets_.Add(result.is_hidden() ? nullptr : *next++);
    }
  }

  PyObject* Target(size_t i) const {
    return call_.out == nullptr ? nullptr : targets_[static_cast<int>(i)];
  }

  void AddResults() {
    if (call_.out != nullptr) ReadOut();
    const int64_t* rows = &sizes_[1];
    const int batch_rank = batch_.size();
    for (const Result& result : runner_.results_) {
      PyObject* target = Target(arrays_.size());
      if (result.is_handed_over()) {
        hands_over_ = true;
        const int64_t words = 2;  // The block, and its rows.
        arrays_.push_back(StealOrThrow(PyArray_ZEROS(1, &words, NPY_INT64, 0)));
        operands_.AddResult(AsArray(arrays_.back().ptr()), 1);
        continue;
      }
      if (result.has_rows()) batch_.Add(std::max<int64_t>(*rows++, 0));
      if (target != nullptr && AddInPlace(result, target)) {
        arrays_.push_back(Borrow(target));
      } else {
        arrays_.push_back(result.Make(batch_.span()));
        operands_.AddResult(AsArray(arrays_.back().ptr()), result.core_rank());
      }
      batch_.Truncate(batch_rank);
    }
  }

  // Returns false if the kernel cannot write to the caller's array itself.
  bool AddInPlace(const Result& result, PyObject* target) {
    PyArrayObject* array = result.Check(target, batch_.span());
    const Operands::Mark mark = operands_.mark();
    BatchOperand& operand = operands_.AddResult(array, result.core_rank());
    const Overlap overlap = OverlapOfLast(operands_.operands());
    operand.is_deferred = overlap == Overlap::kItemByItem || runner_.can_fail_;
    if (overlap != Overlap::kAnyhow &&
        (PyArray_DESCR(array) == result.type() ||
         PyArray_EquivTypes(PyArray_DESCR(array), result.type()) != 0)) {
      return true;
    }
    operands_.Rewind(mark);
    return false;
  }

  // Calls the kernel itself, once, wherever that is all there is to do.
  void Execute(int max_threads) {
    const int64_t count = Count(batch_.span());
    const double nanoseconds = nanoseconds_ * static_cast<double>(count);
    if (count == 0) return;
    if ((count > 1 && nanoseconds > kUnsharedNanoseconds) ||
        !PlaceDirectly(count)) {
      Interruptibly(nanoseconds, [&] {
        outcome_ =
            RunBatch(runner_.kernel_, operands_.operands(), batch_.span(),
                     {.nanoseconds_per_item = nanoseconds_,
                      .max_threads = max_threads,
                      .has_statuses = runner_.has_statuses_,
                      .polls = runner_.polls_});
      });
      return;
    }
    const auto call = [&] {
      outcome_.check = runner_.kernel_(operands_.data(), count);
    };
    if (nanoseconds > kBriefNanoseconds || runner_.polls_) {
      Interruptibly(nanoseconds, call);
    } else {
      call();
    }
    if (outcome_.check != 0) return;
    if (runner_.has_statuses_) {
      outcome_.AddStatuses(
          0,
          absl::MakeSpan(reinterpret_cast<int32_t*>(scratch_.data()), count));
    }
    for (int i = runner_.input_count_; i < operand_count(); ++i) {
      if (operands_[i].is_deferred) {
        std::memcpy(operands_[i].data, operands_.data()[i],
                    Bytes(operands_[i]));
      }
    }
  }

  int operand_count() const {
    return static_cast<int>(operands_.operands().size());
  }

  static int64_t Bytes(const BatchOperand& operand) {
    return Count(ShapeOf(operand)) * operand.element_size;
  }

  // Returns whether the kernel can take the operands as they lie, and if so
  // gives it room for deferred results or for statuses.
  bool PlaceDirectly(int64_t count) {
    if (!operands_.is_direct()) return false;
    if (batch_.size() != 0) {
      operands_.data()[operand_count()] = scratch_.data();
      return !(runner_.has_statuses_ &&
               count * sizeof(int32_t) > kScratchBytes) &&
             std::ranges::all_of(
                 operands_.operands(), [&](const BatchOperand& operand) {
                   return operand.batch_rank == 0 ||
                          (!operand.is_transposed && !operand.is_deferred &&
                           AreEqual(BatchOf(operand), batch_.span()));
                 });
    }
    int64_t used = 0;
    for (int i = runner_.input_count_; i < operand_count(); ++i) {
      if (!operands_[i].is_deferred) continue;
      operands_.data()[i] = scratch_.data() + used;
      used += (Bytes(operands_[i]) + 63) & -64;
      if (used >= kScratchBytes) return false;
    }
    return true;
  }

  void TakeHandedOver() {
    struct Block {
      py::capsule memory;
      int64_t rows;
    };
    // All are owned first, since making an array may fail.
    absl::InlinedVector<Block, 4> blocks;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!runner_.results_[i].is_handed_over()) continue;
      const auto* words =
          static_cast<int64_t*>(PyArray_DATA(AsArray(arrays_[i].ptr())));
      blocks.push_back(
          {py::capsule(std::bit_cast<void*>(words[0]), std::free), words[1]});
    }
    const Block* block = blocks.data();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Result& result = runner_.results_[i];
      if (!result.is_handed_over()) continue;
      if (Target(i) != nullptr) result.Check(Target(i), {block->rows});
      arrays_[i] = result.Make({block->rows});
      PyArrayObject* array = AsArray(arrays_[i].ptr());
      std::memcpy(PyArray_DATA(array), block->memory.get_pointer(),
                  PyArray_NBYTES(array));
      ++block;
    }
  }

  // Copies to the caller's arrays that the kernel did not write itself. `where`
  // gives, for an array's number of axes, the mask of the items to copy.
  void Deliver(py::handle where) {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      PyObject* target = Target(i);
      if (target == nullptr || target == arrays_[i].ptr()) continue;
      const py::object mask =
          where ? Apply(where, py::make_tuple(PyArray_NDIM(AsArray(target))))
                : py::object();
      CopyInto(target, arrays_[i].ptr(), mask.ptr());
      arrays_[i] = Borrow(target);
    }
  }

  [[noreturn]] void RaiseForItems() {
    const py::bytes failed(
        reinterpret_cast<const char*>(outcome_.failed_items.data()),
        outcome_.failed_items.size() * sizeof(int64_t));
    py::list stack;
    for (const int64_t extent : batch_.span()) stack.append(extent);
    const py::object failures =
        CallMethod(runner_.record_, "failures", outcome_.check, failed, stack);
    py::object results = py::none();
    if (call_.out != nullptr) {
      Deliver(py::object(failures.attr("completed")));
    } else {
      for (const py::object& array : arrays_)
        CallMethod(failures, "blank", array);
      results = runner_.outline_.Fill(arrays_, false);
    }
    CallMethod(failures, "raise_with", results);
    Raise("RunError", "an item failed");
  }

  const Runner& runner_;
  Call& call_;
  Operands& operands_;
  double nanoseconds_;
  bool hands_over_ = false;
  ShapeBuffer batch_;
  FixedList<PyObject*, kMaxOperands> targets_;
  Owned arrays_;  // One for each result.
  BatchOutcome outcome_;
  std::array<int64_t, kMaxOperands + 1> sizes_;
  alignas(64) std::array<char, kScratchBytes> scratch_;
};

Runner::Runner(py::handle record, absl::Span<const BatchOperand> inputs)
    : record_(record),
      kernel_(reinterpret_cast<BatchKernel::Function>(
                  PyLong_AsVoidPtr(record.attr("address").ptr())),
              record.attr("executable").attr("stack_bytes").cast<size_t>(),
              record.attr("executable").attr("allocates").cast<bool>()),
      sizes_(reinterpret_cast<decltype(sizes_)>(
          PyLong_AsVoidPtr(record.attr("sizes_address").ptr()))),
      nanoseconds_(record.attr("nanoseconds").cast<double>()),
      input_count_(static_cast<int>(inputs.size())),
      can_fail_(record.attr("can_fail").cast<bool>()),
      has_statuses_(record.attr("has_statuses").cast<bool>()),
      polls_(record.attr("polls").cast<bool>()),
      written_(ToVector<int>(record.attr("written"))),
      copied_(ToVector<int>(record.attr("copied"))),
      outline_(record.attr("outline")) {
  for (const py::handle group : record.attr("lengths")) {
    lengths_.push_back(ToVector<int>(group)[0]);
  }
  const py::list transposed = record.attr("transposed");
  for (int i = 0; i < input_count_; ++i) {
    if (inputs[i].is_transposed && !transposed.contains(i)) {
      untransposed_.push_back(i);
    }
  }
  for (const py::handle form : record.attr("results")) {
    results_.emplace_back(form);
    out_count_ += results_.back().is_hidden() ? 0 : 1;
  }
  if (inputs.size() + lengths_.size() + results_.size() > kMaxOperands) {
    Raise("InvalidValueError",
          absl::StrCat("a function can have at most ", kMaxOperands,
                       " arguments, captured values and results in all"));
  }
  is_brief_ = nanoseconds_ <= kBriefNanoseconds && sizes_ == nullptr &&
              !polls_ && lengths_.empty() && untransposed_.empty() &&
              written_.empty() &&
              std::ranges::none_of(results_, &Result::has_rows) &&
              std::ranges::none_of(inputs, &BatchOperand::batch_rank);
}

py::object Runner::RunBriefly(Operands& operands) const {
  Owned arrays;
  char** data = operands.data() + input_count_;
  for (const Result& result : results_) {
    arrays.push_back(result.Make({}));
    *data++ = PyArray_BYTES(AsArray(arrays.back().ptr()));
  }
  if (const int32_t check = kernel_(operands.data(), 1); check != 0) {
    RaiseFailure(check);
  }
  return outline_.Fill(arrays, false);
}

py::object Runner::RunInFull(Call& call, int max_threads) const {
  return Invocation(*this, call).Run(max_threads);
}

void Runner::CheckWrites(Call& call, Shape batch) const {
  Operands& operands = call.operands;
  for (const int i : written_) {
    const auto name = [&](int j) -> std::string {
      return py::str(record_.attr("names")[py::int_(j)]);
    };
    const auto refuse = [&](const char* error_class, std::string_view problem) {
      Raise(error_class, absl::StrCat("the function writes to ", name(i),
                                      ", which ", problem));
    };
    const auto refuse_overlap = [&](std::string_view other) {
      refuse("TraceError",
             absl::StrCat("overlaps ", other, ": pass a copy of one of them"));
    };
    PyArrayObject* array = AsArray(operands.object(i));
    if (!PyArray_ISWRITEABLE(array)) {
      refuse("InvalidValueError",
             "is read-only, or had to be copied into an array");
    }
    if (Count(BatchOf(operands[i])) < Count(batch)) {
      refuse("TraceError", "the items of the stack share: give each its own");
    }
    if (MayOverlapItself(array))
      refuse("TraceError", "overlaps itself: pass a copy");
    for (int j = 0; j < input_count_; ++j) {
      if (j != i && SharesMemory(array, operands.object(j)))
        refuse_overlap(name(j));
    }
    for (const int j : copied_) {
      if (SharesMemory(array, call.fetched[j].ptr())) {
        refuse_overlap(std::string(
            py::str(record_.attr("guards")[py::int_(j)].attr("label"))));
      }
    }
    operands[i].is_written = true;
  }
}

void Runner::RaiseFailure(int32_t check) const {
  CallMethod(record_, "raise_failure", check);
  Raise("RunError", "the kernel failed");
}

}  // namespace matlower::python
