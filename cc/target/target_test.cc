#include "cc/target/target.h"

#include <string>

#include "cc/ir/test_util.h"
#include "gtest/gtest.h"
#include "llvm/Analysis/TargetTransformInfo.h"

extern "C" {
void LLVMInitializeX86TargetInfo();
void LLVMInitializeX86TargetMC();
void LLVMInitializeAArch64TargetInfo();
void LLVMInitializeAArch64TargetMC();
}

namespace matlower {
namespace {

Target Describe(const std::string& triple, const std::string& attributes) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  TestModule ir("target triple = \"" + triple + "\"\ndefine void @f() " +
                attributes + " { ret void }");
  return DescribeTarget(ir.f(),
                        llvm::TargetTransformInfo(ir.module().getDataLayout()));
}

Target X86(const std::string& attributes) {
  return Describe("x86_64-linux-gnu", attributes);
}

TEST(Target, EveryX8664HasSse2) {
  const Target target = X86("");
  EXPECT_EQ(target.isa, Isa::kSse2);
  EXPECT_EQ(target.vector_bits, 128);
  EXPECT_FALSE(target.fma);
}

TEST(Target, ExpandsTheNameOfACpu) {
  const Target target = X86(R"("target-cpu"="sapphirerapids")");
  EXPECT_EQ(target.vector_bits, 512);
  EXPECT_EQ(target.vector_registers, 32);
  EXPECT_TRUE(target.vnni && target.bf16_dot && target.amx_int8);
}

TEST(Target, FeaturesOverrideTheCpu) {
  const Target target =
      X86(R"("target-cpu"="znver4" "target-features"="-avx512f")");
  EXPECT_EQ(target.isa, Isa::kAvx2);
  EXPECT_FALSE(target.vnni);
}

TEST(Target, KeepsToThePreferredWidth) {
  EXPECT_EQ(X86(R"("target-cpu"="x86-64-v4" "prefer-vector-width"="256")")
                .vector_bits,
            256);
}

TEST(Target, FindsArmDotProducts) {
  const Target target =
      Describe("aarch64-linux-gnu", R"("target-cpu"="neoverse-n1")");
  EXPECT_EQ(target.isa, Isa::kNeon);
  EXPECT_TRUE(target.arm_dot);
  EXPECT_FALSE(target.arm_i8mm);
}

TEST(Target, AnyOtherIsPortable) {
  EXPECT_EQ(Describe("riscv64-linux-gnu", "").isa, Isa::kPortable);
  EXPECT_EQ(X86(R"("target-features"="-sse2")").isa, Isa::kPortable);
}

TEST(Target, OddElementsAreComputedOneAtATime) {
  llvm::LLVMContext context;
  const Target target{.vector_bits = 256};
  EXPECT_EQ(target.Lanes(llvm::Type::getDoubleTy(context)), 4);
  EXPECT_EQ(target.Lanes(llvm::Type::getHalfTy(context)), 8);
  EXPECT_EQ(target.Lanes(llvm::Type::getIntNTy(context, 7)), 1);
  EXPECT_EQ(target.Lanes(llvm::Type::getX86_FP80Ty(context)), 1);
}

}  // namespace
}  // namespace matlower
