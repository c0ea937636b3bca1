"""`ml.jit`: traces NumPy code into the builder's values, and runs it natively."""

# These register their handlers as they are imported.
from matlower.tracing import (  # noqa: F401
    einsum,
    elimination,
    python_numbers,
    reductions,
)
from matlower.tracing.constants import constant
from matlower.tracing.jitted import Jitted, jit

__all__ = ["Jitted", "constant", "jit"]
