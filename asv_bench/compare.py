"""Time batchla beside its peers, and print a Markdown table in nanoseconds for each matrix."""

import argparse
import itertools

from benchmarks.cases import DEVICES, full_batch
from benchmarks.libraries import BATCHLA, LIBRARIES, OPERATIONS
from report.markdown import factor, shown, table, table_row
from report.timing import Case, best_device, best_peer, libraries_on, measure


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

    print(table([*Case._fields[:4], *libraries, "lead over the best peer"]))
    for case, times in zip(cases, measure(libraries, device, cases), strict=True):
        ours, peer = times.get("batchla"), best_peer(times)
        lead = factor(peer[0] / ours) if peer and isinstance(ours, float) else ""
        print(table_row(*case[:4], *map(shown, times.values()), lead), flush=True)


if __name__ == "__main__":
    main()
