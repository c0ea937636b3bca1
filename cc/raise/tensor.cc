#include "cc/raise/tensor.h"

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/ir/strided_ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/MatrixBuilder.h"

namespace matlower::raising {
namespace {

// LLVM spends time on each lane of a larger splat.
constexpr int64_t kMaxShuffledSplat = 4096;
constexpr int64_t kMaxStride = int64_t{1} << 27;

llvm::CallInst* Marked(llvm::CallInst* access, const MatrixPlace& place) {
  access->setAAMetadata(place.tags);
  MarkRaised(*access);
  return access;
}

}  // namespace

Order Within(const Order& order, DimSet dims) {
  return llvm::filter_to_vector<4>(
      order, [&](int dim) { return (dims & Only(dim)) != 0; });
}

int64_t LanesIn(const Order& order, const PerDim& trips) {
  int64_t lanes = 1;
  for (const int dim : order) lanes *= trips[dim];
  return lanes;
}

Tensor Tensor::Of(llvm::Value* vector, const Order& order,
                  const PerDim& trips) {
  Tensor tensor{vector};
  int64_t step = 1;
  for (const int dim : order) {
    tensor.steps[dim] = step;
    step *= trips[dim];
  }
  return tensor;
}

llvm::Value* Arrange(llvm::IRBuilderBase& builder, const Tensor& tensor,
                     const Order& order, const PerDim& trips) {
  const int64_t size = LanesIn(order, trips);
  if (llvm::Value* scalar = llvm::getSplatValue(tensor.vector))
    return Splat(builder, scalar, size);
  StridedLanes lanes{.offset = tensor.offset};
  for (const int dim : order)
    lanes.axes.push_back({trips[dim], tensor.steps[dim]});
  lanes = lanes.Merged();
  if (lanes.axes.empty()) lanes.axes.push_back({1, 1});
  const auto& axes = lanes.axes;
  if (lanes.offset == 0 && size == LaneCount(tensor.vector->getType())) {
    if (axes.size() == 1 && axes[0].step == 1) return tensor.vector;
    if (axes.size() == 2 && axes[1].step == 1 &&
        axes[0].step == axes[1].extent) {
      return llvm::MatrixBuilder(builder).CreateMatrixTranspose(
          tensor.vector, axes[1].extent, axes[0].extent);
    }
  }
  return CreateView(builder, tensor.vector, lanes);
}

llvm::Value* Splat(llvm::IRBuilderBase& builder, llvm::Value* scalar,
                   int64_t lanes) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(scalar);
  if (constant != nullptr && constant->isNullValue()) {
    return llvm::Constant::getNullValue(
        llvm::FixedVectorType::get(scalar->getType(), lanes));
  }
  if (lanes <= kMaxShuffledSplat)
    return builder.CreateVectorSplat(lanes, scalar);
  return CreateView(builder, builder.CreateVectorSplat(1, scalar),
                    {.axes = {{lanes, 0}}});
}

std::optional<Footprint> Footprint::Of(const PerDim& steps, const PerDim& trips,
                                       int64_t element_bytes) {
  Footprint result;
  for (int dim = kMaxDims - 1; dim >= 0; --dim) {
    if (steps[dim] != 0 && trips[dim] > 1) result.order.push_back(dim);
  }
  llvm::stable_sort(result.order, [&](int a, int b) {
    return std::abs(steps[a]) < std::abs(steps[b]);
  });
  Shape& shape = result.shape;
  for (const int dim : result.order) {
    if (steps[dim] % element_bytes != 0) return std::nullopt;
    const int64_t step = std::abs(steps[dim]) / element_bytes;
    const int64_t last = trips[dim] - 1;
    int64_t lane_step = step;
    if (shape.cols == 1 && step <= shape.rows) {
      shape.rows += step * last;
      result.stride = shape.rows;
    } else {
      if (shape.cols == 1) result.stride = step;
      const int64_t columns = step / result.stride;
      if (step % result.stride != 0 || columns > shape.cols)
        return std::nullopt;
      shape.cols += columns * last;
      lane_step = columns * shape.rows;
    }
    if (shape.rows > kMaxMatrixElements || shape.cols > kMaxMatrixElements ||
        shape.size() > kMaxMatrixElements || result.stride > kMaxStride)
      return std::nullopt;
    result.lanes.steps[dim] = steps[dim] < 0 ? -lane_step : lane_step;
    if (steps[dim] < 0) {
      result.start_bytes += steps[dim] * last;
      result.lanes.offset += lane_step * last;
    }
  }
  return result;
}

llvm::Value* LoadMatrix(llvm::IRBuilderBase& builder, llvm::Type* element,
                        const MatrixPlace& place) {
  return Marked(llvm::MatrixBuilder(builder).CreateColumnMajorLoad(
                    element, place.pointer, place.align, place.stride,
                    /*IsVolatile=*/false, place.shape.rows, place.shape.cols),
                place);
}

void StoreMatrix(llvm::IRBuilderBase& builder, llvm::Value* matrix,
                 const MatrixPlace& place) {
  Marked(llvm::MatrixBuilder(builder).CreateColumnMajorStore(
             matrix, place.pointer, place.align, place.stride,
             /*IsVolatile=*/false, place.shape.rows, place.shape.cols),
         place);
}

}  // namespace matlower::raising
