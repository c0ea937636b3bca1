#include "cc/planner/product/product_form.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/cost/work.h"
#include "cc/ir/small_frame.h"
#include "cc/planner/product/estimate.h"
#include "cc/planner/product/operands.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A shorter product is bound by latency, which the model leaves out.
constexpr double kMinCycles = 100;
// The other forms give up the fused epilogue, so they must win by this much.
constexpr double kMargin = 0.9;
// Each band is a kernel of its own, and further ones save little.
constexpr int64_t kMaxBands = 4;
// Each piece is a kernel of its own too. The pieces must be few, and save much.
constexpr int64_t kMaxPieces = 32;
constexpr double kPiecesMargin = 0.7;

bool IsTransposeOf(const llvm::Value* value, const llvm::Value* other,
                   Shape shape) {
  const auto* transpose = llvm::dyn_cast<MatrixTranspose>(value);
  return transpose != nullptr && transpose->input() == other &&
         transpose->input_shape() == shape;
}

// Returns one rectangle, or else the single elements of a line, or else
// nothing.
Pieces PiecesOf(const Access& access, Shape shape) {
  const Shape extent = access.extent;
  const std::optional<Window> window = Unflatten(access, shape);
  if (window && (extent.rows == 1 || window->per_row == Coord{1, 0}) &&
      (extent.cols == 1 || window->per_col == Coord{0, 1}))
    return {{access, Access::Whole(extent)}};
  if (extent.cols != 1 || extent.rows > kMaxPieces) return {};
  Pieces pieces;
  for (int64_t row = 0; row < extent.rows; ++row) {
    pieces.push_back({Access::Of({1, 1}, access.Lane({row, 0}), 0, 0),
                      Access::Of({1, 1}, row, 0, 0)});
  }
  return pieces;
}

}  // namespace

bool IsFasterTransposed(const ProductMeaning& product, ReadAs read_as,
                        KnownElements& known, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const Shape shape = call.shape();
  // Only the right operand is known to be small enough to pack whole.
  if (HasSmallFrame(*call.getFunction()) &&
      ReadsNarrowOperands(product, target))
    return false;
  // (A Bᵀ)ᵀ is B Aᵀ, which has no more to pack.
  if (SuitsTiles(product, target))
    return read_as == ReadAs::kTransposed &&
           llvm::isa<MatrixTranspose>(call.rhs());
  const int lanes = LanesOf(product, target);
  const Access whole = Access::Whole(shape);
  const double direct = EstimatePart(product, whole, known, target).cycles;
  const double transposed =
      EstimatePart(product, whole.Transposed(), known, target).cycles;
  // A product that stands alone has no epilogue to give up.
  const bool stands_alone = StandsAlone(call, target);
  const double margin = stands_alone ? 1 : kMargin;
  if (read_as == ReadAs::kTransposed) {
    return margin * transposed <
           direct + TransposeCycles(shape.Transposed(), lanes, target);
  }
  const double turning_back =
      read_as == ReadAs::kEitherWay ? 0 : TransposeCycles(shape, lanes, target);
  return (stands_alone || direct > kMinCycles) &&
         transposed + turning_back < margin * direct;
}

std::vector<Pieces> PiecesToCompute(const ProductMeaning& product,
                                    llvm::ArrayRef<Access> accesses,
                                    KnownElements& known,
                                    const Target& target) {
  const Shape shape = product.call->shape();
  int64_t elements = 0;
  for (const Access& access : accesses) elements += access.extent.size();
  if (2 * elements > shape.size() ||
      std::cmp_greater(accesses.size(), kMaxPieces) ||
      product.call->getFunction()->hasFnAttribute(llvm::Attribute::StrictFP))
    return {};
  std::vector<Pieces> all;
  int64_t count = 0;
  double cycles = 0;
  for (const Access& access : accesses) {
    const Pieces& pieces = all.emplace_back(PiecesOf(access, shape));
    count += std::ssize(pieces);
    if (pieces.empty() || count > kMaxPieces) return {};
    for (const Piece& piece : pieces) {
      // Single elements are short, so they hide each other's latency.
      cycles +=
          piece.from.extent.size() == 1
              ? static_cast<double>(product.depth) * target.core.scalar_cycles
              : EstimatePart(product, piece.from, known, target).cycles;
    }
  }
  const double whole =
      EstimatePart(product, Access::Whole(RowAsColumn(shape)), known, target)
          .cycles;
  if (cycles >= kPiecesMargin * whole) return {};
  return all;
}

llvm::SmallVector<int64_t, 4> SymmetricBands(const ProductMeaning& product,
                                             KnownElements& known,
                                             const Target& target) {
  const MatrixMultiply& call = *product.call;
  const int64_t size = call.shape().rows;
  if (size != call.shape().cols || ReadsNarrowOperands(product, target) ||
      (!IsTransposeOf(call.lhs(), call.rhs(), call.rhs_shape()) &&
       !IsTransposeOf(call.rhs(), call.lhs(), call.lhs_shape()))) {
    return {};
  }
  const int lanes = LanesOf(product, target);
  const auto [direct, sparse] =
      EstimatePart(product, Access::Whole(call.shape()), known, target);
  if (direct < kMinCycles || sparse) return {};

  llvm::SmallVector<int64_t, 4> best;
  double best_cycles = kMargin * direct;
  const int64_t vectors = llvm::divideCeilSigned(size, lanes);
  for (int64_t count = 2; count <= std::min(kMaxBands, vectors); ++count) {
    llvm::SmallVector<int64_t, 4> ends;
    double cycles = CopyCycles(call.shape(), lanes, target);
    for (int64_t band = 1, start = 0; band <= count; ++band) {
      const int64_t end = std::min(size, vectors * band / count * lanes);
      const Access part = Access::Of({end - start, end}, start, 1, size);
      cycles += EstimatePart(product, part, known, target).cycles +
                TransposeCycles({start, end - start}, lanes, target);
      ends.push_back(start = end);
    }
    if (cycles < best_cycles) {
      best = std::move(ends);
      best_cycles = cycles;
    }
  }
  return best;
}

}  // namespace matlower
