#include "cc/pipeline/pipeline.h"

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/ir/test_util.h"
#include "cc/jit/test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

using ::testing::HasSubstr;

constexpr int kRows = 9;
constexpr int kDepth = 11;
constexpr int kCols = 13;

// C = A B^T, and then one element of C is cleared.
constexpr const char* kProduct = R"(
  define void @f(ptr %pa, ptr %pb, ptr %pc, i64 %lane) {
    %a = load <99 x i32>, ptr %pa, align 4
    %b = load <143 x i32>, ptr %pb, align 4
    %t = call <143 x i32> @llvm.matrix.transpose(<143 x i32> %b, i32 13, i32 11)
    %c = call <117 x i32> @llvm.matrix.multiply(<99 x i32> %a, <143 x i32> %t, i32 9, i32 11, i32 13)
    store <117 x i32> %c, ptr %pc, align 4
    %old = load <117 x i32>, ptr %pc, align 4
    %new = insertelement <117 x i32> %old, i32 0, i64 %lane
    store <117 x i32> %new, ptr %pc, align 4
    ret void
  })";

std::vector<int> Counting(int size, int first) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

TEST(Pipeline, EachOptionGivesWhatPlainLoopsDo) {
  const std::vector<int> a = Counting(kRows * kDepth, -40);
  const std::vector<int> b = Counting(kCols * kDepth, -7);
  for (const OptionInfo& option : AllOptions()) {
    SCOPED_TRACE(option.name);
    Settings settings;
    ASSERT_TRUE(SetOption(settings.options, option.name).ok());
    const auto at = [&](int row, int col, int rows, int cols) {
      return settings.options.row_major ? row * cols + col : col * rows + row;
    };
    std::vector<int> wanted(size_t{kRows} * kCols);
    for (int m = 0; m < kRows; ++m) {
      for (int n = 0; n < kCols; ++n) {
        for (int k = 0; k < kDepth; ++k) {
          wanted[at(m, n, kRows, kCols)] +=
              a[at(m, k, kRows, kDepth)] * b[at(n, k, kCols, kDepth)];
        }
      }
    }
    wanted[5] = 0;
    std::vector<int> c(wanted.size());
    Call(*LoadText(kProduct, settings).value(), "f", a.data(), b.data(),
         c.data(), int64_t{5});
    EXPECT_EQ(c, wanted);
  }
}

TEST(Pipeline, AFailureLeavesOtherFunctionsToBeLowered) {
  TestModule ir(std::string(R"(
    define <6 x i8> @narrow(ptr %p) {
      %m = call <6 x i8> @llvm.matrix.column.major.load(ptr %p, i64 2, i1 false, i32 2, i32 3)
      ret <6 x i8> %m
    })") + kProduct);
  MachineTti tti(nullptr);
  const Outcome outcome = Lower(ir.module(), {{.row_major = true}, tti});
  EXPECT_EQ(outcome.failures.size(), 1);
  EXPECT_THAT(outcome.status().message(),
              HasSubstr("in function 'narrow': the stride is 2"));
  EXPECT_FALSE(HasMatrixIntrinsic(ir.f()));
  EXPECT_EQ(ir.Faults(), "");
}

TEST(Pipeline, PlanningAndLeftoversLeaveAWideCopyAlone) {
  TestModule ir(R"(define void @f(ptr %from, ptr %to) {
    %m = load <100 x i32>, ptr %from
    store <100 x i32> %m, ptr %to
    ret void
  })");
  const std::string before = ir.Text();
  MachineTti tti(nullptr);
  int plans = 0;
  ForEachPlan(ir.module(), {{}, tti}, [&](const Plan&) { ++plans; });
  EXPECT_EQ(plans, 1);
  EXPECT_FALSE(LowerLeftovers(ir.module(), {{}, tti}).changed);
  EXPECT_EQ(ir.Text(), before);
  EXPECT_TRUE(Lower(ir.module(), {{}, tti}).changed);
}

}  // namespace
}  // namespace matlower
