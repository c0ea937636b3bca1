#include "python/dispatch/specialization.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "pybind11/pybind11.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/parameters.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

constexpr size_t kMaxJudgedShapes = 4096;

absl::InlinedVector<int64_t, 16> AllShapes(const Operands& operands) {
  absl::InlinedVector<int64_t, 16> shapes;
  for (const BatchOperand& operand : operands.operands()) {
    shapes.push_back(operand.batch_rank);
    shapes.insert(shapes.end(), ShapeOf(operand).begin(),
                  ShapeOf(operand).end());
  }
  return shapes;
}

bool HasStrides(const BatchOperand& operand,
                absl::Span<const int64_t> strides) {
  for (int i = 0; i < operand.core_rank; ++i) {
    const int axis = operand.batch_rank + i;
    if (operand.shape[axis] != 1 && operand.strides[axis] != strides[i]) {
      return false;
    }
  }
  return true;
}

}  // namespace

Specialization::Specialization(py::object record, Operands& arguments)
    : record_(std::move(record)),
      reading_(static_cast<Reading>(record_.attr("reading").cast<int>())),
      guards_(record_.attr("guards")),
      argument_form_size_(arguments.form().size()) {
  for (const py::handle pair : record_.attr("fixed_strides")) {
    fixed_strides_.emplace_back(pair[py::int_(0)].cast<int>(),
                                ToVector<int64_t>(pair[py::int_(1)]));
  }
  if (const py::object code = record_.attr("code"); !code.is_none()) {
    function_ = PyTuple_GET_ITEM(code.ptr(), 0);
    code_ = PyTuple_GET_ITEM(code.ptr(), 1);
  }
  for (const BatchOperand& operand : arguments.operands()) {
    batch_ranks_.push_back(operand.batch_rank);
  }
  // The captured arrays of the first call need not stay alive after it.
  const py::list examples = record_.attr("examples");
  py::delattr(record_, "examples");
  const Operands::Mark mark = arguments.mark();
  for (const py::handle example : examples) {
    arguments.AddInput(example.ptr(), kAllAxes);
  }
  form_.assign(arguments.form().begin(), arguments.form().end());
  for (const py::handle group : record_.attr("lengths")) {
    lengths_.push_back(ToVector<int>(group));
    for (const int operand : lengths_.back()) {
      form_[arguments.FirstExtentInForm(operand)] = kAnyLength;
    }
  }
  if (reading_ != Reading::kWhole)
    runner_.emplace(record_, arguments.operands());
  arguments.Rewind(mark);
  needs_only_form_ = guards_.empty() && lengths_.empty() &&
                     fixed_strides_.empty() && reading_ != Reading::kAlike;
}

bool Specialization::HasAlikeStacks(
    absl::Span<const BatchOperand> operands) const {
  absl::Span<const int64_t> stack;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].batch_rank != batch_ranks_[i]) return false;
    if (operands[i].batch_rank == 0) continue;
    if (stack.empty()) stack = BatchOf(operands[i]);
    if (!AreEqual(stack, BatchOf(operands[i]))) return false;
  }
  return true;
}

bool Specialization::HasLayouts(absl::Span<const BatchOperand> operands) const {
  for (const std::vector<int>& group : lengths_) {
    for (const int i : group) {
      if (LengthOf(operands[i]) != LengthOf(operands[group[0]])) return false;
    }
  }
  return std::ranges::all_of(fixed_strides_, [&](const auto& fixed) {
    return HasStrides(operands[fixed.first], fixed.second);
  });
}

bool Specialization::ServesInDetail(Call& call) const {
  Operands& operands = call.operands;
  if (reading_ == Reading::kAlike && !HasAlikeStacks(operands.operands())) {
    return false;
  }
  const Operands::Mark mark = operands.mark();
  if (guards_.Hold(call.arguments.span(), operands, call.fetched, call.owned) &&
      operands.form().size() == form_.size() &&
      Fits(operands.form(), argument_form_size_) &&
      HasLayouts(operands.operands())) {
    return true;
  }
  operands.Rewind(mark);
  call.fetched.clear();
  return false;
}

bool Specialization::IsJudged(const Operands& operands) const {
  return judged_.contains(AllShapes(operands));
}

void Specialization::NoteJudged(const Operands& operands) {
  if (judged_.size() == kMaxJudgedShapes) judged_.clear();
  judged_.insert(AllShapes(operands));
}

}  // namespace matlower::python
