#include <cstdint>
#include <vector>

#include "cc/canonicalize/canonicalize.h"
#include "cc/canonicalize/element_web.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/erase.h"
#include "cc/ir/front.h"
#include "cc/ir/lane_index.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"

namespace matlower {
namespace {

// The index of an extractelement or insertelement; else null.
llvm::Value* IndexOf(const llvm::Instruction& inst) {
  return llvm::isa<llvm::ExtractElementInst, llvm::InsertElementInst>(inst)
             ? inst.getOperand(inst.getNumOperands() - 1)
             : nullptr;
}

bool HasVariableIndex(const llvm::Instruction* inst) {
  const llvm::Value* index = IndexOf(*inst);
  return index != nullptr && !llvm::isa<llvm::Constant>(index);
}

// A narrow vector may be ordinary SIMD code, and with constant indices it is
// best left to registers. Only matrices are aligned like their elements.
bool IsWorthMoving(const ElementWeb& web, bool has_matrix_intrinsic) {
  if (IsWide(web.type)) {
    return !web.reads.empty() ||
           llvm::any_of(web.versions, llvm::IsaPred<llvm::InsertElementInst>);
  }
  return has_matrix_intrinsic &&
         web.alignment.value() * 8 <= web.type->getScalarSizeInBits() &&
         (llvm::any_of(web.versions, HasVariableIndex) ||
          llvm::any_of(web.reads, HasVariableIndex));
}

class WebMover {
 public:
  WebMover(const ElementWeb& web, llvm::ScalarEvolution& evolution,
           const llvm::DominatorTree& dominators)
      : web_(web), evolution_(evolution), dominators_(dominators) {}

  absl::Status MoveInPlace() const {
    std::vector<llvm::Instruction*> replaced(web_.stores.begin(),
                                             web_.stores.end());
    for (llvm::ExtractElementInst* read : web_.reads) {
      ScalarizeRead(*read);
      replaced.push_back(read);
    }
    for (llvm::Instruction* version : web_.versions) {
      if (!llvm::isa<llvm::PHINode>(version)) ScalarizeWrite(*version);
      replaced.push_back(version);
    }
    for (llvm::Use* use : web_.whole_uses) {
      llvm::IRBuilder<> builder(llvm::cast<llvm::Instruction>(use->getUser()));
      use->set(builder.CreateAlignedLoad(web_.type, web_.place, web_.alignment,
                                         use->get()->getName()));
    }
    absl::Status status = EraseLowered(replaced);
    for (llvm::LoadInst* load : web_.loads) {
      if (load->use_empty()) status.Update(EraseLowered(load));
    }
    return status;
  }

 private:
  struct Element {
    llvm::Value* address;
    llvm::Align alignment;
  };

  Element ElementOf(llvm::IRBuilderBase& builder,
                    const llvm::Instruction& access) const {
    llvm::Value* lane = InBoundsLane(
        builder, IndexOf(access), LaneCount(web_.type),
        SuitsScalarEvolution(*builder.GetInsertBlock(), dominators_)
            ? &evolution_
            : nullptr);
    // Lanes have no padding, though array elements may: x86_fp80 lanes are 10
    // bytes apart, not 16.
    llvm::Type* step = web_.type->getScalarType();
    const uint64_t bytes = step->getScalarSizeInBits() / 8;
    if (access.getDataLayout().getTypeAllocSize(step) != bytes) {
      step = llvm::ArrayType::get(builder.getInt8Ty(), bytes);
    }
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(lane);
    return {builder.CreateInBoundsGEP(step, web_.place, lane),
            llvm::commonAlignment(
                web_.alignment,
                bytes * (constant == nullptr ? 1 : constant->getZExtValue()))};
  }

  void ScalarizeRead(llvm::ExtractElementInst& read) const {
    kCanonicalizeRemarks.Applied(read, "ElementRead",
                                 "loads one element, not the whole matrix");
    llvm::IRBuilder<> builder(
        IsConstantReadOfLoad(read)
            ? llvm::cast<llvm::Instruction>(read.getVectorOperand())
            : &read);
    const Element element = ElementOf(builder, read);
    llvm::Value* scalar = builder.CreateAlignedLoad(
        read.getType(), element.address, element.alignment);
    scalar->takeName(&read);
    read.replaceAllUsesWith(scalar);
  }

  void ScalarizeWrite(llvm::Instruction& write) const {
    kCanonicalizeRemarks.Applied(write, "ElementWrite",
                                 "stores one element, not the whole matrix");
    llvm::IRBuilder<> builder(&write);
    const Element element = ElementOf(builder, write);
    builder.CreateAlignedStore(write.getOperand(1), element.address,
                               element.alignment);
  }

  const ElementWeb& web_;
  llvm::ScalarEvolution& evolution_;
  const llvm::DominatorTree& dominators_;
};

// Writes come first: their webs take in the reads of the loads they start from.
std::vector<llvm::WeakVH> FindSeeds(llvm::Function& function) {
  std::vector<llvm::WeakVH> versions;
  std::vector<llvm::WeakVH> loads;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (!HasByteLanes(inst.getType())) continue;
    if (llvm::isa<llvm::InsertElementInst, llvm::PHINode>(inst)) {
      versions.emplace_back(&inst);
    } else if (llvm::isa<llvm::LoadInst>(inst)) {
      loads.emplace_back(&inst);
    }
  }
  llvm::append_range(versions, loads);
  return versions;
}

}  // namespace

bool HasElementAccess(const llvm::Function& function) {
  bool has_variable_index = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (IndexOf(inst) == nullptr) continue;
    if (IsWide(inst.getOperand(0)->getType())) return true;
    has_variable_index |= HasVariableIndex(&inst);
  }
  return has_variable_index && HasMatrixIntrinsic(function);
}

absl::StatusOr<bool> ScalarizeElementAccesses(llvm::Function& function) {
  LocalAliasAnalysis aliases(function);
  llvm::LoopInfo loops(aliases.dominators());
  llvm::ScalarEvolution evolution =
      aliases.MakeScalarEvolution(function, loops);
  const bool has_matrix_intrinsic = HasMatrixIntrinsic(function);
  bool changed = false;
  llvm::DenseSet<const llvm::Value*> staying;
  for (const llvm::WeakVH& seed : FindSeeds(function)) {
    if (seed == nullptr || staying.contains(seed)) continue;
    const ElementWeb web =
        ElementWeb::Around(*llvm::cast<llvm::Instruction>(seed));
    const bool is_worth_it = IsWorthMoving(web, has_matrix_intrinsic);
    if (!is_worth_it || !CanLiveInPlace(web, aliases.results())) {
      if (is_worth_it && !web.loads.empty() && !web.stores.empty()) {
        kCanonicalizeRemarks.Missed(
            *web.stores.front(), "NotInPlace",
            llvm::Twine("elements are written in a copy of the matrix, since "
                        "other code may see the original meanwhile; it may "
                        "help to mark the pointer ") +
                SwitchFor(function, Freedom::kNoAlias));
      }
      staying.insert_range(web.versions);
      continue;
    }
    if (absl::Status status =
            WebMover(web, evolution, aliases.dominators()).MoveInPlace();
        !status.ok()) {
      return status;
    }
    changed = true;
  }
  return changed;
}

}  // namespace matlower
