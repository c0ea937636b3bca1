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

// A longer helper is inlined only while all its copies keep to the second
// limit.
constexpr unsigned kMaxShortHelperInstructions = 300;
constexpr unsigned kMaxCopiedInstructions = 4000;
constexpr int64_t kMaxHelperFrameBytes = 1024;
constexpr size_t kMaxCallerBlocks = 500;
constexpr size_t kMaxBoundValues = 16;
constexpr uint64_t kMaxSize = 1 << 16;
// A helper may be reached through this many others that pass the sizes on.
constexpr int kMaxWrappers = 3;

// What the numbers of trips of some loops are computed from.
struct Bounds {
  // Returns false if those of `loop` come of anything else.
  bool Add(const llvm::Loop& loop);

  // They may also be loaded through these.
  llvm::SmallSetVector<unsigned, 4> parameters;
  uint64_t largest_constant = 0;
};

// What `call` gives, if its callee only returns a constant, as `size()` may.
const llvm::Value* ConstantResult(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr || callee->size() != 1) return nullptr;
  const auto* end =
      llvm::dyn_cast<llvm::ReturnInst>(callee->front().getTerminator());
  return end != nullptr
             ? llvm::dyn_cast_or_null<llvm::ConstantInt>(end->getReturnValue())
             : nullptr;
}

bool Bounds::Add(const llvm::Loop& loop) {
  // Other ways out may be checks of an index, which go once it is known.
  const llvm::BasicBlock* exiting = loop.isLoopExiting(loop.getHeader())
                                        ? loop.getHeader()
                                        : loop.getExitingBlock();
  if (exiting == nullptr) return false;
  llvm::SmallSetVector<const llvm::Value*, 8> values;
  values.insert(exiting->getTerminator()->getOperand(0));
  for (size_t next = 0; next < values.size(); ++next) {
    const llvm::Value* value = values[next];
    const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value)) {
      parameters.insert(argument->getArgNo());
    } else if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      if (!number->isNegative())
        largest_constant =
            std::max(largest_constant, number->getLimitedValue(kMaxSize));
    } else if (call != nullptr && !llvm::isa<llvm::MinMaxIntrinsic>(call)) {
      const llvm::Value* result = ConstantResult(*call);
      if (result == nullptr) return false;
      values.insert(result);
    } else if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(value)) {
      return false;
    } else if (const auto* inst = llvm::dyn_cast<llvm::Instruction>(value)) {
      values.insert_range(inst->operand_values());
    }
    if (values.size() > kMaxBoundValues) return false;
  }
  return true;
}

struct Helper {
  Bounds bounds;
  // It has only one sum, and its callers have the other loops of the product.
  bool is_dot = false;
};

std::optional<Helper> AsHelper(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  Helper helper{.is_dot = loops.getLoopsInPreorder().size() == 1};
  bool has_product = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const llvm::Loop* loop = loops.getLoopFor(inst.getParent());
    if (loop == nullptr || (loop->isOutermost() && !helper.is_dot) ||
        !AddsProduct(inst))
      continue;
    has_product = true;
    for (int depth = 0; loop != nullptr && depth < 3;
         loop = loop->getParentLoop(), ++depth) {
      if (!helper.bounds.Add(*loop)) return std::nullopt;
    }
  }
  if (!has_product || (!helper.is_dot && helper.bounds.parameters.empty()))
    return std::nullopt;
  return helper;
}

bool MayInline(llvm::Function& function) {
  int64_t frame = 0;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&inst);
    if (variable == nullptr) continue;
    // An array whose size varies lasts only as long as the call, as before.
    if (const auto size = variable->getAllocationSize(function.getDataLayout()))
      frame += static_cast<int64_t>(size->getKnownMinValue());
  }
  const unsigned size = function.getInstructionCount();
  return frame <= kMaxHelperFrameBytes && !function.isInterposable() &&
         !function.hasFnAttribute(llvm::Attribute::NoInline) &&
         !IsOffLimits(function) &&
         (size <= kMaxShortHelperInstructions ||
          !function.hasNUsesOrMore(kMaxCopiedInstructions / size + 1)) &&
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
    return number->getLimitedValue(kMaxSize);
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

// The calls of `function` that could be inlined.
llvm::SmallVector<llvm::CallBase*> CallsOf(llvm::Function& function) {
  llvm::SmallVector<llvm::CallBase*> calls;
  for (llvm::User* user : function.users()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(user);
    if (call != nullptr && Fits(*call, function) &&
        !llvm::is_contained(call->args(), &function))
      calls.push_back(call);
  }
  return calls;
}

// This also looks at what the callers pass for a parameter.
uint64_t PassedSize(llvm::Value* value, int wrappers = kMaxWrappers) {
  auto* parameter = llvm::dyn_cast<llvm::Argument>(value);
  if (parameter == nullptr) return KnownSize(value);
  uint64_t largest = 0;
  if (wrappers == 0) return largest;
  for (const llvm::CallBase* call : CallsOf(*parameter->getParent())) {
    largest = std::max(
        largest,
        PassedSize(call->getArgOperand(parameter->getArgNo()), wrappers - 1));
    if (largest > kLargestUnrolledSide) break;
  }
  return largest;
}

// The largest of `bounds`, or zero if one will not be constant.
uint64_t LargestSize(const Bounds& bounds,
                     llvm::function_ref<llvm::Value*(unsigned)> argument) {
  uint64_t largest = bounds.largest_constant;
  for (const unsigned index : bounds.parameters) {
    const uint64_t size = PassedSize(argument(index));
    if (size == 0) return 0;
    largest = std::max(largest, size);
  }
  return largest;
}

// Whether `call`, or a call of the function that has it, is in a loop whose
// number of trips will be constant.
bool IsInCountedLoop(llvm::CallBase& call, int wrappers = kMaxWrappers) {
  llvm::Function& caller = *call.getFunction();
  if (CountLoops(caller) == 0) {
    return wrappers > 0 &&
           llvm::any_of(CallsOf(caller), [&](llvm::CallBase* outer) {
             return IsInCountedLoop(*outer, wrappers - 1);
           });
  }
  if (caller.size() > kMaxCallerBlocks) return false;
  const llvm::DominatorTree dominators(caller);
  const llvm::LoopInfo loops(dominators);
  const llvm::Loop* loop = loops.getLoopFor(call.getParent());
  Bounds bounds;
  return loop != nullptr && bounds.Add(*loop) &&
         LargestSize(bounds,
                     [&](unsigned index) { return caller.getArg(index); }) != 0;
}

bool IsWorthInlining(llvm::CallBase& call, const Helper& helper) {
  return LargestSize(helper.bounds,
                     [&](unsigned index) {
                       return call.getArgOperand(index);
                     }) > kLargestUnrolledSide &&
         (!helper.is_dot || IsInCountedLoop(call));
}

}  // namespace

bool InlineSizedHelpers(llvm::Module& module) {
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    if (!function.use_empty() &&
        llvm::any_of(llvm::instructions(function), AddsProduct))
      functions.push_back(&function);
  }
  bool changed = false;
  for (int round = 0; round <= kMaxWrappers; ++round) {
    llvm::SmallSetVector<llvm::Function*, 8> callers;
    for (llvm::Function* function : functions) {
      const std::optional<Helper> helper =
          MayInline(*function) ? AsHelper(*function) : std::nullopt;
      if (!helper) continue;
      for (llvm::CallBase* call : CallsOf(*function)) {
        llvm::Function* caller = call->getFunction();
        llvm::InlineFunctionInfo info;
        if (IsWorthInlining(*call, *helper) &&
            llvm::InlineFunction(*call, info, /*MergeAttributes=*/true)
                .isSuccess())
          callers.insert(caller);
      }
    }
    changed |= !callers.empty();
    functions.assign(callers.begin(), callers.end());
  }
  return changed;
}

}  // namespace matlower::raising
