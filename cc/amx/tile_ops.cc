#include "cc/amx/tile_ops.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

#define MATLOWER_TILE(name, kind)                                        \
  TileInstruction {                                                      \
    llvm::Intrinsic::x86_##name##_internal, llvm::Intrinsic::x86_##name, \
        TileOpKind::kind                                                 \
  }
constexpr std::array kInstructions = {
    MATLOWER_TILE(tilezero, kZero),
    MATLOWER_TILE(tileloadd64, kLoad),
    MATLOWER_TILE(tileloaddt164, kLoad),
    MATLOWER_TILE(tileloaddrs64, kLoad),
    MATLOWER_TILE(tileloaddrst164, kLoad),
    MATLOWER_TILE(tilestored64, kStore),
    MATLOWER_TILE(tdpbssd, kProduct),
    MATLOWER_TILE(tdpbsud, kProduct),
    MATLOWER_TILE(tdpbusd, kProduct),
    MATLOWER_TILE(tdpbuud, kProduct),
    MATLOWER_TILE(tdpbf16ps, kProduct),
    MATLOWER_TILE(tdpfp16ps, kProduct),
    MATLOWER_TILE(tcmmimfp16ps, kProduct),
    MATLOWER_TILE(tcmmrlfp16ps, kProduct),
    MATLOWER_TILE(tmmultf32ps, kProduct),
    MATLOWER_TILE(tdpbf8ps, kProduct),
    MATLOWER_TILE(tdpbhf8ps, kProduct),
    MATLOWER_TILE(tdphbf8ps, kProduct),
    MATLOWER_TILE(tdphf8ps, kProduct),
    MATLOWER_TILE(tilemovrow, kReadRow),
    MATLOWER_TILE(tcvtrowd2ps, kReadRow),
    MATLOWER_TILE(tcvtrowps2bf16h, kReadRow),
    MATLOWER_TILE(tcvtrowps2bf16l, kReadRow),
    MATLOWER_TILE(tcvtrowps2phh, kReadRow),
    MATLOWER_TILE(tcvtrowps2phl, kReadRow),
};
#undef MATLOWER_TILE

// The row readers have a third intrinsic, whose row index is an immediate.
llvm::Intrinsic::ID WithVariableRow(llvm::Intrinsic::ID id) {
  switch (id) {
    case llvm::Intrinsic::x86_tilemovrowi:
      return llvm::Intrinsic::x86_tilemovrow;
    case llvm::Intrinsic::x86_tcvtrowd2psi:
      return llvm::Intrinsic::x86_tcvtrowd2ps;
    case llvm::Intrinsic::x86_tcvtrowps2bf16hi:
      return llvm::Intrinsic::x86_tcvtrowps2bf16h;
    case llvm::Intrinsic::x86_tcvtrowps2bf16li:
      return llvm::Intrinsic::x86_tcvtrowps2bf16l;
    case llvm::Intrinsic::x86_tcvtrowps2phhi:
      return llvm::Intrinsic::x86_tcvtrowps2phh;
    case llvm::Intrinsic::x86_tcvtrowps2phli:
      return llvm::Intrinsic::x86_tcvtrowps2phl;
    default:
      return id;
  }
}

llvm::Intrinsic::ID IntrinsicOf(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return call == nullptr ? llvm::Intrinsic::not_intrinsic
                         : call->getIntrinsicID();
}

constexpr unsigned kProductLeft = 4;
constexpr unsigned kProductRight = 5;

}  // namespace

TileExtent TileExtent::Of(llvm::Value* value) {
  namespace pm = llvm::PatternMatch;
  llvm::Value* whole = nullptr;
  if (pm::match(value, pm::m_Shr(pm::m_Value(whole), pm::m_SpecificInt(2))) ||
      pm::match(value, pm::m_IDiv(pm::m_Value(whole), pm::m_SpecificInt(4)))) {
    return QuarterOf(whole);
  }
  return {value, false};
}

TileExtent TileExtent::QuarterOf(llvm::Value* value) {
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) {
    return {
        llvm::ConstantInt::get(value->getType(), number->getZExtValue() / 4),
        false};
  }
  return {value, true};
}

std::optional<int64_t> TileExtent::constant() const {
  const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value_);
  if (number == nullptr) return std::nullopt;
  return static_cast<int64_t>(number->getZExtValue());
}

bool TileExtent::IsKnownAt(const llvm::Instruction* point,
                           const llvm::DominatorTree& dominators) const {
  return !llvm::isa<llvm::Instruction>(value_) ||
         dominators.dominates(value_, point);
}

bool TileExtent::IsKnownAbove(const llvm::BasicBlock* block,
                              const llvm::DominatorTree& dominators) const {
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(value_);
  if (inst == nullptr) return true;
  // An invoke's result is not yet known in front of the invoke.
  if (inst->isTerminator() &&
      llvm::is_contained(llvm::predecessors(block), inst->getParent())) {
    return false;
  }
  return dominators.dominates(inst, block);
}

llvm::Value* TileExtent::Emit(llvm::IRBuilderBase& builder) const {
  if (!quarter_) return value_;
  // Divided beside its definition: LLVM wants every shape of a configuration
  // computed before the first tile instruction.
  llvm::BasicBlock::iterator position =
      builder.GetInsertBlock()->getParent()->getEntryBlock().begin();
  if (auto* inst = llvm::dyn_cast<llvm::Instruction>(value_)) {
    if (inst->isTerminator()) return builder.CreateLShr(value_, 2);
    position = llvm::isa<llvm::PHINode>(inst)
                   ? inst->getParent()->getFirstInsertionPt()
                   : std::next(inst->getIterator());
  }
  if (position->getOpcode() == llvm::Instruction::LShr &&
      Of(&*position) == *this && !position->isExact() &&
      position != builder.GetInsertPoint()) {
    return &*position;
  }
  return llvm::BinaryOperator::CreateLShr(value_, builder.getInt16(2), "rows",
                                          position);
}

std::string TileExtent::ToString() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  value_->printAsOperand(out, /*PrintType=*/false);
  return quarter_ ? text + "/4" : text;
}

std::optional<TileCast> AsCastToTile(llvm::Value* value) {
  if (auto* cast = llvm::dyn_cast<llvm::BitCastInst>(value)) {
    if (!IsTile(cast) || IsTile(cast->getOperand(0))) return std::nullopt;
    return TileCast{cast, TileLayout::kPadded};
  }
  if (IntrinsicOf(value) != llvm::Intrinsic::x86_cast_vector_to_tile) {
    return std::nullopt;
  }
  return TileCast{llvm::cast<llvm::Instruction>(value), TileLayout::kPacked};
}

std::optional<TileCast> AsCastFromTile(llvm::Value* value) {
  if (auto* cast = llvm::dyn_cast<llvm::BitCastInst>(value)) {
    if (IsTile(cast) || !IsTile(cast->getOperand(0))) return std::nullopt;
    return TileCast{cast, TileLayout::kPadded};
  }
  if (IntrinsicOf(value) != llvm::Intrinsic::x86_cast_tile_to_vector) {
    return std::nullopt;
  }
  return TileCast{llvm::cast<llvm::Instruction>(value), TileLayout::kPacked};
}

const TileInstruction* FindTileInstruction(llvm::Intrinsic::ID id) {
  if (id == llvm::Intrinsic::not_intrinsic) return nullptr;
  id = WithVariableRow(id);
  for (const TileInstruction& instruction : kInstructions) {
    if (instruction.on_values == id || instruction.on_registers == id) {
      return &instruction;
    }
  }
  return nullptr;
}

bool UsesTileRegisters(const llvm::Instruction& inst) {
  const llvm::Intrinsic::ID id = IntrinsicOf(&inst);
  if (const TileInstruction* instruction = FindTileInstruction(id)) {
    return instruction->on_values != id;
  }
  return id == llvm::Intrinsic::x86_ldtilecfg ||
         id == llvm::Intrinsic::x86_ldtilecfg_internal ||
         id == llvm::Intrinsic::x86_sttilecfg ||
         id == llvm::Intrinsic::x86_tilerelease;
}

bool HandlesTile(const llvm::Instruction& inst) {
  // Anything else that can use a tile also makes one.
  return IsTile(&inst) ||
         (llvm::isa<llvm::CallBase, llvm::StoreInst, llvm::BitCastInst>(inst) &&
          llvm::any_of(inst.operand_values(), IsTile));
}

std::optional<TileOp> TileOp::Match(llvm::Value* value) {
  const llvm::Intrinsic::ID id = IntrinsicOf(value);
  const TileInstruction* instruction = FindTileInstruction(id);
  if (instruction == nullptr || instruction->on_values != id) {
    return std::nullopt;
  }
  return TileOp(llvm::cast<llvm::IntrinsicInst>(value), instruction);
}

TileShape TileOp::shape() const {
  return {TileExtent::Of(call_->getArgOperand(0)),
          TileExtent::Of(call_->getArgOperand(1))};
}

llvm::MutableArrayRef<llvm::Use> TileOp::tiles() const {
  const llvm::MutableArrayRef<llvm::Use> arguments(call_->arg_begin(),
                                                   call_->arg_end());
  const auto is_tile = [](const llvm::Use& use) { return IsTile(use.get()); };
  return arguments.drop_until(is_tile).take_while(is_tile);
}

TileShape TileOp::ShapeOf(const llvm::Use& tile) const {
  TileShape result = shape();
  if (IsRightOperand(tile)) {
    result.rows = TileExtent::QuarterOf(call_->getArgOperand(2));
  } else if (kind() == TileOpKind::kProduct &&
             tile.getOperandNo() == kProductLeft) {
    result.bytes = TileExtent::Of(call_->getArgOperand(2));
  }
  return result;
}

bool TileOp::IsRightOperand(const llvm::Use& tile) const {
  return kind() == TileOpKind::kProduct && tile.getOperandNo() == kProductRight;
}

llvm::SmallVector<llvm::Value*, 2> TileOp::scalars() const {
  llvm::SmallVector<llvm::Value*, 2> result;
  for (llvm::Value* argument : call_->args()) {
    if (!IsTile(argument) && !argument->getType()->isIntegerTy(16)) {
      result.push_back(argument);
    }
  }
  return result;
}

llvm::SmallVector<TileOp> TileOpsOf(llvm::Function& fn) {
  llvm::SmallVector<TileOp> ops;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (const auto op = TileOp::Match(&inst)) ops.push_back(*op);
  }
  return ops;
}

llvm::AllocaInst* CreateTileSlot(llvm::Function& fn, const llvm::Twine& name,
                                 uint64_t bytes) {
  llvm::IRBuilder<> builder(&fn.getEntryBlock(), fn.getEntryBlock().begin());
  llvm::AllocaInst* slot = builder.CreateAlloca(
      llvm::ArrayType::get(builder.getInt8Ty(), bytes), nullptr, name);
  slot->setAlignment(llvm::Align(kTileRowBytes));
  return slot;
}

bool CanSplitEdge(const llvm::BasicBlock* from, const llvm::BasicBlock* to) {
  return !to->isEHPad() && !llvm::isa<llvm::IndirectBrInst, llvm::CallBrInst>(
                               from->getTerminator());
}

void SplitEdgesInto(llvm::BasicBlock* block) {
  const llvm::SmallSetVector<llvm::BasicBlock*, 4> sources(
      llvm::pred_begin(block), llvm::pred_end(block));
  for (llvm::BasicBlock* source : sources) {
    if (llvm::succ_size(source) > 1 && CanSplitEdge(source, block)) {
      llvm::SplitBlockPredecessors(block, {source}, ".edge");
    }
  }
}

}  // namespace matlower
