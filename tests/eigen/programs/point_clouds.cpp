// For each patch of a point cloud: its normal, and its rotation by Kabsch's method.
#include <Eigen/Dense>

#include "sampling.h"

constexpr int kPatches = 64;
using Patch = Mat<3, 16>;

Patch sources[kPatches], targets[kPatches];
Eigen::Vector3d normals[kPatches];
Eigen::Matrix3d rotations[kPatches];

KERNEL void Register() {
  for (int i = 0; i < kPatches; ++i) {
    const Patch from = sources[i].colwise() - sources[i].rowwise().mean();
    const Patch to = targets[i].colwise() - targets[i].rowwise().mean();
    const Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> spread(from * from.transpose());
    normals[i] = spread.eigenvectors().col(0);
    const Eigen::JacobiSVD<Eigen::Matrix3d> svd(to * from.transpose(), Eigen::ComputeFullU | Eigen::ComputeFullV);
    Eigen::Matrix3d u = svd.matrixU();
    if (u.determinant() * svd.matrixV().determinant() < 0) u.col(2) *= -1;
    rotations[i] = u * svd.matrixV().transpose();
  }
}

int main(int argc, char**) {
  const auto turn = [] { return Eigen::Quaterniond(Sample<Eigen::Vector4d>().normalized()).matrix(); };
  Eigen::Matrix3d frames[kPatches];
  for (int i = 0; i < kPatches; ++i) {
    Patch flat = Sample<Patch>();
    flat.row(2) *= 0.01;
    sources[i] = (frames[i] = turn()) * flat;
    targets[i] = turn() * sources[i];
  }
  Register();
  bool ok = true;
  for (int i = 0; i < kPatches; ++i) {
    ok = ok && (rotations[i] * sources[i]).isApprox(targets[i], 1e-9) &&
         std::abs(normals[i].dot(frames[i].col(2))) > 0.999;
  }
  return finish(ok, argc, Register);
}
