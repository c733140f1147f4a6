"""Time batchla beside its peers, and print a Markdown table in nanoseconds for each matrix."""

import argparse
import itertools
import statistics
import time
import timeit
from collections.abc import Callable

from benchmarks.cases import batch_for, full_batch, prepare
from benchmarks.libraries import LIBRARIES, OPERATIONS

import batchla

FEWEST_RUNS, LEAST_SECONDS = 5, 0.02


def median_seconds(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    deadline = time.perf_counter() + LEAST_SECONDS
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        times.append(timeit.timeit(call, number=1))
    return statistics.median(times)


def row(libraries: list[str], device: str, operation: str, dtype: str, n: int, batch: int) -> str:
    times, cells = {}, []
    for library in libraries:
        count = batch_for(library, device, operation, n, batch)
        try:
            call = prepare(library, device, operation, dtype, n, count)
        except NotImplementedError:
            cells.append("")
        except (RuntimeError, ValueError):
            cells.append("fails")
        except ArithmeticError:
            cells.append("wrong")
        else:
            times[library] = median_seconds(call) * 1e9 / count
            cells.append(f"{float(f'{times[library]:.3g}'):,g}")
    ours = times.pop("batchla", None)
    lead = f"{min(times.values()) / ours:.1f}" if ours and times else ""
    return " | ".join(["", operation, dtype, str(n), f"{batch:,}", *cells, lead, ""]).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["gpu", "cpu"], help="default: a GPU if there is one")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES)
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[3, 8, 16, 32, 64, 128])
    parser.add_argument("--batches", nargs="+", type=int, help="default: well past the caches")
    options = parser.parse_args()
    device = options.device or ("gpu" if batchla.backends()["native"].available else "cpu")
    elsewhere = "numpy" if device == "gpu" else "cupy"
    libraries = options.libraries or [name for name in LIBRARIES if name != elsewhere]

    columns = ["operation", "dtype", "n", "batch", *libraries, "lead over the best peer"]
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    for dtype, n in itertools.product(options.dtypes, options.sizes):
        batches = options.batches or [full_batch(device, n)]
        for batch, operation in itertools.product(batches, options.operations):
            print(row(libraries, device, operation, dtype, n, batch), flush=True)


if __name__ == "__main__":
    main()
