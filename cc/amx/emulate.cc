#include "cc/amx/emulate.h"

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "cc/amx/emulated_permission.h"
#include "cc/amx/lower_casts.h"
#include "cc/amx/lower_types.h"
#include "cc/amx/software_tiles.h"
#include "cc/amx/tile_ops.h"
#include "cc/amx/tile_variables.h"
#include "cc/ir/remarks.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

constexpr llvm::Align kAlign = llvm::Align::Constant<kTileRowBytes>();

const llvm::CallBase* AsUsedCallTo(const llvm::Instruction& inst,
                                   llvm::StringRef name) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  const bool matches = call != nullptr && !call->use_empty() &&
                       call->getType()->isIntegerTy() &&
                       call->getCalledOperand()->getName() == name;
  return matches ? call : nullptr;
}

// Makes generated code take its tile kernels, and drops their fallbacks, which
// are written for the vector instructions of a CPU with AMX.
void ChooseTileKernels(llvm::Function& fn) {
  llvm::SmallVector<llvm::Instruction*> choices;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (AsUsedCallTo(inst, kTilesAreFree) != nullptr) choices.push_back(&inst);
  }
  for (llvm::Instruction* choice : choices) {
    llvm::replaceAndRecursivelySimplify(
        choice, llvm::ConstantInt::get(choice->getType(), 1));
    choice->eraseFromParent();
  }
  if (!choices.empty()) llvm::removeUnreachableBlocks(fn);
}

void Replace(llvm::Instruction* call, llvm::Value* result) {
  if (result == nullptr) return;
  result->takeName(call);
  call->replaceAllUsesWith(result);
}

void EmulateValues(llvm::Function& fn) {
  TileVariables variables(fn);
  TileSlots slots(fn, variables);
  llvm::IRBuilder<> builder(fn.getContext());
  for (const auto& [block, steps] : variables.blocks()) {
    for (const TileStep& step : steps) {
      builder.SetInsertPoint(step.position);
      llvm::SmallVector<SoftwareTile, 3> tiles;
      for (const auto& [index, variable] : llvm::enumerate(step.Operands())) {
        const TileShape shape = step.op && !step.read.empty()
                                    ? step.op->ShapeOf(step.op->tiles()[index])
                                    : variables.ShapeOf(variable);
        tiles.push_back({slots.Of(variable), shape.rows.Emit(builder),
                         shape.bytes.Emit(builder)});
      }
      if (step.op) {
        llvm::Instruction* call = step.op->call();
        Replace(call, EmitInSoftware(builder, step.op->instruction(), tiles,
                                     step.op->scalars(), call->getType()));
      } else if (tiles[0].memory != tiles[1].memory) {
        builder.CreateMemCpy(tiles[0].memory, kAlign, tiles[1].memory, kAlign,
                             kTileBytes);
      }
    }
  }
  variables.EraseTileValues();
}

llvm::GlobalVariable* ThreadState(llvm::Module& module) {
  if (llvm::GlobalVariable* state = module.getNamedGlobal(kEmulatedTileState))
    return state;
  auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()),
                                    kEmulatedTileStateBytes);
  auto* state = llvm::cast<llvm::GlobalVariable>(
      module.getOrInsertGlobal(kEmulatedTileState, type));
  state->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
  state->setInitializer(llvm::Constant::getNullValue(type));
  state->setThreadLocal(true);
  state->setAlignment(kAlign);
  return state;
}

llvm::SmallVector<uint64_t, 3> RegistersOf(const llvm::CallBase& call) {
  llvm::SmallVector<uint64_t, 3> numbers;
  for (llvm::Value* argument : call.args()) {
    if (argument->getType()->isIntegerTy(8)) {
      numbers.push_back(
          llvm::cast<llvm::ConstantInt>(argument)->getZExtValue());
    }
  }
  return numbers;
}

absl::Status CheckRegisters(const llvm::CallBase& call) {
  const llvm::SmallVector<uint64_t, 3> numbers = RegistersOf(call);
  for (const uint64_t number : numbers) {
    if (number < kTileRegisters && llvm::count(numbers, number) == 1) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        call.getCalledFunction()->getName().str(), " names tile register ",
        number,
        number < kTileRegisters ? " twice, but its registers must differ"
                                : ", but they are numbered 0 to 7"));
  }
  return absl::OkStatus();
}

void EmulateOnRegisters(llvm::IntrinsicInst* call, llvm::Value* private_state) {
  llvm::IRBuilder<> builder(call);
  llvm::Value* state =
      private_state != nullptr
          ? private_state
          : builder.CreateThreadLocalAddress(ThreadState(*call->getModule()));
  const auto at = [&](uint64_t offset) {
    return builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), state,
                                              offset);
  };
  const llvm::Intrinsic::ID id = call->getIntrinsicID();
  if (const TileInstruction* instruction = FindTileInstruction(id)) {
    llvm::SmallVector<SoftwareTile, 3> tiles;
    for (const uint64_t number : RegistersOf(*call)) {
      llvm::Value* rows =
          builder.CreateLoad(builder.getInt8Ty(), at(kTileConfigRows + number));
      tiles.push_back({at(kTileConfigBytes + number * kTileBytes),
                       builder.CreateZExt(rows, builder.getInt16Ty()),
                       builder.CreateLoad(builder.getInt16Ty(),
                                          at(kTileConfigWidths + 2 * number))});
    }
    const llvm::SmallVector<llvm::Value*, 2> scalars(
        llvm::drop_begin(call->args(), tiles.size()));
    Replace(call, EmitInSoftware(builder, *instruction, tiles, scalars,
                                 call->getType()));
  } else if (id == llvm::Intrinsic::x86_sttilecfg) {
    builder.CreateMemCpy(call->getArgOperand(0), std::nullopt, state, kAlign,
                         kTileConfigBytes);
  } else if (id == llvm::Intrinsic::x86_tilerelease) {
    builder.CreateMemSet(state, builder.getInt8(0), kTileConfigBytes, kAlign);
  } else {
    llvm::Value* config = call->getArgOperand(0);
    llvm::Value* palette = builder.CreateLoad(builder.getInt8Ty(), config);
    builder.CreateMemSet(state, builder.getInt8(0), kEmulatedTileStateBytes,
                         kAlign);
    // Palette 0 releases the tiles, whatever else the block says.
    builder.CreateMemCpy(
        state, kAlign, config, std::nullopt,
        builder.CreateSelect(builder.CreateIsNull(palette), builder.getInt64(0),
                             builder.getInt64(kTileConfigBytes)));
  }
  call->eraseFromParent();
}

}  // namespace

bool NeedsTileEmulation(const llvm::Function& fn) {
  return llvm::any_of(llvm::instructions(fn),
                      [](const llvm::Instruction& inst) {
                        return HandlesTile(inst) || UsesTileRegisters(inst) ||
                               MayConcernTilePermission(inst);
                      });
}

absl::StatusOr<bool> EmulateTiles(llvm::Function& fn) {
  if (!NeedsTileEmulation(fn)) return false;
  if (HasTileValues(fn)) {
    const absl::StatusOr<bool> lowered = LowerTileCasts(fn);
    if (!lowered.ok()) return lowered;
  }
  ChooseTileKernels(fn);
  llvm::SmallVector<llvm::IntrinsicInst*> on_registers;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (!UsesTileRegisters(inst)) continue;
    on_registers.push_back(llvm::cast<llvm::IntrinsicInst>(&inst));
    absl::Status status = CheckRegisters(*on_registers.back());
    if (!status.ok()) return status;
  }
  llvm::SmallVector<llvm::CallBase*> system_calls;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (MayConcernTilePermission(inst)) {
      system_calls.push_back(llvm::cast<llvm::CallBase>(&inst));
    } else if (!TileOp::Match(&inst) && !UsesTileRegisters(inst)) {
      continue;
    }
    Remarks("matlower-amx-emulate")
        .Applied(
            inst, "Emulated",
            "emulated " +
                llvm::cast<llvm::CallBase>(inst).getCalledOperand()->getName());
  }
  for (llvm::CallBase* call : system_calls) GrantTilePermission(*call);
  llvm::AllocaInst* private_state = nullptr;
  if (fn.hasFnAttribute(kPrivateTiles) && !on_registers.empty()) {
    private_state = CreateTileSlot(fn, "tile.state", kEmulatedTileStateBytes);
    llvm::IRBuilder<> builder(private_state->getNextNode());
    builder.CreateMemSet(private_state, builder.getInt8(0), kTileConfigBytes,
                         kAlign);
    fn.removeFnAttr(kPrivateTiles);
  }
  for (llvm::IntrinsicInst* call : on_registers) {
    EmulateOnRegisters(call, private_state);
  }
  if (HasTileValues(fn)) EmulateValues(fn);
  return true;
}

}  // namespace matlower
