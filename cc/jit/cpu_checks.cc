#include "cc/jit/cpu_checks.h"

#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/jit/cpu.h"
#include "cc/target/tiles.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Instruction.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace matlower {
namespace {

struct Requirement {
  llvm::StringLiteral prefix;    // Of the intrinsic's name, after "llvm.".
  llvm::StringLiteral features;  // Any one of these will do.
};

// The first match counts.
constexpr auto kRequirements = std::to_array<Requirement>({
    {"x86.tdpbf16ps", "amx-bf16"},
    {"x86.tdpfp16ps", "amx-fp16"},
    {"x86.tdpbs", "amx-int8"},
    {"x86.tdpbu", "amx-int8"},
    {"x86.tdp", "amx-fp8"},
    {"x86.tcmm", "amx-complex"},
    {"x86.tmmultf32ps", "amx-tf32"},
    {"x86.tcvtrow", "amx-avx512"},
    {"x86.tilemovrow", "amx-avx512"},
    {"x86.tileloaddrs", "amx-movrs"},
    {"x86.tile", "amx-tile"},
    {"x86.ldtilecfg", "amx-tile"},
    {"x86.sttilecfg", "amx-tile"},
    {"x86.avx10", "avx10.2"},
    {"x86.avx512bf16.dpbf16ps", "avx512bf16"},
    {"x86.avx512bf16", "avx512bf16 or avxneconvert"},
    {"x86.avx512fp16", "avx512fp16"},
    {"x86.avx512.vpdp", "avx512vnni or avxvnni"},
    {"x86.avx512.vpmadd52", "avx512ifma or avxifma"},
    {"x86.avx512", "avx512f"},
    {"x86.avx2.vpdpb", "avxvnniint8 or avx10.2"},
    {"x86.avx2.vpdpw", "avxvnniint16 or avx10.2"},
    {"x86.avx2", "avx2"},
    {"x86.avx.", "avx"},
    {"x86.fma", "fma or fma4"},
    {"x86.sse42", "sse4.2 or crc32"},
    {"x86.sse41", "sse4.1"},
    {"x86.ssse3", "ssse3"},
    {"x86.sse3", "sse3"},
    {"aarch64.neon.sdot", "dotprod"},
    {"aarch64.neon.udot", "dotprod"},
    {"aarch64.neon.usdot", "i8mm"},
    {"aarch64.neon.smmla", "i8mm"},
    {"aarch64.neon.ummla", "i8mm"},
    {"aarch64.neon.usmmla", "i8mm"},
    {"aarch64.neon.bf", "bf16"},
    {"aarch64.sve", "sve or sme"},
    {"aarch64.sme", "sme"},
});

// The families of features that a back end uses without being asked to. Others
// (system and cryptographic instructions) differ between vendors and virtual
// machines, and matter only to code that names them.
constexpr auto kGeneratedFeatures = std::to_array<llvm::StringLiteral>(
    {"amx",    "avx",      "bf16", "bmi",  "dotprod", "egpr",  "f16c",
     "fma",    "fullfp16", "gfni", "i8mm", "lzcnt",   "movbe", "ndd",
     "popcnt", "sse",      "ssse", "sve",  "tbm",     "xop"});

const Requirement* RequirementOf(const llvm::Function& intrinsic) {
  const llvm::StringRef name = intrinsic.getName().split('.').second;
  const auto* found = llvm::find_if(kRequirements, [&](const Requirement& row) {
    return name.starts_with(row.prefix);
  });
  return found == kRequirements.end() ? nullptr : found;
}

absl::Status CheckCall(const llvm::Function& caller,
                       const llvm::Function& intrinsic,
                       const llvm::TargetMachine& machine) {
  const std::string call = absl::StrCat("@", caller.getName().str(), " calls ",
                                        intrinsic.getName().str());
  const llvm::Triple& triple = machine.getTargetTriple();
  if (intrinsic.getName().split('.').second.split('.').first !=
      llvm::Triple::getArchTypePrefix(triple.getArch())) {
    return absl::FailedPreconditionError(absl::StrCat(
        call, ", which does not exist on ", triple.getArchName().str()));
  }
  const Requirement* needed = RequirementOf(intrinsic);
  if (needed == nullptr) return absl::OkStatus();
  const llvm::TargetSubtargetInfo& cpu = *machine.getSubtargetImpl(caller);
  for (const llvm::StringRef feature : llvm::split(needed->features, " or ")) {
    if (cpu.checkFeatures("+" + feature.str())) return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      call, ", which needs ", needed->features.str(), "; the CPU ",
      cpu.getCPU().str(), " lacks that",
      needed->features.starts_with("amx")
          ? ". The stage amx-emulate makes tile code run on any CPU"
          : ""));
}

}  // namespace

absl::Status CheckIntrinsics(const llvm::Module& module,
                             const llvm::TargetMachine& machine) {
  for (const llvm::Function& intrinsic : module) {
    if (!intrinsic.isTargetIntrinsic()) continue;
    const llvm::Function* checked = nullptr;
    for (const llvm::User* user : intrinsic.users()) {
      const auto* call = llvm::dyn_cast<llvm::Instruction>(user);
      if (call == nullptr || call->getFunction() == checked) continue;
      checked = call->getFunction();
      absl::Status status = CheckCall(*checked, intrinsic, machine);
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status CheckHostRuns(const llvm::TargetMachine& machine) {
  const llvm::Triple host(llvm::sys::getProcessTriple());
  const llvm::Triple& triple = machine.getTargetTriple();
  if (triple.getArch() != host.getArch() || !triple.isOSBinFormatELF() ||
      machine.getTargetCPU().empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "code for ", triple.str(), " cannot run on this machine (",
        host.getArchName().str(),
        " Linux); if the IR is portable, compile it for the CPU 'native'"));
  }
  static const auto* const kHostFeatures =
      new llvm::StringMap<bool>(llvm::sys::getHostCPUFeatures());
  std::vector<llvm::StringRef> missing;
  for (const llvm::SubtargetFeatureKV& feature :
       machine.getMCSubtargetInfo()->getEnabledProcessorFeatures()) {
    const llvm::StringRef name = feature.Key;
    const auto found = kHostFeatures->find(name);
    if (found != kHostFeatures->end() && !found->second &&
        llvm::any_of(kGeneratedFeatures, [&](llvm::StringRef family) {
          return name.starts_with(family);
        })) {
      missing.push_back(name);
    }
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("code for ", machine.getTargetCPU().str(),
                   " cannot run on this machine: its CPU (", HostCpuName(),
                   ") lacks ", llvm::join(missing, ", ")));
}

bool UsesTiles(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    if (!function.isTargetIntrinsic() || function.use_empty()) return false;
    const Requirement* needed = RequirementOf(function);
    return needed != nullptr && needed->features.starts_with("amx");
  });
}

absl::Status RequestTilePermission() {
#if defined(__x86_64__)
  if (syscall(kTileRequest[0], kTileRequest[1], kTileRequest[2]) == 0) {
    return absl::OkStatus();
  }
#endif
  return absl::FailedPreconditionError(
      "Linux refuses this process the use of AMX tiles. The stage amx-emulate "
      "makes tile code run without them");
}

}  // namespace matlower
