#include "cc/canonicalize/forward.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cc/canonicalize/lane_bits.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/front.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/remarks.h"
#include "cc/ir/small_frame.h"
#include "cc/ir/strided_ops.h"
#include "cc/memory/readers.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

constexpr Remarks kRemarks("matlower-forward");

// A larger array stays, so that no slot in its place has to go on the heap.
constexpr int64_t kMaxArrayBytes = 64 << 10;
constexpr size_t kMaxNodes = 32;

bool IsMatrixAccess(const llvm::Instruction& inst) {
  const std::optional<MemoryOp> op = MemoryOp::Of(inst);
  return op && (op->stride != nullptr || IsWide(op->type));
}

// Whether `object` is the function's own, and only whole matrices pass through.
bool HoldsOnlyMatrices(const llvm::Value& object) {
  if (!llvm::isa<llvm::AllocaInst>(object) && !llvm::isNoAliasCall(&object))
    return false;
  llvm::SmallVector<const llvm::User*> users(object.users());
  while (!users.empty()) {
    const auto& inst = *llvm::cast<llvm::Instruction>(users.pop_back_val());
    const auto* offset = llvm::dyn_cast<llvm::GetElementPtrInst>(&inst);
    if (offset != nullptr && offset->hasAllConstantIndices()) {
      llvm::append_range(users, inst.users());
    } else if (!IsMatrixAccess(inst) && !llvm::isa<llvm::MemIntrinsic>(inst) &&
               !inst.isLifetimeStartOrEnd() && EndedBy(inst) == nullptr) {
      return false;
    }
  }
  return true;
}

// The instructions that would become one step with `writer`, and itself.
llvm::SmallSetVector<const llvm::Instruction*, 8> ExpressionOf(
    const llvm::Instruction& writer) {
  llvm::SmallSetVector<const llvm::Instruction*, 8> nodes;
  nodes.insert(&writer);
  for (size_t next = 0; next < nodes.size() && next < kMaxNodes; ++next) {
    const llvm::Instruction& node = *nodes[next];
    const MatrixMultiply* product = AsProduct(&node);
    for (const llvm::Value* operand : node.operand_values()) {
      const auto* inst = llvm::dyn_cast<llvm::Instruction>(operand);
      if (inst == nullptr || !inst->getType()->isVectorTy()) continue;
      const bool is_computed = IsLaneWise(*inst) || AsProduct(inst) != nullptr;
      if (!is_computed || product == nullptr || AddendOf(*product) == inst)
        nodes.insert(inst);
    }
  }
  return nodes;
}

// Whether `load` goes through lane-wise work into one store, and nowhere else.
bool GoesToOneStore(const llvm::Instruction& load) {
  const llvm::Instruction* inst = &load;
  while (inst->getType()->isVectorTy() && inst->hasOneUser() &&
         inst->user_back()->getParent() == load.getParent()) {
    const llvm::Instruction* user = inst->user_back();
    const MatrixMultiply* product = AsProduct(user);
    if (Region::WrittenBy(*user)) return true;
    if (product != nullptr ? AddendOf(*product) != inst : !IsLaneWise(*user))
      break;
    inst = user;
  }
  return false;
}

class Forwarder {
 public:
  explicit Forwarder(llvm::Function& function)
      : function_(function), analysis_(function) {}

  bool Run() {
    for (llvm::BasicBlock* block :
         llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
      for (llvm::Instruction* inst = &block->front(); inst != nullptr;) {
        const bool is_dead = Visit(*inst);
        llvm::Instruction* next = inst->getNextNode();
        if (is_dead) Erase(*inst);
        inst = next;
      }
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused_);
    return changed_;
  }

 private:
  void Erase(llvm::Instruction& inst) {
    for (llvm::Value* operand : inst.operand_values()) {
      if (llvm::isa<llvm::Instruction>(operand)) unused_.emplace_back(operand);
    }
    inst.eraseFromParent();
    changed_ = true;
  }

  // Plans then show the array's name, with a number if it is used again.
  void NameAfter(const Region& array, llvm::Value* value) {
    if (!llvm::isa_and_nonnull<llvm::Instruction>(value) || value->hasName())
      return;
    const std::string name = PlaceName(*array.base);
    if (name.empty()) return;
    const auto* local = llvm::dyn_cast<llvm::AllocaInst>(array.base);
    if (local != nullptr && local->getName() == name)
      const_cast<llvm::AllocaInst*>(local)->setName(name + ".array");
    value->setName(name);
    if (value->getName() != name)
      value->setName(name + "." + llvm::Twine(++versions_[name]));
  }

  static bool WritesZeros(const llvm::Instruction& writer) {
    const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&writer);
    const auto* value = llvm::dyn_cast<llvm::Constant>(
        fill != nullptr ? fill->getValue() : writer.getOperand(0));
    return !llvm::isa<llvm::MemTransferInst>(writer) && value != nullptr &&
           value->isNullValue();
  }

  // LLVM makes a calloc of a temporary that is cleared. Returns whether `inst`
  // is one.
  bool ForwardFreshZeros(llvm::Instruction& inst) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
    if (call == nullptr || !llvm::isNoAliasCall(call)) return false;
    llvm::IRBuilder<> builder(call->getNextNode());
    const std::optional<llvm::APInt> bytes = llvm::getAllocSize(call, nullptr);
    if (!bytes || llvm::getInitialValueOfAllocation(
                      call, nullptr, builder.getInt8Ty()) != builder.getInt8(0))
      return false;
    llvm::CallInst* fill = builder.CreateMemSet(
        call, builder.getInt8(0), builder.getInt(*bytes), llvm::Align(1));
    Visit(*fill);
    fill->eraseFromParent();
    return true;
  }

  // Returns whether `writer` is dead.
  bool Visit(llvm::Instruction& writer) {
    if (ForwardFreshZeros(writer)) return false;
    const bool is_store = IsMatrixAccess(writer);
    if (!is_store && !llvm::isa<llvm::MemIntrinsic>(writer)) return false;
    const std::optional<Region> written = Region::WrittenBy(writer);
    if (!written) return false;
    const bool zeros = WritesZeros(writer);
    if (!is_store && !zeros && !llvm::isa<llvm::MemCpyInst>(writer))
      return false;
    auto [readers, are_all] =
        FindReaders(writer, *written, analysis_.results());
    llvm::Type* element = nullptr;
    if (is_store) element = writer.getOperand(0)->getType()->getScalarType();
    for (const llvm::Instruction* reader : readers) {
      if (element == nullptr && IsMatrixAccess(*reader))
        element = reader->getType()->getScalarType();
    }
    if (element == nullptr || element->isVoidTy()) return false;
    const size_t count = readers.size();
    llvm::erase_if(readers, [&](const llvm::Instruction* reader) {
      return !CanServe(writer, *written, element, *reader);
    });
    const bool dies = are_all && readers.size() == count;
    if (!zeros && !(dies && Gains(writer, *written, readers))) return false;

    llvm::Value* value = is_store && !zeros ? writer.getOperand(0) : nullptr;
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&writer)) {
      const int64_t bytes = element->getScalarSizeInBits() / 8;
      if (written->layout.SpanBytes() % bytes != 0) return false;
      value = llvm::IRBuilder<>(copy).CreateAlignedLoad(
          llvm::FixedVectorType::get(element,
                                     written->layout.SpanBytes() / bytes),
          copy->getRawSource(), copy->getSourceAlign().valueOrOne());
      llvm::cast<llvm::Instruction>(value)->copyMetadata(
          *copy,
          {llvm::LLVMContext::MD_alias_scope, llvm::LLVMContext::MD_noalias});
    }
    NameAfter(*written, value);
    for (llvm::Instruction* reader : readers)
      Serve(value, *written, element, *reader);
    if (dies && !readers.empty())
      kRemarks.Applied(writer, "Forwarded", "a matrix need not be stored");
    return dies;
  }

  bool CanServe(const llvm::Instruction& writer, const Region& written,
                const llvm::Type* element, const llvm::Instruction& reader) {
    const std::optional<Region> read = Region::ReadBy(reader);
    if (!read || !written.Covers(*read)) return false;
    const int64_t bytes = element->getScalarSizeInBits() / 8;
    const bool fits = llvm::isa<llvm::MemCpyInst>(reader)
                          ? IsMatrixAccess(writer) && read->Covers(written)
                          : IsMatrixAccess(reader) &&
                                reader.getType()->getScalarType() == element &&
                                (read->offset - written.offset) % bytes == 0;
    return fits && analysis_.dominators().dominates(&writer, &reader) &&
           IsUnchangedBetween(writer, reader, written.location,
                              analysis_.results());
  }

  // The planner must not have to copy an operand, or need a slot where the
  // array stays too.
  bool Gains(const llvm::Instruction& writer, const Region& written,
             llvm::ArrayRef<llvm::Instruction*> readers) {
    if (readers.empty()) return true;
    for (const llvm::Instruction* node : ExpressionOf(writer)) {
      const std::optional<Region> source = Region::ReadBy(*node);
      if (source && !llvm::all_of(readers, [&](llvm::Instruction* reader) {
            return IsUnchangedBetween(writer, *reader, source->location,
                                      analysis_.results());
          }))
        return false;
    }
    const int64_t bytes = written.layout.SpanBytes();
    if (HoldsOnlyMatrices(*llvm::getUnderlyingObject(written.base)))
      return bytes <= kMaxArrayBytes;
    return bytes <= kMaxTemporaryBytes && readers.size() == 1 &&
           readers[0]->getParent() == writer.getParent() &&
           GoesToOneStore(*readers[0]);
  }

  // A null `value` is all zeros.
  void Serve(llvm::Value* value, const Region& written, llvm::Type* element,
             llvm::Instruction& reader) {
    const Region read = *Region::ReadBy(reader);
    const int64_t bytes = element->getScalarSizeInBits() / 8;
    llvm::IRBuilder<> builder(&reader);
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&reader)) {
      const int64_t lanes = read.layout.SpanBytes() / bytes;
      if (value == nullptr) {
        value = llvm::Constant::getNullValue(
            llvm::FixedVectorType::get(element, lanes));
      }
      llvm::Instruction* store =
          llvm::MatrixBuilder(builder).CreateColumnMajorStore(
              value, copy->getRawDest(), copy->getDestAlign().valueOrOne(),
              builder.getInt64(lanes), /*IsVolatile=*/false, lanes, 1);
      store->copyMetadata(*copy, {llvm::LLVMContext::MD_alias_scope,
                                  llvm::LLVMContext::MD_noalias});
      MarkRaised(*store);
    } else if (value == nullptr) {
      reader.replaceAllUsesWith(llvm::Constant::getNullValue(reader.getType()));
    } else if (value->getType() == reader.getType()) {
      reader.replaceAllUsesWith(value);
    } else {
      const Shape shape = read.layout.shape;
      reader.replaceAllUsesWith(
          CreateView(builder, value,
                     {(read.offset - written.offset) / bytes,
                      {{shape.rows, 1}, {shape.cols, read.layout.stride}}}));
    }
    Erase(reader);
  }

  llvm::Function& function_;
  LocalAliasAnalysis analysis_;
  llvm::SmallVector<llvm::WeakTrackingVH> unused_;
  llvm::StringMap<int> versions_;
  bool changed_ = false;
};

// The other stages know only the plain product.
bool DropAddend(MatrixMultiplyAdd& call) {
  const bool is_real = call.getType()->isFPOrFPVectorTy();
  const llvm::FastMathFlags flags =
      is_real ? call.getFastMathFlags() : llvm::FastMathFlags();
  const auto* constant = llvm::dyn_cast<llvm::Constant>(call.addend());
  const bool is_zero = constant != nullptr && constant->isNullValue();
  if (!is_zero && is_real && !(flags.allowReassoc() && flags.noSignedZeros()))
    return false;
  llvm::IRBuilder<> builder(&call);
  builder.setFastMathFlags(flags);
  llvm::Value* sum = llvm::MatrixBuilder(builder).CreateMatrixMultiply(
      call.lhs(), call.rhs(), call.shape().rows, call.depth(),
      call.shape().cols);
  if (!is_zero) {
    sum = is_real ? builder.CreateFAdd(sum, call.addend())
                  : builder.CreateAdd(sum, call.addend());
  }
  sum->takeName(&call);
  call.replaceAllUsesWith(sum);
  call.eraseFromParent();
  return true;
}

// The source gave a dense array no shape. A plain access takes its neighbours'.
bool DropShape(llvm::Instruction& access) {
  const std::optional<MemoryOp> op = MemoryOp::Of(access);
  if (!op || op->stride == nullptr || op->shape.cols != 1) return false;
  llvm::IRBuilder<> builder(&access);
  llvm::Instruction* plain = nullptr;
  if (op->stored != nullptr) {
    plain = builder.CreateAlignedStore(op->stored, op->pointer, op->align);
  } else {
    plain = builder.CreateAlignedLoad(op->type, op->pointer, op->align);
    access.replaceAllUsesWith(plain);
  }
  plain->setAAMetadata(access.getAAMetadata());
  access.eraseFromParent();
  return true;
}

}  // namespace

bool ForwardStoredMatrices(llvm::Function& function) {
  // After a longjmp, a store that seemed dead is read.
  bool changed =
      !function.callsFunctionThatReturnsTwice() && Forwarder(function).Run();
  changed |= SliceLaneBits(function);
  for (llvm::Instruction& inst :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    if (auto* call = llvm::dyn_cast<MatrixMultiplyAdd>(&inst)) {
      changed |= DropAddend(*call);
    } else if (IsMarkedRaised(inst)) {
      changed |= DropShape(inst);
    }
  }
  return changed;
}

}  // namespace matlower
