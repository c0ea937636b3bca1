"""The names of the element-wise functions that a MAP node can have. Most are NumPy's."""

COMPARISONS = frozenset(
    ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
)
# Each takes a few instructions at most, and so may be computed where it isn't needed.
LIGHT = COMPARISONS | frozenset(
    (
        *(
            "add",
            "subtract",
            "multiply",
            "divide",
            "negative",
            "absolute",
            "sign",
            "copysign",
        ),
        *("maximum", "minimum", "fmax", "fmin", "floor", "ceil", "trunc", "rint"),
        *(
            "isnan",
            "isinf",
            "isfinite",
            "logical_and",
            "logical_or",
            "logical_xor",
            "logical_not",
        ),
        *("bitwise_and", "bitwise_or", "bitwise_xor", "invert", "bitwise_count"),
        *("left_shift", "right_shift"),
        # Whether the exact result is beyond the type, which matters to Python's integers.
        *("add_overflows", "subtract_overflows", "multiply_overflows"),
    )
)
# Each has its name in C.
TRANSCENDENTAL = {
    **{
        name: name.replace("arc", "a")
        for name in (
            *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "hypot"),
            *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
            *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
            *("erf", "erfc", "tgamma", "lgamma"),
        )
    },
    "power": "pow",
}
FUNCTIONS = LIGHT | frozenset(
    ("sqrt", "fma", "floor_divide", "remainder", "fmod", "gcd", *TRANSCENDENTAL)
)
