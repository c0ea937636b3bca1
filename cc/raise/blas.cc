#include "cc/raise/blas.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/raise/blas_call.h"
#include "cc/raise/overlap_tests.h"
#include "cc/raise/rewrite.h"
#include "cc/raise/tensor.h"
#include "cc/raise/user_line.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower::raising {
namespace {

using Routine = BlasCall::Routine;
namespace pattern = llvm::PatternMatch;

// Past these sizes, a library's packing pays and its call costs nothing.
constexpr int64_t kMaxSize = 128;
constexpr int64_t kMaxMultiplies = int64_t{48} * 48 * 48;
constexpr int64_t kMaxMatrixByVector = 8192;
// A library picks its instructions at run time, so it soon outruns plain SSE.
constexpr int64_t kMaxSseVectorMultiplies = 512;
// Each column of a triangle has code of its own.
constexpr int64_t kMaxTriangle = 32;
constexpr int64_t kTrianglePanel = 8;
constexpr int64_t kMaxStride = int64_t{1} << 20;

bool IsVector(const BlasCall& blas, size_t array) {
  return blas.routine == Routine::kGemv && array != 0;
}

// The shape of each array as it lies in memory.
llvm::SmallVector<Shape, 3> StoredShapes(const BlasCall& blas) {
  const auto stored = [&](Shape shape, size_t operand) {
    return blas.transposed[operand] ? shape.Transposed() : shape;
  };
  const Shape first{blas.sizes[0], blas.sizes[1]};
  switch (blas.routine) {
    case Routine::kGemm:
      return {stored({first.rows, blas.sizes[2]}, 0),
              stored({blas.sizes[2], first.cols}, 1), first};
    case Routine::kGemv:
      return {first, {stored(first, 0).cols, 1}, {stored(first, 0).rows, 1}};
    case Routine::kSyrk:
      return {stored(first, 0), {first.rows, first.rows}};
    case Routine::kTrsm:
      break;
  }
  const int64_t order = blas.on_right ? first.cols : first.rows;
  return {{order, order}, first};
}

int64_t MaxMultiplies(const BlasCall& blas, const Target& target) {
  if (target.IsX86() && target.vector_bits < 256)
    return kMaxSseVectorMultiplies * target.Lanes(blas.element);
  return blas.routine == Routine::kGemv ? kMaxMatrixByVector : kMaxMultiplies;
}

// Calls that are in error stay, so that the library reports them.
absl::Status CheckSizes(const BlasCall& blas, const Target& target) {
  if (llvm::any_of(blas.sizes, [](int64_t size) { return size < 1; }) ||
      pattern::match(blas.scalars[0], pattern::m_AnyZeroFP()))
    return absl::InvalidArgumentError("it multiplies nothing");
  const llvm::SmallVector<Shape, 3> shapes = StoredShapes(blas);
  const Shape result = shapes.back();
  const int64_t passes = blas.on_right && blas.routine == Routine::kTrsm
                             ? result.rows
                             : result.cols;
  if (*llvm::max_element(blas.sizes) > kMaxSize ||
      shapes[0].size() * passes > MaxMultiplies(blas, target) ||
      (blas.routine == Routine::kSyrk && result.rows > kMaxTriangle) ||
      (blas.routine == Routine::kTrsm &&
       std::max(shapes[0].size(), result.size()) *
               blas.element->getScalarSizeInBits() / 8 >
           kMaxTemporaryBytes))
    return absl::InvalidArgumentError("it is large enough for the library");
  for (const auto [index, array] : llvm::enumerate(blas.arrays)) {
    const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(array.stride);
    if (stride == nullptr && IsVector(blas, index))
      return absl::UnavailableError("an increment is not constant");
    if (stride == nullptr) continue;
    const int64_t step = stride->getSExtValue();
    if (step > kMaxStride || step < -kMaxStride ||
        (IsVector(blas, index) ? step == 0 : step < shapes[index].rows))
      return absl::InvalidArgumentError("a stride is out of range");
  }
  return absl::OkStatus();
}

class Inliner {
 public:
  explicit Inliner(const BlasCall& blas)
      : blas_(blas),
        shapes_(StoredShapes(blas)),
        call_(llvm::isa<llvm::InvokeInst>(blas.call)
                  ? llvm::changeToCall(llvm::cast<llvm::InvokeInst>(blas.call))
                  : blas.call),
        builder_(call_) {}

  void Run() {
    for (llvm::Value*& scalar : blas_.scalars) {
      if (scalar->getType()->isPointerTy())
        scalar = builder_.CreateLoad(blas_.element, scalar);
    }
    // With an alpha of zero, BLAS reads neither operand.
    llvm::Value* is_rare = builder_.CreateFCmpOEQ(blas_.scalars[0], Number(0));
    for (auto [array, shape] : llvm::zip_equal(blas_.arrays, shapes_)) {
      array.stride = builder_.CreateSExt(array.stride, builder_.getInt64Ty());
      if (llvm::isa<llvm::Constant>(array.stride)) continue;
      is_rare = builder_.CreateOr(
          builder_.CreateICmpSLT(array.stride, builder_.getInt64(shape.rows)),
          is_rare);
    }
    llvm::Instruction* usual = nullptr;
    llvm::Instruction* rare = nullptr;
    llvm::SplitBlockAndInsertIfThenElse(is_rare, call_->getIterator(), &rare,
                                        &usual);
    call_->moveBefore(rare->getIterator());
    call_->setMetadata(kKeptLoop, llvm::MDNode::get(call_->getContext(), {}));
    builder_.SetInsertPoint(usual);
    llvm::SmallVector<bool, 3> is_written(shapes_.size());
    is_written.back() = true;
    tags_ = DeclareApart(builder_, is_written);
    switch (blas_.routine) {
      case Routine::kGemm:
        return Gemm();
      case Routine::kGemv:
        return Gemv();
      case Routine::kSyrk:
        return Syrk();
      case Routine::kTrsm:
        return Trsm();
    }
  }

 private:
  llvm::Constant* Number(double value) const {
    return llvm::ConstantFP::get(blas_.element, value);
  }

  MatrixPlace Block(size_t array, int64_t row, int64_t col, Shape shape) {
    auto [pointer, stride] = blas_.arrays[array];
    if (row != 0 || col != 0) {
      pointer = builder_.CreateGEP(
          blas_.element, pointer,
          builder_.CreateAdd(builder_.CreateMul(stride, builder_.getInt64(col)),
                             builder_.getInt64(row)));
    }
    if (shape.cols == 1 || stride == builder_.getInt64(shape.rows)) {
      shape = {shape.size(), 1};
      stride = builder_.getInt64(shape.rows);
    }
    return {pointer, call_->getDataLayout().getABITypeAlign(blas_.element),
            shape, stride, tags_[array]};
  }
  MatrixPlace Whole(size_t array) { return Block(array, 0, 0, shapes_[array]); }
  llvm::Value* Load(const MatrixPlace& place) {
    return LoadMatrix(builder_, blas_.element, place);
  }

  llvm::Value* Transposed(llvm::Value* matrix, Shape shape, bool wanted) {
    return !wanted || shape.IsVector()
               ? matrix
               : llvm::MatrixBuilder(builder_).CreateMatrixTranspose(
                     matrix, shape.rows, shape.cols);
  }
  llvm::Value* Operand(size_t array) {
    return Transposed(Load(Whole(array)), shapes_[array],
                      blas_.transposed[array]);
  }

  // The order within a sum is free, but the fence keeps two calls' products
  // from being bracketed anew.
  llvm::Value* Product(llvm::Value* lhs, llvm::Value* rhs, Shape shape) {
    llvm::CallInst* product = CreateMultiplyAdd(
        builder_, lhs, rhs, Splat(builder_, Number(0), shape.size()), shape);
    product->setHasAllowContract(true);
    product->setHasAllowReassoc(true);
    return builder_.CreateArithmeticFence(product, product->getType());
  }

  llvm::Value* Times(llvm::Value* scalar, llvm::Value* matrix) {
    if (scalar == Number(1)) return matrix;
    return builder_.CreateFMul(
        matrix, Splat(builder_, scalar, LaneCount(matrix->getType())));
  }

  // alpha * product + beta * old. With a beta of zero, a NaN in `old` vanishes.
  llvm::Value* Blend(llvm::Value* product,
                     llvm::function_ref<llvm::Value*()> old) {
    llvm::Value* beta = blas_.scalars[1];
    llvm::Value* scaled = Times(blas_.scalars[0], product);
    if (pattern::match(beta, pattern::m_AnyZeroFP())) return scaled;
    llvm::Value* sum = builder_.CreateFAdd(scaled, Times(beta, old()));
    if (llvm::isa<llvm::ConstantFP>(beta)) return sum;
    return builder_.CreateSelect(builder_.CreateFCmpOEQ(beta, Number(0)),
                                 scaled, sum);
  }

  void Update(llvm::Value* product, const MatrixPlace& place) {
    StoreMatrix(builder_, Blend(product, [&] { return Load(place); }), place);
  }

  void Gemm() {
    llvm::Value* lhs = Operand(0);
    llvm::Value* product = Product(lhs, Operand(1), shapes_[2]);
    Update(product, Whole(2));
  }

  int64_t Increment(size_t array) const {
    return llvm::cast<llvm::ConstantInt>(blas_.arrays[array].stride)
        ->getSExtValue();
  }
  MatrixPlace VectorPlace(size_t array) {
    MatrixPlace place = Whole(array);
    if (const int64_t step = std::abs(Increment(array)); step != 1) {
      place.shape = place.shape.Transposed();
      place.stride = builder_.getInt64(step);
    }
    return place;
  }
  // A vector with a negative increment lies backwards.
  llvm::Value* Directed(size_t array, llvm::Value* vector) {
    const int64_t size = shapes_[array].rows;
    return Increment(array) > 0
               ? vector
               : Arrange(builder_, {vector, size - 1, {-1}}, {0}, {size});
  }

  void Gemv() {
    llvm::Value* lhs = Operand(0);
    llvm::Value* product =
        Product(lhs, Directed(1, Load(VectorPlace(1))), shapes_[2]);
    Update(Directed(2, product), VectorPlace(2));
  }

  // Rows of syrk's operand, or their transpose.
  llvm::Value* Rows(int64_t first, int64_t count, bool as_columns) {
    const bool lies_transposed = blas_.transposed[0];
    const Shape rows{count, blas_.sizes[1]};
    const Shape stored = lies_transposed ? rows.Transposed() : rows;
    return Transposed(Load(lies_transposed ? Block(0, 0, first, stored)
                                           : Block(0, first, 0, stored)),
                      stored, lies_transposed != as_columns);
  }

  // Computes a panel of columns at a time, and stores their part of the
  // triangle.
  void Syrk() {
    const int64_t order = blas_.sizes[0];
    for (int64_t left = 0; left < order; left += kTrianglePanel) {
      const int64_t right = std::min(order, left + kTrianglePanel);
      const int64_t top = blas_.upper ? 0 : left;
      const Shape shape{blas_.upper ? right : order - left, right - left};
      llvm::Value* lhs = Rows(top, shape.rows, false);
      llvm::Value* panel = Product(lhs, Rows(left, shape.cols, true), shape);
      for (int64_t col = left; col < right; ++col) {
        const int64_t row = blas_.upper ? 0 : col;
        const int64_t rows = blas_.upper ? col + 1 : order - col;
        llvm::Value* part = Arrange(
            builder_, {panel, row - top + (col - left) * shape.rows, {1}}, {0},
            {rows});
        Update(part, Block(1, row, col, {rows, 1}));
      }
    }
  }

  // X T = B is T' X' = B', in which all three lie row by row.
  void Trsm() {
    const bool right = blas_.on_right;
    const LinalgOp op{.kind = LinalgKind::kTriangularSolve,
                      .is_double = blas_.element->isDoubleTy(),
                      .shape = shapes_[0],
                      .right_sides = right ? shapes_[1].rows : shapes_[1].cols,
                      .upper = blas_.upper != right,
                      .transposed = blas_.transposed[0],
                      .unit = blas_.unit,
                      .row_major = right};
    llvm::Value* triangle = Load(Whole(0));
    llvm::Value* solved = builder_.CreateCall(
        op.Declare(*call_->getModule()),
        {triangle, Times(blas_.scalars[0], Load(Whole(1)))});
    llvm::Value* solution = builder_.CreateExtractValue(solved, 0);
    // The library decides where a singular triangle's infinities go.
    llvm::Value* failed =
        builder_.CreateIsNotNull(builder_.CreateExtractValue(solved, 1));
    llvm::BasicBlock* block = builder_.GetInsertBlock();
    llvm::Instruction* end = block->getTerminator();
    llvm::BasicBlock* success = block->splitBasicBlock(end);
    block->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(block);
    builder_.CreateCondBr(failed, call_->getParent(), success);
    builder_.SetInsertPoint(end);
    StoreMatrix(builder_, solution, Whole(1));
  }

  BlasCall blas_;
  llvm::SmallVector<Shape, 3> shapes_;
  llvm::CallBase* call_;
  llvm::IRBuilder<> builder_;
  std::vector<llvm::AAMDNodes> tags_;
};

}  // namespace

bool RaiseBlasCalls(llvm::Function& function, const Target& target,
                    const RaiseOptions& options) {
  if ((!options.blas && !(options.is_final && AreRemarksWanted(function))) ||
      llvm::none_of(llvm::instructions(function), NamesBlasRoutine))
    return false;
  std::vector<BlasCall> calls;
  LocalAliasAnalysis aliases(function);
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (!NamesBlasRoutine(inst) || inst.hasMetadata(kKeptLoop)) continue;
    auto& call = llvm::cast<llvm::CallBase>(inst);
    const absl::StatusOr<BlasCall> blas =
        DecodeBlasCall(call, aliases.results());
    const absl::Status status =
        blas.ok() ? CheckSizes(*blas, target) : blas.status();
    const llvm::StringRef name = call.getCalledFunction()->getName();
    if (status.ok() && options.blas) {
      ReportRaised(call, "BlasInlined", name + " inlined");
      calls.push_back(*blas);
    } else if (status.ok()) {
      ReportNotRaised(call, "BlasNotInlined",
                      name +
                          " is small enough to inline; allow that with -mllvm "
                          "-matlower-raise-blas");
    } else if (options.blas && options.is_final) {
      ReportNotRaised(call, "BlasNotInlined",
                      name + " not inlined: " + status.message());
    }
  }
  if (calls.empty()) return false;
  for (const BlasCall& call : calls) Inliner(call).Run();
  TidyBlocks(function);
  return true;
}

}  // namespace matlower::raising
