#include "cc/canonicalize/joined_columns.h"

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/lane_index.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/clobbers.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

// Bounds the lane-wise work on one column, and so what lies between two.
constexpr int kMaxOperations = 32;

using Columns = std::vector<llvm::Value*>;

// MLIR keeps the columns in an array of vectors, and their address in a struct.
bool UnpackAggregates(llvm::Function& function) {
  llvm::SmallVector<llvm::WeakTrackingVH> old;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* extract = llvm::dyn_cast<llvm::ExtractValueInst>(&inst);
    if (extract == nullptr) continue;
    if (llvm::Value* inserted = llvm::FindInsertedValue(
            extract->getAggregateOperand(), extract->getIndices())) {
      extract->replaceAllUsesWith(inserted);
      old.emplace_back(extract);
    }
  }
  return llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(old);
}

struct Column {
  llvm::Value* matrix;
  int64_t index;
};

std::optional<Column> AsColumn(llvm::Value* value) {
  auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(value);
  int start = 0;
  if (shuffle == nullptr || !shuffle->isExtractSubvectorMask(start) ||
      shuffle->getMaskValue(0) != start)
    return std::nullopt;
  llvm::Value* matrix = shuffle->getOperand(0);
  const int64_t rows = LaneCount(shuffle->getType());
  if (start % rows != 0 || LaneCount(matrix->getType()) % rows != 0)
    return std::nullopt;
  return Column{matrix, start / rows};
}

bool IsMatrix(const llvm::Value& value) {
  return IsWide(value.getType()) || IsMatrixIntrinsic(&value) ||
         llvm::any_of(value.users(), [](const llvm::User* user) {
           return IsMatrixIntrinsic(user);
         });
}

// The column of a matrix that lane-wise work has made `value` from.
std::optional<Column> ColumnBehind(llvm::Value* value) {
  llvm::SmallSetVector<llvm::Value*, 8> seen;
  seen.insert(value);
  for (size_t next = 0; next < seen.size() && next < kMaxOperations; ++next) {
    const std::optional<Column> column = AsColumn(seen[next]);
    if (column && (IsWide(column->matrix->getType()) ||
                   IsMatrixIntrinsic(column->matrix)))
      return column;
    auto* inst = llvm::dyn_cast<llvm::Instruction>(seen[next]);
    if (inst == nullptr || !IsLaneWise(*inst)) continue;
    for (llvm::Value* operand : inst->operand_values()) seen.insert(operand);
  }
  return std::nullopt;
}

bool IsLink(const llvm::Value* value) {
  return llvm::isa<llvm::ShuffleVectorInst>(value) && value->hasOneUse() &&
         llvm::isa<llvm::ShuffleVectorInst>(value->user_back());
}

// The vectors that the chain of shuffles up to `last` puts end to end, or none.
Columns JoinedBy(llvm::ShuffleVectorInst& last) {
  Columns columns;
  int64_t rows = 0;
  const int64_t size = LaneCount(last.getType());
  for (int64_t lane = 0; lane < size; ++lane) {
    llvm::Value* from = &last;
    int64_t element = lane;
    do {
      auto* shuffle = llvm::cast<llvm::Instruction>(from);
      const std::optional<Source> source = SourceOf(*shuffle, element);
      if (!source) return {};
      from = shuffle->getOperand(source->operand);
      element = source->element;
    } while (IsLink(from));
    if (lane == 0) rows = LaneCount(from->getType());
    if (lane % rows == 0) columns.push_back(from);
    if (from != columns.back() || element != lane % rows ||
        LaneCount(from->getType()) != rows || size % rows != 0)
      return {};
  }
  return columns;
}

// The first and the last of `columns`, if they are alike and in one block.
std::optional<std::pair<llvm::Instruction*, llvm::Instruction*>> SpanOf(
    const Columns& columns) {
  auto* first = llvm::dyn_cast<llvm::Instruction>(columns[0]);
  llvm::Instruction* last = first;
  for (llvm::Value* column : columns) {
    auto* inst = llvm::dyn_cast<llvm::Instruction>(column);
    if (inst == nullptr || inst->getParent() != first->getParent() ||
        !inst->isSameOperationAs(first,
                                 llvm::Instruction::CompareIgnoringAlignment))
      return std::nullopt;
    if (inst->comesBefore(first)) first = inst;
    if (last->comesBefore(inst)) last = inst;
  }
  return std::pair(first, last);
}

// Whether `a` and `b` look like columns of one matrix.
bool AreAlike(const llvm::Value* a, const llvm::Value* b) {
  if (a->getValueID() != b->getValueID()) return false;
  if (llvm::isa<llvm::LoadInst, llvm::ShuffleVectorInst>(a)) {
    return llvm::getUnderlyingObject(
               llvm::cast<llvm::User>(a)->getOperand(0)) ==
           llvm::getUnderlyingObject(llvm::cast<llvm::User>(b)->getOperand(0));
  }
  return true;
}

// The operand of `inst` that has the role which `model` has in another column.
// LLVM swaps the operands of some columns' sums, and not of others'.
llvm::Value* OperandLike(const llvm::Instruction& inst,
                         const llvm::Use& model) {
  const unsigned index = model.getOperandNo();
  const auto matches = [&](unsigned first) {
    return AreAlike(inst.getOperand(first), model.getUser()->getOperand(0)) &&
           AreAlike(inst.getOperand(1 - first), model.getUser()->getOperand(1));
  };
  const bool is_swapped =
      index < 2 && inst.isCommutative() && !matches(0) && matches(1);
  return inst.getOperand(is_swapped ? 1 - index : index);
}

llvm::Type* JoinedType(const Columns& columns) {
  llvm::Type* type = columns[0]->getType();
  return llvm::FixedVectorType::get(type->getScalarType(),
                                    LaneCount(type) * columns.size());
}

class Joiner {
 public:
  explicit Joiner(llvm::Function& function)
      : analysis_(function),
        loops_(analysis_.dominators()),
        evolution_(analysis_.MakeScalarEvolution(function, loops_)) {}

  // Deletes what is left of both the joins and the attempts that failed.
  ~Joiner() {
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(old_);
  }

  bool JoinShuffles(llvm::ShuffleVectorInst& last) {
    const Columns columns = JoinedBy(last);
    // A broadcast is in its best form already.
    if (columns.empty() || (columns.size() > 1 && llvm::all_equal(columns)))
      return false;
    budget_ = kMaxOperations;
    llvm::Value* matrix =
        columns.size() == 1 ? columns[0] : Join(columns, last);
    if (matrix == nullptr) return false;
    last.replaceAllUsesWith(matrix);
    old_.emplace_back(&last);
    return true;
  }

  bool JoinStores(const Columns& stores) {
    const std::optional<int64_t> stride = StrideOf(stores);
    if (!stride) return false;
    Columns columns;
    for (llvm::Value* store : stores)
      columns.push_back(MemoryOp::Of(*store)->stored);
    auto& last = *llvm::cast<llvm::Instruction>(stores.back());
    budget_ = kMaxOperations;
    llvm::Value* matrix = Join(columns, last);
    if (matrix == nullptr) return false;
    Access(stores, *stride, last, matrix);
    for (llvm::Value* store : stores)
      llvm::cast<llvm::Instruction>(store)->eraseFromParent();
    old_.append(columns.begin(), columns.end());
    return true;
  }

 private:
  // Returns the matrix that has these columns, for `user`, or null.
  llvm::Value* Join(const Columns& columns, llvm::Instruction& user) {
    if (--budget_ < 0) return nullptr;
    llvm::IRBuilder<> builder(&user);
    if (llvm::all_of(columns, llvm::IsaPred<llvm::Constant>))
      return Made(llvm::concatenateVectors(builder, columns));
    if (llvm::all_equal(columns)) {
      const int64_t rows = LaneCount(columns[0]->getType());
      llvm::SmallVector<int> mask;
      for (int64_t lane = 0; lane < rows * std::ssize(columns); ++lane)
        mask.push_back(static_cast<int>(lane % rows));
      return Made(builder.CreateShuffleVector(columns[0], mask));
    }
    if (llvm::Value* matrix = MatrixSplitInto(columns)) return matrix;
    llvm::Value*& joined = joined_[columns];
    const auto span = SpanOf(columns);
    if (joined != nullptr || !span) return joined;
    llvm::Instruction& last = *span->second;
    if (IsLaneWise(last)) return joined = JoinLaneWise(columns, last);
    if (!llvm::isa<llvm::LoadInst>(last)) return nullptr;
    const std::optional<int64_t> stride = StrideOf(columns);
    if (stride) joined = Made(Access(columns, *stride, *last.getNextNode()));
    return joined;
  }

  static llvm::Value* MatrixSplitInto(const Columns& columns) {
    const std::optional<Column> first = AsColumn(columns[0]);
    if (!first || first->matrix->getType() != JoinedType(columns))
      return nullptr;
    for (const auto [index, value] : llvm::enumerate(columns)) {
      const std::optional<Column> column = AsColumn(value);
      if (!column || column->matrix != first->matrix ||
          std::cmp_not_equal(column->index, index))
        return nullptr;
    }
    return first->matrix;
  }

  llvm::Value* JoinLaneWise(const Columns& columns, llvm::Instruction& last) {
    llvm::Instruction& position = *last.getNextNode();
    llvm::SmallVector<llvm::Value*, 4> operands;
    for (const llvm::Use& use : last.operands()) {
      Columns inputs;
      for (llvm::Value* column : columns) {
        inputs.push_back(
            OperandLike(*llvm::cast<llvm::Instruction>(column), use));
      }
      // The scalars include the function that a call calls.
      operands.push_back(use->getType()->isVectorTy() ? Join(inputs, position)
                         : llvm::all_equal(inputs)    ? use.get()
                                                      : nullptr);
      if (operands.back() == nullptr) return nullptr;
    }
    llvm::IRBuilder<> builder(&position);
    builder.SetCurrentDebugLocation(last.getDebugLoc());
    llvm::Instruction* whole = nullptr;
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&last)) {
      if (call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic)
        return nullptr;
      whole =
          builder.CreateIntrinsic(JoinedType(columns), call->getIntrinsicID(),
                                  llvm::ArrayRef(operands).drop_back());
    } else {
      whole = builder.Insert(last.clone());
      whole->mutateType(JoinedType(columns));
      whole->dropUnknownNonDebugMetadata();
      llvm::copy(operands, whole->op_begin());
    }
    whole->copyIRFlags(&last);
    for (llvm::Value* column : columns) whole->andIRFlags(column);
    return Made(whole);
  }

  // The elements from each of these loads or stores to the next, if one access
  // at the last of them can do for all.
  std::optional<int64_t> StrideOf(const Columns& accesses) {
    const auto span = SpanOf(accesses);
    const MemoryOp first = *MemoryOp::Of(*accesses[0]);
    const llvm::DataLayout& layout = evolution_.getDataLayout();
    if (!span || !first.IsSimple() || !HasByteLanes(first.type) ||
        first.pointer->getType()->getPointerAddressSpace() != 0 ||
        std::cmp_not_equal(layout.getTypeAllocSize(first.type->getScalarType())
                               .getFixedValue(),
                           first.element_bytes) ||
        !SuitsScalarEvolution(*span->first->getParent(),
                              analysis_.dominators()))
      return std::nullopt;
    llvm::SmallVector<int64_t> steps;
    for (const auto [from, to] :
         llvm::zip(accesses, llvm::drop_begin(accesses))) {
      const auto* step =
          llvm::dyn_cast<llvm::SCEVConstant>(evolution_.getMinusSCEV(
              evolution_.getSCEV(MemoryOp::Of(*to)->pointer),
              evolution_.getSCEV(MemoryOp::Of(*from)->pointer)));
      if (step == nullptr || !step->getAPInt().isIntN(31)) return std::nullopt;
      steps.push_back(step->getAPInt().getSExtValue());
    }
    const int64_t stride = steps[0] / first.element_bytes;
    const llvm::SmallPtrSet<const llvm::Value*, 16> own(llvm::from_range,
                                                        accesses);
    const auto is_in_the_way = [&](const llvm::Instruction& inst) {
      if (first.stored == nullptr) return inst.mayWriteToMemory();
      return !own.contains(&inst) &&
             (inst.mayReadOrWriteMemory() || inst.mayHaveSideEffects());
    };
    if (!llvm::all_equal(steps) || steps[0] % first.element_bytes != 0 ||
        stride < first.shape.rows ||
        !NoneBetween(*span->first, *span->second,
                     BackwardWalk(4 * kMaxOperations * std::ssize(accesses)),
                     is_in_the_way))
      return std::nullopt;
    return stride;
  }

  // One load for all of `accesses`, or one store of `stored`.
  static llvm::Instruction* Access(const Columns& accesses, int64_t stride,
                                   llvm::Instruction& position,
                                   llvm::Value* stored = nullptr) {
    const auto& model = *llvm::cast<llvm::Instruction>(accesses[0]);
    const MemoryOp first = *MemoryOp::Of(model);
    const int64_t rows = first.shape.rows;
    llvm::IRBuilder<> builder(&position);
    builder.SetCurrentDebugLocation(model.getDebugLoc());
    llvm::MatrixBuilder matrices(builder);
    llvm::Instruction* access = nullptr;
    // A plain access fixes no shape, so it suits a matrix of any.
    if (stride == rows && stored != nullptr) {
      access = builder.CreateAlignedStore(stored, first.pointer, first.align);
    } else if (stride == rows) {
      access = builder.CreateAlignedLoad(JoinedType(accesses), first.pointer,
                                         first.align);
    } else if (stored != nullptr) {
      access = matrices.CreateColumnMajorStore(
          stored, first.pointer, first.align, builder.getInt64(stride),
          /*IsVolatile=*/false, rows, accesses.size());
    } else {
      access = matrices.CreateColumnMajorLoad(
          first.type->getScalarType(), first.pointer, first.align,
          builder.getInt64(stride), /*IsVolatile=*/false, rows,
          accesses.size());
    }
    llvm::AAMDNodes tags = model.getAAMetadata();
    for (llvm::Value* column : accesses)
      tags =
          tags.concat(llvm::cast<llvm::Instruction>(column)->getAAMetadata());
    access->setAAMetadata(tags);
    return access;
  }

  llvm::Value* Made(llvm::Value* value) {
    old_.emplace_back(value);
    return value;
  }

  LocalAliasAnalysis analysis_;
  llvm::LoopInfo loops_;
  llvm::ScalarEvolution evolution_;
  std::map<Columns, llvm::Value*> joined_;
  // What may have lost its last user.
  llvm::SmallVector<llvm::WeakTrackingVH> old_;
  int budget_ = 0;
};

// Each list of stores that has all the columns of a matrix, in order.
std::vector<Columns> FindColumnStores(llvm::Function& function) {
  std::vector<Columns> complete;
  llvm::DenseMap<const llvm::Value*, Columns> open;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
    const int64_t rows =
        store != nullptr ? LaneCount(store->getValueOperand()->getType()) : 0;
    const std::optional<Column> column =
        rows != 0 ? ColumnBehind(store->getValueOperand()) : std::nullopt;
    if (!column) continue;
    Columns& stores = open[column->matrix];
    if (column->index == 0) stores.clear();
    if (column->index != std::ssize(stores)) continue;
    stores.push_back(store);
    if (rows * std::ssize(stores) == LaneCount(column->matrix->getType()))
      complete.push_back(std::exchange(stores, {}));
  }
  return complete;
}

}  // namespace

bool MayJoinColumns(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function),
                      llvm::IsaPred<llvm::ShuffleVectorInst>) &&
         HasMatrixIntrinsic(function);
}

bool JoinColumns(llvm::Function& function) {
  if (!MayJoinColumns(function)) return false;
  bool changed = UnpackAggregates(function);
  std::vector<llvm::ShuffleVectorInst*> chains;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&inst);
    if (shuffle != nullptr && !shuffle->use_empty() && !IsLink(shuffle) &&
        IsMatrix(*shuffle))
      chains.push_back(shuffle);
  }
  Joiner joiner(function);
  for (llvm::ShuffleVectorInst* last : chains)
    changed |= joiner.JoinShuffles(*last);
  for (const Columns& stores : FindColumnStores(function))
    changed |= joiner.JoinStores(stores);
  return changed;
}

}  // namespace matlower
