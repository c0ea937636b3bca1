#include "cc/linalg/code/variables.h"

#include <utility>

#include "llvm/ADT/STLExtras.h"

namespace matlower::linalg {

int Variables::Add(llvm::Value* initial) {
  Write(count_, initial);
  return count_++;
}

llvm::Value* Variables::ReadAt(int id, size_t depth) {
  Region& region = regions_[depth];
  if (auto* found = region.values.find(id); found != region.values.end())
    return found->second;
  llvm::Value* outer = ReadAt(id, depth - 1);
  if (region.header == nullptr) return outer;
  // The rest of the loop may yet assign it.
  llvm::PHINode* phi = llvm::PHINode::Create(outer->getType(), 2);
  phi->insertInto(region.header, region.header->begin());
  phi->addIncoming(outer, region.entry);
  region.phis.emplace_back(id, phi);
  return region.values[id] = phi;
}

llvm::Value* Variables::Memoized(Key key,
                                 llvm::function_ref<llvm::Value*()> make) {
  for (const Region& region : regions_) {
    if (llvm::Value* known = region.memos.lookup(key)) return known;
  }
  llvm::Value* made = make();
  return regions_.back().memos[key] = made;
}

void Variables::EnterBranch() { regions_.emplace_back().first_id = count_; }

Variables::Assigned Variables::LeaveBranch() {
  Assigned values = std::move(regions_.back().values);
  values.remove_if([&](const auto& entry) {
    return entry.first >= regions_.back().first_id;
  });
  regions_.pop_back();
  return values;
}

void Variables::Join(
    const Assigned& first, const Assigned& second,
    llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> merge) {
  const auto join = [&](int id) {
    const auto on = [&](const Assigned& side) -> llvm::Value* {
      llvm::Value* assigned = side.lookup(id);
      return assigned != nullptr ? assigned : Read(id);
    };
    llvm::Value* a = on(first);
    llvm::Value* b = on(second);
    Write(id, a == b ? a : merge(a, b));
  };
  for (const int id : llvm::make_first_range(first)) join(id);
  for (const int id : llvm::make_first_range(second)) {
    if (!first.contains(id)) join(id);
  }
}

void Variables::EnterLoop(llvm::BasicBlock* entry, llvm::BasicBlock* header) {
  EnterBranch();
  regions_.back().entry = entry;
  regions_.back().header = header;
}

void Variables::LeaveLoop(llvm::BasicBlock* latch) {
  for (const auto& [id, phi] : regions_.back().phis) {
    llvm::Value* last = Read(id);
    if (last != phi) {
      phi->addIncoming(last, latch);
      continue;
    }
    phi->replaceAllUsesWith(phi->getIncomingValue(0));
    phi->eraseFromParent();
  }
  for (const auto& [id, value] : LeaveBranch()) Write(id, value);
}

}  // namespace matlower::linalg
