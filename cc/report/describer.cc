#include "cc/report/describer.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/product_part.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

const char* Relation(llvm::CmpInst::Predicate predicate) {
  const llvm::StringRef name = llvm::CmpInst::getPredicateName(predicate);
  return llvm::StringSwitch<const char*>(name.take_back(2))
      .Case("eq", " == ")
      .Case("ne", " != ")
      .Case("lt", " < ")
      .Case("le", " <= ")
      .Case("gt", " > ")
      .Case("ge", " >= ")
      .Default(nullptr);
}

const char* Infix(const llvm::Instruction& inst) {
  if (const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&inst))
    return Relation(comparison->getPredicate());
  switch (inst.getOpcode()) {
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
  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&inst)) {
    if (comparison->getPredicate() == llvm::CmpInst::FCMP_UNO)
      return "isunordered";
    if (comparison->getPredicate() == llvm::CmpInst::FCMP_ORD)
      return "!isunordered";
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  if (call == nullptr) return inst.getOpcodeName();
  llvm::StringRef name = llvm::Intrinsic::getBaseName(call->getIntrinsicID());
  name.consume_front("llvm.");
  return name.str();
}

// A maximum or a minimum that is written with selects.
struct Extreme {
  const char* name;
  // It chooses between its last two operands.
  const llvm::SelectInst* choice;
};

std::optional<Extreme> MatchExtreme(const llvm::Instruction& inst) {
  namespace match = llvm::PatternMatch;
  const llvm::Value* inner = &inst;
  const llvm::Value* a = nullptr;
  const llvm::Value* b = nullptr;
  // NumPy's maximum has a second select, which lets a NaN through.
  match::match(
      &inst, match::m_Select(
                 match::m_SpecificFCmp(llvm::CmpInst::FCMP_UNE,
                                       match::m_Value(a), match::m_Deferred(a)),
                 match::m_Deferred(a), match::m_Value(inner)));
  const llvm::Value* tested = inner != &inst ? a : nullptr;
  llvm::CmpPredicate predicate;
  if (!match::match(
          inner, match::m_Select(match::m_Cmp(predicate, match::m_Value(a),
                                              match::m_Value(b)),
                                 match::m_Deferred(a), match::m_Deferred(b))) ||
      (tested != nullptr && tested != a)) {
    return std::nullopt;
  }
  const char* relation = Relation(predicate);
  if (relation == nullptr || llvm::CmpInst::isEquality(predicate))
    return std::nullopt;
  return Extreme{llvm::StringRef(relation).contains('>') ? "max" : "min",
                 llvm::cast<llvm::SelectInst>(inner)};
}

// The scalar in each lane of a splat, or null.
const llvm::Value* SplatScalar(const Matrix& matrix) {
  // A large splat is a view of one lane, which may have come from a constant.
  const auto* view = llvm::dyn_cast<llvm::CallInst>(matrix.value);
  const llvm::Value* scalar =
      view != nullptr && matrix.home == Home::kSplat
          ? llvm::findScalarElement(view->getArgOperand(0), 0)
          : llvm::getSplatValue(matrix.value);
  const auto* extract =
      llvm::dyn_cast_or_null<llvm::ExtractElementInst>(scalar);
  const llvm::Value* source =
      extract != nullptr ? llvm::getSplatValue(extract->getVectorOperand())
                         : nullptr;
  return source != nullptr ? source : scalar;
}

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

void AddProductMissedRemarks(const Plan& plan, const Product& product,
                             std::vector<MissedRemark>& found) {
  if (!product.meaning.call->getType()->isFPOrFPVectorTy()) return;
  const auto switch_for = [&](Freedom freedom) {
    return SwitchFor(*plan.function, freedom);
  };
  if (product.kernel.inner.instruction == MultiplyInstruction::kMultiplyAdd &&
      plan.target.fma && !product.meaning.flags.allowContract()) {
    found.push_back({"NoFma", absl::StrCat("no FMA without ",
                                           switch_for(Freedom::kContract))});
  }
  if (plan.target.isa == Isa::kSse2) {
    found.push_back(
        {"NarrowVectors",
         absl::StrCat("only SSE2 is used; ", switch_for(Freedom::kWideVectors),
                      " gives wider vectors")});
  }
  const llvm::CastInst* widening = FindWidening(product.meaning.call->lhs());
  if (plan.target.bf16_dot && !product.kernel.inner.IsDot() &&
      widening != nullptr &&
      widening->getSrcTy()->getScalarType()->isBFloatTy() &&
      !product.meaning.flags.approxFunc()) {
    found.push_back(
        {"NoBf16Dot",
         absl::StrCat("no BF16 dot products without ",
                      switch_for(Freedom::kFastMath),
                      ", as they reorder the sum and flush denormals")});
  }
}

// Python's front and the transposes stage name a value so.
bool NamesTranspose(llvm::StringRef name) {
  return name.ends_with_insensitive(".t");
}

// Whether `step` copies a product's operand ahead of a loop, and turns it.
bool IsTransposingCopy(const Plan& plan, const Step& step) {
  return step.kind == Step::Kind::kCompute && !step.product &&
         step.source != nullptr && AsProduct(step.source) != nullptr &&
         plan.matrices[step.result].value != step.source &&
         step.nodes[0].access.IsStrided();
}

// The parameter that `value` is a load of, if any.
const llvm::Value* LoadedParameter(const llvm::Value& value) {
  if (!llvm::isa<llvm::LoadInst, MatrixLoad>(value)) return nullptr;
  return llvm::dyn_cast<llvm::Argument>(
      llvm::cast<llvm::User>(value).getOperand(0));
}

}  // namespace

bool IsFence(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&value);
  return call != nullptr &&
         call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
}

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
      front_(FrontOf(*plan.function)),
      row_major_(row_major != HoldsTransposes(*plan.function)),
      slots_(plan.function->getParent(),
             /*ShouldInitializeAllMetadata=*/false) {
  slots_.incorporateFunction(*plan.function);
  // IR has no source to follow, so its steps are shown as they are computed.
  if (front_ == Front::kIr) return;
  for (const Step& step : plan.steps) {
    if (IsTransposingCopy(plan, step))
      transposed_copies_.insert(&plan.matrices[step.result]);
    if (step.product && ReadsBetterTransposed(step))
      transposed_steps_.insert(&step);
  }
}

bool Describer::ReadsBetterTransposed(const Step& step) {
  // The left side of an assignment is a variable, and not its transpose.
  if (step.shape().cols != 1) {
    return step.result_access.IsStrided() !=
           NamesTranspose(Name(plan_.matrices[step.result]));
  }
  const bool is_transposed = llvm::any_of(step.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::kProduct &&
           IsTransposedPart(*step.product->meaning.call, node.access);
  });
  // A vector is its own transpose, so a stage may have turned `A @ x` into
  // `x @ A.T`. If A's transpose has a value of its own, it probably did.
  const Node& matrix = step.Operand(Role::kLhs);
  const std::string name = Name(plan_.MatrixOf(matrix));
  return is_transposed ||
         (row_major_ && NamesTranspose(name) && matrix.access.IsInOrder()) ||
         (row_major_ && front_ == Front::kClang && matrix.access.IsStrided());
}

std::string Describer::Transposed(std::string name) const {
  if (!NamesTranspose(name))
    return name + (front_ == Front::kPython ? ".T" : ".t");
  name.resize(name.size() - 2);
  return name;
}

bool Describer::IsFlipped(const Step& step) const {
  return row_major_ != ComputesTranspose(step);
}

Shape Describer::Oriented(const Step& step, Shape shape) const {
  return IsFlipped(step) ? shape.Transposed() : shape;
}

std::string Describer::ShapeText(const Step& step, Shape shape) const {
  shape = Oriented(step, shape);
  return absl::StrCat(shape.rows, "x", shape.cols);
}

Shape Describer::ShapeOf(const Matrix& matrix) const {
  return row_major_ ? matrix.shape.Transposed() : matrix.shape;
}

const Node& Describer::SourceOperand(const Step& step, Role role) const {
  return step.Operand((role == Role::kLhs) != IsFlipped(step) ? Role::kLhs
                                                              : Role::kRhs);
}

// The matrix, and how `access` reads it.
std::string Describer::Place(const Step& step, const Matrix& matrix,
                             Access access, const char* subscript) {
  Shape extent = access.extent;
  if (ComputesTranspose(step)) access = access.Transposed();
  std::string name = Name(matrix);
  if (subscript != nullptr && name.starts_with('*')) name.erase(0, 1);
  const bool is_whole = extent.size() == matrix.shape.size();
  const bool is_in_order = is_whole && access.IsInOrder();
  bool is_transposed =
      is_whole && !is_in_order && access.Transposed().IsInOrder();
  if (!is_in_order && !is_transposed)
    name += access.Repeats() ? ".broadcast" : ".slice";
  if (is_transposed && (front_ == Front::kPython ||
                        (front_ != Front::kIr && NamesTranspose(name)))) {
    name = Transposed(name);
    is_transposed = false;
  }
  const char* mark = is_transposed ? "^T" : "";
  if (subscript != nullptr) return absl::StrCat(name, mark, subscript);
  if (HoldsTransposes(*plan_.function) && !step.product &&
      (extent.rows == 1 || extent.cols == 1)) {
    return absl::StrCat(name, "[", extent.size(), "]");
  }
  if (is_transposed) extent = extent.Transposed();
  return absl::StrCat(name, "[", ShapeText(step, extent), "]", mark);
}

std::string Describer::ProductMethod(const Step& step) const {
  const bool is_flipped = IsFlipped(step);
  const char* left = is_flipped ? "right operand" : "left operand";
  const char* right = is_flipped ? "left operand" : "right operand";
  const Product& product = *step.product;
  const Shape block = step.blocking.block;
  std::string text =
      absl::StrCat(IsaName(plan_.target.isa), " ",
                   InstructionName(product.kernel.inner.instruction),
                   " kernel, ", ShapeText(step, block), " block in ",
                   Counted(AccumulatorCount(step), "register"), " of ",
                   Counted(step.blocking.lanes, "lane"));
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
                    is_flipped ? " rows" : " columns", " to a register");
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
      "AMX tile kernel, 2x2 tiles of ", ShapeText(step, product.tiles()->tile),
      ", ", product.tiles()->depth * product.tiles()->group, " deep, ",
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
  } else if (std::string variable = VariableName(value); !variable.empty()) {
    out << variable;
  } else if (front_ == Front::kPython && LoadedParameter(value) != nullptr) {
    out << PointerName(*LoadedParameter(value));
  } else if (front_ != Front::kIr && HasOwnName(value)) {
    const std::string name = value.getName().str();
    out << (name.ends_with(".t") ? Transposed(name.substr(0, name.size() - 2))
                                 : name);
  } else if (front_ != Front::kIr && llvm::isa<MatrixTranspose>(value)) {
    out << Transposed(Name(*llvm::cast<llvm::User>(value).getOperand(0)));
  } else {
    value.printAsOperand(out, /*PrintType=*/false, slots_);
  }
  return text;
}

std::string Describer::PointerName(const llvm::Value& pointer) {
  if (std::string place = PlaceName(pointer); !place.empty()) return place;
  const llvm::Value* object = llvm::getUnderlyingObject(&pointer);
  if (llvm::isa<llvm::Instruction>(object) ? HasOwnName(*object)
                                           : object->hasName())
    return object->getName().str();
  // Release builds of clang drop the names of parameters.
  if (const auto* argument = llvm::dyn_cast<llvm::Argument>(object)) {
    return absl::StrCat("arg", argument->getArgNo() + 1);
  }
  return Name(*object);
}

std::string Describer::Name(const Matrix& matrix) {
  std::string name = ValueName(matrix);
  return transposed_copies_.contains(&matrix) ? Transposed(name) : name;
}

bool Describer::IsDereferenced(const llvm::Value& pointer,
                               llvm::StringRef name) const {
  if (front_ != Front::kClang) return front_ == Front::kIr;
  if (name.starts_with('%')) return true;
  // Loops index their arrays, and a member or a variable is the matrix itself.
  const llvm::Value* object = llvm::getUnderlyingObject(&pointer);
  const std::string variable = VariableName(*object);
  return !HasSmallFrame(*plan_.function) &&
         !llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(object) &&
         (name == variable || PlaceName(pointer).empty());
}

std::string Describer::ValueName(const Matrix& matrix) {
  if (matrix.value == nullptr) return "scratch";
  // A factorisation leaves its results in memory that the source never saw.
  const bool is_in_scratch = matrix.home == Home::kInPlace &&
                             llvm::isa<MatrixLoad>(matrix.value) &&
                             llvm::getUnderlyingObject(matrix.pointer)
                                 ->getName()
                                 .starts_with("linalg.");
  if (matrix.home == Home::kInPlace && !is_in_scratch) {
    const std::string name = PointerName(*matrix.pointer);
    return IsDereferenced(*matrix.pointer, name) ? "*" + name : name;
  }
  const llvm::Value* splat = SplatScalar(matrix);
  return absl::StrCat(Name(splat != nullptr ? *splat : *matrix.value),
                      matrix.is_phi_input ? ".in" : "");
}

std::string Describer::Operand(const Step& step, const Node& node,
                               const char* subscript) {
  const Matrix& matrix = plan_.MatrixOf(node);
  if (matrix.home == Home::kSplat) return Name(matrix);
  std::string text = Place(
      step, matrix, node.IsWhole() ? Access::Whole(matrix.shape) : node.access,
      subscript);
  if (node.widening == nullptr) return text;
  return absl::StrCat(node.widening->getOpcodeName(), "(", text, ")");
}

std::string Describer::Term(const Step& step, int index, bool nested,
                            const char* subscript) {
  const Node& node = step.nodes[index];
  if (node.kind == Node::Kind::kRead) return Operand(step, node, subscript);
  if (node.kind == Node::Kind::kProduct) {
    if (subscript != nullptr) return "sum";
    std::string product = absl::StrCat(
        Operand(step, SourceOperand(step, Role::kLhs), nullptr), " @ ",
        Operand(step, SourceOperand(step, Role::kRhs), nullptr));
    if (node.inputs.empty()) return product;
    return absl::StrCat(nested ? "(" : "",
                        Term(step, node.inputs[0], true, nullptr), " + ",
                        product, nested ? ")" : "");
  }
  if (IsFence(*node.value) && node.inputs[0] != kNone)
    return Term(step, node.inputs[0], nested, subscript);
  const auto& inst = *llvm::cast<llvm::Instruction>(node.value);
  if (std::optional<std::string> text = ExtremeTerm(step, node, subscript))
    return *text;
  const char* infix = Infix(inst);
  std::vector<std::string> terms;
  for (const auto [position, input] : llvm::enumerate(node.inputs)) {
    const llvm::Value* operand = inst.getOperand(position);
    if (!llvm::isa<llvm::Function, llvm::MetadataAsValue>(operand)) {
      terms.push_back(InputTerm(step, node, position, /*own_uses=*/1,
                                infix != nullptr, subscript));
    }
  }
  if (infix == nullptr) {
    return absl::StrCat(OperationName(inst), "(", absl::StrJoin(terms, ", "),
                        ")");
  }
  return absl::StrCat(nested ? "(" : "", absl::StrJoin(terms, infix),
                      nested ? ")" : "");
}

std::string Describer::InputTerm(const Step& step, const Node& node,
                                 size_t position, unsigned own_uses,
                                 bool nested, const char* subscript) {
  const llvm::Value* operand =
      llvm::cast<llvm::User>(node.value)->getOperand(position);
  const int input = node.inputs[position];
  if (input == kNone) return Name(*operand);
  if (step.nodes[input].kind != Node::Kind::kLaneWise ||
      !operand->hasNUsesOrMore(own_uses + 1)) {
    return Term(step, input, nested, subscript);
  }
  // Written out at each use, a shared term could double the text each time.
  shared_terms_.insert({operand, input});
  return Name(*operand);
}

std::optional<std::string> Describer::ExtremeTerm(const Step& step,
                                                  const Node& node,
                                                  const char* subscript) {
  const std::optional<Extreme> extreme =
      MatchExtreme(*llvm::cast<llvm::Instruction>(node.value));
  if (!extreme) return std::nullopt;
  const bool tests_nan = extreme->choice != node.value;
  if (tests_nan && node.inputs[2] == kNone) return std::nullopt;
  const Node& choice = tests_nan ? step.nodes[node.inputs[2]] : node;
  if (choice.kind != Node::Kind::kLaneWise) return std::nullopt;
  // The comparison and the select each use both. The test uses one thrice more.
  const std::string first = InputTerm(step, choice, 2, 2, false, subscript);
  const std::string second =
      InputTerm(step, choice, 1, tests_nan ? 5 : 2, false, subscript);
  return absl::StrCat(extreme->name, "(", first, ", ", second, ")");
}

std::string Describer::Value(const Step& step, const char* subscript) {
  shared_terms_.clear();
  std::string text = Term(step, 0, false, subscript);
  for (size_t next = 0; next < shared_terms_.size(); ++next) {
    const auto [value, node] = shared_terms_.begin()[next];
    absl::StrAppend(&text, next == 0 ? ", where " : ", ", Name(*value), " = ",
                    Term(step, node, false, subscript));
  }
  return text;
}

std::string Describer::Expression(const Step& step) {
  if (step.kind == Step::Kind::kRelease) return "free the heap block";
  std::string result;
  if (step.result == kNone) {
    result = Name(*step.source);
  } else {
    result =
        Place(step, plan_.matrices[step.result], step.result_access, nullptr);
  }
  if (step.kind == Step::Kind::kImport) return absl::StrCat("import ", result);
  std::string value = Value(step, nullptr);
  if (value == result && front_ != Front::kIr)
    return absl::StrCat("copy ", value);
  if (step.kind == Step::Kind::kPack) return absl::StrCat("pack ", value);
  if (step.kind == Step::Kind::kExport) return absl::StrCat("export ", value);
  if (step.kind == Step::Kind::kStridedCopy) {
    value = absl::StrCat("strided(", value, ")");
  } else if (step.kind != Step::Kind::kCompute || step.insert() != nullptr) {
    value = absl::StrCat(OperationName(*step.source), "(", value, ")");
  }
  return absl::StrCat(result, " = ", value);
}

BlockFormula Describer::Formula(const Step& step) {
  BlockFormula formula{.result = Place(step, plan_.matrices[step.result],
                                       step.result_access, "[i, j]"),
                       .value = Value(step, "[i, j]")};
  if (step.product) {
    formula.lhs = Operand(step, SourceOperand(step, Role::kLhs), "[i, k]");
    formula.rhs = Operand(step, SourceOperand(step, Role::kRhs), "[k, j]");
  }
  for (const Node& node : step.nodes) {
    if (node.kind == Node::Kind::kProduct && !node.inputs.empty())
      formula.start = Term(step, node.inputs[0], false, "[i, j]");
  }
  return formula;
}

std::string Describer::Method(const Step& step) const {
  if (step.product) return ProductMethod(step);
  if (step.copy_elided) return "in place, with no copy";
  switch (step.kind) {
    case Step::Kind::kCompute:
      return absl::StrCat(step.looped ? "loop over " : "straight code, ",
                          ShapeText(step, step.blocking.block),
                          " block in registers of ",
                          Counted(step.blocking.lanes, "lane"));
    case Step::Kind::kShuffle:
      return step.looped ? "loop over a table of lanes" : "register shuffles";
    case Step::Kind::kStridedCopy:
      return absl::StrCat("copy in loops over ", step.outer_loops.size() + 2,
                          " axes, ", ShapeText(step, step.blocking.block),
                          " block");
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
  const char* no_alias = SwitchFor(*plan_.function, Freedom::kNoAlias);
  std::vector<std::string> names;
  for (const int node : step.overlapping) {
    const std::string name = absl::StrCat(
        "`", PointerName(*plan_.MatrixOf(step.nodes[node]).pointer), "`");
    if (!llvm::is_contained(names, name)) names.push_back(name);
  }
  if (step.overlap == Overlap::kChecked) {
    found.push_back(
        {"MayOverlap",
         absl::StrCat("the result may overlap ", absl::StrJoin(names, " or "),
                      ", so it is checked at run time; mark it ", no_alias)});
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
             "`", PointerName(*plan_.MatrixOf(step.nodes[0]).pointer),
             "` is copied, as it may be written before its last use or "
             "is needed without its stride; mark it ",
             no_alias, ", or load it later")});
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
