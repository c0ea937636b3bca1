// Reads any lanes of a view into a register.

#ifndef MATLOWER_CC_EMIT_VECTOR_READER_H_
#define MATLOWER_CC_EMIT_VECTOR_READER_H_

#include <cstdint>
#include <map>
#include <optional>

#include "cc/emit/vector/view.h"

namespace matlower {

// Picks among a load, a broadcast and a shuffle network by the pattern of the
// lanes. It remembers what it has read, so it must not outlive a stretch of
// straight code with no store to the view.
class Reader {
 public:
  // `cols` columns of `view` exist.
  Reader(llvm::IRBuilderBase& builder, const View& view, int64_t cols)
      : builder_(builder),
        view_(view),
        cols_(cols),
        overrun_cols_(view.is_old ? cols - 1 : 0) {}

  // Lets the first `cols` columns fill their padding from the column after,
  // which must exist: one load in place of several pieces.
  void AllowOverrun(int64_t cols) { overrun_cols_ = cols; }

  llvm::Value* Read(const Lanes& lanes);

 private:
  using OffsetsRef = llvm::ArrayRef<std::optional<Offset>>;

  llvm::Value* ReadPermuting(const Lanes& lanes);
  llvm::Value* ReadTransposing(const Lanes& lanes);
  llvm::Value* ReadOffsets(OffsetsRef offsets, int64_t slack = 0,
                           bool allow_chunks = false);
  llvm::Value* ReadMemory(OffsetsRef offsets, int64_t slack, bool allow_chunks);
  llvm::Value* ReadFromChunks(OffsetsRef offsets);
  // Element `index` of the `count` from `start` on, which are loaded in vectors
  // of `width`.
  LaneRef FindInRun(Offset start, int64_t count, int64_t index, int64_t width);
  llvm::SmallVector<LaneRef, 16> FindInRegisters(OffsetsRef offsets) const;

  llvm::IRBuilderBase& builder_;
  View view_;
  int64_t cols_;
  int64_t overrun_cols_;
  std::map<Offsets, llvm::Value*> known_;
  std::map<Offset, llvm::Value*> scalars_;
};

// `count` lanes down column `col` from row `row`.
Lanes ColumnLanes(int64_t count, int64_t row = 0, int64_t col = 0);

// The same rows as `lanes`, in column `col`.
Lanes InColumn(Lanes lanes, int64_t col);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_READER_H_
