#include <algorithm>
#include <vector>

#include "cc/cost/dense_product.h"
#include "cc/cost/instruction.h"
#include "cc/ir/test_util.h"
#include "cc/plan/registers.h"
#include "gtest/gtest.h"

namespace matlower {
namespace {

Target Avx2() { return {.isa = Isa::kAvx2, .vector_bits = 256, .fma = true}; }

ProductProblem Square(int64_t side) {
  return {.result = {side, side},
          .depth = side,
          .lanes = 8,
          .inner = {.instruction = MultiplyInstruction::kFusedMultiplyAdd}};
}

TEST(DenseProduct, ListsKernelsThatFitAndPicksTheFastest) {
  std::vector<double> cycles;
  ForEachKernel(Square(48), Avx2(), [&](const KernelChoice& kernel) {
    EXPECT_LT(RegisterCount(kernel.block, {.lanes = kernel.lanes}), 16);
    cycles.push_back(kernel.cycles);
  });
  ASSERT_GT(cycles.size(), 10);
  EXPECT_EQ(BestKernel(Square(48), Avx2()).cycles, std::ranges::min(cycles));
}

TEST(DenseProduct, IsBoundByTheMultipliersOfTheCore) {
  constexpr double kMultiplies = 96.0 * 96 * 96 / 8;
  for (const double per_cycle : {1.0, 2.0}) {
    Target target = Avx2();
    target.core.multiplies_per_cycle = per_cycle;
    const double cycles = BestKernel(Square(96), target).cycles;
    EXPECT_GT(cycles, kMultiplies / per_cycle);
    EXPECT_LT(cycles, 1.3 * kMultiplies / per_cycle);
  }
}

TEST(Instruction, AProductAloneCostsWhatItsKernelDoes) {
  TestModule ir(Sized(10, R"(define M @f(M %x) {
    %p = call contract M @llvm.matrix.multiply(M %x, M %x, N, N, N)
    %q = call contract M @llvm.matrix.multiply(M %p, M %x, N, N, N)
    ret M %q
  })"));
  EXPECT_EQ(
      CyclesAlone(*llvm::cast<llvm::Instruction>(ir["p"]), {10, 10}, Avx2()),
      BestKernel(Square(10), Avx2()).cycles);
}

}  // namespace
}  // namespace matlower
