#include "cc/jit/parse.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/AutoUpgrade.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/Triple.h"

namespace matlower {
namespace {

// The verifier prints every fault, and whole constants with each.
constexpr size_t kMaxMessageBytes = 1500;

std::optional<std::string> InferDataLayout(llvm::StringRef triple_name,
                                           llvm::StringRef layout) {
  const llvm::Triple triple(triple_name);
  if (!layout.empty() || !(triple.isX86() || triple.isAArch64())) {
    return std::nullopt;
  }
  return triple.computeDataLayout();
}

// For a matrix operation with wrong dimensions the verifier quotes only the
// intrinsic's declaration, so each call is tried in a function of its own.
bool IsBrokenMatrixCall(const llvm::Instruction& inst, llvm::Module& module) {
  if (!IsMatrixIntrinsic(&inst)) return false;
  llvm::IRBuilder<> builder(module.getContext());
  auto* alone = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), false),
      llvm::Function::ExternalLinkage, "", module);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", alone));
  llvm::Instruction* copy = builder.Insert(inst.clone());
  copy->setDebugLoc({});
  for (llvm::Use& operand : copy->operands()) {
    if (!llvm::isa<llvm::Constant>(operand)) {
      operand = llvm::PoisonValue::get(operand->getType());
    }
  }
  builder.CreateRetVoid();
  const bool broken = llvm::verifyFunction(*alone);
  alone->eraseFromParent();
  return broken;
}

// Where in the text the verifier's `report` points: at the first instruction
// that it is about, or else at the broken function.
llvm::FileLoc Locate(llvm::Module& module, llvm::StringRef report,
                     const llvm::AsmParserContext& positions) {
  for (const llvm::Function& function : module) {
    if (function.isDeclaration() || !llvm::verifyFunction(function)) continue;
    llvm::ModuleSlotTracker slots(&module);
    auto range = positions.getFunctionLocation(&function);
    size_t earliest = llvm::StringRef::npos;
    for (const llvm::Instruction& inst : llvm::instructions(function)) {
      std::string text;
      llvm::raw_string_ostream stream(text);
      inst.print(stream, slots);
      const size_t quoted = report.find(text + "\n");
      const auto where = positions.getInstructionLocation(&inst);
      if (!where) continue;
      if (earliest == llvm::StringRef::npos &&
          IsBrokenMatrixCall(inst, module)) {
        return where->Start;
      }
      if (quoted < earliest) {
        earliest = quoted;
        range = where;
      }
    }
    if (range) return range->Start;
  }
  return {0, 0};
}

absl::Status Verify(llvm::Module& module, std::string_view name,
                    const llvm::AsmParserContext* positions) {
  std::string report;
  llvm::raw_string_ostream stream(report);
  bool broken_debug_info = false;
  if (!llvm::verifyModule(module, &stream, &broken_debug_info)) {
    if (broken_debug_info || llvm::getDebugMetadataVersionFromModule(module) !=
                                 llvm::DEBUG_METADATA_VERSION) {
      llvm::StripDebugInfo(module);
    }
    return absl::OkStatus();
  }
  const llvm::StringRef excerpt =
      llvm::StringRef(report).take_front(kMaxMessageBytes);
  std::string place(name);
  if (positions != nullptr) {
    const llvm::FileLoc start = Locate(module, excerpt, *positions);
    absl::StrAppend(&place, ":", start.Line + 1, ":", start.Col + 1);
  }
  return absl::DataLossError(
      absl::StrCat(place, ": invalid IR: ", excerpt.rtrim().str()));
}

absl::StatusOr<std::unique_ptr<llvm::Module>> ParseBitcode(
    std::string_view bytes, std::string_view name, llvm::LLVMContext& context) {
  auto module =
      llvm::parseBitcodeFile(llvm::MemoryBufferRef(bytes, name), context,
                             llvm::ParserCallbacks(InferDataLayout));
  if (!module) {
    return absl::DataLossError(absl::StrCat(
        name, ": the bitcode is truncated, damaged or from a newer LLVM: ",
        llvm::toString(module.takeError())));
  }
  if (absl::Status status = Verify(**module, name, nullptr); !status.ok()) {
    return status;
  }
  return std::move(*module);
}

absl::StatusOr<std::unique_ptr<llvm::Module>> ParseText(
    std::string_view bytes, std::string_view name, llvm::LLVMContext& context) {
  llvm::SourceMgr sources;
  // The lexer needs the terminating zero that a copy has.
  const unsigned id = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(bytes, name), llvm::SMLoc());
  auto module = std::make_unique<llvm::Module>(name, context);
  llvm::SMDiagnostic error;
  llvm::AsmParserContext positions;
  // Upgrading debug information would run the verifier, and abort on a fault.
  if (llvm::LLParser(sources.getMemoryBuffer(id)->getBuffer(), sources, error,
                     module.get(), /*Index=*/nullptr, context,
                     /*Slots=*/nullptr, &positions)
          .Run(/*UpgradeDebugInfo=*/false, InferDataLayout)) {
    const llvm::StringRef rest =
        error.getLineContents().substr(error.getColumnNo());
    const bool is_stray = !rest.empty() && !llvm::isPrint(rest.front());
    return absl::DataLossError(absl::StrCat(
        name, ":", error.getLineNo(), ":", error.getColumnNo() + 1, ": ",
        error.getMessage().str(),
        is_stray ? ", but found an invisible or non-ASCII character" : ""));
  }
  if (absl::Status status = Verify(*module, name, &positions); !status.ok()) {
    return status;
  }
  return module;
}

}  // namespace

absl::StatusOr<std::unique_ptr<llvm::Module>> ParseModule(
    std::string_view bytes, std::string_view name, llvm::LLVMContext& context) {
  return llvm::identify_magic(llvm::StringRef(bytes)) ==
                 llvm::file_magic::bitcode
             ? ParseBitcode(bytes, name, context)
             : ParseText(bytes, name, context);
}

absl::Status VerifyEdited(const llvm::Module& module) {
  std::string report;
  llvm::raw_string_ostream stream(report);
  if (!llvm::verifyModule(module, &stream)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("a stage gave invalid IR: ",
                                          report.substr(0, kMaxMessageBytes)));
}

}  // namespace matlower
