// Guesses how often each block of a region runs.

#ifndef MATLOWER_CC_STACK_ANALYSIS_ODDS_H_
#define MATLOWER_CC_STACK_ANALYSIS_ODDS_H_

#include <vector>

#include "cc/stack/analysis/region.h"
#include "cc/stack/analysis/variation.h"

namespace matlower::stack {

struct Odds {
  // The runs in one trip, and in one group of trips.
  double alone = 1;
  double in_group = 1;
  // Whether the block is on a path that the source marks as unlikely.
  bool is_rare = false;
  // Whether, when a group runs it, that is mostly with all its items.
  bool is_mostly_full = true;
  // Whether, for an item alone, LLVM would vectorise the loop around the block.
  bool is_in_vector_loop = false;
};

// Whether `loop` only runs an inner one in long bursts, with a call between.
bool OnlyPolls(const llvm::Loop& loop);

double GuessTrips(const llvm::Loop& loop, llvm::ScalarEvolution& evolution);

// By position.
std::vector<Odds> GuessOdds(const Region& region, const Variation& variation,
                            llvm::ScalarEvolution& evolution);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_ODDS_H_
