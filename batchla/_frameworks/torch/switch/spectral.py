"""ATen's eigenproblems and SVD. As PyTorch's do, they wait to learn of any failure."""

from typing import Any

from batchla._core.table import UPPER
from batchla._frameworks.torch.direct import for_switch
from batchla._frameworks.torch.switch.conventions import require
from batchla._ops.eig import EIG, EIGVALS
from batchla._ops.eigh import EIGH, EIGVALSH
from batchla._ops.svd import SVDS, SVDVALS


def eigh(a: Any, triangle: str = "L", compute_v: bool = True) -> Any:
    require(triangle.upper() in ("L", "U"))
    flags = UPPER if triangle.upper() == "U" else 0
    found = for_switch(EIGH if compute_v else EIGVALSH, (a,), flags, checks=True)
    return tuple(found) if compute_v else (*found, a.new_empty(0))


def eig(a: Any) -> Any:
    return tuple(for_switch(EIG, (a,), by_columns=0 if a.is_cuda else -1, checks=True))


def eigvals(a: Any) -> Any:
    return for_switch(EIGVALS, (a,), checks=True)[0]


def svd(
    a: Any, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> Any:
    require(driver is None)
    if not compute_uv:
        return a.new_empty(0), *for_switch(SVDVALS, (a,), checks=True), a.new_empty(0)
    only_u, operation = 1, SVDS[full_matrices, True, False]
    return tuple(for_switch(operation, (a,), by_columns=only_u if a.is_cuda else -1, checks=True))
