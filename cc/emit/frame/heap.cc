#include "cc/emit/frame/heap.h"

#include <cstdint>
#include "cc/emit/vector/loops.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/EscapeEnumerator.h"

namespace matlower {
namespace {

llvm::CallInst* CallLibc(llvm::IRBuilderBase& builder, llvm::StringRef name,
                         llvm::Type* result, llvm::Value* argument) {
  llvm::Function& caller = *builder.GetInsertBlock()->getParent();
  llvm::CallInst* call =
      builder.CreateCall(caller.getParent()->getOrInsertFunction(
                             name, result, argument->getType()),
                         argument);
  call->setDoesNotThrow();
  // The verifier wants a location on any call that could be inlined.
  if (llvm::DISubprogram* scope = caller.getSubprogram()) {
    call->setDebugLoc(llvm::DILocation::get(caller.getContext(), 0, 0, scope));
  }
  return call;
}

}  // namespace

HeapBlock::HeapBlock(llvm::IRBuilderBase& builder, int64_t bytes,
                     llvm::Align align, Lifetime lifetime)
    : builder_(builder),
      function_(*builder.GetInsertBlock()->getParent()),
      bytes_(bytes),
      align_(align) {
  if (lifetime == Lifetime::kUntilRelease) {
    variable_ =
        builder.CreateAlloca(builder.getPtrTy(), nullptr, "matrix.heap");
    builder.CreateStore(llvm::Constant::getNullValue(builder.getPtrTy()),
                        variable_);
  } else {
    block_ = Allocate();
    start_ = Aligned(block_);
  }
}

llvm::CallInst* HeapBlock::Allocate() {
  llvm::Type* size = builder_.getIntPtrTy(function_.getDataLayout());
  llvm::CallInst* block =
      CallLibc(builder_, "malloc", builder_.getPtrTy(),
               llvm::ConstantInt::get(size, bytes_ + align_.value()));
  block->addRetAttr(llvm::Attribute::NoAlias);
  return block;
}

llvm::Value* HeapBlock::Aligned(llvm::Value* block) {
  llvm::Value* address = builder_.CreatePtrToInt(block, builder_.getInt64Ty());
  return builder_.CreatePtrAdd(
      block,
      builder_.CreateAnd(builder_.CreateNeg(address), align_.value() - 1));
}

void HeapBlock::TrapIfNull(llvm::CallInst& block) {
  EmitIf(builder_, builder_.CreateIsNull(&block),
         [&] { builder_.CreateIntrinsic(llvm::Intrinsic::trap, {}); });
}

void HeapBlock::Free(llvm::IRBuilderBase& builder) {
  llvm::Value* block = block_;
  if (block == nullptr)
    block = builder.CreateLoad(builder.getPtrTy(), variable_);
  CallLibc(builder, "free", builder.getVoidTy(), block);
}

llvm::Value* HeapBlock::Acquire() {
  if (start_ != nullptr) return start_;
  const auto load = [&] {
    return builder_.CreateLoad(builder_.getPtrTy(), variable_);
  };
  EmitIf(
      builder_, builder_.CreateIsNull(load()),
      [&] {
        llvm::CallInst* block = Allocate();
        builder_.CreateStore(block, variable_);
        TrapIfNull(*block);
      },
      /*is_rare=*/false);
  return Aligned(load());
}

void HeapBlock::Release() {
  Free(builder_);
  builder_.CreateStore(llvm::Constant::getNullValue(builder_.getPtrTy()),
                       variable_);
}

void HeapBlock::Finish() {
  if (block_ != nullptr) {
    builder_.SetInsertPoint(block_->getNextNode());
    TrapIfNull(*block_);
  }

  // The unwinder skips a handler that doesn't match, unless it is a cleanup.
  for (llvm::BasicBlock& pad : function_) {
    if (pad.isLandingPad()) pad.getLandingPadInst()->setCleanup(true);
  }
  const bool has_funclets =
      function_.hasPersonalityFn() &&
      llvm::isScopedEHPersonality(
          llvm::classifyEHPersonality(function_.getPersonalityFn()));
  llvm::EscapeEnumerator exits(function_, "matrix.cleanup", !has_funclets);
  while (llvm::IRBuilder<>* exit = exits.Next()) Free(*exit);
  for (const llvm::Attribute::AttrKind kind :
       {llvm::Attribute::Memory, llvm::Attribute::NoFree,
        llvm::Attribute::NoSync, llvm::Attribute::Speculatable,
        llvm::Attribute::WillReturn}) {
    function_.removeFnAttr(kind);
  }
}

}  // namespace matlower
