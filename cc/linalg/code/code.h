// Where an algorithm's code goes: its loops, its branches and its constants.
//
// The same algorithm emits two forms. For a lone matrix an element is a scalar,
// and a vector holds a strip of adjacent elements of a row. For a group of
// items an element is a vector with a lane for each item, and a strip is one
// element.

#ifndef MATLOWER_CC_LINALG_CODE_CODE_H_
#define MATLOWER_CC_LINALG_CODE_CODE_H_

#include <cmath>
#include <cstdint>
#include <optional>

#include "cc/linalg/code/num.h"
#include "cc/linalg/code/scratch.h"
#include "cc/linalg/code/variables.h"
#include "cc/target/target.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::linalg {

// The range and precision of float or double.
struct Limits {
  int digits;
  int max_exponent;

  static double Power(int exponent) { return std::ldexp(1.0, exponent); }
  double epsilon() const { return Power(1 - digits); }
  double smallest_normal() const { return Power(1 - max_exponent); }
  // The largest power of two. A test against it is cheaper than one for
  // infinity.
  double largest() const { return Power(max_exponent); }
  // A sum of squares above this has lost no digits to underflow.
  double safe_square() const { return Power(digits + 1 - max_exponent); }
  // Numbers between this and its reciprocal can be squared safely.
  double safe_root() const { return Power((digits + 1 - max_exponent) / 2); }
};

// Whether a loop whose bounds are known is written out.
enum class Unroll : bool { kNo, kYes };
inline Unroll UnrollIf(bool condition) { return Unroll{condition}; }

enum class Odds : uint8_t { kEven, kRare };

// Emits one operation after another into one function.
class Code {
 public:
  using Block = llvm::function_ref<void()>;

  Code(llvm::Function& function, const Target& target);

  // Starts an operation on `real` numbers where `at` stands. `items` is 1 for a
  // lone matrix. A group's `active` is a vector of i1, or null for all lanes.
  void Open(llvm::IRBuilderBase& at, llvm::Type* real, int items = 1,
            llvm::Value* active = nullptr);
  // Moves `at` to just after the operation. If it stood before an instruction,
  // it still does, in the same BasicBlock object.
  void Close(llvm::IRBuilderBase& at);

  llvm::IRBuilderBase& builder() { return builder_; }
  Variables& variables() { return variables_; }
  Scratch& scratch() { return scratch_; }
  const Target& target() const { return target_; }
  llvm::Type* real() const { return real_; }
  bool is_double() const { return real_->isDoubleTy(); }
  Limits limits() const {
    return is_double() ? Limits{53, 1023} : Limits{24, 127};
  }

  bool is_group() const { return items_ > 1; }
  // The best width for the strips of rows of `cols` elements: a power of two.
  int WidthFor(int64_t cols) const;
  // How many strips the registers hold.
  int registers() const;
  llvm::Type* StripType(int width = 1) const;
  int64_t ElementBytes() const;

  Num Real(double constant, int width = 1);
  Num RealOf(Index index);
  // For a lone matrix: `whole` is a whole number that is not negative.
  Index IndexOf(Num whole);
  Num Truth(bool constant, int width = 1);
  // Whether an active item has `mask` set. It is the same for all items.
  Num Any(Num mask);

  // These are the same for all items.
  Num Less(Index a, Index b);
  Num Equal(Index a, Index b);
  Index Choose(Num condition, Index chosen, Index other);
  // Which of the `width` columns from `start` on are at least `first`, or are
  // `column`.
  Num ColumnsFrom(Index start, int width, Index first);
  Num ColumnIs(Index start, int width, Index column);

  // If `condition` differs between the items of a group, both sides run and the
  // variables that they assign are blended. Then neither may write to memory.
  void If(Num condition, Odds odds, Block then, Block otherwise = nullptr);
  // These conditions are the same for all items. `Repeat` runs `body` until it
  // gives false.
  void Repeat(Odds odds, llvm::function_ref<Num()> body);
  void While(llvm::function_ref<Num()> condition, Block body);

  // Visits the indices in [`begin`, `end`), or in the opposite order.
  void For(Index begin, Index end, Unroll unroll,
           llvm::function_ref<void(Index)> body, int64_t step = 1);
  void ForDown(Index begin, Index end, Unroll unroll,
               llvm::function_ref<void(Index)> body);
  // Covers [`begin`, `end`), a whole number of `unit`s, with spans of at most
  // `most` units. `body` gets a span's start and its number of units.
  void ForSpans(Index begin, Index end, int unit, int most, Unroll unroll,
                llvm::function_ref<void(Index, int)> body);

  // Keeps LLVM from putting off the computation of `x` until it is needed.
  void Pin(Num x);
  // The address of a constant array.
  llvm::Value* Table(llvm::Constant* entries);

  // Each of these is emitted once for its operands, where that can be shared.
  llvm::Value* Splat(llvm::Value* scalar, int lanes);
  llvm::Value* Negated(llvm::Value* index);
  llvm::Value* Advance(llvm::Value* pointer, llvm::Value* index, int64_t bytes);

 private:
  llvm::BasicBlock* NewBlock(const char* name);
  llvm::MDNode* WeightsFor(Odds odds) const;
  Num CompareColumns(llvm::CmpInst::Predicate predicate, Index start, int width,
                     Index other);

  Target target_;
  llvm::IRBuilder<> builder_;
  Variables variables_;
  Scratch scratch_;
  // The rest is for the open operation.
  llvm::Type* real_ = nullptr;
  int items_ = 1;
  llvm::Value* active_ = nullptr;
  // What follows the operation, if anything does yet.
  llvm::BasicBlock* rest_ = nullptr;
};

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_CODE_H_
