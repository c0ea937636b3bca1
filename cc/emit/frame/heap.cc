#include "cc/emit/frame/heap.h"

#include "cc/emit/vector/loops.h"
#include "llvm/ADT/STLExtras.h"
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

HeapBlock::HeapBlock(const Plan& plan, llvm::IRBuilderBase& builder)
    : plan_(plan), builder_(builder) {
  if (llvm::any_of(plan.steps, [](const Step& step) {
        return step.kind == Step::Kind::kRelease;
      })) {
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
  llvm::Type* size = builder_.getIntPtrTy(plan_.function->getDataLayout());
  llvm::CallInst* block =
      CallLibc(builder_, "malloc", builder_.getPtrTy(),
               llvm::ConstantInt::get(
                   size, plan_.heap_bytes + plan_.slot_align.value()));
  block->addRetAttr(llvm::Attribute::NoAlias);
  return block;
}

llvm::Value* HeapBlock::Aligned(llvm::Value* block) {
  llvm::Value* address = builder_.CreatePtrToInt(block, builder_.getInt64Ty());
  return builder_.CreatePtrAdd(
      block, builder_.CreateAnd(builder_.CreateNeg(address),
                                plan_.slot_align.value() - 1));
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
  llvm::Function& function = *plan_.function;
  if (block_ != nullptr) {
    builder_.SetInsertPoint(block_->getNextNode());
    TrapIfNull(*block_);
  }

  // The unwinder skips a handler that doesn't match, unless it is a cleanup.
  for (llvm::BasicBlock& pad : function) {
    if (pad.isLandingPad()) pad.getLandingPadInst()->setCleanup(true);
  }
  const bool has_funclets =
      function.hasPersonalityFn() &&
      llvm::isScopedEHPersonality(
          llvm::classifyEHPersonality(function.getPersonalityFn()));
  llvm::EscapeEnumerator exits(function, "matrix.cleanup", !has_funclets);
  while (llvm::IRBuilder<>* exit = exits.Next()) Free(*exit);
  for (const llvm::Attribute::AttrKind kind :
       {llvm::Attribute::Memory, llvm::Attribute::NoFree,
        llvm::Attribute::NoSync, llvm::Attribute::Speculatable,
        llvm::Attribute::WillReturn}) {
    function.removeFnAttr(kind);
  }
}

}  // namespace matlower
