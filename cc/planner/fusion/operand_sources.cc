#include "cc/planner/fusion/operand_sources.h"

#include <cstdint>
#include <optional>

#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/planner/product/operands.h"
#include "cc/planner/product/packed_operands.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

// These count elements. A larger transposed copy would crowd the stack, and a
// larger broadcast copy would crowd the cache.
constexpr int64_t kMaxTransposed = 16 << 10;
constexpr int64_t kMaxBroadcast = 256;
// For a product of fewer vector multiplies, LLVM hoists the broadcasts itself.
constexpr int64_t kMinBroadcastMultiplies = 64;

// Has a step at `position` copy `from` of the operand, for `request` to read as
// a matrix of `shape`.
void CopyAhead(StepGraph& graph, const Product& product, Request request,
               llvm::Instruction* position, const Access& from, Shape shape) {
  llvm::Value* value = graph.NodeOf(request).value;
  const int matrix = graph.plan().AddMatrix(
      value, value->getType()->getScalarType(), from.extent, Home::kRegisters);
  const Request copy = graph.AddPart(*product.meaning.call, matrix,
                                     Access::Whole(from.extent), value, from);
  graph.plan().steps[copy.step].position = position;
  graph.Ask(copy);
  graph.NodeOf(request).access = Access::Whole(shape);
  graph.Bind(request, matrix);
}

bool IsWorthTransposing(const Node& node) {
  return node.role == Role::kLhs && node.access.IsStrided() &&
         !node.access.extent.IsVector() &&
         node.access.extent.size() <= kMaxTransposed &&
         !llvm::isa<MatrixTranspose>(node.value);
}

// Whether a small frame has room for one more transposed copy.
bool HasRoomAhead(const Plan& plan, const Node& node) {
  const auto bytes = [](const Node& read) {
    return read.access.extent.size() *
           read.value->getType()->getScalarSizeInBits() / 8;
  };
  int64_t total = bytes(node);
  for (const Step& step : plan.steps) {
    if (!step.product && step.source != nullptr && !step.nodes.empty() &&
        step.position != step.source && AsProduct(step.source) != nullptr)
      total += bytes(step.nodes[0]);
  }
  return node.role == Role::kLhs && total <= kMaxTemporaryBytes;
}

// SSE2 has no load that broadcasts.
bool IsWorthBroadcasting(const Node& node, const Product& product, int64_t rows,
                         int lanes, const Target& target) {
  const int64_t size = node.access.extent.size();
  return target.isa == Isa::kSse2 && node.role == Role::kRhs &&
         product.sparse() == nullptr && node.access.IsInOrder() &&
         size <= kMaxBroadcast && lanes > 1 && rows >= lanes &&
         rows / lanes * size >= kMinBroadcastMultiplies;
}

}  // namespace

int SupplyOperand(StepGraph& graph, Product& product, Request request) {
  const Target& target = graph.plan().target;
  const Node node = graph.NodeOf(request);
  llvm::Type* element = node.value->getType()->getScalarType();
  if (const SparseOperand* sparse = product.sparse();
      sparse != nullptr && sparse->role == node.role) {
    if (!sparse->is_built_late) return graph.Ask(request);
    graph.NodeOf(request).access = Access::Whole(sparse->shape);
    graph.Bind(request, graph.plan().AddMatrix(node.value, element,
                                               sparse->shape, Home::kSlot));
    return request.node;
  }
  llvm::Instruction* position =
      AheadOfLoops(graph.loops(), *node.value, graph.PositionOf(request));
  if (position == nullptr || llvm::getSplatValue(node.value) != nullptr ||
      ReadsNarrowOperands(product.meaning, target))
    return graph.Ask(request);

  const Shape shape = node.access.extent;
  const int lanes = target.Lanes(element);
  // Such copies live through the whole loop, so they add up.
  if (HasSmallFrame(*graph.plan().function) &&
      !HasRoomAhead(graph.plan(), node))
    return graph.Ask(request);
  if (IsWorthTransposing(node)) {
    CopyAhead(graph, product, request, position, node.access, shape);
  } else if (IsWorthBroadcasting(node, product,
                                 graph.plan().steps[request.step].shape().rows,
                                 lanes, target)) {
    product.rhs.copies = lanes;
    CopyAhead(graph, product, request, position,
              Access::Of({lanes, shape.size()}, 0, 0, 1),
              {lanes * shape.rows, shape.cols});
  } else {
    graph.Ask(request);
  }
  return request.node;
}

}  // namespace matlower
