// `_native.Dispatcher`, the base class of jitted functions. It is written
// against CPython's own API because a pybind11 call costs more than most
// kernels do. A call that has been seen before runs no Python code.

#define MATLOWER_OWNS_NUMPY_API

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "cc/runtime/batch_runner.h"
#include "llvm/ADT/IntrusiveRefCntPtr.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"
#include "python/dispatch/pack.h"
#include "python/dispatch/parameters.h"
#include "python/dispatch/specialization.h"
#include "structmember.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

using SpecializationPtr = llvm::IntrusiveRefCntPtr<Specialization>;
using Reading = Specialization::Reading;

// The specializations that a function keeps, in all and for one form of its
// arguments. The one that has gone unused for longest makes way.
constexpr size_t kMaxSpecializations = 256;
constexpr size_t kMaxVariants = 32;
constexpr size_t kMaxStaticTypes = 64;
// Another thread, or the trace itself, may change what has just been traced.
constexpr int kMaxTraces = 3;

int ThreadLimit(PyObject* threads) {
  const Py_ssize_t limit =
      PyIndex_Check(threads) != 0 ? PyNumber_AsSsize_t(threads, nullptr) : 0;
  if (limit < 1) {
    PyErr_Clear();
    Raise("InvalidValueError", "threads= takes a positive integer, or None");
  }
  return static_cast<int>(std::min<Py_ssize_t>(limit, INT_MAX));
}

// How many axes `np.asarray` would give to a list.
int Depth(PyObject* object) {
  int depth = 0;
  while ((PyList_Check(object) || PyTuple_Check(object)) && depth < kAllAxes) {
    ++depth;
    if (Py_SIZE(object) == 0) return depth;
    object = PySequence_Fast_ITEMS(object)[0];
  }
  return depth + (PyArray_Check(object) ? PyArray_NDIM(AsArray(object)) : 0);
}

class Dispatch {
 public:
  Dispatch(py::handle self, py::object parameters, py::handle threads,
           bool reads_whole)
      : self_(self),
        record_(std::move(parameters)),
        parameters_(record_),
        max_threads_(threads.is_none() ? 0 : ThreadLimit(threads.ptr())),
        reads_whole_(reads_whole),
        error_state_(self.attr("_error_state")) {}

  py::object Invoke(PyObject* const* values, int count, PyObject* keywords) {
    Call call;
    parameters_.Bind(values, count, keywords, call);
    const int max_threads =
        call.threads == nullptr ? max_threads_ : ThreadLimit(call.threads);
    Read(call, reads_whole_);
    // A copy, since another thread may evict it while the kernel runs.
    SpecializationPtr chosen = Choose(call, reads_whole_);
    if (chosen->reading() >= Reading::kJudged) Judge(call, chosen);
    return chosen->runner().Run(call, max_threads);
  }

  // The arguments as a call would see them, for tracing without a call.
  py::tuple Describe(PyObject* const* values, int count, PyObject* keywords) {
    Call call;
    parameters_.Bind(values, count, keywords, call);
    Read(call, reads_whole_);
    return Describe(call);
  }

  int Traverse(visitproc visit, void* arg) const {
    Py_VISIT(record_.ptr());
    for (const py::object& type : static_types_) Py_VISIT(type.ptr());
    for (const SpecializationPtr& known : cache_) Py_VISIT(known->record());
    return 0;
  }

 private:
  ABSL_ATTRIBUTE_ALWAYS_INLINE void Read(Call& call, bool is_whole) {
    // It may run Python code, which must not come between reading an array's
    // shape and using it.
    const bool errors_raise = ErrorsRaise();
    for (int i = 0; i < call.arguments.size(); ++i) {
      const int rank = is_whole ? kAllAxes : parameters_.CoreRank(i);
      if (!call.operands.AddInput(call.arguments[i], rank))
        AddOther(call, i, rank);
    }
    const int by_position =
        parameters_.keeps_keywords() ? call.positional_count : 0;
    call.operands.AddFact((2 * by_position) + (errors_raise ? 1 : 0));
  }

  void ReadAgain(Call& call, bool is_whole) {
    call.operands.Clear();
    call.fetched.clear();
    Read(call, is_whole);
  }

  // Whether the caller's `np.errstate` turns a floating-point error into more
  // than a warning.
  bool ErrorsRaise() {
    PyObject* state = nullptr;
    if (PyContextVar_Get(error_state_.ptr(), nullptr, &state) < 0) {
      throw py::error_already_set();
    }
    py::object owned = Steal(state);
    if (state != latest_error_state_.ptr()) [[unlikely]] {
      errors_raise_ = CallMethod(self_, "_errors_raise").cast<bool>();
      latest_error_state_ = std::move(owned);
    }
    return errors_raise_;
  }

  // Python turns what is like an array into one. What it hands back unchanged
  // is no operand, and nor is anything else of that type.
  ABSL_ATTRIBUTE_NOINLINE void AddOther(Call& call, int position, int rank) {
    PyObject*& argument = call.arguments[position];
    const bool is_stack = rank != kUpToTwoAxes && rank != kAllAxes &&
                          !PyArray_Check(argument) && Depth(argument) > rank;
    const py::handle type = py::type::handle_of(argument);
    if (is_stack || std::ranges::none_of(static_types_, [&](py::handle known) {
          return known.is(type);
        })) {
      call.owned.push_back(CallMethod(self_, "_convert", py::handle(argument),
                                      position, call.arguments.size(),
                                      is_stack));
      if (call.owned.back().ptr() != argument || PyArray_Check(argument)) {
        argument = call.owned.back().ptr();
        if (call.operands.AddInput(argument, rank)) return;
        Raise("InvalidValueError",
              absl::StrCat("argument ", position + 1, " has more than ",
                           kMaxCoreRank, " axes, and cannot be read whole"));
      }
      std::vector<py::object> forgotten;
      if (static_types_.size() == kMaxStaticTypes)
        forgotten.swap(static_types_);
      static_types_.push_back(Borrow(type.ptr()));
    }
    call.operands.AddStatic(argument);
    call.statics |= uint64_t{1} << position;
  }

  // For each argument: (value,) if it is static, and otherwise
  // (value, core rank, is transposed). And how many came by position.
  static py::tuple Describe(const Call& call) {
    py::list described;
    const BatchOperand* operand = call.operands.operands().data();
    for (int i = 0; i < call.arguments.size(); ++i) {
      const py::handle argument = call.arguments[i];
      if (((call.statics >> i) & 1) != 0) {
        described.append(py::make_tuple(argument));
      } else {
        described.append(py::make_tuple(argument, operand->core_rank,
                                        operand->is_transposed));
        ++operand;
      }
    }
    return py::make_tuple(described, call.positional_count);
  }

  ABSL_ATTRIBUTE_ALWAYS_INLINE SpecializationPtr Choose(Call& call,
                                                        bool is_whole) {
    if (!cache_.empty() && cache_.back()->Takes(call.operands.form())) {
      SpecializationPtr latest = cache_.back();
      if (latest->Serves(call)) return latest;
      return FindOrCompile(call, is_whole, latest.get());
    }
    return FindOrCompile(call, is_whole, nullptr);
  }

  ABSL_ATTRIBUTE_NOINLINE SpecializationPtr
  FindOrCompile(Call& call, bool is_whole, const Specialization* tried) {
    // Copies, since a guard can run Python code that calls this function.
    absl::InlinedVector<SpecializationPtr, 4> variants;
    for (size_t i = cache_.size(); i-- > 0;) {
      if (cache_[i]->Takes(call.operands.form())) variants.push_back(cache_[i]);
    }
    for (const SpecializationPtr& variant : variants) {
      if (variant != tried && variant->Serves(call)) return MakeLatest(variant);
    }
    if (variants.size() >= kMaxVariants) std::erase(cache_, variants.back());
    for (int i = 0; i < kMaxTraces; ++i) {
      const auto fresh = llvm::makeIntrusiveRefCnt<Specialization>(
          CallMethod(self_, "_specialize", Describe(call)), call.operands);
      ReadAgain(call, is_whole);
      if (!fresh->Takes(call.operands.form()) || !fresh->Serves(call)) continue;
      if (fresh->reading() == Reading::kJudged)
        fresh->NoteJudged(call.operands);
      return MakeLatest(fresh);
    }
    Raise("TraceError",
          "something that the function captures changes whenever it is traced");
  }

  SpecializationPtr MakeLatest(const SpecializationPtr& chosen) {
    SpecializationPtr evicted;  // Dropped last: that can run Python code.
    auto place = std::find(cache_.rbegin(), cache_.rend(), chosen);
    if (place != cache_.rend()) {
      std::rotate(place.base() - 1, place.base(), cache_.end());
      return chosen;
    }
    if (cache_.size() == kMaxSpecializations) {
      evicted = std::move(cache_.front());
      cache_.erase(cache_.begin());
    }
    cache_.push_back(chosen);
    return chosen;
  }

  // Settles how to read stacks whose reading depends on their shapes.
  ABSL_ATTRIBUTE_NOINLINE void Judge(Call& call, SpecializationPtr& chosen) {
    if (chosen->reading() == Reading::kWhole) {
      ReadAgain(call, true);
      chosen = Choose(call, true);
    } else if (!chosen->IsJudged(call.operands)) {
      CallMethod(self_, "_judge_shapes", py::handle(chosen->record()),
                 Describe(call));
      chosen->NoteJudged(call.operands);
    }
  }

  py::handle self_;
  py::object record_;
  Parameters parameters_;
  int max_threads_;
  bool reads_whole_;
  bool errors_raise_ = false;
  py::object error_state_;  // A context variable.
  py::object latest_error_state_;
  std::vector<SpecializationPtr> cache_;  // In the order of their latest use.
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
    return DispatchOf(self).Invoke(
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
  int reads_whole = 0;
  if (PyArg_ParseTuple(args, "OOp", &parameters, &threads, &reads_whole) == 0) {
    return -1;
  }
  const auto done = Steal(ToPython([&] {
    if (Fields(self).dispatch != nullptr) {
      Raise("InvalidValueError", "the jitted function is initialised already");
    }
    Fields(self).dispatch =
        new Dispatch(self, Borrow(parameters), threads, reads_whole != 0);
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
  native.attr("Dispatcher") = StealOrThrow(PyType_FromSpec(&spec));
  native.def("pack", [](py::handle list, int64_t few) -> py::object {
    const Packed packed = Pack(list.ptr(), few);
    if (!packed.array) return py::none();
    return py::make_tuple(packed.array, packed.kinds);
  });
  native.attr("MAX_OPERANDS") = kMaxOperands;
  native.attr("MIN_LENGTH") = kMinLength;
  native.attr("NO_MEMORY") = BatchKernel::kNoMemory;
  native.attr("INTERRUPTED") = BatchKernel::kInterrupted;
  native.attr("MAX_CORE_RANK") = kMaxCoreRank;
}

}  // namespace matlower::python
