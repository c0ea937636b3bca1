#include "cc/planner/zero_starts.h"

#include <utility>
#include <variant>
#include <vector>

#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

using Readers = llvm::SmallVector<std::pair<const Step*, Node*>, 2>;

bool SpendsAddOnZero(const Product& product, const Target& target) {
  const MultiplyInstruction instruction = product.kernel.inner.instruction;
  return product.meaning.starts_from_zero &&
         product.meaning.has_default_zeros && product.kernel.unroll == 0 &&
         std::holds_alternative<std::monostate>(product.fast_path) &&
         (instruction == MultiplyInstruction::kMultiplyAdd ||
          (instruction == MultiplyInstruction::kFusedMultiplyAdd &&
           !target.fma));
}

// The only user of node `index`, if it has just one.
const Node* OnlyUser(const Step& step, int index) {
  const Node* user = nullptr;
  for (const Node& node : step.nodes) {
    for (const int input : node.inputs) {
      if (input == index && std::exchange(user, &node) != nullptr)
        return nullptr;
    }
  }
  return user;
}

bool MoveToAddend(Step& step) {
  const auto sum =
      static_cast<int>(llvm::find_if(step.nodes,
                                     [](auto& node) {
                                       return node.kind == Node::Kind::kProduct;
                                     }) -
                       step.nodes.begin());
  const Node* add = OnlyUser(step, sum);
  if (add == nullptr ||
      llvm::cast<llvm::Instruction>(add->value)->getOpcode() !=
          llvm::Instruction::FAdd)
    return false;
  const int addend = add->inputs[add->inputs[0] == sum ? 1 : 0];
  if (OnlyUser(step, addend) != add) return false;
  step.nodes[addend].adds_zero = true;
  return true;
}

bool MoveToReaders(const Plan& plan, const Step& step, const Readers& readers) {
  if (step.product->chain != Chain::kAcrossTrips ||
      step.nodes[0].kind != Node::Kind::kProduct || step.insert() != nullptr ||
      plan.matrices[step.result].home != Home::kRegisters ||
      plan.matrices[step.result].is_phi_input)
    return false;
  llvm::SmallVector<Node*> sensitive;
  for (const auto& [reader, node] : readers) {
    if (reader->kind != Step::Kind::kCompute || reader->copy_elided)
      return false;
    const Matrix& result = plan.matrices[reader->result];
    if (node->role != Role::kElementWise) {
      // A sum that starts from an addend may be -0.
      if (!reader->product ||
          !llvm::isa<MatrixMultiply>(reader->product->meaning.call))
        return false;
    } else if (!reader->IsCopy() || !result.is_phi_input ||
               !IsOnlyMultiplied(*result.value)) {
      sensitive.push_back(node);
    }
  }
  if (sensitive.size() == readers.size()) return false;
  for (Node* node : sensitive) node->adds_zero = true;
  return true;
}

}  // namespace

void MoveZeroStarts(Plan& plan) {
  std::vector<Readers> readers(plan.matrices.size());
  for (Step& step : plan.steps) {
    for (Node& node : step.nodes) {
      if (node.kind == Node::Kind::kRead)
        readers[node.matrix].emplace_back(&step, &node);
    }
  }
  for (Step& step : plan.steps) {
    if (step.product && SpendsAddOnZero(*step.product, plan.target) &&
        (MoveToAddend(step) || MoveToReaders(plan, step, readers[step.result])))
      step.product->meaning.starts_from_zero = false;
  }
}

}  // namespace matlower
