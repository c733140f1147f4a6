"""A user's program. It runs, and mypy and pyright must find the types that it asserts.

In `mistakes`, each must report every line that is marked, or it complains of an unused mark.
"""

from typing import Any, assert_type

import jax
import numpy as np
import torch
from numpy.typing import NDArray

import batchla

Host = NDArray[Any]


def with_numpy(a: NDArray[np.float32], flag: bool) -> None:
    assert_type(batchla.inv(a), Host)
    assert_type(batchla.det([[1, 2], [3, 4]]), Host)
    assert_type(batchla.solve(a, [1.0, 2.0], assume_a="pos", check=False), Host)
    assert_type(batchla.solve(a, a, return_info=True), tuple[Host, Host])
    assert_type(batchla.inv(a, return_info=flag), Host | tuple[Host, Host])
    assert_type(batchla.eigh(a, b=a).eigenvalues, Host)
    assert_type(batchla.svd(a, full_matrices=False), batchla.SVDResult[Host])
    assert_type(batchla.svd(a, compute_uv=False), Host)
    assert_type(batchla.qr(a).Q, Host)
    assert_type(batchla.qr(a, "r"), Host)
    assert_type(batchla.qr(a, mode="raw"), tuple[Host, Host])
    factors: batchla.LUResult[Host] = batchla.lu_factor(a)
    lu, pivots = factors
    assert_type(batchla.lu_solve((lu, pivots), a, trans="T"), Host)
    assert_type(batchla.lu_solve(factors, a), Host)
    assert_type(factors.select(...).slogdet(return_info=True)[0].sign, Host)
    assert_type(batchla.__version__, str)
    for name, status in batchla.backends().items():
        if status.available and name == "simd":
            batchla.inv(a, backend=name)


def with_other_libraries(a: Host, t: torch.Tensor, j: jax.Array) -> None:
    assert_type(batchla.inv(t), torch.Tensor)
    assert_type(batchla.solve(t, a), torch.Tensor)
    assert_type(batchla.solve(a, t), torch.Tensor)
    assert_type(batchla.lstsq(t, t, return_info=True)[0].solution, torch.Tensor)
    assert_type(batchla.cholesky_solve(batchla.cholesky_factor(t), t), torch.Tensor)
    assert_type(batchla.qr_factor(t).solve([1.0, 2.0]), torch.Tensor)
    assert_type(batchla.lu_factor(a).solve(t), torch.Tensor)
    assert_type(batchla.polar(j).u, jax.Array)
    assert_type(batchla.solve_tridiagonal(j[0, 1:], j[0], j[0, 1:], j[0]), jax.Array)
    assert_type(step(t, 0.5), torch.Tensor)
    assert_type(step(t, 0.5, return_info=True)[0], torch.Tensor)


def on_a_gpu(a: batchla.DeviceArray) -> None:
    assert_type(batchla.eig(a), batchla.EigResult[batchla.DeviceArray])


@batchla.fuse
def step(a: torch.Tensor, h: float) -> torch.Tensor:
    return batchla.expm(h * a)


def mistakes(a: NDArray[np.float64], t: torch.Tensor) -> None:
    batchla.lu_factor(a).slove(a)  # type: ignore
    print(batchla.eigh(t).eigenvaleus)  # type: ignore
    print(batchla.eigh(a).eigenvaleus)  # type: ignore
    batchla.qr(a, mode="redcued")  # type: ignore
    batchla.eigh(a, a)  # type: ignore
    batchla.inv(a, backend="mkl")  # type: ignore
    batchla.inv(a, chek=False)  # type: ignore
    batchla.solve_triangular(a, a)  # type: ignore
    batchla.solve(a, a, return_info=True).sum()  # type: ignore
    batchla.inv(a).cuda()  # type: ignore
    batchla.inv(None)  # type: ignore
    batchla.invert(a)  # type: ignore


if __name__ == "__main__":
    matrix = np.array([[2, 1], [1, 2]], np.float32)
    with_numpy(matrix, True)
    with_other_libraries(matrix, torch.from_numpy(matrix), jax.numpy.asarray(matrix))
