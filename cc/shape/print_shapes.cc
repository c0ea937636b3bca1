#include <string>

#include "cc/shape/shape_map.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

std::string NameOf(const llvm::Value* value, llvm::ModuleSlotTracker& slots) {
  std::string name;
  llvm::raw_string_ostream out(name);
  // A store has no name, so it goes by its address.
  if (llvm::isa<llvm::StoreInst, MatrixStore>(value)) {
    out << "store to ";
    value = llvm::cast<llvm::User>(value)->getOperand(1);
  }
  value->printAsOperand(out, /*PrintType=*/false, slots);
  return name;
}

llvm::raw_ostream& operator<<(llvm::raw_ostream& out, Shape shape) {
  return out << shape.rows << "x" << shape.cols;
}

}  // namespace

std::string DescribeReason(const ShapeFact& fact,
                           llvm::ModuleSlotTracker& slots) {
  if (fact.direction == Direction::kSeed) {
    const llvm::Function& callee =
        *llvm::cast<llvm::CallInst>(fact.value)->getCalledFunction();
    return "stated by " +
           (callee.isIntrinsic()
                ? llvm::Intrinsic::getBaseName(callee.getIntrinsicID())
                : callee.getName())
               .str();
  }
  return (fact.direction == Direction::kForward ? "user of " : "operand of ") +
         NameOf(fact.source, slots);
}

void PrintShapes(const llvm::Function& function, const ShapeMap& shapes,
                 llvm::raw_ostream& out) {
  llvm::ModuleSlotTracker slots(function.getParent(),
                                /*ShouldInitializeAllMetadata=*/false);
  slots.incorporateFunction(function);
  out << "shapes of " << NameOf(&function, slots) << ":\n";
  const auto print = [&](const llvm::Value& value) {
    const ShapeFact* fact = shapes.FactOf(&value);
    if (fact == nullptr) return;
    out << "  " << NameOf(&value, slots) << ": " << fact->shape << ", "
        << DescribeReason(*fact, slots) << " (round " << fact->round << ", "
        << DirectionName(fact->direction) << ")\n";
  };
  llvm::for_each(function.args(), print);
  llvm::for_each(llvm::instructions(function), print);
  for (const Reshape& reshape : shapes.reshapes()) {
    out << "  reshape: " << NameOf(reshape.use->getUser(), slots) << " reads "
        << NameOf(reshape.use->get(), slots) << " as " << reshape.read_as
        << "\n";
  }
}

}  // namespace matlower
