#include "cc/jit/snapshot.h"

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cc/ir/front.h"
#include "cc/jit/parse.h"
#include "cc/runtime/fault_recovery.h"
#include "cc/runtime/fork_barrier.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

// LLVM's parser and back end recurse, and are written for a main thread.
constexpr size_t kLlvmStackBytes = 4 << 20;

// Replaces LLVM's own handler, which prints an error and exits.
class Collector : public llvm::DiagnosticHandler {
 public:
  Collector(std::string& first_error, std::vector<Remark>* remarks)
      : first_error_(first_error), remarks_(remarks) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (info.getSeverity() == llvm::DS_Error && first_error_.empty()) {
      llvm::raw_string_ostream stream(first_error_);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
    }
    const auto* remark =
        llvm::dyn_cast<llvm::DiagnosticInfoOptimizationBase>(&info);
    if (remark != nullptr && Wants(remark->getPassName())) Record(*remark);
    return true;
  }

  bool isAnyRemarkEnabled() const override { return remarks_ != nullptr; }
  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return Wants(pass);
  }
  bool isMissedOptRemarkEnabled(llvm::StringRef pass) const override {
    return Wants(pass);
  }
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override {
    return Wants(pass);
  }

 private:
  bool Wants(llvm::StringRef pass) const {
    return remarks_ != nullptr &&
           (pass.starts_with("matlower") || pass == "prologepilog");
  }

  void Record(const llvm::DiagnosticInfoOptimizationBase& remark) {
    const char* kind = "analysis";
    if (remark.isPassed()) kind = "passed";
    if (remark.isMissed()) kind = "missed";
    remarks_->push_back({.kind = kind,
                         .pass = remark.getPassName().str(),
                         .name = remark.getRemarkName().str(),
                         .function = remark.getFunction().getName().str(),
                         .line = remark.getLocation().getLine(),
                         .message = remark.getMsg(),
                         .source_name = SourceName(remark.getFunction())});
  }

  std::string& first_error_;
  std::vector<Remark>* remarks_;
};

// Calls `work` with a context that ends with it, or is leaked if LLVM fails.
absl::Status InFreshContext(
    std::vector<Remark>* remarks,
    absl::FunctionRef<absl::Status(llvm::LLVMContext&)> work) {
  const ForkBarrier barrier;
  std::string first_error;
  absl::Status status = RunWithFaultRecovery(kLlvmStackBytes, [&] {
    llvm::LLVMContext context;
    context.setDiagnosticHandler(
        std::make_unique<Collector>(first_error, remarks));
    return work(context);
  });
  if (!first_error.empty()) {
    return absl::FailedPreconditionError(
        llvm::StringRef(first_error).rtrim().str());
  }
  if (absl::IsAborted(status)) {
    return absl::FailedPreconditionError(
        absl::StrCat("LLVM crashed on this IR: ", status.message()));
  }
  return status;
}

bool AccessesTilesInMemory(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function), [](const llvm::Instruction& inst) {
        return llvm::isa<llvm::LoadInst, llvm::StoreInst>(inst) &&
               llvm::getLoadStoreType(&inst)->isX86_AMXTy();
      });
}

// Keeps the order of use lists: passes walk them, so it can show in the result.
std::string Serialize(const llvm::Module& module) {
  llvm::SmallVector<char, 0> buffer;
  if (llvm::any_of(module, AccessesTilesInMemory)) {
    llvm::raw_svector_ostream stream(buffer);
    module.print(stream, nullptr, /*ShouldPreserveUseListOrder=*/true);
  } else {
    llvm::BitcodeWriter writer(buffer);
    writer.writeModule(module, /*ShouldPreserveUseListOrder=*/true);
    writer.writeStrtab();
  }
  return {buffer.data(), buffer.size()};
}

}  // namespace

absl::StatusOr<Snapshot> Snapshot::Parse(std::string_view bytes,
                                         std::string_view name) {
  std::string serialized;
  absl::Status status =
      InFreshContext(nullptr, [&](llvm::LLVMContext& context) {
        const auto module = ParseModule(bytes, name, context);
        if (module.ok()) serialized = Serialize(**module);
        return module.status();
      });
  if (status.ok()) return Snapshot(std::move(serialized), std::string(name));
  if (absl::IsDataLoss(status) || absl::IsResourceExhausted(status))
    return status;
  return absl::DataLossError(
      absl::StrCat(name, ": cannot be read: ", status.message()));
}

absl::Status Snapshot::Open(absl::FunctionRef<absl::Status(llvm::Module&)> use,
                            std::vector<Remark>* remarks) const {
  return InFreshContext(remarks, [&](llvm::LLVMContext& context) {
    const auto module = ParseModule(bytes_, name_, context);
    if (!module.ok()) return absl::InternalError(module.status().message());
    return use(**module);
  });
}

absl::StatusOr<Snapshot> Snapshot::Edit(
    absl::FunctionRef<absl::Status(llvm::Module&)> edit,
    std::vector<Remark>* remarks) const {
  std::string edited;
  absl::Status status = Open(
      [&](llvm::Module& module) {
        if (absl::Status result = edit(module); !result.ok()) return result;
        absl::Status valid = VerifyEdited(module);
        if (valid.ok()) edited = Serialize(module);
        return valid;
      },
      remarks);
  if (!status.ok()) return status;
  return Snapshot(std::move(edited), name_);
}

absl::StatusOr<std::string> Snapshot::Text() const {
  std::string text;
  absl::Status status = Open([&](llvm::Module& module) {
    llvm::raw_string_ostream(text) << module;
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return text;
}

}  // namespace matlower
