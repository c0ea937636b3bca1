#include "cc/emit/product/packing.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cc/emit/vector/loops.h"
#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

// This many are enough to feed a transposing read, and to hide the cost of the
// loop.
constexpr int64_t kColumnsPerTrip = 4;

using Conversion = llvm::function_ref<llvm::Value*(llvm::Value*)>;

void CopyBlocks(llvm::IRBuilderBase& builder, const View& from, const View& to,
                Shape shape, const Blocking& blocking, Conversion convert) {
  ForEachBlock(
      builder, shape, blocking.block, [&](auto* row, auto* col, Shape block) {
        Reader reader(builder, from.Shifted(builder, row, col), block.cols);
        const View out = to.Shifted(builder, row, col);
        for (const Lanes& lanes : BlockLanes(block, blocking)) {
          StoreLanes(builder, out, out.At(lanes), convert(reader.Read(lanes)));
        }
      });
}

// Reads `view`, which is contiguous along k, a group at a time.
View AsGroups(View view, int group) {
  view.element = llvm::Type::getInt32Ty(view.element->getContext());
  view.row_step = kNextElement * group;
  view.spare_rows = 0;
  return view;
}

View PackRhs(Frame& frame, const Step& step) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Product& product = *step.product;
  const Node& node = step.Operand(Role::kRhs);
  const View from = frame.ViewOf(node);
  const View to = frame.ViewOf(product.rhs.packed);
  Shape shape = node.access.extent;
  if (shape.rows % product.kernel.inner.group != 0) {
    // The k past the end meet zeros, but zero times NaN is not zero.
    const View groups = AsGroups(to, product.kernel.inner.group);
    llvm::Value* last =
        builder.getInt64(shape.rows / product.kernel.inner.group);
    ForEachSpan(builder, shape.cols, 1, [&](llvm::Value* col, int64_t) {
      const View end = groups.Shifted(builder, last, col);
      Store(builder, end, end.start, builder.getInt32(0));
    });
  }
  const bool along = from.row_step == kNextElement;
  const int lanes =
      step.blocking.lanes * (along ? product.kernel.inner.group : 1);
  const Shape block =
      along ? Shape{2 * int64_t{lanes}, 1} : Shape{lanes, 2 * kColumnsPerTrip};
  if (along && from.col_step == Offset{shape.rows} &&
      to.col_step == from.col_step) {
    shape = {shape.size(), 1};
  }
  CopyBlocks(builder, from, to, shape, {.block = block, .lanes = lanes},
             [&](llvm::Value* vector) {
               return product.kernel.inner.offsets_rhs
                          ? builder.CreateXor(vector, 0x80)
                          : Widen(builder, node, vector,
                                  product.kernel.inner.packed_element);
             });
  return to;
}

llvm::Value* Interleave(llvm::IRBuilderBase& builder,
                        llvm::ArrayRef<llvm::Value*> columns) {
  llvm::Value* all = llvm::concatenateVectors(builder, columns);
  const auto rows = static_cast<unsigned>(LaneCount(columns[0]->getType()));
  if (columns.size() != 4 || rows != 16)
    return builder.CreateShuffleVector(
        all, llvm::createInterleaveMask(rows, columns.size()));
  // Shuffling the dwords first, and then the bytes in each 128 bits, takes two
  // instructions, where LLVM makes eleven of one shuffle. The freeze keeps them
  // apart.
  const llvm::SmallVector<int, 16> square = llvm::createInterleaveMask(4, 4);
  llvm::Value* dwords = builder.CreateShuffleVector(
      builder.CreateBitCast(
          all, llvm::FixedVectorType::get(builder.getInt32Ty(), 16)),
      square);
  llvm::SmallVector<int, 64> bytes;
  for (int lane = 0; lane < 64; ++lane)
    bytes.push_back(lane / 16 * 16 + square[lane % 16]);
  return builder.CreateShuffleVector(
      builder.CreateBitCast(builder.CreateFreeze(dwords), all->getType()),
      bytes);
}

// Interleaves each group of columns of `from`, which is `rows` rows of
// `operand`, into one column of `to`.
void PackGroups(llvm::IRBuilderBase& builder, const Node& operand,
                llvm::Type* element, const Blocking& blocking, const View& from,
                const View& to, int64_t rows) {
  const auto size = static_cast<int>(32 / element->getScalarSizeInBits());
  const int64_t depth = operand.access.extent.cols;
  const auto widen = [&](llvm::Value* narrow) {
    return builder.CreateBitCast(
        Widen(builder, operand, narrow, element),
        llvm::FixedVectorType::get(to.element,
                                   LaneCount(narrow->getType()) / size));
  };
  const std::vector<Lanes> strips = BlockLanes({rows, 1}, blocking);
  const auto pack = [&](llvm::Value* group, int64_t cols) {
    llvm::Value* zero = builder.getInt64(0);
    llvm::Value* k = builder.CreateMul(group, builder.getInt64(size));
    Reader reader(builder, from.Shifted(builder, zero, k), cols);
    const View out = to.Shifted(builder, zero, group);
    for (const Lanes& strip : strips) {
      Values columns;
      for (int64_t col = 0; col < cols; ++col) {
        columns.push_back(reader.Read(InColumn(strip, col)));
      }
      columns.resize(size, llvm::Constant::getNullValue(columns[0]->getType()));
      StoreLanes(builder, out, out.At(strip),
                 widen(Interleave(builder, columns)));
    }
  };
  const int64_t whole_groups = depth / size;
  if (from.base != nullptr && from.IsStrided() && from.IsVectorizable() &&
      from.row_step.strides == 0 && from.row_step.elements % size == 0 &&
      from.start.elements % size == 0 && from.start.strides == 0) {
    // The groups lie ready, so each is transposed as one element.
    View groups = from;
    groups.element =
        builder.getIntNTy(from.element->getScalarSizeInBits() * size);
    groups.element_bytes *= size;
    groups.start.elements /= size;
    groups.row_step.elements /= size;
    groups.dense_size = 0;
    Blocking squares = blocking;
    squares.block = {blocking.lanes, SquareSide(groups.element)};
    CopyBlocks(
        builder, groups, to, {rows, whole_groups}, squares,
        [&](llvm::Value* vector) {
          return widen(builder.CreateBitCast(
              vector, llvm::FixedVectorType::get(
                          from.element, LaneCount(vector->getType()) * size)));
        });
  } else {
    ForEachSpan(builder, whole_groups, 1,
                [&](llvm::Value* group, int64_t) { pack(group, size); });
  }
  if (depth % size != 0) pack(builder.getInt64(whole_groups), depth % size);
}

// Does what PackGroups does, where each column of `from` holds four k side by
// side.
void Regroup(llvm::IRBuilderBase& builder, const Step& step, const View& from,
             const View& to, int64_t rows) {
  const Product& product = *step.product;
  const int parts = 4 / product.kernel.inner.group;
  llvm::Value* zero = builder.getInt64(0);
  ForEachSpan(
      builder, product.meaning.depth / 4, 1, [&](llvm::Value* col, int64_t) {
        Reader reader(builder, from.Shifted(builder, zero, col), 1);
        const View out = to.Shifted(
            builder, zero, builder.CreateMul(col, builder.getInt64(parts)));
        for (const Lanes& strip : BlockLanes({rows, 1}, step.blocking)) {
          const auto width = static_cast<int>(strip.size());
          Lanes bytes =
              ColumnLanes(4 * std::min<int64_t>(width, rows - strip[0]->row),
                          4 * strip[0]->row);
          bytes.resize(4 * strip.size());
          llvm::Value* groups = reader.Read(bytes);
          for (int part = 0; part < parts; ++part) {
            llvm::SmallVector<int> mask;
            for (int lane = 0; lane < 4 * width; ++lane) {
              if (lane % 4 / product.kernel.inner.group == part)
                mask.push_back(lane);
            }
            llvm::Value* packed =
                Widen(builder, step.Operand(Role::kLhs),
                      builder.CreateShuffleVector(groups, mask),
                      product.kernel.inner.packed_element);
            StoreLanes(builder, out, out.At(InColumn(strip, part)),
                       builder.CreateBitCast(packed, llvm::FixedVectorType::get(
                                                         to.element, width)));
          }
        }
      });
}

}  // namespace

llvm::Value* Widen(llvm::IRBuilderBase& builder, const Node& operand,
                   llvm::Value* narrow, llvm::Type* element) {
  if (narrow->getType()->getScalarType() == element) return narrow;
  llvm::Value* wide =
      builder.CreateCast(operand.widening->getOpcode(), narrow,
                         narrow->getType()->getWithNewType(element));
  auto* cast = llvm::dyn_cast<llvm::FPExtInst>(wide);
  if (cast != nullptr) cast->copyFastMathFlags(operand.widening);
  return wide;
}

View PrepareRhs(Frame& frame, const Step& step) {
  const Product& product = *step.product;
  const View view = product.rhs.packed != kNone
                        ? PackRhs(frame, step)
                        : frame.ViewOf(step.Operand(Role::kRhs));
  return product.kernel.inner.IsDot()
             ? AsGroups(view, product.kernel.inner.group)
             : view;
}

void EmitPack(Frame& frame, const Step& step) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Node& operand = step.nodes[0];
  const int64_t total = operand.access.extent.rows;
  const View from = frame.ViewOf(operand);
  View to = frame.ViewOf(step.result);
  to.spare_rows = to.col_step.elements - total;
  llvm::Value* zero = builder.getInt64(0);
  ForEachSpan(builder, total, step.blocking.block.rows,
              [&](llvm::Value* row, int64_t rows) {
                const View source = from.Shifted(builder, row, zero);
                PackGroups(builder, operand, step.packed_element, step.blocking,
                           source, to.Shifted(builder, row, zero), rows);
              });
}

View PanelOf(Frame& frame, const Step& step, llvm::Value* offset,
             int64_t rows) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Product& product = *step.product;
  View panel = frame.ViewOf(product.lhs.packed);
  panel.spare_rows = frame.plan().matrices[product.lhs.packed].stride - rows;
  if (product.lhs.panels == 1) return panel;
  llvm::Value* index = builder.CreateExactUDiv(
      offset, builder.getInt64(step.blocking.block.rows));
  return panel.Shifted(
      builder, builder.getInt64(0),
      builder.CreateMul(index, builder.getInt64(product.meaning.depth)));
}

View PrepareLhs(Frame& frame, const Step& step, llvm::Value* row,
                int64_t rows) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Product& product = *step.product;
  const Node& node = step.Operand(Role::kLhs);
  if (product.lhs.is_prepacked) {
    View all = frame.ViewOf(product.lhs.packed);
    all.spare_rows = all.col_step.elements - step.shape().rows;
    return all.Shifted(builder, row, builder.getInt64(0));
  }
  if (product.lhs.is_grouped) row = builder.CreateMul(row, builder.getInt64(4));
  const View from =
      frame.ViewOf(node).Shifted(builder, row, builder.getInt64(0));
  if (product.lhs.packed == kNone) return from;

  const View panel = PanelOf(frame, step, builder.getInt64(0), rows);
  if (product.lhs.is_grouped) {
    Regroup(builder, step, from, panel, rows);
  } else if (product.kernel.inner.IsDot()) {
    PackGroups(builder, node, product.kernel.inner.packed_element,
               step.blocking, from, panel, rows);
  } else {
    const int64_t cols = std::max(
        kColumnsPerTrip, TransposedSide(panel.element, frame.plan().target));
    ForEachSpan(builder, rows, step.blocking.block.rows,
                [&](llvm::Value* offset, int64_t height) {
                  const View source =
                      from.Shifted(builder, offset, builder.getInt64(0));
                  CopyBlocks(
                      builder, source, PanelOf(frame, step, offset, height),
                      {height, product.meaning.depth},
                      {.block = {height, cols}, .lanes = step.blocking.lanes},
                      [&](llvm::Value* vector) {
                        return Widen(builder, node, vector, panel.element);
                      });
                });
  }
  return panel;
}

}  // namespace matlower
