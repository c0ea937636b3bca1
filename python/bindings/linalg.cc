// The signatures of the factorisations, for the builder.

#include <string>

#include "cc/ir/linalg_ops.h"
#include "llvm/ADT/ArrayRef.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// Each port's name, its shape, and whether it holds pivots.
py::list Describe(llvm::ArrayRef<LinalgPort> ports) {
  py::list described;
  for (const LinalgPort& port : ports) {
    const py::tuple shape =
        port.type == LinalgPort::Type::kScalar
            ? py::tuple()
            : py::tuple(py::make_tuple(port.shape.rows, port.shape.cols));
    described.append(py::make_tuple(port.name.str(), shape,
                                    port.type == LinalgPort::Type::kPivots));
  }
  return described;
}

}  // namespace

void BindLinalg(py::module_& native) {
  native.def("linalg_signature", [](const std::string& name) {
    const LinalgOp op = ValueOrRaise(LinalgOp::Parse(name));
    return py::make_tuple(op.Name(), Describe(op.Operands()),
                          Describe(op.Results()));
  });
}

}  // namespace matlower::python
