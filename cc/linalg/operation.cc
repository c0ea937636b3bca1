#include "cc/linalg/operation.h"

#include <cstdint>
#include <string>

#include "cc/linalg/algorithms/eigh.h"
#include "cc/linalg/algorithms/expm.h"
#include "cc/linalg/algorithms/qr.h"
#include "cc/linalg/algorithms/svd.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/algorithms/unpivoted.h"
#include "cc/linalg/code/copy.h"
#include "cc/linalg/report.h"

namespace matlower::linalg {
namespace {

Matrix TransposedIf(bool condition, const Matrix& matrix) {
  return condition && matrix ? matrix.Transposed() : matrix;
}

Outcome SolveTriangle(const LinalgOp& op, const Matrix& a, const Matrix& b) {
  const Matrix t = TransposedIf(op.transposed, a);
  const Matrix x = CopyRightSides(b);
  const Diagonal diagonal = op.unit ? Diagonal{} : DiagonalOf(t, x);
  op.upper != op.transposed ? SolveUpper(t, diagonal, x)
                            : SolveLower(t, diagonal, x);
  return {{x}, op.unit ? a.code().Real(0) : FirstZeroOnDiagonal(a)};
}

Matrix SolveWithFactor(const Matrix& lower, const Matrix& b) {
  Matrix x = CopyRightSides(b);
  const Diagonal diagonal = DiagonalOf(lower, x);
  SolveLower(lower, diagonal, x);
  SolveUpper(lower.Transposed(), diagonal, x);
  return x;
}

Outcome EmitQr(const LinalgOp& op, const Matrix& a, Wanted wanted) {
  const Qr qr = FactorQr(a);
  const int64_t inner = op.Results()[0].shape.cols;
  return {{wanted[0] ? FormQ(qr.reflectors, inner, Role::kWhole) : Matrix(),
           UpperFactor(qr, inner), wanted[2] ? PackedFactors(qr) : Matrix(),
           wanted[3] ? Tau(qr) : Matrix()},
          a.code().Real(0)};
}

}  // namespace

Outcome Operations::Emit(const LinalgCall& call,
                         llvm::ArrayRef<Operand> operands) {
  const LinalgOp op = call.op();
  const Wanted wanted = sharing_.WantedOf(call);
  const LinalgCall* leader = sharing_.LeaderOf(call);
  const Operand& a = operands.front();
  const Operand& b = operands.back();
  Outcome outcome{.status = code_.Real(0)};
  std::string method;
  switch (op.kind) {
    case LinalgKind::kCholesky:
      outcome = EmitCholesky(call, a());
      break;
    case LinalgKind::kCholeskySolve:
      if (leader != nullptr) {
        outcome.results = {SolveCholesky(*shared_.at(leader).cholesky, b())};
      } else {
        const Matrix lower = TransposedIf(op.upper, a());
        outcome.results = {SolveWithFactor(lower, b())};
      }
      break;
    case LinalgKind::kLu:
      outcome = FactorLu(a());
      break;
    case LinalgKind::kLuSolve: {
      const Matrix lu = a();
      const Matrix pivots = operands[1]().Transposed();
      outcome = SolveLu(lu, pivots, b(), op.transposed);
      break;
    }
    case LinalgKind::kSolve:
    case LinalgKind::kInverse:
    case LinalgKind::kDeterminant:
      outcome = EmitSystem(call, operands, method);
      break;
    case LinalgKind::kTriangularSolve: {
      const Matrix triangle = a();
      outcome = SolveTriangle(op, triangle, b());
      break;
    }
    case LinalgKind::kQr:
      outcome = EmitQr(op, a(), wanted);
      break;
    case LinalgKind::kEigh:
      outcome = Eigh(TransposedIf(!op.upper, a()), wanted[1]);
      break;
    case LinalgKind::kSvd:
      outcome = Svd(a(), wanted[0], wanted[2], op.full);
      break;
    case LinalgKind::kExpm:
      outcome.results = {Expm(a())};
      break;
  }
  Report(code_, call, sharing_, method);
  if (leader != nullptr && sharing_.EndsSharing(call)) shared_.erase(leader);
  // The algorithms give vectors as rows.
  for (auto [result, port] : llvm::zip(outcome.results, op.Results()))
    result = TransposedIf(result && result.shape() != port.shape, result);
  return outcome;
}

Outcome Operations::EmitCholesky(const LinalgCall& call, const Matrix& a) {
  const bool is_lower = !call.op().upper;
  const Cholesky factors = FactorCholesky(TransposedIf(is_lower, a));
  if (!sharing_.FollowersOf(call).empty()) shared_[&call].cholesky = factors;
  const Matrix factor =
      sharing_.WantedOf(call)[0] ? UpperFactor(factors) : Matrix();
  return {{TransposedIf(is_lower, factor),
           TransposedIf(is_lower, UnitFactor(factors)), factors.pivots},
          factors.status};
}

Outcome Operations::EmitSystem(const LinalgCall& call,
                               llvm::ArrayRef<Operand> operands,
                               std::string& method) {
  const LinalgOp op = call.op();
  const Matrix b = op.kind == LinalgKind::kSolve ? operands.back()() : Matrix();
  const auto use = [&](const System* system, const Operand& a,
                       const Matrix& x) -> Outcome {
    method = system != nullptr ? system->Method() : "scalar arithmetic";
    if (b) return Solve(system, a, b, op.exact, x);
    if (op.kind == LinalgKind::kInverse) return Invert(system, a, op.exact, x);
    if (sharing_.WantedOf(call).none()) return {.status = code_.Real(0)};
    return FindDeterminant(system, a, op.exact);
  };
  if (const LinalgCall* leader = sharing_.LeaderOf(call))
    return use(shared_.at(leader).system.get(), operands.front(), {});

  Matrix a = operands.front()();
  const llvm::ArrayRef<const LinalgCall*> followers =
      sharing_.FollowersOf(call);
  const auto needs = [&](LinalgKind kind) {
    return op.kind == kind || llvm::any_of(followers, [&](const auto* other) {
             return other->op().kind == kind;
           });
  };
  const auto pivoted = [&](const Matrix& x) {
    const std::shared_ptr<System> system =
        PrepareSystem(a, {.solves = needs(LinalgKind::kSolve),
                          .inverts = needs(LinalgKind::kInverse),
                          .right_sides = followers.empty() ? b : Matrix()});
    if (!followers.empty()) shared_[&call].system = system;
    return use(system.get(), [&] { return a; }, x);
  };
  if (!followers.empty() || op.kind == LinalgKind::kDeterminant ||
      !MayGoUnpivoted(a))
    return pivoted({});
  Outcome outcome =
      SolveUnpivoted(a, b, [&](const Matrix& x) { return pivoted(x).status; });
  method += ", or no pivoting where the diagonal dominates";
  return outcome;
}

Matrix PortInMemory(Code& code, const LinalgPort& port, bool by_rows,
                    llvm::Value* base, int64_t stride, llvm::Align align,
                    const llvm::AAMDNodes& alias_tags) {
  if (port.type == LinalgPort::Type::kPivots)
    return Matrix::OfIntegers(code, base, port.shape.rows, align).Transposed();
  // A vector with no gaps is one row, whichever way it is said to lie.
  if (port.shape.IsVector() &&
      stride == (by_rows ? port.shape.cols : port.shape.rows)) {
    by_rows = port.shape.rows == 1;
    stride = port.shape.size();
  }
  const Shape stored = by_rows ? port.shape : port.shape.Transposed();
  return TransposedIf(
      !by_rows, Matrix::At(code, base, stored, stride, align, alias_tags));
}

Matrix PortInRegisters(Code& code, const LinalgPort& port, bool by_rows,
                       llvm::function_ref<llvm::Value*(int64_t)> element) {
  const Shape stored = by_rows ? port.shape : port.shape.Transposed();
  const Matrix matrix(code, stored, 1, Home::kRegisters);
  for (int64_t index = 0; index < stored.size(); ++index) {
    llvm::Value* value = element(index);
    if (port.type == LinalgPort::Type::kPivots)
      value = code.builder().CreateSIToFP(value, code.StripType());
    matrix.Set(index / stored.cols, index % stored.cols, {code, value});
  }
  return TransposedIf(!by_rows, matrix);
}

llvm::SmallVector<llvm::Value*, 16> ElementsOf(const Matrix& result,
                                               const LinalgPort& port,
                                               bool by_rows) {
  const Matrix stored = TransposedIf(!by_rows, result);
  llvm::SmallVector<llvm::Value*, 16> elements;
  for (int64_t index = 0; index < port.shape.size(); ++index) {
    const Num element = stored(index / stored.cols(), index % stored.cols());
    elements.push_back(port.type == LinalgPort::Type::kPivots
                           ? AsInteger(element)
                           : element.value());
  }
  return elements;
}

llvm::Value* AsInteger(Num whole) {
  llvm::IRBuilderBase& builder = whole.code()->builder();
  const auto convert = [&](llvm::Value* value) {
    return builder.CreateFPToSI(
        value, value->getType()->getWithNewType(builder.getInt32Ty()));
  };
  // A status is mostly a constant, and then needs no conversion on that path.
  auto* phi = llvm::dyn_cast<llvm::PHINode>(whole.value());
  if (phi == nullptr) return convert(whole.value());
  const llvm::IRBuilderBase::InsertPointGuard guard(builder);
  builder.SetInsertPoint(phi);
  llvm::PHINode* integer = builder.CreatePHI(
      phi->getType()->getWithNewType(builder.getInt32Ty()), 2);
  for (const auto [value, block] :
       llvm::zip_equal(phi->incoming_values(), phi->blocks())) {
    builder.SetInsertPoint(block->getTerminator());
    integer->addIncoming(convert(value), block);
  }
  return integer;
}

}  // namespace matlower::linalg
