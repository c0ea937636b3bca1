"""What becomes of an exception that is raised while a function is traced."""

from __future__ import annotations

import traceback

import numpy as np

from matlower import errors
from matlower.jit.trace.context import Refusal, TracedGlobals, users_line

# What NumPy raises on the tracer's behalf, and the error of ours that it becomes.
_TRANSLATIONS: dict[type[Exception], type[errors.Error]] = {
    np.exceptions.AxisError: errors.AxisError,
    np.linalg.LinAlgError: errors.SingularMatrixError,
    IndexError: errors.InvalidIndexError,
    OverflowError: errors.IntegerOverflowError,
    ValueError: errors.InvalidValueError,
    TypeError: errors.InvalidTypeError,
}
# Python says these of the value that a traced one stands for, too.
_TRUE_OF_THE_REAL_VALUE = (
    *(
        "has no len",
        "not iterable",
        "not a container",
        "not subscriptable",
        "not callable",
        "not reversible",
    ),
    *("cannot unpack", "unsupported operand", "item assignment", "item deletion"),
    *("multiply sequence", "not supported between", "as an integer", "unhashable"),
    *("can only concatenate", "indices must be", "bad operand"),
)


def as_refusal(error: BaseException) -> Refusal | None:
    """The refusal that `error` amounts to, if native code has rejected a traced value."""
    if not isinstance(error, TypeError | AttributeError) or isinstance(
        error, errors.Error
    ):
        return None
    text = str(error.args[0]) if error.args and type(error.args[0]) is str else ""
    if "Traced" not in text or any(part in text for part in _TRUE_OF_THE_REAL_VALUE):
        return None
    where = users_line(list(traceback.walk_tb(error.__traceback__))[::-1])
    return Refusal(f"this cannot be done with a traced value: {text}{where}")


def explained(error: BaseException) -> BaseException:
    """Adds the user's line to an error that tracing raised. Theirs stay as they are."""
    frames = list(traceback.walk_tb(error.__traceback__))[::-1]
    where = users_line(frames)
    if not where or "\n  at " in "".join(a for a in error.args if type(a) is str):
        return error
    scope = frames[0][0].f_globals
    if isinstance(scope, TracedGlobals) and not scope.is_library:
        return error
    kinds = (
        ours for theirs, ours in _TRANSLATIONS.items() if isinstance(error, theirs)
    )
    kind = type(error) if isinstance(error, errors.Error) else next(kinds, None)
    if kind is None:
        return error
    return kind(f"{error}{where}").with_traceback(error.__traceback__)
