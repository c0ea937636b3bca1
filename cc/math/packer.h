// Replaces like scalar instructions by one instruction on a vector.
//
// LLVM's SLP vectoriser does the same for plain code. But it starts from
// stores, knows nothing of matrices or of our operations, and comes after the
// plan.

#ifndef MATLOWER_CC_MATH_PACKER_H_
#define MATLOWER_CC_MATH_PACKER_H_

#include <map>
#include <optional>
#include <vector>

#include "cc/math/traces.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::math {

// One scalar for each lane of a vector.
using Scalars = llvm::SmallVector<llvm::Value*, 12>;

class Packer {
 public:
  explicit Packer(Traces& traces) : traces_(traces) {}
  Packer(const Packer&) = delete;
  ~Packer();

  // Packs `members`, along with as much of the arithmetic before them as gains.
  // Their users get lanes of the vector. Returns null, and keeps them, if they
  // can't all be computed where the first is. A member that has been packed has
  // no parent, and lives as long as this object.
  llvm::Value* Pack(const Scalars& members);

  // Packs the arithmetic that uses the lanes of the vectors so far.
  void PackUsers();

  // The vectors that `Pack` has made.
  llvm::ArrayRef<llvm::Instruction*> packs() const { return packs_; }

  // Whether a vector of `scalars` can be had without inserting them one by one.
  bool IsAtHand(const Scalars& scalars) const { return Cost(scalars, 0) == 0; }
  // Makes that vector, at hand or not. The scalars dominate `point`.
  llvm::Value* VectorOf(const Scalars& scalars, llvm::Instruction& point);

 private:
  bool AreAlike(const Scalars& members) const;
  // How many vectors must be filled lane by lane: to get `scalars` at all, and
  // to get them by packing them.
  int Cost(const Scalars& scalars, int depth) const;
  int CostOfOperands(const Scalars& members, int depth) const;
  // The instructions that use the other lanes as `use` does the first.
  std::optional<Scalars> UsersLike(const llvm::Use& use,
                                   const Scalars& scalars) const;

  Traces& traces_;
  std::map<Scalars, llvm::Value*> vectors_;
  // The scalars that have a vector, and whose users are yet to be looked at.
  std::vector<Scalars> pending_;
  std::vector<llvm::Instruction*> packs_;
  std::vector<llvm::Instruction*> replaced_;
};

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_PACKER_H_
