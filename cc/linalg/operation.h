// Chooses the algorithm for an operation, in either form.

#ifndef MATLOWER_CC_LINALG_OPERATION_H_
#define MATLOWER_CC_LINALG_OPERATION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cc/ir/linalg_ops.h"
#include "cc/linalg/algorithms/cholesky.h"
#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/algorithms/lu.h"
#include "cc/linalg/code/matrix.h"
#include "cc/linalg/sharing.h"

namespace matlower::linalg {

// The algorithms loop over anything larger, so only an operand with at most
// this many rows and columns may be in registers.
inline constexpr int64_t kMaxRegisterOperand = 4;

// Emits the operations of a function, each after those that dominate it.
class Operations {
 public:
  Operations(Code& code, const Sharing& sharing)
      : code_(code), sharing_(sharing) {}

  // Operands and results have the shapes of their ports. The results lie in
  // scratch memory or registers, and nothing else has been written.
  Outcome Emit(const LinalgCall& call, llvm::ArrayRef<Operand> operands);

 private:
  // What a leader leaves for its followers.
  struct Shared {
    std::optional<Cholesky> cholesky;
    std::shared_ptr<System> system;
  };

  Outcome EmitCholesky(const LinalgCall& call, const Matrix& a);
  // Sets `method` to the one that it uses.
  Outcome EmitSystem(const LinalgCall& call, llvm::ArrayRef<Operand> operands,
                     std::string& method);

  Code& code_;
  const Sharing& sharing_;
  std::map<const LinalgCall*, Shared> shared_;
};

// A port's value in memory, or in a value for each element, as `op` lays it
// out. `stride` is the distance between the columns of its stored shape.
Matrix PortInMemory(Code& code, const LinalgPort& port, bool by_rows,
                    llvm::Value* base, int64_t stride, llvm::Align align,
                    const llvm::AAMDNodes& alias_tags = llvm::AAMDNodes());
Matrix PortInRegisters(Code& code, const LinalgPort& port, bool by_rows,
                       llvm::function_ref<llvm::Value*(int64_t)> element);

// The elements of `result` in the order in which they lie.
llvm::SmallVector<llvm::Value*, 16> ElementsOf(const Matrix& result,
                                               const LinalgPort& port,
                                               bool by_rows);

// As i32.
llvm::Value* AsInteger(Num whole);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_OPERATION_H_
