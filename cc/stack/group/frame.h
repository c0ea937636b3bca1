// Where a group's values are kept, and how they are read and copied.
//
// Each element of a value is a vector with a lane for each item. A small value
// has these in registers. A large one has them one after the other in a slot.
// A value only lists where its elements are, so rearranging it moves no data.

#ifndef MATLOWER_CC_STACK_GROUP_FRAME_H_
#define MATLOWER_CC_STACK_GROUP_FRAME_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/target/target.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::stack {

struct Slot {
  llvm::Value* memory = nullptr;
  llvm::Type* element = nullptr;
  // It holds scalars that all items share, and not a vector for each element.
  bool is_shared = false;
  // The ticks at which it is made and last used. After that it is used again.
  int64_t birth = 0;
  int64_t last_use = 0;
};

// One that has neither a value nor a slot is poison, or is not needed.
struct Element {
  // A vector, or a scalar that all items share.
  llvm::Value* value = nullptr;
  Slot* slot = nullptr;
  int64_t index = 0;

  bool IsMissing() const { return value == nullptr && slot == nullptr; }
  bool operator==(const Element&) const = default;
};

struct GroupValue {
  static GroupValue Of(llvm::Value* vector);
  static GroupValue In(Slot& slot, int64_t count);

  llvm::Type* type = nullptr;  // Of one item's element.
  std::vector<Element> elements;

  int64_t size() const { return static_cast<int64_t>(elements.size()); }
};

// Element (r, c) is at `start + r * row_step + c * col_step`.
struct SlotView {
  Slot* slot = nullptr;
  int64_t start = 0;
  int64_t row_step = 0;
  int64_t col_step = 0;
};

class Frame {
 public:
  // Gives the element with a run-time number.
  using Reader = std::function<llvm::Value*(llvm::Value*)>;

  Frame(llvm::Function& function, const Target& target, int width);

  // It always stands before an instruction.
  llvm::IRBuilderBase& builder() { return builder_; }
  const Target& target() const { return target_; }
  int width() const { return width_; }
  llvm::FixedVectorType* VectorOf(llvm::Type* element) const;
  llvm::Value* Splat(llvm::Value* scalar);
  // The lanes 0, `step`, 2 `step` and so on.
  llvm::Constant* Steps(llvm::Type* integer, int64_t step = 1) const;
  int64_t BytesOf(llvm::Type* type) const;
  llvm::Align align() const { return align_; }

  // It becomes SSA values in the end.
  llvm::AllocaInst* NewVariable(llvm::Type* type);
  llvm::Value* Get(llvm::AllocaInst* variable);
  llvm::AllocaInst* NewBuffer(int64_t bytes);
  llvm::Value* NewConstant(llvm::Constant* contents);

  Slot& NewSlot(llvm::Type* element, int64_t count);
  // The slot is never used for anything else.
  Slot& SlotAt(llvm::Value* memory, llvm::Type* element, bool is_shared);
  // Keeps what the slot holds up to the present operation.
  void Retain(Slot& slot) const { slot.last_use = now_; }
  // The address of the element with an i64 `index`.
  llvm::Value* AddressOf(Slot& slot, llvm::Value* index);
  llvm::Value* Load(Slot& slot, llvm::Value* index);
  // With a `mask`, the other lanes keep what they have.
  void Store(Slot& slot, llvm::Value* index, llvm::Value* vector,
             llvm::Value* mask = nullptr);
  // Bits have no addresses, and so are stored as bytes.
  llvm::Type* StoredType(llvm::Type* type) const;

  llvm::Value* Read(const GroupValue& value, int64_t element);
  Reader ReaderOf(const GroupValue& value);
  void Copy(const GroupValue& value, Slot& slot, llvm::Value* mask = nullptr);
  // These copy the value unless it lies so already.
  SlotView ViewOf(const GroupValue& value, Shape shape);
  SlotView DenseViewOf(const GroupValue& value);

  // Visits the i64 indices below `count`, in a loop unless they are few.
  void ForEach(int64_t count, llvm::function_ref<void(llvm::Value*)> body);
  // Applies `compute` to the elements of `operands`, of which those with only
  // one apply to all. It also gets the elements' number.
  GroupValue Map(llvm::Type* type, const llvm::SmallBitVector& live,
                 llvm::ArrayRef<const GroupValue*> operands,
                 llvm::function_ref<llvm::Value*(llvm::ArrayRef<llvm::Value*>,
                                                 llvm::Value*)>
                     compute);

  // Runs `body` until it gives false. It gets the block that starts a trip.
  void Repeat(llvm::function_ref<llvm::Value*(llvm::BasicBlock*)> body);

  // Starts an operation. The slots of one operation are all distinct.
  void Tick() { ++now_; }
  // Lets slots share their memory, and turns the variables into SSA values.
  // The function must be whole again.
  void Finish();

 private:
  std::function<llvm::Value*(llvm::Value*)> Sequence(
      llvm::ArrayRef<int64_t> numbers);
  SlotView Copied(const GroupValue& value, Shape shape);

  llvm::Function& function_;
  const Target& target_;
  int width_;
  llvm::Align align_;
  llvm::IRBuilder<> builder_;
  std::vector<llvm::AllocaInst*> variables_;
  std::deque<Slot> slots_;
  std::deque<Slot> fixed_slots_;
  int64_t now_ = 0;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_FRAME_H_
