#include "cc/planner/storage/heap_block.h"

#include <cstdint>
#include <vector>

#include "cc/ir/small_frame.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

bool MayJumpOut(const llvm::CallBase& call,
                const llvm::TargetLibraryInfo& library) {
  if (llvm::isa<llvm::IntrinsicInst>(call))
    return call.getIntrinsicID() == llvm::Intrinsic::eh_sjlj_longjmp;
  if (call.willReturn() || call.isInlineAsm() || IsMatrixOperation(call))
    return false;
  // LLVM doesn't list longjmp, and of those that it lists only qsort calls
  // back.
  llvm::LibFunc known{};
  return !library.getLibFunc(call, known) || known == llvm::LibFunc_qsort;
}

bool IsRelease(const Step& step) { return step.kind == Step::Kind::kRelease; }

}  // namespace

bool NeedsHeap(const Plan& plan) {
  int64_t bytes = 0;
  for (const Slot& slot : plan.slots) bytes += slot.bytes;
  // A coroutine returns at each suspension, and its frame is not the stack.
  if (bytes <= kMaxStackBytes || plan.function->isPresplitCoroutine() ||
      HasSmallFrame(*plan.function))
    return false;
  // Freestanding code has no malloc.
  const llvm::TargetLibraryInfoImpl system(
      plan.function->getParent()->getTargetTriple());
  const llvm::TargetLibraryInfo library(system, plan.function);
  return library.has(llvm::LibFunc_malloc) && library.has(llvm::LibFunc_free);
}

bool AddReleases(Plan& plan) {
  // A call in one of Windows's funclets would need an operand bundle.
  if (plan.function->hasPersonalityFn() &&
      llvm::isScopedEHPersonality(
          llvm::classifyEHPersonality(plan.function->getPersonalityFn())))
    return false;
  const llvm::TargetLibraryInfoImpl system(
      plan.function->getParent()->getTargetTriple());
  const llvm::TargetLibraryInfo library(system, plan.function);
  for (llvm::Instruction& inst : llvm::instructions(*plan.function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
    if (call != nullptr && MayJumpOut(*call, library)) {
      plan.steps.push_back(
          {.kind = Step::Kind::kRelease, .source = &inst, .position = &inst});
    }
  }
  return llvm::any_of(plan.steps, IsRelease);
}

void MoveExcessToHeap(Plan& plan) {
  auto slots = llvm::to_vector(llvm::make_pointer_range(plan.slots));
  llvm::stable_sort(
      slots, [](const Slot* a, const Slot* b) { return a->bytes < b->bytes; });
  int64_t total = 0;
  for (const Slot* slot : slots) total += slot->outlives_call ? slot->bytes : 0;
  plan.may_leak = total > kMaxStackBytesAcrossCalls;
  if (plan.may_leak) total = 0;
  for (Slot* slot : slots) {
    if (slot->outlives_call && !plan.may_leak) continue;
    total += slot->bytes;
    if (total <= kMaxStackBytes) continue;
    slot->heap_offset = plan.heap_bytes;
    plan.heap_bytes += slot->bytes;
  }
  if (plan.may_leak || plan.heap_bytes == 0)
    std::erase_if(plan.steps, IsRelease);
}

}  // namespace matlower
