#include "cc/plugin/flags.h"

#include <list>
#include <string>

#include "llvm/Support/CommandLine.h"

namespace matlower {
namespace {

std::string FlagName(const OptionInfo& option) {
  return "matlower-" + std::string(option.name);
}

struct Flag {
  explicit Flag(const OptionInfo& option)
      : name(FlagName(option)),
        value(llvm::StringRef(name), llvm::cl::desc(option.summary)) {}

  std::string name;
  llvm::cl::opt<bool> value;
};

// Registered as the plugin loads, before the host parses its command line. A
// second copy of the plugin shares the first one's: LLVM aborts on a duplicate.
[[maybe_unused]] const auto* const kFlags = [] {
  auto* flags = new std::list<Flag>;
  for (const OptionInfo& option : AllOptions()) {
    if (!llvm::cl::getRegisteredOptions().contains(FlagName(option))) {
      flags->emplace_back(option);
    }
  }
  return flags;
}();

// LLVM keeps these options private to its pass, so they are found by name. Its
// layout type is private too: an int-sized enum with these values.
// NOLINTNEXTLINE(performance-enum-size)
enum class LlvmLayout : int { kColumnMajor, kRowMajor };

template <typename Value>
__attribute__((no_sanitize("vptr"))) Value ReadOption(llvm::StringRef name) {
  const llvm::cl::Option* option =
      llvm::cl::getRegisteredOptions().lookup(name);
  return option == nullptr
             ? Value{}
             : static_cast<const llvm::cl::opt<Value>*>(option)->getValue();
}

}  // namespace

Options OptionsFromCommandLine() {
  Options options;
  options.allow_contract = ReadOption<bool>("matrix-allow-contract");
  options.row_major =
      ReadOption<LlvmLayout>("matrix-default-layout") == LlvmLayout::kRowMajor;
  for (const OptionInfo& option : AllOptions()) {
    const std::string name = FlagName(option);
    const llvm::cl::Option* flag =
        llvm::cl::getRegisteredOptions().lookup(name);
    if (flag != nullptr && flag->getNumOccurrences() != 0) {
      options.*option.field = ReadOption<bool>(name);
    }
  }
  return options;
}

}  // namespace matlower
