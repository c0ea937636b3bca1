#include "cc/stack/group_loop.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "cc/emit/vector/arithmetic.h"
#include "cc/emit/vector/lane_wise.h"
#include "cc/memory/overlap_check.h"
#include "cc/stack/transfer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower {
namespace {

// `start` after `trips` steps, for an integer or a pointer.
llvm::Value* Advance(llvm::IRBuilderBase& builder, llvm::Value* start,
                     llvm::Value* trips, int64_t step) {
  llvm::Value* distance = builder.CreateMul(trips, builder.getInt64(step));
  return start->getType()->isPointerTy()
             ? builder.CreatePtrAdd(start, distance)
             : builder.CreateAdd(start, builder.CreateSExtOrTrunc(
                                            distance, start->getType()));
}

//   preheader -> setup -> body -> ... -> resume -> the source's header
//
// The preheader, and each block of the body, may also branch to `resume`.
class Emitter {
 public:
  Emitter(const GroupLoop& loop, const Target& target, bool allow_contract)
      : loop_(loop),
        source_(loop.source),
        target_(target),
        allow_contract_(allow_contract),
        preheader_(source_.loop->getLoopPreheader()),
        builder_(preheader_->getTerminator()) {}

  void Run() {
    llvm::Value* zero = builder_.getInt64(0);
    llvm::Value* end =
        builder_.CreateAnd(loop_.whole_trips, builder_.getInt64(-loop_.width));
    llvm::Value* is_worthwhile = builder_.CreateICmpNE(end, zero);
    if (!source_.may_overlap.empty()) {
      is_worthwhile = builder_.CreateLogicalAnd(
          is_worthwhile, builder_.CreateNot(MayOverlap(end)));
    }
    OpenResume();
    setup_ = ContinueIf(builder_.CreateFreeze(is_worthwhile), zero);

    llvm::BasicBlock* header = NewBlock();
    builder_.CreateBr(header);
    builder_.SetInsertPoint(header);
    trip_ = builder_.CreatePHI(zero->getType(), 2);
    trip_->addIncoming(zero, setup_);
    for (llvm::Instruction* inst : source_.body) {
      builder_.SetCurrentDebugLocation(inst->getDebugLoc());
      Values elements = Emit(*inst);
      elements_[inst] = std::move(elements);
    }
    llvm::Value* next =
        builder_.CreateNUWAdd(trip_, builder_.getInt64(loop_.width));
    trip_->addIncoming(next, builder_.GetInsertBlock());
    done_->addIncoming(end, builder_.GetInsertBlock());
    LeaveLoopAlone(*builder_.CreateCondBr(builder_.CreateICmpEQ(next, end),
                                          done_->getParent(), header));
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(loaded_);
  }

 private:
  // Whether streams share a byte in `trips` trips, other than within one item.
  llvm::Value* MayOverlap(llvm::Value* trips) {
    OverlapCheck check(builder_);
    llvm::Value* repeats = builder_.CreateSub(trips, builder_.getInt64(1));
    const auto range_of = [&](int index) {
      const Stream& stream = source_.streams[index];
      const AddressRange first =
          check.RangeOf(loop_.starts[index], stream.layout);
      return check.SweptUp(
          first, builder_.CreateMul(repeats, builder_.getInt64(stream.step)));
    };
    for (const auto [store, other] : source_.may_overlap) {
      const Stream& stream = source_.streams[other];
      const AddressRange written = range_of(store);
      check.Compare(written, range_of(other),
                    stream.step == source_.streams[store].step &&
                        stream.layout.SpanBytes() <= stream.step);
    }
    return check.any();
  }

  // Makes the source start after the trips that have been done.
  void OpenResume() {
    llvm::BasicBlock* resume =
        preheader_->splitBasicBlock(preheader_->getTerminator(), "stack.rest");
    builder_.SetInsertPoint(resume->getTerminator());
    done_ = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    for (const auto [phi, step] : source_.counters) {
      llvm::Value* start = phi->getIncomingValueForBlock(resume);
      counter_starts_[phi] = {start, step};
      phi->setIncomingValueForBlock(resume,
                                    Advance(builder_, start, done_, step));
    }
    llvm::addStringMetadataToLoop(source_.loop, "llvm.loop.isvectorized", 1);
    llvm::addStringMetadataToLoop(source_.loop, "llvm.loop.unroll.count", 1);
    preheader_->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(preheader_);
  }

  llvm::BasicBlock* NewBlock() {
    return llvm::BasicBlock::Create(builder_.getContext(), "stack.group",
                                    preheader_->getParent(),
                                    done_->getParent());
  }

  // Otherwise the source takes over at `trip`. Returns the block that follows.
  llvm::BasicBlock* ContinueIf(llvm::Value* condition, llvm::Value* trip) {
    llvm::BasicBlock* next = NewBlock();
    builder_.CreateCondBr(condition, next, done_->getParent());
    done_->addIncoming(trip, builder_.GetInsertBlock());
    builder_.SetInsertPoint(next);
    return next;
  }

  llvm::Value* ElementOf(llvm::Value* value, int64_t element) {
    Values& elements = elements_[value];
    elements.resize(ElementCount(*value));
    if (elements[element] != nullptr) return elements[element];
    // All that the loop computes is known by now, so this comes from outside.
    llvm::IRBuilder<> builder(setup_->getTerminator());
    return elements[element] = builder.CreateVectorSplat(
               loop_.width, value->getType()->isVectorTy()
                                ? builder.CreateExtractElement(value, element)
                                : value);
  }

  // Returns the live elements of `inst`.
  Values Emit(llvm::Instruction& inst) {
    if (const Stream* stream = source_.StreamOf(inst)) return Access(*stream);
    if (const auto* exit = llvm::dyn_cast<llvm::BranchInst>(&inst)) {
      llvm::Value* stays =
          builder_.CreateFreeze(ElementOf(exit->getCondition(), 0));
      if (!source_.loop->contains(exit->getSuccessor(0)))
        stays = builder_.CreateNot(stays);
      ContinueIf(builder_.CreateAndReduce(stays), trip_);
      return {};
    }
    if (llvm::isa<llvm::PHINode>(inst)) return {Counter(inst)};
    if (IsReduction(inst)) return {Reduce(llvm::cast<llvm::CallInst>(inst))};
    const llvm::SmallBitVector& live = source_.live.at(&inst);
    if (auto* product = llvm::dyn_cast<MatrixMultiply>(&inst))
      return Multiply(*product, live);
    Values elements(live.size());
    for (const int element : live.set_bits()) {
      elements[element] =
          IsMove(inst) ? Move(inst, element) : Apply(inst, element);
    }
    return elements;
  }

  Values Access(const Stream& stream) {
    const Group group{
        stream,
        Advance(builder_, loop_.starts[&stream - source_.streams.data()], trip_,
                stream.step),
        loop_.width, target_};
    Values elements;
    if (stream.is_prefetch()) {
      PrefetchGroup(builder_, group);
    } else if (stream.is_store()) {
      for (int64_t element = 0; element < stream.layout.shape.size(); ++element)
        elements.push_back(ElementOf(stream.inst->getOperand(0), element));
      StoreGroup(builder_, group, elements);
    } else {
      elements = LoadGroup(builder_, group);
      loaded_.append(elements.begin(), elements.end());
    }
    return elements;
  }

  llvm::Value* Counter(const llvm::Instruction& phi) {
    const auto [start, step] = counter_starts_.at(&phi);
    llvm::SmallVector<llvm::Constant*> steps;
    for (int lane = 0; lane < loop_.width; ++lane) {
      steps.push_back(llvm::ConstantInt::getSigned(phi.getType(), lane * step,
                                                   /*ImplicitTrunc=*/true));
    }
    return builder_.CreateAdd(
        builder_.CreateVectorSplat(loop_.width,
                                   Advance(builder_, start, trip_, step)),
        llvm::ConstantVector::get(steps));
  }

  llvm::Value* Move(const llvm::Instruction& move, int element) {
    if (const std::optional<Source> source = SourceOf(move, element))
      return ElementOf(move.getOperand(source->operand), source->element);
    return llvm::PoisonValue::get(llvm::FixedVectorType::get(
        move.getType()->getScalarType(), loop_.width));
  }

  llvm::Value* Apply(const llvm::Instruction& inst, int element) {
    Values operands;
    for (const llvm::Use& operand : ValueOperands(inst)) {
      operands.push_back(
          KeepsScalar(operand)
              ? nullptr
              : ElementOf(operand,
                          operand->getType()->isVectorTy() ? element : 0));
    }
    return EmitLaneWise(builder_, inst, operands, loop_.width, allow_contract_);
  }

  llvm::Value* Reduce(const llvm::CallInst& call) {
    const Reduction reduction(builder_, call, allow_contract_);
    llvm::Value* total = nullptr;
    for (llvm::Value* operand : call.args()) {
      for (int64_t element = 0; element < ElementCount(*operand); ++element) {
        llvm::Value* term = ElementOf(operand, element);
        total = total == nullptr ? term : reduction.Combine(total, term);
      }
    }
    return total;
  }

  // A column at a time, so that its sums are independent and stay in registers.
  Values Multiply(MatrixMultiply& call, const llvm::SmallBitVector& live) {
    const ProductMeaning product = ProductMeaning::Of(call, allow_contract_);
    const Arithmetic arithmetic(builder_, product);
    const Shape shape = call.shape();
    Values sums(shape.size());
    for (int64_t col = 0; col < shape.cols; ++col) {
      for (int64_t k = 0; k < product.depth; ++k) {
        for (int64_t row = 0; row < shape.rows; ++row) {
          if (!live[row + col * shape.rows]) continue;
          llvm::Value*& sum = sums[row + col * shape.rows];
          llvm::Value* lhs = ElementOf(call.lhs(), row + k * shape.rows);
          sum = arithmetic.AccumulateTerm(
              k, sum, lhs, ElementOf(call.rhs(), k + col * product.depth));
        }
      }
    }
    return sums;
  }

  const GroupLoop& loop_;
  const StackLoop& source_;
  const Target& target_;
  bool allow_contract_;
  llvm::BasicBlock* preheader_;
  llvm::IRBuilder<> builder_;
  llvm::BasicBlock* setup_ = nullptr;
  // The group's first trip, and the first that is left to the source.
  llvm::PHINode* trip_ = nullptr;
  llvm::PHINode* done_ = nullptr;
  llvm::DenseMap<const llvm::Value*, std::pair<llvm::Value*, int64_t>>
      counter_starts_;
  // For each value of the source, a vector for each of its elements.
  llvm::DenseMap<const llvm::Value*, Values> elements_;
  llvm::SmallVector<llvm::WeakTrackingVH> loaded_;
};

}  // namespace

void EmitGroupLoop(const GroupLoop& loop, const Target& target,
                   bool allow_contract) {
  Emitter(loop, target, allow_contract).Run();
}

}  // namespace matlower
