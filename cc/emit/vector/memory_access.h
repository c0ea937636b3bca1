// Loads and stores of one register, touching no byte that they shouldn't.

#ifndef MATLOWER_CC_EMIT_VECTOR_MEMORY_ACCESS_H_
#define MATLOWER_CC_EMIT_VECTOR_MEMORY_ACCESS_H_

#include <cstdint>
#include <optional>

#include "cc/emit/vector/view.h"

namespace matlower {

// The first `count` lanes of a register, which lie side by side in memory.
struct Run {
  Offset start;
  int count = 0;
};

// The run that holds all of `offsets`, if there is one.
std::optional<Run> FindRun(const View& view,
                           llvm::ArrayRef<std::optional<Offset>> offsets);

// `type` is `view`'s element or a vector of them, accessed in one piece.
llvm::Value* Load(llvm::IRBuilderBase& builder, const View& view, Offset offset,
                  llvm::Type* type);
void Store(llvm::IRBuilderBase& builder, const View& view, Offset offset,
           llvm::Value* value);

// A vector of `width` lanes that starts with `run`. The `slack` elements after
// the run may be read too; lanes that aren't read are zero.
llvm::Value* LoadRun(llvm::IRBuilderBase& builder, const View& view, Run run,
                     int width, int64_t slack);

// Stores the lanes of `vector` that are not padding.
void StoreLanes(llvm::IRBuilderBase& builder, const View& view,
                llvm::ArrayRef<std::optional<Offset>> offsets,
                llvm::Value* vector);

// Copies `bytes` from the start of one view to the start of another, which does
// not overlap it.
void CopyBytes(llvm::IRBuilderBase& builder, const View& from, const View& to,
               int64_t bytes);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_MEMORY_ACCESS_H_
