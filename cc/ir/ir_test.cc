#include <string>

#include "cc/ir/erase.h"
#include "cc/ir/lane_index.h"
#include "cc/ir/layout.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/ScopedPrinter.h"

namespace matlower {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

llvm::Instruction* Named(TestModule& test, llvm::StringRef name) {
  return llvm::cast<llvm::Instruction>(test[name]);
}

constexpr char kCycle[] = R"(
define void @f(i1 %again) {
entry:
  br label %loop
loop:
  %old = phi <4 x i32> [ zeroinitializer, %entry ], [ %new, %loop ]
  %new = add <4 x i32> %old, %old
  %reader = extractelement <4 x i32> %new, i32 0
  br i1 %again, label %loop, label %done
done:
  ret void
})";

TEST(EraseLowered, ErasesCyclesAndRepeats) {
  TestModule test(kCycle);
  EXPECT_TRUE(EraseLowered({Named(test, "old"), Named(test, "new"),
                            Named(test, "reader"), Named(test, "old")})
                  .ok());
  EXPECT_EQ(test.f().getInstructionCount(), 3U);
  EXPECT_EQ(test.Faults(), "");
}

TEST(EraseLowered, ALiveUserIsAnErrorThatErasesNothing) {
  TestModule test(kCycle);
  const std::string before = test.Text();
  const absl::Status status =
      EraseLowered({Named(test, "old"), Named(test, "new")});
  EXPECT_TRUE(absl::IsInternal(status));
  EXPECT_THAT(std::string(status.message()),
              AllOf(HasSubstr("'%new = add"), HasSubstr("'%reader = ")));
  EXPECT_EQ(test.Text(), before);
}

// Whether %i, which `body` defines, needs a clamp to address 64 lanes.
bool IsClamped(const std::string& body) {
  TestModule test("define void @f(i64 %any, i64 noundef %n) {\n" + body +
                  "\nret void\n}");
  llvm::IRBuilder<> builder(test.f().back().getTerminator());
  const llvm::Value* lane = InBoundsLane(builder, test["i"], 64);
  EXPECT_TRUE(lane->getType()->isIntegerTy(64));
  EXPECT_EQ(test.Faults(), "");
  return llvm::isa<llvm::MinMaxIntrinsic>(lane);
}

TEST(InBoundsLane, TrustsAnAssumptionThatIsTightEnough) {
  const auto assuming = [](const std::string& limit) {
    return "%i = add nuw i64 %any, 1\n%c = icmp ult i64 %i, " + limit +
           "\ncall void @llvm.assume(i1 %c)";
  };
  EXPECT_FALSE(IsClamped(assuming("64")));
  EXPECT_TRUE(IsClamped(assuming("65")));
}

TEST(InBoundsLane, ASmallIndexMayStillBePoison) {
  EXPECT_FALSE(IsClamped("%i = and i64 %n, 63"));
  EXPECT_TRUE(IsClamped("%i = and i64 %any, 63"));
}

TEST(InBoundsLane, FollowsArithmeticThatKeepsItsPromises) {
  const auto index = [](const std::string& row_mask) {
    return "%col = and i64 %n, 3\n%row = and i64 %n, " + row_mask +
           "\n%base = shl nuw nsw i64 %col, 3\n%i = or disjoint i64 %base, "
           "%row";
  };
  EXPECT_FALSE(IsClamped(index("7")));
  EXPECT_TRUE(IsClamped(index("15")));
}

TEST(FlipLayout, MakesAColumnMajorProductOfARowMajorOne) {
  TestModule test(R"(
define <2 x i8> @f() {
  %t = call <6 x i8> @llvm.matrix.transpose(<6 x i8> <i8 1, i8 4, i8 2, i8 5, i8 3, i8 6>, i32 3, i32 2)
  %p = call <2 x i8> @llvm.matrix.multiply(<6 x i8> noundef %t, <3 x i8> <i8 1, i8 0, i8 10>, i32 2, i32 3, i32 1)
  ret <2 x i8> %p
})");
  const std::string before = llvm::to_string(test.f());
  FlipLayout(test.f());
  EXPECT_EQ(test.Faults(), "");
  EXPECT_THAT(test.Run(), testing::ElementsAre("<2 x i8> <i8 31, i8 64>"));
  FlipLayout(test.f());
  EXPECT_EQ(llvm::to_string(test.f()), before);
}

}  // namespace
}  // namespace matlower
