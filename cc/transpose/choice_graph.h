// Minimises a sum of costs over yes-or-no choices that are coupled in pairs.

#ifndef MATLOWER_CC_TRANSPOSE_CHOICE_GRAPH_H_
#define MATLOWER_CC_TRANSPOSE_CHOICE_GRAPH_H_

#include <array>
#include <vector>

#include "llvm/ADT/DenseMap.h"

namespace matlower {

class ChoiceGraph {
 public:
  // Stands for a choice that is always no.
  static constexpr int kFixed = -1;
  // Indexed by the first choice, then the second.
  using Costs = std::array<std::array<double, 2>, 2>;

  int AddChoice();
  void AddCosts(int first, int second, const Costs& costs);

  // Takes choices out one by one, the least connected first. That is exact for
  // a choice with at most two neighbours, and so for trees, chains and
  // diamonds; any other is tied to its strongest neighbour. The result never
  // costs more than saying no throughout, and says yes only for a gain.
  // Time is O(n log n).
  std::vector<bool> Solve() const;

 private:
  // The total cost is the sum of `bias` over the choices that are yes, and of
  // the `links` between choices that differ. Either may be negative.
  struct Node {
    double bias = 0;
    llvm::SmallDenseMap<int, double, 4> links;
  };

  void Link(int first, int second, double cost);
  void Eliminate(int choice);
  void EliminateExactly(const Node& node);
  void EliminateGreedily(const Node& node);
  void UndoLosses(std::vector<bool>& answers) const;

  std::vector<Node> nodes_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_CHOICE_GRAPH_H_
