"""Each factorisation as an equation between matrices, for the page to draw."""

from typing import Any

from matlower.plans import Factorization

Term = dict[str, Any] | str


def _matrix(name: str, rows: int, cols: int, form: str = "full") -> dict[str, Any]:
    return {"name": name, "rows": rows, "cols": cols, "form": form}


def _found(*matrices: dict[str, Any]) -> list[Term]:
    return [matrix | {"is_found": True} for matrix in matrices]


def equation(of: Factorization) -> list[Term]:
    """A term is text, or a matrix whose `form` is the part that is not zero."""
    m, n = of.rows, of.cols
    short = min(m, n)
    tall, wide = (m, n) if of.full else (short, short)
    a = _matrix("A", m, n)
    names = ("Uᵀ", "U") if of.upper else ("L", "Lᵀ")
    halves = [_matrix(names[0], n, n, "lower"), _matrix(names[1], n, n, "upper")]
    lu = [_matrix("L", m, short, "lower"), _matrix("U", short, n, "upper")]
    solved = [
        *_found(_matrix("X", n, of.right_sides)),
        "=",
        _matrix("B", n, of.right_sides),
    ]
    equations: dict[str, list[Term]] = {
        "cholesky": [a, "=", *_found(*halves)],
        "cholesky_solve": [*halves, *solved],
        "lu": ["P", a, "=", *_found(*lu)],
        "lu_solve": ["(Pᵀ", *lu, ")ᵀ" if of.upper else ")", *solved],
        "solve": [a, *solved],
        "triangular_solve": [
            _matrix("T", n, n, "upper" if of.upper else "lower"),
            *solved,
        ],
        "inverse": [
            a,
            *_found(_matrix("X", n, n)),
            "=",
            _matrix("I", n, n, "diagonal"),
        ],
        "determinant": ["det", a, "=", *_found(_matrix("d", 1, 1))],
        "qr": [a, "=", *_found(_matrix("Q", m, tall), _matrix("R", tall, n, "upper"))],
        "eigh": [
            a,
            "=",
            *_found(
                _matrix("V", n, n), _matrix("w", n, n, "diagonal"), _matrix("Vᵀ", n, n)
            ),
        ],
        "svd": [
            a,
            "=",
            *_found(
                _matrix("U", m, tall),
                _matrix("s", tall, wide, "diagonal"),
                _matrix("Vᵀ", wide, n),
            ),
        ],
        "expm": ["exp", a, "=", *_found(_matrix("E", n, n))],
    }
    return equations[of.operation]
