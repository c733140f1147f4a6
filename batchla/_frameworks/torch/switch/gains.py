"""The calls that batchla speeds up. `asv_bench/report/switch.py` measures them."""

import functools
import math
from typing import Any

import torch

from batchla._dispatch.registry import why_unavailable
from batchla._frameworks.torch.direct import Declined

# By operation: pairs of a size, and the least count of matrices that gains up to that size.
Limits = dict[str, tuple[tuple[int, int], ...]]

_ALL = "lu_factor lu_solve solve inv det slogdet cholesky cholesky_solve cholesky_inverse solve_triangular triangular_solve qr geqrf ormqr householder_product lstsq eigh svd bmm baddbmm".split()
ON_GPU: Limits = dict.fromkeys(_ALL, ((64, 1),)) | dict.fromkeys(["bmm", "baddbmm"], ((28, 1024),))
ON_HOST: Limits = dict(ON_GPU)

_DTYPES = {torch.float32, torch.float64, torch.complex64, torch.complex128}


@functools.cache
def _has_gpu_kernels() -> bool:
    return why_unavailable("native") is None


def require_gain(name: str, size: float, count: int, a: Any) -> None:
    """`size` stands for the work on one of `count` matrices, as the order of a square does."""
    for largest, least in (ON_GPU if a.is_cuda else ON_HOST)[name]:
        if size <= largest:
            if count >= least and a.dtype in _DTYPES and (a.is_cpu or _has_gpu_kernels()):
                return
            break
    raise Declined


def require_gain_for(name: str, *operands: Any) -> None:
    """They must be stacks of matrices of one dtype, with at least one element each."""
    size = count = 0
    for x in operands:
        shape = x.shape
        if len(shape) < 2 or 0 in shape or x.dtype is not operands[0].dtype:
            raise Declined
        size, count = max(size, shape[-2], shape[-1]), max(count, math.prod(shape[:-2]))
    require_gain(name, size, count, operands[0])
