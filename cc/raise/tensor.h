// Vectors whose lanes are the trips of some loops, and their loads and stores.

#ifndef MATLOWER_CC_RAISE_TENSOR_H_
#define MATLOWER_CC_RAISE_TENSOR_H_

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "cc/raise/affine.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::raising {

// Dimensions in the order of a vector's lanes, with the fastest first.
using Order = llvm::SmallVector<int, 4>;

// Those of `order` that are in `dims`.
Order Within(const Order& order, DimSet dims);
int64_t LanesIn(const Order& order, const PerDim& trips);

// Trip (i0, i1, ...) is lane `offset + steps[0] * i0 + steps[1] * i1 + ...`.
struct Tensor {
  llvm::Value* vector = nullptr;
  int64_t offset = 0;
  PerDim steps{};

  static Tensor Of(llvm::Value* vector, const Order& order,
                   const PerDim& trips);
};

// The lanes of `tensor` in `order`, repeated along what it does not depend on.
llvm::Value* Arrange(llvm::IRBuilderBase& builder, const Tensor& tensor,
                     const Order& order, const PerDim& trips);

llvm::Value* Splat(llvm::IRBuilderBase& builder, llvm::Value* scalar,
                   int64_t lanes);

// The matrix in memory whose elements are just those that an access touches.
struct Footprint {
  // Fails if there is none. `steps` count bytes.
  static std::optional<Footprint> Of(const PerDim& steps, const PerDim& trips,
                                     int64_t element_bytes);

  Shape shape{1, 1};
  int64_t stride = 1;
  // From the first trip's element to the matrix's first.
  int64_t start_bytes = 0;
  // Where each trip is in the matrix. It has no vector.
  Tensor lanes;
  // The dimensions by the length of their steps.
  Order order;
};

// Where a matrix is, and what is known of that memory.
struct MatrixPlace {
  llvm::Value* pointer = nullptr;
  llvm::Align align;
  Shape shape;
  llvm::Value* stride = nullptr;
  llvm::AAMDNodes tags;
};

// These two mark their instruction as raised.
llvm::Value* LoadMatrix(llvm::IRBuilderBase& builder, llvm::Type* element,
                        const MatrixPlace& place);
void StoreMatrix(llvm::IRBuilderBase& builder, llvm::Value* matrix,
                 const MatrixPlace& place);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_TENSOR_H_
