#include "cc/stack/stack_loop.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_loops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower {
namespace {

// Anything larger fills its own registers. These also bound the work here.
constexpr int64_t kMaxElements = 100;
constexpr size_t kMaxInstructions = 2000;
constexpr size_t kMaxStreams = 64;
constexpr size_t kMaxOverlapChecks = 12;
constexpr unsigned kStepBits = 24;

bool IsInMemoryType(const llvm::Type* type) {
  return type->isFloatTy() || type->isDoubleTy() ||
         (type->isIntegerTy() &&
          llvm::is_contained({8U, 16U, 32U, 64U}, type->getIntegerBitWidth()));
}

bool HasPlainType(const llvm::Value* value) {
  const llvm::Type* element = value->getType()->getScalarType();
  return !value->getType()->isScalableTy() &&
         ElementCount(*value) <= kMaxElements &&
         (IsInMemoryType(element) || element->isIntegerTy(1));
}

// The scalar counterpart of IsLaneWise.
bool IsScalarArithmetic(const llvm::Instruction& inst) {
  const auto is_vector = [](const llvm::Value* value) {
    return value->getType()->isVectorTy();
  };
  if (is_vector(&inst) || llvm::any_of(inst.operand_values(), is_vector))
    return false;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst))
    return IsLaneWiseIntrinsic(call->getIntrinsicID());
  return llvm::isa<MathCall, llvm::UnaryOperator, llvm::BinaryOperator,
                   llvm::CastInst, llvm::CmpInst, llvm::SelectInst,
                   llvm::FreezeInst>(inst);
}

class Matcher {
 public:
  Matcher(llvm::Loop& loop, llvm::ScalarEvolution& evolution)
      : loop_(loop), evolution_(evolution) {
    found_.loop = &loop;
  }

  std::optional<StackLoop> Match(llvm::AAResults& aliases) && {
    if (!ListInstructions() || !FindCounters() || !FindBody() ||
        !FindOverlaps(aliases)) {
      return std::nullopt;
    }
    return std::move(found_);
  }

 private:
  // The start of `value`, and its constant step.
  std::optional<std::pair<const llvm::SCEV*, int64_t>> AsAffine(
      llvm::Value* value) const {
    if (!evolution_.isSCEVable(value->getType())) return std::nullopt;
    const llvm::SCEV* start = evolution_.getSCEV(value);
    const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(start);
    if (counter == nullptr || counter->getLoop() != &loop_) {
      if (!IsKnownAhead(start, loop_, evolution_)) return std::nullopt;
      return std::pair(start, 0);
    }
    const auto* step = llvm::dyn_cast<llvm::SCEVConstant>(
        counter->getStepRecurrence(evolution_));
    if (step == nullptr || !step->getAPInt().isSignedIntN(kStepBits) ||
        !IsKnownAhead(counter->getStart(), loop_, evolution_)) {
      return std::nullopt;
    }
    return std::pair(counter->getStart(), step->getAPInt().getSExtValue());
  }

  // The blocks must form one ring, with branches only out of it.
  bool ListInstructions() {
    llvm::SmallVector<const llvm::SCEV*> counts;
    llvm::BasicBlock* block = loop_.getHeader();
    do {
      for (llvm::Instruction& inst : *block) {
        if (!inst.isTerminator()) all_.push_back(&inst);
      }
      auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
      if (branch == nullptr || all_.size() > kMaxInstructions) return false;
      const bool stays = loop_.contains(branch->getSuccessor(0));
      if (branch->isConditional()) {
        if (stays == loop_.contains(branch->getSuccessor(1))) return false;
        const llvm::SCEV* count = evolution_.getExitCount(&loop_, block);
        if (llvm::isa<llvm::SCEVCouldNotCompute>(count)) {
          all_.push_back(branch);
        } else {
          counts.push_back(count);
        }
      }
      block = branch->getSuccessor(stays ? 0 : 1);
    } while (block != loop_.getHeader());
    if (counts.size() != 1) return false;
    found_.whole_trips = counts.front();
    return IsKnownAhead(counts.front(), loop_, evolution_) &&
           counts.front()->getType()->getIntegerBitWidth() <= 64;
  }

  bool FindCounters() {
    for (llvm::Instruction* inst : all_) {
      auto* phi = llvm::dyn_cast<llvm::PHINode>(inst);
      if (phi == nullptr) continue;
      const auto affine = AsAffine(phi);
      if (!affine || affine->second == 0 ||
          phi->getParent() != loop_.getHeader()) {
        return false;
      }
      found_.counters.emplace_back(phi, affine->second);
    }
    return true;
  }

  bool AddStream(llvm::Instruction& inst, llvm::Value* pointer, Stream stream) {
    const auto affine = AsAffine(pointer);
    if (!affine || affine->second < 0 || found_.streams.size() == kMaxStreams ||
        pointer->getType()->getPointerAddressSpace() != 0) {
      return false;
    }
    stream.inst = &inst;
    std::tie(stream.start, stream.step) = *affine;
    if (!stream.is_prefetch() &&
        (!IsInMemoryType(stream.element) ||
         stream.step % stream.layout.element_bytes != 0 ||
         (stream.is_store() && stream.step < stream.layout.SpanBytes()))) {
      return false;
    }
    found_.streams.push_back(stream);
    return true;
  }

  bool AddAccess(llvm::Instruction& inst) {
    const std::optional<MemoryOp> op = MemoryOp::Of(inst);
    if (!op || op->is_atomic ||
        !HasPlainType(op->stored != nullptr ? op->stored : &inst))
      return false;
    std::optional<MemoryLayout> layout = op->Layout();
    if (!layout) return false;
    if (layout->IsDense()) layout->shape = {layout->shape.size(), 1};
    return AddStream(inst, op->pointer,
                     {.element = op->type->getScalarType(),
                      .layout = *layout,
                      .align = op->align});
  }

  llvm::SmallBitVector& LiveOf(const llvm::Value* value) {
    return found_.live.try_emplace(value, ElementCount(*value)).first->second;
  }

  // Marks what `inst` needs of its operands. Fails if it is not understood.
  bool MarkOperands(llvm::Instruction& inst) {
    const llvm::SmallBitVector live = LiveOf(&inst);
    const auto operands = ValueOperands(inst);
    if (!llvm::all_of(operands, HasPlainType)) return false;
    if (IsMove(inst)) {
      for (const int element : live.set_bits()) {
        if (const std::optional<Source> source = SourceOf(inst, element))
          LiveOf(inst.getOperand(source->operand)).set(source->element);
      }
    } else if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
      const int64_t rows = product->shape().rows;
      const int64_t depth = product->depth();
      for (const int element : live.set_bits()) {
        for (int64_t k = 0; k < depth; ++k) {
          LiveOf(product->lhs()).set(element % rows + k * rows);
          LiveOf(product->rhs()).set(k + element / rows * depth);
        }
      }
    } else if (IsReduction(inst)) {
      for (const llvm::Use& operand : operands) LiveOf(operand).set();
    } else if (IsLaneWise(inst) || IsScalarArithmetic(inst)) {
      for (const llvm::Use& operand : operands) {
        if (KeepsScalar(operand)) {
          if (!loop_.isLoopInvariant(operand)) return false;
        } else if (operand->getType()->isVectorTy()) {
          LiveOf(operand) |= live;
        } else {
          LiveOf(operand).set();
        }
      }
    } else {
      return false;
    }
    return true;
  }

  // Walks backwards, so that all of a value's users come before it.
  bool FindBody() {
    bool exits_later = false;
    for (llvm::Instruction* inst : llvm::reverse(all_)) {
      if (llvm::isa<llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(inst))
        continue;
      if (inst->isVolatile()) return false;
      const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(inst);
      if (auto* exit = llvm::dyn_cast<llvm::BranchInst>(inst)) {
        if (!exit->getFunction()->hasFnAttribute(kWholeStacksAttribute))
          return false;
        exits_later = true;
        LiveOf(exit->getCondition()).set();
      } else if (call != nullptr &&
                 call->getIntrinsicID() == llvm::Intrinsic::prefetch) {
        if (!AddStream(*inst, call->getArgOperand(0), {})) continue;
      } else if (inst->mayHaveSideEffects()) {
        // An early exit has the original loop do the items again.
        if (exits_later || !AddAccess(*inst)) return false;
        LiveOf(inst->getOperand(0)).set();
      } else if (!found_.live.contains(inst)) {
        continue;
      } else if (!HasPlainType(inst) ||
                 !(llvm::isa<llvm::PHINode>(inst) ||
                   (inst->mayReadFromMemory() ? AddAccess(*inst)
                                              : MarkOperands(*inst)))) {
        return false;
      }
      found_.body.push_back(inst);
    }
    std::ranges::reverse(found_.body);
    return llvm::any_of(found_.streams, std::mem_fn(&Stream::is_store));
  }

  // Whether the two stay within one item, as the fields of a struct do. Within
  // an item they keep their order.
  bool ShareItems(const Stream& a, const Stream& b) const {
    const std::optional<llvm::APInt> distance =
        evolution_.computeConstantDifference(b.start, a.start);
    if (a.step != b.step || !distance || !distance->isSignedIntN(kStepBits))
      return false;
    const int64_t offset = distance->getSExtValue();
    return std::max(a.layout.SpanBytes(), offset + b.layout.SpanBytes()) -
               std::min<int64_t>(0, offset) <=
           a.step;
  }

  // Alias metadata is left out, since it may hold within one trip only.
  bool AreDistinct(const Stream& a, const Stream& b,
                   llvm::AAResults& aliases) const {
    const auto* first =
        llvm::dyn_cast<llvm::SCEVUnknown>(evolution_.getPointerBase(a.start));
    const auto* second =
        llvm::dyn_cast<llvm::SCEVUnknown>(evolution_.getPointerBase(b.start));
    return first != nullptr && second != nullptr &&
           aliases.isNoAlias(first->getValue(), second->getValue());
  }

  bool FindOverlaps(llvm::AAResults& aliases) {
    for (const auto& [i, store] : llvm::enumerate(found_.streams)) {
      if (!store.is_store()) continue;
      for (const auto& [j, other] : llvm::enumerate(found_.streams)) {
        if (other.is_prefetch() || (other.is_store() && j <= i) ||
            ShareItems(store, other) || AreDistinct(store, other, aliases)) {
          continue;
        }
        found_.may_overlap.emplace_back(i, j);
      }
    }
    return found_.may_overlap.size() <= kMaxOverlapChecks;
  }

  llvm::Loop& loop_;
  llvm::ScalarEvolution& evolution_;
  // The only branches among these are the early exits.
  std::vector<llvm::Instruction*> all_;
  StackLoop found_;
};

}  // namespace

const Stream* StackLoop::StreamOf(const llvm::Instruction& inst) const {
  const auto found = std::ranges::find(streams, &inst, &Stream::inst);
  return found == streams.end() ? nullptr : &*found;
}

int64_t ElementCount(const llvm::Value& value) {
  return std::max<int64_t>(1, LaneCount(value.getType()));
}

llvm::User::const_op_range ValueOperands(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  return call != nullptr ? call->args() : inst.operands();
}

bool KeepsScalar(const llvm::Use& operand) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(operand.getUser());
  return call != nullptr &&
         llvm::isVectorIntrinsicWithScalarOpAtArg(
             call->getIntrinsicID(), operand.getOperandNo(), /*TTI=*/nullptr);
}

std::optional<StackLoop> MatchStackLoop(llvm::Loop& loop,
                                        llvm::ScalarEvolution& evolution,
                                        llvm::AAResults& aliases) {
  if ((llvm::hasVectorizeTransformation(&loop) & llvm::TM_Disable) != 0)
    return std::nullopt;
  return Matcher(loop, evolution).Match(aliases);
}

}  // namespace matlower
