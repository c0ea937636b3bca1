#include "cc/ir/test_util.h"

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/SourceMgr.h"

namespace matlower {
namespace {

using llvm::Constant;
using Constants = std::vector<Constant*>;

template <typename Printable>
std::string ToString(const Printable& printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return text;
}

// Pointers are constants too: each object has a range of addresses of its own.
class Interpreter {
 public:
  explicit Interpreter(llvm::Module& module)
      : layout_(module.getDataLayout()), context_(module.getContext()) {}

  std::vector<std::string> Run(llvm::Function& function) && {
    Constants arguments;
    for (size_t i = 0; i < function.arg_size(); ++i) {
      arguments.push_back(NewObject());
    }
    end_of_arguments_ = next_object_;
    Constant* result = Call(function, arguments);
    Observe(result == nullptr ? Constants() : Constants{result});
    return std::move(trace_);
  }

 private:
  using Locals = llvm::DenseMap<const llvm::Value*, Constant*>;
  static constexpr uint64_t kObjectBytes = 1 << 20;

  Constant* PointerTo(uint64_t address) const {
    return llvm::ConstantExpr::getIntToPtr(
        llvm::ConstantInt::get(llvm::Type::getInt64Ty(context_), address),
        llvm::PointerType::get(context_, 0));
  }
  static uint64_t AddressOf(const Constant* pointer) {
    return llvm::cast<llvm::ConstantInt>(pointer->getOperand(0))
        ->getZExtValue();
  }
  Constant* NewObject() {
    return PointerTo(std::exchange(next_object_, next_object_ + kObjectBytes));
  }

  static Constant* InitialValue(uint64_t address, llvm::Type* type) {
    const uint64_t number = (address * 0x9E3779B97F4A7C15) >> 58;
    return type->isIntegerTy()
               ? llvm::ConstantInt::get(type, number)
               : llvm::ConstantFP::get(type, static_cast<double>(number) / 7);
  }

  Constant* Load(uint64_t address, llvm::Type* type) const {
    Constants lanes;
    do {
      lanes.push_back(memory_.contains(address)
                          ? memory_.at(address)
                          : InitialValue(address, type->getScalarType()));
      address += type->getScalarSizeInBits() / 8;
    } while (std::ssize(lanes) < LaneCount(type));
    return type->isVectorTy() ? llvm::ConstantVector::get(lanes) : lanes[0];
  }

  void Store(uint64_t address, Constant* value) {
    llvm::Type* type = value->getType();
    if (!type->isVectorTy()) memory_[address] = value;
    for (int lane = 0; lane < LaneCount(type); ++lane) {
      memory_[address + (lane * type->getScalarSizeInBits() / 8)] =
          value->getAggregateElement(lane);
    }
  }

  void Observe(const Constants& values) {
    for (const Constant* value : values) trace_.push_back(ToString(*value));
    for (const auto& [address, value] : memory_) {
      if (address < end_of_arguments_ &&
          value != InitialValue(address, value->getType())) {
        trace_.push_back(std::to_string(address) + ": " + ToString(*value));
      }
    }
  }

  Constant* Multiply(const MatrixMultiply& product, const Constant* lhs,
                     const Constant* rhs) const {
    using Op = llvm::Instruction;
    llvm::Type* element = product.getType()->getScalarType();
    const bool is_integer = element->isIntegerTy();
    const Shape shape = product.shape();
    Constants lanes(shape.size(), Constant::getNullValue(element));
    for (int64_t lane = 0; lane < shape.size(); ++lane) {
      for (int64_t k = 0; k < product.depth(); ++k) {
        Constant* term = llvm::ConstantFoldBinaryOpOperands(
            is_integer ? Op::Mul : Op::FMul,
            lhs->getAggregateElement((k * shape.rows) + (lane % shape.rows)),
            rhs->getAggregateElement((lane / shape.rows * product.depth()) + k),
            layout_);
        lanes[lane] = llvm::ConstantFoldBinaryOpOperands(
            is_integer ? Op::Add : Op::FAdd, lanes[lane], term, layout_);
      }
    }
    return llvm::ConstantVector::get(lanes);
  }

  static Constant* Transpose(const Constant* input, Shape shape) {
    Constants lanes;
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t col = 0; col < shape.cols; ++col) {
        lanes.push_back(input->getAggregateElement((col * shape.rows) + row));
      }
    }
    return llvm::ConstantVector::get(lanes);
  }

  Constant* Evaluate(llvm::Instruction& inst, Constants operands) {
    if (llvm::isa<llvm::AllocaInst>(inst)) return NewObject();
    if (llvm::isa<llvm::LoadInst>(inst)) {
      return Load(AddressOf(operands[0]), inst.getType());
    }
    if (llvm::isa<llvm::StoreInst>(inst)) {
      Store(AddressOf(operands[1]), operands[0]);
      return nullptr;
    }
    if (auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(&inst)) {
      const std::vector<llvm::Value*> indices(operands.begin() + 1,
                                              operands.end());
      return PointerTo(
          AddressOf(operands[0]) +
          layout_.getIndexedOffsetInType(gep->getSourceElementType(), indices));
    }
    if (auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
      return Multiply(*product, operands[0], operands[1]);
    }
    if (auto* transpose = llvm::dyn_cast<MatrixTranspose>(&inst)) {
      return Transpose(operands[0], transpose->input_shape());
    }
    if (llvm::isa<llvm::AssumeInst>(inst)) {
      if (!operands[0]->isOneValue()) trace_.emplace_back("false assumption");
      return nullptr;
    }
    auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
    if (call != nullptr && !llvm::isa<llvm::IntrinsicInst>(call)) {
      operands.resize(call->arg_size());
      return Call(*call->getCalledFunction(), operands);
    }
    if (call != nullptr &&
        call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence) {
      return operands[0];
    }
    Constant* result = llvm::ConstantFoldInstOperands(&inst, operands, layout_);
    if (result == nullptr) {
      llvm::reportFatalInternalError(llvm::Twine("cannot run ") +
                                     ToString(inst));
    }
    return result;
  }

  Constant* Call(llvm::Function& function, const Constants& arguments) {
    if (function.isDeclaration()) {
      Observe(arguments);
      return nullptr;
    }
    Locals locals;
    for (const llvm::Argument& argument : function.args()) {
      locals[&argument] = arguments[argument.getArgNo()];
    }
    const auto get = [&](llvm::Value* value) {
      return locals.lookup_or(value, llvm::dyn_cast<Constant>(value));
    };
    for (llvm::BasicBlock* block = &function.front();;) {
      llvm::Instruction* last = block->getTerminator();
      for (llvm::Instruction& inst : *block) {
        if (llvm::isa<llvm::PHINode, llvm::BranchInst, llvm::ReturnInst>(
                inst)) {
          continue;
        }
        Constants operands;
        for (llvm::Value* operand : inst.operand_values()) {
          operands.push_back(get(operand));
        }
        locals[&inst] = Evaluate(inst, operands);
      }
      if (llvm::isa<llvm::ReturnInst>(last)) {
        return last->getNumOperands() == 0 ? nullptr : get(last->getOperand(0));
      }
      auto* branch = llvm::dyn_cast<llvm::BranchInst>(last);
      const bool goes_second = branch != nullptr && branch->isConditional() &&
                               get(branch->getCondition())->isNullValue();
      llvm::BasicBlock* next = last->getSuccessor(goes_second ? 1 : 0);
      Locals inputs;
      for (const llvm::PHINode& phi : next->phis()) {
        inputs[&phi] = get(phi.getIncomingValueForBlock(block));
      }
      for (const auto& [phi, value] : inputs) locals[phi] = value;
      block = next;
    }
  }

  const llvm::DataLayout& layout_;
  llvm::LLVMContext& context_;
  uint64_t next_object_ = kObjectBytes;
  uint64_t end_of_arguments_ = 0;
  std::map<uint64_t, Constant*> memory_;
  std::vector<std::string> trace_;
};

}  // namespace

std::string Sized(int n, llvm::StringRef text) {
  return absl::StrReplaceAll(text.str(),
                             {{"M", "<" + std::to_string(n * n) + " x float>"},
                              {"N", "i32 " + std::to_string(n)}});
}

TestModule::TestModule(llvm::StringRef text) {
  llvm::SMDiagnostic error;
  module_ = llvm::parseAssemblyString(text, error, context_);
  const std::string faults =
      module_ == nullptr
          ? (error.getMessage() + " in: " + error.getLineContents()).str()
          : Faults();
  if (!faults.empty()) llvm::reportFatalUsageError(text + "\n" + faults);
}

llvm::Value* TestModule::operator[](llvm::StringRef name) {
  return f().getValueSymbolTable()->lookup(name);
}

std::string TestModule::Text() const { return ToString(*module_); }

std::string TestModule::Faults() const {
  std::string faults;
  llvm::raw_string_ostream out(faults);
  llvm::verifyModule(*module_, &out);
  return faults;
}

std::vector<std::string> TestModule::Run() {
  return Interpreter(*module_).Run(f());
}

}  // namespace matlower
