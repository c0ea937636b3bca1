// A product's helper takes its sizes as parameters, and can be raised only
// where it is inlined. LLVM may find it too long for that, or first learn one
// of the sizes and unroll that loop. It also unrolls a dot product before it
// inlines that into the other loops.

#ifndef MATLOWER_CC_RAISE_SIZED_HELPERS_H_
#define MATLOWER_CC_RAISE_SIZED_HELPERS_H_

namespace llvm {
class Module;
}  // namespace llvm

namespace matlower::raising {

// Inlines the calls of such helpers that pass constant sizes. It is for IR
// whose variables have just become values. Returns whether `module` changed.
bool InlineSizedHelpers(llvm::Module& module);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_SIZED_HELPERS_H_
