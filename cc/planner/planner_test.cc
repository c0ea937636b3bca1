// The planner's choices. That they give right results is for
// tests/differential.

#include "cc/planner/planner.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cc/ir/test_util.h"
#include "cc/plan/access.h"
#include "cc/plan/registers.h"
#include "cc/plan/verify.h"
#include "cc/planner/storage/heap_block.h"
#include "cc/report/report.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

using ::testing::HasSubstr;

Target Avx2() { return {.isa = Isa::kAvx2, .vector_bits = 256, .fma = true}; }
Target Avx512() {
  return {.isa = Isa::kAvx512,
          .vector_bits = 512,
          .vector_registers = 32,
          .fma = true,
          .vnni = true};
}

class Planned {
 public:
  Planned(int n, const std::string& text, const Target& target = Avx2())
      : ir_(Sized(n, text)),
        plan_(MakePlan(ir_.f(), InferShapes(ir_.f()), target, {}).value()) {}

  const Plan* operator->() const { return &plan_; }
  const Plan& operator*() const { return plan_; }
  const Step& Last() const { return plan_.steps.back(); }
  // Steps that move a whole matrix.
  int64_t Copies() const {
    return llvm::count_if(plan_.steps, [](const Step& step) {
      return step.IsCopy() && !step.copy_elided;
    });
  }
  std::string Text() const {
    std::string text;
    llvm::raw_string_ostream out(text);
    PrintPlan(plan_, out);
    return text;
  }

 private:
  TestModule ir_;
  Plan plan_;
};

std::string Product(const std::string& parameters,
                    const std::string& between = "") {
  return "define void @f(" + parameters + R"() {
    %x = load M, ptr %a
    %y = load M, ptr %b
    )" + between +
         R"(
    %p = call M @llvm.matrix.multiply(M %x, M %y, N, N, N)
    %r = fneg M %p
    store M %r, ptr %c
    ret void
  })";
}

constexpr const char* kApart = "ptr noalias %a, ptr noalias %b, ptr noalias %c";

TEST(Access, UnflattensOnlyWithinColumns) {
  const Shape source{4, 3};
  EXPECT_TRUE(Unflatten(Access::Whole(source).Transposed(), source));
  EXPECT_TRUE(Unflatten(Access::Of({4, 3}, 3, -1, 4), source));
  EXPECT_FALSE(Unflatten(Access::Whole({6, 2}), source));
}

TEST(Access, SplitsMasksIntoRectangles) {
  const auto patches = [](const std::vector<int>& mask, Shape likely) {
    return SplitMask(mask, 12, likely).value_or(Rearrangement{}).patches.size();
  };
  EXPECT_EQ(patches({1, 2, 5, 6, 9, 10}, {6, 1}), 1);   // a slice
  EXPECT_EQ(patches({0, 0, 0, 1, 1, 1}, {3, 2}), 1);    // a broadcast
  EXPECT_EQ(patches({0, 1, 12, 2, 3, 13}, {3, 2}), 2);  // a row appended
}

TEST(Planner, FusesLoadsEpilogueAndStoreIntoTheProduct) {
  const Planned plan(32, Product(kApart));
  ASSERT_EQ(plan->steps.size(), 1);
  EXPECT_TRUE(plan->slots.empty());
  EXPECT_THAT(plan.Text(),
              HasSubstr("*c[32x32] = fneg(*a[32x32] @ *b[32x32])"));
}

TEST(Planner, BlocksFitTheRegisterFile) {
  for (const Target& target : {Avx2(), Avx512()}) {
    for (int n = 9; n <= 70; ++n) {
      const Planned plan(n, Product(kApart), target);
      const Blocking& blocking = plan.Last().blocking;
      EXPECT_LT(RegisterCount(blocking.block, blocking),
                target.vector_registers)
          << n;
    }
  }
}

TEST(Planner, PutsASmallMatrixInOneRegister) {
  const Planned plan(4, Product(kApart), Avx512());
  EXPECT_EQ(plan.Last().blocking.columns_per_register, 4);
  EXPECT_FALSE(plan.Last().looped);
}

TEST(Planner, KeepsASmallMatrixInHalvesWhereRegistersAreSplit) {
  Target target = Avx2();
  target.core.double_pumped = target.core.splits_instructions = true;
  EXPECT_EQ(Planned(4, Product(kApart), target).Last().blocking.lanes, 4);
  EXPECT_EQ(Planned(48, Product(kApart), target).Last().blocking.lanes, 8);
}

TEST(Planner, PutsNoSecondColumnInTheUpperHalfOnAvx) {
  const Planned plan(4, Product(kApart),
                     {.isa = Isa::kAvx, .vector_bits = 256});
  EXPECT_EQ(plan.Last().blocking.columns_per_register, 1);
}

TEST(Planner, ChecksAPossibleOverlapAtRunTime) {
  const Planned plan(32, Product("ptr %a, ptr noalias %b, ptr %c"));
  EXPECT_EQ(plan.Last().overlap, Overlap::kChecked);
  EXPECT_THAT(
      plan.Text(),
      HasSubstr("the result may overlap `a`, so it is checked at run time"));
  EXPECT_THAT(plan.Text(), HasSubstr("no FMA without the flag contract"));
}

TEST(Planner, UpdatesInPlaceWhereABlockReadsOnlyWhatItWrites) {
  const auto overlap = [](const std::string& operands) {
    return Planned(4, R"(define void @f(ptr noalias %a, ptr noalias %b) {
      %small = load M, ptr %a
      %long = load <400 x float>, ptr %b
      %p = call <400 x float> @llvm.matrix.multiply()" +
                          operands + R"()
      store <400 x float> %p, ptr %b
      ret void
    })")
        .Last()
        .overlap;
  };
  EXPECT_EQ(overlap("M %small, <400 x float> %long, N, N, i32 100"),
            Overlap::kImpossible);
  EXPECT_EQ(overlap("<400 x float> %long, M %small, i32 100, N, N"),
            Overlap::kImpossible);
  EXPECT_EQ(
      overlap(
          "<400 x float> %long, <400 x float> %long, i32 20, i32 20, i32 20"),
      Overlap::kAssumed);
}

TEST(Planner, CopiesOnlyTheOperandThatIsOverwritten) {
  const Planned plan(32, Product(kApart, "store float 0.0, ptr %a"));
  EXPECT_EQ(plan.Copies(), 1);
  EXPECT_THAT(plan.Text(), HasSubstr("%x[32x32] @ *b[32x32]"));
}

TEST(Planner, MovesLargeSlotsToTheHeap) {
  const Planned plan(512, Product(kApart, "store float 0.0, ptr %a"));
  EXPECT_EQ(plan->heap_bytes, 512 * 512 * 4);
}

TEST(Planner, RefusesAMatrixPastTheLimit) {
  TestModule ir(R"(define void @f(ptr %a) {
    store <16777217 x i8> zeroinitializer, ptr %a
    ret void
  })");
  EXPECT_THAT(
      MakePlan(ir.f(), InferShapes(ir.f()), Avx2(), {}).status().message(),
      HasSubstr("the limit is 16777216"));
}

TEST(Planner, RefusesABitPackedAccessThatWouldCrashTheBackEnd) {
  TestModule ir(R"(define void @f(ptr %a) {
    store <32769 x i7> zeroinitializer, ptr %a
    ret void
  })");
  EXPECT_THAT(
      MakePlan(ir.f(), InferShapes(ir.f()), Avx2(), {}).status().message(),
      HasSubstr("the limit is 32768"));
}

std::string Web(const std::string& kept) {
  return R"(define void @f(ptr %out) {
  entry:
    br label %loop
  loop:
    %i = phi i64 [0, %entry], [%j, %loop]
    %old = phi M [poison, %entry], [%new, %loop]
    %new = insertelement M %old, float 1.0, i64 %i
    %j = add i64 %i, 1
    %more = icmp ult i64 %j, 9
    br i1 %more, label %loop, label %exit
  exit:
    store M )" +
         kept + R"(, ptr %out
    ret void
  })";
}

TEST(Planner, UpdatesAWebInOneSlot) {
  const Planned plan(32, Web("%new"));
  EXPECT_EQ(plan->slots.size(), 1);
  EXPECT_EQ(plan.Copies(), 1);  // to %out
}

TEST(Planner, CopiesAWebWhileItsOldValueIsLive) {
  EXPECT_EQ(Planned(32, Web("%old"))->slots.size(), 2);
}

TEST(Planner, ReusesSlots) {
  std::string text = "define void @f(ptr %a) {\n%v0 = load M, ptr %a\n";
  for (int i = 0; i < 20; ++i) {
    text += absl::StrReplaceAll(
        "%vj = call M @llvm.matrix.multiply(M %vi, M %vi, N, N, N)\n",
        {{"vi", "v" + std::to_string(i)}, {"vj", "v" + std::to_string(i + 1)}});
  }
  EXPECT_EQ(
      Planned(32, text + "store M %v20, ptr %a\nret void\n}")->slots.size(), 2);
}

TEST(Planner, ReadsAStoredResultWhereItWasStored) {
  const Planned plan(
      32, R"(define void @f(ptr noalias %a, ptr noalias %b, ptr noalias %c) {
    %x = load M, ptr %a
    %p = call M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    store M %p, ptr %b
    %r = fneg M %p
    store M %r, ptr %c
    ret void
  })");
  EXPECT_EQ(plan->steps.size(), 2);
  EXPECT_TRUE(plan->slots.empty());
}

TEST(Planner, ComputesOnlyPartOfASymmetricProduct) {
  const Planned plan(64, R"(define void @f(ptr noalias %a, ptr noalias %c) {
    %x = load M, ptr %a
    %t = call M @llvm.matrix.transpose(M %x, N, N)
    %p = call M @llvm.matrix.multiply(M %t, M %x, N, N, N)
    store M %p, ptr %c
    ret void
  })");
  int64_t computed = 0;
  for (const Step& step : plan->steps)
    computed += step.product ? step.shape().size() : 0;
  EXPECT_GT(computed, 64 * 64 / 2);
  EXPECT_LE(computed, 64 * 64 * 3 / 4);
}

std::string Thin(const std::string& flags) {
  return R"(define void @f(ptr noalias %a, ptr noalias %b, ptr noalias %c) {
    %x = load <4096 x float>, ptr %a
    %y = load <128 x float>, ptr %b
    %t = call <4096 x float> @llvm.matrix.transpose(<4096 x float> %x, N, N)
    %p = call )" +
         flags +
         R"( <128 x float> @llvm.matrix.multiply(<4096 x float> %t, <128 x float> %y, N, N, i32 2)
    store <128 x float> %p, ptr %c
    ret void
  })";
}

TEST(Planner, SumsAlongKOnlyWhereTheOrderIsFree) {
  EXPECT_THAT(Planned(64, Thin("reassoc")).Text(),
              HasSubstr("as dot products"));
  EXPECT_THAT(Planned(64, Thin("contract")).Text(),
              testing::Not(HasSubstr("as dot products")));
}

TEST(Planner, StartsFromZeroOnlyWhereItsSignCanBeSeen) {
  const Planned plan(4, R"(define void @f(ptr %a) {
    %x = load M, ptr %a
    %p = call M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    %q = call M @llvm.matrix.multiply(M %p, M %x, N, N, N)
    store M %q, ptr %a
    ret void
  })");
  std::vector<bool> starts;
  for (const Step& step : plan->steps) {
    if (step.product) starts.push_back(step.product->meaning.starts_from_zero);
  }
  EXPECT_THAT(starts, testing::ElementsAre(false, true));
}

TEST(Planner, GivesWidenedBytesTheDotProductOfTheCpu) {
  const std::string text = R"(define void @f(ptr noalias %a, ptr noalias %c) {
    %x = load <256 x i8>, ptr %a
    %w = sext <256 x i8> %x to <256 x i32>
    %p = call <256 x i32> @llvm.matrix.multiply(<256 x i32> %w, <256 x i32> %w, N, N, N)
    store <256 x i32> %p, ptr %c
    ret void
  })";
  EXPECT_THAT(Planned(16, text).Text(), HasSubstr("pmaddwd kernel"));
  EXPECT_THAT(Planned(16, text, Avx512()).Text(), HasSubstr("vpdpbusd kernel"));
}

// A product with an n x n operand that is zero but for its diagonal, as `%y`.
std::string TimesDiagonal(int n, const std::string& flags) {
  std::string text = "define void @f(ptr %a, ptr %c, float %s) {\n";
  std::string last = "zeroinitializer";
  for (int i = 0; i < n; ++i) {
    absl::StrAppend(&text, "%d", i, " = insertelement M ", last,
                    ", float %s, i64 ", i * (n + 1), "\n");
    last = absl::StrCat("%d", i);
  }
  return absl::StrCat(text, "%x = load M, ptr %a\n%p = call ", flags,
                      " M @llvm.matrix.multiply(M %x, M ", last,
                      ", N, N, N)\nstore M %p, ptr %c\nret void\n}");
}

TEST(Sparse, SkipsZerosAndNeverBuildsTheOperand) {
  const Planned plan(16, TimesDiagonal(16, ""));
  EXPECT_EQ(plan->steps.size(), 1);
  EXPECT_THAT(plan.Text(),
              HasSubstr("16 nonzeros of the right operand if all is finite"));
}

TEST(Sparse, TestsNothingUnderNnan) {
  const Planned plan(16, TimesDiagonal(16, "nnan"));
  ASSERT_NE(plan.Last().sparse(), nullptr);
  EXPECT_FALSE(plan.Last().sparse()->needs_finite);
}

TEST(Sparse, LeavesAProductThatWouldUnrollTooFar) {
  EXPECT_EQ(Planned(65, TimesDiagonal(65, "")).Last().sparse(), nullptr);
}

TEST(Sparse, TestsTheMatrixInPlaceOfManyScaleFactors) {
  TestModule ir(Sized(1, "define void @f() { ret void }"));
  Preconditions all;
  for (int factor = 0; factor < 20; ++factor) {
    Preconditions one;
    one.scalars.insert(llvm::ConstantFP::get(
        llvm::Type::getFloatTy(ir.f().getContext()), factor));
    all.Add(one);
  }
  EXPECT_TRUE(all.whole_matrix);
  EXPECT_TRUE(all.scalars.empty());
}

TEST(Verifier, NamesTheRuleThatAPlanBreaks) {
  const Planned valid(
      32, Product("ptr %a, ptr %b, ptr %c", "store float 0.0, ptr %a"));
  const auto after = [&](auto damage) {
    Plan plan = *valid;
    damage(plan, plan.steps.back());
    return std::string(VerifyPlan(plan).message());
  };
  EXPECT_EQ(after([](Plan&, Step&) {}), "");
  EXPECT_THAT(after([](Plan&, Step& step) { step.result_access.offset = 1; }),
              HasSubstr("stays within its matrix"));
  EXPECT_THAT(
      after([](Plan& plan, Step&) { std::ranges::reverse(plan.steps); }),
      HasSubstr("step 0 breaks the rule that a matrix is written before"));
  EXPECT_THAT(after([](Plan& plan, Step&) { plan.slots[0].bytes /= 2; }),
              HasSubstr("a slot has room"));
  EXPECT_THAT(
      after([](Plan&, Step& step) { step.product->kernel.partial_sums = 2; }),
      HasSubstr("keeps its order"));
  EXPECT_THAT(after([](Plan&, Step& step) { step.blocking.block = {32, 32}; }),
              HasSubstr("fit the registers"));
  EXPECT_THAT(
      after([](Plan&, Step& step) { step.overlap = Overlap::kChecked; }),
      HasSubstr("has a scratch result"));
}

TEST(Pieces, ComputesOnlyTheElementThatIsRead) {
  const Planned plan(40, R"(define float @f(ptr %a) {
    %x = load M, ptr %a
    %p = call M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    %e = extractelement M %p, i64 83
    ret float %e
  })");
  EXPECT_EQ(plan->steps.front().shape(), (Shape{1, 1}));
}

}  // namespace
}  // namespace matlower
