#include "cc/emit/vector/loops.h"

#include <algorithm>
#include <cstdint>

#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/MDBuilder.h"

namespace matlower {
namespace {

// Moves the builder without changing its debug location.
void MoveBefore(llvm::IRBuilderBase& builder, llvm::Instruction* position) {
  const llvm::DebugLoc location = builder.getCurrentDebugLocation();
  builder.SetInsertPoint(position);
  builder.SetCurrentDebugLocation(location);
}

// The builder's block, cut in two around an empty one.
struct Gap {
  llvm::BasicBlock* head;  // has no terminator yet
  llvm::BasicBlock* middle;
  llvm::BasicBlock* tail;
  llvm::Instruction* resume;
};

Gap OpenGap(llvm::IRBuilderBase& builder, const char* name) {
  llvm::Instruction* resume = &*builder.GetInsertPoint();
  // A blockaddress has to keep meaning the top of the block.
  if (resume->getParent()->hasAddressTaken()) {
    resume->getParent()->splitBasicBlock(resume);
  }
  llvm::BasicBlock* tail = resume->getParent();
  llvm::BasicBlock* head = tail->splitBasicBlockBefore(resume);
  head->takeName(tail);
  head->getTerminator()->eraseFromParent();
  return {head,
          llvm::BasicBlock::Create(builder.getContext(), name,
                                   tail->getParent(), tail),
          tail, resume};
}

}  // namespace

void LeaveLoopAlone(llvm::Instruction& latch) {
  llvm::LLVMContext& context = latch.getContext();
  llvm::MDBuilder metadata(context);
  llvm::MDNode* id = llvm::MDNode::getDistinct(
      context, {nullptr,
                llvm::MDNode::get(
                    context, metadata.createString("llvm.loop.unroll.disable")),
                llvm::MDNode::get(
                    context, {metadata.createString("llvm.loop.isvectorized"),
                              metadata.createConstant(llvm::ConstantInt::get(
                                  llvm::Type::getInt32Ty(context), 1))})});
  id->replaceOperandWith(0, id);
  latch.setMetadata(llvm::LLVMContext::MD_loop, id);
}

void EmitLoop(llvm::IRBuilderBase& builder, int64_t trips, int64_t step,
              Values& carried, llvm::function_ref<void(llvm::Value*)> body) {
  if (trips == 0) return;
  if (trips == 1) return body(builder.getInt64(0));

  const Gap gap = OpenGap(builder, "matrix.loop");
  builder.SetInsertPoint(gap.head);
  builder.CreateBr(gap.middle);
  builder.SetInsertPoint(gap.middle);
  llvm::PHINode* index = builder.CreatePHI(builder.getInt64Ty(), 2);
  index->addIncoming(builder.getInt64(0), gap.head);
  llvm::SmallVector<llvm::PHINode*, 16> phis;
  for (llvm::Value*& value : carried) {
    phis.push_back(builder.CreatePHI(value->getType(), 2));
    phis.back()->addIncoming(value, gap.head);
    value = phis.back();
  }
  auto* next = llvm::cast<llvm::Instruction>(builder.CreateAdd(
      index, builder.getInt64(step), "", /*HasNUW=*/true, /*HasNSW=*/true));
  LeaveLoopAlone(*builder.CreateCondBr(
      builder.CreateICmpEQ(next, builder.getInt64(trips * step)), gap.tail,
      gap.middle));

  MoveBefore(builder, next);
  body(index);
  index->addIncoming(next, gap.middle);
  for (const auto [phi, value] : llvm::zip_equal(phis, carried)) {
    phi->addIncoming(value, gap.middle);
  }
  MoveBefore(builder, gap.resume);
}

void ForEachSpan(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body) {
  Values nothing;
  ForEachSpan(builder, total, size, nothing, body);
}

void ForEachSpan(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size, Values& carried,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body) {
  EmitLoop(builder, total / size, size, carried,
           [&](llvm::Value* start) { body(start, size); });
  if (const int64_t edge = total % size; edge != 0) {
    body(builder.getInt64(total - edge), edge);
  }
}

void UnrollSpans(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body) {
  for (int64_t start = 0; start < total; start += size)
    body(builder.getInt64(start), std::min(size, total - start));
}

void ForEachBlock(
    llvm::IRBuilderBase& builder, Shape total, Shape size,
    llvm::function_ref<void(llvm::Value* row, llvm::Value* col, Shape)> body) {
  ForEachSpan(builder, total.cols, size.cols, [&](auto* col, auto cols) {
    ForEachSpan(builder, total.rows, size.rows,
                [&](auto* row, auto rows) { body(row, col, {rows, cols}); });
  });
}

void EmitIf(llvm::IRBuilderBase& builder, llvm::Value* condition,
            llvm::function_ref<void()> body, bool is_rare) {
  const Gap gap = OpenGap(builder, is_rare ? "matrix.rare" : "matrix.then");
  builder.SetInsertPoint(gap.head);
  builder.CreateCondBr(
      condition, gap.middle, gap.tail,
      is_rare
          ? llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights()
          : nullptr);
  builder.SetInsertPoint(gap.middle);
  MoveBefore(builder, builder.CreateBr(gap.tail));
  body();
  MoveBefore(builder, gap.resume);
}

Values EmitIfElse(llvm::IRBuilderBase& builder, llvm::Value* condition,
                  llvm::function_ref<Values()> usual,
                  llvm::function_ref<Values()> rare) {
  const Gap gap = OpenGap(builder, "matrix.then");
  llvm::BasicBlock* other = llvm::BasicBlock::Create(
      builder.getContext(), "matrix.rare", gap.tail->getParent(), gap.tail);
  builder.SetInsertPoint(gap.head);
  builder.CreateCondBr(
      condition, gap.middle, other,
      llvm::MDBuilder(builder.getContext()).createLikelyBranchWeights());
  const auto fill = [&](llvm::BasicBlock* block,
                        llvm::function_ref<Values()> body) {
    builder.SetInsertPoint(block);
    MoveBefore(builder, builder.CreateBr(gap.tail));
    return body();
  };
  Values merged = fill(gap.middle, usual);
  const Values others = fill(other, rare);
  MoveBefore(builder, gap.resume);
  for (auto [value, other_value] : llvm::zip_equal(merged, others)) {
    llvm::PHINode* phi = builder.CreatePHI(value->getType(), 2);
    phi->addIncoming(value, gap.middle);
    phi->addIncoming(other_value, other);
    value = phi;
  }
  return merged;
}

}  // namespace matlower
