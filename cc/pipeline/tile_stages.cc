#include "cc/pipeline/tile_stages.h"

#include <iterator>

#include "cc/amx/emulate.h"
#include "cc/amx/lower_types.h"
#include "cc/pipeline/planning.h"
#include "cc/planner/planner.h"
#include "llvm/IR/Module.h"

namespace matlower {

absl::StatusOr<bool> RunAmxTypes(llvm::Function& function,
                                 const StageContext& context) {
  if (context.options.amx_registers) {
    return LowerTileTypes(function, TileBackEnd::kUnknown);
  }
  return LowerTileTypes(function, context.is_before_codegen
                                      ? TileBackEnd::kOptimizing
                                      : TileBackEnd::kPresumed);
}

absl::StatusOr<bool> RunAmxEmulate(llvm::Function& function,
                                   const StageContext& context) {
  llvm::Module& module = *function.getParent();
  const auto last = std::prev(module.end());
  absl::StatusOr<bool> changed = EmulateTiles(function);
  // Those products are column-major, and must not get tiles themselves.
  StageContext emulating = context;
  emulating.options.amx_emulate = true;
  emulating.options.row_major = false;
  for (auto added = std::next(last); changed.ok() && added != module.end();
       ++added) {
    if (NeedsLowering(*added)) changed = PlanAndEmit(*added, emulating);
  }
  if (!changed.ok()) return changed;
  return true;
}

}  // namespace matlower
