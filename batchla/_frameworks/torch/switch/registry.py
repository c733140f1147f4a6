"""Registers the kernels with PyTorch's dispatcher, and counts their calls."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from batchla._frameworks.torch.direct import Declined
from batchla._frameworks.torch.switch import lu, product, qr, spectral, triangular
from batchla._frameworks.torch.switch.conventions import require

Kernel = Callable[..., Any]

# By operation: its kernel, and the operators that this replaces. An overload's name follows a dot.
KERNELS: dict[str, tuple[Kernel, str]] = {
    "lu_factor": (lu.lu_factor, "linalg_lu_factor_ex linalg_lu_factor_ex.out"),
    "lu_solve": (lu.lu_solve, "linalg_lu_solve linalg_lu_solve.out"),
    "solve": (lu.solve, "_linalg_solve_ex _linalg_solve_ex.result"),
    "inv": (lu.inv, "linalg_inv_ex linalg_inv_ex.inverse"),
    "det": (lu.det, "_linalg_det _linalg_det.result"),
    "slogdet": (lu.slogdet, "_linalg_slogdet _linalg_slogdet.sign"),
    "cholesky": (triangular.cholesky, "linalg_cholesky_ex linalg_cholesky_ex.L"),
    "cholesky_solve": (triangular.cholesky_solve, "_cholesky_solve_helper"),
    "cholesky_inverse": (triangular.cholesky_inverse, "cholesky_inverse cholesky_inverse.out"),
    "solve_triangular": (
        triangular.solve_triangular,
        "linalg_solve_triangular linalg_solve_triangular.out",
    ),
    "triangular_solve": (triangular.triangular_solve, "triangular_solve triangular_solve.X"),
    "qr": (qr.qr, "linalg_qr linalg_qr.out"),
    "geqrf": (qr.geqrf, "geqrf geqrf.a"),
    "ormqr": (qr.ormqr, "ormqr ormqr.out"),
    "householder_product": (
        qr.householder_product,
        "linalg_householder_product linalg_householder_product.out",
    ),
    "lstsq": (qr.lstsq, "linalg_lstsq.out"),
    "eigh": (spectral.eigh, "_linalg_eigh _linalg_eigh.eigenvalues"),
    "svd": (spectral.svd, "_linalg_svd _linalg_svd.U"),
    "bmm": (product.bmm, "bmm bmm.out"),
    "baddbmm": (product.baddbmm, "baddbmm baddbmm.out baddbmm_"),
}


class Routed(NamedTuple):
    taken: int
    passed_on: int


_counts = {name: [0, 0] for name in KERNELS}


def counts() -> dict[str, Routed]:
    return {name: Routed(*each) for name, each in _counts.items() if any(each)}


def _is_blank(out: Any) -> bool:
    """Whether a tensor can take over a result's memory, which spares a copy."""
    return not (out.untyped_storage().nbytes() or out.is_conj() or out.is_neg())


def _delivered(results: Any, outs: list[Any]) -> Any:
    """PyTorch's kernel is left to resize an out that is in use, and to convert to another dtype."""
    pairs = [*zip(outs, results if outs[1:] else [results], strict=True)]
    for out, x in pairs:
        require((out.dtype, out.device) == (x.dtype, x.device))
        require(out.shape == x.shape or _is_blank(out))
    for out, x in pairs:
        if out is not x:
            out.copy_(x) if out.shape == x.shape else out.set_(x)
    return tuple(outs) if outs[1:] else outs[0]


def _in_form_of(operator: str, kernel: Kernel) -> Kernel:
    """Adapt a kernel to an operator that writes to its arguments."""
    schema = torch._C._get_schema(*f"aten::{operator}".partition(".")[::2])
    names = [x.name for x in schema.arguments if x.is_out]

    def with_outs(*args: Any, **options: Any) -> Any:
        outs = [options.pop(name) for name in names] or [args[0]]
        require(names or args[0].numel())
        if kernel is product.bmm and outs[0].numel():
            options["out"] = outs[0]
        return _delivered(kernel(*args, **options), outs)

    return with_outs if schema.is_mutable else kernel


def _replacement(kernel: Kernel, original: Kernel, count: list[int]) -> Kernel:
    def replacement(keys: Any, *args: Any, **options: Any) -> Any:
        try:
            results = kernel(*args, **options)
        except Declined:
            count[1] += 1
        else:
            count[0] += 1
            return results
        return original(keys, *args, **options)

    return replacement


def replace_kernels() -> Any:
    """Return the library that holds the replacements. Destroying it brings PyTorch's own back."""
    lu.learn_conventions()
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, (kernel, operators) in KERNELS.items():
            _counts[name][:] = 0, 0
            for operator in operators.split():
                for key in ["CPU", "CUDA"] if torch.version.cuda else ["CPU"]:
                    original = torch.library.get_kernel(f"aten::{operator}", key).call_boxed
                    own = _replacement(_in_form_of(operator, kernel), original, _counts[name])
                    library.impl(operator, own, key, with_keyset=True, allow_override=True)
    return library
