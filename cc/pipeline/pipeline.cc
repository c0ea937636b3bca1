#include "cc/pipeline/pipeline.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cc/amx/emulate.h"
#include "cc/ir/layout.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/strided_ops.h"
#include "cc/math/lower_math.h"
#include "cc/pipeline/planning.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

using FunctionFilter = llvm::function_ref<bool(const llvm::Function&)>;

absl::Status CheckRowStride(const llvm::Value* stride, Shape shape) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(stride);
  if (constant == nullptr || constant->uge(shape.cols)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the stride is ", constant->getZExtValue(), ", but each row of this ",
      "row-major matrix has ", shape.cols, " elements"));
}

// Finds what LLVM's verifier lets through but no stage can lower.
absl::Status CheckIntrinsic(const llvm::CallBase& call, bool row_major) {
  if (CallsMultiplyAdd(&call) && !llvm::isa<MatrixMultiplyAdd>(call)) {
    return absl::InvalidArgumentError(absl::StrCat(
        call.getCalledFunction()->getName().str(),
        " takes two operands, their three constant sizes, and an addend of "
        "the result's type"));
  }
  const auto is_scalable = [](const llvm::Value* value) {
    return value->getType()->isScalableTy();
  };
  if (is_scalable(&call) || llvm::any_of(call.args(), is_scalable)) {
    return absl::UnimplementedError(absl::StrCat(
        call.getCalledFunction()->getName().str(),
        " works on a scalable vector, but a matrix needs a fixed size"));
  }
  if (!row_major) return absl::OkStatus();
  if (const auto* load = llvm::dyn_cast<MatrixLoad>(&call)) {
    return CheckRowStride(load->stride(), load->shape());
  }
  if (const auto* store = llvm::dyn_cast<MatrixStore>(&call)) {
    return CheckRowStride(store->stride(), store->shape());
  }
  return absl::OkStatus();
}

std::optional<Failure> CheckFunction(llvm::Function& function, bool row_major) {
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (!IsMatrixOperation(inst) && !NamesLinalgOp(&inst) && !CallsMathOp(inst))
      continue;
    const auto& call = llvm::cast<llvm::CallBase>(inst);
    absl::Status status = CallsStridedOp(call) ? CheckStridedOp(call)
                          : CallsMathOp(call)  ? CheckMathOp(call)
                          : NamesLinalgOp(&call)
                              ? CheckLinalgCall(call)
                              : CheckIntrinsic(call, row_major);
    if (!status.ok()) return Failure{&function, inst.getDebugLoc(), status};
  }
  return std::nullopt;
}

// The back end takes what a function doesn't name from the machine. It is
// written down here, since the kernels need it even if a linker compiles them
// later.
bool NameCpu(llvm::Function& function, const llvm::TargetMachine& machine) {
  bool changed = false;
  for (const auto [name, value] :
       {std::pair("target-cpu", machine.getTargetCPU()),
        std::pair("target-features", machine.getTargetFeatureString())}) {
    if (value.empty() || function.hasFnAttribute(name)) continue;
    function.addFnAttr(name, value);
    changed = true;
  }
  return changed;
}

// Sets up what every stage expects of a function, and collects the results.
class Runner {
 public:
  Runner(llvm::Module& module, const StageContext& context)
      : module_(&module),
        row_major_(context.options.row_major),
        machine_(context.machine) {}
  Runner(llvm::Function& function, const StageContext& context)
      : function_(&function),
        row_major_(context.options.row_major),
        machine_(context.machine) {}

  void Run(FunctionFilter applies_to,
           llvm::function_ref<absl::StatusOr<bool>(llvm::Function&)> work) {
    // The functions are listed first, since a stage may add more.
    std::vector<llvm::Function*> functions;
    for (llvm::Function& function : Scope()) {
      if (!function.isDeclaration() && !failed_.contains(&function) &&
          applies_to(function)) {
        functions.push_back(&function);
      }
    }
    for (llvm::Function* function : functions) RunOn(*function, work);
  }

  void Run(const Stage& stage, const StageContext& context,
           FunctionFilter filter) {
    Run(
        [&](const llvm::Function& function) {
          return filter(function) && stage.applies_to(function);
        },
        [&](llvm::Function& function) { return stage.run(function, context); });
  }

  void NoteChange(bool changed) { outcome_.changed |= changed; }

  Outcome Finish() && {
    if (module_ != nullptr && (outcome_.changed || flipped_))
      DropUnusedIntrinsics();
    return std::move(outcome_);
  }

 private:
  llvm::iterator_range<llvm::Module::iterator> Scope() const {
    if (module_ != nullptr) return module_->functions();
    return {function_->getIterator(), std::next(function_->getIterator())};
  }

  void RunOn(llvm::Function& function,
             llvm::function_ref<absl::StatusOr<bool>(llvm::Function&)> work) {
    if (std::optional<Failure> failure = CheckFunction(function, row_major_)) {
      Fail(*std::move(failure));
      return;
    }
    // In an unreachable block, an instruction can be its own operand.
    NoteChange(llvm::EliminateUnreachableBlocks(function));
    if (machine_ != nullptr) NoteChange(NameCpu(function, *machine_));
    flipped_ |= row_major_;
    if (row_major_) FlipLayout(function);
    const absl::StatusOr<bool> changed = work(function);
    if (row_major_) FlipLayout(function);
    NoteChange(changed.value_or(true));
    if (!changed.ok()) Fail({&function, {}, changed.status()});
  }

  void Fail(Failure failure) {
    failed_.insert(failure.function);
    outcome_.failures.push_back(std::move(failure));
  }

  void DropUnusedIntrinsics() {
    for (llvm::Function& function : llvm::make_early_inc_range(*module_)) {
      if ((IsMatrixIntrinsic(function.getIntrinsicID()) ||
           IsStridedOp(function) || IsLinalgOp(function) ||
           IsMathOp(function) || IsMultiplyAdd(function)) &&
          function.use_empty()) {
        function.eraseFromParent();
        outcome_.changed = true;
      }
    }
  }

  // One of these is null.
  llvm::Module* module_ = nullptr;
  llvm::Function* function_ = nullptr;
  bool row_major_;
  const llvm::TargetMachine* machine_;
  bool flipped_ = false;
  llvm::DenseSet<const llvm::Function*> failed_;
  Outcome outcome_;
};

}  // namespace

absl::Status Outcome::status() const {
  if (failures.empty()) return absl::OkStatus();
  const Failure& first = failures.front();
  std::string place;
  if (const llvm::DILocation* location = first.location.get()) {
    place = absl::StrCat(location->getFilename().str(), ":",
                         location->getLine(), ":", location->getColumn(), ": ");
  }
  return {first.status.code(),
          absl::StrCat(place, "in function '", first.function->getName().str(),
                       "': ", first.status.message())};
}

MachineTti::MachineTti(const llvm::TargetMachine* machine)
    : machine_(machine) {}

MachineTti::~MachineTti() = default;

const llvm::TargetTransformInfo& MachineTti::operator()(
    llvm::Function& function) {
  latest_ = std::make_unique<llvm::TargetTransformInfo>(
      machine_ != nullptr
          ? machine_->getTargetTransformInfo(function)
          : llvm::TargetTransformInfo(function.getDataLayout()));
  return *latest_;
}

Outcome RunStages(llvm::Module& module, llvm::ArrayRef<const Stage*> stages,
                  const StageContext& context) {
  Runner runner(module, context);
  for (const Stage* stage : stages) {
    if (stage->run_on_module != nullptr) {
      runner.NoteChange(stage->run_on_module(module));
    }
    runner.Run(*stage, context, [](const llvm::Function&) { return true; });
  }
  return std::move(runner).Finish();
}

Outcome RunStages(llvm::Function& function, llvm::ArrayRef<const Stage*> stages,
                  const StageContext& context) {
  Runner runner(function, context);
  for (const Stage* stage : stages) {
    runner.Run(*stage, context, [](const llvm::Function&) { return true; });
  }
  return std::move(runner).Finish();
}

Outcome Lower(llvm::Module& module, const StageContext& context) {
  return RunStages(module, DefaultStages(context.options), context);
}

Outcome LowerLeftovers(llvm::Module& module, const StageContext& context) {
  Runner runner(module, context);
  if (context.is_before_codegen) runner.NoteChange(WithdrawVectorForms(module));
  llvm::DenseSet<const llvm::Function*> chosen;
  for (const llvm::Function& function : module) {
    if (HasLeftovers(function) ||
        (context.options.amx_emulate && NeedsTileEmulation(function))) {
      chosen.insert(&function);
    }
  }
  for (const Stage* stage : DefaultStages(context.options)) {
    runner.Run(*stage, context, [&](const llvm::Function& function) {
      return chosen.contains(&function);
    });
  }
  return std::move(runner).Finish();
}

Outcome ForEachPlan(llvm::Module& module, const StageContext& context,
                    llvm::function_ref<void(const Plan&)> visit) {
  Runner runner(module, context);
  runner.Run(HasPlan, [&](llvm::Function& function) -> absl::StatusOr<bool> {
    absl::Status status = WithPlan(function, context, [&](const Plan& plan) {
      visit(plan);
      return absl::OkStatus();
    });
    if (!status.ok()) return status;
    return false;
  });
  return std::move(runner).Finish();
}

}  // namespace matlower
