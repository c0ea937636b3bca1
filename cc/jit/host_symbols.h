// The symbols that generated code may call.

#ifndef MATLOWER_CC_JIT_HOST_SYMBOLS_H_
#define MATLOWER_CC_JIT_HOST_SYMBOLS_H_

#include <string>

namespace matlower {

// The address of `name` among our own runtime's functions, the compiler's
// helpers for 16-bit floats, the process's global symbols, and the math, GCC
// support and C++ libraries; or null.
void* FindHostSymbol(const std::string& name);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_HOST_SYMBOLS_H_
