// Tells remarks and plans how an operation was done.

#ifndef MATLOWER_CC_LINALG_REPORT_H_
#define MATLOWER_CC_LINALG_REPORT_H_

#include <string>

#include "cc/ir/linalg_ops.h"
#include "cc/linalg/code/code.h"
#include "cc/linalg/sharing.h"

namespace matlower::linalg {

// `code` is open for `call`. `method` is empty if the operation has only one.
void Report(Code& code, const LinalgCall& call, const Sharing& sharing,
            std::string method);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_REPORT_H_
