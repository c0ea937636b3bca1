#include <utility>
#include <vector>

#include "cc/canonicalize/canonicalize.h"
#include "cc/ir/lane_index.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ModRef.h"

namespace matlower {
namespace {

// A cache line, and the widest register.
constexpr llvm::Align kBufferAlignment = llvm::Align::Constant<64>();

bool GoesByPointer(const llvm::Type* type) {
  return IsWide(type) && HasByteLanes(type);
}

bool ShouldRewrite(const llvm::Function& function) {
  if (!function.hasLocalLinkage() ||
      llvm::none_of(function.getFunctionType()->subtypes(), GoesByPointer) ||
      function.isVarArg() || function.isPresplitCoroutine() ||
      function.hasFnAttribute(llvm::Attribute::Naked) ||
      function.getAttributes().hasAttrSomewhere(llvm::Attribute::InAlloca)) {
    return false;
  }
  const auto is_plain_call = [&](const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return llvm::isa_and_nonnull<llvm::CallInst, llvm::InvokeInst>(call) &&
           call->isCallee(&use) && !call->isMustTailCall() &&
           call->getFunctionType() == function.getFunctionType();
  };
  return llvm::all_of(function.uses(), is_plain_call) &&
         llvm::none_of(function, [](const llvm::BasicBlock& block) {
           return block.getTerminatingMustTailCall() != nullptr;
         });
}

// The callers' stack space for arguments and results. Calls share it, so the
// stack does not grow with their number.
class Buffers {
 public:
  llvm::Value* For(llvm::Function& caller, unsigned position,
                   llvm::Type* type) {
    llvm::AllocaInst*& buffer = buffers_[{&caller.front(), position, type}];
    if (buffer == nullptr) {
      const llvm::DataLayout& layout = caller.getDataLayout();
      // Bytes, since a vector's own size is rounded up to a power of two.
      buffer = new llvm::AllocaInst(
          llvm::ArrayType::get(llvm::Type::getInt8Ty(type->getContext()),
                               layout.getTypeStoreSize(type)),
          layout.getAllocaAddrSpace(), nullptr, kBufferAlignment, "by.pointer",
          caller.front().begin());
    }
    return buffer;
  }

 private:
  // The key has the entry block, which outlives the rewriting of its function.
  llvm::DenseMap<std::tuple<llvm::BasicBlock*, unsigned, llvm::Type*>,
                 llvm::AllocaInst*>
      buffers_;
};

// Each wide parameter becomes a pointer. A wide result adds a last parameter.
class SignatureRewriter {
 public:
  SignatureRewriter(llvm::Function& function, Buffers& buffers)
      : old_(function),
        buffers_(buffers),
        context_(function.getContext()),
        returns_by_pointer_(GoesByPointer(function.getReturnType())) {}

  void Run() {
    llvm::Function& function = Declare();
    for (llvm::User* user : llvm::make_early_inc_range(old_.users())) {
      RewriteCall(*llvm::cast<llvm::CallBase>(user), function);
    }
    MoveBody(function);
    old_.replaceAllUsesWith(&function);  // Those in metadata.
    old_.eraseFromParent();
    // No call of such a function will be left to speak of.
    if (function.hasFnAttribute(llvm::Attribute::AlwaysInline)) return;
    kCanonicalizeRemarks.Applied(function, "ByPointer",
                                 "takes and returns its matrices by pointer");
  }

 private:
  llvm::AttributeSet BufferAttributes(llvm::Type* type,
                                      llvm::Attribute::AttrKind access) const {
    llvm::AttrBuilder builder(context_);
    builder.addAttribute(llvm::Attribute::NoAlias)
        .addAttribute(access)
        .addCapturesAttr(llvm::CaptureInfo::none())
        .addAlignmentAttr(kBufferAlignment)
        .addDereferenceableAttr(old_.getDataLayout().getTypeStoreSize(type));
    return llvm::AttributeSet::get(context_, builder);
  }

  // Adapts the attributes of the function, or of a call to it.
  llvm::AttributeList Adapt(const llvm::AttributeList& old) const {
    std::vector<llvm::AttributeSet> parameters;
    for (const llvm::Argument& argument : old_.args()) {
      parameters.push_back(
          GoesByPointer(argument.getType())
              ? BufferAttributes(argument.getType(), llvm::Attribute::ReadOnly)
              : old.getParamAttrs(argument.getArgNo()));
    }
    if (returns_by_pointer_) {
      parameters.push_back(
          BufferAttributes(old_.getReturnType(), llvm::Attribute::WriteOnly));
    }
    llvm::AttrBuilder whole(context_, old.getFnAttrs());
    whole.removeAttribute(llvm::Attribute::Speculatable);
    if (whole.contains(llvm::Attribute::Memory)) {
      whole.addMemoryAttr(old.getMemoryEffects() |
                          llvm::MemoryEffects::argMemOnly());
    }
    return llvm::AttributeList::get(
        context_, llvm::AttributeSet::get(context_, whole),
        returns_by_pointer_ ? llvm::AttributeSet() : old.getRetAttrs(),
        parameters);
  }

  llvm::Function& Declare() {
    llvm::Type* pointer = old_.getDataLayout().getAllocaPtrType(context_);
    std::vector<llvm::Type*> parameters;
    for (llvm::Type* type : old_.getFunctionType()->params()) {
      parameters.push_back(GoesByPointer(type) ? pointer : type);
    }
    llvm::Type* result = old_.getReturnType();
    if (returns_by_pointer_) {
      parameters.push_back(pointer);
      result = llvm::Type::getVoidTy(context_);
    }
    llvm::Function* function = llvm::Function::Create(
        llvm::FunctionType::get(result, parameters, /*isVarArg=*/false),
        old_.getLinkage(), old_.getAddressSpace());
    old_.getParent()->getFunctionList().insert(old_.getIterator(), function);
    function->copyAttributesFrom(&old_);
    function->setAttributes(Adapt(old_.getAttributes()));
    function->setComdat(old_.getComdat());
    function->copyMetadata(&old_, 0);
    function->takeName(&old_);
    // A debugger must not call it by its source's signature.
    llvm::DISubprogram* subprogram = function->getSubprogram();
    if (subprogram != nullptr && subprogram->getType() != nullptr) {
      subprogram->replaceType(llvm::MDNode::replaceWithPermanent(
          subprogram->getType()->cloneWithCC(llvm::dwarf::DW_CC_nocall)));
    }
    return *function;
  }

  void RewriteCall(llvm::CallBase& call, llvm::Function& callee) {
    llvm::IRBuilder<> builder(&call);
    llvm::Function& caller = *call.getFunction();
    std::vector<llvm::Value*> arguments;
    for (llvm::Value* argument : call.args()) {
      if (GoesByPointer(argument->getType())) {
        llvm::Value* buffer =
            buffers_.For(caller, arguments.size() + 1, argument->getType());
        builder.CreateAlignedStore(argument, buffer, kBufferAlignment);
        argument = buffer;
      }
      arguments.push_back(argument);
    }
    if (returns_by_pointer_) {
      arguments.push_back(buffers_.For(caller, 0, call.getType()));
    }
    llvm::CallBase& replacement = CallLike(call, callee, arguments, builder);
    llvm::Value* result = &replacement;
    if (returns_by_pointer_) {
      result = builder.CreateAlignedLoad(call.getType(), arguments.back(),
                                         kBufferAlignment);
    }
    result->takeName(&call);
    call.replaceAllUsesWith(result);
    call.eraseFromParent();
  }

  // Leaves `builder` where the new call has returned.
  llvm::CallBase& CallLike(llvm::CallBase& call, llvm::Function& callee,
                           llvm::ArrayRef<llvm::Value*> arguments,
                           llvm::IRBuilderBase& builder) const {
    llvm::SmallVector<llvm::OperandBundleDef, 1> bundles;
    call.getOperandBundlesAsDefs(bundles);
    llvm::CallBase* replacement = nullptr;
    if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
      llvm::BasicBlock* next = invoke->getNormalDest();
      auto* returned = llvm::BasicBlock::Create(context_, "returned",
                                                call.getFunction(), next);
      replacement = builder.CreateInvoke(
          &callee, returned, invoke->getUnwindDest(), arguments, bundles);
      next->replacePhiUsesWith(call.getParent(), returned);
      builder.SetInsertPoint(returned);
      builder.SetInsertPoint(builder.CreateBr(next));
    } else {
      replacement = builder.CreateCall(&callee, arguments, bundles);
    }
    replacement->setCallingConv(call.getCallingConv());
    replacement->setAttributes(Adapt(call.getAttributes()));
    replacement->copyMetadata(call, {llvm::LLVMContext::MD_prof});
    return *replacement;
  }

  void MoveBody(llvm::Function& function) {
    function.splice(function.begin(), &old_);
    llvm::IRBuilder<> builder(context_);
    builder.SetInsertPoint(function.front().getFirstNonPHIOrDbgOrAlloca());
    for (auto [from, to] : llvm::zip(old_.args(), function.args())) {
      llvm::Value* value = &to;
      if (GoesByPointer(from.getType())) {
        value =
            builder.CreateAlignedLoad(from.getType(), &to, kBufferAlignment);
      }
      value->takeName(&from);
      from.replaceAllUsesWith(value);
    }
    if (!returns_by_pointer_) return;
    for (llvm::BasicBlock& block : function) {
      auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
      if (exit == nullptr) continue;
      builder.SetInsertPoint(exit);
      builder.CreateAlignedStore(exit->getReturnValue(),
                                 function.getArg(function.arg_size() - 1),
                                 kBufferAlignment);
      builder.CreateRetVoid();
      exit->eraseFromParent();
    }
  }

  llvm::Function& old_;
  Buffers& buffers_;
  llvm::LLVMContext& context_;
  bool returns_by_pointer_;
};

}  // namespace

bool PassMatricesByPointer(llvm::Module& module) {
  Buffers buffers;
  bool changed = false;
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (!ShouldRewrite(function)) continue;
    SignatureRewriter(function, buffers).Run();
    changed = true;
  }
  return changed;
}

}  // namespace matlower
