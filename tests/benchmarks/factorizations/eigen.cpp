// Eigen's fixed-size types. The decompositions are slow to compile, so the
// iterative ones are built only with -DITERATIVE.
#include <Eigen/Dense>

#include "tests/benchmarks/factorizations/kernel.h"

using Square = Eigen::Matrix<double, N, N>;
using Column = Eigen::Matrix<double, N, 1>;
using In = Eigen::Map<const Square>;
using Out = Eigen::Map<Square>;
using InColumn = Eigen::Map<const Column>;
using OutColumn = Eigen::Map<Column>;

#ifndef ITERATIVE
CHOLESKY() { Out{out} = In(a).llt().matrixLLT(); }

CHOLESKY(__in_place) {
  Out factor(out);
  factor = In(a);
  const Eigen::LLT<Eigen::Ref<Square>> in_place(factor);
}

CHOLESKY_SOLVE() { Out{out} = In(a).llt().solve(In(b)); }

SOLVE() { OutColumn{out} = In(a).partialPivLu().solve(InColumn(b)); }

INVERSE() { Out{out} = In(a).inverse(); }

QR() {
  const Eigen::HouseholderQR<Square> qr(In{a});
  Out{out} = qr.matrixQR();
  OutColumn{out + kSquare} = qr.hCoeffs();
}

#if ORDER <= 8
CHOLESKY_SOLVE(__by_column) {
  const Eigen::LLT<Square> llt(In{a});
  for (int j = 0; j < N; ++j) Out{out}.col(j) = llt.solve(In(b).col(j));
}
#endif

#if ORDER <= 4
SOLVE(__cofactors) { OutColumn{out} = In(a).inverse() * InColumn(b); }
#endif

#else
EIGH() {
  const Eigen::SelfAdjointEigenSolver<Square> solver(In{a});
  Out{out} = solver.eigenvectors();
  OutColumn{out + kSquare} = solver.eigenvalues();
}

#if ORDER <= 3
EIGH(__direct) {
  Eigen::SelfAdjointEigenSolver<Square> solver;
  solver.computeDirect(In(a));
  Out{out} = solver.eigenvectors();
  OutColumn{out + kSquare} = solver.eigenvalues();
}
#endif

SVD() {
  const Eigen::JacobiSVD<Square, Eigen::ComputeFullU | Eigen::ComputeFullV> svd(In{a});
  Out{out} = svd.matrixU();
  Out{out + kSquare} = svd.matrixV();
  OutColumn{out + 2 * kSquare} = svd.singularValues();
}
#endif
