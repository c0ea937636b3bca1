#include "cc/transpose/folds.h"

#include <vector>

#include "cc/ir/erase.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {
namespace {

bool IsWideningCast(const llvm::Value* value) {
  return llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::FPExtInst>(value);
}

// Unlike LLVM's test for splats, this lets no lane be poison on its own.
bool HasEqualLanes(const llvm::Value* value) {
  if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(value)) {
    return llvm::all_equal(shuffle->getShuffleMask());
  }
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  return constant != nullptr && (llvm::isa<llvm::UndefValue>(constant) ||
                                 constant->getSplatValue() != nullptr);
}

bool IsLiteral(const llvm::Value* value) {
  return llvm::isa<llvm::ConstantDataVector, llvm::ConstantVector>(value);
}

llvm::Constant* TransposeLiteral(const llvm::Constant& literal, Shape shape) {
  std::vector<llvm::Constant*> lanes(shape.size());
  for (int64_t lane = 0; lane < shape.size(); ++lane) {
    lanes[TransposedLane(lane, shape)] = literal.getAggregateElement(lane);
  }
  return llvm::ConstantVector::get(lanes);
}

class Folder {
 public:
  explicit Folder(Report report) : report_(report) {}

  absl::StatusOr<bool> Run(llvm::Function& function) {
    // Casts come second: cancelling decides which transposes products read.
    absl::Status status = Sweep(function, &Folder::Simplify);
    status.Update(Sweep(function, &Folder::SinkThroughCast));
    if (!status.ok()) return status;
    return changed_;
  }

 private:
  absl::Status Sweep(llvm::Function& function,
                     void (Folder::*visit)(MatrixTranspose&)) {
    // Operands come first in this order, so they are folded already.
    for (llvm::BasicBlock* block :
         llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
      for (llvm::Instruction& inst : *block) {
        if (auto* transpose = llvm::dyn_cast<MatrixTranspose>(&inst)) {
          (this->*visit)(*transpose);
          maybe_dead_.insert(transpose);
        }
      }
    }
    // Users come first in this order, so their operands may die in turn.
    const auto candidates = maybe_dead_.takeVector();
    for (llvm::Instruction* inst : llvm::reverse(candidates)) {
      if (!inst->use_empty()) continue;
      if (absl::Status status = EraseLowered(inst); !status.ok()) return status;
      changed_ = true;
    }
    return absl::OkStatus();
  }

  void SinkThroughCast(MatrixTranspose& transpose) {
    const auto is_product_operand = [](const llvm::Use& use) {
      return llvm::isa<MatrixMultiply>(use.getUser());
    };
    if (!IsWideningCast(transpose.input()) ||
        llvm::none_of(transpose.uses(), is_product_operand)) {
      return;
    }
    Note(transpose, "SunkThroughCast",
         "transposed before widening, so that the product sees the cast");
    auto* cast = llvm::cast<llvm::Instruction>(transpose.input());
    llvm::IRBuilder<> builder(&transpose);
    auto* narrow = llvm::cast<MatrixTranspose>(
        CreateTranspose(builder, cast->getOperand(0), transpose.input_shape()));
    narrow->takeName(&transpose);
    // Each product gets a cast of its own, which can be reoriented with it.
    for (llvm::Use& use : llvm::make_early_inc_range(transpose.uses())) {
      if (!is_product_operand(use)) continue;
      llvm::Instruction* widened = cast->clone();
      widened->setOperand(0, narrow);
      widened->insertBefore(transpose.getIterator());
      use.set(widened);
    }
    Simplify(*narrow);
    maybe_dead_.insert(cast);
    maybe_dead_.insert(narrow);
  }

  void Simplify(MatrixTranspose& transpose) {
    llvm::Value* input = transpose.input();
    const Shape shape = transpose.input_shape();
    if (shape.IsVector()) {
      return Replace(transpose, input, "OfVector",
                     "transposing a row or a column moves nothing");
    }
    if (HasEqualLanes(input)) {
      return Replace(transpose, input, "OfSplat",
                     "a splat is its own transpose");
    }
    if (IsLiteral(input)) {
      return Replace(
          transpose,
          TransposeLiteral(*llvm::cast<llvm::Constant>(input), shape),
          "OfConstant", "transposed a constant while compiling");
    }
    const auto* inner = llvm::dyn_cast<MatrixTranspose>(input);
    if (inner != nullptr && inner->shape() == shape) {
      return Replace(transpose, inner->input(), "Cancelled",
                     "two transposes cancel: (A^T)^T = A");
    }
    for (llvm::Use& use : llvm::make_early_inc_range(transpose.uses())) {
      if (!IgnoresLaneOrder(use)) continue;
      Note(transpose, "BeforeReduction",
           "a reduction takes the elements in any order");
      use.set(input);
    }
  }

  void Replace(MatrixTranspose& transpose, llvm::Value* replacement,
               llvm::StringRef name, llvm::StringRef message) {
    Note(transpose, name, message);
    transpose.replaceAllUsesWith(replacement);
  }

  void Note(const MatrixTranspose& transpose, llvm::StringRef name,
            llvm::StringRef message) {
    changed_ = true;
    if (report_ == Report::kYes) {
      kTransposeRemarks.Applied(transpose, name, message);
    }
  }

  Report report_;
  bool changed_ = false;
  llvm::SetVector<llvm::Instruction*> maybe_dead_;
};

}  // namespace

llvm::Instruction* CreateTranspose(llvm::IRBuilderBase& builder,
                                   llvm::Value* input, Shape input_shape) {
  return builder.CreateIntrinsic(llvm::Intrinsic::matrix_transpose,
                                 {input->getType()},
                                 {input, builder.getInt32(input_shape.rows),
                                  builder.getInt32(input_shape.cols)});
}

bool TransposesForFree(const llvm::Value* value) {
  return IsLiteral(value) || HasEqualLanes(value);
}

bool IgnoresLaneOrder(const llvm::Use& use) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(use.getUser());
  if (call == nullptr || !IsReduction(*call)) return false;
  const llvm::Intrinsic::ID id = call->getIntrinsicID();
  const bool is_sequential = id == llvm::Intrinsic::vector_reduce_fadd ||
                             id == llvm::Intrinsic::vector_reduce_fmul;
  return !is_sequential || call->hasAllowReassoc();
}

const llvm::Use* ProductOperandOf(const llvm::Use& use) {
  const llvm::User* user = use.getUser();
  const llvm::Use* operand =
      IsWideningCast(user) && user->hasOneUse() ? &*user->use_begin() : &use;
  return llvm::isa<MatrixMultiply>(operand->getUser()) ? operand : nullptr;
}

absl::StatusOr<bool> FoldTransposes(llvm::Function& function, Report report) {
  return Folder(report).Run(function);
}

}  // namespace matlower
