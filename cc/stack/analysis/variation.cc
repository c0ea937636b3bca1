#include "cc/stack/analysis/variation.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PatternMatch.h"

namespace matlower::stack {
namespace {

using Stride = std::optional<int64_t>;

// Neither a product of two of these nor a long sum of products overflows.
constexpr unsigned kStrideBits = 26;

Stride AsStride(const llvm::APInt& number) {
  if (!number.isSignedIntN(kStrideBits)) return std::nullopt;
  return number.getSExtValue();
}

Stride AsStride(const llvm::SCEV* step) {
  const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(step);
  return constant != nullptr ? AsStride(constant->getAPInt()) : std::nullopt;
}

// Returns `a + b * scale`.
Stride Combine(Stride a, Stride b, Stride scale) {
  if (b == 0) return a;
  if (!a || !b || !scale || !llvm::isInt<kStrideBits>(*a + *b * *scale))
    return std::nullopt;
  return *a + *b * *scale;
}

// Finds where the items that one branch parts may meet again. Each of its edges
// gets a label, which blocks pass on. Where two labels meet, a new one starts.
class Parting {
 public:
  Parting(const Region& region, std::vector<Flow>& flow)
      : region_(region),
        flow_(flow),
        labels_(flow.size(), kNone),
        repeating_(flow.size(), kNone) {}

  void Follow(int branch) {
    const auto size = static_cast<int>(flow_.size());
    const llvm::Loop* around = region_.nodes[branch].loop;
    for (int at = branch; at < size; ++at) {
      if (at == branch || labels_[at] != kNone) {
        for (const llvm::BasicBlock* next :
             DistinctSuccessors(region_.nodes[at].block))
          Send(at, region_.TargetOf(next),
               at == branch ? count_++ : labels_[at]);
      }
      while (around != region_.loop &&
             region_.nodes[HeaderOf(around)].loop_end == at + 1) {
        CloseLoop(HeaderOf(around));
        around = around->getParentLoop();
      }
    }
  }

 private:
  static constexpr int kNone = -1;
  struct Edge {
    int from;
    int to;
    int label;
  };

  int HeaderOf(const llvm::Loop* loop) const {
    return region_.PositionOf(loop->getHeader());
  }

  void Send(int from, int to, int label) {
    sent_.push_back({from, to, label});
    if (to < 0) return;
    int& known = (to <= from ? repeating_ : labels_)[to];
    if (known != kNone && known != label) {
      flow_[to].is_join = true;
      label = count_++;
    }
    known = label;
  }

  // The items that go round again may take any exit, in a later trip.
  void CloseLoop(int header) {
    const int label = repeating_[header];
    if (label == kNone) return;
    const int end = region_.nodes[header].loop_end;
    const auto is_inside = [&](int at) { return at >= header && at < end; };
    flow_[header].thins_out |= llvm::any_of(sent_, [&](const Edge& edge) {
      return !is_inside(edge.to) && edge.label != label;
    });
    for (int at = header; at < end; ++at) {
      for (const llvm::BasicBlock* next :
           DistinctSuccessors(region_.nodes[at].block)) {
        const int to = region_.TargetOf(next);
        if (!is_inside(to)) Send(at, to, label);
      }
    }
  }

  const Region& region_;
  std::vector<Flow>& flow_;
  // By position: the label that comes forwards, and that of the back edges.
  std::vector<int> labels_;
  std::vector<int> repeating_;
  std::vector<Edge> sent_;
  int count_ = 0;
};

class Solver {
 public:
  Solver(const Region& region, const Locals& locals, const Order& order,
         llvm::ScalarEvolution& evolution, Variation& found)
      : region_(region),
        locals_(locals),
        order_(order),
        evolution_(evolution),
        found_(found) {}

  // Returns whether anything was learnt.
  bool Update(llvm::Instruction& inst) {
    if (found_.IsVarying(&inst)) return false;
    if (inst.isTerminator()) return UpdateBranch(inst);
    const Stride stride = order_.IsOrdered(&inst) ? Stride() : Compute(inst);
    const auto [known, is_new] = found_.strides.try_emplace(&inst, stride);
    if (is_new || known->second == stride) return is_new;
    known->second = std::nullopt;
    return true;
  }

 private:
  Stride Of(const llvm::Value* value) const { return found_.StrideOf(value); }

  bool UpdateBranch(const llvm::Instruction& branch) {
    const int at = region_.PositionOf(branch);
    const llvm::Value* condition = region_.ConditionOf(at);
    if (condition == nullptr || found_.IsUniform(condition)) return false;
    found_.strides[&branch] = std::nullopt;
    found_.flow[at].diverges = true;
    Parting(region_, found_.flow).Follow(at);
    return true;
  }

  Stride OfPhi(const llvm::PHINode& phi) const {
    if (const llvm::SCEV* step = region_.StepOf(phi)) return AsStride(step);
    if (found_.flow[region_.PositionOf(phi)].is_join) return std::nullopt;
    std::optional<Stride> common;
    for (const llvm::Value* value : phi.incoming_values()) {
      // What a back edge brings is not known in the first round.
      if (llvm::isa<llvm::UndefValue>(value) ||
          (region_.PositionOf(*value) >= 0 && !found_.strides.contains(value)))
        continue;
      if (common && *common != Of(value)) return std::nullopt;
      common = Of(value);
    }
    return common.value_or(0);
  }

  Stride OfAddress(const llvm::GetElementPtrInst& address) const {
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> scales;
    llvm::APInt offset(64, 0);
    const llvm::DataLayout& layout = address.getDataLayout();
    if (layout.getIndexTypeSizeInBits(address.getType()) != 64 ||
        !address.collectOffset(layout, 64, scales, offset))
      return std::nullopt;
    Stride stride = Of(address.getPointerOperand());
    for (const auto& [index, scale] : scales) {
      // A narrow index may wrap within the group.
      if (Of(index) != 0 && !index->getType()->isIntegerTy(64))
        return std::nullopt;
      stride = Combine(stride, Of(index), AsStride(scale));
    }
    return stride;
  }

  Stride OfInteger(llvm::Instruction& inst) const {
    namespace pm = llvm::PatternMatch;
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    const llvm::APInt* number = nullptr;
    if (pm::match(&inst, pm::m_Add(pm::m_Value(a), pm::m_Value(b))))
      return Combine(Of(a), Of(b), 1);
    if (pm::match(&inst, pm::m_Sub(pm::m_Value(a), pm::m_Value(b))))
      return Combine(Of(a), Of(b), -1);
    if (pm::match(&inst, pm::m_c_Mul(pm::m_Value(a), pm::m_APInt(number))))
      return Combine(0, Of(a), AsStride(*number));
    if (pm::match(&inst, pm::m_Shl(pm::m_Value(a), pm::m_APInt(number))) &&
        number->ult(kStrideBits))
      return Combine(0, Of(a), int64_t{1} << number->getZExtValue());
    // ScalarEvolution knows where a cast or an `or` doesn't wrap or carry.
    if (!llvm::isa<llvm::CastInst>(inst) &&
        inst.getOpcode() != llvm::Instruction::Or)
      return std::nullopt;
    const auto* counter =
        llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution_.getSCEV(&inst));
    if (counter == nullptr || counter->getLoop() != region_.loop ||
        !llvm::all_of(inst.operand_values(), [&](const llvm::Value* operand) {
          return Of(operand).has_value();
        }))
      return std::nullopt;
    return AsStride(counter->getStepRecurrence(evolution_));
  }

  Stride Compute(llvm::Instruction& inst) const {
    const Kind kind = KindOf(inst);
    if (kind == Kind::kPhi) return OfPhi(llvm::cast<llvm::PHINode>(inst));
    const std::optional<MemoryOp> op = MemoryOp::Of(inst);
    if (kind == Kind::kStore || (op && locals_.Find(op->pointer) != nullptr) ||
        (kind == Kind::kItemCall && inst.mayHaveSideEffects()))
      return std::nullopt;
    if (llvm::all_of(inst.operand_values(), [&](const llvm::Value* operand) {
          return found_.IsUniform(operand);
        }))
      return 0;
    if (kind == Kind::kAddress)
      return OfAddress(llvm::cast<llvm::GetElementPtrInst>(inst));
    return kind == Kind::kLaneWise && inst.getType()->isIntegerTy() &&
                   inst.getType()->getIntegerBitWidth() <= 64
               ? OfInteger(inst)
               : std::nullopt;
  }

  const Region& region_;
  const Locals& locals_;
  const Order& order_;
  llvm::ScalarEvolution& evolution_;
  Variation& found_;
};

}  // namespace

Variation Variation::Of(const Region& region, const Locals& locals,
                        const Order& order, llvm::ScalarEvolution& evolution) {
  Variation found;
  found.flow.resize(region.nodes.size());
  for (const Local& local : locals.all()) {
    if (local.element != nullptr) continue;
    found.strides[local.memory] = local.bytes;
    for (const llvm::Instruction* address : local.addresses) {
      if (region.PositionOf(*address) < 0) found.strides[address] = local.bytes;
    }
  }
  Solver solver(region, locals, order, evolution, found);
  for (bool has_learnt = true; has_learnt;) {
    has_learnt = false;
    for (llvm::Instruction* inst : region.instructions)
      has_learnt |= solver.Update(*inst);
  }
  return found;
}

}  // namespace matlower::stack
