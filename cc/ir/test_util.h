// Helpers for the stages' unit tests.

#ifndef MATLOWER_CC_IR_TEST_UTIL_H_
#define MATLOWER_CC_IR_TEST_UTIL_H_

#include <memory>
#include <string>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace matlower {

// `text` with the type of an n x n float matrix for M, and the i32 n for N.
std::string Sized(int n, llvm::StringRef text);

// A module with a function @f. Intrinsics need no declaration or type suffix.
class TestModule {
 public:
  // Aborts, showing `text`, if it does not parse and verify.
  explicit TestModule(llvm::StringRef text);

  llvm::Module& module() { return *module_; }
  llvm::Function& f() { return *module_->getFunction("f"); }
  // The value of @f with this name, or null.
  llvm::Value* operator[](llvm::StringRef name);
  std::string Text() const;
  // The verifier's complaints.
  std::string Faults() const;

  template <typename Instruction>
  int Count() {
    return llvm::count_if(llvm::instructions(f()), llvm::IsaPred<Instruction>);
  }

  // Interprets @f by constant folding, with plain loops for the product and the
  // transpose. It takes distinct pointers, and no other arguments. Memory
  // starts out holding small numbers that depend on the place. Returns the
  // result, what was passed to declared functions, and what the arguments
  // point to at each such call and at the end.
  std::vector<std::string> Run();

 private:
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_IR_TEST_UTIL_H_
