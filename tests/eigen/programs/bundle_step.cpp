// A Gauss-Newton step for one camera and its points, by Schur's complement.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "sampling.h"

struct Observation {
  Eigen::Matrix<double, 2, 9, Eigen::RowMajor> by_camera;
  Eigen::Matrix<double, 2, 3, Eigen::RowMajor> by_point;
  Eigen::Vector2d residual;
};

Observation observations[40];
Mat<9, 1> step;

KERNEL void Solve(Mat<9, 1>& out) {
  Mat<9> hessian = Mat<9>::Zero();
  Mat<9, 1> gradient = Mat<9, 1>::Zero();
  for (const Observation& o : observations) {
    const Eigen::Matrix3d point = o.by_point.transpose() * o.by_point + Eigen::Matrix3d::Identity();
    const Mat<9, 3> cross = o.by_camera.transpose() * o.by_point;
    const Mat<9, 3> scaled = cross * point.inverse();
    hessian.noalias() += o.by_camera.transpose() * o.by_camera;
    hessian.noalias() -= scaled * cross.transpose();
    gradient += o.by_camera.transpose() * o.residual - scaled * (o.by_point.transpose() * o.residual);
  }
  out = hessian.llt().solve(gradient);
}

int main(int argc, char**) {
  const auto truth = Sample<Mat<9, 1>>();
  for (Observation& o : observations) {
    o.by_camera = Sample<Mat<2, 9>>();
    o.by_point = Sample<Mat<2, 3>>();
    o.residual = o.by_camera * truth;
  }
  Solve(step);
  return finish(step.isApprox(truth, 1e-10), argc, [] { Solve(step); });
}
