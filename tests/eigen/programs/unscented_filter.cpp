// One step of an unscented Kalman filter with 10 states and 4 measurements.
#include <Eigen/Cholesky>

#include "sampling.h"

constexpr int kStates = 10, kSensors = 4, kPoints = 2 * kStates;

struct Belief {
  Mat<kStates, 1> mean;
  Mat<kStates> covariance;
};

Mat<kStates> motion;
Mat<kSensors, kStates> sensor;
Belief before, after;
Mat<kSensors, 1> measured;

KERNEL bool Step(Belief& out, const Belief& in) {
  const Eigen::LLT<Mat<kStates>> llt(kStates * in.covariance);
  if (llt.info() != Eigen::Success) return false;
  const Mat<kStates> root = llt.matrixL();
  Mat<kStates, kPoints> points;
  points << root, -root;
  points.colwise() += in.mean;
  points = motion * points;
  Mat<kSensors, kPoints> seen = sensor * points;
  seen += 0.01 * seen.cwiseAbs2();

  const Mat<kStates, 1> mean = points.rowwise().mean();
  const Mat<kSensors, 1> expected = seen.rowwise().mean();
  points.colwise() -= mean;
  seen.colwise() -= expected;
  const Mat<kSensors> s = seen * seen.transpose() / kPoints + 0.1 * Mat<kSensors>::Identity();
  const Mat<kStates, kSensors> cross = points * seen.transpose() / kPoints;
  const Mat<kStates, kSensors> gain = s.ldlt().solve(cross.transpose()).transpose();
  out.mean = mean + gain * (measured - expected);
  out.covariance = points * points.transpose() / kPoints - gain * s * gain.transpose();
  return true;
}

int main(int argc, char**) {
  motion = Mat<kStates>::Identity() + Sample<Mat<kStates>>(0.1);
  sensor = Sample<Mat<kSensors, kStates>>();
  fill_spd_f64(before.covariance.data(), kStates, 0.01);
  bool ok = Step(after, before);
  // The filter is nearly linear.
  const Mat<kStates> p = motion * before.covariance * motion.transpose();
  const Mat<kStates> information = sensor.transpose() * sensor / 0.1;
  ok = ok && (after.covariance + after.covariance * information * p).isApprox(p, 1e-3);
  return finish(ok, argc, [] { Step(after, before); });
}
