#include "cc/plugin/flags.h"

#include <list>
#include <string>

#include "llvm/Support/CommandLine.h"

namespace matlower {
namespace {

struct Flag {
  explicit Flag(const OptionInfo& info)
      : field(info.field),
        name("matlower-" + std::string(info.name)),
        value(llvm::StringRef(name), llvm::cl::desc(info.summary)) {}

  bool Options::* field;
  std::string name;
  llvm::cl::opt<bool> value;
};

// Registered as the plugin loads, before the host parses its command line.
const auto* const kFlags =
    new std::list<Flag>(AllOptions().begin(), AllOptions().end());

// LLVM keeps these options private to its pass, so they are found by name. Its
// layout type is private too: an int-sized enum with these values.
enum class LlvmLayout : int {
  kColumnMajor,
  kRowMajor
};  // NOLINT(performance-enum-size)

template <typename Value>
__attribute__((no_sanitize("vptr"))) Value
ReadLlvmOption(llvm::StringRef name) {
  const llvm::cl::Option* option =
      llvm::cl::getRegisteredOptions().lookup(name);
  return option == nullptr
             ? Value{}
             : static_cast<const llvm::cl::opt<Value>*>(option)->getValue();
}

}  // namespace

Options OptionsFromCommandLine() {
  Options options;
  options.allow_contract = ReadLlvmOption<bool>("matrix-allow-contract");
  options.row_major = ReadLlvmOption<LlvmLayout>("matrix-default-layout") ==
                      LlvmLayout::kRowMajor;
  for (const Flag& flag : *kFlags) {
    if (flag.value.getNumOccurrences() != 0) options.*flag.field = flag.value;
  }
  return options;
}

}  // namespace matlower
