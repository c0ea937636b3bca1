#include "cc/amx/assign_registers.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "cc/amx/tile_ops.h"
#include "cc/amx/tile_regions.h"
#include "cc/amx/tile_variables.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

class RegisterWriter {
 public:
  RegisterWriter(llvm::Function& fn, const TileVariables& variables)
      : fn_(fn), builder_(fn.getContext()), homes_(fn, variables) {}

  int Run(const std::vector<TileRegion>& regions) {
    int configurations = 0;
    llvm::ArrayRef<TileShape> configured;
    for (const auto& [index, region] : llvm::enumerate(regions)) {
      const bool is_configured =
          region.follows_previous &&
          configured.take_front(region.shapes.size()).equals(region.shapes);
      if (!is_configured) {
        configured = region.shapes;
        ++configurations;
      }
      for (const TileBoundary& entry : region.entries) {
        MoveTo(entry, /*is_entry=*/true);
        if (!is_configured) Configure(region.shapes);
        for (const auto& [variable, number] : region.registers) {
          if (entry.live.test(variable)) Load(number, homes_.Of(variable));
        }
      }
      TileVariableSet written;
      for (const TileStep* step : region.steps) {
        Write(*step, region);
        if (step->written) written.set(*step->written);
      }
      const bool is_followed =
          index + 1 < regions.size() && regions[index + 1].follows_previous;
      for (const TileBoundary& exit : region.exits) {
        MoveTo(exit, /*is_entry=*/false);
        for (const TileVariable variable : exit.live& written) {
          Store(region.registers.lookup(variable), homes_.Of(variable));
        }
        if (!is_followed) {
          builder_.CreateIntrinsic(llvm::Intrinsic::x86_tilerelease, {});
        }
      }
    }
    return configurations;
  }

 private:
  void MoveTo(const TileBoundary& boundary, bool is_entry) {
    if (boundary.position != nullptr) {
      builder_.SetInsertPoint(boundary.position);
      return;
    }
    llvm::BasicBlock*& edge = edges_[{boundary.from, boundary.to}];
    if (edge == nullptr) {
      edge =
          llvm::SplitBlockPredecessors(boundary.to, {boundary.from}, ".tiles");
    }
    // One edge may both leave a region and enter the next.
    builder_.SetInsertPoint(is_entry ? edge->getTerminator()
                                     : &*edge->getFirstInsertionPt());
  }

  void Configure(llvm::ArrayRef<TileShape> shapes) {
    if (config_ == nullptr) {
      config_ = CreateTileSlot(fn_, "tile.config", kTileConfigBytes);
    }
    const auto store = [&](llvm::Value* value, uint64_t offset) {
      builder_.CreateStore(value, builder_.CreateConstInBoundsGEP1_64(
                                      builder_.getInt8Ty(), config_, offset));
    };
    const auto is_within = [&](llvm::Value* value, uint16_t limit) {
      return builder_.CreateICmpULT(
          builder_.CreateSub(value, builder_.getInt16(1)),
          builder_.getInt16(limit));
    };
    const auto emit = [&](const TileExtent& extent) {
      llvm::Value* value = extent.Emit(builder_);
      return extent.constant() ? value : builder_.CreateFreeze(value);
    };
    builder_.CreateMemSet(config_, builder_.getInt8(0), kTileConfigBytes,
                          config_->getAlign());
    store(builder_.getInt8(1), 0);  // The palette.
    for (const auto& [number, shape] : llvm::enumerate(shapes)) {
      llvm::Value* rows = emit(shape.rows);
      llvm::Value* bytes = emit(shape.bytes);
      // A shape may be invalid on a run that skips its tiles, like that of an
      // empty edge. ldtilecfg would fault on it, so its register is left out.
      llvm::Value* is_valid = builder_.CreateAnd(
          is_within(rows, kTileRows), is_within(bytes, kTileRowBytes));
      llvm::Value* none = builder_.getInt16(0);
      store(builder_.CreateSelect(is_valid, bytes, none),
            kTileConfigWidths + 2 * number);
      store(builder_.CreateTrunc(builder_.CreateSelect(is_valid, rows, none),
                                 builder_.getInt8Ty()),
            kTileConfigRows + number);
    }
    builder_.CreateIntrinsic(llvm::Intrinsic::x86_ldtilecfg, {config_});
  }

  void Move(llvm::Intrinsic::ID id, unsigned number, llvm::Value* slot) {
    builder_.CreateIntrinsic(
        id, {builder_.getInt8(number), slot, builder_.getInt64(kTileRowBytes)});
  }
  void Load(unsigned number, llvm::Value* slot) {
    Move(llvm::Intrinsic::x86_tileloadd64, number, slot);
  }
  void Store(unsigned number, llvm::Value* slot) {
    Move(llvm::Intrinsic::x86_tilestored64, number, slot);
  }

  void Write(const TileStep& step, const TileRegion& region) {
    builder_.SetInsertPoint(step.position);
    llvm::SmallVector<unsigned, 3> numbers;
    for (const TileVariable variable : step.Operands()) {
      numbers.push_back(region.registers.lookup(variable));
    }
    if (!step.op) {
      if (numbers[0] == numbers[1]) return;
      // No instruction copies a tile register.
      if (scratch_ == nullptr) scratch_ = CreateTileSlot(fn_, "tile.copy");
      Store(numbers[1], scratch_);
      Load(numbers[0], scratch_);
      return;
    }
    llvm::SmallVector<llvm::Value*, 3> arguments;
    for (const unsigned number : numbers) {
      arguments.push_back(builder_.getInt8(number));
    }
    llvm::append_range(arguments, step.op->scalars());
    llvm::Value* result = builder_.CreateIntrinsic(
        step.op->instruction().on_registers, arguments);
    if (step.op->kind() == TileOpKind::kReadRow) {
      result->takeName(step.op->call());
      step.op->call()->replaceAllUsesWith(result);
    }
  }

  llvm::Function& fn_;
  llvm::IRBuilder<> builder_;
  TileSlots homes_;
  llvm::AllocaInst* config_ = nullptr;
  llvm::AllocaInst* scratch_ = nullptr;
  llvm::DenseMap<std::pair<llvm::BasicBlock*, llvm::BasicBlock*>,
                 llvm::BasicBlock*>
      edges_;
};

}  // namespace

int AssignTileRegisters(llvm::Function& fn) {
  if (llvm::none_of(llvm::instructions(fn), UsesTileRegisters)) {
    fn.addFnAttr(kPrivateTiles);
  }
  // LLVM can't compile a function that mixes named registers with x86_amx
  // values, which inlining could bring about.
  if (!fn.hasFnAttribute(llvm::Attribute::AlwaysInline)) {
    fn.addFnAttr(llvm::Attribute::NoInline);
  }
  TileVariables variables(fn);
  const int configurations =
      RegisterWriter(fn, variables).Run(FindTileRegions(fn, variables));
  variables.EraseTileValues();
  return configurations;
}

}  // namespace matlower
