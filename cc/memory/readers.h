// Which instructions may read what a store has written.

#ifndef MATLOWER_CC_MEMORY_READERS_H_
#define MATLOWER_CC_MEMORY_READERS_H_

#include <cstdint>
#include <optional>

#include "cc/memory/memory_op.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Analysis/MemoryLocation.h"

namespace llvm {
class AAResults;
}  // namespace llvm

namespace matlower {

// The bytes that a vector's load or store touches, or one side of a memset or a
// memcpy. Those two have one column of bytes.
struct Region {
  // These fail for other instructions, volatile ones, and sizes that vary.
  static std::optional<Region> ReadBy(const llvm::Instruction& inst);
  static std::optional<Region> WrittenBy(const llvm::Instruction& inst);

  llvm::MemoryLocation location;
  // The location starts `offset` bytes after `base`.
  const llvm::Value* base = nullptr;
  int64_t offset = 0;
  MemoryLayout layout;

  // Whether it has each byte of `part`, for certain.
  bool Covers(const Region& part) const;
};

struct Readers {
  llvm::SmallVector<llvm::Instruction*, 4> found;
  // There are no others, in this function or outside it.
  bool are_all = true;
};

// Follows every path from `writer` until `written` is overwritten or freed. It
// gives up after a fixed number of instructions.
Readers FindReaders(llvm::Instruction& writer, const Region& written,
                    llvm::AAResults& aliases);

// Whether nothing may write `place` between `from` and `to`, which it
// dominates.
bool IsUnchangedBetween(const llvm::Instruction& from,
                        const llvm::Instruction& to,
                        const llvm::MemoryLocation& place,
                        llvm::AAResults& aliases);

// The pointer that `inst` frees or whose variable it ends, or null.
const llvm::Value* EndedBy(const llvm::Instruction& inst);

}  // namespace matlower

#endif  // MATLOWER_CC_MEMORY_READERS_H_
