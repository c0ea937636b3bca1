// Addresses and indices as affine functions of the trips of a loop nest.

#ifndef MATLOWER_CC_RAISE_AFFINE_H_
#define MATLOWER_CC_RAISE_AFFINE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/ConstantRange.h"

namespace llvm {
class Instruction;
class Loop;
class SCEV;
class ScalarEvolution;
class Value;
}  // namespace llvm

namespace matlower::raising {

// Each loop of a nest that has several trips is a dimension. They are numbered
// in the order of the source, so 0 is outermost.
inline constexpr int kMaxDims = 16;
using PerDim = std::array<int64_t, kMaxDims>;

// A set of dimensions, with a bit for each.
using DimSet = uint32_t;
inline DimSet Only(int dim) { return DimSet{1} << dim; }

// `base + steps[0] * i0 + steps[1] * i1 + ...`, where each i counts from 0.
struct Affine {
  const llvm::SCEV* base = nullptr;
  PerDim steps{};

  DimSet dims() const;
  // The least and the most that the steps add to the base.
  std::pair<int64_t, int64_t> Reach(const PerDim& trips) const;
  bool operator==(const Affine&) const = default;
};

// A narrow index does not wrap around if it starts within `range`.
struct WrapGuard {
  const llvm::SCEV* start;
  llvm::ConstantRange range;
};

// What a nest's affine functions are made of.
struct IterationSpace {
  const llvm::Loop* root = nullptr;
  llvm::SmallDenseMap<const llvm::Loop*, int> dims;
  PerDim trips{};
  // The instructions in the nest that give one value in all trips, in order.
  llvm::SmallSetVector<llvm::Instruction*, 8> invariants;
  std::vector<WrapGuard> guards;

  bool IsInvariant(llvm::Value* value) const;
};

// What a user in `scope` sees of an integer or a pointer. `scope` is null for
// one in no loop. May add to the guards of `space`.
std::optional<Affine> AffineOf(llvm::Value& value, const llvm::Loop* scope,
                               llvm::ScalarEvolution& evolution,
                               IterationSpace& space);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_AFFINE_H_
