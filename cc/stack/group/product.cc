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

GroupValue Blocked(Frame& frame, const Arithmetic& arithmetic,
                   const MatrixMultiply& call, const GroupValue& lhs,
                   const GroupValue& rhs) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Shape shape = call.shape();
  const SlotView a = frame.ViewOf(lhs, call.lhs_shape());
  const SlotView b = frame.ViewOf(rhs, call.rhs_shape());
  const SlotView c{.slot = &frame.NewSlot(lhs.type, shape.size()),
                   .row_step = 1,
                   .col_step = shape.rows};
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
                  sums[at]);
    }
  };
  ForEachBlock(builder, shape, BlockFor(frame, shape, lhs.type), block);
  return GroupValue::In(*c.slot, shape.size());
}

}  // namespace

GroupValue Multiply(Group& group, MatrixMultiply& call) {
  ProductMeaning meaning = ProductMeaning::Of(call, group.allow_contract());
  meaning.flags.setAllowReassoc(false);
  const Arithmetic arithmetic(group.builder(), meaning);
  const GroupValue lhs = group.ValueOf(call.lhs());
  const GroupValue rhs = group.ValueOf(call.rhs());
  const llvm::SmallBitVector& live = group.LiveOf(call);
  return std::cmp_less_equal(live.count() * call.depth(), kMaxUnrolledTerms)
             ? Unrolled(group.frame(), arithmetic, call, lhs, rhs, live)
             : Blocked(group.frame(), arithmetic, call, lhs, rhs);
}

}  // namespace matlower::stack
