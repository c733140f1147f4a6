"""The `batchla` command."""

import argparse
import platform
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

import batchla
from batchla._dispatch.table import path_for, table_of
from batchla._runtime.compiler import cache_folder
from batchla._runtime.driver import describe_devices, usable_devices
from batchla._tuner import measure

DEMO_COUNT, DEMO_SIZE = 500_000, 6
BAR_WIDTH = 40


def info() -> None:
    """List the devices and back ends, and why any is missing."""
    print(f"batchla {version('batchla')}\n\nDevices\n  host      {platform.machine()}")
    try:
        for ordinal, (name, arch) in enumerate(describe_devices()):
            print(f"  GPU {ordinal:<5} {name}, compute capability {arch / 10}")
            print(f"            routes from {table_of(ordinal)[1]}")
    except RuntimeError as error:
        print(f"  no GPU    {error}")
    print("\nBack ends")
    for name, status in batchla.backends().items():
        print(f"  {name:<9} {'available' if status.available else f'missing: {status.reason}'}")
    print(f"\nKernel cache\n  {cache_folder()}")


def _best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def demo() -> None:
    """Solve a large batch on the best device there is, beside NumPy."""
    rng = np.random.default_rng(0)
    a = rng.standard_normal((DEMO_COUNT, DEMO_SIZE, DEMO_SIZE))
    b = rng.standard_normal((DEMO_COUNT, DEMO_SIZE, 1))
    gpu = batchla.backends()["native"]
    operands: list[Any] = [a, b]
    place = "CPU"
    if gpu.available:
        device = usable_devices()[0]
        operands = [batchla.to_device(x, device) for x in operands]
        place = f"{describe_devices()[device][0]}, data already there"
    else:
        print(f"Using the CPU. {gpu.reason}")

    print(f"Solving {DEMO_COUNT:,} float64 systems of {DEMO_SIZE} x {DEMO_SIZE}, best of 3 runs")
    ours, x = _best_time(lambda: batchla.solve(*operands))
    theirs, reference = _best_time(lambda: np.linalg.solve(a, b))
    for name, seconds, solution, where in (
        ("batchla", ours, x.to_host() if gpu.available else x, place),
        ("NumPy", theirs, reference, "CPU"),
    ):
        sizes = np.linalg.matrix_norm(a, ord=1) * np.linalg.matrix_norm(solution, ord=1)
        worst = np.max(np.linalg.matrix_norm(b - a @ solution, ord=1) / sizes)
        print(f"  {name:<8}{seconds * 1e3:9.2f} ms   worst residual {worst:.1e}   ({where})")
    print(f"batchla is {theirs / ours:.1f} times as fast. A residual is |b - a x| / (|a| |x|).")


def _show_progress(done: float) -> None:
    bar = "#" * round(done * BAR_WIDTH)
    print(f"\r[{bar:<{BAR_WIDTH}}] {done:4.0%}", end="\n" if done == 1 else "", flush=True)


def tune() -> None:
    """Time the back ends on each kind of GPU here, and save tables that later programs use."""
    try:
        cards = {describe_devices()[ordinal][0]: ordinal for ordinal in usable_devices()}
    except RuntimeError as error:
        sys.exit(f"There is nothing to tune. {error}")
    for name, ordinal in cards.items():
        print(f"Timing the {name}, which should be otherwise idle. This takes a few minutes.")
        measure(ordinal, _show_progress).save(path_for(name))
        print(f"Saved {path_for(name)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="batchla", description=batchla.__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    for command in (info, demo, tune):
        commands.add_parser(command.__name__, help=command.__doc__).set_defaults(run=command)
    parser.parse_args().run()


if __name__ == "__main__":
    main()
