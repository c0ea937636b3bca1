#include "cc/ir/strided_ops.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

using Axis = StridedLanes::Axis;

constexpr llvm::StringLiteral kViewPrefix = "matlower.view.";
constexpr llvm::StringLiteral kUpdatePrefix = "matlower.update.";

bool Calls(const llvm::Value* value, llvm::StringRef prefix) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  const auto* callee =
      call == nullptr
          ? nullptr
          : llvm::dyn_cast<llvm::Function>(call->getCalledOperand());
  return callee != nullptr && callee->isDeclaration() &&
         callee->getName().starts_with(prefix);
}

// The indices follow `vectors` other arguments.
StridedLanes ReadLanes(const llvm::CallBase& call, unsigned vectors) {
  const auto index = [&](unsigned position) {
    return llvm::cast<llvm::ConstantInt>(call.getArgOperand(position))
        ->getSExtValue();
  };
  StridedLanes lanes{.offset = index(vectors)};
  for (unsigned next = vectors + 1; next < call.arg_size(); next += 2)
    lanes.axes.push_back({index(next), index(next + 1)});
  return lanes;
}

// The functions below return what is wrong, or nothing.

std::string FaultInTypes(const llvm::CallBase& call, unsigned vectors) {
  if (!llvm::isa<llvm::CallInst>(call))
    return "it can't unwind or branch, so it must be a plain call";
  const auto indices = static_cast<int>(call.arg_size() - vectors);
  if (indices < 3 || indices % 2 == 0 || indices / 2 > kMaxStridedRank) {
    return absl::StrCat("it has ", call.arg_size(), " arguments, but takes ",
                        vectors == 1 ? "a vector" : "two vectors",
                        ", an offset, and an extent and a step for each of 1 "
                        "to ",
                        kMaxStridedRank, " axes");
  }
  const llvm::Type* result = call.getType();
  if (LaneCount(result) == 0 || result->isPtrOrPtrVectorTy())
    return "its result must be a fixed-size vector of numbers";
  for (const auto [position, argument] : llvm::enumerate(call.args())) {
    const llvm::Type* type = argument->getType();
    if (position >= vectors) {
      if (!llvm::isa<llvm::ConstantInt>(argument) || !type->isIntegerTy(64))
        return absl::StrCat("argument ", position + 1,
                            " must be an i64 constant");
    } else if (LaneCount(type) == 0 ||
               type->getScalarType() != result->getScalarType()) {
      return absl::StrCat(
          "argument ", position + 1,
          " must be a fixed-size vector of the result's element type");
    }
  }
  if (vectors == 2 && call.getArgOperand(0)->getType() != result)
    return "its result must have the type of its first argument";
  return {};
}

// `count` lanes are to be named, in a vector of `total`.
std::string FaultInLanes(const StridedLanes& lanes, int64_t count,
                         int64_t total) {
  uint64_t named = 1;
  for (const Axis axis : lanes.axes) {
    if (axis.extent < 1)
      return absl::StrCat("an extent is ", axis.extent, ", which is below 1");
    named = llvm::SaturatingMultiply<uint64_t>(named, axis.extent);
  }
  if (named != static_cast<uint64_t>(count)) {
    return absl::StrCat("the product of its extents must be ", count,
                        ", the number of lanes that it moves");
  }
  // The extents fit 32 bits by now, so nothing here overflows.
  __int128 low = lanes.offset;
  __int128 high = lanes.offset;
  for (const Axis axis : lanes.axes)
    (axis.step < 0 ? low : high) += __int128{axis.step} * (axis.extent - 1);
  if (low >= 0 && high < total) return {};
  return absl::StrCat("its offset and steps reach ",
                      low < 0 ? "before the start" : "past the end",
                      " of a vector of ", total, " lanes");
}

// Axes that nest, as those of any slice do, name no lane twice.
std::string FaultInNesting(StridedLanes lanes) {
  llvm::sort(lanes.axes, [](Axis a, Axis b) {
    return std::abs(a.step) < std::abs(b.step);
  });
  int64_t span = 0;
  for (const Axis axis : lanes.axes) {
    if (std::abs(axis.step) <= span) {
      return absl::StrCat(
          "it may write a lane twice: each step must be longer than the axes "
          "with shorter steps reach, but one is ",
          axis.step, " and those reach ", span);
    }
    span += std::abs(axis.step) * (axis.extent - 1);
  }
  return {};
}

std::string FaultIn(const llvm::CallBase& call) {
  const bool is_view = Calls(&call, kViewPrefix);
  const unsigned vectors = is_view ? 1 : 2;
  std::string fault = FaultInTypes(call, vectors);
  if (!fault.empty()) return fault;
  const StridedLanes lanes = ReadLanes(call, vectors);
  const llvm::Value* moved = is_view ? &call : call.getArgOperand(1);
  fault = FaultInLanes(lanes, LaneCount(moved->getType()),
                       LaneCount(call.getArgOperand(0)->getType()));
  return fault.empty() && !is_view ? FaultInNesting(lanes.Merged()) : fault;
}

}  // namespace

Shape StridedLanes::shape() const {
  if (axes.empty()) return {1, 1};
  Shape shape{axes.front().extent, 1};
  for (const Axis axis : llvm::drop_begin(axes)) shape.cols *= axis.extent;
  return shape;
}

StridedLanes StridedLanes::Merged() const {
  StridedLanes merged{.offset = offset};
  for (const Axis axis : axes) {
    if (axis.extent == 1) continue;
    if (!merged.axes.empty() &&
        merged.axes.back().step * merged.axes.back().extent == axis.step) {
      merged.axes.back().extent *= axis.extent;
    } else {
      merged.axes.push_back(axis);
    }
  }
  return merged;
}

int64_t StridedLanes::LaneOf(int64_t element) const {
  int64_t lane = offset;
  for (const Axis axis : axes) {
    lane += element % axis.extent * axis.step;
    element /= axis.extent;
  }
  return lane;
}

std::optional<int64_t> StridedLanes::ElementAt(int64_t lane) const {
  // Each axis, counted from its lowest lane, with its step in elements.
  llvm::SmallVector<std::pair<Axis, int64_t>, kMaxStridedRank> ascending;
  int64_t distance = lane - offset;
  int64_t element = 0;
  for (int64_t elements = 1; const Axis axis : Merged().axes) {
    if (axis.step < 0) {
      distance -= axis.step * (axis.extent - 1);
      element += elements * (axis.extent - 1);
    }
    ascending.push_back({{axis.extent, std::abs(axis.step)},
                         axis.step < 0 ? -elements : elements});
    elements *= axis.extent;
  }
  llvm::sort(ascending, [](const auto& a, const auto& b) {
    return a.first.step > b.first.step;
  });
  for (const auto [axis, elements] : ascending) {
    const int64_t index =
        std::clamp<int64_t>(distance / axis.step, 0, axis.extent - 1);
    distance -= index * axis.step;
    element += index * elements;
  }
  return distance == 0 ? std::optional(element) : std::nullopt;
}

bool IsStridedOp(const llvm::Function& function) {
  return function.isDeclaration() &&
         (function.getName().starts_with(kViewPrefix) ||
          function.getName().starts_with(kUpdatePrefix));
}

bool CallsStridedOp(const llvm::Instruction& inst) {
  return Calls(&inst, kViewPrefix) || Calls(&inst, kUpdatePrefix);
}

absl::Status CheckStridedOp(const llvm::CallBase& call) {
  const std::string fault = FaultIn(call);
  if (fault.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a call of ", call.getCalledOperand()->getName().str(),
                   " is malformed: ", fault));
}

bool MatrixView::classof(const llvm::Value* value) {
  return Calls(value, kViewPrefix) &&
         FaultIn(*llvm::cast<llvm::CallBase>(value)).empty();
}

StridedLanes MatrixView::lanes() const { return ReadLanes(*this, 1); }

bool MatrixUpdate::classof(const llvm::Value* value) {
  return Calls(value, kUpdatePrefix) &&
         FaultIn(*llvm::cast<llvm::CallBase>(value)).empty();
}

StridedLanes MatrixUpdate::lanes() const { return ReadLanes(*this, 2); }

}  // namespace matlower
