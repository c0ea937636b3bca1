// How each contender defines an operation on one N x N column-major matrix `a`.
//
//   cholesky        out = L
//   cholesky_solve  out = the solution for the N right-hand sides in `b`
//   solve           out = the solution for the first column of `b`
//   inverse         out = the inverse
//   qr              out = R and the reflectors, then their factors
//   eigh            out = the vectors, then the values
//   svd             out = U, V or its transpose, then the values
//
// A name may go on with "__" and a variant, of which the fastest counts.

#ifndef MATLOWER_TESTS_BENCHMARKS_FACTORIZATIONS_KERNEL_H_
#define MATLOWER_TESTS_BENCHMARKS_FACTORIZATIONS_KERNEL_H_

#ifndef ORDER
#define ORDER 4
#endif

constexpr int N = ORDER;
constexpr long kSquare = N * N;

// Also defines NAME_loop, for `count` items with no gaps between them.
#define KERNEL(name, out_size, b_size)                                      \
  __attribute__((always_inline)) static inline void name##_item(            \
      double* __restrict out, const double* a, const double* b);            \
  extern "C" void name(double* out, const double* a, const double* b) {     \
    name##_item(out, a, b);                                                 \
  }                                                                         \
  extern "C" void name##_loop(double* __restrict out, const double* a,      \
                              const double* b, long count) {                \
    for (long i = 0; i < count; ++i)                                        \
      name##_item(out + i * (out_size), a + i * kSquare, b + i * (b_size)); \
  }                                                                         \
  static inline void name##_item(double* __restrict out, const double* a,   \
                                 [[maybe_unused]] const double* b)

#define CHOLESKY(variant) KERNEL(cholesky##variant, kSquare, 0)
#define CHOLESKY_SOLVE(variant) \
  KERNEL(cholesky_solve##variant, kSquare, kSquare)
#define SOLVE(variant) KERNEL(solve##variant, N, N)
#define INVERSE(variant) KERNEL(inverse##variant, kSquare, 0)
#define QR(variant) KERNEL(qr##variant, kSquare + N, 0)
#define EIGH(variant) KERNEL(eigh##variant, kSquare + N, 0)
#define SVD(variant) KERNEL(svd##variant, 2 * kSquare + N, 0)

#endif  // MATLOWER_TESTS_BENCHMARKS_FACTORIZATIONS_KERNEL_H_
