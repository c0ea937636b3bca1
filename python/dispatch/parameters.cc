#include "python/dispatch/parameters.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/dispatch/objects.h"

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
      missing_(record.attr("missing").ptr()),
      core_ranks_(ToVector<int>(record.attr("core_ranks"))),
      core_rank_count_(static_cast<int>(core_ranks_.size())),
      positional_count_(record.attr("positional_count").cast<int>()),
      positional_only_count_(record.attr("positional_only_count").cast<int>()),
      is_variadic_(record.attr("is_variadic").cast<bool>()),
      takes_keywords_(record.attr("takes_keywords").cast<bool>()),
      keeps_keywords_(record.attr("keeps_keywords").cast<bool>()) {
  for (const py::handle name : record.attr("names")) {
    names_.push_back(name.ptr());
    is_required_.push_back(record.attr("required").contains(name));
  }
  const int count = static_cast<int>(names_.size());
  for (const py::handle name : record.attr("options")) {
    names_.push_back(name.ptr());
  }
  if (Find(names_[count]) == count) out_name_ = names_[count];
  usual_count_ =
      count == positional_count_ && count <= kMaxArguments && !takes_keywords_
          ? count
          : -1;
}

int Parameters::Find(PyObject* keyword) const {
  const auto first = names_.begin() + positional_only_count_;
  // Names are nearly always interned.
  auto name = std::find(first, names_.end(), keyword);
  if (name == names_.end()) {
    name = std::find_if(first, names_.end(), [&](PyObject* candidate) {
      return PyUnicode_Compare(candidate, keyword) == 0;
    });
  }
  return name == names_.end() ? -1 : static_cast<int>(name - names_.begin());
}

void Parameters::BindByName(PyObject* const* values, int count,
                            PyObject* keywords, Call& call) const {
  const int named = static_cast<int>(is_required_.size());
  const int extra = std::max(count - positional_count_, 0);
  if (extra != 0 && !is_variadic_) {
    Refuse(function_name_,
           absl::StrCat("takes ", positional_count_,
                        " positional arguments, but got ", count));
  }
  if (const int total = named + extra + (takes_keywords_ ? 1 : 0);
      total > kMaxArguments) {
    Refuse(function_name_,
           absl::StrCat("has ", total, " arguments; the limit is ",
                        kMaxArguments));
  }
  for (int i = 0; i < named + extra; ++i) {
    call.arguments.Add(i < count ? values[i] : nullptr);
  }
  if (takes_keywords_) {
    call.owned.push_back(py::dict());
    call.arguments.Add(call.owned.back().ptr());
  }
  const auto slot = [&](int i) -> PyObject*& {
    if (i >= named) return i == named ? call.out : call.threads;
    return call.arguments[i < positional_count_ ? i : i + extra];
  };
  const Py_ssize_t keyword_count =
      keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  for (Py_ssize_t k = 0; k < keyword_count; ++k) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
    const int position = Find(keyword);
    if (position < 0 && takes_keywords_) {
      call.owned.back()[keyword] = py::handle(values[count + k]);
    } else if (position < 0) {
      Refuse(function_name_,
             absl::StrCat("has no parameter '", Text(keyword), "'"));
    } else if (slot(position) != nullptr) {
      Refuse(function_name_,
             absl::StrCat("got two values for '", Text(keyword), "'"));
    } else {
      slot(position) = values[count + k];
    }
  }
  for (int i = count - extra; i < named; ++i) {
    if (slot(i) != nullptr) continue;
    if (is_required_[i]) {
      Refuse(function_name_,
             absl::StrCat("is missing the argument '", Text(names_[i]), "'"));
    }
    slot(i) = missing_;
  }
  if (call.out == Py_None) call.out = nullptr;
  if (call.threads == Py_None) call.threads = nullptr;
}

}  // namespace matlower::python
