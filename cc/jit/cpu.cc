#include "cc/jit/cpu.h"

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetOptions.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace matlower {
namespace {

void SetLlvmOption(llvm::StringRef name, llvm::StringRef value) {
  llvm::cl::getRegisteredOptions()[name]->addOccurrence(0, name, value);
}

struct Cpu {
  llvm::Triple triple;
  std::string name;
  std::string features;
};

bool IsSupported(const llvm::Triple& triple) {
  return triple.getArch() == llvm::Triple::x86_64 ||
         triple.getArch() == llvm::Triple::aarch64;
}

// Requires `IsSupported(triple)`.
const llvm::Target& BackEnd(const llvm::Triple& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
    // LLVM 22.1.0's FastISel, used at -O0 and for optnone, miscompiles bfloat
    // vectors. Only this option turns it off: the machine's own is overwritten.
    SetLlvmOption("fast-isel", "false");
    // The schedulers' time is quadratic in the accesses that they track at
    // once.
    SetLlvmOption("dag-maps-huge-region", "200");
  });
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

std::unique_ptr<llvm::MCSubtargetInfo> Subtarget(const llvm::Triple& triple,
                                                 llvm::StringRef name = "") {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      BackEnd(triple).createMCSubtargetInfo(triple, name, ""));
}

// A virtual machine may hide features that its CPU's name implies, so the
// host's are all spelled out.
const Cpu& Host() {
  static const Cpu* const kHost = [] {
    std::vector<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      features.push_back((feature.second ? "+" : "-") + feature.first().str());
    }
    llvm::sort(features);
    return new Cpu{.triple = llvm::Triple(llvm::sys::getProcessTriple()),
                   .name = llvm::sys::getHostCPUName().str(),
                   .features = llvm::join(features, ",")};
  }();
  return *kHost;
}

bool IsForHost(const llvm::Triple& triple) {
  return triple.getArch() == Host().triple.getArch() && !triple.isX32() &&
         (triple.isOSLinux() || triple.getOS() == llvm::Triple::UnknownOS);
}

llvm::Triple LinuxTriple(llvm::Triple::ArchType arch) {
  return {llvm::Triple::getArchTypeName(arch), "unknown", "linux", "gnu"};
}

absl::StatusOr<Cpu> FindByName(llvm::StringRef name,
                               const llvm::Triple& current) {
  const llvm::Triple host = LinuxTriple(Host().triple.getArch());
  if (name == "native") {
    Cpu cpu = Host();
    cpu.triple = IsForHost(current) ? current : host;
    return cpu;
  }
  llvm::StringRef nearest;
  for (const llvm::Triple& triple :
       {current, host, LinuxTriple(llvm::Triple::x86_64),
        LinuxTriple(llvm::Triple::aarch64)}) {
    if (!IsSupported(triple)) continue;
    const auto generic = Subtarget(triple);
    if (generic->isCPUStringValid(name)) {
      if (triple.isX86() && !Subtarget(triple, name)->checkFeatures("+64bit")) {
        return absl::InvalidArgumentError(
            absl::StrCat("CPU '", name.str(), "' is not a 64-bit CPU"));
      }
      return Cpu{.triple = triple, .name = name.str(), .features = ""};
    }
    for (const auto& known : generic->getAllProcessorDescriptions()) {
      if (name.edit_distance(known.Key) < name.edit_distance(nearest)) {
        nearest = known.Key;
      }
    }
  }
  const bool close = !nearest.empty() && name.edit_distance(nearest) <= 2;
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown CPU '", name.str(), "'; ",
      close ? absl::StrCat("did you mean '", nearest.str(), "'?")
            : "give 'native' or the name of a CPU, "
              "such as x86-64-v3, znver4, sapphirerapids or neoverse-v2"));
}

absl::StatusOr<Cpu> Resolve(llvm::StringRef text, const llvm::Triple& current) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, ',');
  absl::StatusOr<Cpu> cpu = FindByName(parts.front(), current);
  if (!cpu.ok() || parts.size() == 1) return cpu;
  const auto subtarget = Subtarget(cpu->triple);
  for (const llvm::StringRef feature : llvm::drop_begin(parts)) {
    const bool known = (feature.starts_with("+") || feature.starts_with("-")) &&
                       llvm::any_of(subtarget->getAllProcessorFeatures(),
                                    [&](const llvm::SubtargetFeatureKV& entry) {
                                      return feature.drop_front() == entry.Key;
                                    });
    if (!known) {
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown feature '", feature.str(), "' in CPU '", text.str(),
          "'; features are written as in 'x86-64-v3,+avxvnni,-fma'"));
    }
    absl::StrAppend(&cpu->features, cpu->features.empty() ? "" : ",",
                    feature.str());
  }
  return cpu;
}

void Stamp(llvm::Function& function, const Cpu& cpu) {
  function.addFnAttr("target-cpu", cpu.name);
  function.removeFnAttr("tune-cpu");
  function.removeFnAttr("target-features");
  if (!cpu.features.empty()) {
    function.addFnAttr("target-features", cpu.features);
  }
}

absl::Status ForeignError(const llvm::Triple& triple) {
  return absl::FailedPreconditionError(
      absl::StrCat("the IR is for ", triple.str(),
                   ", but matlower generates code for x86-64 and AArch64 only; "
                   "compile its source for one of those"));
}

}  // namespace

std::string HostCpuName() { return Host().name; }

std::string DefaultCpu(const llvm::Module& module) {
  const llvm::Triple& triple = module.getTargetTriple();
  return triple.empty() || IsForHost(triple) ? "native" : "";
}

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> Retarget(
    llvm::Module& module, std::string_view cpu_text,
    llvm::CodeGenOptLevel level) {
  const llvm::Triple current = module.getTargetTriple();
  if (current.empty() && cpu_text.empty()) cpu_text = "native";
  // Sizes and offsets that the front end worked out must stay true.
  const bool portable = current.isArch64Bit() && current.isLittleEndian();
  if (!current.empty() && !IsSupported(current) &&
      (cpu_text.empty() || !portable)) {
    return ForeignError(current);
  }

  Cpu cpu{.triple = current, .name = "", .features = ""};
  if (!cpu_text.empty()) {
    absl::StatusOr<Cpu> resolved = Resolve(cpu_text, current);
    if (!resolved.ok()) return resolved.status();
    cpu = *resolved;
    for (llvm::Function& function : module) {
      if (!function.isIntrinsic()) Stamp(function, cpu);
    }
  }

  llvm::TargetOptions options;
  options.UseInitArray = true;
  options.MCOptions.AsmVerbose = true;
  // Otherwise `unreachable` would run off the end of its function.
  options.TrapUnreachable = true;
  options.NoTrapAfterNoreturn = true;
  std::unique_ptr<llvm::TargetMachine> machine(
      BackEnd(cpu.triple)
          .createTargetMachine(cpu.triple, cpu.name, cpu.features, options,
                               llvm::Reloc::PIC_, std::nullopt, level));
  if (!cpu_text.empty()) {
    module.setTargetTriple(cpu.triple);
    module.setDataLayout(machine->createDataLayout());
  }
  return machine;
}

}  // namespace matlower
