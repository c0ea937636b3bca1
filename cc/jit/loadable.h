// What a module needs if an `Executable` is to load it, and not the system.

#ifndef MATLOWER_CC_JIT_LOADABLE_H_
#define MATLOWER_CC_JIT_LOADABLE_H_

#include "absl/status/status.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace matlower {

// Puts static constructors and destructors in the two functions that an
// `Executable` calls.
void GatherStaticCalls(llvm::Module& module);

// Lowering and the back end call the C library by name, and must not reach a
// function that is called `sin` or `free` by chance. This renames those that
// are internal; with `exported_too`, all of them.
void RenameLibraryNamesakes(llvm::Module& module, bool exported_too);

// A global that holds a wide vector is aligned to that vector's size, but the
// loader aligns to a page at most. No instruction needs more.
void LimitAlignments(llvm::Module& module);

// Returns Unimplemented for a thread-local variable or an ifunc.
absl::Status CheckLoadable(const llvm::Module& module);

// Lets callers provide the stack that the frames need. Where that is not known
// ahead, probes make an overflow hit the guard page, and not what lies beyond.
void ExposeStackUse(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_LOADABLE_H_
