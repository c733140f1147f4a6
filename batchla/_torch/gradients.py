"""Each operation's backward pass, in PyTorch's convention for complex numbers.

A formula takes the gradients of an operation's outputs, and returns those of its matrices over
the whole batch. It is made of differentiable calls, none of which waits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import batchla
from batchla._signature import (
    CONJUGATE,
    HERMITIAN,
    POSITIVE,
    ROUTINES,
    TRANSPOSE,
    UNIT_DIAGONAL,
    UPPER,
    VECTORS,
    Operation,
)

Gradients = tuple[Any, ...]
# Values that are this many times n epsilon apart, relative to the largest, count as equal.
CLOSE = 4


class Saved(NamedTuple):
    flags: int
    cutoff: float
    inputs: list[Any]
    outputs: list[Any]

    @property
    def upper(self) -> bool:
        return bool(self.flags & UPPER)


def _outer(x: Any, y: Any) -> Any:
    return x * y.mH if x.shape[-1] == 1 else x @ y.mH


def _triangle(x: Any, upper: bool, strict: bool = False) -> Any:
    return x.triu(int(strict)) if upper else x.tril(-int(strict))


def _half(x: Any, upper: bool = False) -> Any:
    """A triangle, with half of the diagonal."""
    weights = _triangle(x.new_ones(x.shape[-2:]), upper)
    weights.diagonal().fill_(0.5)
    return x * weights


def _plus_adjoint(x: Any) -> Any:
    return x + x.mH


def _fold(grad: Any, upper: bool = False) -> Any:
    """From the gradient of a Hermitian matrix to that of the triangle which was read."""
    return _half(_plus_adjoint(grad), upper)


def _solve(saved: Saved, grad: Any) -> Gradients:
    a, (x,) = saved.inputs[0], saved.outputs
    if not saved.flags & POSITIVE:
        of_b = batchla.solve(a.mH, grad, check=False)
        return _outer(-of_b, x), of_b
    of_b = batchla.solve(a, grad, assume_a="pos", lower=not saved.upper, check=False)
    return _fold(_outer(-of_b, x), saved.upper), of_b


def _solve_triangular(saved: Saved, grad: Any) -> Gradients:
    def turn(x: Any) -> Any:
        return x.mH if saved.flags & CONJUGATE else x.mT if saved.flags & TRANSPOSE else x

    unit, lower = bool(saved.flags & UNIT_DIAGONAL), saved.upper != bool(saved.flags & TRANSPOSE)
    of_b = batchla.solve_triangular(
        turn(saved.inputs[0]).mH, grad, lower=lower, unit_diagonal=unit, check=False
    )
    return _triangle(turn(_outer(-of_b, saved.outputs[0])), saved.upper, unit), of_b


def _cholesky_solve(saved: Saved, grad: Any) -> Gradients:
    factor, upper = _triangle(saved.inputs[0], saved.upper), saved.upper
    of_b = batchla.cholesky_solve(factor, grad, upper=upper, check=False)
    of_a = _plus_adjoint(_outer(-of_b, saved.outputs[0]))
    return _triangle(factor @ of_a if upper else of_a @ factor, upper), of_b


def _inv(saved: Saved, grad: Any) -> Gradients:
    return (-saved.outputs[0].mH @ grad @ saved.outputs[0].mH,)


def _cofactors(a: Any) -> Any:
    u, s, vh = batchla.svd(a, check=False)
    ones = torch.ones_like(s[..., :1])
    before = torch.cat([ones, s[..., :-1]], -1).cumprod(-1)
    after = torch.cat([ones, s.flip(-1)[..., :-1]], -1).cumprod(-1).flip(-1)
    return batchla.det(u @ vh).conj()[..., None, None] * (u * (before * after)[..., None, :] @ vh)


def _det(saved: Saved, grad: Any) -> Gradients:
    """A singular matrix needs an SVD. The others stand in as zeros, which converge at once."""
    a, det = saved.inputs[0], saved.outputs[0][..., None, None]
    of_singular = _cofactors(torch.where(det == 0, a.detach(), 0))
    of_regular = (det * batchla.inv(a, check=False)).mH
    return (grad[..., None, None] * torch.where(det == 0, of_singular, of_regular),)


def _slogdet(saved: Saved, of_sign: Any, of_logarithm: Any) -> Gradients:
    sign, weight = saved.outputs[0], of_logarithm
    if sign.is_complex():
        weight = torch.complex(of_logarithm, (of_sign * sign.conj()).imag)
    return (weight[..., None, None] * batchla.inv(saved.inputs[0].mH, check=False),)


def _cholesky(saved: Saved, grad: Any) -> Gradients:
    u, grad = (saved.outputs[0], grad.mH) if saved.upper else (saved.outputs[0].mH, grad)
    y = batchla.solve_triangular(u, _half(u @ grad), lower=False, check=False)
    return (_fold(batchla.solve_triangular(u, y.mH, lower=False, check=False), saved.upper),)


def _without_completion(q: Any, grad: Any, rank: int) -> tuple[Any, Any]:
    """The columns that complete a basis matter only through the space that they span."""
    if q.shape[-1] == rank:
        return q, grad
    own = q[..., :rank]
    return own, grad[..., :rank] - q[..., rank:] @ (grad[..., rank:].mH @ own)


def _qr_of_tall(q: Any, r: Any, of_q: Any, of_r: Any) -> Any:
    scaled = of_q + q @ _plus_adjoint(_half(r @ of_r.mH - of_q.mH @ q))
    return batchla.solve_triangular(r, scaled.mH, lower=False, check=False).mH


def _qr(saved: Saved, *grads: Any) -> Gradients:
    (a,), of_r = saved.inputs, grads[-1]
    q, r = saved.outputs if len(grads) == 2 else batchla.qr(a)
    m, n = a.shape[-2:]
    q, of_q = _without_completion(
        q, grads[0] if len(grads) == 2 else torch.zeros_like(q), min(m, n)
    )
    if m >= n:
        return (_qr_of_tall(q, r[..., :n, :], of_q, of_r[..., :n, :]),)
    of_q = of_q + a[..., m:] @ of_r[..., m:].mH
    return (torch.cat([_qr_of_tall(q, r[..., :m], of_q, of_r[..., :m]), q @ of_r[..., m:]], -1),)


def _over(gaps: Any, values: Any) -> Any:
    """The reciprocals of what is more than rounding errors, and otherwise zeros."""
    n = values.shape[-1]
    largest = values.detach().abs().amax(-1, keepdim=True) if n else values
    close = gaps.abs() <= largest[..., None] * (CLOSE * n * torch.finfo(values.dtype).eps)
    return gaps.masked_fill(close, torch.inf).reciprocal()


def _eigh(saved: Saved, of_w: Any, of_v: Any = None) -> Gradients:
    if of_v is None:
        v = batchla.eigh(saved.inputs[0], "U" if saved.upper else "L", check=False).eigenvectors
        return (_fold(v * of_w[..., None, :] @ v.mH, saved.upper),)
    w, v = saved.outputs
    inner = (v.mH @ of_v) * _over(w[..., None, :] - w[..., None], w) + of_w.diag_embed()
    return (_fold(v @ inner @ v.mH, saved.upper),)


def _of_values(a: Any, of_s: Any, hermitian: bool = False) -> Any:
    u, _, vh = batchla.svd(a, full_matrices=False, hermitian=hermitian, check=False)
    return u * of_s[..., None, :] @ vh


def _of_triplets(u: Any, s: Any, vh: Any, of_u: Any, of_s: Any, of_vh: Any) -> Any:
    """Turning U and V together changes A by gaps between values, and turning them apart by sums."""
    rank = s.shape[-1]
    (u, of_u), (v, of_v) = (
        _without_completion(u, of_u, rank),
        _without_completion(vh.mH, of_vh.mH, rank),
    )
    left, right, row, column = u.mH @ of_u, v.mH @ of_v, s[..., None, :], s[..., None]
    together, apart = left + right, left - right
    inner = (together - together.mH) * _over(row - column, s)
    inner = (inner + (apart - apart.mH) * _over(row + column, s)) / 2 + of_s.diag_embed()
    if u.shape[-2] > rank:
        return (u @ inner + (of_u - u @ left) * _over(row, s)) @ v.mH
    if v.shape[-2] > rank:
        return u @ (inner @ v.mH + ((of_v - v @ right) * _over(row, s)).mH)
    return u @ inner @ v.mH


def _svd(saved: Saved, *grads: Any) -> Gradients:
    hermitian = bool(saved.flags & HERMITIAN)
    if saved.flags & VECTORS:
        of_a = _of_triplets(*saved.outputs, *grads)
    else:
        of_a = _of_values(saved.inputs[0], grads[0], hermitian)
    return (_fold(of_a) if hermitian else of_a,)


def _pinv(saved: Saved, grad: Any) -> Gradients:
    a, (x,), hermitian = saved.inputs[0], saved.outputs, saved.flags & HERMITIAN
    if hermitian:
        a = _plus_adjoint(_half(a.tril()))
    tall, wide = grad.mH @ x @ x.mH, x.mH @ x @ grad.mH
    of_a = tall - a @ (x @ tall) + wide - wide @ x @ a - x.mH @ grad @ x.mH
    return (_fold(of_a) if hermitian else of_a,)


def _lstsq(saved: Saved, of_x: Any, of_residuals: Any, _: Any, of_s: Any = None) -> Gradients:
    (a, b), x = saved.inputs, saved.outputs[0]
    inverse, rest = batchla.pinv(a, saved.cutoff, check=False), b - a @ x
    through_x = inverse.mH @ of_x
    of_b = through_x + 2 * rest * of_residuals[..., None, :]
    of_a = _outer(rest, inverse @ through_x) - _outer(of_b, x)
    of_a = of_a + _outer(inverse.mH @ x, of_x - inverse @ (a @ of_x))
    return of_a if of_s is None else of_a + _of_values(a, of_s), of_b


_FORMULAS: dict[str, Callable[..., Gradients]] = {
    "solve": _solve,
    "solve_triangular": _solve_triangular,
    "cholesky_solve": _cholesky_solve,
    "inv": _inv,
    "det": _det,
    "slogdet": _slogdet,
    "cholesky": _cholesky,
    "qr": _qr,
    "eigh": _eigh,
    "eigvalsh": _eigh,
    "svd": _svd,
    "svdvals": _svd,
    "pinv": _pinv,
    "lstsq": _lstsq,
}


def formula_for(operation: Operation) -> Callable[..., Gradients] | None:
    packed = operation.name == "qr" and operation.routine == ROUTINES["factor"]
    return None if packed else _FORMULAS.get(operation.name)
