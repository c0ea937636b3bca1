#include "cc/jit/executable.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cc/jit/host_symbols.h"
#include "cc/runtime/fault_recovery.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/ExecutionEngine/Orc/TaskDispatch.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace matlower {
namespace {

namespace orc = llvm::orc;

// Each entry of `.stack_sizes` is a function's address, then its frame's size.
llvm::Expected<size_t> SumFrameSizes(const llvm::object::ObjectFile& file) {
  // This is more than any machine has, and is safe to add to.
  constexpr uint64_t kLimit = uint64_t{1} << 60;
  uint64_t sum = 0;
  for (const llvm::object::SectionRef& section : file.sections()) {
    auto name = section.getName();
    if (!name) return name.takeError();
    if (*name != ".stack_sizes") continue;
    auto contents = section.getContents();
    if (!contents) return contents.takeError();
    const llvm::DataExtractor entries(*contents, file.isLittleEndian(),
                                      file.getBytesInAddress());
    llvm::DataExtractor::Cursor cursor(0);
    while (cursor && !entries.eof(cursor)) {
      entries.getAddress(cursor);
      sum += std::min(entries.getULEB128(cursor), kLimit - sum);
    }
    if (!cursor) return cursor.takeError();
  }
  return sum;
}

// UBSan would look for its own type tag in front of the function.
__attribute__((no_sanitize("function"))) absl::Status CallGenerated(
    void* function) {
  reinterpret_cast<void (*)()>(function)();
  return absl::OkStatus();
}

// A session to each object: it starts no thread, costs microseconds, and
// leaves no table behind that would grow with the number of kernels.
class OrcExecutable : public Executable {
 public:
  explicit OrcExecutable(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session_(std::move(process)),
        linker_(session_),
        library_(session_.createBareJITDylib("main")) {
    session_.setErrorReporter([this](llvm::Error error) {
      reported_ = llvm::toString(std::move(error));
    });
  }
  OrcExecutable(const OrcExecutable&) = delete;
  OrcExecutable& operator=(const OrcExecutable&) = delete;

  ~OrcExecutable() override {
    // The finalizer runs even after a failed initializer, so that exit() finds
    // none of the code's destructors.
    RunIfPresent(kFinalizerName).IgnoreError();
    llvm::consumeError(session_.endSession());
  }

  absl::Status Link(std::string_view object) {
    if (llvm::Error error = LinkObject(object)) {
      const std::string message = llvm::toString(std::move(error));
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot link: ", reported_.empty() ? message : reported_));
    }
    return RunIfPresent(kInitializerName);
  }

  absl::StatusOr<void*> Lookup(std::string_view name) const override {
    void* address = addresses_.lookup(name);
    if (address != nullptr) return address;
    return absl::NotFoundError(
        absl::StrCat("the code defines no external symbol '", name, "'"));
  }

  size_t stack_bytes() const override { return stack_bytes_; }
  bool allocates() const override { return allocates_; }

 private:
  llvm::Error LinkObject(std::string_view object) {
    auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object);
    auto file = llvm::object::ObjectFile::createObjectFile(*buffer);
    if (!file) return file.takeError();
    if (llvm::Error error = SumFrameSizes(**file).moveInto(stack_bytes_)) {
      return error;
    }
    orc::SymbolLookupSet defined;
    if (llvm::Error error = BindSymbols(**file, defined)) return error;
    if (llvm::Error error = linker_.add(library_, std::move(buffer))) {
      return error;
    }
    auto symbols = session_.lookup(
        {{&library_, orc::JITDylibLookupFlags::MatchAllSymbols}}, defined);
    if (!symbols) return symbols.takeError();
    for (const auto& [name, symbol] : *symbols) {
      addresses_[*name] = symbol.getAddress().toPtr<void*>();
    }
    return llvm::Error::success();
  }

  // Defines the symbols that the object needs, and lists those it offers.
  llvm::Error BindSymbols(const llvm::object::ObjectFile& file,
                          orc::SymbolLookupSet& defined) {
    using llvm::object::SymbolRef;
    orc::SymbolMap imports;
    std::vector<std::string> missing;
    for (const SymbolRef& symbol : file.symbols()) {
      auto flags = symbol.getFlags();
      if (!flags) return flags.takeError();
      auto name = symbol.getName();
      if (!name) return name.takeError();
      if ((*flags & SymbolRef::SF_Global) == 0) continue;
      if ((*flags & SymbolRef::SF_Undefined) == 0) {
        defined.add(session_.intern(*name));
      } else if (*name == "_GLOBAL_OFFSET_TABLE_") {
        continue;  // The linker makes it.
      } else if (void* address = FindHostSymbol(name->str())) {
        allocates_ |= *name == "malloc";
        imports[session_.intern(*name)] = {orc::ExecutorAddr::fromPtr(address),
                                           llvm::JITSymbolFlags::Exported};
      } else if ((*flags & SymbolRef::SF_Weak) == 0) {
        missing.push_back("@" + name->str());
      }
    }
    if (!missing.empty()) {
      return llvm::createStringError(
          "missing symbol " + llvm::join(missing, ", ") +
          ": neither the module nor this process defines it");
    }
    if (imports.empty()) return llvm::Error::success();
    return library_.define(orc::absoluteSymbols(std::move(imports)));
  }

  absl::Status RunIfPresent(std::string_view name) const {
    void* address = addresses_.lookup(name);
    if (address == nullptr) return absl::OkStatus();
    return RunWithFaultRecovery(stack_bytes_,
                                [&] { return CallGenerated(address); });
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer linker_;
  orc::JITDylib& library_;
  llvm::StringMap<void*> addresses_;
  size_t stack_bytes_ = 0;
  bool allocates_ = false;
  std::string reported_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Executable>> Executable::Load(
    std::string_view object) {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) return absl::InternalError(llvm::toString(process.takeError()));
  auto executable = std::make_shared<OrcExecutable>(std::move(*process));
  if (absl::Status status = executable->Link(object); !status.ok()) {
    return status;
  }
  return executable;
}

}  // namespace matlower
