#include "cc/canonicalize/element_web.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/memory/clobbers.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"

namespace matlower {
namespace {

bool IsVersion(const llvm::Value* value) {
  return llvm::isa<llvm::InsertElementInst, llvm::PHINode>(value);
}

bool IsPlainAccess(const llvm::Value* value) {
  const std::optional<MemoryOp> op = MemoryOp::Of(*value);
  return op && op->stride == nullptr && op->IsSimple();
}

bool AccessesPlace(const llvm::Value* value, const ElementWeb& web) {
  return IsPlainAccess(value) &&
         llvm::getLoadStorePointerOperand(value) == web.place &&
         llvm::getLoadStoreType(value) == web.type;
}

void CollectVersions(llvm::Instruction& seed, ElementWeb& web) {
  const auto add = [&](llvm::Value* value) {
    if (IsVersion(value)) {
      web.versions.insert(llvm::cast<llvm::Instruction>(value));
    } else {
      web.sources.insert(value);
    }
  };
  add(&seed);
  for (size_t next = 0; next < web.versions.size(); ++next) {
    llvm::Instruction* version = web.versions[next];
    for (llvm::Value* operand : version->operand_values()) {
      if (operand->getType() == web.type) add(operand);
    }
    for (llvm::User* user : version->users()) {
      if (IsVersion(user)) add(user);
    }
  }
}

// A load from where a version is stored, or else any load or such store.
llvm::Value* FindAccessToPlace(const ElementWeb& web) {
  llvm::SmallDenseMap<llvm::Value*, llvm::Value*, 2> loads;
  llvm::Value* fallback = nullptr;
  for (llvm::Value* source : web.sources) {
    if (!IsPlainAccess(source)) continue;
    loads[llvm::getLoadStorePointerOperand(source)] = fallback = source;
  }
  for (llvm::Instruction* version : web.versions) {
    for (llvm::User* user : version->users()) {
      if (!IsPlainAccess(user)) continue;
      if (llvm::Value* load =
              loads.lookup(llvm::getLoadStorePointerOperand(user))) {
        return load;
      }
      if (fallback == nullptr) fallback = user;
    }
  }
  return fallback;
}

void SortUses(ElementWeb& web) {
  for (llvm::Value* source : web.sources) {
    if (!AccessesPlace(source, web)) continue;
    web.loads.push_back(llvm::cast<llvm::LoadInst>(source));
    web.alignment = std::min(web.alignment, web.loads.back()->getAlign());
  }
  for (llvm::Instruction* version : web.versions) {
    for (llvm::Use& use : version->uses()) {
      llvm::User* user = use.getUser();
      if (auto* read = llvm::dyn_cast<llvm::ExtractElementInst>(user)) {
        web.reads.push_back(read);
      } else if (AccessesPlace(user, web)) {
        web.stores.insert(llvm::cast<llvm::Instruction>(user));
        web.alignment =
            std::min(web.alignment, llvm::getLoadStoreAlignment(user));
      } else if (!IsVersion(user)) {
        web.whole_uses.push_back(&use);
      }
    }
  }
  for (llvm::LoadInst* load : web.loads) {
    for (llvm::User* user : load->users()) {
      if (auto* read = llvm::dyn_cast<llvm::ExtractElementInst>(user)) {
        web.reads.push_back(read);
      }
    }
  }
}

// Walks the code as it would be with the web in place: its insertelements write
// there, and its stores are gone. No walk may pass the definition of the
// place's pointer, beyond which it could be another address.
class InPlaceChecker {
 public:
  InPlaceChecker(const ElementWeb& web, llvm::AAResults& aliases)
      : web_(web),
        aliases_(aliases),
        location_(web.place, llvm::LocationSize::precise(
                                 Layout().getTypeStoreSize(web.type))),
        is_local_(
            llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(web.place))),
        backwards_(kBaseBudget + (kBudgetPerAccess *
                                  static_cast<int64_t>(web.versions.size() +
                                                       web.reads.size()))) {}

  bool Check() {
    const bool writes =
        llvm::any_of(web_.versions, llvm::IsaPred<llvm::InsertElementInst>);
    // Without a store, the place may be read-only.
    if (writes && web_.stores.empty() && !is_local_) return false;
    for (llvm::Instruction* version : web_.versions) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(version)) {
        for (const llvm::Use& input : phi->incoming_values()) NeedAt(input);
      } else {
        NeedAt(version->getOperandUse(0));
        writes_.push_back(version->getNextNode());
      }
    }
    for (llvm::Instruction* store : web_.stores)
      NeedAt(store->getOperandUse(0));
    for (llvm::ExtractElementInst* read : web_.reads) {
      if (!IsConstantReadOfLoad(*read)) NeedAt(read->getOperandUse(0));
    }
    for (const llvm::Use* use : web_.whole_uses) NeedAt(*use);
    if (!has_all_needed_) return false;

    budget_ = backwards_.budget();
    while (!writes_.empty()) {
      if (!IsUnseenFrom(writes_.pop_back_val())) return false;
    }
    return true;
  }

 private:
  // The budgets count the instructions visited.
  static constexpr int64_t kBaseBudget = 1024;
  static constexpr int64_t kBudgetPerAccess = 128;

  const llvm::DataLayout& Layout() const {
    return (web_.loads.empty() ? web_.stores.front() : web_.loads.front())
        ->getDataLayout();
  }

  // The used value must be in place at its use.
  void NeedAt(const llvm::Use& use) {
    if (!has_all_needed_) return;
    const auto visit = [&](const llvm::Instruction& inst) {
      return Judge(*use, inst);
    };
    const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
    has_all_needed_ =
        phi != nullptr
            ? backwards_.FindsAtEndOf(*use, *phi->getIncomingBlock(use), visit)
            : backwards_.FindsBefore(*use, *user, visit);
  }

  // Whether `inst` puts `value` in place, puts something else there, or
  // neither.
  BackwardWalk::Verdict Judge(const llvm::Value& value,
                              const llvm::Instruction& inst) const {
    using enum BackwardWalk::Verdict;
    const bool is_version = web_.versions.contains(&inst);
    if (&inst == &value)
      return is_version || AccessesPlace(&inst, web_) ? kFound : kClobbered;
    if (&inst == web_.place) return kClobbered;
    if (is_version) return llvm::isa<llvm::PHINode>(inst) ? kGoOn : kClobbered;
    if (web_.stores.contains(&inst)) return kGoOn;
    if (llvm::isa<llvm::StoreInst>(inst) && AccessesPlace(&inst, web_))
      return inst.getOperand(0) == &value ? kFound : kClobbered;
    return MayClobber(inst, location_, &aliases_) ? kClobbered : kGoOn;
  }

  // Whether nothing can see the place from `inst` until it is stored whole.
  bool IsUnseenFrom(llvm::Instruction* inst) {
    if (!visited_forwards_.insert(inst).second) return true;
    if (llvm::isa<llvm::StoreInst>(inst) && AccessesPlace(inst, web_))
      return true;
    if (--budget_ < 0 || inst == web_.place) return false;
    if (inst->mayReadOrWriteMemory() &&
        llvm::isModOrRefSet(aliases_.getModRefInfo(inst, location_))) {
      return false;
    }
    // A longjmp may land in this function, where even a local is seen.
    if (llvm::isa<llvm::CallBase>(inst) && !inst->willReturn()) return false;
    // A caller would see it after a return or an exception.
    if (!is_local_ && (llvm::isa<llvm::ReturnInst>(inst) || inst->mayThrow() ||
                       !inst->willReturn())) {
      return false;
    }
    if (!inst->isTerminator()) {
      writes_.push_back(inst->getNextNode());
      return true;
    }
    for (llvm::BasicBlock* next : llvm::successors(inst)) {
      writes_.push_back(&next->front());
    }
    return true;
  }

  const ElementWeb& web_;
  llvm::AAResults& aliases_;
  llvm::MemoryLocation location_;
  bool is_local_;
  BackwardWalk backwards_;
  bool has_all_needed_ = true;
  // The walk forwards gets what the walk backwards has left.
  int64_t budget_ = 0;
  // The place may differ from what the source has there, just before these.
  llvm::SmallVector<llvm::Instruction*> writes_;
  llvm::SmallPtrSet<llvm::Instruction*, 16> visited_forwards_;
};

}  // namespace

ElementWeb ElementWeb::Around(llvm::Instruction& seed) {
  ElementWeb web;
  web.type = seed.getType();
  CollectVersions(seed, web);
  if (llvm::Value* access = FindAccessToPlace(web)) {
    web.place = llvm::getPointerOperand(access);
    web.alignment = llvm::getLoadStoreAlignment(access);
    SortUses(web);
  }
  return web;
}

bool IsConstantReadOfLoad(const llvm::ExtractElementInst& read) {
  return llvm::isa<llvm::LoadInst>(read.getVectorOperand()) &&
         llvm::isa<llvm::Constant>(read.getIndexOperand());
}

bool CanLiveInPlace(const ElementWeb& web, llvm::AAResults& aliases) {
  return web.place != nullptr && InPlaceChecker(web, aliases).Check();
}

}  // namespace matlower
