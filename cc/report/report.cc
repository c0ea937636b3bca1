#include "cc/report/report.h"

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cc/ir/factorization_records.h"
#include "cc/ir/front.h"
#include "cc/plan/choices.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "cc/report/describer.h"
#include "cc/target/describe_core.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/PatternMatch.h"

namespace matlower {
namespace {

namespace json = llvm::json;

constexpr const char* kPassName = "matlower";

// The names are in the order of their enums.
constexpr std::array kStepKinds{"compute",      "shuffle", "bitcast", "extract",
                                "reduce",       "import",  "export",  "pack",
                                "strided copy", "release"};
constexpr std::array kOverlaps{"impossible", "checked", "assumed"};

int64_t StackBytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const Slot& slot : plan.slots) bytes += slot.bytes;
  return bytes - plan.heap_bytes;
}

// JSON strings must be UTF-8, and the names in IR need not be.
json::Value Text(llvm::StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

json::Value Line(const llvm::Value* value) {
  const auto* inst = llvm::dyn_cast_or_null<llvm::Instruction>(value);
  if (inst == nullptr || !inst->getDebugLoc()) return nullptr;
  return inst->getDebugLoc().getLine();
}

std::string KeptWideText(const llvm::Instruction& inst) {
  return absl::StrCat("a wide vector reaches the back end in this '",
                      inst.getOpcodeName(),
                      "', which is slow to compile and to run; pass the matrix "
                      "by pointer");
}

json::Value MatrixToJson(const Plan& plan, const Matrix& matrix,
                         Describer& describer) {
  const bool in_slot = matrix.home == Home::kSlot;
  return json::Object{
      {"name", Text(describer.Name(matrix))},
      {"rows", describer.ShapeOf(matrix).rows},
      {"cols", describer.ShapeOf(matrix).cols},
      {"element", TypeText(*matrix.element)},
      {"home", HomeName(matrix.home)},
      {"stride", matrix.run_time_stride != nullptr
                     ? json::Value(nullptr)
                     : json::Value(matrix.stride)},
      {"slot", in_slot ? json::Value(matrix.slot) : json::Value(nullptr)},
      {"bytes", in_slot ? plan.slots[matrix.slot].bytes : 0},
      {"line", Line(matrix.value)}};
}

json::Array FactorizationsToJson(const llvm::Function& function) {
  json::Array all;
  for (const FactorizationRecord& record : FactorizationRecords(function)) {
    all.push_back(
        json::Object{{"line", record.line},
                     {"expression", Text(record.expression)},
                     {"method", Text(record.method)},
                     {"operation", record.op.KindName()},
                     {"rows", record.op.shape.rows},
                     {"cols", record.op.shape.cols},
                     {"right_sides", record.op.right_sides},
                     {"upper", record.op.upper != record.op.transposed},
                     {"full", record.op.full},
                     {"items", record.items},
                     {"cycles", record.cycles}});
  }
  return all;
}

json::Value TilesToJson(const Step& step, const Describer& describer) {
  const TileKernel& tiles = *step.tiles();
  const Shape tile = describer.Oriented(step, tiles.tile);
  const bool is_flipped = describer.IsFlipped(step);
  const bool packs_both = tiles.packed_rhs != kNone;
  return json::Object{{"rows", tile.rows},
                      {"cols", tile.cols},
                      {"depth", tiles.depth * tiles.group},
                      {"steps", tiles.steps},
                      {"packs_lhs", packs_both || !is_flipped},
                      {"packs_rhs", packs_both || is_flipped}};
}

json::Value Estimate(double cycles) {
  return cycles > 0 ? json::Value(cycles) : json::Value(nullptr);
}

// Each row of the operand is a string: "0" and "1" are known, and "x" is not.
json::Value ZerosToJson(const SparseOperand& sparse, bool is_flipped) {
  namespace match = llvm::PatternMatch;
  const Shape shape = is_flipped ? sparse.shape.Transposed() : sparse.shape;
  json::Array rows;
  for (int64_t row = 0; row < shape.rows; ++row) {
    std::string text;
    for (int64_t col = 0; col < shape.cols; ++col) {
      llvm::Value* scalar =
          sparse.At(is_flipped ? Coord{col, row} : Coord{row, col});
      const bool is_one =
          scalar != nullptr &&
          match::match(scalar,
                       match::m_CombineOr(match::m_FPOne(), match::m_One()));
      text += IsZero(scalar) ? '0' : is_one ? '1' : 'x';
    }
    rows.push_back(text);
  }
  return json::Object{
      {"operand", (sparse.role == Role::kLhs) != is_flipped ? "lhs" : "rhs"},
      {"rows", std::move(rows)},
      {"needs_finite", sparse.needs_finite}};
}

// Each register of a block is a string, with "x" for an element and "." for
// padding.
json::Array LanesToJson(const Blocking& blocking) {
  json::Array registers;
  for (const Lanes& lanes : BlockLanes(blocking.block, blocking)) {
    std::string text;
    for (const auto& lane : lanes) text += lane ? 'x' : '.';
    registers.push_back(text);
  }
  return registers;
}

json::Value ProductToJson(const Step& step, const Describer& describer) {
  const Product& product = *step.product;
  const Shape shape = describer.Oriented(step, step.shape());
  const bool is_flipped = describer.IsFlipped(step);
  json::Array alternatives;
  for (const KernelChoice& kernel : product.alternatives)
    alternatives.push_back(json::Array{KernelName(kernel), kernel.cycles});
  return json::Object{
      {"key", KeyOf(product)},
      {"form", FormName(product.form)},
      {"alternatives", std::move(alternatives)},
      {"chosen", product.chosen},
      {"forced", product.is_forced},
      {"m", shape.rows},
      {"k", product.meaning.depth},
      {"n", shape.cols},
      {"kernel", InstructionName(product.kernel.inner.instruction)},
      {"tiles",
       step.tiles() != nullptr ? TilesToJson(step, describer) : nullptr},
      {"zeros", step.sparse() != nullptr
                    ? ZerosToJson(*step.sparse(), is_flipped)
                    : nullptr},
      {"group", product.kernel.inner.group},
      {"unrolled", product.kernel.unroll == 0},
      {"unroll", product.kernel.unroll},
      {"partial_sums", product.kernel.partial_sums},
      {"accumulators", AccumulatorCount(step)},
      {"register_lanes", LanesToJson(step.blocking)},
      {"along_depth", product.kernel.schedule == Schedule::kAlongDepth},
      {is_flipped ? "packs_rhs" : "packs_lhs", product.lhs.packed != kNone},
      {is_flipped ? "packs_lhs" : "packs_rhs", product.rhs.packed != kNone},
      {"is_prepacked", product.lhs.is_prepacked},
      {"panels", product.lhs.panels},
      {"line", Line(product.meaning.call)}};
}

json::Value FormulaToJson(const Step& step, Describer& describer) {
  const BlockFormula formula = describer.Formula(step);
  const Shape shape = describer.Oriented(step, step.shape());
  return json::Object{{"rows", shape.rows},
                      {"cols", shape.cols},
                      {"result", Text(formula.result)},
                      {"value", Text(formula.value)},
                      {"start", Text(formula.start)},
                      {"lhs", Text(formula.lhs)},
                      {"rhs", Text(formula.rhs)}};
}

json::Value StepToJson(const Step& step, Describer& describer) {
  json::Array fused;
  json::Array reads;
  for (const Node& node : step.nodes) {
    if (node.kind == Node::Kind::kRead) {
      reads.push_back(node.matrix);
    } else if (!node.value->hasOneUser() ||
               !IsFence(*node.value->user_back())) {
      fused.push_back(json::Object{{"name", Text(describer.Name(*node.value))},
                                   {"line", Line(node.value)}});
    }
  }
  json::Array notes;
  for (const MissedRemark& missed : describer.MissedRemarks(step)) {
    notes.push_back(Text(missed.text));
  }
  json::Value blocking = nullptr;
  json::Value formula = nullptr;
  if (step.kind == Step::Kind::kCompute) {
    formula = FormulaToJson(step, describer);
    const Shape block = describer.Oriented(step, step.blocking.block);
    blocking = json::Object{
        {"rows", block.rows},
        {"cols", block.cols},
        {"is_along_rows", describer.IsFlipped(step)},
        {"lanes", step.blocking.lanes},
        {"columns_per_register", step.blocking.columns_per_register},
        {"registers", RegisterCount(step.blocking.block, step.blocking)}};
  }
  return json::Object{
      {"kind", kStepKinds[static_cast<size_t>(step.kind)]},
      {"expression", Text(describer.Expression(step))},
      {"method", describer.Method(step)},
      {"line", Line(step.source)},
      {"result",
       step.result == kNone ? json::Value(nullptr) : json::Value(step.result)},
      {"reads", std::move(reads)},
      {"fused", std::move(fused)},
      {"cycles", Estimate(step.cycles)},
      {"peak_cycles", Estimate(step.peak_cycles)},
      {"looped", step.looped},
      {"is_insertion", step.insert() != nullptr},
      {"elided", step.copy_elided},
      {"blocking", std::move(blocking)},
      {"formula", std::move(formula)},
      {"product",
       step.product ? ProductToJson(step, describer) : json::Value(nullptr)},
      {"overlap", kOverlaps[static_cast<size_t>(step.overlap)]},
      {"notes", std::move(notes)}};
}

}  // namespace

void PrintPlan(const Plan& plan, llvm::raw_ostream& out, bool row_major) {
  Describer describer(plan, row_major);
  out << "plan for @" << SourceName(*plan.function) << ": "
      << IsaName(plan.target.isa) << ", " << StackBytes(plan)
      << " bytes of stack, " << plan.heap_bytes << " of heap\n";
  for (const FactorizationRecord& record : FactorizationRecords(*plan.function))
    out << "  " << record.expression << "\n      " << record.method << "\n";
  for (const Step& step : plan.steps) {
    out << "  " << describer.Expression(step) << "\n      "
        << describer.Method(step);
    if (step.result != kNone) {
      const Matrix& result = plan.matrices[step.result];
      out << "; result " << (result.home == Home::kInPlace ? "" : "in ")
          << HomeName(result.home);
      if (result.home == Home::kSlot) out << " " << result.slot;
    }
    out << "\n";
    for (const MissedRemark& missed : describer.MissedRemarks(step)) {
      out << "      note: " << missed.text << "\n";
    }
  }
  for (const llvm::Instruction* inst : plan.kept_wide) {
    out << "  note: " << KeptWideText(*inst) << "\n";
  }
}

json::Value PlanToJson(const Plan& plan, bool row_major) {
  Describer describer(plan, row_major);
  json::Array matrices;
  for (const Matrix& matrix : plan.matrices) {
    matrices.push_back(MatrixToJson(plan, matrix, describer));
  }
  json::Array steps;
  for (const Step& step : plan.steps)
    steps.push_back(StepToJson(step, describer));
  json::Array notes;
  for (const llvm::Instruction* inst : plan.kept_wide) {
    notes.push_back(KeptWideText(*inst));
  }
  json::Object core;
  ForEachFigure(plan.target.core, [&](llvm::StringRef name, double value) {
    core[name] = value;
  });
  return json::Object{
      {"core", std::move(core)},
      {"function", Text(plan.function->getName())},
      {"source_name", Text(SourceName(*plan.function))},
      {"target", json::Object{{"cpu", Text(plan.target.cpu)},
                              {"isa", IsaName(plan.target.isa)},
                              {"vector_bits", plan.target.vector_bits},
                              {"registers", plan.target.vector_registers}}},
      {"matrices", std::move(matrices)},
      {"steps", std::move(steps)},
      {"factorizations", FactorizationsToJson(*plan.function)},
      {"notes", std::move(notes)},
      {"stack_bytes", StackBytes(plan)},
      {"heap_bytes", plan.heap_bytes}};
}

void EmitRemarks(const Plan& plan, bool row_major,
                 llvm::OptimizationRemarkEmitter& remarks) {
  if (!remarks.allowExtraAnalysis(kPassName)) return;
  Describer describer(plan, row_major);
  for (const Step& step : plan.steps) {
    if (step.source == nullptr) continue;
    const llvm::Instruction* at =
        step.product ? step.product->meaning.call : step.source;
    // Copies between phis, and single elements, are not the user's operations.
    if (step.kind == Step::Kind::kCompute && step.insert() == nullptr &&
        !(step.IsCopy() && llvm::isa<llvm::PHINode>(step.source))) {
      remarks.emit(llvm::OptimizationRemark(
                       kPassName, step.product ? "Product" : "ElementWise", at)
                   << llvm::ore::NV("Expression", describer.Expression(step))
                   << ": " << llvm::ore::NV("Method", describer.Method(step)));
    }
    for (const MissedRemark& missed : describer.MissedRemarks(step)) {
      remarks.emit(llvm::OptimizationRemarkMissed(kPassName, missed.name, at)
                   << missed.text);
    }
  }
  if (plan.may_leak) {
    remarks.emit(
        llvm::OptimizationRemarkMissed(kPassName, "HeapAcrossCalls",
                                       plan.lowered.front())
        << "matrices too large for the stack are live across a call, so a "
           "longjmp out of that call would leak their heap block");
  }
  for (const llvm::Instruction* inst : plan.kept_wide) {
    remarks.emit(llvm::OptimizationRemarkMissed(kPassName, "KeptWide", inst)
                 << KeptWideText(*inst));
  }
}

}  // namespace matlower
