// Tile code is lowered, emulated and run. tests/amx runs its machine code.

#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/str_replace.h"
#include "cc/amx/lower_types.h"
#include "cc/ir/test_util.h"
#include "cc/jit/test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kRows = 3;
constexpr int kCols = 5;
constexpr int kDepth = 8;

// Adds A B to C on the even ones of five trips. The sum travels as a vector,
// and A through a phi of tiles.
constexpr const char* kLoop = R"(
  define void @pause() noinline { ret void }
  define void @f(ptr %pa, ptr %pb, ptr %pc, i16 %rows) {
  entry:
    %a0 = call x86_amx @llvm.x86.tileloadd64.internal(i16 ROWS, i16 8, ptr %pa, i64 8)
    %bytes = load <40 x i8>, ptr %pb, align 1
    %c0 = load <15 x i32>, ptr %pc, align 4
    br label %loop
  loop:
    %i = phi i32 [0, %entry], [%next, %loop]
    %a = phi x86_amx [%a0, %entry], [%a, %loop]
    %c = phi <15 x i32> [%c0, %entry], [%kept, %loop]
    %b = call x86_amx @llvm.x86.cast.vector.to.tile(<40 x i8> %bytes)
    %before = call x86_amx @llvm.x86.cast.vector.to.tile(<15 x i32> %c)
    %after = call x86_amx @llvm.x86.tdpbsud.internal(i16 ROWS, i16 20, i16 8,
        x86_amx %before, x86_amx %a, x86_amx %b)
    %sum = call <15 x i32> @llvm.x86.cast.tile.to.vector(x86_amx %after)
    %is_odd = trunc i32 %i to i1
    %kept = select i1 %is_odd, <15 x i32> %c, <15 x i32> %sum
    PAUSE
    %next = add i32 %i, 1
    %more = icmp ult i32 %next, 5
    br i1 %more, label %loop, label %done
  done:
    store <15 x i32> %kept, ptr %pc, align 4
    ret void
  })";

std::string Loop(const char* rows, const char* pause) {
  return absl::StrReplaceAll(kLoop, {{"ROWS", rows}, {"PAUSE", pause}});
}

void ExpectThreeProductsAdded(const std::string& text) {
  std::array<int8_t, size_t{kRows} * kDepth> a{};
  std::array<uint8_t, size_t{kDepth} * kCols> b{};
  std::array<int32_t, size_t{kRows} * kCols> c{};
  int seed = 0;
  for (int8_t& value : a) value = static_cast<int8_t>(seed += 37);
  for (uint8_t& value : b) value = static_cast<uint8_t>(seed += 91);
  for (int32_t& value : c) value = ++seed;
  auto wanted = c;
  for (int m = 0; m < kRows; ++m) {
    for (int n = 0; n < kCols; ++n) {
      for (int k = 0; k < kDepth; ++k) {
        wanted[m * kCols + n] +=
            3 * a[m * kDepth + k] * b[(k / 4 * kCols + n) * 4 + k % 4];
      }
    }
  }
  Settings settings;
  settings.options.amx_emulate = true;
  Call(*LoadText(text, settings).value(), "f", a.data(), b.data(), c.data(),
       int16_t{kRows});
  EXPECT_EQ(c, wanted);
}

TEST(Amx, ALoopIsRightWithAndWithoutAssignedRegisters) {
  for (const char* rows : {"3", "%rows"}) {
    for (const char* pause : {"", "call void @pause()"}) {
      TestModule ir(Loop(rows, pause));
      SCOPED_TRACE(ir.Text());
      ExpectThreeProductsAdded(ir.Text());
      ASSERT_TRUE(LowerTileTypes(ir.f(), TileBackEnd::kUnknown).value());
      EXPECT_FALSE(HasTileValues(ir.f()));
      EXPECT_THAT(ir.Text(), HasSubstr("call void @llvm.x86.ldtilecfg"));
      ExpectThreeProductsAdded(ir.Text());
    }
  }
}

TEST(Amx, TilesThatFitAreLeftToLlvm) {
  TestModule ir(Loop("3", ""));
  ASSERT_TRUE(LowerTileTypes(ir.f(), TileBackEnd::kPresumed).value());
  EXPECT_THAT(ir.Text(), Not(HasSubstr("call x86_amx @llvm.x86.cast")));
  EXPECT_THAT(ir.Text(), Not(HasSubstr("ldtilecfg")));
  ExpectThreeProductsAdded(ir.Text());
}

TEST(Amx, AShapeOnWhichTheHardwareFaultsIsRefused) {
  TestModule ir(Loop("17", ""));
  EXPECT_THAT(LowerTileTypes(ir.f(), TileBackEnd::kPresumed).status().message(),
              HasSubstr("has 17 rows"));
}

}  // namespace
}  // namespace matlower
