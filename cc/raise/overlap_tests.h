// The run-time tests that guard raised code. Each stays a call until inlining
// is over, since a caller often knows the answer, and only straight code fuses.
//
//   i1 @matlower.overlaps.*(ptr %a, i64 A_BYTES, ptr %b, i64 B_BYTES)

#ifndef MATLOWER_CC_RAISE_OVERLAP_TESTS_H_
#define MATLOWER_CC_RAISE_OVERLAP_TESTS_H_

#include <cstdint>

#include "llvm/IR/IRBuilder.h"

namespace matlower::raising {

llvm::Value* CreateOverlapTest(llvm::IRBuilderBase& builder, llvm::Value* a,
                               int64_t a_bytes, llvm::Value* b,
                               int64_t b_bytes);

bool IsOverlapTest(const llvm::Instruction& inst);

// Answers the tests that alias analysis can, and removes the code that is then
// dead. If `is_final`, the others become comparisons of addresses. Returns
// whether `function` changed.
bool SettleOverlapTests(llvm::Function& function, bool is_final);

// Removes the blocks that are not reached, and joins those that follow each
// other.
void TidyBlocks(llvm::Function& function);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_OVERLAP_TESTS_H_
