// A tile's rows are the columns of a column-major matrix, so every product here
// is the transposed one: C' += B' A'.

#include "cc/amx/emulated_products.h"

#include <cstdint>

#include "cc/amx/tile_ops.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/MatrixBuilder.h"

namespace matlower {
namespace {

namespace intrinsic = llvm::Intrinsic;

// What a dword of A or B holds: one, two or four numbers of consecutive k.
enum class Format : uint8_t { kTf32, kBf16, kFp16, kBf8, kHf8 };

constexpr uint32_t kSignBit = 0x80000000;
constexpr uint32_t kExponentBits = 0x7f800000;

llvm::Type* Like(llvm::Value* vector, llvm::Type* element) {
  return vector->getType()->getWithNewType(element);
}

// The floats with these bits, denormals being zeros of their sign.
llvm::Value* FlushedFloats(llvm::IRBuilderBase& builder, llvm::Value* bits) {
  bits = builder.CreateBitCast(bits, Like(bits, builder.getInt32Ty()));
  llvm::Value* is_tiny =
      builder.CreateIsNull(builder.CreateAnd(bits, kExponentBits));
  return builder.CreateBitCast(
      builder.CreateSelect(is_tiny, builder.CreateAnd(bits, kSignBit), bits),
      Like(bits, builder.getFloatTy()));
}

class ProductEmitter {
 public:
  ProductEmitter(llvm::IRBuilderBase& builder, TileProductSize size,
                 llvm::Value* c, llvm::Value* a, llvm::Value* b)
      : builder_(builder),
        matrices_(builder),
        size_(size),
        c_(c),
        a_(a),
        b_(b) {}

  // Integer sums wrap, so their order is free and this is one product:
  //
  //   B's row k/4:  | n=0: k k+1 k+2 k+3 | n=1: k k+1 k+2 k+3 | ...
  void Bytes(bool is_a_signed, bool is_b_signed) {
    const unsigned depth = 4 * size_.depth;
    llvm::SmallVector<int> unpack;
    for (unsigned k = 0; k < depth; ++k) {
      for (unsigned n = 0; n < size_.cols; ++n) {
        unpack.push_back(
            static_cast<int>((k / 4 * size_.cols + n) * 4 + k % 4));
      }
    }
    const auto widen = [&](llvm::Value* bytes, bool is_signed) {
      return builder_.CreateIntCast(bytes, Like(bytes, builder_.getInt32Ty()),
                                    is_signed);
    };
    llvm::Type* byte = builder_.getInt8Ty();
    llvm::Value* a = Load(a_, byte, size_.rows, depth);
    llvm::Value* b = builder_.CreateShuffleVector(
        Load(b_, byte, size_.depth, 4 * size_.cols), unpack);
    llvm::Value* sums = matrices_.CreateMatrixMultiply(
        widen(b, is_b_signed), widen(a, is_a_signed), size_.cols, depth,
        size_.rows);
    StoreC(builder_.CreateAdd(LoadC(), sums));
  }

  // Each position in the dword is summed over k on its own. Then those sums
  // are added, and last C. `crossed` pairs A's position with B's other one, and
  // `subtracts` negates the second sum: the two halves of a complex product.
  void Floats(Format a_format, Format b_format, bool crossed = false,
              bool subtracts = false) {
    llvm::Value* a = Load(a_, builder_.getInt32Ty(), size_.rows, size_.depth);
    llvm::Value* b = Load(b_, builder_.getInt32Ty(), size_.depth, size_.cols);
    llvm::Value* sums = nullptr;
    for (unsigned part = 0; part < Parts(a_format); ++part) {
      llvm::Value* a_part = Part(a, a_format, part);
      if (subtracts && part == 1) a_part = builder_.CreateFNeg(a_part);
      llvm::CallInst* product = matrices_.CreateMatrixMultiply(
          Part(b, b_format, crossed ? 1 - part : part), a_part, size_.cols,
          size_.depth, size_.rows);
      product->setHasAllowContract(true);
      sums = sums == nullptr ? product : builder_.CreateFAdd(sums, product);
    }
    sums = builder_.CreateFPTrunc(sums, Like(sums, builder_.getFloatTy()));
    StoreC(FlushedFloats(builder_,
                         builder_.CreateFAdd(FlushedFloats(builder_, LoadC()),
                                             FlushedFloats(builder_, sums))));
  }

 private:
  static unsigned Parts(Format format) {
    if (format == Format::kTf32) return 1;
    return format == Format::kBf16 || format == Format::kFp16 ? 2 : 4;
  }

  llvm::Value* Halves(llvm::Value* bits) {
    return builder_.CreateBitCast(
        builder_.CreateTrunc(bits, Like(bits, builder_.getInt16Ty())),
        Like(bits, builder_.getHalfTy()));
  }

  // The numbers at one position of each dword, widened.
  llvm::Value* Part(llvm::Value* dwords, Format format, unsigned part) {
    const unsigned width = 32 / Parts(format);
    // The number goes to the top of the dword, with zeros below it.
    llvm::Value* top = builder_.CreateAnd(
        builder_.CreateShl(dwords, 32 - width * (part + 1)),
        format == Format::kTf32 ? ~0U << 13 : ~0U << (32 - width));
    if (format == Format::kTf32) {
      // A NaN must stay one, even if its payload is all in the dropped bits.
      llvm::Value* floats = FlushedFloats(builder_, dwords);
      return builder_.CreateSelect(builder_.CreateFCmpUNO(floats, floats),
                                   floats, FlushedFloats(builder_, top));
    }
    if (format == Format::kBf16) return FlushedFloats(builder_, top);
    llvm::Value* half = builder_.CreateLShr(top, 16);
    if (format == Format::kFp16) {
      return builder_.CreateFPExt(Halves(half),
                                  Like(top, builder_.getFloatTy()));
    }
    // Sums of 8-bit floats are rounded once, at the end. E5M2 is the top of a
    // half; E4M3 has one exponent bit less, a bias of 7, and a single NaN.
    llvm::Type* doubles = Like(top, builder_.getDoubleTy());
    if (format == Format::kBf8)
      return builder_.CreateFPExt(Halves(half), doubles);
    llvm::Value* magnitude = builder_.CreateAnd(half, 0x7f00);
    llvm::Value* scaled = Halves(builder_.CreateOr(
        builder_.CreateAnd(half, 0x8000), builder_.CreateLShr(magnitude, 1)));
    return builder_.CreateSelect(
        builder_.CreateICmpEQ(magnitude,
                              llvm::ConstantInt::get(half->getType(), 0x7f00)),
        llvm::ConstantFP::getNaN(doubles),
        builder_.CreateFMul(builder_.CreateFPExt(scaled, doubles),
                            llvm::ConstantFP::get(doubles, 256)));
  }

  llvm::Value* Stride(llvm::Type* element) {
    return builder_.getInt64(kTileRowBytes * 8 /
                             element->getScalarSizeInBits());
  }

  llvm::Value* Load(llvm::Value* tile, llvm::Type* element, unsigned rows,
                    unsigned per_row) {
    return matrices_.CreateColumnMajorLoad(
        element, tile, llvm::Align(kTileRowBytes), Stride(element), false,
        per_row, rows);
  }

  llvm::Value* LoadC() {
    return Load(c_, builder_.getInt32Ty(), size_.rows, size_.cols);
  }

  void StoreC(llvm::Value* value) {
    matrices_.CreateColumnMajorStore(value, c_, llvm::Align(kTileRowBytes),
                                     Stride(value->getType()), false,
                                     size_.cols, size_.rows);
  }

  llvm::IRBuilderBase& builder_;
  llvm::MatrixBuilder matrices_;
  TileProductSize size_;
  llvm::Value* c_;
  llvm::Value* a_;
  llvm::Value* b_;
};

}  // namespace

void EmitMatrixProduct(llvm::IRBuilderBase& builder, llvm::Intrinsic::ID id,
                       TileProductSize size, llvm::Value* c, llvm::Value* a,
                       llvm::Value* b) {
  ProductEmitter product(builder, size, c, a, b);
  switch (id) {
    case intrinsic::x86_tdpbssd_internal:
      return product.Bytes(true, true);
    case intrinsic::x86_tdpbsud_internal:
      return product.Bytes(true, false);
    case intrinsic::x86_tdpbusd_internal:
      return product.Bytes(false, true);
    case intrinsic::x86_tdpbuud_internal:
      return product.Bytes(false, false);
    case intrinsic::x86_tdpbf16ps_internal:
      return product.Floats(Format::kBf16, Format::kBf16);
    case intrinsic::x86_tdpfp16ps_internal:
      return product.Floats(Format::kFp16, Format::kFp16);
    case intrinsic::x86_tcmmimfp16ps_internal:
      return product.Floats(Format::kFp16, Format::kFp16, /*crossed=*/true);
    case intrinsic::x86_tcmmrlfp16ps_internal:
      return product.Floats(Format::kFp16, Format::kFp16, /*crossed=*/false,
                            /*subtracts=*/true);
    case intrinsic::x86_tmmultf32ps_internal:
      return product.Floats(Format::kTf32, Format::kTf32);
    case intrinsic::x86_tdpbf8ps_internal:
      return product.Floats(Format::kBf8, Format::kBf8);
    case intrinsic::x86_tdpbhf8ps_internal:
      return product.Floats(Format::kBf8, Format::kHf8);
    case intrinsic::x86_tdphbf8ps_internal:
      return product.Floats(Format::kHf8, Format::kBf8);
    default:
      return product.Floats(Format::kHf8, Format::kHf8);
  }
}

llvm::Value* ConvertTileRow(llvm::IRBuilderBase& builder,
                            llvm::Intrinsic::ID id, llvm::Value* row,
                            llvm::Type* result) {
  if (id == intrinsic::x86_tilemovrow_internal) return row;
  if (id == intrinsic::x86_tcvtrowd2ps_internal) {
    return builder.CreateSIToFP(row, result);
  }
  // The others put a 16-bit float in one half of each dword, and 0 in the
  // other.
  llvm::Value* narrow = builder.CreateFPTrunc(
      FlushedFloats(builder, row), Like(row, result->getScalarType()));
  llvm::Value* dwords = builder.CreateZExt(
      builder.CreateBitCast(narrow, Like(row, builder.getInt16Ty())),
      row->getType());
  if (id == intrinsic::x86_tcvtrowps2bf16h_internal ||
      id == intrinsic::x86_tcvtrowps2phh_internal) {
    dwords = builder.CreateShl(dwords, 16);
  }
  return builder.CreateBitCast(dwords, result);
}

}  // namespace matlower
