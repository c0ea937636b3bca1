#include "cc/planner/analysis/known_elements.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "cc/plan/plan.h"
#include "cc/plan/sparse_terms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/PatternMatch.h"

namespace matlower {
namespace {

// These bound the time for each matrix, and the recursion.
constexpr int64_t kMaxElements = 4096;
constexpr int kMaxDepth = 24;
constexpr unsigned kMaxPhiInputs = 4;

llvm::Constant* ZeroOf(const llvm::Value& matrix) {
  return llvm::Constant::getNullValue(matrix.getType()->getScalarType());
}

bool IsOne(llvm::Value* scalar) {
  namespace pattern = llvm::PatternMatch;
  return scalar != nullptr &&
         pattern::match(scalar, pattern::m_CombineOr(pattern::m_One(),
                                                     pattern::m_FPOne()));
}

// Zero times infinity is NaN.
bool MayMakeNan(const llvm::Instruction& inst) {
  return inst.getType()->isFPOrFPVectorTy() && !inst.hasNoNaNs();
}

// Those of lane-wise `inst` alone.
Preconditions PreconditionsOf(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  const bool multiplies = inst.getOpcode() == llvm::Instruction::FMul ||
                          (call != nullptr && call->arg_size() == 3);
  Preconditions preconditions;
  if ((!multiplies && inst.getOpcode() != llvm::Instruction::FDiv) ||
      !MayMakeNan(inst))
    return preconditions;
  for (unsigned index = 0; multiplies && index < 2; ++index) {
    llvm::Value* scale = llvm::getSplatValue(inst.getOperand(index));
    if (scale == nullptr || IsZero(scale)) continue;
    preconditions.scalars.insert(scale);
    return preconditions;
  }
  preconditions.whole_matrix = true;
  return preconditions;
}

// A run of insertelements at constant lanes.
struct Inserts {
  llvm::Value* base;
  // Each lane has the last scalar to go there, if any does.
  std::vector<llvm::Value*> scalars;
};

Inserts InsertsUpTo(llvm::Value& last) {
  const int64_t lanes = LaneCount(last.getType());
  Inserts inserts{&last, std::vector<llvm::Value*>(lanes)};
  for (int64_t count = 0; count < 2 * lanes; ++count) {
    const auto* insert = llvm::dyn_cast<llvm::InsertElementInst>(inserts.base);
    if (insert == nullptr || !llvm::isa<llvm::ConstantInt>(LaneIndex(*insert)))
      break;
    llvm::Value*& scalar = inserts.scalars[ConstantLane(*insert)];
    if (scalar == nullptr) scalar = insert->getOperand(1);
    inserts.base = insert->getOperand(0);
  }
  return inserts;
}

Elements OfConstant(const llvm::Constant& constant) {
  Elements elements;
  for (int64_t lane = 0; lane < LaneCount(constant.getType()); ++lane) {
    llvm::Constant* scalar = constant.getAggregateElement(lane);
    elements.scalars.push_back(llvm::isa_and_nonnull<llvm::UndefValue>(scalar)
                                   ? ZeroOf(constant)
                                   : scalar);
  }
  return elements;
}

// One lane of `inst`, from that of its operands.
llvm::Value* Combine(const llvm::Instruction& inst,
                     llvm::ArrayRef<llvm::Value*> in) {
  const auto times = [&](llvm::Value* a, llvm::Value* b) -> llvm::Value* {
    if (IsZero(a) || IsZero(b)) return ZeroOf(inst);
    return IsOne(a) ? b : IsOne(b) ? a : nullptr;
  };
  const auto plus = [](llvm::Value* a, llvm::Value* b) {
    return IsZero(a) ? b : IsZero(b) ? a : nullptr;
  };
  switch (inst.getOpcode()) {
    case llvm::Instruction::Mul:
    case llvm::Instruction::FMul:
      return times(in[0], in[1]);
    case llvm::Instruction::Add:
    case llvm::Instruction::FAdd:
      return plus(in[0], in[1]);
    case llvm::Instruction::Sub:
    case llvm::Instruction::FSub:
      return IsZero(in[1]) ? in[0] : nullptr;
    case llvm::Instruction::Call:
      if (in.size() == 3) return plus(times(in[0], in[1]), in[2]);
      // Only a constant may be taken past a fence.
      return llvm::dyn_cast_or_null<llvm::Constant>(in[0]);
    default:
      return IsZero(in[0]) ? ZeroOf(inst) : nullptr;
  }
}

// Whether `Combine` knows `inst`.
bool KeepsZeros(const llvm::Instruction& inst) {
  using llvm::Instruction;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst)) {
    return llvm::is_contained({llvm::Intrinsic::fmuladd, llvm::Intrinsic::fma,
                               llvm::Intrinsic::arithmetic_fence},
                              call->getIntrinsicID());
  }
  return llvm::is_contained<unsigned>(
      {Instruction::Mul, Instruction::FMul, Instruction::Add, Instruction::FAdd,
       Instruction::Sub, Instruction::FSub, Instruction::FDiv,
       Instruction::FNeg, Instruction::FPExt, Instruction::FPTrunc,
       Instruction::SExt, Instruction::ZExt, Instruction::Trunc,
       Instruction::SIToFP, Instruction::UIToFP},
      inst.getOpcode());
}

// For each row of a left operand, or column of a right one, the k that may be
// other than zero.
std::vector<llvm::SmallBitVector> Support(const Elements& operand,
                                          const Access& by_depth) {
  std::vector support(by_depth.extent.rows,
                      llvm::SmallBitVector(by_depth.extent.cols));
  for (auto [line, bits] : llvm::enumerate(support)) {
    for (int64_t k = 0; k < by_depth.extent.cols; ++k) {
      bits[k] = !IsZero(
          operand.scalars[by_depth.Lane({static_cast<int64_t>(line), k})]);
    }
  }
  return support;
}

bool HasZero(const Elements* elements) {
  return elements != nullptr && llvm::any_of(elements->scalars, IsZero);
}

}  // namespace

const Elements* KnownElements::Of(llvm::Value& matrix) {
  if (LaneCount(matrix.getType()) > kMaxElements || depth_ == kMaxDepth)
    return nullptr;
  // Nothing is known of a value while it is being looked into, which ends any
  // cycle.
  const auto [entry, is_new] = found_.try_emplace(&matrix);
  if (is_new) {
    ++depth_;
    std::optional<Elements> elements = Find(matrix);
    --depth_;
    if (elements && llvm::any_of(elements->scalars, [](llvm::Value* scalar) {
          return scalar != nullptr;
        }))
      entry->second = std::move(elements);
  }
  const std::optional<Elements>& elements = entry->second;
  return elements ? &*elements : nullptr;
}

Elements KnownElements::OrUnknown(llvm::Value& matrix) {
  if (const Elements* elements = Of(matrix)) return *elements;
  return {.scalars = std::vector<llvm::Value*>(LaneCount(matrix.getType()))};
}

std::optional<Elements> KnownElements::Find(llvm::Value& matrix) {
  if (const llvm::Constant* constant = AsConstant(matrix))
    return OfConstant(*constant);
  if (llvm::Value* splat = llvm::getSplatValue(&matrix))
    return Elements{std::vector(LaneCount(matrix.getType()), splat)};
  auto* inst = llvm::dyn_cast<llvm::Instruction>(&matrix);
  if (inst == nullptr) return std::nullopt;
  if (llvm::isa<llvm::LoadInst, MatrixLoad>(inst)) return OfLoad(*inst);
  if (llvm::isa<llvm::InsertElementInst>(inst)) return OfInserts(*inst);
  if (auto* phi = llvm::dyn_cast<llvm::PHINode>(inst)) return OfPhi(*phi);
  if (llvm::isa<MatrixMultiply>(inst)) return OfProduct(*inst);
  if (IsMove(*inst)) return OfMove(*inst);
  return KeepsZeros(*inst) ? OfLaneWise(*inst) : std::nullopt;
}

std::optional<Elements> KnownElements::OfLoad(llvm::Instruction& load) {
  const llvm::BitVector zeros = locals_.ZeroLanes(load);
  if (zeros.none()) return std::nullopt;
  Elements elements{std::vector<llvm::Value*>(zeros.size())};
  for (const unsigned lane : zeros.set_bits())
    elements.scalars[lane] = ZeroOf(load);
  return elements;
}

Elements KnownElements::OfInserts(llvm::Value& last) {
  const Inserts inserts = InsertsUpTo(last);
  Elements elements = OrUnknown(*inserts.base);
  for (auto [scalar, inserted] :
       llvm::zip_equal(elements.scalars, inserts.scalars)) {
    if (inserted != nullptr) scalar = inserted;
  }
  return elements;
}

// The constants that all inputs agree on. A loop that only inserts into the phi
// leaves its other lanes as they came in.
Elements KnownElements::OfPhi(llvm::PHINode& phi) {
  if (phi.getNumIncomingValues() > kMaxPhiInputs) return {};
  const int64_t lanes = LaneCount(phi.getType());
  Elements merged{std::vector<llvm::Value*>(lanes)};
  llvm::SmallBitVector is_met(lanes);
  for (llvm::Value* incoming : phi.incoming_values()) {
    Inserts inserts = InsertsUpTo(*incoming);
    const bool is_update = inserts.base == &phi;
    const Elements input =
        is_update ? Elements{std::move(inserts.scalars)} : OrUnknown(*incoming);
    // A scalar may come from a path that doesn't lead to the phi's users.
    merged.preconditions.whole_matrix |= !input.preconditions.empty();
    for (int64_t lane = 0; lane < lanes; ++lane) {
      llvm::Value* scalar = input.scalars[lane];
      if (is_update && scalar == nullptr) continue;
      const bool agrees = llvm::isa_and_nonnull<llvm::Constant>(scalar) &&
                          (!is_met[lane] || merged.scalars[lane] == scalar);
      merged.scalars[lane] = agrees ? scalar : nullptr;
      is_met.set(lane);
    }
  }
  return merged;
}

Elements KnownElements::OfMove(llvm::Instruction& move) {
  const int64_t lanes = LaneCount(move.getType());
  Elements moved{std::vector<llvm::Value*>(lanes)};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const std::optional<Source> source = SourceOf(move, lane);
    if (!source) {
      moved.scalars[lane] = ZeroOf(move);
    } else if (const Elements* input = Of(*move.getOperand(source->operand))) {
      moved.scalars[lane] = input->scalars[source->element];
    }
  }
  for (llvm::Value* operand : move.operand_values()) {
    const Elements* input =
        operand->getType()->isVectorTy() ? Of(*operand) : nullptr;
    if (input != nullptr) moved.preconditions.Add(input->preconditions);
  }
  return moved;
}

std::optional<Elements> KnownElements::OfLaneWise(llvm::Instruction& inst) {
  llvm::SmallVector<const Elements*, 3> operands;
  for (llvm::Value* operand : inst.operand_values()) {
    if (operand->getType()->isVectorTy()) operands.push_back(Of(*operand));
  }
  if (llvm::none_of(operands, HasZero)) return std::nullopt;
  Elements result;
  result.preconditions = PreconditionsOf(inst);
  for (const Elements* operand : operands) {
    if (operand != nullptr) result.preconditions.Add(operand->preconditions);
  }
  for (int64_t lane = 0; lane < LaneCount(inst.getType()); ++lane) {
    llvm::SmallVector<llvm::Value*, 3> in;
    for (const Elements* operand : operands)
      in.push_back(operand != nullptr ? operand->scalars[lane] : nullptr);
    result.scalars.push_back(Combine(inst, in));
  }
  return result;
}

std::optional<Elements> KnownElements::OfProduct(llvm::Instruction& inst) {
  const auto& call = llvm::cast<MatrixMultiply>(inst);
  if (std::max(call.lhs_shape().size(), call.rhs_shape().size()) >
          kMaxElements ||
      (!HasZero(Of(*call.lhs())) && !HasZero(Of(*call.rhs()))))
    return std::nullopt;
  const auto rows =
      Support(OrUnknown(*call.lhs()), Access::Whole(call.lhs_shape()));
  const auto cols = Support(OrUnknown(*call.rhs()),
                            Access::Whole(call.rhs_shape()).Transposed());
  // Under nnan, an operand's NaN makes poison.
  Elements result{.preconditions = {.whole_matrix = MayMakeNan(call)}};
  for (const llvm::SmallBitVector& col : cols) {
    for (const llvm::SmallBitVector& row : rows)
      result.scalars.push_back(row.anyCommon(col) ? nullptr : ZeroOf(call));
  }
  return result;
}

}  // namespace matlower
