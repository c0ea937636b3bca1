#include "cc/planner/analysis/local_zeros.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower {
namespace {

// These bound the time for each variable.
constexpr int64_t kMaxBytes = 32 << 10;
constexpr int64_t kMaxWrites = 8192;

// The writes to one variable.
class Writes {
 public:
  Writes(llvm::AllocaInst& variable, int64_t bytes,
         llvm::ScalarEvolution* evolution,
         const llvm::DominatorTree& dominators)
      : variable_(variable),
        evolution_(evolution),
        dominators_(dominators),
        zeros_(bytes, true) {}

  llvm::BitVector ZeroBytes() && {
    llvm::SmallVector<llvm::Value*> pointers{&variable_};
    while (!pointers.empty()) {
      for (const llvm::Use& use : pointers.pop_back_val()->uses()) {
        if (llvm::isa<llvm::GetElementPtrInst>(use.getUser())) {
          pointers.push_back(use.getUser());
        } else if (!Add(use)) {
          return {};
        }
      }
    }
    return std::move(zeros_);
  }

 private:
  // Fails if the pointer may be written through in some other way.
  bool Add(const llvm::Use& pointer) {
    auto* user = llvm::cast<llvm::Instruction>(pointer.getUser());
    if (llvm::isa<llvm::LoadInst, MatrixLoad>(user) ||
        user->isLifetimeStartOrEnd())
      return true;
    if (llvm::isa<llvm::MemSetInst, llvm::MemTransferInst>(user)) {
      const auto* block = llvm::cast<llvm::MemIntrinsic>(user);
      const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(block);
      if (&pointer != &block->getRawDestUse() ||
          (fill != nullptr && IsNull(fill->getValue())))
        return true;
      const auto* length =
          llvm::dyn_cast<llvm::ConstantInt>(block->getLength());
      return length != nullptr &&
             Mark(pointer, 0,
                  static_cast<int64_t>(length->getLimitedValue(kMaxBytes)));
    }
    const std::optional<MemoryOp> store = MemoryOp::Of(*user);
    if (!store || store->stored == pointer) return false;
    llvm::Value* value = store->stored;
    if (IsNull(value)) return true;
    const std::optional<MemoryLayout> place = store->LaneLayout();
    if (!place) {
      const std::optional<MemoryLayout> whole = store->Layout();
      return whole && Mark(pointer, 0, whole->SpanBytes());
    }
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    for (int64_t lane = 0; lane < place->shape.size(); ++lane) {
      if ((constant == nullptr ||
           !IsNull(constant->getAggregateElement(lane))) &&
          !Mark(pointer, place->OffsetOf(lane), place->element_bytes))
        return false;
    }
    return true;
  }

  static bool IsNull(const llvm::Value* value) {
    const auto* constant = llvm::dyn_cast_or_null<llvm::Constant>(value);
    return constant != nullptr && constant->isNullValue();
  }

  // `bytes` are written, `skip` bytes past wherever `pointer` may point.
  bool Mark(const llvm::Use& pointer, int64_t skip, int64_t bytes) {
    const auto* user = llvm::cast<llvm::Instruction>(pointer.getUser());
    if (const std::optional<int64_t> offset =
            pointer->getPointerOffsetFrom(&variable_, user->getDataLayout()))
      return *offset < kMaxBytes && MarkRange(*offset + skip, bytes);
    return evolution_ != nullptr &&
           SuitsScalarEvolution(*user->getParent(), dominators_) &&
           MarkEach(evolution_->removePointerBase(evolution_->getSCEV(pointer)),
                    skip, bytes) &&
           evolution_->getPointerBase(evolution_->getSCEV(pointer)) ==
               evolution_->getSCEV(&variable_);
  }

  bool MarkEach(const llvm::SCEV* offset, int64_t skip, int64_t bytes) {
    if (const std::optional<int64_t> constant = AsSmall(offset))
      return MarkRange(*constant + skip, bytes);
    const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(offset);
    if (counter == nullptr) return false;
    const std::optional<int64_t> step =
        AsSmall(counter->getStepRecurrence(*evolution_));
    const int64_t trips =
        evolution_->getSmallConstantMaxTripCount(counter->getLoop());
    if (!step || trips == 0) return false;
    for (int64_t trip = 0; trip < trips; ++trip) {
      if (!MarkEach(counter->getStart(), skip + trip * *step, bytes))
        return false;
    }
    return true;
  }

  static std::optional<int64_t> AsSmall(const llvm::SCEV* value) {
    const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(value);
    if (constant == nullptr || !constant->getAPInt().isSignedIntN(16))
      return std::nullopt;
    return constant->getAPInt().getSExtValue();
  }

  bool MarkRange(int64_t start, int64_t bytes) {
    const int64_t size = zeros_.size();
    zeros_.reset(std::clamp<int64_t>(start, 0, size),
                 std::clamp<int64_t>(start + bytes, 0, size));
    return ++count_ <= kMaxWrites;
  }

  llvm::AllocaInst& variable_;
  llvm::ScalarEvolution* evolution_;
  const llvm::DominatorTree& dominators_;
  llvm::BitVector zeros_;
  int64_t count_ = 0;
};

}  // namespace

const llvm::BitVector& LocalZeros::ZeroBytes(llvm::AllocaInst& variable) {
  const auto [entry, is_new] = zero_bytes_.try_emplace(&variable);
  const std::optional<llvm::TypeSize> size =
      variable.getAllocationSize(variable.getDataLayout());
  if (is_new && size && size->isFixed() && size->getFixedValue() <= kMaxBytes) {
    entry->second =
        Writes(variable, static_cast<int64_t>(size->getFixedValue()),
               evolution_, dominators_)
            .ZeroBytes();
  }
  return entry->second;
}

llvm::BitVector LocalZeros::ZeroLanes(llvm::Instruction& load) {
  const std::optional<MemoryOp> op = MemoryOp::Of(load);
  if (!op || op->is_volatile) return {};
  const std::optional<MemoryLayout> place = op->LaneLayout();
  if (!place) return {};
  int64_t start = 0;
  auto* variable =
      llvm::dyn_cast<llvm::AllocaInst>(llvm::GetPointerBaseWithConstantOffset(
          op->pointer, start, load.getDataLayout()));
  if (variable == nullptr || start < 0 || start > kMaxBytes) return {};
  const llvm::BitVector& bytes = ZeroBytes(*variable);
  llvm::BitVector lanes(place->shape.size());
  for (int64_t lane = 0; lane < place->shape.size(); ++lane) {
    const int64_t begin = start + place->OffsetOf(lane);
    const int64_t end = begin + place->element_bytes;
    lanes[lane] =
        end <= bytes.size() && bytes.find_first_unset_in(begin, end) == -1;
  }
  return lanes;
}

}  // namespace matlower
