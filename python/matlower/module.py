"""LLVM modules as immutable values, and everything that can be done with one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from matlower import _files, _native, _views, compilers
from matlower._names import suggest
from matlower.errors import (
    CompileError,
    InvalidTypeError,
    InvalidValueError,
    ParseError,
    UnsupportedError,
)
from matlower.kernel import CompiledModule
from matlower.plans import Alternative, Plans, Product
from matlower.shapes import ShapeMap

LAYOUTS = ("column-major", "row-major")

# "quick" is a short list of LLVM's passes; a number is its -O level.
Opt = Literal["quick"] | int

# One of our stages, LLVM's passes as `opt -passes` takes them, or a function.
Stage = str | Callable[["Module"], "Module"]

# Plain, and in Apple's wrapper.
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


@dataclass(frozen=True)
class Remark:
    """What a stage said about its work. `kind` is "passed", "missed" or "analysis"."""

    kind: str
    source: str
    name: str
    function: str
    line: int
    message: str
    source_name: str = ""

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        return f"@{self.source_name or self.function}{line}: {self.message}"


def _encode(text: str) -> bytes:
    # A file's name may hold bytes that are not UTF-8.
    return text.encode(errors="backslashreplace")


def _require_str(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidTypeError(f"{what} must be a str, not {type(value).__name__}")
    return _encode(value).decode()


def _decode(data: bytes, name: str) -> str:
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].split(b"\n")
        raise ParseError(
            f"{name}:{len(lines)}:{len(lines[-1]) + 1}: "
            "neither UTF-8 text nor bitcode; save it as UTF-8"
        ) from None


@dataclass(frozen=True, eq=False, repr=False)
class Module:
    """A verified LLVM module. No method changes it, so threads can share it.

    Make one with `parse`, `load` or a `Builder`. Where a method takes `cpu`, that is "native" or
    an x86-64 or AArch64 CPU's name, then any features: "x86-64-v3,+avxvnni". The keyword
    `options` are those of `Module.options()`, such as `allow_contract=True`.

    Attributes:
        name: The file that it came from, for messages.
        layout: "column-major" or "row-major": how the matrix intrinsics lay out their lanes.
        cpu: The CPU that it was lowered for, if any: the default of later steps.
        remarks: What the stages that made it had to say.
        sources: The text of the source files that it was made from, by their paths.
    """

    _snapshot: _native.Snapshot
    name: str = "<string>"
    layout: str = LAYOUTS[0]
    cpu: str | None = None
    remarks: tuple[Remark, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(
        cls, text: str | bytes, layout: str = LAYOUTS[0], *, name: str = "<string>"
    ) -> Module:
        """Reads IR text, or the bytes of a .ll or .bc file."""
        if layout not in LAYOUTS:
            raise InvalidValueError(
                f"unknown layout {layout!r}; {suggest(layout, LAYOUTS)}"
            )
        if not isinstance(text, str | bytes):
            raise InvalidTypeError(
                f"IR must be str or bytes, not {type(text).__name__}; Module.load reads a file"
            )
        name = _require_str("name", name)
        data = _encode(text) if isinstance(text, str) else text
        if not data.startswith(_BITCODE_MAGIC):
            data = _decode(data, name).encode()
        return cls(_native.Snapshot(data, name), name, layout)

    @classmethod
    def load(
        cls,
        path: _files.PathLike,
        layout: str = LAYOUTS[0],
        *,
        flags: str | Sequence[str] = (),
        compiler: _files.PathLike | None = None,
    ) -> Module:
        """Reads a .ll or .bc file, or compiles C, C++ or Fortran as far as matlower's stages.

        `flags` go to the `compiler`, which by default is the clang or flang on the PATH.
        """
        file, flags = _files.as_path(path), compilers.split_flags(flags)
        data = _files.read(file)
        if not compilers.is_source(file):
            if flags or compiler:
                raise InvalidValueError(
                    f"{file} is not C, C++ or Fortran, so it takes no flags or compiler"
                )
            return cls.parse(data, layout, name=str(file))
        if "-fmatrix-memory-layout=row-major" in flags:
            layout = "row-major"
        program = compiler and _files.as_path(compiler)

        def compiled(*ours: str) -> Module:
            ir = compilers.emit_ir(file, [*ours, *flags], program)
            return replace(
                cls.parse(ir, layout, name=str(file)),
                cpu="" if compilers.names_cpu(flags) else None,
                sources={str(file.absolute()): data.decode(errors="replace")},
            )

        rolled = compiled(*compilers.KEEP_LOOPS)
        # Matrix code has its short loops unrolled first, as it does under the plugin.
        return compiled() if rolled._has_only_own_matrices() else rolled

    def _has_only_own_matrices(self) -> bool:
        """Whether there is matrix code, and no loop nest that would become more of it."""
        if not any(function["relevant"] for function in self._snapshot.listing()):
            return False
        try:
            raised = self.run("raise", cpu="native" if self.cpu is None else None)
        except (CompileError, UnsupportedError):
            return True
        return all(remark.name != "Raised" for remark in raised.remarks)

    @staticmethod
    def stages() -> dict[str, str]:
        """Each stage's name and summary, in the order in which they run."""
        return _native.stages()

    @staticmethod
    def options() -> dict[str, str]:
        """Each option's keyword and summary."""
        known = _native.options().items()
        return {
            name.replace("-", "_"): text for name, text in known if name not in LAYOUTS
        }

    def bitcode(self) -> bytes:
        """The contents of a .bc file."""
        data = self._snapshot.data()
        if not data.startswith(_BITCODE_MAGIC):
            raise UnsupportedError(
                "LLVM cannot read bitcode that loads or stores an x86_amx; "
                "save this module as text, or lower it first"
            )
        return data

    def save(self, path: _files.PathLike) -> None:
        """Writes bitcode if the name ends in .bc, and text otherwise."""
        as_bitcode = _files.as_path(path).suffix == ".bc"
        _files.write_atomically(
            path, self.bitcode() if as_bitcode else str(self).encode()
        )

    def shapes(self) -> ShapeMap:
        """Each function's values that have a shape, with the reasons."""
        return ShapeMap(self._snapshot.shapes(self.layout == "row-major"))

    def plan(self, cpu: str | None = None, **options: bool) -> Plans:
        """What `lower` would choose for each function, as data."""
        records, rows = self._snapshot.plans(self._settings(cpu, options))
        remarks = (Remark(*row) for row in rows)
        return Plans(records, [str(r) for r in remarks if r.name == "Vectorized"])

    def force(
        self,
        product: Product,
        kernel: Alternative | str | None = None,
        *,
        form: str | None = None,
        cpu: str | None = None,
        **options: bool,
    ) -> Module:
        """Returns a module in which `product`, from this module's plan, has that kernel and form.

        `kernel` is one of the product's alternatives, or some words of one's name, such as "32x4".
        With neither, the planner chooses again. `cpu` and `options` are those of the plan.
        """
        if not isinstance(product, Product):
            raise InvalidTypeError(
                f"force takes one of a plan's products, not {type(product).__name__}"
            )
        forced = self._with_attributes(
            product.function, product._attributes(kernel, form)
        )
        forced.plan(cpu, **options)
        return forced

    def _with_attributes(self, function: str, attributes: dict[str, str]) -> Module:
        values = {key: _require_str(key, value) for key, value in attributes.items()}
        return self._with(self._snapshot.with_attributes(function, values))

    def run(self, *stages: Stage, cpu: str | None = None, **options: bool) -> Module:
        """Runs the stages in the order given.

        Each is the name of one of ours, LLVM's passes as `opt -passes` takes them, or a function
        from a Module to a Module.

        With no `cpu`, each function keeps the one that the IR names, as in `opt`. IR with no
        target triple is for the host.
        """
        if not stages:
            raise InvalidValueError(
                f"name at least one stage: {', '.join(self.stages())}"
            )
        module = self
        remarks: list[Remark] = []
        for stage in stages:
            settings = module._settings(cpu or module.cpu or "", options)
            module = module._run_stage(stage, cpu, settings)
            remarks += module.remarks
        return replace(module, remarks=tuple(remarks))

    def lower(self, cpu: str | None = None, **options: bool) -> Module:
        """Runs every stage, for the host's CPU by default. No matrix intrinsic is left."""
        settings = self._settings(cpu, options)
        return self._run(settings.default_stages(), cpu, settings)

    def assembly(
        self, cpu: str | None = None, *, opt: Opt = "quick", **options: bool
    ) -> str:
        """Lowers, optimises, and returns the assembly text. The defaults are those of `compile`."""
        return self._snapshot.assembly(self._settings(cpu, options, opt))[0]

    def object(
        self, cpu: str | None = None, *, opt: Opt = "quick", **options: bool
    ) -> bytes:
        """Lowers, optimises, and returns a position-independent object file."""
        return self._snapshot.object(self._settings(cpu, options, opt))

    def compile(
        self, cpu: str | None = None, *, opt: Opt = "quick", **options: bool
    ) -> CompiledModule:
        """Lowers, optimises and loads the module, and gives its functions by name."""
        code, signatures = self._snapshot.load_with_entry_points(
            self._settings(cpu, options, opt)
        )
        return CompiledModule(code, signatures, self.layout)

    def executable(
        self, cpu: str | None = None, *, opt: Opt = "quick", **options: bool
    ) -> _native.Executable:
        """As `compile`, with no checks: `.address(name)` is valid while the result lives."""
        return self._snapshot.load(self._settings(cpu, options, opt))

    def _run(
        self, stages: list[str], cpu: str | None, settings: _native.Settings
    ) -> Module:
        snapshot, rows = self._snapshot.run(settings, stages)
        remarks = tuple(Remark(*row) for row in rows)
        return replace(self, _snapshot=snapshot, cpu=cpu or self.cpu, remarks=remarks)

    def _with(self, snapshot: _native.Snapshot) -> Module:
        return replace(self, _snapshot=snapshot)

    def _run_stage(
        self, stage: Stage, cpu: str | None, settings: _native.Settings
    ) -> Module:
        if callable(stage):
            # It sees the CPU that it is for, and reports only remarks of its own.
            result = stage(self._run([], cpu, settings))
            if not isinstance(result, Module):
                raise InvalidTypeError(
                    f"the stage {stage_name(stage)} returned a "
                    f"{type(result).__name__}, not a Module"
                )
            return replace(
                result,
                cpu=result.cpu or cpu or self.cpu,
                sources={**self.sources, **result.sources},
            )
        name = _require_str("a stage that is not a function", stage)
        if name in self.stages():
            return self._run([name], cpu, settings)
        try:
            snapshot = self._snapshot.run_passes(settings, name)
        except InvalidValueError as error:
            self._run([], cpu, settings)  # The fault may be the CPU's.
            raise InvalidValueError(
                f"unknown stage {name!r}; {suggest(name, self.stages())}\n"
                f"Nor does LLVM take it as passes: {error}"
            ) from None
        return replace(self, _snapshot=snapshot, cpu=cpu or self.cpu, remarks=())

    def _settings(
        self, cpu: str | None, options: dict[str, bool], opt: Opt = "quick"
    ) -> _native.Settings:
        for name in options:
            if name not in self.options():
                raise InvalidValueError(
                    f"unknown option {name!r}; {suggest(name, self.options())}"
                )
        if opt not in ("quick", 0, 1, 2, 3):
            raise InvalidValueError(f"opt must be 'quick', 0, 1, 2 or 3, not {opt!r}")
        chosen = [name.replace("_", "-") for name, wanted in options.items() if wanted]
        return _native.Settings(
            self.cpu if cpu is None else _require_str("cpu", cpu),
            [*chosen, *(["row-major"] if self.layout == "row-major" else [])],
            None if opt == "quick" else int(opt),
        )

    def __str__(self) -> str:
        return self._snapshot.text()

    def __repr__(self) -> str:
        lowered = f" for {self.cpu}" if self.cpu else ""
        return f"<matlower.Module {self.name!r}, {self.layout}{lowered}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (
            self._snapshot.data(),
            self.name,
            self.layout,
            self.cpu,
            self.remarks,
            self.sources,
        )

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(_views.excerpt(str(self)))

    def _repr_html_(self) -> str:
        return _views.code_html(repr(self), str(self))


def stage_name(stage: Stage) -> str:
    return stage if isinstance(stage, str) else getattr(stage, "__name__", "function")


def _restore(data: bytes, name: str, *fields: Any) -> Module:
    return Module(_native.Snapshot(data, name), name, *fields)
