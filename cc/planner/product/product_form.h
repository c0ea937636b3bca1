// Ways to compute a product that take less work than the direct one, and give
// the same bits.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_PRODUCT_FORM_H_
#define MATLOWER_CC_PLANNER_PRODUCT_PRODUCT_FORM_H_

#include <cstdint>
#include <vector>

#include "cc/plan/access.h"
#include "cc/plan/plan.h"
#include "cc/planner/analysis/known_elements.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower {

// The order in which a product's users would like its elements.
enum class ReadAs : uint8_t { kItIs, kTransposed, kEitherWay };

// Whether Bᵀ Aᵀ is faster than A B, with a transpose after either if need be:
// it may fill the lanes better, or have less to pack.
bool IsFasterTransposed(const ProductMeaning& product, ReadAs read_as,
                        KnownElements& known, const Target& target);

// A rectangle of a product, and its place in what a user reads.
struct Piece {
  Access from;
  Access to;
};
using Pieces = llvm::SmallVector<Piece, 1>;

// For each of `accesses`, the pieces to compute, where those take much less
// work than all of the product does: a corner of it, or its diagonal. Otherwise
// empty.
std::vector<Pieces> PiecesToCompute(const ProductMeaning& product,
                                    llvm::ArrayRef<Access> accesses,
                                    KnownElements& known, const Target& target);

// Xᵀ X and X Xᵀ are symmetric. Where it pays, returns the ends of bands of rows
// of which only the part up to the diagonal is computed; the rest is mirrored.
//
//   # . .
//   # # .
//   # # #
llvm::SmallVector<int64_t, 4> SymmetricBands(const ProductMeaning& product,
                                             KnownElements& known,
                                             const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_PRODUCT_FORM_H_
