// The pipeline as LLVM passes.

#ifndef MATLOWER_CC_PLUGIN_PASSES_H_
#define MATLOWER_CC_PLUGIN_PASSES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/pipeline/pipeline.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/IR/PassManager.h"

namespace matlower {

// Runs part of the pipeline, and reports its failures as LLVM diagnostics.
class MatlowerPass : public llvm::PassInfoMixin<MatlowerPass> {
 public:
  // Makes the pass for a name as -passes takes it: "matlower<minimal>",
  // "matlower-emit", "print<matlower-plan>". The command line's options apply
  // too. Returns NotFound if the name is not one of ours.
  static absl::StatusOr<MatlowerPass> Parse(llvm::StringRef text,
                                            const llvm::TargetMachine* machine);

  // Like LLVM's own pass, the stages can also run among function passes.
  bool CanRunOnFunction() const {
    return kind_ == Kind::kStages || kind_ == Kind::kEarlyRaise;
  }

  // The pass manager's interface.
  llvm::PreservedAnalyses run(llvm::Module& module,
                              llvm::ModuleAnalysisManager& analyses);
  llvm::PreservedAnalyses run(llvm::Function& function,
                              llvm::FunctionAnalysisManager& analyses);
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  void printPipeline(llvm::raw_ostream& out,
                     llvm::function_ref<llvm::StringRef(llvm::StringRef)>);
  static llvm::StringRef name() { return "matlower"; }
  // The back end cannot do without it, so -opt-bisect-limit must not skip it.
  static bool isRequired() { return true; }

 private:
  enum class Kind : uint8_t {
    kStages,
    kInlineHelpers,
    kEarlyRaise,
    kLeftovers,
    kPrintShapes,
    kPrintPlans
  };

  MatlowerPass() = default;
  Outcome RunOnModule(llvm::Module& module, const StageContext& context) const;

  std::string text_;
  Kind kind_ = Kind::kStages;
  Options options_;
  // May be null.
  const llvm::TargetMachine* machine_ = nullptr;
  std::vector<const Stage*> stages_;
};

// Lowers what is left just before code generation.
void LowerForCodegen(llvm::Module& module, const llvm::TargetMachine& machine);

}  // namespace matlower

#endif  // MATLOWER_CC_PLUGIN_PASSES_H_
