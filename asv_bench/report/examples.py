"""Times each script in docs/examples on a GPU, beside the same code on torch.linalg."""

import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from .markdown import factor, shown, table
from .timing import median_seconds

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
LARGEST_EIGH = 65_535  # PyTorch fails on a larger batch.
COUNTS = {"polynomial_roots": (1000,)}  # PyTorch takes these one at a time.


def _of_values(a: Any, function: Callable[[Any], Any]) -> Any:
    w, v = torch.linalg.eigh(a)
    return v * function(w)[..., None, :] @ v.mT


def _eigh(a: Any) -> Any:
    parts = [torch.linalg.eigh(part).eigenvectors for part in a.split(LARGEST_EIGH)]
    return SimpleNamespace(eigenvectors=torch.cat(parts))


def _dense_solve(dl: Any, d: Any, du: Any, b: Any) -> Any:
    """PyTorch has no banded solve."""
    return torch.linalg.solve(dl.diag_embed(-1) + d.diag_embed() + du.diag_embed(1), b)


TORCH = SimpleNamespace(
    eigh=_eigh,
    matmul=torch.matmul,
    sqrtmh=lambda a: _of_values(a, torch.sqrt),
    logmh=lambda a: _of_values(a, torch.log),
    expmh=lambda a: _of_values(a, torch.exp),
    powmh=lambda a, p: _of_values(a, lambda w: w**p),
    eigvals=torch.linalg.eigvals,
    solve_tridiagonal=_dense_solve,
    svd=torch.linalg.svd,
    det=torch.linalg.det,
    cholesky=lambda a, check: torch.linalg.cholesky_ex(a).L,
    solve_triangular=lambda a, b, lower, check: torch.linalg.solve_triangular(
        a, b, upper=not lower
    ),
    lstsq=lambda a, b, compute_s: torch.linalg.lstsq(a, b),
)


def _milliseconds(call: Callable[[], Any]) -> float:
    return 1000 * median_seconds(lambda: (call(), torch.cuda.synchronize()), least=0.5)


def _row(path: Path) -> list[str]:
    example = runpy.run_path(str(path))
    tensors = [torch.from_numpy(x).cuda() for x in example["data"](*COUNTS.get(path.stem, ()))]
    plainly = functools.partial(functools.partial, example["run"])
    calls = [example.get("as_graph", plainly)(*tensors, **x) for x in ({}, {"linalg": TORCH})]
    torch.testing.assert_close(calls[0](), calls[1](), atol=1e-5, rtol=0)
    ours, theirs = map(_milliseconds, calls)
    return [f"`{path.name}`", shown(ours), shown(theirs), factor(theirs / ours)]


def measured_table() -> str:
    columns = "example", "batchla", "`torch.linalg`", "lead"
    return table(columns, map(_row, sorted(EXAMPLES.glob("*.py"))))
