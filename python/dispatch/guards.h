// Checks that what a traced function read from outside is still as it was.

#ifndef MATLOWER_PYTHON_DISPATCH_GUARDS_H_
#define MATLOWER_PYTHON_DISPATCH_GUARDS_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/frame.h"

namespace matlower::python {

// Objects that must outlive a call, even if another thread drops them.
using Owned = absl::InlinedVector<pybind11::object, 8>;

// `matlower.tracing.guards` makes these, and says what each member means.
class Guards {
 public:
  // Borrows from `records`, which must outlive this.
  explicit Guards(pybind11::handle records);

  bool empty() const { return guards_.empty(); }
  int operand_count() const { return operand_count_; }

  // If every guard holds, adds the captured operands to `frame` and `owned`.
  // Otherwise leaves both as they were.
  bool Hold(absl::Span<PyObject* const> arguments, Frame& frame,
            Owned& owned) const;

 private:
  enum class Fetch : uint8_t {
    kArgument,
    kAttribute,
    kCell,
    kDictItem,
    kListItem,
    kLength,
    kKeys,
  };
  enum class Check : uint8_t {
    kSame,
    kAlias,
    kType,
    kEqual,
    kOperand,
    kAbsent
  };

  struct Guard {
    Fetch fetch;
    Check check;
    int parent;
    PyObject* holder;
    PyObject* key;
    PyObject* expected;
    std::vector<int64_t> form;  // For kOperand.
  };

  static pybind11::object Read(const Guard& guard, PyObject* holder,
                               absl::Span<PyObject* const> arguments);
  bool Passes(const Guard& guard, PyObject* value,
              absl::Span<const pybind11::object> earlier, Frame& frame) const;

  std::vector<Guard> guards_;
  int operand_count_ = 0;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_GUARDS_H_
