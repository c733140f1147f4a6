"""The plots of the manual, which are for a GPU."""

import matplotlib.pyplot as plt
from benchmarks.libraries import OPERATIONS

from .floor import floor
from .studies import FOLDER, SIZES, load
from .summaries import FULL_BATCHES, beside_peers
from .tables import NAMES, lead
from .timing import libraries_on

DTYPE = "float32"
HEADLINES = "svd", "eigh", "lstsq", "solve", "cholesky", "matmul"


def draw_times() -> None:
    """Time against n, for batchla, its peers and the floor."""
    results = load("steps") | load("gpu")
    figure, grid = plt.subplots(3, 4, figsize=(12, 8), layout="constrained")
    for operation, axes in zip(OPERATIONS, grid.flat, strict=False):
        cases = sorted(x for x in results if x[:2] == (operation, DTYPE) and x.n >= SIZES[0])
        for name in libraries_on("gpu"):
            line = {x.n: time for x in cases if isinstance(time := results[x].get(name), float)}
            style = {"linewidth": 2} if name == "batchla" else {"linewidth": 1, "marker": "."}
            axes.loglog(list(line), list(line.values()), label=name, **style)
        axes.loglog(SIZES, [floor(operation, DTYPE, n) for n in SIZES], "k:", label="floor")
        axes.set(title=NAMES.get(operation, operation), xlabel="n")
        axes.set_xticks(SIZES, map(str, SIZES))
        axes.minorticks_off()
    grid.flat[-1].axis("off")
    grid.flat[-1].legend(*grid.flat[0].get_legend_handles_labels(), loc="center")
    figure.supylabel(f"nanoseconds for each matrix, in {DTYPE}")
    figure.savefig(FOLDER / "gpu.png", dpi=90)


def draw_leads() -> None:
    """The lead over the best peer against n."""
    results = beside_peers(*FULL_BATCHES["gpu"])
    figure, axes = plt.subplots(figsize=(8, 2.8), layout="constrained")
    for operation in HEADLINES:
        line = {x.n: lead(times) for x, times in results.items() if x[:2] == (operation, DTYPE)}
        axes.loglog(list(line), list(line.values()), ".-", label=operation)
    axes.axhline(1, color="black", linewidth=1, label="best peer")
    axes.set(xlabel=f"n, for a large batch of {DTYPE} matrices", ylabel="times as fast")
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(FOLDER / "lead.png", dpi=90)
