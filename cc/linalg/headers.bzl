"""The public headers, as programs name them. The Python package copies them."""

HEADERS = [
    "matlower/eigen.h",
    "matlower/eigen/cholesky.h",
    "matlower/eigen/declarations.h",
    "matlower/eigen/expressions.h",
    "matlower/eigen/lu.h",
    "matlower/eigen/permutations.h",
    "matlower/eigen/qr.h",
    "matlower/eigen/spectral.h",
    "matlower/eigen/triangular.h",
    "matlower/eigen/values.h",
    "matlower/linalg.h",
    "matlower/linalg_call.h",
    "matlower/linalg_traits.h",
]
