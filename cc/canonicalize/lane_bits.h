// Undoes LLVM's way of forwarding a stored matrix to a load of a few lanes.

#ifndef MATLOWER_CC_CANONICALIZE_LANE_BITS_H_
#define MATLOWER_CC_CANONICALIZE_LANE_BITS_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Before:                                  After:
//   %all = bitcast <576 x double> %m         %two = shufflevector %m, <6, 7>
//              to <288 x i128>               %x = bitcast %two to i128
//   %x = extractelement %all, 3
//
// The same goes for a shift and a truncation of one huge integer. Each such
// cast would copy the whole matrix. Returns whether `function` changed.
bool SliceLaneBits(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_CANONICALIZE_LANE_BITS_H_
