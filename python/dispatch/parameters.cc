#include "python/dispatch/parameters.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

std::string Text(PyObject* string) { return py::str(string); }

[[noreturn]] void Refuse(PyObject* function_name, std::string_view problem) {
  Raise("InvalidTypeError", absl::StrCat(Text(function_name), "() ", problem));
}

}  // namespace

Parameters::Parameters(py::handle record)
    : function_name_(record.attr("function_name").ptr()),
      positional_count_(record.attr("positional_count").cast<int>()),
      is_variadic_(record.attr("is_variadic").cast<bool>()) {
  const py::dict defaults = record.attr("defaults");
  for (const py::handle name : record.attr("names")) {
    names_.push_back(name.ptr());
    defaults_.push_back(PyDict_GetItem(defaults.ptr(), name.ptr()));
  }
  for (const py::handle name : record.attr("options")) {
    names_.push_back(name.ptr());
  }
  for (const py::handle rank : record.attr("core_ranks")) {
    core_ranks_.push_back(rank.cast<int>());
    ++core_rank_count_;
  }
  const int count = static_cast<int>(defaults_.size());
  if (std::ranges::count(names_, names_[count]) == 1) out_name_ = names_[count];
  usual_count_ =
      count == positional_count_ && count <= kMaxArguments ? count : -1;
}

void Parameters::BindByName(PyObject* const* values, int count,
                            PyObject* keywords, BoundCall& call) const {
  const int named = static_cast<int>(defaults_.size());
  const int extra = std::max(count - positional_count_, 0);
  if (extra != 0 && !is_variadic_) {
    Refuse(function_name_,
           absl::StrCat("takes ", positional_count_,
                        " positional arguments, but got ", count));
  }
  if (named + extra > kMaxArguments) {
    Refuse(function_name_,
           absl::StrCat("has ", named + extra, " arguments; the limit is ",
                        kMaxArguments));
  }
  for (int i = 0; i < named + extra; ++i) {
    call.arguments.Add(i < count ? values[i] : nullptr);
  }
  const auto slot = [&](int i) -> PyObject*& {
    if (i >= named) return i == named ? call.out : call.threads;
    return call.arguments[i < positional_count_ ? i : i + extra];
  };
  const Py_ssize_t keyword_count =
      keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  for (Py_ssize_t k = 0; k < keyword_count; ++k) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
    // Names are nearly always interned.
    auto name = std::ranges::find(names_, keyword);
    if (name == names_.end()) {
      name = std::ranges::find_if(names_, [&](PyObject* candidate) {
        return PyUnicode_Compare(candidate, keyword) == 0;
      });
    }
    if (name == names_.end()) {
      Refuse(function_name_,
             absl::StrCat("has no parameter '", Text(keyword), "'"));
    }
    PyObject*& argument = slot(static_cast<int>(name - names_.begin()));
    if (argument != nullptr) {
      Refuse(function_name_,
             absl::StrCat("got two values for '", Text(keyword), "'"));
    }
    argument = values[count + k];
  }
  for (int i = count - extra; i < named; ++i) {
    if (slot(i) == nullptr) slot(i) = defaults_[i];
    if (slot(i) == nullptr) {
      Refuse(function_name_,
             absl::StrCat("is missing the argument '", Text(names_[i]), "'"));
    }
  }
  if (call.out == Py_None) call.out = nullptr;
  if (call.threads == Py_None) call.threads = nullptr;
}

}  // namespace matlower::python
