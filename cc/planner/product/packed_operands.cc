#include "cc/planner/product/packed_operands.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/ir/small_frame.h"
#include "cc/memory/memory_op.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr int64_t kMaxPanels = 8;
// Elements. Packing a larger constant would slow the compiler down.
constexpr int64_t kMaxPackedConstant = 1 << 16;

int AddScratch(Plan& plan, llvm::Type* element, Shape shape) {
  return plan.AddMatrix(nullptr, element, shape, Home::kSlot);
}

// Returns the shape of `rows` rows of a dot kernel's left operand, in groups.
Shape PackedShape(const Step& step, int64_t rows) {
  return {static_cast<int64_t>(llvm::alignTo(
              rows, std::max(step.blocking.lanes, step.blocking.min_lanes))),
          llvm::divideCeilSigned(step.product->meaning.depth,
                                 step.product->kernel.inner.group)};
}

int AddGroups(Plan& plan, const Step& step, int64_t rows) {
  return AddScratch(plan, llvm::Type::getInt32Ty(plan.function->getContext()),
                    PackedShape(step, rows));
}

// All of the left operand as the emitter would pack it, if it is a constant.
// Otherwise kNone.
int PackConstant(Plan& plan, const Step& step) {
  const Shape packed = PackedShape(step, step.shape().rows);
  const Product& product = *step.product;
  const Node& lhs = step.Operand(Role::kLhs);
  const llvm::DataLayout& layout = plan.function->getDataLayout();
  const Matrix& source = plan.MatrixOf(lhs);
  const llvm::Constant* constant =
      source.value != nullptr && source.shape.size() <= kMaxPackedConstant
          ? AsConstant(*source.value)
          : nullptr;
  if (constant == nullptr || lhs.access.extent.size() > kMaxPackedConstant)
    return kNone;
  std::vector<llvm::Constant*> lanes(
      packed.size() * product.kernel.inner.group,
      llvm::Constant::getNullValue(product.kernel.inner.packed_element));
  for (int64_t k = 0; k < product.meaning.depth; ++k) {
    for (int64_t row = 0; row < step.shape().rows; ++row) {
      llvm::Constant* element =
          constant->getAggregateElement(lhs.access.Lane({row, k}));
      if (!llvm::isa_and_nonnull<llvm::ConstantInt, llvm::ConstantFP>(element))
        return kNone;
      if (element->getType() != product.kernel.inner.packed_element) {
        element = llvm::ConstantFoldCastOperand(
            lhs.widening->getOpcode(), element,
            product.kernel.inner.packed_element, layout);
      }
      lanes[(row + k / product.kernel.inner.group * packed.rows) *
                product.kernel.inner.group +
            k % product.kernel.inner.group] = element;
    }
  }
  llvm::Type* dword = llvm::Type::getInt32Ty(plan.function->getContext());
  return plan.AddMatrix(
      llvm::ConstantFoldCastOperand(
          llvm::Instruction::BitCast, llvm::ConstantVector::get(lanes),
          llvm::FixedVectorType::get(dword, packed.size()), layout),
      dword, packed, Home::kConstant);
}

// Packs all of the left operand in a step of its own, if it is the same in each
// trip of a loop. Otherwise returns kNone.
int PackAheadOfLoops(const llvm::LoopInfo& loops, Plan& plan, const Step& step,
                     std::vector<Step>& added) {
  const Node& lhs = step.Operand(Role::kLhs);
  llvm::Instruction* position =
      AheadOfLoops(loops, *plan.MatrixOf(lhs).value, *step.position);
  if (position == nullptr || HasSmallFrame(*plan.function)) return kNone;
  const int packed = AddGroups(plan, step, step.shape().rows);
  added.push_back({.kind = Step::Kind::kPack,
                   .source = step.product->meaning.call,
                   .position = position,
                   .nodes = {lhs},
                   .packed_element = step.product->kernel.inner.packed_element,
                   .result = packed,
                   .result_access = Access::Whole(plan.matrices[packed].shape),
                   .looped = true,
                   .blocking = step.blocking});
  return packed;
}

// Dot products read both operands in groups of consecutive k.
void PackForDot(const llvm::LoopInfo& loops, Plan& plan, Step& step,
                std::vector<Step>& added) {
  Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  const Matrix& matrix = plan.MatrixOf(rhs);
  const bool usable = matrix.home != Home::kSplat && rhs.access.row_step == 1 &&
                      IsAlongColumns(plan, rhs) &&
                      !product.kernel.inner.offsets_rhs &&
                      matrix.element == product.kernel.inner.packed_element &&
                      product.meaning.depth % product.kernel.inner.group == 0;
  const int64_t groups =
      llvm::divideCeilSigned(product.meaning.depth, product.kernel.inner.group);
  if (!usable) {
    product.rhs.packed =
        AddScratch(plan, product.kernel.inner.packed_element,
                   {groups * product.kernel.inner.group, step.shape().cols});
  }
  if (!product.lhs.is_grouped && !SuitsTiles(product.meaning, plan.target) &&
      plan.MatrixOf(step.Operand(Role::kLhs)).home != Home::kSplat) {
    product.lhs.packed = PackConstant(plan, step);
    if (product.lhs.packed == kNone)
      product.lhs.packed = PackAheadOfLoops(loops, plan, step, added);
  }
  product.lhs.is_prepacked = product.lhs.packed != kNone;
  if (!product.lhs.is_prepacked)
    product.lhs.packed = AddGroups(plan, step, step.blocking.block.rows);
}

void PackLhs(Plan& plan, Step& step) {
  Product& product = *step.product;
  const Node& lhs = step.Operand(Role::kLhs);
  const Matrix& matrix = plan.MatrixOf(lhs);
  const Shape block = step.blocking.block;
  const auto rows =
      static_cast<int64_t>(llvm::alignTo(block.rows, step.blocking.lanes));
  const int64_t depth_bytes = product.meaning.depth * matrix.element_bytes;
  if (HasSmallFrame(*plan.function)) {
    if (rows * depth_bytes > kMaxPanelBytes) return;
  } else if (depth_bytes * step.shape().cols > plan.target.core.l2_bytes) {
    product.lhs.panels = static_cast<int>(std::clamp<int64_t>(
        plan.target.core.l2_bytes / (rows * depth_bytes), 1,
        std::min(kMaxPanels, step.shape().rows / block.rows)));
  }
  product.lhs.packed =
      AddScratch(plan, product.meaning.element(),
                 {rows, product.meaning.depth * product.lhs.panels});
}

}  // namespace

bool IsAlongColumns(const Plan& plan, const Node& node) {
  const Matrix& matrix = plan.MatrixOf(node);
  if (matrix.home == Home::kSplat) return true;
  if (matrix.IsDense()) return !node.access.IsStrided();
  const std::optional<Window> window = Unflatten(node.access, matrix.shape);
  return window && !node.access.IsStrided() && window->per_row.col == 0;
}

llvm::Instruction* AheadOfLoops(const llvm::LoopInfo& loops,
                                const llvm::Value& operand,
                                const llvm::Instruction& user) {
  llvm::Instruction* position = nullptr;
  for (const llvm::Loop* loop = loops.getLoopFor(user.getParent());
       loop != nullptr && loop->isLoopInvariant(&operand);
       loop = loop->getParentLoop()) {
    llvm::BasicBlock* entry = loop->getLoopPredecessor();
    if (entry != nullptr && loops.getLoopFor(entry) == loop->getParentLoop() &&
        llvm::isa<llvm::BranchInst>(entry->getTerminator()))
      position = entry->getTerminator();
  }
  return position;
}

void PlanPacking(const llvm::LoopInfo& loops, Plan& plan, Step& step,
                 std::vector<Step>& added) {
  if (step.product->kernel.inner.IsDot()) {
    PackForDot(loops, plan, step, added);
  } else if (step.product->kernel.packs_lhs) {
    PackLhs(plan, step);
  }
}

}  // namespace matlower
