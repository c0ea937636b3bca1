#include "cc/shape/shape_map.h"

#include <optional>
#include <string>

#include "absl/strings/substitute.h"
#include "cc/ir/test_util.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

TEST(InferShapes, GoesBackwardsForwardsAndBackwardsAgain) {
  TestModule test(R"(
define void @f(ptr %p, ptr %q) {
  %A = load <6 x float>, ptr %p
  %B = load <6 x float>, ptr %q
  %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %A, i32 2, i32 3)
  %m = fmul <6 x float> %A, %B
  ret void
})");
  const ShapeMap shapes = InferShapes(test.f());
  const auto expect = [&](const char* name, Direction direction,
                          const char* source, int round) {
    SCOPED_TRACE(name);
    const ShapeFact* fact = shapes.FactOf(test[name]);
    ASSERT_NE(fact, nullptr);
    EXPECT_EQ(fact->shape, (Shape{2, 3}));
    EXPECT_EQ(fact->direction, direction);
    EXPECT_EQ(fact->source, test[source]);
    EXPECT_EQ(fact->round, round);
  };
  expect("A", Direction::kBackward, "t", 2);
  expect("m", Direction::kForward, "A", 3);
  expect("B", Direction::kBackward, "m", 4);
  EXPECT_EQ(shapes.Of(test["t"]), (Shape{3, 2}));
  EXPECT_TRUE(shapes.reshapes().empty());
}

TEST(InferShapes, PassesThroughLaneWiseWorkAndPhisOnly) {
  TestModule test(R"(
define void @f(<6 x float> %a, <6 x float> %addend, i1 %again) {
entry:
  %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 3, i32 2)
  br label %loop
loop:
  %phi = phi <6 x float> [ %t, %entry ], [ %frozen, %loop ]
  %neg = fneg <6 x float> %phi
  %fma = call <6 x float> @llvm.fmuladd(<6 x float> %neg, <6 x float> %neg, <6 x float> %addend)
  %root = call <6 x float> @llvm.sqrt(<6 x float> %fma)
  %least = call <6 x float> @llvm.minnum(<6 x float> %root, <6 x float> %root)
  %int = fptosi <6 x float> %least to <6 x i16>
  %abs = call <6 x i16> @llvm.abs(<6 x i16> %int, i1 false)
  %test = icmp eq <6 x i16> %abs, zeroinitializer
  %chosen = select <6 x i1> %test, <6 x float> zeroinitializer, <6 x float> splat (float 1.0)
  %frozen = freeze <6 x float> %chosen
  %halved = bitcast <6 x float> %frozen to <3 x double>
  %shuffled = shufflevector <6 x float> %frozen, <6 x float> poison, <6 x i32> zeroinitializer
  br i1 %again, label %loop, label %done
done:
  ret void
})");
  const ShapeMap shapes = InferShapes(test.f());
  for (const char* name : {"phi", "neg", "fma", "addend", "root", "least",
                           "int", "abs", "test", "chosen", "frozen"}) {
    EXPECT_EQ(shapes.Of(test[name]), (Shape{2, 3})) << name;
  }
  for (const char* name : {"halved", "shuffled", "again"}) {
    EXPECT_EQ(shapes.Of(test[name]), std::nullopt) << name;
  }
}

TEST(InferShapes, AConflictIsAReshape) {
  TestModule test(R"(
define void @f(<6 x i32> %a) {
  %t = call <6 x i32> @llvm.matrix.transpose(<6 x i32> %a, i32 2, i32 3)
  %u = call <6 x i32> @llvm.matrix.transpose(<6 x i32> %t, i32 2, i32 3)
  ret void
})");
  const ShapeMap shapes = InferShapes(test.f());
  EXPECT_EQ(shapes.Of(test["t"]), (Shape{3, 2}));
  ASSERT_EQ(shapes.reshapes().size(), 1U);
  EXPECT_EQ(shapes.reshapes()[0].use->getUser(), test["u"]);
  EXPECT_EQ(shapes.reshapes()[0].read_as, (Shape{2, 3}));
}

// Each link takes two more rounds, which must not each scan the function.
TEST(InferShapes, FollowsALongZigzag) {
  constexpr int kLinks = 20000;
  std::string text = "define void @f(ptr %p) {\n%v0 = load <6 x i8>, ptr %p\n";
  text += "call <6 x i8> @llvm.matrix.transpose(<6 x i8> %v0, i32 2, i32 3)\n";
  for (int i = 1; i <= kLinks; ++i) {
    absl::SubstituteAndAppend(
        &text, "%v$0 = load <6 x i8>, ptr %p\nadd <6 x i8> %v$0, %v$1\n", i,
        i - 1);
  }
  TestModule test(text + "ret void\n}");
  const ShapeMap shapes = InferShapes(test.f());
  EXPECT_EQ(shapes.facts().back().value, test["v" + std::to_string(kLinks)]);
  EXPECT_EQ(shapes.facts().back().round, 2 + (2 * kLinks));
}

}  // namespace
}  // namespace matlower
