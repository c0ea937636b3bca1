#include "cc/raise/user_line.h"

#include <cstddef>

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/Support/Path.h"

namespace matlower::raising {
namespace {

constexpr const char* kPass = "matlower-raise";
constexpr size_t kMaxCalls = 32;

// The innermost place, of those that `inst` was inlined through, that is in the
// file being compiled. Null if there is none.
const llvm::DILocation* InMainFile(const llvm::Instruction& inst) {
  const llvm::DILocation* place = inst.getDebugLoc().get();
  for (; place != nullptr; place = place->getInlinedAt()) {
    const llvm::DICompileUnit* unit =
        place->getScope()->getSubprogram()->getUnit();
    // The two may spell the folder differently.
    if (unit == nullptr || llvm::sys::path::filename(unit->getFilename()) ==
                               llvm::sys::path::filename(place->getFilename()))
      break;
  }
  return place;
}

template <typename Remark>
void Report(const llvm::Instruction& at, llvm::StringRef name,
            const llvm::Twine& message) {
  if (!AreRemarksWanted(*at.getFunction())) return;
  const auto emit = [&](const llvm::Instruction& inst,
                        const llvm::DebugLoc& place) {
    Remark remark(kPass, name, place, inst.getParent());
    remark << message.str();
    llvm::OptimizationRemarkEmitter(inst.getFunction(), /*BFI=*/nullptr)
        .emit(remark);
  };
  bool is_reported = false;
  llvm::SmallSetVector<const llvm::Instruction*, 8> sites;
  sites.insert(&at);
  for (size_t next = 0; next < sites.size() && next < kMaxCalls; ++next) {
    if (const llvm::DILocation* place = InMainFile(*sites[next])) {
      emit(*sites[next], place);
      is_reported = true;
      continue;
    }
    if (!sites[next]->getDebugLoc()) continue;
    for (const llvm::User* user : sites[next]->getFunction()->users()) {
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(user))
        sites.insert(call);
    }
  }
  if (!is_reported) emit(at, at.getDebugLoc());
}

}  // namespace

bool AreRemarksWanted(const llvm::Function& function) {
  return llvm::OptimizationRemarkEmitter::allowExtraAnalysis(function, kPass);
}

void ReportRaised(const llvm::Instruction& at, llvm::StringRef name,
                  const llvm::Twine& message) {
  Report<llvm::OptimizationRemark>(at, name, message);
}

void ReportNotRaised(const llvm::Instruction& at, llvm::StringRef name,
                     const llvm::Twine& message) {
  Report<llvm::OptimizationRemarkMissed>(at, name, message);
}

}  // namespace matlower::raising
