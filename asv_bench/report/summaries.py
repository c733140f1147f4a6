"""The tables that sum up several studies: how far batchla leads, and where it loses."""

from collections.abc import Callable, Iterator

from .markdown import TIMES, factor, table
from .studies import STUDIES, Results, load
from .tables import lead, lead_of, name_of
from .timing import Case, best_peer

LEAST_TIE = 0.95
FULL_BATCHES = {
    "gpu": ("gpu", "products", "functions", "general"),
    "cpu": ("cpu", "host_products", "host_functions", "host_general"),
}
LEAD_SIZES = 3, 8, 16, 32, 128


def beside_peers(*names: str) -> Results:
    return {case: x for name in names for case, x in load(name).items() if best_peer(x)}


def leads(device: str) -> str:
    """In float32."""
    results = beside_peers(*FULL_BATCHES[device])
    cells = {
        (case.operation, case.n): lead_of(case, times)
        for case, times in results.items()
        if case.dtype == "float32"
    }
    operations = dict.fromkeys(operation for operation, _ in cells)
    rows = ([name_of(x), *(cells.get((x, n), "") for n in LEAD_SIZES)] for x in operations)
    return table(["", *(f"n = {n}" for n in LEAD_SIZES)], rows)


def _losing_rows(device: str) -> Iterator[list[object]]:
    names = [name for name, x in STUDIES.items() if x.device == device and name != "routes"]
    ratios: dict[str, list[tuple[float, Case]]] = {}
    for case, times in beside_peers(*names).items():
        ratios.setdefault(case.operation, []).append((1 / lead(times), case))
    for operation, own in sorted(ratios.items(), key=lambda item: -max(item[1])[0]):
        if lost := [each for each in own if each[0] > 1 / LEAST_TIE]:
            ratio, case = max(lost)
            shape = f"{case.rows:,} {TIMES} {case.n}" if case.rows else f"n = {case.n:,}"
            worst = f"{case.batch:,} of {shape}, {case.dtype}"
            yield [name_of(operation), f"{len(lost)} of {len(own)}", worst, factor(ratio)]


def losses(device: str) -> str:
    return table(["", "cases lost", "worst case", "its time over the peer's"], _losing_rows(device))


SUMMARIES: dict[str, Callable[..., str]] = {"leads": leads, "losses": losses}
