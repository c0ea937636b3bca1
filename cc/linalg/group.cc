#include "cc/linalg/group.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "cc/linalg/code/copy.h"
#include "cc/linalg/operation.h"
#include "cc/linalg/sharing.h"

namespace matlower {
namespace {

using linalg::Matrix;

Matrix InMemory(linalg::Code& code, const LinalgOp& op, const LinalgPort& port,
                const LaneMatrix& matrix) {
  return linalg::PortInMemory(code, port, op.row_major, matrix.memory,
                              op.StoredShape(port).rows, matrix.align);
}

Matrix Import(linalg::Code& code, const LinalgOp& op, const LinalgPort& port,
              const LaneMatrix& operand) {
  if (operand.memory != nullptr) return InMemory(code, op, port, operand);
  Matrix elements = linalg::PortInRegisters(
      code, port, op.row_major,
      [&](int64_t index) { return operand.elements[index]; });
  if (std::max(port.shape.rows, port.shape.cols) <= linalg::kMaxRegisterOperand)
    return elements;
  Matrix stored(code, port.shape, 1, linalg::Home::kMemory);
  linalg::Copy(elements, stored);
  return stored;
}

}  // namespace

struct GroupLinalg::State {
  linalg::Code code;
  linalg::Sharing sharing;
  linalg::Operations operations{code, sharing};
};

GroupLinalg::GroupLinalg(llvm::Function& function, const Target& target,
                         const llvm::DominatorTree& dominators,
                         const llvm::LoopInfo& loops,
                         llvm::function_ref<bool(const LinalgCall&)> is_grouped)
    : state_(new State{{function, target},
                       {function, dominators, loops, is_grouped}}) {}

GroupLinalg::~GroupLinalg() = default;

bool GroupLinalg::Reads(const LinalgCall& call, unsigned operand) const {
  return operand != 0 || call.op().kind != LinalgKind::kCholeskySolve ||
         state_->sharing.LeaderOf(call) == nullptr;
}

bool GroupLinalg::Gives(const LinalgCall& call, unsigned result) const {
  return state_->sharing.WantedOf(call)[result];
}

llvm::Value* GroupLinalg::Emit(llvm::IRBuilderBase& builder,
                               const LinalgCall& call, int width,
                               llvm::Value* active,
                               llvm::ArrayRef<LaneMatrix> operands,
                               llvm::MutableArrayRef<LaneMatrix> results) {
  const LinalgOp op = call.op();
  linalg::Code& code = state_->code;
  code.Open(builder, op.ElementType(call.getContext()), width, active);
  llvm::SmallVector<linalg::Operand, 3> sources;
  for (const auto [index, port] : llvm::enumerate(op.Operands())) {
    sources.emplace_back(
        [&, index, port] { return Import(code, op, port, operands[index]); });
  }
  const linalg::Outcome outcome = state_->operations.Emit(call, sources);
  for (const auto [index, port] : llvm::enumerate(op.Results())) {
    if (!Gives(call, index)) continue;
    LaneMatrix& result = results[index];
    if (result.memory != nullptr) {
      linalg::Copy(outcome.results[index], InMemory(code, op, port, result));
    } else {
      result.elements =
          linalg::ElementsOf(outcome.results[index], port, op.row_major);
    }
  }
  llvm::Value* status = linalg::AsInteger(outcome.status);
  code.Close(builder);
  return status;
}

}  // namespace matlower
