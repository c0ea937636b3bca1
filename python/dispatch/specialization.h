// One compiled form of a jitted function, and the calls that it serves.

#ifndef MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_
#define MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "llvm/ADT/IntrusiveRefCntPtr.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/guards.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/parameters.h"
#include "python/dispatch/runner.h"

namespace matlower::python {

// Counted without atomics, since only a holder of the GIL touches the count.
class Specialization : public llvm::RefCountedBase<Specialization> {
 public:
  // `matlower.jit.stacks` says what these mean.
  enum class Reading : uint8_t { kAny, kAlike, kJudged, kWhole };

  // `record` is a `matlower.jit.specialization.Specialization`. It owns the
  // code and every object that this class points to. `arguments` are those that
  // it was traced for.
  Specialization(pybind11::object record, Operands& arguments);

  PyObject* record() const { return record_.ptr(); }
  Reading reading() const { return reading_; }
  // There is none if the arguments are to be read whole.
  const Runner& runner() const {
    return *runner_;
  }  // NOLINT(bugprone-unchecked-optional-access)

  // Whether arguments of this form could do, before any guard is asked.
  bool Takes(absl::Span<const int64_t> form) const {
    return form.size() == argument_form_size_ && Fits(form, 0);
  }

  // If it serves a call whose arguments it takes, adds the captured operands.
  bool Serves(Call& call) const {
    return (code_ == nullptr || PyFunction_GET_CODE(function_) == code_) &&
           (needs_only_form_ || ServesInDetail(call));
  }

  // The shapes of the stacks for which the two readings have been compared.
  bool IsJudged(const Operands& operands) const;
  void NoteJudged(const Operands& operands);

 private:
  // Stands in the form for a run-time length.
  static constexpr int64_t kAnyLength = -1;

  bool Fits(absl::Span<const int64_t> form, size_t start) const {
    // A handful of words: quicker than a call of memcmp.
    for (size_t i = start; i < form.size(); ++i) {
      if (form[i] != form_[i] &&
          (form_[i] != kAnyLength || form[i] < kMinLength)) {
        return false;
      }
    }
    return true;
  }

  bool ServesInDetail(Call& call) const;
  bool HasAlikeStacks(absl::Span<const BatchOperand> operands) const;
  bool HasLayouts(absl::Span<const BatchOperand> operands) const;

  pybind11::object record_;
  Reading reading_;
  PyObject* function_ = nullptr;
  PyObject* code_ = nullptr;  // What the plain function must still have.
  Guards guards_;
  // That of the arguments, and then that of the captured operands.
  std::vector<int64_t> form_;
  size_t argument_form_size_;
  std::vector<int> batch_ranks_;
  // For each run-time length, the operands that must have it.
  std::vector<std::vector<int>> lengths_;
  // Operands, and the strides that their items must have.
  std::vector<std::pair<int, std::vector<int64_t>>> fixed_strides_;
  bool needs_only_form_;
  absl::flat_hash_set<absl::InlinedVector<int64_t, 16>> judged_;
  std::optional<Runner> runner_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_SPECIALIZATION_H_
