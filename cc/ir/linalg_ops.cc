#include "cc/ir/linalg_ops.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

constexpr llvm::StringLiteral kPrefix = "matlower.";

struct KindInfo {
  llvm::StringLiteral name;
  // Separated by spaces.
  llvm::StringLiteral options;
  bool has_right_sides = false;
  bool is_square = true;
};

// In the order of LinalgKind.
constexpr KindInfo kKinds[] = {
    {.name = "cholesky", .options = "upper"},
    {.name = "cholesky_solve", .options = "upper", .has_right_sides = true},
    {.name = "lu", .options = "", .is_square = false},
    {.name = "lu_solve", .options = "transposed", .has_right_sides = true},
    {.name = "solve", .options = "exact", .has_right_sides = true},
    {.name = "inverse", .options = "exact"},
    {.name = "determinant", .options = "exact"},
    {.name = "triangular_solve",
     .options = "upper transposed unit",
     .has_right_sides = true},
    {.name = "qr", .options = "full", .is_square = false},
    {.name = "eigh", .options = "upper"},
    {.name = "svd", .options = "full", .is_square = false},
    {.name = "expm", .options = ""},
};

struct OptionInfo {
  llvm::StringLiteral name;
  bool LinalgOp::* field;
};

constexpr OptionInfo kOptions[] = {
    {"upper", &LinalgOp::upper}, {"transposed", &LinalgOp::transposed},
    {"unit", &LinalgOp::unit},   {"full", &LinalgOp::full},
    {"exact", &LinalgOp::exact}, {"row_major", &LinalgOp::row_major},
};

const KindInfo& InfoOf(LinalgKind kind) {
  return kKinds[static_cast<int>(kind)];
}

// Takes "matlower.OPERATION." off the front of `name`.
std::optional<LinalgKind> ConsumeKind(llvm::StringRef& name) {
  if (!name.consume_front(kPrefix)) return std::nullopt;
  const auto [word, rest] = name.split('.');
  name = rest;
  return FindLinalgKind(word);
}

bool ParseDimensions(llvm::StringRef text, LinalgOp& op) {
  return !text.consumeInteger(10, op.shape.rows) && text.consume_front("x") &&
         !text.consumeInteger(10, op.shape.cols) &&
         (!InfoOf(op.kind).has_right_sides ||
          (text.consume_front("x") &&
           !text.consumeInteger(10, op.right_sides))) &&
         text.empty();
}

std::vector<std::string> ChosenOptions(const LinalgOp& op) {
  std::vector<std::string> names;
  for (const OptionInfo& option : kOptions) {
    if (op.*option.field) names.push_back(option.name.str());
  }
  return names;
}

std::string ShapeText(Shape shape) {
  return absl::StrCat(shape.rows, "x", shape.cols);
}

}  // namespace

std::optional<LinalgKind> FindLinalgKind(llvm::StringRef name) {
  for (const auto [index, info] : llvm::enumerate(kKinds)) {
    if (info.name == name) return static_cast<LinalgKind>(index);
  }
  return std::nullopt;
}

absl::StatusOr<LinalgOp> LinalgOp::Parse(llvm::StringRef name) {
  const auto refuse = [whole = name](const std::string& reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("@", whole.str(), " ", reason));
  };
  const std::optional<LinalgKind> kind = ConsumeKind(name);
  if (!kind) return refuse("names no operation");
  LinalgOp op{.kind = *kind};
  llvm::SmallVector<llvm::StringRef> words;
  name.split(words, '.');
  if (words[0] != "f32" && words[0] != "f64")
    return refuse("must have f32 or f64 after the operation");
  op.is_double = words[0] == "f64";
  if (words.size() < 2 || !ParseDimensions(words[1], op)) {
    return refuse(absl::StrCat(
        "must have dimensions such as ",
        InfoOf(op.kind).has_right_sides ? "6x6x1" : "6x6", " after the type"));
  }
  for (const llvm::StringRef word : llvm::drop_begin(words, 2)) {
    const OptionInfo* option = llvm::find_if(
        kOptions, [&](const OptionInfo& known) { return known.name == word; });
    if (option == std::end(kOptions))
      return refuse(absl::StrCat("has the unknown option '", word.str(), "'"));
    op.*option->field = true;
  }
  if (absl::Status status = op.Check(); !status.ok()) return status;
  return op;
}

absl::Status LinalgOp::Check() const {
  const KindInfo& info = InfoOf(kind);
  const auto refuse = [&](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(info.name.str(), parts...));
  };
  for (const std::string& option : ChosenOptions(*this)) {
    if (option != "row_major" &&
        !llvm::is_contained(llvm::split(info.options, ' '), option))
      return refuse(" does not take the option '", option, "'");
  }
  if (info.is_square && shape.rows != shape.cols)
    return refuse(" needs a square matrix, not one of ", ShapeText(shape));
  for (const LinalgPort& port :
       llvm::concat<const LinalgPort>(Operands(), Results())) {
    const auto [rows, cols] = port.shape;
    if (rows < 1 || cols < 1 || rows > kMaxMatrixElements / cols) {
      return refuse("'s ", port.name.str(), " would be ", ShapeText(port.shape),
                    ", but a matrix has 1 to ", kMaxMatrixElements,
                    " elements");
    }
  }
  return absl::OkStatus();
}

llvm::StringRef LinalgOp::KindName() const { return InfoOf(kind).name; }

std::string LinalgOp::Name() const {
  std::string name =
      absl::StrCat(kPrefix.str(), KindName().str(),
                   is_double ? ".f64." : ".f32.", ShapeText(shape));
  if (right_sides != 0) absl::StrAppend(&name, "x", right_sides);
  for (const std::string& option : ChosenOptions(*this))
    absl::StrAppend(&name, ".", option);
  return name;
}

std::string LinalgOp::Describe() const {
  std::string text = absl::StrCat(KindName().str(), " of ", ShapeText(shape));
  if (right_sides != 0) {
    absl::StrAppend(&text, " for ", right_sides, " right-hand side",
                    right_sides == 1 ? "" : "s");
  }
  std::vector<std::string> options = ChosenOptions(*this);
  std::erase(options, "row_major");
  if (!options.empty())
    absl::StrAppend(&text, " (", absl::StrJoin(options, ", "), ")");
  return text;
}

llvm::SmallVector<LinalgPort, 3> LinalgOp::Operands() const {
  llvm::SmallVector<LinalgPort, 3> ports{{"A", shape}};
  if (kind == LinalgKind::kCholeskySolve) ports[0].name = "F";
  if (kind == LinalgKind::kLuSolve) {
    ports[0].name = "LU";
    ports.push_back({"pivots", {shape.rows, 1}, LinalgPort::Type::kPivots});
  }
  if (InfoOf(kind).has_right_sides)
    ports.push_back({"B", {shape.rows, right_sides}});
  return ports;
}

llvm::SmallVector<LinalgPort, 4> LinalgOp::Results() const {
  const auto [m, n] = shape;
  const int64_t p = std::min(m, n);
  constexpr LinalgPort::Type kScalar = LinalgPort::Type::kScalar;
  switch (kind) {
    case LinalgKind::kCholesky:
      return {{"F", shape}, {"unit F", shape}, {"d", {n, 1}}};
    case LinalgKind::kLu:
      return {{"LU", shape}, {"pivots", {p, 1}, LinalgPort::Type::kPivots}};
    case LinalgKind::kCholeskySolve:
    case LinalgKind::kLuSolve:
    case LinalgKind::kSolve:
    case LinalgKind::kTriangularSolve:
      return {{"X", {n, right_sides}}};
    case LinalgKind::kInverse:
      return {{"X", shape}};
    case LinalgKind::kDeterminant:
      return {{"det", {1, 1}, kScalar},
              {"fraction", {1, 1}, kScalar},
              {"exponent", {1, 1}, kScalar}};
    case LinalgKind::kQr:
      return {{"Q", {m, full ? m : p}},
              {"R", {full ? m : p, n}},
              {"packed", shape},
              {"tau", {p, 1}}};
    case LinalgKind::kEigh:
      return {{"w", {n, 1}}, {"V", shape}};
    case LinalgKind::kSvd:
      return {
          {"U", {m, full ? m : p}}, {"s", {p, 1}}, {"Vt", {full ? n : p, n}}};
    case LinalgKind::kExpm:
      return {{"E", shape}};
  }
  llvm_unreachable("unknown operation");
}

llvm::Type* LinalgOp::ElementType(llvm::LLVMContext& context) const {
  return is_double ? llvm::Type::getDoubleTy(context)
                   : llvm::Type::getFloatTy(context);
}

llvm::Type* LinalgOp::TypeOf(const LinalgPort& port,
                             llvm::LLVMContext& context) const {
  if (port.type == LinalgPort::Type::kScalar) return ElementType(context);
  return llvm::FixedVectorType::get(port.type == LinalgPort::Type::kPivots
                                        ? llvm::Type::getInt32Ty(context)
                                        : ElementType(context),
                                    port.shape.size());
}

llvm::FunctionType* LinalgOp::Signature(llvm::LLVMContext& context) const {
  llvm::SmallVector<llvm::Type*> operands;
  for (const LinalgPort& port : Operands())
    operands.push_back(TypeOf(port, context));
  llvm::SmallVector<llvm::Type*> results;
  for (const LinalgPort& port : Results())
    results.push_back(TypeOf(port, context));
  results.push_back(llvm::Type::getInt32Ty(context));
  return llvm::FunctionType::get(llvm::StructType::get(context, results),
                                 operands, /*isVarArg=*/false);
}

llvm::FunctionCallee LinalgOp::Declare(llvm::Module& module) const {
  llvm::FunctionCallee callee =
      module.getOrInsertFunction(Name(), Signature(module.getContext()));
  if (auto* function = llvm::dyn_cast<llvm::Function>(callee.getCallee())) {
    function->setDoesNotThrow();
    function->setWillReturn();
    function->setDoesNotAccessMemory();
  }
  return callee;
}

bool LinalgCall::classof(const llvm::Value* value) {
  return NamesLinalgOp(value) &&
         CheckLinalgCall(*llvm::cast<llvm::CallBase>(value)).ok();
}

LinalgOp LinalgCall::op() const {
  return *LinalgOp::Parse(getCalledOperand()->getName());
}

bool NamesLinalgOp(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  if (call == nullptr) return false;
  const auto* callee = llvm::dyn_cast<llvm::Function>(call->getCalledOperand());
  return callee != nullptr && IsLinalgOp(*callee);
}

bool IsLinalgOp(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  return function.isDeclaration() && ConsumeKind(name).has_value();
}

bool HasLinalgOp(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function),
      [](const llvm::Instruction& inst) { return NamesLinalgOp(&inst); });
}

absl::Status CheckLinalgCall(const llvm::CallBase& call) {
  const llvm::StringRef name = call.getCalledOperand()->getName();
  const absl::StatusOr<LinalgOp> op = LinalgOp::Parse(name);
  if (!op.ok()) return op.status();
  if (!llvm::isa<llvm::CallInst>(call)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "@", name.str(), " never unwinds, so it needs a plain call"));
  }
  const llvm::FunctionType* signature = op->Signature(call.getContext());
  if (call.getFunctionType() == signature) return absl::OkStatus();
  std::string message;
  llvm::raw_string_ostream(message)
      << "@" << name << " must have the type " << *signature << ", not "
      << *call.getFunctionType();
  return absl::InvalidArgumentError(message);
}

}  // namespace matlower
