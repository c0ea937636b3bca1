// A tile's rows are a matrix's columns, so the right operand is the
// instruction's A, and is mostly read where it lies. The left operand is its B,
// packed in groups of k as for the dot-product kernels. A block is 2x2 tiles:
//
//                      right operand
//                       tmm4   tmm5
//   left operand  tmm6  tmm0   tmm2
//                 tmm7  tmm1   tmm3
//
// Edges need no shapes of their own. The last rows are padding in the packed
// panel, and the last columns' tile moves back to end at the edge.

#include "cc/emit/product/tile_product.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "cc/emit/frame/expression.h"
#include "cc/emit/product/packing.h"
#include "cc/emit/product/tile_permission.h"
#include "cc/emit/vector/loops.h"
#include "cc/emit/vector/reader.h"
#include "cc/target/tiles.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr int kFirstRight = 4;
constexpr int kFirstLeft = 6;
// Registers in one trip of the loop that finishes a block.
constexpr int64_t kEpilogueRegisters = 4;

// `step` with the tile kernel's packing in place of the vector kernel's.
Step WithTilePacking(Step step) {
  Product& product = *step.product;
  const TileKernel& kernel = *product.tiles();
  product.kernel.inner = {.group = kernel.group,
                          .packed_element = kernel.element};
  product.lhs.packed = kernel.packed_lhs;
  product.rhs.packed = kernel.packed_rhs;
  step.blocking = {.lanes = step.blocking.lanes};
  return step;
}

class TileProductEmitter {
 public:
  TileProductEmitter(Frame& frame, const Step& step, const View& result)
      : frame_(frame),
        builder_(frame.builder()),
        step_(WithTilePacking(step)),
        product_(*step_.product),
        kernel_(*product_.tiles()),
        result_(result) {}

  void Run() {
    builder_.GetInsertBlock()->getParent()->addFnAttr(kPrivateTiles);
    Configure();
    ZeroPadding();
    rhs_ = PrepareRhs(frame_, step_);
    const Shape shape = step_.shape();
    ForEachSpan(builder_, shape.rows, 2 * kernel_.tile.rows,
                [&](llvm::Value* row, int64_t rows) {
                  lhs_ = PrepareLhs(frame_, step_, row, rows);
                  ForEachSpan(builder_, shape.cols, 2 * kernel_.tile.cols,
                              [&](llvm::Value* col, int64_t cols) {
                                EmitBlock(row, col, {rows, cols});
                              });
                });
    builder_.CreateIntrinsic(intrinsic::x86_tilerelease, {});
  }

 private:
  void Configure() {
    std::array<uint8_t, kTileConfigBytes> config = {1};  // The palette.
    for (int tile = 0; tile < kTileRegisters; ++tile) {
      const bool is_left = tile >= kFirstLeft;
      const bool is_right = !is_left && tile >= kFirstRight;
      config[kTileConfigRows + tile] =
          is_left ? kernel_.depth : kernel_.tile.cols;
      config[kTileConfigWidths + 2 * tile] =
          4 * (is_right ? kernel_.depth : kernel_.tile.rows);
    }
    builder_.CreateIntrinsic(intrinsic::x86_ldtilecfg,
                             {frame_.AddConstant(llvm::ConstantDataArray::get(
                                 builder_.getContext(), config))});
  }

  // Both operands are zero past the last k, since zero times NaN is not zero.
  void ZeroPadding() {
    const int64_t padded = kernel_.steps * kernel_.depth;
    const int64_t whole = product_.meaning.depth / kernel_.group;
    if (whole == padded) return;
    const auto zero = [&](const View& view, int64_t bytes) {
      builder_.CreateMemSet(view.Address(builder_, view.start),
                            builder_.getInt8(0), bytes, llvm::Align(4));
    };
    const View lhs = frame_.ViewOf(kernel_.packed_lhs);
    zero(lhs.Shifted(builder_, Index(0), Index(whole)),
         4 * (padded - whole) * lhs.col_step.elements);
    const View rhs = frame_.ViewOf(kernel_.packed_rhs);
    ForEachSpan(builder_, step_.shape().cols, 1,
                [&](llvm::Value* col, int64_t) {
                  zero(rhs.Shifted(builder_, Index(whole * kernel_.group), col),
                       4 * (padded - whole));
                });
  }

  llvm::Value* Index(int64_t index) { return builder_.getInt64(index); }

  // Loads or stores `tile` at element `at` of `view`.
  void Move(intrinsic::ID id, int64_t tile, const View& view, Coord at) {
    llvm::Value* stride = Index(view.col_step.elements * view.element_bytes);
    if (view.col_step.strides != 0) {
      stride = builder_.CreateAdd(
          builder_.CreateMul(view.stride_bytes, Index(view.col_step.strides)),
          stride);
    }
    builder_.CreateIntrinsic(id, {builder_.getInt8(tile),
                                  view.Address(builder_, view.At(at)), stride});
  }

  intrinsic::ID Instruction() const {
    if (kernel_.element->isBFloatTy()) return intrinsic::x86_tdpbf16ps;
    const auto is_signed = [&](int node) {
      return llvm::isa<llvm::SExtInst>(step_.nodes[node].widening);
    };
    if (is_signed(product_.rhs.node)) {
      return is_signed(product_.lhs.node) ? intrinsic::x86_tdpbssd
                                          : intrinsic::x86_tdpbsud;
    }
    return is_signed(product_.lhs.node) ? intrinsic::x86_tdpbusd
                                        : intrinsic::x86_tdpbuud;
  }

  // Whether tiles can be stored to the result as they are.
  bool StoresDirectly(int64_t rows) const {
    return step_.nodes[0].kind == Node::Kind::kProduct &&
           rows % kernel_.tile.rows == 0 && result_.row_step == kNextElement &&
           !result_.is_volatile &&
           result_.base->getType()->getPointerAddressSpace() == 0;
  }

  void EmitBlock(llvm::Value* row, llvm::Value* col, Shape shape) {
    const Shape tile = kernel_.tile;
    const int64_t down = llvm::divideCeilSigned(shape.rows, tile.rows);
    const int64_t across = llvm::divideCeilSigned(shape.cols, tile.cols);
    const auto start_of = [&](int64_t j) {
      return std::min(j * tile.cols, shape.cols - tile.cols);
    };
    const auto for_each_tile = [&](auto body) {
      for (int64_t j = 0; j < across; ++j) {
        for (int64_t i = 0; i < down; ++i) body(i, j, 2 * j + i);
      }
    };
    const llvm::DebugLoc outer = builder_.getCurrentDebugLocation();
    builder_.SetCurrentDebugLocation(product_.meaning.call->getDebugLoc());
    for_each_tile([&](int64_t, int64_t, int64_t sum) {
      builder_.CreateIntrinsic(intrinsic::x86_tilezero,
                               {builder_.getInt8(sum)});
    });
    const View columns = rhs_.Shifted(builder_, Index(0), col);
    Values nothing;
    EmitLoop(builder_, kernel_.steps, kernel_.depth, nothing, [&](auto* k) {
      const View left = lhs_.Shifted(builder_, Index(0), k);
      const View right = columns.Shifted(builder_, k, Index(0));
      // Each load comes as late as it can, to overlap the products before it.
      for_each_tile([&](int64_t i, int64_t j, int64_t sum) {
        if (i == 0) {
          Move(intrinsic::x86_tileloadd64, kFirstRight + j, right,
               {0, start_of(j)});
        }
        if (j == 0) {
          Move(intrinsic::x86_tileloadd64, kFirstLeft + i, left,
               {i * tile.rows, 0});
        }
        builder_.CreateIntrinsic(
            Instruction(),
            {builder_.getInt8(sum), builder_.getInt8(kFirstRight + j),
             builder_.getInt8(kFirstLeft + i)});
      });
    });
    const bool is_direct = StoresDirectly(shape.rows);
    // The scratch has room on the left for a tile that has moved back.
    const View sums = is_direct
                          ? result_.Shifted(builder_, row, col)
                          : frame_.ViewOf(kernel_.sums)
                                .Shifted(builder_, Index(0), Index(kTileRows));
    for_each_tile([&](int64_t i, int64_t j, int64_t sum) {
      Move(intrinsic::x86_tilestored64, sum, sums,
           {i * tile.rows, start_of(j)});
    });
    builder_.SetCurrentDebugLocation(outer);
    if (!is_direct) Finish(row, col, shape, sums);
  }

  // Applies the element-wise work to a block of sums while it is in the cache.
  void Finish(llvm::Value* row, llvm::Value* col, Shape shape, View sums) {
    sums.spare_rows = sums.col_step.elements - shape.rows;
    sums.dense_size = 0;
    const int64_t width = std::max<int64_t>(
        1, kEpilogueRegisters / RegisterCount({shape.rows, 1}, step_.blocking));
    ForEachSpan(builder_, shape.cols, width, [&](auto* first, int64_t cols) {
      const Shape part{shape.rows, cols};
      const Block block{row, builder_.CreateAdd(col, first), part,
                        BlockLanes(part, step_.blocking)};
      Reader reader(builder_, sums.Shifted(builder_, Index(0), first), cols);
      Values values;
      for (const Lanes& lanes : block.registers) {
        values.push_back(reader.Read(lanes));
      }
      StoreBlock(builder_, result_, block,
                 EvaluateBlock(frame_, step_, block, values));
    });
  }

  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  const Step step_;
  const Product& product_;
  const TileKernel& kernel_;
  const View& result_;
  View rhs_;
  View lhs_;  // This is the left operand's part for the current rows.
};

}  // namespace

void EmitTileProduct(Frame& frame, const Step& step, const View& result,
                     llvm::function_ref<void()> with_vectors) {
  llvm::IRBuilderBase& builder = frame.builder();
  llvm::Value* has_tiles = EmitTilesAreFree(builder);
  EmitIf(
      builder, has_tiles,
      [&] { TileProductEmitter(frame, step, result).Run(); },
      /*is_rare=*/false);
  EmitIf(builder, builder.CreateNot(has_tiles), with_vectors,
         /*is_rare=*/false);
}

}  // namespace matlower
