#include "cc/linalg/cost.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "cc/linalg/algorithms/system.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

// The cycles for a step, such as a pivot or a rotation, which depends on the
// one before, and for a vector multiply-add with the moves around it.
struct Rates {
  double step;
  double term;
};

struct Estimate {
  double steps;
  double terms;
  Rates lone;
  Rates group;
  // Whether the core mostly waits during a step, and could do more in it.
  bool waits = false;
};

bool Extracts(const LinalgCall& call, std::initializer_list<unsigned> results) {
  return llvm::any_of(call.users(), [&](const llvm::User* user) {
    const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user);
    return field == nullptr ||
           llvm::is_contained(results, field->getIndices().front());
  });
}

Estimate EstimateOf(const LinalgCall& call) {
  const LinalgOp op = call.op();
  const auto n = static_cast<double>(std::min(op.shape.rows, op.shape.cols));
  const auto m = static_cast<double>(std::max(op.shape.rows, op.shape.cols));
  const double elimination = n * n * (m / 2 - n / 6);
  const double substitution = n * n * static_cast<double>(op.right_sides) / 2;
  const auto system = [&](double solving) -> Estimate {
    const double terms = elimination + solving;
    if (op.shape.rows <= linalg::kMaxCofactorRows)
      return {n - 1, terms, {12, 1}, {10, 1.5}};
    return {n - 1, terms, {54, 1.1}, {23, 2.1}};
  };
  const auto triangles = [&](int count) -> Estimate {
    return {count * (n - 1), count * substitution, {9, 0.9}, {7, 1}};
  };
  // A 2x2 matrix needs one rotation, and no iteration.
  const double rotations = n <= 2 ? 0.5 : n * (n - 1);
  const double for_q = op.full ? m * m * n : 2 * elimination;
  switch (op.kind) {
    case LinalgKind::kCholesky:
      return {n - 1, elimination / 2, {14, 1.4}, {15, 1.4}};
    case LinalgKind::kCholeskySolve:
    case LinalgKind::kLuSolve:
      return triangles(2);
    case LinalgKind::kTriangularSolve:
      return triangles(1);
    case LinalgKind::kLu:
      return {n - 1, elimination, {m <= 3 ? 16.0 : 64.0, 1.9}, {6, 4.3}};
    case LinalgKind::kSolve:
      return system(2 * substitution);
    case LinalgKind::kInverse:
      return system(2 * elimination);
    case LinalgKind::kDeterminant:
      return system(0);
    case LinalgKind::kQr:
      return {n - 1,
              2 * elimination + (Extracts(call, {0}) ? for_q : 0),
              {26, 1.6},
              {18, 1.3}};
    case LinalgKind::kEigh:
      return {rotations,
              2 * elimination + (Extracts(call, {1}) ? 5 * n * n * n : 0),
              {89, 0.1},
              {119, 0.6},
              /*waits=*/true};
    case LinalgKind::kSvd:
      return {rotations,
              4 * elimination +
                  (Extracts(call, {0, 2}) ? for_q + 10 * n * n * n : 0),
              {142, 0.1},
              {193, 0.55},
              /*waits=*/true};
    case LinalgKind::kExpm:
      return {n - 1, 8 * n * n * n, {105, 0.5}, {127, 0.7}};
  }
  llvm_unreachable("unknown operation");
}

int LanesOf(const LinalgCall& call, const Target& target) {
  return target.Lanes(call.op().ElementType(call.getContext()));
}

}  // namespace

double LoneCycles(const LinalgCall& call, const Target& target) {
  const Estimate estimate = EstimateOf(call);
  const LinalgOp op = call.op();
  // Short rows don't fill the widest registers.
  const auto lanes = static_cast<double>(
      std::min<int64_t>(LanesOf(call, target),
                        std::max({op.shape.cols, op.right_sides, int64_t{4}})));
  return estimate.steps * estimate.lone.step +
         estimate.terms * estimate.lone.term / lanes;
}

double GroupCycles(const LinalgCall& call, const Target& target, int width) {
  const Estimate estimate = EstimateOf(call);
  const double registers =
      std::max(1.0, static_cast<double>(width) / LanesOf(call, target));
  const double stretch = estimate.waits ? 0.6 + 0.4 * registers : registers;
  return estimate.steps * estimate.group.step * stretch +
         estimate.terms * estimate.group.term * registers;
}

int BestGroupWidth(const LinalgCall& call, const Target& target) {
  const int lanes = std::max(2, LanesOf(call, target));
  // Two registers for each element make a larger matrix spill.
  const Shape shape = call.op().shape;
  const int64_t most = target.vector_registers >= 32 ? 64 : 36;
  return EstimateOf(call).waits && shape.size() <= most ? 2 * lanes : lanes;
}

}  // namespace matlower
