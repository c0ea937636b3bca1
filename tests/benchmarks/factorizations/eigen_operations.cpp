// Eigen's operations as programs write them, to be built with and without
// matlower/eigen.h. `a` is positive definite, and `b` is any matrix.
#include <Eigen/Dense>

#include "tests/benchmarks/factorizations/kernel.h"

using Square = Eigen::Matrix<double, N, N>;

#define OPERATION(name) extern "C" void name(Square& out, const Square& a, const Square& b)

OPERATION(product) { out.noalias() = a * b; }
OPERATION(product_with_vector) { out.col(0).noalias() = a * b.col(0); }
OPERATION(transposed_with_vector) { out.col(0).noalias() = a.transpose() * b.col(0); }
OPERATION(lazy_product) { out = a.lazyProduct(b.transpose()); }
OPERATION(sandwich) { out = b * a * b.transpose() + a; }

OPERATION(llt) { out = a.llt().matrixL(); }
OPERATION(llt_solve) { out.col(0) = a.llt().solve(b.col(0)); }
OPERATION(llt_solve_many) { out = a.llt().solve(b); }
OPERATION(ldlt_solve) { out.col(0) = a.ldlt().solve(b.col(0)); }
OPERATION(ldlt_solve_many) { out = a.ldlt().solve(b); }
OPERATION(triangular_solve) { out = a.triangularView<Eigen::Lower>().solve(b); }
OPERATION(lu_solve) { out.col(0) = b.partialPivLu().solve(a.col(0)); }
OPERATION(inverse) { out = b.inverse(); }
OPERATION(determinant) { out(0, 0) = b.determinant(); }
OPERATION(qr) { out = b.householderQr().matrixQR(); }
OPERATION(qr_solve) { out.col(0) = b.householderQr().solve(a.col(0)); }

// The signs of the vectors may differ.
OPERATION(eigenvectors) {
  const Eigen::SelfAdjointEigenSolver<Square> solver(a);
  out = solver.eigenvectors().cwiseAbs() * solver.eigenvalues().asDiagonal();
}
OPERATION(eigenvalues) {
  out.col(0) = Eigen::SelfAdjointEigenSolver<Square>(a, Eigen::EigenvaluesOnly).eigenvalues();
}
OPERATION(svd) {
  const Eigen::JacobiSVD<Square> svd(b, Eigen::ComputeFullU | Eigen::ComputeFullV);
  out = svd.matrixU().cwiseAbs() + svd.matrixV().cwiseAbs();
}
OPERATION(singular_values) { out.col(0) = Eigen::JacobiSVD<Square>(b).singularValues(); }

