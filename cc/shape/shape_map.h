// Finds the rows and columns of the flat vectors around matrix intrinsics.

#ifndef MATLOWER_CC_SHAPE_SHAPE_MAP_H_
#define MATLOWER_CC_SHAPE_SHAPE_MAP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"

namespace llvm {
class ModuleSlotTracker;
}  // namespace llvm

namespace matlower {

enum class Direction : uint8_t {
  kSeed,      // A matrix intrinsic, view or factorisation states its own.
  kForward,   // From an operand to the instruction that uses it.
  kBackward,  // From an instruction to one of its operands.
};

// "seed", "forward" or "backward".
const char* DirectionName(Direction direction);

// A value's shape, and the reason for it.
struct ShapeFact {
  const llvm::Value* value = nullptr;
  Shape shape;
  Direction direction = Direction::kSeed;
  // The operand or user that the shape came from; null for a seed. Following
  // these always ends at a seed.
  const llvm::Value* source = nullptr;
  // Seeds are round 0. Odd rounds go forwards and even ones backwards.
  int round = 0;
};

// A use that reads a value with a shape other than the value's own.
struct Reshape {
  const llvm::Use* use = nullptr;
  Shape read_as;
};

// Valid until the function changes.
class ShapeMap {
 public:
  // A store has the shape of what it stores, and a factorisation that of its
  // first operand. Besides those, only arguments, matrix intrinsics, views,
  // updates, loads, phis, lane-wise operations and a factorisation's results
  // can have one.
  std::optional<Shape> Of(const llvm::Value* value) const;
  // Returns null if `value` has no shape.
  const ShapeFact* FactOf(const llvm::Value* value) const;

  // The facts are in the order in which they were found.
  llvm::ArrayRef<ShapeFact> facts() const { return facts_; }
  llvm::ArrayRef<Reshape> reshapes() const { return reshapes_; }
  bool row_major() const { return row_major_; }

 private:
  friend class ShapeInference;

  std::vector<ShapeFact> facts_;
  llvm::DenseMap<const llvm::Value*, size_t> positions_;
  std::vector<Reshape> reshapes_;
  bool row_major_ = false;
};

// Spreads the intrinsics' shapes forwards and backwards until nothing changes.
// The first shape to reach a value stays, and any other is a reshape. Takes
// linear time and changes no IR. Only factorisations depend on the layout.
ShapeMap InferShapes(const llvm::Function& function, bool row_major = false);

// The shape that `use` is read with: the one that its user's immediates state,
// or else its user's own, if that passes shapes on.
std::optional<Shape> ShapeReadBy(const llvm::Use& use, const ShapeMap& shapes);

// The reason as a phrase, such as "operand of %t". `slots` numbers unnamed
// values, and must have incorporated their function.
std::string DescribeReason(const ShapeFact& fact,
                           llvm::ModuleSlotTracker& slots);

// Lists the shapes in program order with their reasons, then the reshapes.
void PrintShapes(const llvm::Function& function, const ShapeMap& shapes,
                 llvm::raw_ostream& out);

}  // namespace matlower

#endif  // MATLOWER_CC_SHAPE_SHAPE_MAP_H_
