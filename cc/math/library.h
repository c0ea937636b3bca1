// Calls of the C library's functions, and of their vector forms.
//
// A vector form goes by its name in the vector function ABI, such as
// _ZGVdN4vv_atan2. glibc's libmvec and SLEEF both offer those. But libmvec had
// only five functions until glibc 2.35, and nothing tells a compiler which
// glibc an object will meet. So each is a weak reference, and where it stays
// null the scalar function is called for each lane.

#ifndef MATLOWER_CC_MATH_LIBRARY_H_
#define MATLOWER_CC_MATH_LIBRARY_H_

#include "cc/ir/math_ops.h"
#include "cc/math/term.h"
#include "cc/target/target.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower::math {

// Whether code in `caller` can hope to find a vector form of `function`.
bool HasVectorForm(MathFunction function, const llvm::Function& caller,
                   const Target& target);

// Whether `inst` is a mathematical function that is worth having on vectors.
bool GainsFromVectors(const llvm::Instruction& inst, const Target& target);

// Calls a vector form. The operands fill one of the target's registers.
Term CallVectorForm(MathFunction function, llvm::ArrayRef<Term> operands);

// Calls the scalar function, on scalars or on each lane of vectors.
Term CallScalarForm(MathFunction function, llvm::ArrayRef<Term> operands);

// Replaces the lanes of `results` that are set in `is_beyond` by what the
// scalar forms of `functions` give. That is taken to be rare.
void RedoLanes(Term is_beyond, llvm::ArrayRef<MathFunction> functions,
               llvm::ArrayRef<Term> operands,
               llvm::MutableArrayRef<Term> results);

// Returns a pure internal function for the CPU of `site`, whose operands and
// result have `type`. `body` fills it in, unless the module already has the one
// for this `role`, `function` and `type`.
llvm::Function* Helper(Site site, llvm::StringRef role, MathFunction function,
                       llvm::Type* type,
                       llvm::function_ref<Term(llvm::ArrayRef<Term>)> body);

Term Call(llvm::FunctionCallee callee, llvm::ArrayRef<Term> operands);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_LIBRARY_H_
