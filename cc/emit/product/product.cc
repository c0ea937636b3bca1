#include "cc/emit/product/product.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/emit/product/packing.h"
#include "cc/emit/vector/reader.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// The right operand's lanes that step `k` multiplies for the result's `lanes`.
Lanes RhsLanes(Lanes lanes, int64_t k, int copies) {
  if (copies > 1) {
    return ColumnLanes(static_cast<int64_t>(lanes.size()), k * copies,
                       lanes.front()->col);
  }
  // Padding repeats its neighbour, so that a column's registers all ask for the
  // same broadcast.
  std::optional<Coord> last;
  for (std::optional<Coord>& lane : lanes) {
    if (lane) last = Coord{k, lane->col};
    lane = last;
  }
  return lanes;
}

// Lets one load serve several broadcasts. Returns null unless `lanes` repeat an
// element that lies beside another one of `view`, which has that `extent`.
llvm::Value* BroadcastFromVector(llvm::IRBuilderBase& builder, Reader& reader,
                                 const View& view, Shape extent,
                                 const Lanes& lanes) {
  const bool is_column = view.row_step == kNextElement;
  if (view.base == nullptr || view.is_volatile || !view.IsVectorizable() ||
      !llvm::all_equal(lanes) || !(is_column || view.col_step == kNextElement))
    return nullptr;
  Coord at = *lanes.front();
  int64_t& along = is_column ? at.row : at.col;
  const int64_t full = view.target->Lanes(view.element);
  const int64_t lane = along % full;
  along -= lane;
  const auto width = static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(
      std::min(full, (is_column ? extent.rows : extent.cols) - along))));
  if (width == 1 || lane >= width) return nullptr;
  Lanes run;
  for (; std::ssize(run) < width; ++along) run.push_back(at);
  return builder.CreateShuffleVector(
      reader.Read(run),
      llvm::SmallVector<int>(lanes.size(), static_cast<int>(lane)));
}

bool HasPadding(const Lanes& lanes) {
  return llvm::is_contained(lanes, std::nullopt);
}

}  // namespace

ProductKernel::ProductKernel(Frame& frame, const Step& step)
    : frame_(frame),
      builder_(frame.builder()),
      step_(step),
      product_(*step.product),
      arithmetic_(builder_, step),
      rhs_(PrepareRhs(frame, step)) {
  if (product_.sparse() != nullptr) sparse_.emplace(frame, step);
}

void ProductKernel::BeginRows(llvm::Value* row, int64_t rows) {
  lhs_ = PrepareLhs(frame_, step_, row, rows);
  if (sparse_) sparse_->BeginRows(row, rows);
  if (!product_.kernel.inner.offsets_rhs) return;
  // Flipping the top bit changed each element of the right operand by what the
  // instruction reads the byte 0x80 as. So take a column of those away.
  View offsets{.target = lhs_.target, .element = builder_.getInt32Ty()};
  offsets.splat = builder_.getInt32(0x80808080);
  const Shape column{rows, 1};
  const Block block{.shape = column,
                    .registers = BlockLanes(column, step_.blocking)};
  corrections_ =
      SumOuterProducts(block, offsets, Values(block.registers.size()));
  for (llvm::Value*& sum : corrections_) sum = builder_.CreateNeg(sum);
}

void ProductKernel::SelectPanel(llvm::Value* offset, int64_t rows) {
  lhs_ = PanelOf(frame_, step_, offset, rows);
}

Values ProductKernel::Sums(const Block& block) {
  const llvm::DebugLoc outer = builder_.getCurrentDebugLocation();
  builder_.SetCurrentDebugLocation(product_.meaning.call->getDebugLoc());
  const View rhs = rhs_.Shifted(builder_, builder_.getInt64(0), block.col);
  // Where the order is free, the addend comes last and delays no sum.
  Values sums;
  const bool adds_last = product_.meaning.MayReorder();
  if (!adds_last) sums = EvaluateAddend(frame_, step_, block);
  if (sparse_) {
    sums = sparse_->Sums(block, lhs_, rhs);
  } else if (product_.kernel.schedule == Schedule::kAlongDepth) {
    sums = SumAlongDepth(block, rhs);
  } else {
    for (size_t index = sums.size(); index < block.registers.size(); ++index) {
      sums.push_back(corrections_.empty()
                         ? nullptr
                         : corrections_[index % corrections_.size()]);
    }
    sums = SumOuterProducts(block, rhs, std::move(sums));
  }
  if (adds_last) {
    const Values addend = EvaluateAddend(frame_, step_, block);
    for (auto [start, sum] : llvm::zip_first(addend, sums))
      sum = arithmetic_.Merge(start, sum);
  }
  builder_.SetCurrentDebugLocation(outer);
  return sums;
}

llvm::Value* ProductKernel::Read(Reader& reader, Role role,
                                 const Lanes& lanes) {
  llvm::Value* vector = reader.Read(lanes);
  return product_.kernel.inner.IsDot()
             ? vector
             : Widen(builder_, step_.Operand(role), vector,
                     product_.meaning.element());
}

// `sums` has `partial_sums` sets of accumulators, and the result has one.
Values ProductKernel::RunDepth(int64_t steps, bool peel_last, Values sums,
                               Steps body) {
  const int64_t unroll = product_.kernel.unroll;
  const int64_t trips =
      unroll != 0 ? (steps - (peel_last ? 1 : 0)) / unroll : 0;
  EmitLoop(builder_, trips, unroll, sums,
           [&](llvm::Value* first) { body(first, unroll, false, sums); });
  if (const int64_t done = trips * unroll; done < steps) {
    body(builder_.getInt64(done), steps - done, true, sums);
  }
  for (int sets = product_.kernel.partial_sums; sets > 1; sets /= 2) {
    const size_t half = sums.size() / 2;
    for (size_t index = 0; index < half; ++index) {
      sums[index] = arithmetic_.Merge(sums[index], sums[half + index]);
    }
    sums.truncate(half);
  }
  return sums;
}

Values ProductKernel::SumOuterProducts(const Block& block, const View& rhs,
                                       Values start) {
  const size_t count = block.registers.size();
  start.resize(count * product_.kernel.partial_sums);
  for (auto [index, sum] : llvm::enumerate(start)) {
    if (sum == nullptr && product_.kernel.unroll != 0) {
      sum = arithmetic_.Zero(block.registers[index % count].size());
    }
  }
  // A column's last register reads on into the next column, except at the end.
  const bool overruns = product_.kernel.reads_memory && lhs_.gapless &&
                        lhs_.spare_rows == 0 && lhs_.row_step == kNextElement &&
                        HasPadding(block.registers.back());
  // SSE2 broadcasts with a shuffle anyway, and short code has the registers.
  const bool reads_vectors =
      step_.Operand(Role::kRhs).widening == nullptr &&
      (ReadsRhsInVectors(product_.kernel.inner, step_.blocking.lanes,
                         *rhs.target) ||
       (rhs.target->isa == Isa::kSse2 && !product_.kernel.reads_memory));
  llvm::Value* zero = builder_.getInt64(0);
  return RunDepth(
      llvm::divideCeilSigned(product_.meaning.depth,
                             product_.kernel.inner.group),
      overruns, std::move(start),
      [&](llvm::Value* first, int64_t steps, bool is_last, Values& sums) {
        Reader left(builder_, lhs_.Shifted(builder_, zero, first), steps);
        if (overruns) left.AllowOverrun(is_last ? steps - 1 : steps);
        const int copies = product_.rhs.copies;
        llvm::Value* row =
            copies > 1 ? builder_.CreateMul(first, builder_.getInt64(copies))
                       : first;
        Reader right(builder_, rhs.Shifted(builder_, row, zero),
                     block.shape.cols);
        const auto add = [&](size_t index, int64_t k) {
          const Lanes& lanes = block.registers[index];
          llvm::Value*& sum =
              sums[k % product_.kernel.partial_sums * count + index];
          llvm::Value* a = Read(left, Role::kLhs, InColumn(lanes, k));
          const Lanes wanted = RhsLanes(lanes, k, copies);
          llvm::Value* b =
              reads_vectors
                  ? BroadcastFromVector(builder_, right, rhs,
                                        {steps, block.shape.cols}, wanted)
                  : nullptr;
          if (b == nullptr) b = Read(right, Role::kRhs, wanted);
          sum = product_.kernel.unroll == 0 && product_.kernel.partial_sums == 1
                    ? arithmetic_.AccumulateTerm(k, sum, a, b)
                    : arithmetic_.Accumulate(sum, a, b);
        };
        // With so few registers, and operands among them, a column is best done
        // before the next one starts.
        if (const size_t height = count / block.shape.cols;
            lhs_.target->isa == Isa::kSse2 && !product_.kernel.reads_memory &&
            height > 1) {
          for (size_t top = 0; top < count; top += height) {
            for (int64_t k = 0; k < steps; ++k) {
              for (size_t index = top; index < top + height; ++index)
                add(index, k);
            }
          }
          return;
        }
        // A strip of rows uses up what its shuffle network gave before the next
        // strip takes any registers. That keeps the broadcasts live instead, so
        // it suits a block of few columns.
        const auto cols = static_cast<size_t>(block.shape.cols);
        const bool by_strips = product_.kernel.reads_memory &&
                               lhs_.IsStrided() && count / cols > cols;
        const size_t strips = by_strips ? count / cols : 1;
        const int64_t stretch =
            by_strips ? TransposedSide(lhs_.element, *lhs_.target) : 1;
        for (int64_t start = 0; start < steps; start += stretch) {
          for (size_t strip = 0; strip < strips; ++strip) {
            for (int64_t k = start; k < std::min(steps, start + stretch); ++k) {
              for (size_t index = strip; index < count; index += strips)
                add(index, k);
            }
          }
        }
      });
}

// The block has one register to a column.
Values ProductKernel::SumAlongDepth(const Block& block, const View& rhs) {
  const int64_t depth = product_.meaning.depth;
  const int64_t width = step_.blocking.lanes;
  const Shape shape = block.shape;
  const View rows = lhs_.Transposed();
  llvm::Value* zero = builder_.getInt64(0);
  const Values sums = RunDepth(
      llvm::divideCeilSigned(depth, width), depth % width != 0,
      Values(shape.size() * product_.kernel.partial_sums,
             product_.kernel.unroll != 0 ? arithmetic_.Zero(width) : nullptr),
      [&](llvm::Value* first, int64_t steps, bool is_last, Values& partial) {
        llvm::Value* k = builder_.CreateMul(first, builder_.getInt64(width));
        Reader left(builder_, rows.Shifted(builder_, k, zero), 0);
        Reader right(builder_, rhs.Shifted(builder_, k, zero), 0);
        for (int64_t step = 0; step < steps; ++step) {
          const bool is_edge =
              is_last && step == steps - 1 && depth % width != 0;
          const auto read = [&](Reader& reader, Role role, int64_t col) {
            Lanes lanes =
                ColumnLanes(is_edge ? depth % width : width, step * width, col);
            lanes.resize(width);
            return ZeroPadding(builder_, Read(reader, role, lanes), lanes);
          };
          Values columns;
          for (int64_t col = 0; col < shape.cols; ++col)
            columns.push_back(read(right, Role::kRhs, col));
          llvm::Value** set =
              &partial[step % product_.kernel.partial_sums * shape.size()];
          for (int64_t row = 0; row < shape.rows; ++row) {
            llvm::Value* a = read(left, Role::kLhs, row);
            for (int64_t col = 0; col < shape.cols; ++col) {
              llvm::Value*& sum = set[row + col * shape.rows];
              sum = arithmetic_.Accumulate(sum, a, columns[col]);
            }
          }
        }
      });
  Values results;
  for (const Lanes& lanes : block.registers) {
    Values column;
    for (const std::optional<Coord>& lane : lanes) {
      column.push_back(lane ? sums[lane->row + lane->col * shape.rows]
                            : column.back());
    }
    results.push_back(arithmetic_.SumAcrossLanes(std::move(column)));
  }
  return results;
}

}  // namespace matlower
