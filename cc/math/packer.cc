#include "cc/math/packer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cc/emit/vector/lane_wise.h"
#include "cc/emit/vector/shuffles.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::math {
namespace {

// These bound the search for the arithmetic around a call.
constexpr int kMaxDepth = 6;
constexpr unsigned kMaxUsers = 16;

llvm::Instruction& AsInstruction(llvm::Value* value) {
  return *llvm::cast<llvm::Instruction>(value);
}

bool IsReal(const llvm::Value* value) {
  return value->getType()->isFloatTy() || value->getType()->isDoubleTy();
}

bool IsSlow(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  return inst.getOpcode() == llvm::Instruction::FDiv ||
         (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::sqrt);
}

unsigned OperandCount(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  return call != nullptr ? call->arg_size() : inst.getNumOperands();
}

// Arithmetic on floats, and the logic of their comparisons. Integers are left
// to the analyses of addresses and loops, and calls to `Pack`'s caller.
bool IsPackable(const llvm::Instruction& inst) {
  if (!IsReal(&inst) && !inst.getType()->isIntegerTy(1)) return false;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst)) {
    namespace id = llvm::Intrinsic;
    return llvm::is_contained(
        {id::fabs, id::sqrt, id::fma, id::fmuladd, id::copysign, id::floor,
         id::ceil, id::trunc, id::roundeven, id::minnum, id::maxnum},
        call->getIntrinsicID());
  }
  return llvm::isa<llvm::UnaryOperator, llvm::BinaryOperator, llvm::FCmpInst,
                   llvm::SelectInst, llvm::FPExtInst, llvm::FPTruncInst>(
             inst) &&
         inst.getOpcode() != llvm::Instruction::FRem &&
         !(inst.isIntDivRem() || inst.isShift());
}

bool IsLike(const llvm::Instruction& a, const llvm::Instruction& b) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&a);
  return a.isSameOperationAs(&b) &&
         (call == nullptr ||
          call->getCalledOperand() ==
              llvm::cast<llvm::CallInst>(b).getCalledOperand());
}

Scalars OperandsOf(const Scalars& members, unsigned index) {
  return llvm::map_to_vector<12>(members, [&](llvm::Value* member) {
    return AsInstruction(member).getOperand(index);
  });
}

// The lanes that `scalars` are read from, if they are of one vector or two.
std::optional<llvm::SmallVector<LaneRef>> LanesOf(const Scalars& scalars) {
  llvm::SmallVector<LaneRef> lanes;
  for (llvm::Value* scalar : scalars) {
    auto* read = llvm::dyn_cast<llvm::ExtractElementInst>(scalar);
    if (read == nullptr || !IsMove(*read)) return std::nullopt;
    lanes.push_back({read->getVectorOperand(),
                     static_cast<int>(SourceOf(*read, 0)->element)});
  }
  if (CountSources(lanes) > 2) return std::nullopt;
  return lanes;
}

}  // namespace

Packer::~Packer() {
  for (llvm::Instruction* inst : replaced_) inst->deleteValue();
}

bool Packer::AreAlike(const Scalars& members) const {
  const auto* first = llvm::dyn_cast<llvm::Instruction>(members.front());
  llvm::SmallPtrSet<llvm::Value*, 16> seen;
  return first != nullptr && IsPackable(*first) &&
         llvm::all_of(members, [&](llvm::Value* member) {
           const auto* inst = llvm::dyn_cast<llvm::Instruction>(member);
           return inst != nullptr && seen.insert(member).second &&
                  IsLike(*first, *inst) && traces_.AreOnOne(*first, *inst);
         });
}

int Packer::Cost(const Scalars& scalars, int depth) const {
  if (llvm::all_equal(scalars) || vectors_.contains(scalars) ||
      llvm::all_of(scalars, llvm::IsaPred<llvm::Constant>) || LanesOf(scalars))
    return 0;
  if (depth == kMaxDepth || !AreAlike(scalars)) return 1;
  return std::min(1, CostOfOperands(scalars, depth));
}

int Packer::CostOfOperands(const Scalars& members, int depth) const {
  llvm::SmallVector<Scalars, 3> seen;
  int cost = 0;
  for (unsigned i = 0; i < OperandCount(AsInstruction(members[0])); ++i) {
    Scalars operands = OperandsOf(members, i);
    if (llvm::is_contained(seen, operands)) continue;
    cost += Cost(operands, depth + 1);
    seen.push_back(std::move(operands));
  }
  return cost;
}

llvm::Value* Packer::VectorOf(const Scalars& scalars,
                              llvm::Instruction& point) {
  const auto known = vectors_.find(scalars);
  if (known != vectors_.end() && traces_.MakeAvailable(known->second, point))
    return known->second;
  llvm::IRBuilder<> builder(&point);
  if (llvm::all_equal(scalars))
    return builder.CreateVectorSplat(scalars.size(), scalars[0]);
  if (AreAlike(scalars) &&
      (IsSlow(AsInstruction(scalars[0])) || CostOfOperands(scalars, 0) <= 1)) {
    if (llvm::Value* packed = Pack(scalars)) return packed;
  }
  llvm::Value* vector = nullptr;
  if (const auto lanes = LanesOf(scalars)) {
    vector = Gather(builder, *lanes);
  } else {
    vector = llvm::PoisonValue::get(
        llvm::FixedVectorType::get(scalars[0]->getType(), scalars.size()));
    for (const auto [lane, scalar] : llvm::enumerate(scalars))
      vector = builder.CreateInsertElement(vector, scalar, lane);
  }
  pending_.push_back(scalars);
  return vectors_[scalars] = vector;
}

llvm::Value* Packer::Pack(const Scalars& members) {
  llvm::Instruction& first = traces_.FirstOf(members);
  for (llvm::Value* member : members) {
    if (!traces_.MakeOperandsAvailable(AsInstruction(member), first, members))
      return nullptr;
  }
  llvm::SmallVector<llvm::Value*, 3> operands;
  for (unsigned i = 0; i < OperandCount(first); ++i)
    operands.push_back(VectorOf(OperandsOf(members, i), first));

  llvm::IRBuilder<> builder(&first);
  llvm::Instruction* packed = nullptr;
  if (const std::optional<MathFunction> function = MathFunctionOf(first)) {
    packed = builder.CreateCall(
        DeclareMathOp(*first.getModule(), *function, operands[0]->getType()),
        operands);
  } else {
    packed = &AsInstruction(EmitLaneWise(
        builder, first, operands, members.size(), /*allow_contract=*/false));
    for (llvm::Value* member : members) packed->andIRFlags(member);
  }
  Scalars lanes;
  for (size_t lane = 0; lane < members.size(); ++lane)
    lanes.push_back(builder.CreateExtractElement(packed, lane));
  for (const auto [member, lane] : llvm::zip_equal(members, lanes)) {
    member->replaceAllUsesWith(lane);
    replaced_.push_back(&AsInstruction(member));
    replaced_.back()->dropAllReferences();
    replaced_.back()->removeFromParent();
  }
  packs_.push_back(packed);
  pending_.push_back(std::move(lanes));
  return packed;
}

std::optional<Scalars> Packer::UsersLike(const llvm::Use& use,
                                         const Scalars& scalars) const {
  const llvm::Instruction& model = AsInstruction(use.getUser());
  if (!IsPackable(model)) return std::nullopt;
  const auto like_users_of = [&](llvm::Value* scalar) {
    Scalars users;
    for (const llvm::Use& other : scalar->uses()) {
      llvm::Instruction& user = AsInstruction(other.getUser());
      if (other.getOperandNo() == use.getOperandNo() && IsLike(model, user) &&
          traces_.AreOnOne(model, user))
        users.push_back(&user);
    }
    llvm::sort(users, [&](llvm::Value* a, llvm::Value* b) {
      return traces_.Precedes(AsInstruction(a), AsInstruction(b));
    });
    return users;
  };
  // Unrolled trips do the same things in the same order.
  const Scalars rivals = like_users_of(scalars.front());
  const auto rank = llvm::find(rivals, &model) - rivals.begin();
  Scalars members;
  for (llvm::Value* scalar : scalars) {
    const Scalars users = like_users_of(scalar);
    if (users.size() != rivals.size()) return std::nullopt;
    members.push_back(users[rank]);
  }
  if (!AreAlike(members)) return std::nullopt;
  return members;
}

void Packer::PackUsers() {
  const auto pack_one = [&](const Scalars& scalars) {
    return llvm::any_of(scalars.front()->uses(), [&](const llvm::Use& use) {
      const std::optional<Scalars> users = UsersLike(use, scalars);
      return users &&
             CostOfOperands(*users, 0) <=
                 (IsSlow(AsInstruction(users->front())) ? 1 : 0) &&
             Pack(*users) != nullptr;
    });
  };
  while (!pending_.empty()) {
    const Scalars scalars = std::move(pending_.back());
    pending_.pop_back();
    if (llvm::any_of(scalars, [](const llvm::Value* scalar) {
          return llvm::isa<llvm::Constant>(scalar) ||
                 scalar->hasNUsesOrMore(kMaxUsers);
        }))
      continue;
    while (pack_one(scalars)) {
    }
  }
}

}  // namespace matlower::math
