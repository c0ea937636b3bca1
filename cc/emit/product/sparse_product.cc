#include "cc/emit/product/sparse_product.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// The test for infinities: its independent sums, and its vectors to a trip.
constexpr size_t kTestSums = 4;
constexpr int64_t kTestVectors = 8;

int64_t ValueOf(const llvm::Value* constant) {
  return llvm::cast<llvm::ConstantInt>(constant)->getSExtValue();
}

// The mask that fills `lanes` with copies of a vector of `count`.
llvm::SmallVector<int, 16> Repeated(int count, int lanes) {
  llvm::SmallVector<int, 16> mask;
  for (int lane = 0; lane < lanes; ++lane) mask.push_back(lane % count);
  return mask;
}

// A vector of sums that between them take in all elements of `node`.
llvm::Value* AddUp(Frame& frame, const Node& node, int lanes) {
  llvm::IRBuilderBase& builder = frame.builder();
  View view = frame.ViewOf(node);
  Shape shape = node.access.extent;
  if (view.IsStrided() || shape.rows == 1) {
    view = view.Transposed();
    shape = shape.Transposed();
  }
  const auto nothing = [&](size_t width) {
    return llvm::ConstantFP::getNegativeZero(
        llvm::FixedVectorType::get(view.element, width));
  };
  const Blocking blocking{
      .lanes = lanes,
      .min_lanes = std::min(lanes, static_cast<int>(SquareSide(view.element)))};
  // The later sums are for the columns' last rows, if those fill no register.
  const Lanes edge = BlockLanes({shape.rows, 1}, blocking).back();
  const bool has_edge = shape.rows % lanes != 0;
  // A load that is wider than the store before it would stall.
  if (2 * (shape.rows % lanes) <= blocking.min_lanes) view.spare_rows = 0;
  Values sums(kTestSums, nothing(lanes));
  sums.append(kTestSums, nothing(edge.size()));

  const int64_t height = std::min(shape.rows, kTestVectors * lanes);
  const int64_t width =
      RegisterCount(shape, blocking) <= 3 * kTestVectors
          ? shape.cols
          : kTestVectors / llvm::divideCeilSigned(height, lanes);
  std::array<size_t, 2> turns{};
  ForEachSpan(builder, shape.cols, width, sums, [&](auto* col, auto cols) {
    ForEachSpan(builder, shape.rows, height, sums, [&](auto* row, auto rows) {
      Reader reader(builder, view.Shifted(builder, row, col), cols);
      for (const Lanes& part : BlockLanes({rows, cols}, blocking)) {
        const bool is_edge = has_edge && part.front()->row + lanes > rows;
        llvm::Value*& sum = sums[(is_edge ? kTestSums : 0) +
                                 turns[is_edge ? 1 : 0]++ % kTestSums];
        // One element's poison must not hide another's infinity.
        sum = builder.CreateFAdd(sum, builder.CreateFreeze(reader.Read(part)));
      }
    });
  });
  const auto merge = [&](size_t first) {
    llvm::Value* low = builder.CreateFAdd(sums[first], sums[first + 1]);
    return builder.CreateFAdd(
        low, builder.CreateFAdd(sums[first + 2], sums[first + 3]));
  };
  if (!has_edge) return merge(0);
  llvm::Value* total = ZeroPadding(builder, merge(kTestSums), edge);
  if (const auto count = static_cast<int>(edge.size()); count < lanes)
    total = builder.CreateShuffleVector(total, Repeated(count, lanes));
  return builder.CreateFAdd(total, merge(0));
}

// A sum is finite only if all its terms are. One that overflows merely costs
// time.
llvm::Value* EmitAreFinite(Frame& frame, const Step& step,
                           const SparseOperand& sparse) {
  llvm::IRBuilderBase& builder = frame.builder();
  const int lanes = step.blocking.lanes;
  llvm::Value* total = AddUp(
      frame, step.Operand(sparse.role == Role::kLhs ? Role::kRhs : Role::kLhs),
      lanes);
  if (sparse.preconditions.whole_matrix)
    total = builder.CreateFAdd(total,
                               AddUp(frame, step.Operand(sparse.role), lanes));
  llvm::Value* difference = builder.CreateFSub(total, total);
  llvm::Value* are_finite =
      builder.CreateAndReduce(builder.CreateFCmpORD(difference, difference));
  for (llvm::Value* scalar : sparse.preconditions.scalars) {
    are_finite = builder.CreateAnd(
        are_finite,
        builder.createIsFPClass(builder.CreateFreeze(scalar), llvm::fcFinite));
  }
  return are_finite;
}

// Whether the memory of `node` holds nothing but what it reads.
bool IsAllElements(const Plan& plan, const Node& node) {
  const Matrix& matrix = plan.MatrixOf(node);
  return matrix.IsDense() && node.access.IsInOrder() &&
         node.access.extent.size() == matrix.shape.size() &&
         matrix.stride == matrix.shape.rows;
}

void BuildOperand(Frame& frame, const Step& step, const SparseOperand& sparse) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Node& node = step.Operand(sparse.role);
  const View view = frame.ViewOf(node);
  builder.CreateMemSet(view.base, builder.getInt8(0),
                       frame.plan().MatrixOf(node).SpanBytes(), view.align);
  for (const auto [lane, scalar] : llvm::enumerate(sparse.scalars)) {
    if (!IsZero(scalar))
      Store(builder, view, {static_cast<int64_t>(lane)}, scalar);
  }
}

}  // namespace

Values EmitVersions(Frame& frame, const Step& step,
                    llvm::function_ref<Values(const Step&)> emit) {
  const SparseOperand* sparse = step.sparse();
  if (sparse == nullptr || !sparse->needs_finite) return emit(step);
  return EmitIfElse(
      frame.builder(), EmitAreFinite(frame, step, *sparse),
      [&] { return emit(step); },
      [&] {
        if (sparse->is_built_late) BuildOperand(frame, step, *sparse);
        Step dense = step;
        dense.product->fast_path = {};
        return emit(dense);
      });
}

SparseKernel::SparseKernel(Frame& frame, const Step& step)
    : frame_(frame),
      builder_(frame.builder()),
      step_(step),
      product_(*step.product),
      sparse_(*product_.sparse()),
      arithmetic_(builder_, step) {}

std::vector<SparseKernel::VectorTerm> SparseKernel::VectorTermsOf(
    Lanes lanes, Coord origin) {
  for (std::optional<Coord>& lane : lanes) {
    if (lane) lane = {lane->row + origin.row, lane->col + origin.col};
  }
  const auto element = [&](Coord at) {
    if (llvm::Value* scalar = sparse_.At(at)) return scalar;
    Reader reader(builder_, frame_.ViewOf(step_.Operand(sparse_.role)), 0);
    return builder_.CreateExtractElement(reader.Read({at}), uint64_t{0});
  };
  std::vector<VectorTerm> terms;
  for (Term& term : TermsOf(sparse_, lanes)) {
    llvm::Value* vector = arithmetic_.Zero(lanes.size());
    if (sparse_.role == Role::kRhs) {
      vector = builder_.CreateVectorSplat(lanes.size(),
                                          element(*term.coefficients.front()));
    } else {
      for (const auto [lane, at] : llvm::enumerate(term.coefficients)) {
        if (at)
          vector = builder_.CreateInsertElement(vector, element(*at), lane);
      }
    }
    terms.push_back({std::move(term), vector});
  }
  return terms;
}

void SparseKernel::BeginRows(llvm::Value* row, int64_t rows) {
  if (sparse_.role != Role::kLhs) return;
  strips_.clear();
  for (const Lanes& lanes : BlockLanes({rows, 1}, step_.blocking))
    strips_.push_back(VectorTermsOf(lanes, {ValueOf(row), 0}));
}

Values SparseKernel::Sums(const Block& block, const View& lhs,
                          const View& rhs) {
  const bool on_left = sparse_.role == Role::kLhs;
  struct Multiply {
    int64_t turn;
    size_t index;
    VectorTerm known;
  };
  // The multiplies are sorted by k, so that each vector of the other operand is
  // soon done with.
  std::vector<Multiply> multiplies;
  for (const auto& [index, lanes] : llvm::enumerate(block.registers)) {
    int64_t turn = 0;
    for (const VectorTerm& known :
         on_left ? strips_[index % strips_.size()]
                 : VectorTermsOf(lanes, {0, ValueOf(block.col)})) {
      turn = std::max(turn, known.term.k);
      multiplies.push_back({turn, index, known});
    }
  }
  std::ranges::stable_sort(multiplies, {}, &Multiply::turn);

  Reader reader(builder_, on_left ? rhs : lhs,
                on_left ? block.shape.cols : product_.meaning.depth);
  // Past its column, a diagonal multiplies zeros by whatever it finds.
  const bool may_overrun =
      product_.meaning.call->getType()->isIntOrIntVectorTy() ||
      ((sparse_.needs_finite || product_.meaning.flags.noInfs()) &&
       IsAllElements(frame_.plan(), step_.Operand(Role::kRhs)));
  const auto read_other = [&](Lanes lanes, const Term& term) {
    if (!on_left) return reader.Read(InColumn(lanes, term.k));
    const int64_t col = lanes.front()->col;
    if (!term.is_diagonal)
      return reader.Read(Lanes(lanes.size(), Coord{term.k, col}));
    const auto width = static_cast<int64_t>(lanes.size());
    lanes = ColumnLanes(std::min(width, product_.meaning.depth - term.k),
                        term.k, col);
    lanes.resize(width);
    llvm::Value* vector = reader.Read(lanes);
    return may_overrun ? vector : ZeroPadding(builder_, vector, lanes);
  };
  Values sums(block.registers.size());
  for (const auto& [turn, index, known] : multiplies) {
    sums[index] = arithmetic_.Accumulate(
        sums[index], read_other(block.registers[index], known.term),
        known.vector);
  }
  for (auto [sum, lanes] : llvm::zip_equal(sums, block.registers)) {
    if (sum == nullptr) sum = arithmetic_.Zero(lanes.size());
  }
  return sums;
}

}  // namespace matlower
