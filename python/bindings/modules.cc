// Binds snapshots, the work that can be done on them, and the loaded code.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/ir/layout.h"
#include "cc/ir/math_ops.h"
#include "cc/jit/compiler.h"
#include "cc/jit/cpu.h"
#include "cc/jit/entry_points.h"
#include "cc/jit/executable.h"
#include "cc/jit/loadable.h"
#include "cc/jit/snapshot.h"
#include "cc/pipeline/pipeline.h"
#include "cc/runtime/fault_recovery.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/JSON.h"
#include "pybind11/numpy.h"
#include "pybind11/pybind11.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/listing.h"
#include "python/bindings/records.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// Gives what `read`, which returns a StatusOr, makes of a copy of the module.
template <typename Reader>
auto Read(const Snapshot& snapshot, Reader read,
          std::vector<Remark>* remarks = nullptr) {
  return WithoutGil([&] {
    std::invoke_result_t<Reader, llvm::Module&> result;
    const absl::Status status = snapshot.Open(
        [&](llvm::Module& module) {
          result = read(module);
          return result.status();
        },
        remarks);
    if (!status.ok()) result = status;
    return result;
  });
}

// Python's `json` is not used, since a child that is forked while another
// thread imports a module can never import it.
py::object ToPython(const llvm::json::Value& value) {
  if (const llvm::json::Object* object = value.getAsObject()) {
    py::dict fields;
    for (const auto* field : llvm::json::sortedElements(*object))
      fields[ToText(llvm::StringRef(field->first))] = ToPython(field->second);
    return fields;
  }
  if (const llvm::json::Array* array = value.getAsArray()) {
    py::list items;
    for (const llvm::json::Value& item : *array) items.append(ToPython(item));
    return items;
  }
  if (const auto text = value.getAsString()) return ToText(*text);
  if (const auto integer = value.getAsInteger()) return py::int_(*integer);
  if (const auto number = value.getAsNumber()) return py::float_(*number);
  return py::cast(value.getAsBoolean());
}

py::list ToPython(const std::vector<Remark>& remarks) {
  py::list rows;
  for (const Remark& remark : remarks) {
    rows.append(py::make_tuple(
        remark.kind, remark.pass, remark.name, ToText(remark.function),
        remark.line, ToText(remark.message), ToText(remark.source_name)));
  }
  return rows;
}

Settings MakeSettings(std::optional<std::string> cpu,
                      const std::vector<std::string>& options,
                      std::optional<int> level) {
  Settings settings{.cpu = std::move(cpu), .options = {}};
  for (const std::string& option : options) {
    RaiseIfError(SetOption(settings.options, option));
  }
  if (level) {
    settings.optimization =
        static_cast<Optimization>(static_cast<int>(Optimization::kO0) + *level);
  }
  return settings;
}

py::tuple Run(const Snapshot& snapshot, const Settings& settings,
              const std::vector<std::string>& names) {
  std::vector<const Stage*> stages;
  stages.reserve(names.size());
  for (const std::string& name : names) {
    stages.push_back(ValueOrRaise(FindStage(name)));
  }
  const auto run = [&](llvm::Module& module) {
    return WithStageContext(module, settings, [&](const StageContext& context) {
      return RunStages(module, stages, context).status();
    });
  };
  std::vector<Remark> remarks;
  Snapshot result = WithoutGil([&] { return snapshot.Edit(run, &remarks); });
  return py::make_tuple(std::move(result), ToPython(remarks));
}

Snapshot RunPasses(const Snapshot& snapshot, const Settings& settings,
                   const std::string& pipeline) {
  return WithoutGil([&] {
    return snapshot.Edit([&](llvm::Module& module) {
      return RunLlvmPasses(module, settings, pipeline);
    });
  });
}

py::tuple Numbered(const Snapshot& snapshot, unsigned first) {
  llvm::json::Object origins;
  Snapshot result = WithoutGil([&] {
    return snapshot.Edit([&](llvm::Module& module) {
      origins = NumberOperations(module, first);
      return absl::OkStatus();
    });
  });
  return py::make_tuple(std::move(result), ToPython(std::move(origins)));
}

py::tuple Assembly(const Snapshot& snapshot, const Settings& settings,
                   bool lowers) {
  std::vector<Remark> remarks;
  const std::string text = Read(
      snapshot,
      [&](llvm::Module& module) {
        return lowers ? CompileToAssembly(module, settings)
                      : GenerateAssembly(module, settings);
      },
      &remarks);
  return py::make_tuple(ToText(text), ToPython(remarks));
}

py::tuple LoadWithEntryPoints(const Snapshot& snapshot,
                              const Settings& settings) {
  llvm::json::Object signatures;
  auto code = Read(snapshot, [&](llvm::Module& module) {
    // Sizes and offsets are those of the machine that will run it.
    const absl::Status targeted = WithStageContext(
        module, settings, [](const StageContext&) { return absl::OkStatus(); });
    if (targeted.ok()) {
      // Footprints are worked out for column-major IR.
      if (settings.options.row_major) llvm::for_each(module, FlipLayout);
      signatures = AddEntryPoints(module);
      if (settings.options.row_major) llvm::for_each(module, FlipLayout);
      // Callers go through the entry points.
      RenameLibraryNamesakes(module, /*exported_too=*/true);
    }
    return CompileAndLoad(module, settings);
  });
  return py::make_tuple(std::move(code), ToPython(std::move(signatures)));
}

// Returns the nanoseconds that all of the calls took.
double Call(const Executable& code, const std::string& entry,
            const std::vector<std::optional<py::array>>& arrays,
            int64_t calls) {
  const auto function =
      reinterpret_cast<EntryPoint>(ValueOrRaise(code.Lookup(entry)));
  std::vector<void*> slots;
  slots.reserve(arrays.size());
  for (const std::optional<py::array>& array : arrays) {
    slots.push_back(array ? const_cast<void*>(array->data()) : nullptr);
  }
  absl::Status status;
  std::chrono::duration<double, std::nano> elapsed{};
  {
    const ReleasedGil released;
    status = RunWithFaultRecovery(code.stack_bytes(), [&] {
      const auto start = std::chrono::steady_clock::now();
      for (int64_t call = 0; call < calls; ++call) function(slots.data());
      elapsed = std::chrono::steady_clock::now() - start;
      return absl::OkStatus();
    });
  }
  RaiseIfError(status);
  return elapsed.count();
}

// An empty value removes the attribute.
Snapshot WithAttributes(const Snapshot& snapshot, const std::string& name,
                        const std::map<std::string, std::string>& attributes) {
  return WithoutGil([&] {
    return snapshot.Edit([&](llvm::Module& module) {
      llvm::Function* function = module.getFunction(name);
      if (function == nullptr)
        return absl::InvalidArgumentError("the module has no function @" +
                                          name);
      for (const auto& [key, value] : attributes) {
        function->removeFnAttr(key);
        if (!value.empty()) function->addFnAttr(key, value);
      }
      return absl::OkStatus();
    });
  });
}

void BindRegistries(py::module_& native) {
  native.def("host_cpu", HostCpuName);
  native.def("stages", [] {
    py::dict stages;
    for (const Stage& stage : AllStages()) {
      stages[ToText(stage.name)] = stage.summary;
    }
    return stages;
  });
  native.def("math_functions", [] {
    py::dict functions;
    for (const MathFunctionInfo& info : AllMathFunctions()) {
      functions[ToText(info.name)] =
          py::make_tuple(info.operands, info.IsOnIntegers());
    }
    return functions;
  });
  native.def("options", [] {
    py::dict options;
    for (const OptionInfo& option : AllOptions()) {
      options[ToText(option.name)] = option.summary;
    }
    return options;
  });
  py::class_<Settings>(native, "Settings")
      .def(py::init(&MakeSettings))
      .def("default_stages", [](const Settings& settings) {
        py::list names;
        for (const Stage* stage : DefaultStages(settings.options)) {
          names.append(stage->name);
        }
        return names;
      });
}

void BindViews(py::class_<Snapshot>& snapshot) {
  using Json = absl::StatusOr<llvm::json::Array>;
  snapshot.def("text", [](const Snapshot& self) {
    return ToText(WithoutGil([&] { return self.Text(); }));
  });
  snapshot.def("data",
               [](const Snapshot& self) { return py::bytes(self.bytes()); });
  snapshot.def("shapes", [](const Snapshot& self, bool row_major) {
    return ToPython(Read(self, [&](llvm::Module& module) {
      return Json(DescribeShapes(module, row_major));
    }));
  });
  snapshot.def(
      "plans",
      [](const Snapshot& self, const Settings& settings, bool prepares) {
        std::vector<Remark> remarks;
        auto plans = Read(
            self,
            [&](llvm::Module& module) {
              return DescribePlans(module, settings, prepares);
            },
            &remarks);
        return py::make_tuple(ToPython(std::move(plans)), ToPython(remarks));
      },
      py::arg("settings"), py::arg("prepares") = true);
  snapshot.def("listing", [](const Snapshot& self) {
    return ToPython(Read(self, [](llvm::Module& module) {
      return Json(ListFunctions(module));
    }));
  });
  snapshot.def("numbered", &Numbered);
}

}  // namespace

void BindModules(py::module_& native) {
  BindRegistries(native);

  py::class_<Executable, std::shared_ptr<Executable>>(native, "Executable")
      .def("call", &Call)
      .def_property_readonly("stack_bytes", &Executable::stack_bytes)
      .def_property_readonly("allocates", &Executable::allocates)
      .def("address", [](const Executable& self, const std::string& name) {
        return reinterpret_cast<uintptr_t>(ValueOrRaise(self.Lookup(name)));
      });

  py::class_<Snapshot> snapshot(native, "Snapshot");
  snapshot.def(py::init([](std::string_view bytes, std::string_view name) {
    return WithoutGil([&] { return Snapshot::Parse(bytes, name); });
  }));
  BindViews(snapshot);
  snapshot.def("with_attributes", &WithAttributes);
  snapshot.def("run", &Run);
  snapshot.def("run_passes", &RunPasses);
  snapshot.def("assembly", &Assembly, py::arg("settings"),
               py::arg("lowers") = true);
  snapshot.def("object", [](const Snapshot& self, const Settings& settings) {
    return py::bytes(Read(self, [&](llvm::Module& module) {
      return CompileToObject(module, settings);
    }));
  });
  snapshot.def("load", [](const Snapshot& self, const Settings& settings) {
    return Read(self, [&](llvm::Module& module) {
      return CompileAndLoad(module, settings);
    });
  });
  snapshot.def("load_with_entry_points", &LoadWithEntryPoints);
}

}  // namespace matlower::python
