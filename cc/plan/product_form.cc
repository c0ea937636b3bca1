#include "cc/plan/product_form.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "cc/plan/cost_model.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_cost.h"
#include "cc/plan/sparse_terms.h"
#include "cc/plan/tile_kernel.h"
#include "cc/plan/work.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A shorter product is bound by latency, which the model leaves out.
constexpr double kMinCycles = 100;
// The other forms give up the fused epilogue, so they must win by this much.
constexpr double kMargin = 0.9;
// A shorter one is better off in registers, where LLVM folds what it may.
constexpr double kMinSparseCycles = 16;
// To load vectors from memory that scalars have just been stored to.
constexpr double kStallCycles = 12;
// Each band is a kernel of its own, and further ones save little.
constexpr int64_t kMaxBands = 4;
// So is each piece. They must be few, and save much.
constexpr int64_t kMaxPieces = 32;
constexpr double kPiecesMargin = 0.7;

int LanesOf(const Product& product, const Target& target) {
  return target.Lanes(product.call->getType()->getScalarType());
}

const llvm::Value* BeforeWidening(const llvm::Value* operand) {
  const llvm::CastInst* cast = FindWidening(operand);
  return cast == operand ? cast->getOperand(0) : operand;
}

bool IsTransposedPart(const MatrixMultiply& call, const Access& part) {
  return part.extent.rows > 1 && (call.shape().rows == 1 || part.row_step != 1);
}

// A transpose in another block is most likely made ahead of a loop.
bool IsMadeBeside(const llvm::Value* operand, const MatrixMultiply& call) {
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(operand);
  return inst != nullptr && inst->getParent() == call.getParent();
}

// Whether `operand` has a zero, a 1 or a -1 to gain from.
std::optional<SparseOperand> AsSparse(const Product& product, Role role,
                                      const Elements* known,
                                      const Access& access) {
  const llvm::Type* element = product.call->getType()->getScalarType();
  if (known == nullptr || !(element->isFloatTy() || element->isDoubleTy() ||
                            element->isIntegerTy()))
    return std::nullopt;
  SparseOperand sparse{.role = role, .shape = access.extent};
  for (int64_t col = 0; col < access.extent.cols; ++col) {
    for (int64_t row = 0; row < access.extent.rows; ++row)
      sparse.scalars.push_back(known->scalars[access.Lane({row, col})]);
  }
  const bool has_zero = llvm::any_of(sparse.scalars, IsZero);
  // A constant of integers may have ones enough, as a Hadamard matrix has.
  if (!has_zero &&
      !(element->isIntegerTy() && role == Role::kRhs &&
        llvm::all_of(sparse.scalars, llvm::IsaAndPresentPred<llvm::Constant>)))
    return std::nullopt;
  sparse.needs_finite = !element->isIntegerTy() && !product.flags.noNaNs();
  if (sparse.needs_finite) sparse.provisos = known->provisos;
  sparse.is_built_late =
      sparse.provisos.empty() && !llvm::is_contained(sparse.scalars, nullptr);
  return sparse;
}

// To make the operand in memory, for a dense kernel.
double BuildingCycles(const SparseOperand& sparse, int lanes,
                      const Target& target) {
  const auto stores = llvm::count_if(
      sparse.scalars, std::not_fn(llvm::IsaPred<llvm::Constant>));
  // A small left operand is built in the very registers that either kernel
  // needs.
  if (stores == 0 ||
      (sparse.role == Role::kLhs && FitsRegisters(sparse.shape, lanes, target)))
    return 0;
  return CopyCycles(sparse.shape, lanes, target) + static_cast<double>(stores) +
         (sparse.role == Role::kLhs ? kStallCycles : 0);
}

struct Estimate {
  double cycles;
  std::optional<SparseOperand> sparse;
};

// For a rectangle of the product, or of its transpose.
Estimate EstimatePart(const Product& product, const Access& part,
                      KnownElements& known, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const bool transposed = IsTransposedPart(call, part);
  const llvm::Value* lhs = BeforeWidening(call.lhs());
  const bool lhs_along_depth =
      llvm::isa<MatrixTranspose>(lhs) && IsMadeBeside(lhs, call);
  const bool rhs_along_depth =
      !llvm::isa<MatrixTranspose>(BeforeWidening(call.rhs()));
  const Problem problem{
      .result = part.extent,
      .lanes = LanesOf(product, target),
      .lhs_is_across = transposed ? rhs_along_depth : lhs_along_depth,
      .lies_along_depth = lhs_along_depth && rhs_along_depth};
  const double dense =
      BestKernel(problem, WithLikelyInnerStep(product, target), target).cycles;
  Estimate best{.cycles = dense};
  // The model knows nothing of several columns to a register.
  const bool shares_registers =
      FitsRegisters(part.extent, problem.lanes, target) &&
      SingleBlock(part.extent, problem.lanes, target).columns_per_register > 1;
  if (dense < kMinSparseCycles * (shares_registers ? 2 : 1) ||
      ReadsNarrowOperands(product, target) ||
      call.getFunction()->hasFnAttribute(llvm::Attribute::StrictFP) ||
      call.getFunction()->hasOptSize())
    return best;

  const Factors factors = FactorsOf(call, part);
  for (const auto& [role, operand, access] :
       {std::tuple{Role::kRhs, factors.rhs, factors.rhs_access},
        std::tuple{Role::kLhs, factors.lhs, factors.lhs_access}}) {
    Product trial = product;
    trial.sparse = AsSparse(product, role, known.Of(*operand), access);
    if (!trial.sparse) continue;
    trial.sparse->may_use_diagonals =
        transposed ? lhs_along_depth : rhs_along_depth;
    double cycles = BestSparseKernel(problem, trial, target).cycles / kMargin;
    if (trial.sparse->is_built_late && IsMadeBeside(operand, call))
      cycles -= BuildingCycles(*trial.sparse, problem.lanes, target);
    if (cycles < best.cycles) best = {cycles, std::move(trial.sparse)};
  }
  return best;
}

// Whether `value` is only ever a factor. The sign of a zero term can't change a
// sum that starts from +0, in the default rounding mode.
bool IsOnlyMultiplied(const llvm::Value& value, int depth = 0) {
  return llvm::all_of(value.users(), [&](const llvm::User* user) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (call == nullptr ||
        call->getFunction()->hasFnAttribute(llvm::Attribute::StrictFP))
      return false;
    const bool passes_on =
        llvm::isa<MatrixTranspose>(call) ||
        call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
    return llvm::isa<MatrixMultiply>(call) ||
           (passes_on && depth < 2 && IsOnlyMultiplied(*call, depth + 1));
  });
}

bool IsTransposeOf(const llvm::Value* value, const llvm::Value* other,
                   Shape shape) {
  const auto* transpose = llvm::dyn_cast<MatrixTranspose>(value);
  return transpose != nullptr && transpose->input() == other &&
         transpose->input_shape() == shape;
}

// One rectangle, or else the single elements of a line. Empty for anything
// else.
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

Product DescribeProduct(MatrixMultiply& call, bool allow_contract) {
  Product product;
  product.call = &call;
  product.depth = call.depth();
  if (llvm::isa<llvm::FPMathOperator>(call)) {
    product.flags = call.getFastMathFlags();
    if (allow_contract) product.flags.setAllowContract();
    product.starts_from_zero =
        !product.flags.noSignedZeros() && !IsOnlyMultiplied(call);
  }
  if (product.flags.allowContract())
    product.inner = InnerStep::kFusedMultiplyAdd;
  return product;
}

bool ReadsNarrowOperands(const Product& product, const Target& target) {
  return HasDotKernel(product, target) || SuitsTiles(product, target);
}

Factors FactorsOf(const MatrixMultiply& call, const Access& part) {
  const int64_t rows = call.shape().rows;
  const int64_t depth = call.depth();
  const bool transposed = IsTransposedPart(call, part);
  const Shape extent = transposed ? part.extent.Transposed() : part.extent;
  const Access lhs =
      Access::Of({extent.rows, depth}, part.offset % rows, 1, rows);
  const Access rhs =
      Access::Of({depth, extent.cols}, part.offset / rows * depth, 1, depth);
  if (transposed)
    return {call.rhs(), rhs.Transposed(), call.lhs(), lhs.Transposed()};
  return {call.lhs(), lhs, call.rhs(), rhs};
}

std::optional<SparseOperand> FindSparseOperand(const Product& product,
                                               const Access& part,
                                               KnownElements& known,
                                               const Target& target) {
  if (known.Of(*product.call->lhs()) == nullptr &&
      known.Of(*product.call->rhs()) == nullptr)
    return std::nullopt;
  return EstimatePart(product, part, known, target).sparse;
}

bool IsFasterTransposed(const Product& product, ReadAs read_as,
                        KnownElements& known, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const Shape shape = call.shape();
  if (shape.IsVector()) return false;
  // (A Bᵀ)ᵀ is B Aᵀ, which has no more to pack.
  if (SuitsTiles(product, target))
    return read_as == ReadAs::kTransposed &&
           llvm::isa<MatrixTranspose>(call.rhs());
  const int lanes = LanesOf(product, target);
  const Access whole = Access::Whole(shape);
  const double direct = EstimatePart(product, whole, known, target).cycles;
  const double transposed =
      EstimatePart(product, whole.Transposed(), known, target).cycles;
  if (read_as == ReadAs::kTransposed) {
    return kMargin * transposed <
           direct + TransposeCycles(shape.Transposed(), lanes, target);
  }
  const double turning_back =
      read_as == ReadAs::kEitherWay ? 0 : TransposeCycles(shape, lanes, target);
  return direct > kMinCycles && transposed + turning_back < kMargin * direct;
}

std::vector<Pieces> PiecesToCompute(const Product& product,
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
      cycles += piece.from.extent.size() == 1
                    ? static_cast<double>(product.depth)
                    : EstimatePart(product, piece.from, known, target).cycles;
    }
  }
  const double whole =
      EstimatePart(product, Access::Whole(Upright(shape)), known, target)
          .cycles;
  if (cycles >= kPiecesMargin * whole) return {};
  return all;
}

llvm::SmallVector<int64_t, 4> SymmetricBands(const Product& product,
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
