"""What the rules need of an array library beyond its standard functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

ROWS, COLUMNS = -2, -1


def adjoint(x: Any) -> Any:
    return x.mT.conj()


def part(x: Any, axis: int, start: int, stop: int) -> Any:
    return x[..., start:stop, :] if axis == ROWS else x[..., start:stop]


class Algebra(NamedTuple):
    xp: Any
    device: Any
    constant: Callable[[Any], Any]  # Returns the same values, with no derivative.

    def is_complex(self, dtype: Any) -> bool:
        return dtype in (self.xp.complex64, self.xp.complex128)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x if x.dtype == dtype else self.xp.astype(x, dtype)

    def is_nonzero(self, x: Any, axes: tuple[int, ...]) -> Any:
        if not axes:
            return x != 0
        if self.is_complex(x.dtype):
            return self.xp.any(x, axis=axes)
        return self.xp.linalg.vector_norm(self.constant(x), axis=axes, ord=1) != 0  # It is faster.

    def eye(self, rows: int, cols: int, dtype: Any) -> Any:
        return self.xp.eye(rows, cols, dtype=dtype, device=self.device)

    def diagonal_matrix(self, x: Any) -> Any:
        n = x.shape[-1]
        return self.xp.where(self.eye(n, n, self.xp.bool), x[..., None, :], 0)

    def triangle(self, x: Any, upper: bool, strict: bool = False) -> Any:
        return self.xp.triu(x, k=int(strict)) if upper else self.xp.tril(x, k=-int(strict))

    def half(self, x: Any, upper: bool, factor: int = 1) -> Any:
        """A square's triangle, with half of the diagonal. A NaN in the other triangle stays."""
        halves = self.xp.full(x.shape[-2:], factor / 2, dtype=self.xp.float32, device=self.device)
        return x * (self.triangle(halves, upper) + self.triangle(halves, upper, strict=True))

    def hermitian(self, x: Any, upper: bool) -> Any:
        """The matrix that one triangle stands for."""
        half = self.half(self.triangle(x, upper), upper)
        return half + adjoint(half)

    def placed(self, x: Any, axis: int, start: int, extent: int) -> Any:
        """Surround a matrix with zeros, so that it has `extent` rows or columns."""

        def zeros(count: int) -> list[Any]:
            core = (count, x.shape[-1]) if axis == ROWS else (x.shape[-2], count)
            shape = (*x.shape[:-2], *core)
            return [self.xp.zeros(shape, dtype=x.dtype, device=self.device)] if count else []

        parts = [*zeros(start), x, *zeros(extent - start - x.shape[axis])]
        return self.xp.concat(parts, axis=axis) if parts[1:] else x
