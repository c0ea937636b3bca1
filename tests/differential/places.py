"""Chooses where a program's matrices lie: strides, overlaps and alignment."""

from tests.differential.program import PAGE, Buffer, Discard, Parameter
from tests.differential.statements import Place

# As many as runner.c passes.
MAX_PARAMETERS = 48


class Places:
    def __init__(self, program, style, in_c):
        self.program, self.style = program, style
        # C has no misaligned pointers, and leaves volatile matrices to the compiler.
        self.unusual = not in_c
        self.earlier = []

    def parameter(self, value, buffer=None):
        parameters = self.program.parameters
        if len(parameters) == MAX_PARAMETERS:
            raise Discard
        parameters.append(Parameter(f"%p{len(parameters)}", value, buffer))
        return parameters[-1]

    def choose(self, c, element, rows, cols, loops, dense=False, divisor=False):
        """Returns a place in a new buffer, or one that overlaps an earlier place."""
        others = [p for p in self.earlier if p.pointer.buffer.element is element]
        if others and not divisor and c.chance("overlaps", 45):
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

        if not dense:
            place.stride = place.stride or self._stride(c, element, rows, cols)
            place.volatile = c.chance("volatile", 3 * self.unusual)
        else:
            place.stride = None
        if loops and c.chance("moves", 35):
            place.loop = c.pick("loop", loops)
            place.step = c.pick("step", [rows * cols, rows, 1])
        place.largest_alignment = c.pick("alignment", [element.size, element.size, 64])

        last_turn = max(place.loop.turns.value - 1, 0) if place.loop else 0
        buffer = place.pointer.buffer
        buffer.length = max(buffer.length, int(place.indices(last_turn)[-1]) + 1)
        if not divisor:
            self.earlier.append(place)
        return place

    def mark_noalias(self, c):
        pointers = [p for p in self.program.parameters if p.buffer]
        if c.chance("noalias", 35):
            for pointer in pointers:
                if sum(other.buffer is pointer.buffer for other in pointers) == 1:
                    pointer.attributes = "noalias"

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
        kind = c.weighted("stride", kinds)
        if kind == "plain":
            return None
        stride = rows
        if kind == "padded":
            stride += c.pick("gap", [1, 2, 3, 8, rows])
        elif kind == "paged":
            # Every column then borders on a page that must not be touched.
            stride = (rows * element.size // PAGE + 2) * PAGE // element.size
        return self.parameter(stride) if c.chance("run-time stride", 40) else stride
