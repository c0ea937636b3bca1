#include "cc/stack/group/product.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "cc/emit/vector/arithmetic.h"
#include "cc/emit/vector/loops.h"
#include "cc/plan/product.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::stack {
namespace {

// The largest block of sums that fits the registers, evened out over `shape`.
Shape BlockFor(const Frame& frame, Shape shape, llvm::Type* element) {
  const int registers =
      frame.target().vector_registers /
      std::max(1, frame.width() / frame.target().Lanes(element));
  const auto evened = [](int64_t total, int64_t most) {
    return llvm::divideCeilSigned(total, llvm::divideCeilSigned(total, most));
  };
  const int64_t rows = evened(shape.rows, registers >= 32   ? 5
                                          : registers >= 16 ? 3
                                                            : 2);
  return {rows, evened(shape.cols, std::clamp<int64_t>(
                                       (registers - rows - 1) / rows, 1, 8))};
}

// A column at a time, so that its sums are independent and stay in registers.
GroupValue Unrolled(Frame& frame, const Arithmetic& arithmetic,
                    const MatrixMultiply& call, const GroupValue& lhs,
                    const GroupValue& rhs, const llvm::SmallBitVector& live) {
  const Shape shape = call.shape();
  GroupValue sums{lhs.type, std::vector<Element>(shape.size())};
  Values left(lhs.size());
  for (int64_t col = 0; col < shape.cols; ++col) {
    for (int64_t k = 0; k < call.depth(); ++k) {
      llvm::Value* b = nullptr;
      for (int64_t row = 0; row < shape.rows; ++row) {
        if (!live[row + col * shape.rows]) continue;
        llvm::Value*& a = left[row + k * shape.rows];
        if (a == nullptr) a = frame.Read(lhs, row + k * shape.rows);
        if (b == nullptr) b = frame.Read(rhs, k + col * call.depth());
        llvm::Value*& sum = sums.elements[row + col * shape.rows].value;
        sum = arithmetic.AccumulateTerm(k, sum, a, b);
      }
    }
  }
  return sums;
}

// With a `mask`, the other lanes of `result` keep what they have.
void Blocked(Frame& frame, const Arithmetic& arithmetic,
             const MatrixMultiply& call, const GroupValue& lhs,
             const GroupValue& rhs, Slot& result, llvm::Value* mask) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Shape shape = call.shape();
  const SlotView a = frame.ViewOf(lhs, call.lhs_shape());
  const SlotView b = frame.ViewOf(rhs, call.rhs_shape());
  const SlotView c{.slot = &result, .row_step = 1, .col_step = shape.rows};
  // The index of the element that is `down` and `across` from (row, col).
  const auto index = [&](const SlotView& view, llvm::Value* row,
                         llvm::Value* col, int64_t down, int64_t across) {
    llvm::Value* rows = builder.CreateMul(row, builder.getInt64(view.row_step));
    llvm::Value* corner = builder.CreateAdd(
        rows, builder.CreateMul(col, builder.getInt64(view.col_step)));
    return builder.CreateAdd(
        corner, builder.getInt64(view.start + down * view.row_step +
                                 across * view.col_step));
  };
  const auto block = [&](llvm::Value* row, llvm::Value* col, Shape size) {
    Values sums(size.size(),
                llvm::Constant::getNullValue(frame.VectorOf(lhs.type)));
    EmitLoop(builder, call.depth(), 1, sums, [&](llvm::Value* k) {
      Values column;
      for (int64_t i = 0; i < size.rows; ++i)
        column.push_back(frame.Load(*a.slot, index(a, row, k, i, 0)));
      for (int64_t j = 0; j < size.cols; ++j) {
        llvm::Value* factor = frame.Load(*b.slot, index(b, k, col, 0, j));
        for (int64_t i = 0; i < size.rows; ++i) {
          llvm::Value*& sum = sums[i + j * size.rows];
          sum = arithmetic.Accumulate(sum, column[i], factor);
        }
      }
    });
    for (int64_t at = 0; at < size.size(); ++at) {
      frame.Store(*c.slot, index(c, row, col, at % size.rows, at / size.rows),
                  sums[at], mask);
    }
  };
  ForEachBlock(builder, shape, BlockFor(frame, shape, lhs.type), block);
}

llvm::Value* SumOf(llvm::IRBuilderBase& builder, Values terms) {
  for (size_t next = 0; next + 1 < terms.size(); next += 2)
    terms.push_back(builder.CreateFAdd(terms[next], terms[next + 1]));
  return terms.back();
}

// A loop over the columns of a dense right operand, or the rows of a left one,
// that is unrolled over the other's nonzeros. Returns a vector that is finite
// for the items whose result is right, or null if all are.
llvm::Value* OverNonzeros(Frame& frame, const Arithmetic& arithmetic,
                          const MatrixMultiply& call, const Sparsity& sparsity,
                          const GroupValue& lhs, const GroupValue& rhs,
                          Slot& result) {
  llvm::IRBuilderBase& builder = frame.builder();
  // With a sparse right operand, this is the transpose of the product.
  const bool is_turned = !sparsity.is_lhs;
  const auto turned = [&](SlotView view) {
    if (is_turned) std::swap(view.row_step, view.col_step);
    return view;
  };
  const Shape shape = is_turned ? call.shape().Transposed() : call.shape();
  const GroupValue& sparse = is_turned ? rhs : lhs;
  const SlotView a = turned(
      {.row_step = 1, .col_step = is_turned ? call.depth() : shape.rows});
  const SlotView b = turned(is_turned ? frame.ViewOf(lhs, call.lhs_shape())
                                      : frame.ViewOf(rhs, call.rhs_shape()));
  const SlotView c = turned({.row_step = 1, .col_step = call.shape().rows});
  llvm::Value* zero = llvm::Constant::getNullValue(frame.VectorOf(lhs.type));

  Values probe;
  if (sparsity.needs_finite) probe.push_back(zero);
  if (sparsity.doubts_zeros) {
    Values zeros{zero};
    for (const int at : sparsity.zeros.set_bits()) {
      if (!sparse.elements[at].IsMissing())
        zeros.push_back(frame.Read(sparse, at));
    }
    probe[0] = SumOf(builder, zeros);
  }
  EmitLoop(builder, shape.cols, 1, probe, [&](llvm::Value* col) {
    const auto index = [&](const SlotView& view, int64_t row) {
      return builder.CreateAdd(
          builder.CreateMul(col, builder.getInt64(view.col_step)),
          builder.getInt64(view.start + row * view.row_step));
    };
    Values column;
    for (int64_t k = 0; k < call.depth(); ++k)
      column.push_back(frame.Load(*b.slot, index(b, k)));
    if (sparsity.needs_finite)
      probe[0] = builder.CreateFAdd(probe[0], SumOf(builder, column));
    for (int64_t row = 0; row < shape.rows; ++row) {
      llvm::Value* sum = zero;
      for (int64_t k = 0; k < call.depth(); ++k) {
        const int64_t at = row * a.row_step + k * a.col_step;
        if (!sparsity.zeros[at])
          sum = arithmetic.Accumulate(sum, frame.Read(sparse, at), column[k]);
      }
      frame.Store(result, index(c, row), sum);
    }
  });
  return probe.empty() ? nullptr : probe[0];
}

}  // namespace

GroupValue Multiply(Group& group, MatrixMultiply& call, const Active& active) {
  ProductMeaning meaning = ProductMeaning::Of(call, group.allow_contract());
  meaning.flags.setAllowReassoc(false);
  const Arithmetic arithmetic(group.builder(), meaning);
  const GroupValue lhs = group.ValueOf(call.lhs());
  const GroupValue rhs = group.ValueOf(call.rhs());
  const llvm::SmallBitVector& live = group.LiveOf(call);
  Frame& frame = group.frame();
  if (IsUnrolled(call, live))
    return Unrolled(frame, arithmetic, call, lhs, rhs, live);

  Slot& result = frame.NewSlot(lhs.type, call.shape().size());
  const auto sparse = group.loop().sparsities.find(&call);
  if (sparse == group.loop().sparsities.end()) {
    Blocked(frame, arithmetic, call, lhs, rhs, result, /*mask=*/nullptr);
  } else if (llvm::Value* probe = OverNonzeros(
                 frame, arithmetic, call, sparse->second, lhs, rhs, result)) {
    // Only the items that need it are done again, so no other's bits change.
    llvm::IRBuilderBase& builder = frame.builder();
    probe = builder.CreateFreeze(probe);
    llvm::Value* nan = builder.CreateFSub(probe, probe);
    llvm::Value* wrong =
        builder.CreateAnd(active.mask, builder.CreateFCmpUNO(nan, nan));
    EmitIf(builder, builder.CreateOrReduce(wrong),
           [&] { Blocked(frame, arithmetic, call, lhs, rhs, result, wrong); });
  }
  return GroupValue::In(result, call.shape().size());
}

}  // namespace matlower::stack
