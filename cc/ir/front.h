// Which language a function came from, so that messages can use its words.

#ifndef MATLOWER_CC_IR_FRONT_H_
#define MATLOWER_CC_IR_FRONT_H_

#include <cstdint>
#include <string>

namespace llvm {
class DILocalVariable;
class Function;
class Value;
}  // namespace llvm

namespace matlower {

enum class Front : uint8_t { kIr, kClang, kFlang, kPython };

// Reads the module's `llvm.ident`. IR of any other origin is `kIr`.
Front FrontOf(const llvm::Function& function);

// A function with this attribute holds its source's matrices as their
// transposes, as column-major IR must hold arrays in C order.
inline constexpr const char* kRowMajorSource = "matlower-row-major-source";

// Whether the function has that attribute, or was raised from loops in C, whose
// arrays are taken to lie row by row.
bool HoldsTransposes(const llvm::Function& function);

// What a user can grant the compiler.
enum class Freedom : uint8_t {
  kContract,
  kReassociate,
  kFastMath,
  kWideVectors,
  kNoAlias,
};

// What grants `freedom` in the function's front, as a noun: "-ffast-math".
const char* SwitchFor(const llvm::Function& function, Freedom freedom);

// The function's name as its source spells it, with no parameters.
std::string SourceName(const llvm::Function& function);

// The source's variable that holds `value`, or that lies at that address. It is
// null unless there is debug information for one.
const llvm::DILocalVariable* VariableOf(const llvm::Value& value);
// Its name, or nothing if the user did not declare it.
std::string VariableName(const llvm::Value& value);

// Whether it has a name in IR other than a number from the builder or the
// explorer.
bool HasOwnName(const llvm::Value& value);

// The variable that `pointer` points into, and then the members that lead
// there: "filter->state.P". It is empty without debug information.
std::string PlaceName(const llvm::Value& pointer);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_FRONT_H_
