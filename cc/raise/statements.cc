#include "cc/raise/statements.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/strided_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

namespace matlower::raising {
namespace {

// An index becomes a constant with a lane for each trip.
constexpr int64_t kMaxIndexLanes = 400;

class StatementWriter {
 public:
  StatementWriter(llvm::IRBuilderBase& builder, const Nest& nest,
                  const Inputs& inputs, Band band)
      : builder_(builder),
        nest_(nest),
        inputs_(inputs),
        first_(band.first),
        trips_(nest.space.trips),
        tensors_(nest.terms.size()) {
    trips_[0] = band.trips;
    ChooseDirections();
    FindLoadFreeTerms();
  }

  absl::StatusOr<std::vector<llvm::Value*>> Run() {
    if (!llvm::all_of(nest_.terms,
                      [&](const Term& term) { return Fits(term); }))
      return absl::ResourceExhaustedError("the nest is too large");
    for (const auto [index, access] : llvm::enumerate(nest_.accesses)) {
      if (access.term >= 0 && !EmitAccess(index))
        return absl::InvalidArgumentError("an array is not used as a matrix");
    }
    std::vector<llvm::Value*> values;
    values.reserve(nest_.results.size() + nest_.handed_on.size());
    for (const Result& result : nest_.results) {
      values.push_back(nest_.terms[result.term].kind == Term::Kind::kIndex
                           ? inputs_.scalars[result.term]
                           : builder_.CreateExtractElement(
                                 Vector(result.term, {}), uint64_t{0}));
    }
    for (const Result& result : nest_.handed_on)
      values.push_back(
          Vector(result.term, OrderOf(nest_.terms[result.term].dims)));
    return values;
  }

 private:
  bool Fits(DimSet dims, int64_t most) const {
    const int64_t band = (dims & Only(0)) != 0 ? trips_[0] : 1;
    return OrderOf(dims).size() <= kMaxStridedRank &&
           nest_.Size(dims & ~Only(0)) * band <= most;
  }

  // Notes the terms that are computed from indices and scalars alone.
  void FindLoadFreeTerms() {
    is_load_free_.reserve(nest_.terms.size());
    for (const Term& term : nest_.terms) {
      is_load_free_.push_back(term.kind != Term::Kind::kLoad &&
                              llvm::all_of(term.inputs, [&](int input) {
                                return is_load_free_[input];
                              }));
    }
  }

  bool Fits(const Term& term) const {
    // LLVM may hoist such a term out of a loop, and it then needs a slot.
    if (is_load_free_[&term - nest_.terms.data()])
      return Fits(term.dims, kMaxIndexLanes);
    return Fits(term.dims, kMaxMatrixElements) &&
           llvm::all_of(term.inputs, [&](int input) {
             return Fits(nest_.terms[input].dims | term.depth,
                         kMaxMatrixElements);
           });
  }

  // A loop that counts down is turned around, unless its order shows.
  void ChooseDirections() {
    DimSet fixed = 0;
    for (const Term& term : nest_.terms) {
      if (term.kind == Term::Kind::kSum && term.type->isFloatingPointTy() &&
          !term.flags.allowReassoc())
        fixed |= term.depth;
    }
    for (const Result& result : nest_.handed_on)
      fixed |= nest_.terms[result.term].dims;
    for (const ArrayAccess& access : llvm::reverse(nest_.accesses)) {
      for (const int dim : OrderOf(access.address.dims() & ~fixed))
        reversed_ |= access.address.steps[dim] < 0 ? Only(dim) : 0;
      fixed |= access.address.dims();
    }
  }

  // Turns the steps around where their loop is. Returns what that adds.
  int64_t Redirect(PerDim& steps) const {
    int64_t shift = 0;
    for (const int dim : OrderOf(reversed_)) {
      shift += steps[dim] * (trips_[dim] - 1);
      steps[dim] = -steps[dim];
    }
    return shift;
  }

  // What an affine function with the outer `step` has gained in the band's
  // first trip, plus `shift`.
  llvm::Value* BandOffset(int64_t step, int64_t shift) {
    if (step == 0) return builder_.getInt64(shift);
    return builder_.CreateAdd(
        builder_.CreateMul(first_, builder_.getInt64(step)),
        builder_.getInt64(shift));
  }

  bool EmitAccess(size_t index) {
    const ArrayAccess& access = nest_.accesses[index];
    PerDim steps = access.address.steps;
    const int64_t shift = Redirect(steps);
    std::optional<Footprint> footprint =
        Footprint::Of(steps, trips_, access.element_bytes);
    if (!footprint) return false;
    // Loops of one trip add no lane.
    Order order = footprint->order;
    if (trips_[0] == 1) order.push_back(0);
    llvm::Value* matrix = nullptr;
    if (access.is_store) {
      if (footprint->shape.size() != LanesIn(order, trips_) ||
          order.size() > kMaxStridedRank)
        return false;
      // Reversing the same dimensions again undoes it.
      footprint->lanes.vector = Vector(access.term, order);
      matrix = Arrange(builder_, footprint->lanes, order, trips_);
    }
    builder_.SetCurrentDebugLocation(access.inst->getDebugLoc());
    const MatrixPlace place{
        builder_.CreatePtrAdd(inputs_.pointers[index],
                              BandOffset(access.address.steps[0],
                                         shift + footprint->start_bytes)),
        llvm::commonAlignment(access.align, access.element_bytes),
        footprint->shape, builder_.getInt64(footprint->stride),
        inputs_.tags[index]};
    if (access.is_store) {
      StoreMatrix(builder_, matrix, place);
    } else {
      footprint->lanes.vector = LoadMatrix(builder_, access.element, place);
      tensors_[access.term] = footprint->lanes;
    }
    return true;
  }

  // The term's lanes in `order`, which has at least its dimensions. It is
  // computed in the order that its first user wants.
  llvm::Value* Vector(int index, const Order& order) {
    const Term& term = nest_.terms[index];
    if (term.kind == Term::Kind::kScalar)
      return Splat(builder_, inputs_.scalars[index], LanesIn(order, trips_));
    if (tensors_[index].vector == nullptr) {
      const Order own = Within(order, term.dims);
      tensors_[index] = term.kind == Term::Kind::kSum
                            ? Product(term, own)
                            : Tensor::Of(term.kind == Term::Kind::kIndex
                                             ? Index(index, own)
                                             : LaneWise(term, own),
                                         own, trips_);
    }
    return Arrange(builder_, tensors_[index], order, trips_);
  }

  llvm::Value* Index(int index, const Order& order) {
    const Term& term = nest_.terms[index];
    PerDim steps = term.index.steps;
    const int64_t shift = Redirect(steps);
    llvm::SmallVector<llvm::Constant*> lanes;
    for (int64_t lane = 0; lane < LanesIn(order, trips_); ++lane) {
      int64_t value = 0;
      int64_t rest = lane;
      for (const int dim : order) {
        value += steps[dim] * (rest % trips_[dim]);
        rest /= trips_[dim];
      }
      lanes.push_back(llvm::ConstantInt::get(
          term.type,
          llvm::APInt(64, value).sextOrTrunc(term.type->getIntegerBitWidth())));
    }
    llvm::Value* start = builder_.CreateAdd(
        inputs_.scalars[index],
        builder_.CreateSExtOrTrunc(BandOffset(term.index.steps[0], shift),
                                   term.type));
    return builder_.CreateAdd(Splat(builder_, start, std::ssize(lanes)),
                              llvm::ConstantVector::get(lanes));
  }

  llvm::Value* LaneWise(const Term& term, const Order& order) {
    auto& source = *llvm::cast<llvm::Instruction>(term.value);
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&source);
    llvm::SmallVector<llvm::Value*, 3> operands;
    for (const auto [position, input] : llvm::enumerate(term.inputs)) {
      operands.push_back(
          call != nullptr &&
                  call->paramHasAttr(position, llvm::Attribute::ImmArg)
              ? nest_.terms[input].value
              : Vector(input, order));
    }
    builder_.SetCurrentDebugLocation(source.getDebugLoc());
    auto* type = llvm::FixedVectorType::get(term.type, LanesIn(order, trips_));
    if (call != nullptr) {
      return builder_.CreateIntrinsic(type, call->getIntrinsicID(), operands,
                                      llvm::isa<llvm::FPMathOperator>(call)
                                          ? llvm::FMFSource(call)
                                          : llvm::FMFSource());
    }
    llvm::Instruction* copy = source.clone();
    copy->dropUnknownNonDebugMetadata();
    copy->mutateType(type);
    for (const auto [position, operand] : llvm::enumerate(operands))
      copy->setOperand(position, operand);
    return builder_.Insert(copy);
  }

  // The term without a sign, whose change goes to `negates`.
  int Unsigned(int index, bool& negates) const {
    const Term& term = nest_.terms[index];
    if (term.kind != Term::Kind::kLaneWise ||
        !llvm::isa<llvm::UnaryOperator>(term.value))
      return index;
    negates = !negates;
    return term.inputs[0];
  }

  Tensor Product(const Term& term, const Order& order) {
    bool negates = term.subtracts;
    int lhs = Unsigned(term.inputs[1], negates);
    int rhs = Unsigned(term.inputs[2], negates);
    if (!order.empty() && (nest_.terms[lhs].dims & Only(order[0])) == 0)
      std::swap(lhs, rhs);
    Order rows = Within(order, nest_.terms[lhs].dims);
    const Order cols = Within(order, nest_.terms[rhs].dims);
    const Shape shape{LanesIn(rows, trips_), LanesIn(cols, trips_)};
    const auto joined = [](Order first, const Order& second) {
      first.append(second);
      return first;
    };
    llvm::Value* left = Vector(lhs, joined(rows, OrderOf(term.depth)));
    llvm::Value* right = Vector(rhs, joined(OrderOf(term.depth), cols));
    rows.append(cols);
    llvm::Value* start = Vector(term.inputs[0], rows);
    builder_.SetCurrentDebugLocation(
        llvm::cast<llvm::Instruction>(term.value)->getDebugLoc());
    if (negates) {
      llvm::Value*& smaller = shape.rows < shape.cols ? left : right;
      smaller = term.type->isIntegerTy() ? builder_.CreateNeg(smaller)
                                         : builder_.CreateFNeg(smaller);
    }
    llvm::CallInst* product =
        CreateMultiplyAdd(builder_, left, right, start, shape);
    if (term.type->isFloatingPointTy()) product->setFastMathFlags(term.flags);
    return Tensor::Of(product, rows, trips_);
  }

  llvm::IRBuilderBase& builder_;
  const Nest& nest_;
  const Inputs& inputs_;
  llvm::Value* first_;
  PerDim trips_;
  DimSet reversed_ = 0;
  std::vector<bool> is_load_free_;
  std::vector<Tensor> tensors_;
};

}  // namespace

Order OrderOf(DimSet dims) {
  Order order;
  for (int dim = kMaxDims - 1; dim >= 0; --dim) {
    if ((dims & Only(dim)) != 0) order.push_back(dim);
  }
  return order;
}

absl::StatusOr<std::vector<llvm::Value*>> EmitStatements(
    llvm::IRBuilderBase& builder, const Nest& nest, const Inputs& inputs,
    Band band) {
  return StatementWriter(builder, nest, inputs, band).Run();
}

}  // namespace matlower::raising
