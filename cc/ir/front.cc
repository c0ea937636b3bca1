#include "cc/ir/front.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cc/ir/small_frame.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace matlower {
namespace {

const llvm::DIType* Unqualified(const llvm::DIType* type) {
  llvm::SmallPtrSet<const llvm::DIType*, 4> seen;
  while (const auto* alias =
             llvm::dyn_cast_or_null<llvm::DIDerivedType>(type)) {
    if (!llvm::is_contained(
            {llvm::dwarf::DW_TAG_typedef, llvm::dwarf::DW_TAG_const_type,
             llvm::dwarf::DW_TAG_volatile_type,
             llvm::dwarf::DW_TAG_restrict_type},
            alias->getTag()) ||
        !seen.insert(type).second) {
      break;
    }
    type = alias->getBaseType();
  }
  return type;
}

// The bytes from the underlying object, if each run-time index were zero.
int64_t ConstantOffset(const llvm::Value& pointer) {
  llvm::APInt offset(64, 0);
  const llvm::Value* at = &pointer;
  while (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(at)) {
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> indices;
    if (step->getDataLayout().getIndexTypeSizeInBits(step->getType()) != 64 ||
        !step->collectOffset(step->getDataLayout(), 64, indices, offset)) {
      return -1;
    }
    at = step->getPointerOperand();
  }
  if (const auto* fixed = llvm::dyn_cast<llvm::GEPOperator>(at)) {
    const auto* global =
        llvm::dyn_cast<llvm::GlobalVariable>(fixed->getPointerOperand());
    if (global == nullptr ||
        global->getDataLayout().getIndexTypeSizeInBits(at->getType()) != 64 ||
        !fixed->accumulateConstantOffset(global->getDataLayout(), offset)) {
      return -1;
    }
  }
  return offset.getSExtValue();
}

// The members of `type`, outermost first, that hold the byte at `offset`. A
// class with just one, such as a matrix with its elements, goes by its own
// name.
std::vector<std::string> MembersAt(const llvm::DIType* type, int64_t offset) {
  std::vector<std::string> names;
  for (int depth = 0; depth < 8 && offset >= 0; ++depth) {
    const auto* record =
        llvm::dyn_cast_or_null<llvm::DICompositeType>(Unqualified(type));
    if (record == nullptr || record->getSizeInBits() < 8) break;
    offset %= static_cast<int64_t>(record->getSizeInBits() / 8);
    const llvm::DIDerivedType* holder = nullptr;
    int count = 0;
    for (const llvm::DINode* element : record->getElements()) {
      const auto* member = llvm::dyn_cast_or_null<llvm::DIDerivedType>(element);
      if (member == nullptr || member->getTag() != llvm::dwarf::DW_TAG_member ||
          member->isStaticMember()) {
        continue;
      }
      ++count;
      if (8 * offset - member->getOffsetInBits() < member->getSizeInBits())
        holder = member;
    }
    if (holder == nullptr) break;
    if (count > 1 && !holder->getName().empty())
      names.push_back(holder->getName().str());
    offset -= static_cast<int64_t>(holder->getOffsetInBits() / 8);
    type = holder->getBaseType();
  }
  return names;
}

}  // namespace

Front FrontOf(const llvm::Function& function) {
  const llvm::NamedMDNode* producers =
      function.getParent()->getNamedMetadata("llvm.ident");
  if (producers == nullptr || producers->getNumOperands() == 0)
    return Front::kIr;
  // The verifier has checked that each entry is one string.
  const llvm::StringRef producer =
      llvm::cast<llvm::MDString>(producers->getOperand(0)->getOperand(0))
          ->getString();
  if (producer.contains("clang version")) return Front::kClang;
  if (producer.contains("flang")) return Front::kFlang;
  return producer == "matlower.jit" ? Front::kPython : Front::kIr;
}

bool HoldsTransposes(const llvm::Function& function) {
  return function.hasFnAttribute(kRowMajorSource) ||
         (HasSmallFrame(function) && FrontOf(function) == Front::kClang);
}

const char* SwitchFor(const llvm::Function& function, Freedom freedom) {
  // There is a row for each freedom, and a column for each front.
  static constexpr std::array<std::array<const char*, 4>, 5> kSwitches{{
      {"the flag contract or the option allow-contract", "-ffp-contract=fast",
       "-ffp-contract=fast", "math=\"blas\" for @, or math=\"fast\" for loops"},
      {"the flag reassoc", "-fassociative-math", "-fassociative-math",
       "math=\"fast\""},
      {"the flags reassoc, contract and afn", "-ffast-math", "-ffast-math",
       "math=\"fast\""},
      {"a CPU such as x86-64-v3", "-march=x86-64-v3 or -march=native",
       "-march=x86-64-v3 or -march=native", "cpu=\"x86-64-v3\""},
      {"noalias", "restrict", "neither POINTER nor TARGET", "read-only"},
  }};
  return kSwitches[static_cast<size_t>(freedom)]
                  [static_cast<size_t>(FrontOf(function))];
}

std::string SourceName(const llvm::Function& function) {
  std::string symbol = function.getName().str();
  const llvm::DISubprogram* described = function.getSubprogram();
  if (FrontOf(function) == Front::kFlang && described != nullptr)
    return described->getName().str();
  llvm::ItaniumPartialDemangler demangler;
  // LLVM cannot demangle clang's matrix types, unless they pass for a class.
  const std::string readable =
      absl::StrReplaceAll(symbol, {{"u11matrix_type", "11matrix_type"}});
  if (!symbol.starts_with("_Z") || demangler.partialDemangle(readable.c_str()))
    return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionName(nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : symbol;
}

const llvm::DILocalVariable* VariableOf(const llvm::Value& value) {
  if (!llvm::isa<llvm::Instruction, llvm::Argument>(value)) return nullptr;
  llvm::SmallVector<llvm::DbgVariableRecord*> records;
  llvm::findDbgUsers(const_cast<llvm::Value*>(&value), records);
  // The function's own variables come before those of what is inlined into it,
  // and then the earliest that the user declared does.
  const auto rank = [](const llvm::DbgVariableRecord* record) {
    return std::tuple(record->getDebugLoc().getInlinedAt() != nullptr,
                      record->getVariable()->isArtificial(),
                      record->getVariable()->getLine());
  };
  const llvm::DbgVariableRecord* best = nullptr;
  for (const llvm::DbgVariableRecord* record : records) {
    const bool is_whole = record->getExpression()->getNumElements() == 0;
    if (is_whole && (best == nullptr || rank(record) < rank(best)))
      best = record;
  }
  return best != nullptr ? best->getVariable() : nullptr;
}

std::string VariableName(const llvm::Value& value) {
  const llvm::DILocalVariable* variable = VariableOf(value);
  return variable != nullptr && !variable->isArtificial()
             ? variable->getName().str()
             : "";
}

bool HasOwnName(const llvm::Value& value) {
  const llvm::StringRef name = value.getName();
  return value.hasName() &&
         !(name.size() > 1 && (name[0] == 't' || name[0] == 'v') &&
           llvm::isDigit(name[1]));
}

std::string PlaceName(const llvm::Value& pointer) {
  const llvm::Value* object = llvm::getUnderlyingObject(&pointer);
  const llvm::DIVariable* variable = VariableOf(*object);
  if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(object)) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*> described;
    global->getDebugInfo(described);
    if (!described.empty()) variable = described[0]->getVariable();
  }
  if (variable == nullptr) return "";
  const llvm::DIType* type = Unqualified(variable->getType());
  const char* separator = ".";
  if (const auto* address = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type);
      address != nullptr &&
      !llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(object)) {
    if (address->getTag() == llvm::dwarf::DW_TAG_pointer_type) separator = "->";
    type = Unqualified(address->getBaseType());
  }
  std::string name = variable->getName().str();
  const std::string members =
      absl::StrJoin(MembersAt(type, ConstantOffset(pointer)), ".");
  if (members.empty()) return name;
  return name == "this" ? members : absl::StrCat(name, separator, members);
}

}  // namespace matlower
