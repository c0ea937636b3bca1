// A product for a group: the plain triple loop, on vectors of items.

#ifndef MATLOWER_CC_STACK_GROUP_PRODUCT_H_
#define MATLOWER_CC_STACK_GROUP_PRODUCT_H_

#include "cc/ir/matrix_ops.h"
#include "cc/stack/group/group.h"

namespace matlower::stack {

GroupValue Multiply(Group& group, MatrixMultiply& call, const Active& active);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_PRODUCT_H_
