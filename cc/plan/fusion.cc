#include "cc/plan/fusion.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "cc/plan/access.h"
#include "cc/plan/grouped_operand.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/product_form.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

// Bounds the code of one loop body, which repeats the expression per register.
constexpr size_t kMaxNodes = 48;
constexpr size_t kMaxEpilogueNodes = 16;

// Past this size, walking across the columns of a product's right operand
// misses the cache at every k, and a transposed copy is cheaper.
constexpr int64_t kMaxAcrossRhsBytes = 64 << 10;

// A node that waits to learn where its value comes from.
struct Request {
  int step;
  int node;
};
using Requests = llvm::SmallVector<Request, 2>;

bool IsSplat(const llvm::Value& value) {
  return llvm::isa<llvm::UndefValue>(value) ||
         llvm::getSplatValue(&value) != nullptr;
}

// Such an operation would spill every accumulator of a product around it.
bool BecomesLibraryCall(const Node& node) {
  if (node.kind != Node::Kind::kLaneWise) return false;
  const auto* inst = llvm::cast<llvm::Instruction>(node.value);
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(inst);
  if (call == nullptr) return inst->getOpcode() == llvm::Instruction::FRem;
  namespace id = llvm::Intrinsic;
  return llvm::is_contained(
      {id::exp, id::exp2, id::exp10, id::log, id::log2, id::log10, id::pow,
       id::sin, id::cos, id::tan, id::asin, id::acos, id::atan, id::atan2,
       id::sinh, id::cosh, id::tanh},
      call->getIntrinsicID());
}

class StepBuilder {
 public:
  StepBuilder(const LoweredValues& values, const MemoryEffects& memory,
              const llvm::LoopInfo& loops, Plan& plan)
      : values_(values), memory_(memory), loops_(loops), plan_(plan) {}

  void Run() {
    for (llvm::Instruction* inst : values_.InOrder()) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(inst)) AddPhiInputs(*phi);
    }
    for (llvm::Instruction* inst : llvm::reverse(values_.InOrder())) {
      Visit(*inst);
    }
    for (auto& [value, requests] : requests_) {
      if (requests.empty()) continue;
      Bind(requests,
           AddMatrix(*value, IsSplat(*value) ? Home::kSplat : Home::kVector));
    }
  }

 private:
  Node& NodeOf(Request request) {
    return plan_.steps[request.step].nodes[request.node];
  }
  const llvm::Instruction& PositionOf(Request request) const {
    return *plan_.steps[request.step].position;
  }

  bool IsSmall(const llvm::Value& value) const {
    return FitsRegisters(values_.ShapeOf(&value),
                         plan_.target.Lanes(value.getType()->getScalarType()),
                         plan_.target);
  }

  int AddMatrix(llvm::Value& value, Home home = Home::kRegisters) {
    return plan_.AddMatrix(&value, value.getType()->getScalarType(),
                           values_.ShapeOf(&value), home);
  }

  int AddStep(Step::Kind kind, llvm::Instruction& source, int result = kNone) {
    Step& step = plan_.steps.emplace_back();
    step.kind = kind;
    step.source = &source;
    step.position = llvm::isa<llvm::PHINode>(source)
                        ? &*source.getParent()->getFirstInsertionPt()
                        : &source;
    step.result = result;
    if (result != kNone) {
      step.result_access = Access::Whole(Upright(plan_.matrices[result].shape));
    }
    return static_cast<int>(plan_.steps.size()) - 1;
  }

  Request AddNode(int step, llvm::Value* value, Role role,
                  const Access& access) {
    std::vector<Node>& nodes = plan_.steps[step].nodes;
    Node& node = nodes.emplace_back();
    node.value = value;
    node.role = role;
    node.access = access;
    return {step, static_cast<int>(nodes.size()) - 1};
  }

  // Adds the node that gives a step's result.
  Request AddRoot(int step, llvm::Value* value) {
    return AddNode(step, value, Role::kElementWise,
                   plan_.steps[step].result_access);
  }

  int Ask(Request request) {
    requests_[NodeOf(request).value].push_back(request);
    return request.node;
  }

  void AskWhole(int step, llvm::Value* value, bool addressable) {
    const Request request =
        AddNode(step, value, addressable ? Role::kAddressable : Role::kWhole,
                Access::Whole({LaneCount(value->getType()), 1}));
    if (!addressable || !IsSplat(*value)) {
      Ask(request);
      return;
    }
    const int filled = AddMatrix(*value);
    Bind(request, filled);
    Ask(AddRoot(
        AddStep(Step::Kind::kCompute, *plan_.steps[step].source, filled),
        value));
  }

  void Bind(llvm::ArrayRef<Request> requests, int matrix) {
    for (const Request request : requests) NodeOf(request).matrix = matrix;
  }

  // Gives `inst` a matrix for `requests` to read, and a step that writes it.
  int Materialize(llvm::Instruction& inst, llvm::ArrayRef<Request> requests,
                  Step::Kind kind = Step::Kind::kCompute) {
    const int matrix = AddMatrix(inst);
    Bind(requests, matrix);
    return AddStep(kind, inst, matrix);
  }

  void AddPhiInputs(llvm::PHINode& phi) {
    const int input = AddMatrix(phi);
    plan_.matrices[input].is_phi_input = true;
    phi_inputs_[&phi] = input;
    llvm::SmallPtrSet<llvm::BasicBlock*, 4> seen;
    for (llvm::Use& incoming : phi.incoming_values()) {
      llvm::BasicBlock* from = phi.getIncomingBlock(incoming);
      if (!seen.insert(from).second) continue;
      const int step = AddStep(Step::Kind::kCompute, phi, input);
      plan_.steps[step].position = from->getTerminator();
      Ask(AddRoot(step, incoming));
    }
  }

  void Visit(llvm::Instruction& inst) {
    // Other code can go on using a plain load as it is.
    const bool stays = llvm::isa<llvm::LoadInst>(inst) && !inst.isVolatile() &&
                       values_.Escapes(inst);
    if (!stays) {
      plan_.lowered.push_back(&inst);
      if (values_.Escapes(inst)) {
        AskWhole(AddStep(Step::Kind::kExport, inst), &inst,
                 IsWide(inst.getType()));
      }
    }
    if (!inst.getType()->isVectorTy()) return VisitSink(inst);

    Requests requests = std::exchange(requests_[&inst], {});
    if (llvm::isa<llvm::LoadInst, MatrixLoad>(inst)) {
      return VisitLoad(inst, requests);
    }
    if (requests.empty()) return;
    if (llvm::isa<MatrixMultiply>(inst) || IsLaneWise(inst)) {
      return VisitComputation(inst, std::move(requests));
    }
    if (auto* transpose = llvm::dyn_cast<MatrixTranspose>(&inst)) {
      return VisitView(inst, TransposeOf(transpose->input_shape()), requests);
    }
    if (auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&inst)) {
      return VisitShuffle(*shuffle, requests);
    }
    if (llvm::isa<llvm::BitCastInst>(inst)) {
      return AskWhole(Materialize(inst, requests, Step::Kind::kBitcast),
                      inst.getOperand(0), /*addressable=*/true);
    }
    const int step = Materialize(inst, requests);
    if (llvm::isa<llvm::PHINode>(inst)) {
      Bind(AddRoot(step, &inst), phi_inputs_.lookup(&inst));
    } else {
      Ask(AddRoot(step,
                  llvm::cast<llvm::InsertElementInst>(inst).getOperand(0)));
    }
  }

  // Stores, and whatever gives a scalar.
  void VisitSink(llvm::Instruction& inst) {
    if (IsReduction(inst)) {
      auto& call = llvm::cast<llvm::CallInst>(inst);
      llvm::Value* vector = call.getArgOperand(call.arg_size() - 1);
      return AskWhole(AddStep(Step::Kind::kReduce, inst), vector,
                      IsWide(vector->getType()));
    }
    llvm::Value* vector = inst.getOperand(0);
    if (llvm::isa<llvm::ExtractElementInst>(inst)) {
      const int step = AddStep(Step::Kind::kExtract, inst);
      if (!llvm::isa<llvm::ConstantInt>(inst.getOperand(1))) {
        return AskWhole(step, vector, /*addressable=*/true);
      }
      Ask(AddNode(step, vector, Role::kLanes,
                  Access::Of({1, 1}, ConstantLane(inst), 0, 0)));
      return;
    }
    const int place = AddPlace(plan_, inst, values_.ShapeOf(vector));
    Ask(AddRoot(AddStep(Step::Kind::kCompute, inst, place), vector));
  }

  bool CanReadInPlace(const Matrix& place, Request request) {
    const Node& node = NodeOf(request);
    if (!place.IsDense() && (node.role == Role::kAddressable ||
                             !Unflatten(node.access, place.shape))) {
      return false;
    }
    if (node.role == Role::kAddressable &&
        place.element_bytes * 8 != place.element->getScalarSizeInBits()) {
      return false;
    }
    // A volatile store can't take the detour that an overlap would need.
    const int result = plan_.steps[request.step].result;
    if (result != kNone && plan_.matrices[result].is_volatile &&
        memory_.MayOverlap(place, plan_.matrices[result])) {
      return false;
    }
    return memory_.IsIntactAt(place, PositionOf(request));
  }

  void VisitLoad(llvm::Instruction& load, const Requests& requests) {
    const int place = AddPlace(plan_, load, values_.ShapeOf(&load));
    if (!plan_.matrices[place].is_volatile &&
        llvm::all_of(requests, [&](Request request) {
          return CanReadInPlace(plan_.matrices[place], request);
        })) {
      return Bind(requests, place);
    }
    Bind(AddRoot(Materialize(load, requests), &load), place);
  }

  // Whether `request` would do better to read a copy of `view` than to read
  // across the columns of its input.
  bool PrefersCopy(const llvm::Instruction& view, Request request,
                   int readers_across) {
    const Node& node = NodeOf(request);
    if (node.role == Role::kRhs) {
      const Shape result = plan_.steps[request.step].shape();
      return result.rows >= 64 &&
             node.access.extent.size() * view.getType()->getScalarSizeInBits() >
                 8 * kMaxAcrossRhsBytes;
    }
    return readers_across > 1 ||
           loops_.getLoopDepth(PositionOf(request).getParent()) >
               loops_.getLoopDepth(view.getParent());
  }

  // What each request would read behind `layout`, if it can see through it.
  llvm::SmallVector<std::optional<Patch>, 2> Through(
      const Rearrangement& layout, const Requests& requests) {
    llvm::SmallVector<std::optional<Patch>, 2> patches;
    for (const Request request : requests) {
      const Node& node = NodeOf(request);
      patches.push_back(node.IsWhole() ? std::nullopt
                                       : layout.Through(node.access));
    }
    return patches;
  }

  // Sends the requests that can read through `view` on to its inputs, and
  // returns the others.
  Requests ReadThrough(llvm::Instruction& view, const Rearrangement& layout,
                       const Requests& requests) {
    const auto patches = Through(layout, requests);
    int readers_across = 0;
    for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
      if (patch && patch->access.IsAcross() &&
          NodeOf(request).role != Role::kRhs) {
        ++readers_across;
      }
    }
    Requests rest;
    for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
      Node& node = NodeOf(request);
      if (!patch || (patch->access.IsAcross() && !node.access.IsAcross() &&
                     PrefersCopy(view, request, readers_across))) {
        rest.push_back(request);
        continue;
      }
      node.value = view.getOperand(patch->input);
      node.access = patch->access;
      Ask(request);
    }
    return rest;
  }

  void VisitView(llvm::Instruction& view, const Rearrangement& layout,
                 const Requests& requests) {
    const Requests rest = ReadThrough(view, layout, requests);
    if (rest.empty()) return;
    // Registers can't be written a rectangle at a time.
    if (layout.patches.empty() ||
        (layout.patches[0].access.extent != layout.shape && IsSmall(view))) {
      return AddShuffle(view, rest);
    }
    const int matrix = plan_.AddMatrix(&view, view.getType()->getScalarType(),
                                       layout.shape, Home::kRegisters);
    Bind(rest, matrix);
    for (const Patch& patch : layout.patches) {
      const Access to = Access::Of(
          patch.access.extent, Access::Whole(layout.shape).Lane(patch.origin),
          1, layout.shape.rows);
      Ask(AddPart(view, matrix, to, view.getOperand(patch.input),
                  patch.access));
    }
  }

  void AddShuffle(llvm::Instruction& shuffle, const Requests& requests) {
    const int step = Materialize(shuffle, requests, Step::Kind::kShuffle);
    const bool by_table = !IsSmall(shuffle);
    plan_.steps[step].looped = by_table;
    for (llvm::Value* input : shuffle.operand_values()) {
      AskWhole(step, input, by_table && !llvm::isa<llvm::UndefValue>(input));
    }
  }

  void VisitShuffle(llvm::ShuffleVectorInst& shuffle,
                    const Requests& requests) {
    if (requests.size() == 1 && ReadGroups(plan_.steps[requests[0].step],
                                           requests[0].node, plan_.target)) {
      Ask(requests[0]);
      return;
    }
    const std::optional<Rearrangement> layout = SplitMask(
        shuffle.getShuffleMask(), LaneCount(shuffle.getOperand(0)->getType()),
        values_.ShapeOf(&shuffle));
    if (layout) return VisitView(shuffle, *layout, requests);
    AddShuffle(shuffle, requests);
  }

  bool CanFuse(const llvm::Instruction& inst, Request request) {
    const Step& step = plan_.steps[request.step];
    const Node& node = NodeOf(request);
    // Under strictfp, a call in between may change the rounding mode.
    if (node.role != Role::kElementWise || node.access.Repeats() ||
        step.position->getParent() != inst.getParent() ||
        plan_.function->hasFnAttribute(llvm::Attribute::StrictFP)) {
      return false;
    }
    const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
    if (product == nullptr) return step.nodes.size() < kMaxNodes;
    if (step.product || step.nodes.size() > kMaxEpilogueNodes ||
        llvm::any_of(step.nodes, BecomesLibraryCall)) {
      return false;
    }
    // (A Bᵀ)ᵀ is computed as B Aᵀ, which needs no packing either.
    return node.access == Access::Whole(Upright(product->shape())) ||
           (node.access == Access::Whole(product->shape()).Transposed() &&
            !product->shape().IsVector() &&
            llvm::isa<MatrixTranspose>(product->rhs()));
  }

  void VisitComputation(llvm::Instruction& inst, Requests requests) {
    if (auto* cast = llvm::dyn_cast<llvm::CastInst>(&inst)) {
      llvm::erase_if(requests, [&](Request request) {
        return ReadNarrow(*cast, request);
      });
      if (requests.empty()) return;
    }
    auto* call = llvm::dyn_cast<MatrixMultiply>(&inst);
    if (call == nullptr) return ExpandLaneWise(inst, FindHost(inst, requests));
    const Product product = DescribeProduct(*call, plan_.allow_contract);
    if (!ComputeSymmetric(product, requests) &&
        !ComputeTransposed(product, requests)) {
      ExpandProduct(product, FindHost(inst, requests));
    }
  }

  // The node that is to compute `inst`: in its user's step, or in a new one.
  Request FindHost(llvm::Instruction& inst, const Requests& requests) {
    if (requests.size() == 1 && CanFuse(inst, requests.front()))
      return requests.front();
    return AddRoot(Materialize(inst, requests), &inst);
  }

  // Lets a product that has a dot-product kernel read what `cast` widens.
  bool ReadNarrow(llvm::CastInst& cast, Request request) {
    Node& node = NodeOf(request);
    const std::optional<Product>& product = plan_.steps[request.step].product;
    if (!product || (node.role != Role::kLhs && node.role != Role::kRhs) ||
        node.widening != nullptr || FindWidening(&cast) == nullptr ||
        !ReadsNarrowOperands(*product, plan_.target)) {
      return false;
    }
    node.widening = &cast;
    node.value = cast.getOperand(0);
    Ask(request);
    return true;
  }

  void ExpandLaneWise(llvm::Instruction& inst, Request request) {
    NodeOf(request).kind = Node::Kind::kLaneWise;
    const Access access = NodeOf(request).access;
    for (llvm::Value* operand : inst.operand_values()) {
      int input = kNone;
      if (operand->getType()->isVectorTy()) {
        const std::vector<Node>& nodes = plan_.steps[request.step].nodes;
        const auto same = llvm::find_if(nodes, [&](const Node& node) {
          return node.value == operand && node.access == access &&
                 node.role == Role::kElementWise;
        });
        input = same != nodes.end() ? static_cast<int>(same - nodes.begin())
                                    : Ask(AddNode(request.step, operand,
                                                  Role::kElementWise, access));
      }
      NodeOf(request).inputs.push_back(input);
    }
  }

  void ExpandProduct(Product product, Request request) {
    NodeOf(request).kind = Node::Kind::kProduct;
    const Factors factors = FactorsOf(*product.call, NodeOf(request).access);
    product.lhs =
        Ask(AddNode(request.step, factors.lhs, Role::kLhs, factors.lhs_access));
    product.rhs =
        Ask(AddNode(request.step, factors.rhs, Role::kRhs, factors.rhs_access));
    plan_.steps[request.step].product = product;
  }

  // Adds a step that writes what `from` reads of `inst` to `to` of `matrix`.
  Request AddPart(llvm::Instruction& inst, int matrix, Access to,
                  llvm::Value* input, Access from) {
    if (to.extent.rows == 1) {
      from = from.Transposed();
      to = to.Transposed();
    }
    const int step = AddStep(Step::Kind::kCompute, inst, matrix);
    plan_.steps[step].result_access = to;
    return AddNode(step, input, Role::kElementWise, from);
  }

  bool ComputeSymmetric(const Product& product, const Requests& requests) {
    const auto ends = SymmetricBands(product, plan_.target);
    if (ends.empty()) return false;
    MatrixMultiply& call = *product.call;
    const int64_t size = call.shape().rows;
    const int matrix = plan_.AddMatrix(&call, call.getType()->getScalarType(),
                                       call.shape(), Home::kRegisters);
    Bind(requests, matrix);
    int64_t start = 0;
    for (const int64_t end : ends) {
      const Access band = Access::Of({end - start, end}, start, 1, size);
      ExpandProduct(product, AddPart(call, matrix, band, &call, band));
      if (start != 0) {
        const Shape above{start, end - start};
        Bind(AddPart(call, matrix, Access::Of(above, start * size, 1, size),
                     &call, Access::Of(above, start, size, 1)),
             matrix);
      }
      start = end;
    }
    return true;
  }

  bool ComputeTransposed(const Product& product, const Requests& requests) {
    if (!IsFasterTransposed(product, plan_.target)) return false;
    MatrixMultiply& call = *product.call;
    const Shape shape = call.shape().Transposed();
    const auto patches = Through(TransposeOf(shape), requests);
    if (llvm::is_contained(patches, std::nullopt)) return false;
    const int matrix = plan_.AddMatrix(&call, call.getType()->getScalarType(),
                                       shape, Home::kRegisters);
    Bind(requests, matrix);
    for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
      NodeOf(request).access = patch->access;
    }
    ExpandProduct(product, AddPart(call, matrix, Access::Whole(shape), &call,
                                   Access::Whole(call.shape()).Transposed()));
    return true;
  }

  const LoweredValues& values_;
  const MemoryEffects& memory_;
  const llvm::LoopInfo& loops_;
  Plan& plan_;
  llvm::MapVector<llvm::Value*, Requests> requests_;
  llvm::DenseMap<const llvm::Value*, int> phi_inputs_;
};

}  // namespace

void BuildSteps(const LoweredValues& values, const MemoryEffects& memory,
                const llvm::LoopInfo& loops, Plan& plan) {
  StepBuilder(values, memory, loops, plan).Run();
}

}  // namespace matlower
