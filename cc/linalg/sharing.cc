#include "cc/linalg/sharing.h"

#include <utility>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace matlower::linalg {
namespace {

bool UsesSystem(LinalgKind kind) {
  return kind == LinalgKind::kSolve || kind == LinalgKind::kInverse ||
         kind == LinalgKind::kDeterminant;
}

// The value under the first operand, and whether that holds it row by row.
std::pair<llvm::Value*, bool> MatrixOf(const LinalgCall& call) {
  const LinalgOp op = call.op();
  const auto [value, is_turned] =
      StripTransposes(call.getArgOperand(0), op.shape);
  return {value, is_turned != op.row_major};
}

// The cholesky whose factor `solve` gets, the right way round.
const LinalgCall* FactorisationFor(const LinalgCall& solve) {
  const auto [value, by_rows] = MatrixOf(solve);
  const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(value);
  if (field == nullptr || field->getIndices()[0] != 0) return nullptr;
  const auto* call = llvm::dyn_cast<LinalgCall>(field->getAggregateOperand());
  if (call == nullptr) return nullptr;
  const LinalgOp op = call->op();
  return op.kind == LinalgKind::kCholesky &&
                 (op.upper != op.row_major) == (solve.op().upper != by_rows)
             ? call
             : nullptr;
}

}  // namespace

bool IsLarge(const LinalgOp& op) {
  // No algorithm has more than seven matrices of the largest port's size.
  constexpr int64_t kMaxPortBytes = 32 << 10;
  return llvm::any_of(
      llvm::concat<const LinalgPort>(op.Operands(), op.Results()),
      [&](const LinalgPort& port) {
        return port.shape.size() * (op.is_double ? 8 : 4) > kMaxPortBytes;
      });
}

std::pair<llvm::Value*, bool> StripTransposes(llvm::Value* value, Shape shape) {
  bool is_turned = false;
  while (auto* transpose = llvm::dyn_cast<MatrixTranspose>(value)) {
    if (transpose->shape() != shape) break;
    value = transpose->input();
    shape = shape.Transposed();
    is_turned = !is_turned;
  }
  return {value, is_turned};
}

Sharing::Sharing(llvm::Function& function,
                 const llvm::DominatorTree& dominators,
                 const llvm::LoopInfo& loops,
                 llvm::function_ref<bool(const LinalgCall&)> is_considered) {
  const auto can_lead = [&](const LinalgCall* leader, const LinalgCall* call) {
    const llvm::Loop* loop = loops.getLoopFor(leader->getParent());
    return facts_.contains(leader) && !IsLarge(leader->op()) &&
           dominators.dominates(leader, call) &&
           (loop == nullptr || loop->contains(call));
  };
  llvm::DenseMap<std::pair<llvm::Value*, int>,
                 llvm::SmallVector<const LinalgCall*>>
      systems;
  for (llvm::BasicBlock* block :
       llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
    for (llvm::Instruction& inst : *block) {
      auto* call = llvm::dyn_cast<LinalgCall>(&inst);
      if (call == nullptr || (is_considered && !is_considered(*call))) continue;
      const LinalgKind kind = call->op().kind;
      const LinalgCall* leader = nullptr;
      if (kind == LinalgKind::kCholeskySolve) {
        leader = FactorisationFor(*call);
        if (leader != nullptr && !can_lead(leader, call)) leader = nullptr;
      } else if (UsesSystem(kind)) {
        auto& earlier = systems[MatrixOf(*call)];
        const auto* found = llvm::find_if(
            earlier,
            [&](const LinalgCall* other) { return can_lead(other, call); });
        found == earlier.end() ? earlier.push_back(call)
                               : void(leader = *found);
      }
      calls_.push_back(call);
      facts_[call].leader = leader;
      if (leader != nullptr) facts_[leader].followers.push_back(call);
    }
  }
  for (const LinalgCall* call : calls_) {
    Facts& facts = facts_[call];
    if (!facts.followers.empty() &&
        llvm::all_of(facts.followers, [&](const LinalgCall* follower) {
          return follower->getParent() == call->getParent();
        }))
      facts_[facts.followers.back()].ends_sharing = true;
    const unsigned status = call->getType()->getStructNumElements() - 1;
    for (const llvm::User* user : call->users()) {
      const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user);
      for (unsigned index = 0; index < status; ++index) {
        if (field == nullptr ||
            (field->getIndices()[0] == index && IsRead(*field)))
          facts.wanted.set(index);
      }
    }
  }
}

bool Sharing::IsRead(const llvm::Value& result) const {
  return llvm::any_of(result.uses(), [&](const llvm::Use& use) {
    if (llvm::isa<MatrixTranspose>(use.getUser()))
      return IsRead(*use.getUser());
    const auto* call = llvm::dyn_cast<LinalgCall>(use.getUser());
    return call == nullptr || use.getOperandNo() != 0 ||
           call->op().kind != LinalgKind::kCholeskySolve ||
           facts_.lookup(call).leader == nullptr;
  });
}

void HoistFactorisations(llvm::Function& function,
                         const llvm::DominatorTree& dominators,
                         const llvm::LoopInfo& loops) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<LinalgCall>(&inst);
    if (call == nullptr || !UsesSystem(call->op().kind) || IsLarge(call->op()))
      continue;
    const auto [matrix, by_rows] = MatrixOf(*call);
    llvm::BasicBlock* ahead = nullptr;
    for (const llvm::Loop* loop = loops.getLoopFor(call->getParent());
         loop != nullptr && loop->isLoopInvariant(matrix);
         loop = loop->getParentLoop()) {
      llvm::BasicBlock* entry = loop->getLoopPredecessor();
      if (entry == nullptr || loop->getLoopLatch() == nullptr ||
          !llvm::isa<llvm::BranchInst>(entry->getTerminator()) ||
          !dominators.dominates(ahead != nullptr ? ahead : call->getParent(),
                                loop->getLoopLatch()))
        break;
      ahead = entry;
    }
    if (ahead == nullptr) continue;
    const LinalgOp leader{.kind = LinalgKind::kDeterminant,
                          .is_double = call->op().is_double,
                          .shape = call->op().shape,
                          .row_major = by_rows};
    llvm::IRBuilder<> builder(ahead->getTerminator());
    builder.SetCurrentDebugLocation(call->getDebugLoc());
    builder.CreateCall(leader.Declare(*function.getParent()), matrix);
  }
}

}  // namespace matlower::linalg
