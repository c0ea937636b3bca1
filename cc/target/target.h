// What a function's CPU offers to matrix code.

#ifndef MATLOWER_CC_TARGET_TARGET_H_
#define MATLOWER_CC_TARGET_TARGET_H_

#include <cstdint>
#include <string>
#include "cc/target/core_model.h"

namespace llvm {
class Function;
class TargetTransformInfo;
class Type;
}  // namespace llvm

namespace matlower {

enum class Isa : uint8_t { kPortable, kSse2, kAvx, kAvx2, kAvx512, kNeon };

struct Target {
  std::string cpu;
  Isa isa = Isa::kPortable;
  // 0 where there are no vector registers.
  int vector_bits = 0;
  int vector_registers = 16;
  bool fma = false;
  CoreModel core;

  bool vnni = false;      // x86 dot products of bytes and of words
  bool bf16_dot = false;  // AVX512-BF16, or Arm's bfdot
  bool arm_dot = false;   // sdot and udot
  bool arm_i8mm = false;  // usdot
  bool amx_int8 = false;
  bool amx_bf16 = false;

  bool IsX86() const { return isa != Isa::kPortable && isa != Isa::kNeon; }
  // Masked accesses and any permutation of two registers cost one instruction.
  bool HasMasksAndPermutes() const { return isa == Isa::kAvx512; }
  // Whether small values are best kept in half-width registers. AVX has no
  // permute across the halves.
  bool PrefersHalves() const {
    return core.splits_instructions || (isa == Isa::kAvx && vector_bits == 256);
  }
  // How many `element`s one register computes on: a power of two.
  int Lanes(const llvm::Type* element) const;
};

const char* IsaName(Isa isa);

// Expands the CPU and features of `function`. `tti` describes the targets that
// have no kernels of their own.
Target DescribeTarget(const llvm::Function& function,
                      const llvm::TargetTransformInfo& tti);

}  // namespace matlower

#endif  // MATLOWER_CC_TARGET_TARGET_H_
