"""ATen's batched products."""

from typing import Any

import torch

from batchla._frameworks.torch.direct import for_switch
from batchla._frameworks.torch.switch.conventions import require
from batchla._ops.product import MATMUL


def bmm(a: Any, b: Any, out: Any = None) -> Any:
    """Compiled programs give an `out`, to which a copy would take as long as the product."""
    return for_switch(MATMUL, (a, b), by_columns=0, out=out)[0]


def baddbmm(c: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    """An operand whose factor is 0 must not be read, even for its NaNs."""
    has_complex = isinstance(alpha, complex) or isinstance(beta, complex)
    require(c.device == a.device and not (c.is_conj() or c.is_neg()))
    require(alpha != 0 and (a.is_complex() or not has_complex))
    x = bmm(a, b)
    c = c.expand(x.shape)
    if beta == 1:
        return torch.add(c, x, alpha=alpha, out=x)
    x = x if alpha == 1 else x.mul_(alpha)
    return x.add_(c, alpha=beta) if beta else x
