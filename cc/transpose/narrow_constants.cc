#include "cc/transpose/narrow_constants.h"

#include <cstdint>
#include <utility>

#include "cc/ir/matrix_ops.h"
#include "cc/transpose/folds.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

// Smaller products are faster with the wide constant.
constexpr int64_t kMinMultiplies = 256;
// Reading a larger one would slow the compiler down.
constexpr int64_t kMaxElements = 1 << 16;

bool IsWidened(const llvm::Value* operand) {
  const auto* cast = llvm::dyn_cast<llvm::CastInst>(operand);
  return llvm::isa<llvm::SExtInst, llvm::ZExtInst>(operand) &&
         cast->getSrcTy()->getScalarSizeInBits() <= 16;
}

// Sees through a load from a constant global.
llvm::Constant* AsConstant(llvm::Value* operand) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(operand);
  if (load == nullptr) return llvm::dyn_cast<llvm::Constant>(operand);
  auto* global = llvm::dyn_cast<llvm::Constant>(load->getPointerOperand());
  const int64_t size = LaneCount(load->getType());
  if (global == nullptr || !load->isSimple() || size > kMaxElements)
    return nullptr;
  const llvm::DataLayout& layout = load->getDataLayout();
  llvm::SmallVector<llvm::Constant*> lanes;
  for (int64_t lane = 0; lane < size; ++lane) {
    lanes.push_back(llvm::ConstantFoldLoadFromConstPtr(
        global, load->getType()->getScalarType(),
        llvm::APInt(layout.getIndexTypeSizeInBits(global->getType()), 4 * lane),
        layout));
    if (lanes.back() == nullptr) return nullptr;
  }
  return llvm::ConstantVector::get(lanes);
}

bool Narrow(MatrixMultiply& product, unsigned index) {
  if (!IsWidened(product.getArgOperand(1 - index))) return false;
  auto* wide = llvm::dyn_cast_or_null<llvm::ConstantDataVector>(
      AsConstant(product.getArgOperand(index)));
  if (wide == nullptr || wide->isSplat()) return false;
  using Cast = llvm::Instruction;
  const llvm::DataLayout& layout = product.getDataLayout();
  for (const auto [widening, bits] :
       {std::pair{Cast::SExt, 8}, {Cast::ZExt, 8}, {Cast::SExt, 16}}) {
    llvm::Constant* narrow = llvm::ConstantFoldCastOperand(
        Cast::Trunc, wide, wide->getType()->getWithNewBitWidth(bits), layout);
    if (llvm::ConstantFoldCastOperand(widening, narrow, wide->getType(),
                                      layout) != wide) {
      continue;
    }
    llvm::CastInst* cast = llvm::CastInst::Create(
        widening, narrow, wide->getType(), "", product.getIterator());
    cast->setDebugLoc(product.getDebugLoc());
    product.setArgOperand(index, cast);
    kTransposeRemarks.Applied(
        product, "NarrowConstant",
        "the constant operand fits " + llvm::Twine(bits) + " bits");
    return true;
  }
  return false;
}

}  // namespace

bool NarrowConstantFactors(llvm::Function& function) {
  bool changed = false;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
    if (product != nullptr && product->getType()->isIntOrIntVectorTy(32) &&
        product->shape().size() * product->depth() >= kMinMultiplies) {
      changed |= Narrow(*product, 0) || Narrow(*product, 1);
    }
  }
  return changed;
}

}  // namespace matlower
