"""The least time that an H100's bandwidth and arithmetic allow."""

import numpy as np

# Bytes and operations in a nanosecond.
BANDWIDTH, ARITHMETIC = 3_000, 60_000
# Elements that must move, in n² and in n, and the usual count of operations, in n³.
WORK = {
    "lu": (2, 1, 2 / 3),
    "solve": (1, 2, 2 / 3),
    "inv": (2, 0, 2),
    "slogdet": (1, 0, 2 / 3),
    "cholesky": (1.5, 0.5, 1 / 3),
    "cho_solve": (0.5, 2.5, 0),
    "trisolve": (0.5, 2.5, 0),
    "qr": (3, 0, 8 / 3),
    "svd": (3, 1, 21),
    "eigh": (1.5, 1.5, 9),
    "lstsq": (2, 3, 10 / 3),
}


def moving(elements: float, dtype: str) -> float:
    return elements * np.dtype(dtype).itemsize / BANDWIDTH


def floor(operation: str, dtype: str, n: int) -> float:
    """In nanoseconds for each matrix."""
    squares, vectors, cubes = WORK[operation]
    return max(moving(squares * n * n + vectors * n, dtype), cubes * n**3 / ARITHMETIC)
