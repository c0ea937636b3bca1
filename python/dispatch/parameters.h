// Matches a call's arguments to a Python function's parameters.

#ifndef MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_
#define MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_

#include <vector>

#include "absl/types/span.h"
#include "pybind11/pytypes.h"
#include "python/dispatch/frame.h"

namespace matlower::python {

inline constexpr int kMaxArguments = kMaxOperands / 2;

// Borrowed objects: the named positional arguments, then those of *args, then
// the keyword-only ones.
struct BoundCall {
  FixedList<PyObject*, kMaxArguments> arguments;
  PyObject* out = nullptr;
  PyObject* threads = nullptr;
};

class Parameters {
 public:
  // Borrows from a `matlower.tracing.parameters.Parameters`.
  explicit Parameters(pybind11::handle record);

  // Takes the arguments of a vectorcall.
  void Bind(PyObject* const* values, int count, PyObject* keywords,
            BoundCall& call) const {
    if (count != usual_count_ ||
        (keywords != nullptr && (PyTuple_GET_SIZE(keywords) != 1 ||
                                 PyTuple_GET_ITEM(keywords, 0) != out_name_))) {
      BindByName(values, count, keywords, call);
      return;
    }
    for (int i = 0; i < count; ++i) call.arguments.Add(values[i]);
    if (keywords != nullptr && values[count] != Py_None)
      call.out = values[count];
  }

  int CoreRank(int position) const {
    return position < core_rank_count_ ? core_ranks_[position] : kUpToTwoAxes;
  }

 private:
  void BindByName(PyObject* const* values, int count, PyObject* keywords,
                  BoundCall& call) const;

  PyObject* function_name_;
  PyObject* out_name_ = nullptr;     // Null if the function has its own `out`.
  std::vector<PyObject*> names_;     // Ends with those of out= and threads=.
  std::vector<PyObject*> defaults_;  // Null where there is none.
  std::vector<int> core_ranks_;
  int core_rank_count_ = 0;
  int positional_count_;
  int usual_count_;  // With this many arguments by position, nothing is left.
  bool is_variadic_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_PARAMETERS_H_
