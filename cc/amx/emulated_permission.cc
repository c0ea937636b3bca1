#include "cc/amx/emulated_permission.h"

#include <cstdint>

#include "cc/target/tiles.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

constexpr uint64_t kArchPrctl = kTileRequest[0];
constexpr uint64_t kRequestPermission = kTileRequest[1];
constexpr uint64_t kTileData = kTileRequest[2];
constexpr uint64_t kGetSupported = 0x1021;
constexpr uint64_t kGetPermitted = 0x1022;
// The tiles' data, and their configuration just below.
constexpr uint64_t kTileFeatures = uint64_t{3} << (kTileData - 1);

constexpr llvm::StringLiteral kHandled = "matlower-emulated";

struct SystemCall {
  llvm::Value* number = nullptr;
  llvm::Value* code = nullptr;
  llvm::Value* argument = nullptr;
};

// Finds the operands by the registers that Linux takes them in.
SystemCall FromAssembly(const llvm::CallBase& call,
                        const llvm::InlineAsm& text) {
  SystemCall found;
  if (text.getAsmString().trim() != "syscall") return found;
  const llvm::InlineAsm::ConstraintInfoVector constraints =
      text.ParseConstraints();
  unsigned next = 0;
  for (const llvm::InlineAsm::ConstraintInfo& constraint : constraints) {
    if (!constraint.hasArg()) continue;
    llvm::Value* operand = call.getArgOperand(next++);
    llvm::StringRef place = constraint.Codes.front();
    if (unsigned output = 0; !place.getAsInteger(10, output))
      place = constraints[output].Codes.front();
    if (place.ends_with("ax}")) found.number = operand;
    if (place.ends_with("di}")) found.code = operand;
    if (place.ends_with("si}")) found.argument = operand;
  }
  return found;
}

SystemCall OperandsOf(const llvm::CallBase& call) {
  const llvm::Value* callee = call.getCalledOperand();
  if (const auto* text = llvm::dyn_cast<llvm::InlineAsm>(callee))
    return FromAssembly(call, *text);
  if (!llvm::isa<llvm::Function>(callee)) return {};
  if (callee->getName() == "syscall" && call.arg_size() >= 3)
    return {call.getArgOperand(0), call.getArgOperand(1),
            call.getArgOperand(2)};
  if (callee->getName() != "arch_prctl" || call.arg_size() != 2) return {};
  return {llvm::ConstantInt::get(llvm::Type::getInt64Ty(call.getContext()),
                                 kArchPrctl),
          call.getArgOperand(0), call.getArgOperand(1)};
}

bool MayBeAmong(const llvm::Value* value, llvm::ArrayRef<uint64_t> numbers) {
  if (value == nullptr || !value->getType()->isIntOrPtrTy()) return false;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant == nullptr ||
         llvm::is_contained(numbers, constant->getLimitedValue());
}

}  // namespace

bool MayConcernTilePermission(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  if (call == nullptr || !call->getType()->isIntegerTy() ||
      llvm::isa<llvm::CallBrInst>(call) || call->isMustTailCall() ||
      call->hasFnAttr(kHandled))
    return false;
  const auto [number, code, argument] = OperandsOf(*call);
  return argument != nullptr && argument->getType()->isIntOrPtrTy() &&
         MayBeAmong(number, {kArchPrctl}) &&
         MayBeAmong(code, {kGetSupported, kGetPermitted, kRequestPermission});
}

void GrantTilePermission(llvm::CallBase& call) {
  call.addFnAttr(llvm::Attribute::get(call.getContext(), kHandled));
  const SystemCall operands = OperandsOf(call);
  llvm::Instruction* next = call.getNextNode();
  if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
    next = llvm::SplitBlockPredecessors(invoke->getNormalDest(),
                                        {call.getParent()}, ".returned")
               ->getTerminator();
  }
  const auto uses = llvm::to_vector(llvm::make_pointer_range(call.uses()));
  llvm::IRBuilder<> builder(next);
  llvm::Type* word = builder.getInt64Ty();
  // The upper half of an int that is passed to `syscall` may hold anything.
  const auto equals = [&](llvm::Value* value, uint64_t number) {
    if (value->getType()->isPointerTy())
      value = builder.CreatePtrToInt(value, word);
    return builder.CreateICmpEQ(
        builder.CreateZExtOrTrunc(value, builder.getInt32Ty()),
        builder.getInt32(number));
  };
  const auto has_code = [&](uint64_t code) {
    llvm::Value* is_arch_prctl = equals(operands.number, kArchPrctl);
    return builder.CreateAnd(equals(operands.code, code), is_arch_prctl);
  };
  llvm::Value* asks = has_code(kRequestPermission);
  asks = builder.CreateAnd(asks, equals(operands.argument, kTileData));
  llvm::Value* mask =
      builder.CreateBitOrPointerCast(operands.argument, builder.getPtrTy());
  llvm::Value* reads = builder.getFalse();
  if (MayBeAmong(operands.code, {kGetSupported, kGetPermitted})) {
    reads = has_code(kGetSupported);
    reads = builder.CreateOr(reads, has_code(kGetPermitted));
    reads = builder.CreateAnd(builder.CreateIsNotNull(mask), reads);
  }
  llvm::Value* result =
      builder.CreateSelect(builder.CreateOr(asks, reads),
                           llvm::Constant::getNullValue(call.getType()), &call);
  for (llvm::Use* use : uses) use->set(result);
  if (reads == builder.getFalse()) return;

  builder.SetInsertPoint(
      llvm::SplitBlockAndInsertIfThen(reads, next, /*Unreachable=*/false));
  // A kernel from before AMX knows no such mask, and has written none.
  llvm::Value* old = builder.CreateAlignedLoad(word, mask, llvm::Align(1));
  old = builder.CreateSelect(builder.CreateIsNull(&call), old,
                             builder.getInt64(0));
  builder.CreateAlignedStore(builder.CreateOr(old, kTileFeatures), mask,
                             llvm::Align(1));
}

}  // namespace matlower
