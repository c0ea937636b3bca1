// The Joseph form of a covariance update, on std::array with free functions.
#include <array>
#include <cstddef>

#include "report.h"

template <std::size_t R, std::size_t C>
using Mat = std::array<std::array<double, C>, R>;

template <std::size_t R, std::size_t K, std::size_t C>
Mat<R, C> Multiply(const Mat<R, K>& a, const Mat<K, C>& b) {
  Mat<R, C> result{};
  for (std::size_t i = 0; i < a.size(); ++i)
    for (std::size_t k = 0; k < b.size(); ++k) {
      const double factor = a[i][k];
      for (std::size_t j = 0; j < b[k].size(); ++j) result[i][j] += factor * b[k][j];
    }
  return result;
}

template <std::size_t R, std::size_t C>
Mat<C, R> Transpose(const Mat<R, C>& a) {
  Mat<C, R> result;
  for (std::size_t i = 0; i < R; ++i)
    for (std::size_t j = 0; j < C; ++j) result[j][i] = a[i][j];
  return result;
}

template <std::size_t R, std::size_t C>
Mat<R, C> Add(const Mat<R, C>& a, const Mat<R, C>& b) {
  Mat<R, C> result;
  for (std::size_t i = 0; i < R; ++i)
    for (std::size_t j = 0; j < C; ++j) result[i][j] = a[i][j] + b[i][j];
  return result;
}

constexpr std::size_t kStates = 9, kSensors = 3;

KERNEL Mat<kStates, kStates> Update(const Mat<kStates, kStates>& p, const Mat<kStates, kSensors>& gain, const Mat<kSensors, kStates>& h, const Mat<kSensors, kSensors>& r) {
  auto keep = Multiply(gain, h);
  for (auto& row : keep)
    for (double& cell : row) cell = -cell;
  for (std::size_t i = 0; i < kStates; ++i) keep[i][i] += 1;
  return Add(Multiply(Multiply(keep, p), Transpose(keep)), Multiply(Multiply(gain, r), Transpose(gain)));
}

static Mat<kStates, kStates> p, next;
static Mat<kStates, kSensors> gain;
static Mat<kSensors, kStates> h;
static Mat<kSensors, kSensors> r;

static void run() { next = Update(p, gain, h, r); }

int main(int argc, char**) {
  FILL_F64(p);
  FILL_F64(gain);
  FILL_F64(h);
  FILL_F64(r);
  return report(argc, run, &next, sizeof next);
}
