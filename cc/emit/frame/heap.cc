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

llvm::CallInst* AllocateHeapBlock(llvm::IRBuilderBase& builder, int64_t bytes,
                                  llvm::Align align) {
  llvm::Type* size =
      builder.getIntPtrTy(builder.GetInsertBlock()->getDataLayout());
  llvm::CallInst* block =
      CallLibc(builder, "malloc", builder.getPtrTy(),
               llvm::ConstantInt::get(size, bytes + align.value()));
  block->addRetAttr(llvm::Attribute::NoAlias);
  return block;
}

llvm::Value* AlignHeapBlock(llvm::IRBuilderBase& builder, llvm::Value* block,
                            llvm::Align align) {
  llvm::Value* address = builder.CreatePtrToInt(block, builder.getInt64Ty());
  return builder.CreatePtrAdd(
      block, builder.CreateAnd(builder.CreateNeg(address), align.value() - 1));
}

void ReleaseHeapBlock(llvm::IRBuilderBase& builder, llvm::CallInst* block) {
  llvm::Function& function = *block->getFunction();
  builder.SetInsertPoint(block->getNextNode());
  EmitIf(builder, builder.CreateIsNull(block),
         [&] { builder.CreateIntrinsic(llvm::Intrinsic::trap, {}); });

  // The unwinder skips a handler that doesn't match, unless it is a cleanup.
  for (llvm::BasicBlock& pad : function) {
    if (pad.isLandingPad()) pad.getLandingPadInst()->setCleanup(true);
  }
  const bool has_funclets =
      function.hasPersonalityFn() &&
      llvm::isScopedEHPersonality(
          llvm::classifyEHPersonality(function.getPersonalityFn()));
  llvm::EscapeEnumerator exits(function, "matrix.cleanup", !has_funclets);
  while (llvm::IRBuilder<>* exit = exits.Next()) {
    CallLibc(*exit, "free", exit->getVoidTy(), block);
  }
  for (const llvm::Attribute::AttrKind kind :
       {llvm::Attribute::Memory, llvm::Attribute::NoFree,
        llvm::Attribute::NoSync, llvm::Attribute::Speculatable,
        llvm::Attribute::WillReturn}) {
    function.removeFnAttr(kind);
  }
}

}  // namespace matlower
