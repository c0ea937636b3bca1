#include "cc/raise/candidates.h"

#include <cstddef>
#include <utility>

#include "cc/ir/multiply_add.h"
#include "cc/raise/nest.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower::raising {
namespace {

constexpr size_t kMaxHelperBlocks = 16;
// The search for a product goes this many calls up, and then as many down.
constexpr int kMaxCallDepth = 3;
constexpr size_t kMaxNeighbours = 64;

bool StoresReal(const llvm::Instruction& inst) {
  return llvm::isa<llvm::StoreInst>(inst) &&
         inst.getOperand(0)->getType()->isFloatingPointTy();
}

using Functions = llvm::SmallSetVector<const llvm::Function*, 16>;

// Adds what `neighbours` gives for each of `functions`, and for those in turn.
void Spread(Functions& functions,
            llvm::function_ref<void(const llvm::Function&)> add_neighbours) {
  size_t next = 0;
  for (int depth = 0; depth < kMaxCallDepth; ++depth) {
    for (const size_t end = functions.size();
         next < end && functions.size() < kMaxNeighbours; ++next)
      add_neighbours(*functions[next]);
  }
}

}  // namespace

size_t CountLoops(const llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>>
      edges;
  llvm::FindFunctionBackedges(function, edges);
  return edges.size();
}

bool IsOffLimits(const llvm::Function& function) {
  return function.hasOptNone() || function.hasOptSize() ||
         function.isPresplitCoroutine() ||
         function.hasFnAttribute(llvm::Attribute::StrictFP) ||
         function.hasFnAttribute(llvm::Attribute::NoImplicitFloat);
}

bool AddsProduct(const llvm::Instruction& inst) {
  if (!IsElement(inst.getType())) return false;
  const std::optional<Update> update = MatchUpdate(inst, [](llvm::Value* sum) {
    return llvm::isa<llvm::PHINode, llvm::LoadInst>(sum);
  });
  // Most sums of integers are indices, which have a constant factor.
  return update && update->rhs != nullptr &&
         !llvm::isa<llvm::ConstantInt>(update->rhs);
}

bool MayHaveProductLoops(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), AddsProduct) &&
         CountLoops(function) >= 2;
}

bool HasRaisedProduct(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function),
      [](const llvm::Instruction& inst) { return CallsMultiplyAdd(&inst); });
}

bool IsHelperOfProducts(const llvm::Function& function) {
  if (function.use_empty() || function.size() > kMaxHelperBlocks ||
      function.hasFnAttribute(llvm::Attribute::NoInline) ||
      llvm::none_of(llvm::instructions(function), StoresReal) ||
      CountLoops(function) == 0)
    return false;
  Functions near;
  near.insert(&function);
  Spread(near, [&](const llvm::Function& callee) {
    for (const llvm::User* user : callee.users()) {
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(user))
        near.insert(call->getFunction());
    }
  });
  Spread(near, [&](const llvm::Function& caller) {
    for (const llvm::Instruction& inst : llvm::instructions(caller)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
      if (call != nullptr && call->getCalledFunction() != nullptr &&
          !call->getCalledFunction()->isDeclaration())
        near.insert(call->getCalledFunction());
    }
  });
  return llvm::any_of(near.getArrayRef().take_front(kMaxNeighbours),
                      [](const llvm::Function* other) {
                        return HasRaisedProduct(*other) ||
                               MayHaveProductLoops(*other);
                      });
}

}  // namespace matlower::raising
