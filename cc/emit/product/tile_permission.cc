#include "cc/emit/product/tile_permission.h"

#include <cstdint>

#include "cc/target/tiles.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

enum Answer : uint8_t { kNotAsked, kGranted, kRefused };

// Gives an i1. A refusal is not the program's error, so errno is kept.
llvm::Value* AskLinux(llvm::IRBuilderBase& builder, llvm::Module& module) {
  llvm::Type* word = builder.getInt64Ty();
  llvm::Value* errno_address = builder.CreateCall(
      module.getOrInsertFunction("__errno_location", builder.getPtrTy()));
  llvm::Value* error = builder.CreateLoad(builder.getInt32Ty(), errno_address);
  llvm::SmallVector<llvm::Value*, 3> arguments;
  for (const uint64_t number : kTileRequest) {
    arguments.push_back(builder.getInt64(number));
  }
  llvm::Value* result = builder.CreateCall(
      module.getOrInsertFunction(
          "syscall", llvm::FunctionType::get(word, word, /*isVarArg=*/true)),
      arguments);
  builder.CreateStore(error, errno_address);
  return builder.CreateIsNull(result);
}

llvm::Function* Define(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::IRBuilder<> builder(context);
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getInt1Ty(), /*isVarArg=*/false),
      llvm::GlobalValue::InternalLinkage, kTilesAreFree, module);
  function->setDoesNotThrow();
  function->addFnAttr(llvm::Attribute::NoInline);
  function->addFnAttr("target-features", "+amx-tile");
  function->addFnAttr(kPrivateTiles);
  llvm::Value* remembered = new llvm::GlobalVariable(
      module, builder.getInt8Ty(), /*isConstant=*/false,
      llvm::GlobalValue::InternalLinkage, builder.getInt8(kNotAsked),
      "matlower.tile_permission");
  const auto block = [&](const char* name) {
    return llvm::BasicBlock::Create(context, name, function);
  };
  llvm::BasicBlock* entry = block("entry");
  llvm::BasicBlock* ask = block("ask");
  llvm::BasicBlock* granted = block("granted");
  llvm::BasicBlock* refused = block("refused");

  builder.SetInsertPoint(entry);
  llvm::Value* config = builder.CreateAlloca(
      llvm::ArrayType::get(builder.getInt8Ty(), kTileConfigBytes));
  // Threads that race here all ask, and all get the same answer.
  llvm::LoadInst* answer = builder.CreateLoad(builder.getInt8Ty(), remembered);
  answer->setAtomic(llvm::AtomicOrdering::Acquire);
  llvm::SwitchInst* known = builder.CreateSwitch(answer, ask);
  known->addCase(builder.getInt8(kGranted), granted);
  known->addCase(builder.getInt8(kRefused), refused);

  builder.SetInsertPoint(ask);
  llvm::Value* is_granted = AskLinux(builder, module);
  builder
      .CreateStore(builder.CreateSelect(is_granted, builder.getInt8(kGranted),
                                        builder.getInt8(kRefused)),
                   remembered)
      ->setAtomic(llvm::AtomicOrdering::Release);
  builder.CreateCondBr(is_granted, granted, refused);

  builder.SetInsertPoint(granted);
  builder.CreateIntrinsic(llvm::Intrinsic::x86_sttilecfg, {config});
  llvm::Value* palette = builder.CreateLoad(builder.getInt8Ty(), config);
  builder.CreateRet(builder.CreateIsNull(palette));

  builder.SetInsertPoint(refused);
  builder.CreateRet(builder.getFalse());
  return function;
}

}  // namespace

llvm::Value* EmitTilesAreFree(llvm::IRBuilderBase& builder) {
  llvm::Function& caller = *builder.GetInsertBlock()->getParent();
  llvm::Module& module = *caller.getParent();
  llvm::Function* function = module.getFunction(kTilesAreFree);
  if (function == nullptr) function = Define(module);
  for (const llvm::Attribute::AttrKind kind :
       {llvm::Attribute::Memory, llvm::Attribute::NoSync,
        llvm::Attribute::Speculatable}) {
    caller.removeFnAttr(kind);
  }
  llvm::CallInst* call = builder.CreateCall(function);
  // The verifier wants a location on any call that could be inlined.
  if (llvm::DISubprogram* scope = caller.getSubprogram();
      scope != nullptr && !call->getDebugLoc()) {
    call->setDebugLoc(llvm::DILocation::get(caller.getContext(), 0, 0, scope));
  }
  return call;
}

}  // namespace matlower
