#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cc/ir/test_util.h"
#include "cc/memory/clobbers.h"
#include "cc/memory/memory_op.h"
#include "cc/memory/overlap_check.h"
#include "gtest/gtest.h"
#include "llvm/Analysis/TargetFolder.h"

namespace matlower {
namespace {

TEST(MemoryOp, DecodesPlainAndMatrixAccesses) {
  TestModule ir(R"(define void @f(ptr %p, i64 %n) {
    %plain = load <6 x x86_fp80>, ptr %p, align 2
    %bits = load volatile <12 x i1>, ptr %p
    %gaps = call <6 x x86_fp80> @llvm.matrix.column.major.load(ptr %p, i64 5, i1 0, i32 2, i32 3)
    %unknown = call <6 x float> @llvm.matrix.column.major.load(ptr %p, i64 %n, i1 0, i32 2, i32 3)
    ret void
  })");
  const auto span = [&](const char* name) {
    const std::optional<MemoryLayout> layout =
        MemoryOp::Of(*ir[name]).value_or(MemoryOp()).Layout();
    return layout ? layout->SpanBytes() : -1;
  };
  EXPECT_EQ(span("plain"), 6 * 10);
  EXPECT_EQ(span("bits"), 2);
  EXPECT_EQ(span("gaps"), (5 + 5 + 2) * 16);
  EXPECT_EQ(span("unknown"), -1);
  EXPECT_FALSE(MemoryOp::Of(*ir["p"]));
}

// Whether %x is still in memory at %use, with `in_loop` after that in its loop.
bool IsUnchanged(const std::string& in_loop, int64_t budget, bool indexed) {
  TestModule ir(absl::StrCat(R"(
    declare i32 @setjmp(ptr) returns_twice memory(none)
    define void @f(ptr noalias %p, ptr noalias %q, i1 %c) {
    entry:
      store i32 0, ptr %p
      %x = load i32, ptr %p
      br label %loop
    loop:
      %use = add i32 %x, 1
      )",
                             in_loop, R"(
      br i1 %c, label %loop, label %exit
    exit:
      store i32 0, ptr %p
      ret void
    })"));
  const auto& load = *llvm::cast<llvm::LoadInst>(ir["x"]);
  const WriterIndex index(ir.f());
  return NoneBetween(load, *llvm::cast<llvm::Instruction>(ir["use"]),
                     BackwardWalk(budget, indexed ? &index : nullptr),
                     [&](const llvm::Instruction& inst) {
                       return MayClobber(inst, llvm::MemoryLocation::get(&load),
                                         nullptr);
                     });
}

TEST(BackwardWalk, SeesWritesFromAnEarlierTrip) {
  for (const bool indexed : {false, true}) {
    EXPECT_TRUE(IsUnchanged("store i32 1, ptr %q", 99, indexed));
    EXPECT_FALSE(IsUnchanged("store i32 1, ptr %p", 99, indexed));
    EXPECT_FALSE(IsUnchanged("call i32 @setjmp(ptr %q)", 99, indexed));
  }
}

TEST(BackwardWalk, SpendsItsBudgetOnWritersOnlyWithAnIndex) {
  std::string sums;
  for (int i = 0; i < 20; ++i) sums += "add i32 %x, 2\n";
  EXPECT_FALSE(IsUnchanged(sums, 10, /*indexed=*/false));
  EXPECT_TRUE(IsUnchanged(sums, 10, /*indexed=*/true));
}

// The addresses are constants, so the check folds to its answer.
class OverlapCheckTest : public testing::Test {
 protected:
  llvm::Value* At(int64_t address) {
    return builder_.CreateIntToPtr(builder_.getInt64(address),
                                   builder_.getPtrTy());
  }
  // Four columns of eight bytes.
  AddressRange Matrix(int64_t address, int64_t stride) {
    return OverlapCheck(builder_).RangeOf(At(address),
                                          {.shape = {8, 4}, .element_bytes = 1},
                                          builder_.getInt64(stride));
  }
  bool Overlap(const AddressRange& a, const AddressRange& b,
               bool may_coincide = false) {
    OverlapCheck check(builder_);
    check.Compare(a, b, may_coincide);
    return llvm::cast<llvm::ConstantInt>(check.any())->isOne();
  }

  llvm::LLVMContext context_;
  llvm::DataLayout layout_;
  llvm::IRBuilder<llvm::TargetFolder> builder_{context_,
                                               llvm::TargetFolder(layout_)};
};

TEST_F(OverlapCheckTest, IsExactAtTheEnds) {
  EXPECT_FALSE(Overlap(Matrix(100, 10), Matrix(138, 8)));
  EXPECT_TRUE(Overlap(Matrix(100, 10), Matrix(137, 8)));
  EXPECT_FALSE(Overlap(Matrix(100, 8), Matrix(68, 8)));
  EXPECT_TRUE(Overlap(Matrix(100, 8), Matrix(69, 8)));
}

TEST_F(OverlapCheckTest, PassesTheSamePlaceOnlyIfAsked) {
  EXPECT_TRUE(Overlap(Matrix(100, 8), Matrix(100, 8)));
  EXPECT_FALSE(Overlap(Matrix(100, 8), Matrix(100, 8), /*may_coincide=*/true));
  EXPECT_TRUE(Overlap(Matrix(100, 8), Matrix(101, 8), /*may_coincide=*/true));
}

TEST_F(OverlapCheckTest, FailsAnyStrideThatWalksDown) {
  EXPECT_TRUE(Overlap(Matrix(100, -8), Matrix(60, 8)));
  // The columns overlap each other, so the last still ends above the first.
  EXPECT_TRUE(Overlap(Matrix(100, -1), Matrix(68, 8)));
}

}  // namespace
}  // namespace matlower
