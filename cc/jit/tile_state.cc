#include "cc/jit/tile_state.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "cc/amx/emulate.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

struct alignas(kTileRowBytes) TileState {
  std::array<std::byte, kEmulatedTileStateBytes> bytes = {};
};

TileState* StateOfThisThread() {
  // On the heap, so that only the threads that use it pay for it.
  thread_local const auto state = std::make_unique<TileState>();
  return state.get();
}

}  // namespace

void LendTileState(llvm::Module& module) {
  llvm::GlobalVariable* state = module.getNamedGlobal(kEmulatedTileState);
  if (state == nullptr) return;
  for (llvm::User* user : llvm::make_early_inc_range(state->users())) {
    auto* address = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (address == nullptr ||
        address->getIntrinsicID() != llvm::Intrinsic::threadlocal_address) {
      continue;
    }
    llvm::IRBuilder<> builder(address);
    address->replaceAllUsesWith(builder.CreateCall(
        llvm::FunctionType::get(builder.getPtrTy(), /*isVarArg=*/false),
        builder.CreateIntToPtr(
            builder.getInt64(reinterpret_cast<uintptr_t>(&StateOfThisThread)),
            builder.getPtrTy())));
    address->eraseFromParent();
  }
  if (state->use_empty()) state->eraseFromParent();
}

}  // namespace matlower
