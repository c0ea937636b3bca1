#include "cc/plan/verify.h"

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

bool IsInMemory(const Matrix& matrix) {
  return matrix.home == Home::kSlot || matrix.home == Home::kInPlace ||
         matrix.home == Home::kConstant;
}

// Goes through the steps in order, and keeps the first rule that is broken.
class Verifier {
 public:
  explicit Verifier(const Plan& plan)
      : plan_(plan), is_written_(plan.matrices.size()) {}

  absl::Status Run() {
    for (const Matrix& matrix : plan_.matrices) CheckStorage(matrix);
    if (broken_ != nullptr) return Fail("a matrix");
    for (const auto [index, step] : llvm::enumerate(plan_.steps)) {
      CheckStep(step);
      if (broken_ != nullptr) return Fail(absl::StrCat("step ", index));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Fail(std::string_view where) const {
    return absl::InternalError(absl::StrCat("the plan is invalid: ", where,
                                            " breaks the rule that ", broken_));
  }

  bool Require(bool holds, const char* rule) {
    if (!holds && broken_ == nullptr) broken_ = rule;
    return holds;
  }

  template <typename List>
  bool RequireIndex(int index, const List& list) {
    return Require(index >= 0 && std::cmp_less(index, list.size()),
                   "each index is in range");
  }

  void CheckStorage(const Matrix& matrix) {
    Require((matrix.home == Home::kInPlace) == (matrix.pointer != nullptr),
            "only a matrix in place has a pointer");
    if (matrix.home != Home::kSlot || !RequireIndex(matrix.slot, plan_.slots))
      return;
    const Slot& slot = plan_.slots[matrix.slot];
    Require(
        matrix.stride * matrix.shape.cols * matrix.element_bytes <= slot.bytes,
        "a slot has room for its matrices");
    if (!slot.heap_offset) return;
    Require(*slot.heap_offset + slot.bytes <= plan_.heap_bytes,
            "the heap block has room for its slots");
    Require(!slot.outlives_call || plan_.may_leak,
            "the heap block is not freed while it is needed");
  }

  void CheckStep(const Step& step) {
    Require(step.position != nullptr, "a step has a position");
    Require(step.outer_loops.empty() == (step.kind != Step::Kind::kStridedCopy),
            "only a strided copy has outer loops");
    for (const Node& node : step.nodes) CheckNode(step, node);
    if (step.result != kNone) CheckResult(step);
    if (broken_ != nullptr) return;
    CheckScratch(step);
    if (step.product) CheckProduct(step, *step.product);
  }

  void CheckAccess(const Matrix& matrix, const Access& access,
                   LaneRange lanes) {
    if (matrix.home == Home::kSplat) return;
    Require(lanes.low >= 0 && lanes.high < matrix.shape.size(),
            "an access stays within its matrix");
    Require(matrix.IsDense() || Unflatten(access, matrix.shape),
            "an access to a matrix with gaps keeps to its columns");
  }

  void CheckNode(const Step& step, const Node& node) {
    for (const int input : node.inputs) {
      if (input != kNone) RequireIndex(input, step.nodes);
    }
    Require(node.kind != Node::Kind::kProduct || step.product,
            "a product node has a product");
    if (node.kind != Node::Kind::kRead ||
        !RequireIndex(node.matrix, plan_.matrices))
      return;
    const Matrix& matrix = plan_.MatrixOf(node);
    CheckAccess(matrix, node.access, step.LanesRead(node));
    const bool is_operand =
        step.product && (node.role == Role::kLhs || node.role == Role::kRhs);
    const bool is_addressed =
        node.role == Role::kAddressable ||
        (is_operand ? step.product->kernel.reads_memory : step.looped);
    Require(!is_addressed || IsInMemory(matrix) || matrix.home == Home::kSplat,
            "what a loop or an index reads is in memory");
    const SparseOperand* sparse = step.sparse();
    const bool is_built_here =
        sparse != nullptr && sparse->is_built_late && sparse->role == node.role;
    Require((matrix.home != Home::kRegisters && matrix.home != Home::kSlot) ||
                is_written_[node.matrix] || matrix.is_phi_input ||
                is_built_here,
            "a matrix is written before it is read");
  }

  void CheckResult(const Step& step) {
    if (!RequireIndex(step.result, plan_.matrices)) return;
    const Matrix& result = plan_.matrices[step.result];
    CheckAccess(result, step.result_access, step.LanesWritten());
    if (result.home == Home::kRegisters) {
      Require(!step.looped && step.shape().size() == result.shape.size(),
              "registers are written all at once");
    } else {
      Require(result.home == Home::kSlot || result.home == Home::kInPlace,
              "a result can be written");
    }
    is_written_[step.result] = true;
  }

  void CheckScratch(const Step& step) {
    Require((step.overlap == Overlap::kImpossible) ==
                (step.scratch_result == kNone),
            "a step that may overlap its operands has a scratch result");
    llvm::SmallVector<int> used;
    for (const Node& node : step.nodes) {
      if (node.kind == Node::Kind::kRead)
        used.push_back(plan_.MatrixOf(node).slot);
    }
    if (step.result != kNone) used.push_back(plan_.matrices[step.result].slot);
    for (const int scratch : step.ScratchMatrices()) {
      if (!RequireIndex(scratch, plan_.matrices)) return;
      const int slot = plan_.matrices[scratch].slot;
      Require(slot == kNone || !llvm::is_contained(used, slot),
              "scratch memory shares no slot with the rest of its step");
      used.push_back(slot);
    }
  }

  void CheckProduct(const Step& step, const Product& product) {
    if (!RequireIndex(product.lhs.node, step.nodes) ||
        !RequireIndex(product.rhs.node, step.nodes))
      return;
    const ProductMeaning& meaning = product.meaning;
    const VectorKernel& kernel = product.kernel;
    const Shape result = step.shape();
    const int64_t group = product.lhs.is_grouped ? 4 : 1;
    Require(step.Operand(Role::kLhs).access.extent ==
                    Shape{result.rows * group, meaning.depth / group} &&
                step.Operand(Role::kRhs).access.extent ==
                    Shape{meaning.depth * product.rhs.copies, result.cols},
            "the operands' shapes fit the result's");
    Require(meaning.MayReorder() ||
                (kernel.partial_sums == 1 &&
                 kernel.schedule != Schedule::kAlongDepth &&
                 !kernel.inner.IsDot() && product.tiles() == nullptr),
            "a sum keeps its order unless the flags free it");
    Require(
        kernel.inner.instruction != MultiplyInstruction::kFusedMultiplyAdd ||
            meaning.flags.allowContract(),
        "a multiply is fused only if the flags allow it");
    Require(!kernel.inner.IsDot() || product.lhs.packed != kNone,
            "a dot product's left operand is packed");
    Require(
        !step.looped || AccumulatorCount(step) <= plan_.target.vector_registers,
        "a block's sums fit the registers");
    if (const SparseOperand* sparse = product.sparse()) {
      Require(sparse->shape == step.Operand(sparse->role).access.extent &&
                  std::cmp_equal(sparse->scalars.size(), sparse->shape.size()),
              "a sparse operand lists each of its elements");
      Require(sparse->needs_finite || meaning.element()->isIntegerTy() ||
                  meaning.flags.noNaNs(),
              "zeros are skipped only where they can't meet an infinity");
    }
  }

  const Plan& plan_;
  std::vector<bool> is_written_;
  const char* broken_ = nullptr;
};

}  // namespace

absl::Status VerifyPlan(const Plan& plan) { return Verifier(plan).Run(); }

}  // namespace matlower
