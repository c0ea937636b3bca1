"""The `matlower` command."""

import argparse
import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from matlower import __version__, _files, compilers
from matlower.errors import Error, FileError, InvalidValueError, ParseError
from matlower.explorer import explore
from matlower.measuring import measure
from matlower.module import LAYOUTS, Module
from matlower.plugin import cflags, cmake_dir, include_path, plugin_path
from matlower.tuning import tune

_EXAMPLES = """\
examples:
  clang -O2 -march=native $(matlower --cflags) filter.c
  matlower shapes filter.ll
  matlower plan filter.c -- -DSTATES=15 -ffp-contract=fast
  matlower lower filter.ll --cpu znver4 -o lowered.ll
  matlower lower --stage transposes < filter.ll
  matlower compile filter.ll --cpu neoverse-v2 -O3 -o filter.o
  matlower measure filter.ll
  matlower tune filter.ll --plot trials.svg -o tuned.ll
  matlower explore filter.f90 -o stages.html
  matlower explore filter.c --compare llvm -o stages.html
"""
_STANDARD_STREAM = "-"
_STANDARD_INPUT = "<stdin>"
_INTERRUPTED = 130

_Action = Callable[[Module, argparse.Namespace], bytes]


def _options(arguments: argparse.Namespace) -> dict[str, bool]:
    return {name: True for name in Module.options() if getattr(arguments, name)}


def _ir(module: Module, output: str) -> bytes:
    return module.bitcode() if output.endswith(".bc") else str(module).encode()


def _lower(module: Module, arguments: argparse.Namespace) -> bytes:
    if arguments.stage:
        lowered = module.run(*arguments.stage, cpu=arguments.cpu, **_options(arguments))
    else:
        lowered = module.lower(arguments.cpu, **_options(arguments))
    return _ir(lowered, arguments.output)


def _shapes(module: Module, _: argparse.Namespace) -> bytes:
    return f"{module.shapes()}\n".encode()


def _plan(module: Module, arguments: argparse.Namespace) -> bytes:
    plans = module.plan(arguments.cpu, **_options(arguments))
    return f"{plans.loop_nests() if arguments.loops else plans}\n".encode()


def _compile(module: Module, arguments: argparse.Namespace) -> bytes:
    if arguments.assembly:
        return module.assembly(
            arguments.cpu, opt=arguments.opt, **_options(arguments)
        ).encode()
    if arguments.output == _STANDARD_STREAM and os.isatty(1):
        raise InvalidValueError(
            "an object file is not for a terminal; give -o FILE, or -S"
        )
    return module.object(arguments.cpu, opt=arguments.opt, **_options(arguments))


def _measure(module: Module, arguments: argparse.Namespace) -> bytes:
    timings = measure(module, None, cpu=arguments.cpu, opt=2, **_options(arguments))
    return f"{timings}\n".encode()


def _tune(module: Module, arguments: argparse.Namespace) -> bytes:
    tuning = tune(
        module,
        None,
        tries=arguments.tries,
        progress=os.isatty(2),
        cpu=arguments.cpu,
        opt=2,
        **_options(arguments),
    )
    print(tuning, file=sys.stderr)
    if arguments.plot:
        _files.write_atomically(arguments.plot, tuning.plot().encode())
    return _ir(tuning.module, arguments.output)


def _explore(module: Module, arguments: argparse.Namespace) -> bytes:
    compare = arguments.compare
    # No CPU's name has a suffix, though the names of its features may have dots.
    if compare and Path(compare.partition(",+")[0].partition(",-")[0]).suffix:
        compare = _load(compare, arguments)
    page = explore(
        module,
        cpu=arguments.cpu,
        compare=compare,
        stages=arguments.stage,
        **_options(arguments),
    )
    return page.html().encode()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="matlower",
        description="Compiles fixed-size matrix code in LLVM IR to vector and tile instructions.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--version", action="version", version=f"matlower {__version__}"
    )
    for flag, answer, summary in (
        (
            "--cflags",
            shlex.join(cflags()),
            "all the flags that clang needs, but -O and -march",
        ),
        ("--plugin-path", plugin_path(), "the path of the clang and opt plugin"),
        ("--include-path", include_path(), "the folder that holds the headers"),
        ("--cmake-dir", cmake_dir(), "the matlower_DIR for CMake's find_package"),
    ):
        parser.add_argument(
            flag,
            dest="answers",
            action="append_const",
            const=answer,
            help=f"print {summary}",
        )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add(name: str, action: _Action, summary: str) -> argparse.ArgumentParser:
        examples = [
            line for line in _EXAMPLES.splitlines() if f"  matlower {name} " in line
        ]
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="\n".join(["examples:", *examples]) if examples else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(action=action)
        option = command.add_argument
        option(
            "file",
            nargs="?",
            default=_STANDARD_STREAM,
            help=".ll, .bc, or C, C++ or Fortran with its flags after -- (default: stdin)",
        )
        option("--compiler", help="for a source file (default: clang or flang)")
        option(
            "-o",
            dest="output",
            default=_STANDARD_STREAM,
            help="output (default: stdout)",
        )
        option(
            "--cpu",
            help="an x86-64 or AArch64 CPU, then any ,+features (default: native)",
        )
        option(
            "--layout",
            choices=LAYOUTS,
            default=LAYOUTS[0],
            help="(default: %(default)s)",
        )
        for keyword, text in Module.options().items():
            option(f"--{keyword.replace('_', '-')}", action="store_true", help=text)
        return command

    add(
        "lower", _lower, "write the lowered IR (as bitcode, if the output is a .bc)"
    ).add_argument(
        "--stage",
        action="append",
        help=f"run only this stage, or these passes of LLVM's; may be repeated ({', '.join(Module.stages())})",
    )
    add("shapes", _shapes, "print each value's shape, and the reason for it")
    add(
        "plan",
        _plan,
        "print the kernels, blocking and storage that the planner chooses",
    ).add_argument(
        "--loops",
        action="store_true",
        help="show each step as a loop nest, with its estimated cycles",
    )
    compile_command = add("compile", _compile, "write an object file")
    compile_command.add_argument(
        "-O",
        dest="opt",
        type=int,
        choices=range(4),
        default=2,
        help="(default: %(default)s)",
    )
    compile_command.add_argument(
        "-S", dest="assembly", action="store_true", help="write assembly"
    )
    add("measure", _measure, "time each function that has matrix code")
    tune_command = add("tune", _tune, "write the IR with its fastest kernels forced")
    tune_command.add_argument(
        "--tries", type=int, default=12, help="for each product (default: %(default)s)"
    )
    tune_command.add_argument(
        "--plot", metavar="FILE", help="an SVG of estimated against measured time"
    )
    explore_command = add(
        "explore", _explore, "write an HTML page that steps through the stages"
    )
    explore_command.add_argument(
        "--compare",
        metavar="OTHER",
        help="show beside it: another CPU, another file, or 'llvm' for LLVM's lowering",
    )
    explore_command.add_argument(
        "--stage", action="append", help="as for lower; may be repeated"
    )
    return parser


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Lets Ctrl-C end the process at once: Python's handler would wait for LLVM."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _load(file: str, arguments: argparse.Namespace) -> Module:
    layout, flags, compiler = arguments.layout, arguments.flags, arguments.compiler
    if compilers.is_source(Path(file)):
        return Module.load(file, layout, flags=flags, compiler=compiler)
    if file != _STANDARD_STREAM:
        return Module.load(file, layout)
    if sys.stdin is None:
        raise FileError(f"{_STANDARD_INPUT}: cannot read: it is closed")
    return Module.parse(sys.stdin.buffer.read(), layout, name=_STANDARD_INPUT)


def _write(output: str, data: bytes) -> None:
    if output != _STANDARD_STREAM:
        _files.write_atomically(output, data)
        return
    if sys.stdout is None:
        raise FileError("<stdout>: cannot write: it is closed")
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would try the same write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise FileError(f"<stdout>: cannot write: {error.strerror}") from error


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit status."""
    parser = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    # With no source file ahead of it, "--" only ends the options, as it usually does.
    end = words.index("--") if "--" in words else len(words)
    if not any(compilers.is_source(Path(word)) for word in words[:end]):
        end = len(words)
    arguments = parser.parse_args(words[:end])
    arguments.flags = words[end + 1 :]
    if arguments.answers:
        print(*arguments.answers, sep="\n")
        return 0
    if arguments.command is None:
        parser.error("give a command, or an option such as --cflags")
    name = _STANDARD_INPUT if arguments.file == _STANDARD_STREAM else arguments.file
    try:
        module = _load(arguments.file, arguments)
        with _interruptible():
            output = arguments.action(module, arguments)
        _write(arguments.output, output)
    except (ParseError, FileError) as error:
        print(error, file=sys.stderr)
        return 1
    except Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
