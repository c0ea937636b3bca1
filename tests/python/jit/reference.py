"""Compares a jitted function with the plain one, which is the reference."""

import copy
import dataclasses

import numpy as np
import pytest

import matlower as ml


def assert_same(got, wanted, rtol=1e-12, atol=1e-13, place="the result"):
    """The two have one structure, the same types and shapes, and close values."""
    assert type(got) is type(wanted), f"{place}: {type(got)} for {type(wanted)}"
    if dataclasses.is_dataclass(wanted) and not isinstance(wanted, type):
        got, wanted = vars(got), vars(wanted)
    if isinstance(wanted, dict):
        assert list(got) == list(wanted), place
        got, wanted = list(got.values()), list(wanted.values())
    if isinstance(wanted, list | tuple):
        assert len(got) == len(wanted), place
        for i, pair in enumerate(zip(got, wanted)):
            assert_same(*pair, rtol, atol, f"{place}[{i}]")
    elif isinstance(wanted, np.ndarray | np.generic | float):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), place
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, place)
        else:
            with np.errstate(invalid="ignore"):
                pair = got.astype(np.float64), wanted.astype(np.float64)
            np.testing.assert_allclose(*pair, rtol, atol, err_msg=place)
    else:
        assert got == wanted, place


def outcome(function, args):
    """What a call on copies of the arguments returns or raises, and those copies."""
    args = copy.deepcopy(args)
    try:
        with np.errstate(all="ignore"):
            return function(*args), args
    except Exception as error:
        return error, args


def agrees_on(function, *calls, rtol=1e-12, atol=1e-13, may_raise=True, **options):
    """One jitted function does what the plain one does, for each tuple of arguments."""
    jitted = ml.jit(function, **options)
    for args in calls:
        (wanted, wanted_args), (got, got_args) = (
            outcome(f, args) for f in (function, jitted)
        )
        if isinstance(wanted, Exception):
            if not may_raise:
                raise wanted
            public = next(k for k in type(wanted).__mro__ if "._" not in k.__module__)
            assert isinstance(got, public), f"{got!r} for {wanted!r}"
            assert not isinstance(got, ml.TraceError), got
        elif isinstance(got, Exception):
            raise got
        else:
            assert_same(got, wanted, rtol, atol)
        for position, (ours, theirs) in enumerate(zip(got_args, wanted_args)):
            if isinstance(theirs, np.ndarray):
                assert_same(ours, theirs, rtol, atol, f"argument {position}")
    return jitted


def agrees(function, *args, **options):
    """The same for one call, which must not raise."""
    return agrees_on(function, args, may_raise=False, **options)


def refuses(function, *args, match=None, **options):
    """The jitted function names a cause, where the plain one runs."""
    result, _ = outcome(function, args)
    assert not isinstance(result, Exception), result
    with pytest.raises(ml.TraceError, match=match):
        ml.jit(function, **options)(*copy.deepcopy(args))
