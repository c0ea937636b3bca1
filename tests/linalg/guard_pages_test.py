"""Each operation's code for other CPUs, in the differential test's runner.

Every operand and result touches a shut page, operands are read-only, and the stack
starts out full of NaNs.
"""

import subprocess

import numpy as np
import pytest

from tests.differential import targets
from tests.linalg import judges
from tests.linalg.kernels import OPTIONS, Library, module_text, some_ops
from tests.support import runner, tools
from tests.support.runner import ARENA, PAGE

CPUS = {cpu.name: cpu for cpu in targets.CPUS}
# The bits of a vector register, and how many there are.
REGISTERS = {"x86-64-v3": (256, 16), "x86-64-v4": (512, 32), "cortex-a53": (128, 32)}
FILLER = 0xA5


class Image:
    """One call's arrays, each at the end or at the start of pages of its own."""

    def __init__(self, operands, results, mask, at_end):
        self.results, self.starts, protections = results, [], [runner.SHUT]
        arrays = [*operands, *results, mask]
        for array in arrays:
            self.starts.append(
                len(protections) * PAGE + at_end * (-array.nbytes % PAGE)
            )
            is_written = any(array is result for result in results)
            access = runner.WRITABLE if is_written else runner.READ_ONLY
            protections += [access] * -(-array.nbytes // PAGE) + [runner.SHUT]
        self.protections = np.array(protections, np.uint8)
        self.is_open = self.protections != runner.SHUT
        self.pages = np.full((len(protections), PAGE), FILLER, np.uint8)
        for array, start in zip(arrays, self.starts):
            self._view(self.pages, start, array)[...] = array
        self.result_starts = self.starts[len(operands) : -1]

    @staticmethod
    def _view(pages, start, like):
        return np.ndarray(like.shape, like.dtype, pages, start)

    def request(self, index):
        addresses = [ARENA + start for start in self.starts]
        return runner.request(
            index, addresses, self.protections, self.pages[self.is_open]
        )

    def take_results(self, reply):
        after = self.pages.copy()
        after[self.is_open] = runner.read_reply(reply)[0]
        for result, start in zip(self.results, self.result_starts):
            result[...] = self._view(after, start, result)
            self._view(self.pages, start, result)[...] = result
        assert np.array_equal(after, self.pages), "a write outside every result"


class GuardedLibrary(Library):
    def __init__(self, ops, folder, cpu, width):
        self.ops, self.width = ops, width
        text = module_text(ops, width, *REGISTERS[cpu.name])
        text += "\n" + runner.kernel_table([f"f{i}" for i in range(len(ops))])
        target = f"-mtriple={cpu.triple}", f"-mcpu={cpu.name}"
        lowered = targets.for_host(tools.opt(text, "matlower", *target), cpu)
        code = folder / "kernels.o"
        tools.run("llc", "-O1", "-filetype=obj", "-o", code, stdin=lowered, seconds=900)
        self.command = runner.link(code, cpu.triple)

    def run(self, index, operands, results, masks):
        images = [
            Image([x[i] for x in operands], [x[i] for x in results], mask, i % 2 == 0)
            for i, mask in enumerate(masks)
        ]
        requests = b"".join(image.request(index) for image in images)
        done = subprocess.run(self.command, input=requests, capture_output=True)
        assert done.returncode == 0, self.ops[index]
        replies = memoryview(done.stdout)
        for image in images:
            size = runner.reply_size(int(image.is_open.sum()))
            image.take_results(replies[:size])
            replies = replies[size:]


def check(ops, folder, cpu, width=1):
    library = GuardedLibrary(ops, folder, cpu, width)
    for op in ops:
        items = judges.make_items(op)
        assert not judges.complaints(op, items, library(op, *judges.stacks_of(items)))


def every_kind(sizes, dtype, seed):
    return [op for kind in OPTIONS for op in some_ops(kind, sizes, dtype, seed)]


@pytest.mark.parametrize("cpu", REGISTERS)
def test_a_lone_matrix(cpu, tmp_path):
    ops = every_kind([3, 7, 13, 27], np.float64, cpu) + every_kind(
        [5, 11], np.float32, cpu
    )
    check(ops, tmp_path, CPUS[cpu])


@pytest.mark.parametrize("cpu", REGISTERS)
def test_a_group(cpu, tmp_path):
    width = REGISTERS[cpu][0] // 64
    check(every_kind([3, 7], np.float64, cpu), tmp_path, CPUS[cpu], width)


def test_permutes_have_stand_ins_for_a_cpu_without_them(tmp_path):
    absent = targets.Cpu("x86-64-v4", "x86_64", needs="never")
    ops = [
        *some_ops("solve", [6, 10], np.float64, 0),
        *some_ops("inverse", [6], np.float32, 0),
    ]
    check(ops, tmp_path, absent)
