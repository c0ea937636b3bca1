// A square-root information filter: one update by QR, then the state and its covariance.
#include <Eigen/QR>

#include "sampling.h"

constexpr int kStates = 8, kSensors = 5;

Mat<kStates, kStates + 1> prior;
Mat<kSensors, kStates + 1> measured;
Mat<kStates, 1> state;
Mat<kStates> covariance;

KERNEL void Update() {
  Mat<kStates + kSensors, kStates + 1> stacked;
  stacked << prior, measured;
  const Eigen::HouseholderQR<decltype(stacked)> qr(stacked);
  const auto r = qr.matrixQR().topLeftCorner<kStates, kStates>().triangularView<Eigen::Upper>();
  state = r.solve(qr.matrixQR().topRightCorner<kStates, 1>());
  const Mat<kStates> root = r.solve(Mat<kStates>::Identity());
  covariance = root * root.transpose();
}

int main(int argc, char**) {
  const auto truth = Sample<Mat<kStates, 1>>();
  const Mat<kStates> r = Sample<Mat<kStates>>(0.1) + Mat<kStates>::Identity();
  const auto h = Sample<Mat<kSensors, kStates>>();
  prior << r, r * truth;
  measured << h, h * truth;
  Update();
  const Mat<kStates> information = r.transpose() * r + h.transpose() * h;
  return finish(state.isApprox(truth, 1e-10) && (covariance * information).isIdentity(1e-10), argc, Update);
}
