#include "cc/canonicalize/canonicalize.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

llvm::SmallVector<llvm::IntrinsicInst*> CallsOf(llvm::Function& function,
                                                llvm::Intrinsic::ID id) {
  llvm::SmallVector<llvm::IntrinsicInst*> calls;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
    if (call != nullptr && call->getIntrinsicID() == id) calls.push_back(call);
  }
  return calls;
}

// A block is laid out as: padding, the frame, the address of the block.
class FrameAligner {
 public:
  FrameAligner(llvm::Function& coroutine, llvm::Type* size_type)
      : builder_(coroutine.getContext()), size_type_(size_type) {}

  // Makes the coroutine ask for, and give back, a block with room for that.
  void Enlarge(llvm::IntrinsicInst& size) {
    builder_.SetInsertPoint(&size);
    llvm::Value* extra = builder_.CreateAdd(
        Query(llvm::Intrinsic::coro_align),
        llvm::ConstantInt::get(size_type_,
                               size.getDataLayout().getPointerSize()));
    size.replaceAllUsesWith(
        builder_.CreateAdd(Query(llvm::Intrinsic::coro_size), extra));
    size.eraseFromParent();
  }

  void PlaceFrame(llvm::IntrinsicInst& begin) {
    llvm::Value* block = begin.getArgOperand(1);
    begin.setArgOperand(
        1, UnlessNull(block, &begin, [&] {
          llvm::Value* mask =
              builder_.CreateSub(Query(llvm::Intrinsic::coro_align),
                                 llvm::ConstantInt::get(size_type_, 1));
          llvm::Value* distance =
              builder_.CreateNeg(builder_.CreatePtrToInt(block, size_type_));
          llvm::Value* frame =
              builder_.CreatePtrAdd(block, builder_.CreateAnd(distance, mask));
          builder_.CreateAlignedStore(block, EndOf(frame), llvm::Align(1));
          return frame;
        }));
  }

  void FindBlock(llvm::IntrinsicInst& frame) {
    const auto uses = llvm::to_vector(llvm::make_pointer_range(frame.uses()));
    llvm::Value* block = UnlessNull(&frame, frame.getNextNode(), [&] {
      return builder_.CreateAlignedLoad(frame.getType(), EndOf(&frame),
                                        llvm::Align(1));
    });
    for (llvm::Use* use : uses) use->set(block);
  }

 private:
  llvm::Value* Query(llvm::Intrinsic::ID id) {
    return builder_.CreateIntrinsic(id, {size_type_}, {});
  }

  llvm::Value* EndOf(llvm::Value* frame) {
    return builder_.CreatePtrAdd(frame, Query(llvm::Intrinsic::coro_size));
  }

  // Gives what `map` emits ahead of `position`, or null if `pointer` is. It is
  // null where the frame has been moved to the caller's stack.
  llvm::Value* UnlessNull(llvm::Value* pointer, llvm::Instruction* position,
                          llvm::function_ref<llvm::Value*()> map) {
    builder_.SetInsertPoint(position);
    llvm::BasicBlock* head = position->getParent();
    llvm::Instruction* then = llvm::SplitBlockAndInsertIfThen(
        builder_.CreateIsNotNull(pointer), position, /*Unreachable=*/false);
    builder_.SetInsertPoint(then);
    llvm::Value* mapped = map();
    builder_.SetInsertPoint(position);
    llvm::PHINode* result = builder_.CreatePHI(pointer->getType(), 2);
    result->addIncoming(pointer, head);
    result->addIncoming(mapped, then->getParent());
    return result;
  }

  llvm::IRBuilder<> builder_;
  llvm::Type* size_type_;
};

}  // namespace

bool AlignCoroutineFrame(llvm::Function& function) {
  namespace id = llvm::Intrinsic;
  // A coroutine that asks for its frame's alignment provides it, as one does
  // after this rewrite.
  if (!function.isPresplitCoroutine() ||
      !CallsOf(function, id::coro_align).empty())
    return false;
  // The intrinsics of a coroutine that has been split and inlined here have
  // another id, and its size is a constant by now.
  const auto own_calls = [&](id::ID kind) {
    llvm::SmallVector<llvm::IntrinsicInst*> calls = CallsOf(function, kind);
    llvm::erase_if(calls, [](const llvm::IntrinsicInst* call) {
      const auto* token =
          llvm::dyn_cast<llvm::IntrinsicInst>(call->getArgOperand(0));
      return token == nullptr || token->getIntrinsicID() != id::coro_id ||
             !llvm::isa<llvm::ConstantPointerNull>(token->getArgOperand(3));
    });
    return calls;
  };
  const auto sizes = CallsOf(function, id::coro_size);
  const auto begins = own_calls(id::coro_begin);
  if (sizes.empty() || begins.empty()) return false;
  FrameAligner aligner(function, sizes.front()->getType());
  for (llvm::IntrinsicInst* size : sizes) aligner.Enlarge(*size);
  for (llvm::IntrinsicInst* begin : begins) aligner.PlaceFrame(*begin);
  for (llvm::IntrinsicInst* frame : own_calls(id::coro_free))
    aligner.FindBlock(*frame);
  return true;
}

}  // namespace matlower
