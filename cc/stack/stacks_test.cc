// Which loops are taken. That they give right results is for tests/lit and
// tests/differential.

#include "cc/stack/stacks.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "cc/ir/test_util.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kLoop = R"(
  declare void @g()
  define void @f(ptr %a, ptr %out, i64 %n) nounwind {
  entry:
    br label %loop
  loop:
    %i = phi i64 [0, %entry], [%next, %rest]
    %from = getelementptr [4 x float], ptr %a, i64 %i
    %x = load <4 x float>, ptr %from, align 4
    %p = call <4 x float> @llvm.matrix.multiply(<4 x float> %x, <4 x float> %x, i32 2, i32 2, i32 2)
    %e = extractelement <4 x float> %p, i64 3
    %is_zero = fcmp oeq float %e, 0.0
    br label %rest
  rest:
    %root = call float @llvm.sqrt(float %e)
    %q = fdiv float %e, %root
    %r = insertelement <4 x float> %p, float %q, i64 0
    %to = getelementptr [4 x float], ptr %out, i64 %i
    store <4 x float> %r, ptr %to, align 4
    %next = add i64 %i, 1
    %more = icmp ult i64 %next, %n
    br i1 %more, label %loop, label %exit
  exit:
    ret void
  })";

bool Vectorizes(const Edits& edits) {
  const Target target{.isa = Isa::kAvx2, .vector_bits = 256, .fma = true};
  TestModule ir(absl::StrReplaceAll(kLoop, edits));
  const std::string before = ir.Text();
  const bool changed = VectorizeStacks(ir.f(), target, false);
  EXPECT_EQ(ir.Faults(), "");
  EXPECT_EQ(changed, ir.Text() != before);
  EXPECT_FALSE(VectorizeStacks(ir.f(), target, false));
  return changed;
}

TEST(Stacks, TakesALoopOfIndependentItemsOnce) { EXPECT_TRUE(Vectorizes({})); }

TEST(Stacks, LeavesWhatCannotRunSideBySide) {
  for (const auto& edit : Edits{
           {"load <4", "load volatile <4"},
           {"store <4", "store volatile <4"},
           {"%next = add",
            "call <4 x float> @llvm.matrix.column.major.load(ptr %from, i64 2, "
            "i1 true, i32 2, i32 2)\n%next = add"},
           {"%next = add", "call void @g()\n%next = add"},
           {"nounwind", "optsize"},
       }) {
    EXPECT_FALSE(Vectorizes({edit})) << edit.second;
  }
}

TEST(Stacks, StartsItemsPastAnEarlyExitOnlyIfTheyAreSureToExist) {
  const Edits::value_type exit{"br label %rest",
                               "br i1 %is_zero, label %exit, label %rest"};
  const Edits::value_type promise{"nounwind", "\"matlower-whole-stacks\""};
  EXPECT_FALSE(Vectorizes({exit}));
  EXPECT_TRUE(Vectorizes({exit, promise}));
}

TEST(Stacks, LeavesAProductThatFillsItsOwnRegisters) {
  EXPECT_FALSE(Vectorizes({{"4 x float", "64 x float"}, {"i32 2", "i32 8"}}));
}

}  // namespace
}  // namespace matlower
