#include "cc/linalg/report.h"

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/ir/factorization_records.h"
#include "cc/ir/front.h"
#include "cc/ir/remarks.h"
#include "cc/linalg/cost.h"

namespace matlower::linalg {
namespace {

constexpr Remarks kRemarks("matlower-linalg");

const char* MethodOf(LinalgKind kind) {
  switch (kind) {
    case LinalgKind::kCholesky:
      return "L D L^T";
    case LinalgKind::kCholeskySolve:
    case LinalgKind::kLuSolve:
    case LinalgKind::kTriangularSolve:
      return "substitution";
    case LinalgKind::kLu:
    case LinalgKind::kSolve:
    case LinalgKind::kInverse:
    case LinalgKind::kDeterminant:
      return "pivoted elimination";
    case LinalgKind::kQr:
      return "Householder reflectors";
    case LinalgKind::kEigh:
      return "tridiagonal QL";
    case LinalgKind::kSvd:
      return "bidiagonal QR";
    case LinalgKind::kExpm:
      return "Taylor polynomial with scaling and squaring";
  }
  llvm_unreachable("unknown operation");
}

// The Python variable that takes a result, or else the name of its `port`.
std::string ResultName(const LinalgCall& call, unsigned index,
                       const LinalgPort& port) {
  if (FrontOf(*call.getFunction()) != Front::kPython) return port.name.str();
  for (const llvm::User* user : call.users()) {
    const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user);
    if (field != nullptr && field->getIndices()[0] == index &&
        HasOwnName(*field) && !field->getName().contains('(')) {
      return field->getName().str();
    }
  }
  return port.name.str();
}

}  // namespace

void Report(Code& code, const LinalgCall& call, const Sharing& sharing,
            std::string method) {
  const LinalgOp op = call.op();
  std::vector<std::string> results;
  for (const auto [index, port] : llvm::enumerate(op.Results())) {
    if (sharing.WantedOf(call)[index])
      results.push_back(ResultName(call, index, port));
  }
  // Only its followers, or a test of its status, need such an operation.
  if (results.empty()) results.emplace_back("factors");

  const int64_t items = code.is_group() ? LaneCount(code.StripType()) : 1;
  if (method.empty()) method = MethodOf(op.kind);
  if (sharing.LeaderOf(call) != nullptr)
    method += ", with the factors of an earlier operation";
  if (items > 1) absl::StrAppend(&method, ", on ", items, " items at once");
  const FactorizationRecord record{
      .op = op,
      .expression =
          absl::StrCat(absl::StrJoin(results, ", "), " = ", op.Describe()),
      .method = method,
      .items = items,
      .cycles = std::lround(
          items > 1 ? GroupCycles(call, code.target(), static_cast<int>(items))
                    : LoneCycles(call, code.target())),
      .line = call.getDebugLoc() ? call.getDebugLoc().getLine() : 0};
  kRemarks.Applied(call, "Factorized", record.expression + ": " + method);
  AddFactorizationRecord(*code.builder().GetInsertBlock()->getParent(), record);
}

}  // namespace matlower::linalg
