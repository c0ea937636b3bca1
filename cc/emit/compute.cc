#include "cc/emit/compute.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "cc/emit/overlap.h"
#include "cc/emit/product/product.h"
#include "cc/emit/product/sparse_product.h"
#include "cc/emit/product/tile_product.h"
#include "cc/emit/scalar_steps.h"
#include "cc/emit/vector/loops.h"

namespace matlower {
namespace {

void EmitBlocks(Frame& frame, const Step& step, const View& result) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Shape size = step.blocking.block;
  std::optional<ProductKernel> kernel;
  const auto emit_block = [&](llvm::Value* row, llvm::Value* col, Shape shape) {
    const Block block{row, col, shape, BlockLanes(shape, step.blocking)};
    const Values sums = kernel ? kernel->Sums(block) : Values();
    StoreBlock(builder, result, block, EvaluateBlock(frame, step, block, sums));
  };
  if (!step.product)
    return ForEachBlock(builder, step.shape(), size, emit_block);
  // The rows are the outer loop, so that their part of the left operand stays
  // in the cache.
  kernel.emplace(frame, step);
  const int panels = step.product->lhs.panels;
  const auto for_each_span = [&](Role along, int64_t total, int64_t span,
                                 const auto& body) {
    if (step.sparse() != nullptr && step.sparse()->role == along)
      return UnrollSpans(builder, total, span, body);
    ForEachSpan(builder, total, span, body);
  };
  const auto emit_rows = [&](llvm::Value* top, int64_t height) {
    kernel->BeginRows(top, height);
    for_each_span(
        Role::kRhs, step.shape().cols, size.cols, [&](auto* col, auto cols) {
          if (panels == 1) return emit_block(top, col, {height, cols});
          ForEachSpan(builder, height, size.rows, [&](auto* offset, auto rows) {
            kernel->SelectPanel(offset, rows);
            emit_block(builder.CreateAdd(top, offset), col, {rows, cols});
          });
        });
  };
  for_each_span(Role::kLhs, step.shape().rows, size.rows * panels, emit_rows);
}

void EmitWhole(Frame& frame, const Step& step) {
  const Block block = WholeBlock(frame.builder(), step);
  Values sums;
  if (step.product) {
    sums = EmitVersions(frame, step, [&](const Step& version) {
      ProductKernel kernel(frame, version);
      kernel.BeginRows(block.row, block.shape.rows);
      return kernel.Sums(block);
    });
  }
  DefineWhole(frame, step, block, EvaluateBlock(frame, step, block, sums));
}

}  // namespace

Block WholeBlock(llvm::IRBuilderBase& builder, const Step& step) {
  return {builder.getInt64(0), builder.getInt64(0), step.shape(),
          BlockLanes(step.shape(), step.blocking)};
}

void DefineWhole(Frame& frame, const Step& step, const Block& block,
                 const Values& values) {
  const Matrix& result = frame.plan().matrices[step.result];
  if (result.home != Home::kRegisters) {
    return StoreBlock(frame.builder(),
                      frame.ViewOf(step.result, step.result_access), block,
                      values);
  }
  RegisterSet registers(values, block.registers, block.shape.rows);
  if (const llvm::InsertElementInst* insert = step.insert()) {
    registers.Insert(frame.builder(), ConstantLane(*insert),
                     insert->getOperand(1));
  }
  frame.Define(step, std::move(registers));
}

void EmitCompute(Frame& frame, const Step& step) {
  if (step.looped && !step.copy_elided) {
    WriteResult(frame, step, [&](const View& result) {
      const auto with_vectors = [&] {
        EmitVersions(frame, step, [&](const Step& version) {
          EmitBlocks(frame, version, result);
          return Values();
        });
      };
      if (step.tiles() == nullptr) return with_vectors();
      EmitTileProduct(frame, step, result, with_vectors);
    });
  } else if (!step.copy_elided) {
    EmitWhole(frame, step);
  }
  if (step.insert() != nullptr &&
      frame.plan().matrices[step.result].home != Home::kRegisters) {
    EmitInsertInMemory(frame, step);
  }
}

}  // namespace matlower
