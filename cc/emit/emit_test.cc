// The form of emitted code. Its results are checked in tests/differential.

#include "cc/emit/emit.h"

#include <string>
#include <utility>
#include <vector>

#include "cc/ir/test_util.h"
#include "cc/memory/store_forwarding.h"
#include "cc/planner/planner.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Plan PlanFor(TestModule& ir) {
  const Target target{.isa = Isa::kAvx512,
                      .vector_bits = 512,
                      .vector_registers = 32,
                      .fma = true};
  return MakePlan(ir.f(), InferShapes(ir.f()), target, {}).value();
}

void Lower(TestModule& ir) {
  ASSERT_TRUE(Emit(ir.f(), PlanFor(ir)).ok());
  ASSERT_EQ(ir.Faults(), "");
}

constexpr const char* kSquareThenCall = R"(
  declare void @g()
  define void @f(ptr captures(none) %a, ptr captures(none) %c) memory(argmem: readwrite) "min-legal-vector-width"="0" {
    %x = load M, ptr %a
    %p = call M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    store M %p, ptr %c
    call void @g()
    %local = alloca i32
    ret void
  })";

TEST(Emit, CodeDoesNotGrowWithTheDimensions) {
  TestModule small(Sized(200, kSquareThenCall));
  TestModule large(Sized(4000, kSquareThenCall));
  Lower(small);
  Lower(large);
  EXPECT_LT(large.f().getInstructionCount(),
            2 * small.f().getInstructionCount());
  EXPECT_FALSE(NeedsLowering(large.f()));
}

TEST(Emit, KeepsAttributesTrueAndAllocasStatic) {
  TestModule ir(Sized(48, kSquareThenCall));
  Lower(ir);
  EXPECT_THAT(ir.Text(), HasSubstr(R"("min-legal-vector-width"="512")"));
  EXPECT_FALSE(ir.f().getArg(0)->hasAttribute(llvm::Attribute::Captures));
  EXPECT_TRUE(llvm::cast<llvm::AllocaInst>(ir["local"])->isStaticAlloca());
}

TEST(Emit, FreesTheHeapBlockOnReturnAndOnUnwinding) {
  TestModule ir(Sized(512, kSquareThenCall));
  // It may throw, but it doesn't longjmp.
  ir.module().getFunction("g")->setWillReturn();
  Lower(ir);
  EXPECT_EQ(ir.module().getFunction("malloc")->getNumUses(), 1);
  EXPECT_EQ(ir.module().getFunction("free")->getNumUses(), 2);
  EXPECT_EQ(ir.Count<llvm::ResumeInst>(), 1);
  EXPECT_FALSE(ir.f().hasFnAttribute(llvm::Attribute::Memory));
}

TEST(Emit, KeepsWhatIsLiveAcrossAnUnknownCallOnTheStackIfItFits) {
  constexpr const char* kCallBetween = R"(
    declare void @g()
    define void @f(ptr %a) {
      %x = load M, ptr %a
      call void @g()
      store M %x, ptr %a
      ret void
    })";
  TestModule fits(Sized(512, kCallBetween));
  EXPECT_EQ(PlanFor(fits).heap_bytes, 0);
  TestModule huge(Sized(2048, kCallBetween));
  EXPECT_TRUE(PlanFor(huge).may_leak);
  Lower(huge);
  EXPECT_EQ(huge.module().getFunction("malloc")->getNumUses(), 1);
}

TEST(Emit, ASecondRunChangesNothing) {
  TestModule ir(Sized(20, R"(define M @f(M %x) {
    %p = call M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    ret M %p
  })"));
  Lower(ir);
  const std::string once = ir.Text();
  EXPECT_THAT(once, Not(HasSubstr("call <400 x float>")));
  Lower(ir);
  EXPECT_EQ(ir.Text(), once);
}

TEST(Emit, ABlockAddressStillMeansTheTopOfItsBlock) {
  TestModule ir(Sized(20, R"(
    @address = global ptr blockaddress(@f, %work)
    define void @f(ptr %to, ptr %a) {
      indirectbr ptr %to, [label %work]
    work:
      %first = load i32, ptr %a
      store M zeroinitializer, ptr %a
      ret void
    })"));
  Lower(ir);
  const auto* address = llvm::cast<llvm::BlockAddress>(
      ir.module().getGlobalVariable("address")->getInitializer());
  EXPECT_EQ(&address->getBasicBlock()->front(), ir["first"]);
}

TEST(Emit, PacksASplatThatIsReadTransposed) {
  TestModule ir(R"(define void @f(ptr noalias %a, ptr noalias %c, i16 %s) {
    %x = load <2 x i16>, ptr %a
    %one = insertelement <400 x i16> poison, i16 %s, i64 0
    %all = shufflevector <400 x i16> %one, <400 x i16> poison, <400 x i32> zeroinitializer
    %wide_x = sext <2 x i16> %x to <2 x i32>
    %wide_all = sext <400 x i16> %all to <400 x i32>
    %p = call <200 x i32> @llvm.matrix.multiply(<2 x i32> %wide_x, <400 x i32> %wide_all, i32 1, i32 2, i32 200)
    store <200 x i32> %p, ptr %c
    ret void
  })");
  Lower(ir);
  EXPECT_THAT(ir.Text(), HasSubstr("pmaddw"));
}

TEST(Emit, ForwardsOnlyTheStoresThatALoadStillSees) {
  for (const auto& [between, is_forwarded] :
       std::vector<std::pair<std::string, bool>>{
           {"", true},
           {"store float 5.0, ptr %c", true},
           {"store i8 1, ptr %second", false},
           {"store i32 1, ptr %second", false},
           {"%odd = getelementptr i8, ptr %local, i64 2\n"
            "store float 3.0, ptr %odd, align 1",
            false},
           {"%any = select i1 true, ptr %second, ptr %c\n"
            "store float 3.0, ptr %any",
            false}}) {
    TestModule ir(R"(define void @f(ptr %a, ptr %c) {
      %local = alloca [2 x float]
      %second = getelementptr float, ptr %local, i64 1
      %x = load <2 x float>, ptr %a
      store <2 x float> %x, ptr %local
      store float 7.0, ptr %second
      )" + between +
                  R"(
      %both = load <2 x float>, ptr %local
      store <2 x float> %both, ptr %c
      ret void
    })");
    const std::vector<std::string> expected = ir.Run();
    ForwardStraddledStores(ir.f(), CoreModel());
    EXPECT_EQ(ir.Count<llvm::LoadInst>(), is_forwarded ? 1 : 2) << between;
    EXPECT_EQ(ir.Run(), expected) << between;
  }
}

TEST(Emit, ALiveUserOfALoweredValueIsAnError) {
  TestModule ir(Sized(4, kSquareThenCall));
  const Plan plan = PlanFor(ir);
  // A user that the plan doesn't know of.
  new llvm::FreezeInst(ir["p"], "late",
                       ir.f().back().getTerminator()->getIterator());
  EXPECT_THAT(Emit(ir.f(), plan).message(), HasSubstr("%late"));
}

}  // namespace
}  // namespace matlower
