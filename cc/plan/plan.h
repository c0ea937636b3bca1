// The planner's one record of how a function is lowered. It is plain data: the
// emitter carries it out, and remarks and printouts read it.

#ifndef MATLOWER_CC_PLAN_PLAN_H_
#define MATLOWER_CC_PLAN_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "cc/plan/access.h"
#include "cc/target/target.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/Alignment.h"

namespace matlower {

// An absent index into one of the plan's lists.
inline constexpr int kNone = -1;

// How a matrix is cut into blocks, and a block into registers.
struct Blocking {
  // Edges take smaller blocks.
  Shape block;
  // Of a full register. A column's last few rows take a narrower one, down to
  // `min_lanes`.
  int lanes = 1;
  int min_lanes = 1;
  int columns_per_register = 1;
  // Otherwise those last rows take several registers, each of them full.
  bool may_pad = true;
};

enum class Home : uint8_t {
  kRegisters,  // SSA vectors no wider than a register
  kSlot,       // memory of the function's own
  kInPlace,    // the memory that the program loads it from, or stores it to
  kSplat,      // one scalar
  kConstant,   // a constant global
  kVector,     // a constant, or a vector from code that isn't lowered
};

// Somewhere that elements are kept. A value that is fused into its user, or is
// only read through as a view, has none.
struct Matrix {
  // What it holds: a value, a store for its destination, or null for scratch.
  llvm::Value* value = nullptr;
  llvm::Type* element = nullptr;
  Shape shape;
  Home home = Home::kRegisters;
  // Set on the matrix that a phi's predecessors write. The phi's own value is a
  // copy of it, which costs nothing unless the two must differ.
  bool is_phi_input = false;
  // Steps write it piece by piece, and a later piece may replace an earlier
  // one.
  bool is_assembled = false;

  // In memory, element (r, c) is `r + c * stride` elements from the start.
  int64_t stride = 0;
  llvm::Value* run_time_stride = nullptr;
  int64_t element_bytes = 0;

  int slot = kNone;                // kSlot
  llvm::Value* pointer = nullptr;  // kInPlace, as are the rest
  llvm::Align align;
  bool is_volatile = false;
  // It is unlikely to have just been stored, so a load that straddles two of
  // its columns won't stall.
  bool is_settled = false;

  bool IsDense() const {
    return shape.cols == 1 ||
           (run_time_stride == nullptr && stride == shape.rows);
  }
  // Whether each lane is at the same offset in both.
  bool HasLayoutOf(const Matrix& other) const {
    if (element_bytes != other.element_bytes) return false;
    if (IsDense() && other.IsDense()) return true;
    return shape == other.shape && stride == other.stride &&
           run_time_stride == other.run_time_stride;
  }
  bool HasPlaceOf(const Matrix& other) const {
    return pointer != nullptr && pointer == other.pointer && HasLayoutOf(other);
  }
  // `run_time_stride`, if there is one, replaces the layout's.
  MemoryLayout layout() const { return {shape, stride, element_bytes}; }
  int64_t SpanBytes() const { return layout().SpanBytes(); }
};

// How a step uses a value, which limits where that value may live.
enum class Role : uint8_t {
  kElementWise,  // lane by lane with the result; may be fused
  kLhs,          // a product's left operand; any view
  kRhs,          // a product's right operand; any view
  kLanes,        // lanes known at compile time; any view
  kWhole,        // as it is
  kAddressable,  // as it is, dense and in memory
};

// One value in a step's expression.
struct Node {
  enum class Kind : uint8_t { kRead, kLaneWise, kProduct };

  Kind kind = Kind::kRead;
  Role role = Role::kElementWise;
  llvm::Value* value = nullptr;
  Access access;
  // kRead: what is read.
  int matrix = kNone;
  // kRead of a product's operand: the extension that the kernel does itself.
  llvm::CastInst* widening = nullptr;
  // kLaneWise: a node for each operand, or kNone where that is a scalar.
  llvm::SmallVector<int, 3> inputs;

  bool IsWhole() const {
    return role == Role::kWhole || role == Role::kAddressable;
  }
};

// The instruction at the heart of a product kernel.
enum class InnerStep : uint8_t {
  kMultiplyAdd,
  kFusedMultiplyAdd,
  kPmaddwd,
  kVnniWords,
  kVnniBytes,
  kX86Bf16,
  kArmDot,
  kArmBf16,
};

// How a kernel goes through k.
enum class Schedule : uint8_t {
  kLoop,
  kUnrolled,
  // Vectors run along k, and each is summed across its lanes at the end.
  kAlongDepth,
};

// A second kernel for a product, on AMX tiles. It runs where Linux permits.
struct TileKernel {
  // The operands' type, and how many consecutive k fill a dword.
  llvm::Type* element = nullptr;
  int group = 1;
  // The part of the result in one tile. A block is two tiles by two.
  Shape tile;
  // The loop over k has `steps` trips of `depth` groups, padded with zeros.
  int64_t steps = 0;
  int64_t depth = 0;
  // Scratch matrices: the operands as in Product, and one block's sums.
  int packed_lhs = kNone;
  int packed_rhs = kNone;
  int sums = kNone;
};

// What must be finite for a matrix's known elements to be right. Otherwise some
// may be NaN instead, as the zeros of `A * dt` are for an infinite dt.
struct Provisos {
  llvm::SmallSetVector<llvm::Value*, 4> scalars;
  bool whole_matrix = false;

  bool empty() const { return scalars.empty() && !whole_matrix; }
  void Add(const Provisos& other);
};

// A product's operand with zeros to skip, or ones that need no multiply. The
// kernel is unrolled along it.
struct SparseOperand {
  Role role = Role::kRhs;
  Shape shape;
  // Its elements by lane. Null for one that is read from its node.
  std::vector<llvm::Value*> scalars;
  // Zero times infinity is NaN. So the other operand is tested at run time,
  // and the dense kernel takes over unless it is finite.
  bool needs_finite = false;
  // These are tested too.
  Provisos provisos;
  // Its matrix is scratch, which is filled only for the dense kernel.
  bool is_built_late = false;
  bool may_use_diagonals = false;

  llvm::Value* At(Coord at) const {
    return scalars[at.row + at.col * shape.rows];
  }
};

struct Product {
  MatrixMultiply* call = nullptr;
  // Nodes. Where the step computes the transpose of `call`, they are its
  // operands swapped and transposed.
  int lhs = kNone;
  int rhs = kNone;
  int64_t depth = 0;
  llvm::FastMathFlags flags;
  // From +0, which turns a sum of -0 into +0. Otherwise from the first term.
  bool starts_from_zero = false;
  // Rounding is the default and denormals are kept, so such a sum is never -0.
  bool has_default_zeros = true;

  InnerStep inner = InnerStep::kMultiplyAdd;
  // How many consecutive k one inner step sums, and as what type.
  int group = 1;
  llvm::Type* packed_element = nullptr;
  // Each element of the right operand lies this many times in a row, so that a
  // plain load broadcasts it. Its node has that many times the rows.
  int rhs_copies = 1;
  // The right operand is a constant, or is made of scalars.
  bool rhs_is_known = false;
  // Each column of the right operand then takes an address register.
  bool rhs_has_run_time_stride = false;
  // The instruction lacks the operands' signs: it gets the right one offset by
  // 128, and the sums start from the correction.
  bool offset_rhs = false;

  // Otherwise it is small enough to read its operands from registers.
  bool reads_memory = false;
  Schedule schedule = Schedule::kUnrolled;
  // The inner steps in one trip of the loop over k, or 0 if there is no loop.
  int unroll = 0;
  // Independent sets of accumulators, where the order of the sum is free.
  int partial_sums = 1;
  // Whether the kernel gains from a copy of the left operand in its own order.
  bool packs_lhs = false;

  // Scratch matrices: one block's rows of the left operand, and all of the
  // right, in the order that the inner step reads them.
  int packed_lhs = kNone;
  int packed_rhs = kNone;
  // How many blocks' rows `packed_lhs` holds, one after the other. They share
  // each pass over the right operand.
  int panels = 1;
  // `packed_lhs` has all rows, and is filled while compiling or ahead of a
  // loop.
  bool lhs_is_ready = false;
  // The program keeps the left operand's bytes in groups of four k already:
  // element (r, k) is (4 * r + k % 4, k / 4) of what its node reads.
  bool lhs_is_grouped = false;
  std::optional<TileKernel> tiles;
  std::optional<SparseOperand> sparse;

  bool MayReorder() const {
    return call->getType()->isIntOrIntVectorTy() || flags.allowReassoc();
  }
};

// What a step that writes the program's memory does about its own operands.
enum class Overlap : uint8_t {
  kImpossible,  // or harmless
  kChecked,     // at run time; if they overlap, the result goes via scratch
  kAssumed,     // the result always goes via scratch
};

// A loop around a copy. Each trip moves both sides on by a number of lanes.
struct OuterLoop {
  int64_t trips = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

// A piece of code to emit.
struct Step {
  enum class Kind : uint8_t {
    kCompute,  // writes node 0 to `result`, then does `source`'s insertelement
    kShuffle,  // a shufflevector of nodes 0 and 1 that is not a few rectangles
    kBitcast,  // copies node 0's bytes to `result`
    kExtract,  // `source` is an extractelement of node 0
    kReduce,   // `source` is a reduction of node 0 to a scalar
    kImport,   // stores a vector from code that isn't lowered in its slot
    kExport,   // gives node 0 to code that isn't lowered, as one vector
    kPack,     // writes node 0 as a dot kernel reads its left operand
    kStridedCopy,  // copies node 0 to `result` in each trip of `outer_loops`
    kRelease,      // frees the heap block ahead of `source`, a call
  };

  Kind kind = Kind::kCompute;
  // The instruction that the step stands for.
  llvm::Instruction* source = nullptr;
  // It is emitted before this one, after earlier steps at the same place.
  llvm::Instruction* position = nullptr;

  // Node 0 is the root.
  std::vector<Node> nodes;
  std::optional<Product> product;
  // kPack: as in Product.
  llvm::Type* packed_element = nullptr;
  int result = kNone;
  Access result_access;
  // kStridedCopy: the innermost is first.
  llvm::SmallVector<OuterLoop, 0> outer_loops;

  // Whether there are loops over blocks. A step without has one block, and
  // reads everything before it writes anything.
  bool looped = false;
  Blocking blocking;
  // A copy whose two sides are the same memory, or whose source is undefined.
  bool copy_elided = false;
  // The run-time index of an extractelement or insertelement needs no clamp.
  bool index_in_bounds = false;

  Overlap overlap = Overlap::kImpossible;
  // The nodes that may overlap the result, and the scratch matrix for it.
  llvm::SmallVector<int, 2> overlapping;
  int detour = kNone;

  Shape shape() const { return result_access.extent; }
  // Whether node 0 goes unchanged to the same lanes of `result`.
  bool IsCopy() const {
    return kind == Kind::kCompute && nodes[0].kind == Node::Kind::kRead &&
           nodes[0].access == result_access;
  }
  // Whether each lane of `node` is needed for that lane of the result alone.
  bool ReadsInStep(const Node& node) const {
    return node.role == Role::kElementWise && node.access == result_access;
  }
  // Whether the result may go over `node`, lane for lane: no block reads what
  // another one writes.
  bool MayOverwrite(const Node& node) const {
    if (node.role == Role::kElementWise) return ReadsInStep(node);
    if (!product || product->tiles || node.access != result_access)
      return false;
    return node.role == Role::kLhs ? blocking.block.cols == shape().cols
                                   : blocking.block.rows == shape().rows;
  }
  // The matrices that it uses besides its result and its nodes'.
  llvm::SmallVector<int> ScratchMatrices() const;
  // The product's left or right operand.
  const Node& Factor(Role role) const {
    return nodes[role == Role::kLhs ? product->lhs : product->rhs];
  }
  const SparseOperand* sparse() const {
    return product && product->sparse ? &*product->sparse : nullptr;
  }
  llvm::InsertElementInst* insert() const {
    return llvm::dyn_cast_or_null<llvm::InsertElementInst>(
        kind == Kind::kCompute ? source : nullptr);
  }
};

struct Slot {
  int64_t bytes = 0;
  // Into the function's one heap block, for a slot that is not on the stack.
  std::optional<int64_t> heap_offset;
  // A kernel broadcasts from it, which takes shuffles from a register.
  bool stays_in_memory = false;
  // It is live at a kRelease step.
  bool outlives_call = false;
};

struct Plan {
  llvm::Function* function = nullptr;
  Target target;
  bool allow_contract = false;

  std::vector<Matrix> matrices;
  // In reverse post-order of their blocks.
  std::vector<Step> steps;
  std::vector<Slot> slots;
  llvm::Align slot_align;
  int64_t heap_bytes = 0;
  // The heap block is held across calls that may longjmp past this function.
  bool may_leak = false;

  // The instructions that the steps replace.
  std::vector<llvm::Instruction*> lowered;
  // Those that keep a wide vector, as they are not understood.
  std::vector<llvm::Instruction*> kept_wide;

  const Matrix& MatrixOf(const Node& node) const {
    return matrices[node.matrix];
  }
  // Adds a dense matrix and returns its index.
  int AddMatrix(llvm::Value* value, llvm::Type* element, Shape shape,
                Home home);
};

// The index operand of an extractelement or insertelement.
inline llvm::Value* LaneIndex(const llvm::Instruction& access) {
  return access.getOperand(access.getNumOperands() - 1);
}

// The constant lane that an extractelement or insertelement names. Past the end
// the result is poison, so the last lane will do.
int64_t ConstantLane(const llvm::Instruction& access);

// The type that memory holds an `element` as: integers take whole bytes.
llvm::Type* StoredType(llvm::Type* element);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_PLAN_H_
