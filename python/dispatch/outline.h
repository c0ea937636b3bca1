// Makes what a function returns out of its kernel's results.

#ifndef MATLOWER_PYTHON_DISPATCH_OUTLINE_H_
#define MATLOWER_PYTHON_DISPATCH_OUTLINE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "pybind11/pytypes.h"

namespace matlower::python {

// `matlower.jit.results` makes these, and says what each part means.
class Outline {
 public:
  // Borrows from `record`, which must outlive this.
  explicit Outline(pybind11::handle record);

  // Whether the function returns the first result as it is.
  bool is_array() const { return part_ == Part::kArray && result_ == 0; }

  // A result with no axes becomes a number, unless it `is_callers` array.
  pybind11::object Fill(absl::Span<const pybind11::object> results,
                        bool is_callers) const;

 private:
  enum class Part : uint8_t {
    kArray,
    kScalar,
    kNumber,
    kConstant,
    kTuple,
    kCall,
    kSwitch,
  };

  Part part_;
  PyObject* detail_;
  int result_ = -1;
  std::vector<Outline> children_;
};

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_OUTLINE_H_
