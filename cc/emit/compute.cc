#include "cc/emit/compute.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "cc/emit/loops.h"
#include "cc/emit/memory_access.h"
#include "cc/emit/overlap.h"
#include "cc/emit/product.h"
#include "cc/emit/reader.h"
#include "cc/emit/scalar_steps.h"
#include "cc/emit/sparse_product.h"
#include "cc/emit/tile_product.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

// Writes a block that has gaps between the columns in its registers to dense
// memory, as a few whole vectors in place of many pieces.
void StoreCompacted(llvm::IRBuilderBase& builder, const View& result,
                    const Block& block, const Values& values) {
  const RegisterSet registers(values, block.registers, block.shape.rows);
  Reader reader(builder,
                {.target = result.target,
                 .element = result.element,
                 .row_step = kNextElement,
                 .registers = &registers},
                1);
  const Blocking flat{.lanes = static_cast<int>(block.registers[0].size())};
  for (const Lanes& lanes : BlockLanes({block.shape.size(), 1}, flat)) {
    StoreLanes(builder, result, result.At(lanes), reader.Read(lanes));
  }
}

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
  // Rows outermost, so that their part of the left operand stays in the cache.
  kernel.emplace(frame, step);
  const int panels = step.product->panels;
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

void StoreBlock(llvm::IRBuilderBase& builder, const View& result,
                const Block& block, const Values& values) {
  View out = result.Shifted(builder, block.row, block.col);
  const Shape shape = block.shape;
  const bool is_contiguous =
      out.row_step == kNextElement && out.col_step == Offset{shape.rows};
  const bool shares_registers =
      static_cast<int64_t>(values.size()) < shape.cols;
  if (is_contiguous && shares_registers && !llvm::isPowerOf2_64(shape.rows)) {
    return StoreCompacted(builder, out, block, values);
  }
  for (const auto& [lanes, value] : llvm::zip_equal(block.registers, values)) {
    // Padding may land on the next column, which is about to be stored over it.
    if (is_contiguous && !shares_registers && !out.is_volatile) {
      out.spare_rows = lanes.front()->col + 1 < shape.cols ? shape.rows : 0;
    }
    StoreLanes(builder, out, out.At(lanes), value);
  }
}

Block WholeBlock(llvm::IRBuilderBase& builder, const Step& step) {
  return {builder.getInt64(0), builder.getInt64(0), step.shape(),
          BlockLanes(step.shape(), step.blocking)};
}

void DefineWhole(Frame& frame, const Step& step, const Block& block,
                 const Values& values) {
  const Matrix& result = frame.plan().matrices[step.result];
  RegisterSet registers(values, block.registers, block.shape.rows);
  if (result.home != Home::kRegisters) {
    StoreBlock(frame.builder(), frame.ViewOf(step.result, step.result_access),
               block, values);
    if (result.home == Home::kSlot && !result.is_phi_input &&
        step.insert() == nullptr &&
        step.result_access == Access::Whole(result.shape))
      frame.Remember(step.result, std::move(registers));
    return;
  }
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
      if (!step.product || !step.product->tiles) return with_vectors();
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
