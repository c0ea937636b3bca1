// Rewrites each function of a module that loads an operation's operands, calls
// it and stores its results, to do that for a group of items.
//
//   group_kernels WIDTH VECTOR_BITS REGISTERS < module.ll
//
// The memory is then lane-interleaved, the status's too. A parameter named
// `active` points to a byte for each lane.

#include <memory>
#include <vector>

#include "cc/ir/linalg_ops.h"
#include "cc/linalg/group.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

// Where field `index` of `call` is stored, or null.
llvm::Value* DestinationOf(LinalgCall& call, unsigned index) {
  for (llvm::User* user : call.users()) {
    if (llvm::cast<llvm::ExtractValueInst>(user)->getIndices()[0] != index)
      continue;
    for (llvm::User* store : user->users()) {
      if (llvm::isa<llvm::StoreInst>(store)) return store->getOperand(1);
    }
  }
  return nullptr;
}

void Rewrite(llvm::Function& function, const Target& target, int width) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  GroupLinalg group(function, target, dominators, loops,
                    [](const LinalgCall&) { return true; });
  const std::vector<llvm::Instruction*> old = [&] {
    const auto all = llvm::make_pointer_range(llvm::instructions(function));
    return std::vector<llvm::Instruction*>(all.begin(), all.end());
  }();
  llvm::IRBuilder<> builder(old.back());
  const llvm::Align align(4);
  llvm::Value* active = function.getValueSymbolTable()->lookup("active");
  if (active != nullptr) {
    active = builder.CreateIsNotNull(builder.CreateAlignedLoad(
        llvm::FixedVectorType::get(builder.getInt8Ty(), width), active,
        llvm::Align()));
  }
  for (llvm::Instruction* inst : old) {
    auto* call = llvm::dyn_cast<LinalgCall>(inst);
    if (call == nullptr) continue;
    std::vector<LaneMatrix> operands;
    for (llvm::Value* operand : call->args())
      operands.push_back({llvm::getLoadStorePointerOperand(operand), align});
    std::vector<LaneMatrix> results;
    while (results.size() < call->op().Results().size())
      results.push_back({DestinationOf(*call, results.size()), align});
    llvm::Value* status =
        group.Emit(builder, *call, width, active, operands, results);
    if (llvm::Value* place = DestinationOf(*call, results.size()))
      builder.CreateAlignedStore(status, place, align);
  }
  for (llvm::Instruction* inst : llvm::drop_begin(llvm::reverse(old)))
    inst->eraseFromParent();
}

}  // namespace
}  // namespace matlower

int main(int argc, char** argv) {
  int width = 0;
  matlower::Target target{.isa = matlower::Isa::kAvx2, .fma = true};
  if (argc != 4 || !llvm::to_integer(argv[1], width) ||
      !llvm::to_integer(argv[2], target.vector_bits) ||
      !llvm::to_integer(argv[3], target.vector_registers)) {
    llvm::errs()
        << "usage: group_kernels WIDTH VECTOR_BITS REGISTERS < module.ll\n";
    return 2;
  }
  if (target.vector_bits == 128) target.isa = matlower::Isa::kNeon;
  if (target.vector_bits == 512) target.isa = matlower::Isa::kAvx512;
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const std::unique_ptr<llvm::Module> module =
      llvm::parseAssemblyFile("-", error, context);
  if (module == nullptr) {
    error.print(argv[0], llvm::errs());
    return 1;
  }
  for (llvm::Function& function : *module) {
    if (matlower::HasLinalgOp(function))
      matlower::Rewrite(function, target, width);
  }
  llvm::outs() << *module;
  return llvm::verifyModule(*module, &llvm::errs()) ? 1 : 0;
}
