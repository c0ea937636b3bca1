#include "cc/raise/sized_helpers.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/raise/candidates.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace matlower::raising {
namespace {

constexpr unsigned kMaxHelperInstructions = 300;
constexpr int64_t kMaxHelperFrameBytes = 1024;
constexpr size_t kMaxBoundValues = 16;
// A helper may be reached through this many others that pass the sizes on.
constexpr int kMaxWrappers = 2;

using Parameters = llvm::SmallSetVector<unsigned, 4>;

// Adds the parameters that `start` is computed from, or loaded through. Returns
// false if it comes of anything else but constants and counters.
bool AddSources(const llvm::Value* start, Parameters& parameters) {
  llvm::SmallSetVector<const llvm::Value*, 8> values;
  values.insert(start);
  for (size_t next = 0; next < values.size(); ++next) {
    const llvm::Value* value = values[next];
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value)) {
      parameters.insert(argument->getArgNo());
    } else if (llvm::isa<llvm::CallBase, llvm::AllocaInst>(value) &&
               !llvm::isa<llvm::MinMaxIntrinsic>(value)) {
      return false;
    } else if (const auto* inst = llvm::dyn_cast<llvm::Instruction>(value)) {
      values.insert_range(inst->operand_values());
    }
    if (values.size() > kMaxBoundValues) return false;
  }
  return true;
}

// The parameters that bound the loops around the products of `function`.
Parameters SizeParameters(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  Parameters parameters;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const llvm::Loop* loop = loops.getLoopFor(inst.getParent());
    if (loop == nullptr || loop->isOutermost() || !AddsProduct(inst)) continue;
    for (int depth = 0; loop != nullptr && depth < 3;
         loop = loop->getParentLoop(), ++depth) {
      const llvm::BasicBlock* exiting = loop->getExitingBlock();
      if (exiting == nullptr ||
          !AddSources(exiting->getTerminator()->getOperand(0), parameters))
        return {};
    }
  }
  return parameters;
}

bool MayInline(llvm::Function& function) {
  int64_t frame = 0;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&inst);
    if (variable == nullptr) continue;
    const std::optional<llvm::TypeSize> size =
        variable->getAllocationSize(function.getDataLayout());
    if (!size) return false;
    frame += static_cast<int64_t>(size->getKnownMinValue());
  }
  return frame <= kMaxHelperFrameBytes && !function.isInterposable() &&
         !function.hasFnAttribute(llvm::Attribute::NoInline) &&
         !IsOffLimits(function) &&
         function.getInstructionCount() <= kMaxHelperInstructions &&
         llvm::isInlineViable(function).isSuccess();
}

bool Fits(const llvm::CallBase& call, const llvm::Function& helper) {
  const llvm::Function& caller = *call.getFunction();
  const auto agrees = [&](llvm::StringRef name) {
    return caller.getFnAttribute(name) == helper.getFnAttribute(name);
  };
  return call.getCalledFunction() == &helper && &caller != &helper &&
         !call.isNoInline() && !IsOffLimits(caller) && agrees("target-cpu") &&
         agrees("target-features") &&
         llvm::AttributeFuncs::areInlineCompatible(caller, helper);
}

// The largest integer that `value` is, or that it points to: Fortran and
// descriptors pass sizes by address. Zero if none is known.
uint64_t KnownSize(const llvm::Value* value) {
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value))
    return number->getLimitedValue(1 << 16);
  uint64_t largest = 0;
  if (const auto* aggregate = llvm::dyn_cast<llvm::ConstantAggregate>(value)) {
    for (const llvm::Value* part : aggregate->operand_values()) {
      if (!part->getType()->isPointerTy())
        largest = std::max(largest, KnownSize(part));
    }
  }
  const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(value);
  if (global != nullptr && global->isConstant() &&
      global->hasDefinitiveInitializer() &&
      !global->getValueType()->isPointerTy())
    return KnownSize(global->getInitializer());
  if (!llvm::isa<llvm::AllocaInst, llvm::GetElementPtrInst>(value) ||
      !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(value)))
    return largest;
  for (const llvm::User* user : value->users()) {
    const llvm::Value* source = user;
    if (llvm::isa<llvm::StoreInst>(user)) source = user->getOperand(0);
    if (llvm::isa<llvm::MemCpyInst>(user)) source = user->getOperand(1);
    if (llvm::isa<llvm::Constant>(source) ||
        (source == user && llvm::isa<llvm::GetElementPtrInst>(user)))
      largest = std::max(largest, KnownSize(source));
  }
  return largest;
}

}  // namespace

bool InlineSizedHelpers(llvm::Module& module) {
  std::vector<llvm::Function*> helpers;
  for (llvm::Function& function : module) {
    if (!function.use_empty() && !function.isDeclaration() &&
        MayHaveProductLoops(function))
      helpers.push_back(&function);
  }
  bool changed = false;
  for (int round = 0; round <= kMaxWrappers; ++round) {
    llvm::SmallSetVector<llvm::Function*, 8> wrappers;
    for (llvm::Function* helper : helpers) {
      if (!MayInline(*helper)) continue;
      const Parameters sizes = SizeParameters(*helper);
      if (sizes.empty()) continue;
      for (llvm::User* user : llvm::to_vector(helper->users())) {
        auto* call = llvm::dyn_cast<llvm::CallBase>(user);
        if (call == nullptr || !Fits(*call, *helper) ||
            llvm::is_contained(call->args(), helper))
          continue;
        llvm::Function* caller = call->getFunction();
        // A wrapper passes some sizes on from callers that know them.
        bool is_wrapper = false;
        uint64_t largest = 0;
        const bool are_known = llvm::all_of(sizes, [&](unsigned index) {
          const llvm::Value* size = call->getArgOperand(index);
          const auto* passed = llvm::dyn_cast<llvm::Argument>(size);
          is_wrapper |= passed != nullptr;
          uint64_t known = KnownSize(size);
          for (const llvm::User* above : caller->users()) {
            const auto* outer = llvm::dyn_cast<llvm::CallBase>(above);
            if (passed != nullptr && outer != nullptr && Fits(*outer, *caller))
              known = std::max(
                  known, KnownSize(outer->getArgOperand(passed->getArgNo())));
          }
          largest = std::max(largest, known);
          return known != 0;
        });
        llvm::InlineFunctionInfo info;
        if (!are_known || largest <= kLargestUnrolledSide ||
            !llvm::InlineFunction(*call, info, /*MergeAttributes=*/true)
                 .isSuccess())
          continue;
        if (is_wrapper) wrappers.insert(caller);
        changed = true;
      }
    }
    helpers.assign(wrappers.begin(), wrappers.end());
  }
  return changed;
}

}  // namespace matlower::raising
