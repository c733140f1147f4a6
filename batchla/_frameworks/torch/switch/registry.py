"""Registers the kernels with PyTorch's dispatcher, and counts their calls."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from batchla._frameworks.switches import Routed
from batchla._frameworks.torch.switch import (
    exponential,
    gains,
    lu,
    product,
    qr,
    spectral,
    triangular,
)
from batchla._frameworks.torch.switch.conventions import require
from batchla._frameworks.torch.switch.replacement import Counts, Replacement

Kernel = Callable[..., Any]

# By operation: its kernel, the roles of its arguments for `Replacement`, and its ATen operators.
KERNELS: dict[str, tuple[Kernel, str, str]] = {
    "lu_factor": (lu.lu_factor, "m", "linalg_lu_factor_ex"),
    "lu_solve": (lu.lu_solve, "m-m", "linalg_lu_solve"),
    "solve": (lu.solve, "mv", "_linalg_solve_ex"),
    "inv": (lu.inv, "m", "linalg_inv_ex"),
    "det": (lu.det, "m", "_linalg_det"),
    "slogdet": (lu.slogdet, "m", "_linalg_slogdet"),
    "cholesky": (triangular.cholesky, "m", "linalg_cholesky_ex"),
    "cholesky_solve": (triangular.cholesky_solve, "mm", "_cholesky_solve_helper"),
    "cholesky_inverse": (triangular.cholesky_inverse, "m", "cholesky_inverse"),
    "solve_triangular": (triangular.solve_triangular, "mm", "linalg_solve_triangular"),
    "triangular_solve": (triangular.triangular_solve, "mm", "triangular_solve"),
    "qr": (qr.qr, "m", "linalg_qr"),
    "geqrf": (qr.geqrf, "m", "geqrf"),
    "ormqr": (qr.ormqr, "m-m", "ormqr"),
    "householder_product": (qr.householder_product, "m", "linalg_householder_product"),
    "lstsq": (qr.lstsq, "mv", "linalg_lstsq"),
    "eigh": (spectral.eigh, "m", "_linalg_eigh"),
    "eig": (spectral.eig, "m", "linalg_eig"),
    "eigvals": (spectral.eigvals, "m", "_linalg_eigvals linalg_eigvals"),
    "svd": (spectral.svd, "m", "_linalg_svd"),
    "matrix_exp": (exponential.matrix_exp, "m", "linalg_matrix_exp"),
    "bmm": (product.bmm, "pp", "bmm"),
    "baddbmm": (product.baddbmm, "-pp", "baddbmm baddbmm_"),
}


_counts: dict[str, Counts] = {}


def counts() -> dict[str, Routed]:
    found = {name: Routed(each.taken, each.passed_on) for name, each in _counts.items()}
    return {name: each for name, each in found.items() if any(each)}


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


def _in_form_of(schema: Any, kernel: Kernel) -> Kernel:
    """Adapt a kernel to an operator that writes to its arguments."""
    names = [x.name for x in schema.arguments if x.is_out]

    def with_outs(*args: Any, **options: Any) -> Any:
        outs = [options.pop(name) for name in names] or [args[0]]
        if kernel is product.bmm and outs[0].numel():
            options["out"] = outs[0]
        return _delivered(kernel(*args, **options), outs)

    return with_outs if schema.is_mutable else kernel


def _overloads(operators: str, key: str) -> Iterator[Any]:
    """Yield those that have a kernel of their own for a device, and give the operands' dtype."""
    for packet in (getattr(torch.ops.aten, name) for name in operators.split()):
        for name in packet.overloads():
            overload = getattr(packet, name)
            has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key)
            if has_kernel and "dtype" not in name:
                yield overload


def replace_kernels() -> Any:
    """Return the library that holds the replacements. Destroying it brings PyTorch's own back."""
    lu.learn_conventions()
    library = torch.library.Library("aten", "IMPL")
    _counts.update({name: Counts() for name in KERNELS})
    tables = {"CPU": gains.ON_HOST} | ({"CUDA": gains.ON_GPU} if torch.version.cuda else {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for (name, (kernel, roles, operators)), key in itertools.product(KERNELS.items(), tables):
            on_one_thread = gains.ON_ONE_THREAD.get(name, ()) if key == "CPU" else ()
            choice = roles, tables[key][name], on_one_thread, key == "CUDA"
            for overload in _overloads(operators, key):
                own = _in_form_of(overload._schema, kernel)
                original = torch.library.get_kernel(overload, key).call_boxed
                replacement = Replacement(own, original, _counts[name], *choice)
                library.impl(overload, replacement, key, with_keyset=True, allow_override=True)
    return library
