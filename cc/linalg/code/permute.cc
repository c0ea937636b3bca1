#include "cc/linalg/code/permute.h"

#include <cstdint>

#include "llvm/IR/IntrinsicsX86.h"

namespace matlower::linalg {
namespace {

llvm::Value* BitsOf(Num strip) {
  return strip.code()->builder().CreateBitCast(
      strip.value(), llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(
                         strip.value()->getType())));
}

// AVX2 permutes only 32-bit lanes, and only within one register.
Num PermuteByAvx2(llvm::ArrayRef<Num> row, Num numbered) {
  Code& code = *numbered.code();
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Value* bits = BitsOf(numbered);
  llvm::Type* floats = llvm::FixedVectorType::get(builder.getFloatTy(), 8);
  llvm::Value* lanes = bits;
  if (code.is_double()) {
    llvm::Value* doubled = builder.CreateBitCast(
        builder.CreateShl(bits, 1),
        llvm::FixedVectorType::get(builder.getInt32Ty(), 8));
    lanes = builder.CreateOr(
        builder.CreateShuffleVector(doubled, {0, 0, 2, 2, 4, 4, 6, 6}),
        llvm::ConstantDataVector::get(
            builder.getContext(),
            llvm::ArrayRef<uint32_t>{0, 1, 0, 1, 0, 1, 0, 1}));
  }
  const auto permuted = [&](Num strip) -> Num {
    llvm::Value* result = builder.CreateIntrinsic(
        llvm::Intrinsic::x86_avx2_permps, {},
        {builder.CreateBitCast(strip.value(), floats), lanes});
    return {code, builder.CreateBitCast(result, strip.value()->getType())};
  };
  const Num first = permuted(row.front());
  if (row.size() == 1) return first;
  const Num is_second(code, builder.CreateIsNotNull(
                                builder.CreateAnd(bits, WidthOf(numbered))));
  return Select(is_second, permuted(row.back()), first);
}

}  // namespace

bool CanPermute(const Code& code, int64_t size) {
  const Isa isa = code.target().isa;
  const int width = code.WidthFor(size);
  return (isa == Isa::kAvx2 || isa == Isa::kAvx512) && !code.is_group() &&
         width * code.ElementBytes() >= 32 && size <= 2 * width;
}

Num NumberedStrip(Code& code, llvm::ArrayRef<int> numbers) {
  const double shifter = Limits::Power(code.limits().digits - 1);
  llvm::SmallVector<llvm::Constant*> lanes;
  for (const int number : numbers)
    lanes.push_back(llvm::ConstantFP::get(code.real(), shifter + number));
  return {code, llvm::ConstantVector::get(lanes)};
}

Num WithBitsOf(Num strip, Num numbered, int mask) {
  Code& code = *strip.code();
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Value* bits = BitsOf(strip);
  llvm::Value* chosen = llvm::ConstantInt::get(bits->getType(), mask);
  llvm::Value* kept = builder.CreateAnd(bits, builder.CreateNot(chosen));
  llvm::Value* taken = builder.CreateAnd(BitsOf(numbered), chosen);
  return {code, builder.CreateBitCast(builder.CreateOr(kept, taken),
                                      strip.value()->getType())};
}

Index FirstLaneNumber(Num numbered, int first) {
  Code& code = *numbered.code();
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Value* bits =
      builder.CreateExtractElement(BitsOf(numbered), uint64_t{0});
  return {code, builder.CreateZExt(
                    builder.CreateAnd(builder.CreateLShr(bits, first), 15),
                    builder.getInt64Ty())};
}

Num Permute(llvm::ArrayRef<Num> row, Num numbered) {
  Code& code = *numbered.code();
  llvm::IRBuilderBase& builder = code.builder();
  const bool is_widest = WidthOf(numbered) * code.ElementBytes() == 64;
  if (row.size() == 2 && code.target().HasMasksAndPermutes()) {
    const llvm::Intrinsic::ID id =
        is_widest          ? llvm::Intrinsic::x86_avx512_vpermi2var_pd_512
        : code.is_double() ? llvm::Intrinsic::x86_avx512_vpermi2var_pd_256
                           : llvm::Intrinsic::x86_avx512_vpermi2var_ps_256;
    return {code,
            builder.CreateIntrinsic(
                id, {}, {row[0].value(), BitsOf(numbered), row[1].value()})};
  }
  if (!is_widest) return PermuteByAvx2(row, numbered);
  return {code,
          builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_permvar_df_512,
                                  {}, {row[0].value(), BitsOf(numbered)})};
}

Num MaxInAllLanes(llvm::ArrayRef<Num> row) {
  Num largest = row.size() == 1 ? row[0] : Max(row[0], row[1]);
  const int width = WidthOf(largest);
  for (int distance = 1; distance < width; distance *= 2) {
    llvm::SmallVector<int> partners;
    for (int lane = 0; lane < width; ++lane)
      partners.push_back(lane ^ distance);
    largest = Max(largest, Shuffle(largest, largest, partners));
  }
  return largest;
}

}  // namespace matlower::linalg
