#include "cc/amx/lower_types.h"

#include <optional>

#include "cc/amx/assign_registers.h"
#include "cc/amx/lower_casts.h"
#include "cc/amx/tile_ops.h"
#include "cc/amx/tile_shapes.h"
#include "cc/ir/remarks.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// The tiles that LLVM will try to keep in one register.
llvm::EquivalenceClasses<llvm::Value*> Webs(llvm::Function& fn) {
  llvm::EquivalenceClasses<llvm::Value*> webs;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (!IsTile(&inst)) continue;
    webs.insert(&inst);
    for (llvm::Value* input : inst.operand_values()) {
      if (!IsTile(input)) continue;
      webs.unionSets(&inst, input);
      if (!llvm::isa<llvm::PHINode>(inst)) break;  // After the accumulator.
    }
  }
  return webs;
}

// LLVM needs every shape computed before the first tile instruction. Its own
// back end undoes that if there is a block to sink a shape into, a call to
// recompute it after, or an extension of it to take it from.
bool ShapesStayEarly(llvm::Function& fn, llvm::ArrayRef<TileOp> ops) {
  const auto is_early = [&](llvm::Value* extent) {
    if (llvm::isa<llvm::ConstantInt>(extent)) return true;
    const auto* inst = llvm::dyn_cast<llvm::Instruction>(extent);
    return (inst == nullptr || inst->comesBefore(ops.front().call())) &&
           llvm::none_of(extent->users(), llvm::IsaPred<llvm::CastInst>);
  };
  const auto is_call = [](llvm::Instruction& inst) {
    return llvm::isa<llvm::CallBase>(inst) && !TileOp::Match(&inst);
  };
  return fn.size() == 1 && llvm::none_of(fn.front(), is_call) &&
         llvm::all_of(ops, [&](const TileOp& op) {
           return llvm::all_of(op.extents(), is_early);
         });
}

// Why LLVM's tile allocator can't be trusted with `fn`, or null if it can.
const char* WhyNotLlvm(llvm::Function& fn, llvm::ArrayRef<TileOp> ops,
                       TileBackEnd back_end) {
  if (back_end == TileBackEnd::kUnknown || fn.hasOptNone()) {
    return "the code may be compiled without optimisation";
  }
  if (llvm::any_of(llvm::instructions(fn), UsesTileRegisters)) {
    return "the function also names tile registers";
  }
  const llvm::EquivalenceClasses<llvm::Value*> webs = Webs(fn);
  unsigned registers = webs.getNumClasses();
  llvm::SmallVector<TileShape> shapes;
  for (const TileOp& op : ops) {
    llvm::SmallPtrSet<llvm::Value*, 4> operands;
    for (llvm::Value* tile : op.tiles()) {
      if (!operands.insert(webs.getLeaderValue(tile)).second) {
        return "one tile may be two operands of a product";
      }
    }
    if (op.kind() == TileOpKind::kProduct && !op.tiles()[0]->hasOneUse()) {
      ++registers;
    }
    shapes.push_back(op.shape());
    for (const llvm::Use& tile : op.tiles()) shapes.push_back(op.ShapeOf(tile));
  }
  // It spills, but never changes a register's shape.
  if (!llvm::all_equal(shapes) &&
      (registers > kTileRegisters || back_end == TileBackEnd::kOptimizing)) {
    return "tiles of several shapes may not fit one configuration";
  }
  const auto is_constant = [](const TileShape& shape) {
    return shape.IsConstant();
  };
  if (!llvm::all_of(shapes, is_constant) &&
      (back_end != TileBackEnd::kPresumed || !ShapesStayEarly(fn, ops))) {
    return "a shape is computed at run time";
  }
  // It configures and releases tiles even on paths that use none.
  if (back_end == TileBackEnd::kOptimizing &&
      !llvm::PostDominatorTree(fn).dominates(ops.front().call()->getParent(),
                                             &fn.getEntryBlock())) {
    return "some paths through the function use no tiles";
  }
  return nullptr;
}

}  // namespace

bool HasTileValues(const llvm::Function& fn) {
  return llvm::any_of(llvm::instructions(fn), HandlesTile);
}

absl::StatusOr<bool> LowerTileTypes(llvm::Function& fn, TileBackEnd back_end) {
  if (!HasTileValues(fn)) return false;
  absl::StatusOr<bool> changed = LowerTileCasts(fn);
  const llvm::SmallVector<TileOp> ops = TileOpsOf(fn);
  if (!changed.ok() || ops.empty()) return changed;
  const char* reason = WhyNotLlvm(fn, ops, back_end);
  if (reason == nullptr) return changed;
  const int configurations = AssignTileRegisters(fn);
  Remarks("matlower-amx-types")
      .Applied(fn, "TileRegisters",
               "assigned tile registers, in " + llvm::Twine(configurations) +
                   " configuration(s), because " + reason);
  return true;
}

}  // namespace matlower
