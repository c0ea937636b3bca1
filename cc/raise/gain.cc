#include "cc/raise/gain.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "absl/status/status.h"
#include "cc/cost/loop_nest.h"
#include "cc/ir/small_frame.h"
#include "cc/raise/candidates.h"
#include "cc/raise/statements.h"
#include "cc/raise/trial.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower::raising {
namespace {

constexpr int64_t kMinMultiplies = 32;
constexpr int64_t kMinElements = 16;
// More sums than this come of a loop that LLVM has unrolled already.
constexpr int64_t kMaxSums = 6;

// What doing several products at once has to gain, since it may take copies.
constexpr double kMinBatchGain = 1.05;

// Whether each trip of the outermost loop has a product of its own, which is
// not just a column of the whole.
bool IsBatched(const Nest& nest) {
  return llvm::any_of(nest.terms, [](const Term& term) {
    return (term.depth & ~Only(0)) != 0 &&
           ((term.depth & Only(0)) != 0 ||
            llvm::popcount((term.dims | term.depth) & ~Only(0)) >= 3);
  });
}

// Whether the statements can start again where a band has ended.
bool MayGoInBands(const Nest& nest) {
  const auto is_in_memory = [&](const Term& sum) {
    return llvm::any_of(nest.accesses, [&](const ArrayAccess& store) {
      return store.updates >= 0 && &nest.terms[store.term] == &sum;
    });
  };
  return nest.cut == nullptr && nest.space.dims.contains(nest.space.root) &&
         llvm::all_of(nest.results,
                      [&](const Result& result) {
                        return nest.terms[result.term].kind ==
                               Term::Kind::kIndex;
                      }) &&
         llvm::all_of(nest.terms, [&](const Term& term) {
           return (term.depth & Only(0)) == 0 || is_in_memory(term);
         });
}

// Whether each array under `term` is read in order along `dim`, or not along
// it.
bool RunsAlong(const Nest& nest, const Term& term, int dim) {
  if (term.kind == Term::Kind::kLoad) {
    const ArrayAccess& access = nest.accesses[term.access];
    const int64_t step = std::abs(access.address.steps[dim]);
    return step == 0 || step == access.element_bytes;
  }
  return llvm::all_of(term.inputs, [&](int input) {
    return (term.dims & Only(dim)) == 0 ||
           RunsAlong(nest, nest.terms[input], dim);
  });
}

SumLoops LoopsOf(const Nest& nest, const Term& sum, const Target& target) {
  const DimSet dims = sum.dims | sum.depth;
  const int inner = OrderOf(dims).front();
  return {
      .sums = nest.Size(sum.dims),
      .depth = nest.Size(sum.depth),
      .inner_trips = nest.space.trips[inner],
      .run = sum.dims != 0 ? nest.space.trips[OrderOf(sum.dims).front()] : 1,
      .lanes = target.Lanes(sum.type),
      .is_depth_inner = (sum.depth & Only(inner)) != 0,
      .may_reorder = sum.type->isIntegerTy() || sum.flags.allowReassoc(),
      .is_contiguous = llvm::all_of(sum.inputs, [&](int input) {
        return RunsAlong(nest, nest.terms[input], inner);
      })};
}

absl::Status TooSmall() {
  return absl::InvalidArgumentError(
      "it is so small that LLVM's own code is as fast");
}

// Such a product ends up in registers, among the scalar code around it.
bool IsTiny(const Nest& nest, const Term& sum) {
  const DimSet dims = sum.dims | sum.depth;
  const Order order = OrderOf(dims);
  return nest.Size(dims) < kMinMultiplies ||
         (order.size() <= 3 && llvm::all_of(
                                   order,
                                   [&](int dim) {
                                     return nest.space.trips[dim] <=
                                            kLargestUnrolledSide;
                                   }));
}

// LLVM makes a memcpy of such a nest, and may then keep one array for the two.
bool IsLargeCopy(const Nest& nest) {
  if (nest.accesses.size() != 2 || nest.terms.size() != 1) return false;
  const ArrayAccess& load = nest.accesses[0];
  return load.address.steps == nest.accesses[1].address.steps &&
         nest.Size(load.address.dims()) * load.element_bytes > kMaxNestBytes;
}

// Element-wise work is raised so that it fuses. It only has to beat scalar
// code.
absl::StatusOr<double> ElementWiseCycles(const Nest& nest,
                                         const Target& target) {
  if (IsLargeCopy(nest)) return absl::InvalidArgumentError("it only copies");
  int64_t elements = 0;
  for (const ArrayAccess& access : nest.accesses) {
    if (access.is_store) elements += nest.Size(access.address.dims());
  }
  if (elements <
      kMinElements * std::max<int64_t>(1, std::ssize(nest.raised_stores)))
    return TooSmall();
  double cycles = target.core.scalar_cycles * static_cast<double>(elements);
  for (const Term& term : nest.terms) {
    const auto* inst = llvm::dyn_cast<llvm::Instruction>(term.value);
    if (term.kind == Term::Kind::kLaneWise &&
        inst->getOpcode() == llvm::Instruction::FDiv)
      cycles += target.core.division_cycles *
                static_cast<double>(nest.Size(term.dims));
  }
  return cycles;
}

// The cycles that the raised code has to beat.
absl::StatusOr<double> SourceCycles(const Nest& nest, bool may_overlap,
                                    const Target& target) {
  double cycles = 0;
  int64_t sums = 0;
  bool is_tiny = true;
  for (const Term& term : nest.terms) {
    if (term.kind != Term::Kind::kSum) continue;
    SumLoops loops = LoopsOf(nest, term, target);
    loops.may_overlap = may_overlap;
    cycles += LoopCycles(loops, target);
    is_tiny = is_tiny && IsTiny(nest, term);
    ++sums;
  }
  if (sums == 0) return ElementWiseCycles(nest, target);
  if (sums > kMaxSums)
    return absl::InvalidArgumentError("it has too many sums");
  if (is_tiny || !nest.HasProduct()) return TooSmall();
  return cycles;
}

}  // namespace

absl::StatusOr<int64_t> ChooseBand(const Nest& nest,
                                   const Dependences& dependences,
                                   const Target& target) {
  const absl::StatusOr<double> source =
      SourceCycles(nest, !dependences.tests.empty(), target);
  if (!source.ok()) return source.status();
  const int64_t all = nest.space.trips[0];
  const bool in_bands = MayGoInBands(nest);
  for (int64_t band = all; band == all || (in_bands && band > 1);
       band = static_cast<int64_t>(llvm::bit_floor<uint64_t>(band - 1))) {
    const absl::StatusOr<Trial> trial =
        TryBand(nest, dependences, band, target);
    if (absl::IsResourceExhausted(trial.status())) continue;
    if (!trial.ok()) return trial.status();
    if (trial->frame_bytes > kMaxNestBytes) continue;
    const int64_t bands = all / band;
    const absl::StatusOr<Trial> rest =
        all % band != 0 ? TryBand(nest, dependences, all % band, target)
                        : Trial();
    if (!rest.ok() || rest->frame_bytes > kMaxNestBytes) continue;
    const double cycles =
        trial->cycles * static_cast<double>(bands) + rest->cycles +
        (nest.HasProduct() ? OverlapTestCycles(dependences.tests.size()) : 0);
    if (in_bands && IsBatched(nest)) {
      const absl::StatusOr<Trial> one = TryBand(nest, dependences, 1, target);
      if (one.ok() &&
          one->cycles * static_cast<double>(all) < kMinBatchGain * cycles)
        return absl::InvalidArgumentError(
            "its inner loops are better raised alone");
    }
    if (cycles < *source) return band;
    return absl::InvalidArgumentError("LLVM's own code would be as fast");
  }
  return absl::InvalidArgumentError(
      "its temporaries would take too much of the stack");
}

}  // namespace matlower::raising
