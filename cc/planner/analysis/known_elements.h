// What is known of a matrix's elements while compiling: which are zero, and
// which scalars the others are.

#ifndef MATLOWER_CC_PLANNER_ANALYSIS_KNOWN_ELEMENTS_H_
#define MATLOWER_CC_PLANNER_ANALYSIS_KNOWN_ELEMENTS_H_

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cc/plan/plan.h"
#include "cc/planner/analysis/local_zeros.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

// Right up to the sign of a zero, which can't show in a product.
struct Elements {
  // There is one for each lane, which is null where nothing is known.
  std::vector<llvm::Value*> scalars;
  Preconditions preconditions;
};

// Looks through constants, inserts, moves, phis, arithmetic and local
// variables.
class KnownElements {
 public:
  explicit KnownElements(LocalZeros locals) : locals_(std::move(locals)) {}

  // Returns null if nothing is known, or the matrix is too large to look into.
  const Elements* Of(llvm::Value& matrix);

 private:
  std::optional<Elements> Find(llvm::Value& matrix);
  // Gives null scalars where `Of` gives null.
  Elements OrUnknown(llvm::Value& matrix);
  std::optional<Elements> OfLoad(llvm::Instruction& load);
  Elements OfInserts(llvm::Value& last);
  Elements OfPhi(llvm::PHINode& phi);
  Elements OfMove(llvm::Instruction& move);
  std::optional<Elements> OfLaneWise(llvm::Instruction& inst);
  std::optional<Elements> OfProduct(llvm::Instruction& inst);

  LocalZeros locals_;
  std::map<const llvm::Value*, std::optional<Elements>> found_;
  int depth_ = 0;
};

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ANALYSIS_KNOWN_ELEMENTS_H_
