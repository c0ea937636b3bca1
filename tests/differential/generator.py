"""Makes a random program from a tree of choices. The simplest option comes first."""

from tests.differential import control
from tests.differential import operations as op
from tests.differential import statements as st
from tests.differential.elements import F64, F80, I32, I64
from tests.differential.places import Places
from tests.differential.program import Parameter, Program
from tests.differential.themes import THEMES
from tests.differential.values import Values

# A little more than a function's slots may take on the stack.
HEAP_BYTES = 270_000


class Generator:
    def __init__(self, c, setting):
        x86 = setting.cpu.architecture == "x86_64"
        themes = {t: weight for t, weight in THEMES.items() if t.suits(setting)}
        self.theme = theme = c.weighted("theme", themes)
        elements = {e: w for e, w in theme.elements.items() if x86 or e is not F80}
        self.element = c.weighted("element", elements)
        exact = setting.needs_exact_values or c.chance(
            "exact", theme.exact if self.element.floating else 10
        )
        if not exact:
            style = "extreme" if c.chance("extreme", 25) else "ordinary"
        elif "fast-math" not in setting.pipeline and c.chance("NaNs", 15):
            style = "exact or NaN"
        else:
            style = "exact"
        self.program = Program(f"kernel{c.seed}", theme.name, exact)
        self.places = Places(c, self.program, theme, style, setting)
        # What is in scope.
        self.variables, self.loops, self.in_try = [], [], False
        self.values = Values(c, self.places, self.variables, self.loops)
        self.names = 0
        # The variables before this one may only be read.
        self.first_target = 0
        # LLVM's own vectoriser takes a width as leave to reorder sums.
        self.may_ask_for_lanes = exact or not setting.simplifies_first
        self.program.body = self._body(c)
        self.places.mark_noalias(c)

    def _body(self, c):
        body = self._declarations(c, 45)
        aside = []
        if self.element.stored and c.chance("heap", self.theme.heap):
            aside.append(self._heap_variable(c / "heap", body))
        if self.theme.centre:
            body.append(getattr(self, f"_{self.theme.centre}")(c / "centre", 2))
        body += self._block(c, 2, 10 if self.theme.centre else 35)
        for variable in self.variables + aside:
            if c.chance(f"keep {variable.name}", self.theme.kept) or variable in aside:
                shape = variable.rows, variable.cols
                body.append(self._store(c / f"keep {variable.name}", variable, *shape))
        if not self.variables or c.chance("result", 40):
            body.append(self._computed_store(c / "result", 0))
        return body

    @property
    def _targets(self):
        return self.variables[self.first_target :]

    def _name(self, prefix):
        self.names += 1
        return f"%{prefix}{self.names}"

    def _declarations(self, c, percent):
        slots = [i for i in range(3) if c.chance(f"variable{i}", percent)]
        return [self._declare(c / f"variable{i}") for i in slots]

    def _declare(self, c):
        rows, cols = self.values.shape(c)
        depth = c.below("depth", max(self.theme.depth, 2))
        if c.chance("widened variable", self.theme.widened_variables):
            source = c.pick("from", self.theme.narrow[self.element])
            value = self.values.widened(c, source, self.element, rows, cols, depth)
        elif c.chance("sparse variable", self.theme.sparse):
            value = self.values.sparse(c, self.element, rows, cols)
        else:
            value = self.values.matrix(c, self.element, rows, cols, depth)
        variable = st.Variable(self.element, rows * cols, self._name("m"), rows, cols)
        self.variables.append(variable)
        return st.Assign(variable, value, declares=True)

    def _heap_variable(self, c, body):
        """Declares a variable that needs the heap, and that other statements don't see."""
        rows, cols = 250, HEAP_BYTES // (250 * self.element.size)
        place = self.places.choose(c, self.element, rows, cols, [], dense=True)
        variable = st.Variable(self.element, rows * cols, self._name("m"), rows, cols)
        loaded = st.Load(self.element, rows * cols, place)
        body.append(st.Assign(variable, op.transpose(loaded, rows, cols, ""), True))
        return variable

    def _block(self, c, nesting, percent=35):
        slots = [
            i for i in range(3) if c.chance(f"has{i}", percent if i else 2 * percent)
        ]
        return [self._statement(c / i, nesting) for i in slots]

    def _statement(self, c, nesting):
        kinds = {
            "computed_store": 22,
            "assign": 35,
            "set_lane": 10,
            "update": 12,
            "scalar_store": 7,
            "clear": 5,
            "set_boxes": 5,
            "loop": 16,
            "switch": 10,
            "jump": 0,
        } | self.theme.statements
        for impossible, names in [
            (not self.loops, ["jump"]),
            (not self._targets, ["assign", "set_lane", "set_boxes"]),
            (self.places.in_c, ["set_boxes"]),
            (not self.element.stored, ["update", "clear"]),
            (nesting <= 0, ["loop", "switch", "try"]),
            (self.in_try, ["try"]),
        ]:
            kinds |= dict.fromkeys(names * impossible, 0)
        return getattr(self, f"_{c.weighted('statement', kinds)}")(c, nesting)

    def _store(self, c, value, rows, cols):
        if not value.element.stored:
            value = op.cast(value, F64 if value.element.floating else I32, signed=True)
        dense = value.lanes is None
        place = self.places.choose(
            c / "to", value.element, rows, cols, self.loops, dense, written=True
        )
        return st.Store(place, value)

    def _computed_store(self, c, nesting):
        rows, cols = self.values.shape(c)
        value = self.values.matrix(
            c, self.element, rows, cols, 1 + c.below("depth", self.theme.depth)
        )
        return self._store(c, value, rows, cols)

    def _update(self, c, nesting):
        """Stores a matrix where it was loaded from, with one element or all changed."""
        element, (rows, cols) = self.element, self.values.shape(c)
        place = self.places.choose(c, element, rows, cols, self.loops, written=True)
        old, flags = st.Load(element, rows * cols, place), self.values.flags(c, element)
        kind = c.pick("update", ["element", "sum", "product", "transpose"])
        if not self.places.in_c and c.chance("boxes", self.theme.updated_boxes):
            new = self.values.updated(c, old, rows, cols, 1)
        elif kind == "element":
            new = op.insert(
                old,
                self.values.scalar(c, element, 1),
                self.values.index(c / "at", old.lanes),
            )
        elif kind == "sum":
            addend = self.values.product(c / "b", element, rows, cols, 1)
            new = op.lane_wise(
                "fadd" if element.floating else "add", [old, addend], flags
            )
        elif kind == "product":
            left = self.values.matrix(c / "a", element, rows, rows, 1)
            new = op.multiply(left, old, rows, rows, cols, flags)
        else:
            new = op.transpose(old, rows, cols, flags)
        return st.Store(place, new)

    def _scalar_store(self, c, nesting):
        return self._store(c, self.values.scalar(c, self.element, 2), 1, 1)

    def _assign(self, c, nesting):
        to = c.pick("target", self._targets)
        value = self.values.matrix(
            c, to.element, to.rows, to.cols, c.below("depth", self.theme.depth)
        )
        return st.Assign(to, value)

    def _set_lane(self, c, nesting):
        to = c.pick("target", self._targets)
        scalar = self.values.scalar(c, to.element, 1)
        return st.Assign(
            to, op.insert(to, scalar, self.values.index(c / "at", to.lanes))
        )

    def _set_boxes(self, c, nesting):
        to = c.pick("target", self._targets)
        return st.Assign(to, self.values.updated(c, to, to.rows, to.cols, 1))

    def _clear(self, c, nesting):
        place = self.places.choose(
            c, self.element, *self.values.shape(c), self.loops, True
        )
        return st.Clear(place, c.pick("means", ["call", "memset", "invoke"]))

    def _enter_loop(self, c):
        is_in_lanes = self.loops and self.loops[0].width
        count = c.pick("turns", (2, 3, 5, 1, 0) if is_in_lanes else self.theme.turns)
        if c.chance("constant turns", 20):
            turns = Parameter(str(count), count)
        else:
            turns = self.places.parameter(count)
        loop = control.Loop(
            self._name("i"), turns, c.chance("tests first", self.theme.tests_first), []
        )
        self.loops.append(loop)
        return loop

    def _loop(self, c, nesting):
        loop = self._enter_loop(c)
        loop.body = self._block(c, nesting - 1, 48)
        return self.loops.pop()

    def _stack_loop(self, c, nesting):
        """A loop over items, which carries no variable from one to the next."""
        loop, outer = self._enter_loop(c), len(self.variables)
        loop.body += self._declarations(c, 30)
        kinds = [self._computed_store] * 3 + [self._update, self._scalar_store]
        for i in range(1 + c.chance("two stores", 35)):
            loop.body.append(c.pick(f"store{i}", kinds)(c / i, 0))
        del self.variables[outer:]
        return self.loops.pop()

    def _region_loop(self, c, nesting):
        """A loop over items that have branches and loops, and may depend on each other."""
        loop, outer = self._enter_loop(c), len(self.variables)
        if self.may_ask_for_lanes:
            loop.width = c.pick("width", control.WIDTHS)
        self.first_target = 0 if c.chance("carries", 35) else outer
        loop.body += self._declarations(c, 60) + self._block(
            c / "body", nesting + 1, 48
        )
        for variable in self.variables[outer:]:
            shape = variable.rows, variable.cols
            loop.body.append(self._store(c / variable.name, variable, *shape))
        del self.variables[outer:]
        self.first_target = 0
        return self.loops.pop()

    def _jump(self, c, nesting):
        if self.variables and c.chance("by a variable", 50):
            variable = c.pick("variable", self.variables)
            at = op.constant(I64, None, [c.below("lane", variable.lanes)])
            value = op.extract(variable, at)
        else:
            value = self.values.index(c, 3, False)
        limit = op.constant(value.element, None, [1])
        condition = op.compare(
            "olt" if value.element.floating else "slt", value, limit, ""
        )
        loop = c.pick("loop", self.loops[::-1])
        ends_loop = c.chance("ends loop", 5 if loop.width else 75)
        return control.Jump(condition, loop, ends_loop)

    def _switch(self, c, nesting):
        count = 1 + c.below("arms", 3)
        arms = [self._block(c / f"arm{i}", nesting - 1, 30) for i in range(count)]
        dead = self._block(c / "dead", 0) if c.chance("has dead", 20) else []
        return control.Switch(
            self.values.index(c / "selector", count + 1, False), arms, dead
        )

    def _throw(self, c, nesting):
        return control.Throw(self.values.index(c, 3))

    def _try(self, c, nesting):
        self.in_try = True
        body = []
        for i in range(2):
            body += self._block(c / f"part{i}", nesting - 1, 30)
            body.append(self._throw(c / f"throw{i}", 0))
        self.in_try = False
        kind = c.pick("handler", ["catch", "cleanup", "mismatch"])
        return control.Try(kind, body, self._block(c / "handler", 0, 48))
