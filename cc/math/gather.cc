#include "cc/math/gather.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/remarks.h"
#include "cc/math/formulas.h"
#include "cc/math/library.h"
#include "cc/math/packer.h"
#include "cc/math/traces.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

using math::Packer;
using math::Scalars;
using math::Trace;

constexpr Remarks kRemarks("matlower-gather");
constexpr size_t kMaxLanes = 64;
constexpr size_t kMaxBlockLength = 1024;
// These bound the search for where an element came from.
constexpr int kMaxMoves = 128;
constexpr int64_t kMaxElements = 1024;

bool IsSeed(const llvm::Instruction& inst, const Target& target) {
  return inst.getType()->isFloatingPointTy() &&
         math::GainsFromVectors(inst, target);
}

std::vector<llvm::Instruction*> InstructionsOf(const Trace& trace) {
  std::vector<llvm::Instruction*> all;
  for (llvm::BasicBlock* block : trace)
    llvm::append_range(all, llvm::make_pointer_range(*block));
  return all;
}

// The scalar that was put into `lane` of `vector`, or null.
llvm::Value* ScalarAt(llvm::Value* vector, int64_t lane) {
  for (int moves = 0; moves < kMaxMoves; ++moves) {
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(vector))
      return constant->getAggregateElement(lane);
    auto* move = llvm::dyn_cast<llvm::Instruction>(vector);
    if (move == nullptr || !IsMove(*move)) return nullptr;
    const std::optional<Source> source = SourceOf(*move, lane);
    if (!source) return nullptr;
    vector = move->getOperand(source->operand);
    lane = source->element;
    if (!vector->getType()->isVectorTy()) return vector;
  }
  return nullptr;
}

// A scalar that passes through an array would seem to depend on all the others.
bool ForwardElements(const Trace& trace) {
  bool changed = false;
  for (llvm::Instruction* inst : InstructionsOf(trace)) {
    if (!llvm::isa<llvm::ExtractElementInst>(inst) || !IsMove(*inst)) continue;
    if (llvm::Value* scalar =
            ScalarAt(inst->getOperand(0), SourceOf(*inst, 0)->element)) {
      inst->replaceAllUsesWith(scalar);
      inst->eraseFromParent();
      changed = true;
    }
  }
  return changed;
}

// sin, cos and tan of one vector cost little more than one of them does. So
// this gives each function in `calls` the same angles, in the same order,
// where they fit one register of `lanes`.
std::vector<Scalars> OnSharedAngles(const Scalars& calls, size_t least,
                                    size_t lanes) {
  llvm::MapVector<llvm::Value*, llvm::Instruction*> angles;
  llvm::MapVector<MathFunction, llvm::DenseMap<llvm::Value*, llvm::Value*>>
      by_function;
  for (llvm::Value* value : calls) {
    auto* call = llvm::cast<llvm::Instruction>(value);
    angles.try_emplace(call->getOperand(0), call);
    by_function[*MathFunctionOf(*call)].try_emplace(call->getOperand(0), call);
  }
  std::vector<Scalars> groups;
  if (angles.size() < least) return groups;
  for (const auto& [function, call_of] : by_function) {
    Scalars& group = groups.emplace_back();
    for (const auto [angle, first] : angles) {
      if (llvm::Value* call = call_of.lookup(angle)) {
        group.push_back(call);
      } else if (angles.size() <= lanes) {
        group.push_back(llvm::IRBuilder<>(first).CreateCall(
            DeclareMathOp(*first->getModule(), function, angle->getType()),
            angle));
      }
    }
  }
  return groups;
}

// If `tests` is a vector of truth values that one chain of `or`s takes in full,
// as the checks of the calls' domains are, this reduces it as a vector.
void ReduceTests(llvm::Instruction& tests) {
  using llvm::PatternMatch::m_Or;
  using llvm::PatternMatch::m_Value;
  const auto is_or = [](llvm::Value* value) {
    return llvm::PatternMatch::match(value, m_Or(m_Value(), m_Value()));
  };
  llvm::MapVector<llvm::User*, llvm::SmallVector<llvm::Use*>> by_chain;
  for (llvm::User* lane : tests.users()) {
    if (!llvm::isa<llvm::ExtractElementInst>(lane)) continue;
    for (llvm::Use& use : lane->uses()) {
      llvm::User* end = use.getUser();
      if (!is_or(end)) continue;
      for (int i = 0;
           i < kMaxElements && end->hasOneUse() && is_or(end->user_back()); ++i)
        end = end->user_back();
      // A lane's second use in the same chain must not count twice.
      llvm::SmallVector<llvm::Use*>& uses = by_chain[end];
      if (uses.empty() || uses.back()->get() != lane) uses.push_back(&use);
    }
  }
  for (const auto& [end, uses] : by_chain) {
    if (std::cmp_not_equal(uses.size(), LaneCount(tests.getType()))) continue;
    llvm::IRBuilder<> builder(tests.getNextNode());
    for (llvm::Use* use : uses) use->set(builder.getFalse());
    uses.front()->set(builder.CreateOrReduce(&tests));
    // The chain may have been marked as having no two operands set.
    for (llvm::Use* use : uses) {
      for (llvm::User* link = use->getUser();; link = link->user_back()) {
        llvm::cast<llvm::Instruction>(link)->dropPoisonGeneratingFlags();
        if (link == end) break;
      }
    }
  }
}

bool IsFinishedArray(const llvm::Instruction& inst) {
  using Insert = llvm::InsertElementInst;
  using Shuffle = llvm::ShuffleVectorInst;
  return llvm::isa<Insert, Shuffle>(inst) &&
         LaneCount(inst.getType()) <= kMaxElements &&
         !llvm::all_of(inst.users(), llvm::IsaPred<Insert, Shuffle>);
}

// An array that is filled with the lanes of whole vectors, one after the other
// or in turns, is put together from those vectors.
void Reassemble(llvm::Instruction& array, Packer& packer) {
  const int64_t size = LaneCount(array.getType());
  Scalars elements;
  for (int64_t i = 0; i < size; ++i) elements.push_back(ScalarAt(&array, i));
  if (llvm::is_contained(elements, nullptr)) return;
  const auto pack_of = [&](llvm::Value* element) -> llvm::Value* {
    auto* read = llvm::dyn_cast<llvm::ExtractElementInst>(element);
    return read != nullptr &&
                   llvm::is_contained(packer.packs(), read->getOperand(0))
               ? read->getOperand(0)
               : nullptr;
  };
  const auto* first = llvm::find_if(elements, pack_of);
  if (first >= elements.end() - 1) return;
  const int64_t lanes = LaneCount(pack_of(*first)->getType());
  if (size % lanes != 0) return;
  const int64_t count = size / lanes;
  const bool in_turns = count > 1 && pack_of(first[0]) != pack_of(first[1]);
  const auto part_of = [&](int64_t part) {
    Scalars scalars;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      scalars.push_back(ScalarAt(
          &array, in_turns ? lane * count + part : part * lanes + lane));
    }
    return scalars;
  };
  if (!llvm::all_of(llvm::seq(count), [&](int64_t part) {
        return packer.IsAtHand(part_of(part));
      }))
    return;
  llvm::SmallVector<llvm::Value*> parts;
  for (const int64_t part : llvm::seq(count))
    parts.push_back(packer.VectorOf(part_of(part), array));
  llvm::IRBuilder<> builder(&array);
  llvm::Value* whole =
      count == 1 ? parts[0] : llvm::concatenateVectors(builder, parts);
  if (in_turns)
    whole =
        llvm::MatrixBuilder(builder).CreateMatrixTranspose(whole, lanes, count);
  // The array may be the very vector that the packer made of these scalars.
  if (whole != &array) array.replaceAllUsesWith(whole);
}

// Lanes that only a failing check reads are then not read otherwise.
void SinkLanes(llvm::Instruction& vector) {
  for (llvm::User* user : vector.users()) {
    auto* lane = llvm::dyn_cast<llvm::ExtractElementInst>(user);
    if (lane == nullptr || !lane->hasOneUse()) continue;
    auto* reader = llvm::cast<llvm::Instruction>(lane->user_back());
    if (!llvm::isa<llvm::PHINode>(reader) && lane->getType()->isIntegerTy(1))
      lane->moveBefore(reader->getIterator());
  }
}

// Each new instruction makes LLVM number its whole block again. So long blocks
// are cut up for as long as this object lives.
class ShortBlocks {
 public:
  explicit ShortBlocks(llvm::Function& function) {
    std::vector<llvm::Instruction*> cuts;
    for (llvm::BasicBlock& block : function) {
      const auto rest = llvm::make_range(block.getFirstNonPHIIt(), block.end());
      for (const auto [index, inst] : llvm::enumerate(rest)) {
        if (index % kMaxBlockLength == kMaxBlockLength - 1)
          cuts.push_back(&inst);
      }
    }
    for (llvm::Instruction* cut : llvm::reverse(cuts))
      pieces_.push_back(cut->getParent()->splitBasicBlock(cut));
  }
  ShortBlocks(const ShortBlocks&) = delete;
  ~ShortBlocks() {
    for (llvm::BasicBlock* piece : llvm::reverse(pieces_))
      llvm::MergeBlockIntoPredecessor(piece);
  }

 private:
  std::vector<llvm::BasicBlock*> pieces_;
};

class Gatherer {
 public:
  Gatherer(llvm::Function& function, const Target& target)
      : target_(target), traces_(function), packer_(traces_) {}

  bool Run() {
    bool changed = false;
    for (const Trace& trace : traces_.all()) changed |= Gather(trace);
    for (llvm::Instruction* pack : packer_.packs()) {
      if (pack->getType()->isIntOrIntVectorTy(1)) {
        ReduceTests(*pack);
        SinkLanes(*pack);
      }
    }
    return changed;
  }

 private:
  // Calls that have equally many calls before them, on their longest paths,
  // can't depend on each other. Nor can two such groups wait for each other.
  std::vector<Scalars> IndependentCalls(const Trace& trace) const {
    llvm::DenseMap<const llvm::Value*, int> depths;
    llvm::MapVector<std::tuple<int, MathFunction, llvm::Type*>, Scalars> groups;
    for (llvm::Instruction* inst : InstructionsOf(trace)) {
      int depth = 0;
      for (const llvm::Value* operand : inst->operand_values())
        depth = std::max(depth, depths.lookup(operand));
      if (IsSeed(*inst, target_)) {
        const MathFunction function = *MathFunctionOf(*inst);
        groups[{++depth,
                math::IsCircular(function) ? MathFunction::kSin : function,
                inst->getType()}]
            .push_back(inst);
      }
      if (depth != 0) depths[inst] = depth;
    }
    auto ordered = groups.takeVector();
    llvm::stable_sort(ordered, [](const auto& a, const auto& b) {
      return std::get<int>(a.first) < std::get<int>(b.first);
    });
    std::vector<Scalars> found;
    for (auto& [key, calls] : ordered) {
      if (calls.size() > 1) found.push_back(std::move(calls));
    }
    return found;
  }

  // Vectors would keep LLVM from vectorising a loop, which uses all the lanes.
  size_t LeastCalls(const Trace& trace, const llvm::Value& call) const {
    return !llvm::isa<MathCall>(call) && traces_.IsInInnermostLoop(trace)
               ? target_.Lanes(call.getType())
               : 2;
  }

  void PackCalls(Scalars calls, size_t least) {
    while (calls.size() >= least) {
      llvm::Instruction& first = traces_.FirstOf(calls);
      Scalars members;
      Scalars later;
      for (llvm::Value* call : calls) {
        const bool joins =
            call == &first ||
            (members.size() + 1 < kMaxLanes && later.size() < kMaxLanes &&
             traces_.MakeOperandsAvailable(*llvm::cast<llvm::Instruction>(call),
                                           first));
        (joins ? members : later).push_back(call);
      }
      const llvm::StringRef name = InfoOf(*MathFunctionOf(first)).name;
      if (llvm::Value* packed =
              members.size() < least ? nullptr : packer_.Pack(members)) {
        kRemarks.Applied(*llvm::cast<llvm::Instruction>(packed),
                         "GatheredCalls",
                         llvm::Twine(members.size()) + " calls of " + name +
                             " became one on a vector");
      }
      calls = std::move(later);
    }
  }

  bool Gather(const Trace& trace) {
    if (llvm::count_if(InstructionsOf(trace),
                       [&](auto* inst) { return IsSeed(*inst, target_); }) < 2)
      return false;
    bool changed = ForwardElements(trace);
    const size_t packs_before = packer_.packs().size();
    for (Scalars& calls : IndependentCalls(trace)) {
      const auto& first = *llvm::cast<llvm::Instruction>(calls.front());
      const size_t least = LeastCalls(trace, first);
      if (!math::IsCircular(*MathFunctionOf(first))) {
        PackCalls(std::move(calls), least);
        continue;
      }
      for (Scalars& group :
           OnSharedAngles(calls, least, target_.Lanes(first.getType()))) {
        PackCalls(std::move(group), least);
        changed = true;
      }
    }
    if (packer_.packs().size() == packs_before) return changed;
    packer_.PackUsers();
    for (llvm::Instruction* inst : InstructionsOf(trace)) {
      if (IsFinishedArray(*inst)) Reassemble(*inst, packer_);
    }
    return true;
  }

  const Target& target_;
  math::Traces traces_;
  Packer packer_;
};

}  // namespace

bool GatherMathCalls(llvm::Function& function, const Target& target) {
  const auto is_seed = [&](const llvm::Instruction& inst) {
    return IsSeed(inst, target);
  };
  if (target.vector_bits == 0 || function.hasOptNone() ||
      llvm::count_if(llvm::instructions(function), is_seed) < 2)
    return false;
  const ShortBlocks short_blocks(function);
  if (!Gatherer(function, target).Run()) return false;
  llvm::SmallVector<llvm::WeakTrackingVH> unused;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (inst.use_empty()) unused.push_back(&inst);
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
  return true;
}

}  // namespace matlower
