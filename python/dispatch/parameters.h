// Matches a call's arguments to a Python function's parameters.

#ifndef MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_
#define MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_

#include <cstdint>
#include <vector>

#include "pybind11/pytypes.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"

namespace matlower::python {

inline constexpr int kMaxArguments = kMaxOperands / 2;

// All that is known of one call. Its pointers are borrowed.
struct Call {
  Call() {}  // NOLINT(modernize-use-equals-default): leaves the arrays unset.

  // The named positional arguments, then those of *args, then the keyword-only
  // ones, and then the dict for **kwargs if there is one.
  FixedList<PyObject*, kMaxArguments> arguments;
  int positional_count = 0;  // How many of them came by position.
  uint64_t statics = 0;      // A bit for each that is no operand.
  PyObject* out = nullptr;
  PyObject* threads = nullptr;
  Operands operands;
  Owned fetched;  // By the guards that have held.
  Owned owned;
};

class Parameters {
 public:
  // Borrows from a `matlower.jit.parameters.Parameters`.
  explicit Parameters(pybind11::handle record);

  // Takes the arguments of a vectorcall.
  void Bind(PyObject* const* values, int count, PyObject* keywords,
            Call& call) const {
    call.positional_count = count;
    if (count != usual_count_ ||
        (keywords != nullptr && (PyTuple_GET_SIZE(keywords) != 1 ||
                                 PyTuple_GET_ITEM(keywords, 0) != out_name_))) {
      BindByName(values, count, keywords, call);
      return;
    }
    for (int i = 0; i < count; ++i) call.arguments.Add(values[i]);
    if (keywords != nullptr && values[count] != Py_None) {
      call.out = values[count];
    }
  }

  int CoreRank(int position) const {
    return position < core_rank_count_ ? core_ranks_[position] : kUpToTwoAxes;
  }

  // Whether the function can tell which arguments came by position.
  bool keeps_keywords() const { return keeps_keywords_; }

 private:
  void BindByName(PyObject* const* values, int count, PyObject* keywords,
                  Call& call) const;
  // The position among `names_` that a keyword stands for, or -1.
  int Find(PyObject* keyword) const;

  PyObject* function_name_;
  PyObject* missing_;  // Stands for an argument that is left to its default.
  PyObject* out_name_ = nullptr;  // Null if the function has its own `out`.
  std::vector<PyObject*> names_;  // Ends with those of out= and threads=.
  std::vector<bool> is_required_;
  std::vector<int> core_ranks_;
  int core_rank_count_;
  int positional_count_;
  int positional_only_count_;
  int usual_count_;  // With this many arguments by position, nothing is left.
  bool is_variadic_;
  bool takes_keywords_;
  bool keeps_keywords_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_
