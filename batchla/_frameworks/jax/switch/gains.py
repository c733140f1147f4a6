"""The calls that batchla speeds up. `asv_bench/report/jax_switch.py` measures them."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from batchla._frameworks.switches import Limits

LARGEST_SOLVE = 32  # Above it, factoring again for a gradient costs more than one call saves.

ON_GPU: Limits = {
    **dict.fromkeys(["lu", "qr", "geqrf"], ((256, 1), (2048, 4))),
    **dict.fromkeys(["householder_product", "ormqr"], ((128, 1), (2048, 4))),
    **dict.fromkeys(["cholesky", "triangular_solve"], ((48, 1), (2048, 4))),
    "solve": ((LARGEST_SOLVE, 1),),
    "eigh": ((96, 1),),
    "eig": ((80, 1), (256, 16), (512, 64)),
    "tridiagonal_solve": ((64, 1), (4096, 4096)),
    "svd": ((2048, 1),),
    "dot_general": ((24, 4096),),
}
ON_HOST: Limits = {
    **dict.fromkeys(["lu", "cholesky", "qr", "geqrf", "householder_product"], ((32, 32),)),
    # Taken even at a loss: LAPACK writes to the factors for a moment, and JAX does not copy them,
    # so whatever XLA runs at the same time can read wrong numbers.
    "ormqr": ((sys.maxsize, 1),),
    "triangular_solve": ((8, 64), (32, 512)),
    "solve": ((4, 1), (LARGEST_SOLVE, 8)),
    "eigh": ((24, 32),),
    "eig": ((64, 16),),
    "tridiagonal_solve": ((4096, 32),),
    "svd": ((16, 32),),
    "dot_general": (),
}


class Match(NamedTuple):
    """A call of JAX's that batchla can take: by what function of its operands, and how large."""

    function: Callable[..., Any]
    size: int
    matrices: int

    def gains(self, name: str, on_gpu: bool) -> bool:
        limits = (ON_GPU if on_gpu else ON_HOST)[name]
        return any(self.size <= largest and self.matrices >= least for largest, least in limits)
