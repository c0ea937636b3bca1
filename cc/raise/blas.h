// Turns calls of BLAS with small constant sizes into matrix operations.

#ifndef MATLOWER_CC_RAISE_BLAS_H_
#define MATLOWER_CC_RAISE_BLAS_H_

#include "cc/raise/raise.h"

namespace matlower::raising {

// Without the option `blas`, it only tells which calls it could raise. Returns
// whether `function` changed.
bool RaiseBlasCalls(llvm::Function& function, const Target& target,
                    const RaiseOptions& options);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_BLAS_H_
