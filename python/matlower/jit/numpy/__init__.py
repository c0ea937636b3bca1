"""NumPy's, SciPy's and Python's own functions, in terms of the graph's primitives.

A function with no handler here is traced through its library's own Python source.
"""

# These register their handlers as they are imported.
from matlower.jit.numpy import (  # noqa: F401
    attributes,
    containers,
    creation,
    einsum,
    everyday,
    float_bits,
    joining,
    linalg,
    math_module,
    patterns,
    python_numbers,
    scipy_linalg,
    scipy_special,
    scipy_stats,
    series_loops,
    sorting,
    statistics,
)
