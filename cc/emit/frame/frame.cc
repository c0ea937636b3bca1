#include "cc/emit/frame/frame.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "cc/emit/vector/reader.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

// Clang aligns a matrix for its elements, so that its vectors would straddle
// cache lines.
void AlignLocalVariable(llvm::Value& pointer, llvm::Align align) {
  auto* variable =
      llvm::dyn_cast<llvm::AllocaInst>(llvm::getUnderlyingObject(&pointer));
  if (variable != nullptr && variable->getAlign() < align) {
    variable->setAlignment(align);
  }
}

// The same bytes. A global of vector type is aligned to its whole size,
// whatever it asks for, and no loader aligns to more than a page.
llvm::Constant* WithoutVectorAlignment(llvm::Constant* value) {
  if (!value->getType()->isVectorTy()) return value;
  if (const auto* data = llvm::dyn_cast<llvm::ConstantDataVector>(value)) {
    return llvm::ConstantDataArray::getRaw(data->getRawDataValues(),
                                           data->getNumElements(),
                                           data->getElementType());
  }
  // An array would put padding between elements such as x86_fp80.
  return llvm::ConstantStruct::getAnon({value}, /*Packed=*/true);
}

View Homeless(const Plan& plan, const Matrix& matrix, const Access& access) {
  return {.target = &plan.target,
          .element = matrix.element,
          .start = {access.offset},
          .row_step = {access.row_step},
          .col_step = {access.col_step}};
}

}  // namespace

Frame::Frame(const Plan& plan, llvm::IRBuilderBase& builder)
    : plan_(plan), builder_(builder) {
  AllocateSlots();
  for (llvm::Instruction& inst : plan.function->getEntryBlock()) {
    auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&inst);
    if (alloca != nullptr && alloca->isStaticAlloca()) {
      static_allocas_.push_back(alloca);
    }
  }
  for (const auto& [index, matrix] : llvm::enumerate(plan.matrices)) {
    if (matrix.is_phi_input && matrix.home == Home::kRegisters) {
      CreatePhis(static_cast<int>(index));
    }
  }
}

void Frame::AllocateSlots() {
  llvm::BasicBlock& entry = plan_.function->getEntryBlock();
  builder_.SetInsertPoint(&entry, entry.begin());
  builder_.SetCurrentDebugLocation({});
  if (plan_.heap_bytes != 0) {
    const bool is_released = llvm::any_of(plan_.steps, [](const Step& step) {
      return step.kind == Step::Kind::kRelease;
    });
    heap_.emplace(builder_, plan_.heap_bytes, plan_.slot_align,
                  is_released ? HeapBlock::Lifetime::kUntilRelease
                              : HeapBlock::Lifetime::kWholeFunction);
  }
  for (const Slot& slot : plan_.slots) {
    if (slot.heap_offset) {
      slots_.push_back(nullptr);
      continue;
    }
    llvm::AllocaInst* alloca = builder_.CreateAlloca(
        llvm::ArrayType::get(builder_.getInt8Ty(), slot.bytes), nullptr,
        "matrix.slot");
    alloca->setAlignment(plan_.slot_align);
    slots_.push_back(alloca);
    // This emits nothing, but keeps SROA from promoting the slot.
    if (slot.stays_in_memory)
      builder_.CreateIntrinsic(llvm::Intrinsic::fake_use, {alloca});
  }
}

void Frame::BeginStep(const Step& step) {
  if (!heap_) return;
  if (step.kind == Step::Kind::kRelease) return heap_->Release();
  llvm::SmallVector<int> used = step.ScratchMatrices();
  used.push_back(step.result);
  for (const Node& node : step.nodes) used.push_back(node.matrix);
  llvm::Value* start = nullptr;
  for (const int matrix : used) {
    const int slot = matrix == kNone ? kNone : plan_.matrices[matrix].slot;
    const std::optional<int64_t> offset =
        slot == kNone ? std::nullopt : plan_.slots[slot].heap_offset;
    if (!offset) continue;
    if (start == nullptr) start = heap_->Acquire();
    slots_[slot] =
        builder_.CreatePtrAdd(start, builder_.getInt64(*offset), "matrix.slot");
  }
}

std::vector<Lanes> Frame::PhiLayout(int matrix) const {
  const Matrix& phi = plan_.matrices[matrix];
  return BlockLanes(phi.shape, PhiBlocking(phi, plan_.target));
}

void Frame::CreatePhis(int matrix) {
  auto* original = llvm::cast<llvm::PHINode>(plan_.matrices[matrix].value);
  builder_.SetInsertPoint(original);
  const std::vector<Lanes> layout = PhiLayout(matrix);
  Values& phis = phis_[matrix];
  for (const Lanes& lanes : layout) {
    llvm::PHINode* phi = builder_.CreatePHI(
        llvm::FixedVectorType::get(plan_.matrices[matrix].element,
                                   lanes.size()),
        original->getNumIncomingValues(), original->getName());
    phi->copyIRFlags(original);
    phis.push_back(phi);
  }
  registers_[matrix] =
      RegisterSet(phis, layout, plan_.matrices[matrix].shape.rows);
}

llvm::GlobalVariable* Frame::AddConstant(llvm::Constant* value) {
  value = WithoutVectorAlignment(value);
  auto* global = new llvm::GlobalVariable(
      *plan_.function->getParent(), value->getType(), /*isConstant=*/true,
      llvm::GlobalValue::PrivateLinkage, value, "matrix.constant");
  global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  global->setAlignment(plan_.slot_align);
  return global;
}

void Frame::DescribeMemory(int index, View& view) {
  const Matrix& matrix = plan_.matrices[index];
  view.element_bytes = matrix.element_bytes;
  view.align = plan_.slot_align;
  view.gapless = matrix.IsDense() || matrix.home == Home::kSlot;
  view.dense_size = matrix.IsDense() ? matrix.shape.size() : 0;
  if (matrix.home == Home::kSlot) {
    view.base = slots_[matrix.slot];
  } else if (matrix.home == Home::kConstant) {
    llvm::Value*& global = constants_[index];
    if (global == nullptr) {
      global =
          AddConstant(llvm::cast<llvm::Constant>(builder_.CreateZExtOrBitCast(
              matrix.value, matrix.value->getType()->getWithNewType(
                                StoredType(matrix.element)))));
    }
    view.base = global;
  } else {
    AlignLocalVariable(*matrix.pointer, plan_.slot_align);
    view.base = matrix.pointer;
    view.align = matrix.align;
    view.is_volatile = matrix.is_volatile;
    view.is_old = matrix.is_old;
    view.alias_tags =
        llvm::cast<llvm::Instruction>(matrix.value)->getAAMetadata();
  }
  if (matrix.run_time_stride != nullptr) {
    view.stride_bytes =
        builder_.CreateMul(builder_.CreateZExtOrTrunc(matrix.run_time_stride,
                                                      builder_.getInt64Ty()),
                           builder_.getInt64(matrix.element_bytes));
  }
}

View Frame::ViewOf(int matrix, const Access& access) {
  const Matrix& source = plan_.matrices[matrix];
  View view = Homeless(plan_, source, access);
  switch (source.home) {
    case Home::kSplat:
      view.splat = llvm::isa<llvm::UndefValue>(source.value)
                       ? llvm::UndefValue::get(source.element)
                       : llvm::getSplatValue(source.value);
      return view;
    case Home::kVector:
      view.registers =
          &registers_.try_emplace(matrix, source.value).first->second;
      return view;
    case Home::kRegisters:
      view.registers = &registers_[matrix];
      return view;
    default:
      DescribeMemory(matrix, view);
  }
  if (source.home == Home::kSlot && access == Access::Whole(source.shape)) {
    view.spare_rows = source.stride - source.shape.rows;
  }
  if (source.IsDense()) return view;

  // The planner makes a matrix dense unless all its accesses unflatten.
  const Window window = Unflatten(access, source.shape).value_or(Window{});
  const auto offset = [&](Coord move) {
    return source.run_time_stride != nullptr
               ? Offset{move.row, move.col}
               : Offset{move.row + move.col * source.stride, 0};
  };
  view.start = offset(window.origin);
  view.row_step = offset(window.per_row);
  view.col_step = offset(window.per_col);
  return view;
}

void Frame::Define(const Step& step, RegisterSet value) {
  if (!plan_.matrices[step.result].is_phi_input) {
    registers_[step.result] = std::move(value);
    return;
  }
  View view = ViewOf(step.result);
  view.registers = &value;
  Reader reader(builder_, view, step.shape().cols);
  const std::vector<Lanes> layout = PhiLayout(step.result);
  for (const auto& [phi, lanes] : llvm::zip_equal(phis_[step.result], layout)) {
    phi_inputs_.push_back(
        {llvm::cast<llvm::PHINode>(phi), reader.Read(lanes), step.position});
  }
}

void Frame::Finish() {
  for (const auto& [phi, value, terminator] : phi_inputs_) {
    // A switch may reach the phi over several edges.
    for (const llvm::BasicBlock* to : llvm::successors(terminator)) {
      if (to == phi->getParent())
        phi->addIncoming(value, terminator->getParent());
    }
  }
  if (heap_) heap_->Finish();
  // An alloca that a loop has pushed out of the entry block is no longer
  // static.
  llvm::BasicBlock& entry = plan_.function->getEntryBlock();
  for (llvm::AllocaInst* alloca : llvm::reverse(static_allocas_)) {
    if (alloca != &entry.front()) alloca->moveBefore(entry.begin());
  }
}

}  // namespace matlower
