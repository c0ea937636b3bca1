#include "cc/canonicalize/canonicalize.h"

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "cc/ir/test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower {
namespace {

using absl::StrCat;
using absl::Substitute;
using ::testing::HasSubstr;
using ::testing::Not;

// M is a wide vector, and E its element.
std::string Expand(const std::string& text,
                   const std::string& element = "i64") {
  return absl::StrReplaceAll(
      text, {{" M", StrCat(" <40 x ", element, ">")}, {" E", " " + element}});
}

// Runs the stage, checks that nothing observable changes and that a second run
// has nothing to do, and returns the text.
std::string Canonicalize(const std::string& text) {
  TestModule test(text);
  const auto run = [&] {
    const bool changed = PassMatricesByPointer(test.module());
    const absl::StatusOr<bool> result = ScalarizeElementAccesses(test.f());
    EXPECT_TRUE(result.ok());
    return changed || result.value_or(true);
  };
  const std::vector<std::string> expected = test.Run();
  run();
  EXPECT_EQ(test.Faults(), "") << test.Text();
  EXPECT_EQ(test.Run(), expected) << test.Text();
  EXPECT_FALSE(run()) << test.Text();
  return test.Text();
}

constexpr char kCopyElement[] = R"(
define void @f(ptr %p, ptr %q) {
  %i = load i8, ptr %q
  %j = urem i8 %i, 37
  %a = load M, ptr %p, align 16
  %x = extractelement M %a, i64 3
  %b = insertelement M %a, E %x, i8 %j
  store M %b, ptr %p, align 16
  ret void
})";

TEST(ElementAccesses, BecomeScalar) {
  const std::string text = Canonicalize(Expand(kCopyElement));
  EXPECT_THAT(text, Not(HasSubstr("<40 x")));
  EXPECT_THAT(text, Not(HasSubstr("align 16")));
}

TEST(ElementAccesses, LanesOfLongDoubleHaveNoPadding) {
  EXPECT_THAT(Canonicalize(Expand(kCopyElement, "x86_fp80")),
              HasSubstr("getelementptr inbounds [10 x i8]"));
}

TEST(ElementAccesses, PackedVolatileAndNarrowVectorsStay) {
  for (const std::string& text :
       {Expand(kCopyElement, "i63"), Expand(kCopyElement, "i8"),
        absl::StrReplaceAll(Expand(kCopyElement),
                            {{"load <", "load volatile <"}})}) {
    TestModule test(text);
    EXPECT_FALSE(ScalarizeElementAccesses(test.f()).value_or(true)) << text;
  }
}

// What LICM makes of a loop over m[i], with `extra` in its body.
std::string PromotedLoop(const std::string& extra) {
  return Expand(Substitute(R"(
declare void @may_throw() memory(none)
define void @f(ptr noalias %p, ptr %q) {
entry:
  %start = load M, ptr %p
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = phi M [ %start, %entry ], [ %new, %loop ]
  %x = extractelement M %old, i64 %i
  %y = mul i64 %x, 3
  %new = insertelement M %old, i64 %y, i64 %i
  $0
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 40
  br i1 %done, label %exit, label %loop
exit:
  store M %new, ptr %p
  ret void
})",
                           extra));
}

TEST(PromotedLoops, GoBackToMemoryWithNoClamp) {
  const std::string text = Canonicalize(PromotedLoop("store i64 %y, ptr %q"));
  EXPECT_THAT(text, Not(HasSubstr("<40 x")));
  EXPECT_THAT(text, Not(HasSubstr("umin")));
}

TEST(PromotedLoops, StayWhereEarlyWritesCouldBeSeen) {
  for (const char* extra :
       {"call void @may_throw()", "%z = load i64, ptr %p\nstore i64 %z, ptr %q",
        "store M %old, ptr %q"}) {
    EXPECT_THAT(Canonicalize(PromotedLoop(extra)), HasSubstr("insertelement"));
  }
}

TEST(PromotedLoops, StayWhereThePointerMovesOn) {
  EXPECT_THAT(Canonicalize(Expand(R"(
define void @f(ptr %base) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %carried = phi M [ zeroinitializer, %entry ], [ %new, %latch ]
  %p = getelementptr M, ptr %base, i64 %i
  %first = icmp eq i64 %i, 0
  br i1 %first, label %fetch, label %latch
fetch:
  %start = load M, ptr %p
  br label %latch
latch:
  %old = phi M [ %start, %fetch ], [ %carried, %loop ]
  %new = insertelement M %old, i64 99, i64 %i
  store M %new, ptr %p
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 3
  br i1 %done, label %exit, label %loop
exit:
  ret void
})")),
              HasSubstr("insertelement"));
}

// The second return from setjmp comes after the store.
TEST(ElementAccesses, DoNotMoveAcrossSetjmp) {
  TestModule test(Expand(R"(
declare void @setjmp() returns_twice
declare void @longjmp(i64) noreturn
define void @f(ptr noalias %p, i64 %i) {
  %old = load M, ptr %p
  call void @setjmp()
  %x = extractelement M %old, i64 %i
  store i64 0, ptr %p
  call void @longjmp(i64 %x)
  unreachable
})"));
  EXPECT_FALSE(ScalarizeElementAccesses(test.f()).value_or(true));
}

// Loads, inserts, reads and stores of mostly the newest version, in a loop.
std::string RandomWeb(std::mt19937& random) {
  std::vector<std::string> versions = {"%start"};
  const auto version = [&] {
    return random() % 6 == 0 ? versions[random() % versions.size()]
                             : versions.back();
  };
  const auto place = [&] { return random() % 5 == 0 ? "%q" : "%p"; };
  int id = 0;
  const auto steps = [&](const std::string& index) {
    std::string text;
    for (auto count = random() % 4; count > 0; --count) {
      const std::string name = StrCat("%v", ++id);
      const std::string lane = random() % 2 == 0 ? index : StrCat(random() % 3);
      const std::string from = version();
      const auto kind = random() % 12;
      if (kind < 5) {
        text += Substitute("$0 = insertelement M $1, i64 $2, i64 $3\n", name,
                           from, 100 + id, lane);
        versions.push_back(name);
      } else if (kind < 8) {
        text += Substitute(R"($0 = extractelement M $1, i64 $2
          call void @mix(ptr %sum, i64 $0)
          )",
                           name, from, lane);
      } else if (kind == 8) {
        text += Substitute("$0 = load M, ptr $1\n", name, place());
        versions.push_back(name);
      } else if (kind == 9) {
        text += Substitute("store M $0, ptr $1\n", from, place());
      } else {
        text += Substitute("store i64 $0, ptr $1\n", 200 + id, place());
      }
    }
    return text;
  };
  const std::string before = steps("0");
  const std::string start = version();
  versions.emplace_back("%old");
  const std::string body = steps("%i");
  const std::string carried = version();
  const std::string after = steps("%next");
  // Each element read goes into a checksum. %q is %p in half the programs.
  return Expand(Substitute(R"(
define i64 @f(ptr noalias %p, ptr noalias %other) {
entry:
  %sum = alloca i64
  store i64 0, ptr %sum
  %q = getelementptr i64, ptr $6, i64 1
  %start = load M, ptr %p
  $0 br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = phi M [ $1, %entry ], [ $3, %loop ]
  $2 %next = add i64 %i, 1
  %done = icmp eq i64 %next, 3
  br i1 %done, label %exit, label %loop
exit:
  $4 store M $5, ptr %p
  %result = load i64, ptr %sum
  ret i64 %result
}
define void @mix(ptr %sum, i64 %x) nounwind willreturn memory(argmem: readwrite) {
  %old = load i64, ptr %sum
  %scaled = mul i64 %old, 1009
  %new = add i64 %scaled, %x
  store i64 %new, ptr %sum
  ret void
})",
                           before, start, body, carried, after, version(),
                           random() % 2 == 0 ? "%p" : "%other"));
}

TEST(RandomWebs, KeepTheirResults) {
  int moved = 0;
  for (int seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const std::string text = RandomWeb(random);
    SCOPED_TRACE(text);
    moved += Canonicalize(text).find("phi <") == std::string::npos ? 1 : 0;
  }
  EXPECT_GT(moved, 200);
}

std::string CallsTwice(const std::string& linkage) {
  return Expand(Substitute(R"(
declare i32 @personality(...)
define $0 M @g( M noundef %a, i64 %x, M %b) speculatable memory(none) {
  %sum = sub M %a, %b
  ret M %sum
}
define void @f(ptr %p, ptr %q) personality ptr @personality {
entry:
  %a = load M, ptr %p
  %b = load M, ptr %q
  %c = tail call M @g( M %a, i64 1, M %b)
  %d = invoke M @g( M %b, i64 2, M %c) to label %next unwind label %thrown
next:
  %e = phi M [ %d, %entry ]
  store M %c, ptr %p
  store M %e, ptr %q
  ret void
thrown:
  %pad = landingpad i32 cleanup
  resume i32 %pad
})",
                           linkage));
}

TEST(Signatures, InternalFunctionsTakePointers) {
  const std::string text = Canonicalize(CallsTwice("internal"));
  EXPECT_THAT(text, HasSubstr("define internal void @g(ptr noalias readonly"));
  EXPECT_THAT(text, HasSubstr("{ memory(argmem: readwrite) }"));
  EXPECT_THAT(text, Not(HasSubstr("tail call")));
}

TEST(Signatures, ThoseThatOthersMayCallStay) {
  for (const std::string& text :
       {CallsTwice(""), "@taken = global ptr @g" + CallsTwice("internal")}) {
    TestModule test(text);
    EXPECT_FALSE(PassMatricesByPointer(test.module()));
  }
}

}  // namespace
}  // namespace matlower
