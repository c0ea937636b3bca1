#include "cc/report/describer.h"

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/ir/math_ops.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

const char* Infix(unsigned opcode) {
  switch (opcode) {
    case llvm::Instruction::Add:
    case llvm::Instruction::FAdd:
      return " + ";
    case llvm::Instruction::Sub:
    case llvm::Instruction::FSub:
      return " - ";
    case llvm::Instruction::Mul:
    case llvm::Instruction::FMul:
      return " * ";
    case llvm::Instruction::SDiv:
    case llvm::Instruction::FDiv:
      return " / ";
    default:
      return nullptr;
  }
}

std::string OperationName(const llvm::Instruction& inst) {
  if (const auto* math = llvm::dyn_cast<MathCall>(&inst))
    return InfoOf(math->function()).name.str();
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  if (call == nullptr) return inst.getOpcodeName();
  llvm::StringRef name = llvm::Intrinsic::getBaseName(call->getIntrinsicID());
  name.consume_front("llvm.");
  return name.str();
}

void AddProductMissedRemarks(const Plan& plan, const Product& product,
                             std::vector<MissedRemark>& found) {
  if (!product.meaning.call->getType()->isFPOrFPVectorTy()) return;
  if (product.kernel.inner.instruction == MultiplyInstruction::kMultiplyAdd &&
      plan.target.fma) {
    found.push_back({"NoFma", "no FMA without -ffp-contract=fast"});
  }
  if (plan.target.isa == Isa::kSse2) {
    found.push_back({"NarrowVectors",
                     "only SSE2 is used; -march=x86-64-v3 or -march=native "
                     "gives wider vectors"});
  }
  const llvm::CastInst* widening = FindWidening(product.meaning.call->lhs());
  if (plan.target.bf16_dot && !product.kernel.inner.IsDot() &&
      widening != nullptr &&
      widening->getSrcTy()->getScalarType()->isBFloatTy() &&
      !product.meaning.flags.approxFunc()) {
    found.push_back(
        {"NoBf16Dot",
         "no BF16 dot products without -ffast-math, as they reorder "
         "the sum and flush denormals"});
  }
}

}  // namespace

std::string TypeText(const llvm::Type& type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

const char* HomeName(Home home) {
  switch (home) {
    case Home::kRegisters:
      return "registers";
    case Home::kSlot:
      return "slot";
    case Home::kInPlace:
      return "in place";
    case Home::kSplat:
      return "splat";
    case Home::kConstant:
      return "constant";
    case Home::kVector:
      return "vector";
  }
  llvm_unreachable("unknown home");
}

Describer::Describer(const Plan& plan, bool row_major)
    : plan_(plan),
      row_major_(row_major),
      slots_(plan.function->getParent(),
             /*ShouldInitializeAllMetadata=*/false) {
  slots_.incorporateFunction(*plan.function);
}

std::string Describer::ShapeText(Shape shape) const {
  if (row_major_) shape = shape.Transposed();
  return absl::StrCat(shape.rows, "x", shape.cols);
}

// How `access` reads a matrix of `shape`, as a suffix.
std::string Describer::AccessText(const Access& access, Shape shape) const {
  if (access.extent.size() == shape.size() && access.IsInOrder()) {
    return absl::StrCat("[", ShapeText(access.extent), "]");
  }
  const char* how = access.Repeats() ? ".broadcast" : ".slice";
  if (access.extent.size() == shape.size() && access.Transposed().IsInOrder()) {
    return absl::StrCat("[", ShapeText(access.extent.Transposed()), "]^T");
  }
  return absl::StrCat(how, "[", ShapeText(access.extent), "]");
}

std::string Describer::ProductMethod(const Step& step) const {
  const char* left = row_major_ ? "right operand" : "left operand";
  const char* right = row_major_ ? "left operand" : "right operand";
  const Product& product = *step.product;
  const Shape block = step.blocking.block;
  std::string text = absl::StrCat(
      IsaName(plan_.target.isa), " ",
      InstructionName(product.kernel.inner.instruction), " kernel, ",
      ShapeText(block), " block in ", AccumulatorCount(step), " registers of ",
      step.blocking.lanes, " lanes");
  if (product.kernel.unroll == 0) absl::StrAppend(&text, ", unrolled");
  if (const SparseOperand* sparse = step.sparse()) {
    absl::StrAppend(&text, ", unrolled over the ",
                    llvm::count_if(sparse->scalars, std::not_fn(IsZero)),
                    " nonzeros of the ",
                    sparse->role == Role::kLhs ? left : right,
                    sparse->needs_finite ? " if all is finite" : "");
  }
  if (step.blocking.columns_per_register > 1) {
    absl::StrAppend(&text, ", ", step.blocking.columns_per_register,
                    row_major_ ? " rows" : " columns", " to a register");
  }
  if (product.kernel.schedule == Schedule::kAlongDepth)
    absl::StrAppend(&text, ", as dot products");
  if (product.lhs.packed != kNone) {
    const bool is_constant =
        plan_.matrices[product.lhs.packed].home == Home::kConstant;
    absl::StrAppend(&text, ", ", left, " packed",
                    is_constant                ? " while compiling"
                    : product.lhs.is_prepacked ? " ahead of the loop"
                                               : "");
  }
  if (product.rhs.copies > 1)
    absl::StrAppend(&text, ", ", right, " broadcast ahead of the loop");
  if (product.rhs.packed != kNone)
    absl::StrAppend(&text, ", ", right, " packed");
  if (product.tiles() == nullptr) return text;
  return absl::StrCat(
      "AMX tile kernel, 2x2 tiles of ", ShapeText(product.tiles()->tile), ", ",
      product.tiles()->depth * product.tiles()->group, " deep, ",
      product.tiles()->packed_rhs != kNone ? "both operands" : left,
      " packed; where tiles are refused, ", text);
}

std::string Describer::Name(const llvm::Value& value) {
  std::string text;
  llvm::raw_string_ostream out(text);
  if (llvm::isa<llvm::UndefValue>(value)) {
    out << "undef";
  } else if (llvm::isa<llvm::Constant>(value) &&
             value.getType()->isVectorTy()) {
    out << "constant";
  } else if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&value)) {
    llvm::SmallString<16> digits;
    real->getValue().toString(digits);
    out << digits;
  } else {
    value.printAsOperand(out, /*PrintType=*/false, slots_);
  }
  return text;
}

std::string Describer::PointerName(const Matrix& place) {
  llvm::Value* object = llvm::getUnderlyingObject(place.pointer);
  if (object->hasName()) return object->getName().str();
  llvm::SmallVector<llvm::DbgVariableRecord*> records;
  llvm::findDbgUsers(object, records);
  if (!records.empty()) return records.front()->getVariable()->getName().str();
  // Release builds of clang drop the names of parameters.
  if (const auto* argument = llvm::dyn_cast<llvm::Argument>(object)) {
    return absl::StrCat("arg", argument->getArgNo() + 1);
  }
  return Name(*object);
}

std::string Describer::Name(const Matrix& matrix) {
  if (matrix.value == nullptr) return "scratch";
  if (matrix.home == Home::kInPlace)
    return absl::StrCat("*", PointerName(matrix));
  const llvm::Value* splat = llvm::getSplatValue(matrix.value);
  return absl::StrCat(Name(splat != nullptr ? *splat : *matrix.value),
                      matrix.is_phi_input ? ".in" : "");
}

std::string Describer::Operand(const Node& node) {
  const Matrix& matrix = plan_.MatrixOf(node);
  std::string text = Name(matrix);
  if (matrix.home == Home::kSplat) return text;
  absl::StrAppend(&text, AccessText(node.IsWhole() ? Access::Whole(matrix.shape)
                                                   : node.access,
                                    matrix.shape));
  if (node.widening == nullptr) return text;
  return absl::StrCat(node.widening->getOpcodeName(), "(", text, ")");
}

std::string Describer::Term(const Step& step, int index, bool nested) {
  const Node& node = step.nodes[index];
  if (node.kind == Node::Kind::kRead) return Operand(node);
  if (node.kind == Node::Kind::kProduct) {
    std::string lhs = Operand(step.Operand(Role::kLhs));
    std::string rhs = Operand(step.Operand(Role::kRhs));
    if (row_major_) lhs.swap(rhs);
    return absl::StrCat(lhs, " @ ", rhs);
  }
  const auto& inst = *llvm::cast<llvm::Instruction>(node.value);
  const char* infix = Infix(inst.getOpcode());
  std::vector<std::string> terms;
  for (const auto [position, input] : llvm::enumerate(node.inputs)) {
    const llvm::Value* operand = inst.getOperand(position);
    if (input == kNone) {
      if (!llvm::isa<llvm::Function, llvm::MetadataAsValue>(operand))
        terms.push_back(Name(*operand));
    } else if (step.nodes[input].kind == Node::Kind::kLaneWise &&
               !operand->hasOneUse()) {
      // Written out at each use, a shared term could double the text each time.
      terms.push_back(Name(*operand));
    } else {
      terms.push_back(Term(step, input, infix != nullptr));
    }
  }
  if (infix == nullptr) {
    return absl::StrCat(OperationName(inst), "(", absl::StrJoin(terms, ", "),
                        ")");
  }
  return absl::StrCat(nested ? "(" : "", absl::StrJoin(terms, infix),
                      nested ? ")" : "");
}

std::string Describer::Expression(const Step& step) {
  if (step.kind == Step::Kind::kRelease) return "free the heap block";
  std::string result;
  if (step.result == kNone) {
    result = Name(*step.source);
  } else {
    const Matrix& matrix = plan_.matrices[step.result];
    result = Name(matrix) + AccessText(step.result_access, matrix.shape);
  }
  if (step.kind == Step::Kind::kImport) return absl::StrCat("import ", result);
  std::string value = Term(step, 0, false);
  if (step.kind == Step::Kind::kPack) return absl::StrCat("pack ", value);
  if (step.kind == Step::Kind::kExport) return absl::StrCat("export ", value);
  if (step.kind == Step::Kind::kStridedCopy) {
    value = absl::StrCat("strided(", value, ")");
  } else if (step.kind != Step::Kind::kCompute || step.insert() != nullptr) {
    value = absl::StrCat(OperationName(*step.source), "(", value, ")");
  }
  return absl::StrCat(result, " = ", value);
}

std::string Describer::Method(const Step& step) const {
  if (step.product) return ProductMethod(step);
  if (step.copy_elided) return "in place, with no copy";
  switch (step.kind) {
    case Step::Kind::kCompute:
      return absl::StrCat(step.looped ? "loop over " : "straight code, ",
                          ShapeText(step.blocking.block),
                          " block in registers of ", step.blocking.lanes,
                          " lanes");
    case Step::Kind::kShuffle:
      return step.looped ? "loop over a table of lanes" : "register shuffles";
    case Step::Kind::kStridedCopy:
      return absl::StrCat("copy in loops over ", step.outer_loops.size() + 2,
                          " axes, ", ShapeText(step.blocking.block), " block");
    case Step::Kind::kPack:
      return "once, ahead of a loop";
    case Step::Kind::kRelease:
      return "ahead of a call that may not return";
    case Step::Kind::kBitcast:
      return "memory copy";
    case Step::Kind::kExtract:
      return "one element";
    case Step::Kind::kReduce:
      return "vector reduction";
    case Step::Kind::kImport:
    case Step::Kind::kExport:
      return "as one vector";
  }
  llvm_unreachable("unknown step");
}

std::vector<MissedRemark> Describer::MissedRemarks(const Step& step) {
  std::vector<MissedRemark> found;
  if (step.product) AddProductMissedRemarks(plan_, *step.product, found);
  std::vector<std::string> names;
  for (const int node : step.overlapping) {
    const std::string name =
        absl::StrCat("`", PointerName(plan_.MatrixOf(step.nodes[node])), "`");
    if (!llvm::is_contained(names, name)) names.push_back(name);
  }
  if (step.overlap == Overlap::kChecked) {
    found.push_back(
        {"MayOverlap",
         absl::StrCat("the result may overlap ", absl::StrJoin(names, " or "),
                      ", so it is checked at run time; mark it "
                      "restrict")});
  } else if (step.overlap == Overlap::kAssumed) {
    found.push_back(
        {"Overlaps", absl::StrCat("the result is taken to overlap ",
                                  absl::StrJoin(names, " and "),
                                  ", so it is computed aside and copied")});
  }
  if (step.looped && step.IsCopy() &&
      llvm::isa<llvm::LoadInst, MatrixLoad>(step.source) &&
      !plan_.MatrixOf(step.nodes[0]).is_volatile) {
    found.push_back(
        {"Copied",
         absl::StrCat(
             "`", PointerName(plan_.MatrixOf(step.nodes[0])),
             "` is copied, as it may be written before its last use or "
             "is needed without its stride; mark it restrict, or load "
             "it later")});
  }
  if (step.kind == Step::Kind::kShuffle && step.looped) {
    found.push_back(
        {"ShuffleByTable",
         "the shuffle is not a slice, broadcast or concatenation, so "
         "it moves one element at a time"});
  }
  return found;
}

}  // namespace matlower
