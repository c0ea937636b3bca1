// The pipeline as LLVM passes.

#ifndef MATLOWER_CC_PLUGIN_PASSES_H_
#define MATLOWER_CC_PLUGIN_PASSES_H_

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "cc/pipeline/pipeline.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/IR/PassManager.h"

namespace matlower {

// Runs part of the pipeline, and reports its failures as LLVM diagnostics.
class MatlowerPass : public llvm::PassInfoMixin<MatlowerPass> {
 public:
  using Work = std::function<Outcome(llvm::Module&, const StageContext&)>;

  // Makes the pass for a name as -passes takes it: "matlower<minimal>",
  // "matlower-emit", "print<matlower-plan>". The command line's options apply
  // too. Returns NotFound if the name is not one of ours.
  static absl::StatusOr<MatlowerPass> Parse(llvm::StringRef text);

  // NOLINTBEGIN(readability-identifier-naming): the pass manager's names.
  llvm::PreservedAnalyses run(llvm::Module& module,
                              llvm::ModuleAnalysisManager& analyses);
  void printPipeline(llvm::raw_ostream& out,
                     llvm::function_ref<llvm::StringRef(llvm::StringRef)>);
  static llvm::StringRef name() { return "matlower"; }
  // The back end cannot do without it, so -opt-bisect-limit must not skip it.
  static bool isRequired() { return true; }
  // NOLINTEND(readability-identifier-naming)

 private:
  MatlowerPass(std::string text, Options options, Work work)
      : text_(std::move(text)), options_(options), work_(std::move(work)) {}

  std::string text_;
  Options options_;
  Work work_;
};

// Lowers what is left just before code generation.
void LowerForCodegen(llvm::Module& module, const llvm::TargetMachine& machine);

}  // namespace matlower

#endif  // MATLOWER_CC_PLUGIN_PASSES_H_
