#include "cc/emit/sparse_product.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/emit/memory_access.h"
#include "cc/emit/reader.h"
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

llvm::Value* ReadOrZero(llvm::IRBuilderBase& builder, Reader& reader,
                        const Lanes& lanes) {
  llvm::Value* vector = reader.Read(lanes);
  return FillPadding(
      builder, vector, lanes,
      llvm::Constant::getNullValue(vector->getType()->getScalarType()));
}

// Adds all elements of `node` to `sums`, in the order in which they lie.
void AddUp(Frame& frame, const Node& node, int lanes, Values& sums) {
  llvm::IRBuilderBase& builder = frame.builder();
  View view = frame.ViewOf(node);
  Shape shape = node.access.extent;
  if (view.IsAcross() || shape.rows == 1) {
    view = view.Transposed();
    shape = shape.Transposed();
  }
  const int64_t height = std::min(shape.rows, kTestVectors * lanes);
  const int64_t width = kTestVectors / llvm::divideCeilSigned(height, lanes);
  size_t next = 0;
  ForEachSpan(builder, shape.cols, width, sums, [&](auto* col, auto cols) {
    ForEachSpan(builder, shape.rows, height, sums, [&](auto* row, auto rows) {
      Reader reader(builder, view.Shifted(builder, row, col), cols);
      for (Lanes part : BlockLanes({rows, cols}, {.lanes = lanes})) {
        part.resize(lanes);
        // One element's poison must not hide another's infinity.
        llvm::Value* vector =
            builder.CreateFreeze(ReadOrZero(builder, reader, part));
        llvm::Value*& sum = sums[next++ % sums.size()];
        sum = builder.CreateFAdd(sum, vector);
      }
    });
  });
}

// A sum is finite only if all its terms are. One that overflows merely costs
// time.
llvm::Value* EmitAreFinite(Frame& frame, const Step& step,
                           const SparseOperand& sparse) {
  llvm::IRBuilderBase& builder = frame.builder();
  const int lanes = step.blocking.lanes;
  auto* type = llvm::FixedVectorType::get(
      step.product->call->getType()->getScalarType(), lanes);
  Values sums(kTestSums, llvm::ConstantFP::getNegativeZero(type));
  for (const int index : {step.product->lhs, step.product->rhs}) {
    const Node& node = step.nodes[index];
    if (node.role != sparse.role || sparse.provisos.is_finite_itself)
      AddUp(frame, node, lanes, sums);
  }
  llvm::Value* total = sums.front();
  for (llvm::Value* sum : llvm::drop_begin(sums))
    total = builder.CreateFAdd(total, sum);
  llvm::Value* difference = builder.CreateFSub(total, total);
  llvm::Value* are_finite =
      builder.CreateAndReduce(builder.CreateFCmpORD(difference, difference));
  for (llvm::Value* scalar : sparse.provisos.finite_scalars) {
    are_finite = builder.CreateAnd(
        are_finite,
        builder.createIsFPClass(builder.CreateFreeze(scalar), llvm::fcFinite));
  }
  return are_finite;
}

void BuildOperand(Frame& frame, const Step& step, const SparseOperand& sparse) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Node& node = step.Factor(sparse.role);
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
        dense.product->sparse.reset();
        return emit(dense);
      });
}

SparseKernel::SparseKernel(Frame& frame, const Step& step)
    : frame_(frame),
      builder_(frame.builder()),
      step_(step),
      product_(*step.product),
      sparse_(*product_.sparse),
      arithmetic_(builder_, step) {}

std::vector<SparseKernel::Factor> SparseKernel::FactorsOf(Lanes lanes,
                                                          Coord origin) {
  for (std::optional<Coord>& lane : lanes) {
    if (lane) lane = {lane->row + origin.row, lane->col + origin.col};
  }
  const auto element = [&](Coord at) {
    if (llvm::Value* scalar = sparse_.At(at)) return scalar;
    Reader reader(builder_, frame_.ViewOf(step_.Factor(sparse_.role)), 0);
    return builder_.CreateExtractElement(reader.Read({at}), uint64_t{0});
  };
  std::vector<Factor> factors;
  for (Term& term : TermsOf(sparse_, lanes)) {
    llvm::Value* vector = arithmetic_.Zero(lanes.size());
    if (sparse_.role == Role::kRhs) {
      vector = builder_.CreateVectorSplat(lanes.size(),
                                          element(*term.factor.front()));
    } else {
      for (const auto [lane, at] : llvm::enumerate(term.factor)) {
        if (at)
          vector = builder_.CreateInsertElement(vector, element(*at), lane);
      }
    }
    factors.push_back({std::move(term), vector});
  }
  return factors;
}

void SparseKernel::BeginRows(llvm::Value* row, int64_t rows) {
  if (sparse_.role != Role::kLhs) return;
  strips_.clear();
  for (const Lanes& lanes : BlockLanes({rows, 1}, step_.blocking))
    strips_.push_back(FactorsOf(lanes, {ValueOf(row), 0}));
}

Values SparseKernel::Sums(const Block& block, const View& lhs,
                          const View& rhs) {
  const bool on_left = sparse_.role == Role::kLhs;
  struct Multiply {
    int64_t turn;
    size_t index;
    Factor factor;
  };
  // By k, so that each vector of the other operand is soon done with.
  std::vector<Multiply> multiplies;
  for (const auto& [index, lanes] : llvm::enumerate(block.registers)) {
    int64_t turn = 0;
    for (const Factor& factor :
         on_left ? strips_[index % strips_.size()]
                 : FactorsOf(lanes, {0, ValueOf(block.col)})) {
      turn = std::max(turn, factor.term.k);
      multiplies.push_back({turn, index, factor});
    }
  }
  std::ranges::stable_sort(multiplies, {}, &Multiply::turn);

  Reader reader(builder_, on_left ? rhs : lhs,
                on_left ? block.shape.cols : product_.depth);
  const auto read_other = [&](Lanes lanes, const Term& term) {
    if (!on_left) return reader.Read(InColumn(lanes, term.k));
    const int64_t col = lanes.front()->col;
    if (!term.is_diagonal)
      return reader.Read(Lanes(lanes.size(), Coord{term.k, col}));
    const auto width = static_cast<int64_t>(lanes.size());
    lanes = ColumnLanes(std::min(width, product_.depth - term.k), term.k, col);
    lanes.resize(width);
    return ReadOrZero(builder_, reader, lanes);
  };
  Values sums(block.registers.size());
  for (const auto& [turn, index, factor] : multiplies) {
    sums[index] = arithmetic_.Accumulate(
        sums[index], read_other(block.registers[index], factor.term),
        factor.vector);
  }
  for (auto [sum, lanes] : llvm::zip_equal(sums, block.registers)) {
    if (sum == nullptr) sum = arithmetic_.Zero(lanes.size());
  }
  return sums;
}

}  // namespace matlower
