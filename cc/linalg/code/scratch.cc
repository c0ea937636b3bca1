#include "cc/linalg/code/scratch.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "cc/linalg/code/code.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::linalg {
namespace {

int64_t BytesOf(const llvm::Value* buffer) {
  return static_cast<int64_t>(llvm::cast<llvm::AllocaInst>(buffer)
                                  ->getAllocatedType()
                                  ->getArrayNumElements());
}

}  // namespace

llvm::AllocaInst* Scratch::Allocate(int64_t bytes) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  llvm::IRBuilder<> builder(&entry, entry.begin());
  builder.SetCurrentDebugLocation({});
  llvm::AllocaInst* buffer = builder.CreateAlloca(
      llvm::ArrayType::get(builder.getInt8Ty(), bytes), nullptr, "linalg.work");
  buffer->setAlignment(align_);
  return buffer;
}

Scratch::Buffer Scratch::Take(int64_t bytes) {
  if (block_ != nullptr) {
    llvm::IRBuilder<> builder(heap_->getParent(), ++heap_->getIterator());
    llvm::Value* start =
        builder.CreatePtrAdd(heap_, builder.getInt64(heap_bytes_));
    heap_bytes_ += static_cast<int64_t>(llvm::alignTo(bytes, align_));
    return std::make_shared<llvm::Value*>(start);
  }
  const Buffer* best = nullptr;
  for (const Buffer& buffer : pool_) {
    // A much larger one is left for what needs it.
    if (buffer.use_count() == 1 && BytesOf(*buffer) >= bytes &&
        BytesOf(*buffer) <= 4 * bytes &&
        (best == nullptr || BytesOf(*buffer) < BytesOf(**best)))
      best = &buffer;
  }
  if (best != nullptr) return *best;
  llvm::AllocaInst* buffer = Allocate(bytes);
  // This emits nothing, but keeps SROA from promoting the buffer.
  llvm::IRBuilder<> builder(buffer->getParent(), ++buffer->getIterator());
  builder.SetCurrentDebugLocation({});
  builder.setIsFPConstrained(
      function_.hasFnAttribute(llvm::Attribute::StrictFP));
  builder.CreateIntrinsic(llvm::Intrinsic::fake_use, {buffer});
  return pool_.emplace_back(std::make_shared<llvm::Value*>(buffer));
}

llvm::Value* Scratch::TakeForGood(int64_t bytes) { return Allocate(bytes); }

void Scratch::OpenHeap(Code& code) {
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Type* size = builder.getIntPtrTy(function_.getDataLayout());
  // The size is filled in once it is known.
  block_ = builder.CreateMalloc(size, builder.getInt8Ty(),
                                llvm::ConstantInt::get(size, 1), nullptr);
  block_->setDoesNotThrow();
  code.If({code, builder.CreateIsNull(block_)}, Odds::kRare,
          [&] { builder.CreateIntrinsic(llvm::Intrinsic::trap, {}); });
  llvm::Value* address = builder.CreatePtrToInt(block_, builder.getInt64Ty());
  heap_ = llvm::cast<llvm::Instruction>(builder.CreatePtrAdd(
      block_,
      builder.CreateAnd(builder.CreateNeg(address), align_.value() - 1)));
  heap_bytes_ = 0;
  for (const llvm::Attribute::AttrKind kind :
       {llvm::Attribute::Memory, llvm::Attribute::NoFree,
        llvm::Attribute::NoSync, llvm::Attribute::Speculatable,
        llvm::Attribute::WillReturn})
    function_.removeFnAttr(kind);
}

void Scratch::CloseHeap(Code& code) {
  llvm::Use& size = block_->getArgOperandUse(0);
  size = llvm::ConstantInt::get(size->getType(), heap_bytes_ + align_.value());
  code.builder().CreateFree(std::exchange(block_, nullptr))->setDoesNotThrow();
}

}  // namespace matlower::linalg
