#include "cc/jit/footprint.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace matlower {
namespace {

// This type is wide enough that no product of an offset and a count overflows.
using Bytes = __int128;

// No array is this large, and a few such sizes can be added.
int64_t Saturate(Bytes bytes) {
  constexpr Bytes kLimit = std::numeric_limits<int64_t>::max() / 8;
  return static_cast<int64_t>(std::clamp(bytes, -kLimit, kLimit));
}

std::optional<int64_t> AsConstant(const llvm::SCEV* expression) {
  const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(expression);
  if (constant == nullptr) return std::nullopt;
  return constant->getAPInt().trySExtValue();
}

// The lowest and highest offset that a pointer takes.
struct Offsets {
  int64_t low = 0;
  int64_t high = 0;
};

class FunctionScan {
 public:
  FunctionScan(llvm::Function& function, llvm::TargetLibraryInfo& library,
               const Footprints& callees)
      : layout_(function.getDataLayout()),
        callees_(callees),
        dominators_(function),
        loops_(dominators_),
        assumptions_(function),
        evolution_(function, library, assumptions_, dominators_, loops_) {
    llvm::SmallVector<llvm::AllocaInst*> variables;
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      makes_pointers_ |= llvm::isa<llvm::IntToPtrInst>(inst);
      auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&inst);
      if (variable != nullptr && variable->getParent()->isEntryBlock() &&
          variable->getAllocatedType()->isIntOrPtrTy() &&
          llvm::isAllocaPromotable(variable)) {
        variables.push_back(variable);
      }
    }
    if (!variables.empty()) llvm::PromoteMemToReg(variables, dominators_);
  }

  Footprint Scan(llvm::Argument& parameter) {
    parameter_ = &parameter;
    footprint_ = {};
    llvm::SmallSetVector<llvm::Value*, 16> pointers;
    pointers.insert(&parameter);
    for (size_t next = 0; next < pointers.size(); ++next) {
      for (llvm::Use& use : pointers[next]->uses()) {
        auto* user = llvm::cast<llvm::Instruction>(use.getUser());
        if (!dominators_.isReachableFromEntry(user->getParent())) continue;
        if (llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst,
                      llvm::AddrSpaceCastInst, llvm::BitCastInst,
                      llvm::FreezeInst>(user)) {
          pointers.insert(user);
        } else {
          Visit(use, *user);
        }
      }
    }
    if (llvm::Type* copied = parameter.getParamByValType()) {
      footprint_.end = Saturate(layout_.getTypeAllocSize(copied));
      footprint_.writes = false;
    }
    footprint_.writes &= !parameter.onlyReadsMemory();
    return std::move(footprint_);
  }

 private:
  void Visit(llvm::Use& use, llvm::Instruction& user) {
    if (const std::optional<MemoryOp> op = MemoryOp::Of(user);
        op && op->pointer == use) {
      VisitAccess(use, *op);
    } else if (auto* call = llvm::dyn_cast<llvm::CallBase>(&user)) {
      VisitCall(use, *call);
    } else if (llvm::isa<llvm::PtrToIntInst, llvm::PtrToAddrInst>(user)) {
      footprint_.writes |= makes_pointers_;
      footprint_.is_complete &= !makes_pointers_;
    } else if (!llvm::isa<llvm::ICmpInst>(user)) {
      footprint_.writes = true;
      footprint_.is_complete = false;
    }
  }

  void VisitAccess(llvm::Use& use, const MemoryOp& op) {
    footprint_.element_types.insert(op.type->getScalarType());
    footprint_.writes |= op.stored != nullptr;
    const Bytes column = Bytes{op.shape.rows} * op.element_bytes;
    if (op.stride == nullptr) {
      Touch(use, 0, column);
      return;
    }
    TouchColumns(use, op.shape.rows, column,
                 Bytes{op.shape.cols - 1} * op.element_bytes, op.stride);
  }

  // Records columns of `rows` elements, of which the first ends at `column`.
  void TouchColumns(llvm::Use& use, int64_t rows, Bytes column,
                    Bytes per_stride, llvm::Value* stride) {
    namespace pm = llvm::PatternMatch;
    // A stride is at least the number of rows.
    int64_t least = rows;
    if (auto* constant = llvm::dyn_cast<llvm::ConstantInt>(stride)) {
      least = Saturate(constant->getLimitedValue());
    } else {
      footprint_.is_complete = false;
    }
    const auto offsets = Touch(use, 0, column + per_stride * least);
    pm::match(stride, pm::m_ZExtOrSExt(pm::m_Value(stride)));
    auto* stride_parameter = llvm::dyn_cast<llvm::Argument>(stride);
    if (offsets && stride_parameter != nullptr) {
      AddStrided({.stride_parameter = stride_parameter->getArgNo(),
                  .rows = rows,
                  .first_column_end = Saturate(offsets->high + column),
                  .bytes_per_stride = Saturate(per_stride)});
    }
  }

  // Keeps only the furthest of like accesses, or calls could multiply them.
  void AddStrided(const StridedAccess& access) {
    for (StridedAccess& known : footprint_.strided) {
      if (known.stride_parameter == access.stride_parameter &&
          known.bytes_per_stride == access.bytes_per_stride) {
        known.rows = std::max(known.rows, access.rows);
        known.first_column_end =
            std::max(known.first_column_end, access.first_column_end);
        return;
      }
    }
    footprint_.strided.push_back(access);
  }

  void VisitCall(llvm::Use& use, llvm::CallBase& call) {
    if (!call.isArgOperand(&use) || call.isLifetimeStartOrEnd()) return;
    const unsigned index = call.getArgOperandNo(&use);
    const llvm::Function* callee = call.getCalledFunction();
    const auto known = callee != nullptr && index < callee->arg_size()
                           ? callees_.find(callee->getArg(index))
                           : callees_.end();
    if (known != callees_.end()) {
      const Footprint& inner = known->second;
      footprint_.writes |= inner.writes;
      footprint_.is_complete &= inner.is_complete;
      footprint_.element_types.insert_range(inner.element_types);
      if (inner.begin < inner.end) Touch(use, inner.begin, inner.end);
      for (const StridedAccess& access : inner.strided) {
        TouchColumns(use, access.rows, access.first_column_end,
                     access.bytes_per_stride,
                     call.getArgOperand(access.stride_parameter));
      }
      return;
    }
    footprint_.writes |=
        !call.onlyReadsMemory() && !call.onlyReadsMemory(index);
    const auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&call);
    const auto* length = llvm::dyn_cast_or_null<llvm::ConstantInt>(
        bulk != nullptr ? bulk->getLength() : nullptr);
    if (length == nullptr) {
      footprint_.is_complete = false;
    } else if (!length->isZero()) {
      Touch(use, 0, length->getLimitedValue());
    }
  }

  // Records an access of the bytes [begin, end) from the pointer in `use`.
  std::optional<Offsets> Touch(llvm::Use& use, Bytes begin, Bytes end) {
    const std::optional<Offsets> offsets = OffsetsOf(use);
    footprint_.is_complete &= offsets.has_value();
    if (offsets) {
      footprint_.begin =
          std::min(footprint_.begin, Saturate(offsets->low + begin));
      footprint_.end = std::max(footprint_.end, Saturate(offsets->high + end));
    }
    return offsets;
  }

  std::optional<Offsets> OffsetsOf(llvm::Use& use) {
    if (use->getType() != parameter_->getType()) return std::nullopt;
    const llvm::SCEV* offset = evolution_.getMinusSCEV(
        evolution_.getSCEV(use.get()), evolution_.getSCEV(parameter_));
    const llvm::BasicBlock* block =
        llvm::cast<llvm::Instruction>(use.getUser())->getParent();
    Bytes low = 0;
    Bytes high = 0;
    for (const llvm::Loop* loop = loops_.getLoopFor(block);
         loop != nullptr && llvm::isa<llvm::SCEVAddRecExpr>(offset);
         loop = loop->getParentLoop()) {
      const int64_t visits = Visits(*loop, *block);
      if (visits <= 0) return std::nullopt;
      block = loop->getHeader();
      const auto* walk = llvm::cast<llvm::SCEVAddRecExpr>(offset);
      if (walk->getLoop() != loop) continue;
      const auto step = AsConstant(walk->getStepRecurrence(evolution_));
      if (!step) return std::nullopt;
      (*step < 0 ? low : high) += Saturate(Bytes{*step} * (visits - 1));
      offset = walk->getStart();
    }
    const auto start = AsConstant(offset);
    if (!start) return std::nullopt;
    return Offsets{Saturate(*start + low), Saturate(*start + high)};
  }

  // How many iterations of `loop` reach `block`; 0 if that is not constant.
  int64_t Visits(const llvm::Loop& loop, const llvm::BasicBlock& block) {
    const llvm::BasicBlock* exit = loop.getExitingBlock();
    const llvm::BasicBlock* latch = loop.getLoopLatch();
    const auto* repeats = llvm::dyn_cast<llvm::SCEVConstant>(
        evolution_.getBackedgeTakenCount(&loop));
    if (exit == nullptr || latch == nullptr || repeats == nullptr ||
        !dominators_.dominates(&block, latch)) {
      return 0;
    }
    return Saturate(repeats->getAPInt().getLimitedValue()) +
           (dominators_.dominates(&block, exit) ? 1 : 0);
  }

  const llvm::DataLayout& layout_;
  const Footprints& callees_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  llvm::AssumptionCache assumptions_;
  llvm::ScalarEvolution evolution_;
  bool makes_pointers_ = false;
  llvm::Argument* parameter_ = nullptr;
  Footprint footprint_;
};

// Lists callees before their callers, but for recursion and unused functions.
llvm::SmallSetVector<llvm::Function*, 8> BottomUp(llvm::Module& module) {
  llvm::SmallSetVector<llvm::Function*, 8> order;
  llvm::CallGraph calls(module);
  for (auto group = llvm::scc_begin(&calls); !group.isAtEnd(); ++group) {
    for (const llvm::CallGraphNode* node : *group) {
      if (node->getFunction() != nullptr) order.insert(node->getFunction());
    }
  }
  order.insert_range(llvm::make_pointer_range(module));
  return order;
}

}  // namespace

Footprints FindFootprints(llvm::Module& module) {
  const llvm::TargetLibraryInfoImpl known_functions(module.getTargetTriple());
  llvm::TargetLibraryInfo library(known_functions);
  Footprints footprints;
  for (llvm::Function* function : BottomUp(module)) {
    if (function->isDeclaration()) {
      // Says, for one, that memcmp only reads.
      llvm::inferNonMandatoryLibFuncAttrs(*function, library);
      continue;
    }
    FunctionScan scan(*function, library, footprints);
    for (llvm::Argument& parameter : function->args()) {
      if (!parameter.getType()->isPointerTy()) continue;
      Footprint footprint = scan.Scan(parameter);
      footprints[&parameter] = std::move(footprint);
    }
  }
  return footprints;
}

}  // namespace matlower
