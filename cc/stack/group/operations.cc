#include "cc/stack/group/operations.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/emit/vector/lane_wise.h"
#include "cc/emit/vector/loops.h"
#include "cc/ir/math_ops.h"
#include "cc/stack/analysis/kind.h"
#include "cc/stack/group/product.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::stack {
namespace {

// Among this few elements, blends are quicker than a gather.
constexpr int64_t kMaxBlendedElements = 12;
// A reduction whose order is free keeps this many partial results.
constexpr int64_t kReductionChains = 4;

bool IsFence(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  return call != nullptr &&
         call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
}

// A group's code has no `reassoc`, with which the registers of one vector could
// round differently. So a fence has only contractions left to stop.
bool FencesNothing(const llvm::Instruction& fence) {
  const auto* product = llvm::dyn_cast<MatrixMultiply>(fence.getOperand(0));
  return product != nullptr && product->depth() > 1;
}

llvm::Value* WithoutReassociation(llvm::Value* value) {
  auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  if (inst != nullptr && llvm::isa<llvm::FPMathOperator>(inst))
    inst->setHasAllowReassoc(false);
  return value;
}

// What an idle lane gets as an operand of `inst`, where it would otherwise trap
// or take a slow path. Null if anything will do.
llvm::Constant* HarmlessOperand(const llvm::Instruction& inst, unsigned index) {
  llvm::Type* type = inst.getType()->getScalarType();
  if (inst.isIntDivRem())
    return index == 1 ? llvm::ConstantInt::get(type, 1) : nullptr;
  return type->isFloatingPointTy() && MathFunctionOf(inst)
             ? llvm::ConstantFP::get(type, 0.5)
             : nullptr;
}

}  // namespace

void Operations::Emit(llvm::Instruction& inst, const Active& active) {
  const Kind kind = KindOf(inst);
  if (!group_.loop().variation.IsVarying(&inst)) return group_.CloneFirst(inst);
  const auto set = [&](GroupValue value) {
    group_.Set(inst, std::move(value));
  };
  switch (kind) {
    case Kind::kMove:
      return set(Move(inst));
    case Kind::kIndexedMove:
      return set(MoveAtIndex(inst, active));
    case Kind::kLaneWise:
      return set(LaneWise(inst, active));
    case Kind::kAddress:
      return set(Address(llvm::cast<llvm::GetElementPtrInst>(inst)));
    case Kind::kPackedBits:
      return set(PackBits(inst));
    case Kind::kProduct:
      return set(Multiply(group_, llvm::cast<MatrixMultiply>(inst), active));
    case Kind::kReduction:
      return set(Reduce(llvm::cast<llvm::CallInst>(inst)));
    case Kind::kLinalg:
      return Factorise(llvm::cast<LinalgCall>(inst), active);
    case Kind::kField:
      if (llvm::isa<LinalgCall>(inst.getOperand(0))) return;
      return set(FieldWithOverflow(llvm::cast<llvm::ExtractValueInst>(inst)));
    case Kind::kLoad:
      return set(accesses_.Load(inst, active));
    case Kind::kStore:
      return accesses_.Store(inst, active);
    case Kind::kPrefetch:
      return accesses_.Prefetch(inst);
    case Kind::kItemCall:
      return CallForEachItem(llvm::cast<llvm::CallInst>(inst), active);
    case Kind::kWithOverflow:
    case Kind::kHint:
    case Kind::kBranch:
    case Kind::kPhi:
    case Kind::kGroupCall:
    case Kind::kUnknown:
      return;
  }
}

GroupValue Operations::Move(const llvm::Instruction& move) {
  GroupValue result{move.getType()->getScalarType(),
                    std::vector<Element>(ElementCount(move))};
  for (const int at : group_.LiveOf(move).set_bits()) {
    if (const std::optional<Source> source = SourceOf(move, at)) {
      result.elements[at] = group_.ValueOf(move.getOperand(source->operand))
                                .elements[source->element];
    }
  }
  return result;
}

GroupValue Operations::MoveAtIndex(const llvm::Instruction& move,
                                   const Active& active) {
  const GroupValue whole = group_.ValueOf(move.getOperand(0));
  llvm::Value* source = move.getOperand(move.getNumOperands() - 1);
  const bool is_uniform = group_.loop().variation.IsUniform(source);
  llvm::Value* index =
      is_uniform ? group_.FirstOf(source) : group_.VectorOf(source);
  index = builder_.CreateFreeze(builder_.CreateZExt(
      index, index->getType()->getWithNewType(builder_.getInt64Ty())));
  const auto is_at = [&](llvm::Value* at) {
    return builder_.CreateICmpEQ(index, is_uniform ? at : frame_.Splat(at));
  };
  if (llvm::isa<llvm::InsertElementInst>(move)) {
    llvm::Value* inserted = group_.VectorOf(move.getOperand(1));
    return frame_.Map(whole.type, group_.LiveOf(move), {&whole},
                      [&](llvm::ArrayRef<llvm::Value*> old, llvm::Value* at) {
                        return builder_.CreateSelect(is_at(at), inserted,
                                                     old[0]);
                      });
  }
  if (whole.size() <= kMaxBlendedElements) {
    llvm::Value* chosen = frame_.Read(whole, 0);
    for (int64_t at = 1; at < whole.size(); ++at) {
      llvm::Value* element = frame_.Read(whole, at);
      chosen =
          builder_.CreateSelect(is_at(builder_.getInt64(at)), element, chosen);
    }
    return GroupValue::Of(chosen);
  }
  // An index that is out of range gives poison, and must not fault.
  const SlotView view = frame_.ViewOf(whole, {whole.size(), 1});
  const auto number = [&](int64_t value) {
    return llvm::ConstantInt::getSigned(index->getType(), value);
  };
  index = builder_.CreateAdd(
      builder_.CreateMul(
          builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, index,
                                         number(whole.size() - 1)),
          number(view.row_step)),
      number(view.start));
  return GroupValue::Of(
      is_uniform ? frame_.Load(*view.slot, index)
                 : GatherFrom(frame_, *view.slot, index, active.mask));
}

GroupValue Operations::LaneWise(const llvm::Instruction& inst,
                                const Active& active) {
  if (IsFence(inst) && FencesNothing(inst))
    return group_.ValueOf(inst.getOperand(0));
  const auto sources = ValueOperands(inst);
  llvm::SmallVector<const GroupValue*> operands;
  for (llvm::Value* source : sources)
    operands.push_back(&group_.ValueOf(source));
  const auto compute = [&](llvm::ArrayRef<llvm::Value*> inputs,
                           llvm::Value*) -> llvm::Value* {
    Values vectors(inputs);
    for (auto [index, vector] : llvm::enumerate(vectors)) {
      if (KeepsScalar(inst, index)) {
        vector = group_.FirstOf(sources[index]);
      } else if (llvm::Constant* harmless = HarmlessOperand(inst, index);
                 harmless != nullptr &&
                 (!group_.loop().variation.IsUniform(sources[index]) ||
                  inst.getOpcode() == llvm::Instruction::SDiv ||
                  inst.getOpcode() == llvm::Instruction::SRem) &&
                 !(llvm::isa<llvm::Constant>(vector) &&
                   !llvm::cast<llvm::Constant>(vector)->isAllOnesValue())) {
        vector =
            builder_.CreateSelect(active.mask, vector, frame_.Splat(harmless));
      }
    }
    return WithoutReassociation(EmitLaneWise(
        builder_, inst, vectors, frame_.width(), group_.allow_contract()));
  };
  return frame_.Map(inst.getType()->getScalarType(), group_.LiveOf(inst),
                    operands, compute);
}

GroupValue Operations::Address(const llvm::GetElementPtrInst& address) {
  Values operands;
  for (llvm::Value* operand : ValueOperands(address)) {
    operands.push_back(group_.loop().variation.IsUniform(operand)
                           ? group_.FirstOf(operand)
                           : group_.VectorOf(operand));
  }
  return GroupValue::Of(
      builder_.CreateGEP(address.getSourceElementType(), operands.front(),
                         llvm::ArrayRef(operands).drop_front()));
}

GroupValue Operations::PackBits(const llvm::Instruction& cast) {
  const GroupValue& bits = group_.ValueOf(cast.getOperand(0));
  llvm::Type* type = frame_.VectorOf(cast.getType());
  llvm::Value* packed = llvm::Constant::getNullValue(type);
  for (int64_t at = 0; at < bits.size(); ++at) {
    packed = builder_.CreateOr(
        builder_.CreateShl(builder_.CreateZExt(frame_.Read(bits, at), type),
                           at),
        packed);
  }
  return GroupValue::Of(packed);
}

GroupValue Operations::Reduce(const llvm::CallInst& call) {
  const Reduction reduction(builder_, call, group_.allow_contract());
  const GroupValue terms = group_.ValueOf(call.args().end()[-1]);
  const auto combine = [&](llvm::Value* a, llvm::Value* b) {
    return WithoutReassociation(reduction.Combine(a, b));
  };
  const int64_t chains =
      reduction.IsOrdered() ? 1 : std::min(kReductionChains, terms.size());
  Values totals;
  for (int64_t at = 0; at < chains; ++at)
    totals.push_back(frame_.Read(terms, at));
  if (reduction.start() != nullptr)
    totals[0] = combine(group_.VectorOf(reduction.start()), totals[0]);
  if (terms.size() <= kMaxUnrolledElements) {
    for (int64_t at = chains; at < terms.size(); ++at)
      totals[at % chains] =
          combine(totals[at % chains], frame_.Read(terms, at));
  } else {
    const Frame::Reader read = frame_.ReaderOf(terms);
    ForEachSpan(builder_, terms.size() - chains, chains, totals,
                [&](llvm::Value* start, int64_t size) {
                  for (int64_t at = 0; at < size; ++at) {
                    totals[at] =
                        combine(totals[at],
                                read(builder_.CreateAdd(
                                    start, builder_.getInt64(chains + at))));
                  }
                });
  }
  while (totals.size() > 1) {
    llvm::Value* last = totals.pop_back_val();
    llvm::Value*& other = totals[(totals.size() - 1) / 2];
    other = combine(other, last);
  }
  return GroupValue::Of(totals[0]);
}

GroupValue Operations::FieldWithOverflow(const llvm::ExtractValueInst& field) {
  const auto& call = *llvm::cast<llvm::WithOverflowInst>(field.getOperand(0));
  const GroupValue lhs = group_.ValueOf(call.getLHS());
  const GroupValue rhs = group_.ValueOf(call.getRHS());
  return frame_.Map(
      field.getType()->getScalarType(), group_.LiveOf(field), {&lhs, &rhs},
      [&](llvm::ArrayRef<llvm::Value*> operands, llvm::Value*) {
        return builder_.CreateExtractValue(
            builder_.CreateIntrinsic(call.getIntrinsicID(),
                                     {operands[0]->getType()}, operands),
            field.getIndices());
      });
}

void Operations::Factorise(const LinalgCall& call, const Active& active) {
  const LinalgOp op = call.op();
  const auto in_slot = [&](Slot& slot, int64_t start) -> LaneMatrix {
    return {.memory = frame_.AddressOf(slot, builder_.getInt64(start)),
            .align = llvm::commonAlignment(
                frame_.align(), frame_.BytesOf(frame_.VectorOf(slot.element)))};
  };
  const bool is_system = op.kind == LinalgKind::kSolve ||
                         op.kind == LinalgKind::kInverse ||
                         op.kind == LinalgKind::kDeterminant;
  if (is_system) {
    for (Slot* earlier : systems_) frame_.Retain(*earlier);
  }
  llvm::SmallVector<LaneMatrix, 3> operands(call.arg_size());
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (!linalg_.Reads(call, index)) continue;
    const GroupValue& value = group_.ValueOf(call.getArgOperand(index));
    if (value.size() > kMaxUnrolledElements) {
      const SlotView view = frame_.DenseViewOf(value);
      operand = in_slot(*view.slot, view.start);
      if (is_system && index == 0) systems_.push_back(view.slot);
      continue;
    }
    for (int64_t at = 0; at < value.size(); ++at) {
      operand.elements.push_back(
          value.elements[at].IsMissing()
              ? llvm::Constant::getNullValue(frame_.VectorOf(value.type))
              : frame_.Read(value, at));
    }
  }

  const auto ports = op.Results();
  llvm::SmallVector<LaneMatrix, 4> results(ports.size());
  std::vector<GroupValue> fields;
  for (const auto [index, port] : llvm::enumerate(ports)) {
    llvm::Type* type = op.TypeOf(port, call.getContext())->getScalarType();
    const int64_t size = port.shape.size();
    fields.push_back({type, std::vector<Element>(size)});
    if (size <= kMaxUnrolledElements || !linalg_.Gives(call, index)) continue;
    Slot& slot = frame_.NewSlot(type, size);
    results[index] = in_slot(slot, 0);
    fields.back() = GroupValue::In(slot, size);
  }
  fields.push_back(GroupValue::Of(linalg_.Emit(
      builder_, call, frame_.width(), active.mask, operands, results)));
  for (const auto [field, result] : llvm::zip(fields, results)) {
    for (auto [element, vector] : llvm::zip(field.elements, result.elements))
      element.value = vector;
  }
  for (const llvm::User* user : call.users()) {
    if (const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user))
      group_.Set(*field, fields[field->getIndices().front()]);
  }
}

void Operations::CallForEachItem(const llvm::CallInst& call,
                                 const Active& active) {
  const Variation& variation = group_.loop().variation;
  Values operands;
  for (llvm::Value* operand : call.args()) {
    operands.push_back(variation.IsUniform(operand) ? group_.FirstOf(operand)
                                                    : group_.VectorOf(operand));
  }
  llvm::AllocaInst* results = nullptr;
  if (!call.getType()->isVoidTy()) {
    results = frame_.NewVariable(frame_.VectorOf(call.getType()));
    builder_.CreateStore(
        llvm::Constant::getNullValue(results->getAllocatedType()), results);
  }
  ForEachSpan(builder_, frame_.width(), 1, [&](llvm::Value* lane, int64_t) {
    const auto for_item = [&] {
      llvm::Instruction* copy = call.clone();
      copy->dropUnknownNonDebugMetadata();
      // The callee may now get the address of a local.
      llvm::cast<llvm::CallInst>(copy)->setTailCallKind(
          llvm::CallInst::TCK_None);
      for (const auto [index, operand] : llvm::enumerate(operands)) {
        copy->setOperand(index,
                         operand->getType()->isVectorTy()
                             ? builder_.CreateExtractElement(operand, lane)
                             : operand);
      }
      builder_.Insert(copy);
      if (results == nullptr) return;
      builder_.CreateStore(
          builder_.CreateInsertElement(frame_.Get(results), copy, lane),
          results);
    };
    EmitIf(builder_, IsActive(frame_, active.mask, lane), for_item,
           /*is_rare=*/false);
  });
  if (results != nullptr) group_.Set(call, GroupValue::Of(frame_.Get(results)));
}

}  // namespace matlower::stack
