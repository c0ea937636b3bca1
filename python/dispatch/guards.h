// Checks that what a traced function read from outside is still as it was.

#ifndef MATLOWER_PYTHON_DISPATCH_GUARDS_H_
#define MATLOWER_PYTHON_DISPATCH_GUARDS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"

namespace matlower::python {

// `matlower.jit.capture.guards` makes these, and says what each member means.
class Guards {
 public:
  // Borrows from `records`, which must outlive this.
  explicit Guards(pybind11::handle records);

  bool empty() const { return guards_.empty(); }

  // Adds the object that each guard fetches to `fetched`, which starts empty,
  // and the captured operands to `operands`. It stops at one that fails.
  bool Hold(absl::Span<PyObject* const> arguments, Operands& operands,
            Owned& fetched, Owned& owned) const;

 private:
  enum class Fetch : uint8_t {
    kArgument,
    kAttribute,
    kClosure,
    kDictItem,
    kItem,
    kLength,
    kKeys,
    kCall,
    kHolder,
  };
  enum class Check : uint8_t {
    kSame,
    kAlias,
    kType,
    kEqual,
    kOperand,
    kAbsent,
    kFunction,
    kPacked,
  };

  struct Guard {
    Fetch fetch;
    Check check;
    int parent;
    PyObject* holder;
    PyObject* key;
    Py_ssize_t position;  // The key, if that is an index, and otherwise -1.
    PyObject* expected;
    // The earlier guards that could fetch the same object, and must not.
    std::vector<int> rivals;
  };

  static PyObject* Read(const Guard& guard, PyObject* holder,
                        absl::Span<PyObject* const> arguments);
  static PyObject* ReadThroughPython(const Guard& guard, PyObject* holder);
  static bool Passes(const Guard& guard, PyObject* value, const Owned& fetched,
                     Operands& operands, Owned& owned);

  std::vector<Guard> guards_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_GUARDS_H_
