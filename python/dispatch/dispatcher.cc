// `_native.Dispatcher`, the base class of jitted functions. It is written
// against CPython's own API because a pybind11 call costs more than most
// kernels do. A call that has been seen before runs no Python code.

#define MATLOWER_OWNS_NUMPY_API

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "llvm/ADT/IntrusiveRefCntPtr.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/dispatch/frame.h"
#include "python/dispatch/guards.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/parameters.h"
#include "python/dispatch/specialization.h"
#include "structmember.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

using SpecializationPtr = llvm::IntrusiveRefCntPtr<Specialization>;
using Form = absl::InlinedVector<int64_t, 16>;

// How many specializations of one form, which differ in their guards, are kept.
constexpr size_t kMaxVariants = 16;

int ThreadLimit(PyObject* threads) {
  const Py_ssize_t limit =
      PyIndex_Check(threads) != 0 ? PyNumber_AsSsize_t(threads, nullptr) : 0;
  if (limit < 1) {
    PyErr_Clear();
    Raise("InvalidValueError", "threads= takes a positive integer, or None");
  }
  return static_cast<int>(std::min<Py_ssize_t>(limit, INT_MAX));
}

class Dispatch {
 public:
  Dispatch(py::handle self, py::object parameters, py::handle threads)
      : self_(self),
        record_(std::move(parameters)),
        parameters_(record_),
        max_threads_(threads.is_none() ? 0 : ThreadLimit(threads.ptr())) {}

  py::object Call(PyObject* const* values, int count, PyObject* keywords) {
    BoundCall call;
    Frame frame;
    Owned owned;
    Read(values, count, keywords, call, frame, owned);
    const int max_threads =
        call.threads == nullptr ? max_threads_ : ThreadLimit(call.threads);
    // A copy, since another thread may evict it while the kernel runs.
    SpecializationPtr chosen = latest_;
    if (chosen == nullptr || !AreEqual(chosen->form(), frame.form()) ||
        !(chosen->guards().empty() ||
          chosen->guards().Hold(call.arguments.span(), frame, owned))) {
      chosen = FindOrCompile(call, frame, owned);
      latest_ = chosen;
    }
    return chosen->Run(frame, call.out, max_threads);
  }

  // The arguments as a call would see them, for tracing without a call.
  py::list Describe(PyObject* const* values, int count, PyObject* keywords) {
    BoundCall call;
    Frame frame;
    Owned owned;
    Read(values, count, keywords, call, frame, owned);
    return Describe(call, frame);
  }

  int Traverse(visitproc visit, void* arg) const {
    Py_VISIT(record_.ptr());
    for (const py::object& type : static_types_) Py_VISIT(type.ptr());
    for (const auto& [form, variants] : cache_) {
      for (const SpecializationPtr& variant : variants) {
        Py_VISIT(variant->record());
      }
    }
    return 0;
  }

 private:
  bool IsStatic(PyObject* object) const {
    return std::ranges::any_of(static_types_, [&](const py::object& type) {
      return type.is(py::type::handle_of(object));
    });
  }

  ABSL_ATTRIBUTE_ALWAYS_INLINE void Read(PyObject* const* values, int count,
                                         PyObject* keywords, BoundCall& call,
                                         Frame& frame, Owned& owned) {
    parameters_.Bind(values, count, keywords, call);
    for (int i = 0; i < call.arguments.size(); ++i) {
      if (!frame.AddInput(call.arguments[i], parameters_.CoreRank(i))) {
        AddOther(i, call.arguments[i], frame, owned);
      }
    }
  }

  // Python turns what is like an array into one. What it hands back unchanged
  // is no operand, and nor is anything else of that type.
  ABSL_ATTRIBUTE_NOINLINE void AddOther(int position, PyObject*& argument,
                                        Frame& frame, Owned& owned) {
    if (!IsStatic(argument)) {
      owned.push_back(self_.attr("_convert")(py::handle(argument), position));
      if (owned.back().ptr() != argument) {
        argument = owned.back().ptr();
        if (frame.AddInput(argument, parameters_.CoreRank(position))) return;
        Raise("InvalidTypeError", absl::StrCat("argument ", position + 1,
                                               " cannot be read as an array"));
      }
      static_types_.push_back(py::type::of(argument));
    }
    frame.AddStatic();
  }

  // For each argument: (value,) if it is static, and otherwise
  // (value, core rank, is transposed).
  py::list Describe(const BoundCall& call, const Frame& frame) const {
    py::list described;
    const BatchOperand* operand = frame.operands().data();
    for (PyObject* argument : call.arguments.span()) {
      if (IsStatic(argument)) {
        described.append(py::make_tuple(py::handle(argument)));
      } else {
        described.append(py::make_tuple(
            py::handle(argument), operand->core_rank, operand->is_transposed));
        ++operand;
      }
    }
    return described;
  }

  ABSL_ATTRIBUTE_NOINLINE SpecializationPtr FindOrCompile(const BoundCall& call,
                                                          Frame& frame,
                                                          Owned& owned) {
    const Form form(frame.form().begin(), frame.form().end());
    if (const auto found = cache_.find(form); found != cache_.end()) {
      // A copy, since a guard can run Python code that calls this function.
      const Variants variants = found->second;
      for (const SpecializationPtr& variant : variants) {
        if (variant->guards().Hold(call.arguments.span(), frame, owned)) {
          return variant;
        }
      }
    }
    auto fresh = llvm::makeIntrusiveRefCnt<Specialization>(
        self_.attr("_specialize")(Describe(call, frame)), form);
    if (call.arguments.size() + fresh->guards().operand_count() +
            fresh->result_count() >
        kMaxOperands) {
      Raise("InvalidValueError",
            absl::StrCat("a function can have at most ", kMaxOperands,
                         " arguments, captured values and results in all"));
    }
    if (!fresh->guards().Hold(call.arguments.span(), frame, owned)) {
      Raise("TraceError",
            "something that the function captures changed while it was traced");
    }
    SpecializationPtr evicted;  // Dropped last: that can run Python code.
    Variants& variants = cache_[form];
    if (variants.size() == kMaxVariants) {
      evicted = std::move(variants.back());
      variants.pop_back();
    }
    variants.insert(variants.begin(), fresh);
    return fresh;
  }

  using Variants = absl::InlinedVector<SpecializationPtr, 2>;

  py::handle self_;
  py::object record_;
  Parameters parameters_;
  int max_threads_;
  SpecializationPtr latest_;
  absl::flat_hash_map<Form, Variants> cache_;
  std::vector<py::object> static_types_;
};

struct DispatcherObject {
  PyObject base;
  vectorcallfunc vectorcall;
  Dispatch* dispatch;  // Owned. Null before __init__.
};

DispatcherObject& Fields(PyObject* self) {
  return *reinterpret_cast<DispatcherObject*>(self);
}

Dispatch& DispatchOf(PyObject* self) {
  if (Fields(self).dispatch == nullptr) {
    Raise("InvalidValueError", "the jitted function is not initialised");
  }
  return *Fields(self).dispatch;
}

// Gives `work`'s result or its exception to CPython.
template <typename Work>
PyObject* ToPython(Work work) {
  try {
    return work().release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

PyObject* Vectorcall(PyObject* self, PyObject* const* values, size_t count,
                     PyObject* keywords) {
  return ToPython([&] {
    return DispatchOf(self).Call(
        values, static_cast<int>(PyVectorcall_NARGS(count)), keywords);
  });
}

PyObject* DescribeMethod(PyObject* self, PyObject* const* values,
                         Py_ssize_t count, PyObject* keywords) {
  return ToPython([&] {
    return DispatchOf(self).Describe(values, static_cast<int>(count), keywords);
  });
}

int Init(PyObject* self, PyObject* args, PyObject* /*keywords*/) {
  PyObject* parameters = nullptr;
  PyObject* threads = nullptr;
  if (PyArg_UnpackTuple(args, "Dispatcher", 2, 2, &parameters, &threads) == 0) {
    return -1;
  }
  const auto done = py::reinterpret_steal<py::object>(ToPython([&] {
    if (Fields(self).dispatch != nullptr) {
      Raise("InvalidValueError", "the jitted function is initialised already");
    }
    Fields(self).dispatch = new Dispatch(
        self, py::reinterpret_borrow<py::object>(parameters), threads);
    return py::none();
  }));
  Fields(self).vectorcall = Vectorcall;
  // Before Python 3.12, a class written in Python does not inherit the flag.
  if (Py_TYPE(self)->tp_call == PyVectorcall_Call) {
    Py_TYPE(self)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  }
  return done ? 0 : -1;
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const Dispatch* dispatch = Fields(self).dispatch;
  return dispatch == nullptr ? 0 : dispatch->Traverse(visit, arg);
}

int Clear(PyObject* self) {
  delete std::exchange(Fields(self).dispatch, nullptr);
  return 0;
}

void Deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void BindDispatch(py::module_& native) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  static std::array<PyMemberDef, 2> members = {
      {{"__vectorcalloffset__", T_PYSSIZET,
        offsetof(DispatcherObject, vectorcall), READONLY, nullptr}}};
  static std::array<PyMethodDef, 2> methods = {
      {{"_describe",
        reinterpret_cast<PyCFunction>(
            reinterpret_cast<void (*)()>(DescribeMethod)),
        METH_FASTCALL | METH_KEYWORDS, nullptr}}};
  static std::array<PyType_Slot, 9> slots = {{
      {Py_tp_new, reinterpret_cast<void*>(PyType_GenericNew)},
      {Py_tp_init, reinterpret_cast<void*>(Init)},
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
      {Py_tp_clear, reinterpret_cast<void*>(Clear)},
      {Py_tp_dealloc, reinterpret_cast<void*>(Deallocate)},
      {Py_tp_members, members.data()},
      {Py_tp_methods, methods.data()},
  }};
  static PyType_Spec spec = {.name = "matlower._native.Dispatcher",
                             .basicsize = sizeof(DispatcherObject),
                             .itemsize = 0,
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                                      Py_TPFLAGS_HAVE_GC |
                                      Py_TPFLAGS_HAVE_VECTORCALL,
                             .slots = slots.data()};
  const auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  native.attr("Dispatcher") = type;
  native.attr("MAX_CORE_RANK") = kMaxCoreRank;
}

}  // namespace matlower::python
