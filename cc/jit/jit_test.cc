#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "cc/jit/entry_points.h"
#include "cc/jit/test_util.h"
#include "cc/runtime/fault_recovery.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/Support/ErrorHandling.h"

namespace matlower {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kSquare = R"(
  define void @square(ptr %from, i64 %stride, ptr %to) {
    %a = call <4 x i32> @llvm.matrix.column.major.load(ptr %from, i64 %stride, i1 false, i32 2, i32 2)
    %p = call <4 x i32> @llvm.matrix.multiply(<4 x i32> %a, <4 x i32> %a, i32 2, i32 2, i32 2)
    store <4 x i32> %p, ptr %to, align 4
    ret void
  })";
constexpr std::array kStridedInput = {1, 2, -1, 3, 4};

TEST(Jit, ThreadsCompileAndRunAtEachLevel) {
  std::vector<std::jthread> threads;
  for (const Optimization level :
       {Optimization::kQuick, Optimization::kO0, Optimization::kO3}) {
    threads.emplace_back([level] {
      Settings settings;
      settings.optimization = level;
      std::array<int, 4> square = {};
      Call(*LoadText(kSquare, settings).value(), "square", kStridedInput.data(),
           int64_t{3}, square.data());
      EXPECT_THAT(square, ElementsAre(7, 10, 15, 22));
    });
  }
}

TEST(Jit, EntryPointsDescribeAndCallAFunction) {
  llvm::json::Object signatures;
  const Snapshot edited = Snapshot::Parse(kSquare, "test.ll")
                              .value()
                              .Edit([&](llvm::Module& module) {
                                signatures = AddEntryPoints(module);
                                return absl::OkStatus();
                              })
                              .value();
  const llvm::json::Object& signature = *signatures.getObject("square");
  const auto* to = signature.getArray("parameters")->back().getAsObject();
  EXPECT_EQ(to->getInteger("end"), 16);
  EXPECT_EQ(to->getBoolean("writes"), true);

  const int64_t stride = 3;
  std::array<int, 4> square = {};
  const std::array<const void*, 3> slots = {kStridedInput.data(), &stride,
                                            square.data()};
  Call(*LoadText(edited.bytes()).value(),
       signature.getString("entry").value_or(""), slots.data());
  EXPECT_THAT(square, ElementsAre(7, 10, 15, 22));
}

TEST(Jit, ErrorsNameTheirCause) {
  const auto message = [](const std::string& text, const char* cpu = "native") {
    Settings settings;
    settings.cpu = cpu;
    return std::string(LoadText(text, settings).status().message());
  };
  EXPECT_THAT(message("define void @f() {\n oops\n}"),
              StartsWith("test.ll:2:2:"));
  EXPECT_THAT(message("define void @f() {\n %a = add i8 %a, 1\n ret void\n}"),
              StartsWith("test.ll:2:2: invalid IR"));
  EXPECT_THAT(message("BC\xc0\xde...."), HasSubstr("bitcode is truncated"));
  EXPECT_THAT(message(kSquare, "znver44"), HasSubstr("did you mean 'znver4'"));
  EXPECT_THAT(message(kSquare, "neoverse-v2"), HasSubstr("cannot run"));
  EXPECT_THAT(message("@absent = external global i8\n@p = global ptr @absent"),
              HasSubstr("missing symbol @absent"));
}

TEST(Jit, ConstructorsRunAndLargeFramesGetTheirStack) {
  const std::shared_ptr<Executable> code = LoadText(R"(
    @seed = global i8 0
    @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @sow, ptr null}]
    define void @sow() {
      store i8 42, ptr @seed
      ret void
    }
    define void @f(ptr %to) {
      %buffer = alloca [20000000 x i8]
      %seed = load i8, ptr @seed
      %place = getelementptr i8, ptr %buffer, i8 %seed
      store volatile i8 %seed, ptr %place
      %back = load volatile i8, ptr %place
      store i8 %back, ptr %to
      ret void
    })")
                                               .value();
  EXPECT_NEAR(static_cast<double>(code->stack_bytes()), 20e6, 256);
  char result = 0;
  const absl::Status status = RunWithFaultRecovery(code->stack_bytes(), [&] {
    Call(*code, "f", &result);
    return absl::OkStatus();
  });
  EXPECT_TRUE(status.ok()) << status;
  EXPECT_EQ(result, 42);
}

TEST(FaultRecovery, CatchesOverflowsAndFatalErrors) {
  const std::shared_ptr<Executable> code = LoadText(R"(
    define void @f(i64 %bytes) {
      %buffer = alloca i8, i64 %bytes
      store volatile i8 1, ptr %buffer
      ret void
    })")
                                               .value();
  const auto overflow = [&] {
    Call(*code, "f", int64_t{1} << 40);
    return absl::OkStatus();
  };
  EXPECT_THAT(RunWithFaultRecovery(0, overflow).message(),
              HasSubstr("overflowed"));
  const auto give_up = []() -> absl::Status {
    llvm::reportFatalInternalError("no way");
  };
  EXPECT_EQ(RunWithFaultRecovery(0, give_up),
            absl::FailedPreconditionError("no way"));
}

}  // namespace
}  // namespace matlower
