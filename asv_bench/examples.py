"""Time each script in docs/examples on a GPU, beside the same code on torch.linalg."""

import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from compare import median_seconds, table_head, table_row

import batchla

EXAMPLES = Path(__file__).parents[1] / "docs/examples"
LARGEST_EIGH = 65_535  # PyTorch fails on a larger batch.


def _eigh(a: Any) -> Any:
    parts = [torch.linalg.eigh(part).eigenvectors for part in a.split(LARGEST_EIGH)]
    return SimpleNamespace(eigenvectors=torch.cat(parts))


TORCH = SimpleNamespace(
    eigh=_eigh,
    svd=torch.linalg.svd,
    det=torch.linalg.det,
    cholesky=lambda a, check: torch.linalg.cholesky_ex(a).L,
    solve_triangular=lambda a, b, lower, check: torch.linalg.solve_triangular(
        a, b, upper=not lower
    ),
    lstsq=lambda a, b, compute_s: torch.linalg.lstsq(a, b),
)


def milliseconds(call: Callable[[], Any]) -> float:
    return 1000 * median_seconds(lambda: (call(), torch.cuda.synchronize()))


def main() -> None:
    print(table_head("example", "batchla", "`torch.linalg`", "lead"))
    for path in sorted(EXAMPLES.glob("*.py")):
        example = runpy.run_path(str(path))
        tensors = [torch.from_numpy(x).cuda() for x in example["data"]()]
        plainly = functools.partial(functools.partial, example["run"])
        calls = [example.get("as_graph", plainly)(*tensors, linalg=x) for x in (batchla, TORCH)]
        torch.testing.assert_close(calls[0](), calls[1](), atol=1e-5, rtol=0)
        ours, theirs = map(milliseconds, calls)
        print(table_row(f"`{path.name}`", f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.1f}"))


if __name__ == "__main__":
    main()
