#include "cc/stack/analysis/kind.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::stack {
namespace {

bool IsAllScalar(const llvm::Instruction& inst) {
  const auto is_scalar = [](const llvm::Value* value) {
    return !value->getType()->isVectorTy() &&
           !value->getType()->isAggregateType();
  };
  return is_scalar(&inst) && llvm::all_of(inst.operand_values(), is_scalar);
}

Kind KindOfScalarWork(const llvm::Instruction& inst) {
  if (llvm::isa<llvm::GetElementPtrInst>(inst)) return Kind::kAddress;
  const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  if ((intrinsic != nullptr &&
       IsLaneWiseIntrinsic(intrinsic->getIntrinsicID())) ||
      llvm::isa<MathCall, llvm::UnaryOperator, llvm::BinaryOperator,
                llvm::CastInst, llvm::CmpInst, llvm::SelectInst,
                llvm::FreezeInst>(inst))
    return Kind::kLaneWise;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  if (call == nullptr || call->getCalledFunction() == nullptr ||
      call->hasOperandBundles() || call->isConvergent() ||
      call->cannotDuplicate())
    return Kind::kUnknown;
  return call->hasFnAttr(kOncePerGroup) ? Kind::kGroupCall : Kind::kItemCall;
}

}  // namespace

Kind KindOf(const llvm::Instruction& inst) {
  if (inst.isTerminator()) return Kind::kBranch;
  if (llvm::isa<llvm::PHINode>(inst)) return Kind::kPhi;
  if (const std::optional<MemoryOp> op = MemoryOp::Of(inst)) {
    if (!op->IsSimple()) return Kind::kUnknown;
    return op->stored != nullptr ? Kind::kStore : Kind::kLoad;
  }
  if (IsMove(inst)) return Kind::kMove;
  if (IsLaneWise(inst)) return Kind::kLaneWise;
  if (llvm::isa<MatrixMultiply>(inst)) return Kind::kProduct;
  if (IsReduction(inst)) return Kind::kReduction;
  if (llvm::isa<LinalgCall>(inst)) return Kind::kLinalg;
  if (llvm::isa<llvm::WithOverflowInst>(inst)) return Kind::kWithOverflow;
  if (llvm::isa<llvm::ExtractValueInst>(inst)) {
    return llvm::isa<LinalgCall, llvm::WithOverflowInst>(inst.getOperand(0))
               ? Kind::kField
               : Kind::kUnknown;
  }
  if (llvm::isa<llvm::ExtractElementInst, llvm::InsertElementInst>(inst))
    return Kind::kIndexedMove;
  if (llvm::isa<llvm::BitCastInst>(inst) && inst.getType()->isIntegerTy() &&
      inst.getOperand(0)->getType()->isIntOrIntVectorTy(1))
    return Kind::kPackedBits;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst)) {
    if (call->getIntrinsicID() == llvm::Intrinsic::prefetch)
      return Kind::kPrefetch;
    if (call->isAssumeLikeIntrinsic() && call->getType()->isVoidTy())
      return Kind::kHint;
  }
  return IsAllScalar(inst) && !inst.isVolatile() ? KindOfScalarWork(inst)
                                                 : Kind::kUnknown;
}

int64_t ElementCount(const llvm::Value& value) {
  return std::max<int64_t>(1, LaneCount(value.getType()));
}

bool IsUnrolled(const MatrixMultiply& call, const llvm::SmallBitVector& live) {
  return static_cast<int64_t>(live.count()) * call.depth() <= kMaxUnrolledTerms;
}

llvm::SmallVector<llvm::Value*, 4> ValueOperands(
    const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  llvm::SmallVector<llvm::Value*, 4> operands;
  for (const llvm::Use& operand :
       call != nullptr ? call->args() : inst.operands()) {
    if (!llvm::isa<llvm::BasicBlock>(operand)) operands.push_back(operand);
  }
  return operands;
}

bool KeepsScalar(const llvm::Instruction& inst, unsigned operand) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  return call != nullptr && llvm::isVectorIntrinsicWithScalarOpAtArg(
                                call->getIntrinsicID(), operand, nullptr);
}

bool FitsLanes(const llvm::Type* type) {
  if (type->isPointerTy()) return type->getPointerAddressSpace() == 0;
  const llvm::Type* element = type->getScalarType();
  return !type->isScalableTy() &&
         (element->isFloatTy() || element->isDoubleTy() ||
          (element->isIntegerTy() && element->getIntegerBitWidth() <= 64));
}

std::string Describe(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  if (call != nullptr && call->getCalledFunction() != nullptr)
    return absl::StrCat("a call of ",
                        call->getCalledFunction()->getName().str());
  return absl::StrCat(inst.isVolatile() ? "a volatile" : "an", " instruction '",
                      inst.getOpcodeName(), "'");
}

}  // namespace matlower::stack
