"""The roots of a million polynomials, as the eigenvalues of their companion matrices."""

from typing import Any

import numpy as np

import batchla


def data(count: int = 1_000_000, degree: int = 6) -> list[Any]:
    """Random polynomials that start with 1, so that the other coefficients are the first row."""
    companions = np.tile(np.eye(degree, k=-1), (count, 1, 1))
    companions[:, 0] = -np.random.default_rng(0).standard_normal((count, degree))
    return [companions]


def run(companions: Any, linalg: Any = batchla) -> Any:
    """The mean modulus of each polynomial's roots."""
    return abs(linalg.eigvals(companions)).mean(axis=-1)


if __name__ == "__main__":
    roots = batchla.eigvals(*data())
    real = (roots.imag == 0).sum(axis=-1)  # A real root's imaginary part is exactly zero.
    print(f"{len(roots):,} polynomials have {real.mean():.2f} real roots on average.")
