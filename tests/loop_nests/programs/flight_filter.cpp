// A covariance step on a flight controller's matrix class: member operators, a
// constructor that clears, a copy that loops, and `*=`.
#include <cstddef>

#include "report.h"

template <typename T, size_t M, size_t N>
class Matrix {
 public:
  Matrix() = default;
  Matrix(const Matrix& other) { *this = other; }
  Matrix& operator=(const Matrix& other) {
    if (this != &other) {
      for (size_t i = 0; i < M; i++)
        for (size_t j = 0; j < N; j++) (*this)(i, j) = other(i, j);
    }
    return *this;
  }
  T& operator()(size_t i, size_t j) { return data_[i][j]; }
  const T& operator()(size_t i, size_t j) const { return data_[i][j]; }

  template <size_t P>
  Matrix<T, M, P> operator*(const Matrix<T, N, P>& other) const {
    Matrix<T, M, P> result{};
    for (size_t i = 0; i < M; i++)
      for (size_t k = 0; k < P; k++)
        for (size_t j = 0; j < N; j++) result(i, k) += (*this)(i, j) * other(j, k);
    return result;
  }
  Matrix operator*(T scalar) const {
    Matrix result;
    for (size_t i = 0; i < M; i++)
      for (size_t j = 0; j < N; j++) result(i, j) = (*this)(i, j) * scalar;
    return result;
  }
  Matrix operator+(const Matrix& other) const {
    Matrix result;
    for (size_t i = 0; i < M; i++)
      for (size_t j = 0; j < N; j++) result(i, j) = (*this)(i, j) + other(i, j);
    return result;
  }
  void operator-=(const Matrix& other) { *this = *this + other * T(-1); }
  Matrix<T, N, M> transpose() const {
    Matrix<T, N, M> result;
    for (size_t i = 0; i < M; i++)
      for (size_t j = 0; j < N; j++) result(j, i) = (*this)(i, j);
    return result;
  }

 private:
  T data_[M][N]{};
};

constexpr size_t kStates = 10, kInputs = 3, kSensors = 6;

struct Estimator {
  KERNEL void Step(float dt) {
    x_next = x + (a * x + b * u) * dt;
    p_next = p + (a * p + p * a.transpose() + b * r * b.transpose() + q) * dt;
    p_next -= gain * c * p_next;
  }

  Matrix<float, kStates, kStates> a, p, q;
  Matrix<float, kStates, kInputs> b;
  Matrix<float, kInputs, kInputs> r;
  Matrix<float, kStates, kSensors> gain;
  Matrix<float, kSensors, kStates> c;
  Matrix<float, kInputs, 1> u;
  Matrix<float, kStates, 1> x, x_next;
  Matrix<float, kStates, kStates> p_next;
};

static Estimator estimator;
static volatile float dt = 0.01f;

static void run() { estimator.Step(dt); }

int main(int argc, char**) {
  FILL_F32(estimator);
  return report(argc, run, &estimator, sizeof estimator);
}
