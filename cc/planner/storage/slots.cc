#include "cc/planner/storage/slots.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"

namespace matlower {
namespace {

// Step s reads at time 2s and writes at time 2s + 1.
int ReadTime(int step) { return 2 * step; }
int WriteTime(int step) { return 2 * step + 1; }

int MatrixBuiltLate(const Step& step) {
  const SparseOperand* sparse = step.sparse();
  return sparse != nullptr && sparse->is_built_late
             ? step.Operand(sparse->role).matrix
             : kNone;
}

// The times at which memory holds something that is still needed, and what.
// Copies have the same content, so their ranges may overlap in one slot.
class LiveRange {
 public:
  void Add(int begin, int end, int content) {
    if (begin >= end) return;
    auto next = FirstEndingAfter(begin);
    while (next != segments_.end() && next->first < end) {
      begin = std::min(begin, next->first);
      end = std::max(end, next->second.end);
      next = segments_.erase(next);
    }
    segments_[begin] = {end, content};
  }

  // Takes over `other`'s segments, unless that would lose a value.
  bool Absorb(LiveRange& other) {
    for (const auto& [begin, segment] : other.segments_) {
      for (auto next = FirstEndingAfter(begin);
           next != segments_.end() && next->first < segment.end; ++next) {
        if (next->second.content != segment.content) return false;
      }
    }
    for (const auto& [begin, segment] : std::exchange(other.segments_, {})) {
      Add(begin, segment.end, segment.content);
    }
    return true;
  }

  // `times` ascend.
  bool ContainsAny(llvm::ArrayRef<int> times) const {
    return llvm::any_of(segments_, [&](const auto& segment) {
      const int* next = llvm::lower_bound(times, segment.first);
      return next != times.end() && *next < segment.second.end;
    });
  }

  size_t size() const { return segments_.size(); }
  int begin() const { return segments_.begin()->first; }
  int end() const { return segments_.rbegin()->second.end; }

 private:
  struct Segment {
    int end;
    int content;
  };

  std::map<int, Segment>::iterator FirstEndingAfter(int time) {
    const auto next = segments_.upper_bound(time);
    return next != segments_.begin() && std::prev(next)->second.end > time
               ? std::prev(next)
               : next;
  }

  std::map<int, Segment> segments_;
};

class SlotAssigner {
 public:
  SlotAssigner(const llvm::LoopInfo& loops, Plan& plan)
      : loops_(loops),
        plan_(plan),
        ranges_(plan.matrices.size()),
        writer_(plan.matrices.size(), kNone),
        content_(plan.matrices.size()),
        leader_(plan.matrices.size()) {
    std::iota(content_.begin(), content_.end(), 0);
    std::iota(leader_.begin(), leader_.end(), 0);
  }

  void Run() {
    const auto steps = static_cast<int>(plan_.steps.size());
    for (int step = 0; step < steps; ++step) {
      spans_.try_emplace(BlockOf(step), Span{ReadTime(step), 0})
          .first->second.end = ReadTime(step + 1);
    }
    for (int step = 0; step < steps; ++step) AddLiveness(step);
    // After a longjmp, a value is needed again that seemed dead.
    const bool may_share = !plan_.function->callsFunctionThatReturnsTwice();
    if (may_share) CoalesceCopies();
    ShareSlots(may_share);
    MarkSlotsThatOutliveCalls();
  }

 private:
  struct Span {
    int begin;
    int end;
  };

  const llvm::BasicBlock* BlockOf(int step) const {
    return plan_.steps[step].position->getParent();
  }
  bool InSlot(int matrix) const {
    return matrix != kNone && plan_.matrices[matrix].home == Home::kSlot;
  }
  // Whether `step` copies all of one slot to another that is laid out alike.
  bool IsSlotCopy(const Step& step) const {
    if (!step.IsCopy() || !InSlot(step.result) ||
        !InSlot(step.nodes[0].matrix)) {
      return false;
    }
    const Matrix& from = plan_.MatrixOf(step.nodes[0]);
    const Matrix& to = plan_.matrices[step.result];
    return from.HasLayoutOf(to) && from.shape.size() == to.shape.size() &&
           step.shape().size() == to.shape.size();
  }

  void AddLiveness(int index) {
    const Step& step = plan_.steps[index];
    const int built_late = MatrixBuiltLate(step);
    for (const Node& node : step.nodes) {
      if (!InSlot(node.matrix) || node.matrix == built_late) continue;
      const bool done_before_write = step.kind == Step::Kind::kCompute &&
                                     (!step.looped || step.ReadsInStep(node));
      AddUse(node.matrix, index,
             done_before_write ? WriteTime(index) : ReadTime(index + 1));
    }
    if (InSlot(step.result)) AddDefinition(step, index);
    for (const int scratch : step.ScratchMatrices()) {
      if (!InSlot(scratch)) continue;
      if (step.product && step.product->lhs.is_prepacked &&
          scratch == step.product->lhs.packed) {
        AddUse(scratch, index, ReadTime(index + 1));
      } else {
        ranges_[scratch].Add(ReadTime(index), ReadTime(index + 1), scratch);
      }
    }
    if (built_late != kNone)
      ranges_[built_late].Add(ReadTime(index), ReadTime(index + 1), built_late);
  }

  void AddDefinition(const Step& step, int index) {
    const int matrix = step.result;
    const bool keeps_content = IsSlotCopy(step) && step.insert() == nullptr &&
                               !plan_.matrices[matrix].is_assembled;
    if (plan_.matrices[matrix].is_phi_input) {
      if (llvm::isa<llvm::UndefValue>(step.nodes[0].value)) return;
      const int content = keeps_content
                              ? content_[step.nodes[0].matrix]
                              : static_cast<int>(content_.size()) + index;
      ranges_[matrix].Add(WriteTime(index), spans_.lookup(BlockOf(index)).end,
                          content);
      return;
    }
    if (writer_[matrix] == kNone) writer_[matrix] = index;
    if (keeps_content) content_[matrix] = content_[step.nodes[0].matrix];
    ranges_[matrix].Add(WriteTime(writer_[matrix]), ReadTime(index + 1),
                        content_[matrix]);
  }

  // Marks `matrix` live on every path from its definition to `until`.
  void AddUse(int matrix, int step, int until) {
    LiveRange& range = ranges_[matrix];
    const int content = content_[matrix];
    if (plan_.matrices[matrix].is_phi_input) {
      return range.Add(spans_.lookup(BlockOf(step)).begin, until, content);
    }
    const int writer = writer_[matrix];
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, int>> pending{
        {BlockOf(step), until}};
    while (!pending.empty()) {
      const auto [block, end] = pending.pop_back_val();
      if (block == BlockOf(writer)) {
        range.Add(WriteTime(writer), end, content);
        continue;
      }
      range.Add(spans_.lookup(block).begin, end, content);
      for (const llvm::BasicBlock* from : llvm::predecessors(block)) {
        if (live_out_.insert({matrix, from}).second) {
          pending.emplace_back(from, spans_.lookup(from).end);
        }
      }
    }
  }

  int Leader(int matrix) {
    while (leader_[matrix] != matrix) {
      matrix = leader_[matrix] = leader_[leader_[matrix]];
    }
    return matrix;
  }

  void CoalesceCopies() {
    std::vector<Step*> copies;
    for (Step& step : plan_.steps) {
      if (IsSlotCopy(step)) copies.push_back(&step);
    }
    // Where not every copy can go, those in inner loops go first.
    llvm::stable_sort(copies, [&](const Step* a, const Step* b) {
      return loops_.getLoopDepth(a->position->getParent()) >
             loops_.getLoopDepth(b->position->getParent());
    });
    for (Step* copy : copies) {
      int large = Leader(copy->result);
      int small = Leader(copy->nodes[0].matrix);
      if (ranges_[large].size() < ranges_[small].size())
        std::swap(large, small);
      copy->copy_elided =
          large == small || ranges_[large].Absorb(ranges_[small]);
      if (copy->copy_elided) leader_[small] = large;
    }
  }

  // A linear scan over the coalesced ranges.
  void ShareSlots(bool may_share) {
    const auto count = static_cast<int>(plan_.matrices.size());
    std::vector<int64_t> bytes(count);
    std::vector<int> leaders;
    for (int index = 0; index < count; ++index) {
      if (!InSlot(index)) continue;
      const Matrix& matrix = plan_.matrices[index];
      const auto size = static_cast<int64_t>(llvm::alignTo(
          matrix.stride * matrix.shape.cols * matrix.element_bytes,
          plan_.slot_align));
      bytes[Leader(index)] = std::max(bytes[Leader(index)], size);
      // A phi that nothing reads and only undef feeds is never live.
      if (Leader(index) == index && ranges_[index].size() == 0) {
        ranges_[index].Add(0, 1, index);
      }
      if (Leader(index) == index) leaders.push_back(index);
    }
    llvm::stable_sort(leaders, [&](int a, int b) {
      return ranges_[a].begin() < ranges_[b].begin();
    });
    std::multimap<int, int> busy_until;
    std::multimap<int64_t, int> free_by_size;
    for (const int leader : leaders) {
      while (may_share && !busy_until.empty() &&
             busy_until.begin()->first < ranges_[leader].begin()) {
        const int slot = busy_until.extract(busy_until.begin()).mapped();
        free_by_size.emplace(plan_.slots[slot].bytes, slot);
      }
      auto fit = free_by_size.lower_bound(bytes[leader]);
      // Failing that, the largest free slot grows.
      if (fit == free_by_size.end() && !free_by_size.empty()) --fit;
      auto slot = static_cast<int>(plan_.slots.size());
      if (fit != free_by_size.end()) {
        slot = free_by_size.extract(fit).mapped();
        plan_.slots[slot].bytes =
            std::max(plan_.slots[slot].bytes, bytes[leader]);
      } else {
        plan_.slots.push_back({.bytes = bytes[leader]});
      }
      plan_.matrices[leader].slot = slot;
      busy_until.emplace(ranges_[leader].end(), slot);
    }
    for (int index = 0; index < count; ++index) {
      plan_.matrices[index].slot = plan_.matrices[Leader(index)].slot;
    }
  }

  void MarkSlotsThatOutliveCalls() {
    std::vector<int> times;
    for (const auto [index, step] : llvm::enumerate(plan_.steps)) {
      if (step.kind == Step::Kind::kRelease)
        times.push_back(ReadTime(static_cast<int>(index)));
    }
    for (const auto [matrix, range] :
         llvm::zip_equal(plan_.matrices, ranges_)) {
      if (matrix.home == Home::kSlot && range.ContainsAny(times))
        plan_.slots[matrix.slot].outlives_call = true;
    }
  }

  const llvm::LoopInfo& loops_;
  Plan& plan_;
  // Only the blocks that have steps have a span. The others take no time.
  llvm::DenseMap<const llvm::BasicBlock*, Span> spans_;
  llvm::DenseSet<std::pair<int, const llvm::BasicBlock*>> live_out_;
  // These are indexed by matrix.
  std::vector<LiveRange> ranges_;
  std::vector<int> writer_;
  std::vector<int> content_;
  std::vector<int> leader_;
};

}  // namespace

void AssignSlots(const llvm::LoopInfo& loops, Plan& plan) {
  plan.slot_align = llvm::Align(std::max(16, plan.target.vector_bits / 8));
  plan.slots.clear();
  SlotAssigner(loops, plan).Run();
}

}  // namespace matlower
