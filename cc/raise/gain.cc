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

constexpr int64_t kMinMultiplies =
    kLargestUnrolledSide * kLargestUnrolledSide * kLargestUnrolledSide + 1;
constexpr int64_t kMinElements = 16;
// More sums than this come of a loop that LLVM has unrolled already.
constexpr int64_t kMaxSums = 6;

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
           return term.depth != 0 || is_in_memory(term);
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
  const DimSet dims = sum.dims | Only(sum.depth);
  const int inner = OrderOf(dims).front();
  return {
      .sums = nest.Size(sum.dims),
      .depth = nest.space.trips[sum.depth],
      .inner_trips = nest.space.trips[inner],
      .run = sum.dims != 0 ? nest.space.trips[OrderOf(sum.dims).front()] : 1,
      .lanes = target.Lanes(sum.type),
      .is_depth_inner = inner == sum.depth,
      .may_reorder = sum.type->isIntegerTy() || sum.flags.allowReassoc(),
      .is_contiguous = llvm::all_of(sum.inputs, [&](int input) {
        return RunsAlong(nest, nest.terms[input], inner);
      })};
}

absl::Status TooSmall() {
  return absl::InvalidArgumentError(
      "it is so small that LLVM's own code is as fast");
}

// The cycles that the raised code has to beat.
absl::StatusOr<double> SourceCycles(const Nest& nest, const Target& target) {
  double cycles = 0;
  int64_t sums = 0;
  int64_t multiplies = 0;
  for (const Term& term : nest.terms) {
    if (term.kind != Term::Kind::kSum) continue;
    const SumLoops loops = LoopsOf(nest, term, target);
    cycles += LoopCycles(loops, target);
    multiplies = std::max(multiplies, loops.sums * loops.depth);
    ++sums;
  }
  if (sums > kMaxSums)
    return absl::InvalidArgumentError("it has too many sums");
  if (nest.HasProduct()) {
    if (multiplies < kMinMultiplies) return TooSmall();
    return cycles;
  }
  // Element-wise work is raised so that it fuses. It only has to stay in
  // vectors.
  int64_t elements = 0;
  for (const ArrayAccess& access : nest.accesses) {
    if (access.is_store) elements += nest.Size(access.address.dims());
  }
  if (sums != 0 ||
      elements <
          kMinElements * std::max<int64_t>(1, std::ssize(nest.raised_stores)))
    return TooSmall();
  return target.core.scalar_cycles * static_cast<double>(elements);
}

}  // namespace

absl::StatusOr<int64_t> ChooseBand(const Nest& nest,
                                   const Dependences& dependences,
                                   const Target& target) {
  const absl::StatusOr<double> source = SourceCycles(nest, target);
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
    if (cycles < *source) return band;
    return absl::InvalidArgumentError("LLVM's own code would be as fast");
  }
  return absl::InvalidArgumentError(
      "its temporaries would take too much of the stack");
}

}  // namespace matlower::raising
