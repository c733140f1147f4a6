"""ATen's QR family, and its least squares."""

from typing import Any

import torch

from batchla._core.table import CONJUGATE, TRANSPOSE, UPPER
from batchla._frameworks.torch.direct import for_switch
from batchla._frameworks.torch.switch.conventions import by_columns, is_vector, no_prior, require
from batchla._ops.product import MATMUL
from batchla._ops.qr import QR_FACTOR, QR_MODES
from batchla._ops.qr_result import APPLY_Q, FORM_Q
from batchla._ops.rank import FAST_LSTSQ, LSTSQ
from batchla._ops.triangular import TRIANGULAR_SOLVE


def qr(a: Any, mode: str = "reduced") -> Any:
    require(mode in ("reduced", "complete", "r"))
    found = for_switch(QR_MODES[mode], (a,))
    return (a.new_empty(0), *found) if mode == "r" else tuple(found)


def geqrf(a: Any) -> Any:
    return tuple(for_switch(QR_FACTOR, (a,))[:2])


def _count_reflectors(factors: Any, tau: Any) -> int:
    require(tau.dtype is factors.dtype and tau.ndim and tau.shape[:-1] == factors.shape[:-2])
    count: int = tau.shape[-1]
    require(0 < count <= min(factors.shape[-2:]))
    return count


def ormqr(factors: Any, tau: Any, b: Any, left: bool = True, transpose: bool = False) -> Any:
    """From the right, B Q is the adjoint of Q^H B^H."""
    require(b.shape[:-2] == factors.shape[:-2])
    require(_count_reflectors(factors, tau) == min(factors.shape[-2:]))
    stored = factors, tau, no_prior(tau)
    if left:
        return for_switch(APPLY_Q, (*stored, b), TRANSPOSE * transpose)[0]
    (x,) = for_switch(APPLY_Q, (*stored, b.mH), TRANSPOSE * (not transpose), by_columns=0)
    return x.conj_physical_().mT


def householder_product(factors: Any, tau: Any) -> Any:
    (m, n), count = factors.shape[-2:], _count_reflectors(factors, tau)
    require(m >= n)
    if count < n:  # The other columns must not be read.
        factors, tau = (
            torch.constant_pad_nd(x[..., :count], (0, n - count)) for x in (factors, tau)
        )
    return for_switch(FORM_Q["reduced"], (factors, tau, no_prior(tau)))[0]


def _solve_of_full_rank(a: Any, b: Any, x: Any) -> Any:
    """Write the solution to x, as LAPACK's `gels` does, and return any residuals."""
    m, n = a.shape[-2:]
    if m < n:
        q, r = for_switch(QR_MODES["reduced"], (a.mH,))
        (y,) = for_switch(TRIANGULAR_SOLVE, (r, b), UPPER | TRANSPOSE | CONJUGATE)
        for_switch(MATMUL, (q, y), out=x)
        return None
    factors, tau, info = for_switch(QR_FACTOR, (a,))
    (c,) = for_switch(APPLY_Q, (factors, tau, info, b), TRANSPOSE)
    for_switch(TRIANGULAR_SOLVE, (factors[..., :n, :], c[..., :n, :]), UPPER, out=x)
    return c[..., n:, :].abs().square_().sum(-2) if m > n else None


def lstsq(a: Any, b: Any, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """Each of LAPACK's drivers has some of the results, and the others are empty."""
    vector = is_vector(a, b)
    b = b.unsqueeze(-1) if vector else b
    driver = ("gels" if a.is_cuda else "gelsy") if driver is None else driver
    require(driver == "gels" or (a.is_cpu and driver in ("gelsy", "gelsd", "gelss")))
    require(a.ndim == b.ndim and (driver == "gels" or a.shape[:-2] == b.shape[:-2]))
    (m, n), real = a.shape[-2:], a.dtype.to_real()
    batch = tuple(max(pair) for pair in zip(a.shape[:-2], b.shape[:-2], strict=True))
    x = by_columns((*batch, max(m, n), b.shape[-1]), a)[..., :n, :]
    residuals = rank = values = None
    if driver == "gels":
        residuals = _solve_of_full_rank(a, b, x)
    else:
        cutoff = torch.finfo(real).eps * max(m, n) if rcond is None else rcond
        require(0 < cutoff < 1)
        operation = FAST_LSTSQ if driver == "gelsy" else LSTSQ
        solution, squares, rank, *found = for_switch(operation, (a, b), cutoff=cutoff)
        x.copy_(solution)
        rank, values = rank.long(), found[0] if found else None
        residuals = squares if found and m > n and (rank == n).all() else None
    others = (residuals, real), (rank, torch.int64), (values, real)
    return x.squeeze(-1) if vector else x, *(
        a.new_empty(0, dtype=dtype) if y is None else y.contiguous() for y, dtype in others
    )
