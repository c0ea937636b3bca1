#include "cc/runtime/batch_runner.h"

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "cc/runtime/interrupt.h"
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
                        .is_written = false,
                        .is_deferred = false};
  };
  const BatchOutcome outcome = RunBatch(
      BatchKernel(AddPairs, /*frame_bytes=*/1 << 16, /*allocates=*/true),
      {operand(in.data(), in_strides.data(), 1),
       operand(offset.data(), &out_strides[1], 0),
       operand(out.data(), out_strides.data(), 1)},
      {kItems}, {.nanoseconds_per_item = 100});
  EXPECT_EQ(outcome.check, 0);
  std::vector<int32_t> wanted;
  for (int64_t i = 0; i < kItems; ++i) {
    wanted.insert(wanted.end(), {in[i] + 10, in[kItems + i] + 20, -1});
  }
  EXPECT_EQ(out, wanted);
}

// Copies each item, and fails with the value of one that is negative.
int32_t CopyUnlessNegative(char* const* data, int64_t count) {
  const auto* in = reinterpret_cast<const int32_t*>(data[0]);
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<int32_t*>(data[1])[i] = in[i];
    reinterpret_cast<int32_t*>(data[2])[i] = in[i] < 0 ? -in[i] : 0;
  }
  return 0;
}

BatchOperand Numbers(std::vector<int32_t>& values, const int64_t& count,
                     bool is_result) {
  static constexpr int64_t kStride = 4;
  return {.data = reinterpret_cast<char*>(values.data()),
          .shape = &count,
          .strides = &kStride,
          .batch_rank = 1,
          .core_rank = 0,
          .element_size = 4,
          .is_transposed = false,
          .is_result = is_result,
          .is_written = false,
          .is_deferred = is_result};
}

TEST(BatchRunner, CompletesTheItemsAroundThoseThatFail) {
  constexpr int64_t kItems = 50'000;
  std::vector<int32_t> in(kItems, 1);
  std::vector<int32_t> out(kItems, 7);
  std::vector<int32_t> wanted = in;
  const std::vector<int64_t> failing = {3, 4, 20'000, 31'111, kItems - 1};
  for (const int64_t item : failing) {
    in[item] = static_cast<int32_t>(-10 - item);
    wanted[item] = 7;
  }
  const BatchOutcome outcome =
      RunBatch(BatchKernel(CopyUnlessNegative, 0, false),
               {Numbers(in, kItems, false), Numbers(out, kItems, true)},
               {kItems}, {.nanoseconds_per_item = 100, .has_statuses = true});
  EXPECT_EQ(outcome.check, 13);
  EXPECT_EQ(outcome.failed_items, failing);
  EXPECT_EQ(out, wanted);
}

TEST(BatchRunner, StopsEndlessItemsOnEveryThread) {
  const auto endless = [](char* const*, int64_t) {
    while (!PollInterrupt()) {
    }
    return BatchKernel::kInterrupted;
  };
  constexpr int64_t kItems = 4;
  std::vector<int32_t> in(kItems);
  int polls = 0;
  const auto third_poll = [&] { return ++polls == 3; };
  const InterruptScope scope(third_poll);
  // The kernel's frame is so large that it never runs on this thread.
  const BatchOutcome outcome = RunBatch(
      BatchKernel(endless, /*frame_bytes=*/1 << 26, false),
      {Numbers(in, kItems, false)}, {kItems}, {.nanoseconds_per_item = 1e9});
  EXPECT_EQ(outcome.check, BatchKernel::kInterrupted);
  EXPECT_EQ(polls, 3);
}

}  // namespace
}  // namespace matlower
