#include "cc/linalg/algorithms/exchange.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

namespace matlower::linalg {
namespace {

constexpr int64_t kUnrolledStrips = 16;

bool HasAddresses(const Matrix& matrix) {
  return matrix.is_in_memory() && !matrix.code().is_group();
}

Unroll UnrollStrips(const Matrix& matrix) {
  return UnrollIf(matrix.needs_unrolling() ||
                  matrix.strips() <= kUnrolledStrips);
}

void ExchangeIf(Num condition, const Matrix& matrix, Index i, Index j) {
  Code& code = matrix.code();
  const bool by_address = HasAddresses(matrix);
  const Index first = by_address ? code.Choose(condition, j, i) : i;
  const Index second = by_address ? code.Choose(condition, i, j) : j;
  code.For(
      0, matrix.cols(), UnrollStrips(matrix),
      [&](Index col) {
        const Num a = matrix.Strip(first, col);
        const Num b = matrix.Strip(second, col);
        matrix.SetStrip(i, col, by_address ? a : Select(condition, b, a));
        matrix.SetStrip(j, col, by_address ? b : Select(condition, a, b));
      },
      matrix.width());
}

// The pairs of Batcher's merge exchange, a sorting network for any size.
std::vector<uint16_t> SortingNetwork(uint64_t size) {
  std::vector<uint16_t> pairs;
  const uint64_t top = llvm::bit_floor(size - 1);
  for (uint64_t bit = top; bit > 0; bit /= 2) {
    uint64_t distance = bit;
    uint64_t wanted = 0;
    for (uint64_t span = top; span >= bit; span /= 2) {
      for (uint64_t i = 0; i + distance < size; ++i) {
        if ((i & bit) != wanted) continue;
        pairs.push_back(i);
        pairs.push_back(i + distance);
      }
      distance = span - bit;
      wanted = bit;
    }
  }
  return pairs;
}

}  // namespace

void ExchangeRows(const Matrix& matrix, Index row, Index other, Index begin,
                  Index end) {
  matrix.code().For(
      begin, end, UnrollStrips(matrix),
      [&](Index col) {
        const Num own = matrix.Strip(row, col);
        matrix.SetStrip(row, col, matrix.Strip(other, col));
        matrix.SetStrip(other, col, own);
      },
      matrix.width());
}

void ExchangeRows(const Matrix& matrix, Index row, Num other, Index least) {
  Code& code = matrix.code();
  if (HasAddresses(matrix))
    return ExchangeRows(matrix, row, code.IndexOf(other), 0, matrix.cols());
  const Unroll unroll = UnrollIf(matrix.needs_unrolling());
  const int width = matrix.width();
  code.ForSpans(0, matrix.padded_cols(), width, code.registers() / 3, unroll,
                [&](Index col, int strips) {
                  llvm::SmallVector<Num> own;
                  llvm::SmallVector<Var> taken;
                  for (int s = 0; s < strips; ++s)
                    taken.emplace_back(
                        own.emplace_back(matrix.Strip(row, col + s * width)));
                  code.For(least, matrix.rows(), unroll, [&](Index i) {
                    const Num is_other = other == code.RealOf(i);
                    for (int s = 0; s < strips; ++s) {
                      const Num strip = matrix.Strip(i, col + s * width);
                      taken[s] = Select(is_other, strip, taken[s]);
                      matrix.SetStrip(i, col + s * width,
                                      Select(is_other, own[s], strip));
                    }
                  });
                  for (int s = 0; s < strips; ++s)
                    matrix.SetStrip(row, col + s * width, taken[s]);
                });
}

void SortRows(const Matrix& keys, bool descending,
              llvm::ArrayRef<Matrix> others) {
  Code& code = keys.code();
  const auto order = [&](Index i, Index j) {
    const Index low = descending ? j : i;
    const Index high = descending ? i : j;
    const Num a = keys(low);
    const Num b = keys(high);
    keys.Set(low, Min(b, a));
    keys.Set(high, Max(a, b));
    for (const Matrix& matrix : others) {
      if (matrix) ExchangeIf(b < a, matrix, i, j);
    }
  };
  const std::vector<uint16_t> pairs = SortingNetwork(keys.cols());
  if (keys.needs_unrolling() || pairs.empty()) {
    for (size_t i = 0; i < pairs.size(); i += 2) order(pairs[i], pairs[i + 1]);
    return;
  }
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Value* table =
      code.Table(llvm::ConstantDataArray::get(builder.getContext(), pairs));
  const auto entry = [&](Index index) {
    llvm::Type* type = builder.getInt16Ty();
    llvm::Value* value = builder.CreateLoad(
        type, builder.CreateInBoundsGEP(type, table, index.Emit(code)));
    return Index(code, builder.CreateZExt(value, builder.getInt64Ty()));
  };
  code.For(
      0, static_cast<int64_t>(pairs.size()), Unroll::kNo,
      [&](Index index) {
        const Index first = entry(index);
        order(first, entry(index + 1));
      },
      2);
}

}  // namespace matlower::linalg
