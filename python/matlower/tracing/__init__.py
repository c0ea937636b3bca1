"""`ml.jit`: traces NumPy code into the builder's values, and runs it natively."""

from matlower.tracing.constants import constant
from matlower.tracing.jitted import Jitted, jit

__all__ = ["Jitted", "constant", "jit"]
