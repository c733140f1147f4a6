"""Times one case in several libraries or back ends."""

import multiprocessing
import statistics
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from benchmarks.cases import batch_for, prepare
from benchmarks.libraries import COMPARED, LIBRARIES

import batchla

MIN_RUNS, TURNS, LEAST_SECONDS, MAX_SECONDS = 5, 5, 0.01, 0.1
# Nanoseconds for each matrix by library or forced back end, or what went wrong.
Times = dict[str, float | str]


class Case(NamedTuple):
    operation: str
    dtype: str
    n: int
    batch: int
    rows: int = 0
    variant: str = ""


def median_seconds(call: Callable[[], object], least: float = LEAST_SECONDS) -> float:
    """Of a call that has already run once."""
    times: list[float] = []
    start = time.perf_counter()
    while time.perf_counter() - start < max(least, MAX_SECONDS * (len(times) < MIN_RUNS)):
        times.append(timeit.timeit(call, number=1))
    return statistics.median(times)


def medians_in_turn(calls: Sequence[Callable[[], object]]) -> list[float]:
    """In seconds. The calls take turns, since the host's speed varies."""
    turns = [[median_seconds(call) for call in calls] for _ in range(TURNS)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def least_seconds(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The calls take turns, so that other work on a host slows them all alike."""
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(MIN_RUNS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def time_case(names: Sequence[str], device: str, case: Case) -> Times:
    times: Times = dict.fromkeys(names, "")
    waiting = []
    for name in names:
        library, backend = (name, None) if name in LIBRARIES else ("batchla", name)
        count = batch_for(library, device, case.operation, case.n, case.batch)
        try:
            call = prepare(library, device, *case._replace(batch=count), backend=backend)
        except NotImplementedError:
            pass
        except (RuntimeError, ValueError):
            times[name] = "fails"
        except ArithmeticError:
            times[name] = "wrong"
        else:
            waiting.append((name, count, call))
    calls = [call for *_, call in waiting]
    seconds = map(median_seconds, calls) if device == "gpu" else least_seconds(calls)
    for (name, count, _), each in zip(waiting, seconds, strict=True):
        times[name] = float(f"{each * 1e9 / count:.3g}")
    return times


def _compile_kernels(case: Case) -> None:
    prepare("batchla", "gpu", *case)


def measure(names: Sequence[str], device: str, cases: Sequence[Case]) -> Iterator[Times]:
    if device == "gpu":
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            for case in cases:
                pool.submit(_compile_kernels, case)  # Any error shows again when it is timed.
    return (time_case(names, device, case) for case in cases)


def best_peer(times: Times) -> tuple[float, str] | None:
    peers = [(x, name) for name, x in times.items() if name != "batchla" and isinstance(x, float)]
    return min(peers, default=None)


def best_device() -> str:
    return "gpu" if batchla.backends()["native"].available else "cpu"


def libraries_on(device: str) -> list[str]:
    elsewhere = ("numpy", "scipy") if device == "gpu" else ("cupy", "magma_in_torch")
    return [name for name in COMPARED if name not in elsewhere]
