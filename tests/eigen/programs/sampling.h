// Each program here is ordinary Eigen, and checks a property of its results.
// Given an argument, it prints its nanoseconds per call.
#ifndef MATLOWER_TESTS_EIGEN_PROGRAMS_SAMPLING_H_
#define MATLOWER_TESTS_EIGEN_PROGRAMS_SAMPLING_H_

#include <Eigen/Core>

#include "../../programs/harness.h"

template <int kRows, int kCols = kRows, class T = double>
using Mat = Eigen::Matrix<T, kRows, kCols>;

template <class M>
M Sample(double size = 1) {
  M m;
  for (int i = 0; i < m.size(); ++i) m.data()[i] = uniform(-size, size);
  return m;
}

#endif
