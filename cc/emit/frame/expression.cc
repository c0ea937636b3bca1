#include "cc/emit/frame/expression.h"

#include <optional>
#include <vector>

#include "cc/emit/vector/lane_wise.h"
#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "cc/ir/math_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

class Evaluator {
 public:
  Evaluator(Frame& frame, const Step& step, const Block& block)
      : frame_(frame),
        step_(step),
        block_(block),
        readers_(step.nodes.size()) {}

  llvm::Value* Register(const Lanes& lanes, llvm::Value* sum, int root = 0) {
    values_.assign(step_.nodes.size(), nullptr);
    lanes_ = &lanes;
    sum_ = sum;
    return Evaluate(root);
  }

 private:
  llvm::Value* Evaluate(int index) {
    if (values_[index] != nullptr) return values_[index];
    const Node& node = step_.nodes[index];
    if (node.kind == Node::Kind::kProduct) return sum_;
    llvm::Value* value =
        node.kind == Node::Kind::kRead ? Read(index) : Apply(node);
    if (node.adds_zero) {
      value = frame_.builder().CreateFAdd(
          value, llvm::Constant::getNullValue(value->getType()));
    }
    return values_[index] = value;
  }

  llvm::Value* Read(int index) {
    std::optional<Reader>& reader = readers_[index];
    if (!reader) {
      const Node& node = step_.nodes[index];
      const View view = frame_.ViewOf(node);
      reader.emplace(frame_.builder(),
                     view.Shifted(frame_.builder(), block_.row, block_.col),
                     block_.shape.cols);
    }
    return reader->Read(*lanes_);
  }

  llvm::Value* Apply(const Node& node) {
    llvm::IRBuilderBase& builder = frame_.builder();
    const auto& inst = *llvm::cast<llvm::Instruction>(node.value);
    Values operands;
    for (const int input : node.inputs) {
      operands.push_back(input == kNone ? nullptr : Evaluate(input));
    }
    const llvm::DebugLoc outer = builder.getCurrentDebugLocation();
    builder.SetCurrentDebugLocation(inst.getDebugLoc());
    if (MathFunctionOf(inst)) {
      for (llvm::Value*& operand : operands) operand = WithTamePadding(operand);
    } else if (inst.isIntDivRem() || inst.isFPDivRem()) {
      operands[1] = SafeDivisor(inst.getOperand(1), operands[1]);
    }
    llvm::Value* copy = EmitLaneWise(builder, inst, operands, lanes_->size(),
                                     frame_.plan().allow_contract);
    builder.SetCurrentDebugLocation(outer);
    return copy;
  }

  // A zero or a huge number in any lane sends a function down its slow path.
  llvm::Value* WithTamePadding(llvm::Value* operand) {
    if (operand == nullptr || llvm::getSplatValue(operand) != nullptr)
      return operand;
    llvm::SmallVector<int, 16> mask;
    for (const auto [index, lane] : llvm::enumerate(*lanes_))
      mask.push_back(lane ? static_cast<int>(index) : 0);
    return llvm::ShuffleVectorInst::isIdentityMask(
               mask, static_cast<int>(mask.size()))
               ? operand
               : frame_.builder().CreateShuffleVector(operand, mask);
  }

  llvm::Value* SafeDivisor(const llvm::Value* source, llvm::Value* divisor) {
    llvm::Type* element = divisor->getType()->getScalarType();
    // The numerator's padding could be the lowest integer, and a splat be -1.
    const auto* splat =
        llvm::dyn_cast_or_null<llvm::Constant>(llvm::getSplatValue(source));
    if (splat != nullptr && !splat->isAllOnesValue()) return divisor;
    return FillPadding(frame_.builder(), divisor, *lanes_,
                       element->isIntegerTy()
                           ? llvm::ConstantInt::get(element, 1)
                           : llvm::ConstantFP::get(element, 1));
  }

  Frame& frame_;
  const Step& step_;
  const Block& block_;
  std::vector<std::optional<Reader>> readers_;
  // These describe the register being evaluated.
  const Lanes* lanes_ = nullptr;
  llvm::Value* sum_ = nullptr;
  Values values_;
};

// Writes a block that has gaps between the columns in its registers to dense
// memory, as a few whole vectors in place of many pieces.
void StoreCompacted(llvm::IRBuilderBase& builder, const View& result,
                    const Block& block, const Values& values) {
  const RegisterSet registers(values, block.registers, block.shape.rows);
  Reader reader(builder,
                {.target = result.target,
                 .element = result.element,
                 .row_step = kNextElement,
                 .registers = &registers},
                1);
  const Blocking flat{.lanes = static_cast<int>(block.registers[0].size())};
  for (const Lanes& lanes : BlockLanes({block.shape.size(), 1}, flat)) {
    StoreLanes(builder, result, result.At(lanes), reader.Read(lanes));
  }
}

}  // namespace

Values EvaluateBlock(Frame& frame, const Step& step, const Block& block,
                     llvm::ArrayRef<llvm::Value*> sums) {
  Evaluator evaluator(frame, step, block);
  Values results;
  for (const auto& [index, lanes] : llvm::enumerate(block.registers)) {
    results.push_back(
        evaluator.Register(lanes, sums.empty() ? nullptr : sums[index]));
  }
  return results;
}

Values EvaluateAddend(Frame& frame, const Step& step, const Block& block) {
  Values results;
  for (const Node& node : step.nodes) {
    if (node.kind != Node::Kind::kProduct || node.inputs.empty()) continue;
    Evaluator evaluator(frame, step, block);
    for (const Lanes& lanes : block.registers)
      results.push_back(evaluator.Register(lanes, nullptr, node.inputs[0]));
  }
  return results;
}

void StoreBlock(llvm::IRBuilderBase& builder, const View& result,
                const Block& block, const Values& values) {
  View out = result.Shifted(builder, block.row, block.col);
  const Shape shape = block.shape;
  const bool is_contiguous =
      out.row_step == kNextElement && out.col_step == Offset{shape.rows};
  const bool shares_registers =
      static_cast<int64_t>(values.size()) < shape.cols;
  if (is_contiguous && shares_registers && !llvm::isPowerOf2_64(shape.rows)) {
    return StoreCompacted(builder, out, block, values);
  }
  for (const auto& [lanes, value] : llvm::zip_equal(block.registers, values)) {
    // Padding may land on the next column, which is about to be stored over it.
    if (is_contiguous && !shares_registers && !out.is_volatile) {
      out.spare_rows = lanes.front()->col + 1 < shape.cols ? shape.rows : 0;
    }
    StoreLanes(builder, out, out.At(lanes), value);
  }
}

}  // namespace matlower
