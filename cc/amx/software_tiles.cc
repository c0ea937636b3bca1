#include "cc/amx/software_tiles.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

constexpr std::array kCpuAttributes = {"target-cpu", "target-features",
                                       "tune-cpu", "prefer-vector-width"};
constexpr llvm::Align kTileAlign = llvm::Align::Constant<kTileRowBytes>();

using Arguments = llvm::ArrayRef<llvm::Value*>;

// Calls the helper `name`, first defining it with `body` if the module has none
// yet for the caller's CPU.
void CallHelper(
    llvm::IRBuilderBase& builder, const std::string& name, Arguments arguments,
    llvm::function_ref<void(llvm::IRBuilderBase&, Arguments)> body) {
  llvm::Function* caller = builder.GetInsertBlock()->getParent();
  llvm::Module* module = caller->getParent();
  llvm::SmallVector<llvm::Type*> types;
  for (llvm::Value* argument : arguments) types.push_back(argument->getType());
  auto* type = llvm::FunctionType::get(builder.getVoidTy(), types, false);
  std::string unique = "matlower.amx." + name;
  for (; llvm::GlobalValue* taken = module->getNamedValue(unique);
       unique += "_") {
    auto* helper = llvm::dyn_cast<llvm::Function>(taken);
    if (helper != nullptr && helper->getFunctionType() == type &&
        llvm::all_of(kCpuAttributes, [&](llvm::StringRef key) {
          return helper->getFnAttribute(key) == caller->getFnAttribute(key);
        })) {
      builder.CreateCall(helper, arguments);
      return;
    }
  }
  llvm::Function* helper = llvm::Function::Create(
      type, llvm::GlobalValue::InternalLinkage, unique, module);
  helper->setDoesNotThrow();
  helper->addFnAttr(llvm::Attribute::NoInline);
  helper->setUWTableKind(caller->getUWTableKind());
  for (const llvm::StringRef key : kCpuAttributes) {
    if (caller->hasFnAttribute(key)) {
      helper->addFnAttr(caller->getFnAttribute(key));
    }
  }
  llvm::SmallVector<llvm::Value*> parameters;
  for (llvm::Argument& parameter : helper->args()) {
    // They are different tiles, or a tile and the program's own memory.
    if (parameter.getType()->isPointerTy()) {
      parameter.addAttr(llvm::Attribute::NoAlias);
    }
    parameters.push_back(&parameter);
  }
  llvm::IRBuilder<> inside(
      llvm::BasicBlock::Create(builder.getContext(), "entry", helper));
  body(inside, parameters);
  inside.CreateRetVoid();
  builder.CreateCall(helper, arguments);
}

llvm::BasicBlock* NewBlock(llvm::IRBuilderBase& builder, const char* name) {
  return llvm::BasicBlock::Create(builder.getContext(), name,
                                  builder.GetInsertBlock()->getParent());
}

// Emits `if (condition) { body; return; }`.
void ReturnIf(llvm::IRBuilderBase& builder, llvm::Value* condition,
              llvm::function_ref<void()> body) {
  llvm::BasicBlock* then = NewBlock(builder, "then");
  llvm::BasicBlock* otherwise = NewBlock(builder, "otherwise");
  builder.CreateCondBr(condition, then, otherwise);
  builder.SetInsertPoint(then);
  body();
  builder.CreateRetVoid();
  builder.SetInsertPoint(otherwise);
}

std::optional<unsigned> Constant(llvm::Value* value) {
  auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
  if (number == nullptr) return std::nullopt;
  return number->getZExtValue();
}

llvm::Value* Equals(llvm::IRBuilderBase& builder, llvm::Value* value,
                    uint16_t number) {
  return builder.CreateICmpEQ(value, builder.getInt16(number));
}

// A shape that the hardware would fault on must not overrun a tile here.
llvm::Value* Clamped(llvm::IRBuilderBase& builder, llvm::Value* extent,
                     uint64_t limit) {
  return builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::umin, builder.CreateZExt(extent, builder.getInt64Ty()),
      builder.getInt64(limit));
}

// Rows of bytes, `stride` apart.
struct Rows {
  llvm::Value* start;
  llvm::Value* stride;
};

Rows RowsOf(llvm::IRBuilderBase& builder, llvm::Value* tile) {
  return {tile, builder.getInt64(kTileRowBytes)};
}

void CopyRow(llvm::IRBuilderBase& builder, Rows to, Rows from, llvm::Value* row,
             llvm::Value* bytes) {
  const auto address = [&](Rows rows) {
    return builder.CreatePtrAdd(rows.start,
                                builder.CreateMul(row, rows.stride));
  };
  llvm::Value* target = address(to);
  builder.CreateMemCpy(target, std::nullopt, address(from), std::nullopt,
                       bytes);
}

// Takes the target and its stride, the source and its stride, and the shape.
void DefineCopyRows(llvm::IRBuilderBase& builder, Arguments arguments) {
  llvm::Value* rows = Clamped(builder, arguments[4], kTileRows);
  const auto copy = [&](llvm::Value* bytes) {
    llvm::BasicBlock* before = builder.GetInsertBlock();
    llvm::BasicBlock* loop = NewBlock(builder, "row");
    llvm::BasicBlock* done = NewBlock(builder, "done");
    builder.CreateCondBr(builder.CreateIsNull(rows), done, loop);
    builder.SetInsertPoint(loop);
    llvm::PHINode* row = builder.CreatePHI(builder.getInt64Ty(), 2);
    CopyRow(builder, {arguments[0], arguments[1]}, {arguments[2], arguments[3]},
            row, bytes);
    llvm::Value* next = builder.CreateAdd(row, builder.getInt64(1));
    row->addIncoming(builder.getInt64(0), before);
    row->addIncoming(next, loop);
    builder.CreateCondBr(builder.CreateICmpULT(next, rows), loop, done);
    builder.SetInsertPoint(done);
  };
  // Whole rows need no call to memcpy.
  ReturnIf(builder, Equals(builder, arguments[5], kTileRowBytes),
           [&] { copy(builder.getInt64(kTileRowBytes)); });
  copy(Clamped(builder, arguments[5], kTileRowBytes));
}

void CopyRows(llvm::IRBuilderBase& builder, Rows to, Rows from,
              llvm::Value* rows, llvm::Value* bytes) {
  const std::optional<unsigned> row_count = Constant(rows);
  const std::optional<unsigned> width = Constant(bytes);
  if (!row_count || !width) {
    CallHelper(builder, "copy",
               {to.start, to.stride, from.start, from.stride, rows, bytes},
               DefineCopyRows);
    return;
  }
  CallHelper(builder, absl::StrCat("copy.", *row_count, "x", *width),
             {to.start, to.stride, from.start, from.stride},
             [&](llvm::IRBuilderBase& inside, Arguments parameters) {
               for (unsigned row = 0; row < *row_count; ++row) {
                 CopyRow(inside, {parameters[0], parameters[1]},
                         {parameters[2], parameters[3]}, inside.getInt64(row),
                         inside.getInt64(*width));
               }
             });
}

void Clear(llvm::IRBuilderBase& builder, llvm::Value* tile) {
  builder.CreateMemSet(tile, builder.getInt8(0), kTileBytes, kTileAlign);
}

// "tdpbssd" for llvm.x86.tdpbssd.
std::string Mnemonic(const TileInstruction& instruction) {
  return llvm::Intrinsic::getBaseName(instruction.on_registers)
      .rsplit('.')
      .second.str();
}

// `tiles` are the memory of C, A and B.
void FixedProduct(llvm::IRBuilderBase& builder,
                  const TileInstruction& instruction, TileProductSize size,
                  Arguments tiles) {
  CallHelper(builder,
             absl::StrCat(Mnemonic(instruction), ".", size.rows, "x",
                          4 * size.cols, "x", 4 * size.depth),
             tiles, [&](llvm::IRBuilderBase& inside, Arguments parameters) {
               EmitMatrixProduct(inside, instruction.on_values, size,
                                 parameters[0], parameters[1], parameters[2]);
             });
}

// Takes the memory of C, A and B, and then M, N and K. A product of any shape
// is the full one of operands padded with zeros.
void DefineAnyProduct(llvm::IRBuilderBase& builder,
                      const TileInstruction& instruction, Arguments arguments) {
  constexpr TileProductSize kFull = {kTileRows, kTileRows, kTileRows};
  llvm::Function& helper = *builder.GetInsertBlock()->getParent();
  llvm::Value* depth = arguments[5];
  ReturnIf(builder, Equals(builder, depth, kTileRowBytes), [&] {
    // What lies past M or N reaches only what lies past them in C.
    FixedProduct(builder, instruction, kFull, arguments.take_front(3));
  });
  const auto padded = [&](llvm::Value* tile, llvm::Value* rows,
                          llvm::Value* bytes) {
    llvm::Value* copy = CreateTileSlot(helper, "padded");
    Clear(builder, copy);
    CopyRows(builder, RowsOf(builder, copy), RowsOf(builder, tile), rows,
             bytes);
    return copy;
  };
  llvm::Value* a = padded(arguments[1], arguments[3], depth);
  llvm::Value* b =
      padded(arguments[2], builder.CreateLShr(depth, 2), arguments[4]);
  FixedProduct(builder, instruction, kFull, {arguments[0], a, b});
}

void Product(llvm::IRBuilderBase& builder, const TileInstruction& instruction,
             const SoftwareTile& c, const SoftwareTile& a,
             const SoftwareTile& b) {
  const std::optional<unsigned> rows = Constant(c.rows);
  const std::optional<unsigned> bytes = Constant(c.bytes);
  const std::optional<unsigned> depth = Constant(a.bytes);
  if (rows && bytes && depth) {
    FixedProduct(builder, instruction, {*rows, *bytes / 4, *depth / 4},
                 {c.memory, a.memory, b.memory});
    return;
  }
  CallHelper(builder, Mnemonic(instruction),
             {c.memory, a.memory, b.memory, c.rows, c.bytes, a.bytes},
             [&](llvm::IRBuilderBase& inside, Arguments parameters) {
               DefineAnyProduct(inside, instruction, parameters);
             });
}

// The dwords of a row, with zeros for those outside the tile.
llvm::Value* ReadRow(llvm::IRBuilderBase& builder, const SoftwareTile& tile,
                     llvm::Value* index) {
  auto* type = llvm::FixedVectorType::get(builder.getInt32Ty(), kTileRows);
  llvm::Value* row = builder.CreateAnd(index, kTileRows - 1);
  llvm::Value* dwords = builder.CreateLoad(
      type, builder.CreateInBoundsGEP(type, tile.memory, row));
  llvm::Value* count = builder.CreateSelect(
      builder.CreateICmpULT(row, builder.CreateZExt(tile.rows, row->getType())),
      builder.CreateZExt(builder.CreateLShr(tile.bytes, 2), row->getType()),
      builder.getInt32(0));
  return builder.CreateSelect(
      builder.CreateICmpULT(builder.CreateStepVector(type),
                            builder.CreateVectorSplat(kTileRows, count)),
      dwords, llvm::Constant::getNullValue(type));
}

}  // namespace

llvm::Value* EmitInSoftware(llvm::IRBuilderBase& builder,
                            const TileInstruction& instruction,
                            llvm::ArrayRef<SoftwareTile> tiles,
                            llvm::ArrayRef<llvm::Value*> scalars,
                            llvm::Type* result) {
  const SoftwareTile& tile = tiles.front();
  switch (instruction.kind) {
    case TileOpKind::kZero:
      Clear(builder, tile.memory);
      break;
    case TileOpKind::kLoad:
      CopyRows(builder, RowsOf(builder, tile.memory), {scalars[0], scalars[1]},
               tile.rows, tile.bytes);
      break;
    case TileOpKind::kStore:
      CopyRows(builder, {scalars[0], scalars[1]}, RowsOf(builder, tile.memory),
               tile.rows, tile.bytes);
      break;
    case TileOpKind::kProduct:
      Product(builder, instruction, tile, tiles[1], tiles[2]);
      break;
    case TileOpKind::kReadRow:
      return ConvertTileRow(builder, instruction.on_values,
                            ReadRow(builder, tile, scalars[0]), result);
  }
  return nullptr;
}

}  // namespace matlower
