"""Tables of the back ends' times on a GPU: their files, and the order that follows from them."""

import functools
import json
import os
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from batchla._dispatch.preferences import GPU_ORDER
from batchla._runtime.cache import write_whole
from batchla._runtime.driver import describe_devices

FORMAT = 1
SHIPPED = Path(__file__).with_name("hopper.json")
# Each stands for the calls that do much the same work.
OPERATIONS = (
    *("lu_factor", "lu_solve", "inv", "cholesky"),
    *("solve_triangular", "qr_factor", "qr", "svd", "eigh"),
)
DTYPES = ("float32", "float64", "complex64", "complex128")
LARGEST = 2**62  # NumPy computes nothing with integers that are much larger.


@dataclass(frozen=True)
class Table:
    device: str
    sizes: list[int]
    counts: list[int]
    # By operation, dtype and back end: a row for each size, with a call's time at each count.
    microseconds: dict[str, dict[str, dict[str, list[list[float]]]]]

    def __post_init__(self) -> None:
        for axis in self.sizes, self.counts:
            if not (np.diff([0, *axis, LARGEST]) > 0).all() or not axis:
                raise ValueError("its sizes and counts must rise")
        for operation, times in self.microseconds.items():
            for dtype in DTYPES:
                for backend, grid in times[dtype].items():
                    whole = np.shape(grid) == (len(self.sizes), len(self.counts))
                    positive = all(0 < time < LARGEST for time in np.ravel(grid).tolist())
                    if not (backend in GPU_ORDER and whole and positive):
                        raise ValueError(f"its times for {backend}'s {operation} are not valid")

    @classmethod
    def read(cls, path: Path) -> "Table":
        fields = json.loads(path.read_text())
        if (found := fields.pop("format")) != FORMAT:
            raise ValueError(f"it has format {found!r}, and this batchla reads format {FORMAT}")
        return cls(**fields)

    def save(self, path: Path) -> None:
        text = json.dumps({"format": FORMAT, **vars(self)})
        write_whole(path, re.sub(r' ?("\w+": (\{|\[\[))', r"\n\1", text).encode() + b"\n")

    def estimates(self, operation: str, dtype: str, size: int, count: int) -> dict[str, float]:
        """Return each back end's time, fastest first. Past an edge, that is the edge's time."""
        times = {}
        for backend, grid in self.microseconds[operation][dtype].items():
            by_size = [np.interp(np.log(count), np.log(self.counts), row) for row in np.log(grid)]
            times[backend] = float(np.exp(np.interp(np.log(size), np.log(self.sizes), by_size)))
        return dict(sorted(times.items(), key=lambda entry: entry[1]))


def path_for(device_name: str) -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    folder = os.environ.get("BATCHLA_TUNING_DIR") or Path(data, "batchla")
    return Path(folder, re.sub(r"\W+", "-", device_name) + ".json")


@functools.cache
def shipped() -> tuple[Table, str]:
    table = Table.read(SHIPPED)
    return table, f"the shipped table for the {table.device}"


def load(device_name: str) -> tuple[Table, str]:
    """Return the table to use for a card, and words that name it."""
    path = path_for(device_name)
    try:
        return Table.read(path), f"the table in {path}"
    except FileNotFoundError:
        pass
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        warnings.warn(
            f"batchla cannot use the tuning table {path} ({error!r}), and takes the one that it "
            "ships with. Run `batchla tune` to replace it.",
            RuntimeWarning,
            stacklevel=2,
        )
    return shipped()


@functools.cache
def table_of(device: int) -> tuple[Table, str]:
    return load(describe_devices()[device][0])


def table_with(device: int, operation: str) -> tuple[Table, str]:
    """A table from an earlier release may lack an operation, and still serves the others."""
    return table_of(device) if operation in table_of(device)[0].microseconds else shipped()


def order(device: int, operation: int, dtype: int, size: int, count: int) -> list[str]:
    table, _ = table_with(device, OPERATIONS[operation])
    times = table.estimates(OPERATIONS[operation], DTYPES[dtype], size, count)
    return list(dict.fromkeys([*times, *GPU_ORDER]))


def describe(device: int, operation: int, dtype: int, size: int, count: int) -> str:
    table, source = table_with(device, OPERATIONS[operation])
    size = min(max(size, table.sizes[0]), table.sizes[-1])
    count = min(count, table.counts[-1])
    times = table.estimates(OPERATIONS[operation], DTYPES[dtype], size, count)
    listed = ", ".join(f"{backend} {time:,.0f} µs" for backend, time in times.items())
    return f"For {OPERATIONS[operation]} of {count} x {size} x {size}, {source} gives: {listed}."
