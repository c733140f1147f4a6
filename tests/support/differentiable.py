"""Every differentiable call, as a function of PyTorch's or JAX's arrays."""

import dataclasses
import functools

import numpy as np

import batchla

from .matrices import dominant, gaussian, hermitian


def conj(x):
    """PyTorch's lazy conjugate fails its own check of batched tangents."""
    return x.conj_physical() if hasattr(x, "conj_physical") else x.conj()


def projector(columns):
    return columns @ conj(columns).mT


def squares(x):
    return (x * conj(x)).real


def eigh_terms(a, **options):
    """What does not depend on the vectors' phases."""
    w, v = batchla.eigh(a, **options)
    return w, v[..., None, :] * conj(v)[..., None, :, :]


def svd_terms(a, **options):
    u, s, vh = batchla.svd(a, **options)
    r = s.shape[-1]
    rest = projector(u[..., r:]), projector(vh[..., r:, :].mT)
    return s, u[..., :r, None] * vh[..., None, :r, :], squares(u[..., :r]), *rest


def eig_terms(a):
    """What does not depend on the order of the values, or on the signs of the vectors."""
    w, v = batchla.eig(a)
    return (v * v * w[..., None, :]).sum(-1), (squares(v) * squares(w)[..., None, :]).sum(-1)


def complete_qr(a):
    q, r = batchla.qr(a, mode="complete")
    n = a.shape[-1]
    return q[..., :n], r, projector(q[..., n:])


def lstsq(a, b, **options):
    x, residuals, _, s = batchla.lstsq(a, b, **options)
    return (x, residuals) if s is None else (x, residuals, s)


def of_low_rank(function):
    return lambda left, right, *rest: function(left @ right, *rest)


def with_options(function, **options):
    return functools.partial(function, **options)


def through(factor, method, *options, **keywords):
    """A method of the stored factors of the first operand."""
    return lambda a, *rest: getattr(factor(a, **keywords), method)(*rest, *options)


def without_integers(result):
    arrays = vars(result).values() if dataclasses.is_dataclass(result) else result
    return tuple(x for x in arrays if x is not None and "int" not in str(x.dtype))


def integers(like, values):
    return like.new_tensor(values).real.int() if hasattr(like, "new_tensor") else np.int32(values)


def assembled(kind, method, *options):
    """A method of factors that no factorization gave, and that may be any numbers."""

    def call(x, *rest):
        info = integers(x, 0)
        if kind is batchla.QRResult:
            return getattr(kind(x, rest[0], None, info), method)(*rest[1:], *options)
        second = integers(x, [2, 1, 2]) if kind is batchla.LUResult else True
        return getattr(kind(x, second, info), method)(*rest, *options)

    return call


LU, CHOLESKY, QR = batchla.lu_factor, batchla.cholesky_factor, batchla.qr_factor
# Shapes of the operands. A leading letter asks for a dominant or a positive definite matrix.
A, P, B, TALL, WIDE = ("d", 2, 1, 3, 3), ("p", 2, 1, 3, 3), (2, 3, 2), (2, 4, 3), (2, 2, 3)
CASES = {
    "solve": (batchla.solve, A, B),
    "solve a vector": (batchla.solve, A, (3,)),
    "solve pos": (with_options(batchla.solve, assume_a="pos"), P, B),
    "solve pos upper": (with_options(batchla.solve, assume_a="pos", lower=False), P, (3,)),
    "solve sym": (with_options(batchla.solve, assume_a="sym"), A, B),
    "solve her upper": (with_options(batchla.solve, assume_a="her", lower=False), A, B),
    "solve with rcond": (with_options(batchla.solve, rcond=1e-9), A, B),
    "solve pos with rcond": (with_options(batchla.solve, assume_a="pos", rcond=1e-9), P, B),
    "tridiagonal": (
        lambda d, dl, du, b: batchla.solve_tridiagonal(dl[..., 1:], d + 8, du[..., 1:], b),
        (2, 1, 3),
        (3,),
        (2, 3),
        B,
    ),
    "banded": (lambda ab, b: batchla.solve_banded((2, 1), ab, b), (2, 1, 4, 3), B),
    "eig": (eig_terms, (2, 3, 3)),
    "eigvals": (lambda a: (batchla.eigvals(a) ** 3).sum(-1).real, (2, 3, 3)),
    "inv with rcond": (with_options(batchla.inv, rcond=1e-9), A),
    "inv": (batchla.inv, A),
    "det": (batchla.det, A),
    "slogdet": (batchla.slogdet, A),
    "cholesky": (batchla.cholesky, P),
    "cholesky upper": (with_options(batchla.cholesky, upper=True), P),
    "cholesky_solve": (batchla.cholesky_solve, A, B),
    "cholesky_solve upper": (with_options(batchla.cholesky_solve, upper=True), A, B),
    **{
        f"triangular {trans} {lower}": (
            with_options(batchla.solve_triangular, lower=lower, trans=trans, unit_diagonal=unit),
            A,
            B,
        )
        for trans, unit in zip("NTC", (False, True, False), strict=True)
        for lower in (False, True)
    },
    "qr": (batchla.qr, TALL),
    "qr wide": (batchla.qr, WIDE),
    "qr r": (with_options(batchla.qr, mode="r"), TALL),
    "qr complete": (complete_qr, TALL),
    "eigh": (eigh_terms, (2, 3, 3)),
    "eigh upper": (with_options(eigh_terms, UPLO="U"), (3, 3)),
    "eigvalsh": (with_options(batchla.eigvalsh, UPLO="U"), (2, 3, 3)),
    "eigh with b": (lambda a, b: eigh_terms(a, b=b), (2, 3, 3), P),
    "eigvalsh with b": (lambda a, b: batchla.eigvalsh(a, "U", b=b), (3, 3), P),
    "sqrtmh": (batchla.sqrtmh, P),
    "logmh": (with_options(batchla.logmh, UPLO="U"), P),
    "expmh": (batchla.expmh, (2, 3, 3)),
    "powmh": (with_options(batchla.powmh, p=-0.3, floor=0.1), (2, 3, 3)),
    "expm": (batchla.expm, (2, 3, 3)),
    "polar": (batchla.polar, (2, 3, 3)),
    "polar tall": (batchla.polar, TALL),
    "polar wide": (batchla.polar, WIDE),
    "polar left": (with_options(batchla.polar, side="left"), TALL),
    "nearest_rotation": (lambda a: batchla.nearest_rotation(a.real), (4, 3, 3)),
    "svd": (svd_terms, (2, 3, 3)),
    "svd tall": (svd_terms, (4, 2)),
    "svd wide": (svd_terms, (2, 3)),
    "svd reduced": (with_options(svd_terms, full_matrices=False), (4, 2)),
    "svd hermitian": (with_options(svd_terms, hermitian=True), (3, 3)),
    "svdvals": (batchla.svdvals, WIDE),
    "pinv": (batchla.pinv, TALL),
    "pinv hermitian": (with_options(batchla.pinv, hermitian=True), A),
    "pinv of low rank": (of_low_rank(with_options(batchla.pinv, rcond=1e-9)), (4, 2), (2, 3)),
    "lstsq": (lstsq, (2, 1, 4, 3), (2, 4, 2)),
    "lstsq wide": (with_options(lstsq, compute_s=False), WIDE, (2,)),
    "lstsq of low rank": (
        of_low_rank(with_options(lstsq, rcond=1e-9, compute_s=False)),
        (4, 2),
        (2, 3),
        (4, 1),
    ),
    "lstsq of one matrix": (lstsq, (4, 3), (2, 4, 2)),
    "pinv wide": (batchla.pinv, WIDE),
    "pinv with atol": (with_options(batchla.pinv, atol=1e-9), TALL),
    "matmul": (batchla.matmul, (2, 1, 2, 3), B),
    "matmul of a row": (batchla.matmul, (3,), B),
    "matmul of a column": (batchla.matmul, WIDE, (3,)),
    "matmul of vectors": (batchla.matmul, (3,), (3,)),
    **{
        f"cond {p}": (with_options(batchla.cond, p=p), (2, 3, 3))
        for p in (2, -2, 1, -1, np.inf, -np.inf, "fro", "nuc")
    },
    "cond wide": (batchla.cond, WIDE),
    **{
        f"{name} {shape}": (lambda a, f=factor: without_integers(f(a)), shape)
        for name, factor in {
            "lu_factor": LU,
            "unpack": through(LU, "unpack"),
            "qr_factor": QR,
            "pivoted qr_factor": with_options(QR, pivot=True),
            "qr raw": with_options(batchla.qr, mode="raw"),
        }.items()
        for shape in ((2, 3, 3), (5, 3), (2, 4))
    },
    "lu_factor without pivots": (lambda a: LU(a, pivot=False).lu, A),
    "lu_solve": (lambda a, b: batchla.lu_solve(tuple(LU(a)), b, trans="T"), (3, 3), B),
    **{f"LU solve {x}": (assembled(batchla.LUResult, "solve", x), A, B) for x in "NTC"},
    **{f"LU {x}": (assembled(batchla.LUResult, x), A) for x in ("inv", "det", "slogdet")},
    "cholesky_factor": (through(CHOLESKY, "solve", upper=True), P, B),
    "Cholesky solve": (assembled(batchla.CholeskyResult, "solve"), A, B),
    **{f"Cholesky {x}": (through(CHOLESKY, x), P) for x in ("inv", "logdet")},
    **{
        f"assembled Cholesky {x}": (assembled(batchla.CholeskyResult, x), A)
        for x in ("inv", "logdet")
    },
    **{
        f"QR q {x}": (assembled(batchla.QRResult, "q", x), TALL, (2, 3))
        for x in ("reduced", "complete")
    },
    "QR q wide": (assembled(batchla.QRResult, "q"), WIDE, (2,)),
    "QR r": (through(QR, "r"), TALL),
    **{
        f"QR apply_q {x}": (assembled(batchla.QRResult, "apply_q", x), (4, 3), (3,), (2, 4, 2))
        for x in (False, True)
    },
    **{
        f"QR solve {x}": (through(QR, "solve", pivot=x), (2, 1, 4, 3), (2, 4, 2))
        for x in (False, True)
    },
}


def arrays_for(name, dtype, scale=None):
    """With a `scale`, they are single matrices and vectors that are so many times as long."""

    def make(seed, shape):
        if scale:
            kind = shape[:1] if isinstance(shape[0], str) else ()
            shape = *kind, *(scale * extent for extent in shape[-2:])
        if not isinstance(shape[0], str):
            return gaussian(shape, dtype, seed)
        return (
            hermitian(dominant(shape[1:], dtype)) if shape[0] == "p" else dominant(shape[1:], dtype)
        )

    return [make(*each) for each in enumerate(CASES[name][1:])]
