// Which work is hoisted. That it gives right results is for tests/lit and
// tests/differential.

#include "cc/hoist/hoist.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "cc/ir/test_util.h"
#include "gtest/gtest.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kLoop = R"(
  declare void @g()
  define void @f(ptr %w, ptr %xs, ptr %out, i64 %n) nounwind {
  entry:
    br label %loop
  loop:
    %i = phi i64 [0, %entry], [%next, %loop]
    %to = getelementptr M, ptr %out, i64 %i
    %a = load M, ptr %w, align 4
    %shared = call M @llvm.matrix.multiply(M %a, M %a, N, N, N)
    %from = getelementptr M, ptr %xs, i64 %i
    %x = load M, ptr %from, align 4
    %p = call M @llvm.matrix.multiply(M %shared, M %x, N, N, N)
    store M %p, ptr %to, align 4
    %next = add i64 %i, 1
    %more = icmp ult i64 %next, %n
    br i1 %more, label %loop, label %exit
  exit:
    ret void
  })";

// The name of the block that the shared matrix is then loaded in.
std::string BlockOfLoad(const Edits& edits, int size = 4) {
  const Target target{.isa = Isa::kAvx2, .vector_bits = 256};
  TestModule ir(Sized(size, absl::StrReplaceAll(kLoop, edits)));
  const std::string before = ir.Text();
  const bool changed = HoistSharedWork(ir.f(), target);
  EXPECT_EQ(ir.Faults(), "");
  EXPECT_EQ(changed, ir.Text() != before);
  EXPECT_FALSE(HoistSharedWork(ir.f(), target));
  return llvm::cast<llvm::Instruction>(ir["a"])->getParent()->getName().str();
}

TEST(Hoist, TestsForOverlapOnlyWhereThereMayBeOne) {
  EXPECT_EQ(BlockOfLoad({}), "hoist.shared");
  EXPECT_EQ(BlockOfLoad({{"ptr %w, ptr", "ptr noalias %w, ptr"}}), "entry");
}

TEST(Hoist, CopiesALargeMatrixOnlyIfThatSavesWork) {
  const Edits::value_type direct{"M %shared, M %x", "M %a, M %x"};
  const Edits::value_type unshared{"M %a, M %a", "M %a, M %varying"};
  const Edits::value_type varying{"%a = ", "%varying = load M, ptr %to\n%a = "};
  EXPECT_EQ(BlockOfLoad({}, 20), "hoist.shared");
  EXPECT_EQ(BlockOfLoad({direct, unshared, varying}, 4), "hoist.shared");
  EXPECT_EQ(BlockOfLoad({direct, unshared, varying}, 20), "loop");
}

TEST(Hoist, LeavesALoadThatNoTestCanClear) {
  for (const auto& edit : Edits{
           {"%a = load", "%a = load volatile"},
           {"%a = ", "store i8 0, ptr %to\n%a = "},
           {"%next = add", "call void @g()\n%next = add"},
           {"%p, ptr %to", "%p, ptr %w"},
           {"store M %p, ptr %to",
            "%any = load ptr, ptr %from\nstore M %p, ptr %any"},
           {"icmp ult i64 %next, %n", "load i1, ptr %from"},
           {"nounwind", "optsize"},
       }) {
    EXPECT_EQ(BlockOfLoad({edit}), "loop") << edit.second;
  }
}

TEST(Hoist, LeavesALoopThatACallMayEnd) {
  EXPECT_EQ(BlockOfLoad({{"@g()", "@g() memory(none)"},
                         {"nounwind", "personality ptr @g"},
                         {"%next, %loop]", "%next, %latch]"},
                         {"%next = add",
                          "invoke void @g() to label %latch unwind label %pad\n"
                          "pad:\nlandingpad i8 cleanup\nbr label %latch\n"
                          "latch:\n%next = add"}}),
            "loop");
}

TEST(Hoist, LeavesWhatWouldCrowdTheStack) {
  EXPECT_EQ(BlockOfLoad({}, 130), "loop");
}

constexpr const char* kSum = R"(
  define void @f(ptr %sum, ptr %other) {
  entry:
    %first = load M, ptr %sum, align 4
    br label %loop
  loop:
    %i = phi i64 [0, %entry], [%next, %loop]
    %old = phi M [%first, %entry], [%new, %loop]
    %new = call M @llvm.matrix.transpose(M %old, N, N)
    store M %new, ptr %sum, align 4
    %next = add i64 %i, 1
    %more = icmp ult i64 %next, 3
    br i1 %more, label %loop, label %exit
  exit:
    ret void
  })";

bool ReloadsSum(const Edits& edits, int size = 9) {
  TestModule ir(Sized(size, absl::StrReplaceAll(kSum, edits)));
  const std::vector<std::string> expected = ir.Run();
  HoistSharedWork(ir.f(), {.isa = Isa::kAvx2, .vector_bits = 256});
  EXPECT_EQ(ir.Faults(), "");
  EXPECT_EQ(ir.Run(), expected);
  return llvm::isa<llvm::LoadInst>(ir["old"]);
}

TEST(Hoist, DropsTheCarriedCopyOfALargeMatrixThatMemoryHolds) {
  EXPECT_TRUE(ReloadsSum({}));
  EXPECT_FALSE(ReloadsSum({}, 4));
  for (const auto& edit : Edits{
           {"%next = ", "store i8 1, ptr %other\n%next = "},
           {"br label %loop", "store i8 1, ptr %other\nbr label %loop"},
           {"load M, ptr %sum", "load M, ptr %other"},
           {"store M %new", "store M %old"},
       }) {
    EXPECT_FALSE(ReloadsSum({edit})) << edit.second;
  }
}

TEST(Hoist, KeepsTheCopyThatALongjmpWouldReturnTo) {
  TestModule ir(Sized(
      9,
      absl::StrReplaceAll(
          kSum, {{"define",
                  "declare i32 @setjmp() returns_twice memory(none)\ndefine"},
                 {"br label %loop", "call i32 @setjmp()\nbr label %loop"}})));
  EXPECT_FALSE(HoistSharedWork(ir.f(), {.vector_bits = 256}));
}

}  // namespace
}  // namespace matlower
