"""Measure batchla beside its peers, and rewrite the tables and the plot of the performance page."""

import argparse
import csv
import itertools
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from benchmarks.cases import DEVICES, full_batch
from benchmarks.libraries import OPERATIONS
from compare import (
    Case,
    Times,
    best_device,
    best_peer,
    libraries_on,
    measure,
    shown,
    table_head,
    table_row,
)

DOCS = Path(__file__).parents[1] / "docs"
SIZES = {"gpu": (3, 8, 16, 32, 64, 128, 256, 512), "cpu": (3, 8, 16, 32, 128)}
DTYPES = ("float32", "float64")
NAMES = {"lu": "lu_factor", "cho_solve": "cholesky_solve", "trisolve": "solve_triangular"}

TIMES = "\N{MULTIPLICATION SIGN}"

# An H100's bytes and operations in a nanosecond.
BANDWIDTH, ARITHMETIC = 3_000, 60_000
# Elements that must move, in n² and in n, and the usual count of operations, in n³.
WORK = {
    "lu": (2, 1, 2 / 3),
    "solve": (1, 2, 2 / 3),
    "inv": (2, 0, 2),
    "slogdet": (1, 0, 2 / 3),
    "cholesky": (1.5, 0.5, 1 / 3),
    "cho_solve": (0.5, 2.5, 0),
    "trisolve": (0.5, 2.5, 0),
    "qr": (3, 0, 8 / 3),
    "svd": (3, 1, 21),
    "eigh": (1.5, 1.5, 9),
    "lstsq": (2, 3, 10 / 3),
}

Results = dict[tuple[str, str, int], Times]  # By operation, dtype and n.


def floor(operation: str, dtype: str, n: int) -> float:
    squares, vectors, cubes = WORK[operation]
    nbytes = (squares * n * n + vectors * n) * np.dtype(dtype).itemsize
    return max(nbytes / BANDWIDTH, cubes * n**3 / ARITHMETIC)


def save(device: str, path: Path) -> None:
    libraries = libraries_on(device)
    cases = [
        Case(operation, dtype, n, full_batch(device, n))
        for dtype, n, operation in itertools.product(DTYPES, SIZES[device], OPERATIONS)
    ]
    rows = []
    for case, times in zip(cases, measure(libraries, device, cases), strict=True):
        rows.append([*case, *(times[name] for name in libraries)])
        print(*rows[-1], flush=True)
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([[*Case._fields, *libraries], *rows])


def load(path: Path) -> Results:
    with path.open() as file:
        return {
            (row["operation"], row["dtype"], int(row["n"])): {
                name: float(text) if text[:1].isdigit() else text
                for name, text in row.items()
                if name not in Case._fields
            }
            for row in csv.DictReader(file)
        }


def cell(times: Times) -> str:
    ours, peer = times["batchla"], best_peer(times)
    if peer is None or isinstance(ours, str):
        return shown(ours)
    lead, initial = peer[0] / ours, peer[1][0].upper()
    return f"{shown(ours)} / {shown(peer[0])} {initial} ({lead:,.{int(lead < 100)}f}{TIMES})"


def tables(results: Results, operations: list[str]) -> str:
    lines = []
    for dtype in DTYPES:
        lines.append(table_head(f"n, {dtype}", *(f"`{NAMES.get(x, x)}`" for x in operations)))
        for n in sorted({n for *_, n in results}):
            lines.append(table_row(n, *(cell(results[x, dtype, n]) for x in operations)))
        lines.append("")
    return "\n".join(lines)


def rewrite_tables(device: str, results: Results) -> None:
    """They stand between `<!-- device: operations -->` and `<!-- end -->`."""
    page = DOCS / "performance.md"
    marked = re.compile(rf"(<!-- {device}: ([\w ]+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(
        marked.sub(lambda m: f"{m[1]}\n{tables(results, m[2].split())}\n", page.read_text())
    )


def draw(results: Results, dtype: str = "float32") -> None:
    figure, grid = plt.subplots(3, 4, figsize=(12, 8), layout="constrained")
    sizes = SIZES["gpu"]
    for operation, axes in zip(OPERATIONS, grid.flat, strict=False):
        for name in libraries_on("gpu"):
            times = [results[operation, dtype, n][name] for n in sizes]
            line = [np.nan if isinstance(x, str) else x for x in times]
            axes.loglog(sizes, line, ".-", label=name, linewidth=2.5 if name == "batchla" else 1)
        axes.loglog(sizes, [floor(operation, dtype, n) for n in sizes], "k:", label="floor")
        axes.set(title=NAMES.get(operation, operation), xlabel="n")
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
    grid.flat[-1].axis("off")
    grid.flat[-1].legend(*grid.flat[0].get_legend_handles_labels(), loc="center")
    figure.supylabel(f"nanoseconds for each matrix, in {dtype}")
    figure.savefig(DOCS / "measurements/gpu.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DEVICES, help="default: a GPU if there is one")
    parser.add_argument("--saved", action="store_true", help="use the last measurements")
    options = parser.parse_args()
    device = options.device or best_device()
    path = DOCS / f"measurements/{device}.csv"
    if not options.saved:
        save(device, path)
    rewrite_tables(device, results := load(path))
    if device == "gpu":
        draw(results)


if __name__ == "__main__":
    main()
