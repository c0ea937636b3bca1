#include "cc/linalg/header_calls.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cc/ir/linalg_ops.h"
#include "cc/linalg/include/matlower/linalg_call.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MatrixBuilder.h"

namespace matlower {
namespace {

constexpr unsigned kFixedArguments = 4;
constexpr unsigned kArgumentsPerMatrix = 5;

struct Argument {
  // Null for a result that is not wanted.
  llvm::Value* pointer = nullptr;
  Shape shape;
  // Null if there are no gaps.
  llvm::Value* stride = nullptr;
  bool by_rows = false;

  Shape stored() const { return by_rows ? shape.Transposed() : shape; }
};

bool IsHeaderCall(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  return call != nullptr &&
         call->getCalledOperand()->getName() == "matlower_linalg_call";
}

std::optional<int64_t> ConstantAt(const llvm::CallInst& call, unsigned index) {
  const auto* constant =
      llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(index));
  return constant == nullptr ? std::nullopt
                             : constant->getValue().trySExtValue();
}

std::optional<Argument> ReadArgument(const llvm::CallInst& call, unsigned first,
                                     bool row_major) {
  llvm::Value* pointer = call.getArgOperand(first);
  const std::optional<int64_t> rows = ConstantAt(call, first + 1);
  const std::optional<int64_t> cols = ConstantAt(call, first + 2);
  llvm::Value* stride = call.getArgOperand(first + 3);
  const std::optional<int64_t> layout = ConstantAt(call, first + 4);
  if (!pointer->getType()->isPointerTy() || !rows || !cols || !layout ||
      !stride->getType()->isIntegerTy())
    return std::nullopt;
  Argument argument{
      .pointer =
          llvm::isa<llvm::ConstantPointerNull>(pointer) ? nullptr : pointer,
      .shape = {*rows, *cols},
      .by_rows =
          layout == ML_AS_MATRIX_TYPES ? row_major : layout == ML_BY_ROWS};
  const std::optional<int64_t> known = ConstantAt(call, first + 3);
  if (known != 0 && known != argument.stored().rows &&
      argument.stored().cols > 1) {
    if (known && *known < argument.stored().rows) return std::nullopt;
    argument.stride = stride;
  }
  return argument;
}

class Raiser {
 public:
  explicit Raiser(llvm::CallInst& call)
      : call_(call), builder_(&call), matrices_(builder_) {
    builder_.setIsFPConstrained(
        call.getFunction()->hasFnAttribute(llvm::Attribute::StrictFP));
  }

  absl::Status Run(bool row_major) {
    if (absl::Status status = ReadCall(row_major); !status.ok()) return status;
    const auto operands = op_.Operands();
    llvm::SmallVector<llvm::Value*> values;
    for (const auto [port, argument] : llvm::zip_first(operands, arguments_))
      values.push_back(Load(port, argument));
    llvm::Value* results =
        builder_.CreateCall(op_.Declare(*call_.getModule()), values);
    unsigned field = 0;
    for (const LinalgPort& port : op_.Results()) {
      const Argument& argument = arguments_[operands.size() + field];
      if (argument.pointer != nullptr)
        Store(builder_.CreateExtractValue(results, field), port, argument);
      ++field;
    }
    call_.replaceAllUsesWith(builder_.CreateExtractValue(results, field));
    call_.eraseFromParent();
    return absl::OkStatus();
  }

 private:
  absl::Status ReadCall(bool row_major) {
    absl::Status malformed = absl::InvalidArgumentError(
        "a call of matlower_linalg_call is malformed; its options and shapes "
        "must be constants, and matlower/linalg.h must be this plugin's own");
    llvm::StringRef name;
    if (call_.arg_size() <= kFixedArguments ||
        !call_.getType()->isIntegerTy(32) ||
        (call_.arg_size() - kFixedArguments) % kArgumentsPerMatrix != 0 ||
        !llvm::getConstantStringInfo(call_.getArgOperand(1), name))
      return malformed;
    const std::optional<LinalgKind> kind = FindLinalgKind(name);
    const std::optional<int64_t> options = ConstantAt(call_, 2);
    const std::optional<int64_t> bytes = ConstantAt(call_, 3);
    if (!kind || !options || (bytes != 4 && bytes != 8)) return malformed;
    for (unsigned first = kFixedArguments; first < call_.arg_size();
         first += kArgumentsPerMatrix) {
      const std::optional<Argument> argument =
          ReadArgument(call_, first, row_major);
      if (!argument) return malformed;
      arguments_.push_back(*argument);
    }
    Shape& first = arguments_[0].shape;
    if (first.rows == 0 &&
        (*kind == LinalgKind::kLu || *kind == LinalgKind::kQr ||
         *kind == LinalgKind::kSvd)) {
      return absl::InvalidArgumentError(absl::StrCat(
          name.str(),
          " takes any number of rows, and a pointer doesn't say how many; pass "
          "an array, as in *(double (*)[ROWS][COLS])a"));
    }
    if (first.rows == 0) first.rows = first.cols;
    op_ = {.kind = *kind,
           .is_double = bytes == 8,
           .shape = first,
           .upper = (*options & ML_UPPER) != 0,
           .transposed = (*options & ML_TRANSPOSED) != 0,
           .unit = (*options & ML_UNIT) != 0,
           .exact = (*options & ML_EXACT) != 0,
           .row_major = arguments_[0].by_rows};
    const size_t operands = op_.Operands().size();
    if (arguments_.size() != operands + op_.Results().size() ||
        !llvm::all_of(llvm::ArrayRef(arguments_).take_front(operands),
                      std::mem_fn(&Argument::pointer)))
      return malformed;
    if (operands > 1) op_.right_sides = arguments_[operands - 1].shape.cols;
    // The results' shapes choose between the thin and the full factors.
    if ((*kind == LinalgKind::kQr || *kind == LinalgKind::kSvd) &&
        !CheckShapes().ok()) {
      op_.full = true;
      op_.full = CheckShapes().ok();
    }
    for (auto [port, argument] : llvm::zip_equal(Ports(), arguments_)) {
      if (argument.shape.rows == 0) argument.shape.rows = port.shape.rows;
    }
    return CheckShapes();
  }

  llvm::SmallVector<LinalgPort> Ports() const {
    llvm::SmallVector<LinalgPort> ports(op_.Operands());
    ports.append(op_.Results());
    return ports;
  }

  absl::Status CheckShapes() const {
    if (absl::Status status = op_.Check(); !status.ok()) return status;
    for (const auto [port, argument] : llvm::zip_equal(Ports(), arguments_)) {
      const auto [rows, cols] = argument.shape;
      if (argument.pointer == nullptr ||
          (cols == port.shape.cols && (rows == 0 || rows == port.shape.rows)))
        continue;
      return absl::InvalidArgumentError(absl::StrCat(
          op_.Describe(), " needs its ", port.name.str(), " to be ",
          port.shape.rows, "x", port.shape.cols, ", not ", rows, "x", cols));
    }
    return absl::OkStatus();
  }

  // `value` lies as `from` says, and the result the other way if need be.
  llvm::Value* Turn(llvm::Value* value, const Argument& argument, Shape from) {
    if (argument.by_rows == op_.row_major || from.IsVector()) return value;
    return matrices_.CreateMatrixTranspose(value, from.rows, from.cols);
  }

  llvm::Align AlignOf(llvm::Type* type) const {
    return call_.getDataLayout().getABITypeAlign(type->getScalarType());
  }

  // LLVM sees through plain loads and stores, so those are used where they can
  // be.
  llvm::Value* Load(const LinalgPort& port, const Argument& argument) {
    llvm::Type* type = op_.TypeOf(port, call_.getContext());
    const Shape stored = argument.stored();
    llvm::Value* value = nullptr;
    if (argument.stride == nullptr) {
      value = builder_.CreateAlignedLoad(type, argument.pointer, AlignOf(type));
    } else {
      value = matrices_.CreateColumnMajorLoad(
          type->getScalarType(), argument.pointer, AlignOf(type),
          argument.stride,
          /*IsVolatile=*/false, stored.rows, stored.cols);
    }
    return Turn(value, argument, stored);
  }

  void Store(llvm::Value* value, const LinalgPort& port,
             const Argument& argument) {
    value = Turn(value, argument, op_.StoredShape(port));
    const Shape stored = argument.stored();
    if (argument.stride == nullptr) {
      builder_.CreateAlignedStore(value, argument.pointer,
                                  AlignOf(value->getType()));
    } else {
      matrices_.CreateColumnMajorStore(
          value, argument.pointer, AlignOf(value->getType()), argument.stride,
          /*IsVolatile=*/false, stored.rows, stored.cols);
    }
  }

  llvm::CallInst& call_;
  llvm::IRBuilder<> builder_;
  llvm::MatrixBuilder matrices_;
  LinalgOp op_;
  llvm::SmallVector<Argument> arguments_;
};

}  // namespace

bool HasHeaderCall(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), IsHeaderCall);
}

absl::StatusOr<bool> RaiseHeaderCalls(llvm::Function& function,
                                      bool row_major) {
  bool changed = false;
  for (llvm::Instruction& inst :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!IsHeaderCall(inst)) continue;
    auto& call = llvm::cast<llvm::CallInst>(inst);
    llvm::StringRef place = "a call";
    if (call.arg_size() != 0)
      llvm::getConstantStringInfo(call.getArgOperand(0), place);
    const absl::Status status = Raiser(call).Run(row_major);
    if (!status.ok())
      return absl::Status(status.code(),
                          absl::StrCat(place.str(), ": ", status.message()));
    changed = true;
  }
  return changed;
}

}  // namespace matlower
