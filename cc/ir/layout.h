// Lets stages that know only column-major IR work on row-major IR.

#ifndef MATLOWER_CC_IR_LAYOUT_H_
#define MATLOWER_CC_IR_LAYOUT_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

class MatrixMultiply;

// The lanes of a row-major matrix are those of its transpose in column-major.
// So swapping every intrinsic's rows and columns, and every product's operands,
// changes the layout and moves no lane. Flipping twice changes nothing.
void FlipLayout(llvm::Function& function);

// Flips one product: given its operands transposed, it gives its transpose.
void FlipProduct(MatrixMultiply& product);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_LAYOUT_H_
