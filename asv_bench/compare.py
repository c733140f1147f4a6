"""Time batchla beside its peers, and print a Markdown table in nanoseconds for each matrix."""

import argparse
import itertools
import multiprocessing
import statistics
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from benchmarks.cases import DEVICES, batch_for, full_batch, prepare
from benchmarks.libraries import BATCHLA, LIBRARIES, OPERATIONS

import batchla

FEWEST_RUNS, LEAST_SECONDS = 5, 0.02
# Nanoseconds for each matrix by library, or what went wrong.
Times = dict[str, float | str]


class Case(NamedTuple):
    operation: str
    dtype: str
    n: int
    batch: int


def median_seconds(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    deadline = time.perf_counter() + LEAST_SECONDS
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        times.append(timeit.timeit(call, number=1))
    return statistics.median(times)


def least_seconds(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The calls take turns, so that other work on a host slows them all alike."""
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(FEWEST_RUNS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def time_case(libraries: Sequence[str], device: str, case: Case) -> Times:
    times: Times = {}
    calls, counts = {}, {}
    for library in libraries:
        counts[library] = batch_for(library, device, case.operation, case.n, case.batch)
        try:
            calls[library] = prepare(library, device, *case._replace(batch=counts[library]))
        except NotImplementedError:
            times[library] = ""
        except (RuntimeError, ValueError):
            times[library] = "fails"
        except ArithmeticError:
            times[library] = "wrong"
    ready = list(calls.values())
    seconds = map(median_seconds, ready) if device == "gpu" else least_seconds(ready)
    for library, each in zip(calls, seconds, strict=True):
        times[library] = float(f"{each * 1e9 / counts[library]:.3g}")
    return times


def compile_kernels(case: Case) -> None:
    prepare("batchla", "gpu", *case)


def measure(libraries: Sequence[str], device: str, cases: Sequence[Case]) -> Iterator[Times]:
    if device == "gpu":
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            for case in cases:
                pool.submit(compile_kernels, case)  # Any error shows again when it is timed.
    return (time_case(libraries, device, case) for case in cases)


def best_peer(times: Times) -> tuple[float, str] | None:
    peers = [(x, name) for name, x in times.items() if name != "batchla" and isinstance(x, float)]
    return min(peers, default=None)


def shown(x: float | str) -> str:
    return x if isinstance(x, str) else f"{x:,.10g}"


def table_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table_head(*columns: str) -> str:
    return f"{table_row(*columns)}\n{table_row(*['---:'] * len(columns))}"


def best_device() -> str:
    return "gpu" if batchla.backends()["native"].available else "cpu"


def libraries_on(device: str) -> list[str]:
    return [name for name in LIBRARIES if name != ("numpy" if device == "gpu" else "cupy")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DEVICES, help="default: a GPU if there is one")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES)
    parser.add_argument("--operations", nargs="+", choices=BATCHLA, default=OPERATIONS)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[3, 8, 16, 32, 64, 128])
    parser.add_argument("--batches", nargs="+", type=int, help="default: well past the caches")
    options = parser.parse_args()
    device = options.device or best_device()
    libraries = options.libraries or libraries_on(device)
    cases = [
        Case(operation, dtype, n, batch)
        for dtype, n in itertools.product(options.dtypes, options.sizes)
        for batch in options.batches or [full_batch(device, n)]
        for operation in options.operations
    ]

    print(table_head(*Case._fields, *libraries, "lead over the best peer"))
    for case, times in zip(cases, measure(libraries, device, cases), strict=True):
        ours, peer = times.get("batchla"), best_peer(times)
        lead = f"{peer[0] / ours:.1f}" if peer and isinstance(ours, float) else ""
        print(table_row(*case, *(shown(times[name]) for name in libraries), lead), flush=True)


if __name__ == "__main__":
    main()
