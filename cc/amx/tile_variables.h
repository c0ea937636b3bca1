// Takes tiles out of SSA form, for both register assignment and emulation.

#ifndef MATLOWER_CC_AMX_TILE_VARIABLES_H_
#define MATLOWER_CC_AMX_TILE_VARIABLES_H_

#include <optional>
#include <vector>

#include "cc/amx/tile_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SparseBitVector.h"

namespace matlower {

using TileVariable = unsigned;
using TileVariableSet = llvm::SparseBitVector<>;

// A tile instruction on variables, or a copy of one variable to another.
struct TileStep {
  // Code for the step goes in front of this.
  llvm::Instruction* position;
  // Empty for a copy.
  std::optional<TileOp> op;
  // A product writes the first variable that it reads.
  std::optional<TileVariable> written;
  llvm::SmallVector<TileVariable, 3> read;

  // The variables in the order of the instruction's register operands.
  llvm::SmallVector<TileVariable, 3> Operands() const;
};

// A function's tile code as steps on mutable variables. A phi, its inputs, and
// an accumulator before and after a product are one variable wherever their
// lives allow. The three variables of a product always differ.
class TileVariables {
 public:
  // Splits the edges into tile phis, and changes nothing else in `fn`.
  // Requires the form that LowerTileCasts gives.
  explicit TileVariables(llvm::Function& fn);

  const llvm::MapVector<llvm::BasicBlock*, std::vector<TileStep>>& blocks()
      const {
    return steps_;
  }
  llvm::ArrayRef<TileStep> StepsOf(llvm::BasicBlock* block) const;
  const TileShape& ShapeOf(TileVariable variable) const {
    return shapes_[variable];
  }
  // Whether the two can't share a place.
  bool Interfere(TileVariable a, TileVariable b) const {
    return interference_[a].test(b);
  }
  const TileVariableSet& InterferingWith(TileVariable variable) const {
    return interference_[variable];
  }
  TileVariableSet LiveInto(llvm::BasicBlock* block) const {
    return live_in_.lookup(block);
  }
  // What is live in front of each step of `block`, and after the last one.
  std::vector<TileVariableSet> LiveAround(llvm::BasicBlock* block) const;

  // Erases the x86_amx instructions, once code for every step is in place.
  void EraseTileValues();

 private:
  void CollectSteps(llvm::Function& fn);
  void Analyze();
  void Coalesce(llvm::Function& fn);

  llvm::MapVector<llvm::BasicBlock*, std::vector<TileStep>> steps_;
  std::vector<TileShape> shapes_;
  std::vector<TileVariableSet> interference_;
  llvm::DenseMap<llvm::BasicBlock*, TileVariableSet> live_in_;
  std::vector<llvm::Instruction*> tile_code_;
};

// Stack slots for variables, with rows 64 bytes apart, made on demand and
// shared by variables that don't interfere.
class TileSlots {
 public:
  TileSlots(llvm::Function& fn, const TileVariables& variables)
      : fn_(fn), variables_(variables) {}

  llvm::AllocaInst* Of(TileVariable variable);

 private:
  struct Slot {
    llvm::AllocaInst* memory;
    TileVariableSet tenants;
  };

  llvm::Function& fn_;
  const TileVariables& variables_;
  std::vector<Slot> slots_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_TILE_VARIABLES_H_
