"""ATen's batched products."""

from typing import Any

import torch

from batchla._frameworks.torch.direct import Declined, for_switch
from batchla._frameworks.torch.switch.conventions import require
from batchla._frameworks.torch.switch.gains import require_gain
from batchla._ops.product import MATMUL

# Of a slender product, whose size is that of a square one with as many terms.
LONGEST_EXTENT = 128


def _product(name: str, a: Any, b: Any, out: Any = None) -> Any:
    left, right = a.shape, b.shape
    if len(left) != 3 or len(right) != 3 or left[0] != right[0] or a.dtype is not b.dtype:
        raise Declined
    (count, m, n), k = left, right[2]
    if max(m, n, k) > LONGEST_EXTENT or not m * n * k:
        raise Declined
    require_gain(name, round((m * n * k) ** (1 / 3)), count, a)
    return for_switch(MATMUL, (a, b), by_columns=0, out=out)[0]


def bmm(a: Any, b: Any, out: Any = None) -> Any:
    """Compiled programs give an `out`, to which a copy would take as long as the product."""
    return _product("bmm", a, b, out)


def baddbmm(c: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    """An operand whose factor is 0 must not be read, even for its NaNs."""
    has_complex = isinstance(alpha, complex) or isinstance(beta, complex)
    require((c.dtype, c.device) == (a.dtype, a.device) and not (c.is_conj() or c.is_neg()))
    require(alpha != 0 and (a.is_complex() or not has_complex))
    x = _product("baddbmm", a, b)
    c = c.expand(x.shape)
    if beta == 1:
        return torch.add(c, x, alpha=alpha, out=x)
    x = x if alpha == 1 else x.mul_(alpha)
    return x.add_(c, alpha=beta) if beta else x
