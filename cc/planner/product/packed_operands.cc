#include "cc/planner/product/packed_operands.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/memory/memory_op.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A left operand that spans more leaves the L1 cache between column blocks.
constexpr int64_t kMaxUnpackedLhsBytes = 32 << 10;
// What stays in the L2 cache of any recent core, beside the other operand.
constexpr int64_t kL2Bytes = 256 << 10;
constexpr int64_t kMaxPanels = 8;
// Elements. Packing a larger constant would slow the compiler down.
constexpr int64_t kMaxPackedConstant = 1 << 16;

int AddScratch(Plan& plan, llvm::Type* element, Shape shape) {
  return plan.AddMatrix(nullptr, element, shape, Home::kSlot);
}

// Of `rows` rows of a dot kernel's left operand, in groups.
Shape PackedShape(const Step& step, int64_t rows) {
  return {static_cast<int64_t>(llvm::alignTo(
              rows, std::max(step.blocking.lanes, step.blocking.min_lanes))),
          llvm::divideCeilSigned(step.product->depth, step.product->group)};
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
  const Node& lhs = step.nodes[product.lhs];
  const llvm::DataLayout& layout = plan.function->getDataLayout();
  const Matrix& source = plan.MatrixOf(lhs);
  const llvm::Constant* constant =
      source.value != nullptr && source.shape.size() <= kMaxPackedConstant
          ? AsConstant(*source.value)
          : nullptr;
  if (constant == nullptr || lhs.access.extent.size() > kMaxPackedConstant)
    return kNone;
  std::vector<llvm::Constant*> lanes(
      packed.size() * product.group,
      llvm::Constant::getNullValue(product.packed_element));
  for (int64_t k = 0; k < product.depth; ++k) {
    for (int64_t row = 0; row < step.shape().rows; ++row) {
      llvm::Constant* element =
          constant->getAggregateElement(lhs.access.Lane({row, k}));
      if (!llvm::isa_and_nonnull<llvm::ConstantInt, llvm::ConstantFP>(element))
        return kNone;
      if (element->getType() != product.packed_element) {
        element = llvm::ConstantFoldCastOperand(
            lhs.widening->getOpcode(), element, product.packed_element, layout);
      }
      lanes[(row + k / product.group * packed.rows) * product.group +
            k % product.group] = element;
    }
  }
  llvm::Type* dword = llvm::Type::getInt32Ty(plan.function->getContext());
  return plan.AddMatrix(
      llvm::ConstantFoldCastOperand(
          llvm::Instruction::BitCast, llvm::ConstantVector::get(lanes),
          llvm::FixedVectorType::get(dword, packed.size()), layout),
      dword, packed, Home::kConstant);
}

// Likewise if it is the same in each trip of a loop. Adds the step for that.
int PackAheadOfLoops(const llvm::LoopInfo& loops, Plan& plan, const Step& step,
                     std::vector<Step>& added) {
  const Node& lhs = step.nodes[step.product->lhs];
  llvm::Instruction* position =
      AheadOfLoops(loops, *plan.MatrixOf(lhs).value, *step.position);
  if (position == nullptr) return kNone;
  const int packed = AddGroups(plan, step, step.shape().rows);
  added.push_back({.kind = Step::Kind::kPack,
                   .source = step.product->call,
                   .position = position,
                   .nodes = {lhs},
                   .packed_element = step.product->packed_element,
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
  const Node& rhs = step.nodes[product.rhs];
  const Matrix& matrix = plan.MatrixOf(rhs);
  const bool usable = matrix.home != Home::kSplat && rhs.access.row_step == 1 &&
                      IsAlongColumns(plan, rhs) && !product.offset_rhs &&
                      matrix.element == product.packed_element &&
                      product.depth % product.group == 0;
  const int64_t groups = llvm::divideCeilSigned(product.depth, product.group);
  if (!usable) {
    product.packed_rhs =
        AddScratch(plan, product.packed_element,
                   {groups * product.group, step.shape().cols});
  }
  if (!product.lhs_is_grouped && !SuitsTiles(product, plan.target) &&
      plan.MatrixOf(step.nodes[product.lhs]).home != Home::kSplat) {
    product.packed_lhs = PackConstant(plan, step);
    if (product.packed_lhs == kNone)
      product.packed_lhs = PackAheadOfLoops(loops, plan, step, added);
  }
  product.lhs_is_ready = product.packed_lhs != kNone;
  if (!product.lhs_is_ready)
    product.packed_lhs = AddGroups(plan, step, step.blocking.block.rows);
}

void PackLhsIfReused(Plan& plan, Step& step) {
  Product& product = *step.product;
  const Node& lhs = step.nodes[product.lhs];
  const Matrix& matrix = plan.MatrixOf(lhs);
  const Shape block = step.blocking.block;
  const int64_t reuses = llvm::divideCeilSigned(step.shape().cols, block.cols);
  const int64_t row_bytes =
      std::max(matrix.stride, lhs.access.extent.rows) * matrix.element_bytes;
  const bool leaves_cache = matrix.home != Home::kSplat &&
                            block.rows < step.shape().rows &&
                            row_bytes * product.depth > kMaxUnpackedLhsBytes;
  if (!product.packs_lhs && (product.schedule != Schedule::kLoop ||
                             product.sparse || !leaves_cache || reuses < 4))
    return;
  const auto rows =
      static_cast<int64_t>(llvm::alignTo(block.rows, step.blocking.lanes));
  const int64_t depth_bytes = product.depth * matrix.element_bytes;
  if (depth_bytes * step.shape().cols > kL2Bytes) {
    product.panels = static_cast<int>(std::clamp<int64_t>(
        kL2Bytes / (rows * depth_bytes), 1,
        std::min(kMaxPanels, step.shape().rows / block.rows)));
  }
  product.packed_lhs =
      AddScratch(plan, product.call->getType()->getScalarType(),
                 {rows, product.depth * product.panels});
}

}  // namespace

bool IsAlongColumns(const Plan& plan, const Node& node) {
  const Matrix& matrix = plan.MatrixOf(node);
  if (matrix.home == Home::kSplat) return true;
  if (matrix.IsDense()) return !node.access.IsAcross();
  const std::optional<Window> window = Unflatten(node.access, matrix.shape);
  return window && !node.access.IsAcross() && window->per_row.col == 0;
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
  if (step.product->group > 1) {
    PackForDot(loops, plan, step, added);
  } else {
    PackLhsIfReused(plan, step);
  }
}

}  // namespace matlower
