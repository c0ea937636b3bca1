// Sends Eigen's fixed-size products and decompositions to matlower's kernels.
// It is for Eigen 3.4 and 5, and for programs that stay as they are:
//
//   clang++ -O2 $(matlower --cflags) -include matlower/eigen.h program.cc
//
// It includes none of Eigen, so a source file can still configure Eigen with
// macros. In C, before C++14, with another compiler or without -fenable-matrix
// it is empty. docs/eigen.md says what is taken over.

#ifndef MATLOWER_EIGEN_H_
#define MATLOWER_EIGEN_H_

#if defined(__clang__) && defined(__cplusplus) && !defined(__CUDA__) && \
    !defined(__HIP__)
#if __cplusplus >= 201402L && __has_extension(matrix_types)

// These headers use `if constexpr`, which is an extension in C++14.
#pragma clang system_header

#include "matlower/eigen/cholesky.h"
#include "matlower/eigen/expressions.h"
#include "matlower/eigen/lu.h"
#include "matlower/eigen/qr.h"
#include "matlower/eigen/spectral.h"
#include "matlower/eigen/triangular.h"

#endif
#endif

#endif  // MATLOWER_EIGEN_H_
