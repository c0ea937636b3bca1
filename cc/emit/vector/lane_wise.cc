#include "cc/emit/vector/lane_wise.h"

#include "cc/ir/math_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower {
namespace {

// Points `call` at the overload that takes and gives its present types.
void Redeclare(llvm::IntrinsicInst& call) {
  const llvm::Function* callee = call.getCalledFunction();
  const auto parameters = llvm::map_to_vector(
      call.args(), [](const llvm::Use& operand) { return operand->getType(); });
  llvm::SmallVector<llvm::Type*> overloads;
  llvm::Intrinsic::getIntrinsicSignature(
      callee->getIntrinsicID(),
      llvm::FunctionType::get(call.getType(), parameters, /*isVarArg=*/false),
      overloads);
  call.setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
      call.getModule(), callee->getIntrinsicID(), overloads));
  // What is promised of the elements need not hold of padding.
  call.setAttributes(llvm::AttributeList::get(
      call.getContext(), call.getAttributes().getFnAttrs(), {}, {}));
}

}  // namespace

llvm::Value* EmitLaneWise(llvm::IRBuilderBase& builder,
                          const llvm::Instruction& inst,
                          llvm::ArrayRef<llvm::Value*> operands, size_t width,
                          bool allow_contract) {
  llvm::Instruction* copy = inst.clone();
  copy->mutateType(
      llvm::FixedVectorType::get(inst.getType()->getScalarType(), width));
  for (const auto [index, operand] : llvm::enumerate(operands)) {
    if (operand != nullptr) copy->setOperand(index, operand);
  }
  if (allow_contract && llvm::isa<llvm::FPMathOperator>(copy)) {
    copy->setHasAllowContract(true);
  }
  builder.Insert(copy);
  if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(copy)) Redeclare(*call);
  if (const auto* call = llvm::dyn_cast<MathCall>(&inst)) {
    llvm::cast<llvm::CallInst>(copy)->setCalledFunction(
        DeclareMathOp(*copy->getModule(), call->function(), copy->getType()));
  }
  return copy;
}

Reduction::Reduction(llvm::IRBuilderBase& builder,
                     const llvm::Instruction& call, bool allow_contract)
    : builder_(builder), call_(llvm::cast<llvm::IntrinsicInst>(call)) {
  if (llvm::isa<llvm::FPMathOperator>(call_)) {
    flags_ = call_.getFastMathFlags();
    if (allow_contract) flags_.setAllowContract();
  }
}

llvm::Value* Reduction::Combine(llvm::Value* a, llvm::Value* b) const {
  const llvm::Intrinsic::ID id = call_.getIntrinsicID();
  if (id == llvm::Intrinsic::vector_reduce_fmaximum ||
      id == llvm::Intrinsic::vector_reduce_fminimum ||
      !llvm::Instruction::isBinaryOp(
          llvm::getArithmeticReductionInstruction(id))) {
    return builder_.CreateBinaryIntrinsic(
        llvm::getMinMaxReductionIntrinsicOp(id), a, b, flags_);
  }
  return builder_.CreateBinOpFMF(
      static_cast<llvm::Instruction::BinaryOps>(
          llvm::getArithmeticReductionInstruction(id)),
      a, b, flags_);
}

llvm::Value* Reduction::Continue(llvm::Value* total,
                                 llvm::Value* vector) const {
  const llvm::Intrinsic::ID id = call_.getIntrinsicID();
  if (start() != nullptr) {
    return builder_.CreateIntrinsic(id, {vector->getType()}, {total, vector},
                                    flags_);
  }
  llvm::Value* part = builder_.CreateUnaryIntrinsic(id, vector, flags_);
  return total == nullptr ? part : Combine(total, part);
}

}  // namespace matlower
