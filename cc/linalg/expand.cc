#include "cc/linalg/expand.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/linalg_ops.h"
#include "cc/linalg/code/copy.h"
#include "cc/linalg/fields.h"
#include "cc/linalg/operation.h"
#include "cc/linalg/places.h"
#include "cc/linalg/sharing.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace linalg {
namespace {

// A result of at most this many registers stays out of scratch memory.
constexpr int64_t kMaxResultRegisters = 8;
// The buffers of this many results are kept from the next operations. The emit
// stage copies a result that is read after its buffer has been used again.
constexpr size_t kKeptResults = 4;

bool HasMalloc(const llvm::Function& function) {
  const llvm::TargetLibraryInfoImpl system(
      function.getParent()->getTargetTriple());
  const llvm::TargetLibraryInfo library(system, &function);
  return library.has(llvm::LibFunc_malloc) && library.has(llvm::LibFunc_free);
}

class Expander {
 public:
  Expander(llvm::Function& function, const Target& target,
           LocalAliasAnalysis& analysis, const llvm::LoopInfo& loops)
      : code_(function, target),
        sharing_(function, analysis.dominators(), loops),
        operations_(code_, sharing_) {
    // All analysis comes first, as emission leaves it out of date.
    const WriterIndex writers(function);
    llvm::ReversePostOrderTraversal<llvm::Function*> order(&function);
    const bool is_reducible =
        !llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, loops);
    for (LinalgCall* call : sharing_.calls()) {
      Job& job = jobs_[call];
      for (unsigned index = 0; index < call->arg_size(); ++index)
        job.sources.push_back(
            FindSource(*call, index, writers, analysis.results()));
      for (unsigned index = 0; index < call->op().Results().size(); ++index) {
        std::optional<Place> place = FindDestination(*call, index);
        // A later trip of another loop could find the scratch memory reused.
        job.is_stored.push_back(place && is_reducible && !IsLarge(call->op()) &&
                                loops.getLoopFor(place->access->getParent()) ==
                                    loops.getLoopFor(call->getParent()));
        if (!job.is_stored.back()) continue;
        job.stores.push_back(place->access);
        stores_[place->access] = {*place, call->op().Results()[index],
                                  call->op().is_double};
      }
    }
    for (llvm::BasicBlock* block : order) {
      for (llvm::Instruction& inst : *block) {
        if (jobs_.contains(&inst) || stores_.contains(&inst))
          order_.push_back(&inst);
      }
    }
  }

  void Run() {
    for (llvm::Instruction* inst : order_) {
      if (auto* call = llvm::dyn_cast<LinalgCall>(inst)) {
        Expand(*call);
      } else {
        Store(*inst);
      }
    }
    llvm::SmallVector<llvm::WeakTrackingVH> dead;
    for (llvm::Instruction* inst : order_) {
      dead.append(inst->value_op_begin(), inst->value_op_end());
      inst->eraseFromParent();
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(dead);
  }

 private:
  struct Job {
    llvm::SmallVector<std::optional<Place>, 3> sources;
    llvm::SmallVector<bool, 4> is_stored;
    llvm::SmallVector<llvm::Instruction*, 4> stores;
  };

  // A store that takes a result straight from where the operation left it.
  struct DirectStore {
    Place place;
    LinalgPort port;
    bool is_double = false;
    Matrix result;
  };

  Matrix At(const Place& place, const LinalgPort& port) {
    return PortInMemory(code_, port, place.by_rows, place.pointer, place.stride,
                        place.align, place.alias_tags);
  }

  void Expand(LinalgCall& call) {
    const LinalgOp op = call.op();
    const Job& job = jobs_.at(&call);
    llvm::IRBuilder<> at(&call);
    code_.Open(at, op.ElementType(call.getContext()));
    const bool uses_heap = IsLarge(op) && HasMalloc(*call.getFunction());
    if (uses_heap) code_.scratch().OpenHeap(code_);
    llvm::SmallVector<Operand, 3> operands;
    for (const auto [index, port] : llvm::enumerate(op.Operands())) {
      operands.emplace_back([&, index, port] {
        if (job.sources[index]) return At(*job.sources[index], port);
        return Import(call.getArgOperand(index), op, port);
      });
    }
    const Outcome outcome = operations_.Emit(call, operands);
    llvm::SmallVector<llvm::Value*> fields;
    const auto* store = job.stores.begin();
    for (const auto [index, port] : llvm::enumerate(op.Results())) {
      if (job.is_stored[index])
        stores_[*store++].result = outcome.results[index];
      fields.push_back(
          sharing_.WantedOf(call)[index] && !job.is_stored[index]
              ? Export(outcome.results[index], op, port)
              : llvm::PoisonValue::get(op.TypeOf(port, call.getContext())));
    }
    fields.push_back(AsInteger(outcome.status));
    if (uses_heap) code_.scratch().CloseHeap(code_);
    code_.Close(at);
    for (llvm::User* user : llvm::make_early_inc_range(call.users())) {
      auto* field = llvm::cast<llvm::ExtractValueInst>(user);
      llvm::Value* result = fields[field->getIndices()[0]];
      // Plans then show the source's name.
      if (llvm::isa<llvm::Instruction>(result) && field->hasName())
        result->takeName(field);
      field->replaceAllUsesWith(result);
      field->eraseFromParent();
    }
  }

  void Store(llvm::Instruction& inst) {
    DirectStore& store = stores_[&inst];
    llvm::IRBuilder<> at(&inst);
    code_.Open(at, store.is_double ? at.getDoubleTy() : at.getFloatTy());
    Copy(std::exchange(store.result, {}), At(store.place, store.port));
    code_.Close(at);
  }

  Matrix Import(llvm::Value* operand, const LinalgOp& op,
                const LinalgPort& port) {
    llvm::IRBuilderBase& builder = code_.builder();
    const auto [value, is_turned] =
        StripTransposes(operand, op.StoredShape(port));
    const bool by_rows = is_turned != op.row_major;
    if (std::max(port.shape.rows, port.shape.cols) <= kMaxRegisterOperand) {
      return PortInRegisters(code_, port, by_rows, [&](int64_t index) {
        return builder.CreateExtractElement(value, index);
      });
    }
    const Shape stored = by_rows ? port.shape.Transposed() : port.shape;
    const Scratch::Buffer buffer =
        code_.scratch().Take(stored.size() * code_.ElementBytes());
    llvm::MatrixBuilder(builder).CreateColumnMajorStore(
        value, *buffer, code_.scratch().align(), builder.getInt64(stored.rows),
        /*IsVolatile=*/false, stored.rows, stored.cols);
    return PortInMemory(code_, port, by_rows, *buffer, stored.rows,
                        code_.scratch().align())
        .Holding(buffer);
  }

  llvm::Value* Export(const Matrix& result, const LinalgOp& op,
                      const LinalgPort& port) {
    llvm::IRBuilderBase& builder = code_.builder();
    llvm::Type* type = op.TypeOf(port, builder.getContext());
    if (port.type == LinalgPort::Type::kScalar) return result(0, 0).value();
    if (result.storage().width == 1 &&
        port.shape.size() <= kMaxRegisterOperand * kMaxRegisterOperand) {
      llvm::Value* vector = llvm::PoisonValue::get(type);
      for (const auto [index, element] :
           llvm::enumerate(ElementsOf(result, port, op.row_major)))
        vector = builder.CreateInsertElement(vector, element, index);
      return vector;
    }
    // Our rows are the value's columns.
    const Shape stored = op.StoredShape(port);
    const Matrix rows = op.row_major ? result : result.Transposed();
    const int width = code_.WidthFor(stored.rows);
    const auto stride = static_cast<int64_t>(
        stored.IsVector() ? stored.rows : llvm::alignTo(stored.rows, width));
    const int64_t bytes = stride * stored.cols * code_.ElementBytes();
    const auto load = [&](llvm::Value* base, int64_t pitch) {
      return llvm::MatrixBuilder(builder).CreateColumnMajorLoad(
          type->getScalarType(), base, code_.scratch().align(),
          builder.getInt64(pitch),
          /*IsVolatile=*/false, stored.rows, stored.cols);
    };
    const auto keep = [&](const Scratch::Buffer& buffer) {
      if (kept_.size() == kKeptResults) kept_.pop_front();
      return *kept_.emplace_back(buffer);
    };
    if (port.type == LinalgPort::Type::kMatrix && rows.IsWholeBuffer())
      return load(keep(rows.storage().buffer), rows.storage().pitch);
    llvm::Value* base =
        8 * bytes <= kMaxResultRegisters * code_.target().vector_bits
            ? code_.scratch().TakeForGood(bytes)
            : keep(code_.scratch().Take(bytes));
    Matrix to = PortInMemory(code_, port, op.row_major, base, stride,
                             code_.scratch().align());
    if (!stored.IsVector() && result.storage().width == width)
      to = to.PaddedTo(width);
    Copy(result, to);
    return load(base, stride);
  }

  Code code_;
  Sharing sharing_;
  Operations operations_;
  llvm::DenseMap<const llvm::Instruction*, Job> jobs_;
  llvm::DenseMap<const llvm::Instruction*, DirectStore> stores_;
  // The calls and the direct stores, each after those that dominate it.
  std::vector<llvm::Instruction*> order_;
  std::deque<Scratch::Buffer> kept_;
};

}  // namespace
}  // namespace linalg

absl::StatusOr<bool> ExpandLinalg(llvm::Function& function,
                                  const Target& target) {
  if (absl::Status status = linalg::SplitIntoFields(function); !status.ok())
    return status;
  LocalAliasAnalysis analysis(function);
  const llvm::LoopInfo loops(analysis.dominators());
  linalg::HoistFactorisations(function, analysis.dominators(), loops);
  linalg::Expander(function, target, analysis, loops).Run();
  return true;
}

}  // namespace matlower
