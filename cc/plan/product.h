// The part of a plan that describes one matrix product: what it means, where
// its operands come from, and the kernel that computes it.

#ifndef MATLOWER_CC_PLAN_PRODUCT_H_
#define MATLOWER_CC_PLAN_PRODUCT_H_

#include <cstdint>
#include <variant>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/plan/access.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/FMF.h"

namespace matlower {

// An absent index into one of the plan's lists.
inline constexpr int kNone = -1;

// How a step uses a value, which limits where that value may live.
enum class Role : uint8_t {
  kElementWise,  // lane by lane with the result; may be fused
  kLhs,          // a product's left operand; any view
  kRhs,          // a product's right operand; any view
  kLanes,        // lanes known at compile time; any view
  kWhole,        // as it is
  kAddressable,  // as it is, dense and in memory
};

// Whether `value` is only ever an operand of products, transposed or not.
bool IsOnlyMultiplied(const llvm::Value& value);

// What the IR asks of a product, whichever kernel computes it.
struct ProductMeaning {
  // With `allow_contract`, the flags gain `contract`.
  static ProductMeaning Of(MatrixMultiply& call, bool allow_contract);

  MatrixMultiply* call = nullptr;
  int64_t depth = 0;
  llvm::FastMathFlags flags;
  // Each sum starts from +0, which turns a sum of -0 into +0. Otherwise it may
  // start from its first term.
  bool starts_from_zero = false;
  // Rounding is the default and denormals are kept, so such a sum is never -0.
  bool has_default_zeros = true;

  // The type of the sums.
  llvm::Type* element() const { return call->getType()->getScalarType(); }
  bool MayReorder() const {
    return element()->isIntegerTy() || flags.allowReassoc();
  }
};

enum class MultiplyInstruction : uint8_t {
  kMultiplyAdd,
  kFusedMultiplyAdd,
  kPmaddwd,
  kVnniWords,
  kVnniBytes,
  kX86Bf16,
  kArmDot,
  kArmBf16,
};

// The operation at the heart of a kernel, which adds terms to a register of
// sums.
struct InnerStep {
  MultiplyInstruction instruction = MultiplyInstruction::kMultiplyAdd;
  // How many consecutive k it sums. Above 1 it is a dot product, whose operands
  // are packed in groups of that many `packed_element`s.
  int group = 1;
  llvm::Type* packed_element = nullptr;
  // The instruction lacks the operands' signs, so it gets the right operand
  // offset by 128, and the sums start from the correction.
  bool offsets_rhs = false;

  bool IsDot() const { return group > 1; }
};

struct LhsSource {
  int node = kNone;
  // A scratch matrix with one block's rows, in the order that the inner step
  // reads them.
  int packed = kNone;
  // `packed` holds this many blocks' rows, one after the other. They share each
  // pass over the right operand.
  int panels = 1;
  // `packed` has all rows, and is filled while compiling or ahead of a loop.
  bool is_prepacked = false;
  // The program keeps the bytes in groups of four k already: element (r, k) is
  // (4 * r + k % 4, k / 4) of what the node reads.
  bool is_grouped = false;
};

struct RhsSource {
  int node = kNone;
  // A scratch matrix with all of it, in the order that the inner step reads it.
  int packed = kNone;
  // Each element lies this many times in a row, so that a plain load broadcasts
  // it. The node has that many times the rows.
  int copies = 1;
  // It is a constant, or is made of scalars.
  bool is_known = false;
};

// How a kernel goes through k.
enum class Schedule : uint8_t {
  kLoop,
  kUnrolled,
  // Vectors run along k, and each is summed across its lanes at the end.
  kAlongDepth,
};

// One way to compute a product on vectors, and what it is expected to take.
struct KernelChoice {
  Schedule schedule = Schedule::kLoop;
  Shape block;
  int lanes = 1;
  bool packs_lhs = false;
  // It is straight code, whose operands may stay in registers. Only then may
  // several columns share a register.
  bool in_registers = false;
  int columns_per_register = 1;
  // It multiplies and then adds though it may fuse the two, because an add
  // waits less for the one before it.
  bool is_unfused = false;
  // An estimate for the whole product, edges and packing included.
  double cycles = 0;
};

// Whether each run of a product waits for the result of the one before, so that
// its latency counts.
enum class Chain : uint8_t { kNone, kAcrossTrips, kAcrossCalls };

// What a step computes of the product that the IR asks for.
enum class Form : uint8_t { kDirect, kTransposed, kPart };

// The kernel that keeps a block of sums in vector registers. The step's
// `Blocking` gives the block.
struct VectorKernel {
  InnerStep inner;
  Schedule schedule = Schedule::kUnrolled;
  // If this is false, the product is small enough to read its operands from
  // registers.
  bool reads_memory = false;
  // It gains from a copy of the left operand in its own order.
  bool packs_lhs = false;
  // The inner steps in one trip of the loop over k, or 0 if there is no loop.
  int unroll = 0;
  // Independent sets of accumulators, where the order of the sum is free.
  int partial_sums = 1;
};

// A kernel on AMX tiles. It runs where Linux permits.
struct TileKernel {
  // The operands' type, and how many consecutive k fill a dword.
  llvm::Type* element = nullptr;
  int group = 1;
  // The part of the result in one tile. A block is two tiles by two.
  Shape tile;
  // The loop over k has `steps` trips of `depth` groups, padded with zeros.
  int64_t steps = 0;
  int64_t depth = 0;
  // Scratch matrices for the packed operands, and for one block's sums.
  int packed_lhs = kNone;
  int packed_rhs = kNone;
  int sums = kNone;
};

// What must be finite for a matrix's known elements to be right. Otherwise some
// may be NaN instead, as the zeros of `A * dt` are for an infinite dt.
struct Preconditions {
  llvm::SmallSetVector<llvm::Value*, 4> scalars;
  bool whole_matrix = false;

  bool empty() const { return scalars.empty() && !whole_matrix; }
  void Add(const Preconditions& other);
};

// An operand with zeros to skip, or ones that need no multiply. The sparse
// kernel is unrolled along it.
struct SparseOperand {
  Role role = Role::kRhs;
  Shape shape;
  // Its elements by lane. An element is null if it has to be read from the
  // node.
  std::vector<llvm::Value*> scalars;
  // Zero times infinity is NaN. So the other operand is tested at run time, and
  // the vector kernel takes over unless it is finite.
  bool needs_finite = false;
  // These are tested too.
  Preconditions preconditions;
  // Its matrix is scratch, which is filled only for the vector kernel.
  bool is_built_late = false;
  bool may_use_diagonals = false;

  llvm::Value* At(Coord at) const {
    return scalars[at.row + at.col * shape.rows];
  }
};

struct Product {
  ProductMeaning meaning;
  // Where the step computes the transpose of the call, these are its operands
  // swapped and transposed.
  LhsSource lhs;
  RhsSource rhs;
  VectorKernel kernel;
  // A kernel that runs in place of `kernel`, unless a test at run time fails.
  std::variant<std::monostate, TileKernel, SparseOperand> fast_path;

  Form form = Form::kDirect;
  // The call's place among the function's products, and this step's place among
  // those that compute parts of it. A script names the product by these.
  int number = 0;
  int part = 0;
  // The vector kernels that could compute it, fastest first, and the one that
  // does.
  std::vector<KernelChoice> alternatives;
  int chosen = 0;
  bool is_forced = false;
  Chain chain = Chain::kNone;

  const TileKernel* tiles() const {
    return std::get_if<TileKernel>(&fast_path);
  }
  const SparseOperand* sparse() const {
    return std::get_if<SparseOperand>(&fast_path);
  }
};

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_PRODUCT_H_
