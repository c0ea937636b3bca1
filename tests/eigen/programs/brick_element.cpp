// The stiffness of an eight-node brick, with two of its nodes condensed out.
#include <Eigen/LU>

#include "sampling.h"

Mat<8, 3> nodes;
Mat<3, 8> gradients[8];
Mat<6> material;
Mat<18> condensed;

KERNEL void Stiffness(Mat<18>& out) {
  Mat<24> k = Mat<24>::Zero();
  for (const auto& local : gradients) {
    const Eigen::Matrix3d jacobian = local * nodes;
    const Mat<3, 8> global = jacobian.inverse() * local;
    Mat<6, 24> b = Mat<6, 24>::Zero();
    for (int node = 0; node < 8; ++node) {
      for (int i = 0; i < 3; ++i) {
        const int j = (i + 1) % 3;
        b(i, 3 * node + i) = b(3 + i, 3 * node + j) = global(i, node);
        b(3 + i, 3 * node + i) = global(j, node);
      }
    }
    k.noalias() += b.transpose() * material * b * jacobian.determinant();
  }
  out = k.topLeftCorner<18, 18>() -
        k.topRightCorner<18, 6>() * k.bottomRightCorner<6, 6>().partialPivLu().solve(k.bottomLeftCorner<6, 18>());
}

int main(int argc, char**) {
  Mat<8, 3> corners;
  for (int i = 0; i < 24; ++i) corners(i / 3, i % 3) = (i / 3 >> i % 3 & 1) != 0 ? 1 : -1;
  for (int point = 0; point < 8; ++point) {
    for (int node = 0; node < 8; ++node) {
      const Eigen::Array3d along = 1 + corners.row(node).array() * corners.row(point).array() / std::sqrt(3.0);
      gradients[point].col(node) = corners.row(node).transpose().array() * along.prod() / along / 8;
    }
  }
  nodes = corners + Sample<Mat<8, 3>>(0.1);
  fill_spd_f64(material.data(), 6, 1);
  Stiffness(condensed);
  // A translation takes no force.
  const bool ok = condensed.rowwise().sum().norm() < 1e-12 && condensed.diagonal().minCoeff() > 0.01;
  return finish(ok, argc, [] { Stiffness(condensed); });
}
