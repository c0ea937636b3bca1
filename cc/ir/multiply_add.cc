#include "cc/ir/multiply_add.h"

#include <cstdint>
#include <string>

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

constexpr llvm::StringLiteral kPrefix = "matlower.multiply_add.";

}  // namespace

bool IsMultiplyAdd(const llvm::Function& function) {
  return function.isDeclaration() && function.getName().starts_with(kPrefix);
}

bool CallsMultiplyAdd(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  return call != nullptr && call->getCalledFunction() != nullptr &&
         IsMultiplyAdd(*call->getCalledFunction());
}

bool MatrixMultiplyAdd::classof(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  if (!CallsMultiplyAdd(value) || call == nullptr ||
      call->arg_size() != kAddendOperand + 1)
    return false;
  const auto size = [&](unsigned index) -> int64_t {
    const auto* constant =
        llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(index));
    return constant != nullptr && constant->getValue().ule(kMaxMatrixElements)
               ? static_cast<int64_t>(constant->getZExtValue())
               : 0;
  };
  const llvm::Type* element = call->getType()->getScalarType();
  const auto holds = [&](const llvm::Value* matrix, int64_t lanes) {
    return lanes != 0 && LaneCount(matrix->getType()) == lanes &&
           matrix->getType()->getScalarType() == element;
  };
  return !element->isPointerTy() && holds(call, size(2) * size(4)) &&
         holds(call->getArgOperand(0), size(2) * size(3)) &&
         holds(call->getArgOperand(1), size(3) * size(4)) &&
         holds(call->getArgOperand(kAddendOperand), size(2) * size(4));
}

MatrixMultiply* AsProduct(llvm::Value* value) {
  if (auto* product = llvm::dyn_cast<MatrixMultiply>(value)) return product;
  return llvm::dyn_cast<MatrixMultiplyAdd>(value);
}

const MatrixMultiply* AsProduct(const llvm::Value* value) {
  return AsProduct(const_cast<llvm::Value*>(value));
}

llvm::Value* AddendOf(const MatrixMultiply& product) {
  const auto* with_addend = llvm::dyn_cast<MatrixMultiplyAdd>(&product);
  return with_addend != nullptr ? with_addend->addend() : nullptr;
}

llvm::CallInst* CreateMultiplyAdd(llvm::IRBuilderBase& builder,
                                  llvm::Value* lhs, llvm::Value* rhs,
                                  llvm::Value* addend, Shape result) {
  return CallPureOp(builder, kPrefix.drop_back(), addend->getType(),
                    {lhs, rhs, builder.getInt32(result.rows),
                     builder.getInt32(LaneCount(lhs->getType()) / result.rows),
                     builder.getInt32(result.cols), addend});
}

llvm::CallInst* CallPureOp(llvm::IRBuilderBase& builder, llvm::StringRef stem,
                           llvm::Type* result,
                           llvm::ArrayRef<llvm::Value*> arguments) {
  std::string name;
  llvm::raw_string_ostream out(name);
  out << stem << "." << *result->getScalarType();
  llvm::SmallVector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) {
    types.push_back(argument->getType());
    if (const int64_t lanes = LaneCount(types.back())) {
      out << ".v" << lanes;
    } else if (const auto* number =
                   llvm::dyn_cast<llvm::ConstantInt>(argument)) {
      out << "." << number->getSExtValue();
    }
  }
  llvm::FunctionCallee callee =
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(
          name, llvm::FunctionType::get(result, types, /*isVarArg=*/false));
  auto* function = llvm::cast<llvm::Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setNoSync();
  function->addFnAttr(llvm::Attribute::NoCallback);
  return builder.CreateCall(callee, arguments);
}

llvm::CallInst* CreateView(llvm::IRBuilderBase& builder, llvm::Value* from,
                           const StridedLanes& lanes) {
  llvm::SmallVector<llvm::Value*> arguments{from,
                                            builder.getInt64(lanes.offset)};
  for (const auto [extent, step] : lanes.axes)
    arguments.append({builder.getInt64(extent), builder.getInt64(step)});
  return CallPureOp(builder, "matlower.view",
                    llvm::FixedVectorType::get(from->getType()->getScalarType(),
                                               lanes.shape().size()),
                    arguments);
}

}  // namespace matlower
