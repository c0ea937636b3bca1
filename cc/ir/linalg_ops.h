// Factorisations and solves as operations in IR, and a typed view of them.
//
// An operation is a call to a declared function whose name says all that is
// constant about it. Operands and results are matrix values, as those of
// llvm.matrix.multiply are. The results come as a struct that ends in an i32
// status:
//
//   %r = call {<18 x double>, i32} @matlower.solve.f64.6x6x3.exact(
//       <36 x double> %a, <18 x double> %b)
//   %x = extractvalue {<18 x double>, i32} %r, 0
//
//   declare {<18 x double>, i32} @matlower.solve.f64.6x6x3.exact(
//       <36 x double>, <18 x double>) nounwind willreturn memory(none)
//
// The name is `matlower.OPERATION.TYPE.MxN`, then `xK` for an operation with K
// right-hand sides, then `.OPTION` for each option, in any order. TYPE is f32
// or f64. Constants are in the name because LLVM may merge calls whose
// arguments differ.
//
// An operation is pure, and ends on any input. A result that is never extracted
// is not computed. The status is 0 on success. After a failure the results are
// defined values, and are meaningless unless the operation says otherwise.
//
// Below, A is M x N, B and X are N x K, and P is min(M, N). Only lu, qr and svd
// take an A that is not square. Every operation takes the option `row_major`,
// with which all its operands and results lie row by row. Without it they lie
// column by column, whatever the pipeline's own `row-major` option says. Either
// layout, and a transpose next to an operation, costs at most a few shuffles.

#ifndef MATLOWER_CC_IR_LINALG_OPS_H_
#define MATLOWER_CC_IR_LINALG_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

enum class LinalgKind : uint8_t {
  // cholesky(A) -> {F, unit F, d, status}, with the option `upper`.
  //
  // A = F F' for a lower triangular F, or F' F for an upper one. Only that
  // triangle of A is read, and the other of F is zero. The next two results are
  // the same factorisation with no square roots: F with each column (or row, if
  // `upper`) divided by its diagonal element, and the N squares of those
  // elements. The status is k if the k-th pivot, counting from 1, is the first
  // that is zero or negative. A NaN gives NaNs, and no failure.
  kCholesky,

  // cholesky_solve(F, B) -> {X, status}, with the option `upper`.
  //
  // Solves A X = B, for the F that cholesky gives. Only F's triangle is read.
  // The status is always 0. An F that comes straight from a cholesky needs no
  // square roots.
  kCholeskySolve,

  // lu(A) -> {LU, pivots, status}.
  //
  // As LAPACK's getrf: LU is M x N, with U on and above the diagonal, and the
  // multipliers of a unit L below. `pivots` is <P x i32>, and counts from 0:
  // step i exchanged rows i and pivots[i]. The status is k if U's k-th diagonal
  // element is the first that is exactly zero. The results are right even then.
  kLu,

  // lu_solve(LU, pivots, B) -> {X, status}, with the option `transposed`.
  //
  // Solves A X = B, or A' X = B. A pivot outside [0, N) exchanges nothing. The
  // status is k if U's k-th diagonal element is the first that is zero.
  kLuSolve,

  // solve(A, B) -> {X, status}, with the option `exact`.
  //
  // Solves A X = B. The status is k if the k-th pivot is the first that is
  // zero. A pivot counts as zero if it is under 4 eps times the magnitudes that
  // were summed into it, plus those terms' own errors; with `exact`, only if it
  // is zero. A NaN or an infinity gives NaNs or infinities, and no failure.
  kSolve,

  // inverse(A) -> {X, status}, with the option `exact`. It fails as solve does.
  kInverse,

  // determinant(A) -> {det, fraction, exponent, status}, with `exact`.
  //
  // The first three are scalars of A's element type. The determinant is
  // fraction * 2^exponent, where the fraction has neither overflowed nor
  // underflowed, though it need not be near 1. So the sign is the fraction's,
  // and log|det| is log|fraction| + exponent * log(2). `det` is that product,
  // which overflows only if the determinant does. A matrix for which solve
  // fails has a fraction of zero. The status is always 0.
  kDeterminant,

  // triangular_solve(A, B) -> {X, status}, with `upper`, `transposed`, `unit`.
  //
  // Solves T X = B, or T' X = B, where T is A's lower or upper triangle. The
  // other is not read. With `unit`, nor is the diagonal, which counts as ones.
  // The status is k if the k-th diagonal element is the first that is zero.
  kTriangularSolve,

  // qr(A) -> {Q, R, packed, tau, status}, with the option `full`.
  //
  // Q is M x P and R is P x N; with `full`, M x M and M x N. R is zero below
  // its diagonal, and has LAPACK's signs. `packed` (M x N) and `tau` (P) are
  // what geqrf and Eigen's HouseholderQR store. The status is always 0.
  kQr,

  // eigh(A) -> {w, V, status}, with the option `upper`.
  //
  // A = V diag(w) V' for the symmetric matrix with A's lower or upper triangle.
  // The N values ascend, and the vectors are V's columns. The status is 1, and
  // all results are NaN, if that triangle is not finite or the iteration does
  // not converge.
  kEigh,

  // svd(A) -> {U, s, Vt, status}, with the option `full`.
  //
  // A = U diag(s) Vt, and the P values descend. U is M x P and Vt is P x N;
  // with `full`, M x M and N x N. It fails as eigh does.
  kSvd,

  // expm(A) -> {E, status}.
  //
  // The matrix exponential. It is all NaN if A is not finite. The status is
  // always 0.
  kExpm,
};

// By its name in IR, such as "cholesky_solve".
std::optional<LinalgKind> FindLinalgKind(llvm::StringRef name);

// An operand or a result, other than the status.
struct LinalgPort {
  enum class Type : uint8_t {
    kMatrix,
    kPivots,  // A column of i32.
    kScalar,
  };
  llvm::StringRef name;
  // As in the mathematics, whichever way the elements lie.
  Shape shape;
  Type type = Type::kMatrix;
};

// All that an operation's name says.
struct LinalgOp {
  LinalgKind kind = LinalgKind::kCholesky;
  bool is_double = true;
  // Of the first operand.
  Shape shape;
  // 0 for an operation that has none.
  int64_t right_sides = 0;
  bool upper = false;
  bool transposed = false;
  bool unit = false;
  bool full = false;
  bool exact = false;
  bool row_major = false;

  // An InvalidArgument error says what is wrong with `name`.
  static absl::StatusOr<LinalgOp> Parse(llvm::StringRef name);
  // An InvalidArgument error if the shapes or options don't suit the kind.
  absl::Status Check() const;

  // Such as "cholesky_solve".
  llvm::StringRef KindName() const;
  // The function's name.
  std::string Name() const;
  // Such as "solve of 6x6 for 3 right-hand sides (exact)".
  std::string Describe() const;

  llvm::SmallVector<LinalgPort, 3> Operands() const;
  // The status is the field after these.
  llvm::SmallVector<LinalgPort, 4> Results() const;

  // The shape of a port's value when that is read column by column.
  Shape StoredShape(const LinalgPort& port) const {
    return row_major ? port.shape.Transposed() : port.shape;
  }
  llvm::Type* ElementType(llvm::LLVMContext& context) const;
  llvm::Type* TypeOf(const LinalgPort& port, llvm::LLVMContext& context) const;
  llvm::FunctionType* Signature(llvm::LLVMContext& context) const;
  // The function to call, with its attributes.
  llvm::FunctionCallee Declare(llvm::Module& module) const;

  bool operator==(const LinalgOp&) const = default;
};

// Works with `isa` and `dyn_cast`.
class LinalgCall : public llvm::CallInst {
 public:
  // True only of a call that `CheckLinalgCall` accepts.
  static bool classof(const llvm::Value* value);

  LinalgOp op() const;
};

// Whether `value` calls a function that is named as an operation, rightly or
// not.
bool NamesLinalgOp(const llvm::Value* value);
bool IsLinalgOp(const llvm::Function& function);
bool HasLinalgOp(const llvm::Function& function);

// For such a call, says what is wrong with its name or its types.
absl::Status CheckLinalgCall(const llvm::CallBase& call);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_LINALG_OPS_H_
