#include "cc/ir/matrix_ops.h"

#include <cstdint>

#include "cc/ir/math_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/strided_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
bool IsMatrixIntrinsic(llvm::Intrinsic::ID id) {
  return id == llvm::Intrinsic::matrix_multiply ||
         id == llvm::Intrinsic::matrix_transpose ||
         id == llvm::Intrinsic::matrix_column_major_load ||
         id == llvm::Intrinsic::matrix_column_major_store;
}

bool IsMatrixIntrinsic(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return call != nullptr && IsMatrixIntrinsic(call->getIntrinsicID());
}

bool HasMatrixIntrinsic(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function),
      [](const llvm::Instruction& inst) { return IsMatrixIntrinsic(&inst); });
}

bool IsMatrixOperation(const llvm::Instruction& inst) {
  return IsMatrixIntrinsic(&inst) || CallsStridedOp(inst) ||
         CallsMultiplyAdd(&inst);
}

int64_t LaneCount(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector == nullptr ? 0 : vector->getNumElements();
}

bool IsWide(const llvm::Type* type) {
  return LaneCount(type) * type->getScalarSizeInBits() > kWideBytes * 8;
}

bool IsLaneWiseIntrinsic(llvm::Intrinsic::ID id) {
  return id == llvm::Intrinsic::arithmetic_fence ||
         llvm::isTriviallyVectorizable(id);
}

bool IsReduction(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  return call != nullptr && call->getCalledFunction()->getName().starts_with(
                                "llvm.vector.reduce.");
}

bool IsLaneWise(const llvm::Instruction& inst) {
  const int64_t lanes = LaneCount(inst.getType());
  if (lanes == 0 || inst.getType()->isPtrOrPtrVectorTy()) return false;
  const auto has_same_lanes = [&](const llvm::Value* operand) {
    return LaneCount(operand->getType()) == lanes &&
           !operand->getType()->isPtrOrPtrVectorTy();
  };
  if (llvm::isa<llvm::CastInst, llvm::CmpInst>(inst)) {
    return has_same_lanes(inst.getOperand(0));
  }
  if (llvm::isa<MathCall>(inst)) return true;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst)) {
    return IsLaneWiseIntrinsic(call->getIntrinsicID()) &&
           llvm::all_of(call->args(), [&](const llvm::Value* operand) {
             return !operand->getType()->isVectorTy() ||
                    has_same_lanes(operand);
           });
  }
  return llvm::isa<llvm::UnaryOperator, llvm::BinaryOperator, llvm::SelectInst,
                   llvm::FreezeInst>(inst);
}

bool IsMove(const llvm::Instruction& inst) {
  if (llvm::isa<llvm::ExtractElementInst, llvm::InsertElementInst>(inst)) {
    const auto* index = llvm::dyn_cast<llvm::ConstantInt>(
        inst.getOperand(inst.getNumOperands() - 1));
    return index != nullptr &&
           index->getValue().ult(LaneCount(inst.getOperand(0)->getType()));
  }
  return llvm::isa<llvm::ShuffleVectorInst, MatrixTranspose, MatrixView,
                   MatrixUpdate>(inst);
}

std::optional<Source> SourceOf(const llvm::Instruction& move, int64_t element) {
  if (const auto* transpose = llvm::dyn_cast<MatrixTranspose>(&move))
    return Source{0, TransposedLane(element, transpose->shape())};
  if (const auto* view = llvm::dyn_cast<MatrixView>(&move))
    return Source{0, view->lanes().LaneOf(element)};
  if (const auto* update = llvm::dyn_cast<MatrixUpdate>(&move)) {
    const std::optional<int64_t> in_part = update->lanes().ElementAt(element);
    return in_part ? Source{1, *in_part} : Source{0, element};
  }
  if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&move)) {
    const int lane = shuffle->getMaskValue(element);
    const int64_t lanes = LaneCount(move.getOperand(0)->getType());
    if (lane == llvm::PoisonMaskElem) return std::nullopt;
    return Source{lane < lanes ? 0U : 1U, lane % lanes};
  }
  const auto index = static_cast<int64_t>(
      llvm::cast<llvm::ConstantInt>(move.getOperand(move.getNumOperands() - 1))
          ->getZExtValue());
  if (llvm::isa<llvm::ExtractElementInst>(move)) return Source{0, index};
  return element == index ? Source{1, 0} : Source{0, element};
}

}  // namespace matlower
