#include "cc/runtime/batch_runner.h"

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"

namespace matlower {
namespace {

// Each item is a pair: out = in + offset.
int32_t AddPairs(char* const* data, int64_t count) {
  const auto* in = reinterpret_cast<const int32_t*>(data[0]);
  const auto* offset = reinterpret_cast<const int32_t*>(data[1]);
  auto* out = reinterpret_cast<int32_t*>(data[2]);
  for (int64_t i = 0; i < 2 * count; ++i) out[i] = in[i] + offset[i % 2];
  return 0;
}

TEST(BatchRunner, GathersAndScattersStridedItems) {
  constexpr int64_t kItems = 5000;
  std::vector<int32_t> in(2 * kItems);
  std::iota(in.begin(), in.end(), 0);
  std::array<int32_t, 2> offset = {10, 20};
  std::vector<int32_t> out(3 * kItems, -1);
  const std::array<int64_t, 2> shape = {kItems, 2};
  // The input lies column by column, and the result has a gap after each item.
  const std::array<int64_t, 2> in_strides = {4, 4 * kItems};
  const std::array<int64_t, 2> out_strides = {12, 4};
  const auto operand = [&](int32_t* data, const int64_t* strides,
                           int batch_rank) {
    return BatchOperand{.data = reinterpret_cast<char*>(data),
                        .shape = &shape[1 - batch_rank],
                        .strides = strides,
                        .batch_rank = batch_rank,
                        .core_rank = 1,
                        .element_size = 4,
                        .is_transposed = false,
                        .is_result = data == out.data(),
                        .is_in_place = false};
  };
  const absl::StatusOr<int32_t> check = RunBatch(
      BatchKernel(AddPairs, /*frame_bytes=*/1 << 16, /*allocates=*/true),
      {operand(in.data(), in_strides.data(), 1),
       operand(offset.data(), &out_strides[1], 0),
       operand(out.data(), out_strides.data(), 1)},
      {kItems}, {.nanoseconds_per_item = 100}, [] { return false; });
  EXPECT_EQ(check.value(), 0);
  std::vector<int32_t> wanted;
  for (int64_t i = 0; i < kItems; ++i) {
    wanted.insert(wanted.end(), {in[i] + 10, in[kItems + i] + 20, -1});
  }
  EXPECT_EQ(out, wanted);
}

}  // namespace
}  // namespace matlower
