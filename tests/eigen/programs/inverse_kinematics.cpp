// Damped least squares for an arm of seven joints, in floats.
#include <Eigen/Cholesky>
#include <Eigen/Geometry>

#include "sampling.h"

constexpr int kJoints = 7;
using Angles = Mat<kJoints, 1, float>;
using Jacobian = Mat<6, kJoints, float>;

Eigen::Matrix4f links[kJoints], goal;
Angles found;

Eigen::Matrix4f Forward(const Angles& angles, Jacobian& jacobian) {
  Eigen::Matrix4f pose = Eigen::Matrix4f::Identity();
  for (int i = 0; i < kJoints; ++i) {
    Eigen::Matrix4f turn = Eigen::Matrix4f::Identity();
    turn.topLeftCorner<2, 2>() = Eigen::Rotation2Df(angles[i]).matrix();
    pose = pose * links[i] * turn;
    jacobian.col(i) << pose.block<3, 1>(0, 3), pose.block<3, 1>(0, 2);
  }
  for (auto column : jacobian.colwise())
    column.head<3>() = column.tail<3>().cross(pose.block<3, 1>(0, 3) - column.head<3>()).eval();
  return pose;
}

KERNEL void Reach(Angles& angles) {
  angles.setZero();
  for (int step = 0; step < 10; ++step) {
    Jacobian j;
    const Eigen::Matrix4f pose = Forward(angles, j);
    const Eigen::Matrix3f r = goal.topLeftCorner<3, 3>() * pose.topLeftCorner<3, 3>().transpose();
    Mat<6, 1, float> error;
    error << (goal - pose).block<3, 1>(0, 3),
        Eigen::Vector3f(r(2, 1) - r(1, 2), r(0, 2) - r(2, 0), r(1, 0) - r(0, 1)) / 2;
    const Mat<6, 6, float> damped = j * j.transpose() + 1e-3f * Mat<6, 6, float>::Identity();
    angles += j.transpose() * damped.ldlt().solve(error);
  }
}

int main(int argc, char**) {
  for (auto& link : links) {
    const Eigen::AngleAxisf turn(1.5f, Sample<Eigen::Vector3f>().normalized());
    link = (Eigen::Translation3f(Sample<Eigen::Vector3f>(0.5)) * turn).matrix();
  }
  Jacobian unused;
  goal = Forward(Sample<Angles>(0.2), unused);
  Reach(found);
  return finish(Forward(found, unused).isApprox(goal, 1e-2f), argc, [] { Reach(found); });
}
