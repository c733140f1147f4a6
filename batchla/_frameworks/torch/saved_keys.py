"""The strings by which the operator names an operation. Saved programs hold them for good.

An operation's own key names its routine and flags. Release 0.1.0 told the families apart by flags
instead, and its operations keep that spelling.
"""

import functools
from typing import Any

import torch

from batchla._core.table import HERMITIAN, NEEDS_FINITE
from batchla._derivatives.rules import Site, reverse
from batchla._frameworks.torch.autograd import algebra_for
from batchla._frontend.signature import Operation
from batchla._ops.cholesky import CHOLESKY
from batchla._ops.eigh import EIGH
from batchla._ops.product import MATMUL

_POSITIVE, _HOUSEHOLDER, _SINGULAR = 16, 256, 4096

# By routine: the saved name, and the flags that differ from the routine's.
_SPELLINGS = {
    "lu_factor": ("factor", 0),
    "lu_solve": ("solve", 0),
    "lu_invert": ("inv", 0),
    "unpack_lu": ("unpack", 0),
    "cholesky_factor": ("factor", _POSITIVE | HERMITIAN),
    "cholesky_solve": ("solve", _POSITIVE | HERMITIAN),
    "cholesky_invert": ("inv", _POSITIVE | HERMITIAN),
    "logdet": ("logdet", _POSITIVE | HERMITIAN),
    "triangular_solve": ("solve", 0),
    "qr_factor": ("factor", _HOUSEHOLDER),
    "qr_solve": ("solve", _HOUSEHOLDER),
    "form_q": ("q", _HOUSEHOLDER),
    "form_r": ("r", _HOUSEHOLDER),
    "apply_q": ("apply_q", _HOUSEHOLDER),
    "eigh": ("eigh", NEEDS_FINITE),
    "matrix_rank": ("rank", _SINGULAR | NEEDS_FINITE),
    **{
        name: (name, _SINGULAR | NEEDS_FINITE)
        for name in ("svd", "pinv", "lstsq", "cond", "frobenius_cond", "nuclear_cond", "sum_cond")
    },
}

# Keys that are no longer written, with the operations that serve them.
RETIRED = {"product product 4096 a:mn b:nk x:mk": MATMUL}


def _gradient(operation: Operation, *operands: Any) -> Any:
    """The operands are the last result and its gradient, and then any other with its own."""
    outputs, gradients, last = operands[-2::-2], operands[::-2], operands[0]
    site = Site(operation, 0, 0, last.dtype)
    # Below a dispatch mode, PyTorch would ignore a lazy conjugate.
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.Conjugate, False):
        (gradient,) = reverse(site, algebra_for(last), [last], outputs, gradients, [True])
        return gradient.resolve_conj()


# A traced backward pass may hold these keys, which are served by functions of their operands.
RETIRED_GRADIENTS = {
    f"{name}_gradient {name}_gradient 12288 a:nn gradient:nn {more}x:nn": functools.partial(
        _gradient, operation
    )
    for name, operation, more in [("cholesky", CHOLESKY, ""), ("eigh", EIGH, "w:n of_w:n ")]
}


def saved_key(operation: Operation) -> str:
    name, routine, flags, arguments = operation.key.split(" ", 3)
    routine, difference = _SPELLINGS.get(routine, (routine, 0))
    return f"{name} {routine} {int(flags) ^ difference} {arguments}"
