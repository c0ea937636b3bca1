// Orders of rows, for the decompositions that pivot.

#ifndef MATLOWER_EIGEN_PERMUTATIONS_H_
#define MATLOWER_EIGEN_PERMUTATIONS_H_

#include "matlower/eigen/values.h"

namespace matlower {
namespace eigen {

// A list of row numbers, which starts as 0, 1, 2 and so on. A short one fits an
// integer, since a load has to wait for stores whose addresses are not yet
// known.
template <int kSize, bool kIsShort = (kSize <= 16)>
class Rows {
 public:
  ML_INLINE_ int operator[](int i) const { return (bits_ >> (4 * i)) & 15; }
  ML_INLINE_ void Set(int i, int row) {
    bits_ = (bits_ & ~(15ULL << (4 * i))) |
            (static_cast<unsigned long long>(row) << (4 * i));
  }

 private:
  unsigned long long bits_ = 0xFEDCBA9876543210;
};

template <int kSize>
class Rows<kSize, false> {
 public:
  ML_INLINE_ Rows() {
    for (int i = 0; i < kSize; ++i) rows_[i] = i;
  }
  ML_INLINE_ int operator[](int i) const { return rows_[i]; }
  ML_INLINE_ void Set(int i, int row) { rows_[i] = row; }

 private:
  int rows_[kSize];
};

template <int kSize>
ML_FUSED_ Rows<kSize> Inverted(const Rows<kSize>& order) {
  Rows<kSize> places;
  for (int i = 0; i < kSize; ++i) places.Set(order[i], i);
  return places;
}

// The order that results if step k exchanges rows k and `exchanges[k]`.
template <int kSize>
ML_FUSED_ Rows<kSize> Exchanged(const int* exchanges) {
  Rows<kSize> order;
  for (int k = 0; k < kSize; ++k) {
    const int own = order[k];
    order.Set(k, order[exchanges[k]]);
    order.Set(exchanges[k], own);
  }
  return order;
}

// Sorts the rows by descending `sizes`, as repeated exchanges with the first of
// the largest would, and sets those `exchanges`.
template <class T, int kSize>
ML_FUSED_ Rows<kSize> SortRows(const T (&sizes)[kSize], int* exchanges) {
  // A row's rank is the number of larger ones, which needs no branch.
  typedef T Vector __attribute__((ext_vector_type(kSize)));
  typedef int Counts __attribute__((ext_vector_type(kSize)));
  Vector all;
  Counts ranks = 0;
#pragma unroll
  for (int i = 0; i < kSize; ++i) all[i] = sizes[i];
#pragma unroll
  for (int i = 0; i < kSize; ++i)
    ranks -= __builtin_convertvector(all < sizes[i], Counts);
  Rows<kSize> order, place, row_at;
  int sum = 0;
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    order.Set(ranks[i], i);
    sum += ranks[i];
  }
  const auto exchange = [&](int k) ML_INLINE_ {
    const int from = exchanges[k] = place[order[k]];
    place.Set(row_at[k], from);
    row_at.Set(from, row_at[k]);
  };
  if (sum == kSize * (kSize - 1) / 2) {
    for (int k = 0; k < kSize; ++k) exchange(k);
    return order;
  }
  // Among equal sizes, the exchanges so far decide.
#pragma nounroll
  for (int k = 0; k < kSize; ++k) {
    int largest = row_at[k];
    for (int i = k + 1; i < kSize; ++i) {
      if (sizes[row_at[i]] > sizes[largest]) largest = row_at[i];
    }
    order.Set(k, largest);
    exchange(k);
  }
  return order;
}

// Row i of the result is row `order[i]` of `value`.
template <class T, int kRows, int kCols>
ML_FUSED_ Value<T, kRows, kCols> GatherRows(Value<T, kRows, kCols> value,
                                            const Rows<kRows>& order) {
  Plain<T, kRows, kCols, kRowMajor> from, to;
  Store(from, value);
  for (int i = 0; i < kRows; ++i)
    __builtin_memcpy(&to.coeffRef(i, 0), &from.coeffRef(order[i], 0),
                     kCols * sizeof(T));
  return Load(to);
}

}  // namespace eigen
}  // namespace matlower

#endif  // MATLOWER_EIGEN_PERMUTATIONS_H_
