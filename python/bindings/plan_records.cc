#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/pipeline/pipeline.h"
#include "cc/report/report.h"
#include "llvm/Support/raw_ostream.h"
#include "python/bindings/records.h"

namespace matlower::python {

namespace json = llvm::json;

absl::StatusOr<json::Array> DescribePlans(llvm::Module& module,
                                          const Settings& settings,
                                          bool prepares) {
  json::Array plans;
  const auto record = [&](const Plan& plan) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    PrintPlan(plan, stream, settings.options.row_major);
    plans.push_back(PlanToJson(plan, settings.options.row_major));
    (*plans.back().getAsObject())["text"] = text;
  };
  absl::Status status =
      WithStageContext(module, settings, [&](const StageContext& context) {
        std::vector<const Stage*> all;
        if (prepares) all = DefaultStages(context.options);
        const auto earlier = llvm::ArrayRef(all).take_until(
            [](const Stage* stage) { return stage->name == "emit"; });
        absl::Status prepared = RunStages(module, earlier, context).status();
        if (!prepared.ok()) return prepared;
        return ForEachPlan(module, context, record).status();
      });
  if (!status.ok()) return status;
  return plans;
}

}  // namespace matlower::python
