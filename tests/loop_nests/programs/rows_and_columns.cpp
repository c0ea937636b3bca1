// A matrix that is an array of vectors, and whose product takes dot products of rows
// with copies of columns, or adds up scaled rows.
#include <array>
#include <numeric>

#include "report.h"

template <int N>
struct Vec {
  std::array<float, N> v{};
  float& operator[](int i) { return v[i]; }
  float operator[](int i) const { return v[i]; }
  float Dot(const Vec& other) const { return std::inner_product(v.begin(), v.end(), other.v.begin(), 0.0f); }
  void AddScaled(float scale, const Vec& other) {
    for (int i = 0; i < N; ++i) v[i] += scale * other[i];
  }
};

template <int R, int C>
struct Mat {
  std::array<Vec<C>, R> rows;

  template <int N>
  Mat<R, N> TimesTransposed(const Mat<N, C>& other) const {
    Mat<R, N> out;
    for (int r = 0; r < R; ++r)
      for (int c = 0; c < N; ++c) out.rows[r][c] = rows[r].Dot(other.rows[c]);
    return out;
  }
  template <int N>
  Mat<R, N> operator*(const Mat<C, N>& other) const {
    Mat<R, N> out;
    for (int r = 0; r < R; ++r)
      for (int k = 0; k < C; ++k) out.rows[r].AddScaled(rows[r][k], other.rows[k]);
    return out;
  }
};

KERNEL void Sandwich(Mat<10, 10>& out, const Mat<10, 14>& a, const Mat<14, 14>& p) { out = (a * p).TimesTransposed(a); }

static Mat<10, 10> out;
static Mat<10, 14> a;
static Mat<14, 14> p;

static void run() { Sandwich(out, a, p); }

int main(int argc, char**) {
  FILL_F32(a);
  FILL_F32(p);
  return report(argc, run, &out, sizeof out);
}
