// Plans the values that are put together from pieces: chains of updates, and
// views with more axes than an `Access` has.

#ifndef MATLOWER_CC_PLANNER_FUSION_ASSEMBLY_H_
#define MATLOWER_CC_PLANNER_FUSION_ASSEMBLY_H_

#include "cc/planner/fusion/step_graph.h"

namespace matlower {

// Answers `requests` for `last`, a view or an update, with one matrix that each
// piece is written straight into. Where the value is only stored, that matrix
// is the store's destination.
void Assemble(StepGraph& graph, llvm::Instruction& last,
              const Requests& requests);

// Once every node has its matrix: lets each assembly overwrite the value that
// it starts from. A piece that reads what the assembly has overwritten, or may
// have, is computed ahead of it instead.
void OrderAssemblies(StepGraph& graph);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_ASSEMBLY_H_
