// A small library of lazy expressions, in which each product computes one element
// at a time, and accessors check their indices.
#include <cassert>

#include "report.h"

template <class A, class B>
struct Product {
  static constexpr int kRows = A::kRows, kCols = B::kCols;
  double operator()(int r, int c) const {
    double sum = a(r, 0) * b(0, c);
    for (int k = 1; k < A::kCols; ++k) sum += a(r, k) * b(k, c);
    return sum;
  }
  const A& a;
  const B& b;
};

template <class A>
struct Transposed {
  static constexpr int kRows = A::kCols, kCols = A::kRows;
  double operator()(int r, int c) const { return a(c, r); }
  const A& a;
};

template <int R, int C>
struct Dense {
  static constexpr int kRows = R, kCols = C;
  double operator()(int r, int c) const {
    assert(r >= 0 && r < R && c >= 0 && c < C);
    return cells[c * R + r];
  }
  template <class E>
  Dense& operator=(const E& e) {
    for (int c = 0; c < C; ++c)
      for (int r = 0; r < R; ++r) cells[c * R + r] = e(r, c);
    return *this;
  }
  double cells[R * C];
};

template <class A, class B>
Product<A, B> operator*(const A& a, const B& b) {
  return {a, b};
}

constexpr int kJoints = 7, kTask = 12;

KERNEL void Project(Dense<kJoints, kJoints>& out, const Dense<kTask, kJoints>& j, const Dense<kTask, kTask>& mass) {
  Dense<kTask, kJoints> mj;
  mj = mass * j;
  out = Transposed<Dense<kTask, kJoints>>{j} * mj;
}

static Dense<kJoints, kJoints> out;
static Dense<kTask, kJoints> jacobian;
static Dense<kTask, kTask> mass;

static void run() { Project(out, jacobian, mass); }

int main(int argc, char**) {
  FILL_F64(jacobian);
  FILL_F64(mass);
  return report(argc, run, &out, sizeof out);
}
