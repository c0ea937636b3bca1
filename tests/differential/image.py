"""A program's memory as runner.c maps it, before the run and as it should be after."""

import numpy as np

from tests.differential.program import Discard, Machine
from tests.support import runner
from tests.support.runner import ARENA, MAX_PAGES, PAGE

FILLER = 0xA5


class Image:
    """Pages that the reference doesn't write are read-only; those it doesn't read, shut."""

    def __init__(self, program):
        self.program = program
        # Its text, as IR or C, which depends on the addresses chosen here.
        self.source = None
        pages = 1
        for buffer in program.buffers:
            size = buffer.length * buffer.element.size + buffer.misaligned
            start = -size % PAGE if buffer.ends_at_guard else buffer.misaligned
            buffer.address = ARENA + pages * PAGE + start
            pages += -(-size // PAGE) + 1
        if pages > MAX_PAGES:
            raise Discard
        self.pages = pages
        self.machine = Machine(program)
        access = self._spread(self.machine.access).max(axis=1)
        self.protections = np.array(
            [runner.SHUT, runner.READ_ONLY, runner.WRITABLE], np.uint8
        )[access]
        self.open = access > 0
        if not (access == 2).any():
            raise Discard
        self.reply_size = runner.reply_size(int(self.open.sum()))

    def request(self, kernel, sanitized):
        arguments = [parameter.argument for parameter in self.program.parameters]
        pages = self._bytes(self.machine.initial)[self.open]
        if sanitized:
            touched = self._spread(self.machine.access)[self.open] > 0
            pages = np.hstack([pages, runner.poison(touched)])
        return runner.request(kernel, arguments, self.protections, pages)

    def difference(self, reply):
        """Describes how the runner's `reply` is wrong, if it is."""
        pages, touches = runner.read_reply(reply)
        if not np.array_equal(touches, self._spread(self.machine.volatile)[self.open]):
            return "volatile: bytes were not each touched once by each access"
        wanted = self._bytes(self.machine.memory)
        found = wanted.copy()
        found[self.open] = pages
        for number, buffer in enumerate(self.program.buffers):
            got, want = (self._elements(image, buffer) for image in (found, wanted))
            wrong = self._wrong(got, want, buffer.element)
            if wrong.any():
                at = wrong.argmax()
                return (
                    f"wrong result: {wrong.sum()} of {len(got)} elements of buffer {number};"
                    f" [{at}] is {got[at]}, not {want[at]}"
                )
            got[:] = want
        return (
            None
            if np.array_equal(found, wanted)
            else "stray write: outside every buffer"
        )

    def _wrong(self, got, want, element):
        bits = f"u{element.size}"
        wrong = got.view(bits) != want.view(bits)
        if element.floating:
            with np.errstate(invalid="ignore"):
                wrong &= ~(np.isnan(got) & np.isnan(want))
                if self.program.exact:  # Fast-math flags may change a zero's sign.
                    wrong &= got != want
        return wrong

    def _elements(self, image, buffer):
        start = buffer.address - ARENA
        end = start + buffer.length * buffer.element.size
        return image.reshape(-1)[start:end].view(buffer.element.stored)

    def _bytes(self, contents):
        image = np.full((self.pages, PAGE), FILLER, np.uint8)
        for buffer, values in contents.items():
            self._elements(image, buffer)[:] = values
        return image

    def _spread(self, marks):
        """Gives each byte its element's mark."""
        image = np.zeros((self.pages, PAGE), np.uint8)
        for buffer, values in marks.items():
            self._elements(image, buffer).view(np.uint8)[:] = values.repeat(
                buffer.element.size
            )
        return image
