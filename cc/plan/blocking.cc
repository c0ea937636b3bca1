#include "cc/plan/blocking.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/plan/cost_model.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/plan/tile_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A product of up to this many vector multiplies has no loop.
constexpr int64_t kMaxUnrolledMultiplies = 40;
constexpr int64_t kMaxRegisterBroadcasts = 18;
// Registers in one trip of an element-wise loop.
constexpr int64_t kElementWiseRegisters = 4;
// A left operand that spans more leaves the L1 cache between column blocks.
constexpr int64_t kMaxUnpackedLhsBytes = 32 << 10;
// What stays in the L2 cache of any recent core, beside the other operand.
constexpr int64_t kL2Bytes = 256 << 10;
constexpr int64_t kMaxPanels = 8;
// Enough independent sums to cover the latency of two FMA units.
constexpr int64_t kAccumulatorsInFlight = 8;

// The widest element decides, so that no vector outgrows a register.
int LanesOf(const Plan& plan, const Step& step) {
  int lanes = plan.target.Lanes(plan.matrices[step.result].element);
  for (const Node& node : step.nodes) {
    if (node.role != Role::kElementWise) continue;
    lanes = std::min(lanes,
                     plan.target.Lanes(node.value->getType()->getScalarType()));
  }
  // AVX has no 256-bit integer arithmetic.
  if (step.product && step.product->group > 1 && plan.target.isa == Isa::kAvx) {
    lanes = std::min(lanes, 4);
  }
  return lanes;
}

// Whether a column of `node` is contiguous in memory, or all one element.
bool IsAlongColumns(const Plan& plan, const Node& node) {
  const Matrix& matrix = plan.MatrixOf(node);
  if (matrix.home == Home::kSplat) return true;
  if (matrix.IsDense()) return !node.access.IsAcross();
  const std::optional<Window> window = Unflatten(node.access, matrix.shape);
  return window && !node.access.IsAcross() && window->per_row.col == 0;
}

// Element-wise work on dense memory needs no columns, and so has one edge.
void Flatten(const Plan& plan, Step& step) {
  const auto is_flat = [&](int index, const Access& access) {
    const Matrix& matrix = plan.matrices[index];
    return matrix.home == Home::kSplat ||
           (matrix.home != Home::kRegisters && matrix.IsDense() &&
            access.IsInOrder());
  };
  if (!is_flat(step.result, step.result_access) ||
      !llvm::all_of(step.nodes, [&](const Node& node) {
        return node.kind != Node::Kind::kRead ||
               is_flat(node.matrix, node.access);
      })) {
    return;
  }
  step.result_access = Access::Whole({step.shape().size(), 1});
  for (Node& node : step.nodes) node.access = step.result_access;
}

void BlockElementWise(const Plan& plan, Step& step) {
  const int lanes = step.blocking.lanes;
  const Shape shape = step.shape();
  const bool transposes = llvm::any_of(step.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::kRead && !IsAlongColumns(plan, node);
  });
  // A transposing block is as wide as the shuffle network that reads it.
  int64_t rows = transposes ? lanes : lanes * kElementWiseRegisters;
  if (shape.rows < 2 * rows) rows = shape.rows;
  const int64_t cols =
      transposes
          ? std::max<int64_t>(2, 16 / plan.matrices[step.result].element_bytes)
          : kElementWiseRegisters / llvm::divideCeilSigned(rows, lanes);
  step.blocking = {.block = {rows, std::clamp<int64_t>(cols, 1, shape.cols)},
                   .lanes = lanes};
}

int AddScratch(Plan& plan, llvm::Type* element, Shape shape) {
  return plan.AddMatrix(nullptr, element, shape, Home::kSlot);
}

// Dot products read both operands in groups of consecutive k.
void PackForDot(Plan& plan, Step& step) {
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
  const auto rows = static_cast<int64_t>(
      llvm::alignTo(step.blocking.block.rows,
                    std::max(step.blocking.lanes, step.blocking.min_lanes)));
  product.packed_lhs =
      AddScratch(plan, llvm::Type::getInt32Ty(plan.function->getContext()),
                 {rows, groups});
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
  if (IsAlongColumns(plan, lhs) ? !leaves_cache || reuses < 4 : reuses < 2)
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

// A matrix that lies along k times a vector is best done as dot products.
bool SumsAlongDepth(const Plan& plan, const Step& step) {
  const Product& product = *step.product;
  Node lhs = step.nodes[product.lhs];
  const Node& rhs = step.nodes[product.rhs];
  const bool is_across = step.shape().rows == 1 || !IsAlongColumns(plan, lhs);
  lhs.access = lhs.access.Transposed();
  return product.MayReorder() && product.group == 1 && step.shape().cols == 1 &&
         step.blocking.lanes > 1 && product.depth >= 4 && is_across &&
         IsAlongColumns(plan, lhs) && IsAlongColumns(plan, rhs);
}

void ChooseDepthLoop(const Plan& plan, Step& step) {
  Product& product = *step.product;
  const int64_t accumulators =
      product.along_depth ? step.blocking.block.rows
                          : RegisterCount(step.blocking.block, step.blocking);
  const int64_t steps = llvm::divideCeilSigned(
      product.depth, product.along_depth ? step.blocking.lanes : product.group);
  const auto copies = static_cast<int>(llvm::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(kAccumulatorsInFlight / accumulators, 1, 4))));
  if (product.MayReorder() && steps >= 4 * int64_t{copies}) {
    product.partial_sums = copies;
  }
  product.unroll = copies;
  const Node& lhs = step.nodes[product.lhs];
  if (product.packed_lhs == kNone && !product.along_depth &&
      !IsAlongColumns(plan, lhs)) {
    // One shuffle network gives this many columns of the left operand.
    product.unroll = std::max<int>(
        copies, static_cast<int>(llvm::bit_floor(std::clamp<uint64_t>(
                    16 / plan.MatrixOf(lhs).element_bytes, 1, 4))));
  }
}

void BlockProduct(Plan& plan, Step& step) {
  Product& product = *step.product;
  product.along_depth = SumsAlongDepth(plan, step);
  const Node& rhs = step.nodes[product.rhs];
  product.rhs_has_run_time_stride =
      plan.MatrixOf(rhs).run_time_stride != nullptr && !rhs.access.IsAcross();
  if (product.looped || product.along_depth) {
    step.blocking.columns_per_register = 1;
  }
  // The dot-product instructions come in no narrower form.
  if (product.group > 1) step.blocking.min_lanes = 4;
  if (step.looped) {
    step.blocking.block =
        product.along_depth
            ? Shape{std::min<int64_t>(step.blocking.lanes, step.shape().rows),
                    1}
            : BestProductBlock(step.shape(), step.blocking.lanes, product,
                               plan.target);
  }
  if (product.group > 1) {
    PackForDot(plan, step);
  } else if (product.looped) {
    PackLhsIfReused(plan, step);
  }
  ChooseDepthLoop(plan, step);
  PlanTileKernel(plan, step, IsAlongColumns(plan, rhs));
}

bool ShouldUnroll(const Plan& plan, const Step& step) {
  const Product& product = *step.product;
  const Node& rhs = step.nodes[product.rhs];
  // A loop keeps the right operand in memory, where broadcasts are free.
  const bool shuffles_much = plan.MatrixOf(rhs).home == Home::kRegisters &&
                             step.blocking.columns_per_register == 1 &&
                             rhs.access.extent.size() > kMaxRegisterBroadcasts;
  return product.group == 1 && !shuffles_much &&
         RegisterCount(step.shape(), step.blocking) * product.depth <=
             kMaxUnrolledMultiplies;
}

}  // namespace

void ChooseLoops(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.result == kNone) continue;
    if (step.product) ChooseInnerStep(plan.target, step);
    const int lanes = LanesOf(plan, step);
    step.blocking = SingleBlock(step.shape(), lanes, plan.target);
    if (step.kind != Step::Kind::kCompute) continue;
    step.looped = !FitsRegisters(step.shape(), lanes, plan.target);
    if (!step.product) continue;
    Product& product = *step.product;
    step.looped |= SuitsTiles(product, plan.target);
    product.looped = step.looped || !ShouldUnroll(plan, step);
    // A loop over k keeps each column in registers of its own.
    if (product.looped && RegisterCount(step.shape(), {.lanes = lanes}) >
                              plan.target.vector_registers / 2) {
      step.looped = true;
    }
  }
}

void ChooseBlockings(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.kind != Step::Kind::kCompute) continue;
    if (step.product) {
      BlockProduct(plan, step);
    } else {
      Flatten(plan, step);
      step.blocking =
          SingleBlock(step.shape(), LanesOf(plan, step), plan.target);
      if (step.looped) BlockElementWise(plan, step);
    }
    // Arithmetic on padding could raise an exception that the program can see.
    if (plan.function->hasFnAttribute(llvm::Attribute::StrictFP)) {
      step.blocking.may_pad = false;
      step.blocking.columns_per_register = 1;
    }
  }
}

}  // namespace matlower
