#include "cc/planner/product/tile_kernel.h"

#include <algorithm>
#include <cstdint>

#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/inner_step.h"
#include "cc/target/tiles.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Triple.h"

namespace matlower {
namespace {

// Setting tiles up costs a few hundred cycles, which is about what the vector
// kernel needs for four full tile products. Tiles under half full gain little.
constexpr int64_t kMinDwordMultiplies = 4 * kTileRows * kTileRows * kTileRows;
constexpr int64_t kMinSide = kTileRows / 2;

// The type of both operands before they are widened, if tiles multiply it.
llvm::Type* TileElement(const llvm::CastInst* lhs, const llvm::CastInst* rhs,
                        const ProductMeaning& product, const Target& target) {
  if (lhs == nullptr || rhs == nullptr) return nullptr;
  llvm::Type* narrow = lhs->getSrcTy()->getScalarType();
  const llvm::Type* sum = product.call->getType()->getScalarType();
  if (rhs->getSrcTy()->getScalarType() != narrow) return nullptr;
  if (narrow->isIntegerTy(8)) {
    return target.amx_int8 && sum->isIntegerTy(32) ? narrow : nullptr;
  }
  // The instruction orders the sum its own way, fuses, and flushes denormals.
  const llvm::FastMathFlags flags = product.flags;
  return target.amx_bf16 && narrow->isBFloatTy() && sum->isFloatTy() &&
                 flags.allowReassoc() && flags.allowContract() &&
                 flags.approxFunc()
             ? narrow
             : nullptr;
}

int GroupOf(const llvm::Type* element) {
  return static_cast<int>(32 / element->getScalarSizeInBits());
}

bool IsTileCode(const llvm::Instruction& inst) {
  if (inst.getType()->isX86_AMXTy()) return true;
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  if (call == nullptr) return false;
  const llvm::StringRef name = call->getCalledFunction()->getName();
  return name.starts_with("llvm.x86.t") || name.ends_with("tilecfg");
}

}  // namespace

bool SuitsTiles(const ProductMeaning& product, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const llvm::Type* element = TileElement(
      FindWidening(call.lhs()), FindWidening(call.rhs()), product, target);
  if (element == nullptr || AddendOf(call) != nullptr) return false;
  const Shape shape = call.shape();
  const int64_t groups = call.depth() / GroupOf(element);
  return std::min({shape.rows, shape.cols, groups}) >= kMinSide &&
         shape.size() * groups >= kMinDwordMultiplies;
}

void PlanTileKernel(Plan& plan, Step& step, bool rhs_along_depth) {
  Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  llvm::Type* element = TileElement(step.Operand(Role::kLhs).widening,
                                    rhs.widening, product.meaning, plan.target);
  if (element == nullptr || !SuitsTiles(product.meaning, plan.target)) return;

  TileKernel kernel{.element = element, .group = GroupOf(element)};
  const Shape shape = step.shape();
  kernel.tile = {std::min<int64_t>(shape.rows, kTileRows),
                 std::min<int64_t>(shape.cols, kTileRows)};
  // The steps are equal, so that one configuration serves and little is padded.
  const int64_t groups =
      llvm::divideCeilSigned(product.meaning.depth, kernel.group);
  kernel.steps = llvm::divideCeilSigned(groups, kTileRows);
  kernel.depth = llvm::divideCeilSigned(groups, kernel.steps);
  const int64_t padded = kernel.steps * kernel.depth;

  const Matrix& matrix = plan.MatrixOf(rhs);
  const bool is_usable =
      rhs_along_depth && rhs.access.row_step == 1 &&
      matrix.home != Home::kSplat &&
      padded * kernel.group == product.meaning.depth &&
      (matrix.pointer == nullptr ||
       matrix.pointer->getType()->getPointerAddressSpace() == 0);
  if (!is_usable) {
    kernel.packed_rhs = plan.AddMatrix(
        nullptr, element, {padded * kernel.group, shape.cols}, Home::kSlot);
  }
  kernel.packed_lhs =
      plan.AddMatrix(nullptr, llvm::Type::getInt32Ty(element->getContext()),
                     {2 * kTileRows, padded}, Home::kSlot);
  kernel.sums = plan.AddMatrix(nullptr, product.meaning.element(),
                               {2 * kTileRows, 3 * kTileRows}, Home::kSlot);
  product.fast_path = kernel;
}

void RestrictTiles(const llvm::Function& function, Target& target) {
  if (!target.amx_int8 && !target.amx_bf16) return;
  const llvm::Triple& triple = function.getParent()->getTargetTriple();
  if (!triple.isOSLinux() || triple.isX32() || triple.isAndroid() ||
      function.hasFnAttribute("no-builtins") || HasSmallFrame(function) ||
      llvm::any_of(llvm::instructions(function), IsTileCode)) {
    target.amx_int8 = target.amx_bf16 = false;
  }
}

}  // namespace matlower
