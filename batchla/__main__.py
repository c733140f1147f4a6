"""The `batchla` command."""

import argparse
import ast
import functools
import os
import platform
import re
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm
from tqdm.contrib.concurrent import thread_map

import batchla
from batchla import _precompiler
from batchla._dispatch.table import DTYPES, path_for, table_of
from batchla._ops.common import FUNCTIONS
from batchla._runtime import cache
from batchla._runtime.driver import describe_devices, usable_devices
from batchla._tuner import measure

DEMO_COUNT, DEMO_SIZE = 500_000, 6


def _describe_cache() -> str:
    sizes, most = cache.sizes(), cache.limit() // cache.MEBIBYTE
    used = sum(sizes.values()) / cache.MEBIBYTE
    return f"{cache.folder()} holds {len(sizes):,} kernels, in {used:.1f} of {most:,} MiB."


def info() -> None:
    """List the devices and back ends, and why any is missing."""
    print(f"batchla {batchla.__version__}\n\nDevices\n  host      {platform.machine()}")
    try:
        for ordinal, (name, arch) in enumerate(describe_devices()):
            print(f"  GPU {ordinal:<5} {name}, compute capability {arch / 10}")
            print(f"            routes from {table_of(ordinal)[1]}")
    except RuntimeError as error:
        print(f"  no GPU    {error}")
    print("\nBack ends")
    for name, status in batchla.backends().items():
        print(f"  {name:<9} {'available' if status.available else f'missing: {status.reason}'}")
    print(f"\nKernel cache\n  {_describe_cache()}")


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


def tune() -> None:
    """Time the back ends on each kind of GPU here, and save tables that later programs use."""
    try:
        cards = {describe_devices()[ordinal][0]: ordinal for ordinal in usable_devices()}
    except RuntimeError as error:
        sys.exit(f"There is nothing to tune. {error}")
    for name, ordinal in cards.items():
        print(f"Timing the {name}, which should be otherwise idle. This takes a few minutes.")
        with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
            measure(ordinal, lambda done: bar.update(done - bar.n)).save(path_for(name))
        print(f"Saved {path_for(name)}")


def precompile(device: int, jobs: int, options: list[Any], shapes: list[Any], **rest: Any) -> None:
    """Compile kernels ahead of time, side by side, and keep them in the cache."""
    every_shape = dict.fromkeys(shape for some in shapes for shape in some)
    cases = _precompiler.cases_of(shapes=every_shape, options=dict(options), **rest)
    run = functools.partial(_precompiler.precompile, device=device)
    try:
        thread_map(run, cases, max_workers=jobs, unit="call", chunksize=1)
    except (RuntimeError, ValueError, TypeError, MemoryError) as error:
        sys.exit(f"Not all kernels were compiled. {error}")
    print(_describe_cache())


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _shapes(text: str) -> list[tuple[int, int]]:
    if found := re.fullmatch(r"(\d+)x(\d+)", text):
        return [(_positive(found[1]), _positive(found[2]))]
    if (found := re.fullmatch(r"(\d+)-(\d+)", text)) and int(found[1]) <= int(found[2]):
        return [(n, n) for n in range(_positive(found[1]), int(found[2]) + 1)]
    if text.isdecimal():
        return [(_positive(text),) * 2]
    raise argparse.ArgumentTypeError(f"{text!r} is not of the form 8, 2-32 or 64x7")


def _option(text: str) -> tuple[str, Any]:
    keyword, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form compute_s=False")
    try:
        return keyword, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return keyword, value


def _describe_precompile(parser: argparse.ArgumentParser) -> None:
    add = functools.partial(parser.add_argument, nargs="+")
    add("names", choices=sorted(FUNCTIONS), metavar="function", help="such as solve or eigh")
    add("--sizes", dest="shapes", type=_shapes, required=True, help="such as 8, 2-32 or 64x7")
    add("--dtypes", choices=DTYPES, default=DTYPES[:2], help="default: float32 and float64")
    add("--sides", type=_positive, help="the columns of b; default: 1, or for matmul a square")
    add("--batches", dest="counts", type=_positive, help="default: 1 and a large batch")
    add("--options", type=_option, default=[], help="keywords, such as compute_s=False")
    parser.add_argument("--device", type=int, default=0, help="the GPU's ordinal")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=_positive, default=cores, help="default: one for each core")


def main() -> None:
    parser = argparse.ArgumentParser(prog="batchla", description="Batched dense linear algebra.")
    commands = parser.add_subparsers(required=True, metavar="command")
    for command in info, demo, tune, precompile:
        own = commands.add_parser(command.__name__, help=command.__doc__)
        own.set_defaults(run=command)
    _describe_precompile(own)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
