#include "cc/target/core_model.h"

#include "cc/target/target.h"

namespace matlower {

CoreModel DescribeCore(const Target& target) {
  CoreModel core;
  if (!target.IsX86()) return core;
  core.splits_instructions =
      target.cpu == "znver1" && target.vector_bits == 256;
  core.may_split = target.isa == Isa::kAvx2 && target.vector_bits == 256 &&
                   (target.cpu.empty() || target.cpu.starts_with("x86-64"));
  core.double_pumped = core.splits_instructions ||
                       (target.cpu == "znver4" && target.vector_bits == 512);
  // Intel's cores shuffle 512 bits on one of the two ports that multiply.
  if (target.vector_bits == 512 && !target.cpu.starts_with("znver"))
    core.shuffle_cycles = 0.625;
  return core;
}

}  // namespace matlower
