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
#include "cc/plan/product.h"
#include "cc/target/target.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/Alignment.h"

namespace matlower {

// How a matrix is cut into blocks, and a block into registers.
struct Blocking {
  // Edges take smaller blocks.
  Shape block;
  // These are the lanes of a full register. A column's last few rows take a
  // narrower one, down to `min_lanes`.
  int lanes = 1;
  int min_lanes = 1;
  int columns_per_register = 1;
  // If this is false, those last rows take several registers, each of them
  // full.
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
  // This is set on the matrix that a phi's predecessors write. The phi's own
  // value is a copy of it, which costs nothing unless the two must differ.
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
  bool is_old = false;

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
  // +0 is added to it, in place of the +0 that some product's sums start from.
  bool adds_zero = false;

  bool IsWhole() const {
    return role == Role::kWhole || role == Role::kAddressable;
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
  // The copy needs no code: its two sides are the same memory, or its source is
  // undefined.
  bool copy_elided = false;
  // The run-time index of an extractelement or insertelement needs no clamp.
  bool index_in_bounds = false;

  Overlap overlap = Overlap::kImpossible;
  // The nodes that may overlap the result, and the scratch matrix for it.
  llvm::SmallVector<int, 2> overlapping;
  int scratch_result = kNone;

  // What one run of it is expected to take, and what its arithmetic alone would
  // take at the core's peak. Each is 0 where there is no estimate.
  double cycles = 0;
  double peak_cycles = 0;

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
    if (!product || tiles() != nullptr || node.access != result_access)
      return false;
    return node.role == Role::kLhs ? blocking.block.cols == shape().cols
                                   : blocking.block.rows == shape().rows;
  }
  LaneRange LanesRead(const Node& node) const;
  LaneRange LanesWritten() const;
  // The matrices that it uses besides its result and its nodes'.
  llvm::SmallVector<int> ScratchMatrices() const;
  // The product's left or right operand.
  const Node& Operand(Role role) const {
    return nodes[role == Role::kLhs ? product->lhs.node : product->rhs.node];
  }
  const SparseOperand* sparse() const {
    return product ? product->sparse() : nullptr;
  }
  const TileKernel* tiles() const {
    return product ? product->tiles() : nullptr;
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

  // The function's products, in the order that gives them their numbers.
  llvm::DenseMap<const llvm::Value*, int> product_numbers;

  std::vector<Matrix> matrices;
  // The steps are in reverse post-order of their blocks.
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
