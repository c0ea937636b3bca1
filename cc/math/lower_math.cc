#include "cc/math/lower_math.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cc/emit/vector/loops.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/math/formulas.h"
#include "cc/math/library.h"
#include "cc/math/term.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/VFABIDemangler.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace matlower {
namespace {

using math::Site;
using math::Term;
using Terms = llvm::SmallVector<Term, 3>;

// A function with more formulas than this calls one copy of each. Code of that
// size would take long to compile, and would overflow the CPU's caches.
constexpr size_t kMaxFormulasInPlace = 96;

// A long formula is one chain, longer than a core can see past. So this many
// registers' worth go through it together, a step at a time.
int InterleavingOf(MathFunction function, const Target& target) {
  return math::IsForVectorsOnly(function) && math::HasFormula(function, target)
             ? std::max(target.vector_registers / 8, 1)
             : 1;
}

// It marks a vector form that the vectoriser may call, and names its function.
constexpr llvm::StringLiteral kOfferedAttribute = "matlower-offered";

// Calls that are computed together: one, or circular functions of one angle.
struct Job {
  llvm::SmallVector<llvm::Instruction*, 2> calls;
  llvm::SmallVector<MathFunction, 2> functions;
};

Terms ApplyFormulas(llvm::ArrayRef<MathFunction> functions,
                    llvm::ArrayRef<Term> operands) {
  math::Formulas formulas = math::EmitFormulas(functions, operands);
  if (formulas.is_beyond)
    math::RedoLanes(*formulas.is_beyond, functions, operands, formulas.results);
  return formulas.results;
}

// `count` lanes from `start` on. Those past the end repeat the last one, since
// an unusual value in any lane sends a function down its slow path.
Term Piece(Term x, int start, int count) {
  llvm::IRBuilderBase& builder = x.site().builder;
  const auto lanes = static_cast<int>(LaneCount(x.value()->getType()));
  if (lanes == count) return x;
  llvm::Value* scalar = lanes == 0 ? x.value() : llvm::getSplatValue(x.value());
  if (scalar != nullptr)
    return {x.site(), builder.CreateVectorSplat(count, scalar)};
  llvm::SmallVector<int, 16> mask;
  for (int lane = start; lane < start + count; ++lane)
    mask.push_back(std::min(lane, lanes - 1));
  return {x.site(), builder.CreateShuffleVector(x.value(), mask)};
}

// Runs `apply` on pieces of `width` lanes, and joins each of its results.
Terms ByPieces(llvm::ArrayRef<Term> operands, int width,
               llvm::function_ref<Terms(llvm::ArrayRef<Term>)> apply) {
  const Site site = operands.front().site();
  const auto lanes =
      static_cast<int>(LaneCount(operands.front().value()->getType()));
  llvm::SmallVector<Values, 3> pieces;
  for (int start = 0; start < std::max(lanes, 1); start += width) {
    const Terms results = apply(llvm::map_to_vector<2>(
        operands, [&](Term operand) { return Piece(operand, start, width); }));
    pieces.resize(results.size());
    for (const auto [list, result] : llvm::zip(pieces, results))
      list.push_back(result.value());
  }
  return llvm::map_to_vector<3>(pieces, [&](const Values& list) {
    const Term whole(site, list.size() == 1
                               ? list[0]
                               : llvm::concatenateVectors(site.builder, list));
    if (lanes != 0) return Piece(whole, 0, lanes);
    return Term(site,
                site.builder.CreateExtractElement(whole.value(), uint64_t{0}));
  });
}

Term CallVectorFormByPieces(MathFunction function,
                            llvm::ArrayRef<Term> operands) {
  const Term x = operands.front();
  return ByPieces(operands, x.site().target.Lanes(x.value()->getType()),
                  [&](llvm::ArrayRef<Term> pieces) {
                    return Terms{math::CallVectorForm(function, pieces)};
                  })[0];
}

llvm::Function* OutOfLine(Site site, MathFunction function, llvm::Type* type) {
  return math::Helper(site, "apply", function, type,
                      [&](llvm::ArrayRef<Term> operands) {
                        return math::HasFormula(function, site.target)
                                   ? ApplyFormulas(function, operands)[0]
                                   : CallVectorFormByPieces(function, operands);
                      });
}

// Moves what `call` needs to before `here`, which precedes it in its block.
// Fails if that includes a function's result, or if an effect lies between.
bool HoistOperands(llvm::Instruction& call, llvm::Instruction& here) {
  llvm::SmallPtrSet<llvm::Value*, 16> needed(llvm::from_range,
                                             call.operand_values());
  llvm::SmallVector<llvm::Instruction*, 16> moved;
  for (llvm::Instruction* inst = call.getPrevNode(); inst != &here;
       inst = inst->getPrevNode()) {
    if (inst->mayHaveSideEffects()) return false;
    if (!needed.contains(inst)) continue;
    if (MathFunctionOf(*inst)) return false;
    needed.insert_range(inst->operand_values());
    moved.push_back(inst);
  }
  if (needed.contains(&here)) return false;
  for (llvm::Instruction* inst : llvm::reverse(moved))
    inst->moveBefore(here.getIterator());
  return true;
}

class Lowering {
 public:
  Lowering(llvm::Function& function, const Target& target)
      : function_(function), target_(target), builder_(function.getContext()) {
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      if (const std::optional<MathFunction> found = MathFunctionOf(inst))
        Add(inst, *found);
    }
  }

  bool OfferVectorForms(int bits) {
    if (scalars_.empty() || bits < 128) return false;
    const llvm::DominatorTree dominators(function_);
    const llvm::LoopInfo loops(dominators);
    Target narrowed = target_;
    narrowed.vector_bits = std::min(bits, target_.vector_bits);
    bool changed = false;
    for (const auto [call, function] : scalars_) {
      const llvm::Loop* loop = loops.getLoopFor(call->getParent());
      // A call that only some trips make would be made for all of them.
      if (loop != nullptr && loop->isInnermost() &&
          loop->getLoopLatch() != nullptr &&
          dominators.dominates(call->getParent(), loop->getLoopLatch()) &&
          !call->hasFnAttr(llvm::VFABI::MappingsAttrName)) {
        Offer(*call, function, narrowed);
        changed = true;
      }
    }
    return changed;
  }

  bool Run() {
    const bool is_crowded =
        static_cast<size_t>(llvm::count_if(jobs_, [&](const Job& job) {
          return math::HasFormula(job.functions[0], target_);
        })) > kMaxFormulasInPlace;
    if (!is_crowded) JoinNeighbours();
    for (const Job& job : jobs_) {
      llvm::Instruction* first = job.calls.front();
      builder_.SetInsertPoint(first);
      Terms operands;
      for (unsigned i = 0; i < InfoOf(job.functions[0]).operands; ++i)
        operands.emplace_back(Site{builder_, target_}, first->getOperand(i));
      const Terms results = Compute(job.functions, operands, is_crowded);
      for (const auto [call, result] : llvm::zip_equal(job.calls, results)) {
        call->replaceAllUsesWith(result.value());
        call->eraseFromParent();
      }
    }
    return !jobs_.empty();
  }

 private:
  void Add(llvm::Instruction& inst, MathFunction function) {
    const bool is_vector = inst.getType()->isVectorTy();
    if (!llvm::isa<MathCall>(inst)) {
      if (!math::GainsFromVectors(inst, target_)) return;
      if (!is_vector) {
        if (auto* call = llvm::dyn_cast<llvm::CallInst>(&inst))
          scalars_.emplace_back(call, function);
        return;
      }
    }
    if (is_vector)
      on_vectors_.insert({function, inst.getType()->getScalarType()});
    size_t index = jobs_.size();
    if (math::IsCircular(function)) {
      index = angles_.try_emplace({inst.getParent(), inst.getOperand(0)}, index)
                  .first->second;
    }
    if (index == jobs_.size()) jobs_.emplace_back();
    jobs_[index].calls.push_back(&inst);
    jobs_[index].functions.push_back(function);
  }

  // Readies `later` to be computed along with `first`, if it can be.
  bool BringTogether(const Job& first, const Job& later) const {
    llvm::Instruction& here = *first.calls[0];
    llvm::Instruction& call = *later.calls[0];
    return later.functions == first.functions &&
           call.getParent() == here.getParent() &&
           call.getType() == here.getType() &&
           LaneCount(call.getType()) == target_.Lanes(call.getType()) &&
           HoistOperands(call, here);
  }

  // Replaces the calls of `group` by one on all their lanes.
  Job Join(llvm::ArrayRef<Job> group) {
    const MathFunction function = group[0].functions[0];
    builder_.SetInsertPoint(group[0].calls[0]);
    Values operands;
    for (unsigned i = 0; i < InfoOf(function).operands; ++i) {
      operands.push_back(llvm::concatenateVectors(
          builder_, llvm::map_to_vector<4>(group, [&](const Job& job) {
            return job.calls[0]->getOperand(i);
          })));
    }
    llvm::CallInst* joined = builder_.CreateCall(
        DeclareMathOp(*function_.getParent(), function, operands[0]->getType()),
        operands);
    const int lanes = target_.Lanes(joined->getType());
    for (const auto [index, job] : llvm::enumerate(group)) {
      job.calls[0]->replaceAllUsesWith(Piece({{builder_, target_}, joined},
                                             static_cast<int>(index) * lanes,
                                             lanes)
                                           .value());
    }
    for (const Job& job : group) job.calls[0]->eraseFromParent();
    return {{joined}, {function}};
  }

  void JoinNeighbours() {
    std::vector<Job> joined;
    for (llvm::ArrayRef<Job> rest = jobs_; !rest.empty();) {
      const size_t others =
          rest.take_front(InterleavingOf(rest[0].functions[0], target_))
              .drop_front()
              .take_while(
                  [&](const Job& job) { return BringTogether(rest[0], job); })
              .size();
      joined.push_back(others == 0 ? rest[0]
                                   : Join(rest.take_front(others + 1)));
      rest = rest.drop_front(others + 1);
    }
    jobs_ = std::move(joined);
  }

  Terms Compute(llvm::ArrayRef<MathFunction> functions,
                llvm::ArrayRef<Term> operands, bool is_crowded) {
    const MathFunction function = functions.front();
    llvm::Type* type = operands.front().value()->getType();
    // A scalar goes the way of the vectors, whose remainder it may be.
    const bool has_vectors =
        on_vectors_.contains({function, type->getScalarType()});
    const bool has_formula = math::HasFormula(function, target_) &&
                             (has_vectors || !math::IsForVectorsOnly(function));
    const auto apply = [&](llvm::ArrayRef<Term> pieces) -> Terms {
      if (!has_formula) return {math::CallScalarForm(function, pieces)};
      // A division must see whether its divisor is a splat.
      if (!is_crowded || InfoOf(function).IsOnIntegers())
        return ApplyFormulas(functions, pieces);
      return llvm::map_to_vector<3>(functions, [&](MathFunction each) {
        const Term x = pieces.front();
        return math::Call(OutOfLine(x.site(), each, x.value()->getType()),
                          pieces);
      });
    };
    if (!has_formula && has_vectors &&
        math::HasVectorForm(function, function_, target_)) {
      return {CallVectorFormByPieces(function, operands)};
    }
    const int width = target_.Lanes(type);
    const int together =
        is_crowded || !has_formula ? 1 : InterleavingOf(function, target_);
    return LaneCount(type) > together * width ? ByPieces(operands, width, apply)
                                              : apply(operands);
  }

  void Offer(llvm::CallInst& call, MathFunction function,
             const Target& target) {
    builder_.SetInsertPoint(&call);
    llvm::SmallVector<std::string, 2> variants;
    // Floats have only as many lanes as doubles in a loop that has both.
    for (int lanes = target.Lanes(call.getType());
         lanes >= target.Lanes(builder_.getDoubleTy()); lanes /= 2) {
      llvm::Function* variant =
          OutOfLine({builder_, target}, function,
                    llvm::FixedVectorType::get(call.getType(), lanes));
      variant->addFnAttr(kOfferedAttribute, InfoOf(function).name);
      llvm::appendToCompilerUsed(*function_.getParent(), variant);
      variants.push_back(absl::StrCat("_ZGV_LLVM_N", lanes,
                                      std::string(call.arg_size(), 'v'), "_",
                                      call.getCalledOperand()->getName().str(),
                                      "(", variant->getName().str(), ")"));
    }
    llvm::VFABI::setVectorVariantNames(&call, variants);
  }

  llvm::Function& function_;
  const Target& target_;
  llvm::IRBuilder<> builder_;
  std::vector<Job> jobs_;
  // The scalar calls that are left as they are.
  std::vector<std::pair<llvm::CallInst*, MathFunction>> scalars_;
  // The job for each angle in each block.
  llvm::DenseMap<std::pair<llvm::BasicBlock*, llvm::Value*>, size_t> angles_;
  llvm::DenseSet<std::pair<MathFunction, llvm::Type*>> on_vectors_;
};

// Also erases the helpers that only it called.
void EraseIfUnused(llvm::Function& helper) {
  helper.removeDeadConstantUsers();
  if (!helper.use_empty() || !helper.hasLocalLinkage()) return;
  llvm::SmallSetVector<llvm::Function*, 4> callees;
  for (llvm::Instruction& inst : llvm::instructions(helper)) {
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&inst))
      callees.insert(call->getCalledFunction());
  }
  helper.eraseFromParent();
  const auto handles = llvm::to_vector_of<llvm::WeakVH>(callees);
  for (llvm::Value* callee : handles) {
    if (callee != nullptr) EraseIfUnused(*llvm::cast<llvm::Function>(callee));
  }
}

}  // namespace

bool WithdrawVectorForms(llvm::Module& module) {
  const auto is_offered = [](const llvm::Constant* value) {
    const auto* function = llvm::dyn_cast<llvm::Function>(value);
    return function != nullptr && function->hasFnAttribute(kOfferedAttribute);
  };
  const auto offered =
      llvm::filter_to_vector(llvm::make_pointer_range(module), is_offered);
  if (offered.empty()) return false;
  llvm::removeFromUsedLists(module, is_offered);
  for (llvm::Function* form : offered) {
    const MathFunctionInfo* info = FindMathFunction(
        form->getFnAttribute(kOfferedAttribute).getValueAsString());
    for (llvm::User* user : llvm::make_early_inc_range(form->users())) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      if (call == nullptr || info == nullptr ||
          call->getCalledOperand() != form)
        continue;
      call->setCalledFunction(
          DeclareMathOp(module, info->function, call->getType()));
    }
    EraseIfUnused(*form);
  }
  return true;
}

bool LowerMath(llvm::Function& function, const Target& target,
               int vectorizer_bits) {
  Lowering lowering(function, target);
  const bool has_offered =
      lowering.OfferVectorForms(target.vector_bits == 0 ? 0 : vectorizer_bits);
  return lowering.Run() || has_offered;
}

}  // namespace matlower
