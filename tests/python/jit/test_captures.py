"""A jitted function never answers from stale captures, and refuses what it can't do."""

import contextlib
import dataclasses
import enum
import functools
import inspect
import math
import random
import time
import types

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import matlower as ml

X = np.arange(4.0).reshape(2, 2)
GAIN = 2.0
WEIGHTS = np.eye(2)


def follows(function, *changes, args=(X,)):
    jitted, seen = ml.jit(function), []
    for change in (lambda: None, *changes):
        change()
        seen.append(function(*args))
        np.testing.assert_allclose(jitted(*args), seen[-1], rtol=1e-14, strict=True)
    assert len({np.asarray(result).tobytes() for result in seen}) == len(seen)


def scaled(x):
    return GAIN * x


def test_globals_are_read_on_each_call_without_tracing_again(monkeypatch, traces):
    follows(
        lambda x: WEIGHTS @ scaled(x),
        lambda: monkeypatch.setitem(globals(), "GAIN", 3.0),
        lambda: monkeypatch.setitem(globals(), "WEIGHTS", X + 1),
        lambda: WEIGHTS.fill(5),
    )
    assert len(traces) == 1


def test_a_mistaken_call_leaves_captures_as_operands(traces):
    w = X + 1
    jitted = ml.jit(lambda x: w @ x)
    with pytest.raises(ml.ShapeError):
        jitted(np.ones(3))
    for value in range(3):
        w.fill(value)
        np.testing.assert_array_equal(jitted(X), w @ X)
    assert len(traces) == 2


def test_a_capture_can_change_its_type_shape_and_layout():
    w = X + 1

    def rebind(value):
        nonlocal w
        w = value

    values = [
        X.T,
        np.arange(8.0).reshape(2, 4)[:, ::2],
        np.ones(2),
        7,
        np.float32(3),
        [1, 2],
    ]
    follows(lambda x: x * w, *(functools.partial(rebind, value) for value in values))


def test_captures_whose_values_are_needed_are_guarded():
    n, angle, r, order, flag = 2, 0.5, X + np.eye(2), np.array([1, 0]), False

    def function(x):
        for _ in range(n):
            x = x @ np.linalg.pinv(r) * math.cos(angle)
        return -x[order] if flag else x[order] ** n

    def change():
        nonlocal n, angle, flag
        n += 1
        yield
        angle = 0.25
        yield
        flag = True
        yield

    step = change().__next__
    follows(function, step, step, step, lambda: r.__iadd__(1), lambda: order.sort())


def test_containers_and_modules():
    settings = types.ModuleType("settings")
    settings.dt = 0.1
    table = {"layers": [X + 1], "bias": (1.0, np.ones(2))}

    def function(x):
        for layer in table["layers"]:
            x = x @ layer
        return x * settings.dt + table["bias"][1] + table.get("extra", 0)

    follows(
        function,
        lambda: setattr(settings, "dt", 0.2),
        lambda: table["layers"].append(X),
        lambda: table["bias"][1].fill(3),
        lambda: table.update(extra=4),
        lambda: table["layers"].reverse() or table["layers"][0].fill(2),
    )


class Base:
    offset = 1.0

    def step(self, x):
        return x + self.offset + GAIN


class Filter(Base):
    def __init__(self, f):
        self.f = f

    @property
    def twice(self):
        return 2 * self.f

    def step(self, x):
        return (
            super().step(self.twice @ x) + getattr(self, "late", 0) + type(self).offset
        )

    __call__ = step
    jitted = ml.jit(step)


@pytest.mark.parametrize(
    "way", [lambda f: f.step, lambda f: f, lambda f: lambda x: f(x)]
)
def test_objects(monkeypatch, way):
    instance = Filter(X + 1)
    follows(
        way(instance),
        lambda: instance.f.fill(2),
        lambda: setattr(instance, "f", X * 7),
        lambda: setattr(instance, "late", 3),
        lambda: monkeypatch.setattr(Base, "offset", 5.0),
        lambda: monkeypatch.setitem(globals(), "GAIN", 9.0),
    )


def test_a_jitted_method_serves_all_instances_with_one_trace(traces):
    for scale in range(20):
        instance = Filter(X * scale)
        np.testing.assert_array_equal(instance.jitted(X), instance.step(X))
    assert len(traces) == 1


@dataclasses.dataclass(frozen=True)
class Pose:
    rotation: np.ndarray

    def __matmul__(self, other):
        return Pose(self.rotation @ other.rotation * GAIN)


def test_objects_made_in_the_function(monkeypatch):
    follows(
        lambda x: (Pose(x) @ Pose(x.T)).rotation * isinstance(Pose(x), Pose),
        lambda: monkeypatch.setitem(globals(), "GAIN", 9.0),
    )


class Mode(enum.Enum):
    SCALED = 1

    def gain(self):
        return GAIN


def test_roundabout_ways_to_a_capture(monkeypatch):
    space, w, mode = types.SimpleNamespace(a=1.0), X + 1, Mode.SCALED
    follows(
        lambda x: (
            w.dot(x) * w.item(0)
            + vars(space).get("a")
            + mode.gain() * (mode is Mode.SCALED)
        ),
        lambda: setattr(space, "a", 5.0),
        lambda: w.fill(4),
        lambda: monkeypatch.setitem(globals(), "GAIN", 9.0),
    )


def test_partials_defaults_and_replaced_code():
    w, default = X + 1, np.ones(2)

    def helper(x, y=default):
        return x + y

    def other(x, y=None):
        return x - y

    follows(
        functools.partial(lambda w, x, n: helper(w @ x)[:n], w, n=1),
        lambda: w.fill(4),
        lambda: default.fill(2),
        lambda: setattr(helper, "__code__", other.__code__),
    )


def test_type_tests_take_the_plain_branch():
    dt = 0.5
    jitted = ml.jit(
        lambda x: (
            x * (isinstance(x, np.ndarray) and type(dt) is float and np.isscalar(dt))
        )
    )
    np.testing.assert_array_equal(jitted(X), X)


def test_constant_bakes_a_value_in():
    w = X + 1
    frozen = ml.constant(w)
    outside, inside = (
        ml.jit(lambda x: frozen.dot(x)),
        ml.jit(lambda x: ml.constant(w) @ x),
    )
    wanted = w @ X
    for _ in range(2):
        np.testing.assert_array_equal(outside(X), wanted)
        np.testing.assert_array_equal(inside(X), wanted)
        w.fill(0)
    assert str(outside.trace(X)).count("column.major.load") < str(
        ml.jit(lambda x: w @ x).trace(X)
    ).count("column.major.load")
    with pytest.raises(ValueError, match="WRITEABLE"):
        frozen.flags.writeable = True


def test_jitted_functions_call_each_other():
    w = X + 1
    inner = ml.jit(lambda x, k=1: k * w @ x)
    length = ml.jit(lambda v: np.sqrt(v @ v), signature="(n)->()")
    follows(lambda x: inner(x) + inner(np.eye(2), k=2) + length(x), lambda: w.fill(7))


def test_number_arguments_are_run_time_values(traces):
    jitted = ml.jit(lambda x, dt: x * dt)
    for dt in (0.1, 0.2, -3.0):
        np.testing.assert_array_equal(jitted(X, dt), X * dt)
    assert len(traces) == 1


def test_other_arguments_choose_a_trace():
    jitted = ml.jit(
        lambda x, how, bias=None: (
            (x.T if how == "T" else x) + (0 if bias is None else bias)
        )
    )
    for _ in range(2):
        np.testing.assert_array_equal(jitted(X, "T"), X.T)
        np.testing.assert_array_equal(jitted(X, "N"), X)
        np.testing.assert_array_equal(jitted(X, "N", X), X + X)


def sets_attribute(x, instance=Filter(X)):  # noqa: B008
    instance.f = x
    return x


GENERATOR = np.random.default_rng(0)
LOG = []


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: np.linalg.eig(x),
            r"(?s)np\.linalg\.eig is not supported.*in <lambda>",
        ),
        (lambda x: x * 1j, "complex numbers"),
        (lambda x: np.add(x, x, where=x > 0), "where="),
        (lambda x: x[x > 0], "must be constant"),
        (lambda x: x * globals().get("GAIN", 0), "globals cannot be traced"),
        (sets_attribute, r"instance\.f would be set only"),
        (lambda x: LOG.append(1) or x, "changes LOG"),
        (lambda x: x + np.random.rand(2), r"random\.rand cannot be traced"),
        (lambda x: x + GENERATOR.normal(), r"GENERATOR\.normal"),
        (lambda x: x + random.gauss(0, 1), "random"),
        (lambda x: x + time.time(), r"time\.time cannot be traced"),
        (lambda x: iter([x]), "not this list_iterator"),
    ],
)
def test_refusals_name_the_cause(function, message):
    with pytest.raises(ml.TraceError, match=message):
        ml.jit(function)(X)
    assert not LOG


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x @ np.ones((3, 2)), ValueError, r"\(2, 2\) and \(3, 2\)"),
        (lambda x: x + np.ones(3), ValueError, r"\(2, 2\) and \(3,\)"),
        (lambda x: x @ 2, ValueError, "vectors or matrices"),
        (lambda x: x[2], IndexError, "out of bounds"),
        (lambda x: x.sum(2), IndexError, "axis 2"),
        (lambda x: x.reshape(3), ValueError, "reshape"),
        (lambda x: x & 1, TypeError, "bitwise_and"),
        (lambda x: x.astype(np.int8) + 300, OverflowError, "300"),
    ],
)
def test_mistakes_raise_numpys_error_with_the_line(function, error, message):
    with pytest.raises(error, match=rf"(?s){message}.*test_captures\.py:\d+") as caught:
        ml.jit(function)(X)
    assert isinstance(caught.value, ml.Error)


@contextlib.contextmanager
def gain_in_force():
    yield GAIN


@functools.singledispatch
def dispatched(x):
    return GAIN * x


def within_a_context(x):
    with gain_in_force() as gain:
        return gain * x


@pytest.mark.parametrize(
    "function", [np.errstate(all="ignore")(scaled), dispatched, within_a_context]
)
def test_code_behind_a_librarys_wrapper_is_followed(function, monkeypatch):
    follows(lambda x: function(x), lambda: monkeypatch.setitem(globals(), "GAIN", 3.0))


@pytest.mark.parametrize(
    "function",
    [
        np.errstate(all="ignore")(lambda x: x * random.random()),
        functools.singledispatch(lambda x: x * np.random.rand()),
        lambda x: x * Rotation.random().as_quat()[0],
    ],
)
def test_random_numbers_are_never_frozen(function):
    with pytest.raises(ml.TraceError, match="pass what it gives"):
        ml.jit(lambda x: function(x))(X)


def test_a_function_that_keeps_being_traced_warns_once():
    jitted = ml.jit(lambda x, rows: x.sum() * np.ones((2, rows)))
    with pytest.warns(ml.RetraceWarning, match="rows") as warnings:
        for rows in range(1, 40):
            jitted(X, rows)
    assert len(warnings) == 1


def test_a_decorator_may_bind_arguments_by_inspect():
    def plain(x, gain=2.0):
        return gain * x

    def wrapper(*args, **kwargs):
        bound = inspect.signature(plain).bind(*args, **kwargs)
        bound.apply_defaults()
        return plain(**bound.arguments) + inspect.getcallargs(plain, *args)["gain"]

    follows(wrapper, lambda: setattr(plain, "__defaults__", (3.0,)))
    with pytest.raises(ml.TraceError, match="currentframe"):
        ml.jit(lambda x: inspect.currentframe().f_lineno * x)(X)
