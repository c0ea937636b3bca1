#include "cc/target/target.h"

#include <algorithm>
#include <memory>
#include <string>

#include "cc/target/describe_core.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/TargetParser/Triple.h"

namespace matlower {
namespace {

// `opt -mcpu` sets the CPU's name alone, so the features that it implies have
// to come from the back end's tables.
std::unique_ptr<llvm::MCSubtargetInfo> MakeSubtarget(
    const llvm::Function& function, llvm::StringRef cpu) {
  const llvm::Triple& triple = function.getParent()->getTargetTriple();
  std::string error;
  const llvm::Target* backend =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return nullptr;
  // Every x86-64 CPU has SSE2, though the tables of some don't say so.
  std::string features = triple.isX86_64() ? "+sse2," : "";
  features += function.getFnAttribute("target-features").getValueAsString();
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      backend->createMCSubtargetInfo(triple, cpu, features));
}

llvm::StringSet<> EnabledFeatures(const llvm::MCSubtargetInfo* subtarget) {
  llvm::StringSet<> names;
  if (subtarget == nullptr) return names;
  for (const llvm::SubtargetFeatureKV& feature :
       subtarget->getEnabledProcessorFeatures()) {
    names.insert(feature.Key);
  }
  return names;
}

void DescribeX86(const llvm::Function& function, const llvm::StringSet<>& has,
                 Target& target) {
  const bool avx512 = has.contains("avx512vl") && has.contains("avx512bw");
  target.isa = avx512                 ? Isa::kAvx512
               : has.contains("avx2") ? Isa::kAvx2
               : has.contains("avx")  ? Isa::kAvx
                                      : Isa::kSse2;
  const int widest = avx512 ? 512 : has.contains("avx") ? 256 : 128;
  // Only the user's own -mprefer-vector-width narrows the kernels. A CPU's
  // default preference is meant for code that is mostly scalar.
  const auto preferred = static_cast<int>(
      function.getFnAttributeAsParsedInteger("prefer-vector-width", widest));
  target.vector_bits = std::clamp(preferred, 128, widest);
  const bool is_64_bit = function.getParent()->getTargetTriple().isX86_64();
  target.vector_registers = !is_64_bit ? 8 : avx512 ? 32 : 16;
  target.fma = has.contains("fma") || has.contains("fma4");
  target.vnni = has.contains(avx512 ? "avx512vnni" : "avxvnni");
  target.bf16_dot = avx512 && has.contains("avx512bf16");
  target.amx_int8 = is_64_bit && has.contains("amx-int8");
  target.amx_bf16 = is_64_bit && has.contains("amx-bf16");
}

void DescribeNeon(const llvm::Function& function, const llvm::StringSet<>& has,
                  Target& target) {
  target.isa = Isa::kNeon;
  target.vector_bits = 128;
  target.vector_registers = 32;
  target.fma = true;
  // SME's streaming mode forbids NEON. The back end finds other instructions
  // for plain vector arithmetic, but not for NEON's own intrinsics.
  for (const char* mode :
       {"aarch64_pstate_sm_enabled", "aarch64_pstate_sm_body",
        "aarch64_pstate_sm_compatible"}) {
    if (function.hasFnAttribute(mode) && !has.contains("sme-fa64")) return;
  }
  target.arm_dot = has.contains("dotprod");
  target.arm_i8mm = has.contains("i8mm");
  target.bf16_dot = has.contains("bf16");
}

void DescribePortable(const llvm::TargetTransformInfo& tti, Target& target) {
  const auto bits = static_cast<unsigned>(
      tti.getRegisterBitWidth(llvm::TargetTransformInfo::RGK_FixedWidthVector)
          .getFixedValue());
  target.vector_bits =
      bits < 64 ? 0 : static_cast<int>(llvm::bit_floor(std::min(bits, 512U)));
  const unsigned registers = tti.getNumberOfRegisters(
      tti.getRegisterClassForType(/*Vector=*/target.vector_bits != 0));
  target.vector_registers = static_cast<int>(std::clamp(registers, 8U, 32U));
}

}  // namespace

int Target::Lanes(const llvm::Type* element) const {
  unsigned bits = element->getScalarSizeInBits();
  if (element->isIntegerTy(1)) bits = 8;
  // 16-bit floats are widened for arithmetic on most CPUs.
  if (element->is16bitFPTy()) bits = 32;
  if (bits < 8 || bits > 64 || !llvm::has_single_bit(bits)) return 1;
  return std::max(1, vector_bits / static_cast<int>(bits));
}

const char* IsaName(Isa isa) {
  switch (isa) {
    case Isa::kPortable:
      return "portable";
    case Isa::kSse2:
      return "SSE2";
    case Isa::kAvx:
      return "AVX";
    case Isa::kAvx2:
      return "AVX2";
    case Isa::kAvx512:
      return "AVX-512";
    case Isa::kNeon:
      return "NEON";
  }
  llvm_unreachable("unknown instruction set");
}

Target DescribeTarget(const llvm::Function& function,
                      const llvm::TargetTransformInfo& tti) {
  Target target;
  target.cpu = function.getFnAttribute("target-cpu").getValueAsString().str();
  const llvm::Triple& triple = function.getParent()->getTargetTriple();
  const auto subtarget = MakeSubtarget(function, target.cpu);
  const llvm::StringSet<> has = EnabledFeatures(subtarget.get());
  if (triple.isX86() && has.contains("sse2") && !has.contains("soft-float")) {
    DescribeX86(function, has, target);
  } else if (triple.isAArch64() && has.contains("neon")) {
    DescribeNeon(function, has, target);
  } else {
    DescribePortable(tti, target);
  }
  target.core = DescribeCore(target, subtarget.get());
  // The planner reports a correction that is malformed.
  Correct(target.core,
          function.getFnAttribute(kCoreAttribute).getValueAsString())
      .IgnoreError();
  return target;
}

}  // namespace matlower
