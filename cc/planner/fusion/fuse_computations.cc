#include "cc/planner/fusion/fuse_computations.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/math_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/inner_step.h"
#include "cc/planner/analysis/chains.h"
#include "cc/planner/fusion/operand_sources.h"
#include "cc/planner/product/estimate.h"
#include "cc/planner/product/forced_choices.h"
#include "cc/planner/product/operands.h"
#include "cc/planner/product/product_form.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

// Bounds the code of one loop body, which repeats the expression per register.
constexpr size_t kMaxNodes = 48;
constexpr size_t kMaxEpilogueNodes = 16;

// Such an operation would spill every accumulator of a product around it.
bool BecomesLibraryCall(const Node& node) {
  if (node.kind != Node::Kind::kLaneWise) return false;
  const auto* inst = llvm::cast<llvm::Instruction>(node.value);
  if (const std::optional<MathFunction> function = MathFunctionOf(*inst))
    return !InfoOf(*function).is_inline;
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(inst);
  if (call == nullptr) return inst->getOpcode() == llvm::Instruction::FRem;
  namespace id = llvm::Intrinsic;
  return llvm::is_contained(
      {id::exp, id::exp2, id::exp10, id::log, id::log2, id::log10, id::pow,
       id::sin, id::cos, id::tan, id::asin, id::acos, id::atan, id::atan2,
       id::sinh, id::cosh, id::tanh},
      call->getIntrinsicID());
}

// A product is to be computed as its transpose if `transposed`.
bool CanFuse(StepGraph& graph, const llvm::Instruction& inst, Request request,
             bool transposed = false) {
  const Step& step = graph.plan().steps[request.step];
  const Node& node = graph.NodeOf(request);
  // Under strictfp, a call in between may change the rounding mode.
  if (node.role != Role::kElementWise || node.access.Repeats() ||
      step.position->getParent() != inst.getParent() ||
      graph.plan().function->hasFnAttribute(llvm::Attribute::StrictFP)) {
    return false;
  }
  const MatrixMultiply* product = AsProduct(&inst);
  if (product == nullptr) return step.nodes.size() < kMaxNodes;
  if (step.product || step.nodes.size() > kMaxEpilogueNodes ||
      llvm::any_of(step.nodes, BecomesLibraryCall)) {
    return false;
  }
  const Access whole = Access::Whole(RowAsColumn(product->shape()));
  return node.access == (transposed ? whole.Transposed() : whole);
}

// Whether `store` writes all of `inst` to memory where its other users can then
// read it, which saves a slot and a copy.
bool ServesOtherUsers(StepGraph& graph, const llvm::Instruction& inst,
                      Request store, const Requests& requests) {
  const Step& step = graph.plan().steps[store.step];
  if (!llvm::isa<llvm::StoreInst, MatrixStore>(step.source) ||
      store.node != 0 || graph.NodeOf(store).access != step.result_access ||
      step.shape().size() != LaneCount(inst.getType()) ||
      !CanFuse(graph, inst, store)) {
    return false;
  }
  const Matrix& place = graph.plan().matrices[step.result];
  return !place.is_volatile && llvm::all_of(requests, [&](Request request) {
    if (request.step == store.step) return true;
    const llvm::Instruction& user = graph.PositionOf(request);
    return (user.getParent() != inst.getParent() ||
            step.position->comesBefore(&user)) &&
           graph.CanReadInPlace(place, request);
  });
}

// The node that is to compute `inst`: in a user's step, or in a new one.
Request FindHost(StepGraph& graph, llvm::Instruction& inst, Requests requests) {
  // The last request is from the first user.
  const Request first = requests.back();
  if (requests.size() == 1 && CanFuse(graph, inst, first)) return first;
  if (!graph.IsSmall(inst) && ServesOtherUsers(graph, inst, first, requests)) {
    requests.pop_back();
    graph.Bind(requests, graph.plan().steps[first.step].result);
    return first;
  }
  return graph.AddRoot(graph.Materialize(inst, requests), &inst);
}

// Lets a product that has a dot-product kernel read what `cast` widens.
bool ReadNarrow(StepGraph& graph, llvm::CastInst& cast, Request request) {
  Node& node = graph.NodeOf(request);
  const std::optional<Product>& product =
      graph.plan().steps[request.step].product;
  if (!product || (node.role != Role::kLhs && node.role != Role::kRhs) ||
      node.widening != nullptr || FindWidening(&cast) == nullptr ||
      !ReadsNarrowOperands(product->meaning, graph.plan().target)) {
    return false;
  }
  node.widening = &cast;
  node.value = cast.getOperand(0);
  graph.Ask(request);
  return true;
}

Form FormOf(const MatrixMultiply& call, const Access& part) {
  if (part.extent.size() != call.shape().size()) return Form::kPart;
  return part == Access::Whole(RowAsColumn(call.shape())) ? Form::kDirect
                                                          : Form::kTransposed;
}

void ExpandProduct(StepGraph& graph, const ProductMeaning& meaning,
                   Request request) {
  graph.NodeOf(request).kind = Node::Kind::kProduct;
  const Access part = graph.NodeOf(request).access;
  const Operands operands = OperandsOf(*meaning.call, part);
  Product product{.meaning = meaning,
                  .form = FormOf(*meaning.call, part),
                  .number = graph.plan().product_numbers.lookup(meaning.call)};
  product.chain = ChainOf(*meaning.call, graph.loops());
  if (product.form == Form::kPart) {
    product.part =
        static_cast<int>(llvm::count_if(graph.plan().steps, [&](auto& step) {
          return step.product && step.product->meaning.call == meaning.call;
        }));
  }
  if (std::optional<SparseOperand> sparse =
          FindSparseOperand(meaning, part, graph.known(), graph.plan().target))
    product.fast_path = *std::move(sparse);
  product.rhs.is_known = graph.known().Of(*operands.rhs) != nullptr;
  product.lhs.node =
      SupplyOperand(graph, product,
                    graph.AddNode(request.step, operands.lhs, Role::kLhs,
                                  operands.lhs_access));
  product.rhs.node =
      SupplyOperand(graph, product,
                    graph.AddNode(request.step, operands.rhs, Role::kRhs,
                                  operands.rhs_access));
  graph.plan().steps[request.step].product = std::move(product);
  if (llvm::Value* addend = AddendOf(*meaning.call)) {
    const int input = graph.Ask(
        graph.AddNode(request.step, addend, Role::kElementWise, part));
    graph.NodeOf(request).inputs.push_back(input);
  }
}

bool ComputePieces(StepGraph& graph, const ProductMeaning& product,
                   const Requests& requests) {
  llvm::SmallVector<Access> accesses;
  for (const Request request : requests) {
    if (graph.NodeOf(request).IsWhole()) return false;
    accesses.push_back(graph.NodeOf(request).access);
  }
  const std::vector<Pieces> all =
      PiecesToCompute(product, accesses, graph.known(), graph.plan().target);
  MatrixMultiply& call = *product.call;
  for (const auto& [request, pieces] : llvm::zip(requests, all)) {
    Node& node = graph.NodeOf(request);
    node.access = Access::Whole(node.access.extent);
    const int matrix =
        graph.plan().AddMatrix(&call, call.getType()->getScalarType(),
                               node.access.extent, Home::kRegisters);
    graph.Bind(request, matrix);
    for (const auto& [from, to] : pieces)
      ExpandProduct(graph, product,
                    graph.AddPart(call, matrix, to, &call, from));
  }
  return !all.empty();
}

bool ComputeSymmetric(StepGraph& graph, const ProductMeaning& product,
                      const Requests& requests) {
  if (AddendOf(*product.call) != nullptr || !MayCopyForSpeed(*product.call))
    return false;
  const auto ends = SymmetricBands(product, graph.known(), graph.plan().target);
  if (ends.empty()) return false;
  MatrixMultiply& call = *product.call;
  const int64_t size = call.shape().rows;
  const int matrix = graph.plan().AddMatrix(
      &call, call.getType()->getScalarType(), call.shape(), Home::kRegisters);
  graph.Bind(requests, matrix);
  int64_t start = 0;
  for (const int64_t end : ends) {
    const Access band = Access::Of({end - start, end}, start, 1, size);
    ExpandProduct(graph, product,
                  graph.AddPart(call, matrix, band, &call, band));
    if (start != 0) {
      const Shape above{start, end - start};
      graph.Bind(
          graph.AddPart(call, matrix, Access::Of(above, start * size, 1, size),
                        &call, Access::Of(above, start, size, 1)),
          matrix);
    }
    start = end;
  }
  return true;
}

ReadAs HowRead(StepGraph& graph, const MatrixMultiply& call,
               const Requests& requests) {
  ReadAs read_as = ReadAs::kEitherWay;
  for (const Request request : requests) {
    const Node& node = graph.NodeOf(request);
    // A right operand is read an element at a time.
    if (node.role == Role::kRhs && node.access.extent.cols > 1) continue;
    if (node.access != Access::Whole(call.shape()).Transposed())
      return ReadAs::kItIs;
    read_as = ReadAs::kTransposed;
  }
  return read_as;
}

bool ComputeTransposed(StepGraph& graph, const ProductMeaning& product,
                       const Requests& requests) {
  MatrixMultiply& call = *product.call;
  const std::optional<Form> forced = ForcedForm(graph.plan(), call);
  if (call.shape().IsVector() ||
      !(forced ? forced == Form::kTransposed
               : IsFasterTransposed(product, HowRead(graph, call, requests),
                                    graph.known(), graph.plan().target)))
    return false;
  if (requests.size() == 1 &&
      CanFuse(graph, call, requests[0], /*transposed=*/true)) {
    ExpandProduct(graph, product, requests[0]);
    return true;
  }
  const Shape shape = call.shape().Transposed();
  const auto patches = graph.Through(TransposeOf(shape), requests);
  // A product that could not fuse needs a matrix either way.
  if (llvm::is_contained(patches, std::nullopt) ||
      (!MayCopyForSpeed(call) && requests.size() == 1 &&
       CanFuse(graph, call, requests[0])))
    return false;
  const int matrix = graph.plan().AddMatrix(
      &call, call.getType()->getScalarType(), shape, Home::kRegisters);
  graph.Bind(requests, matrix);
  for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
    graph.NodeOf(request).access = patch->access;
  }
  ExpandProduct(graph, product,
                graph.AddPart(call, matrix, Access::Whole(shape), &call,
                              Access::Whole(call.shape()).Transposed()));
  return true;
}

}  // namespace

void ExpandLaneWise(StepGraph& graph, llvm::Instruction& inst,
                    Request request) {
  graph.NodeOf(request).kind = Node::Kind::kLaneWise;
  const Access access = graph.NodeOf(request).access;
  for (llvm::Value* operand : inst.operand_values()) {
    int input = kNone;
    if (operand->getType()->isVectorTy()) {
      const std::vector<Node>& nodes = graph.plan().steps[request.step].nodes;
      const auto same = llvm::find_if(nodes, [&](const Node& node) {
        return node.value == operand && node.access == access &&
               node.role == Role::kElementWise;
      });
      input = same != nodes.end()
                  ? static_cast<int>(same - nodes.begin())
                  : graph.Ask(graph.AddNode(request.step, operand,
                                            Role::kElementWise, access));
    }
    graph.NodeOf(request).inputs.push_back(input);
  }
}

void VisitComputation(StepGraph& graph, llvm::Instruction& inst,
                      Requests requests) {
  if (auto* cast = llvm::dyn_cast<llvm::CastInst>(&inst)) {
    llvm::erase_if(requests, [&](Request request) {
      return ReadNarrow(graph, *cast, request);
    });
    if (requests.empty()) return;
  }
  MatrixMultiply* call = AsProduct(&inst);
  if (call == nullptr)
    return ExpandLaneWise(graph, inst, FindHost(graph, inst, requests));
  const ProductMeaning product =
      ProductMeaning::Of(*call, graph.plan().allow_contract);
  if (!ForcedForm(graph.plan(), *call) &&
      (ComputePieces(graph, product, requests) ||
       ComputeSymmetric(graph, product, requests)))
    return;
  if (!ComputeTransposed(graph, product, requests))
    ExpandProduct(graph, product, FindHost(graph, inst, requests));
}

}  // namespace matlower
