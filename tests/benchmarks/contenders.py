"""Writes a Formula as each library's user would, in each way that may be its fastest."""

from tests.benchmarks.native import NATIVE, PEERS, WIDEST, library
from tests.benchmarks.results import OURS

# Past these, stock LLVM takes up to minutes to compile a kernel.
STOCK_PRODUCTS, STOCK_ELEMENTS = 2 * 16**3, 24 * 24
LINK_PEERS = [f"-I{PEERS}/include", f"-L{PEERS}/lib", f"-Wl,-rpath,{PEERS}/lib"]


def _function(formula, name, body):
    pointer = f"{formula.c_type}* {'' if formula.in_place else '__restrict'}"
    parameters = ", ".join(f"{pointer} {x}_" for x in ["out", "a", "b", "c"])
    return f"void {name}({parameters}) {{\n  " + "\n  ".join(body) + "\n}\n"


def _scratch(formula):
    rows, cols = formula.shapes.get("t", (1, 1))
    return f"alignas(64) {formula.c_type} t_[{rows * cols}];"


def _matrix_types(formula, name, builtins, as_written):
    """Clang's matrix types, accessed by `builtins` or through pointers."""

    def declared(x):
        rows, cols = formula.shapes[x]
        return f"{formula.c_type} __attribute__((matrix_type({rows}, {cols})))"

    def operand(x):
        return f"__builtin_matrix_transpose({x[:-1]})" if x.endswith("'") else x

    body = ["#pragma clang fp reassociate(on)"] if formula.as_written else []
    body += [f"typedef {declared(x)} {x}_type;" for x in formula.shapes]
    for x, (rows, cols) in formula.operands.items():
        load = f"__builtin_matrix_column_major_load({x}_, {rows}, {cols}, {rows})"
        body.append(f"{x}_type {x} = {load if builtins else f'*({x}_type*){x}_'};")
    for step in formula.steps:
        addend = f" + {step.addend}" if step.addend and not step.layer else ""
        value = f"{operand(step.left)} * {operand(step.right)}{addend}"
        if as_written and formula.as_written and step.to == "out":
            value = formula.as_written
        body.append(f"{step.to}_type {step.to} = {value};")
    store = (
        f"__builtin_matrix_column_major_store(out, out_, {formula.shapes['out'][0]});"
    )
    body.append(store if builtins else "*(out_type*)out_ = out;")
    if formula.steps[-1].layer:  # Matrix types have neither broadcasts nor max.
        body.append(_bias_and_relu(formula))
    return _function(formula, name, body)


def _each_element(formula, to, value):
    rows, cols = formula.shapes[to]
    return (
        f"for (int j = 0; j < {cols}; j++) for (int i = 0; i < {rows}; i++) {{"
        f" int at = j * {rows} + i; {to}_[at] = {value}; }}"
    )


def _bias_and_relu(formula):
    return _each_element(formula, "out", "out_[at] + c_[i] > 0 ? out_[at] + c_[i] : 0")


def _clang(formula, plugin, any_order=False):
    ways = {"pointers": False, "builtins": True}
    source = "#pragma clang fp reassociate(on)\n" * any_order
    source += "".join(_matrix_types(formula, way, ways[way], plugin) for way in ways)
    built = library(source, NATIVE, plugin)
    who = OURS if plugin else "LLVM"
    return {f"{who}: {way}{', any order' * any_order}": built[way] for way in ways}


def _eigen_way(formula, name, product):
    def operand(x):
        return x.replace("'", ".transpose()")

    body = [_scratch(formula)] + [
        f"Eigen::Map<Eigen::Matrix<{formula.c_type}, {rows}, {cols}>, Eigen::Aligned64> {x}({x}_);"
        for x, (rows, cols) in formula.shapes.items()
    ]
    for step in formula.steps:
        addend = f" + {step.addend}" if step.addend and not step.layer else ""
        value = product.format(operand(step.left), operand(step.right))
        body.append(f"{step.to}.noalias() = {value}{addend};")
        if step.layer:
            body.append("out = (out.colwise() + c).cwiseMax(0);")
    return 'extern "C" ' + _function(formula, name, body)


def eigen_kernels(formulas):
    """Returns Eigen's kernels for each formula. One file compiles much faster than many."""
    ways = {"blocked": "{} * {}", "lazy": "{}.lazyProduct({})"}
    source = "#include <Eigen/Core>\n" + "".join(
        _eigen_way(formula, f"{way}{i}", ways[way])
        for i, formula in enumerate(formulas)
        for way in ways
    )
    flags = [*WIDEST, "-DNDEBUG", f"-I{PEERS}/include/eigen3"]
    # Its packing buffers then stay on the stack at every size timed here.
    flags.append("-DEIGEN_STACK_ALLOCATION_LIMIT=1048576")
    built = library(source, flags, language="c++")
    return [
        {f"Eigen: {way}": built[f"{way}{i}"] for way in ways}
        for i in range(len(formulas))
    ]


def _openblas(formula):
    body, blas = (
        [_scratch(formula)],
        f"cblas_{'s' if formula.c_type == 'float' else 'd'}",
    )
    for step in formula.steps:
        m, n, k = formula.dimensions(step)
        sides = step.left, step.right
        op_a, op_b = ("CblasTrans" if "'" in x else "CblasNoTrans" for x in sides)
        a, b = (f"{x[0]}_, {formula.shapes[x[0]][0]}" for x in sides)
        beta = int(bool(step.addend) and not step.layer)
        if beta:
            body.append(_each_element(formula, step.to, f"{step.addend}_[at]"))
        if n == 1 and "'" not in step.left + step.right:
            call = f"gemv(CblasColMajor, {op_a}, {m}, {k}, 1, {a}, {step.right}_, 1, {beta}, {step.to}_, 1)"
        else:
            call = f"gemm(CblasColMajor, {op_a}, {op_b}, {m}, {n}, {k}, 1, {a}, {b}, {beta}, {step.to}_, {m})"
        body.append(f"{blas}{call};")
        if step.layer:
            body.append(_bias_and_relu(formula))
    source = "#include <stdalign.h>\n#include <cblas.h>\n" + _function(
        formula, "kernel", body
    )
    return {"OpenBLAS": library(source, [*WIDEST, *LINK_PEERS, "-lopenblas"]).kernel}


def _libxsmm_way(formula, transposes_first):
    """Kernels are dispatched once, by `prepare`, which returns whether all exist."""
    kind = "LIBXSMM_DATATYPE_F" + formula.dtype[-2:]
    kernels, body = [], [_scratch(formula)]

    def call(family, dispatch, arguments):
        name = f"kernel{len(kernels)}"
        function = {"gemm": "gemmfunction", "gemm_ext": "gemmfunction_ext"}.get(family)
        kernels.append((f"libxsmm_{function or 'meltwfunction_unary'}", name, dispatch))
        fields = " ".join(f"p.{field}.primary = {x};" for field, x in arguments.items())
        body.append(f"{{ libxsmm_{family}_param p; {fields} {name}(&p); }}")

    for step in formula.steps:
        m, n, k = formula.dimensions(step)
        flags = ["LIBXSMM_GEMM_FLAG_BETA_0" if step.layer or not step.addend else "0"]
        arguments, leading = {"c": f"{step.to}_"}, []
        for side, x in zip("ab", (step.left, step.right)):
            rows, cols = formula.shapes[x[0]]
            arguments[side] = f"{x[0]}_"
            if "'" in x and side == "a" and transposes_first:
                body.append(f"alignas(64) {formula.c_type} flipped[{rows * cols}];")
                shape = f"libxsmm_create_meltw_unary_shape({rows}, {cols}, {rows}, {cols}, {kind}, {kind}, {kind})"
                flip = f"libxsmm_dispatch_meltw_unary(LIBXSMM_MELTW_TYPE_UNARY_TRANSFORM_NORM_TO_NORMT, {shape}, 0)"
                call("meltw_unary", flip, {"in": arguments[side], "out": "flipped"})
                arguments[side], rows = "flipped", cols
            elif "'" in x:
                flags.append(f"LIBXSMM_GEMM_FLAG_TRANS_{side.upper()}")
            leading.append(rows)
        shape = f"libxsmm_create_gemm_shape({m}, {n}, {k}, {leading[0]}, {leading[1]}, {m}, {', '.join([kind] * 4)})"
        common = f"{shape}, {' | '.join(flags)}, 0"
        if (
            step.layer and formula.c_type == "float"
        ):  # It fuses in single precision only.
            fused = f"""libxsmm_dispatch_brgemm_ext({common},
              libxsmm_create_gemm_batch_reduce_config(LIBXSMM_GEMM_BATCH_REDUCE_NONE, 0, 0, 0),
              libxsmm_create_gemm_ext_unary_argops(0, 0, 0, 0, 0, 0, 0, 0, {m}, LIBXSMM_MELTW_TYPE_UNARY_RELU, 0, 0),
              libxsmm_create_gemm_ext_binary_postops({m}, {kind}, LIBXSMM_MELTW_TYPE_BINARY_ADD,
                                                     LIBXSMM_MELTW_FLAG_BINARY_BCAST_COL_IN_0))"""
            call("gemm_ext", fused, arguments | {"d": "c_"})
            continue
        if step.addend and not step.layer:
            body.append(_each_element(formula, step.to, f"{step.addend}_[at]"))
        call("gemm", f"libxsmm_dispatch_gemm({common})", arguments)
        if step.layer:
            body.append(_bias_and_relu(formula))

    source = "#include <stdalign.h>\n#include <libxsmm.h>\n"
    source += "".join(f"static {function} {name};\n" for function, name, _ in kernels)
    dispatches = " && ".join(f"({name} = {dispatch})" for _, name, dispatch in kernels)
    source += f"int prepare(void) {{ return {dispatches} && 1; }}\n"
    return library(
        source + _function(formula, "kernel", body), [*WIDEST, *LINK_PEERS, "-lxsmm"]
    )


def _libxsmm(formula):
    ways = {"flags": False}
    if any("'" in step.left for step in formula.steps):
        ways["transposed first"] = True
    built = {way: _libxsmm_way(formula, first) for way, first in ways.items()}
    kernels = {
        f"LIBXSMM: {way}": lib.kernel for way, lib in built.items() if lib.prepare()
    }
    if not kernels:
        raise SystemExit(f"LIBXSMM has no kernel for {formula.label}")
    return kernels


def kernels(formula, any_order):
    """Returns the kernels of every contender but Eigen, by "contender: way".

    With `any_order`, clang may also reorder a sum, as the libraries always may.
    """
    found = _libxsmm(formula) | _openblas(formula)
    elements = max(rows * cols for rows, cols in formula.shapes.values())
    for order in {False, any_order}:
        found = _clang(formula, True, order) | found
        if formula.products <= STOCK_PRODUCTS and elements <= STOCK_ELEMENTS:
            found |= _clang(formula, False, order)
    return found
