#include "cc/target/scheduling_tables.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCSchedule.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

namespace matlower {
namespace {

// LLVM's names for one typical instruction of each kind.
struct Probes {
  llvm::StringLiteral multiply_add, multiply, add, divide, shuffle, load, store;
};

constexpr Probes kNeon{"FMLAv4f32", "FMULv4f32", "FADDv4f32", "FDIVv4f32",
                       "ZIP1v4i32", "LDRQui",    "STRQui"};
// These are for 128, 256 and 512 bits.
constexpr std::array kX86{
    Probes{"VFMADD231PSr", "MULPSrr", "ADDPSrr", "DIVPSrr", "UNPCKLPSrr",
           "MOVUPSrm", "MOVUPSmr"},
    Probes{"VFMADD231PSYr", "VMULPSYrr", "VADDPSYrr", "VDIVPSYrr",
           "VUNPCKLPSYrr", "VMOVUPSYrm", "VMOVUPSYmr"},
    Probes{"VFMADD231PSZr", "VMULPSZrr", "VADDPSZrr", "VDIVPSZrr",
           "VUNPCKLPSZrr", "VMOVUPSZrm", "VMOVUPSZmr"}};

class Tables {
 public:
  Tables(const llvm::MCSubtargetInfo& subtarget,
         const llvm::MCInstrInfo& instructions)
      : subtarget_(subtarget),
        model_(subtarget.getSchedModel()),
        instructions_(instructions) {}

  // Returns null if the tables have no one answer for the instruction.
  const llvm::MCSchedClassDesc* Find(llvm::StringRef name) const {
    // After the pseudo-instructions, opcodes are in the order of their names.
    const auto opcodes = llvm::seq(instructions_.getNumOpcodes());
    const auto found = llvm::partition_point(opcodes, [&](unsigned opcode) {
      return instructions_.get(opcode).isPseudo() ||
             instructions_.getName(opcode) < name;
    });
    if (found == opcodes.end() || instructions_.getName(*found) != name)
      return nullptr;
    const llvm::MCSchedClassDesc* entry =
        model_.getSchedClassDesc(instructions_.get(*found).getSchedClass());
    return entry->isValid() && !entry->isVariant() ? entry : nullptr;
  }

  double PerCycle(const llvm::MCSchedClassDesc& entry) const {
    return 1 / llvm::MCSchedModel::getReciprocalThroughput(subtarget_, entry);
  }

  double Latency(const llvm::MCSchedClassDesc& entry) const {
    return llvm::MCSchedModel::computeInstrLatency(subtarget_, entry);
  }

  // The cycles until a multiply-add can take `entry`'s result as its sum. Arm's
  // cores take that operand late.
  double AccumulateLatency(const llvm::MCSchedClassDesc& entry) const {
    // Of a multiply-add's inputs, the sum is the first.
    return Latency(entry) -
           subtarget_.getReadAdvanceCycles(
               &entry, 0,
               subtarget_.getWriteLatencyEntry(&entry, 0)->WriteResourceID);
  }

  // How many of these kinds together can start in a cycle: each unit counts
  // once, however many of them it serves.
  double PerCycleTogether(
      llvm::ArrayRef<const llvm::MCSchedClassDesc*> entries) const {
    llvm::SmallDenseMap<unsigned, double> rates;
    for (const llvm::MCSchedClassDesc* entry : entries) {
      const auto uses = llvm::make_range(subtarget_.getWriteProcResBegin(entry),
                                         subtarget_.getWriteProcResEnd(entry));
      if (uses.empty()) continue;
      const unsigned index =
          llvm::min_element(uses, [&](const auto& a, const auto& b) {
            return model_.getProcResource(a.ProcResourceIdx)->NumUnits <
                   model_.getProcResource(b.ProcResourceIdx)->NumUnits;
          })->ProcResourceIdx;
      const llvm::MCProcResourceDesc& resource = *model_.getProcResource(index);
      const llvm::ArrayRef<unsigned> units =
          resource.SubUnitsIdxBegin != nullptr
              ? llvm::ArrayRef(resource.SubUnitsIdxBegin, resource.NumUnits)
              : llvm::ArrayRef(index);
      for (const unsigned unit : units) {
        rates[unit] = std::max(
            rates[unit], PerCycle(*entry) / static_cast<double>(units.size()));
      }
    }
    return llvm::sum_of(llvm::make_second_range(rates), 0.0);
  }

 private:
  const llvm::MCSubtargetInfo& subtarget_;
  const llvm::MCSchedModel& model_;
  const llvm::MCInstrInfo& instructions_;
};

}  // namespace

void ReadSchedulingTables(const Target& target,
                          const llvm::MCSubtargetInfo& subtarget,
                          CoreModel& core) {
  const llvm::MCSchedModel& model = subtarget.getSchedModel();
  if (target.isa == Isa::kPortable || !model.hasInstrSchedModel()) return;
  std::string error;
  const std::unique_ptr<llvm::MCInstrInfo> instructions(
      llvm::TargetRegistry::lookupTarget(subtarget.getTargetTriple(), error)
          ->createMCInstrInfo());
  const Tables tables(subtarget, *instructions);
  const Probes& probes =
      target.IsX86()
          ? kX86[target.vector_bits / (core.double_pumped ? 2 : 1) / 256]
          : kNeon;
  const auto* multiply =
      tables.Find(target.fma ? probes.multiply_add : probes.multiply);
  const auto* add = tables.Find(probes.add);
  const auto* shuffle = tables.Find(probes.shuffle);
  if (multiply == nullptr || add == nullptr || shuffle == nullptr) return;
  core.multiplies_per_cycle = tables.PerCycle(*multiply);
  core.vector_operations_per_cycle =
      std::max(core.multiplies_per_cycle,
               tables.PerCycleTogether({multiply, add, shuffle}));
  core.add_latency = std::max(1.0, tables.Latency(*add));
  core.accumulate_latency =
      target.fma ? std::max(1.0, tables.AccumulateLatency(*multiply))
                 : core.add_latency;
  // Some tables leave the divider out, as if it took an instruction each cycle.
  if (const auto* divide = tables.Find(probes.divide);
      divide != nullptr && tables.PerCycle(*divide) < 0.5)
    core.division_cycles = 1 / tables.PerCycle(*divide);
  if (const auto* load = tables.Find(probes.load))
    core.loads_per_cycle = tables.PerCycle(*load);
  if (const auto* store = tables.Find(probes.store))
    core.stores_per_cycle = tables.PerCycle(*store);
  core.instructions_per_cycle = model.IssueWidth;
  // A core that runs in order has no such buffer.
  core.instructions_in_flight = std::max(1U, model.MicroOpBufferSize);
}

}  // namespace matlower
