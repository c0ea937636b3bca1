#include "cc/transpose/transposes.h"

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/test_util.h"
#include "cc/transpose/choice_graph.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

using absl::StrCat;
using absl::Substitute;

struct Matrix {
  std::string name;
  Shape shape;
  std::string element;

  std::string Type() const {
    return StrCat("<", shape.size(), " x ", element, ">");
  }
  std::string Typed() const { return StrCat(Type(), " ", name); }
  Matrix As(Shape other) const { return {name, other, element}; }
};

// Writes the text of a function. Each load and store has a place of its own.
class Program {
 public:
  Matrix Load(Shape shape, const std::string& element = "i32") {
    const std::string place = NextPlace();
    return Add(shape, element,
               StrCat("load ", Matrix{"", shape, element}.Type(), place));
  }
  void Store(const Matrix& a) {
    const std::string place = NextPlace();
    Line(StrCat("store ", a.Typed(), place));
  }
  Matrix T(const Matrix& a) {
    return Add(a.shape.Transposed(), a.element,
               Substitute("call $0 @llvm.matrix.transpose($1, i32 $2, i32 $3)",
                          a.Type(), a.Typed(), a.shape.rows, a.shape.cols));
  }
  Matrix Mul(const Matrix& a, const Matrix& b, const std::string& flags = "") {
    const Shape shape = {a.shape.rows, b.shape.cols};
    return Add(
        shape, a.element,
        Substitute(
            "call $0 $1 @llvm.matrix.multiply($2, $3, i32 $4, i32 $5, i32 $6)",
            flags, a.As(shape).Type(), a.Typed(), b.Typed(), shape.rows,
            a.shape.cols, shape.cols));
  }
  Matrix Op(const std::string& op, const Matrix& a, const Matrix& b) {
    return Add(a.shape, a.element, StrCat(op, " ", a.Typed(), ", ", b.name));
  }
  Matrix Cast(const std::string& op, const Matrix& a, const std::string& to) {
    return Add(
        a.shape, to,
        StrCat(op, " ", a.Typed(), " to ", Matrix{"", a.shape, to}.Type()));
  }
  Matrix Fence(const Matrix& a) {
    return Add(
        a.shape, a.element,
        StrCat("call ", a.Type(), " @llvm.arithmetic.fence(", a.Typed(), ")"));
  }
  Matrix Least(const Matrix& a, const Matrix& b) {
    const Matrix test =
        Add(a.shape, "i1", StrCat("icmp slt ", a.Typed(), ", ", b.name));
    return Add(
        a.shape, a.element,
        StrCat("select ", test.Typed(), ", ", a.Typed(), ", ", b.Typed()));
  }
  // Element (r, c) is lane `lane(r, c)` of `a` followed by `b`.
  Matrix Shuffle(const Matrix& a, const Matrix& b, Shape shape,
                 const std::function<int64_t(int64_t, int64_t)>& lane) {
    return Add(shape, a.element,
               StrCat("shufflevector ", a.Typed(), ", ", b.Typed(), ", ",
                      Literal(shape, lane).Typed()));
  }
  Matrix Slice(const Matrix& a, Shape shape, int64_t offset) {
    return Shuffle(
        a, {"poison", a.shape, a.element}, shape,
        [&](int64_t r, int64_t c) { return offset + r + (c * a.shape.rows); });
  }
  Matrix Splat(Shape shape) {
    const Matrix one = Load({1, 1});
    return Shuffle(one, one, shape, [](int64_t, int64_t) { return 0; });
  }
  static Matrix Literal(Shape shape,
                        const std::function<int64_t(int64_t, int64_t)>& value) {
    std::vector<std::string> lanes;
    lanes.reserve(shape.size());
    for (int64_t lane = 0; lane < shape.size(); ++lane) {
      lanes.push_back(
          StrCat("i32 ", value(lane % shape.rows, lane / shape.rows)));
    }
    return {StrCat("<", absl::StrJoin(lanes, ", "), ">"), shape, "i32"};
  }
  // Applies `body` three times. Loops do not nest.
  Matrix Loop(const Matrix& start, const std::function<Matrix(Matrix)>& body) {
    const std::string id = StrCat("loop", next_++);
    Line(Substitute(R"(br label %$0.before
      $0.before: br label %$0
      $0: %$0.i = phi i32 [0, %$0.before], [%$0.n, %$0]
      %$0.old = phi $1 [$2, %$0.before], [%$0.new, %$0])",
                    id, start.Type(), start.name));
    const Matrix result =
        body({StrCat("%", id, ".old"), start.shape, start.element});
    Line(Substitute(R"(%$0.new = freeze $1
      %$0.n = add i32 %$0.i, 1
      %$0.c = icmp ult i32 %$0.n, 3
      br i1 %$0.c, label %$0, label %$0.after
      $0.after:)",
                    id, result.Typed()));
    return {StrCat("%", id, ".new"), start.shape, start.element};
  }
  Matrix Add(Shape shape, const std::string& element, const std::string& text) {
    Matrix result = {StrCat("%v", next_++), shape, element};
    Line(StrCat(result.name, " = ", text));
    return result;
  }

  std::string Text() const {
    return StrCat("define void @f(ptr %p) {\n", body_, "ret void\n}");
  }

 private:
  void Line(const std::string& text) { absl::StrAppend(&body_, text, "\n"); }
  std::string NextPlace() {
    const int id = next_++;
    Line(Substitute("%p$0 = getelementptr [512 x i8], ptr %p, i32 $0", id));
    return StrCat(", ptr %p", id);
  }

  std::string body_;
  int next_ = 0;
};

// Runs the stage, and checks that the results stay the same to the bit and that
// a second run has nothing to do. Returns the number of transposes left.
int Optimize(TestModule& test) {
  const std::vector<std::string> expected = test.Run();
  EXPECT_TRUE(OptimizeTransposes(test.f(), CoreModel()).ok());
  EXPECT_EQ(test.Faults(), "") << test.Text();
  EXPECT_EQ(test.Run(), expected) << test.Text();
  EXPECT_FALSE(OptimizeTransposes(test.f(), CoreModel()).value_or(true))
      << test.Text();
  return test.Count<MatrixTranspose>();
}

class Transposes : public testing::Test, public Program {
 protected:
  int Left(const Matrix& result) {
    Store(result);
    TestModule test(Text());
    return Optimize(test);
  }

  // The depth of the last product, which tells a chain's brackets.
  int64_t LastDepth(const Matrix& result) {
    Store(result);
    TestModule test(Text());
    EXPECT_TRUE(OptimizeTransposes(test.f(), CoreModel()).ok());
    EXPECT_EQ(test.Faults(), "");
    int64_t depth = 0;
    for (const llvm::Instruction& inst : llvm::instructions(test.f())) {
      if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
        depth = product->depth();
      }
    }
    return depth;
  }

  Matrix a_ = Load({3, 4});
  Matrix b_ = Load({4, 5});
  Matrix c_ = Load({5, 3});
  Matrix d_ = Load({3, 4});
};

TEST_F(Transposes, AB) { EXPECT_EQ(Left(Mul(a_, b_)), 0); }
TEST_F(Transposes, ABt) { EXPECT_EQ(Left(Mul(a_, T(d_))), 1); }
TEST_F(Transposes, AtB) { EXPECT_EQ(Left(Mul(T(a_), d_)), 1); }
TEST_F(Transposes, OfProduct) { EXPECT_EQ(Left(T(Mul(a_, b_))), 1); }
TEST_F(Transposes, Twice) { EXPECT_EQ(Left(T(T(a_))), 0); }

TEST_F(Transposes, AtBtIsLiftedWhenTheResultIsNoLargerThanA) {
  EXPECT_EQ(Left(Mul(T(b_), T(a_))), 1);
}
TEST_F(Transposes, AtBtStaysWhenPackingAIsCheaper) {
  EXPECT_EQ(Left(Mul(T(a_), T(c_))), 2);
}
TEST_F(Transposes, AtAt) {
  const Matrix square = Load({4, 4});
  EXPECT_EQ(Left(Mul(T(square), T(square))), 1);
}
TEST_F(Transposes, SinkIntoAProductToCancel) {
  EXPECT_EQ(Left(T(Mul(T(a_), d_))), 1);
}
TEST_F(Transposes, LiftOverSumAndScale) {
  EXPECT_EQ(Left(Op("mul", Op("add", T(a_), T(d_)), Splat({4, 3}))), 1);
}
TEST_F(Transposes, OfAVectorOrASplat) {
  Store(T(Load({1, 5})));
  EXPECT_EQ(Left(T(Splat({2, 3}))), 0);
}
TEST_F(Transposes, TwiceOnAShuffle) {
  const Matrix mixed = Shuffle(a_, d_, {4, 2}, [](int64_t r, int64_t c) {
    return ((r * 7) + (c * 5)) % 24;
  });
  EXPECT_EQ(Left(Mul(a_, T(T(mixed)))), 0);
}
TEST_F(Transposes, DoNotCancelAcrossAReshape) {
  EXPECT_EQ(Left(T(T(a_).As({3, 4}))), 2);
}
TEST_F(Transposes, BeforeAReduction) {
  const Matrix sum =
      Add({1, 1}, "i32",
          StrCat("call i32 @llvm.vector.reduce.add(", T(a_).Typed(), ")"));
  EXPECT_EQ(Left(Add({1, 1}, "i32",
                     StrCat("insertelement <1 x i32> poison, i32 ", sum.name,
                            ", i32 0"))),
            0);
}

TEST_F(Transposes, VanishFromAWholeRowMajorExpression) {
  const Matrix x = T(a_);  // 4x3, as is all that follows.
  const Matrix column = Load({4, 1});
  const Matrix spread =
      Shuffle(column, column, {4, 3}, [](int64_t r, int64_t) { return r; });
  const Matrix shared = Op("add", Mul(x, T(Load({3, 3}))), spread);
  const Matrix constant =
      Literal({4, 3}, [](int64_t r, int64_t c) { return r - (2 * c); });
  const Matrix least =
      Least(Op("mul", shared, constant), Slice(T(b_), {4, 3}, 1));
  const Matrix real = Fence(Cast("sitofp", Op("sub", least, shared), "float"));
  Store(T(real));
  EXPECT_EQ(Left(T(Op("xor", shared, x))), 0);
}

TEST_F(Transposes, VanishFromAHalvingTree) {
  Matrix x = T(Load({8, 3}));
  for (int64_t cols = 4; cols > 0; cols /= 2) {
    x = Least(Slice(x, {3, cols}, 0), Slice(x, {3, cols}, 3 * cols));
    if (cols == 4) Store(T(x));
  }
  EXPECT_LE(Left(x), 1);
}

TEST_F(Transposes, LeaveALoop) {
  const Matrix sum = Loop(Splat({4, 3}), [&](const Matrix& old) {
    return Op("add", old, T(Load({3, 4})));
  });
  Store(sum);
  TestModule test(Text());
  EXPECT_EQ(Optimize(test), 1);
  EXPECT_EQ(llvm::count_if(test.f().back(), llvm::IsaPred<MatrixTranspose>), 1);
}

TEST_F(Transposes, GoBeforeAWideningCast) {
  const Matrix wide = Cast("sext", Load({3, 4}, "i8"), "i32");
  Store(Mul(wide, T(wide)));
  TestModule test(Text());
  EXPECT_EQ(Optimize(test), 1);
  for (const llvm::Instruction& inst : llvm::instructions(test.f())) {
    if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
      EXPECT_TRUE(llvm::isa<llvm::SExtInst>(product->lhs()));
      EXPECT_TRUE(llvm::isa<llvm::SExtInst>(product->rhs()));
    }
  }
}

class Chains : public Transposes {
 protected:
  Matrix x_ = Load({6, 4}, "float");
  Matrix y_ = Load({4, 5}, "float");
  Matrix v_ = Load({5, 1}, "float");
};

TEST_F(Chains, IntegersAreRebracketed) {
  EXPECT_EQ(LastDepth(Mul(Mul(a_, b_), Load({5, 1}))), 4);
}
TEST_F(Chains, RunThroughATranspose) {
  EXPECT_EQ(LastDepth(Mul(T(Mul(a_, b_)), Load({3, 1}))), 4);
}
TEST_F(Chains, FloatsAreRebracketedWithReassoc) {
  EXPECT_EQ(LastDepth(Mul(Mul(x_, y_, "reassoc"), v_, "reassoc")), 4);
}
TEST_F(Chains, EveryProductNeedsReassoc) {
  EXPECT_EQ(LastDepth(Mul(Mul(x_, y_, "contract"), v_, "fast")), 5);
}
TEST_F(Chains, StopAtAFence) {
  EXPECT_EQ(LastDepth(Mul(Fence(Mul(x_, y_, "fast")), v_, "fast")), 5);
}
TEST_F(Chains, StopAtASharedProduct) {
  const Matrix shared = Mul(a_, b_);
  Store(shared);
  EXPECT_EQ(LastDepth(Mul(shared, Load({5, 1}))), 5);
}

// One more operation on the matrices so far. Reshapes are frequent.
Matrix RandomStep(Program& program, const std::vector<Matrix>& pool,
                  std::mt19937& random) {
  const auto below = [&](int64_t limit) -> int64_t { return random() % limit; };
  const auto with_shape = [&](Shape shape) {
    for (int tries = 0; tries < 8; ++tries) {
      const Matrix& other = pool[below(std::ssize(pool))];
      if (other.shape == shape.Transposed()) return program.T(other);
      if (other.shape.size() == shape.size()) return other.As(shape);
    }
    if (below(4) == 0) return program.Splat(shape);
    if (below(4) == 0) {
      return Program::Literal(shape,
                              [&](int64_t, int64_t) { return below(9); });
    }
    return program.T(program.Load(shape.Transposed()));
  };
  const Matrix a =
      pool[pool.size() - 1 - below(std::min<int64_t>(3, std::ssize(pool)))];
  const Shape any = {1 + below(4), 1 + below(4)};
  switch (below(9)) {
    case 0:
    case 1:
      return program.Mul(a, with_shape({a.shape.cols, any.cols}));
    case 2:
      return program.Op("sub", a, with_shape(a.shape));
    case 3:
      return program.Least(with_shape(a.shape), a);
    case 4:
      return program.Cast("sext", program.Cast("trunc", a, "i8"), "i32");
    case 5:
      return program.Slice(
          a, {1 + below(a.shape.rows), 1 + below(a.shape.cols)}, 0);
    case 6:
      return program.Shuffle(
          a, with_shape(a.shape), any,
          [&](int64_t, int64_t) { return below(2 * a.shape.size()); });
    case 7:
      return program.Loop(a, [&](const Matrix& old) {
        return program.Op("add", old, with_shape(old.shape));
      });
    default:
      return program.T(a);
  }
}

TEST(RandomPrograms, KeepTheirResults) {
  int before = 0;
  int after = 0;
  for (int seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    Program program;
    std::vector<Matrix> pool = {program.T(program.Load({3, 2 + (seed % 3)}))};
    for (int step = 0; step < 3 + (seed % 20); ++step) {
      pool.push_back(RandomStep(program, pool, random));
      if (random() % 4 == 0) program.Store(program.T(pool.back()));
    }
    program.Store(pool.back());
    SCOPED_TRACE(StrCat("seed ", seed, "\n", program.Text()));
    TestModule test(program.Text());
    before += test.Count<MatrixTranspose>();
    after += Optimize(test);
  }
  EXPECT_LT(after, before / 2);
}

// Exact where each choice joins at most two linked ones, and never a loss.
TEST(ChoiceGraph, AgreesWithTryingEverything) {
  constexpr int kChoices = 8;
  struct Term {
    int first;
    int second;
    ChoiceGraph::Costs costs;
  };
  for (int trial = 0; trial < 400; ++trial) {
    std::mt19937 random(trial);
    const auto cost = [&] { return static_cast<double>(random() % 16); };
    const int reach = 2 + (trial % 2 * 3);
    ChoiceGraph graph;
    std::vector<Term> terms;
    for (int choice = 0; choice < kChoices; ++choice) {
      graph.AddChoice();
      for (int other = std::max(0, choice - reach); other < choice; ++other) {
        terms.push_back(
            {choice, other, {{{cost(), cost()}, {cost(), cost()}}}});
        graph.AddCosts(choice, other, terms.back().costs);
      }
    }
    const auto total = [&](int bits) {
      double sum = 0;
      for (const Term& term : terms) {
        sum += term.costs[(bits >> term.first) & 1][(bits >> term.second) & 1];
      }
      return sum;
    };
    const std::vector<bool> answers = graph.Solve();
    int found = 0;
    for (int choice = 0; choice < kChoices; ++choice) {
      found |= answers[choice] ? 1 << choice : 0;
    }
    for (int bits = 0; bits < (reach == 2 ? 1 << kChoices : 1); ++bits) {
      ASSERT_LE(total(found), total(bits)) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace matlower
