#include "cc/target/describe_core.h"

#include <cstdint>
#include <string_view>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cc/target/scheduling_tables.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

struct Figure {
  std::string_view name;
  std::variant<double CoreModel::*, int64_t CoreModel::*> field;
  // The rules divide by most figures that may not be 0.
  double least = 0;
};

constexpr double kLeastRate = 0.125;
constexpr double kMostOfAnyFigure = 1 << 30;

constexpr Figure kFigures[] = {
    {"multiplies_per_cycle", &CoreModel::multiplies_per_cycle, kLeastRate},
    {"vector_operations_per_cycle", &CoreModel::vector_operations_per_cycle,
     kLeastRate},
    {"loads_per_cycle", &CoreModel::loads_per_cycle, kLeastRate},
    {"stores_per_cycle", &CoreModel::stores_per_cycle, kLeastRate},
    {"instructions_per_cycle", &CoreModel::instructions_per_cycle, kLeastRate},
    {"instructions_in_flight", &CoreModel::instructions_in_flight, 1},
    {"accumulate_latency", &CoreModel::accumulate_latency, 1},
    {"add_latency", &CoreModel::add_latency, 1},
    {"permute_latency", &CoreModel::permute_latency},
    {"division_cycles", &CoreModel::division_cycles},
    {"shuffle_cycles", &CoreModel::shuffle_cycles},
    {"move_cycles", &CoreModel::move_cycles},
    {"store_cycles", &CoreModel::store_cycles},
    {"queued_store_cycles", &CoreModel::queued_store_cycles},
    {"hidden_stores", &CoreModel::hidden_stores},
    {"split_store_cycles", &CoreModel::split_store_cycles},
    {"spill_cycles", &CoreModel::spill_cycles},
    {"edge_cycles", &CoreModel::edge_cycles},
    {"l2_line_cycles", &CoreModel::l2_line_cycles},
    {"contention", &CoreModel::contention},
    {"overlap", &CoreModel::overlap},
    {"loop_cycles", &CoreModel::loop_cycles},
    {"l1_bytes", &CoreModel::l1_bytes, 1024},
    {"l2_bytes", &CoreModel::l2_bytes, 1024},
};

struct Correction {
  // A row is for the CPUs whose names start with this, and for vectors of this
  // width, or of any if it is 0.
  llvm::StringLiteral cpu;
  int vector_bits;
  llvm::StringLiteral figures;
};

constexpr Correction kCorrections[] = {
#include "cc/target/corrections.inc"
};

// Such a name stands for many cores, so the tables of one would mislead.
bool IsGeneric(llvm::StringRef cpu) {
  return cpu.empty() || cpu == "generic" || cpu.starts_with("x86-64");
}

void DescribeX86Units(const Target& target, CoreModel& core) {
  core.splits_instructions =
      target.cpu == "znver1" && target.vector_bits == 256;
  core.may_split = target.isa == Isa::kAvx2 && target.vector_bits == 256 &&
                   IsGeneric(target.cpu);
  core.double_pumped = core.splits_instructions ||
                       (target.cpu == "znver4" && target.vector_bits == 512);
  core.scatters_slowly =
      target.isa == Isa::kAvx512 && target.cpu.starts_with("znver");
  // Intel's cores shuffle 512 bits on one of the two ports that multiply.
  if (target.vector_bits == 512 && !target.cpu.starts_with("znver"))
    core.shuffle_cycles = 0.625;
}

}  // namespace

CoreModel DescribeCore(const Target& target,
                       const llvm::MCSubtargetInfo* subtarget) {
  CoreModel core;
  if (target.IsX86()) DescribeX86Units(target, core);
  if (subtarget != nullptr && !IsGeneric(target.cpu))
    ReadSchedulingTables(target, *subtarget, core);
  for (const Correction& row : kCorrections) {
    if (llvm::StringRef(target.cpu).starts_with(row.cpu) &&
        llvm::is_contained({0, target.vector_bits}, row.vector_bits) &&
        !Correct(core, row.figures).ok())
      llvm::reportFatalInternalError("the table of corrections is malformed");
  }
  return core;
}

absl::Status Correct(CoreModel& core, llvm::StringRef corrections) {
  for (const std::string_view correction :
       absl::StrSplit(std::string_view(corrections), ' ', absl::SkipEmpty())) {
    const auto [name, text] = llvm::StringRef(correction).split('=');
    const Figure* figure = llvm::find_if(kFigures, [&](const Figure& known) {
      return name == llvm::StringRef(known.name);
    });
    if (figure == std::end(kFigures)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the model of a core has no figure '", name.str(), "'"));
    }
    double value = 0;
    if (!absl::SimpleAtod(text, &value) ||
        !(value >= figure->least && value <= kMostOfAnyFigure)) {
      return absl::InvalidArgumentError(
          absl::StrCat(figure->name, " must be a number from ", figure->least,
                       " to ", kMostOfAnyFigure, ", not '", text.str(), "'"));
    }
    std::visit(
        [&]<typename T>(T CoreModel::* field) {
          core.*field = static_cast<T>(value);
        },
        figure->field);
  }
  return absl::OkStatus();
}

void ForEachFigure(const CoreModel& core,
                   llvm::function_ref<void(llvm::StringRef, double)> visit) {
  for (const Figure& figure : kFigures) {
    std::visit(
        [&](auto field) {
          visit(figure.name, static_cast<double>(core.*field));
        },
        figure.field);
  }
}

}  // namespace matlower
