"""The sets of cases behind the performance page, each of which is saved as a CSV file."""

import csv
import itertools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.cases import DIAGONALS, REALS, full_batch, rows_for
from benchmarks.libraries import FUNCTIONS, GENERAL, OPERATIONS

from batchla._backends.launchers.teams import TEAMS
from batchla._backends.launchers.tile_teams import LARGEST_UNTILED

from .timing import Case, Times, libraries_on, measure

FOLDER = Path(__file__).parents[2] / "docs/measurements"
COMPLEX = {"float32": "complex64", "float64": "complex128"}
SIZES = (3, 8, 16, 32, 64, 128, 256, 512)
PRODUCT_SIZES = (3, 6, 8, 16, 17, 32, 33, 54, 64, 100, 128, 200)
SMALL_BATCHES = (1, 32, 1024)
# Operations and variants that no peer is timed at.
RELATED = (
    *(("solve", "n sides"), ("lu_solve", ""), ("pos_solve", "")),
    *(("svdvals", ""), ("pinv", ""), ("lstsq", "singular")),
)
MANY_TALL = {
    "qr": ((64, 16), (256, 32), (20_000, 8)),
    "lstsq": ((64, 7), (1000, 10)),
    "thin_svd": ((60, 3), (200, 9), (16, 256), (1000, 32)),
    "svd": ((8, 9), (12, 12)),
    "pinv": ((64, 7),),
}
FEW_TALL = ((1, 1_000_000, 3), (8, 100_000, 16), (1, 20_000, 64))
LONG_BAND = 1_000_000
BAND_SIZES = (16, 64, 256, 1024, 4096, LONG_BAND)
ESTIMATES = "solve", "rcond_solve", "rcond", "sym_solve"
STRIP = 32  # The most columns that the tile tier takes at once.
SMALLEST_STEP = 16  # Below it, one more row is itself a large step.
FAMILIES = {
    "lu": ("lu", "solve", "inv", "slogdet"),
    "triangle": ("cholesky", "cho_solve", "trisolve"),
    "qr": ("qr", "lstsq"),
    "eigh": ("eigh",),
    "svd": ("svd",),
}
UNTILED_KINDS = {"lu": ("lu", "inverse"), "triangle": ("triangle",), "qr": ("qr",)}

Results = dict[Case, Times]


class Study(NamedTuple):
    cases: list[Case]
    names: Sequence[str] = libraries_on("gpu")
    device: str = "gpu"


def _grid(
    sizes: Iterable[int],
    batch: int = 0,
    operations: Sequence[str] = OPERATIONS,
    dtypes: Iterable[str] = REALS,
    variant: str = "",
    device: str = "gpu",
) -> list[Case]:
    return [
        Case(operation, dtype, n, batch or full_batch(device, n), variant=variant)
        for n in sizes
        for dtype in dtypes
        for operation in operations
    ]


def _steps() -> list[Case]:
    """Each largest size of a team or of a count of strips, and the next."""
    cases = []
    for family, operations in FAMILIES.items():
        for operation, dtype in itertools.product(operations, REALS):
            # A tall matrix takes the team of a square with as many elements.
            stretch = math.sqrt(rows_for(operation, 1))
            edges = [team[0] for team in TEAMS[family][dtype]]
            edges += [LARGEST_UNTILED[x][dtype] for x in UNTILED_KINDS.get(family, ())]
            edges = [int(n / stretch) for n in edges] + [*range(STRIP, SIZES[-1] + 1, STRIP)]
            sizes = {n + step for n in edges if n >= SMALLEST_STEP for step in (0, 1)}
            cases += _grid(sorted(sizes), operations=[operation], dtypes=[dtype])
    return cases


def _variants() -> list[Case]:
    cases = _grid(SIZES, dtypes=(*REALS, *COMPLEX.values()))
    for variant in "transposed", "checked":
        cases += _grid(SIZES, variant=variant)
    for operation, variant in RELATED:
        cases += _grid(SIZES, operations=[operation], variant=variant)
    return sorted(cases, key=lambda case: (case.n, case.dtype, case.operation))


def _many_tall() -> list[Case]:
    return [
        Case(operation, dtype, n, full_batch("gpu", n, rows), rows)
        for operation, shapes in MANY_TALL.items()
        for (rows, n), dtype in itertools.product(shapes, REALS)
    ]


def _few_tall() -> list[Case]:
    return [
        Case(operation, dtype, n, batch, rows)
        for operation in ("qr", "lstsq", "thin_svd")
        for (batch, rows, n), dtype in itertools.product(FEW_TALL, REALS)
    ]


def _bands(device: str) -> list[Case]:
    """Full batches, and then one very long system."""
    return [
        Case(operation, dtype, n, max(full_batch(device, n, rows) * (n < LONG_BAND), 1))
        for n in BAND_SIZES
        for dtype in REALS
        for operation, rows in DIAGONALS.items()
    ]


def _general(device: str) -> list[Case]:
    cases = _grid(SIZES[:6], operations=GENERAL, device=device)
    return (
        [case._replace(batch=max(case.batch // 4, 16)) for case in cases]
        if device == "cpu"
        else cases
    )


def _small_batches() -> list[Case]:
    cases = [case for batch in SMALL_BATCHES for case in _grid(SIZES, batch)]
    return [case for case in cases if case.batch < full_batch("gpu", case.n)]


def _routes() -> list[Case]:
    cases = []
    for batch in 1, 2, 32, 256:
        cases += _grid((2, *SIZES[1:], 1024), batch, ["qr_factor"], ["float64"])
    for batch in 1, 32:
        cases += _grid((8, 32, 128, 512, 1024), batch, ["inv", "svd"], ["float64"])
    return cases


STUDIES = {
    "gpu": Study(_grid(SIZES)),
    "products": Study(_grid(PRODUCT_SIZES, operations=["matmul"])),
    "functions": Study(_grid(SIZES[:6], operations=FUNCTIONS)),
    "general": Study(_general("gpu")),
    "bands": Study(_bands("gpu")),
    "estimates": Study(_grid(SIZES[:7], operations=ESTIMATES), ["batchla"]),
    "host_general": Study(_general("cpu"), libraries_on("cpu"), "cpu"),
    "host_bands": Study(_bands("cpu"), libraries_on("cpu"), "cpu"),
    "steps": Study(_steps(), ["batchla"]),
    "variants": Study(_variants(), ["batchla"]),
    "many_tall": Study(_many_tall(), ["batchla"]),
    "few_tall": Study(_few_tall()),
    "batches": Study(_small_batches()),
    "large": Study(_grid([1024], 64) + _grid([4096], 1)),
    "routes": Study(_routes(), ["batchla", "cublas", "cusolver"]),
    "cpu": Study(_grid(sorted({*SIZES[:7], 48}), device="cpu"), libraries_on("cpu"), "cpu"),
    "host_functions": Study(
        _grid(SIZES[:6], operations=FUNCTIONS, device="cpu"), libraries_on("cpu"), "cpu"
    ),
    "host_products": Study(
        _grid(PRODUCT_SIZES, operations=["matmul"], device="cpu"), libraries_on("cpu"), "cpu"
    ),
}


def save(name: str) -> None:
    """The last measurements stay until all of the new ones are in."""
    cases, names, device = STUDIES[name]
    rows = []
    for case, times in zip(cases, measure(names, device, cases), strict=True):
        rows.append([*case, *times.values()])
        print(*rows[-1], sep=",", flush=True)
    with (FOLDER / f"{name}.csv").open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([[*Case._fields, *names], *rows])


def load(name: str) -> Results:
    with (FOLDER / f"{name}.csv").open() as file:
        head, *rows = csv.reader(file)
    return {
        Case(operation, dtype, int(n), int(batch), int(height), variant): {
            each: float(text) if text[:1].isdigit() else text
            for each, text in zip(head[len(Case._fields) :], times, strict=True)
        }
        for operation, dtype, n, batch, height, variant, *times in rows
    }
