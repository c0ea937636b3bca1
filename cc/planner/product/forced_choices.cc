#include "cc/planner/product/forced_choices.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cc/ir/multiply_add.h"
#include "cc/plan/choices.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

constexpr size_t kMaxNamesShown = 4;

std::string_view Forced(const Plan& plan, llvm::StringRef attribute,
                        std::string_view key) {
  return plan.function->getFnAttribute(absl::StrCat(attribute.str(), key))
      .getValueAsString();
}

std::vector<std::string> Words(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

absl::Status Impossible(const Product& product, std::string_view choice,
                        std::string_view reason) {
  return absl::InvalidArgumentError(absl::StrCat(
      "product ", KeyOf(product), " cannot be '", choice, "': ", reason));
}

std::optional<Shape> AsBlock(std::string_view word) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(word, absl::MaxSplits('x', 1));
  Shape block;
  if (!absl::SimpleAtoi(sides.first, &block.rows) ||
      !absl::SimpleAtoi(sides.second, &block.cols) || block.rows < 1 ||
      block.cols < 1)
    return std::nullopt;
  return block;
}

// Why no kernel has `word`, where a rule can be named.
std::optional<std::string> RuleAgainst(const Plan& plan, const Step& step,
                                       std::string_view word) {
  if (word == "dot" && !step.product->meaning.MayReorder())
    return "that would reorder its sums, which needs the flag reassoc";
  const std::optional<Shape> block = AsBlock(word);
  if (!block) return std::nullopt;
  const Shape result = step.shape();
  if (block->rows > result.rows || block->cols > result.cols)
    return absl::StrCat("its result is only ", result.rows, "x", result.cols);
  const int lanes = plan.target.Lanes(step.product->meaning.element());
  const int64_t sums = RegisterCount(*block, {.lanes = lanes});
  const int64_t operands =
      1 +
      (block->cols > 1 ? RegisterCount({block->rows, 1}, {.lanes = lanes}) : 1);
  if (sums + operands > plan.target.vector_registers) {
    return absl::StrCat("that block takes ", sums, " registers for sums and ",
                        operands, " for operands, but there are ",
                        plan.target.vector_registers);
  }
  if (block->rows % lanes != 0 && block->rows != result.rows) {
    return absl::StrCat("a block has all ", result.rows,
                        " rows, or whole vectors of ", lanes);
  }
  return std::nullopt;
}

absl::Status CheckForm(const Plan& plan, const Product& product) {
  const std::string_view form =
      Forced(plan, kFormAttribute, absl::StrCat(product.number));
  if (form.empty() || form == FormName(product.form)) return absl::OkStatus();
  if (!ForcedForm(plan, *product.meaning.call))
    return Impossible(product, form, "a form is 'direct' or 'transposed'");
  return Impossible(product, form,
                    product.meaning.call->shape().IsVector()
                        ? "its result is a vector, which has only one form"
                        : "a user reads it in a way that has no transpose");
}

}  // namespace

void NumberProducts(Plan& plan) {
  for (const llvm::Instruction& inst : llvm::instructions(*plan.function)) {
    if (AsProduct(&inst) != nullptr)
      plan.product_numbers.try_emplace(&inst, plan.product_numbers.size());
  }
}

std::optional<Form> ForcedForm(const Plan& plan, const MatrixMultiply& call) {
  const std::string_view name = Forced(
      plan, kFormAttribute, absl::StrCat(plan.product_numbers.lookup(&call)));
  for (const Form form : {Form::kDirect, Form::kTransposed}) {
    if (name == FormName(form)) return form;
  }
  return std::nullopt;
}

absl::Status ForceKernel(const Plan& plan, Step& step) {
  Product& product = *step.product;
  if (absl::Status status = CheckForm(plan, product); !status.ok())
    return status;
  const std::string_view wanted =
      Forced(plan, kKernelAttribute, KeyOf(product));
  if (wanted.empty()) return absl::OkStatus();
  const auto name_of = [&](int index) {
    return KernelName(product.alternatives[index]);
  };
  auto left =
      llvm::to_vector(llvm::seq(static_cast<int>(product.alternatives.size())));
  for (const std::string& word : Words(wanted)) {
    std::vector<std::string> nearest;
    for (const int index : llvm::ArrayRef(left).take_front(kMaxNamesShown))
      nearest.push_back(name_of(index));
    llvm::erase_if(left, [&](int index) {
      return !llvm::is_contained(Words(name_of(index)), word);
    });
    if (!left.empty()) continue;
    return Impossible(
        product, wanted,
        RuleAgainst(plan, step, word)
            .value_or(absl::StrCat("no such kernel has '", word,
                                   "'; the nearest are '",
                                   absl::StrJoin(nearest, "', '"), "'")));
  }
  product.chosen = left.front();
  product.is_forced = true;
  return absl::OkStatus();
}

absl::Status CheckForcedProductsExist(const Plan& plan) {
  llvm::StringSet<> known;
  for (const Step& step : plan.steps) {
    if (!step.product) continue;
    known.insert(absl::StrCat(kFormAttribute.str(), step.product->number));
    known.insert(kKernelAttribute.str() + KeyOf(*step.product));
  }
  for (const llvm::Attribute& attribute :
       plan.function->getAttributes().getFnAttrs()) {
    if (ForcesChoice(attribute) &&
        !known.contains(attribute.getKindAsString())) {
      return absl::InvalidArgumentError(
          absl::StrCat("the attribute ", attribute.getAsString(),
                       " names a product that the plan does not have"));
    }
  }
  return absl::OkStatus();
}

}  // namespace matlower
