#include "cc/jit/entry_points.h"

#include <algorithm>
#include <string>
#include <utility>

#include "cc/ir/front.h"
#include "cc/ir/matrix_ops.h"
#include "cc/jit/footprint.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/ScopedPrinter.h"

namespace matlower {
namespace {

namespace json = llvm::json;

json::Object DescribeType(const llvm::Type& type) {
  return json::Object{{"type", llvm::to_string(type)},
                      {"scalar", llvm::to_string(*type.getScalarType())},
                      {"lanes", LaneCount(&type)}};
}

json::Object DescribeParameter(const llvm::Argument& parameter,
                               const Footprints& footprints) {
  json::Object described = DescribeType(*parameter.getType());
  described["name"] = parameter.getName().str();
  const auto found = footprints.find(&parameter);
  if (found == footprints.end()) return described;
  const Footprint& footprint = found->second;
  json::Array types;
  for (const llvm::Type* type : footprint.element_types) {
    types.push_back(llvm::to_string(*type));
  }
  json::Array strided;
  for (const StridedAccess& access : footprint.strided) {
    strided.push_back(
        json::Object{{"stride_parameter", access.stride_parameter},
                     {"rows", access.rows},
                     {"first_column_end", access.first_column_end},
                     {"bytes_per_stride", access.bytes_per_stride}});
  }
  described["noalias"] = parameter.hasNoAliasAttr();
  described["begin"] = footprint.begin;
  described["end"] = footprint.end;
  described["complete"] = footprint.is_complete;
  described["writes"] = footprint.writes;
  described["element_types"] = std::move(types);
  described["strided"] = std::move(strided);
  return described;
}

bool IsOwnMemory(const llvm::Value* pointer) {
  return llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(
      llvm::getUnderlyingObject(pointer));
}

void RelaxAlignment(llvm::Function& function) {
  for (llvm::Argument& parameter : function.args()) {
    if (!parameter.hasByValAttr()) {
      parameter.removeAttr(llvm::Attribute::Alignment);
    }
  }
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&inst)) {
      for (unsigned i = 0; i < call->arg_size(); ++i) {
        if (call->getParamAlign(i) && !call->isByValArgument(i) &&
            !IsOwnMemory(call->getArgOperand(i))) {
          call->removeParamAttr(i, llvm::Attribute::Alignment);
        }
      }
    }
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&inst);
    if (pointer == nullptr || inst.isAtomic() || IsOwnMemory(pointer)) continue;
    llvm::setLoadStoreAlignment(
        &inst, std::min(llvm::getLoadStoreAlignment(&inst),
                        function.getDataLayout().getABITypeAlign(
                            llvm::getLoadStoreType(&inst)->getScalarType())));
  }
}

bool FitsInSlot(const llvm::Type* type) {
  return type->isPointerTy() ||
         (!type->isScalableTy() &&
          (type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()));
}

// Returns null for a function that takes or gives an aggregate.
llvm::Function* AddEntryPoint(llvm::Function& callee) {
  llvm::Type* result = callee.getReturnType();
  if (!(result->isVoidTy() || FitsInSlot(result)) ||
      !llvm::all_of(callee.getFunctionType()->params(), FitsInSlot)) {
    return nullptr;
  }
  llvm::IRBuilder<> builder(callee.getContext());
  auto* entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false),
      llvm::Function::ExternalLinkage, "matlower.entry", callee.getParent());
  // Both sides must agree on the registers that carry vectors.
  for (const char* key : {"target-cpu", "target-features",
                          "min-legal-vector-width", "prefer-vector-width"}) {
    if (callee.hasFnAttribute(key))
      entry->addFnAttr(callee.getFnAttribute(key));
  }
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(callee.getContext(), "", entry));
  const auto slot = [&](unsigned index, llvm::Type* type) {
    return builder.CreateLoad(type->isPointerTy() ? type : builder.getPtrTy(),
                              builder.CreateConstGEP1_32(
                                  builder.getPtrTy(), entry->getArg(0), index));
  };
  llvm::SmallVector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : callee.args()) {
    llvm::Type* type = parameter.getType();
    llvm::Value* pointer = slot(parameter.getArgNo(), type);
    arguments.push_back(
        type->isPointerTy()
            ? pointer
            : builder.CreateAlignedLoad(type, pointer, llvm::Align(1)));
  }
  llvm::CallInst* call = builder.CreateCall(&callee, arguments);
  call->setCallingConv(callee.getCallingConv());
  call->setAttributes(
      callee.getAttributes().removeFnAttributes(callee.getContext()));
  call->setIsNoInline();
  if (!result->isVoidTy()) {
    builder.CreateAlignedStore(
        call, slot(callee.arg_size(), builder.getPtrTy()), llvm::Align(1));
  }
  builder.CreateRetVoid();
  return entry;
}

}  // namespace

json::Object AddEntryPoints(llvm::Module& module) {
  const Footprints footprints = FindFootprints(module);
  llvm::SmallVector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    RelaxAlignment(function);
    if (function.hasName() && !function.isDeclarationForLinker()) {
      functions.push_back(&function);
    }
  }
  json::Object signatures;
  for (llvm::Function* function : functions) {
    json::Array parameters;
    for (const llvm::Argument& parameter : function->args()) {
      parameters.push_back(DescribeParameter(parameter, footprints));
    }
    json::Object signature{
        {"parameters", std::move(parameters)},
        {"source_name", json::fixUTF8(SourceName(*function))},
        {"entry", nullptr},
        {"result", nullptr}};
    if (const llvm::Function* entry = AddEntryPoint(*function)) {
      signature["entry"] = entry->getName().str();
    }
    if (!function->getReturnType()->isVoidTy()) {
      signature["result"] = DescribeType(*function->getReturnType());
    }
    signatures[function->getName().str()] = std::move(signature);
  }
  return signatures;
}

}  // namespace matlower
