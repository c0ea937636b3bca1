#include "cc/ir/factorization_records.h"

#include <string>
#include <vector>

#include "llvm/IR/Function.h"
#include "llvm/IR/Metadata.h"

namespace matlower {
namespace {

constexpr llvm::StringLiteral kKind = "matlower.factorization";

}  // namespace

void AddFactorizationRecord(llvm::Function& function,
                            const FactorizationRecord& record) {
  llvm::SmallVector<llvm::Metadata*> fields;
  for (const std::string& text :
       {record.op.Name(), record.expression, record.method,
        std::to_string(record.items), std::to_string(record.cycles),
        std::to_string(record.line)})
    fields.push_back(llvm::MDString::get(function.getContext(), text));
  function.addMetadata(kKind,
                       *llvm::MDTuple::get(function.getContext(), fields));
}

bool HasFactorizationRecords(const llvm::Function& function) {
  return function.hasMetadata() && function.getMetadata(kKind) != nullptr;
}

std::vector<FactorizationRecord> FactorizationRecords(
    const llvm::Function& function) {
  llvm::SmallVector<llvm::MDNode*> nodes;
  function.getMetadata(kKind, nodes);
  std::vector<FactorizationRecord> records;
  for (const llvm::MDNode* node : nodes) {
    llvm::SmallVector<llvm::StringRef> fields;
    for (const llvm::MDOperand& operand : node->operands()) {
      if (const auto* text = llvm::dyn_cast_or_null<llvm::MDString>(operand))
        fields.push_back(text->getString());
    }
    if (fields.size() != 6) continue;
    const absl::StatusOr<LinalgOp> op = LinalgOp::Parse(fields[0]);
    if (!op.ok()) continue;
    FactorizationRecord record{*op, fields[1].str(), fields[2].str()};
    if (!fields[3].getAsInteger(10, record.items) &&
        !fields[4].getAsInteger(10, record.cycles) &&
        !fields[5].getAsInteger(10, record.line))
      records.push_back(record);
  }
  return records;
}

bool DropFactorizationRecords(llvm::Function& function) {
  return function.eraseMetadata(function.getContext().getMDKindID(kKind));
}

}  // namespace matlower
