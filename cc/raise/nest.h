// A loop nest, read as statements on whole arrays. Reading changes no IR.

#ifndef MATLOWER_CC_RAISE_NEST_H_
#define MATLOWER_CC_RAISE_NEST_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/raise/affine.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Metadata.h"

namespace llvm {
class AAResults;
class LoopInfo;
}  // namespace llvm

namespace matlower::raising {

// Whether arrays of `type` are raised.
bool IsElement(const llvm::Type* type);

// One value of the source, in all trips at once.
struct Term {
  enum class Kind : uint8_t {
    kScalar,    // the same in every trip
    kIndex,     // an affine function of the trips
    kLoad,      // what `access` reads
    kLaneWise,  // the operation `value` on `inputs`
    kSum,       // inputs[0] + inputs[1] * inputs[2] + ..., over `depth`
  };

  Kind kind = Kind::kScalar;
  llvm::Value* value = nullptr;
  llvm::Type* type = nullptr;
  DimSet dims = 0;
  llvm::SmallVector<int, 3> inputs;
  Affine index;
  int access = -1;

  // The rest describe a sum.
  DimSet depth = 0;
  llvm::FastMathFlags flags;
  bool subtracts = false;
  // The source only adds, and inputs[2] is a 1 made here.
  bool is_plain = false;
};

// A load or a store, or one side of a memset or a memcpy.
struct ArrayAccess {
  llvm::Instruction* inst = nullptr;
  llvm::Type* element = nullptr;
  int64_t element_bytes = 0;
  llvm::Align align;
  llvm::AAMDNodes tags;
  Affine address;
  // The loops around it.
  DimSet loops = 0;
  bool is_store = false;
  // It comes after the nest's cut.
  bool stays = false;
  // What it loads or stores. This is -1 if it stays in the loops, or is dead.
  int term = -1;
  // For a sum that is kept in memory, the load that this store updates.
  int updates = -1;
};

// A value that code after the raised statements needs.
struct Result {
  llvm::Instruction* inst = nullptr;
  int term = -1;
};

struct Nest {
  IterationSpace space;
  std::vector<Term> terms;
  // In the order of the source.
  std::vector<ArrayAccess> accesses;
  // What code after the nest uses. None of these terms has a dimension.
  std::vector<Result> results;

  // Where a trip ends in work that only a loop can do, such as a call or a
  // branch, the nest is cut in two after this inner loop. What comes before is
  // raised, and the rest stays. Null if all is raised.
  const llvm::Loop* cut = nullptr;
  // The inner loops and the stores that come before the cut.
  std::vector<const llvm::Loop*> raised_loops;
  std::vector<llvm::Instruction*> raised_stores;
  // The sums that the rest takes from those loops.
  std::vector<Result> handed_on;

  // How many elements `dims` span.
  int64_t Size(DimSet dims) const;
  bool HasProduct() const;
};

struct NestAnalyses {
  llvm::LoopInfo& loops;
  llvm::ScalarEvolution& evolution;
  llvm::AAResults& aliases;
};

// Reads `root` and the loops in it. An error's message completes "not raised:".
// Its code is Unavailable if inlining may yet make the sizes constant.
absl::StatusOr<Nest> ReadNest(const llvm::Loop& root,
                              const NestAnalyses& analyses);

// `sum + lhs * rhs` or `sum - lhs * rhs`, in any of the forms that it takes.
struct Update {
  llvm::Value* sum = nullptr;
  llvm::Value* lhs = nullptr;
  // This is null for `sum + lhs`.
  llvm::Value* rhs = nullptr;
  llvm::FastMathFlags flags;
  bool subtracts = false;
};

// Takes `value` as an update of an operand that `is_sum`.
std::optional<Update> MatchUpdate(
    const llvm::Value& value, llvm::function_ref<bool(llvm::Value*)> is_sum);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_NEST_H_
