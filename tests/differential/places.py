"""Chooses where a program's matrices lie: strides, overlaps and alignment."""

from tests.differential.program import Buffer, Discard, Parameter
from tests.differential.statements import Place
from tests.support.runner import MAX_ARGUMENTS, PAGE


class Places:
    def __init__(self, c, program, theme, style, setting):
        self.program, self.theme, self.style = program, theme, style
        self.in_c = setting.in_c
        # C has no misaligned pointers, and leaves volatile matrices to the compiler.
        self.unusual = not setting.in_c
        # clang has no strided load or store for row-major matrices.
        self.strided = not (setting.in_c and setting.row_major)
        # Then a loop writes whole items in order, and every stride is a constant.
        self.regular = c.chance("regular", theme.regular)
        self.earlier = []

    def parameter(self, value, buffer=None):
        parameters = self.program.parameters
        if len(parameters) == MAX_ARGUMENTS:
            raise Discard
        parameters.append(Parameter(f"%p{len(parameters)}", value, buffer))
        return parameters[-1]

    def choose(
        self, c, element, rows, cols, loops, dense=False, divisor=False, written=False
    ):
        """Returns a place in a new buffer, or one that overlaps an earlier place."""
        others = [p for p in self.earlier if p.pointer.buffer.element is element]
        if others and not divisor and c.chance("overlaps", self.theme.overlaps):
            place = self._near(c, c.pick("other", others[::-1]), rows, cols)
        else:
            style = "positive" if divisor else self.style
            edges = (
                c.chance("ends at guard", 70),
                c.chance("misaligned", 8 * self.unusual),
            )
            buffer = Buffer(element, style, c.noise("data"), *edges)
            self.program.buffers.append(buffer)
            place = Place(self.parameter(0, buffer), rows, cols)

        if self.strided and not dense:
            place.stride = place.stride or self._stride(c, element, rows, cols)
            place.volatile = (
                self.unusual and not self.regular and c.chance("volatile", 3)
            )
        else:
            place.stride = None
        in_order = self.regular and written
        if loops and (in_order or c.chance("moves", self.theme.moves)):
            # Each turn of a loop that asks for lanes has items of its own.
            outermost = loops[0].width and (in_order or c.chance("own item", 70))
            loop = loops[0] if outermost else c.pick("loop", loops)
            self._move(c, place, loop, in_order)
        place.largest_alignment = c.pick("alignment", [element.size, element.size, 64])

        buffer = place.pointer.buffer
        for turn in (0, place.loop.last_turn if place.loop else 0):
            buffer.length = max(buffer.length, int(place.indices(turn)[-1]) + 1)
        if not divisor:
            self.earlier.append(place)
        return place

    def mark_noalias(self, c):
        pointers = [p for p in self.program.parameters if p.buffer]
        if c.chance("noalias", 35):
            for pointer in pointers:
                if sum(other.buffer is pointer.buffer for other in pointers) == 1:
                    pointer.attributes = "noalias"

    def _move(self, c, place, loop, in_order):
        """Makes `place` an item of an array, a field of one, or a sliding window."""
        indices = place.indices(0)
        extent = int(indices[-1] - indices[0]) + 1
        steps = [extent] * 4 + [place.rows, 1, extent + 1, 2 * extent + 3]
        buffer = place.pointer.buffer
        steps += 3 * [p.step for p in self.earlier if p.pointer.buffer is buffer]
        steps = [step for step in steps if step >= (extent if in_order else 1)]
        place.loop, place.step = loop, c.pick("step", steps)
        if not self.regular and c.chance("backwards", 8):
            place.offset += loop.last_turn * place.step
            place.step = -place.step

    def _near(self, c, other, rows, cols):
        lanes = other.rows * other.cols
        shift = c.pick("shift", [0, 0, 0, 1, other.rows, lanes // 2, lanes - 1, lanes])
        offset = other.offset + shift
        if c.chance("same pointer", 40):
            place = Place(other.pointer, rows, cols, offset)
        else:
            start = other.pointer.value + offset
            place = Place(self.parameter(start, other.pointer.buffer), rows, cols)
        if (other.rows, other.cols) == (rows, cols) and c.chance("same stride", 60):
            place.stride = other.stride
        return place

    def _stride(self, c, element, rows, cols):
        kinds = {"plain": 45, "dense": 15, "padded": 30, "paged": 8 * (cols <= 20)}
        kinds |= self.theme.strides
        kind = c.weighted("stride", kinds)
        if kind == "plain":
            return None
        stride = rows
        if kind == "padded":
            stride += c.pick("gap", [1, 2, 3, 8, rows])
        elif kind == "paged":
            # Every column then borders on a page that must not be touched.
            stride = (rows * element.size // PAGE + 2) * PAGE // element.size
        at_run_time = not self.regular and c.chance("run-time stride", 40)
        return self.parameter(stride) if at_run_time else stride
