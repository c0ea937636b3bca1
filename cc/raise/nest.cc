#include "cc/raise/nest.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/clobbers.h"
#include "cc/raise/outline.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::raising {
namespace {

constexpr int kFailed = -1;
// The dimension along a memset or a memcpy.
constexpr int kByteDim = kMaxDims - 1;

// Whether `inst` has a form for vectors that gives the same bits.
bool HasVectorForm(const llvm::Instruction& inst) {
  const auto is_number = [](const llvm::Value* value) {
    return IsElement(value->getType()) || value->getType()->isIntegerTy(1);
  };
  if (!is_number(&inst)) return false;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst))
    return IsLaneWiseIntrinsic(call->getIntrinsicID()) &&
           llvm::all_of(call->args(), [&](const llvm::Use& argument) {
             return argument->getType() == call->getType() ||
                    call->paramHasAttr(argument.getOperandNo(),
                                       llvm::Attribute::ImmArg);
           });
  return llvm::isa<llvm::UnaryOperator, llvm::BinaryOperator, llvm::CastInst,
                   llvm::CmpInst, llvm::SelectInst, llvm::FreezeInst>(inst) &&
         llvm::all_of(inst.operand_values(), is_number);
}

// Looks through the phis that only lead a value out of a loop.
llvm::Value* Source(llvm::Value* value) {
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(value);
  return phi != nullptr && phi->getNumIncomingValues() == 1
             ? Source(phi->getIncomingValue(0))
             : value;
}

class Reader {
 public:
  // Reads the first `end` instructions as statements. The rest stay in loops.
  Reader(const Outline& outline, size_t end, const NestAnalyses& analyses)
      : outline_(outline),
        end_(end),
        analyses_(analyses),
        root_(*outline.space.root) {
    nest_.space = outline.space;
    for (const auto [position, inst] : llvm::enumerate(outline.code))
      positions_[inst] = position;
    has_inner_scopes_ =
        llvm::any_of(outline.code, llvm::IsaPred<llvm::NoAliasScopeDeclInst>);
  }

  absl::StatusOr<Nest> Run(const llvm::Loop* cut) && {
    nest_.cut = cut;
    if (end_ > outline_.unconditional) Fail("it branches inside the loops");
    for (llvm::Instruction* inst : outline_.code) {
      if (reason_ == nullptr) Visit(*inst);
    }
    if (reason_ == nullptr) cut != nullptr ? FindHandedOn() : FindResults();
    if (reason_ != nullptr) return absl::InvalidArgumentError(reason_);
    return std::move(nest_);
  }

 private:
  int Fail(const char* reason) {
    if (reason_ == nullptr) reason_ = reason;
    return kFailed;
  }

  bool IsRaised(const llvm::Instruction& inst) const {
    return positions_.lookup(&inst) < end_;
  }
  const llvm::Loop* LoopOf(const llvm::Instruction& inst) const {
    return analyses_.loops.getLoopFor(inst.getParent());
  }
  int DimOf(const llvm::Loop* loop) const {
    return nest_.space.dims.lookup_or(loop, -1);
  }
  DimSet LoopsAround(const llvm::Loop* loop) const {
    DimSet dims = 0;
    for (; loop != nullptr; loop = loop->getParentLoop())
      dims |= DimOf(loop) >= 0 ? Only(DimOf(loop)) : 0;
    return dims;
  }

  void Visit(llvm::Instruction& inst) {
    if (IsHint(inst) || nest_.space.invariants.contains(&inst)) return;
    if (inst.isVolatile() || inst.isAtomic()) {
      Fail("it has a volatile or atomic access");
    } else if (outline_.heads.contains(inst.getParent()) &&
               inst.mayReadOrWriteMemory()) {
      Fail("a loop's test touches memory");
    } else if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(inst)) {
      VisitAccess(inst);
    } else if (auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&inst)) {
      VisitBlock(*block);
    } else if (inst.mayReadOrWriteMemory() || inst.mayHaveSideEffects() ||
               llvm::isa<llvm::AllocaInst>(inst)) {
      VisitOther(inst);
    }
  }

  // What stays in the loops must return, and keep off the raised accesses.
  void VisitOther(const llvm::Instruction& inst) {
    const auto meets = [&](const ArrayAccess& access) {
      llvm::AAMDNodes tags = access.tags;
      tags.Scope = tags.NoAlias = nullptr;
      const llvm::ModRefInfo effect = analyses_.aliases.getModRefInfo(
          &inst,
          llvm::MemoryLocation::getBeforeOrAfter(PointerOf(access), tags));
      return !access.stays && (access.is_store ? llvm::isModOrRefSet(effect)
                                               : llvm::isModSet(effect));
    };
    if (IsRaised(inst) || llvm::isa<llvm::AllocaInst>(inst) ||
        !llvm::isGuaranteedToTransferExecutionToSuccessor(&inst) ||
        llvm::any_of(nest_.accesses, meets))
      Fail(llvm::isa<llvm::CallBase>(inst)
               ? "it calls a function that may touch the arrays"
               : kNotAffine);
  }

  static const llvm::Value* PointerOf(const ArrayAccess& access) {
    const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(access.inst);
    if (block == nullptr) return llvm::getLoadStorePointerOperand(access.inst);
    return block->getArgOperand(access.is_store ? 0 : 1);
  }

  // Returns the index of the new access.
  int AddAccess(llvm::Instruction& inst, llvm::Value* pointer,
                llvm::Type* element, llvm::Align align, bool is_store) {
    const std::optional<Affine> address =
        AffineOf(*pointer, LoopOf(inst), analyses_.evolution, nest_.space);
    const DimSet loops = LoopsAround(LoopOf(inst));
    if (!address || (address->dims() & ~loops) != 0 ||
        pointer->getType()->getPointerAddressSpace() != 0)
      return Fail(kNotAffine);
    if (!IsElement(element)) return Fail(kOddElements);
    ArrayAccess& access = nest_.accesses.emplace_back(
        ArrayAccess{.inst = &inst,
                    .element = element,
                    .element_bytes = element->getScalarSizeInBits() / 8,
                    .align = align,
                    .tags = inst.getAAMetadata(),
                    .address = *address,
                    .loops = loops,
                    .is_store = is_store,
                    .stays = !IsRaised(inst)});
    access.tags.TBAAStruct = nullptr;
    if (has_inner_scopes_) access.tags.Scope = access.tags.NoAlias = nullptr;
    if (is_store && IsRaised(inst)) nest_.raised_stores.push_back(&inst);
    return static_cast<int>(nest_.accesses.size()) - 1;
  }

  void VisitAccess(llvm::Instruction& inst) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
    const int index =
        AddAccess(inst, llvm::getLoadStorePointerOperand(&inst),
                  llvm::getLoadStoreType(&inst),
                  llvm::getLoadStoreAlignment(&inst), store != nullptr);
    if (!IsRaised(inst)) {
      if (index != kFailed) return;
      reason_ = nullptr;
      return VisitOther(inst);
    }
    if (index == kFailed) return;
    if (store == nullptr) {
      loads_[&inst] = index;
      return;
    }
    const ArrayAccess& access = nest_.accesses[index];
    const DimSet repeats = access.loops & ~access.address.dims();
    const int term = repeats == 0 ? TermOf(store->getValueOperand(), inst)
                                  : SumInMemory(index, repeats);
    nest_.accesses[index].term = term;
  }

  // LLVM makes these of the loops that clear or copy a row.
  void VisitBlock(llvm::MemIntrinsic& block) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(block.getLength());
    const auto store =
        llvm::find_if(outline_.code, llvm::IsaPred<llvm::StoreInst>);
    if (!IsRaised(block) || length == nullptr || store == outline_.code.end() ||
        !length->getValue().isIntN(20))
      return VisitOther(block);
    llvm::Type* element = llvm::getLoadStoreType(*store);
    if (!IsElement(element)) return VisitOther(block);
    const int64_t bytes = element->getScalarSizeInBits() / 8;
    const int64_t count = length->getSExtValue() / bytes;
    int64_t& trips = nest_.space.trips[kByteDim];
    if (count < 2 || count * bytes != length->getSExtValue() ||
        (trips != 1 && trips != count))
      return VisitOther(block);
    trips = count;
    const auto add = [&](llvm::Value* pointer, llvm::MaybeAlign align,
                         bool is_store) {
      const int index =
          AddAccess(block, pointer, element,
                    llvm::commonAlignment(align.valueOrOne(), bytes), is_store);
      if (index != kFailed)
        nest_.accesses[index].address.steps[kByteDim] = bytes;
      return index;
    };
    int term = kFailed;
    if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&block)) {
      const int load = add(copy->getRawSource(), copy->getSourceAlign(), false);
      if (load != kFailed) term = LoadTerm(load);
    } else if (auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&block)) {
      const auto* byte = llvm::dyn_cast<llvm::Constant>(fill->getValue());
      if (byte != nullptr && byte->isNullValue())
        term = Scalar(llvm::Constant::getNullValue(element));
    }
    if (term == kFailed) return VisitOther(block);
    const int index = add(block.getRawDest(), block.getDestAlign(), true);
    if (index == kFailed) return;
    ArrayAccess& access = nest_.accesses[index];
    access.term = term;
    if ((access.loops & ~access.address.dims()) != 0) Fail(kOverwrites);
  }

  int Add(Term term) {
    if (llvm::is_contained(term.inputs, kFailed)) return kFailed;
    for (const int input : term.inputs) term.dims |= nest_.terms[input].dims;
    term.dims &= ~term.depth;
    if (term.type == nullptr) term.type = term.value->getType();
    nest_.terms.push_back(std::move(term));
    return static_cast<int>(nest_.terms.size()) - 1;
  }

  int Scalar(llvm::Value* value) { return Add({.value = value}); }

  int LoadTerm(int index) {
    const ArrayAccess& access = nest_.accesses[index];
    return nest_.accesses[index].term = Add({.kind = Term::Kind::kLoad,
                                             .value = access.inst,
                                             .type = access.element,
                                             .dims = access.address.dims(),
                                             .access = index});
  }

  // What `user` sees of `value`.
  int TermOf(llvm::Value* value, const llvm::Instruction& user) {
    return TermAt(value, LoopOf(user));
  }

  int TermAt(llvm::Value* value, const llvm::Loop* scope) {
    if (reason_ != nullptr) return kFailed;
    const auto [found, is_new] = terms_.try_emplace({value, scope}, kFailed);
    if (!is_new)
      return found->second != kFailed ? found->second : Fail(kCarries);
    const int term = NewTerm(value, scope);
    return terms_[{value, scope}] = term;
  }

  int NewTerm(llvm::Value* value, const llvm::Loop* scope) {
    if (nest_.space.IsInvariant(value)) return Scalar(value);
    auto& inst = *llvm::cast<llvm::Instruction>(value);
    if (const std::optional<Affine> index =
            AffineOf(inst, scope, analyses_.evolution, nest_.space);
        index && (index->dims() & ~LoopsAround(scope)) == 0) {
      return Add({.kind = Term::Kind::kIndex,
                  .value = value,
                  .dims = index->dims(),
                  .index = *index});
    }
    const llvm::Loop* loop = LoopOf(inst);
    if (!loop->contains(scope)) return AfterLoop(inst, scope);
    if (loop != scope) return TermAt(value, loop);
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&inst)) {
      if (phi->getNumIncomingValues() == 1)
        return TermAt(phi->getIncomingValue(0), loop);
      if (DimOf(loop) >= 0) return Fail(kCarries);
      return TermAt(Start(*phi), loop->getParentLoop());
    }
    if (loads_.contains(&inst)) return LoadTerm(loads_[&inst]);
    if (!HasVectorForm(inst)) return Fail("an operation has no vector form");
    Term term{.kind = Term::Kind::kLaneWise, .value = value};
    auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
    for (llvm::Value* operand :
         call != nullptr ? call->args() : inst.operands())
      term.inputs.push_back(TermAt(operand, loop));
    return Add(std::move(term));
  }

  llvm::Value* Start(const llvm::PHINode& phi) const {
    return phi.getIncomingValueForBlock(LoopOf(phi)->getLoopPredecessor());
  }
  llvm::Value* Next(const llvm::PHINode& phi) const {
    return phi.getIncomingValueForBlock(LoopOf(phi)->getLoopLatch());
  }

  static bool TestsFirst(const llvm::Loop& loop) {
    return loop.getExitingBlock() != loop.getLoopLatch();
  }
  // What code after the loop sees of `phi`.
  llvm::Value* Last(llvm::PHINode& phi) const {
    return TestsFirst(*LoopOf(phi)) ? &phi : Next(phi);
  }

  // The phi of an inner loop that starts from `phi` and gives its next value.
  llvm::PHINode* Continuation(const llvm::PHINode& phi) const {
    for (const llvm::Loop* inner : *LoopOf(phi)) {
      for (llvm::PHINode& other : inner->getHeader()->phis()) {
        if (Start(other) == &phi && Source(Last(other)) == Source(Next(phi)))
          return &other;
      }
    }
    return nullptr;
  }

  // What `inst` is left as, when its loop has ended.
  int AfterLoop(llvm::Instruction& inst, const llvm::Loop* scope) {
    const llvm::Loop& loop = *LoopOf(inst);
    int term = kFailed;
    for (llvm::PHINode& phi : loop.getHeader()->phis()) {
      if (&inst != Last(phi)) continue;
      term = DimOf(&loop) >= 0 ? SumInPhi(phi) : TermAt(Next(phi), &loop);
    }
    if (term == kFailed && DimOf(&loop) < 0 && !TestsFirst(loop))
      term = TermAt(&inst, &loop);
    if (term == kFailed || (nest_.terms[term].dims & ~LoopsAround(scope)) != 0)
      return Fail(kLastTrip);
    return term;
  }

  int SumInPhi(llvm::PHINode& phi) {
    if (sums_.contains(&phi)) return sums_[&phi];
    llvm::PHINode* inner = &phi;
    while (llvm::PHINode* deeper = Continuation(*inner)) inner = deeper;
    const llvm::Loop* loop = LoopOf(*inner);
    const llvm::Loop* outside = LoopOf(phi)->getParentLoop();
    auto* next = llvm::dyn_cast<llvm::Instruction>(Next(*inner));
    const std::optional<Update> update =
        next != nullptr && LoopOf(*next) == loop
            ? MatchUpdate(*next, [&](llvm::Value* sum) { return sum == inner; })
            : std::nullopt;
    if (!update) return Fail(kCarries);
    const int sum =
        AddSum(*next, *update, LoopsAround(loop) & ~LoopsAround(outside),
               TermAt(Start(phi), outside));
    return sums_[&phi] = sum;
  }

  // The final value of a store that the loops `repeats` do again and again.
  int SumInMemory(int store, DimSet repeats) {
    const ArrayAccess access = nest_.accesses[store];
    auto* value = llvm::dyn_cast<llvm::Instruction>(access.inst->getOperand(0));
    const llvm::Loop* loop = LoopOf(*access.inst);
    if (value == nullptr || LoopOf(*value) != loop) return Fail(kOverwrites);
    // LLVM keeps the sum in a phi too, once it has seen the loop.
    for (llvm::PHINode& phi : loop->getHeader()->phis()) {
      if (Next(phi) == value && DimOf(loop) >= 0 &&
          repeats == Only(DimOf(loop)))
        return SumInPhi(phi);
    }
    const std::optional<Update> update =
        MatchUpdate(*value, [&](llvm::Value* sum) {
          const auto load = loads_.find(sum);
          return load != loads_.end() && sum->hasOneUse() &&
                 nest_.accesses[load->second].address == access.address &&
                 nest_.accesses[load->second].loops == access.loops;
        });
    if (!update || !value->hasOneUse()) return Fail(kOverwrites);
    nest_.accesses[store].updates = loads_[update->sum];
    return AddSum(*value, *update, repeats, TermOf(update->sum, *value));
  }

  int AddSum(llvm::Instruction& inst, const Update& update, DimSet depth,
             int start) {
    llvm::Type* type = inst.getType();
    if (!IsElement(type)) return Fail(kOddElements);
    const int lhs = TermOf(update.lhs, inst);
    const int rhs = update.rhs != nullptr ? TermOf(update.rhs, inst)
                    : type->isIntegerTy()
                        ? Scalar(llvm::ConstantInt::get(type, 1))
                        : Scalar(llvm::ConstantFP::get(type, 1));
    if (reason_ != nullptr) return kFailed;
    const DimSet rows = nest_.terms[lhs].dims & ~depth;
    const DimSet cols = nest_.terms[rhs].dims & ~depth;
    if ((rows & cols) != 0 || (nest_.terms[start].dims & ~(rows | cols)) != 0)
      return Fail("its sum is not that of a matrix product");
    return Add({.kind = Term::Kind::kSum,
                .value = &inst,
                .inputs = {start, lhs, rhs},
                .depth = depth,
                .flags = update.flags,
                .subtracts = update.subtracts,
                .is_plain = update.rhs == nullptr});
  }

  static bool IsUsedAfter(const llvm::Instruction& inst,
                          const llvm::Loop& loop) {
    return llvm::any_of(inst.users(), [&](const llvm::User* user) {
      return !loop.contains(llvm::cast<llvm::Instruction>(user));
    });
  }

  void FindResults() {
    for (llvm::Instruction* inst : outline_.code) {
      if (nest_.space.invariants.contains(inst) || !IsUsedAfter(*inst, root_))
        continue;
      if (!IsElement(inst->getType()) && !inst->getType()->isIntOrPtrTy())
        Fail(kLastTrip);
      nest_.results.push_back({inst, TermAt(inst, root_.getParentLoop())});
    }
  }

  // The loops before the cut go, so the rest may take only sums from them.
  // Other values are computed again there, and must not read what has changed.
  void FindHandedOn() {
    for (const auto& [loop, position] : outline_.ends) {
      if (position > end_ || !loop->getParentLoop()->contains(nest_.cut) ||
          loop->contains(nest_.cut->getParentLoop()))
        continue;
      nest_.raised_loops.push_back(loop);
      for (llvm::Instruction* inst : outline_.code) {
        if (loop->contains(inst) && !nest_.space.invariants.contains(inst) &&
            IsUsedAfter(*inst, *loop))
          HandOn(*inst, *loop);
      }
    }
    const auto is_overwritten = [&](const ArrayAccess& load) {
      return llvm::any_of(nest_.accesses, [&](const ArrayAccess& store) {
        return store.is_store && store.term != kFailed && &store > &load;
      });
    };
    for (const ArrayAccess& access : nest_.accesses) {
      if (!access.is_store && !access.stays &&
          LoopOf(*access.inst)->contains(nest_.cut->getParentLoop()) &&
          is_overwritten(access) && IsUsedByRest(*access.inst))
        Fail("it reads an element, and uses it after overwriting it");
    }
  }

  void HandOn(llvm::Instruction& inst, const llvm::Loop& loop) {
    const int term = TermAt(&inst, loop.getParentLoop());
    if (term != kFailed && IsElement(inst.getType())) {
      nest_.handed_on.push_back({&inst, term});
    } else {
      Fail(kLastTrip);
    }
  }

  bool IsUsedByRest(const llvm::Instruction& start) const {
    llvm::SmallSetVector<const llvm::Instruction*, 8> reached;
    reached.insert(&start);
    for (size_t next = 0; next < reached.size(); ++next) {
      for (const llvm::User* user : reached[next]->users()) {
        const auto* inst = llvm::cast<llvm::Instruction>(user);
        if (!positions_.contains(inst) || !IsRaised(*inst)) return true;
        if (LoopOf(*inst)->contains(nest_.cut->getParentLoop()))
          reached.insert(inst);
      }
    }
    return false;
  }

  static constexpr const char* kLastTrip =
      "a value from a loop's last trip is used after it";
  static constexpr const char* kOddElements =
      "its elements are not floats, doubles or integers";
  static constexpr const char* kNotAffine =
      "an address does not move by constant steps";
  static constexpr const char* kCarries =
      "a loop carries a value that is not a sum of products";
  static constexpr const char* kOverwrites =
      "it stores to one element again and again, but not a sum of products";

  const Outline& outline_;
  size_t end_;
  const NestAnalyses& analyses_;
  const llvm::Loop& root_;
  Nest nest_;
  const char* reason_ = nullptr;
  bool has_inner_scopes_ = false;
  llvm::DenseMap<const llvm::Instruction*, size_t> positions_;
  llvm::DenseMap<const llvm::Value*, int> loads_;
  llvm::DenseMap<const llvm::PHINode*, int> sums_;
  llvm::DenseMap<std::pair<const llvm::Value*, const llvm::Loop*>, int> terms_;
};

}  // namespace

bool IsElement(const llvm::Type* type) {
  return type->isFloatTy() || type->isDoubleTy() || type->isIntegerTy(8) ||
         type->isIntegerTy(16) || type->isIntegerTy(32) ||
         type->isIntegerTy(64);
}

int64_t Nest::Size(DimSet dims) const {
  uint64_t size = 1;
  for (int dim = 0; dim < kMaxDims; ++dim) {
    if ((dims & Only(dim)) != 0)
      size = std::min(size * space.trips[dim], uint64_t{1} << 40);
  }
  return static_cast<int64_t>(size);
}

bool Nest::HasProduct() const {
  return llvm::any_of(terms, [](const Term& term) {
    return term.kind == Term::Kind::kSum && !term.is_plain && term.dims != 0;
  });
}

absl::StatusOr<Nest> ReadNest(const llvm::Loop& root,
                              const NestAnalyses& analyses) {
  const absl::StatusOr<Outline> outline = OutlineNest(root, analyses);
  if (!outline.ok()) return outline.status();
  absl::StatusOr<Nest> whole =
      Reader(*outline, outline->code.size(), analyses).Run(nullptr);
  if (whole.ok()) return whole;
  for (const auto& [loop, position] : llvm::reverse(outline->ends)) {
    absl::StatusOr<Nest> part = Reader(*outline, position, analyses).Run(loop);
    if (part.ok() && part->HasProduct()) return part;
  }
  return whole;
}

std::optional<Update> MatchUpdate(
    const llvm::Value& value, llvm::function_ref<bool(llvm::Value*)> is_sum) {
  using Op = llvm::Instruction;
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&value);
  if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::fmuladd) {
    if (!is_sum(call->getArgOperand(2))) return std::nullopt;
    llvm::FastMathFlags flags = call->getFastMathFlags();
    flags.setAllowContract();
    return Update{call->getArgOperand(2), call->getArgOperand(0),
                  call->getArgOperand(1), flags};
  }
  const auto* add = llvm::dyn_cast<llvm::BinaryOperator>(&value);
  if (add == nullptr) return std::nullopt;
  Update update{
      .sum = add->getOperand(0),
      .lhs = add->getOperand(1),
      .subtracts = add->getOpcode() == Op::Sub || add->getOpcode() == Op::FSub};
  if (!update.subtracts) {
    if (add->getOpcode() != Op::Add && add->getOpcode() != Op::FAdd)
      return std::nullopt;
    if (!is_sum(update.sum)) std::swap(update.sum, update.lhs);
  }
  if (!is_sum(update.sum)) return std::nullopt;
  const bool is_real = value.getType()->isFloatingPointTy();
  if (is_real) update.flags = add->getFastMathFlags();
  const auto* multiply = llvm::dyn_cast<llvm::BinaryOperator>(update.lhs);
  if (multiply != nullptr &&
      multiply->getOpcode() == (is_real ? Op::FMul : Op::Mul)) {
    update.lhs = multiply->getOperand(0);
    update.rhs = multiply->getOperand(1);
    if (is_real) update.flags &= multiply->getFastMathFlags();
  }
  return update;
}

}  // namespace matlower::raising
