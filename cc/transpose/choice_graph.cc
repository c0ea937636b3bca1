#include "cc/transpose/choice_graph.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"

namespace matlower {

int ChoiceGraph::AddChoice() {
  nodes_.emplace_back();
  return static_cast<int>(nodes_.size()) - 1;
}

void ChoiceGraph::AddCosts(int first, int second, const Costs& costs) {
  const double base = costs[0][0];
  if (first == second) {
    if (first != kFixed) nodes_[first].bias += costs[1][1] - base;
  } else if (second == kFixed) {
    nodes_[first].bias += costs[1][0] - base;
  } else if (first == kFixed) {
    nodes_[second].bias += costs[0][1] - base;
  } else {
    const double link = (costs[0][1] + costs[1][0] - base - costs[1][1]) / 2;
    nodes_[first].bias += costs[1][0] - base - link;
    nodes_[second].bias += costs[0][1] - base - link;
    Link(first, second, link);
  }
}

void ChoiceGraph::Link(int first, int second, double cost) {
  if (cost == 0) return;
  nodes_[first].links[second] += cost;
  nodes_[second].links[first] += cost;
}

// The node keeps its own bias and links, to be answered from later.
void ChoiceGraph::Eliminate(int choice) {
  const Node& node = nodes_[choice];
  for (const auto& link : node.links) nodes_[link.first].links.erase(choice);
  if (node.links.size() <= 2) {
    EliminateExactly(node);
  } else {
    EliminateGreedily(node);
  }
}

void ChoiceGraph::EliminateExactly(const Node& node) {
  std::array<std::pair<int, double>, 2> links = {{{kFixed, 0}, {kFixed, 0}}};
  llvm::copy(node.links, links.begin());
  const auto [first, to_first] = links[0];
  const auto [second, to_second] = links[1];
  Costs best;
  for (const int a : {0, 1}) {
    for (const int b : {0, 1}) {
      const double if_no = (a * to_first) + (b * to_second);
      best[a][b] = std::min(if_no, node.bias + to_first + to_second - if_no);
    }
  }
  AddCosts(first, second, best);
}

void ChoiceGraph::EliminateGreedily(const Node& node) {
  // The bias is in effect a link to the fixed choice.
  int leader = kFixed;
  double strongest = node.bias;
  for (const auto [neighbour, cost] : node.links) {
    if (std::abs(cost) > std::abs(strongest)) {
      leader = neighbour;
      strongest = cost;
    }
  }
  const auto hand_over = [&](int neighbour, double cost) {
    if (strongest < 0) cost = -cost;
    AddCosts(leader, neighbour, {{{0, cost}, {cost, 0}}});
  };
  hand_over(kFixed, node.bias);
  for (const auto [neighbour, cost] : node.links) hand_over(neighbour, cost);
}

// Connected groups of yeses gain or lose independently of each other.
void ChoiceGraph::UndoLosses(std::vector<bool>& answers) const {
  std::vector<bool> seen(nodes_.size());
  for (int start = 0; std::cmp_less(start, nodes_.size()); ++start) {
    if (!answers[start] || seen[start]) continue;
    std::vector<int> group = {start};
    seen[start] = true;
    double change = 0;
    for (size_t next = 0; next < group.size(); ++next) {
      const Node& node = nodes_[group[next]];
      change += node.bias;
      for (const auto [neighbour, cost] : node.links) {
        if (!answers[neighbour]) {
          change += cost;
        } else if (!seen[neighbour]) {
          seen[neighbour] = true;
          group.push_back(neighbour);
        }
      }
    }
    for (const int choice : group) answers[choice] = change < 0;
  }
}

std::vector<bool> ChoiceGraph::Solve() const {
  ChoiceGraph rest = *this;
  using Entry = std::pair<unsigned, int>;  // Neighbours, choice.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto enqueue = [&](int choice) {
    queue.emplace(rest.nodes_[choice].links.size(), choice);
  };
  for (int choice = 0; std::cmp_less(choice, nodes_.size()); ++choice) {
    enqueue(choice);
  }
  std::vector<int> order;
  std::vector<bool> eliminated(nodes_.size());
  while (!queue.empty()) {
    const auto [neighbours, choice] = queue.top();
    queue.pop();
    const Node& node = rest.nodes_[choice];
    if (eliminated[choice] || neighbours != node.links.size()) continue;
    eliminated[choice] = true;
    order.push_back(choice);
    rest.Eliminate(choice);
    for (const auto& link : node.links) enqueue(link.first);
  }

  std::vector<bool> answers(nodes_.size());
  for (const int choice : llvm::reverse(order)) {
    double cost_of_yes = rest.nodes_[choice].bias;
    for (const auto [neighbour, cost] : rest.nodes_[choice].links) {
      cost_of_yes += answers[neighbour] ? -cost : cost;
    }
    answers[choice] = cost_of_yes < 0;
  }
  UndoLosses(answers);
  return answers;
}

}  // namespace matlower
